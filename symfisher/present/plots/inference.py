"""Pictures of what the information means: curvature, ellipses, and variances beside a bound."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.errors import ArgumentError
from symfisher.present.plots.canvas import axes_for, label

STANDARD_ERRORS_SHOWN = 3.5


def likelihood_curve(
    loglik: Callable[[Any], Any],
    symbol: sp.Basic,
    peak: float,
    curvature: float,
    ends: Any,
    ax: Any,
) -> Any:
    """The log-likelihood, and the parabola that has its height and curvature at the peak."""
    reach = STANDARD_ERRORS_SHOWN / np.sqrt(curvature)
    start, stop = ends or (peak - reach, peak + reach)
    grid = np.linspace(start, stop, 400)
    top, heights = loglik(np.array([peak]))[0], loglik(grid)
    ax = axes_for(ax)
    earlier = ax.get_ylim() if ax.lines else ()
    [curve] = ax.plot(grid, heights, label="log-likelihood")
    style = {"color": curve.get_color()}
    ax.plot(
        grid,
        top - curvature * (grid - peak) ** 2 / 2,
        "--",
        label=f"parabola of curvature {curvature:.3g}",
        **style,
    )
    ax.plot(peak, top, "o", label=f"maximum at {label(symbol)} = {peak:.4g}", **style)
    depth = STANDARD_ERRORS_SHOWN**2 / 2
    shown = (top - depth, top + depth / 10, *earlier)
    inside = grid[np.isfinite(heights)]
    ax.set(
        xlabel=label(symbol),
        ylabel="log-likelihood",
        xlim=(inside[0], inside[-1]),
        ylim=(min(shown), max(shown)),
    )
    ax.legend()
    ax.grid(alpha=0.3)
    return ax


def ellipses(
    centre: Any,
    covariance: Any,
    names: list[str],
    chosen: Sequence[str],
    levels: Any,
    ax: Any,
) -> Any:
    """Regions of the normal law with this covariance, for two of the `names`."""
    chosen = chosen or names
    if len(chosen) != 2 or len(set(chosen) & set(names)) != 2:
        raise ArgumentError(f"An ellipse is drawn for two of {', '.join(names)}. Name the two.")
    levels = sorted(np.atleast_1d(levels).tolist())
    if not all(isinstance(level, numbers.Real) and 0 < float(level) < 1 for level in levels):
        raise ArgumentError(f"Levels are probabilities such as 0.95, so they cannot be {levels}.")
    places = [names.index(name) for name in chosen]
    centre, covariance = np.asarray(centre)[places], np.asarray(covariance)[np.ix_(places, places)]
    if not np.isfinite(covariance).all():
        raise ArgumentError(
            "The covariance has no value at this point, which breaks its conditions."
        )
    spread = np.sqrt(covariance.diagonal())
    turn, lag = (
        np.linspace(0, 2 * np.pi, 300),
        np.arccos(np.clip(covariance[0, 1] / spread.prod(), -1, 1)),
    )
    outline = spread[:, None] * np.cos([turn, turn - lag])
    ax = axes_for(ax)
    [point] = ax.plot(*centre, "+", markersize=10)
    for rank, level in enumerate(levels):
        curve = centre[:, None] + np.sqrt(-2 * np.log1p(-level)) * outline
        ax.fill(*curve, color=point.get_color(), alpha=0.12, linewidth=0)
        ax.plot(
            *curve, ["-", "--", ":"][rank % 3], color=point.get_color(), label=f"{100 * level:g}%"
        )
    ax.set(xlabel=label(sp.Symbol(chosen[0])), ylabel=label(sp.Symbol(chosen[1])))
    ax.legend()
    ax.grid(alpha=0.3)
    return ax


def variances(
    sizes: Any, simulated: Any, errors: Any, bounds: Any, targets: Sequence[sp.Basic], ax: Any
) -> Any:
    """Simulated variances with two standard errors, and their bounds; a column for each target."""
    ax = axes_for(ax)
    for column, target in enumerate(targets):
        suffix = f" for {label(target)}" * (len(targets) > 1)
        bars = ax.errorbar(
            sizes,
            simulated[:, column],
            2 * errors[:, column],
            fmt="o",
            capsize=3,
            label=f"simulated{suffix}",
        )
        ax.plot(
            sizes,
            bounds[:, column],
            "--",
            color=bars[0].get_color(),
            label=f"Cramér-Rao bound{suffix}",
        )
    ax.set(xscale="log", yscale="log", xlabel="sample size $n$", ylabel="variance")
    ax.set_xticks(sizes, [f"{size:g}" for size in sizes])
    ax.set_xticks([], minor=True)
    ax.legend()
    ax.grid(alpha=0.3)
    return ax
