"""Inequalities to the limits of one variable, given the variables before it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import sympy as sp

from symfisher.algebra.corners import nonzero
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.conditions import strongest, where_real
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import ROUNDINGS, SWITCHES

# A slope that holds one of these may vanish on a whole region, where neither limit applies.
_FLAT_IN_PLACES = (*SWITCHES, *ROUNDINGS)


@dataclass(frozen=True)
class Limit:
    """One end of a variable's range. With a `factor`, it applies only where that is positive."""

    value: sp.Expr
    closed: bool
    factor: sp.Expr | None = None


def provable(gap: sp.Expr, strict: bool, variables: Sequence[Variable]) -> bool:
    """Say whether gap > 0, or gap >= 0, can be shown throughout the variables' ranges."""
    if gap.is_extended_positive if strict else gap.is_extended_nonnegative:
        return True
    domain = Domain(tuple(variables))
    # A proof of a sign takes for granted that each part has a real value.
    if (
        gap.is_number
        or sign_of(gap, domain) not in ((1,) if strict else (0, 1))
        or where_real(gap, domain)
    ):
        return False
    divisors = [power.base for power in gap.atoms(sp.Pow) if power.exp.is_negative]
    return not any(nonzero(part, domain) for part in (*divisors, *[gap] * strict))


def linear_parts(gap: sp.Expr, variables: Sequence[Variable]) -> list[sp.Expr]:
    """Return gaps that are all positive just when this one is: c - |u| gives c - u and c + u."""
    for term in sp.Add.make_args(gap):
        for factor in sp.Mul.make_args(term):
            weight, rest = term / factor, gap - term
            if isinstance(factor, sp.Abs) and provable(-weight, True, variables):
                cases = (factor.args[0], -factor.args[0])
            elif isinstance(factor, sp.Max | sp.Min) and provable(
                weight if isinstance(factor, sp.Min) else -weight, True, variables
            ):
                cases = factor.args
            else:
                continue
            return [part for u in cases for part in linear_parts(rest + weight * u, variables)]
    return [gap]


def limits_of(
    gap: sp.Expr, strict: bool, symbol: sp.Symbol, earlier: Sequence[Variable]
) -> tuple[Limit | None, Limit | None] | None:
    """Return the lower and upper limit that a gap sets, or None unless it is linear in `symbol`."""
    if not gap.is_polynomial(symbol):
        return None
    slope = gap.diff(symbol)
    if slope == 0 or slope.has(symbol):
        return None
    sign, unknown = _known_sign(slope, earlier)
    terms = sp.Add.make_args(gap.xreplace({symbol: sp.S.Zero}))
    root = sp.Add(*(-sign * term / (sign * slope) for term in terms))
    if unknown == 1:
        limit = Limit(root, not strict)
        return (limit, None) if sign > 0 else (None, limit)
    if unknown.has(*_FLAT_IN_PLACES):
        return None
    factor = sign * sp.Mul(*map(_sign_carrier, sp.Mul.make_args(unknown)))
    lower, upper = (
        None if provable(-side, False, earlier) else Limit(root, not strict, side)
        for side in (factor, -factor)
    )
    return lower, upper


def variable_within(
    name: str,
    integer: bool,
    lowers: Sequence[Limit],
    uppers: Sequence[Limit],
    earlier: Sequence[Variable],
) -> tuple[Variable, list[tuple[sp.Expr, bool]]]:
    """Return the variable within these limits, and the gaps that keep its range from closing."""
    if integer:
        lowers = [_rounded(limit, 1) for limit in lowers]
        uppers = [_rounded(limit, -1) for limit in uppers]
    lowers, uppers = _tightest(lowers, 1, earlier), _tightest(uppers, -1, earlier)
    assumptions = {"integer" if integer else "real": True}
    assumptions |= _sign_assumption(lowers, 1, earlier) or _sign_assumption(uppers, -1, earlier)
    variable = Variable(
        sp.Symbol(name, **assumptions),
        _combined(lowers, sp.Max, -sp.oo),
        _combined(uppers, sp.Min, sp.oo),
        lower_closed=bool(lowers) and all(limit.closed for limit in lowers),
        upper_closed=bool(uppers) and all(limit.closed for limit in uppers),
        integer=integer,
    )
    widths = [
        (upper.value - lower.value, not (lower.closed and upper.closed and integer))
        for lower, upper in product(_unconditional(lowers), _unconditional(uppers))
    ]
    return variable, widths


def _known_sign(value: sp.Expr, variables: Sequence[Variable]) -> tuple[int, sp.Expr]:
    """The sign of the factors whose sign is known, and the product of the others."""
    sign, unknown = 1, []
    for factor in sp.Mul.make_args(value):
        carrier = _sign_carrier(factor)
        if provable(carrier, True, variables):
            continue
        if carrier.is_negative or (carrier.is_Add and provable(-carrier, True, variables)):
            sign = -sign
        else:
            unknown.append(factor)
    return sign, sp.Mul(*unknown)


def _sign_carrier(factor: sp.Expr) -> sp.Expr:
    return factor.base if factor.is_Pow and factor.exp.is_odd else factor


def _unconditional(limits: Sequence[Limit]) -> Iterator[Limit]:
    return (limit for limit in limits if limit.factor is None)


def _rounded(limit: Limit, side: int) -> Limit:
    inward, outward = (sp.ceiling, sp.floor) if side > 0 else (sp.floor, sp.ceiling)
    whole = inward(limit.value) if limit.closed else outward(limit.value) + side
    return Limit(whole, True, limit.factor)


def _tightest(limits: Sequence[Limit], side: int, earlier: Sequence[Variable]) -> list[Limit]:
    def implies(strong: Limit, weak: Limit) -> bool:
        if strong.factor not in (None, weak.factor):
            return False
        margin = side * (strong.value - weak.value)
        if weak.factor is not None:
            sign, factor = weak.factor.as_coeff_Mul()
            margin = margin.xreplace({factor: sp.Dummy(positive=True) / sign})
        return provable(margin, strong.closed and not weak.closed, earlier)

    return strongest(limits, implies)


def _sign_assumption(
    limits: Sequence[Limit], side: int, earlier: Sequence[Variable]
) -> dict[str, bool]:
    ends = list(_unconditional(limits))
    if any(provable(side * end.value, end.closed, earlier) for end in ends):
        return {"positive" if side > 0 else "negative": True}
    if any(provable(side * end.value, False, earlier) for end in ends):
        return {"nonnegative" if side > 0 else "nonpositive": True}
    return {}


def _combined(limits: Sequence[Limit], extreme: type, infinite: sp.Expr) -> sp.Expr:
    factor = next((limit.factor for limit in limits if limit.factor is not None), None)
    if factor is None:
        return extreme(*(limit.value for limit in limits)) if limits else infinite
    others = [limit for limit in limits if limit.factor != factor]
    applied = [Limit(limit.value, limit.closed) for limit in limits if limit.factor == factor]
    where = (-factor < 0) if factor.could_extract_minus_sign() else (factor > 0)
    return sp.Piecewise(
        (_combined([*others, *applied], extreme, infinite), where),
        (_combined(others, extreme, infinite), True),
    )
