"""The special functions that a program may call."""
