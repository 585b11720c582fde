"""References that integrate or add over indices."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.domain import Domain, Variable
from symfisher.check.effort import Effort, Field, Point, key
from symfisher.check.integrate.totals import totals_of
from symfisher.check.integrate.waves import under_windows
from symfisher.check.numbers.derivatives import ChainRule, hessians, jacobian
from symfisher.check.numbers.lowering import TapeLowering, entries, field
from symfisher.check.numbers.results import over_index
from symfisher.check.numbers.tape import Node, Outputs, Tape
from symfisher.check.reference import Reference
from symfisher.result import Result


@dataclass(frozen=True)
class _OverIndices(Reference):
    """With `is_whole`, the result has no conditions but those for the total to be finite."""

    indices: Domain
    is_whole: bool

    @abstractmethod
    def _table(self, lower: TapeLowering) -> list[list[Node]]:
        """What is totalled."""

    @property
    def _method(self) -> str:
        kinds = {"summation" if v.integer else "quadrature" for v in self.indices.variables}
        return f"{' and '.join(sorted(kinds))} over {', '.join(map(str, self.indices.symbols))}"

    def total(self) -> Reference | None:
        return self if self.is_whole else None

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return self._field(point, effort)

    @property
    def _fades_slowly(self) -> bool:
        """Whether it has only waves and whole powers, along the whole line."""
        index, *others = self.indices.variables
        parts = sp.Tuple(*self.sources()).atoms(sp.Function, sp.Pow)
        kinds = {
            x.func for x in parts if x.has(index.symbol) and not (x.is_Pow and x.exp.is_Integer)
        }
        is_line = not (others or index.integer or index.conditions)
        return is_line and bool(kinds) and kinds <= {sp.sin, sp.cos, sp.sinc}

    @cached_property
    def _field(self) -> Field:
        lower = TapeLowering(tape := Tape(map(key, self.indices.symbols)))
        table = np.array(self._table(lower), dtype=object)
        nodes = list(dict.fromkeys(table.flat))
        places = np.reshape(list(map(nodes.index, table.flat)), table.shape)
        # The diagonal shows where the mass of all the entries lies.
        diagonal = table.diagonal()
        weight = tape.add(*diagonal) if self.is_variance else None
        totals = totals_of(tape, lower.axes(self.indices.variables), nodes, weight)
        if self._fades_slowly:
            program, name = Outputs(tape, nodes), key(self.indices.symbols[0])

            def totals(point: Point, effort: Effort) -> list[arb]:
                return under_windows(program.along(name, point, effort), effort)

        return lambda point, effort: np.array(totals(point, effort), dtype=object)[places]


@dataclass(frozen=True)
class SquaredSlopes(_OverIndices):
    """The total of ∇f ∇fᵀ/divisor over some functions f. Without a divisor, f is its own."""

    functions: tuple[sp.Expr, ...]
    divisor: sp.Expr | None
    params: tuple[sp.Basic, ...]
    is_variance = True

    @property
    def route(self) -> str:
        return f"{self._method} of the squared slopes"

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*self.functions, self.divisor or sp.S.One, *self.indices.conditions)

    def _table(self, lower: TapeLowering) -> list[list[Node]]:
        tape, nodes = lower.tape, list(map(lower, self.functions))
        rules = [ChainRule(tape, lower(param)) for param in self.params]
        if self.divisor is None:  # by logarithms, since an intensity may be 0
            factor, slopes = nodes[0], [[rule.log_slope(nodes[0])] for rule in rules]
        else:
            factor = tape.inverse(lower(self.divisor))
            slopes = [list(map(rule.slope, nodes)) for rule in rules]

        def entry(first: list[Node], second: list[Node]) -> Node:
            return tape.mul(factor, tape.add(*map(tape.mul, *sorted((first, second)))))

        return [[entry(row, column) for column in slopes] for row in slopes]


@dataclass(frozen=True)
class TotalOf(_OverIndices):
    """The total of a formula for one place, which is first compared with its own reference."""

    one: Result
    reference: Reference | None = None

    @property
    def route(self) -> str:
        if self.reference is None:
            return self._method
        return f"{self._method} of the formula for one place, after {self.reference.route}"

    @property
    def is_variance(self) -> bool:
        return self.reference is not None and self.reference.is_variance

    def premises(self) -> tuple[tuple[Result, Reference], ...]:
        return () if self.reference is None else ((self.one, self.reference),)

    def sources(self) -> tuple[sp.Basic, ...]:
        return (*entries(self.one.expr).flat, *self.indices.conditions)

    def _table(self, lower: TapeLowering) -> list[list[Node]]:
        return [list(map(lower, row)) for row in entries(self.one.unfolded(self.one.expr))]


@dataclass(frozen=True)
class PointSlopes(Reference):
    """The gradient, or minus the Hessian, of the total of `each` over the points, less `count`."""

    each: sp.Expr
    count: sp.Expr
    params: tuple[sp.Basic, ...]
    order: int
    index: Variable
    places: tuple[sp.Symbol, ...]
    route = "numerical differentiation of the log-likelihood"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        def log_likelihood(at: Point, effort: Effort) -> np.ndarray:
            points = over_index(field(self.each), self.index, self.places, at, effort)
            return points - field(self.count)(at, effort)

        names = list(map(key, self.params))
        if self.order == 1:
            return jacobian(log_likelihood, names, point, effort).T
        return -hessians(log_likelihood, names, point, effort).reshape(len(names), -1)
