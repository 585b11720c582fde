"""Data over several finite indices: an array with an axis for each, or a table that names them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.sequences import size_of
from symfisher.declare import Scope
from symfisher.derive.indexed.regions import is_finite_design
from symfisher.errors import DataError, NoClosedFormError
from symfisher.fit.arrays import Array
from symfisher.fit.data import DataTable, as_array
from symfisher.fit.draws.base import Generator, require_room
from symfisher.model.fitting.base import Draws, Record
from symfisher.model.fitting.records import draws_of, records_of
from symfisher.model.sources.base import Source


def records(
    one: Source, scope: Scope, data: Any, given: Mapping[str, Any], weights: Any, event: Any
) -> list[Record]:
    """A table may leave cells out, and needs the sizes. Replicates lie along a first axis."""
    axes = _axes(scope)
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        return records_of(one, data, given, weights, event)
    array = as_array(data, "The data")
    extra = len(scope.support.symbols) > 1 and array.dtype.kind != "c"
    shape = array.shape[: array.ndim - extra]
    if len(shape) - len(axes) not in (0, 1) or not array.size:
        names = ", ".join(v.symbol.name for v in axes)
        raise DataError(
            f"The data need an axis for each of {names}, after one for any replicates, but have "
            f"the shape {array.shape}. Or pass a table with a column for each index."
        )
    known = _with_sizes(axes, shape[-len(axes) :], given)
    columns = {name: _flat(x, shape) for name, x in _cells(scope, known).items()}
    weights, event = (
        x if x is None else _flat(as_array(x, "weights"), shape) for x in (weights, event)
    )
    return records_of(
        one, array.reshape(-1, *array.shape[len(shape) :]), known | columns, weights, event
    )


def draws(one: Source, scope: Scope, at: Mapping[str, Any]) -> Draws:
    for shape in (np.shape(at.get(s.name, 0)) for s in scope.sequences):
        at = _with_sizes([scope.index], shape, at) if shape and scope.index else at
    cells = _cells(scope, at)
    shape = np.broadcast_shapes(*(x.shape for x in cells.values()))
    rows = draws_of(one, {**at, **{name: _flat(x, shape) for name, x in cells.items()}})

    def images(n: int, count: int, rng: Generator) -> Any:
        found = np.asarray(rows(n, count, rng))
        return found.reshape(count, n, *shape, *found.shape[3:])

    return images


def _axes(scope: Scope) -> list[Variable]:
    """The indices, in the order of their declaration."""
    axes = [*filter(None, [scope.index]), *scope.indices]
    if not is_finite_design(axes):
        raise NoClosedFormError(
            "Infinitely many observations can be neither fitted nor drawn. End the index, as in "
            'index="i in 0..N-1".'
        )
    return sorted(axes, key=lambda axis: scope.axes.index(axis.symbol.name))


def _flat(column: Array, shape: tuple[int, ...]) -> Array:
    try:
        return np.broadcast_to(column, shape).ravel()
    except ValueError:
        raise DataError(f"An array of shape {column.shape} does not fit data of {shape}.") from None


def _with_sizes(
    axes: list[Variable], shape: tuple[int, ...], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The known values, with the sizes that the shape of the data implies."""
    known = dict(given)
    for axis, length in zip(axes, shape, strict=True):
        missing = [s for s in size_of(axis).free_symbols if s.name not in known]
        excess = sp.expand(_at(size_of(axis), known, missing[:1]) - length)
        if missing and excess.diff(missing[0]).is_Number:
            size = -excess.xreplace({missing[0]: 0}) / excess.diff(missing[0])
            known[missing[0].name], excess = int(size), size - int(size)
        if excess != 0:
            raise DataError(
                f"The index {axis.symbol} runs from {axis.lower} to {axis.upper}, which does not "
                f"match the {length} entries along its axis of the data."
            )
    return known


def _at(expr: sp.Expr, values: Mapping[str, Any], kept: Any = ()) -> sp.Expr:
    table = DataTable(dict(values), 1, "the known values")
    return expr.xreplace({s: sp.Integer(table.column(s.name)) for s in expr.free_symbols - {*kept}})


def _cells(scope: Scope, values: Mapping[str, Any]) -> dict[str, Array]:
    """The values of each index and each sequence, along their own axis."""
    axes = _axes(scope)
    if any(sp.Tuple(v.lower, v.upper).has(*(w.symbol for w in axes)) for v in axes):
        raise NoClosedFormError(
            "One index ends at another, so the data make no array. To fit them, pass a table with "
            "a column for each index."
        )
    ends = [(int(_at(v.lower, values)), int(_at(v.upper, values)) + 1) for v in axes]
    require_room(math.prod(stop - start for start, stop in ends), "The indices")
    grids = np.ix_(*(np.arange(*pair) for pair in ends))
    found = {v.symbol.name: grid for v, grid in zip(axes, grids, strict=True)}
    for name in (s.name for s in scope.sequences):
        assert scope.index is not None
        along = found[scope.index.symbol.name]
        column = DataTable(dict(values), along.size, "the known values").column(name)
        found[name] = np.broadcast_to(column, along.size).reshape(along.shape)
    return found
