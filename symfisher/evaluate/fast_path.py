"""The test of the domain fused with a formula's first form, which is all that most calls run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.fallbacks import Fallbacks
from symfisher.evaluate.accuracy.ranges import assumed_interval, declared_intervals
from symfisher.evaluate.accuracy.variants import Input, condition_code
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import is_whole, needed_symbols
from symfisher.evaluate.portable.lowering import lower_portably, without_aliases
from symfisher.evaluate.portable.python import ARRAYS, POINT, define, runs_everywhere
from symfisher.precision import own_arb_precision
from symfisher.program.instructions import Program
from symfisher.result import Definition

_SHORTCUT = """def shortcut({parameters}):
    if {are_numbers}:
        try:
            found = direct({floats})
        except (ArithmeticError, ValueError):
            found = (False,)
        if not found[-1] and not (found := rescued({given})):
            return None
        return {assembled}
"""


@own_arb_precision()
def fast_path(
    fallbacks: Fallbacks | None,
    domain: Domain,
    symbols: Sequence[sp.Basic],
    where: Sequence[Definition],
) -> FastPath | None:
    """For calls that pass these symbols, which start with the fallbacks's own."""
    if fallbacks is None:
        return None
    conditions = [c for c in other_conditions(domain) if needed_symbols(c, where) <= set(symbols)]
    conditions += [
        is_whole(v.symbol) for v in domain.variables if v.integer and v.symbol in symbols
    ]
    try:
        program = lower_portably(without_aliases(conditions, where), symbols)
    except NotPortableError:
        return None
    if not runs_everywhere(program) or "sum" in program.operations:
        return None
    spans = declared_intervals(domain)
    inputs = [Input(f"x{i}", spans.get(s) or assumed_interval(s)) for i, s in enumerate(symbols)]
    return FastPath(fallbacks, inputs, program)


def other_conditions(domain: Domain) -> list[sp.Basic]:
    """Those that the variables' intervals do not express."""
    limits = (c for v in domain.variables for c in v.conditions if not c.rhs.is_number)
    return [*limits, *domain.constraints]


class FastPath:
    """Its source defines `inside`, and `direct`, whose flag includes `inside`."""

    def __init__(self, fallbacks: Fallbacks, inputs: Sequence[Input], tests: Program) -> None:
        self.fallbacks, self.inputs, scheme = fallbacks, inputs, fallbacks.scheme
        limits = (f"within({x.name}, {x.interval.low!r}, {x.interval.high!r})" for x in inputs)
        self.parameters = ", ".join(x.name for x in inputs)
        self.inside = " & ".join([*limits, *condition_code(tests, inputs)]) or "True"
        others = inputs[len(scheme.inputs) :]
        self.form = scheme.direct(others, tests) if scheme.has_direct else None

    @property
    def source(self) -> str:
        count = len(self.fallbacks.scheme.exprs)
        head = f"def direct({self.parameters}) -> ({'Real, ' * count}Flag)"
        absent = f"{head}: return {'nan, ' * count}False\n"
        inside = f"def inside({self.parameters}) -> Flag: return {self.inside}"
        return (self.form.source if self.form else absent) + inside

    @cached_property
    def on_arrays(self) -> Callable[..., Any] | None:
        if self.form is None:
            return None
        return np.errstate(all="ignore")(ARRAYS.load(self.form.source)["direct"])

    def shortcut(self, order: Sequence[int], cells: Cells) -> Callable[..., Any]:
        """A function of plain numbers, in this order. It gives None where it cannot serve."""
        namespace = POINT.load(self.source)
        used, skip = len(self.fallbacks.scheme.inputs), int(self.form is not None)

        def rescued(*values: float) -> Sequence[float] | None:
            try:
                values = tuple(map(float, values))
                is_inside = namespace["inside"](*values)
            except (ArithmeticError, ValueError):
                return None
            return self.fallbacks.at_point(values[:used], skip) if is_inside else None

        listed = "".join(f"found[{i}], " for i in cells.columns)
        source = _SHORTCUT.format(
            parameters=", ".join(self.inputs[i].name for i in order),
            are_numbers=" and ".join(f"type({x.name}) in numbers" for x in self.inputs) or True,
            given=self.parameters,
            floats=", ".join(f"float({x.name})" for x in self.inputs),
            assembled=f"array(({listed})).reshape{cells.shape}"
            if cells.shape
            else "float(found[0])",
        )
        numbers = frozenset({float, int, np.float64})
        names = {**namespace, "rescued": rescued, "array": np.array, "numbers": numbers}
        return define(source, names)["shortcut"]
