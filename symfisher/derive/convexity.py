"""Proofs that a cumulant is convex, and the condition that it is."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.convexity import Convexity
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.definite import PositiveDefinite, scalar_sign
from symfisher.algebra.matrix.nodes import product, total
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.derive.matrix.family import MatrixFamily

_ROUNDING = sp.Rational(1, 10**13)


def is_proved_convex(family: MatrixFamily, divisor: sp.Expr = sp.S.One) -> bool:
    """Say whether the cumulant over a known `divisor` is convex wherever it is real."""
    terms = (term / divisor for term in sp.Add.make_args(family.cumulant.function))
    return Convexity(family.params, family.words).proves(sp.Add(*terms))


def unsigned_factor(family: MatrixFamily) -> sp.Expr | None:
    """Return a known scalar that multiplies the whole cumulant, and may have either sign."""
    plain, back = hide_matrices(family.cumulant.function)
    factor = sp.factor_terms(plain).as_independent(*back, *family.params, as_Add=False)[0]
    return None if scalar_sign(factor, family.words) else factor


def definite_covariance(family: MatrixFamily, is_singular: bool) -> sp.Basic:
    """Return a condition that serves for any cumulant. A zero eigenvalue may be rounded."""
    matrix = Blocks(family.covariance, "vech").matrix(family.words)
    if not matrix.is_Matrix:
        return sp.Gt(matrix, 0, evaluate=False)
    if is_singular:
        matrix = total(matrix, product(_ROUNDING * sp.Trace(matrix), sp.Identity(matrix.rows)))
    return PositiveDefinite(matrix)
