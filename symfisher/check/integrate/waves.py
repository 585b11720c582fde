"""Integrals over the whole line of waves that fade only like a power, such as a sinc pulse."""

from __future__ import annotations

import numpy as np
from flint import arb

from symfisher.check.effort import Effort, Unresolved, widened
from symfisher.check.integrate.line import Curve

_WINDOWS, _REACH, _ROUNDS = 9, 6, 14


def under_windows(curve: Curve, effort: Effort) -> list[arb]:
    """A wide Gaussian window removes the waves, and leaves a series in one over its width.

    That is extrapolated to 0. The trapezoid rule is exact once it resolves the fastest wave.
    """
    step, width, known = 1.0, 4.0, dict[float, list[arb]]()

    def estimate(step: float, width: float) -> np.ndarray:
        count = round(_REACH * 2 * width / step)
        places = [k * step + 0.0371 for k in range(-count, count + 1)]
        known.update((x, curve(arb(x))) for x in places if x not in known)
        effort.budget.spend(len(places) * len(known[places[0]]))
        values = np.array([known[x] for x in places], dtype=float)
        inverses = (3 + np.cos(np.linspace(0, np.pi, _WINDOWS))) / (4 * width)
        windows = np.exp(-(np.outer(inverses, places) ** 2))
        fitted = np.polynomial.polynomial.polyfit(inverses * width, windows @ values, _WINDOWS - 1)
        return step * np.array([fitted[0], abs(values).sum(axis=0)])

    tolerance = 2.0**-effort.bits
    for _ in range(_ROUNDS if tolerance > 1e-12 else 0):
        totals, sizes = estimate(step, width)
        if not (abs(estimate(step / 2, width)[0] - totals) <= tolerance * sizes).all():
            step /= 2
        elif not (abs(estimate(step, 2 * width)[0] - totals) <= tolerance * sizes).all():
            width *= 2
        elif sizes.any():
            return [
                widened(arb(x), arb(2 * tolerance * s)) for x, s in zip(totals, sizes, strict=True)
            ]
    raise Unresolved("the waves did not average out")
