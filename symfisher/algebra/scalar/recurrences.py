"""Rewrites that bring special functions to a common argument, so that their terms can cancel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import constant_term, summands
from symfisher.algebra.scalar.normal import normal, with_normal_atoms
from symfisher.algebra.scalar.signs import holds

LONGEST_SHIFT = 12


def alignments(expr: sp.Expr, domain: Domain) -> list[sp.Expr]:
    """Return the distinct ways to align `expr`, whose atoms must be normal."""
    return list(dict.fromkeys(align(expr, domain, offset) for offset in (None, 0, 1)))


def align(expr: sp.Expr, domain: Domain, offset: int | None = None) -> sp.Expr:
    """Give one argument to all the functions of a kind whose arguments differ by integers.

    That is the lowest positive one present, or `offset` above the lowest positive one of all.
    """
    if not expr.has(sp.erfc, *_SHIFTING_ARGUMENT):
        return expr
    expr = _with_one_spelling(expr)
    families: dict[tuple[sp.Basic, ...], dict[sp.Expr, int]] = defaultdict(dict)
    for atom in _outermost(expr):
        if (place := _SHIFTING_ARGUMENT.get(atom.func)) is not None:
            argument, others = atom.args[place], atom.args[place + 1 :]
            if not (argument.is_Rational and argument > LONGEST_SHIFT):
                shift = int(sp.floor(constant_term(argument)))
                families[atom.func, normal(argument - shift, domain), *others][atom] = shift
    values = {}
    for function, origin, members in _clusters(families):
        target = _target(function, origin, sorted(members.values()), offset, domain)
        for atom, shift in members.items():
            if shift != target and abs(shift - target) <= LONGEST_SHIFT:
                values[atom] = by_recurrence(atom, origin + target, shift - target)
    return with_normal_atoms(expr.xreplace(values), domain) if values else expr


def _clusters(
    families: dict[tuple[sp.Basic, ...], dict[sp.Expr, int]],
) -> Iterator[tuple[type, sp.Expr, dict[sp.Expr, int]]]:
    """Each family, cut where its shifts are too far apart to be bridged."""
    for (function, origin, *_), members in families.items():
        cluster: dict[sp.Expr, int] = {}
        for atom, shift in sorted(members.items(), key=lambda member: member[1]):
            if cluster and shift - max(cluster.values()) > LONGEST_SHIFT:
                yield function, origin, cluster
                cluster = {}
            cluster[atom] = shift
        yield function, origin, cluster


def reflect_gammas(expr: sp.Expr) -> sp.Expr:
    """Rewrite each gamma(a)*gamma(n - a) by Euler's reflection formula."""
    values = {}
    for first, second in combinations(
        sp.ordered(a for a in _outermost(expr) if a.func is sp.gamma), 2
    ):
        a, total = (
            first.args[0],
            sp.Add(*(c * t for t, c in summands(first.args[0] + second.args[0]).items())),
        )
        if total.is_Integer and 0 < total <= LONGEST_SHIFT and not a.is_integer:
            angle = sp.pi * sp.Add(*(c * t for t, c in summands(a).items()))
            values[second] = (
                sp.rf(1 - a, total - 1) * sp.pi / (sp.sin(sp.expand_mul(angle)) * first)
            )
    return expr.xreplace(values)


def _target(
    function: type, origin: sp.Expr, present: list[int], offset: int | None, domain: Domain
) -> int:
    if function in (sp.besseli, sp.besselk):
        return -1 if origin == sp.S.Half else 0
    if function is sp.expint:
        return 1
    lowest = present[0]
    if function is sp.uppergamma and origin != 0:
        return lowest  # it has no poles, and going upwards divides by nothing
    if function is sp.gamma:
        offset = None
    if offset is None and lowest == present[-1]:
        return lowest
    for shift in range(
        lowest if offset is None else min(lowest, 0), min(present[-1], LONGEST_SHIFT) + 1
    ):
        if holds(sp.Gt(origin + shift, 0, evaluate=False), domain):
            return shift + (offset or 0)
    return present[-1]


_SHIFTING_ARGUMENT = {
    sp.gamma: 0,
    sp.polygamma: 1,
    sp.uppergamma: 0,
    sp.lowergamma: 0,
    sp.expint: 0,
    sp.besseli: 0,
    sp.besselk: 0,
}


def _outermost(expr: sp.Expr) -> set[sp.Expr]:
    """The functions that are not under an integral or a sum."""
    found, walk = set(), sp.preorder_traversal(expr)
    for node in walk:
        if isinstance(node, sp.Integral | sp.Sum | sp.Derivative | sp.Subs):
            walk.skip()
        elif node.is_Function:
            found.add(node)
    return found


def _with_one_spelling(expr: sp.Expr) -> sp.Expr:
    """A function and its complement are one function when both occur."""
    atoms = _outermost(expr)
    values = {
        a: 1 - sp.erfc(*a.args) for a in atoms if a.func is sp.erf and sp.erfc(*a.args) in atoms
    }
    for atom in atoms:
        if atom.func is sp.lowergamma and expr.has(sp.uppergamma):
            values[atom] = sp.gamma(atom.args[0]) - sp.uppergamma(*atom.args)
    return expr.xreplace(values)


def by_recurrence(atom: sp.Expr, start: sp.Expr, distance: int) -> sp.Expr:
    """Write `atom`, whose shifting argument is start + distance, by its value at `start`."""
    function, last = atom.func, atom.args[-1]
    order = atom.args[0]

    def plain(n: int) -> sp.Expr:
        args = list(atom.args)
        args[_SHIFTING_ARGUMENT[function]] = start + n
        return function(*args)

    def link(a: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """(c, d) such that f(a + 1) = c*f(a) + d."""
        match function:
            case sp.gamma:
                return a, sp.S.Zero
            case sp.polygamma:
                return sp.S.One, (-1) ** order * sp.factorial(order) / a ** (order + 1)
            case sp.expint:
                return -last / a, sp.exp(-last) / a
        return a, (1 if function is sp.uppergamma else -1) * last**a * sp.exp(-last)

    @cache
    def value(n: int) -> sp.Expr:
        if function in (sp.besseli, sp.besselk):
            if n in (0, 1):
                return plain(n)
            towards = -1 if n > 0 else 1
            sign = towards if function is sp.besseli else -towards
            middle = n + towards
            return value(middle + towards) + sign * 2 * (start + middle) / last * value(middle)
        if n == 0:
            return plain(0)
        factor, extra = link(start + (n - 1 if n > 0 else n))
        return factor * value(n - 1) + extra if n > 0 else (value(n + 1) - extra) / factor

    return value(distance)
