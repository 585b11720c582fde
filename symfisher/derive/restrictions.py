"""The laws of an observation that is truncated or censored."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.long_numbers import NEVER, hold
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive.distribution import chance
from symfisher.derive.likelihood import normalise
from symfisher.derive.pullback import carried
from symfisher.derive.recorded.ties import binomial_chance
from symfisher.errors import DeclarationError


def truncate(law: Law, lower: sp.Expr, upper: sp.Expr) -> Law:
    """Return the law given that the observation lies between the limits."""
    if law.support.variables[0].integer:
        lower, upper = hold(sp.ceiling(lower)), hold(sp.floor(upper))
    [whole], support = law.support.variables, Domain((_clipped(law, lower, upper),))
    # Where an end moves past the other limit, nothing is left to observe.
    below = sp.Le if whole.integer else sp.Lt
    pairs = [(lower, upper), (lower, whole.upper), (whole.lower, upper)]
    room = [below(a, b, evaluate=False) for a, b in pairs if not (a.is_infinite or b.is_infinite)]
    plain = [condition for condition in room if not condition.has(sp.Piecewise)]
    domain = narrow(law.domain, *carried(plain, {}, law.domain))
    density = _without_masses_beyond(law, lower, upper, ())
    return replace(law, density=density, support=support, domain=domain, normalize=True, cdf=None)


def _without_masses_beyond(
    law: Law, lower: sp.Expr, upper: sp.Expr, ties: tuple[int, ...]
) -> sp.Expr:
    """The density without the point masses beyond the limits. With `ties` (0,), nor at them."""
    [x], lost = law.support.variables, {}
    for test, place in law.point_masses.items():
        for limit, end, side in ((lower, x.lower, -1), (upper, x.upper, 1)):
            if limit.is_infinite or limit == end:
                continue
            sign = 1 if place == NEVER else sign_of(place - limit, law.domain)
            if sign is None:
                raise DeclarationError(
                    f"The limit {limit} may lie on either side of the point mass at {place}. "
                    f'Declare its side, as in given="{limit} > {place}".'
                )
            if sign in (side, *ties):
                lost[test] = sp.false
    return law.density.xreplace(lost)


def with_constant(declared: Law) -> Law:
    """Return the law with its normalising constant, even if that is an integral."""
    law, mass = normalise(declared)
    return replace(law, density=law.density / mass.expr, normalize=False) if law.normalize else law


def censor(declared: Law, lower: sp.Expr, upper: sp.Expr) -> Law:
    """Return the law of the observation clamped to the limits.

    For a continuous one, the probability of each limit is spread over a unit interval beyond it.
    That changes no expectation, and leaves an ordinary density.
    """
    for limit in (lower, upper) if declared.support.variables[0].integer else ():
        if limit.is_finite and not limit.is_integer:
            raise DeclarationError(
                f"A count is censored at an integer, and {limit} need not be one. Pass the value "
                'that is recorded, or a symbol that is declared as in given="c in 1..oo".'
            )
    if declared.support.variables[0].integer:
        lower, upper = hold(lower), hold(upper)
    law = with_constant(declared)
    [whole], kept = law.support.variables, _clipped(law, lower, upper)
    x, margin = kept.symbol, 0 if kept.integer else 1
    pieces, recorded = [], law.recorded or x
    if kept.lower != whole.lower:
        pieces.append((chance(law, sp.Le, lower).expr, sp.Le(x, lower, evaluate=False)))
        kept, recorded = (
            replace(kept, lower=lower - margin),
            recorded.xreplace({x: sp.Max(x, lower)}),
        )
    if kept.upper != whole.upper:
        pieces.append((chance(law, sp.Ge, upper).expr, sp.Ge(x, upper, evaluate=False)))
        kept, recorded = (
            replace(kept, upper=upper + margin),
            recorded.xreplace({x: sp.Min(x, upper)}),
        )
    # A limit may pass an end that moves with a symbol, and the density is 0 between the two.
    for limit, end, side, outside in (
        (lower, whole.lower, 1, sp.Lt),
        (upper, whole.upper, -1, sp.Gt),
    ):
        if not limit.is_infinite and _tighter(limit, end, side, law.domain) not in (limit, end):
            pieces.append((sp.S.Zero, outside(x, end, evaluate=False)))
    if upper == sp.oo and _may_pass(lower, whole.upper, 1, law.domain):
        kept = replace(kept, upper=sp.Max(lower, whole.upper))
    if lower == -sp.oo and _may_pass(upper, whole.lower, -1, law.domain):
        kept = replace(kept, lower=sp.Min(upper, whole.lower))
    # The added interval may reach past 0, so the symbol gives up its sign.
    plain = sp.Symbol(x.name, integer=True) if kept.integer else sp.Symbol(x.name, real=True)
    renamed = {x: plain} if pieces and sign_of(kept.lower, law.domain) not in (0, 1) else {}
    density = sp.Piecewise(
        *((p, test.func(renamed.get(x, x), test.rhs)) for p, test in pieces),
        (_without_masses_beyond(law, lower, upper, (0,)).xreplace(renamed), True),
    )
    support = Domain((replace(kept, symbol=renamed.get(x, x)),))
    return replace(
        law,
        density=density,
        support=support,
        cdf=None,
        recorded=recorded.xreplace(renamed),
        uncensored_cdf=law.cdf.xreplace(renamed)
        if law.cdf and all(p != 0 for p, _ in pieces)
        else None,
    )


def one_rank(law: Law, survival: sp.Expr, n: sp.Expr, rank: sp.Expr) -> Law:
    """Return the law of one order statistic, at whose value other items may tie."""
    [x], smooth = law.support.variables, law.on_point_mass(None, law.density)

    def beyond(chance: sp.Expr) -> sp.Expr:
        chance = tidy(chance, law.domain + law.support)
        return binomial_chance(n - rank + 1, n, n, chance, 1 - chance)

    if x.integer:
        return replace(law, density=beyond(survival + smooth) - beyond(survival), cdf=None)
    cases = []
    for test, place in law.point_masses.items():
        mass = substitute(law.on_point_mass(test, law.density), {x.symbol: place})
        is_last = place == NEVER or (place == x.upper and NEVER not in law.point_masses.values())
        later = sp.S.Zero if is_last else substitute(survival, {x.symbol: place})
        cases.append((beyond(later + mass) - beyond(later), test))
    share = rank * sp.binomial(n, rank) * (1 - survival) ** (rank - 1) * survival ** (n - rank)
    return replace(law, density=sp.Piecewise(*cases, (share * smooth, True)), cdf=None)


def _may_pass(limit: sp.Expr, end: sp.Expr, side: int, domain: Domain) -> bool:
    """Whether the limit may lie beyond the far end of the support, so that all is censored."""
    return (
        not (limit.is_infinite or end.is_infinite) and _tighter(limit, end, -side, domain) != limit
    )


def _clipped(law: Law, lower: sp.Expr, upper: sp.Expr) -> Variable:
    [variable] = law.support.variables
    lower = _tighter(lower, variable.lower, 1, law.domain)
    upper = _tighter(upper, variable.upper, -1, law.domain)
    room = upper - lower
    if not room.has(sp.oo, -sp.oo) and sign_of(room, law.domain) in (0, -1):
        raise DeclarationError(
            f"Those limits leave {variable.symbol} no room: it would run from {lower} to {upper}."
        )
    return replace(
        variable,
        lower=lower,
        upper=upper,
        lower_closed=variable.lower_closed or lower != variable.lower,
        upper_closed=variable.upper_closed or upper != variable.upper,
    )


def _tighter(limit: sp.Expr, end: sp.Expr, side: int, domain: Domain) -> sp.Expr:
    if limit.is_infinite or end.is_infinite:
        return end if limit.is_infinite else limit
    if end.has(sp.Piecewise) and any(
        v.symbol == limit and end in (v.lower, v.upper) for v in domain.variables
    ):
        return limit
    sign = None if end.has(sp.Piecewise) else sign_of(limit - end, domain)
    if sign is None:
        return (sp.Max if side == 1 else sp.Min)(limit, end)
    return limit if sign == side else end
