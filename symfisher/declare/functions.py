"""The scalar functions that an expression may call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import NamedTuple

import sympy as sp

from symfisher.declare import limits
from symfisher.declare.limits import MAX_ARGUMENTS, MAX_EXPONENT, MAX_FACTORIAL, MAX_ORDER, Refusal

ANY_ARITY = tuple(range(1, MAX_ARGUMENTS + 1))


class ScalarFunction(NamedTuple):
    """`largest` bounds the leading arguments where they are constants, which SymPy expands."""

    build: Callable[..., sp.Expr]
    arity: tuple[int, ...] = (1,)
    largest: tuple[int, ...] = ()


def _polygamma(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    _require_short_harmonic_sum(order + 1, z)
    return sp.polygamma(order, z)


def _zeta(s: sp.Expr, a: sp.Expr | None = None) -> sp.Expr:
    if a is None:
        return sp.zeta(s)
    limits.require_at_most(s, MAX_ORDER, "this order of zeta")
    _require_short_harmonic_sum(s, a)
    return sp.zeta(s, a)


def _require_short_harmonic_sum(order: sp.Expr, length: sp.Expr) -> None:
    limits.require_at_most(length, MAX_FACTORIAL, "this argument")
    if order.is_Rational and length.is_Rational:
        limits.require_digits(abs(order * length))


def _binomial(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    if n.is_number and k.is_number:
        counts = n.is_Integer and k.is_Integer and 0 <= k <= n
        factors = min(k, n - k) if counts else k
        limits.require_at_most(factors, MAX_FACTORIAL if counts else MAX_ORDER, "this argument")
        _require_short_product(n, factors)
    if k.is_number and not k.is_Integer:
        limits.require_at_most(n, MAX_FACTORIAL, "this argument")
    return sp.binomial(n, k)


def _stepped(function: Callable[..., sp.Expr]) -> ScalarFunction:
    def build(start: sp.Expr, steps: sp.Expr) -> sp.Expr:
        limits.require_at_most(steps, MAX_ORDER, "this argument")
        _require_short_product(start, steps)
        return function(start, steps)

    return ScalarFunction(build, (2,))


def _require_short_product(factor: sp.Expr, count: sp.Expr) -> None:
    if factor.is_Rational and count.is_Integer:
        limits.require_digits(len(str(max(abs(factor.p), factor.q))) * abs(count))


def _ratio(numerator: sp.Expr, denominator: sp.Expr = sp.S.One) -> sp.Expr:
    return limits.product([numerator, limits.power(denominator, sp.S.NegativeOne)])


def _of_sympy(names: str, *arity: int, largest: tuple[int, ...] = ()) -> dict[str, ScalarFunction]:
    return {name: ScalarFunction(getattr(sp, name), arity, largest) for name in names.split()}


_TRIGONOMETRIC = "sin cos tan cot sec csc sinh cosh tanh coth sech csch"
_INVERSES = " ".join("a" + name for name in _TRIGONOMETRIC.split())

FUNCTIONS = MappingProxyType(
    {
        **_of_sympy(f"{_TRIGONOMETRIC} {_INVERSES} sinc Abs sign floor ceiling", 1),
        **_of_sympy("erf erfc erfi erfinv erfcinv Ei E1 Si Ci airyai airybi elliptic_k", 1),
        **_of_sympy("log Heaviside LambertW elliptic_e", 1, 2),
        **_of_sympy("atan2 KroneckerDelta Mod", 2),
        **_of_sympy("Min Max", *ANY_ARITY),
        **_of_sympy("gamma loggamma factorial factorial2", 1, largest=(MAX_FACTORIAL,)),
        **_of_sympy("beta", 2, largest=(MAX_FACTORIAL, MAX_FACTORIAL)),
        **_of_sympy("betainc betainc_regularized", 4, largest=(MAX_FACTORIAL, MAX_FACTORIAL)),
        **_of_sympy("uppergamma lowergamma expint polylog", 2, largest=(MAX_ORDER, MAX_EXPONENT)),
        **_of_sympy("besseli besselj besselk bessely", 2, largest=(MAX_ORDER,)),
        **_of_sympy("lerchphi", 3, largest=(MAX_ORDER, MAX_ORDER, MAX_FACTORIAL)),
        "exp": ScalarFunction(limits.exponential),
        "expm1": ScalarFunction(lambda x: limits.exponential(x) - 1),
        "sqrt": ScalarFunction(lambda x: limits.power(x, sp.S.Half)),
        "cbrt": ScalarFunction(lambda x: limits.power(x, sp.Rational(1, 3))),
        "Pow": ScalarFunction(limits.power, (2,)),
        "Rational": ScalarFunction(_ratio, (1, 2)),
        "log2": ScalarFunction(lambda x: sp.log(x, 2)),
        "log10": ScalarFunction(lambda x: sp.log(x, 10)),
        "log1p": ScalarFunction(lambda x: sp.log(1 + x)),
        "Phi": ScalarFunction(lambda x: sp.erfc(-x / sp.sqrt(2)) / 2),
        "sigmoid": ScalarFunction(lambda x: 1 / (1 + limits.exponential(-x))),
        "logit": ScalarFunction(lambda p: sp.log(_ratio(p, 1 - p))),
        "softplus": ScalarFunction(lambda x: sp.log(1 + limits.exponential(x))),
        "polygamma": ScalarFunction(_polygamma, (2,), (MAX_ORDER,)),
        "digamma": ScalarFunction(lambda z: _polygamma(sp.S.Zero, z)),
        "trigamma": ScalarFunction(lambda z: _polygamma(sp.S.One, z)),
        "zeta": ScalarFunction(_zeta, (1, 2), (MAX_FACTORIAL,)),
        "binomial": ScalarFunction(_binomial, (2,)),
        "RisingFactorial": _stepped(sp.rf),
        "FallingFactorial": _stepped(sp.ff),
    }
)

ALIASES = MappingProxyType(
    {
        **{"arc" + name: "a" + name for name in _TRIGONOMETRIC.split()},
        **dict.fromkeys(("lgamma", "gammaln"), "loggamma"),
        **dict.fromkeys(("choose", "comb"), "binomial"),
        **dict.fromkeys(("rf", "poch"), "RisingFactorial"),
        "ff": "FallingFactorial",
        "ln": "log",
        "expit": "sigmoid",
        "Identity": "identity",
        "abs": "Abs",
        "sgn": "sign",
        "ceil": "ceiling",
        "min": "Min",
        "max": "Max",
        "pow": "Pow",
        "arctan2": "atan2",
        "Gamma": "gamma",
        "Beta": "beta",
        "Determinant": "det",
        "Inverse": "inv",
        "Trace": "trace",
        "tr": "trace",
        "Transpose": "transpose",
    }
)


# The other calls that take one argument, with the sample statistics of an estimator.
_OTHER_UNARY = (
    "transpose inv det logdet trace identity ones diag outer And Or Not Piecewise mean sum"
)


_OTHER_UNARY += " conj conjugate adjoint re Re im Im arg real_form"


def takes_one_argument(name: str) -> bool:
    name = ALIASES.get(name, name)
    return 1 in FUNCTIONS[name].arity if name in FUNCTIONS else name in _OTHER_UNARY.split()


def apply(name: str, args: Sequence[sp.Expr]) -> sp.Expr:
    function = FUNCTIONS[name]
    require_arity(name, len(args), function.arity)
    for arg, most in zip(args, function.largest, strict=False):
        limits.require_at_most(arg, most, f"this argument of {name}")
    try:
        return limits.require_real(function.build(*args))
    except (ArithmeticError, ValueError, TypeError) as error:
        raise Refusal(f"{name} is undefined here ({error}). Check its arguments.") from None


def require_arity(name: str, count: int, arity: tuple[int, ...]) -> None:
    if count in arity:
        return
    wanted = f"1 to {MAX_ARGUMENTS}" if arity == ANY_ARITY else " or ".join(map(str, arity))
    raise Refusal(f"{name} takes {wanted} argument{'' if arity == (1,) else 's'}, not {count}.")
