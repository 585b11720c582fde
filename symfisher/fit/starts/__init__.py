"""Proposers of start values for the search."""
