"""The numerical method that a compiled formula uses for each kind of loop."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from types import SimpleNamespace

import sympy as sp

from symfisher.algebra.scalar.supremum import Supremum
from symfisher.evaluate.derivatives import Differences
from symfisher.evaluate.integrate.quadrature import Quadrature
from symfisher.evaluate.integrate.series import Series
from symfisher.evaluate.roots import LeastInteger, ScalarNewton
from symfisher.evaluate.supremum import Highest
from symfisher.precision import own_arb_precision
from symfisher.program.instructions import Program
from symfisher.program.loops import Derivative, Loop, Solution
from symfisher.program.lowering import lower
from symfisher.result import Definition


@own_arb_precision()
def runnable(
    exprs: Sequence[sp.Basic], inputs: Sequence[sp.Basic], where: Iterable[Definition] = ()
) -> Program:
    """Lowers the expressions, and gives each loop its `on_arrays` and `on_balls`."""
    return lower(exprs, inputs, where).with_methods(method_for)


def first_attempt(program: Program) -> Program | None:
    """The runnable program with each loop in doubles, and nan where that is not enough.

    It raises NotPortableError when it is run, if a loop holds what doubles cannot compute.
    """
    methods = [step.detail for _, step in program.floating if step.op == "loop"]
    if not methods or not all(hasattr(method, "quickly") for method in methods):
        return None
    return program.with_methods(lambda m: SimpleNamespace(on_arrays=getattr(m, "quickly", None)))


def method_for(
    loop: Loop,
) -> Differences | Highest | LeastInteger | ScalarNewton | Quadrature | Series:
    loop = replace(loop, lower=runnable)
    if isinstance(loop, Derivative):
        return Differences(loop)
    if isinstance(loop, Solution) and isinstance(loop.root.potential, Supremum):
        return Highest(loop, first_attempt)
    if isinstance(loop, Solution):
        return LeastInteger(loop) if loop.root.is_of_count else ScalarNewton(loop)
    return Series(loop) if loop.kind is sp.Sum else Quadrature(loop)
