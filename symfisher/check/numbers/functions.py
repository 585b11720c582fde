"""The primitive functions on balls, under SymPy's names and with its order of arguments.

Each takes real balls, and gives nan where its value is not real, or takes complex balls.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from types import MappingProxyType
from typing import Any

import mpmath
from flint import acb, arb, ctx

from symfisher.check.effort import Unresolved, widened
from symfisher.precision import private_mp

Function = Callable[..., Any]


def real_part(value: Any) -> arb:
    return value.real if value.imag.contains(0) else arb.nan()


def _through_complex(function: Function) -> Function:
    def call(*args: Any) -> Any:
        value = function(*map(acb, args))
        return value if any(isinstance(arg, acb) for arg in args) else real_part(value)

    return call


def _last_first(method: str) -> Function:
    return lambda order, x: getattr(x, method)(order)


def _ordering(compare: Function) -> Function:
    """A truth value is 1 or 0, and nan when it is asked of nan."""

    def call(left: Any, right: Any) -> arb:
        left, right = real_part(left), real_part(right)
        if left.is_nan() or right.is_nan():
            return arb.nan()
        return arb(int(compare(left, right)))

    return call


def _select(condition: Any, chosen: Any, otherwise: Any) -> Any:
    if not condition.is_finite():
        return condition
    return otherwise if condition.is_zero() else chosen


def _polygamma(order: acb, x: acb) -> acb:
    return x.digamma() if order.is_zero() else x.polygamma(order)


def _besselk(order: Any, x: Any) -> Any:
    """For a moderate argument the series cancels, and arb then turns to a slow quadrature."""
    if not (isinstance(x, arb) and 0.14 < x / ctx.prec < 0.55 and abs(order) < x):
        return x.bessel_k(order)
    with ctx.workprec(ctx.prec + 3 * int(float(x)) + 10):
        z, v = 2 * x.mid(), order.mid()
        value = arb.const_sqrt_pi() * z**v * (-z / 2).exp() * z.hypgeom_u(v + 0.5, 2 * v + 1)
    return widened(value, 3 * value * (x.rad() + order.rad()))


def _hyper(upper: int, *args: acb) -> acb:
    tops, bottoms, z = args[:upper], args[upper:-1], args[-1]
    if (len(tops), len(bottoms)) == (2, 1):
        return z.hypgeom_2f1(*tops, *bottoms)
    if (len(tops), len(bottoms)) == (1, 1):
        return z.hypgeom_1f1(*tops, *bottoms)
    value = z.hypgeom(list(tops), list(bottoms))
    if value.is_finite():
        return value
    # Beyond the disc of convergence the function needs continuation.
    return _by_mpmath(lambda *a: private_mp.hyper(a[:upper], a[upper:-1], a[-1]), *args)


def hyper(upper: int) -> Function:
    return _through_complex(partial(_hyper, upper))


def _by_mpmath(function: Function, *args: acb) -> acb:
    if not all(arg.is_finite() and arg.imag.is_zero() for arg in args):
        return acb(arb.nan())
    with private_mp.workprec(min(ctx.prec, 200)):
        try:
            value = function(*(private_mp.mpf(arg.real.mid()) for arg in args))
        except (ArithmeticError, ValueError, TypeError, mpmath.libmp.NoConvergence):
            return acb(arb.nan())
        ball = acb(arb(value.real), arb(value.imag))
        return widened(ball, abs(ball) * arb(2) ** (24 - private_mp.prec))


_METHODS = (
    "exp log sqrt sin cos tan cot sec csc sinh cosh tanh coth sech csch asin acos atan asinh "
    "acosh atanh sinc erf erfc erfi gamma rgamma digamma"
)
_FUNCTIONS: MappingProxyType[str, Function] = MappingProxyType(
    {
        **{name: operator.methodcaller(name) for name in _METHODS.split()},
        "add": operator.add,
        "mul": operator.mul,
        "pow": operator.pow,
        "inverse": lambda x: 1 / x,
        "square": lambda x: x * x,
        "xlogy": lambda x, y: x if x.is_zero() else x * y.log(),
        "select": _select,
        "less": _ordering(lambda a, b: a.mid() < b.mid() and not a.overlaps(b)),
        "equal": _ordering(lambda a, b: a.overlaps(b)),
        "Abs": abs,
        "sign": lambda x: real_part(x).sgn(),
        "floor": lambda x: real_part(x).floor() if x.is_finite() else x,
        "re": lambda x: x.real,
        "im": lambda x: x.imag,
        "atan2": lambda y, x: arb.atan2(real_part(y), real_part(x)),
        "erfinv": lambda x: real_part(x).erfinv(),
        "erfcinv": lambda x: real_part(x).erfcinv(),
        "loggamma": operator.methodcaller("lgamma"),
        "Ei": operator.methodcaller("ei"),
        "Si": operator.methodcaller("si"),
        "Ci": operator.methodcaller("ci"),
        "Shi": operator.methodcaller("shi"),
        "Chi": operator.methodcaller("chi"),
        "airyai": operator.methodcaller("airy_ai"),
        "airybi": operator.methodcaller("airy_bi"),
        "airyaiprime": operator.methodcaller("airy_ai", derivative=1),
        "airybiprime": operator.methodcaller("airy_bi", derivative=1),
        "besseli": _last_first("bessel_i"),
        "besselj": _last_first("bessel_j"),
        "besselk": _besselk,
        "bessely": _last_first("bessel_y"),
        "expint": _last_first("expint"),
        "uppergamma": _last_first("gamma_upper"),
        "lowergamma": _last_first("gamma_lower"),
        "RisingFactorial": _through_complex(acb.rising),
        "polylog": _through_complex(_last_first("polylog")),
        "polygamma": _through_complex(_polygamma),
        "zeta": _through_complex(acb.zeta),
        "lerchphi": _through_complex(acb.lerch_phi),
        "LambertW": _through_complex(lambda x, k=0: x.lambertw(int(float(acb(k).real)))),
        "elliptic_k": _through_complex(acb.elliptic_k),
        "elliptic_e": _through_complex(partial(_by_mpmath, private_mp.ellipe)),
        "elliptic_f": _through_complex(acb.elliptic_f),
        "beta_lower": _through_complex(lambda a, b, x: x.beta_lower(a, b)),
        "Pi": arb.pi,
        "Exp1": arb.const_e,
        "EulerGamma": arb.const_euler,
        "Catalan": arb.const_catalan,
        "GoldenRatio": lambda: (1 + arb(5).sqrt()) / 2,
        "Infinity": arb.pos_inf,
        "NegativeInfinity": arb.neg_inf,
        "NaN": arb.nan,
        "ComplexInfinity": arb.nan,
    }
)


def cost(name: str) -> int:
    """Roughly how many multiplications a call is worth."""
    if name not in _FUNCTIONS or name in ("lerchphi", "elliptic_e"):
        return 2000
    slow = ("bessel", "poly", "zeta", "expint", "upper", "lower", "beta", "airy", "ellip")
    return 150 if name.startswith(slow) else 10 if "gamma" in name or "erf" in name else 1


def named(name: str) -> Function:
    if name in _FUNCTIONS:
        return _FUNCTIONS[name]
    if name in vars(private_mp) or name in private_mp.defined_functions:
        return _through_complex(partial(_by_mpmath, getattr(private_mp, name)))
    raise Unresolved(f"the checker cannot evaluate {name}")
