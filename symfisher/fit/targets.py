"""Functions of the parameters, with their gradients, as numbers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher import evaluate, present
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.calculus import differential
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope, names
from symfisher.derive.matrix.definitions import names as fresh_names
from symfisher.derive.shapes import label
from symfisher.errors import DataError, DeclarationError
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import DataTable, named
from symfisher.fit.parameters import Parameters, entry_names
from symfisher.fit.shapes import read_matrices
from symfisher.fit.tables import listed
from symfisher.result import Result

_QUANTILE = sp.Function("quantile")


@dataclass(frozen=True)
class TargetReader:
    """Reads targets in the symbols of `domain`, some of which have the values `constants`."""

    parameters: Parameters
    domain: Domain
    constants: Values
    abbreviations: Mapping[str, Any] = field(default_factory=dict)

    def read(self, target: Any, given: Any = None) -> TargetFunction:
        values, params = named(given, "given"), self.parameters.symbols
        table, scope, symbols = DataTable(values, 1, "given="), Scope(self.domain), []
        for name in values:
            if names.find(name, [symbol.name for symbol in scope.symbols]) is None:
                scope, _ = scope.introduce(name, "given", shape=self._shape(name, target, table))
            if (symbol := scope.symbol(name)) in params:
                raise DataError(f"{symbol} is estimated, so given= cannot have a value for it.")
            if symbol in symbols or not table.numbers(name).size:
                raise DataError(f"given= takes one number or one list of numbers for {symbol}.")
            symbols.append(symbol)
        known = read_matrices(table, [m for m in scope.domain.matrices if m.symbol in symbols])
        scalars = [symbol for symbol in symbols if symbol not in known]
        table = table.of_size(max((table.numbers(s.name).size for s in scalars), default=1))
        known |= {symbol: table.column(symbol.name) for symbol in scalars}

        parts = target if isinstance(target, list | tuple) and target else [target]
        where = {key: x for key, x in self.abbreviations.items() if key not in values}
        read = [replace(scope, abbreviations=where).read(part, "target") for part in parts]
        exprs = [x for part in read for x in (part if isinstance(part, sp.MatrixBase) else [part])]
        if not all(isinstance(expr, sp.Expr) for expr in exprs):
            raise DeclarationError("A target is a function of the parameters, not a condition.")
        used = sp.Tuple(*exprs).free_symbols
        if unused := [s for s in known if s not in used and s not in self.domain.symbols]:
            raise DataError(f"{unused[0]} has a value, but no target uses it. Drop that value.")
        for symbol in used - {*params, *known}:
            is_constant = symbol in self.constants
            known[symbol] = self.constants[symbol] if is_constant else table.column(symbol.name)
        # A derived formula, such as an mgf, has no value where its conditions fail.
        own = {str(s): s for s in (*params, *known) if not s.is_Matrix}
        needs = tuple(
            replace_symbols(c, {s: own[str(s)] for s in c.free_symbols})
            for part in parts
            for c in getattr(part, "conditions", ())
            if set(map(str, c.free_symbols)) <= set(own) & set(map(str, used))
        )
        return TargetFunction(exprs, self.parameters, known, scope.domain, needs)

    def _shape(self, name: str, target: Any, table: DataTable) -> tuple[sp.Expr, sp.Expr] | None:
        """A list is a vector like a parameter where a target multiplies the two, as in x0.T*b."""
        word, length = re.escape(name), table.numbers(name).size
        for piece in self.parameters.pieces:
            own = re.escape(piece.symbol.name)
            if re.search(rf"\b({word}\.T\s*[*@]\s*{own}|{own}\.T\s*[*@]\s*{word})\b", str(target)):
                if piece.shape != (length, 1):
                    raise DataError(f"{name} needs one entry for each of {piece.symbol}.")
                return piece.symbol.shape
        return None


class TargetFunction:
    """The entries of the targets, for each entry of any lists in `known`, by the flat point."""

    def __init__(
        self,
        exprs: list[sp.Expr],
        parameters: Parameters,
        known: Values,
        domain: Domain,
        conditions: tuple[sp.Basic, ...] = (),
    ) -> None:
        self._exprs, self._parameters, self._known = exprs, parameters, known
        self._conditions = conditions
        self._lists = {symbol: value for symbol, value in known.items() if value.ndim == 1}
        self._length = max(map(len, self._lists.values()), default=1)
        fresh = fresh_names("step", domain.symbols)
        self._steps = {param: label(next(fresh), param) for param in parameters.symbols}
        symbols = [*domain.symbols, *self._steps.values()]
        self._domain = Domain(
            tuple(Variable(s) for s in symbols if not s.is_Matrix),
            matrices=tuple(MatrixVariable(s, MatrixSet.REAL) for s in symbols if s.is_Matrix),
        )
        self._values = [evaluate.compile_result(Result(x, self._domain, conditions)) for x in exprs]

    def _arguments(self, point: Array) -> dict[str, Array]:
        return {s.name: x for s, x in (self._parameters.values(point) | self._known).items()}

    def _parts(self, point: Array) -> list[Array]:
        """The value of each target, with a first axis for the lists."""
        found = (np.asarray(value(**self._arguments(point))) for value in self._values)
        return [part if self._lists else part[None] for part in found]

    def __call__(self, point: Array) -> Array:
        return np.hstack([part.reshape(self._length, -1) for part in self._parts(point)]).ravel()

    def shape(self, point: Array) -> tuple[int, ...]:
        """A lone target keeps its shape, and several are flat."""
        first, *others = self._parts(point)
        return (-1,) if others or self._length > 1 else first.shape[1:]

    def linear(self, point: Array) -> tuple[list[str], Array, Array]:
        """The name, the value and the gradient of each entry."""
        size, parts, values = len(point), self._parts(point), self(point)
        steps = self._parameters.steps(np.eye(size)[:, None])
        arguments = self._arguments(point)
        arguments |= zip((symbol.name for symbol in self._steps.values()), steps, strict=True)
        changes = (
            Result(self._change(expr), self._domain, self._conditions) for expr in self._exprs
        )
        found = [evaluate.compile_result(change)(**arguments) for change in changes]
        slopes = np.dstack([x.reshape(size, self._length, -1) for x in found]).reshape(size, -1).T
        own = [
            name
            for expr, part in zip(self._exprs, parts, strict=True)
            for name in entry_names(_stem(expr), part.shape[1:], range(part[0].size))
        ]
        labels = [
            name + "".join(f", {s} = {v[row]:.12g}" for s, v in self._lists.items())
            for row in range(self._length)
            for name in own
        ]
        if not (good := np.isfinite(values + slopes.sum(axis=1))).all():
            scalars = [(s.name, x) for s, x in self._known.items() if not x.ndim]
            pairs = [*zip(self._parameters.names, point, strict=True), *scalars]
            at = listed([f"{name} = {value:.6g}" for name, value in pairs], ", ")
            raise DataError(
                f"The target {labels[np.argmin(good)]} has no finite value and slope at {at}."
            )
        return labels, values, slopes

    def _change(self, expr: sp.Expr) -> sp.Basic:
        if expr.has(sp.MatrixExpr):
            return differential(expr, self._steps)
        return sp.Add(*(derivative(expr, x) * dx for x, dx in self._steps.items() if expr.has(x)))


def _stem(expr: sp.Expr) -> str:
    text = present.text_of(expr.replace(ImplicitRoot, lambda _, q, *rest: _QUANTILE(q)))
    return f"({text})" if expr.is_Matrix and not text.isidentifier() else text
