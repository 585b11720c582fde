"""A pass after which automatic differentiation gives the slope of the branch that is taken.

Both branches of a select are computed, and a zero weight does not cancel a nan or an infinite slope
in the other one. So each value enters a branch through only(test, x), which is x, but passes no
derivative where the test fails. That holds to any order, and needs no harmless value of x.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import sympy as sp

from symfisher.evaluate.accuracy.error_bounds import COMPARISONS
from symfisher.program.instructions import InOrder, Instruction, Program
from symfisher.program.operations import ROUGH

_Case = frozenset[tuple[int, bool]]  # tests, each with its outcome
_Need = frozenset[_Case]  # a value is used in any of these cases
_ALWAYS: _Need = frozenset({frozenset()})

_TESTS = ("compare", "positive", "nonnegative", "zero", "nonzero", "both", "either", "negated")
_STEPS = ("floor", "whole", "quotient", "remainder", "within", "definite", "rank", "midpoint")
_CHEAP = ("add", "sub", "neg", "mul", "powi")
_LINEAR = ("add", "sub", "neg", "abs", "select", "same")


def _joined(need: _Need, other: _Need) -> _Need:
    cases = set(need | other)
    for case in sorted(cases, key=len, reverse=True):
        while twins := [x for x in case if case - {x} | {(x[0], not x[1])} in cases]:
            cases.add(case := case - {min(twins)})
    return frozenset(case for case in cases if not any(other < case for other in cases))


def _sum_by_sum(program: Program) -> Program:
    """Sums that share a loop may serve different branches, so each part becomes a `single` one."""

    def changed(step: Instruction) -> Instruction:
        if step.op != "part" or not isinstance((whole := steps[step.args[0]]).detail, Program):
            return step
        inner = whole.detail.only([step.detail])
        used = {0, *(x.detail for _, x in inner.floating if x.op == "input")}
        args = (x if k - 1 in used else whole.args[0] for k, x in enumerate(whole.args))
        return Instruction("single", tuple(args), (whole.op, inner))

    steps = program.instructions
    return replace(program, instructions=tuple(map(changed, steps)))


def _moving(program: Program, inputs: Collection[int]) -> set[int]:
    """The places that have a derivative in these inputs."""
    found: set[int] = set()
    for place, (op, args, detail) in program.floating:
        is_passed = op not in (*_TESTS, *_STEPS, *ROUGH) and not found.isdisjoint(args)
        if is_passed or (op == "input" and detail in inputs):
            found.add(place)
    return found


def _gates(program: Program, moving: Collection[int]) -> dict[tuple[int, int], _Need]:
    """The arguments, by place and position, that are used more widely than in this step."""
    steps = program.instructions
    gates: dict[tuple[int, int], _Need] = {}
    uses: dict[int, list[tuple[tuple[int, int], _Need, bool]]] = defaultdict(list)
    for place in program.outputs:
        uses[place].append(((place, 0), _ALWAYS, False))
    for place, step in reversed(program.floating):
        if place not in moving or not uses[place]:
            continue
        need = _ALWAYS if step.op == "input" else reduce(_joined, (x[1] for x in uses[place]))
        gates |= {edge: own for edge, own, may_leak in uses[place] if may_leak and own != need}
        is_scaled = step.op in ("mul", "div") and not steps[step.args[-1]].args
        is_scaled = is_scaled and steps[step.args[-1]].op != "input"
        may_leak = not (step.op in _LINEAR or is_scaled) or any(
            leaks for _, own, leaks in uses[place] if own == need
        )
        if step.op in ("item", "entry"):  # the test may have one outcome for each entry
            gates |= {edge: own for edge, own, leaks in uses[place] if leaks and own != _ALWAYS}
            need, may_leak = _ALWAYS, False
        for k, arg in enumerate(step.args):
            outcome = {(step.args[0], k == 1)} if step.op == "select" else set()
            uses[arg].append(((place, k), frozenset(case | outcome for case in need), may_leak))
    return gates


def differentiable(
    program: Program, inputs: Collection[int], count: int | None = None
) -> tuple[Program, dict[int, int]]:
    """Gives the program for derivatives in these inputs, and the new place of each value.

    With `count`, only so many of the outputs are to be differentiated.
    """
    program = _sum_by_sum(program)
    writer = _Writer(
        program, _moving(replace(program, outputs=program.outputs[:count]), inputs), count
    )
    outputs = tuple(writer.places[place] for place in program.outputs)
    return replace(program, instructions=tuple(writer.instructions), outputs=outputs), writer.places


class _Writer(InOrder):
    def __init__(self, program: Program, moving: set[int], count: int | None) -> None:
        super().__init__()
        self.program, self.steps, self.moving = program, dict(program.floating), moving
        self.places: dict[int, int] = {}
        gates = _gates(replace(program, outputs=program.outputs[:count]), moving)
        self._differentiated = self._behind(program.outputs[:count], moving)
        for place, step in self.steps.items():
            args = [
                self._gated(self._test(gates[place, k]), arg)
                if (place, k) in gates
                else self.places[arg]
                for k, arg in enumerate(step.args)
            ]
            self.places[place] = self._copied(place, step, args)

    def emit(self, op: str, *args: int, detail: Any = None) -> int:
        if op == "single":
            return self.emit("part", self.emit(detail[0], *args, detail=detail[1]), detail=0)
        return super().emit(op, *args, detail=detail)

    def _behind(self, places: Collection[int], among: Collection[int]) -> set[int]:
        found = set(places)
        for place in reversed(self.steps):
            if place in found and place in among:
                found.update(self.steps[place].args)
        return found.intersection(among)

    def _early(self, test: int) -> int:
        """A test may come after its branches, and may even use their values."""
        known = dict(self.places)
        for place in sorted(self._behind([test], self.steps.keys() - known.keys())):
            op, args, detail = self.steps[place]
            known[place] = self.emit(op, *(known[arg] for arg in args), detail=detail)
        return known[test]

    def _test(self, need: _Need) -> int:
        def outcome(test: int, holds: bool) -> int:
            return self._early(test) if holds else self.emit("negated", self._early(test))

        cases = ([outcome(*x) for x in case] for case in sorted(map(sorted, need)))
        every = (reduce(partial(self.emit, "both"), case) for case in cases)
        return reduce(partial(self.emit, "either"), every)

    def _gated(self, test: int, place: int) -> int:
        """What is cheap is computed again behind the gate of its input, so that few are needed."""
        if not self._is_cheap(place) or (step := self.steps[place]).op == "input":
            return self.emit("only", test, self.places[place])
        args = (self._gated(test, x) if x in self.moving else self.places[x] for x in step.args)
        return self.emit(step.op, *args, detail=step.detail)

    def _is_cheap(self, place: int) -> bool:
        op, args, _ = self.steps[place]
        moving = [x for x in args if x in self.moving]
        return op == "input" or (op in _CHEAP and len(moving) == 1 and self._is_cheap(moving[0]))

    def _copied(self, place: int, step: Instruction, args: list[int]) -> int:
        op, detail = step.op, step.detail
        if place not in self._differentiated:
            return self.emit(op, *args, detail=detail)
        if op == "single":
            inputs = [k - 1 for k, arg in enumerate(step.args) if arg in self.moving]
            detail = detail[0], differentiable(detail[1], inputs)[0]
        if op == "abs":
            return self._one_sided(step.args[0], *args)
        if op == "select" and (found := self._equality(step.args[0])):
            # The value at one point says nothing of the slope across it.
            sides, position = found
            gap = reduce(partial(self.emit, "sub"), (self.places[x] for x in sides))
            is_taken = args[0] if position == 1 else self.emit("negated", args[0])
            unknown = self.emit("no_slope", self.emit("only", is_taken, gap))
            args[position] = self.emit("add", args[position], unknown)
        return self.emit(op, *args, detail=detail)

    def _comparison(self, test: int) -> tuple[str, list[int]]:
        """The sign of a test and its sides, of which a right one that is 0 is left out."""
        op, args, detail = self.steps[test]
        if op != "compare":
            return COMPARISONS.get(op, ""), list(args)
        is_zero = self.steps[args[1]].op in ("const", "number") and self.steps[args[1]].detail == 0
        return detail, list(args[: 2 - is_zero])

    def _equality(self, test: int) -> tuple[list[int], int] | None:
        sign, sides = self._comparison(test)
        is_whole = any(self.steps[x].op in _STEPS for x in sides)
        if sign not in ("==", "!=") or is_whole or self.moving.isdisjoint(sides):
            return None
        return sides, 1 if sign == "==" else 2

    def _one_sided(self, old: int, x: int) -> int:
        """|x| takes the side of 0 that a test on x takes, as kinks may add up to a smooth whole."""
        is_left = any(self._comparison(p) in ((">", [old]), ("<=", [old])) for p in self.steps)
        is_exact = "const" in self.program.operations or "number" not in self.program.operations
        zero = self.emit("const", detail=sp.S.Zero) if is_exact else self.emit("number", detail=0.0)
        test = self.emit("compare", x, zero, detail=">" if is_left else ">=")
        return self.emit("select", test, x, self.emit("neg", x))
