"""Formulas as numerical functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from symfisher.errors import ArgumentError
from symfisher.evaluate.backends import EXTRAS, accelerated
from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.preparation import prepared
from symfisher.precision import own_arb_precision
from symfisher.result import Result

__all__ = ["BACKENDS", "compile_result"]

BACKENDS = ("numpy", *EXTRAS, "mpmath")


@own_arb_precision()
def compile_result(result: Result, backend: str = "numpy") -> Callable[..., Any]:
    """Makes a function that takes the symbols by keyword, and is nan outside the conditions."""
    if backend not in BACKENDS:
        choices = f"{', '.join(BACKENDS[:-1])} or {BACKENDS[-1]}"
        raise ArgumentError(f"There is no backend {backend!r}. Choose {choices}.")
    result = prepared(result.with_named_roots())
    if backend in EXTRAS:
        return accelerated(result, backend)
    return CompiledFormula(result, backend)
