"""Special functions on arrays of long doubles, which SciPy lacks.

They serve a few points at a time, so each is written in few calls of NumPy.
"""

from __future__ import annotations

from collections.abc import Callable
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, ctx

from symfisher.precision import own_arb_precision

IS_LONGER = np.finfo(np.longdouble).nmant in (63, 112)
"""On Windows and on Apple's processors, a long double is only a double."""
LONG_ROUNDOFF = 2.0**-63  # twice the true one, as the C libraries are rougher than in doubles
_PAIRS = np.array([k * (9 - k) for k in range(5)], np.longdouble)
_ORDERS = np.arange(4.0, 24, 2)
_BERNOULLI = np.array([float(sp.bernoulli(int(n))) for n in _ORDERS])
_FOR_DIGAMMA, _FOR_LOGGAMMA = _BERNOULLI / _ORDERS, _BERNOULLI / (_ORDERS * (_ORDERS - 1))
_HALF, _NINE, _TEN, _TWELFTH = (np.array(np.longdouble(n) / 12) for n in (6, 108, 120, 1))
_STIRLING = np.array("0.918938533204672741780329736", np.longdouble)  # log(2 pi)/2


def _pairs(x: Any) -> Any:
    """Ten steps of a recurrence, as the products (x + k)(x + 9 - k)."""
    return np.add.outer(_PAIRS, x * (x + _NINE))


def _series(y: Any, coefficients: Any) -> Any:
    """An asymptotic series from its second term on, for which doubles will do."""
    return np.power.outer(y.astype(float), -_ORDERS).dot(coefficients)


def loggamma(x: Any) -> Any:
    y = x + _TEN
    steps = np.log(np.multiply.reduce(_pairs(x) / (y * y)))  # less cancels after this division
    rest = _STIRLING + (_TWELFTH / y + y * _series(y, _FOR_LOGGAMMA))
    return (x - _HALF) * np.log(y) - steps - y + rest


def digamma(x: Any) -> Any:
    y = x + _TEN
    steps = (x + x + _NINE) * np.add.reduce(np.reciprocal(_pairs(x)))
    return np.log(y) - ((_HALF + _TWELFTH / y) / y + _series(y, _FOR_DIGAMMA)) - steps


def trigamma(x: Any) -> Any:
    y, steps = x + _TEN, np.add.outer(np.arange(9, -1, -1), x)
    rest = (_HALF + 2 * _TWELFTH / y) / y + _series(y, _BERNOULLI)
    return (1 + rest) / y + np.add.reduce(np.reciprocal(steps * steps))


OWN = MappingProxyType({f.__name__: f for f in (loggamma, digamma, trigamma)})


def by_balls(in_balls: Callable[..., acb], in_doubles: Any) -> Callable[..., Any]:
    """Any other function, point by point, wherever it has a value in doubles."""

    def at_point(rough: float, *arguments: Any) -> Any:
        if not 1e-290 < abs(rough) < 1e290:
            return np.nan
        ball = in_balls(*(acb(float(x)) + float(x - float(x)) for x in arguments)).real
        return (
            np.longdouble(rough) + float(ball - rough) if ball.rel_accuracy_bits() > 66 else np.nan
        )

    @own_arb_precision()
    def on_arrays(*arguments: Any) -> Any:
        points = np.broadcast(in_doubles(*(np.float64(x) for x in arguments)), *arguments)
        with ctx.workprec(110):
            return np.array([at_point(*x) for x in points], np.longdouble).reshape(points.shape)

    return on_arrays
