"""What the searches for a result's entries share: the variables, their ranges and the probe."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.scalar.field import TooLargeError
from symfisher.evaluate.accuracy.ranges import assumed_interval
from symfisher.export.short.limits import Overflows
from symfisher.export.short.points import LEVELS
from symfisher.export.short.probe import Probe, Verdict
from symfisher.export.short.rewrites.sums import factored
from symfisher.export.short.standardised import standardised
from symfisher.export.short.unguarded import as_printed, outputs
from symfisher.program.instructions import Program
from symfisher.program.rewrites import same
from symfisher.result import About, Alias


class Space:
    """The inputs, standardised ones, exp(s) for s on a log scale, and n - x for a count up to n."""

    def __init__(self, probe: Probe, about: About, moderate: Any) -> None:
        self.probe, params = probe, about.params
        self._standard, self.where = standardised(
            probe.cells.entries, probe.symbols, params, moderate
        )
        logarithms = compress(probe.symbols, probe.is_logarithm)
        self._powers = {s: sp.Dummy(f"exp_{s.name}", positive=True) for s in logarithms}
        self.where += [Alias(power, sp.exp(s)) for s, power in self._powers.items()]
        self._sizes_as_sums = {}
        for x in about.support.variables:
            if x.integer and {x.symbol, x.upper} <= {*probe.symbols}:
                rest = sp.Dummy(f"{x.upper}_minus_{x.symbol}", integer=True, nonnegative=True)
                self._sizes_as_sums[x.upper] = x.symbol + rest
                self.where.append(Alias(rest, x.upper - x.symbol))
        self._observed = list(compress(probe.symbols, probe.is_observed))
        self._observed += [d.symbol for d in self.where if d.expr.has(*self._observed)]
        # The limits on observations come first, so that they are the first to be dropped.
        self.intervals = {x.symbol: x.interval for x in reversed(probe.inputs)}
        self.intervals |= {d.symbol: assumed_interval(d.symbol) for d in self.where}
        self._sizes = self.program(list(self.intervals))

    def starts(self, entry: int) -> list[sp.Expr]:
        standard = self._standard[entry]
        found = [standard, standard.xreplace({s: sp.log(x) for s, x in self._powers.items()})]
        found += [expr.xreplace(self._sizes_as_sums) for expr in found]
        with suppress(TooLargeError, ZeroDivisionError):
            found.append(factored(standard))
        return found

    def printed(self, expr: sp.Expr) -> sp.Expr:
        """With each variable on a log scale as itself."""
        expr = expr.xreplace({sp.log(power): s for s, power in self._powers.items()})
        return expr.xreplace({power: sp.exp(s) for s, power in self._powers.items()})

    def hoisted(self, form: sp.Expr) -> sp.Expr:
        """With the parameters' terms or factors together, as those are often single numbers."""
        if not (form.is_Add or form.is_Mul):
            return form
        varying, fixed = sp.sift(form.args, lambda part: part.has(*self._observed), binary=True)
        first, second = form.func(*fixed), form.func(*map(self.hoisted, varying))
        is_plain = sum(form.is_Add or not part.is_number for part in fixed) < 2
        if is_plain or not varying or sp.fraction(first)[0].is_number:
            return form.func(first, second) if varying else form
        return form.func(same(first, first), same(second, second) if form.is_Mul else second)

    def program(self, forms: Sequence[sp.Basic]) -> Program:
        return as_printed(forms, self.probe.symbols, self.where)

    def sizes(self, chosen: Any = slice(None)) -> Any:
        """The values of all the variables, at those of the probe's points."""
        return outputs(self._sizes, self.probe.points[:, chosen])

    def overflows(self, *verdicts: Verdict) -> tuple[Overflows, bool]:
        """Also whether an infinite entry is to be nan: at a pole, or to spare narrow limits."""
        for is_caught in (any(verdict.has_poles for verdict in verdicts), True):
            masks = [v.overflows & ~(v.is_infinite & is_caught) for v in verdicts]
            found = Overflows(self.sizes(np.any(masks, axis=0)), self.intervals, self._observed)
            if found.reach > LEVELS[-1]:
                break
        return found, is_caught
