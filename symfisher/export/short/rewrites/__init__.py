"""Exact rewrites of an expression, any of which may make it accurate in doubles."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import sympy as sp

from symfisher.algebra.scalar.field import TooLargeError
from symfisher.export.short.rewrites import exponentials, gammas, logarithms, sums

_REWRITES = (
    sums.regrouped,
    sums.apart,
    sums.bracketed,
    sums.with_least_count_apart,
    sums.with_versines,
    lambda expr: [logarithms.merged(expr)],
    logarithms.with_first_term_out,
    logarithms.with_smooth_powers,
    logarithms.without_overflow,
    exponentials.in_one_exponential,
    exponentials.with_first_term_out,
    exponentials.joined,
    exponentials.with_scaled_functions,
    gammas.by_logarithms,
    gammas.with_gaps,
    gammas.for_small_arguments,
    gammas.for_large_arguments,
)


def rewritten(expr: sp.Expr) -> Iterator[sp.Expr]:
    """An expression with cases is rewritten one case at a time."""
    if not isinstance(expr, sp.Piecewise):
        for rewrite in _REWRITES:
            with suppress(TooLargeError, ZeroDivisionError):
                yield from rewrite(expr)
        if 0 < len(expr.atoms(sp.Piecewise)) < 3:
            yield sp.piecewise_fold(expr)
        return
    for k, (value, test) in enumerate(expr.args):
        for found in rewritten(value):
            yield sp.Piecewise(*expr.args[:k], (found, test), *expr.args[k + 1 :], evaluate=False)
