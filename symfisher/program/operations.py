"""The functions that a program may call, each in doubles and in ball arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from types import MappingProxyType
from typing import Any

import numpy as np
from flint import acb, arb

from symfisher.program.functions import balls, doubles
from symfisher.program.functions.balls import of_order
from symfisher.program.functions.doubles import in_range, scipy


@dataclass(frozen=True)
class Function:
    """A function of real arguments, with what is known of its rounding errors.

    `array` is good to `ulps` roundoffs plus the absolute error `slack`, or gives nan.
    Without it, arrays go point by point.
    `gain` bounds |x f'(x) / f(x)|. Or `slopes` bound the derivative in each argument, as code in
    the value v, the last argument x and the first one n. `sign` is its sign wherever `array` gives
    a number.
    """

    ball: Callable[..., acb]
    array: Callable[..., Any] | None = None
    ulps: float = 2
    gain: float | None = None
    slopes: tuple[str, ...] = ()
    sign: int = 0
    slack: float = 0
    is_steep: bool = False

    def spread(self, value: Any, arguments: tuple[Any, ...], position: int, error: Any) -> Any:
        """How far the value moves when one argument is off by `error`."""
        x = arguments[position]
        if self.gain is not None:
            return self.gain * error * ((abs(value) + 1e-300) / abs(x))
        if self.is_steep:  # its slope holds only over a short distance
            error = doubles.where(error < 1e-3, error, np.nan)
        if len(self.slopes) == 1:
            return _slope(self.slopes[0])(x, value) * error
        assert self.array is not None
        nudge = np.maximum(error, 2.0**-40 * abs(x)) + 1e-300
        moved = self.array(*arguments[:position], x + nudge, *arguments[position + 1 :])
        return abs(moved - value) * (error / nudge)


@cache
def _slope(code: str) -> Callable[[Any, Any], Any]:
    return eval(
        f"lambda x, v: {code}", {n: getattr(np, n) for n in ("sqrt", "log", "exp", "floor")}
    )


def _real(function: Callable[..., arb]) -> Callable[..., acb]:
    def call(*arguments: acb) -> acb:
        if not all(argument.imag.contains(0) for argument in arguments):
            return acb("nan")
        return acb(function(*(argument.real for argument in arguments)))

    return call


def _power(base: acb, exponent: acb) -> acb:
    return acb(0) if base.is_zero() and exponent.real > 0 else base**exponent


_ORDER_SLOPE = "v * (2 + abs(log(x)) + log1p(abs(n)) + 1 / (abs(n) + x))"
_TAIL_SLOPES = (_ORDER_SLOPE, "v * (1 + (1 + abs(n)) / x)")


FUNCTIONS = MappingProxyType(
    {
        "sqrt": Function(acb.sqrt, np.sqrt, 1, gain=0.5, sign=1),
        "pow": Function(_power, np.power),
        "exp": Function(acb.exp, np.exp, slopes=("v",), sign=1, is_steep=True),
        "expm1": Function(acb.expm1, np.expm1, 18, slopes=("v + 1",), is_steep=True),
        "log": Function(acb.log, np.log, slopes=("1 / x",)),
        "log1p": Function(acb.log1p, np.log1p, 3, slopes=("1 / (1 + x)",)),
        "sin": Function(acb.sin, np.sin, slopes=("1",)),
        "cos": Function(acb.cos, np.cos, slopes=("1",)),
        "tan": Function(acb.tan, np.tan, slopes=("1 + v * v",)),
        "asin": Function(acb.asin, np.arcsin, slopes=("1 / sqrt(1 - x * x)",)),
        "acos": Function(acb.acos, np.arccos, slopes=("1 / sqrt(1 - x * x)",)),
        "atan": Function(acb.atan, np.arctan, gain=1),
        "atan2": Function(_real(arb.atan2), np.arctan2, slopes=("2 / (abs(n) + abs(x))",) * 2),
        "sinh": Function(acb.sinh, np.sinh, 4, slopes=("1 + abs(v)",)),
        "cosh": Function(acb.cosh, np.cosh, 4, slopes=("v",), sign=1),
        "tanh": Function(acb.tanh, np.tanh, 4, gain=1),
        "asinh": Function(acb.asinh, np.arcsinh, 4, gain=1),
        "acosh": Function(acb.acosh, np.arccosh, 4, slopes=("1 / sqrt(x * x - 1)",)),
        "atanh": Function(acb.atanh, np.arctanh, 4, slopes=("1 / (1 - x * x)",)),
        "floor": Function(
            _real(arb.floor), np.floor, 0, slopes=("1 / (1e-300 + abs(x - floor(x + 0.5)))",)
        ),
        "gamma": Function(
            acb.gamma, doubles.gamma, 10, slopes=("v * (0.7 * sqrt(x) + 1 / x)",), sign=1
        ),
        "rgamma": Function(acb.rgamma),
        "loggamma": Function(
            acb.lgamma, doubles.loggamma, 8, slopes=("abs(log(x)) + 1 / x",), slack=2e-15
        ),
        "digamma": Function(
            acb.digamma, doubles.digamma, 8, slopes=("(1 + 1 / x) / x",), slack=1e-15
        ),
        "trigamma": Function(partial(balls.polygamma, acb(1)), doubles.trigamma, 7, gain=2, sign=1),
        "polygamma": Function(
            balls.polygamma,
            in_range(doubles.polygamma),
            16,
            slopes=("0", "abs(v) * (n + 1) / x"),
        ),
        "rf": Function(acb.rising),
        "erf": Function(acb.erf, scipy("erf"), 4, gain=1),
        "erfc": Function(
            balls.erfc,
            doubles.erfc,
            16,
            slopes=("v * (x + abs(x) + 1.2)",),
            sign=1,
            is_steep=True,
        ),
        "erfi": Function(acb.erfi),
        "erfinv": Function(_real(arb.erfinv), scipy("erfinv"), 16, slopes=("exp(v * v)",)),
        "erfcinv": Function(_real(arb.erfcinv), scipy("erfcinv"), 16, slopes=("exp(v * v)",)),
        "uppergamma": Function(
            balls.uppergamma,
            doubles.incomplete_gamma("gammaincc"),
            600,
            slopes=_TAIL_SLOPES,
        ),
        "lowergamma": Function(
            balls.lowergamma,
            doubles.incomplete_gamma("gammainc"),
            1500,
            slopes=(f"{_ORDER_SLOPE} + v / n", "v * n / x"),
        ),
        "exp1": Function(
            partial(of_order(acb.expint), acb(1)),
            in_range(scipy("exp1")),
            32,
            slopes=("v * (1 + 1 / x)",),
        ),
        "expint": Function(of_order(acb.expint)),
        "Ei": Function(acb.ei),
        "beta_lower": Function(balls.beta_lower),
        "besseli": Function(of_order(acb.bessel_i), doubles.bessel("iv"), 600, slopes=_TAIL_SLOPES),
        "besselk": Function(of_order(acb.bessel_k), doubles.bessel("kv"), 600, slopes=_TAIL_SLOPES),
        "besselj": Function(of_order(acb.bessel_j)),
        "bessely": Function(of_order(acb.bessel_y)),
        "zeta": Function(balls.zeta),
        "polylog": Function(balls.polylog),
        "lerchphi": Function(balls.lerchphi),
        "hyper": Function(balls.hyper),
        "LambertW": Function(acb.lambertw, doubles.lambertw, 16, slopes=("exp(-v) / (1 + v)",)),
        "lambertw_branch": Function(lambda x, k: x.lambertw(k.real.unique_fmpz())),
        "re": Function(lambda z: acb(z.real), np.real, 0, gain=1),
        "im": Function(lambda z: acb(z.imag)),
    }
)
