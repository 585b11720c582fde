"""Integrands, terms and equations in plain doubles, with a bound on their rounding errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.error_bounds import Bounds, Value
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.accuracy.ranges import Interval, assumed_interval
from symfisher.evaluate.portable.python import ARRAYS, runs_on_arrays
from symfisher.evaluate.portable.source import FLAG, REAL, Function, value_names
from symfisher.program.instructions import ROUNDOFF, Instruction, Program

_NODES_AT_ONCE = 12000  # so many fit in the cache


def blocks(count: int, nodes: int) -> Iterator[slice]:
    """Runs of the rows of a table with so many nodes in each."""
    rows = max(1, _NODES_AT_ONCE // nodes)
    return (slice(start, start + rows) for start in range(0, count, rows))


def as_doubles(inputs: Sequence[Extended]) -> tuple[list[Any], tuple[int, ...]]:
    """The values, and for each a power of two that bounds its errors in roundoffs.

    A value that is much rougher than that of a good root is nan.
    """
    values, ulps = [], []
    for x in inputs:
        is_sharp = (x.error < 2**12 * ROUNDOFF) & ((abs(x.exponent) < 1000) | (x.mantissa == 0))
        worst = np.where(is_sharp, x.error, 0).max() / ROUNDOFF
        values.append(np.where(is_sharp, x.double, np.nan))
        ulps.append(1 << int(worst).bit_length() if worst else 0)
    return values, tuple(ulps)


class _AtNodes(Bounds):
    """Lets overflow and underflow go untested in what depends on the last input."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        varying: dict[int, Instruction] = {}
        for place, step in program.floating:
            if step == ("input", (), len(program.inputs) - 1) or varying.keys() & step.args:
                varying[place] = step
        self._varying = set(varying.values())

    def _function(self, step: Instruction, span: Interval, *args: Value) -> Value:
        """A function that has surely levelled off needs no digit of its argument."""
        made, x = super()._function(step, span, *args), args[0]
        if step.op not in ("exp", "expm1", "erfc") or not (made.needs and made.excess):
            return made
        depth = abs(x.term) if step.op == "erfc" else -x.term
        is_level = depth > 800 + ROUNDOFF * (self.error(x) or 0)
        needs = frozenset({is_level | self.write.all_of(self.tests(made.needs))})
        return replace(made, needs=needs, excess=self.write("select", is_level, 0, made.excess))

    def _limited(self, value: Value, step: Instruction, least: float, most: float) -> Value:
        return value if step in self._varying else super()._limited(value, step, least, most)


class Kernel:
    """Runs a program on arrays that broadcast, so what is free of the nodes is computed once.

    A tiny value counts as an error. An integrand need not be tested for that at each node, since
    its quadrature notices the zeros and the noise that the limits of doubles make.
    """

    def __init__(self, program: Program, is_integrand: bool = False) -> None:
        if not runs_on_arrays(program) or program.is_complex:
            raise NotPortableError("it cannot be computed in doubles")
        self._program, self._is_integrand = program, is_integrand
        self._function = cache(self._compiled)

    def _compiled(self, ulps: tuple[int, ...]) -> Callable[..., Any]:
        bounds = _AtNodes(self._program) if self._is_integrand else Bounds(allows_underflow=True)
        symbols = self._program.inputs
        inputs = [bounds.input(symbol, assumed_interval(symbol)) for symbol in symbols]
        inputs[: len(ulps)] = (replace(x, ulps=n) for x, n in zip(inputs, ulps, strict=False))
        values = bounds.run(self._program, inputs)
        good = bounds.write.all_of(bounds.tests(set().union(*(x.needs for x in values))))
        errors = [bounds.error(x) or bounds.write.term(0) for x in values]
        program = bounds.write.program([*(x.term for x in values), *errors, good])
        kinds = dict.fromkeys(value_names(2 * len(values)), REAL) | {"good": FLAG}
        names = [f"x{i}" for i in range(len(inputs))]
        return ARRAYS.load(Function("kernel", program, names, kinds).source)["kernel"]

    def __call__(self, inputs: Sequence[Any], ulps: tuple[int, ...]) -> tuple[Any, Any]:
        """The values and their errors in roundoffs, as one array, and where they are known.

        The array is shaped (2, outputs, ...). `ulps` are those of the first inputs.
        """
        *parts, good = self._function(ulps)(*inputs)
        found = np.empty((len(parts), *np.broadcast_shapes(*map(np.shape, inputs))))
        for row, part in zip(found, parts, strict=True):
            row[...] = part
        return found.reshape(2, -1, *found.shape[1:]), good & np.isfinite(found).all(axis=0)
