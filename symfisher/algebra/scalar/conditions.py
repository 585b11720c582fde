"""Inequalities: solving them for a symbol, narrowing a domain by them, dropping implied ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import TypeVar

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.normal import normal, powers
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import holds, sign_of

T = TypeVar("T")


def positive(expr: sp.Expr, domain: Domain) -> sp.Basic:
    """Return the condition expr > 0, as a limit on one symbol where it can be."""
    if (verdict := holds(sp.Gt(expr, 0, evaluate=False), domain)) is not None:
        return sp.true if verdict else sp.false
    gap = sp.S.One
    for base, exponent in powers(expr, domain).items():
        if exponent.is_odd:
            never_zero = holds(sp.Ne(base, 0, evaluate=False), domain)
            gap *= sign_of(base, domain) if never_zero else base
        elif exponent.is_integer and not exponent.is_even and sign_of(base, domain) != 1:
            gap *= base**exponent
    if gap.is_number:
        return sp.true if gap > 0 else sp.false
    for variable in reversed(domain.variables):
        line = as_linear(gap, variable.symbol)
        if line and (sign := sign_of(line[0], domain)):
            if not holds(sp.Ne(line[0], 0, evaluate=False), domain):
                continue  # the limit would divide by 0 at a closed end, as -1/(N - 1) does
            compare = sp.Gt if sign == 1 else sp.Lt
            limit = normal(line[1], domain)
            whole, rest = sp.expand(limit).as_coeff_Add()[::-1]
            if variable.integer and whole.is_integer:
                limit = whole + (sp.floor(rest) if sign == 1 else sp.ceiling(rest))
            return compare(variable.symbol, limit, evaluate=False)
    return sp.Gt(gap, 0, evaluate=False)


def where_real(expr: sp.Basic, domain: Domain) -> tuple[sp.Basic, ...]:
    """Return the conditions for each root, logarithm and inverse function to be real.

    They are (false,) if that is nowhere. Parts in symbols outside the domain are passed over.
    """
    found: list[sp.Basic] = []
    symbols = set(domain.symbols)
    for node in _outside_cases(expr):
        if isinstance(node, sp.Piecewise):
            found += _of_cases(node, narrow(domain, *found))
        for margin in (m for m in margins_of(node) if m.free_symbols <= symbols):
            sign = sign_of(margin, within := narrow(domain, *found))
            if sign == -1:
                return (sp.false,)
            if sign is None:
                found.append(positive(margin, within))
    return essential(found, domain)


def _outside_cases(expr: sp.Basic) -> Iterator[sp.Basic]:
    """The nodes, innermost first, without those inside a Piecewise."""
    for arg in () if isinstance(expr, sp.Piecewise) else expr.args:
        yield from _outside_cases(arg)
    yield expr


def _of_cases(cases: sp.Piecewise, domain: Domain) -> Iterator[sp.Basic]:
    """A branch has to be real only where it is taken."""
    passed: list[sp.Basic] = []
    for form, test in cases.args:
        if not test.free_symbols <= set(domain.symbols):
            return
        taken = [part for part in (*passed, *sp.And.make_args(test)) if part is not sp.true]
        for condition in where_real(form, narrow(domain, *taken)):
            yield sp.Or(*map(sp.Not, taken), condition)
        passed.append(sp.Not(test))


def margins_of(node: sp.Basic) -> tuple[sp.Expr, ...]:
    """Return what must be positive for a function to be real."""
    if isinstance(node, sp.Pow):
        return () if node.exp.is_integer else (node.base,)
    if isinstance(node, sp.log | sp.loggamma | sp.Ci | sp.Chi):
        return (node.args[0],)
    if isinstance(node, sp.besselk | sp.bessely | sp.expint):
        return (node.args[1],)
    if isinstance(node, sp.besseli | sp.besselj | sp.lowergamma | sp.uppergamma):
        return () if node.args[0].is_integer else (node.args[1],)
    if isinstance(node, sp.betainc | sp.betainc_regularized):
        return tuple(gap for end in node.args[2:] for gap in (end, 1 - end))
    if isinstance(node, sp.asin | sp.acos | sp.atanh | sp.erfinv):
        return 1 + node.args[0], 1 - node.args[0]
    if isinstance(node, sp.asec | sp.acsc | sp.acoth):
        return (node.args[0] ** 2 - 1,)
    if isinstance(node, sp.erfcinv | sp.asech):
        return node.args[0], (2 if isinstance(node, sp.erfcinv) else 1) - node.args[0]
    if isinstance(node, sp.acosh):
        return (node.args[0] - 1,)
    if isinstance(node, sp.polylog | sp.elliptic_k | sp.elliptic_e):
        return (1 - node.args[-1],)
    return (node.args[0] + sp.exp(-1),) if isinstance(node, sp.LambertW) else ()


def narrow(domain: Domain, *conditions: sp.Basic) -> Domain:
    """Return the part of the domain where the conditions hold."""
    return reduce(_narrowed, conditions, domain)


def _narrowed(domain: Domain, condition: sp.Basic) -> Domain:
    for place, variable in enumerate(domain.variables):
        if not isinstance(condition, sp.Gt | sp.Lt) or condition.lhs != variable.symbol:
            continue
        limit, earlier = condition.rhs, {v.symbol for v in domain.variables[:place]}
        if not limit.free_symbols <= earlier:
            break
        side = 1 if isinstance(condition, sp.Gt) else -1
        closed = bool(variable.integer and limit.is_integer)
        limit += side * closed
        if side == 1 and _is_beyond(limit, variable.lower, side, domain):
            variable = replace(variable, lower=limit, lower_closed=closed)
        elif side == -1 and _is_beyond(limit, variable.upper, side, domain):
            variable = replace(variable, upper=limit, upper_closed=closed)
        else:
            break
        variables = (*domain.variables[:place], variable, *domain.variables[place + 1 :])
        return replace(domain, variables=variables)
    return replace(domain, constraints=(*domain.constraints, condition))


def _is_beyond(limit: sp.Expr, end: sp.Expr, side: int, domain: Domain) -> bool:
    return bool(end.is_infinite) or sign_of(limit - end, domain) in (0, side)


def essential(conditions: Iterable[sp.Basic], domain: Domain) -> tuple[sp.Basic, ...]:
    """Keep the conditions that nothing else implies, or (false,) if they cannot all hold."""
    kept: list[sp.Basic] = []
    for condition in sp.ordered(set(conditions)):
        verdicts = [holds(condition, d) for d in (domain, *(narrow(domain, c) for c in kept))]
        if False in verdicts:
            return (sp.false,)
        if True not in verdicts:
            within = narrow(domain, condition)
            kept = [*(other for other in kept if not holds(other, within)), condition]
    return tuple(kept)


def strongest(limits: Iterable[T], implies: Callable[[T, T], bool]) -> list[T]:
    """Keep the limits that no other implies, and the first of any that are equivalent."""
    kept: list[T] = []
    for limit in limits:
        if not any(implies(other, limit) for other in kept):
            kept = [*(other for other in kept if not implies(limit, other)), limit]
    return kept
