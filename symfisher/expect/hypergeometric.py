"""Sums of terms whose ratio from one to the next is a rational function of the index."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from math import comb, factorial

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.conditions import positive
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.terms import HIGHEST_POWER, Extent
from symfisher.expect.values import Subtotal

LONGEST_HEAD = 12


@dataclass(frozen=True)
class GammaTerm:
    """ratio**k times gamma(slope*k + offset)**power for each (slope, offset) of `gammas`."""

    ratio: sp.Expr
    gammas: dict[tuple[int, sp.Expr], int]

    def at(self, index: sp.Expr) -> sp.Expr:
        factors = (sp.gamma(s * index + o) ** n for (s, o), n in self.gammas.items())
        return sp.Mul(self.ratio**index, *factors)

    def with_factorial(self, offset: sp.Expr, length: int) -> GammaTerm:
        """Multiply by gamma(k + offset + length)/gamma(k + offset)."""
        gammas = Counter(self.gammas)
        gammas.update({(1, offset + length): 1})
        gammas.update({(1, offset): -1})
        return GammaTerm(self.ratio, {key: n for key, n in gammas.items() if n})

    def natural_start(self) -> sp.Expr | None:
        """Return the index below which a factorial in the denominator makes every term vanish."""
        starts = [1 - o for (s, o), n in self.gammas.items() if s == 1 and n < 0 and o.is_Integer]
        return max(starts, default=None)


def gamma_term(
    ratio: sp.Expr, others: dict[sp.Expr, sp.Expr], index: sp.Symbol
) -> GammaTerm | None:
    gammas = {}
    for base, power in others.items():
        line = as_linear(base.args[0], index) if isinstance(base, sp.gamma) else None
        if not line or not line[0].is_Integer or not power.is_Integer:
            return None
        gammas[int(line[0]), sp.expand(-line[0] * line[1])] = int(power)
    return GammaTerm(ratio, gammas)


def with_power(term: GammaTerm, degree: int, over: Extent) -> Subtotal | None:
    """Sum k**degree * term, through factorial powers that merge with one of its gammas."""
    if degree > HIGHEST_POWER:
        return None
    start = term.natural_start()
    above = [o for (s, o), n in term.gammas.items() if s == 1 and n > 0]
    anchor = 1 - start if start is not None else next(iter(above), 1 - over.ends[0])
    parts = []
    for n in range(degree + 1):
        # k**degree in falling powers of k + anchor - 1, or in rising powers of k + anchor.
        nodes = [1 - anchor + i if start is not None else -anchor - i for i in range(n + 1)]
        coefficient = _divided_difference(degree, nodes)
        if coefficient != 0:
            value = series_value(
                term.with_factorial(anchor - n if start is not None else anchor, n), over
            )
            if value is None:
                return None
            parts.append(value.times(coefficient))
    return Subtotal.total(parts)


def _divided_difference(degree: int, nodes: list[sp.Expr]) -> sp.Expr:
    """Of k**degree, at nodes that are evenly spaced."""
    order, spacing = len(nodes) - 1, nodes[-1] - nodes[-2] if nodes[1:] else 1
    terms = ((-1) ** (order - i) * comb(order, i) * node**degree for i, node in enumerate(nodes))
    return sp.expand(sp.Add(*terms) / (factorial(order) * spacing**order))


def series_value(term: GammaTerm, over: Extent) -> Subtotal | None:
    lower, upper = over.ends
    ends_itself = any(
        s == -1 and n < 0 and sp.expand(o - 1 - upper) == 0 for (s, o), n in term.gammas.items()
    )
    if upper != sp.oo and not ends_itself:
        if sum(term.gammas.values()) > 0 or term.ratio == 1 or any(s != 1 for s, _ in term.gammas):
            return None
        head, tail = (_from(term, start, False, over.outer) for start in (lower, upper + 1))
        if head is None or tail is None or (head.closed + tail.closed).has(sp.hyper):
            return None
        return (
            Subtotal(head.closed - tail.closed)
            if not upper.is_Integer or upper <= LONGEST_HEAD
            else None
        )
    return _from(term, lower, ends_itself, over.outer)


def _from(term: GammaTerm, start: sp.Expr, finite: bool, domain: Domain) -> Subtotal | None:
    """The series, taken from its natural start where that makes it a known function."""
    first, head = term.natural_start(), sp.S.Zero
    if first is not None and start.is_Integer and start - first <= LONGEST_HEAD:
        earlier = [term.at(sp.Integer(k)) for k in range(first, start)]
        if not sp.Tuple(*earlier).has(sp.zoo, sp.nan):
            start, head = first, sp.Add(*earlier)
    above, z = [sp.S.One], term.ratio
    below: list[sp.Expr] = []
    for (slope, offset), power in term.gammas.items():
        at, size = slope * start + offset, abs(slope)
        rising = [normal(((at if slope > 0 else 1 - at) + i) / size, domain) for i in range(size)]
        (above if slope * power > 0 else below).extend(rising * abs(power))
        z *= sp.Integer(slope) ** (slope * power)
    common = Counter(above) & Counter(below)
    above, below = (list((Counter(side) - common).elements()) for side in (above, below))
    value = _hypergeometric(above, below, normal(z, domain), finite, domain)
    if value is None:
        return None
    return Subtotal(term.at(start) * value.closed - head, conditions=value.conditions)


def _hypergeometric(
    above: list[sp.Expr], below: list[sp.Expr], z: sp.Expr, finite: bool, domain: Domain
) -> Subtotal | None:
    conditions: tuple[sp.Basic, ...] = ()
    if not finite and len(above) > len(below):
        excess = sp.Add(*below) - sp.Add(*above)
        conditions = (positive(excess, domain),) if z == 1 else within_radius(z, domain)
        conditions = conditions if len(above) == len(below) + 1 else (sp.false,)
    match above, below:
        case [], []:
            value = sp.exp(z)
        case [a], []:
            value = (1 - z) ** -a
        case [], [b] if sign_of(z, domain) == 1:
            value = sp.gamma(b) * z ** ((1 - b) / 2) * sp.besseli(b - 1, 2 * sp.sqrt(z))
        case [sp.S.One], [b] if sign_of(z, domain) == sign_of(b - 1, domain) == 1:
            # SymPy would write a whole shape out as a polynomial of that degree.
            share = sp.lowergamma(b - 1, z, evaluate=not (b.is_Rational and b > LONGEST_HEAD))
            value = (b - 1) * z ** (1 - b) * sp.exp(z) * share
        case [a, b], [c] if z == 1 and finite:
            count, b = (-a, b) if a.is_integer and sign_of(a, domain) != 1 else (-b, a)
            value = _rising(c - b, count, domain) / _rising(c, count, domain)
        case [a, b], [c] if z == 1:
            value = sp.gamma(c) * sp.gamma(c - a - b) / (sp.gamma(c - a) * sp.gamma(c - b))
        case _ if not finite:
            value = sp.hyper(above, below, z)
        case _:
            return None
    return Subtotal(value, conditions=conditions)


def within_radius(ratio: sp.Expr, domain: Domain) -> tuple[sp.Basic, ...]:
    return positive(1 - ratio, domain), positive(1 + ratio, domain)


def _rising(start: sp.Expr, count: sp.Expr, domain: Domain) -> sp.Expr:
    """The rising factorial by gammas of positive arguments, whichever side of 0 it lies on."""
    if sign_of(1 - start - count, domain) == 1:
        return (-1) ** count * sp.gamma(1 - start) / sp.gamma(1 - start - count)
    return sp.gamma(start + count) / sp.gamma(start)
