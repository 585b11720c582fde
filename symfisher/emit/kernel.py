"""A program as NumPy source, with a running bound on its rounding error.

The bound on a value v is ulps·u·|v| + e. The count `ulps` is worked out while compiling. The
array e appears only after an operation that can cancel, so most formulas pay nothing for it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from symfisher.emit import special
from symfisher.emit.constants import as_double
from symfisher.emit.operations import FUNCTIONS
from symfisher.emit.program import ROUNDOFF, Instruction, Program

_TESTS = {"positive": ">", "nonnegative": ">=", "zero": "==", "nonzero": "!="}
_HARMLESS_ULPS = 1000


@dataclass(frozen=True)
class _Value:
    name: str
    sign: int = 0
    ulps: float = 0
    excess: str | None = None

    @property
    def size(self) -> str:
        return self.name if self.sign > 0 else f"abs({self.name})"

    @property
    def error(self) -> str | None:
        return _plus(self.ulps and f"{self.ulps * ROUNDOFF!r} * {self.size}", self.excess)


def _plus(*terms: Any) -> str | None:
    present = [term for term in terms if term]
    return f"({' + '.join(present)})" if present else None


def build_kernel(program: Program, guarded: bool = True) -> Callable[..., Any] | None:
    """A function from the inputs to (values, error bounds), or None if NumPy cannot do it all.

    A bound is None where it is negligible. Without `guarded`, conditions give plain booleans.
    """
    for _, step in program.floating:
        if step.op in ("loop", "foreign") or (
            step.op in FUNCTIONS and FUNCTIONS[step.op].array is None
        ):
            return None
    writer = _Writer(program, guarded)
    # The source holds only names made here and printed numbers, nothing of the user's.
    exec(writer.source(), writer.namespace)
    return writer.namespace["kernel"]


class _Writer:
    def __init__(self, program: Program, guarded: bool) -> None:
        self.program, self.guarded = program, guarded
        self.lines: list[str] = []
        self.namespace: dict[str, Any] = {"where": special.where, "nan": np.nan, "log": np.log}

    def source(self) -> str:
        values: dict[int, _Value] = {}
        for place, step in self.program.floating:
            code, ulps, excess = self._operation(f"v{place}", step, [values[a] for a in step.args])
            self.lines.append(f"v{place} = {code}")
            if excess and self.guarded:
                self.lines.append(f"e{place} = {excess}")
            excess = f"e{place}" if excess and self.guarded else None
            ulps = ulps if self.guarded else 0
            values[place] = _Value(f"v{place}", self.program.signs[place], ulps, excess)
        outputs = [values[place] for place in self.program.outputs]
        errors = [v.error if v.excess or v.ulps > _HARMLESS_ULPS else None for v in outputs]
        returned = "".join(f"{v.name}, " for v in outputs), "".join(f"{e}, " for e in errors)
        self.lines.append("return ({}), ({})".format(*returned))
        inputs = ", ".join(f"x{position}" for position in range(self.program.arity))
        return "\n    ".join([f"def kernel({inputs}):", *_freeing(self.lines)])

    def _operation(self, v: str, step: Instruction, args: list[_Value]) -> tuple[str, float, Any]:
        """The code for the value, its ulps, and the code for its excess error."""
        op = step.op
        if op == "input":
            return f"x{step.detail}", 0, None
        if op == "const":
            self.namespace[f"c{v}"], exact = as_double(step.detail)
            return f"c{v}", 0 if exact else 1, None
        if op in ("add", "sub"):
            return _sum(op, *args)
        if op in ("mul", "div"):
            return _product(v, op, *args)
        if op in ("neg", "abs", "same"):
            code = {"neg": "-{}", "abs": "abs({})", "same": "{}"}[op]
            return code.format(args[0].name), args[0].ulps, args[0].excess
        if op == "powi":
            return _whole_power(args[0], step.detail)
        if op == "pow":
            return _power(v, *args)
        if op in FUNCTIONS:
            return self._function(v, op, args)
        return self._logic(op, args)

    def _function(self, v: str, op: str, args: list[_Value]) -> tuple[str, float, Any]:
        function, x = FUNCTIONS[op], args[0]
        self.namespace |= {f"f_{op}": function.array, f"spread_{op}": function.spread}
        names = ", ".join(arg.name for arg in args)
        if function.gain is not None:
            excess = x.excess and f"spread_{op}({v}, ({names},), 0, {x.excess})"
            return f"f_{op}({names})", function.ulps + function.gain * x.ulps, excess
        spreads = [
            arg.error and f"spread_{op}({v}, ({names},), {position}, {arg.error})"
            for position, arg in enumerate(args)
        ]
        return (
            f"f_{op}({names})",
            function.ulps,
            _plus(*spreads, function.slack and repr(function.slack)),
        )

    def _logic(self, op: str, args: list[_Value]) -> tuple[str, float, Any]:
        """When guarded, a test that rounding could have decided wrongly is nan."""
        a = args[0].name
        if op in _TESTS:
            test = f"{a} {_TESTS[op]} 0"
            sure = f"abs({a}) >= 2 * {args[0].excess or 0}"
            return f"where({sure}, {test}, nan)" if self.guarded else test, 0, None
        b = args[1].name
        if op == "both":
            return f"{a} * {b}", 0, None
        if op == "either":
            return f"1 - (1 - {a}) * (1 - {b})" if self.guarded else f"{a} | {b}", 0, None
        yes, no = args[1:]
        excess = (
            yes.excess or no.excess
        ) and f"where({a} == 1, {yes.excess or 0}, {no.excess or 0})"
        code = f"where({a} == 1, {b}, where({a} == 0, {no.name}, nan))"
        return code, max(yes.ulps, no.ulps), excess


def _sum(op: str, a: _Value, b: _Value) -> tuple[str, float, Any]:
    code = f"{a.name} {'+' if op == 'add' else '-'} {b.name}"
    if a.sign * b.sign == (1 if op == "add" else -1):
        return code, max(a.ulps, b.ulps) + 1, _plus(a.excess, b.excess)
    return code, 1, _plus(a.error, b.error)


def _product(v: str, op: str, a: _Value, b: _Value) -> tuple[str, float, Any]:
    ulps = a.ulps + b.ulps + 1
    if op == "mul":
        excess = _plus(
            a.excess and f"{a.excess} * {_plus(b.size, b.excess)}",
            b.excess and f"{b.excess} * {a.size}",
        )
        return f"{a.name} * {b.name}", ulps, excess
    # A divisor that is lost in its own error leaves the quotient unbounded.
    divisor = f"where({b.size} > 4 * {b.excess}, {b.size}, nan)" if b.excess else b.size
    spread = _plus(a.excess, b.excess and f"{b.excess} * abs({v})")
    return f"{a.name} / {b.name}", ulps, spread and f"{spread} / {divisor}"


def _whole_power(x: _Value, n: int) -> tuple[str, float, Any]:
    def repeated(base: str, count: int) -> str:
        return " * ".join([base] * count) if count <= 6 else f"{base} ** {count}"

    bound = f"({x.size} + {x.excess})"
    excess = x.excess and f"{n} * {x.excess} * {repeated(bound, n - 1)}"
    return repeated(x.name, n), n * x.ulps + n - 1, excess


def _power(v: str, x: _Value, y: _Value) -> tuple[str, float, Any]:
    relative = _plus(x.ulps and repr(x.ulps * ROUNDOFF), x.excess and f"{x.excess} / {x.size}")
    spread = _plus(
        relative and f"{relative} * {y.size}", y.error and f"{y.error} * abs(log({x.size}))"
    )
    return f"{x.name} ** {y.name}", 2, spread and f"{spread} * abs({v})"


def _freeing(lines: list[str]) -> list[str]:
    """Drop each array after its last use, so that the working set stays in cache."""
    seen: set[str] = set()
    result: list[str] = []
    for line in reversed(lines):
        dead = set(re.findall(r"\b[ve]\d+\b", line)) - seen
        seen |= dead
        result.append(f"{line}; del {', '.join(sorted(dead))}" if dead and result else line)
    return result[::-1]
