"""Numerical derivatives: by finite differences, and by the chain rule along a tape."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.check.effort import Effort, Field, Point, widened
from symfisher.check.numbers.tape import Constant, Copy, Node, Operation, Tape, cost_of, function_of


def difference(function: Callable[[Any, Effort], Any], x: Any, bits: int, effort: Effort) -> Any:
    """A central difference that is good to `bits`, of a ball or of an array of them."""
    # Far from 1, a value may be huge beside its distance from the end of its range.
    lost = bits // 2 + (72 if effort.far else 8)
    with ctx.workprec(ctx.prec + lost):
        step = (abs(x) * arb(2) ** -lost).mid() if not x.contains(0) else arb(2) ** -lost
        above, below = (x + step).mid(), (x - step).mid()
        finer = effort.finer(lost)
        slope = (function(above, finer) - function(below, finer)) / (above - below)
        return slope * widened(arb(1), arb(2) ** (-bits - 4))


def partial_slope(field: Field, name: Hashable, point: Point, effort: Effort) -> np.ndarray:
    """A finite difference of each entry of a field."""

    def moved(x: arb, finer: Effort) -> np.ndarray:
        return field({**point, name: x}, finer)

    return difference(moved, point[name], effort.bits + 8, effort)


def jacobian(field: Field, names: Sequence[Hashable], point: Point, effort: Effort) -> np.ndarray:
    """Finite differences of a field: a row for each of its entries, a column for each name."""
    return np.array([partial_slope(field, name, point, effort).ravel() for name in names]).T


def hessians(field: Field, names: Sequence[Hashable], point: Point, effort: Effort) -> np.ndarray:
    """A matrix of second differences for each entry of a field."""
    found = jacobian(partial(jacobian, field, names), names, point, effort)
    return found.reshape(-1, len(names), len(names))


@dataclass(frozen=True)
class Partial:
    """The derivative of an operation in one argument, by a finite difference."""

    operation: Operation | str
    index: int

    @property
    def cost(self) -> int:
        return 10 + 3 * cost_of(self.operation)

    def __call__(self, effort: Effort, *args: Any) -> Any:
        function, exact = function_of(self.operation), [arg.mid() for arg in args]

        def moved(x: Any, finer: Effort) -> Any:
            exact[self.index] = x
            return function(finer, *exact)

        return difference(moved, args[self.index], effort.bits + 24, effort)


class ChainRule:
    """Adds to a tape the derivatives of its nodes in one input, where no kink is hit."""

    def __init__(self, tape: Tape, source: Node) -> None:
        self._tape, self._source = tape, source
        self._slopes = {source: tape.one}
        self._log_slopes: dict[Node, Node] = {}

    def slope(self, node: Node) -> Node:
        if not self._tape.depends(node, self._source):
            return self._tape.zero
        if node not in self._slopes:
            self._slopes[node] = self._slope(node)
        return self._slopes[node]

    def log_slope(self, node: Node) -> Node:
        """The derivative of log |node|, taken factor by factor so that tiny values do no harm."""
        if not self._tape.depends(node, self._source):
            return self._tape.zero
        if node not in self._log_slopes:
            self._log_slopes[node] = self._log_slope(node)
        return self._log_slopes[node]

    def _log_slope(self, node: Node) -> Node:
        t = self._tape
        match t.steps[node]:
            case "mul", (a, b):
                return t.add(self.log_slope(a), self.log_slope(b))
            case "reciprocal", (a,):
                return t.neg(self.log_slope(a))
            case "square", (a,):
                return t.mul(t.number(2), self.log_slope(a))
            case "pow", (a, b):
                in_exponent = t.mul(self.slope(b), t.apply("log", a))
                return t.add(t.mul(b, self.log_slope(a)), in_exponent)
            case "exp", (a,):
                return self.slope(a)
            case "gamma", (a,):
                return t.mul(t.apply("digamma", a), self.slope(a))
            case "rgamma", (a,):
                return t.neg(t.mul(t.apply("digamma", a), self.slope(a)))
            case "select", (condition, a, b):
                return t.apply("select", condition, self.log_slope(a), self.log_slope(b))
        return t.mul(self.slope(node), t.inverse(node))

    def _slope(self, node: Node) -> Node:
        t = self._tape
        operation, args = t.steps[node]
        match operation, args:
            case "add", (a, b):
                return t.add(self.slope(a), self.slope(b))
            case "mul", (a, b):
                return t.add(t.mul(self.slope(a), b), t.mul(a, self.slope(b)))
            case "pow", (a, b) if (whole := t.integer(b)) is not None:
                return t.mul(b, t.power(a, t.number(whole - 1)), self.slope(a))
            case "pow", (a, b):
                in_exponent = t.mul(self.slope(b), t.apply("xlogy", node, a))
                return t.add(t.mul(node, b, self.log_slope(a)), in_exponent)
            case "xlogy", (a, b):
                return t.add(t.apply("xlogy", self.slope(a), b), t.mul(a, self.log_slope(b)))
            case "log", (a,):
                return self.log_slope(a)
            case "exp" | "gamma" | "rgamma", _:
                return t.mul(node, self.log_slope(node))
            case "select", (condition, a, b):
                return t.apply("select", condition, self.slope(a), self.slope(b))
            case "positive" | "nonnegative" | "zero" | "nonzero" | "sign" | "floor", _:
                return t.zero
            case Copy(), (a,):
                return self.slope(a)
        return t.add(
            *(
                t.mul(self._partial(node, index), self.slope(arg))
                for index, arg in enumerate(args)
                if t.depends(arg, self._source)
            )
        )

    def _partial(self, node: Node, index: int) -> Node:
        """The derivative of a node in one of its own arguments."""
        t = self._tape
        operation, args = t.steps[node]
        a = args[0]
        match operation:
            case "reciprocal":
                return t.neg(t.apply("square", node))
            case "square":
                return t.add(a, a)
            case "abs":
                return t.apply("sign", a)
            case "lowergamma" | "uppergamma" if index == 1:
                slope = t.mul(t.power(args[1], t.sub(a, t.one)), t.apply("exp", t.neg(args[1])))
                return slope if operation == "lowergamma" else t.neg(slope)
            case "tan" | "tanh":  # as a product, which does not cancel in the tails
                return t.inverse(t.apply("square", t.apply(operation.replace("tan", "cos"), a)))
            case "sin" | "sinh" | "cosh" | "loggamma":
                slopes = {"sin": "cos", "sinh": "cosh", "cosh": "sinh", "loggamma": "digamma"}
                return t.apply(slopes[operation], a)
            case "cos":
                return t.neg(t.apply("sin", a))
            case "atan":
                return t.inverse(t.add(t.one, t.apply("square", a)))
            case "asinh":
                return t.power(t.add(t.one, t.apply("square", a)), t.number(-1, 2))
            case "besseli" | "besselk" if index == 1:
                higher = t.apply(operation, t.add(a, t.one), args[1])
                higher = higher if operation == "besseli" else t.neg(higher)
                return t.add(t.mul(a, t.inverse(args[1]), node), higher)
            case "erf" | "erfc":
                bell = t.apply("exp", t.neg(t.apply("square", a)))
                height = t.number(2 if operation == "erf" else -2)
                return t.mul(height, t.power(t.apply(Constant(sp.pi)), t.number(-1, 2)), bell)
        return t.apply(Partial(operation, index), *args)
