"""Sums of polynomials, exponentials and sinusoids in the index, and of their products."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import with_exponentials
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.parts import gather
from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.sequences import size_of
from symfisher.algebra.scalar.signs import holds, sign_of

MOST_MODES = 200
HIGHEST_POWER = 24


class Mode(NamedTuple):
    """i**power * ratio**i * wave(frequency*i + phase), where the wave is cos or sin."""

    power: int = 0
    ratio: sp.Expr = sp.S.One
    wave: type = sp.cos
    frequency: sp.Expr = sp.S.Zero
    phase: sp.Expr = sp.S.Zero


Modes = dict[Mode, sp.Expr]
Power = Callable[[sp.Expr, sp.Expr], sp.Expr]


class _NoRule(Exception):
    pass


def closed_sum(
    summand: sp.Expr, index: Variable, domain: Domain, power: Power = sp.Pow
) -> tuple[list[sp.Expr], list[sp.Basic]] | None:
    """Return the sum, in a part for each ratio and frequency, and its conditions, or None.

    `power` writes a ratio to the power of an end. A ratio of 1 is a removable singularity.
    If the index has no last value, each ratio must lie between -1 and 1.
    """
    try:
        modes = _ModeReader(index.symbol, domain).of(with_exponentials(summand, index.symbol))
    except _NoRule:
        return None
    if index.upper == sp.oo:
        gaps = dict.fromkeys(_room_below_one(m.ratio, domain) for m in modes)
        if sp.false in (needs := [positive(gap, domain) for gap in gaps]):
            return [], [sp.false]
        tails = (
            ((m.ratio, m.frequency), c * _tail(m, index.lower, power)) for m, c in modes.items()
        )
        return list(gather(tails).values()), [c for c in needs if c is not sp.true]
    parts = gather(
        ((m.ratio, m.frequency), c * sum_of_mode(m, index, power)) for m, c in modes.items()
    )
    turning = dict.fromkeys(m.frequency for m in modes if m.frequency != 0 and m.ratio == 1)
    conditions = [_not_a_whole_turn(frequency, domain) for frequency in turning]
    return list(parts.values()), [c for c in conditions if not holds(c, domain)]


def _room_below_one(ratio: sp.Expr, domain: Domain) -> sp.Expr:
    if isinstance(ratio, sp.exp):
        return -ratio.exp
    is_signed = ratio.is_nonnegative or sign_of(ratio, domain) == 1
    return 1 - (ratio if is_signed else ratio**2)


def _not_a_whole_turn(frequency: sp.Expr, domain: Domain) -> sp.Basic:
    by_sine = sp.Ne(sp.sin(frequency / 2), 0, evaluate=False)
    top, bottom = sp.fraction(sp.cancel(frequency / (2 * sp.pi)))
    if frequency.is_number or holds(by_sine, domain):
        return sp.true
    if top.has(sp.pi) or bottom.has(sp.pi):
        return by_sine
    # The sine of a rounded multiple of pi is not 0, so these tests leave pi out.
    if top in (1, 2) and bottom.is_integer and bottom.is_positive:
        return sp.Gt(bottom, top, evaluate=False)
    return sp.Ne(sp.Mod(top, bottom), 0, evaluate=False)


def sum_of_mode(mode: Mode, index: Variable, power: Power = sp.Pow) -> sp.Expr:
    ends, k = (index.lower, index.upper + 1), mode.power
    if mode.ratio != 1:
        return _tail(mode, ends[0], power) - _tail(mode, ends[1], power)
    if mode.frequency == 0:
        return (sp.bernoulli(k + 1, ends[1]) - sp.bernoulli(k + 1, ends[0])) / (k + 1)
    # Dirichlet's kernel. Each derivative in the frequency brings a factor i and a quarter turn.
    a, middle = sp.Dummy(real=True), (index.lower + index.upper) / 2
    kernel = sp.sin(size_of(index) * a / 2) / sp.sin(a / 2)
    whole = kernel * mode.wave(a * middle + mode.phase - k * sp.pi / 2)
    return whole.diff(a, k).xreplace({a: mode.frequency})


def _tail(mode: Mode, start: sp.Expr, power: Power) -> sp.Expr:
    """The sum from `start` on, continued to ratios at which it diverges."""
    ring, r, first, here, before, cosine = sp.ring(sp.symbols(":5", cls=sp.Dummy), sp.ZZ)
    a = mode.frequency
    top, bottom = (ring.one, 1 - r) if a == 0 else (here - r * before, 1 - 2 * r * cosine + r**2)
    for k in range(1, mode.power + 1):  # r d/dr of r**first * top/bottom**k brings a factor i
        top = (first * top + r * top.diff(r)) * bottom - k * r * bottom.diff(r) * top
    waves = (mode.wave(a * place + mode.phase) for place in (start, start - 1))
    values = (mode.ratio, start, *waves, sp.cos(a))
    quotient = top.as_expr(*values) / bottom.as_expr(*values) ** (mode.power + 1)
    return power(mode.ratio, start) * quotient


class _ModeReader:
    """Writes an expression as a combination of modes."""

    def __init__(self, index: sp.Symbol, domain: Domain) -> None:
        self._index, self._domain = index, domain

    def of(self, expr: sp.Expr) -> Modes:
        if not expr.has(self._index):
            return {Mode(): expr}
        if expr == self._index:
            return {Mode(power=1): sp.S.One}
        if expr.is_Add:
            return _gathered([pair for term in expr.args for pair in self.of(term).items()])
        if expr.is_Mul:
            return reduce(self._product, map(self.of, expr.args))
        if isinstance(expr, sp.cos | sp.sin):
            return dict([self._wave(Mode(), expr.func, *self._line(expr.args[0]))])
        if expr.is_Pow and expr.exp.is_Integer and 0 < expr.exp <= HIGHEST_POWER:
            return reduce(self._product, [self.of(expr.base)] * int(expr.exp))
        base, exponent = expr.as_base_exp()
        if base.has(self._index):
            raise _NoRule
        slope, offset = self._line(exponent)
        return {Mode(ratio=normal(base**slope, self._domain)): base**offset}

    def _line(self, expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        terms = coefficients(expr, self._index)
        if terms is None or set(terms) - {0, 1}:
            raise _NoRule
        return terms.get(1, sp.S.Zero), terms.get(0, sp.S.Zero)

    def _wave(
        self, mode: Mode, wave: type, frequency: sp.Expr, phase: sp.Expr
    ) -> tuple[Mode, sp.Expr]:
        """The mode with this wave, spelt in one way, and the factor that this leaves."""
        frequency, phase = sp.expand_mul(frequency), sp.expand_mul(phase)
        if (half_turns := frequency / sp.pi).is_integer:
            return mode._replace(ratio=mode.ratio * (-1) ** half_turns), wave(phase)
        if frequency.could_extract_minus_sign():
            turned = mode._replace(wave=wave, frequency=-frequency, phase=-phase)
            return turned, sp.S.One if wave is sp.cos else sp.S.NegativeOne
        return mode._replace(wave=wave, frequency=frequency, phase=phase), sp.S.One

    def _product(self, left: Modes, right: Modes) -> Modes:
        if len(left) * len(right) > MOST_MODES:
            raise _NoRule
        return _gathered(
            [
                (mode, c * d * factor)
                for first, c in left.items()
                for second, d in right.items()
                for mode, factor in self._pair(first, second)
            ]
        )

    def _pair(self, first: Mode, second: Mode) -> list[tuple[Mode, sp.Expr]]:
        """The product of two waves is half the sum of those at their sum and their difference."""
        both = Mode(first.power + second.power, normal(first.ratio * second.ratio, self._domain))
        if both.power > HIGHEST_POWER:
            raise _NoRule
        wave, found = sp.cos if first.wave is second.wave else sp.sin, []
        for side in (1, -1):
            angle = first.frequency + side * second.frequency, first.phase + side * second.phase
            mode, factor = self._wave(both, wave, *angle)
            sign = 1 if second.wave is sp.cos else side if first.wave is sp.cos else -side
            found.append((mode, sign * factor / 2))
        return found


def _gathered(pairs: list[tuple[Mode, sp.Expr]]) -> Modes:
    return {mode: coefficient for mode, coefficient in gather(pairs).items() if coefficient != 0}
