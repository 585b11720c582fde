"""Straight lines in a matrix parameter."""
