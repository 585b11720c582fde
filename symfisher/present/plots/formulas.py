"""A formula against one symbol, as curves, or against two, as contours."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.scalar.probe import value_at
from symfisher.algebra.scalar.writing import length
from symfisher.errors import ArgumentError
from symfisher.evaluate.arguments import keyword_for
from symfisher.precision import own_arb_precision
from symfisher.present.layout import distinct_entries
from symfisher.present.plots.canvas import assignments, axes_for, label
from symfisher.present.wording import preposition
from symfisher.result import Result

POINTS = {1: 400, 2: 90}
DEFAULT_REACH = 5
LONGEST_LABEL = 14
LOGARITHMIC_BEYOND = 60


def plot_formula(
    result: Result, function: Callable[..., Any], values: dict[str, Any], entry: Any, ax: Any
) -> Any:
    """A tuple in `values` is a range to sweep, and so is a needed symbol that has no value."""
    symbols = {keyword_for(getattr(s, "base", s).name): s for s in result.domain.symbols}
    values = {keyword_for(name): value for name, value in values.items()}
    required = [
        n for n, p in inspect.signature(function).parameters.items() if p.default is p.empty
    ]
    swept = [
        name
        for name in dict.fromkeys([*values, *required])
        if isinstance(values.get(name, ()), tuple)
    ]
    if unknown := set(values) - set(symbols):
        raise ArgumentError(f"There is no symbol {min(unknown)}. There are {', '.join(symbols)}.")
    if len(swept) not in POINTS or not all(symbols[name].is_Symbol for name in swept):
        raise ArgumentError(
            f"A plot is against one or two scalar symbols, not {', '.join(swept) or 'none'}. "
            "Give each of those a range, as in k=(0.5, 3), and the others a value."
        )
    fixed = {name: value for name, value in values.items() if name not in swept}
    grids = {n: _grid(symbols[n], values.get(n), result, fixed, POINTS[len(swept)]) for n in swept}
    ax = axes_for(ax)
    cells = _cells(result, entry)
    shown = {symbols[n]: v for n, v in fixed.items() if isinstance(v, numbers.Real)}
    ax.set(xlabel=label(symbols[swept[0]]), title=assignments(shown))
    if len(swept) == 2:
        ax.set_ylabel(label(symbols[swept[1]]))
        _contours(ax, function, grids, fixed, cells, _quantity(result))
    else:
        ax.set_ylabel(_quantity(result))
        _curves(ax, function, grids, fixed, cells, symbols, swept[0] in values)
    return ax


def _quantity(result: Result) -> str:
    about = result.about
    if about.of is None or about.of.is_Matrix or length(about.of) > LONGEST_LABEL:
        return about.title
    return f"{about.title} {preposition(about)} {label(about.of)}"


def _cells(result: Result, entry: Any) -> dict[str, tuple[int, ...]]:
    """The legend and the place of each entry to be drawn."""
    matrix, axes = result.expr, result.about.axes
    if not matrix.is_Matrix:
        return {"": ()}
    if not isinstance(matrix, sp.MatrixBase):
        raise ArgumentError("A matrix of symbolic size cannot be drawn. Plot one entry() of it.")
    names = list(axes) if len(axes) == matrix.rows else list(map(sp.Integer, range(matrix.rows)))
    places = [place for place, _ in distinct_entries(matrix)]
    if entry is not None:
        wanted = list(entry) if isinstance(entry, tuple | list) else [entry] * len(places[0])
        known = {str(key): i for keys in (names, range(matrix.rows)) for i, key in enumerate(keys)}
        if len(wanted) != len(places[0]) or not all(str(part) in known for part in wanted):
            raise ArgumentError(
                f"entry= takes names among {', '.join(map(str, names))}, not {entry}."
            )
        places = [tuple(known[str(part)] for part in wanted)]
    kept = [place for place in places if matrix[place if place[1:] else place[0]] != 0] or places
    return {", ".join(label(names[i]) for i in place): place for place in kept}


@own_arb_precision()
def _grid(symbol: sp.Symbol, ends: Any, result: Result, fixed: dict[str, Any], count: int) -> Any:
    """The given range, or the symbol's own, a little short of its open ends."""
    if ends is None:
        variable = result.valid_domain.variable(symbol)
        point = {
            s: sp.Float(fixed[keyword_for(s.name)])
            for s in result.domain.symbols
            if isinstance(fixed.get(keyword_for(s.name)), numbers.Real)
        }
        lower, upper = (value_at(end, point) for end in (variable.lower, variable.upper))
        reach = DEFAULT_REACH * (6 if symbol.is_integer else 1)
        if not np.isfinite(lower):
            lower = upper - reach if np.isfinite(upper) else -reach
            upper = upper if np.isfinite(upper) else reach
        upper = upper if np.isfinite(upper) else lower + reach
        margin = 0 if symbol.is_integer else (upper - lower) / 50
        ends = (lower + margin, upper - margin)
    if len(ends) != 2 or not all(
        isinstance(end, numbers.Real) and np.isfinite(float(end)) for end in ends
    ):
        raise ArgumentError(
            f"The range of {symbol} is two finite numbers, as in (0.5, 3), not {ends}."
        )
    grid = np.linspace(float(ends[0]), float(ends[1]), count)
    return np.unique(grid.round()) if symbol.is_integer else grid


def _curves(
    ax: Any,
    function: Callable[..., Any],
    grids: dict[str, Any],
    fixed: dict[str, Any],
    cells: dict[str, tuple[int, ...]],
    symbols: dict[str, sp.Basic],
    range_was_given: bool,
) -> None:
    """A list of values for a scalar symbol draws a curve for each."""
    [(name, grid)] = grids.items()
    lists = {n: v for n, v in fixed.items() if isinstance(v, list) and symbols[n].is_Symbol}
    heights = []
    for choice in product(*lists.values()):
        chosen = dict(zip(lists, choice, strict=True))
        at = fixed | chosen
        nodes = grid if range_was_given else _where_defined(partial(function, **at), name, grid)
        found = function(**at, **{name: nodes})
        for legend, place in cells.items():
            words = [legend, assignments({symbols[n]: value for n, value in chosen.items()})]
            heights.append(found[(..., *place)])
            ax.plot(
                nodes,
                heights[-1],
                ".-" if symbols[name].is_integer else "-",
                label="; ".join(filter(None, words)),
            )
    drawn = _finite(np.concatenate(heights))
    if drawn.min() > 0 and drawn.max() > LOGARITHMIC_BEYOND * np.median(drawn):
        ax.set_yscale("log")
    if len(heights) > 1 or next(iter(cells)):
        ax.legend()
    ax.grid(alpha=0.3)


def _where_defined(function: Callable[..., Any], name: str, grid: Any) -> Any:
    """Conditions that are no limits, such as a matrix's being definite, may leave a small part."""

    def defined(nodes: Any) -> Any:
        return nodes[np.isfinite(function(**{name: nodes})).reshape(len(nodes), -1).all(axis=1)]

    inside = defined(grid)
    if not 0 < len(inside) < len(grid) or (grid == grid.round()).all():
        return grid
    step = grid[1] - grid[0]
    kept = defined(np.linspace(inside[0] - len(grid) * step / 40, inside[-1] + step, len(grid)))
    return kept[2:-2] if len(kept) > 10 else grid


def _finite(heights: Any) -> Any:
    if not np.isfinite(heights).any():
        raise ArgumentError("The formula has no value in this range. See its conditions.")
    return heights[np.isfinite(heights)]


def _contours(
    ax: Any,
    function: Callable[..., Any],
    grids: dict[str, Any],
    fixed: dict[str, Any],
    cells: dict[str, tuple[int, ...]],
    quantity: str,
) -> None:
    """The bands have about equal areas, so that a pole does not take all the colours."""
    from matplotlib.colors import BoundaryNorm

    (legend, place), *others = cells.items()
    if others:
        raise ArgumentError(
            'Against two symbols one entry can be drawn. Choose it, as in entry=("k", "lam").'
        )
    mesh = np.meshgrid(*grids.values())
    heights = function(**fixed, **dict(zip(grids, mesh, strict=True)))[(..., *place)]
    inner = np.quantile(_finite(heights), np.linspace(0, 1, 15)[1:-1])
    levels = np.unique([float(f"{level:.2g}") for level in inner])
    style = (
        {"levels": levels, "norm": BoundaryNorm(levels, 256, extend="both"), "extend": "both"}
        if len(levels) > 2
        else {}
    )
    filled = ax.contourf(*mesh, heights, **style)
    title = f"{quantity} ({legend})" if legend else quantity
    ax.figure.colorbar(filled, ax=ax, format="%g", label=title)
