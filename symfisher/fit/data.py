"""Users' data as checked columns of doubles."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.algebra.domain import Domain
from symfisher.declare import names
from symfisher.errors import DataError
from symfisher.fit.arrays import truth_of

_SAMPLED_CELLS = 1000  # printing a whole column would cost more than its fit


@dataclass(frozen=True)
class Data:
    """A column or one number for each known symbol, and what is known of each row.

    `labels` are the rows' names in the user's table, and `row_word` is what it calls a row.
    """

    columns: dict[sp.Basic, Any]
    weights: Any
    observed: Any
    labels: Any
    row_word: str = "row"

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def varying(self) -> list[sp.Basic]:
        return [symbol for symbol, column in self.columns.items() if column.ndim]

    @property
    def is_constant(self) -> bool:
        return all(c.min() == c.max() for c in (*self.columns.values(), self.observed))

    def take(self, rows: Any) -> Data:
        columns = {s: column[rows] if column.ndim else column for s, column in self.columns.items()}
        parts = self.weights[rows], self.observed[rows], self.labels[rows]
        return Data(columns, *parts, self.row_word)

    def thinned(self, size: int) -> Data:
        """About `size` random rows, with the extremes of each column, which limit the support."""
        if len(self) <= size:
            return self
        ends = [pick(self.columns[s]) for s in self.varying for pick in (np.argmin, np.argmax)]
        chosen = np.random.default_rng(0).choice(len(self), size, replace=False, shuffle=False)
        return self.take(np.union1d(chosen, np.array(ends, int)))

    def row(self, position: int) -> str:
        return f"{self.row_word} {self.labels[position]}"

    def values_in(self, position: int, symbols: Any) -> str:
        """Such as "x = 3, n = 10"."""
        return ", ".join(
            f"{symbol} = {column[position] if column.ndim else column:.12g}"
            for symbol, column in self.columns.items()
            if symbol in symbols
        )


@np.errstate(all="ignore")
def rounded_like(column: Any, values: Any) -> Any:
    """The values rounded to singles, if the column of doubles once held singles.

    Singles are known by their digits, since a list or a file forgets their type.
    """
    singles, head = column.astype(np.float32), np.ravel(column)[:_SAMPLED_CELLS]
    was_text = np.all(head == head.astype(np.float32).astype(str).astype(float))
    was_single = (was_text or np.all(column == singles)) and np.any(column * 256 % 1)
    return np.asarray(values, np.float32).astype(float) if was_single else values


class Lines(list[int]):
    """The line of a file on which each row stands."""


class FromFile(dict[str, Any]):
    """Columns whose rows are named by their lines, as a data frame names them by its index."""

    index: Lines


@dataclass(frozen=True)
class Table:
    """Named columns of `size` rows, as the user gave them. `source` says where, for messages."""

    entries: dict[str, Any]
    size: int
    source: str = "the data"
    _index: Any = None

    @staticmethod
    def of(data: Any, observations: Sequence[sp.Basic], given: Any) -> Table:
        """From an array of the observations, a mapping, a data frame or a structured array."""
        table, first = Table(_entries(data, observations), 0), observations[0].name
        known = named(given, "given")
        if twice := [name for name in known if table.has(name)]:
            raise DataError(f"{twice[0]} is in both the data and given=. Keep one.")
        column = table._entry(first)
        if len(shape := as_array(column, first).shape) != 1:
            raise DataError(
                f"{first} needs one value for each observation, as a flat list or array, but has "
                f"the shape {shape}."
            )
        index = getattr(data, "index", getattr(column, "index", None))
        return Table(table.entries | known, shape[0], _index=None if callable(index) else index)

    @property
    def labels(self) -> Any:
        return np.arange(self.size) if self._index is None else np.asarray(self._index)

    @property
    def row_word(self) -> str:
        return "line" if isinstance(self._index, Lines) else "row"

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

    def column(self, name: str, values: Any = None) -> Any:
        """The doubles in the column of this name, or in `values`: one, or one for each row."""
        values = self._entry(name) if values is None else values
        array = as_array(values, name)
        if array.dtype.kind in "Mm":
            raise DataError(f"{name} holds dates or durations. Convert them to numbers of a unit.")
        if array.shape not in ((), (self.size,)):
            raise DataError(
                f"{name} has the shape {array.shape}, but there are {self.size} rows. "
                "Give a value for each row, or a single number."
            )
        if array.ndim and self._is_reordered(getattr(values, "index", None)):
            raise DataError(f"{name} has its rows in another order than the data. Sort them alike.")
        if array.dtype.kind not in "biuf":
            for position, cell in enumerate(array.ravel().tolist()):
                is_real = isinstance(cell, numbers.Real | Decimal | np.bool_ | sp.NumberSymbol)
                if not is_real or (isinstance(cell, int) and abs(cell) > sys.float_info.max):
                    raise self._bad_cell(name, array, position, cell)
        doubles = np.asarray(array, float, order="C")
        if not (finite := np.isfinite(doubles)).all():
            position = int(np.argmin(finite))
            raise self._bad_cell(name, array, position, float(doubles.flat[position]))
        return doubles[()]

    def rounded_like(self, name: str, values: Any) -> Any:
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

    def _bad_cell(self, name: str, array: Any, position: int, cell: Any) -> DataError:
        place = f" in {self.row_word} {self.labels[position]}" if array.ndim else ""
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
    for key, value in named(values, what).items():
        if (name := names.find(key, declared)) is None:
            raise DataError(
                f"{what}= has a value for {key}, but the model has only {', '.join(declared)}."
                f"{names.suggestion(key, declared)}"
            )
        if declared[name] in found:
            raise DataError(f"{what}= has two values for {name}. Keep one.")
        found[declared[name]] = value
    return found


def _entries(data: Any, observations: Sequence[sp.Basic]) -> dict[str, Any]:
    """The observations y_re and y_im may come as one complex column y."""
    listed = [symbol.name for symbol in observations]
    stem = listed[0].removesuffix("_re")
    entries = _by_name(data, listed)
    if listed == [f"{stem}_re", f"{stem}_im"] and listed[0] not in entries and stem in entries:
        whole = as_array(entries.pop(stem), stem)
        entries |= dict(zip(listed, (whole.real, whole.imag), strict=True))
    return entries


def _by_name(data: Any, listed: list[str]) -> dict[str, Any]:
    if isinstance(data, Mapping):
        return named(data, "data")
    keys = getattr(data, "columns", getattr(getattr(data, "dtype", None), "names", None))
    if keys is not None:
        return {str(key): data[key] for key in keys}
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise DataError("The data must be numbers, not a file name. `symfisher fit` reads files.")
    array = as_array(data, "The data")
    if array.dtype.kind == "c":
        return {listed[0].removesuffix("_re"): array}
    if array.ndim == 2 and array.shape[1] == len(listed):
        return dict(zip(listed, array.T, strict=True))
    if len(listed) > 1:
        raise DataError(
            f"The data need a column for each of {', '.join(listed)}, but have the shape "
            f"{array.shape}."
        )
    return {listed[0]: array}


def as_array(values: Any, name: str) -> Any:
    if np.ma.isMaskedArray(values):
        values = values if values.dtype.kind in "biufc" else values.astype(object)
        return np.where(np.ma.getmaskarray(values), np.nan, values)
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"{name} must be a flat list, or rows of equal length.") from None
    # NumPy turns a list into text if one entry is text, which would hide the entry.
    return np.asarray(values, object) if array.dtype.kind in "US" else array


def read_data(table: Table, columns: dict[sp.Basic, Any], weights: Any, event: Any) -> Data:
    """The rows of positive weight. `weights` and `event` are arrays, column names or None."""
    data = Data(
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


def _per_row(table: Table, source: Any, what: str) -> tuple[str, Any]:
    name, values = (source, None) if isinstance(source, str) else (what, source)
    return name, np.broadcast_to(table.column(name, values), table.size)


def _require(data: Data, name: str, values: Any, good: Any, rule: str) -> None:
    if not good.all():
        position = int(np.argmin(good))
        raise DataError(
            f"{name} is {values[position]:g} in {data.row(position)}, but must be {rule}."
        )


def require_inside(data: Data, domain: Domain, more: Sequence[sp.Basic] = ()) -> None:
    """Test each condition of the domain, and `more`, that needs no symbol beyond the data."""
    inputs = list(data.columns)
    for variable in domain.variables:
        if variable.integer and variable.symbol in inputs:
            column = data.columns[variable.symbol]
            rule = f"{variable.symbol} to be a whole number"
            _require_rows(data, column == np.rint(column), [variable.symbol], rule)
    for condition in (*domain.conditions, *more):
        if condition.free_symbols <= set(inputs):
            good = truth_of([condition], inputs)(*data.columns.values())
            _require_rows(data, good, condition.free_symbols, present.text_of(condition))


def _require_rows(data: Data, good: Any, symbols: Any, rule: str) -> None:
    if good.all():
        return
    position, others = int(np.argmin(good)), np.size(good) - np.count_nonzero(good) - 1
    place = f" in {data.row(position)}" if good.ndim else ""
    more = f" So do {others} more {data.row_word}s." if others > 1 else ""
    raise DataError(
        f"{data.values_in(position, symbols)}{place} breaks the model, which needs {rule}.{more}"
    )
