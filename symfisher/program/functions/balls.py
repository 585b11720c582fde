"""Special functions in ball arithmetic, with routes of their own where Arb's would not end.

Each pays for its call in advance, by an estimate from its arguments and the precision.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, count
from typing import Any

from flint import acb, acb_poly, arb, arb_poly, ctx, fmpq_poly

from symfisher.precision import private_mp
from symfisher.program.budget import spend, spend_on_call
from symfisher.program.constants import log2_of

_MOST_WHOLE = 20_000
_LARGE = 100  # a parameter from which Arb's methods slow down
_FEW_TERMS = 200
_DEBYE_TERMS = 20


class Undefined(ArithmeticError):
    """A value is missing at this point, and more precision would not supply it."""


class NotReal(Undefined):
    """A term of a sum or a value of an integrand is not real, so no limit is real either."""


def widened(value: acb, radius: arb) -> acb:
    spread = arb(0, radius.abs_upper())
    return value + (acb(spread) if value.imag.is_zero() else acb(spread, spread))


def _size(*values: acb) -> float:
    return max((min(float(abs(value).mid()), 1e300) for value in values), default=0.0)


def term_steps() -> float:
    """The cost of one term of a series."""
    return 0.3 + (ctx.prec / 1500) ** 1.6


def _usual_steps() -> float:
    """The cost of a series that is as long as the precision."""
    return ctx.prec * term_steps()


def of_order(method: Callable[[acb, acb], acb]) -> Callable[[acb, acb], acb]:
    """One of Arb's confluent functions, with its order first."""

    def call(order: acb, x: acb) -> acb:
        spend_on_call(_hypergeometric_steps(order, x), method.__name__)
        return method(x, order)

    return call


@cache
def debye_polynomial(k: int) -> fmpq_poly:
    """The coefficient of order**-k in the uniform expansion of a modified Bessel function."""
    if not k:
        return fmpq_poly([1])
    before = debye_polynomial(k - 1)
    integral = (fmpq_poly([1, 0, -5]) * before).integral()
    return fmpq_poly([0, 0, 1, 0, -1]) * before.derivative() / 2 + integral / 8


@lru_cache(maxsize=16)
def _debye_polynomials(precision: int) -> list[arb_poly]:
    return [arb_poly(debye_polynomial(k)) for k in range(_DEBYE_TERMS)]


def modified_bessel(method: Callable[[acb, acb], acb], sign: int) -> Callable[[acb, acb], acb]:
    """I for the sign 1, and K for -1. At a high order, Arb's own way may not end."""

    def call(order: acb, x: acb) -> acb:
        n = order.real if sign > 0 else abs(order.real)
        is_real = order.imag.is_zero() and x.imag.is_zero() and x.real > 0
        if not (is_real and n > _LARGE + 2 ** min((ctx.prec + 24) / _DEBYE_TERMS, 30)):
            return of_order(method)(order, x)
        terms = min(_DEBYE_TERMS, 1 + int((ctx.prec + 24) / log2_of(n)))
        spend(20 * terms * term_steps())
        root, total = (n * n + x.real**2).sqrt(), arb(0)
        with ctx.workprec(ctx.prec + 3 * _DEBYE_TERMS):  # the coefficients cancel
            share = (n / root).mid()
            for polynomial in reversed(_debye_polynomials(ctx.prec)[:terms]):
                total = total / (sign * n) + polynomial(share)
        total += arb(0, ((n / root).rad() + 1e7 / n**terms).abs_upper())
        growth = (sign * (root + n * (x.real / (n + root)).log())).exp()
        return acb(total * growth / (2 * root * arb.pi() ** sign).sqrt())

    return call


def bessel_k(x: Any, order: Any) -> Any:
    """For a moderate argument the series cancels, and Arb then turns to a slow quadrature."""
    is_real = x.imag.is_zero() and order.imag.is_zero()
    if not (is_real and 0.14 < x.real / ctx.prec < 0.55 and abs(order) < 4 * x.real):
        return x.bessel_k(order)
    with ctx.workprec(ctx.prec + 3 * int(float(x.real)) + 10):
        z, v = 2 * x.real.mid(), order.real.mid()
        value = arb.const_sqrt_pi() * z**v * (-z / 2).exp() * z.hypgeom_u(v + 0.5, 2 * v + 1)
    return type(x)(value * (1 + arb(0, 5 * (x.rad() + order.rad()))))


def bessel_i(x: acb, order: acb) -> acb:
    """Far out the exponential has no digits left, and Arb would try quadrature to get some."""
    return x.bessel_i(order, scaled=True) * x.exp() if x.real > 1e6 else x.bessel_i(order)


def hyper(count: acb, *rest: acb) -> acb:
    """The first `count` parameters are the upper ones."""
    upper, (*parameters, z) = int(count.real.unique_fmpz()), rest
    has_rim = 2 * upper == len(parameters) + 1 > 3 and all(x.imag.is_zero() for x in rest)
    has_end = any(a.is_exact() and a.contains_integer() and a.real <= 0 for a in parameters[:upper])
    if has_rim and not has_end and _size(z) > 0.8:
        if z.real < -2:
            spend_on_call(_usual_steps() * (200 + _size(*parameters) ** 2), "hyper")
            return hyper_by_mpmath(parameters[:upper], parameters[upper:], z, ctx.prec)
        return _by_extrapolation(parameters[:upper], [*parameters[upper:], acb(1)], z)
    width = math.sqrt(min(_size(*parameters), _size(*parameters) * _size(z) * 100))
    spend_on_call(_hypergeometric_steps(*rest) + width * ctx.prec / 100, "hyper")
    return z.hypgeom(parameters[:upper], parameters[upper:])


def hyper_by_mpmath(upper: Sequence[acb], lower: Sequence[acb], z: acb, bits: int) -> acb:
    """Beyond the disc of convergence, mpmath continues what Arb does not."""
    with private_mp.workprec(bits):
        tops, bottoms, (x,) = (
            [private_mp.mpf(p.real.mid()) for p in ps] for ps in (upper, lower, [z])
        )
        found = private_mp.hyper(tops, bottoms, x)
        value = acb(arb(found.real), arb(found.imag))
    return widened(value, abs(value) * arb(2) ** (24 - bits))


def _falling_series(upper: list[acb], lower: list[acb], z: acb) -> acb | None:
    """The plain sum, if no term exceeds the one before and a few of them give it."""
    tops, bottoms = ([*accumulate(sorted(x.real.mid() for x in xs))] for xs in (upper, lower))
    is_falling = tops[0] > 0 and all(map(operator.le, tops, bottoms)) and abs(z) <= 1
    if not (is_falling and bottoms[-1] > tops[-1] + 20):
        return None
    total = term = acb(1)
    for k in range(2 * ctx.prec):
        spend(len(upper) * (2 + term_steps()))
        term *= z * math.prod((a + k) / (b + k) for a, b in zip(upper, lower, strict=True))
        total += term
        if (rest := abs(term) * (bottoms[-1] + 5 * k)) < abs(total) * arb(2) ** -ctx.prec:
            return widened(total, rest)
    return None


def _by_extrapolation(upper: list[acb], lower: list[acb], z: acb) -> acb:
    """A series whose terms fall as z**k times a power of k, by Levin's transformation."""
    is_rim = z == 1
    if not (z.real < 1 or (is_rim and sum(lower, -sum(upper)).real > 1)):
        return acb("nan")
    if (found := _falling_series(upper, lower, z)) is not None:
        return found
    order = ctx.prec // (6 if is_rim else 2 if z.real >= -1 else 3)
    start = (order if is_rim else 1) + 2 * math.ceil(_size(*upper, *lower))
    cost, pairs = len(upper) * (2 + term_steps()), list(zip(upper, lower, strict=True))
    spend_on_call((start + order) * cost * (1 + order / 100), "hyper")
    terms = [acb(1)]
    for k in range(start + order):
        terms.append(terms[-1] * z * math.prod((a + k) / (b + k) for a, b in pairs))
    head, tail = sum(terms[:start]), terms[start:]
    if z.real > 0 and not is_rim:  # van Wijngaarden's trick makes the terms alternate
        doublings = 2 + math.ceil(math.log2(ctx.prec + start) - log2_of((1 - z.real).lower()))
        spend_on_call(order * doublings * cost * ctx.prec / 10, "hyper")

        @cache
        def condensed(k: int) -> acb:
            if k.bit_length() > doublings + 1:
                return acb(0)
            with ctx.workprec(ctx.prec + k.bit_length()):
                term = math.prod(
                    (a + start).rising(k - 1) / (b + start).rising(k - 1) for a, b in pairs
                )
            return terms[start] * term * z ** (k - 1) + 2 * condensed(2 * k)

        tail, start = [(-1) ** k * condensed(k + 1) for k in range(order + 1)], 1

    def limit(m: int) -> acb:
        weights = [
            (-1) ** k * math.comb(m, k) * acb(start + k) ** (m - 2) / tail[k] for k in range(m + 1)
        ]
        return sum(map(operator.mul, weights, accumulate(tail)), acb(0)) / sum(weights)

    value = limit(order)
    return widened(head + value, 8 * abs(value - limit(order - 3)))


def repeated_hyper(a: acb, count: acb, z: acb) -> acb:
    """hyper([a]*n, [a + 1]*n, z). Far from 0, Arb has a way only for n = 1."""
    n = int(count.real.unique_fmpz())
    if a.real < 0 and a.contains_integer() and a.rad() < 1e-300:
        raise Undefined  # at a pole, whose neighbours in the formula may cancel it
    if n == 1 or -10 < z.real.mid() < 4 * ctx.prec or a.is_zero():
        return hyper(count, *[a] * n, *[a + 1] * n, z)

    def first(a: acb, z: acb) -> acb:
        steps = _hypergeometric_steps(a, z) if _size(a) > _LARGE else _usual_steps()
        spend_on_call(steps, "hyper")
        return z.hypgeom_1f1(a, a + 1) / a

    return a**n * _with_power(first, n, a, z)


def far_moment(x: acb, count: acb, a: acb) -> acb:
    """The routine `upper_moment`, which is a Taylor coefficient in a of U(1, a + 1, x)."""
    n, shift = int(count.real.unique_fmpz()), math.ceil(_size(a)) + 1  # there is no pole to avoid

    def first(moved: acb, x: acb) -> acb:
        spend_on_call(_hypergeometric_steps(a, x), "uppergamma")
        return x.hypgeom_u(1, moved - shift + 1)

    return -((-1) ** n) * _with_power(first, n, a + shift, x) if x.real > 1 else acb("nan")


def _with_power(total: Callable[[acb, acb], acb], n: int, a: acb, z: acb) -> acb:
    """From a sum of c(k, z)/(a + k), that of c(k, z)/(a + k)**n, by differences in a.

    Those would magnify the radii of the arguments, so these are found by moving the midpoints.
    """
    bits, pole = ctx.prec, (a.real.mid() + 0.5).floor().min(arb(0))
    reach = abs(a.mid() - pole).min(1 / (3 + abs(z.mid())).log())
    if not reach > 16 * a.rad():
        return acb("nan")
    depth = bits // 2 + 8 - math.floor(log2_of(reach))
    lost = depth + int(_size(a)).bit_length() + int(_size(z) * (z.real > 0)).bit_length()

    def at(a: acb, z: acb) -> acb:
        step = arb(2) ** -depth
        values = (total(a + (n - 1 - 2 * k) * step / 2, z) for k in range(n))
        signed = (v * (-1) ** k * math.comb(n - 1, k) for k, v in enumerate(values))
        return sum(signed, acb(0)) / (-step) ** (n - 1) / math.factorial(n - 1)

    with ctx.workprec(bits + 20 + n * lost):
        value = at(a.mid(), z.mid())
        moved = [(a.mid() + a.rad(), z.mid())] * (not a.is_exact())
        moved += [(a.mid(), z.mid() + z.rad())] * (not z.is_exact())
        radius = sum((2 * abs(at(*point) - value) for point in moved), abs(value) / 2**bits)
    return widened(value, radius)


def erfc(z: acb) -> acb:
    """Arb's own erfc gives a useless radius far in the tail."""
    if z.real < -1000:
        return 2 - erfc(-z)
    if z.real > 1000:
        return (z * z).hypgeom_u(0.5, 0.5) * (-z * z).exp() / arb.const_sqrt_pi()
    return z.erfc()


def _terms_near_the_mean(a: acb, x: acb) -> float:
    """How many terms the series of an incomplete gamma function takes, on its own side of x = a."""
    gap = _size((x - a) / (abs(x) + abs(a)))
    return ctx.prec + min(math.sqrt(2 * ctx.prec * _size(a)), ctx.prec / (gap + 1e-300))


def _is_large_and_positive(a: acb, x: acb) -> bool:
    return bool(a.imag.is_zero() and x.imag.is_zero() and a.real > _LARGE and x.real > 0)


def lowergamma(a: acb, x: acb) -> acb:
    if not _is_large_and_positive(a, x):
        spend_on_call(_hypergeometric_steps(a, x), "lowergamma")
        return x.gamma_lower(a)
    if x.real.mid() > a.real.mid():
        return a.gamma() - uppergamma(a, x)
    spend_on_call(_terms_near_the_mean(a, x) * term_steps(), "lowergamma")
    return _positive_series(lambda k: x / (a + k), arb(0)) * (a * x.log() - x).exp() / a


def _positive_series(ratio: Callable[[int], acb], last_ratio: arb) -> acb:
    """1 + r(1) + r(1)·r(2) + ..., for ratios that move steadily towards `last_ratio`."""
    total = term = acb(1)
    for start in count(1, 32):
        spend(32 * (1 + term_steps()))
        for k in range(start, start + 32):
            term *= ratio(k)
            total += term
        largest = ratio(start + 32).real.mid().max(last_ratio.mid())
        rest = 2 * abs(term) / (1 - largest)
        if not total.is_finite() or (largest < 1 and rest.mid() < abs(total) / 2**ctx.prec):
            break
    return total + arb(0, rest.abs_upper())


@lru_cache(maxsize=16)
def _negative_binomial(a: int, b: int, precision: int) -> acb_poly:
    """For whole shapes, the incomplete beta function is x**a times this polynomial in 1 - x."""
    first = 1 / (acb(a) * arb.bin_uiui(a + b - 1, a))
    return acb_poly(list(accumulate(range(1, b), lambda c, k: c * (a + k - 1) / k, initial=first)))


def beta_lower(a: acb, b: acb, x: acb) -> acb:
    if all(z.is_exact() and z.contains_integer() and z.real > 0 for z in (a, b)):
        p, q = (int(z.real.unique_fmpz()) for z in (a, b))
        if q <= _MOST_WHOLE and p < 2**50 and abs(x - 0.5) < 0.6:  # Arb's own way is slow near 1
            spend(q * term_steps() / 8)
            return x**p * _negative_binomial(p, q, ctx.prec)(1 - x)
    is_inside = all(z.imag.is_zero() and z.real > 0 for z in (a, b, x, 1 - x))
    if not (is_inside and _size(a, b) > _LARGE):
        spend_on_call(_hypergeometric_steps(a, b, x) + _size(a, b) * term_steps(), "betainc")
        return x.beta_lower(a, b)

    def tail(a: acb, b: acb, x: acb) -> acb:
        series = _positive_series(lambda k: x * (a + b + k - 1) / (a + k), x.real)
        return series * (a * x.log() + b * (-x).log1p()).exp() / a

    # The series is short on the near side of the mean, and wherever (a + b)·x is small.
    left, right = (_size((a + b) * side) for side in (x, 1 - x))
    is_left = left < right if min(left, right) < 10 * _LARGE else left < _size(a)
    whole = (a.lgamma() + b.lgamma() - (a + b).lgamma()).exp()
    return tail(a, b, x) if is_left else whole - tail(b, a, 1 - x)


def uppergamma(a: acb, x: acb) -> acb:
    if _is_large_and_positive(a, x) and x.real.mid() <= a.real.mid():
        return a.gamma() - lowergamma(a, x)
    steps = 2 * _terms_near_the_mean(a, x) * term_steps()
    spend_on_call(_hypergeometric_steps(a, x) if a.real < 0 else steps, "uppergamma")
    return x.gamma_upper(a)


def _lerch_series(z: acb, s: acb, a: acb) -> acb | None:
    """The sum of z**k / (a + k)**s, if a few terms give it."""
    if not (a.imag.is_zero() and a.real > 0 and s.real > _LARGE and abs(z) <= 1):
        return None
    if not s.real * (_FEW_TERMS / a.real).log1p() > ctx.prec + 2 * (a.real + 2).log():
        return None
    total = acb(0)
    for k in count():
        spend(5 + _usual_steps() / 60)
        term = (a + k) ** -s
        rest = abs(term) * (1 + (a.real + k) / (s.real - 1))  # by the integral test
        if k == _FEW_TERMS or rest < abs(total) * arb(2) ** -ctx.prec:
            break
        total += z**k * term
    return total + arb(0, rest.abs_upper())


def _zeta_steps(s: acb, a: acb) -> float:
    """Euler-Maclaurin summation, which first steps past a negative a."""
    terms = ctx.prec + (_size(s) if s.real < 0 else min(_size(s), _size(a)))
    return (terms + _size(a) * (a.real < 0)) * (1 + _usual_steps() / 500)


def zeta(s: acb, a: acb | None = None) -> acb:
    if (found := _lerch_series(acb(1), s, acb(1) if a is None else a)) is not None:
        return found
    spend_on_call(_zeta_steps(acb(0), acb(1)) if a is None else _zeta_steps(s, a), "zeta")
    return s.zeta(a)


def polygamma(order: acb, x: acb) -> acb:
    steps = _zeta_steps(order, x) if x.real < 0 else _usual_steps() * (1 + ctx.prec / 2000)
    spend_on_call(steps, "polygamma")
    return acb(2).zeta(x) if order == 1 else x.polygamma(order)


def polylog(s: acb, z: acb) -> acb:
    if (found := _lerch_series(z, s, acb(1))) is not None:
        return z * found
    spend_on_call((4 + _size(s) / 100) * _zeta_steps(-abs(s) * acb(1), acb(1)), "polylog")
    return z.polylog(s)


def lerchphi(z: acb, s: acb, a: acb) -> acb:
    if (found := _lerch_series(z, s, a)) is not None:
        return found
    if s in (1, 2, 3, 4) and z.real < 1 and _size(a) < _LARGE:

        def first(a: acb, z: acb) -> acb:
            spend_on_call(4 * _usual_steps(), "lerchphi")
            return z.hypgeom_2f1(1, a, a + 1, bc=True, abc=True) / a

        return _with_power(first, int(s.real.unique_fmpz()), a, z)
    if _size(z) < 0.75:
        steps = 10 * _zeta_steps(-abs(s) * acb(1), a)
    else:  # Arb integrates
        reach = (1 + _size(s) / 10) * (1 + _size(a) / 100) * math.log(3 + _size(z))
        steps = 3e4 * reach * (ctx.prec / 128) ** 2.5
    spend_on_call(steps, "lerchphi")
    return z.lerch_phi(s, a)


def _hypergeometric_steps(*arguments: acb) -> float:
    """For large parameters Arb integrates numerically, unless the last argument is small."""
    *parameters, z = arguments
    is_hard = _size(*parameters) > _LARGE and _size(*parameters) * _size(z) > _LARGE
    if is_hard:
        return _usual_steps() * (20 + (ctx.prec / 200) ** 2)
    if _LARGE < _size(z) < ctx.prec:  # neither series is quick, and their terms cancel
        return _usual_steps() * (1 + (ctx.prec / 500) ** 2)
    return _usual_steps() / (4 + abs(math.log2(_size(z) + 1e-300)) / 2)
