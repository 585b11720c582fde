"""A program that grows as derivatives are added to it, and its evaluation on real balls."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import Any, Protocol

import sympy as sp
from flint import acb, arb, arb_mat, ctx

from symfisher.check.effort import Effort, Point, Unresolved, Value
from symfisher.check.numbers import functions
from symfisher.check.numbers.functions import Function, real_part
from symfisher.check.numbers.matrices import OPERATIONS, table
from symfisher.program.constants import as_ball

Node = int

_DEAR, _HIGHEST_ORDER = 100, 1e8


class Operation(Protocol):
    """A step that is more than a named function."""

    @property
    def cost(self) -> int: ...

    def __call__(self, effort: Effort, *args: Any) -> Any: ...


@dataclass(frozen=True)
class Rational:
    top: int
    bottom: int = 1
    cost = 1

    def __call__(self, effort: Effort) -> arb:
        return arb(self.top) / self.bottom


@dataclass(frozen=True)
class Constant:
    """A named number, or a matrix of data."""

    value: sp.Expr
    cost = 1

    def __call__(self, effort: Effort) -> Value:
        def number(value: sp.Expr) -> arb:
            return as_ball(sp.Rational(value) if value.is_Float else value).real

        if self.value.is_Matrix:
            rows, columns = map(int, self.value.shape)
            return table(rows, columns, lambda i, j: number(self.value[i, j]))
        return number(self.value)


@dataclass(frozen=True)
class Input:
    name: Hashable


class Copy:
    """A value under a new identity, so that a derivative can be taken with respect to it."""

    cost = 1

    def __call__(self, effort: Effort, value: Any) -> Any:
        return value


class Tape:
    """A graph of operations, in which equal subexpressions are one node."""

    def __init__(self, observed: Iterable[Hashable] = ()) -> None:
        self.steps: list[tuple[Any, tuple[Node, ...]]] = []
        self._sources: list[int] = []  # a bit for each input or copy that a node depends on
        self._nodes: dict[Hashable, Node] = {}
        self.zero, self.one, self.minus_one = (self.number(n) for n in (0, 1, -1))
        self._observed = sum(1 << self.input(name) for name in observed)

    def apply(self, operation: Any, *args: Node) -> Node:
        step = (operation, args)
        if step not in self._nodes:
            node = self._nodes[step] = len(self.steps)
            sources = 1 << node if isinstance(operation, Input | Copy) else 0
            for arg in args:
                sources |= self._sources[arg]
            self.steps.append(step)
            self._sources.append(sources)
        return self._nodes[step]

    def input(self, name: Hashable) -> Node:
        return self.apply(Input(name))

    def number(self, top: int, bottom: int = 1) -> Node:
        return self.apply(Rational(top, bottom))

    def integer(self, node: Node) -> int | None:
        operation = self.steps[node][0]
        return operation.top if isinstance(operation, Rational) and operation.bottom == 1 else None

    def depends(self, node: Node, source: Node) -> bool:
        return bool(self._sources[node] >> source & 1)

    def is_observed(self, node: Node) -> bool:
        return bool(self._sources[node] & self._observed)

    def add(self, *terms: Node) -> Node:
        return self._fold("add", terms, self.zero)

    def mul(self, *factors: Node) -> Node:
        return self.zero if self.zero in factors else self._fold("mul", factors, self.one)

    def neg(self, node: Node) -> Node:
        return self.mul(self.minus_one, node)

    def sub(self, left: Node, right: Node) -> Node:
        return self.add(left, self.neg(right))

    def power(self, base: Node, exponent: Node) -> Node:
        whole = self.integer(exponent)
        if whole == -1 and self.steps[base][0] == "gamma":  # finite at the poles
            return self.apply("rgamma", *self.steps[base][1])
        if whole in (0, 1):
            return base if whole else self.one
        if whole in (-1, 2):
            return self.apply("square" if whole == 2 else "reciprocal", base)
        return self.apply("pow", base, exponent)

    def inverse(self, node: Node) -> Node:
        return self.power(node, self.minus_one)

    def needed(self, outputs: Iterable[Node]) -> list[Node]:
        """The nodes that the outputs are computed from, in the order of computing."""
        found, waiting = set(), list(outputs)
        while waiting:
            node = waiting.pop()
            if node not in found:
                found.add(node)
                waiting.extend(self.steps[node][1])
        return sorted(found)

    def _fold(self, name: str, args: Sequence[Node], neutral: Node) -> Node:
        """Combine first what is free of the observations, as it is computed only once."""

        def stage(node: Node) -> int:
            return self._sources[node] & self._observed

        def balanced(nodes: list[Node]) -> Node:
            if len(nodes) < 2:
                return nodes[0] if nodes else neutral
            half = len(nodes) // 2
            return self.apply(name, balanced(nodes[:half]), balanced(nodes[half:]))

        kept = sorted((arg for arg in args if arg != neutral), key=stage)
        if len(kept) > 2:
            kept = [balanced(list(group)) for _, group in groupby(kept, stage)]
        return balanced(kept)


def cost_of(operation: Operation | str) -> int:
    if not isinstance(operation, str):
        return operation.cost
    return 5 if operation in OPERATIONS else functions.cost(operation)


def function_of(operation: Operation | str) -> Function:
    """It takes the effort first, which pays for what the cost of the operation leaves out."""
    if not isinstance(operation, str):
        return operation
    if operation in OPERATIONS:
        return partial(_charged_by_size, *OPERATIONS[operation])
    function = functions.named(operation)
    if cost_of(operation) > _DEAR:
        return partial(_charged_by_order, function)
    return lambda effort, *args: function(*args)


def _charged_by_size(function: Function, weight: float, effort: Effort, *args: Any) -> Any:
    """The `weight` is that of the cube of the size."""
    found = function(*args)
    if weight:
        shaped = found if isinstance(found, arb_mat) else args[0]
        size = shaped.nrows() * shaped.ncols()
        effort.budget.spend(size + weight * size**1.5)
    return found


def _charged_by_order(function: Function, effort: Effort, *args: Any) -> Any:
    """The time that a special function takes grows with its arguments before the last."""
    order = sum(float(abs(arg)) for arg in args[:-1] if arg.is_finite())
    if effort.far:
        effort.budget.spend(min(order, _HIGHEST_ORDER) ** 1.5)
    elif order > _HIGHEST_ORDER:  # as in the tail of a sum, where one call may never return
        return arb.nan()
    else:
        effort.budget.spend(min(order, 2000) * ctx.prec / 128)
    return function(*args)


class Code:
    """Some steps of a tape. A cheap function of one or two balls is called without the effort."""

    def __init__(self, tape: Tape, nodes: Iterable[Node], overhead: int = 20) -> None:
        self._steps: list[tuple[Node, Function, int, tuple[Node, ...]]] = []
        self._cost = overhead
        for node in nodes:
            operation, args = tape.steps[node]
            self._cost += (cost := cost_of(operation))
            is_named = isinstance(operation, str) and operation not in OPERATIONS
            if is_named and cost <= _DEAR and len(args) <= 2:
                self._steps.append((node, functions.named(operation), len(args), args))
            else:
                self._steps.append((node, function_of(operation), 0, args))

    def run(self, values: dict[Node, Any], effort: Effort) -> None:
        effort.budget.spend(self._cost * (1 + (ctx.prec / 400) ** 2))
        for node, function, count, args in self._steps:
            if count == 2:
                values[node] = function(values[args[0]], values[args[1]])
            elif count == 1:
                values[node] = function(values[args[0]])
            else:
                values[node] = function(effort, *[values[arg] for arg in args])

    def run_complex(self, values: dict[Node, Any], effort: Effort) -> None:
        effort.budget.spend(2 * self._cost)
        for node, function, count, args in self._steps:
            found = [values[arg] for arg in args]
            kind = real_part if any(isinstance(x, arb_mat) for x in found) else acb
            found = [x if isinstance(x, arb_mat) else kind(x) for x in found]
            values[node] = function(*found) if count else function(effort, *found)


class Outputs:
    """Some nodes of a tape, ready to be evaluated at the working precision."""

    def __init__(self, tape: Tape, outputs: Iterable[Node]) -> None:
        self._tape, self.outputs = tape, tuple(outputs)
        operations = {node: tape.steps[node][0] for node in tape.needed(self.outputs)}
        self._inputs = {n: op.name for n, op in operations.items() if isinstance(op, Input)}
        self.names = set(self._inputs.values())
        self._order = [node for node in operations if node not in self._inputs]
        self._parts: dict[Node, list[Code]] = {}

    @cached_property
    def _code(self) -> Code:
        return Code(self._tape, self._order)

    def __call__(self, point: Point, effort: Effort) -> list[Any]:
        values = self._load(point)
        self._code.run(values, effort)
        return [values[node] for node in self.outputs]

    def complex(self, point: Point, effort: Effort) -> list[Any]:
        """The values, real where they can be, with complex numbers allowed on the way."""
        found = self(point, effort)
        unreal = [isinstance(x, acb) or (isinstance(x, arb) and x.is_nan()) for x in found]
        if not any(unreal):
            return found
        values = self._load(point)
        self._code.run_complex(values, effort)
        again = (values[node] for node in self.outputs)
        return [
            first if not is_unreal else second.real if second.imag.contains(0) else acb(second)
            for first, second, is_unreal in zip(found, again, unreal, strict=True)
        ]

    def real(self, point: Point, effort: Effort) -> list[Any]:
        """The same, with nan for a value that is not real."""
        return [arb.nan() if isinstance(x, acb) else x for x in self.complex(point, effort)]

    def along(self, name: Hashable, point: Point, effort: Effort) -> Callable[[arb], list[arb]]:
        """The outputs as a function of one input. The rest is computed once per precision."""
        tape, variable = self._tape, self._tape.input(name)
        loaded = self._load({**point, name: arb(0)})
        if variable not in self._parts:
            parts = sp.sift(self._order, lambda n: tape.depends(n, variable), binary=True)
            self._parts[variable] = [Code(tape, part) for part in parts]
        moving, fixed = self._parts[variable]
        by_precision: dict[int, dict[Node, Any]] = {}

        def evaluate(x: arb) -> list[arb]:
            values = by_precision.get(ctx.prec)
            if values is None:
                values = by_precision[ctx.prec] = loaded.copy()
                fixed.run(values, effort)
            values[variable] = x
            moving.run(values, effort)
            return [values[node] for node in self.outputs]

        return evaluate

    def _load(self, point: Point) -> dict[Node, Any]:
        try:
            return {node: point[name] for node, name in self._inputs.items()}
        except KeyError as error:
            raise Unresolved(f"{error.args[0]} has no value") from error
