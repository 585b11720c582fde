"""Derivations for exponential families of matrices and vectors, whose size may be a symbol."""
