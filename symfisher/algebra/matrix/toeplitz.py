"""Large Toeplitz matrices by their spectra: a trace over the size tends to a mean over frequencies.

That is Szegő's theorem. A spectrum here is a rational function of the cosine c of the frequency.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import sympy as sp

from symfisher.algebra.matrix.spectra import Eigenspace, leaves_of
from symfisher.algebra.matrix.structured import AR1, Banded

COSINE = sp.Dummy("c", real=True)


def limiting_space(matrices: Sequence[sp.MatrixExpr], size: sp.Expr) -> Eigenspace | None:
    """Return the spectra, if all is built from banded and AR(1) matrices of this size."""
    values = {}
    for leaf in (leaf for matrix in matrices for leaf in leaves_of(matrix, size)):
        if not isinstance(leaf, AR1 | Banded) or leaf.rows != size or leaf.args[1].has(size):
            return None
        if isinstance(leaf, AR1):
            values[leaf] = (1 - leaf.rho**2) / (1 + leaf.rho**2 - 2 * leaf.rho * COSINE)
        else:
            waves = (2 * band * sp.chebyshevt(k, COSINE) for k, band in enumerate(leaf.bands))
            values[leaf] = sp.Add(*waves) - leaf.bands[0]
    return Eigenspace(values)


def cosine_terms(polynomial: sp.Expr) -> dict[int, sp.Expr]:
    """Return the coefficient of cos(k w) for each k, in a polynomial in the cosine of w."""
    rest, terms = sp.Poly(polynomial, COSINE), {}
    while not rest.is_zero:
        k = rest.degree()
        wave = sp.Poly(sp.chebyshevt(k, COSINE), COSINE)
        terms[k] = rest.LC() / wave.LC()
        rest -= wave * terms[k]
    return terms


@dataclass(frozen=True)
class TwoWaves:
    """The positive function level + first cos(w) + second cos(2w), each part linear in `theta`.

    It is |a + b z + c z²|² on the unit circle, for a polynomial without zeros inside it. So the
    mean of its logarithm is 2 log a. The roots u and v of its values at 0 and at π are a ± b + c,
    and with w = 2(a - c), 4a is u + v + w. Without the second wave, 2a is u + v.
    """

    level: sp.Expr
    first: sp.Expr
    second: sp.Expr
    theta: sp.Symbol
    names: tuple[sp.Symbol, ...]  # u, v, w, and the slopes x, y, z of their logarithms

    @cached_property
    def squares(self) -> dict[sp.Symbol, sp.Expr]:
        """The function is positive everywhere exactly if these are, each after the one before."""
        u, v, w = self.names[:3]
        ends = {u: self.level + self.first + self.second, v: self.level - self.first + self.second}
        return ends | ({w: 2 * (self.level - 3 * self.second + u * v)} if self.second != 0 else {})

    @cached_property
    def rates(self) -> dict[sp.Symbol, sp.Expr]:
        u, v, _, x, y, _ = self.names
        moves = {self.theta: sp.S.One, u: x * u, v: y * v}
        pairs = zip(self.names[3:], self.squares.items(), strict=False)
        return {rate: _slope(square, moves) / (2 * root**2) for rate, (root, square) in pairs}

    @property
    def mean_logarithm(self) -> sp.Expr:
        """Up to a constant."""
        return 2 * sp.log(sp.Add(*self.squares))

    def mean_power(self, order: int) -> sp.Expr:
        """Return the mean of (slope in theta / value)^order, a derivative of the mean logarithm."""
        u, v, w, x, y, z = self.names
        bend = -u * v * (x - y) ** 2 / w**2 - 2 * z**2
        moves = {u: x * u, v: y * v, w: z * w, x: -2 * x**2, y: -2 * y**2, z: bend}
        # Each mark stands for a derivative of u + v + w.
        totals, marks = [sp.Add(*self.squares)], sp.symbols(f"S:{order + 1}", cls=sp.Dummy)
        part, later = sp.log(marks[0]), dict(pairwise(marks))
        for _ in range(order):
            part = _slope(part, later)
            totals.append(sp.factor_terms(sp.expand_mul(_slope(totals[-1], moves)), fraction=False))
        part *= (-1) ** (order - 1) / sp.factorial(order - 1)
        return sp.Mul(2, part.xreplace(dict(zip(marks, totals, strict=True))), evaluate=False)


def _slope(expr: sp.Expr, moves: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    return sp.Add(*(expr.diff(symbol) * move for symbol, move in moves.items()))
