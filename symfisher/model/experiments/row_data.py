"""The data of a regression. With its sizes known, it is its base in scalars that vary by row."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.entrywise.nodes import INDEX
from symfisher.algebra.matrix.words import Words, hide_matrices, word_product
from symfisher.algebra.matrix.writable import worked_out
from symfisher.algebra.records import replace_symbols
from symfisher.derive.regression import varies
from symfisher.errors import DataError
from symfisher.evaluate.arguments import with_values
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import DataTable, Rows, as_array, by_symbol, only, require_inside
from symfisher.fit.design import require_unknown
from symfisher.fit.draws.base import Generator
from symfisher.fit.parameters import Parameters, entry_names, shape_of
from symfisher.fit.shapes import read_matrices, require_in_sets
from symfisher.model.experiments.design import Design
from symfisher.model.fitting.base import Draws, HasRecords, Record
from symfisher.model.fitting.records import (
    axes_of_rows,
    draws_of,
    lone,
    records_of,
    replicated_records,
)
from symfisher.model.reading import values as reading
from symfisher.model.sources.base import Source
from symfisher.result import Result


@dataclass(frozen=True)
class WrittenOut:
    """The base in the entries of the parameters. `known` has what gives its other new symbols.

    Each of those is a function of the known matrices, with a name for each column of its value.
    """

    source: Source
    known: tuple[tuple[Sequence[str], Callable[..., Any]], ...]

    def columns(self, values: Values) -> dict[str, Array]:
        named, found = {s.name: x for s, x in values.items()}, dict[str, Array]()
        for names, function in self.known:
            table = np.asarray(with_values(function, named)(), float)
            parts = table.reshape(-1, len(names)).T if table.ndim else [table]
            found |= zip(names, parts, strict=True)
        return found


class RegressionData(HasRecords):
    def __init__(self, design: Design, source: Source) -> None:
        self.design, self.source = design, source
        self._written: dict[tuple[tuple[sp.Basic, sp.Expr], ...], WrittenOut] = {}
        shared = design.base.scope.domain.symbols
        self._own = [m for m in design.scope.domain.matrices if m.symbol not in shared]
        # Then the observation of one row is a whole record, and no row of one table.
        own = next(design.base.abilities(HasRecords), None)
        self._axes = own.axes_of_table if own else axes_of_rows(design.base.scope.support)
        self._is_nested = self._axes is None or design.base.scope.index is not None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_written": {}}

    def records(
        self, data: Any, given: Mapping[str, Any], weights: Any, event: Any
    ) -> list[Record]:
        passed = by_symbol(given, self.design.scope.domain.symbols, "given")
        require_unknown(self.design.scope.params, [symbol.name for symbol in passed])
        beside = data if isinstance(data, Mapping) else {}
        known = [m for m in self._own if m.symbol not in self.design.scope.params]
        table = self._table({**only(beside, [m.symbol for m in known]), **given}, "given=")
        if hasattr(data, "columns"):
            table = replace(table, entries={str(k): data[k] for k in data.columns} | table.entries)
        values = self._matrices(table, known)
        written, (count,) = self._written_out(values), self._counts(values)
        given = only(given, written.source.scope.domain.symbols) | written.columns(values)
        if self._is_nested:
            return self._by_row(written.source, data, given, count, values)
        data, n = self._stacked(data, count)
        given = {name: np.tile(x, n) if np.ndim(x) == 1 else x for name, x in given.items()}
        (record,) = records_of(written.source, data, given, weights, event)
        ((_, rows),) = record.parts
        is_alike = not set(rows.varying) & set(self.design.scope.domain.symbols)
        if not (weights is None and event is None and is_alike):
            return [replace(record, values=record.values | values)]
        steady = {s: x for s, x in rows.steady.items() if s in self.design.scope.domain.symbols}
        return [replace(record, values=values | steady, source=self.source, n=n)]

    def draws(self, at: Mapping[str, Any]) -> Draws:
        values = self._matrices(self._table(at, "at="), self._own)
        written, (count,) = self._written_out(values), self._counts(values)
        at = only(at, written.source.scope.domain.symbols) | written.columns(values)
        for piece in self._parameters(values).pieces:
            at |= zip(map(piece.name, piece.free), piece.entries(values[piece.symbol]), strict=True)
        if not self._is_nested:
            return draws_of(written.source, at)
        each = [draws_of(written.source, self._in_row(at, row)) for row in range(count)]

        def draws(n: int, repeats: int, rng: Generator) -> list[Any]:
            by_row = (one(n, repeats, rng) for one in each)
            return [list(sample) for sample in zip(*by_row, strict=True)]

        return draws

    def lone(self, sample: Any) -> Any:
        return [lone(self.design.base, row) for row in sample] if self._is_nested else sample[0]

    def _table(self, values: Mapping[str, Any], source: str) -> DataTable:
        fixed = {s.name: reading.as_array(x) for s, x in self.design.arrays.items()}
        return DataTable({**fixed, **values}, 1, source)

    def _matrices(self, table: DataTable, matrices: Sequence[Any]) -> Values:
        values, domain = read_matrices(table, matrices), self.design.scope.domain
        if stacked := [symbol for symbol, x in values.items() if x.ndim > 2]:
            raise DataError(f"{stacked[0]} belongs to the design, so it takes one matrix.")
        for size in sp.Tuple(*(n for m in self._own for n in m.symbol.shape)).free_symbols:
            values[size] = values[size] if size in values else table.column(size.name)
        rows = Rows(values, np.ones(1), np.ones(1, bool), np.zeros(1))
        require_inside(rows, domain)
        require_in_sets(rows, domain)
        return values

    def _counts(self, values: Values) -> tuple[int, ...]:
        return shape_of(sp.OneMatrix(self.design.size, 1), values)[:1]

    def _parameters(self, values: Values) -> Parameters:
        scope, own = self.design.scope, [m.symbol for m in self._own]
        return Parameters([p for p in scope.params if p in own], scope.domain, values)

    def _stacked(self, data: Any, count: int) -> tuple[Any, int]:
        """Replicates of the design, one under the other, and their number."""
        if isinstance(data, np.ndarray | list) and (array := as_array(data, "The data")).ndim:
            if array.ndim - 1 == self._axes and array.shape[1] == count:
                return array.reshape(-1, *array.shape[2:]), len(array)
            if len(array) != count:
                raise DataError(f"The design has {count} rows, but the data have {len(array)}.")
        return data, 1

    def _by_row(
        self, source: Source, data: Any, given: dict[str, Any], count: int, values: Values
    ) -> list[Record]:
        if not isinstance(data, list | tuple | np.ndarray) or len(data) != count:
            raise DataError(f"The data are a list with the record of each of the {count} rows.")
        found = (replicated_records(source, x, self._in_row(given, k)) for k, x in enumerate(data))
        return [replace(r, values=r.values | values) for records in found for r in records]

    def _in_row(self, values: Mapping[str, Any], row: int) -> dict[str, Any]:
        shared = [symbol.name for symbol in self.design.scope.domain.symbols]
        return {k: x[row] if np.ndim(x) and k not in shared else x for k, x in values.items()}

    def _written_out(self, values: Values) -> WrittenOut:
        sizes = {s: sp.Integer(x) for s, x in values.items() if not s.is_Matrix}
        if (place := tuple(sizes.items())) not in self._written:
            self._written[place] = _Writer(self.design, self._parameters(values), sizes).written()
        return self._written[place]


class _Writer:
    """Writes each entry of a matrix in the predictors by scalars, such as X[i, 0]*b[0] + ...."""

    def __init__(self, design: Design, parameters: Parameters, sizes: dict) -> None:
        self.design, self.sizes = design, sizes
        self.known: dict[sp.Basic, list[sp.Symbol]] = {}
        self.entries: dict[sp.Basic, sp.Basic] = {}
        self.free: dict[sp.Basic, list[sp.Symbol]] = {}
        for piece in parameters.pieces:
            sign = (
                "positive"
                if design.scope.domain.set_of(piece.symbol).has_positive_entries
                else "real"
            )
            free = [sp.Symbol(piece.name(cell), **{sign: True}) for cell in piece.free]
            self.free[piece.symbol] = free
            self.entries[piece.symbol] = sp.ImmutableMatrix(piece.value(np.array(free)).tolist())

    def written(self) -> WrittenOut:
        design, scope, base = self.design, self.design.scope, self.design.base.scope
        plain, back = hide_matrices(sp.Tuple(*design.values.values()))
        plain = plain.xreplace({mask: self._scalar(x) for mask, x in back.items()})
        values = dict(zip(design.values, plain.xreplace(self.sizes), strict=True))
        added = [x for own in (*self.free.values(), *self.known.values()) for x in own]
        kept = [*base.domain.symbols, *(v.symbol for v in scope.domain.variables)]
        domain = scope.domain.without([s for s in scope.domain.symbols if s not in kept])
        domain = domain.without([s for s in self.sizes if s not in base.domain.symbols])
        if base.index:
            along = [base.index.symbol, *base.sequences]
            domain += base.domain.split(along)[0]
        domain = domain.extended(
            *(Variable(x, sp.S.Zero if x.is_positive else -sp.oo) for x in added)
        )
        params = tuple(x for p in scope.params for x in self.free.get(p, [p]))
        source = design.base.changed(replace(base, domain=domain, params=params), values)
        known = (
            ([x.name for x in own], evaluate.compile_result(Result(expr, self._domain_of(expr))))
            for expr, own in self.known.items()
        )
        return WrittenOut(source, tuple(known))

    def _domain_of(self, expr: sp.Basic) -> Domain:
        domain = self.design.scope.domain
        sizes = sp.Tuple(*(n for x in expr.atoms(sp.MatrixExpr) for n in x.shape))
        used = expr.free_symbols | sizes.free_symbols
        return domain.without([s for s in domain.symbols if s not in used])

    def _scalar(self, leaf: sp.Expr) -> sp.Expr:
        """An entry at a general row is a sum of known rows, each times a column of few entries."""
        if not varies(leaf):
            return self._explicit(leaf)
        terms = []
        for word, factor in Words(self.design.scope.domain).expand(leaf.parent).terms.items():
            is_known = [not self._is_unknown(letter.base) for letter in word]
            cut = [*is_known, False].index(False)
            known, rest = word_product(word[:cut], self.design.size), word_product(word[cut:])
            row = sp.ImmutableMatrix([self._columns(known)])
            terms.append(self._explicit(factor) * (row * self._explicit(rest))[0, 0])
        return sp.Add(*terms)

    def _is_unknown(self, expr: sp.Basic) -> bool:
        """A known scalar is not worked into the columns, since it may come with the data."""
        return any(
            s in self.design.scope.params or (not s.is_Matrix and s not in self.sizes)
            for s in expr.free_symbols
        )

    def _columns(self, matrix: sp.MatrixExpr) -> list[sp.Symbol]:
        if matrix not in self.known:
            stem = matrix.name if isinstance(matrix, sp.MatrixSymbol) else f"({matrix})"
            places = range(int(sp.S(matrix.cols).xreplace(self.sizes)))
            names = (f"{stem}[{INDEX}{f', {j}' * (matrix.cols != 1)}]" for j in places)
            self.known[matrix] = [sp.Symbol(name, real=True) for name in names]
        return self.known[matrix]

    def _explicit(self, expr: sp.Basic) -> sp.Basic:
        """With a symbol for each entry of a matrix, parameter or not."""
        entries = dict(self.entries)
        for matrix in expr.atoms(sp.MatrixSymbol) - set(entries):
            shape = tuple(int(sp.S(n).xreplace(self.sizes)) for n in matrix.shape)
            cells = range(shape[0] * shape[1])
            own = [sp.Symbol(name, real=True) for name in entry_names(matrix.name, shape, cells)]
            entries[matrix] = sp.ImmutableMatrix(*shape, own)
            self.known |= {matrix[divmod(cell, shape[1])]: [own[cell]] for cell in cells}
        return worked_out(replace_symbols(expr, entries | self.sizes))
