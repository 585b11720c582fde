"""The shortest arrangement of a formula that is accurate in doubles."""

from __future__ import annotations

from collections.abc import Sequence

from symfisher.evaluate.accuracy.scheme import Scheme
from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import from_zero
from symfisher.export.short.form import ShortForm
from symfisher.result import Alias, Result

__all__ = ["ShortForm", "as_written", "shortest"]


def as_written(result: Result, cells: Cells, inputs: Sequence[Input]) -> ShortForm:
    """The formula itself, with notes on where it loses digits."""
    aliases = [d for d in from_zero(result.where, result) if isinstance(d, Alias)]
    return ShortForm(from_zero(cells.entries, result), aliases)


def shortest(result: Result, cells: Cells, inputs: Sequence[Input]) -> ShortForm | None:
    """None if the formula needs a bound on its error at each point."""
    scheme = Scheme(result, cells, [x for x in inputs if x.is_needed])
    is_safe = scheme.has_direct and scheme.direct().is_safe
    return as_written(result, cells, inputs) if is_safe else None
