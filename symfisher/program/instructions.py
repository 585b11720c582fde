"""A formula as straight-line code: the one form that every evaluator and printer starts from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import sympy as sp

if TYPE_CHECKING:
    from flint import acb

    from symfisher.evaluate.accuracy.extended_range.numbers import Extended

ROUNDOFF = 2.0**-53


class Instruction(NamedTuple):
    """An operation on the values of earlier instructions, which `args` gives by position.

    Besides the functions in `operations.FUNCTIONS`, `op` is one of:

    - input (`detail` is its position), const (a SymPy number)
    - add, sub, mul, div, neg, abs, powi (`detail` is the exponent)
    - positive, nonnegative, zero, nonzero, both, either, which give 1 or 0; select(test, yes, no)
    - same(a, b): one value in two forms, a for floating point and b for ball arithmetic
    - loop (`detail` is a Loop), and part (`detail` says which of the loop's values)
    - foreign (`detail` is the name of a function in mpmath)
    """

    op: str
    args: tuple[int, ...] = ()
    detail: Any = None


class Loop(Protocol):
    """Integrals, sums or a root: several values that take a numerical method to find."""

    def on_arrays(self, inputs: Sequence[Extended], size: int) -> list[Extended]: ...

    def on_balls(self, inputs: Sequence[acb]) -> list[acb]: ...


@dataclass(frozen=True)
class Program:
    inputs: tuple[Any, ...]
    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]

    def only(self, positions: Sequence[int]) -> Program:
        return replace(self, outputs=tuple(self.outputs[i] for i in positions))

    @cached_property
    def has_loops(self) -> bool:
        return any(step.op == "loop" for _, step in self.floating)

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
