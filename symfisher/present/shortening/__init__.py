"""A result as its readers get it: rearranged where that shortens it, and with named parts."""
