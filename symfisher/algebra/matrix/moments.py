"""The mean and the covariance of a Gaussian vector, which may be complex."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.matrix.calculus import differential
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.scalar.calculus import derivative


def slope_of(matrix: sp.MatrixExpr, param: sp.Symbol) -> sp.MatrixExpr:
    if isinstance(matrix, sp.MatrixBase) and not matrix.has(sp.MatrixSymbol):
        return matrix.applyfunc(lambda entry: derivative(entry, param))
    return differential(matrix, {param: sp.S.One})


@dataclass(frozen=True)
class Moments:
    """If it `is_complex`, the vector is circular, and `cov` is E[r rᴴ] for its residual r."""

    mean: sp.MatrixExpr
    cov: sp.MatrixExpr
    is_complex: bool

    @property
    def size(self) -> sp.Expr:
        return sp.S(self.cov.rows)

    @property
    def written(self) -> sp.Tuple:
        return sp.Tuple(self.mean, self.cov)

    def slope(self, param: sp.Symbol) -> Moments:
        mean, cov = (slope_of(matrix, param) for matrix in self.written)
        return Moments(mean, cov, self.is_complex)

    def as_real(self) -> Moments:
        """Those of the real parts stacked on the imaginary parts."""
        if not self.is_complex:
            return self
        (x, y), (a, b) = complex_parts(self.mean), complex_parts(self.cov)
        cov = product(sp.S.Half, sp.BlockMatrix([[a, product(-1, b)], [b, a]]))
        return Moments(sp.BlockMatrix([[x], [y]]), cov, False)
