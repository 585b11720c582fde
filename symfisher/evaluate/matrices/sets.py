"""The test of whether matrices lie in their declared sets."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symfisher.algebra.domain import MatrixVariable
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.nodes import product
from symfisher.evaluate.matrices.evaluator import Scope
from symfisher.evaluate.matrices.factorisations import Array, finite

_SUM_TOLERANCE = 1e-9


def lies_in(matrix: MatrixVariable, scope: Scope) -> Array:
    """For each matrix of the batch. Symmetry was tested when it was passed."""
    values = scope(matrix.symbol)
    return _everywhere(finite(values)) & np.asarray(
        _has_property(matrix, values, scope), dtype=bool
    )


def _has_property(matrix: MatrixVariable, values: Array, scope: Scope) -> Array:
    symbol, within = matrix.symbol, matrix.within
    if within in ("PD", "-PD"):
        return scope(PositiveDefinite(product(1 if within == "PD" else -1, symbol)))
    if within == "PSD":
        return scope.rounded_eigenvalues(symbol)[..., 0] >= 0
    total = values.sum(axis=(-1, -2))
    if within in ("Positive", "Simplex"):
        has_sign = _everywhere(values >= 0 if matrix.closed else values > 0)
        return has_sign & (total > 0 if within == "Positive" else abs(total - 1) < _SUM_TOLERANCE)
    if within == "Counts":
        return _everywhere((values >= 0) & (values % 1 == 0)) & (total == scope(sp.S(matrix.total)))
    return True


def _everywhere(tests: Array) -> Array:
    return np.asarray(tests, dtype=bool).all(axis=(-1, -2))
