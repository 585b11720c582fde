"""A program on arrays of doubles, as exported code runs it: with no check of any range."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.portable.library import routines
from symfisher.evaluate.portable.python import ARRAYS, BY_SERIES, NATIVE
from symfisher.export.readable.lowering import ReadableLowering
from symfisher.program.constants import as_double
from symfisher.program.functions.doubles import polygamma, scipy, trigamma
from symfisher.program.instructions import Instruction, Program
from symfisher.result import Alias

_IN_SCIPY = {name: name for name in ("exp1", "erfcx", "expit")} | {
    "digamma": "psi",
    "besseli": "iv",
}
_OPERATIONS: MappingProxyType[str, Callable[..., Any]] = MappingProxyType(
    {op: getattr(operator, op) for op in ("add", "sub", "mul", "neg", "abs")}
    | {op: scipy(name) for op, name in _IN_SCIPY.items()}
    | {
        "div": operator.truediv,
        **dict.fromkeys(("same", "from_one"), np.positive),
        "select": np.where,
        "both": np.logical_and,
        "either": np.logical_or,
        "logaddexp": np.logaddexp,
        "besseli_scaled": lambda n, x: scipy(f"i{n:g}e")(x) if n in (0, 1) else scipy("ive")(n, x),
        "trigamma": trigamma,
        "polygamma": polygamma,
    }
)


_WITH_DETAIL = ("input", "const", "powi", "named", "horner", "compare")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def as_printed(
    exprs: Sequence[sp.Basic], symbols: Sequence[sp.Basic], where: Sequence[Alias] = ()
) -> Program:
    return ReadableLowering(exprs, symbols, where, tabulates=True).program()


def can_run(program: Program) -> bool:
    """Libraries' other functions, or these at every order, are too inexact or slow to probe."""
    steps = dict(program.floating)
    orders = (s.args[0] for s in steps.values() if s.op.startswith(("bessel", "polygamma")))
    is_known = program.operations <= {*_OPERATIONS, *NATIVE, *routines(), *_WITH_DETAIL, "LambertW"}
    is_known = is_known and program.operations.isdisjoint(BY_SERIES)
    return is_known and all(steps[place].op == "const" for place in orders)


@np.errstate(all="ignore")
def all_values(program: Program, points: Sequence[Any]) -> dict[int, Any]:
    """The value of each instruction, by its place. `points` has an array for each input."""
    values: dict[int, Any] = {}
    for place, step in program.floating:
        args = [values[arg] for arg in step.args]
        values[place] = points[step.detail] if step.op == "input" else _value(step, args)
    return values


def outputs(program: Program, points: Any) -> Any:
    values = all_values(program, points)
    return np.array([values[place] + np.zeros(points.shape[1:]) for place in program.outputs])


def _value(step: Instruction, args: list[Any]) -> Any:
    if step.op == "const":
        return np.float64(as_double(step.detail)[0])
    if step.op == "powi":
        return args[0] ** step.detail
    if step.op == "named":
        return np.float64(step.detail[1])
    if step.op == "horner":
        return np.polyval(np.array(step.detail, float), args[0])
    if step.op == "compare":
        return _COMPARISONS[step.detail](*args)
    return (_OPERATIONS.get(step.op) or ARRAYS[step.op])(*args)
