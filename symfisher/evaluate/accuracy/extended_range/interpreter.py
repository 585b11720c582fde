"""A program on Extended arrays: slower than the kernel, but with no limit on magnitudes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flint import acb, ctx

from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.precision import own_arb_precision
from symfisher.program.balls import COMPARISONS, Undefined, call_on_balls
from symfisher.program.budget import spend
from symfisher.program.constants import as_ball, as_double
from symfisher.program.functions.balls import debye_polynomial
from symfisher.program.functions.doubles import bessel, scipy
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.operations import FUNCTIONS

_ONE, _HALF = w.extended(1.0), w.extended(0.5)
_SMOOTH_AT_ZERO = ("erf", "erfc", "cosh", "acos")
_LEVELLING_OFF = ("erf", "tanh", "atan")
_LEVEL_BELOW = ("expm1", "erfc")


@own_arb_precision()
def run_extended(program: Program, inputs: Sequence[Extended], size: int) -> list[Extended]:
    """Evaluate at `size` points. A value that cannot be bounded is nan."""
    spend(len(program.floating) * (20 + size / 40))
    known: dict[int, Any] = {}
    last_use = {arg: place for place, step in program.floating for arg in step.args}
    with np.errstate(all="ignore"):
        for place, step in program.floating:
            args = [known[arg] for arg in step.args]
            known[place] = (
                inputs[step.detail] if step.op == "input" else apply_extended(step, args, size)
            )
            for arg in set(step.args).difference(program.outputs):
                if last_use[arg] == place:
                    del known[arg]
    return [known[place].filled(size) for place in program.outputs]


def apply_extended(step: Instruction, args: list[Any], size: int) -> Any:
    op = step.op
    if op in _NATIVE:
        return _NATIVE[op](*args)
    if op == "const":
        value, exact = as_double(step.detail)
        if np.isnan(value):
            return w.from_balls([as_ball(step.detail)]).take(0)
        return w.extended(value, error=0.0 if exact else ROUNDOFF)
    if op == "powi":
        return w.whole_power(args[0], step.detail)
    if op == "loop":
        return step.detail.on_arrays([arg.filled(size) for arg in args], size)
    if op == "part":
        return args[0][step.detail]
    if op in COMPARISONS:
        x = w.firm(args[0])
        return w.extended(np.where(np.isnan(x), np.nan, COMPARISONS[op](x, 0)))
    if op == "foreign" or FUNCTIONS[op].array is None:
        return pointwise(lambda balls: [call_on_balls(op, balls, step.detail)], args, 1)[0]
    return _function(op, *args)


def pointwise(
    function: Callable[[list[acb]], list[acb]], args: Sequence[Extended], count: int
) -> list[Extended]:
    """Apply a function of balls, which has `count` values, at each point."""
    parts = np.column_stack(np.broadcast_arrays(0, *(part for arg in args for part in arg)))
    # Inside an integral most arguments repeat, as they do not depend on its variable.
    _, distinct, back = np.unique(parts, axis=0, return_index=True, return_inverse=True)
    spend(100 + len(parts) + 15 * len(distinct) * (len(args) + count))
    rows = []
    with ctx.workprec(160):
        for index in distinct:
            try:
                rows.append(function([arg.take(index).ball() for arg in args]))
            except Undefined:
                rows.append([acb("nan")] * count)
        columns = [w.from_balls(column) for column in zip(*rows, strict=True)]
    return [column.take(0 if len(distinct) == 1 else back.ravel()) for column in columns]


def _in_doubles(op: str, *args: Extended) -> Extended:
    function = FUNCTIONS[op]
    assert function.array is not None
    # An argument too small for a double is known only to be that small.
    xs = tuple(np.where(arg.exponent > 1000, np.nan, arg.double) for arg in args)
    if op not in ("sin", "cos"):  # a slope says nothing of a function over a wide interval
        reach = -4 if function.is_x_near_zero or op in _SMOOTH_AT_ZERO else -np.inf
        rough = [(arg.error > 0.05) & (arg.exponent + arg.error / w.LN2 > reach) for arg in args]
        xs = tuple(np.where(bad, np.nan, x) for bad, x in zip(rough, xs, strict=True))
    value = function.array(*xs)
    radius = function.ulps * ROUNDOFF * abs(value) + function.slack
    for position, (arg, x) in enumerate(zip(args, xs, strict=True)):
        error = abs(x) * np.expm1(arg.error) + 1e-300 * (
            (arg.exponent < -990) & (arg.mantissa != 0)
        )
        if np.any(error):
            radius = radius + np.where(error == 0, 0, function.spread(value, xs, position, error))
    return w.with_radius(value, radius)


def _function(op: str, *args: Extended) -> Extended:
    x = args[-1]
    if op in _LEVELLING_OFF or op in _LEVEL_BELOW:
        capped = _capped(x, 62 if op == "atan" else 8)
        x = capped if op in _LEVELLING_OFF else w.choose(x.mantissa < 0, capped, x)
        args = (x,)
    result = _in_doubles(op, *args)
    if FUNCTIONS[op].is_x_near_zero:
        result = _where(x.exponent + x.error / w.LN2 < -60, lambda: x, result)
    if op in _FAR_OUT:
        start, form = _FAR_OUT[op]
        far = abs(x.double) > start if op in ("sinh", "cosh", "asinh") else x.double > start
        result = _where(far, lambda: form(*args), result)
    if op in ("besseli", "besselk"):
        sign, order = (1, args[0]) if op == "besseli" else (-1, w.absolute(args[0]))
        result = _where(order.double > 30, lambda: _of_high_order(sign, order, x), result)
    return result


def _where(test: Any, compute: Callable[[], Extended], otherwise: Extended) -> Extended:
    return w.choose(test, compute(), otherwise) if np.any(test) else otherwise


def _capped(x: Extended, bits: int) -> Extended:
    """The argument for a function that is constant beyond ±2**(bits - 1)."""
    huge = (x.exponent - x.error / w.LN2 > bits) & ~np.asarray(x.loose)
    return _where(huge, lambda: w.extended(np.sign(x.mantissa) * 2.0**61), x)


def _signed(size: Extended, like: Extended) -> Extended:
    return Extended(size.mantissa * np.sign(like.mantissa), *size[1:])


def _scaled(function: Callable[..., Any], ulps: float, *args: Extended) -> Extended:
    """SciPy's exponentially scaled form of a function, which varies slowly in its last argument."""
    value = function(*(arg.double for arg in args))
    order = sum(abs(arg.double) for arg in args[:-1])
    error = ulps * ROUNDOFF + (1 + order) * sum(arg.error for arg in args) * (1 + np.log1p(order))
    return w.extended(value, error=error)


def _erfc_tail(x: Extended) -> Extended:
    asymptote = w.divide(w.extended(np.pi**-0.5, error=ROUNDOFF), x)
    slow = w.choose(x.exponent > 40, asymptote, _scaled(scipy("erfcx"), 8, x))
    return w.multiply(slow, w.exp(w.negative(w.whole_power(x, 2))))


def _gamma_tail(a: Extended, x: Extended) -> Extended:
    """The upper incomplete gamma function, by a series that soon dies out if a is well below x."""

    def series(a: Any, x: Any) -> Any:
        ratios = (np.asarray(a)[..., None] - np.arange(1, 50)) / np.asarray(x)[..., None]
        return np.where(abs(a) < x / 2, 1 + np.cumprod(ratios, axis=-1).sum(axis=-1), np.nan)

    logarithm = w.subtract(w.multiply(w.subtract(a, _ONE), w.log(x)), x)
    return w.multiply(_scaled(series, 16, a, x), w.exp(logarithm))


def _bessel(
    name: str, growth: Callable[[Extended], Extended], constant: float
) -> Callable[..., Extended]:
    def far_out(order: Extended, x: Extended) -> Extended:
        slow = _scaled(bessel(name), 600, order, x)
        leading = w.divide(w.extended(constant), w.sqrt(x))
        neglected = (1 + order.double**2) / x.double
        leading = leading._replace(error=leading.error + neglected + 2 * ROUNDOFF)
        return w.multiply(w.choose(neglected < 1e-7, leading, slow), w.exp(growth(x)))

    return far_out


def _of_high_order(sign: int, order: Extended, x: Extended) -> Extended:
    """Debye's expansion of Bessel's I, or for the sign -1 of K."""
    root = w.sqrt(w.add(w.whole_power(order, 2), w.whole_power(x, 2)))
    share, step = w.divide(order, root), sign / order.double
    polynomials = (np.array(debye_polynomial(k).coeffs()[::-1], float) for k in range(12))
    total = sum(np.polyval(p, share.double) * step**k for k, p in enumerate(polynomials))
    exponent = w.add(root, w.multiply(order, w.log(w.divide(x, w.add(order, root)))))
    slow = w.extended(total / np.sqrt(2 * np.pi**sign), error=16 * ROUNDOFF + share.error)
    growth = w.exp(exponent if sign > 0 else w.negative(exponent))
    return w.multiply(w.divide(slow, w.sqrt(root)), growth)


def _half_exp(x: Extended) -> Extended:
    return w.multiply(_HALF, w.exp(w.absolute(x)))


_FAR_OUT: dict[str, tuple[float, Callable[..., Extended]]] = {
    "expm1": (40, w.exp),
    "log1p": (1e20, w.log),
    "sinh": (40, lambda x: _signed(_half_exp(x), x)),
    "cosh": (40, _half_exp),
    "asinh": (1e20, lambda x: _signed(w.log(w.divide(w.absolute(x), _HALF)), x)),
    "gamma": (160, lambda x: w.exp(_function("loggamma", x))),
    "loggamma": (1e20, lambda x: w.multiply(x, w.subtract(w.log(x), _ONE))),
    "digamma": (1e20, w.log),
    "trigamma": (1e20, lambda x: w.divide(_ONE, x)),
    "erfc": (1, _erfc_tail),
    "uppergamma": (99, _gamma_tail),
    "lowergamma": (99, lambda a, x: w.subtract(_function("gamma", a), _gamma_tail(a, x))),
    "besseli": (300, _bessel("ive", lambda x: x, (2 * np.pi) ** -0.5)),
    "besselk": (300, _bessel("kve", w.negative, (np.pi / 2) ** 0.5)),
}


def _select(test: Extended, yes: Extended, no: Extended) -> Extended:
    chosen = w.choose(test.mantissa == 0, no, yes)
    return chosen._replace(mantissa=chosen.mantissa + 0 * test.mantissa)


def _logic(decisive: int) -> Callable[[Extended, Extended], Extended]:
    def combine(a: Extended, b: Extended) -> Extended:
        x, y = a.double, b.double
        return w.extended(np.where((x == decisive) | (y == decisive), decisive, x * y))

    return combine


_NATIVE: dict[str, Callable[..., Extended]] = {
    "add": w.add,
    "sub": w.subtract,
    "mul": w.multiply,
    "div": w.divide,
    "neg": w.negative,
    "abs": w.absolute,
    "same": lambda x: x,
    "sqrt": w.sqrt,
    "pow": w.power,
    "exp": w.exp,
    "log": w.log,
    "select": _select,
    "both": _logic(0),
    "either": _logic(1),
}
