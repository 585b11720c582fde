"""The search among rewritten forms for the shortest one that passes the probe."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from symfisher.errors import AccuracyError, NotPortableError
from symfisher.evaluate.portable.library import routines
from symfisher.evaluate.portable.lowering import Polynomial
from symfisher.export.short.probe import Verdict
from symfisher.export.short.rewrites import rewritten
from symfisher.export.short.rewrites.series import branches
from symfisher.export.short.space import Space
from symfisher.export.short.unguarded import can_run
from symfisher.program.budget import Budget
from symfisher.program.instructions import Program

_MOST_TRIED, _PATIENCE, _FAIR_REACH = 150, 5, 100
_MOST_PATCHED, _MOST_BRANCHES, _STEPS_FOR_PATCHES = 4, 12, 1e6
_THRESHOLDS = (0, 1, -1, 10)
_LONGEST = 400  # instructions
_COST_OF_A_HELPER, _WORTH_OF_A_NAME = 25, 20
_USUALLY_NATIVE = {"digamma", "trigamma", "expit", "logaddexp", "erfcx"}


@dataclass(frozen=True)
class Candidate:
    """`form` is `expr` as it is printed. Inputs up to 10**reach give no wrong number."""

    expr: sp.Expr
    form: sp.Expr
    program: Program
    verdict: Verdict
    reach: int

    @cached_property
    def passes(self) -> bool:
        return bool(self.reach and not self.verdict.failures.any())

    @cached_property
    def flaws(self) -> int:
        """One that the rule excuses counts for little."""
        excused = (self.verdict.flaws & ~self.verdict.failures).sum()
        return int(self.verdict.failures.sum() + np.ceil(excused / 100) or not self.reach)

    @cached_property
    def cost(self) -> float:
        """Its length, with a charge for the points at which it is nan, refused or just excused."""
        helpers = self.program.operations & routines().keys() - _USUALLY_NATIVE
        length = len(self.program.floating) - _WORTH_OF_A_NAME * self.form.has(sp.Dummy)
        refused = 2 * self.verdict.overflows.mean() + self.verdict.gaps.mean()
        return length + _COST_OF_A_HELPER * (len(helpers) + 1.4 * (self.flaws > 0) + refused)


class Search:
    """For one entry. It always rewrites next whichever form has the fewest flaws."""

    def __init__(self, entry: int, space: Space) -> None:
        starts, written = space.starts(entry), space.probe.cells.entries[entry]
        self._entry, self._space = entry, space
        self._candidates: dict[sp.Expr, Candidate] = {}
        self._expanded = {written}.difference(starts)
        self._budget = Budget(_STEPS_FOR_PATCHES)
        self._choice: Candidate | None = None
        for expr in (*starts, written):
            self._consider(expr)

    def best(self) -> Candidate | None:
        """The last choice stands if it is no worse at the points that the probe has gained."""
        if last := self._choice:
            self._choice = self._judged(last.expr, last.program)
            if self._choice.passes and bool(self._choice.flaws) == bool(last.flaws):
                return self._choice
            self._candidates = {e: self._judged(e, c.program) for e, c in self._candidates.items()}
        self._rewrite()
        if all(c.flaws for c in self._candidates.values()):
            self._join()
        plain = [c for c in self._ranked() if not c.expr.has(AppliedUndef, Polynomial)]
        for start in plain[:_MOST_PATCHED]:
            if not self._passed():
                self._patch(start)
        self._choice = min(self._passed(), key=lambda c: c.cost, default=None)
        if (best := self._choice) and (quick := self._consider(self._space.hoisted(best.form))):
            is_as_good = quick.passes and quick.flaws <= best.flaws and quick.reach >= best.reach
            self._choice = quick if is_as_good else best
        return self._choice

    def _passed(self) -> list[Candidate]:
        return [c for c in self._candidates.values() if c.passes]

    def _ranked(self) -> list[Candidate]:
        return sorted(self._candidates.values(), key=lambda c: np.log2(1 + c.flaws) + c.cost / 40)

    def _rewrite(self) -> None:
        """Goes on until the best form is good, or the last few that were rewritten gave no gain."""
        fewest: list[int] = []
        while self._candidates and len(self._candidates) < _MOST_TRIED:
            leader = min(self._candidates.values(), key=lambda c: (c.flaws, c.cost))
            fewest.append(leader.flaws)
            fresh = [c for c in (leader, *self._ranked()) if c.expr not in self._expanded]
            if not leader.flaws:  # then only its own rewrites could have a wider range
                fresh = [c for c in fresh if c is leader and c.reach < _FAIR_REACH]
            if not fresh or fewest.count(leader.flaws) > _PATIENCE:
                return
            self._expanded.add(fresh[0].expr)
            for expr in rewritten(fresh[0].expr):
                self._consider(expr)

    def _join(self) -> None:
        """Takes one form below a threshold and another above, if each is right on its side."""
        ranked = sorted(self._candidates.values(), key=lambda c: c.cost)
        for symbol, values in zip(self._space.intervals, self._space.sizes(), strict=True):
            for at in _THRESHOLDS:
                sides = (values < at, values >= at)
                good = [[c for c in ranked if not c.verdict.flaws[side].any()] for side in sides]
                if all(good):
                    cases = (good[0][0].expr, symbol < at), (good[1][0].expr, True)
                    self._consider(sp.Piecewise(*cases, evaluate=False))

    def _patch(self, start: Candidate) -> None:
        """Adds each branch with polynomials that mends some point."""
        is_alone = self._space.probe.cells.error_scales[self._entry] == (self._entry,) * 2
        found = branches(start.expr, is_alone, self._space.intervals, self._budget)
        best, kept = start, list[tuple[sp.Expr, sp.Basic]]()
        with suppress(AccuracyError):
            for branch in islice(found, _MOST_BRANCHES):
                expr = sp.Piecewise(*kept, branch, (start.expr, True), evaluate=False)
                if (patched := self._consider(expr)) and patched.flaws < best.flaws:
                    best, kept = patched, [*kept, branch]
                if best.passes:
                    return

    def _consider(self, expr: sp.Expr) -> Candidate | None:
        if expr not in self._candidates and not expr.has(sp.zoo, sp.I):
            with suppress(NotPortableError):
                program = self._space.program([self._space.printed(expr)])
                if len(program.floating) <= _LONGEST and can_run(program):
                    self._candidates[expr] = self._judged(expr, program)
        return self._candidates.get(expr)

    def _judged(self, expr: sp.Expr, program: Program) -> Candidate:
        verdict = self._space.probe.verdict(self._entry, program)
        return Candidate(
            expr,
            self._space.printed(expr),
            program,
            verdict,
            self._space.overflows(verdict)[0].reach,
        )
