"""Antiderivatives for arc lengths and coordinates: roots of quadratics, and substitutions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

import sympy as sp

from symfisher.algebra.domain import Domain, Variable, assumptions_of_sign
from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.calculus import derivative, is_undefined, with_exponentials
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import combinations_of
from symfisher.algebra.scalar.normal import normal, powers
from symfisher.algebra.scalar.polynomials import as_linear, coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.expect.cases import NoRuleError
from symfisher.expect.limits import value_at_end
from symfisher.expect.terms import Extent

_LONGEST, _MOST_SUBSTITUTIONS, _DEPTH = 150, 4, 2


def integral(expr: sp.Expr, t: sp.Symbol, domain: Domain, depth: int = _DEPTH) -> sp.Expr | None:
    """Return an antiderivative that is continuous over the whole domain, or None."""
    constant, expr = expr.as_independent(t, as_Add=False)
    if expr == 1 or constant == 0:
        return constant * t
    if length(expr) > _LONGEST or expr.has(sp.Integral, sp.Sum, sp.Piecewise, sp.MatrixExpr):
        return None
    with suppress(TooLargeError):
        if _may_break(expr, t, domain):
            return None
        found = antiderivative(expr, t, domain) or _with_root(expr, t, domain)
        for inner in _inner_functions(expr, t) if depth and found is None else ():
            found = found or _substituted(expr, t, inner, domain, depth)
        return found and constant * found
    return None


def potential(slopes: Mapping[sp.Symbol, sp.Expr], domain: Domain) -> sp.Expr | None:
    """Return a function with these partial derivatives, if there is one and it is found."""
    total, done = sp.S.Zero, list[sp.Symbol]()
    for symbol, slope in slopes.items():
        rest = tidy(slope - derivative(total, symbol), domain)
        if rest.has(*done) or (part := integral(rest, symbol, domain)) is None:
            return None
        total += part
        done.append(symbol)
    return total


def _may_break(expr: sp.Expr, t: sp.Symbol, domain: Domain) -> bool:
    """Whether a pole or a kink may lie inside the range."""
    divisors = [base for base, n in powers(expr, domain).items() if n.is_negative]
    kinks = [f.args[0] for f in expr.atoms(sp.Abs, sp.sign)]
    return any(x.has(t) and not sign_of(x, domain) for x in (*divisors, *kinks))


def _with_root(expr: sp.Expr, t: sp.Symbol, domain: Domain) -> sp.Expr | None:
    """A rational function over the root of a line or a quadratic, by undetermined coefficients."""
    factors = {base: n for base, n in powers(expr, domain).items() if base.has(t)}
    degrees = {base: max(coefficients(base, t) or [3]) for base in factors}
    under = [base for base, n in factors.items() if not n.is_Integer]
    if not all((2 * n).is_Integer and degrees[base] <= 2 for base, n in factors.items()):
        return None
    if sum(map(degrees.__getitem__, under)) not in (1, 2):
        return None
    root, square = sp.Mul(*map(sp.sqrt, under)), sp.Mul(*under)
    poles = {base: n for base, n in factors.items() if n < 0}
    below = sp.Mul(*(base ** sp.ceiling(-n - 1) for base, n in poles.items()))
    count = sum(degrees[base] * abs(n) for base, n in factors.items())
    places = (x for base in poles if base not in under for x in solutions(base, t, domain) or ())
    candidates = [
        *(t**k * root / below for k in range(int(count) + 1)),
        *_of_inverse_root(under, t, domain),
        *(found for x in places for found in _of_pole(square, root, t, x, domain)),
    ]
    slopes = [tidy(derivative(candidate, t) * root, domain) for candidate in candidates]
    [weights] = combinations_of(slopes, [tidy(expr * root, domain)], [t], domain)
    if weights is None:
        return None
    return sp.Add(*(tidy(weights[k], domain) * x for k, x in enumerate(candidates)))


def _of_inverse_root(under: list[sp.Expr], t: sp.Symbol, domain: Domain) -> Iterator[sp.Expr]:
    """A multiple of the integral of 1 over the root of the product of these positive factors."""
    terms = coefficients(sp.Mul(*under), t) or {}
    if not (sign := sign_of(terms.get(2, sp.S.Zero), domain)):
        return
    a, b, c = (terms.get(k, sp.S.Zero) for k in (2, 1, 0))
    gap, slope = normal(b**2 - 4 * a * c, domain), 2 * a * t + b
    found = []
    if sign == -1:
        found.append(sp.asin(tidy(-slope / sp.sqrt(gap), domain)))
    elif sign_of(gap, domain) == -1:
        found.append(sp.asinh(tidy(slope / sp.sqrt(-gap), domain)))
    elif side := sign_of(slope, domain):
        found.append(
            sp.log(tidy(side * slope / (2 * sp.sqrt(a)), domain) + sp.sqrt(sp.Mul(*under)))
        )
    for first, second in (under, under[::-1]) if under[1:] else ():
        one, other = derivative(first, t), derivative(second, t)
        share = tidy(sign * other * first / (one * second - other * first), domain)
        if sign_of(share, domain) == 1:
            found.insert(0, (sp.asinh if sign == 1 else sp.asin)(sp.sqrt(share)))
    yield from sorted(found, key=length)[:1]


def _of_pole(
    square: sp.Expr, root: sp.Expr, t: sp.Symbol, place: sp.Expr, domain: Domain
) -> Iterator[sp.Expr]:
    """A multiple of the integral of 1/((t - place) root)."""
    height, slope = (normal(x.xreplace({t: place}), domain) for x in (square, square.diff(t)))
    if not (sign := sign_of(height, domain)):
        return
    is_line = as_linear(square, t) is not None
    above = height if is_line else height + slope * (t - place) / 2
    ratio = tidy(above / (sp.sqrt(sign * height) * root), domain)
    if sign == -1:
        yield sp.atan(ratio)
    elif side := sign_of(normal(above**2 - height * square, domain), domain):
        yield sp.atanh(ratio**-side)


def _inner_functions(expr: sp.Expr, t: sp.Symbol) -> list[sp.Expr]:
    """The functions and powers in the integrand, and the arguments of its functions."""
    calls = with_exponentials(expr, t).atoms(sp.Function) | expr.atoms(sp.Function)
    found = {*calls, *(call.args[-1] for call in calls if not isinstance(call, sp.exp))}
    found |= {power for power in expr.atoms(sp.Pow) if not (2 * power.exp).is_Integer}
    found |= {x for call in expr.atoms(sp.exp) for x in call.exp.atoms(sp.exp)}
    own = (x for x in sp.ordered(found) if x.has(t) and not as_linear(x, t))
    return sorted(own, key=length)[:_MOST_SUBSTITUTIONS]


def _substituted(
    expr: sp.Expr, t: sp.Symbol, inner: sp.Expr, domain: Domain, depth: int
) -> sp.Expr | None:
    """The integral in the variable `inner`, if that is monotonic."""
    if not (rise := sign_of(slope := derivative(inner, t), domain)):
        return None
    outer = domain.without([t])
    try:
        ends = [value_at_end(inner, side, Extent(domain.variable(t), outer)) for side in (1, -1)]
    except NoRuleError:
        return None
    u = sp.Dummy("u", **assumptions_of_sign(sign_of(inner, domain)))
    if sp.Tuple(*ends).has(sp.nan, sp.zoo) or any(x.has(sp.oo) and not x.is_Number for x in ends):
        return None
    within = outer.extended(Variable(u, *ends[::rise]))
    ratio = tidy(expr / slope, domain)
    new = ratio.xreplace({inner: u})
    if new.has(t):
        roots = solutions(inner - u, t, within) or []
        new = ratio.xreplace({t: roots[0]}) if len(roots) == 1 else sp.nan
    if is_undefined(new) or (found := integral(tidy(new, within), u, within, depth - 1)) is None:
        return None
    return tidy(found.xreplace({u: inner}), domain)
