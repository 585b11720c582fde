"""Arrays of doubles that cannot overflow or underflow, and that know their own error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import acb, arb

from symfisher.program.instructions import ROUNDOFF

LN2 = math.log(2)
NOTHING = -1e305  # the exponent of an exact zero
OVERFLOW = 1100  # a binary exponent beyond doubles; a bound on noise of this size says nothing
_SATURATED = 1e290
_ROUGH = 0.1


class Extended(NamedTuple):
    """The number mantissa·2**exponent, right to within a factor exp(±error).

    A large error still says something: exp(-1e40) is negligible, though no digit of it is known.
    Where `loose`, cancellation has left only the upper bound, and the number may be zero.
    """

    mantissa: Any
    exponent: Any
    error: Any = 0.0
    loose: Any = False

    def take(self, index: Any) -> Extended:
        return Extended(*(part[index] if np.ndim(part) else part for part in self))

    def filled(self, shape: Any = None) -> Extended:
        """A copy in which every part is an array of its own."""
        shape = np.shape(self.mantissa) if shape is None else shape
        kinds = (float, float, float, bool)
        return Extended(
            *(np.full(shape, part, kind) for part, kind in zip(self, kinds, strict=True))
        )

    def put(self, index: Any, values: Extended) -> None:
        for part, new in zip(self, values, strict=True):
            part[index] = new

    @property
    def double(self) -> Any:
        return shifted(self.mantissa, self.exponent)

    @property
    def log2(self) -> Any:
        return np.log2(abs(self.mantissa)) + self.exponent

    @property
    def log2_error(self) -> Any:
        """The binary logarithm of the bound on the absolute error."""
        return self.log2 + (self.error + np.log(-np.expm1(-self.error))) / LN2

    def error_below(self, ceiling: Any) -> Any:
        """The absolute error in units of 2**ceiling, which is known to exceed it."""
        return np.exp2(np.minimum(self.log2_error - ceiling, 0))

    def ball(self) -> acb:
        """One entry as a ball."""
        if not (np.isfinite(self.mantissa) and self.error < _ROUGH):
            return acb("nan")
        return self.midpoint() * arb(1, 1.1 * float(self.error))

    def midpoint(self) -> acb:
        power = arb(2) ** int(self.exponent) if self.mantissa else 1
        return acb(float(self.mantissa) * power)


def shifted(mantissa: Any, exponent: Any) -> Any:
    return np.ldexp(mantissa, np.minimum(np.maximum(exponent, -4000), 4000).astype(np.int32))


def extended(value: Any, exponent: Any = 0.0, error: Any = 0.0, loose: Any = False) -> Extended:
    mantissa, shift = np.frexp(value)
    exponent = np.add(exponent, shift, dtype=float)
    if not mantissa.all():
        exponent = np.where(mantissa == 0, NOTHING, exponent)
    return Extended(mantissa, exponent, error, loose)


def with_radius(value: Any, radius: Any, exponent: Any = 0.0) -> Extended:
    """The number (value ± radius)·2**exponent."""
    ratio = radius / abs(value)
    if np.all(ratio < _ROUGH):
        return extended(value, exponent, ratio)
    loose = ratio >= _ROUGH
    value = np.where(loose, np.copysign(np.maximum(abs(value), radius), value), value)
    value = np.where(np.isfinite(radius), value, np.nan)
    return extended(value, exponent, np.where(radius == 0, 0, np.minimum(ratio, 1.2)), loose)


def from_balls(balls: Sequence[acb]) -> Extended:
    rows = np.full((len(balls), 3), np.nan)
    for row, ball in zip(rows, balls, strict=True):
        if ball.is_finite() and ball.imag.contains(0):
            mantissa, exponent = ball.real.abs_upper().man_exp()
            exponent = int(exponent) + int(mantissa).bit_length()
            # Arb cannot undo an exponent of hundreds of digits, so only the bound is kept.
            scaled = arb(0, 1) if exponent < -(10**300) else ball.real * arb(2) ** -exponent
            value = float(scaled)
            rounding = 0 if scaled == value else ROUNDOFF * abs(value)
            row[:] = value, float(scaled.rad()) + rounding, max(-(10**300), min(exponent, 10**300))
    found = with_radius(*rows.T)
    inexact = abs(rows[:, 2]) > 2**52
    return found._replace(error=found.error + inexact * abs(rows[:, 2]) * 2.0**-50)


def at_one_point(balls: Sequence[acb]) -> list[Extended]:
    return [from_balls([z]).filled(1) for z in balls]


def taken(inputs: Sequence[Any], points: Any) -> list[Any]:
    return [values.take(points) for values in inputs]


def stacked(rows: Sequence[Extended]) -> Extended:
    return Extended(*map(np.stack, zip(*(row.filled() for row in rows), strict=True)))


def choose(test: Any, yes: Extended, no: Extended) -> Extended:
    return Extended(*(np.where(test, a, b) for a, b in zip(yes, no, strict=True)))


def negative(a: Extended) -> Extended:
    return Extended(-a.mantissa, *a[1:])


def absolute(a: Extended) -> Extended:
    return Extended(abs(a.mantissa), *a[1:])


def multiply(a: Extended, b: Extended) -> Extended:
    error = a.error + b.error + ROUNDOFF
    return extended(a.mantissa * b.mantissa, a.exponent + b.exponent, error, a.loose | b.loose)


def firm(a: Extended) -> Any:
    """The mantissa, but nan where the number may be zero."""
    return np.where(a.loose, np.nan, a.mantissa) if np.any(a.loose) else a.mantissa


def divide(a: Extended, b: Extended) -> Extended:
    divisor = np.where(b.loose | (b.mantissa == 0), np.nan, b.mantissa)
    error = a.error + b.error + ROUNDOFF
    return extended(a.mantissa / divisor, a.exponent - b.exponent, error, a.loose)


def whole_power(a: Extended, n: int) -> Extended:
    power = a.mantissa * a.mantissa if n == 2 else a.mantissa**n
    return extended(power, n * a.exponent, n * a.error + ROUNDOFF, a.loose)


def add(a: Extended, b: Extended) -> Extended:
    top = np.maximum(a.exponent, b.exponent)
    x, y = shifted(a.mantissa, a.exponent - top), shifted(b.mantissa, b.exponent - top)
    total = x + y
    rounding = np.minimum(abs(total - x - y) + abs(total - y - x), ROUNDOFF * abs(total))
    result = with_radius(total, abs(x) * a.error + abs(y) * b.error + rounding, top)
    rough = np.maximum(a.error, b.error) > _ROUGH
    if not rough.any():
        return result
    # Errors this large do not add linearly, so go by the logarithms of their bounds.
    excess = np.logaddexp2(a.log2_error, b.log2_error) - top
    radius = np.exp2(np.minimum(excess, 0)) + rounding
    alike = (a.mantissa * b.mantissa >= 0) & ~np.logical_or(a.loose, b.loose)
    reach = np.logaddexp2(excess - np.log2(abs(x) + abs(y)), 0) * LN2
    vague = extended(
        np.where(alike, total, abs(x) + abs(y)),
        top,
        np.where(alike, np.maximum(a.error, b.error), reach + 1),
        ~alike,
    )
    for large, small in ((a, b), (b, a)):
        margin = large.exponent - small.exponent - (large.error + small.error) / LN2
        widened = large._replace(error=large.error + 2.0**-10)
        vague = choose((margin > 12) & ~np.asarray(large.loose), widened, vague)
    return choose(rough, choose(excess < -5, with_radius(total, radius, top), vague), result)


def subtract(a: Extended, b: Extended) -> Extended:
    return add(a, negative(b))


def exp(a: Extended) -> Extended:
    x = np.clip(a.double, -_SATURATED, _SATURATED)
    size = abs(x)
    error = size * np.expm1(np.minimum(a.error, 30))
    # Past saturation only the sign matters, however rough the argument is.
    beyond = (a.exponent - a.error / LN2 > 1000) & ~np.asarray(a.loose)
    error = np.where(beyond, 1e-6 * _SATURATED, np.where(a.error < 30, error, np.nan))
    error = np.where(a.exponent + a.error / LN2 < -60, 0, error)
    count = np.where(size > 600, np.rint(x / LN2), 0)
    value = np.exp(np.clip(x - count * LN2, -600, 600)) + 0 * error
    return extended(value, count, error + 2 * ROUNDOFF * (1 + abs(count)))


def log(a: Extended) -> Extended:
    near = abs(a.exponent) < 900
    value = np.log(shifted(firm(a), a.exponent * near)) + np.where(near, 0, a.exponent * LN2)
    return with_radius(value, a.error + 2 * ROUNDOFF * abs(value))


def sqrt(a: Extended) -> Extended:
    half = np.floor(a.exponent / 2)
    root = np.sqrt(shifted(a.mantissa, a.exponent - 2 * half))
    return extended(root, half, a.error / 2 + ROUNDOFF, a.loose)


def power(base: Extended, exponent: Extended) -> Extended:
    result = exp(multiply(exponent, log(absolute(base))))
    if np.all(base.mantissa > 0):
        return result
    y = exponent.double
    parity = np.where(exponent.error == 0, y % 2, np.nan)
    sign = np.where((base.mantissa > 0) | (parity == 0), 1, np.where(parity == 1, -1, np.nan))
    at_zero = extended(np.where(exponent.loose, np.nan, np.where(y < 0, np.nan, 0.0**y)))
    return choose(base.mantissa == 0, at_zero, Extended(sign * result.mantissa, *result[1:]))


def totals(terms: Extended, groups: Any, count: int) -> Extended:
    """The sum of the terms in each group. `groups` gives each term's group, in rising order."""
    terms = terms.filled(len(groups))
    top = np.full(count, NOTHING)
    np.fmax.at(top, groups, np.ceil(terms.exponent + terms.error / LN2))
    values = shifted(terms.mantissa, terms.exponent - top[groups])
    errors = terms.error_below(top[groups]) + 4 * ROUNDOFF * abs(values)
    sums = np.zeros((2, count))
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    if len(starts):  # reduceat adds pairwise, so that long sums keep their digits
        sums[:, groups[starts]] = np.add.reduceat([values, errors], starts, axis=1)
    return with_radius(sums[0], sums[1], top)
