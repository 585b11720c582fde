"""Terms z**n * exp(-a*z**2 + b*z), between any limits or with an error function or two poles."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.scalar.polynomials import coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.kernels.gamma import higher_pole
from symfisher.expect.terms import Extent, TermShape, shape_of

_LINE = (-sp.oo, sp.oo)


def _gaussian(term: TermShape, over: Extent) -> tuple[sp.Expr, sp.Expr, int, sp.Expr] | None:
    """(a, b, n, constant)."""
    exponent, degree = coefficients(term.exponent, over.symbol) or {}, term.power_at(0)
    if set(exponent) - {0, 1} != {2} or term.logs or term.apart_from(0):
        return None
    if not (degree.is_Integer and degree >= 0):
        return None
    constant = term.constant * sp.exp(exponent.get(0, 0)) * (over.side_of(sp.S.Zero) or 1) ** degree
    return -exponent[2], exponent.get(1, sp.S.Zero), int(degree), constant


def normal(term: TermShape, over: Extent) -> sp.Expr | None:
    if (found := _gaussian(term, over)) is None:
        return None
    a, b, degree, constant = found
    if over.ends != _LINE and sign_of(a, over.outer) != 1:
        return None
    if not term.others:
        return constant * _moments(a, b, degree, over.ends)[degree]
    (factor, power), *more = term.others.items()
    sign, factor = factor.as_coeff_Mul()
    if more or power != 1 or over.ends != _LINE or not isinstance(factor, sp.erf | sp.erfc):
        return None
    line = coefficients(factor.args[0], over.symbol) or {}
    if set(line) - {0} != {1}:
        return None
    value = _with_erf(a, b, degree, line[1], line.get(0, sp.S.Zero))
    if isinstance(factor, sp.erfc):
        value = _moments(a, b, degree, _LINE)[degree] - value
    return constant * sign * value


def _by_parts(a: sp.Expr, b: sp.Expr, mass: sp.Expr, extras: list[sp.Expr]) -> list[sp.Expr]:
    """Each moment from the two before it, and what else the integration by parts leaves."""
    moments = [mass]
    for n, extra in enumerate(extras):
        moments.append((n * moments[n - 1] + b * moments[n] + extra) / (2 * a))
    return moments


def _moments(a: sp.Expr, b: sp.Expr, degree: int, ends: tuple[sp.Expr, sp.Expr]) -> list[sp.Expr]:
    def standard(end: sp.Expr) -> sp.Expr:
        return end if end.is_infinite else sp.sqrt(a) * (end - b / (2 * a))

    def edge(end: sp.Expr, n: int) -> sp.Expr:
        return sp.S.Zero if end.is_infinite else end**n * sp.exp(-a * end**2 + b * end)

    lower, upper = ends
    share = (sp.erf(standard(upper)) - sp.erf(standard(lower))) / 2
    mass = sp.sqrt(sp.pi / a) * sp.exp(b**2 / (4 * a)) * share
    return _by_parts(a, b, mass, [edge(lower, n) - edge(upper, n) for n in range(degree)])


def _with_erf(a: sp.Expr, b: sp.Expr, degree: int, slope: sp.Expr, offset: sp.Expr) -> sp.Expr:
    at_mean = (slope * b / (2 * a) + offset) / sp.sqrt(1 + slope**2 / a)
    mass = _moments(a, b, 0, _LINE)[0] * sp.erf(at_mean)
    narrower = _moments(a + slope**2, b - 2 * slope * offset, degree, _LINE)[:degree]
    height = 2 * slope * sp.exp(-(offset**2)) / sp.sqrt(sp.pi)
    return _by_parts(a, b, mass, [height * moment for moment in narrower])[degree]


def exponential_and_erf(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate z**n * exp(b*z) * (c + d*erf(line)) on the whole line, by parts."""
    v, degree = over.symbol, term.power_at(0)
    exponent = coefficients(term.exponent, v) or {}
    if set(exponent) - {0} != {1} or over.ends != _LINE or term.logs or term.apart_from(0):
        return None
    if list(term.others.values()) != [1] or not (degree.is_Integer and degree >= 0):
        return None
    [factor] = term.others
    slope = shape_of(factor.diff(v), over)
    if (found := _gaussian(slope, over)) is None or slope.others or found[2]:
        return None
    (a, b, _, height), growth = found, exponent[1]
    moments = _moments(a, b + growth, degree, _LINE)
    value = sp.Add(
        *(
            (-1) ** n * sp.ff(degree, n) * moments[degree - n] / growth ** (n + 1)
            for n in range(degree + 1)
        )
    )
    return -term.constant * sp.exp(exponent.get(0, 0)) * height * value


def normal_with_poles(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate such a term over a power of z**2 + c, on the whole line."""
    found = _gaussian(term, over)
    if found is None or found[1] != 0 or over.ends != _LINE or len(term.others) != 1:
        return None
    (a, _, degree, constant), [(base, power)] = found, term.others.items()
    quadratic = coefficients(base, over.symbol) or {}
    if set(quadratic) != {0, 2} or not (power.is_Integer and power < 0) or degree % 2:
        return None
    if sign_of(quadratic[0] / quadratic[2], over.outer) != 1:
        return None
    rate, shift = sp.Dummy(positive=True), sp.Dummy(positive=True)
    simple = sp.pi / sp.sqrt(shift) * sp.exp(rate * shift) * sp.erfc(sp.sqrt(rate * shift))
    value = (-1) ** (degree // 2) * higher_pole(simple, shift, -power).diff(rate, degree // 2)
    return (
        constant
        * quadratic[2] ** power
        * value.xreplace({rate: a, shift: quadratic[0] / quadratic[2]})
    )
