"""Special functions on arrays of doubles. SciPy is imported on first use, as it is slow to load."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy import True_

from symfisher.program.routines import doubles


def scipy(name: str) -> Callable[..., Any]:
    function = cache(lambda: getattr(importlib.import_module("scipy.special"), name))
    return lambda *arguments: function()(*arguments)


def in_range(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, but nan where it overflows or underflows, which SciPy does silently."""

    def call(*arguments: Any) -> Any:
        value = function(*arguments)
        size = abs(value)
        return where((size > 1e-290) & (size < 1e290), value, np.nan)

    return call


def where(test: Any, yes: Any, no: Any) -> Any:
    """As np.where, but quick when all tests pass, and scalars stay scalars."""
    if isinstance(test, np.ndarray):
        if isinstance(yes, np.ndarray) and yes.dtype == float and test.all():
            return yes
        return np.where(test, yes, no)
    chosen = yes if test else no
    return chosen if isinstance(chosen, np.ndarray) else np.float64(chosen)


def both(a: Any, b: Any) -> Any:
    """a & b, which NumPy computes slowly when only one is an array."""
    return b if a is True_ else a if b is True_ else a & b


def trigamma(x: Any) -> Any:
    return where(x > 0, doubles.trigamma(x), np.nan)


def polygamma(order: Any, x: Any) -> Any:
    """For a positive whole order and x > 0; nan otherwise."""
    value = scipy("gamma")(order + 1) * scipy("zeta")(order + 1, where(x > 0, x, np.nan))
    return where(order % 2 == 1, value, where(order % 2 == 0, -value, np.nan))


def gamma(x: Any) -> Any:
    return scipy("gamma")(where((x > 1e-290) & (x < 165), x, np.nan))


def loggamma(x: Any) -> Any:
    return scipy("gammaln")(where(x > 0, x, np.nan))


def digamma(x: Any) -> Any:
    return scipy("psi")(where(x > 0, x, np.nan))


def erfc(x: Any) -> Any:
    """Splitting x keeps the digits of exp(-x²) that SciPy loses in the tail."""
    size = np.minimum(abs(x), 26)
    head = np.floor(size * 2**20) / 2**20
    tail = scipy("erfcx")(size) * np.exp(-head * head) * np.exp((head - size) * (head + size))
    return where(x < 0, 2 - tail, where(x < 26, tail, np.nan))


def lambertw(x: Any) -> Any:
    return scipy("lambertw")(where(x > -0.3, x, np.nan)).real


def bessel(name: str) -> Callable[..., Any]:
    def call(order: Any, x: Any) -> Any:
        if name in ("iv", "kv") and not np.ndim(order) and order in (0, 1):  # these are quicker
            return in_range(scipy(f"{name[0]}{order:.0f}"))(x)
        # SciPy's accuracy falls at high orders, and at negative ones, where I has zeros.
        safe = (abs(order) <= 30) & ((order >= 0) | (order % 1 == 0) | name.startswith("k"))
        return in_range(scipy(name))(where(safe, order, np.nan), x)

    return call


def incomplete_gamma(regularized: str) -> Callable[..., Any]:
    def call(a: Any, x: Any) -> Any:
        # SciPy's accuracy falls as the arguments grow.
        a = where((a < 40) & ((x < 100) | (regularized == "gammainc")), a, np.nan)
        return in_range(scipy(regularized))(a, x) * scipy("gamma")(a)

    return call


def incomplete_beta(a: Any, b: Any, x: Any) -> Any:
    a = where((a < 50) & (b < 50) & (a > 1e-4) & (b > 1e-4), a, np.nan)  # likewise
    return in_range(scipy("betainc"))(a, b, x) * in_range(scipy("beta"))(a, b)
