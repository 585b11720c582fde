"""Expressions in matrices, with their conditions, as a program for each arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.words import Words
from symfisher.derive.matrix.definitions import auxiliary_domain
from symfisher.evaluate.accuracy.double_double import Number, on_double_doubles
from symfisher.evaluate.accuracy.ranges import Interval, intervals_in
from symfisher.evaluate.matrices.bounds import Entrywise, MatrixBounds
from symfisher.evaluate.matrices.certified import Arithmetic, certified
from symfisher.evaluate.matrices.stable import stable
from symfisher.evaluate.matrices.structure import Facts, StructuredMatrices, needs_whole_ar1
from symfisher.evaluate.methods import method_for
from symfisher.evaluate.portable.lowering import PortableLowering
from symfisher.evaluate.portable.source import REAL
from symfisher.precision import guarded_property
from symfisher.program.instructions import ROUNDOFF, Instruction, Program
from symfisher.program.loops import Loop
from symfisher.program.lowering import Lowering
from symfisher.program.terms import Writer
from symfisher.result import Alias, Definition

_LAST_RESORT = """def last_resort({parameters}) -> (Real, Flag):
    "In higher precision, and whether the formula holds. An entry that is still unsure is nan."
    v1, e1, valid = precisely({parameters})
    v2 = accurate(v1, e1, {tolerance!r})
"""
_AT_NEARBY_DATA = """    if every(is_known(accurate(v1, e1, 1e-20)) | negated(valid)):
        return v2, valid
    t1, e2, good = precisely({near})
    v2 = or_sensitive(v2, v1, e1, (abs(t1 - v1) - e1 - e2) / 4)
    used = 2 * (abs(t1) + e2) < abs(v1) - e1
    if some(negated(is_known(v2)) | (largest(where(used, 1, 0)) > 0)):
        t1, e2, good = precisely({far})
        v2 = or_sensitive(v2, v1, e1, where(abs(v1) > e1, 0, (abs(t1 - v1) - e1 - e2) * 1.5e-11))
        valid = valid & (largest(where(used & (2 * abs(t1) < abs(v1)), 1, 0)) == 0)
"""


def last_resort(names: Sequence[str], is_array: Sequence[bool], tolerance: float) -> str:
    """Prints the function that judges what `precisely` gives: a value, its error and validity.

    An error is also small enough if moving the data by a few ulp changes the value by more. A value
    that such a move halves, and a larger move too, is that of a rank which is lost. The larger move
    also shows a double zero, but says nothing of other values, which may change with its square.
    """

    def moved(amount: float) -> str:
        phases = ((name, 1 + k / 7) for k, name in enumerate(names))
        calls = (f"nudged_entries({name}, {amount!r}, {phase:.3f})" for name, phase in phases)
        return ", ".join(
            x if flag else name for x, flag, name in zip(calls, is_array, names, strict=True)
        )

    source = _LAST_RESORT + _AT_NEARBY_DATA * any(is_array) + "    return v2, valid\n"
    return source.format(
        parameters=", ".join(names), tolerance=tolerance, near=moved(2.0**-50), far=moved(2.0**-24)
    )


def entrywise(loop: Loop) -> Entrywise:
    return Entrywise(Instruction("loop", (), method_for(loop)))


def typical_sizes(domain: Domain, written: sp.Basic) -> dict[sp.Basic, int]:
    """Guesses that a size which counts the columns of a table is small, and any other large."""
    tables = [m.symbol for m in domain.matrices if m.symbol.rows != m.symbol.cols]
    sizes = sp.Tuple(*(n for x in written.atoms(sp.MatrixExpr) for n in x.shape)).free_symbols
    return dict.fromkeys(sizes, 1000) | {s: 10 for x in tables for s in x.cols.free_symbols}


@dataclass(frozen=True, eq=False)
class Problem:
    """`sizes` has typical values, which choose the order of products and what is never formed."""

    exprs: Sequence[sp.Basic]
    conditions: Sequence[sp.Basic]
    inputs: Sequence[sp.Basic]
    domain: Domain
    where: Sequence[Definition] = ()
    sizes: Mapping[sp.Basic, int] = field(default_factory=dict)
    method_for: Callable[[Loop], Any] = entrywise

    def lowering(self, kind: type[Lowering]) -> Lowering:
        wanted = [stable(expr) for expr in (*self.exprs, *self.conditions)]
        where = [replace(d, expr=stable(d.expr)) if isinstance(d, Alias) else d for d in self.where]
        definite = {c.args[0] for c in wanted if isinstance(c, PositiveDefinite)}
        words = Words(self.domain + auxiliary_domain(self.where))
        facts = Facts(words, definite, self.sizes, any(map(needs_whole_ar1, wanted)))
        rules = partial(StructuredMatrices, facts)
        return kind(wanted, self.inputs, where, matrices=rules, tabulates=True)

    @guarded_property
    def lowered(self) -> Program:
        return self.lowering(Lowering).program().with_methods(self.method_for)

    @guarded_property
    def portable(self) -> Program:
        """Raises NotPortableError if some operation has no routine."""
        return self.lowering(PortableLowering).program()

    @guarded_property
    def intervals(self) -> list[Interval]:
        return intervals_in(self.domain, self.inputs)

    def _bounded(self, program: Program, limited: bool = True) -> tuple[MatrixBounds, list[Any]]:
        bounds = MatrixBounds()
        inputs = list(map(bounds.input, self.inputs, self.intervals))
        return bounds, bounds.run(program, inputs, limited)

    def in_doubles(self, program: Program) -> Program:
        """Gives each value and its error, whether the conditions surely hold, and surely fail."""
        bounds, values = self._bounded(certified(program, Arithmetic.DOUBLES))
        found, tests = values[: len(self.exprs)], values[len(self.exprs) :]
        pairs = [x for value in found for x in (value.term, ROUNDOFF * bounds.guarded_error(value))]
        verdicts, write = [bounds.verdicts(test) for test in tests], bounds.write
        inside = write.all_of(holds for holds, _ in verdicts)
        return write.program([*pairs, inside, ~write.all_of(~fails for _, fails in verdicts)])

    def plainly(self) -> Program:
        """Gives the values alone, with each factorisation as one operation."""
        bounds, values = self._bounded(self.portable.only(range(len(self.exprs))), limited=False)
        return bounds.write.program([value.term for value in values])

    def in_double_doubles(self) -> Program:
        """Gives the first value and its error as doubles, and whether the conditions hold."""
        write, program = Writer(), certified(self.portable, Arithmetic.DOUBLE_DOUBLES)
        inputs = [
            Number(write.input(REAL), REAL, bool(s.is_Symbol and s.is_integer)) for s in self.inputs
        ]
        value, *others = on_double_doubles(write, program, inputs)
        error = write("rounded", write("dd_radius", value.precise))
        inside = write.all_of(test.term for test in others[len(self.exprs) - 1 :])
        return write.program([value.double, error, inside])

    @guarded_property
    def in_balls(self) -> Program:
        return certified(self.lowered, Arithmetic.BALLS)
