"""Formulas as numerical functions."""

from symfisher.evaluate.compiled import compile_result

__all__ = ["compile_result"]
