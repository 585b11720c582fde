"""A closed form in scalars, on all points at once."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence

import sympy as sp

from symfisher.evaluate.accuracy.ranges import LARGEST, Interval
from symfisher.evaluate.accuracy.variants import Input, listed
from symfisher.evaluate.autodiff.branches import differentiable
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.portable.lowering import without_aliases
from symfisher.evaluate.portable.source import block
from symfisher.evaluate.standalone import conditions_of
from symfisher.export.autodiff.bounded import bounded_forms
from symfisher.export.autodiff.lines import TensorLowering, as_arrays, as_rows, computed, validity
from symfisher.export.interface import Interface
from symfisher.export.readable.naming import entry_names
from symfisher.export.short import ShortForm, as_written, shortest
from symfisher.result import Result


def in_scalars(
    result: Result, inputs: list[Input], reserved: Collection[str], plain: bool
) -> Interface:
    cells, scalars = Cells.of(result.expr), [x for x in inputs if x.kind == "scalar"]
    conditions = without_aliases(conditions_of(result, scalars), result.where)
    needed, names = [x for x in inputs if x.is_needed], entry_names(result.about, cells)
    lines = [as_arrays(scalars), *validity(scalars, conditions, reserved)]
    lines += [f"[{listed(needed)}] = masked(valid, {listed(needed)})"] * bool(needed)
    taken = {*reserved, *(x.name for x in inputs)}
    form, functions = (as_written if plain else shortest)(result, cells, inputs), ""
    if form and (plain or not has_new_points(form, result)):
        own, entries, tests = _lines_of(form, needed, taken, names)
        lines += own
    else:
        forms, functions = bounded_forms(result, cells, needed, reserved)
        form, entries, tests = ShortForm([]), [x + "_" * (x in taken) for x in names], []
        pairs = "".join(f"{pair}, " for pair in cells.error_scales)
        real = "".join(f"{k}, " for k, x in enumerate(needed) if not x.symbol.is_integer)
        call = f"most_accurate(({', '.join(forms)},), ({listed(needed)},), ({real}), ({pairs}))"
        lines.append(f"[{', '.join(entries)}] = {call}")
    code = _assembled([entries[k] for k in cells.columns], cells.shape)
    if tests:
        lines.append(f"is_known = {' & '.join(['valid', *tests])}")
        code = f"known(is_known, {code})"
    lines.append(f"return finite({code})" if form.has_poles else f"return {code}")
    source = "\n".join([*block(f"def evaluate({listed(inputs)}):", lines), functions])
    shape = cells.shape
    return Interface(source, inputs, len(shape), cells.columns, shape, True, notes=form.notes)


def has_new_points(form: ShortForm, result: Result) -> bool:
    """Whether a guard has a branch for a single point, which would have no slope."""
    whole = sp.Tuple(*form.exprs, *(alias.expr for alias in form.where))
    return bool(whole.has(sp.Eq, sp.Ne) and not result.written.has(sp.Eq, sp.Ne))


def _lines_of(
    form: ShortForm, inputs: Sequence[Input], reserved: Collection[str], entries: Sequence[str]
) -> tuple[list[str], list[str], list[str]]:
    """Gives lines, the code of each entry, and the tests of the limits."""
    count, spans = len(entries), {x.symbol: x.interval for x in inputs}
    lowering = TensorLowering([*form.exprs, *form.limits], list(spans), form.where)
    real = [k for k, x in enumerate(inputs) if not x.symbol.is_integer]
    program, places = differentiable(lowering.program(), real, count)
    named = ((places.get(lowering.places.get(d.symbol, -1), -1), d) for d in reversed(form.where))
    aliases = {place: d.symbol.name for place, d in named}
    lines, codes = computed(program, inputs, reserved, aliases, [*entries, *map(str, form.limits)])
    limited = zip(codes[count:], form.limits.items(), strict=True)
    tests = [_range_test(code, ends, spans.get(x, Interval())) for code, (x, ends) in limited]
    return lines, codes[:count], tests


def _assembled(cells: Sequence[str], shape: tuple[int, ...]) -> str:
    if len(shape) < 2:
        return (
            f"vector(valid, ({', '.join(cells)},))" if shape else f"where(valid, {cells[0]}, nan)"
        )
    return f"matrix(valid, {as_rows(cells, shape[1])})"


def _range_test(code: str, limits: Interval, declared: Interval) -> str:
    has_least = limits.least > max(declared.least, math.ulp(0))
    most = f"{limits.most:g}" if limits.most < min(declared.most, LARGEST) else "inf"
    return f"in_range({code}, {f'{limits.least:g}' if has_least else 0}, {most})"
