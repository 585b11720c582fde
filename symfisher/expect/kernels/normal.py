"""Terms z**n * exp(-a*z**2 + b*z), between any limits or with an error function or two poles."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.kernels.elementary import against_exponential, single_waves
from symfisher.expect.kernels.gamma import higher_pole
from symfisher.expect.kernels.quadratic import quadratic_divisor
from symfisher.expect.terms import Extent, TermShape, shape_of

_LINE = (-sp.oo, sp.oo)


def _gaussian(term: TermShape) -> tuple[sp.Expr, sp.Expr, int] | None:
    """(a, b, n)."""
    if set(term.exponent) - {1} != {2} or term.degree is None:
        return None
    return -term.exponent[2], term.exponent.get(1, sp.S.Zero), term.degree


def normal(term: TermShape, over: Extent) -> sp.Expr | None:
    if (found := _gaussian(term)) is None:
        return None
    a, b, degree = found
    if over.ends != _LINE and sign_of(a, over.outer) != 1:
        return None
    if not term.others:
        return term.signed * _moments(a, b, degree, over.ends)[degree]
    (factor, power), *more = term.others.items()
    sign, factor = factor.as_coeff_Mul()
    if more or power != 1 or over.ends != _LINE or not isinstance(factor, sp.erf | sp.erfc):
        return None
    if not (line := as_linear(factor.args[0], over.symbol)):
        return None
    value = _with_erf(a, b, degree, line[0], -line[0] * line[1])
    if isinstance(factor, sp.erfc):
        value = _moments(a, b, degree, _LINE)[degree] - value
    return term.signed * sign * value


def normal_and_waves(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate such a term times sines and cosines of linear functions, on the whole line."""
    found, waves = _gaussian(term), single_waves(term, over.symbol)
    if found is None or waves is None or over.ends != _LINE:
        return None
    (a, b, degree), total = found, sp.S.Zero
    for size, wave in waves:
        # A wave is the real part of an exponential, which gives b an imaginary part.
        lag = sp.pi / 2 if isinstance(wave, sp.sin) else 0
        angle = sp.S.Zero if wave == 1 else wave.args[0] - lag
        rate, x, y = angle.diff(over.symbol), sp.Dummy(real=True), sp.Dummy(real=True)
        moment = sp.expand(_by_parts(a, x + sp.I * y, sp.S.One, [sp.S.Zero] * degree)[degree])
        real, imaginary = moment.xreplace({sp.I: 0}), moment.coeff(sp.I)
        turn = sp.expand(angle.xreplace({over.symbol: b / (2 * a)}))
        along = (real * sp.cos(turn) - imaginary * sp.sin(turn)).xreplace({x: b, y: rate})
        total += size * along * sp.exp((b**2 - rate**2) / (4 * a))
    return term.signed * sp.sqrt(sp.pi / a) * total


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
    if set(term.exponent) != {1} or over.ends != _LINE or list(term.others.values()) != [1]:
        return None
    [factor] = term.others
    slope = shape_of(factor.diff(over.symbol), over)
    if term.degree is None or (found := _gaussian(slope)) is None or slope.others or slope.degree:
        return None
    moments = _moments(found[0], found[1] + term.exponent[1], term.degree, _LINE)
    return -term.constant * slope.constant * against_exponential(moments, term.exponent[1])


def normal_with_poles(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate such a term over a power of z**2 + c, on the whole line."""
    found, poles = _gaussian(term), quadratic_divisor(term, over)
    if found is None or poles is None or over.ends != _LINE:
        return None
    (a, b, degree), (constant, centre, c, order) = found, poles
    if b != 0 or centre != 0 or degree % 2:
        return None
    rate, shift = sp.Dummy(positive=True), sp.Dummy(positive=True)
    simple = sp.pi / sp.sqrt(shift) * sp.exp(rate * shift) * sp.erfc(sp.sqrt(rate * shift))
    value = (-1) ** (degree // 2) * higher_pole(simple, shift, order).diff(rate, degree // 2)
    return constant * value.xreplace({rate: a, shift: c})


def normal_beside_a_pole(term: TermShape, over: Extent) -> sp.Expr | None:
    """Integrate exp(-a*z**2)/(z + c) for z > 0, which is Goodwin and Staton's integral."""
    if set(term.exponent) != {2} or over.ends != (0, sp.oo) or term.logs or term.others:
        return None
    (root, power), *more = term.distances.items() or [(sp.S.Zero, 0)]
    if more or power != -1 or sign_of(root, over.outer) != -1:
        return None
    x = -root * sp.sqrt(-term.exponent[2])
    return term.constant * sp.exp(-(x**2)) * (sp.pi * sp.erfi(x) - sp.Ei(x**2)) / 2
