"""A pass that turns a program into one on double-doubles, which carry their own error bounds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy as sp

from symfisher.evaluate.accuracy.error_bounds import COMPARISONS, is_whole, whole_number
from symfisher.evaluate.portable.source import DOUBLE_DOUBLE, REAL
from symfisher.program.constants import as_fraction
from symfisher.program.instructions import Instruction, Program
from symfisher.program.operations import REARRANGEMENTS, ROUGH
from symfisher.program.terms import Term, Writer

_FIELDS = ("high", "low", "scale", "error")


class Number(NamedTuple):
    """Exact data and whole numbers stay plain doubles until arithmetic needs more."""

    term: Term
    kind: str = DOUBLE_DOUBLE
    is_whole: bool = False

    @property
    def is_plain(self) -> bool:
        return self.kind != DOUBLE_DOUBLE

    @property
    def precise(self) -> Term:
        return self.term.write("exact", self.term) if self.is_plain else self.term

    @property
    def double(self) -> Term:
        return self.term if self.is_plain else self.term.write("rounded", self.term)


def on_double_doubles(write: Writer, program: Program, inputs: Sequence[Number]) -> list[Number]:
    values: dict[int, Any] = {}
    for place, step in program.floating:
        args = [values[arg] for arg in step.args]
        values[place] = inputs[step.detail] if step.op == "input" else _step(write, step, args)
    return [values[place] for place in program.outputs]


def _step(write: Writer, step: Instruction, args: list[Any]) -> Number | list[Number]:
    op = step.op
    if op in ("part", "same"):
        return args[0][step.detail] if op == "part" else args[0]
    if op in ("sum", "table"):
        return _over_an_index(write, step, args)
    if op == "const":
        return _constant(write, step.detail)._replace(is_whole=is_whole(step, [], False))
    if op in ("number", "data"):
        return Number(write(op, detail=step.detail), REAL)
    if op in ("quotient", "remainder", "whole"):
        return Number(whole_number(op, *(x.double for x in args)), REAL, True)
    if op in COMPARISONS:
        return Number(_comparison(op, args[0]), REAL)
    count = REARRANGEMENTS.get(op, len(args))
    is_exact = op in REARRANGEMENTS or op in ("select", "neg", "abs", "both", "either")
    is_count = is_whole(step, [x.is_whole for x in args], False)
    if op in ROUGH or is_count or (is_exact and all(x.is_plain for x in args[:count])):
        is_count = is_count or (op == "select" and all(x.is_whole for x in args[1:]))
        return Number(write(op, *(x.double for x in args)), REAL, is_count)
    if op == "midpoint" and args[0].is_plain:
        return args[0]
    terms = [x.precise if i < count else x.double for i, x in enumerate(args)]
    if op in REARRANGEMENTS:
        fields = ([write("field", x, detail=name) for x in terms[:count]] for name in _FIELDS)
        parts = (write(op, *field, *terms[count:]) for field in fields)
        return Number(write("balanced" if op == "diag" else "Parts", *parts))
    op = "matmul" if op == "spread" else "whole_pow" if op == "pow" and step.detail else op
    if op == "select":
        terms[0] = args[0].term
    return Number(write(f"dd_{op}", *terms, *[step.detail] * (op == "powi")))


def _comparison(op: str, x: Number) -> Term:
    """A number that cannot be told from 0 counts as 0."""
    write = x.term.write
    if x.is_plain:
        return write("compare", x.term, 0, detail=COMPARISONS[op])
    high, error = (write("field", x.term, detail=name) for name in ("high", "error"))
    if op in ("positive", "nonnegative"):
        return high > error if op == "positive" else high >= -error
    return abs(high) > error if op == "nonzero" else abs(high) <= error


def _over_an_index(write: Writer, step: Instruction, args: list[Number]) -> list[Number]:
    inner, (first, last, *outer) = Writer(), args
    index = Number(inner.input(REAL), REAL, True)
    inputs = [index, *(x._replace(term=inner.input(x.kind)) for x in outer)]
    terms = [x.precise for x in on_double_doubles(inner, step.detail, inputs)]
    passed = [first.double, last.double, *(x.term for x in outer)]
    if step.op == "sum":
        found = write("dd_sum", *passed, detail=inner.program(terms, step.detail.is_entrywise))
        return [Number(found.part(k)) for k in range(len(terms))]
    fields = [inner("field", terms[0], detail=name) for name in _FIELDS]
    found = write("table", *passed, detail=inner.program(fields, step.detail.is_entrywise))
    return [Number(write("Parts", *map(found.part, range(len(_FIELDS)))))]


def _constant(write: Writer, number: sp.Expr) -> Number:
    if not number.is_finite:
        return Number(write.term(math.nan), REAL)
    fraction = number if number.is_Rational else sp.Rational(number.evalf(40))
    scale = abs(fraction.p).bit_length() - fraction.q.bit_length()
    if abs(scale) < 900 and as_fraction(float(fraction)) == number:
        return Number(write.term(float(fraction)), REAL)
    mantissa = fraction / sp.Integer(2) ** scale
    low = mantissa - as_fraction(float(mantissa))
    return Number(write("Parts", float(mantissa), float(low), scale, 3e-32))
