"""Calculus, normal forms and spectra for matrices whose size may be a symbol."""
