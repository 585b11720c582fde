"""The sensitivity function of a design, which touches its limit at the design's points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.present.plots.canvas import axes_for, label

_CROWDED = 0.02  # points that are closer than this share of the range call for a log scale


def sensitivity(
    symbols: Sequence[sp.Basic],
    axes: Sequence[Any],
    heights: Any,
    level: float,
    points: Any,
    weights: Any,
    ax: Any,
) -> Any:
    """`heights` are over the product of one or two `axes`. The area of a point is its weight."""
    ax = axes_for(ax)
    marks = {"s": 20 + 250 * weights, "color": "C3", "zorder": 3, "clip_on": False}
    for side, symbol, values, own in zip("xy", symbols, axes, points.T, strict=False):
        getattr(ax, f"set_{side}label")(label(symbol))
        positive = own[own > 0]
        if values[0] >= 0 and len(positive) and positive.min() < _CROWDED * values[-1]:
            linear = {"linthresh": 10 ** np.floor(np.log10(positive.min()) - 0.5), "linscale": 0.5}
            scale, options = ("log", {}) if values[0] > 0 else ("symlog", linear)
            getattr(ax, f"set_{side}scale")(scale, **options)
    if len(axes) == 1:
        ax.plot(axes[0], heights, ".-" if symbols[0].is_integer else "-", label="sensitivity")
        ax.axhline(level, color="0.4", linestyle="--", linewidth=1, label=f"limit {level:.4g}")
        ax.scatter(points[:, 0], np.full(len(points), level), label="design", **marks)
        ax.set(ylabel="sensitivity", xlim=axes[0][[0, -1]], ylim=(0, 1.1 * level))
        ax.legend()
        ax.grid(alpha=0.3)
        return ax
    shown = np.minimum(heights.T, level)
    levels = np.linspace(min(np.floor(4 * shown.min() / level), 3) * level / 4, level, 13)
    if any(symbol.is_integer or len(x) == 1 for symbol, x in zip(symbols, axes, strict=True)):
        colours = ax.pcolormesh(*axes, shown, shading="nearest", vmin=levels[0], vmax=level)
    else:
        colours = ax.contourf(*axes, shown, levels=levels)
    ax.figure.colorbar(colours, ax=ax, label="sensitivity", format="%.3g")
    ax.scatter(*points.T, edgecolor="white", **marks)
    return ax
