"""Optimal designs: where to observe, and how often, with a bound on what is left to gain."""
