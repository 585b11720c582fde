"""The search among rewritten forms for the shortest one that passes the probe."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from symfisher.errors import AccuracyError, NotPortableError
from symfisher.evaluate.accuracy.ranges import Interval
from symfisher.evaluate.portable.library import routines
from symfisher.evaluate.portable.lowering import Polynomial
from symfisher.export.short.limits import Overflows
from symfisher.export.short.points import LEVELS
from symfisher.export.short.probe import Probe, Verdict
from symfisher.export.short.rewrites import rewritten
from symfisher.export.short.rewrites.series import branches
from symfisher.export.short.unguarded import as_printed, can_run, outputs
from symfisher.program.budget import Budget
from symfisher.program.instructions import Program
from symfisher.result import Alias

_MOST_TRIED, _PATIENCE = 150, 5
_MOST_PATCHED, _MOST_BRANCHES, _STEPS_FOR_PATCHES = 3, 12, 1e6
_LONGEST = 400  # instructions
_COST_OF_A_HELPER, _WORTH_OF_A_NAME = 25, 20
_USUALLY_NATIVE = {"digamma", "trigamma", "expit", "logaddexp", "erfcx"}


@dataclass(frozen=True)
class Candidate:
    """`reach` is the power of ten up to which its inputs give no wrong number."""

    expr: sp.Expr
    program: Program
    verdict: Verdict
    reach: int

    @property
    def faults(self) -> int:
        return int(self.verdict.failures.sum() or not self.reach)

    @property
    def cost(self) -> float:
        """Its length, with a charge for the points at which it is nan or has to be refused."""
        helpers = self.program.operations & routines().keys() - _USUALLY_NATIVE
        refused = 2 * self.verdict.overflows.mean() + self.verdict.gaps / len(self.verdict.failures)
        length = len(self.program.floating) - _WORTH_OF_A_NAME * self.expr.has(sp.Dummy)
        return length + _COST_OF_A_HELPER * len(helpers) + 100 * refused


class Space:
    """What the entries share: the probe, and the ranges of the inputs and the named values."""

    def __init__(
        self, probe: Probe, where: Sequence[Alias], intervals: Mapping[sp.Basic, Interval]
    ) -> None:
        self.probe, self.where, self.intervals = probe, where, intervals
        self._sizes = as_printed(list(intervals), probe.symbols, where)

    def overflows(self, *verdicts: Verdict) -> tuple[Overflows, bool]:
        """Also whether an infinite entry is to be nan: at a pole, or to spare narrow limits."""
        has_poles = any(verdict.has_poles for verdict in verdicts)
        for is_caught in (has_poles, True):
            is_wrong = np.any(
                [v.overflows & ~(v.is_infinite & is_caught) for v in verdicts], axis=0
            )
            sizes = outputs(self._sizes, self.probe.points[:, is_wrong])
            if (found := Overflows(sizes, self.intervals, self.probe.params)).reach > LEVELS[-1]:
                break
        return found, is_caught


class Search:
    """For one entry. It always rewrites next the form that fails at the fewest points."""

    def __init__(self, entry: int, starts: Iterable[sp.Expr], space: Space) -> None:
        self._entry, self._space = entry, space
        self._candidates: dict[sp.Expr, Candidate] = {}
        self._expanded: set[sp.Expr] = set()
        self._budget = Budget(_STEPS_FOR_PATCHES)
        for expr in starts:
            self._consider(expr)

    def best(self) -> Candidate | None:
        """The forms that had passed are judged afresh, since the probe may have gained points."""
        for old in self._passed():
            self._candidates[old.expr] = self._judged(old.expr, old.program)
        self._rewrite()
        plain = [c for c in self._ranked() if not c.expr.has(AppliedUndef, Polynomial)]
        for start in plain[:_MOST_PATCHED]:
            if not self._passed():
                self._patch(start)
        return min(self._passed(), key=lambda c: c.cost, default=None)

    def _passed(self) -> list[Candidate]:
        return [c for c in self._candidates.values() if not c.faults]

    def _ranked(self) -> list[Candidate]:
        return sorted(self._candidates.values(), key=lambda c: np.log2(1 + c.faults) + c.cost / 40)

    def _rewrite(self) -> None:
        """Goes on until the best form is good, or the last few that were rewritten gave no gain."""
        fewest: list[int] = []
        while self._candidates and len(self._candidates) < _MOST_TRIED:
            leader = min(self._candidates.values(), key=lambda c: (c.faults, c.cost))
            fewest.append(leader.faults)
            fresh = [c for c in (leader, *self._ranked()) if c.expr not in self._expanded]
            if not leader.faults:  # then only its own rewrites could have a wider range
                fresh = [c for c in fresh if c is leader and c.reach < LEVELS[0]]
            if not fresh or fewest.count(leader.faults) > _PATIENCE:
                return
            self._expanded.add(fresh[0].expr)
            for expr in rewritten(fresh[0].expr):
                self._consider(expr)

    def _patch(self, start: Candidate) -> None:
        """Adds each branch with polynomials that mends some point."""
        is_alone = self._space.probe.cells.error_scales[self._entry] == (self._entry,) * 2
        found = branches(start.expr, is_alone, self._space.intervals, self._budget)
        best, kept = start, list[tuple[sp.Expr, sp.Basic]]()
        with suppress(AccuracyError):
            for branch in islice(found, _MOST_BRANCHES):
                expr = sp.Piecewise(*kept, branch, (start.expr, True), evaluate=False)
                if (patched := self._consider(expr)) and patched.faults < best.faults:
                    best, kept = patched, [*kept, branch]
                if not best.faults:
                    return

    def _consider(self, expr: sp.Expr) -> Candidate | None:
        if expr not in self._candidates and not expr.has(sp.zoo, sp.I):
            with suppress(NotPortableError):
                program = as_printed([expr], self._space.probe.symbols, self._space.where)
                if len(program.floating) <= _LONGEST and can_run(program):
                    self._candidates[expr] = self._judged(expr, program)
        return self._candidates.get(expr)

    def _judged(self, expr: sp.Expr, program: Program) -> Candidate:
        verdict = self._space.probe.verdict(self._entry, program)
        return Candidate(expr, program, verdict, self._space.overflows(verdict)[0].reach)
