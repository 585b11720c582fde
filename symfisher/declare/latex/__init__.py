"""Formulas that are written in LaTeX."""
