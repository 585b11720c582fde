"""A formula as straight-line code: the one form that every evaluator and printer starts from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

ROUNDOFF = 2.0**-53


class Instruction(NamedTuple):
    """An operation on the values of earlier instructions, which `args` gives by position.

    Besides the functions in `operations.FUNCTIONS`, `op` is one of:

    - input (`detail` is its position), const (a SymPy number)
    - add, sub, mul, div, neg, abs, powi (`detail` is the exponent)
    - pow (`detail` says whether the exponent is known to be whole)
    - positive, nonnegative, zero, nonzero, both, either, which give 1 or 0; select(test, yes, no)
    - same(a, b): one value in two forms, a for floating point and b for ball arithmetic
    - loop (`detail` is a record of `loops`), and part (`detail` says which of the loop's values)
    - foreign (`detail` is the name of a function in mpmath)
    - those on matrices, which `matrices` lists
    """

    op: str
    args: tuple[int, ...] = ()
    detail: Any = None


@dataclass(frozen=True, eq=False)
class Program:
    """An inner program that `is_entrywise` makes no matrix, and can take many indices at once."""

    inputs: tuple[Any, ...]
    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]
    is_entrywise: bool = True

    def only(self, positions: Sequence[int]) -> Program:
        return replace(self, outputs=tuple(self.outputs[i] for i in positions))

    def with_methods(self, method_for: Callable[[Any], Any]) -> Program:
        """The program in which each loop holds what `method_for` makes of its record."""

        def changed(step: Instruction) -> Instruction:
            if isinstance(step.detail, Program):
                return step._replace(detail=step.detail.with_methods(method_for))
            return step._replace(detail=method_for(step.detail)) if step.op == "loop" else step

        return replace(self, instructions=tuple(map(changed, self.instructions)))

    @cached_property
    def operations(self) -> frozenset[str]:
        """Those that a floating-point evaluation needs, in its inner programs too."""
        inner = (s.detail.operations for _, s in self.floating if isinstance(s.detail, Program))
        return frozenset(step.op for _, step in self.floating).union(*inner)

    @cached_property
    def has_loops(self) -> bool:
        return "loop" in self.operations

    @cached_property
    def is_complex(self) -> bool:
        """Whether it is written with the imaginary unit."""
        return any(step.op == "const" and step.detail.has(sp.I) for step in self.instructions)

    @cached_property
    def floating(self) -> tuple[tuple[int, Instruction], ...]:
        """The numbered instructions that a floating-point evaluation needs."""
        return self._needed({"same": slice(1)})

    @cached_property
    def unconditional(self) -> tuple[tuple[int, Instruction], ...]:
        """Those that ball arithmetic needs whichever branches are taken."""
        return self._needed({"same": slice(1, 2), "select": slice(1)})

    def _needed(self, used: dict[str, slice]) -> tuple[tuple[int, Instruction], ...]:
        """An operation in `used` keeps only those arguments."""
        needed, found = set(self.outputs), []
        for place in reversed(range(len(self.instructions))):
            step = self.instructions[place]
            if place in needed:
                step = step._replace(args=step.args[used[step.op]]) if step.op in used else step
                needed.update(step.args)
                found.append((place, step))
        return tuple(reversed(found))


class Builder:
    """Collects the instructions of a program, each distinct one once."""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self._numbered: dict[Instruction, int] = {}

    def emit(self, op: str, *args: int, detail: Any = None) -> int:
        step = Instruction(op, tuple(sorted(args)) if op in ("add", "mul") else args, detail)
        if step not in self._numbered:
            self._numbered[step] = len(self.instructions)
            self.instructions.append(step)
        return self._numbered[step]


class InOrder(Builder):
    """Keeps the terms of a sum or a product in the order given."""

    def emit(self, op: str, *args: int, detail: Any = None) -> int:
        count = len(self.instructions)
        if (place := super().emit(op, *args, detail=detail)) == count:
            self.instructions[place] = Instruction(op, args, detail)
        return place
