"""Algebra and calculus on scalar expressions."""
