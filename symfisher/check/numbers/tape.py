"""Expressions as straight-line programs, and their evaluation on balls."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Protocol

from flint import acb, arb, ctx

from symfisher.check.effort import Effort, Point, Unresolved
from symfisher.check.numbers import functions
from symfisher.check.numbers.functions import Function

Node = int

_HIGHEST_ORDER = 1e8


class Operation(Protocol):
    """A step that is more than a named function."""

    @property
    def cost(self) -> int: ...

    def function(self, effort: Effort) -> Function: ...


@dataclass(frozen=True)
class Rational:
    top: int
    bottom: int = 1
    cost = 1

    def function(self, effort: Effort) -> Function:
        return lambda: arb(self.top) / self.bottom


@dataclass(frozen=True)
class Input:
    name: Hashable


@dataclass(frozen=True, eq=False)
class Copy:
    """A value under a new identity, so that a derivative can be taken with respect to it."""

    cost = 1

    def function(self, effort: Effort) -> Function:
        return lambda value: value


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
            return self.apply("square" if whole == 2 else "inverse", base)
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
    return functions.cost(operation) if isinstance(operation, str) else operation.cost


def function_of(operation: Operation | str, effort: Effort) -> Function:
    found = functions.named(operation) if isinstance(operation, str) else operation.function(effort)
    is_special = cost_of(operation) > 100 and (effort.far or isinstance(operation, str))
    return _charged_by_order(found, effort) if is_special else found


def _charged_by_order(function: Function, effort: Effort) -> Function:
    """The time that a special function takes grows with its arguments before the last."""

    def call(*args: Any) -> Any:
        order = sum(float(abs(arg)) for arg in args[:-1] if arg.is_finite())
        if effort.far:
            effort.budget.spend(min(order, _HIGHEST_ORDER) ** 1.5)
        elif order > _HIGHEST_ORDER:  # as in the tail of a sum, where one call may never return
            return arb.nan()
        else:
            effort.budget.spend(min(order, 2000) * ctx.prec / 128)
        return function(*args)

    return call


class _Code:
    """Some steps of a tape, bound to their functions."""

    def __init__(self, tape: Tape, nodes: Iterable[Node], effort: Effort) -> None:
        steps = [(node, *tape.steps[node]) for node in nodes]
        self._steps = [(node, function_of(op, effort), args) for node, op, args in steps]
        self._cost = 20 + sum(cost_of(op) for _, op, _ in steps)
        self._budget = effort.budget

    def run(self, values: dict[Node, Any]) -> None:
        self._budget.spend(self._cost * (1 + (ctx.prec / 400) ** 2))
        for node, function, args in self._steps:
            if len(args) == 2:
                values[node] = function(values[args[0]], values[args[1]])
            elif len(args) == 1:
                values[node] = function(values[args[0]])
            else:
                values[node] = function(*[values[arg] for arg in args])

    def run_complex(self, values: dict[Node, Any]) -> None:
        self._budget.spend(2 * self._cost)
        for node, function, args in self._steps:
            values[node] = acb(function(*[acb(values[arg]) for arg in args]))


class Program:
    """Some nodes of a tape, ready to be evaluated at the working precision."""

    def __init__(self, tape: Tape, outputs: Sequence[Node]) -> None:
        self._tape, self._outputs = tape, tuple(outputs)
        operations = {node: tape.steps[node][0] for node in tape.needed(outputs)}
        self._inputs = {n: op.name for n, op in operations.items() if isinstance(op, Input)}
        self._order = [node for node in operations if node not in self._inputs]

    def __call__(self, point: Point, effort: Effort) -> list[arb]:
        values = self._load(point)
        _Code(self._tape, self._order, effort).run(values)
        return [values[node] for node in self._outputs]

    def complex(self, point: Point, effort: Effort) -> list[Any]:
        """The values, real where they can be, with complex numbers allowed on the way."""
        found = self(point, effort)
        unreal = [not isinstance(value, arb) or value.is_nan() for value in found]
        if not any(unreal):
            return found
        values = self._load(point)
        _Code(self._tape, self._order, effort).run_complex(values)
        again = (values[node] for node in self._outputs)
        return [
            first if not is_unreal else second.real if second.imag.contains(0) else second
            for first, second, is_unreal in zip(found, again, unreal, strict=True)
        ]

    def along(self, name: Hashable, point: Point, effort: Effort) -> Callable[[arb], list[arb]]:
        """The outputs as a function of one input. The rest is computed once per precision."""
        tape, variable = self._tape, self._tape.input(name)
        loaded = self._load({**point, name: arb(0)})
        moving = _Code(tape, (n for n in self._order if tape.depends(n, variable)), effort)
        fixed = _Code(tape, (n for n in self._order if not tape.depends(n, variable)), effort)
        by_precision: dict[int, dict[Node, Any]] = {}

        def evaluate(x: arb) -> list[arb]:
            values = by_precision.get(ctx.prec)
            if values is None:
                values = by_precision[ctx.prec] = loaded.copy()
                fixed.run(values)
            values[variable] = x
            moving.run(values)
            return [values[node] for node in self._outputs]

        return evaluate

    def _load(self, point: Point) -> dict[Node, Any]:
        try:
            return {node: point[name] for node, name in self._inputs.items()}
        except KeyError as error:
            raise Unresolved(f"{error.args[0]} has no value") from error
