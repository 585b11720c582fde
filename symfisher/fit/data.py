"""Users' data as checked columns of doubles."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.algebra.domain import Domain
from symfisher.declare import names
from symfisher.errors import DataError
from symfisher.evaluate.arguments import with_parts
from symfisher.fit.arrays import Array, Values, value_of

_SAMPLED_CELLS = 1000  # printing a whole column would cost more than its fit


@dataclass(frozen=True)
class Rows:
    """A column or one number for each known symbol, and what is known of each row.

    A vector or a matrix has its own two axes last. `labels` are the rows' names in the user's
    table, and `row_word` is what it calls a row.
    """

    columns: Values
    weights: Array
    observed: Array
    labels: Array
    row_word: str = "row"

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def varying(self) -> list[sp.Basic]:
        return [symbol for symbol, column in self.columns.items() if column.ndim % 2]

    @property
    def steady(self) -> Values:
        return {symbol: column for symbol, column in self.columns.items() if not column.ndim % 2}

    @property
    def is_constant(self) -> bool:
        columns = (*(self.columns[symbol] for symbol in self.varying), self.observed)
        return all((column == column[0]).all() for column in columns)

    def take(self, rows: Array) -> Rows:
        columns = self.columns | {symbol: self.columns[symbol][rows] for symbol in self.varying}
        parts = self.weights[rows], self.observed[rows], self.labels[rows]
        return Rows(columns, *parts, self.row_word)

    def thinned(self, size: int) -> Rows:
        """About `size` random rows, with the extremes of each column, which limit the support."""
        if len(self) <= size:
            return self
        scalars = [column for column in self.columns.values() if column.ndim == 1]
        ends = [pick(column) for column in scalars for pick in (np.argmin, np.argmax)]
        chosen = np.random.default_rng(0).choice(len(self), size, replace=False, shuffle=False)
        return self.take(np.union1d(chosen, np.array(ends, int)))

    def row(self, position: int) -> str:
        return f"{self.row_word} {self.labels[position]}"

    def values_in(self, position: int, symbols: Collection[sp.Basic]) -> str:
        """Such as "x = 3, n = 10"."""
        return ", ".join(
            f"{symbol} = {column[position] if column.ndim else column:.12g}"
            for symbol, column in self.columns.items()
            if symbol in symbols and not symbol.is_Matrix
        )


@np.errstate(all="ignore")
def rounded_like(column: Array, values: Array) -> Array:
    """The values rounded to singles, if the column of doubles once held singles.

    Singles are known by their digits, since a list or a file forgets their type.
    """
    singles, head = column.astype(np.float32), np.ravel(column)[:_SAMPLED_CELLS]
    was_text = np.all(head == head.astype(np.float32).astype(str).astype(float))
    was_single = (was_text or np.all(column == singles)) and np.any(column * 256 % 1)
    return np.asarray(values, np.float32).astype(float) if was_single else values


class FromFile(dict[str, Any]):
    """Columns whose rows are named by their lines, as a data frame names them by its index."""

    index: list[int]


@dataclass(frozen=True)
class DataTable:
    """Named columns of `size` rows, as the user gave them. `source` says where, for messages."""

    entries: dict[str, Any]
    size: int
    source: str = "the data"
    row_word: str = "row"
    _index: Any = None
    may_be_infinite: str = ""  # the name of a lifetime that may never end

    @staticmethod
    def of(
        data: Any, observations: Sequence[sp.Basic], given: Any, others: Collection[str]
    ) -> DataTable:
        """From an array of the observations, a mapping, a data frame or a structured array.

        Its size is still to be set. `others` name the columns that are no part of an observation.
        """
        entries, stem = _by_name(data, observations, others), complex_name(observations)
        if stem in entries and observations[0].name not in entries:
            whole = as_array(entries.pop(stem), stem)
            entries |= {observations[0].name: whole.real, observations[1].name: whole.imag}
        table, known = DataTable(entries, 0), named(given, "given")
        if twice := [name for name in known if table.has(name)]:
            raise DataError(f"{twice[0]} is in both the data and given=. Keep one.")
        index = getattr(data, "index", getattr(table._entry(observations[0].name), "index", None))
        table = DataTable(table.entries | known, 0, _index=None if callable(index) else index)
        return replace(table, row_word="line") if isinstance(data, FromFile) else table

    def of_size(self, size: int) -> DataTable:
        """The index of a data frame names no rows if it runs along one long observation."""
        is_fitting = self._index is not None and len(self._index) == size
        return replace(self, size=size, _index=self._index if is_fitting else None)

    @property
    def labels(self) -> Array:
        return np.arange(self.size) if self._index is None else np.asarray(self._index)

    def has(self, name: str) -> bool:
        return names.find(name, self.entries) is not None

    def _entry(self, name: str) -> Any:
        if (key := names.find(name, self.entries)) is None:
            present = f", only for {', '.join(self.entries)}" if self.entries else ""
            raise DataError(
                f"There is no value for {name} in {self.source}{present}. "
                f'Pass it by name, as in {{"{name}": ...}}.'
            )
        return self.entries[key]

    def column(self, name: str, values: Any = None) -> Array:
        """The doubles in the column of this name, or in `values`: one, or one for each row."""
        if (doubles := self.numbers(name, values)).shape not in ((), (self.size,)):
            raise DataError(
                f"{name} has the shape {doubles.shape}, but there are {self.size} rows. "
                "Give a value for each row, or a single number."
            )
        return doubles

    def numbers(self, name: str, values: Any = None) -> Array:
        """The same in any shape."""
        values = self._entry(name) if values is None else values
        array = as_array(values, name)
        if array.dtype.kind in "Mm":
            raise DataError(f"{name} holds dates or durations. Convert them to numbers of a unit.")
        if array.ndim and self._is_reordered(getattr(values, "index", None)):
            raise DataError(f"{name} has its rows in another order than the data. Sort them alike.")
        if array.dtype.kind not in "biuf":
            for position, cell in enumerate(array.ravel().tolist()):
                is_real = isinstance(cell, numbers.Real | Decimal | np.bool_ | sp.NumberSymbol)
                if not is_real or (isinstance(cell, int) and abs(cell) > sys.float_info.max):
                    raise self._bad_cell(name, array, position, cell)
        doubles = np.asarray(array, float, order="C")
        finite = doubles > -np.inf if name == self.may_be_infinite else np.isfinite(doubles)
        if not finite.all():
            position = int(np.argmin(finite))
            raise self._bad_cell(name, array, position, float(doubles.flat[position]))
        return doubles[()]

    def rounded_like(self, name: str, values: Array) -> Array:
        """The doubles as they would be after storage in the number type of this column."""
        if not self.has(name):
            return values
        stored = as_array(self._entry(name), name)
        if stored.dtype.kind in "fV" and stored.dtype.itemsize < 8:
            return np.asarray(values).astype(stored.dtype).astype(float)
        return rounded_like(self.column(name), values)

    def _is_reordered(self, index: Any) -> bool:
        """Rows are matched by position, where pandas would match them by label."""
        if self._index is None or not hasattr(index, "equals") or index.equals(self._index):
            return False
        return list(index) != list(self._index) and set(index) == set(self._index)

    def _bad_cell(self, name: str, array: Array, position: int, cell: object) -> DataError:
        place = ""
        if array.ndim:
            label = self.of_size(len(array)).labels[position // np.size(array[0])]
            place = f" in {self.row_word} {label}"
        if str(cell).strip() in ("", "None", "nan", "<NA>", "NaT"):
            return DataError(f"{name} is missing{place}. Fill it in, or drop that row.")
        return DataError(f"{name} is {cell!r}{place}, which is not a finite real number.")


def named(values: Any, what: str) -> dict[str, Any]:
    """A mapping whose keys are names or symbols, by name."""
    if values is not None and not isinstance(values, Mapping):
        raise DataError(f'{what}= takes numbers by name, as in {what}={{"a": 2}}.')
    return {str(getattr(key, "name", key)): value for key, value in (values or {}).items()}


def by_symbol(values: Any, symbols: Sequence[sp.Basic], what: str) -> dict[sp.Basic, Any]:
    """The values of `what`=, whose keys must each name another of these symbols."""
    declared, found = {symbol.name: symbol for symbol in symbols}, {}
    for key, value in with_parts(named(values, what), declared):
        if (name := names.find(key, declared)) is None:
            raise DataError(
                f"{what}= has a value for {key}, but the model has only {', '.join(declared)}."
                f"{names.suggestion(key, declared)}"
            )
        if declared[name] in found:
            raise DataError(f"{what}= has two values for {name}. Keep one.")
        found[declared[name]] = value
    return found


def only(values: Mapping[str, Any], symbols: Collection[sp.Basic]) -> dict[str, Any]:
    """The values that belong to these symbols."""
    declared = [symbol.name for symbol in symbols]
    return {key: value for key, value in values.items() if names.find(key, declared)}


def complex_name(observations: Sequence[sp.Basic]) -> str | None:
    """It is y if the observations are y_re and y_im, which come and go as one complex array."""
    stem = observations[0].name.removesuffix("_re")
    return stem if [x.name for x in observations] == [f"{stem}_re", f"{stem}_im"] else None


def _by_name(
    data: Any, observations: Sequence[sp.Basic], others: Collection[str]
) -> dict[str, Any]:
    listed, stem = [symbol.name for symbol in observations], complex_name(observations)
    name, has_axes = stem or listed[0], any(symbol.is_Matrix for symbol in observations)
    if isinstance(data, Mapping):
        return named(data, "data")
    keys = getattr(data, "columns", getattr(getattr(data, "dtype", None), "names", None))
    if keys is not None:
        entries = {str(key): data[key] for key in keys}
        parts = [column for key, column in entries.items() if key not in others]
        is_spread = has_axes and parts and not {name, *listed} & set(entries)
        return entries | ({name: np.column_stack(parts)} if is_spread else {})
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise DataError("The data must be numbers, not a file name. `symfisher fit` reads files.")
    if has_axes and listed[1:] and not stem:
        if isinstance(data, tuple | list) and len(data) == len(listed):
            return dict(zip(listed, data, strict=True))
        raise DataError(f"The data need an array for each of {', '.join(listed)}, by name.")
    array = as_array(data, "The data")
    if array.dtype.kind == "c" or has_axes:
        return {name: array}
    if array.ndim == 2 and array.shape[1] == len(listed):
        return dict(zip(listed, array.T, strict=True))
    if len(listed) > 1:
        raise DataError(
            f"The data need a column for each of {', '.join(listed)}, but have the shape "
            f"{array.shape}."
        )
    return {name: array}


def as_array(values: Any, name: str) -> Array:
    if isinstance(values, sp.MatrixExpr) and not values.free_symbols:
        values = values.as_explicit()
    if np.ma.isMaskedArray(values):
        values = values if values.dtype.kind in "biufc" else values.astype(object)
        return np.where(np.ma.getmaskarray(values), np.nan, values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{name} must be a flat list, or rows of equal length.") from None
    # NumPy turns a list into text if one entry is text, which would hide the entry.
    return np.asarray(values, object) if array.dtype.kind in "US" else array


def read_data(table: DataTable, columns: Values, weights: Any, event: Any) -> Rows:
    """The rows of positive weight. `weights` and `event` are arrays, column names or None."""
    data = Rows(
        columns, np.ones(table.size), np.ones(table.size, bool), table.labels, table.row_word
    )
    if event is not None:
        name, flags = _per_row(table, event, "event")
        rule = "1 for an observed value or 0 for a right-censored one"
        _require(data, name, flags, (flags == 0) | (flags == 1), rule)
        data = replace(data, observed=flags == 1)
    if weights is None:
        return data
    name, counts = _per_row(table, weights, "weights")
    _require(data, name, counts, counts >= 0, "a count of rows, so not negative")
    return replace(data, weights=counts).take(counts > 0)


def _per_row(table: DataTable, source: Any, what: str) -> tuple[str, Array]:
    name, values = (source, None) if isinstance(source, str) else (what, source)
    return name, np.broadcast_to(table.column(name, values), table.size)


def _require(data: Rows, name: str, values: Array, good: Array, rule: str) -> None:
    if not good.all():
        position = int(np.argmin(good))
        raise DataError(
            f"{name} is {values[position]:g} in {data.row(position)}, but must be {rule}."
        )


def require_inside(data: Rows, domain: Domain, more: Sequence[sp.Basic] = ()) -> None:
    """Test each condition of the domain, and `more`, that needs no symbol beyond the data."""
    scalars = {symbol: column for symbol, column in data.columns.items() if not symbol.is_Matrix}
    for variable in domain.variables:
        if variable.integer and variable.symbol in scalars:
            column = data.columns[variable.symbol]
            rule = f"{variable.symbol} to be a whole number"
            require_rows(data, column == np.rint(column), [variable.symbol], rule)
    for condition in (*domain.conditions, *more):
        if condition.free_symbols <= set(scalars):
            good = value_of(condition, scalars) > 0
            require_rows(data, good, condition.free_symbols, present.text_of(condition))


def require_rows(data: Rows, good: Array, symbols: Collection[sp.Basic], rule: str) -> None:
    if good.all():
        return
    position, others = int(np.argmin(good)), np.size(good) - np.count_nonzero(good) - 1
    place = f" in {data.row(position)}" if good.ndim else ""
    more = f" So do {others} more {data.row_word}s." if others > 1 else ""
    subject = data.values_in(position, symbols) or ", ".join(sorted(map(str, symbols)))
    raise DataError(f"{subject}{place} breaks the model, which needs {rule}.{more}")
