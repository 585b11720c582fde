"""Vectors and diagonal matrices that are known by a formula for one entry."""
