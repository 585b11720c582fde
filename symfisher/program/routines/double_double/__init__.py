"""Routines on pairs of doubles, which hold about 31 digits."""
