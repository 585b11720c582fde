"""Where an integrand may peak, kink or blow up, read from its symbolic form.

A breakpoint too many costs only time, so each rule errs on the side of finding one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import sympy as sp

_ODD = (sp.sinh, sp.asinh, sp.tanh, sp.atanh, sp.atan, sp.asin, sp.erf, sp.Abs, sp.sign)
_INVERSES = {sp.log: sp.exp, sp.asinh: sp.sinh, sp.sinh: sp.asinh, sp.atanh: sp.tanh}
_MOST_OPERATIONS = 60


def breakpoints(bodies: Iterable[sp.Expr], x: sp.Symbol) -> list[sp.Expr]:
    """Candidate points, in terms of the other symbols. Some may be out of range, or not real."""
    whole = sp.Tuple(*bodies)
    known = whole.free_symbols - {x}
    parts = dict.fromkeys(part for part in sp.preorder_traversal(whole) if part.has(x))
    equations = dict.fromkeys(g for part in parts for g in _telling_zeros(part, x))
    found: list[sp.Expr] = []
    for point in (point for g in equations for point in _solutions(g, sp.S.Zero, x)):
        usable = point.free_symbols <= known and not point.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I)
        if usable and not any(is_zero(point - other) for other in found):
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
    return [
        g
        for g in sp.ordered(plain)
        if g.free_symbols <= whole.free_symbols
        and not (g.is_positive or _solutions(g, sp.S.Zero, x))
    ]


def crests(bodies: Iterable[sp.Expr], x: sp.Symbol, start: sp.Expr) -> list[sp.Expr]:
    """The first two extremes of each sine and cosine after `start`: all in one full period."""
    whole, found = sp.Tuple(*bodies), []
    for wave in sp.ordered(whole.atoms(sp.cos) or whole.atoms(sp.sin)):
        angle = wave.args[0] + (sp.pi / 2 if isinstance(wave, sp.sin) else 0)
        if (
            _degree(angle, x) == 1
            and angle.free_symbols <= whole.free_symbols
            and not is_zero(angle.diff(x))
        ):
            (crest,), spacing = _polynomial_roots(angle, x), sp.pi / abs(angle.diff(x))
            passed = sp.floor((start - crest) / spacing)
            found += [crest + (passed + count) * spacing for count in (1, 2)]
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
    if part.is_Relational:
        yield part.lhs - part.rhs
    elif isinstance(part, sp.Min | sp.Max | sp.KroneckerDelta):
        yield from (a - b for i, a in enumerate(part.args) for b in part.args[:i])
    elif isinstance(part, sp.exp):
        yield from _turning_points(part, x)
        if _degree(part.exp, x) == 1:
            yield part.exp
    elif part.is_Pow:
        yield part.base
        if _degree(part.base, x) == 2:
            yield part.base.diff(x)
        if not part.exp.is_Rational and not part.base.is_Atom:
            yield part.base - 1  # where a high power turns from tiny to huge
    elif part.is_Mul:
        yield from _turning_points(part, x)
    elif part.is_Function and not isinstance(part, sp.Piecewise):
        yield from (argument for argument in part.args if isinstance(argument, sp.Expr))


def _degree(expr: sp.Expr, x: sp.Symbol) -> float:
    """An upper bound on the degree as a polynomial, found without expanding."""
    if not expr.has(x):
        return 0
    if expr.is_Add or expr.is_Mul:
        degrees = [_degree(argument, x) for argument in expr.args]
        return max(degrees) if expr.is_Add else sum(degrees)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return int(expr.exp) * _degree(expr.base, x)
    return 1 if expr == x else float("inf")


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
        if isinstance(call, sp.gamma) and _degree(call.args[0], x) == 1:
            ratio *= call.args[0] ** (call.args[0].diff(x) * power * exponent)
    return ratio


def _solutions(g: sp.Expr, level: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Where g equals `level`, by undoing one operation at a time."""
    if g == x:
        return [level]
    if x not in g.free_symbols:
        return []
    if g.is_Add or g.is_Mul:
        constant, rest = g.as_independent(x, as_Add=g.is_Add)
        if rest != g:
            return _solutions(rest, level - constant if g.is_Add else level / constant, x)
        if g.is_Mul and level == 0:
            return [point for factor in g.args for point in _solutions(factor, level, x)]
        return _polynomial_roots(g - level, x)
    if isinstance(g, sp.exp) or (g.is_Pow and not g.base.has(x)):
        base, exponent = g.as_base_exp()
        return _solutions(exponent, sp.log(abs(level)) / sp.log(base), x) if level != 0 else []
    if g.is_Pow and not g.exp.has(x):
        return _power_solutions(g, level, x)
    if type(g) in _INVERSES:
        return _solutions(g.args[0], _INVERSES[type(g)](level), x)
    if isinstance(g, _ODD) and level == 0:
        return _solutions(g.args[0], level, x)
    if isinstance(g, sp.Abs):
        return _solutions(g.args[0], level, x) + _solutions(g.args[0], -level, x)
    return []


def _power_solutions(power: sp.Pow, level: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    if level == 0:
        return _solutions(power.base, level, x)
    if power.exp.is_even and level.is_negative:
        return []
    size = abs(level) ** (1 / power.exp)
    sides = (size, -size) if power.exp.is_Integer else (size,)
    return [point for side in sides for point in _solutions(power.base, side, x)]


def _polynomial_roots(g: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    if _degree(g, x) > 2:
        numerator = g.as_numer_denom()[0]
        if _degree(numerator, x) > 2:
            return _solutions_through_one_part(g, x)
        g = numerator
    c, b, a = (g.diff(x, j).xreplace({x: sp.S.Zero}) / sp.factorial(j) for j in range(3))
    if is_zero(a):
        return [] if is_zero(b) else [-c / b]
    if is_zero(c):
        return [sp.S.Zero, -b / a]
    root = sp.sqrt(b**2 - 4 * a * c)
    return [(side * root - b) / (2 * a) for side in (1, -1)]


def _solutions_through_one_part(g: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Zeros of an expression that is linear in one function of x, such as log(x)."""
    u = sp.Dummy(real=True)
    for part in sp.ordered(g.atoms(sp.log, sp.exp, sp.asinh)):
        simpler = g.xreplace({part: u})
        if not simpler.has(x) and _degree(simpler, u) == 1:
            return [
                p for level in _polynomial_roots(simpler, u) for p in _solutions(part, level, x)
            ]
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
        degree = _degree(part, x) if part.is_Add else 0
        if 0 < degree <= 4:
            taylor = [part.diff(x, j).xreplace({x: anchor}) for j in range(int(degree) + 1)]
            terms = [c * t**j / sp.factorial(j) for j, c in enumerate(taylor) if not is_zero(c)]
            if len(terms) < len(taylor):
                return sp.Add(*terms)
        return part.func(*map(moved, part.args))

    return moved(expr)
