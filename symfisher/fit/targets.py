"""Functions of the parameters, with their gradients, as numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symfisher import evaluate, present
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import jacobian
from symfisher.declare import Scope, names
from symfisher.derive.shapes import as_matrix
from symfisher.errors import DataError, DeclarationError
from symfisher.fit.data import Table, as_array, named
from symfisher.result import Result


@dataclass(frozen=True)
class Targets:
    """Reads targets in the symbols of `domain`, some of which have the values `constants`."""

    params: tuple[sp.Basic, ...]
    domain: Domain
    constants: dict[sp.Basic, Any]

    def read(self, target: Any, given: Any = None) -> tuple[list[sp.Expr], dict[sp.Basic, Any]]:
        """The expressions, and a number or a vector for each of their known symbols."""
        values = named(given, "given")
        size = max((as_array(value, name).size for name, value in values.items()), default=1)
        table, scope, known = Table(values, size, "given="), Scope(self.domain), {}
        for name in values:
            if names.find(name, [symbol.name for symbol in scope.symbols]) is None:
                scope, _ = scope.introduce(name, "given")
            if (symbol := scope.symbol(name)) in self.params:
                raise DataError(f"{symbol} is estimated, so given= cannot have a value for it.")
            if symbol in known or not size:
                raise DataError(f"given= takes one number or one list of numbers for {symbol}.")
            known[symbol] = table.column(name)
        read = scope.read(target, "target")
        exprs = list(as_matrix(read)) if isinstance(read, sp.Expr) else [read]
        if not all(isinstance(expr, sp.Expr) for expr in exprs):
            raise DeclarationError("A target is a function of the parameters, not a condition.")
        used = sp.Tuple(*exprs).free_symbols
        if unused := [s for s in known if s not in used and s not in self.domain.symbols]:
            raise DataError(f"{unused[0]} has a value, but no target uses it. Drop that value.")
        for symbol in used - {*self.params, *known}:
            is_constant = symbol in self.constants
            known[symbol] = self.constants[symbol] if is_constant else table.column(symbol.name)
        return exprs, known

    def function(self, exprs: list[sp.Expr], known: dict[sp.Basic, Any]) -> Callable[[Any], Any]:
        """From a point to a row for each target and entry of the vectors: value, then gradient."""
        symbols = [*self.params, *known]
        table = sp.Matrix(exprs).row_join(jacobian(exprs, self.params))
        result = Result(sp.ImmutableMatrix(list(table)), Domain(tuple(map(Variable, symbols))))
        compiled = evaluate.compile_result(result)

        def rows(point: Any) -> Any:
            pairs = zip(symbols, [*point, *known.values()], strict=True)
            return compiled(**{s.name: value for s, value in pairs}).reshape(-1, table.cols)

        return rows

    def at(
        self, exprs: list[sp.Expr], known: dict[sp.Basic, Any], point: Any
    ) -> tuple[list[str], Any, Any]:
        """The name, the value and the gradient of each target, at each entry of the vectors."""
        values = {**dict(zip(self.params, point, strict=True)), **known}
        found = self.function(exprs, known)(point)
        vectors = {symbol: value for symbol, value in known.items() if value.ndim}
        labels = [
            present.text_of(expr) + "".join(f", {s} = {v[row]:.12g}" for s, v in vectors.items())
            for row in range(len(found) // len(exprs))
            for expr in exprs
        ]
        if not (good := np.isfinite(found).all(axis=1)).all():
            at = ", ".join(f"{s} = {v:.6g}" for s, v in values.items() if s not in vectors)
            raise DataError(
                f"The target {labels[np.argmin(good)]} has no finite value and slope at {at}."
            )
        return labels, found[:, 0], found[:, 1:]
