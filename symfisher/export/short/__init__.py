"""The shortest arrangement of a formula that is accurate in doubles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
import sympy as sp

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import from_zero, valid_conditions
from symfisher.evaluate.methods import runnable
from symfisher.evaluate.portable.lowering import written_out
from symfisher.evaluate.region import Region
from symfisher.export.short.form import ShortForm
from symfisher.export.short.notes import LIMITED, UNTESTED, where_digits_are_lost
from symfisher.export.short.points import Sampler, is_covered, is_ordinary
from symfisher.export.short.probe import Probe
from symfisher.export.short.rewrites.gammas import with_loggammas
from symfisher.export.short.search import Search
from symfisher.export.short.space import Space
from symfisher.export.short.unguarded import as_printed, can_run
from symfisher.result import Alias, Result

__all__ = ["ShortForm", "as_written", "shortest"]

_MOST_ROUNDS = 6


def as_written(result: Result, cells: Cells, inputs: Sequence[Input]) -> ShortForm:
    """The formula itself, with a note on where it loses digits."""
    where = [d for d in from_zero(result.where, result) if isinstance(d, Alias)]
    exprs, note = [with_loggammas(e) for e in from_zero(cells.entries, result)], UNTESTED
    if found := _probed(result, cells, inputs):
        probe, _ = found
        program = as_printed(exprs, probe.symbols, where)
        failures = [probe.verdict(k, program.only([k])).flaws for k in range(len(exprs))]
        tested = is_ordinary(probe.points)
        points, is_wrong = probe.points[:, tested], np.any(failures, axis=0)[tested]
        note = where_digits_are_lost(probe.symbols, points, is_wrong)
    return ShortForm(exprs, where, notes=[note] * any(x.is_needed for x in inputs))


def shortest(result: Result, cells: Cells, inputs: Sequence[Input]) -> ShortForm | None:
    """None if no form passes the probe, so that each point needs a bound on its error."""
    if not any(x.is_needed for x in inputs):
        return as_written(result, cells, inputs)
    if (found := _probed(result, cells, inputs)) is None:
        return None
    probe, sampler = found
    space = Space(probe, result.about, sampler.moderate(12))
    searches, tested = [Search(k, space) for k in range(len(cells.entries))], None
    for _ in range(_MOST_ROUNDS):
        chosen = list(takewhile(bool, (search.best() for search in searches)))
        if len(chosen) < len(searches):
            break
        forms = [c.form for c in chosen if c]
        overflows, has_poles = space.overflows(*(c.verdict for c in chosen if c))
        if tested == (forms, overflows.reach):
            limits = overflows.limits()
            where = [d for d in space.where if sp.Tuple(*forms, *limits).has(d.symbol)]
            return ShortForm(forms, where, limits, has_poles, [LIMITED] * bool(limits))
        # A rewritten form may cancel or overflow in places of its own.
        program, tested = space.program(forms), (forms, overflows.reach)
        probe.add(np.hstack([sampler.cancelling(program), sampler.overflowing(program, tested[1])]))
    return None


def _probed(result: Result, cells: Cells, inputs: Sequence[Input]) -> tuple[Probe, Sampler] | None:
    """None unless doubles can compute the formula from scalars, and its domain can be sampled."""
    inputs = [x for x in inputs if x.is_needed]
    symbols = [x.symbol for x in inputs]
    try:
        exprs, aliases = written_out(cells.entries, result.where)
        exprs = [with_loggammas(expr) for expr in exprs]
        if aliases or not inputs or any(x.kind != "scalar" for x in inputs):
            return None
        if not can_run(program := as_printed(exprs, symbols)):
            return None
        probe = Probe(replace(cells, entries=exprs), inputs, result.about)
    except NotPortableError:
        return None
    conditions = valid_conditions(result, symbols)[1]
    region = Region(runnable(conditions, symbols, result.where))
    sampler = Sampler(inputs, region, exprs, conditions)
    probe.add(sampler.of_every_kind(program))
    return (probe, sampler) if is_covered(program, probe.points) else None
