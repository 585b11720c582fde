"""A tape on arrays of doubles, which is faster than balls when there are many observations."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from symfisher.check.effort import Effort, Point, Unresolved
from symfisher.check.numbers.functions import Function
from symfisher.check.numbers.tape import Input, Node, Outputs, Tape
from symfisher.program.balls import COMPARISONS
from symfisher.program.functions.doubles import scipy
from symfisher.program.operations import FUNCTIONS

_OWN: dict[str, Function] = {
    "add": np.add,
    "mul": np.multiply,
    "reciprocal": np.reciprocal,
    "square": np.square,
    "xlogy": lambda x, y: np.where(x == 0, 0.0, x * np.log(y)),
    "uppergamma": lambda a, x: scipy("gammaincc")(a, x) * scipy("gamma")(a),
    "lowergamma": lambda a, x: scipy("gammainc")(a, x) * scipy("gamma")(a),
    "abs": np.abs,
    "sign": np.sign,
    "select": np.where,
    "log_size": lambda x: np.log(np.abs(x)),
    "log_power": lambda exponent, size: np.where(exponent == 0, 0.0, exponent * size),
}
# The functions of a program give nan outside the range where they keep their digits.
_SCIPY = {"loggamma": "gammaln"} | {
    x: x for x in ("gamma", "rgamma", "digamma", "erf", "erfc", "erfinv", "erfcinv")
}


def _function(operation: Any) -> Function:
    if operation in COMPARISONS:
        return lambda x: COMPARISONS[operation](x, 0).astype(float)
    if operation in _SCIPY:
        return scipy(_SCIPY[operation])
    found = FUNCTIONS[operation].array if operation in FUNCTIONS else _OWN.get(operation)
    if found is None or not (operation in _OWN or isinstance(found, np.ufunc)):
        raise Unresolved("the integrand needs balls")
    return found


def logarithm(tape: Tape, node: Node) -> Node:
    """log |node|, factor by factor so that nothing overflows."""
    if not tape.is_observed(node):
        return tape.apply("log", tape.apply("abs", node))
    match tape.steps[node]:
        case "mul", (a, b):
            return tape.add(logarithm(tape, a), logarithm(tape, b))
        case "reciprocal", (a,):
            return tape.neg(logarithm(tape, a))
        case "pow", (a, b):
            return tape.apply("log_power", b, logarithm(tape, a))
        case "select", (condition, a, b):
            return tape.apply("select", condition, logarithm(tape, a), logarithm(tape, b))
        case "exp", (a,):
            return a
        case "gamma", (a,):
            return tape.apply("loggamma", a)
        case "rgamma", (a,):
            return tape.neg(tape.apply("loggamma", a))
    return tape.apply("log_size", node)


class Doubles:
    """Some nodes at one point of the parameters, as a function of arrays of observations."""

    def __init__(self, tape: Tape, outputs: Sequence[Node], point: Point, effort: Effort) -> None:
        moving = {n: tape.steps[n] for n in tape.needed(outputs) if tape.is_observed(n)}
        used = {*outputs, *(arg for _, args in moving.values() for arg in args)}
        fixed = sorted(used - set(moving))
        self._inputs = {n: op.name for n, (op, _) in moving.items() if isinstance(op, Input)}
        self._steps = [
            (n, _function(op), args) for n, (op, args) in moving.items() if n not in self._inputs
        ]
        values = Outputs(tape, fixed)(point, effort)
        self._fixed = {node: np.float64(float(v)) for node, v in zip(fixed, values, strict=True)}
        self._outputs, self._budget = outputs, effort.budget

    def __call__(self, observed: dict[Hashable, np.ndarray]) -> list[np.ndarray]:
        size = math.prod(np.broadcast_shapes(*(x.shape for x in observed.values())))
        self._budget.spend(len(self._steps) * (3 + size / 200))
        values: dict[Node, Any] = {n: observed[name] for n, name in self._inputs.items()}
        values |= self._fixed
        for node, function, args in self._steps:
            values[node] = function(*[values[arg] for arg in args])
        return [values[node] for node in self._outputs]
