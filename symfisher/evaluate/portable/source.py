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

MOST_TERMS = 2**25
REAL, FLAG, DOUBLE_DOUBLE, SEQUENCE = "Real", "Flag", "DoubleDouble", "Sequence"
_LONGEST_INLINE = 36
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/", "both": "&", "either": "|"}
_OVER_AN_INDEX = ("sum", "dd_sum", "table")
_LOOP = """good = last - first < {most}
{starts}
for step in range(trips(where(good, last - first + 1, 0))):
    used = first + step <= last
    {terms} = {name}_term(first + step{arguments})
{additions}
{ends}"""
_COMPENSATED = """    t{0} = where(used, t{0}, 0) - e{0}
    grown = v{0} + t{0}
    e{0} = grown - v{0} - t{0}
    v{0} = grown"""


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


def as_expressions(program: Program, names: Sequence[str]) -> list[str]:
    """Prints each output with no temporary."""
    codes: dict[int, str] = {}
    for place, step in program.floating:
        args = [codes[arg] for arg in step.args]
        codes[place] = f"({names[step.detail] if step.op == 'input' else _code(step, args)})"
    return [codes[place] for place in program.outputs]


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
                uses[place] == 1 and len(re.sub("[() ]", "", _code(step, args))) < _LONGEST_INLINE
            ):
                codes[place] = f"({_code(step, args)})"
            else:
                codes[place] = fresh(place)
                lines.append(f"{codes[place]} = {_code(step, args)}")
        ends = zip(self.results, program.outputs, strict=True)
        return "".join(helpers), [*lines, *(f"{name} = {codes[place]}" for name, place in ends)]

    def _over_an_index(self, name: str, step: Instruction) -> str:
        inner: Program = step.detail
        numbers = range(1, len(inner.outputs) + 1)
        kind, prefix = (DOUBLE_DOUBLE, "dd_") if step.op == "dd_sum" else (REAL, "")
        results = dict.fromkeys(value_names(len(numbers)), kind)
        names = [f"x{i}" for i in range(1, len(inner.inputs))]
        fields = {"name": name, "arguments": "".join(f", {x}" for x in names)}
        fields["terms"] = ", ".join(f"t{i}" for i in numbers)
        at_once = self.on_vectors and inner.is_entrywise
        if step.op == "table" and not at_once:
            raise NotPortableError("each entry of one of its matrices needs a matrix of its own")
        if at_once:
            whole = "{}" if step.op == "table" else f"{prefix}total({{}})"
            lines = ["used = maximum(last - first + 1, 0)"]
            lines.append("{terms} = {name}_term(first + indices(used){arguments})".format(**fields))
            lines += [f"v{i} = " + whole.format(f"{prefix}filled(t{i}, used, 1)") for i in numbers]
        else:
            start = "v{0} = exact(0)" if prefix else "v{0} = 0\ne{0} = 0"
            addition = "    v{0} = v{0} + where(used, t{0}, 0)" if prefix else _COMPENSATED
            parts = {
                "starts": start,
                "additions": addition,
                "ends": "v{0} = where(good, v{0}, nan)",
            }
            fields |= {key: "\n".join(map(text.format, numbers)) for key, text in parts.items()}
            lines = _LOOP.format(most=MOST_TERMS, **fields).split("\n")
        term = Function(
            f"{name}_term", inner, ["k", *names], results, "", self.on_vectors and not at_once
        )
        kinds = zip(["first", "last", *names], [REAL, *inner.inputs], strict=True)
        parameters = [f"{x}: {kind}" for x, kind in kinds]
        return term.source + function_source(name, parameters, "", lines, results)


def _code(step: Instruction, args: list[str]) -> str:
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
