"""Where an integrand may peak, kink or blow up, read from its symbolic form.

A breakpoint too many costs only time, so each rule errs on the side of finding one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.polynomials import as_linear, degree_of
from symfisher.algebra.scalar.switches import SWITCHES, gaps_of

_MOST_OPERATIONS = 60
_MOST_CORNERS = 2
_MOST_CRESTS = 8


def breakpoints(bodies: Iterable[sp.Expr], x: sp.Symbol) -> list[sp.Expr]:
    """Candidate points, in terms of the other symbols. Some may be out of range, or not real."""
    whole = sp.Tuple(*bodies)
    known = whole.free_symbols - {x}
    parts = dict.fromkeys(part for part in sp.preorder_traversal(whole) if part.has(x))
    equations = dict.fromkeys(g for part in parts for g in _telling_zeros(part, x))
    found: list[sp.Expr] = []
    for point in (point for g in equations for point in _zeros(g, x)):
        if point.free_symbols <= known and not any(is_zero(point - other) for other in found):
            found.append(point)
    return found


def unsolved_centres(bodies: Iterable[sp.Expr], x: sp.Symbol) -> list[sp.Expr]:
    """Each g that cannot be solved for x, in a bump such as exp(-g²) or 1/(1 + g²)."""
    whole = sp.Tuple(*bodies)
    insides = [call.exp for call in whole.atoms(sp.exp)]
    insides += [p.base for p in whole.atoms(sp.Pow) if p.base.is_Add and not p.exp.is_positive]
    even = sp.Tuple(*insides).atoms(sp.Pow, sp.Abs, sp.cosh)
    found = {part.args[0] for part in even if not part.is_Pow or part.exp.is_even}
    plain = (g for g in found if g.has(x) and not g.has(sp.Integral, sp.Sum, sp.sin, sp.cos))
    own = (g for g in plain if g.free_symbols <= whole.free_symbols and not g.is_positive)
    # Of tan, only one branch is solved.
    return [g for g in sp.ordered(own) if g.has(sp.tan) or not _zeros(g, x)]


def crests(bodies: Iterable[sp.Expr], x: sp.Symbol, start: sp.Expr, end: sp.Expr) -> list[sp.Expr]:
    """The extremes of each sine and cosine, and the zeros of what is folded or squared in them.

    They fill a range of a few periods, and otherwise the first period after `start`.
    """
    whole, found = sp.Tuple(*bodies), []
    folded = [p.args[0] for p in whole.atoms(sp.Abs, sp.Pow) if not p.is_Pow or p.exp.is_even]
    exponents = sp.Tuple(*(call.exp for call in whole.atoms(sp.exp)))
    for wave in sp.ordered(whole.atoms(sp.cos) or whole.atoms(sp.sin)):
        angle = wave.args[0] + (sp.pi / 2 if isinstance(wave, sp.sin) else 0)
        if angle.free_symbols <= whole.free_symbols and (line := as_linear(angle, x)):
            spacing, crest, level = sp.pi / abs(line[0]), line[1], sp.Dummy()
            passed, count = sp.floor((start - crest) / spacing), (end - start) / spacing
            count = sp.ceiling(count) if count.is_number and 2 < count <= _MOST_CRESTS else 2
            lines = (
                as_linear(g.xreplace({wave: level}), level) for g in folded if exponents.has(g)
            )
            levels = (own[1] for own in lines if own and own[1].free_symbols <= whole.free_symbols)
            shares = [sp.acos(y) / sp.pi for y in levels if not y.has(x)]
            places = [*range(1, count + 1)]
            places += [k + side for k in range(count + 1) for s in shares for side in (s, 1 - s)]
            found += [crest + (passed + place) * spacing for place in dict.fromkeys(places)]
    return found


def is_zero(expr: sp.Expr) -> bool:
    """Whether a small expression cancels to nothing. A large one is assumed not to."""
    if expr.is_Atom or sp.count_ops(expr) > _MOST_OPERATIONS:
        return expr == 0
    if any(power.exp.is_Rational and abs(power.exp) > 8 for power in expr.atoms(sp.Pow)):
        return False
    return sp.expand(expr.as_numer_denom()[0]) == 0


def _telling_zeros(part: sp.Basic, x: sp.Symbol) -> Iterator[sp.Expr]:
    """Expressions whose zeros mark a feature of `part`."""
    if isinstance(part, SWITCHES):
        yield from gaps_of(part)
    elif isinstance(part, sp.exp):
        yield from _turning_points(part, x)
        if degree_of(part.exp, [x]) == 1:
            yield part.exp
    elif part.is_Pow:
        yield part.base
        degree = degree_of(part.base, [x])
        if degree == 2 or (2 < degree <= 8 and part.exp.is_negative):
            yield part.base.diff(x, int(degree) - 1)  # the mean of its roots
        if not part.exp.is_Rational and not part.base.is_Atom:
            yield part.base - 1  # where a high power turns from tiny to huge
    elif part.is_Mul:
        yield from _turning_points(part, x)
    elif part.is_Function and not isinstance(part, sp.Piecewise):
        yield from (argument for argument in part.args if isinstance(argument, sp.Expr))


def _turning_points(product: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    """An equation for the mode of a product, from those factors that can make it sharp."""
    slope, ratio = sp.S.Zero, sp.S.One
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if not factor.has(x) or factor.has(sp.Integral, sp.Sum, sp.Piecewise):
            continue
        if step := _step_ratio(base, exponent, x):
            ratio *= step
        elif not base.has(x):
            slope += exponent.diff(x) * sp.log(base)
        elif not exponent.has(x) and not (exponent.is_Rational and abs(exponent) < 20):
            slope += exponent * base.diff(x) / base
    if ratio != 1 and not slope.has(x):
        slope = ratio * sp.exp(sp.expand(slope)) - 1
    if slope.has(x) and sp.count_ops(slope) <= _MOST_OPERATIONS:
        yield slope.as_numer_denom()[0]


def _step_ratio(base: sp.Expr, exponent: sp.Expr, x: sp.Symbol) -> sp.Expr | None:
    """Roughly f(x + 1)/f(x), for a power of a function made of gamma functions."""
    if not isinstance(base, sp.gamma | sp.factorial | sp.binomial | sp.beta | sp.rf):
        return None
    ratio = sp.S.One
    for factor in sp.Mul.make_args(base.rewrite(sp.gamma)):
        call, power = factor.as_base_exp()
        if isinstance(call, sp.gamma) and degree_of(call.args[0], [x]) == 1:
            ratio *= call.args[0] ** (call.args[0].diff(x) * power * exponent)
    return ratio


def _zeros(g: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Each factor goes alone, so that one which cannot be solved does not hide the others."""
    if x not in g.free_symbols:
        return []
    if g.is_Mul or g.is_Pow:
        return [point for part in g.args[: None if g.is_Mul else 1] for point in _zeros(part, x)]
    corners = [part for part in sp.ordered(g.atoms(sp.Abs)) if part.has(x)]
    if 0 < len(corners) <= _MOST_CORNERS:
        sides = (g.xreplace({corners[0]: side * corners[0].args[0]}) for side in (1, -1))
        return [point for side in sides for point in _zeros(side, x)]
    exact = g.xreplace({number: sp.Rational(number) for number in g.atoms(sp.Float)})
    try:
        return solutions(exact, x, Domain()) or []
    except TooLargeError:
        return []


def shifted_to(expr: sp.Basic, x: sp.Symbol, anchor: sp.Expr, t: sp.Symbol) -> sp.Basic:
    """The expression at x = anchor + t, with whatever vanishes at the anchor cancelled exactly."""
    done: dict[sp.Basic, sp.Basic] = {x: anchor + t}

    def moved(part: sp.Basic) -> sp.Basic:
        if part not in done:
            done[part] = rebuilt(part) if part.has(x) else part
        return done[part]

    def rebuilt(part: sp.Basic) -> sp.Basic:
        if part.is_Relational:
            return part.func(moved(part.lhs - part.rhs), 0)
        degree = degree_of(part, [x]) if part.is_Add else 0
        if 0 < degree <= 4:
            taylor = [part.diff(x, j).xreplace({x: anchor}) for j in range(int(degree) + 1)]
            terms = [c * t**j / sp.factorial(j) for j, c in enumerate(taylor) if not is_zero(c)]
            if len(terms) < len(taylor):
                return sp.Add(*terms)
        return part.func(*map(moved, part.args))

    return moved(expr)
