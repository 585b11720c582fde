"""Incomplete gamma functions and their derivatives at a large argument, as a whole less a tail.

A truncated or censored law divides such a difference by exp(-x). Once the formula is expanded,
the wholes cancel exactly, and so do the exponentials.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import combinations

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import Field, TooLargeError, collect
from symfisher.algebra.scalar.recurrences import align
from symfisher.evaluate.accuracy.tails import Tail
from symfisher.program.rewrites import by_definition, cases

_MOST_ARGUMENTS = 2
_MOST_TERMS = 600
_moment, _far_moment = map(sp.Function, ("upper_moment", "far_moment"))


def upper_tails(exprs: Sequence[sp.Expr]) -> Iterator[Tail]:
    """A form for each set of arguments that may be large, the larger sets first."""
    whole = sp.Tuple(*exprs)
    calls = {h: f.args for h in whole.atoms(sp.hyper) if (f := by_definition(h)).name != "hyper"}
    found = sp.ordered({_spread(-z) for _, _, z in calls.values()})
    arguments = [x for x in found if not (x.is_number or x.is_nonpositive)]
    if len(arguments) > _MOST_ARGUMENTS or whole.has(sp.Sum, sp.Piecewise):
        return
    for size in range(len(arguments), 0, -1):
        for large in combinations(arguments, size):
            with suppress(TooLargeError, ZeroDivisionError):
                yield Tail(_expanded(whole, calls, large), large)


def where_far(tails: Sequence[Tail], exprs: Sequence[sp.Expr], in_balls: bool) -> list[sp.Expr]:
    """The first of the tails that is worth its while and within its range, or else `exprs`."""
    start, moment = (100, _far_moment) if in_balls else (10, _moment)
    forms, tests = [], []
    for form in (sp.Tuple(*tail.exprs) for tail in tails):
        ends = ((f.args[0], start + 2 * abs(f.args[2])) for f in form.atoms(_moment))
        tests.append(sp.And(*(sp.Gt(*pair, evaluate=False) for pair in ends)))
        forms.append(form.replace(_moment, moment))
    rows = zip(*forms, exprs, strict=True)
    return [cases(*zip(row, [*tests, sp.true], strict=True)) for row in rows]


def _expanded(
    whole: sp.Tuple, derivatives: Mapping[sp.Expr, Sequence[sp.Expr]], large: Sequence[sp.Expr]
) -> list[sp.Expr]:
    names: dict[sp.Expr, sp.Dummy] = {}

    def named(part: sp.Expr) -> sp.Dummy:
        return names.setdefault(part, sp.Dummy(real=True))

    def tail(x: sp.Expr, a: sp.Expr, n: int = 1) -> sp.Expr:
        return named(sp.exp(-x)) * named(_moment(x, n, a))

    def exponential(term: sp.Expr) -> sp.Expr:
        powers = (named(sp.exp(-x)) ** -(term / x) for x in large if (term / x).is_Integer)
        return next(powers, sp.exp(term))

    def rewritten(call: sp.Expr) -> sp.Expr:
        a, x = call.args[0], _spread(call.args[-1])
        if call in derivatives and -x in large:
            (a, n, _), shape = derivatives[call], sp.Dummy()
            complete = (sp.gamma(shape) / (-x) ** shape).diff(shape, n - 1).subs(shape, a)
            return (-a) ** n * (tail(-x, a, n) - complete / sp.factorial(n - 1))
        match call:
            case sp.exp():
                return sp.Mul(*map(exponential, [x] if {x, -x} & {*large} else sp.Add.make_args(x)))
            case sp.expint() if x in large:
                return tail(x, 1 - a)
            case sp.Ei() if -x in large:
                return -tail(-x, sp.S.Zero)
            case sp.uppergamma() | sp.lowergamma() if x in large:
                upper = x**a * tail(x, a)
                return upper if isinstance(call, sp.uppergamma) else sp.gamma(a) - upper
        return call

    rates = {named(sp.exp(-x)): x for x in large}
    whole = _spread(whole.xreplace({f: rewritten(f) for f in sp.ordered(whole.atoms(sp.Function))}))
    meanings = {name: part for part, name in names.items()}
    aligned = (align(expr, Domain()) for expr in whole)  # gamma(a) must cancel gamma(a + 1)/a
    return [_by_exponential(expr, rates).xreplace(meanings) for expr in aligned]


def _by_exponential(expr: sp.Expr, rates: Mapping[sp.Dummy, sp.Expr]) -> sp.Expr:
    """Each of the `rates` names exp(-x). A term gets one exponential, which may underflow."""
    field = Field(expr, *rates)
    if (fraction := field(expr)).size > _MOST_TERMS:
        raise TooLargeError
    places = [i for i in field.places(*rates) if field.generators[i] in rates]
    lowest = min(collect(fraction.bottom, places))

    def total(polynomial: object) -> sp.Expr:
        terms = []
        for powers, coefficient in collect(polynomial, places).items():
            steps = zip(places, powers, lowest, strict=True)
            exponent = sp.Add(*(int(low - n) * rates[field.generators[i]] for i, n, low in steps))
            terms.append(field.factored(field.whole(coefficient)) * sp.exp(exponent))
        return sp.Add(*terms)

    return total(fraction.top) / total(fraction.bottom)


def _spread(expr: sp.Basic) -> sp.Basic:
    """With powers and logarithms of products taken factor by factor."""
    return expr.replace(sp.log, lambda x: sp.expand_log(sp.log(x))).replace(
        lambda part: part.is_Pow, lambda power: sp.expand_power_base(power, deep=False)
    )
