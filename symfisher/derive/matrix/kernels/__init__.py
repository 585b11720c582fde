"""Densities over vectors and matrices whose normaliser is known."""
