"""Results in the form that a paper would print, in bounded time."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import combinations

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import BINDERS, is_undefined, respell, with_exponentials
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError
from symfisher.algebra.scalar.layout import Planner
from symfisher.algebra.scalar.normal import normal, with_normal_atoms
from symfisher.algebra.scalar.recurrences import align, alignments, reflect_gammas
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.writing import length, write_layout

__all__ = ["is_zero", "length", "tidy"]

MOST_PRINTED_TERMS = 1500
_MOST_ANGLES = 4
_ZETA_TWO = sp.zeta(2, evaluate=False)


@lru_cache(maxsize=4096)
def tidy(expr: sp.Basic, domain: Domain) -> sp.Basic:
    """Return the same value over the domain in a short form. A matrix goes entry by entry."""
    if isinstance(expr, sp.MatrixBase):
        return sp.ImmutableMatrix(expr.rows, expr.cols, [tidy(entry, domain) for entry in expr])
    if expr.is_Atom or expr.has(sp.nan, sp.zoo):
        return expr
    expr = respell(expr) if expr.has(sp.catalan, sp.dirichlet_eta) else expr
    if (by_cases := _by_cases(expr, domain)) is not None:
        return by_cases
    if (joined := _with_signs_joined(expr, domain)) != expr:
        return tidy(joined, domain)
    try:
        plans = [
            (Planner(field, length).plan(fraction), field)
            for spelling in dict.fromkeys(_spellings(expr, domain))
            for alignment in map(
                _with_zeta_two, alignments(with_normal_atoms(spelling, domain), domain)
            )
            for field in [Field(alignment, relate=False)]  # relations scramble a sum of powers
            for fraction in _reductions(alignment, field)
            if fraction.size <= MOST_PRINTED_TERMS
        ]
    except (TooLargeError, ZeroDivisionError):
        return expr
    if not plans:
        return expr
    written = write_layout(*min(plans, key=lambda plan: plan[0].cost), domain, tidy)
    if written.has(_ZETA_TWO):
        written = written.xreplace({_ZETA_TWO: sp.pi**2 / 6})
        if not written.has(sp.EulerGamma, sp.polygamma):
            return tidy(written, domain)
    return expr if 3 * length(expr) + 12 < 2 * length(written) else written


def _by_cases(expr: sp.Expr, domain: Domain) -> sp.Expr | None:
    """One Piecewise, in place of sums and products of several that share a condition."""
    found = expr.atoms(sp.Piecewise)
    tests = {test for piecewise in found for _, test in piecewise.args} - {sp.true}
    if (
        len(found) < 2
        or len(tests) != 1
        or not (test := tests.pop()).free_symbols <= expr.free_symbols
    ):
        return None
    if any(total.has(sp.Piecewise) for total in expr.atoms(sp.Integral, sp.Sum)):
        return None
    first, second = (tidy(expr.xreplace({test: truth}), domain) for truth in (sp.true, sp.false))
    return _with_signs_joined(sp.Piecewise((first, test), (second, True)), domain)


def _with_signs_joined(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """With |s| in place of two branches that differ only by the sign of a real symbol s."""
    found = {}
    for whole in expr.atoms(sp.Piecewise):
        (first, test), (second, last) = whole.args[0], whole.args[-1]
        is_split = len(whole.args) == 2 and last == sp.true and test.is_Relational
        if not is_split or isinstance(test, sp.Eq | sp.Ne) or 0 in (first, second):
            continue
        s, sides = (test.gts, (first, second)) if test.lts == 0 else (test.lts, (second, first))
        is_plain = not sp.Tuple(*sides).has(sp.Piecewise, sp.sign, *BINDERS)
        if 0 in test.args and s in domain.symbols and not s.is_integer and is_plain:
            with suppress(TooLargeError, ZeroDivisionError):
                found[whole] = min([whole, *_with_modulus(*sides, s, domain)], key=length)
    return expr.xreplace(found)


def _with_modulus(
    above: sp.Expr, below: sp.Expr, s: sp.Symbol, domain: Domain
) -> Iterator[sp.Expr]:
    """Formulas that are `above` for s > 0 and `below` for s < 0, and have no new pole at 0."""
    size = sp.Dummy(positive=True)
    if is_undefined(above.xreplace({s: sp.S.Zero})) != is_undefined(below.xreplace({s: sp.S.Zero})):
        return
    calls = (p for p in above.atoms(sp.log, sp.Pow) if not (p.is_Pow and p.exp.is_Integer))
    inside = {call: call.func(call.args[0].xreplace({s: size}), *call.args[1:]) for call in calls}
    for form in (above.xreplace(inside), above.xreplace({s: size})):
        if is_zero(form.xreplace({size: -s}) - below, narrow(domain, sp.Lt(s, 0, evaluate=False))):
            yield form.xreplace({size: sp.Abs(s)})
            return
    if not inside:
        odd = tidy((above - below) / (2 * s), domain)
        if is_undefined(odd.xreplace({s: sp.S.Zero})) <= is_undefined(
            above.xreplace({s: sp.S.Zero})
        ):
            yield tidy((above + below) / 2, domain) + sp.Abs(s) * odd


def _spellings(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """The expression, and the same by identities that may or may not shorten it."""
    yield expr
    yield expr.xreplace({t**2: sp.cos(*t.args) ** -2 - 1 for t in expr.atoms(sp.tan)})
    if expr.has(sp.exp) and not expr.has(sp.Integral, sp.Sum):
        yield with_exponentials(expr, *expr.free_symbols)
    if expr.has(sp.sign) and not any(s.is_integer for s in expr.free_symbols):
        yield expr.replace(sp.sign, lambda a: sp.Abs(a) / a)
    for first, second in combinations(list(sp.ordered(expr.atoms(sp.atan)))[:_MOST_ANGLES], 2):
        product, side = normal(first.args[0] * second.args[0], domain), sign_of(second, domain)
        if side and product in (1, -1):
            yield expr.xreplace({second: side * sp.pi / 2 - product * first})
    if len(expr.atoms(sp.gamma)) > 1:
        plain = align(with_normal_atoms(expr, domain), domain)
        if (with_sines := reflect_gammas(plain)) != plain:
            yield with_sines


def _with_zeta_two(expr: sp.Expr) -> sp.Expr:
    """Beside Euler's constant and polygammas, pi**2/6 is one quantity."""
    if not expr.has(sp.EulerGamma, sp.polygamma):
        return expr
    return (
        expr.xreplace({sp.pi**2: 6 * _ZETA_TWO})
        if not expr.xreplace({sp.pi**2: 1}).has(sp.pi)
        else expr
    )


def is_zero(expr: sp.Expr, domain: Domain) -> bool:
    """Say whether `expr` is proved to vanish. False decides nothing."""
    if expr.is_Atom:
        return bool(expr == 0)
    expr = align(with_normal_atoms(expr, domain), domain)
    return not all(_reductions(expr, Field(expr)))


def _reductions(expr: sp.Expr, field: Field) -> Iterator[Fraction]:
    """The fraction before and after the relations between its generators are used."""
    plain = field.fraction(expr)
    reduced = field.reduced(plain)
    if reduced.top != plain.top:
        yield plain
    yield reduced
    for other in (field.in_roots(reduced), field.rationalised(reduced)):
        if other.size < reduced.size:
            yield other
    for place, generator in enumerate(field.generators):
        if partner := _PYTHAGOREAN.get(generator.func):
            other, constant, sign = partner
            if other(*generator.args) in field.generators:
                square = (
                    field.number(constant) + field.number(sign) * field(other(*generator.args)) ** 2
                )
                top, bottom = (
                    field.lowered(p, place, 2, square) for p in (reduced.top, reduced.bottom)
                )
                reduced = top / bottom
                yield reduced


# f**2 = constant + sign * partner**2
_PYTHAGOREAN = {
    sp.sin: (sp.cos, 1, -1),
    sp.cos: (sp.sin, 1, -1),
    sp.sinh: (sp.cosh, -1, 1),
    sp.cosh: (sp.sinh, 1, 1),
}
