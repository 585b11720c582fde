"""Sums over the cosines of a matrix with two bands, in closed form.

Write the eigenvalues α + 2β cos(x) as l |1 - q exp(ix)|², with r = √(α² - 4β²) = l (1 - q²) and
q = -2β/(α + r). The product over n waves is then lⁿ (1 - qⁿ)² on a ring, and
lⁿ (1 - q²ⁿ⁺²)/(1 - q²) on a string. Power sums are derivatives of its logarithm.
"""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.matrix.spectra import Eigenspace, Waves
from symfisher.algebra.scalar.field import Field


@dataclass(frozen=True)
class TwoBands:
    """Eigenvalues diagonal + 2 beside cos(angle), where both are linear in `theta`."""

    diagonal: sp.Expr
    beside: sp.Expr
    waves: Waves
    theta: sp.Symbol

    def definitions(self, r: sp.Symbol, q: sp.Symbol) -> dict[sp.Symbol, sp.Expr]:
        root = sp.sqrt(self.diagonal**2 - 4 * self.beside**2)
        return {r: root, q: -2 * self.beside / (self.diagonal + r)}

    def log_determinant(self, r: sp.Symbol, q: sp.Symbol) -> sp.Expr:
        bulk, edge, weight, power = self._parts(r, q)
        return self.waves.size * bulk + edge + weight * sp.log(1 - q**power)

    def power_sum(self, order: int, r: sp.Symbol, q: sp.Symbol) -> sp.Expr:
        """Return the sum of (slope of the eigenvalue in theta / eigenvalue)^order."""
        bulk, edge, weight, power = self._parts(r, q)
        raised, count = sp.Dummy(), sp.Dummy()
        echo = self._power_sum(
            weight * sp.log(1 - raised), order, r, q, {raised: count * raised / q}
        )
        # Negative powers of q cancel against q^power here, so nothing cancels as q tends to 0.
        echo = _factored(echo * q**order / raised, q, count)
        echo = echo.xreplace({raised: q**power, count: power}) * q ** (power - order)
        bulk = self.waves.size * _factored(self._power_sum(bulk, order, r, q, {}), q)
        return bulk + _factored(self._power_sum(edge, order, r, q, {}), q) + echo

    def _parts(self, r: sp.Symbol, q: sp.Symbol) -> tuple[sp.Expr, sp.Expr, int, sp.Expr]:
        bulk, size = sp.log(r) - sp.log(1 - q**2), self.waves.size
        if self.waves.ring:
            return bulk, sp.S.Zero, 2, size
        return bulk, -sp.log(1 - q**2), 1, 2 * size + 2

    def _power_sum(
        self, part: sp.Expr, order: int, r: sp.Symbol, q: sp.Symbol, in_q: dict[sp.Symbol, sp.Expr]
    ) -> sp.Expr:
        a, b = self.diagonal.diff(self.theta), self.beside.diff(self.theta)
        slopes = {r: (a * (1 + q**2) + 4 * b * q) / (1 - q**2), q: -(b * (1 + q**2) + a * q) / r}
        slopes |= {symbol: slope * slopes[q] for symbol, slope in in_q.items()}
        for _ in range(order):
            part = sp.Add(*(part.diff(symbol) * slope for symbol, slope in slopes.items()))
        return part * (-1) ** (order - 1) / sp.factorial(order - 1)


def two_bands(eigenvalue: sp.Expr, space: Eigenspace, theta: sp.Symbol) -> TwoBands | None:
    """Recognise an eigenvalue that is linear in the cosine of one whole set of waves."""
    if len(space.spans) != 1 or not isinstance(waves := space.spans[0], Waves):
        return None
    cosine = sp.Dummy()
    linear = eigenvalue.xreplace({sp.cos(waves.angle): cosine})
    beside = linear.diff(cosine) / 2
    if linear.has(waves.index) or beside.has(cosine) or waves.last - waves.first + 1 != waves.size:
        return None
    return TwoBands(linear.xreplace({cosine: 0}), beside, waves, theta)


def _factored(expr: sp.Expr, q: sp.Symbol, count: sp.Symbol | None = None) -> sp.Expr:
    """In factors that start with a positive term: in q² if it can be, and by powers of `count`."""
    square, field = sp.Dummy(positive=True), Field(expr, q)
    fraction = field(expr)
    if not fraction - field(expr.xreplace({q: -q})):
        expr = field.expanded(fraction.top) / field.expanded(fraction.bottom)
        field = Field(expr := expr.xreplace({q: sp.sqrt(square)}), square)
    factors: list[sp.Expr] = []
    for factor in sp.Mul.make_args(field.factored(field(expr))):
        base, exponent = factor.as_base_exp()
        if base.is_Add and _starts_negative(base.xreplace({square: 0, q: 0})):
            base, factors = -base, [*factors, (-1) ** abs(exponent)]
        base = base.xreplace({square: q**2})
        if base.is_Add and count and base.has(count):
            powers = sp.collect(base, count, evaluate=False)
            base = sp.Add(*(power * _factored(part, q) for power, part in powers.items()))
        factors.append(base**exponent)
    return sp.Mul(*factors)


def _starts_negative(expr: sp.Expr) -> bool:
    return bool(expr.as_ordered_terms()[-1].could_extract_minus_sign())
