"""When an integral or a sum is finite: the order of its integrand at each end of the range."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import product

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.asymptotics.expansion import (
    LOG,
    SMALL,
    NoExpansionError,
    Terms,
    constant_coefficient,
    eventual_sign,
    is_vanishing,
    leading_terms,
    with_large_logarithm,
)
from symfisher.algebra.scalar.calculus import is_undefined, substitute, with_exponentials
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.normal import normal, powers, with_normal_atoms
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.expect.terms import Extent

Conditions = tuple[sp.Basic, ...]

_SLOW = sp.Dummy("slow", positive=True)


def convergence(term: sp.Expr, over: Extent) -> Conditions:
    """Return the conditions for a finite total, at the ends where the behaviour is known."""
    return tuple(c for side in over.open_sides for c in convergence_at(term, side, over) or ())


def convergence_of_total(
    terms: Sequence[sp.Expr], wholes: Sequence[sp.Expr], over: Extent
) -> Conditions:
    """Return what the `wholes` need, which is less than their terms do if those cancel."""
    found: list[sp.Basic] = []
    for side in (1, -1):
        apart = [c for term in terms for c in convergence_at(term, side, over) or ()]
        together = [convergence_at(whole, side, over) for whole in wholes] if apart else [None]
        found += apart if None in together else [c for part in together for c in part or ()]
    return tuple(found)


def implies(first: Conditions, second: Conditions, domain: Domain) -> bool:
    if sp.false in first:
        return True
    within = narrow(domain, *essential(first, domain))
    return all(condition in first or holds(condition, within) for condition in second)


@lru_cache(maxsize=4096)
def convergence_at(term: sp.Expr, side: int, over: Extent) -> Conditions | None:
    """Return the conditions at the lower end (side 1) or the upper one, or None if unknown."""
    for nearby, slope in _approaches(term, side, over):
        with suppress(NoExpansionError):
            found = _converges(term, nearby, slope, over)
            return tuple(condition for condition in found if condition is not sp.true)
    return None


def limit_at(expr: sp.Expr, side: int, over: Extent) -> sp.Expr | None:
    """Return the limit at the lower end (side 1) or the upper one (side -1), if it can be found."""
    expr = with_exponentials(expr, over.symbol)
    for nearby, _ in reversed(list(_approaches(expr, side, over))):
        with suppress(NoExpansionError):
            return _limit(_near(expr, nearby, over), over)
    with suppress(NoExpansionError):
        domain = over.outer.extended(Variable(SMALL, sp.S.Zero))
        if is_vanishing(normal(substitute(expr, {over.symbol: nearby}), domain), domain):
            return sp.S.Zero
    return None


def between_ends(antiderivative: sp.Expr, over: Extent) -> sp.Expr | None:
    """Return its growth over the range, without the powers and logarithms that diverge."""
    total, domain = sp.S.Zero, over.outer.extended(Variable(SMALL, sp.S.Zero))
    for side, end in zip((1, -1), over.ends, strict=True):
        nearby = substitute(antiderivative, {over.symbol: next(_approaches(end, side, over))[0]})
        try:
            nearby = with_normal_atoms(nearby, domain)
            value = substitute(nearby, {SMALL: sp.S.Zero})
            if is_undefined(value) or any(power.base == 0 for power in value.atoms(sp.Pow)):
                value = constant_coefficient(nearby, domain)
        except NoExpansionError:
            return None
        total -= side * value
    return None if total.has(SMALL) else total


def _limit(terms: Terms, over: Extent) -> sp.Expr | None:
    if all(sign_of(order, over.outer) == 1 for order in terms):
        return sp.S.Zero
    order, coefficient = _only(terms)
    trend = None if coefficient.has(SMALL) else sign_of(order, over.outer)
    if trend == 0 and not coefficient.has(LOG):
        return tidy(coefficient, over.outer)
    if trend == 0:
        return None if over.symbol == _SLOW else limit_at(*_in_logarithm(coefficient, over))
    sign = eventual_sign(coefficient, over.outer)
    return sign * sp.oo if sign and trend else None


def _in_logarithm(coefficient: sp.Expr, over: Extent) -> tuple[sp.Expr, int, Extent]:
    """A coefficient as a function of the logarithm in it, at that one's infinite end."""
    return coefficient.xreplace({LOG: _SLOW}), -1, Extent(Variable(_SLOW, sp.S.One), over.outer)


def _approaches(expr: sp.Expr, side: int, over: Extent) -> Iterator[tuple[sp.Expr, int]]:
    """The variable near an end, and the order of SMALL times its derivative."""
    end = over.ends[side == -1]
    if not end.is_infinite:
        yield end + side * SMALL, 1
        return
    yield -side / SMALL, -1
    if any(e.has(over.symbol) for e in expr.atoms(sp.exp)):
        yield side * sp.log(SMALL), 0


def _converges(term: sp.Expr, nearby: sp.Expr, slope: int, over: Extent) -> Conditions:
    factors = dict(powers(term, over.domain))
    varying = {base: power for base, power in factors.items() if power.has(over.symbol)}
    if any(sign_of(base, over.domain) != 1 for base in varying):
        raise NoExpansionError
    exponent = sp.Add(*(power * sp.log(base) for base, power in varying.items()))
    choices = [
        _of_power(base, power, nearby, over)
        for base, power in factors.items()
        if base not in varying
    ]
    if exponent != 0:
        if len(rivals := _near(exponent, nearby, over)) == 2:
            return (_falls(rivals, over.outer),)
        order, size = _only(rivals)
        if sign_of(order, over.outer) == -1 and not size.has(SMALL):
            return (positive(-with_large_logarithm(size), over.outer),)
        choices.append(_near(sp.exp(exponent), nearby, over))
    found: list[sp.Basic] = []
    for choice in product(*(terms.items() for terms in choices)):
        order, size = sp.Add(slope, *(o for o, _ in choice)), sp.Mul(*(c for _, c in choice))
        if not (size.has(LOG) and normal(order, over.outer) == 0):
            found.append(positive(order, over.outer))
        elif (
            over.symbol != _SLOW
            and (slow := convergence_at(*_in_logarithm(size, over))) is not None
        ):
            found += slow
        else:
            raise NoExpansionError
    return tuple(found)


def _falls(rivals: Terms, domain: Domain) -> sp.Basic:
    """When an exponent of two growing terms, such as t*x - x**k, tends to minus infinity."""
    if any(sign_of(order, domain) != -1 or size.has(SMALL, LOG) for order, size in rivals.items()):
        raise NoExpansionError
    (first, rest), (second, fall) = sorted(
        rivals.items(), key=lambda t: sign_of(t[1], domain) == -1
    )
    if sign_of(fall, domain) != -1 or not isinstance(
        wins := positive(first - second, domain), sp.Rel
    ):
        raise NoExpansionError
    tie = sp.And(sp.Eq(wins.lhs, wins.rhs), positive(-rest - fall, domain))
    return sp.Or(~positive(rest, domain), wins, tie)


def _of_power(base: sp.Expr, power: sp.Expr, nearby: sp.Expr, over: Extent) -> Terms:
    """A positive power of a sum is as large as that of its largest term."""
    terms = _near(base, nearby, over)
    if len(terms) != 1 and sign_of(power, over.outer) != 1:
        raise NoExpansionError
    return {
        power * order: size**power if size.has(LOG) else sp.S.One for order, size in terms.items()
    }


def _only(terms: Terms) -> tuple[sp.Expr, sp.Expr]:
    if len(terms) != 1:
        raise NoExpansionError
    return next(iter(terms.items()))


@lru_cache(maxsize=4096)
def _near(expr: sp.Expr, nearby: sp.Expr, over: Extent) -> Terms:
    domain = over.outer.extended(Variable(SMALL, sp.S.Zero))
    return leading_terms(normal(substitute(expr, {over.symbol: nearby}), domain), domain)
