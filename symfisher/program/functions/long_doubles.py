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
_SHIFTS = np.arange(10, dtype=np.longdouble)
_ORDERS = np.arange(2, 24, 2)
_BERNOULLI = np.array([np.longdouble(b.p) / b.q for b in map(sp.bernoulli, _ORDERS.tolist())])
_FOR_DIGAMMA, _FOR_LOGGAMMA = _BERNOULLI / _ORDERS, _BERNOULLI / (_ORDERS * (_ORDERS - 1))
_ONES = np.ones_like(_BERNOULLI)
_STIRLING = np.longdouble("0.918938533204672741780329736")  # log(2 pi)/2


def _asymptotic(x: Any, coefficients: Any) -> tuple[Any, Any, Any]:
    """The arguments of ten steps of a recurrence, the y at which it ends, and a series in 1/y²."""
    y = x + len(_SHIFTS)
    powers = np.multiply.outer(1 / (y * y), _ONES).cumprod(-1)
    return np.add.outer(x, _SHIFTS), y, powers.dot(coefficients)


def loggamma(x: Any) -> Any:
    steps, y, series = _asymptotic(x, _FOR_LOGGAMMA)
    # Dividing each step by y leaves smaller terms to cancel.
    shifted = np.log((steps / y[..., None]).prod(-1))
    return (x - 0.5) * np.log(y) - shifted - y + (_STIRLING + y * series)


def gamma(x: Any) -> Any:
    return np.exp(loggamma(x))


def digamma(x: Any) -> Any:
    steps, y, series = _asymptotic(x, _FOR_DIGAMMA)
    return np.log(y) - (0.5 / y + series) - np.reciprocal(steps).sum(-1)


def trigamma(x: Any) -> Any:
    steps, y, series = _asymptotic(x, _BERNOULLI)
    return (1 + (0.5 / y + series)) / y + np.reciprocal(steps * steps).sum(-1)


OWN = MappingProxyType({f.__name__: f for f in (loggamma, gamma, digamma, trigamma)})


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
