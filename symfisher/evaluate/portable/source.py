"""Prints a program as functions in the portable subset of Python.

The program has been through a pass, which labels each of its inputs with a kind.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from symfisher.errors import NotPortableError
from symfisher.program.instructions import Instruction, Program
from symfisher.program.terms import Term, Writer

MOST_TERMS = 2**25
REAL, FLAG, DOUBLE_DOUBLE, SEQUENCE = "Real", "Flag", "DoubleDouble", "Sequence"
_LONGEST_INLINE = 36
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "both": "&", "either": "|"}
_OVER_AN_INDEX = ("sum", "dd_sum", "table")


def value_names(count: int) -> list[str]:
    return [f"v{i + 1}" for i in range(count)]


def block(head: str, lines: Iterable[str]) -> list[str]:
    return [head, *(f"    {line}" for line in lines)]


def function_source(
    name: str,
    parameters: Sequence[str],
    note: str,
    lines: Sequence[str],
    results: Mapping[str, str],
) -> str:
    """`parameters` are annotated, and `results` gives the kind of each name that is returned."""
    kinds = ", ".join(results.values())
    head = f"def {name}({', '.join(parameters)}) -> ({kinds}):"
    body = [*[repr(note)] * bool(note), *lines, f"return ({', '.join(results)})"]
    return "\n".join(block(head, body)) + "\n"


def as_expression(program: Program, names: Sequence[str]) -> str:
    """Prints the output with no temporary."""
    codes: dict[int, str] = {}
    for place, step in program.floating:
        args = [codes[arg] for arg in step.args]
        codes[place] = f"({names[step.detail] if step.op == 'input' else step_code(step, args)})"
    return codes[program.outputs[0]]


def one_turn(total: Instruction) -> Program:
    """Extends the inner program of a sum, so that it adds its terms unless the index is too high.

    After its own inputs it takes the last index and the state, and it gives the new state. That is
    the sums, and in doubles then what rounding has lost from each, as in Kahan's method.
    """
    write = Writer(total.detail)
    is_used = write("input", detail=0) <= write.input(REAL)
    terms = [Term(write, place) for place in total.detail.outputs]
    if total.op == "dd_sum":
        terms = [write("dd_select", is_used, x, write("exact", 0)) for x in terms]
        return write.program([write("dd_add", write.input(DOUBLE_DOUBLE), x) for x in terms])
    sums = [write.input(REAL) for _ in terms]
    terms = [write("select", is_used, x, 0) - write.input(REAL) for x in terms]
    pairs = list(zip(sums, terms, strict=True))
    return write.program([*(s + x for s, x in pairs), *(s + x - s - x for s, x in pairs)])


@dataclass(frozen=True)
class Function:
    """A program as the function `name`. With `on_vectors`, its sums take all terms in one call."""

    name: str
    program: Program
    parameters: Sequence[str]
    results: Mapping[str, str]
    note: str = ""
    on_vectors: bool = False

    @property
    def source(self) -> str:
        helpers, lines = self._body()
        kinds = zip(self.parameters, self.program.inputs, strict=True)
        parameters = [f"{name}: {kind}" for name, kind in kinds]
        return helpers + function_source(self.name, parameters, self.note, lines, self.results)

    def _body(self) -> tuple[str, list[str]]:
        """What is short and used once is written in place. t is for values, and e for errors."""
        program = self.program
        uses = Counter([*program.outputs, *(x for _, step in program.floating for x in step.args)])
        values = [i for i, name in enumerate(self.results) if name[1:].isdigit()]
        is_value = dict(program.only(values).floating)
        counts: Counter[str] = Counter()
        codes: dict[int, str] = {}
        helpers: list[str] = []
        lines: list[str] = []

        def fresh(place: int) -> str:
            counts[prefix := "t" if place in is_value else "e"] += 1
            return f"{prefix}{counts[prefix]}"

        for place, step in program.floating:
            args = [codes[arg] for arg in step.args]
            if step.op == "input":
                codes[place] = self.parameters[step.detail]
            elif step.op == "part":
                codes[place] = args[0].split(", ")[step.detail]
            elif step.op in _OVER_AN_INDEX:
                name = f"{self.name}_sum{len(helpers) + 1}"
                helpers.append(self._over_an_index(name, step))
                codes[place] = ", ".join(fresh(place) for _ in step.detail.outputs)
                lines.append(f"{codes[place]} = {name}({', '.join(args)})")
            elif step.op in ("number", "flag") or (
                uses[place] == 1
                and len(re.sub("[() ]", "", step_code(step, args))) < _LONGEST_INLINE
            ):
                codes[place] = f"({step_code(step, args)})"
            else:
                codes[place] = fresh(place)
                lines.append(f"{codes[place]} = {step_code(step, args)}")
        ends = zip(self.results, program.outputs, strict=True)
        return "".join(helpers), [*lines, *(f"{name} = {codes[place]}" for name, place in ends)]

    def _over_an_index(self, name: str, step: Instruction) -> str:
        inner: Program = step.detail
        kind, prefix = (DOUBLE_DOUBLE, "dd_") if step.op == "dd_sum" else (REAL, "")
        results = dict.fromkeys(value_names(len(inner.outputs)), kind)
        names = [f"x{i}" for i in range(1, len(inner.inputs))]
        at_once = self.on_vectors and inner.is_entrywise
        if step.op == "table" and not at_once:
            raise NotPortableError("each entry of one of its matrices needs a matrix of its own")
        body = inner if at_once else one_turn(step)
        found = value_names(len(body.outputs))
        passed = (
            ["first + indices(used)", *names]
            if at_once
            else ["first + step", *names, "last", *found]
        )
        call = f"{', '.join(found)} = {name}_term({', '.join(passed)})"
        if at_once:
            whole = "{}" if step.op == "table" else f"{prefix}total({{}})"
            lines = ["used = maximum(last - first + 1, 0)", call]
            lines += [f"{v} = " + whole.format(f"{prefix}filled({v}, used, 1)") for v in results]
        else:
            lines = [f"good = last - first < {MOST_TERMS}"]
            lines += [f"{v} = {'exact(0)' if prefix else 0}" for v in found]
            lines += block("for step in range(trips(where(good, last - first + 1, 0))):", [call])
            lines += [f"{v} = where(good, {v}, nan)" for v in results]
        own = ["k", *(f"x{i}" for i in range(1, len(body.inputs)))]
        on_vectors = self.on_vectors and not at_once
        term = Function(f"{name}_term", body, own, dict.fromkeys(found, kind), "", on_vectors)
        kinds = zip(["first", "last", *names], [REAL, *inner.inputs], strict=True)
        parameters = [f"{x}: {kind}" for x, kind in kinds]
        return term.source + function_source(name, parameters, "", lines, results)


def step_code(step: Instruction, args: list[str]) -> str:
    op, detail = step.op, step.detail
    if op in ("number", "flag"):
        return repr(detail).removesuffix(".0")
    if op == "mul" and args[1][1:2].isdigit() and args[1][0] == "(":
        args = args[::-1]  # a number reads better in front
    if op in _SIGNS or op == "compare":
        return f"{args[0]} {detail or _SIGNS[op]} {args[1]}"
    if op in ("neg", "field"):
        return f"-{args[0]}" if op == "neg" else f"{args[0]}.{detail}"
    if op == "data":
        numbers = tuple(np.asarray(detail.values, float).ravel("F").tolist())
        return f"reshaped(listed({numbers!r}), {detail.rows})"
    fixed = detail if op == "within" else [detail[0]] if op == "polynomial" else []
    return f"{'where' if op == 'select' else op}({', '.join([*args, *map(repr, fixed)])})"
