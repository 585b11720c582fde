"""The lines that test the conditions, and those that compute a program."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from symfisher.evaluate.accuracy.ranges import Interval
from symfisher.evaluate.accuracy.variants import Input, listed
from symfisher.export.readable.lowering import ReadableLowering
from symfisher.export.readable.naming import Names
from symfisher.export.readable.source import LONGEST_ENTRY, Body, Value, number, portable_source
from symfisher.export.short import ShortForm
from symfisher.program.instructions import Instruction, Program

_NOUNS = {
    "constant": ["shift"],
    "matmul": ["product"],
    "solve": ["solution"],
    "index": ["i", "j", "index"],
    "remainder": ["place"],
    "total": ["total"],
    "per_row": ["weights"],
    "rough": ["value"],
    **{op: ["table"] for op in ("data", "cells", "filled", "reshaped", "transposed")},
}
_CONSTANTS = ("pi",)


class TensorLowering(ReadableLowering):
    def _product(self, product: sp.Expr) -> int:
        factors = sp.Mul.make_args(product)
        if (changed := tuple(map(_with_expit, factors))) == factors:
            return super()._product(product)
        return self.place(sp.Mul(*changed, evaluate=False))


def _with_expit(factor: sp.Expr) -> sp.Expr:
    """1/(1 + exp(x)) has the right value where exp overflows, but nan as its slope."""
    base, power = factor.as_base_exp()
    calls = [x for x in base.args if isinstance(x, sp.exp)]
    if power.is_negative and base.is_Add and len(base.args) == 2 and calls and 1 in base.args:
        return sp.Function("expit")(-calls[0].exp) ** -power
    return factor


def as_arrays(inputs: Sequence[Input]) -> str:
    """Without an input, `one` stands in to give the type."""
    return f"[{listed(inputs)}] = arrays({listed(inputs)})" if inputs else "[one] = arrays(1)"


def as_rows(codes: Iterable[str], width: int) -> str:
    cells = list(codes)
    rows = (", ".join(cells[k : k + width]) for k in range(0, len(cells), width))
    return f"({''.join(f'({row},), ' for row in rows)})"


def validity(
    inputs: Sequence[Input],
    conditions: Sequence[sp.Basic],
    reserved: Collection[str],
    sizes: Sequence[Input] = (),
) -> list[str]:
    """Assigns `valid`, which also says that the scalars are finite."""
    source = portable_source(
        ShortForm([]), inputs, conditions, reserved=reserved, constants=_CONSTANTS
    )
    for x in sizes:
        source = source.replace(f"(is_finite({x.name}))", "True")
    source = re.sub(r" & True\b|(?<=valid = )(True & )+", "", source)
    return [line.strip() for line in source.splitlines()[1:-1]]


def computed(
    program: Program,
    inputs: Sequence[Input],
    reserved: Collection[str],
    aliases: Mapping[int, str],
    entries: Sequence[str],
) -> tuple[list[str], list[str]]:
    """Gives lines, and the code of each output. `entries` are names for those that are long."""
    names = Names({*reserved, *(x.name for x in inputs)})
    known = [Value(x.name, x.name, x.interval, (x.name,)) for x in inputs]
    body = _Body(program, known, names, _CONSTANTS, dict(aliases.items()))
    for place, name in zip(program.outputs, entries, strict=True):
        body.name_if_long(place, LONGEST_ENTRY, name)
    return body.taken(), [body.value(place).code for place in program.outputs]


class _Body(Body):
    def _computed(self, place: int, step: Instruction) -> Value:
        args = [self.values[x] for x in step.args]
        if step.op == "data":
            numbers = map(number, np.asarray(step.detail.values, float).ravel())
            return Value(f"cells({as_rows(numbers, int(step.detail.cols))})", "data", cost=np.inf)
        if step.op == "cells":
            for x in step.args:
                self.name_if_long(x, LONGEST_ENTRY, "entry")
            code = as_rows([self.values[x].code for x in step.args], step.detail)
            return Value(f"cells({code})", "table", cost=np.inf)
        for x in step.args:
            if self.steps[x].op == "only":
                self._name(x)
        found = super()._computed(place, step)
        if step.op == "total" and args[0].interval.low >= 0:
            return replace(found, interval=Interval(0))
        if step.op == "negated":
            return replace(found, cost=0)
        if step.op in ("only", "rough"):
            return replace(found, interval=args[-1].interval, words=args[-1].words)
        return replace(found, words=None) if step.op in ("index", "constant", "matmul") else found

    def _name(self, place: int, wish: str | None = None) -> None:
        """What is computed from x behind a gate is still named after x."""
        words = self.values[place].words
        super()._name(place, wish)
        if self.steps[place].op == "only":
            self.values[place] = replace(self.values[place], words=words)

    def _wishes(self, place: int) -> Iterator[str | None]:
        step = self.steps[place]
        if step.op == "only":
            side = "out" if self.steps[step.args[0]].op == "negated" else "in"
            name = self.values[step.args[1]].code
            yield f"{name}_{side}" if name.isidentifier() else f"{side}side"
        elif step.op in _NOUNS:
            yield from _NOUNS[step.op]
        else:
            yield from super()._wishes(place)
