"""The functions that a program may call, each in doubles and in ball arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from flint import acb, arb

from symfisher.program.functions import balls, doubles
from symfisher.program.functions.balls import bessel_i, modified_bessel, of_order
from symfisher.program.functions.doubles import in_range, scipy
from symfisher.program.routines import series
from symfisher.program.routines.doubles import dilog


@dataclass(frozen=True)
class Function:
    """A function of real arguments, with what is known of its rounding errors.

    `array` is good to `ulps` roundoffs plus the absolute error `slack`, or gives nan.
    Without it, arrays go point by point.
    `gain` bounds |x f'(x) / f(x)|. Or `slopes` bound the derivative in each argument, from the
    value v, the last argument x and the first one n. A slope holds while that which `linear_while`
    names is small: the argument's error or relative error, or the change in the value. Some
    libraries round a function of the argument on the way, which costs `argument_ulps`.

    The value is finite for arguments past `defined_above`. Wherever `array` gives a number, that
    has the `sign` and is at `most` so large.
    """

    ball: Callable[..., acb]
    array: Callable[..., Any] | None = None
    ulps: float = 2
    gain: float | None = None
    slopes: tuple[Callable[[Any, Any, Any], Any], ...] = ()
    slack: float = 0
    linear_while: Literal["error", "relative error", "change"] | None = "relative error"
    argument_ulps: float = 0
    defined_above: float = np.inf
    sign: int = 0
    most: float = np.inf
    is_rising: bool = False
    is_x_near_zero: bool = False
    is_for_positives: bool = False

    def spread(self, value: Any, arguments: tuple[Any, ...], position: int, error: Any) -> Any:
        """How far the value moves when one argument is off by `error`."""
        x = arguments[position]
        if self.gain is not None:
            return self.gain * error * ((abs(value) + 1e-300) / abs(x))
        if self.linear_while == "error":  # its slope holds only over a short distance
            error = doubles.where(error < 1e-3, error, np.nan)
        if len(self.slopes) == 1:
            return self.slopes[0](value, x, x) * error
        assert self.array is not None
        nudge = np.maximum(error, 2.0**-40 * abs(x)) + 1e-300
        moved = self.array(*arguments[:position], x + nudge, *arguments[position + 1 :])
        return abs(moved - value) * (error / nudge)


def _real(function: Callable[..., arb]) -> Callable[..., acb]:
    def call(*arguments: acb) -> acb:
        if not all(argument.imag.contains(0) for argument in arguments):
            return acb("nan")
        return acb(function(*(argument.real for argument in arguments)))

    return call


def _power(base: acb, exponent: acb) -> acb:
    return acb(0) if base.is_zero() and exponent.real > 0 else base**exponent


def _order_slope(v: Any, x: Any, n: Any) -> Any:
    return v * (2 + abs(np.log(x)) + np.log1p(abs(n)) + 1 / (abs(n) + x))


_TAIL_SLOPES = (_order_slope, lambda v, x, n: v * (1 + (1 + abs(n)) / x))

# What kinds of functions share. One that is `_steep` has a pole or a branch point nearby.
_entire = partial(Function, defined_above=-np.inf)
_exponential = partial(_entire, linear_while="error", is_rising=True)
_wave = partial(_entire, slopes=(lambda v, x, n: 1,), linear_while=None, most=1)
_sigmoid = partial(_entire, gain=1, is_rising=True, is_x_near_zero=True)
_steep = partial(Function, linear_while="change")
_odd_steep = partial(_steep, is_x_near_zero=True)
_of_positives = partial(Function, is_for_positives=True)
_ARC_SLOPE = (lambda v, x, n: 1 / np.sqrt(abs(1 - x * x)),)
_QUANTILE_SLOPE = (lambda v, x, n: np.exp(v * v),)

FUNCTIONS = MappingProxyType(
    {
        "sqrt": Function(acb.sqrt, np.sqrt, 1, gain=0.5, sign=1, defined_above=0, is_rising=True),
        "pow": Function(_power, np.power),
        "exp": _exponential(acb.exp, np.exp, slopes=(lambda v, x, n: v,), sign=1),
        "expm1": _exponential(
            acb.expm1, np.expm1, 18, slopes=(lambda v, x, n: v + 1,), is_x_near_zero=True
        ),
        "log": Function(
            acb.log, np.log, slopes=(lambda v, x, n: 1 / x,), defined_above=0, is_rising=True
        ),
        "log1p": _steep(
            acb.log1p,
            np.log1p,
            3,
            slopes=(lambda v, x, n: 1 / (1 + x),),
            defined_above=-1,
            is_rising=True,
            is_x_near_zero=True,
        ),
        "sin": _wave(acb.sin, np.sin, is_x_near_zero=True),
        "cos": _wave(acb.cos, np.cos),
        "tan": _odd_steep(acb.tan, np.tan, slopes=(lambda v, x, n: 1 + v * v,)),
        "asin": _odd_steep(acb.asin, np.arcsin, slopes=_ARC_SLOPE, most=2),
        "acos": _steep(acb.acos, np.arccos, slopes=_ARC_SLOPE, most=4),
        "atan": _sigmoid(acb.atan, np.arctan),
        "atan2": Function(
            _real(arb.atan2),
            np.arctan2,
            slopes=(lambda v, x, n: 2 / (abs(n) + abs(x)),) * 2,
            most=4,
        ),
        "sinh": Function(
            acb.sinh,
            np.sinh,
            4,
            slopes=(lambda v, x, n: 1 + abs(v),),
            is_rising=True,
            is_x_near_zero=True,
        ),
        "cosh": Function(acb.cosh, np.cosh, 4, slopes=(lambda v, x, n: v,), sign=1),
        "tanh": _sigmoid(acb.tanh, np.tanh, 4),
        "asinh": _sigmoid(acb.asinh, np.arcsinh, 4),
        "acosh": _steep(acb.acosh, np.arccosh, 4, slopes=_ARC_SLOPE),
        "atanh": _odd_steep(acb.atanh, np.arctanh, 4, slopes=(lambda v, x, n: 1 / (1 - x * x),)),
        "floor": _entire(
            _real(arb.floor),
            np.floor,
            0,
            slopes=(lambda v, x, n: 1 / (1e-300 + abs(x - np.floor(x + 0.5))),),
            is_rising=True,
        ),
        "gamma": _of_positives(
            acb.gamma,
            doubles.gamma,
            10,
            slopes=(lambda v, x, n: v * (0.7 * np.sqrt(x) + 1 / x),),
            sign=1,
            argument_ulps=2,
        ),
        "rgamma": Function(acb.rgamma),
        "loggamma": _of_positives(
            acb.lgamma,
            doubles.loggamma,
            8,
            slopes=(lambda v, x, n: abs(np.log(x)) + 1 / x,),
            slack=2e-15,
        ),
        "digamma": _of_positives(
            acb.digamma, doubles.digamma, 8, slopes=(lambda v, x, n: (1 + 1 / x) / x,), slack=1e-15
        ),
        "trigamma": _of_positives(
            partial(balls.polygamma, acb(1)), doubles.trigamma, 7, gain=2, sign=1
        ),
        "polygamma": Function(
            balls.polygamma,
            in_range(doubles.polygamma),
            16,
            slopes=(lambda v, x, n: 0, lambda v, x, n: abs(v) * (n + 1) / x),
        ),
        "rf": Function(acb.rising),
        "erf": _entire(acb.erf, scipy("erf"), 4, gain=1, most=1),
        "erfc": _entire(
            balls.erfc,
            doubles.erfc,
            16,
            slopes=(lambda v, x, n: v * (x + abs(x) + 1.2),),
            sign=1,
            linear_while="error",
            argument_ulps=2,
            most=2,
        ),
        "erfi": Function(acb.erfi),
        "erfinv": Function(_real(arb.erfinv), scipy("erfinv"), 16, slopes=_QUANTILE_SLOPE),
        "erfcinv": Function(_real(arb.erfcinv), scipy("erfcinv"), 16, slopes=_QUANTILE_SLOPE),
        "uppergamma": Function(
            balls.uppergamma, doubles.incomplete_gamma("gammaincc"), 600, slopes=_TAIL_SLOPES
        ),
        "lowergamma": Function(
            balls.lowergamma,
            doubles.incomplete_gamma("gammainc"),
            1500,
            slopes=(lambda v, x, n: _order_slope(v, x, n) + v / n, lambda v, x, n: v * n / x),
        ),
        "exp1": Function(
            partial(of_order(acb.expint), acb(1)),
            in_range(scipy("exp1")),
            32,
            slopes=(lambda v, x, n: v * (1 + 1 / x),),
        ),
        "expint": Function(of_order(acb.expint)),
        "airyaiprime": Function(lambda z: z.airy_ai(derivative=1)),
        "airybiprime": Function(lambda z: z.airy_bi(derivative=1)),
        "Ei": Function(acb.ei),
        "beta_lower": Function(
            balls.beta_lower,
            doubles.incomplete_beta,
            600,
            slopes=(
                lambda v, x, n: v * (5 + 1 / n - np.log(x)),  # for b < 50
                lambda v, x, n: -v * np.log1p(-x),
                lambda v, x, n: v * n / (x * (1 - x)),
            ),
            sign=1,
        ),
        "besseli": Function(
            modified_bessel(bessel_i, 1), doubles.bessel("iv"), 600, slopes=_TAIL_SLOPES
        ),
        "besselk": Function(
            modified_bessel(balls.bessel_k, -1), doubles.bessel("kv"), 600, slopes=_TAIL_SLOPES
        ),
        "besselj": Function(of_order(acb.bessel_j)),
        "bessely": Function(of_order(acb.bessel_y)),
        "zeta": Function(balls.zeta),
        "polylog": Function(balls.polylog),
        "dilog": Function(
            partial(balls.polylog, acb(2)),
            dilog,
            16,
            slopes=(lambda v, x, n: 2 * (1 + abs(np.log(1 - x))) / (1 + abs(x)),),
        ),
        "lerchphi": Function(
            balls.lerchphi,
            in_range(series.lerchphi),
            64,
            slopes=(
                lambda v, x, n: v / (1 - n),
                lambda v, x, n: v * (40 + abs(np.log(x))),
                lambda v, x, n: v * (30 / x + np.log(2 - n)),
            ),
            sign=1,
        ),
        "Si": _entire(acb.si, lambda x: scipy("sici")(x)[0], 16, gain=1, most=2),
        "Ci": _of_positives(
            acb.ci,
            lambda x: scipy("sici")(x)[1],
            8,
            slopes=(lambda v, x, n: 1 / x,),
            linear_while="error",
            argument_ulps=8,
        ),
        "hyper": Function(balls.hyper),
        "repeated_hyper": _of_positives(
            balls.repeated_hyper,
            in_range(lambda a, n, z: series.repeated_hyper(doubles.where(a > 0, a, np.nan), n, z)),
            64,
            slopes=(
                lambda v, x, n: v * (4 / n + np.log(1 + abs(x))),
                lambda v, x, n: 0,
                lambda v, x, n: v * 4 * n / (2 * n + abs(x) - x),
            ),
            argument_ulps=1,
            sign=1,
        ),
        "far_moment": Function(balls.far_moment),
        "LambertW": Function(
            acb.lambertw, doubles.lambertw, 16, slopes=(lambda v, x, n: np.exp(-v) / (1 + v),)
        ),
        "lambertw_branch": Function(lambda x, k: x.lambertw(k.real.unique_fmpz())),
        "re": Function(lambda z: acb(z.real), np.real, 0, gain=1),
        "im": Function(lambda z: acb(z.imag)),
    }
)

REARRANGEMENTS = MappingProxyType(
    dict.fromkeys(("transposed", "reshaped", "diag", "diagonal", "filled", "entry", "item"), 1)
    | {"rows_at": 1, "per_row": 1, "beside": 2, "above": 2}
)
"""The operations that only move entries, with how many of their arguments hold those."""

FACTORISATIONS = frozenset(
    {"inverse", "det", "logdet", "square_root", "factor", "eigenvalues", "least", "rank"}
    | {"definite", "solve", "tridiagonal_solve", "lyapunov"}
)
"""The operations on matrices whose errors have to be found from a residual."""

ROUGH = frozenset(
    {"rough_inverse", "whitener", "cholesky", "inverse_triangle", "inverse_norm", "det_sign"}
    | {"eigenvectors", "relative_spectrum", "rough_logdet", "rough_tridiagonal", "largest"}
    | {"definiteness", "interior", "rough_rank", "beyond_rounding", "rows_of", "triangle"}
    | {"error_norm"}
)
"""The operations on matrices that carry no error bound. Their values count as exact."""
