"""Expressions in matrices at full speed, as `arrays` has those in scalars.

A compiled formula would redo in high precision the wild points that a search only passes through.
This runs the same program in doubles alone.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import sympy as sp

from symfisher.evaluate.matrices.evaluator import problem_of
from symfisher.evaluate.matrices.machine import Machine
from symfisher.evaluate.preparation import prepared
from symfisher.fit.arrays import Array, Values
from symfisher.fit.parameters import shape_of
from symfisher.precision import own_arb_precision
from symfisher.result import Result


class StackFunction:
    """The parts of a result's tuple, which are nan unless its conditions surely hold.

    Values are matched by name, and the axes before a matrix's own two broadcast. `with_errors`
    puts a bound on its rounding error after each part.
    """

    def __init__(self, result: Result, with_errors: bool = False) -> None:
        self._result, self._copies = prepared(result), 1 + with_errors
        self._symbols = {symbol.name: symbol for symbol in self._result.domain.symbols}
        self._machines: dict[tuple[sp.Basic, ...], Machine] = {}

    @own_arb_precision()
    def _new_machine(self, given: Values) -> Machine:
        sizes = {s: int(x) for s, x in given.items() if s.is_integer and not x.ndim}
        problem, on_scalars = problem_of(self._result, list(given), sizes)
        conditions = [*problem.conditions, *on_scalars]
        problem = replace(problem, exprs=list(self._result.expr), conditions=conditions)
        inside = 2 * len(problem.exprs)
        outputs = [*range(0, inside, 2 // self._copies), inside]
        return Machine(problem.in_doubles(problem.lowered).only(outputs))

    @np.errstate(all="ignore")
    def __call__(self, values: Values) -> list[Array]:
        given = {self._symbols[s.name]: x for s, x in values.items() if s.name in self._symbols}
        for matrix in [symbol for symbol in given if symbol.is_Matrix]:
            pairs = zip(matrix.shape, given[matrix].shape[-2:], strict=True)
            given = {size: np.float64(count) for size, count in pairs if size.is_Symbol} | given
        if (machine := self._machines.get(tuple(given))) is None:
            machine = self._machines[tuple(given)] = self._new_machine(given)

        stacks = [x if s.is_Matrix else x[..., None, None] for s, x in given.items()]
        batch = np.broadcast_shapes(*(x.shape[:-2] for x in stacks))
        varying = frozenset(i for i, x in enumerate(stacks) if math.prod(x.shape[:-2]) != 1)
        for i, (symbol, x) in enumerate(zip(given, stacks, strict=True)):
            if i in varying:
                stacks[i] = np.broadcast_to(x, batch + x.shape[-2:]).reshape(-1, *x.shape[-2:])
            else:
                stacks[i] = x.reshape(x.shape[-2:] if symbol.is_Matrix else ())[()]

        def at(points: Array) -> list[Array]:
            return [x[points] if i in varying else x for i, x in enumerate(stacks)]

        count = math.prod(batch)
        shapes = [shape_of(part, given) for part in self._result.expr for _ in range(self._copies)]
        found = [np.empty((count, *(x or (1, 1)))) for x in shapes]
        for points, (*parts, inside) in machine.in_batches(at, varying, np.arange(count)):
            for out, part in zip(found, parts, strict=True):
                out[points] = np.where(inside, part, np.nan)
        return [out.reshape(batch + shape) for out, shape in zip(found, shapes, strict=True)]
