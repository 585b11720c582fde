"""Cutting the range of an observation where an Abs, a sign or a Piecewise switches."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cmp_to_key
from itertools import pairwise

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import margins_of
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.probe import probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import JUMPS, gaps_of, on_side, switches
from symfisher.expect.cases import NoRuleError, decided_sign
from symfisher.expect.terms import Extent, split_constant


def with_plain_limits(variable: Variable, domain: Domain) -> Variable:
    """Return the variable, after deciding the signs that its limits depend on."""

    def plain(limit: sp.Expr) -> sp.Expr:
        while found := switches(limit, *domain.symbols):
            sign = decided_sign(gaps_of(found[0])[0], domain)
            limit = limit.xreplace({found[0]: on_side(found[0], sign)})
        return normal(limit, domain)

    return replace(variable, lower=plain(variable.lower), upper=plain(variable.upper))


def pieces(
    exprs: sp.Tuple, variable: Variable, domain: Domain
) -> Iterator[tuple[Variable, sp.Tuple]]:
    """Yield each stretch on which the expressions are smooth, with their form there."""
    if variable.lower == variable.upper:
        yield variable, substitute(exprs, {variable.symbol: variable.lower})
        return
    found = switches(exprs, variable.symbol)
    if not found:
        yield variable, exprs
        return
    switch = found[0]  # the smallest, so no other is inside it
    gap = gaps_of(switch)[0]
    cut = _integer_stretches if variable.integer else _stretches
    for stretch, sign in cut(gap, variable, domain, isinstance(switch, JUMPS)):
        chosen = {} if stretch.lower == stretch.upper else {switch: on_side(switch, sign)}
        yield from pieces(exprs.xreplace(chosen), stretch, domain)


def _sign_on(gap: sp.Expr, stretch: Variable, domain: Domain) -> int:
    """The gap has no zero on the stretch, so a few of its values tell its sign."""
    values = [value_at(gap, point) for point in probes(domain.extended(stretch), 6)]
    signs = {1 if value > 0 else -1 if value < 0 else None for value in values if value != 0}
    if len(signs) != 1 or (sign := signs.pop()) is None:
        raise NoRuleError
    return sign


def _is_inside(point: sp.Expr, variable: Variable, domain: Domain) -> bool:
    return (variable.lower == -sp.oo or decided_sign(point - variable.lower, domain) == 1) and (
        variable.upper == sp.oo or decided_sign(variable.upper - point, domain) == 1
    )


def _stretches(
    gap: sp.Expr, variable: Variable, domain: Domain, jumps: bool
) -> list[tuple[Variable, int]]:
    """Cut at the zeros and the poles of the gap, with its sign on each stretch."""
    inside = domain.extended(variable)
    if (sign := sign_of(gap, inside)) is not None:
        return [(variable, sign)]
    constant, varying = split_constant(gap, Extent(variable, domain))
    sign = decided_sign(constant, domain, jumps)
    zeros, poles = (solutions(side, variable.symbol, inside) for side in (varying, 1 / varying))
    if (
        zeros is None
        or poles is None
        or any(w.has(variable.symbol) for w in varying.atoms(sp.sin, sp.cos, sp.tan))
    ):
        raise NoRuleError
    real = (normal(point, domain) for point in zeros + poles if _is_real(point, domain))
    cuts = [point for point in dict.fromkeys(real) if _is_inside(point, variable, domain)]

    def order(first: sp.Expr, second: sp.Expr) -> int:
        return decided_sign(first - second, domain)

    ends = [variable.lower, *sorted(cuts, key=cmp_to_key(order)), variable.upper]
    stretches = [Variable(variable.symbol, lower, upper) for lower, upper in pairwise(ends)]
    return [(stretch, sign * _sign_on(varying, stretch, domain)) for stretch in stretches]


def _is_real(point: sp.Expr, domain: Domain) -> bool:
    margins = (margin for node in sp.postorder_traversal(point) for margin in margins_of(node))
    return all(decided_sign(margin, domain) != -1 for margin in margins)


def _integer_stretches(
    gap: sp.Expr, variable: Variable, domain: Domain, jumps: bool
) -> list[tuple[Variable, int]]:
    """The runs below and above the root may be empty, and then add nothing."""
    line = as_linear(gap, variable.symbol)
    if line is None or not (line[1].is_integer or line[1].is_Rational):
        raise NoRuleError
    slope, root = decided_sign(line[0], domain, jumps), line[1]
    below, above = (root - 1, root + 1) if root.is_integer else (sp.floor(root), sp.ceiling(root))
    if variable.lower != -sp.oo and decided_sign(variable.lower - above + sp.S.Half, domain) == 1:
        return [(variable, slope)]
    if variable.upper != sp.oo and decided_sign(below - variable.upper + sp.S.Half, domain) == 1:
        return [(variable, -slope)]
    runs = [
        (variable.lower, below, -slope),
        (below + 1, above - 1, 0),
        (above, variable.upper, slope),
    ]
    return [
        (replace(variable, lower=lower, upper=upper), sign)
        for lower, upper, sign in runs
        if upper - lower != -1
    ]
