"""Values of text in ball arithmetic, and integrals and sums of them. Nothing here is symfisher's.

A result is inf where it diverges, and nan where it could not be settled.
"""

import math
import re
from functools import cache
from itertools import count

import numpy as np
from flint import arb, arb_mat, ctx

NAME = re.compile(r"\b[A-Za-z]\w*\b(?!\()")
FAR = 1400  # The largest logarithm of a distance at which an integrand is evaluated.
HUGE = 1e60

FUNCTIONS = {
    **{
        name: getattr(arb, name)
        for name in ("exp", "log", "sqrt", "sin", "cos", "sinh", "cosh", "tanh", "atan", "erf")
    },
    "Abs": abs,
    "Gamma": arb.gamma,
    "loggamma": arb.lgamma,
    "lowergamma": lambda a, x: x.gamma_lower(a),
    "factorial": lambda n: (n + 1).gamma(),
    "Beta": lambda a, b: a.gamma() * b.gamma() / (a + b).gamma(),
    "binomial": lambda n, k: (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma(),
    "besseli": lambda order, x: x.bessel_i(order),
    "KroneckerDelta": lambda i, j: arb(int(i == j)),
    "by_sign": lambda x, positive, negative: positive if x > 0 else negative,
    "matrix": arb_mat,
    "inv": arb_mat.inv,
    "trace": arb_mat.trace,
    "logdet": lambda m: m.det().log(),
    "arb": arb,
    "_oo": arb("inf"),
}


def substituted(text, **values):
    """The text with each of these names replaced by another text, in brackets."""
    return NAME.sub(lambda m: f"({values[m[0]]})" if m[0] in values else m[0], text)


@cache
def _code(text):
    python = NAME.sub(r"_\g<0>", text).replace("^", "**").replace("_pi", "arb.pi()")
    return compile(re.sub(r"\b\d+\b", r"arb(\g<0>)", python), text, "eval")


def value(text, point, **more):
    return eval(_code(text), FUNCTIONS, {f"_{k}": arb(v) for k, v in (point | more).items()})


def slopes(text, point, names, bits=60):
    """The value and its gradient, at a precision that leaves them 50 bits; None if none does."""
    precision = bits + 128
    while precision < 12_000:
        with ctx.workprec(precision):
            at = {k: v() if callable(v) else v for k, v in point.items()}
            centre, step = value(text, at), arb(2) ** -bits
            if centre.is_finite() and centre.abs_upper() < arb(2) ** -20_000:
                centre = arb(0)
            if centre.is_finite() and centre.rel_accuracy_bits() > bits + 50:
                moved = [value(text, at, **{name: at[name] + step}) for name in names]
                return centre, [(other - centre) / step for other in moved]
        precision *= 3
    return None


def gradient(text, point, names):
    """The value and its gradient in doubles, for a text that does not cancel much."""
    with ctx.workprec(400):
        step = arb(2) ** -100
        moved = [value(text, point, **{name: point[name] + step}) for name in names]
        centre = value(text, point)
        return np.array([float(centre), *(float((other - centre) / step) for other in moved)])


def hessian(text, point, names):
    with ctx.workprec(500):
        step = arb(2) ** -100

        def at(*moved):
            return value(text, point | {n: point[n] + moved.count(n) * step for n in moved})

        rows = [[(at(a, b) - at(a) - at(b) + at()) / step**2 for a in names] for b in names]
        return np.array([[float(entry) for entry in row] for row in rows])


def _position(u, low, high):
    """The point of an interval at u, which is like a logarithm near each end, and its slope."""
    u = arb(u)
    if low is None and high is None:
        return u.sinh(), u.cosh()
    if low is None or high is None:
        return (low() + u.exp() if high is None else high() - u.exp()), u.exp()
    width = high() - low()
    return low() + width / (1 + (-u).exp()), width / (2 + 2 * u.cosh())


def _trapezoid(term, step, size):
    """One sum over u = 2 sinh t, outwards from 0, and the sum of its absolute values."""
    total, scale = np.zeros(size), np.zeros(size)
    for side in (1, -1):
        last = before = np.full(size, np.nan)
        for j in count(side < 0):
            u, weight = 2 * math.sinh(side * j * step), 2 * math.cosh(j * step) * step
            found = term(u) if abs(u) < FAR else None
            if found is None:
                grows = (last >= before * (1 - 1e-9)) & (abs(u) >= FAR)
                is_open = np.isfinite(total) & ~(last * weight <= 1e-11 * scale)
                total[is_open] = np.where(grows, np.inf, np.nan)[is_open]
                break
            before, last = last, abs(found)
            total, scale = total + weight * found, scale + weight * last
            total[scale > HUGE] = np.inf
            is_over = (np.maximum(last, before / 1e6) * weight <= 1e-15 * scale) & (last <= before)
            if scale[0] > 0 and (is_over | ~np.isfinite(total)).all():
                break
    return total, scale


def integral(integrand, low, high, size):
    """The integral of a list of `size` balls, of which the first is a density.

    An end is a function that gives it at the precision in force, or None if it is infinite. The
    integrand is handed such a function for the point, and the logarithmic distance from the end.
    """

    @cache
    def term(u):
        found = integrand(lambda: _position(u, low, high)[0], abs(u))
        slope = _position(u, low, high)[1]
        return found and np.array([float(entry * slope) for entry in found])

    previous = np.full(size, np.nan)
    for level in range(2, 8):
        total, scale = _trapezoid(term, 2.0**-level, size)
        is_settled = (abs(total - previous) <= 1e-8 * scale) | np.isinf(total) & np.isinf(previous)
        if is_settled.all():
            break
        previous = total
    return np.where(is_settled, total, np.nan)


def series(summand, low, high, size):
    """The same for a sum over integers, whose ends are numbers."""
    total, scale = np.zeros(size), np.zeros(size)
    for x in range(int(low), int(low) + 3000):
        if x > high:
            return total
        found = summand(x, 0)
        if found is None:
            break
        terms = np.array([float(entry) for entry in found])
        total, scale = total + terms, scale + abs(terms)
        if x > low + 20 and (abs(terms) <= 1e-16 * scale).all():
            return total
    return np.full(size, np.nan)
