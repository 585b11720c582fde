"""Expansions as a symbol grows or falls to 0."""
