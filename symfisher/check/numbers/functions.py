"""The operations of a program on real balls, which give nan where a value is not real.

They take complex balls too. A truth value is 1 or 0, and balls that overlap count as equal.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from flint import acb, arb, ctx
from mpmath.libmp import NoConvergence

from symfisher.errors import AccuracyError
from symfisher.program.balls import call_on_balls
from symfisher.program.functions.balls import bessel_k, hyper_by_mpmath
from symfisher.program.operations import FUNCTIONS

Function = Callable[..., Any]


def real_part(value: Any) -> arb:
    if isinstance(value, arb):
        return value
    return value.real if value.imag.contains(0) else arb.nan()


def _test(holds: Callable[[arb], bool]) -> Function:
    return lambda x: x if (x := real_part(x)).is_nan() else arb(int(holds(x)))


def _select(condition: Any, chosen: Any, otherwise: Any) -> Any:
    if not condition.is_finite():
        return chosen * condition
    return otherwise if condition.is_zero() else chosen


def _hyper(count: acb, *args: acb) -> acb:
    value, upper = FUNCTIONS["hyper"].ball(count, *args), round(float(count.real))
    if value.is_finite() or not all(x.is_finite() and x.imag.is_zero() for x in args):
        return value
    if 2 < upper <= len(args) - 1 - upper:  # mpmath would only add the same terms, without end
        return value
    return hyper_by_mpmath(args[:upper], args[upper:-1], args[-1], min(ctx.prec, 200))


def _through_complex(function: Function) -> Function:
    def call(*args: Any) -> Any:
        with suppress(AccuracyError, ArithmeticError, ValueError, TypeError, NoConvergence):
            value = function(*map(acb, args))
            return value if any(isinstance(arg, acb) for arg in args) else real_part(value)
        return arb.nan()

    return call


_OWN: dict[str, Function] = {
    "add": operator.add,
    "mul": operator.mul,
    "pow": operator.pow,
    "abs": abs,
    "reciprocal": lambda x: 1 / x,
    "square": lambda x: x * x,
    "xlogy": lambda x, y: x if x.is_zero() else x * y.log(),
    "sign": lambda x: real_part(x).sgn(),
    "floor": lambda x: real_part(x).floor() if x.is_finite() else x,
    "select": _select,
    "positive": _test(lambda x: x > 0),
    "nonnegative": _test(lambda x: not x < 0),
    "zero": _test(lambda x: x.contains(0)),
    "nonzero": _test(lambda x: not x.contains(0)),
    "quotient": lambda k, n: ((k.real + 0.5) / n.real).floor(),
    "remainder": lambda k, n: k - n * ((k.real + 0.5) / n.real).floor(),
    "whole": lambda x: x,
    "besselk": lambda order, x: bessel_k(x, order),
    "hyper": _through_complex(_hyper),
    # A program leaves these to mpmath, which is too slow for an integrand.
    "sinc": operator.methodcaller("sinc"),
    "airyai": operator.methodcaller("airy_ai"),
    "airybi": operator.methodcaller("airy_bi"),
    "ellipk": _through_complex(acb.elliptic_k),
}
_SLOW = (
    "bessel",
    "poly",
    "dilog",
    "tri",
    "zeta",
    "exp1",
    "expint",
    "upper",
    "lower",
    "beta",
    "airy",
    "ellip",
)


@cache
def cost(name: str) -> int:
    """Roughly how many multiplications a call is worth."""
    if name == "lerchphi" or not (name in _OWN or name in FUNCTIONS):
        return 2000
    if name.endswith("hyper"):
        return 500
    return 150 if name.startswith(_SLOW) else 10 if "gamma" in name or "erf" in name else 1


@cache
def named(name: str) -> Function:
    """An operation of a program, or else a function of mpmath."""
    if name in _OWN:
        return _OWN[name]
    if name not in FUNCTIONS:
        return _through_complex(lambda *args: call_on_balls("foreign", args, name))
    method = getattr(ball := FUNCTIONS[name].ball, "__name__", "")
    if getattr(acb, method, None) is ball and hasattr(arb, method) and name != "rf":
        return operator.methodcaller(method)  # the same function of Arb, without complex numbers
    return _through_complex(ball)
