"""The term in 1/n of the bias of a maximum likelihood estimator, after Cox and Snell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive.estimators.delta import resting_on
from symfisher.derive.estimators.polynomial import Expect
from symfisher.derive.shapes import as_matrix, upper_triangle
from symfisher.result import Result


def shift_of_maximum(
    targets: sp.Matrix, law: Law, scores: Sequence[sp.Expr], inverse: Result, expect: Expect
) -> Result:
    """Return that term for one observation. `inverse` is the inverse of the information."""
    params = law.params
    spread, pairs = as_matrix(inverse.expr), upper_triangle(len(params))
    curvature = jacobian(scores, params)

    def third(r: int, s: int, t: int) -> sp.Expr:
        return curvature[r, s] * scores[t] + curvature[r, s].diff(params[t]) / 2

    rows = [
        [third(r, s, t) + (third(r, t, s) if s != t else 0) for s, t in pairs]
        for r in range(len(params))
    ]
    moments = expect(tidy(sp.ImmutableMatrix(rows), law.domain + law.support))
    bias = spread * as_matrix(moments.expr) * sp.Matrix([spread[pair] for pair in pairs])
    slopes = jacobian(targets, params)
    bends = [(jacobian(slopes[i, :], params) * spread).trace() / 2 for i in range(slopes.rows)]
    found = resting_on(slopes * bias + sp.Matrix(bends), inverse.domain, inverse, moments)
    return replace(found, expr=sp.ImmutableMatrix(found.expr))
