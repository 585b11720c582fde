"""A scalar formula, or a table of them, at one point or many.

Most calls run only the fast path, which fuses the test of the domain with the first form. A point
that it leaves goes through the other forms of the `Scheme`, and then to the `Evaluator`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp
from flint import arb
from numpy import True_, empty  # each look-up in the module shows on short vectors

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.dialects import BY_BALLS
from symfisher.evaluate.accuracy.scheme import Scheme
from symfisher.evaluate.accuracy.upper_tails import where_far
from symfisher.evaluate.accuracy.variants import (
    Input,
    Target,
    Variant,
    in_doubles,
    listed,
    numbered,
)
from symfisher.evaluate.arguments import Arguments
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import testable_conditions, valid_conditions
from symfisher.evaluate.evaluator import Evaluator, picked
from symfisher.evaluate.integrate.quadrature import Quadrature
from symfisher.evaluate.integrate.series import Series
from symfisher.evaluate.methods import runnable
from symfisher.evaluate.portable.lowering import lower_portably, without_aliases
from symfisher.evaluate.portable.python import POINT, define, runs_everywhere
from symfisher.evaluate.region import Region
from symfisher.precision import guarded_property, own_arb_precision
from symfisher.program.constants import as_ball
from symfisher.result import Result

BLOCK = 16000
_DOUBLE = np.dtype(float)
_FEWEST_FOR_DOUBLE_DOUBLE = 100  # for fewer points than this, ball arithmetic is quicker
_FEW = 300  # so many points cost a form little more than one does
# Until it has freed one large array, glibc hands the pages of each block back to the system, and
# taking them again doubles the time of a formula.
np.empty(2**19)
_SHORTCUT = """def shortcut({parameters}):
    if {are_vectors} and x0.ndim == 1 and 0 < (count := len(x0)) <= BLOCK:
        return table([{given}], count)
    if {are_numbers}:
        try:
            found = direct({floats})
        except (ArithmeticError, ValueError):
            found = (False,)
        if not found[-1] and not (found := rescued({given})):
            return None
        return {assembled}
    return on_vectors([{given}])
"""


@dataclass(frozen=True, eq=False)
class FastPath:
    """`source` defines `inside`, and `direct`, whose flag includes it. That is `form`, if any."""

    scheme: Scheme
    inputs: Sequence[Input]
    source: str
    form: Variant | None


class ScalarEvaluator:
    """`shortcuts` gains a function of plain numbers for each order of keywords that is used.

    The `names` of a call start with the required arguments.
    """

    _target: Target = "any"

    def __init__(self, result: Result, arguments: Arguments) -> None:
        self._result, self._arguments, self._cells = result, arguments, Cells.of(result.expr)
        self._domain, self._used = result.valid_domain, len(arguments.required)
        self._evaluator = Evaluator(self._cells, self._symbols(arguments.required), result.where)
        self._region, self._fast_path = cache(self._new_region), cache(self._new_fast_path)
        self.shortcuts: dict[Sequence[str], Callable[..., Any]] = {}

    def _symbols(self, names: Sequence[str]) -> list[sp.Basic]:
        return [self._arguments.symbols[name] for name in names]

    @guarded_property
    def _scheme(self) -> Scheme | None:
        """The forms in floating point, unless the formula has an integral or a sum."""
        steps = self._evaluator.program.instructions
        if not any(isinstance(step.detail, Quadrature | Series) for step in steps):
            with suppress(NotPortableError):
                inputs = numbered(self._evaluator.inputs, self._domain)
                scheme = Scheme(self._result, self._cells, inputs)
                return None if "sum" in scheme.program.operations else scheme
        return None

    @guarded_property
    def _careful(self) -> Evaluator:
        """As it is written, a far tail would cancel beyond the reach of any precision."""
        if not (self._scheme and (tails := self._scheme.upper_tails)):
            return self._evaluator
        cells = replace(self._cells, entries=where_far(tails, self._scheme.exprs, in_balls=True))
        return Evaluator(cells, self._evaluator.inputs, ())

    @own_arb_precision()
    def _new_region(self, names: tuple[str, ...]) -> Region:
        symbols = self._symbols(names)
        with_sums, plain = testable_conditions(self._result, symbols)
        return Region(runnable([*plain, *with_sums], symbols, self._result.where))

    @own_arb_precision()
    def _new_fast_path(self, names: tuple[str, ...]) -> FastPath | None:
        symbols, domain, scheme = self._symbols(names), self._domain, self._scheme
        with_sums, plain = valid_conditions(self._result, symbols)
        if scheme is None or with_sums:
            return None
        in_intervals = {c for v in domain.variables for c in v.conditions if c.rhs.is_number}
        others = (c for c in plain if c not in in_intervals)
        try:
            tests = lower_portably(without_aliases(others, self._result.where), symbols)
        except NotPortableError:
            return None
        if not runs_everywhere(tests) or "sum" in tests.operations:
            return None
        inputs, count = numbered(symbols, domain), len(scheme.exprs)
        form = (
            scheme.first(inputs[self._used :], tests, self._target) if scheme.has_direct else None
        )
        head = f"def direct({listed(inputs)}) -> ({'Real, ' * count}Flag)"
        source = form.source if form else f"{head}: return {'nan, ' * count}False\n"
        source += in_doubles("inside", "", tests.only([]), inputs, (), tests).source
        return FastPath(scheme, inputs, source, form)

    def __call__(self, passed: dict[str, Any], shape: tuple[int, ...]) -> Any:
        names, cells = self._arguments.required, self._cells
        if len(passed) > len(names):
            names = tuple(dict.fromkeys(names) | passed)
        values = [passed[name] for name in names]
        if 0 in shape:
            return np.empty(shape + cells.shape)
        if tuple(passed) not in self.shortcuts and (way := self._fast_path(names)):
            self.shortcuts[tuple(passed)] = self._shortcut(way, names, list(passed))
        if shape:
            return self._table(names, values, shape)
        entries: Any = [math.nan] * len(cells.entries)
        if self._region(names).contains(values):
            used = values[: self._used]
            entries = self._scheme and _at_point(self._scheme, list(map(float, used)))
            entries = entries or self._careful.carefully([np.array([x]) for x in used], 1)[0]
        return cells.assembled(entries) if cells.shape else float(entries[0])

    def _shortcut(
        self, way: FastPath, names: tuple[str, ...], order: Sequence[str]
    ) -> Callable[..., Any]:
        """A function of plain numbers or short vectors, in this order. Or else it gives None."""
        namespace, cells, skip = POINT.load(way.source), self._cells, int(way.form is not None)

        def rescued(*values: float) -> Sequence[float] | None:
            try:
                values = tuple(map(float, values))
                is_inside = namespace["inside"](*values)
            except (ArithmeticError, ValueError):
                return None
            return _at_point(way.scheme, values[: self._used], skip) if is_inside else None

        table = self._short_table(way, names)

        def on_vectors(values: list[Any]) -> Any:
            count = 0
            for i, x in enumerate(values):
                if type(x) is np.ndarray and x.ndim == 1 and x.dtype == _DOUBLE:
                    if not 0 < len(x) <= BLOCK or count not in (0, count := len(x)):
                        return None
                elif isinstance(x, float) or (type(x) is int and abs(x) < 1e300):
                    values[i] = np.float64(x)
                else:
                    return None
            return table(values, count)

        entries = "".join(f"found[{i}], " for i in cells.columns)
        source = _SHORTCUT.format(
            parameters=listed([way.inputs[names.index(name)] for name in order]),
            are_numbers=" and ".join(f"type({x.name}) in numbers" for x in way.inputs) or True,
            are_vectors=" and ".join(map(_is_vector, way.inputs)) or False,
            given=listed(way.inputs),
            floats=", ".join(f"float({x.name})" for x in way.inputs),
            assembled=f"array(({entries})).reshape{cells.shape}"
            if cells.shape
            else "float(found[0])",
        )
        numbers = frozenset({float, int, np.float64})
        helpers = {"rescued": rescued, "on_vectors": on_vectors, "table": table, "BLOCK": BLOCK}
        helpers |= {"array": np.array, "ndarray": np.ndarray, "double": _DOUBLE}
        return define(source, {**namespace, **helpers, "numbers": numbers})["shortcut"]

    def _short_table(self, way: FastPath, names: tuple[str, ...]) -> Callable[..., Any]:
        """As `_table` for one block, where the cost of each call counts."""
        if way.form is None:
            return lambda values, count: self._table(names, values, (count,))
        first, shape = way.form.on_arrays[1], self._cells.shape
        cells = zip(np.ndindex(shape), self._cells.columns, strict=True)
        stores = [((slice(None), *cell), i) for cell, i in cells]
        quiet = Context()  # a copy of it is entered sooner than np.errstate is
        quiet.run(np.seterr, all="ignore")

        def table(values: list[Any], count: int) -> Any:
            found = quiet.copy().run(first, *values)
            out = found[0]
            if shape or not getattr(out, "ndim", 0) or id(out) in map(id, values):
                out = empty((count, *shape))
                for cell, i in stores:
                    out[cell] = found[i]
            if found[-1] is not True_ and len(left := _failures(found[-1], count)):
                self._finish(out.reshape(count, -1), names, left, picked(values, left), skip=1)
            return out

        return table

    @np.errstate(all="ignore")
    def _table(self, names: tuple[str, ...], values: list[Any], shape: tuple[int, ...]) -> Any:
        """Gives the value at each point.

        Points that the first form leaves are gathered, so that later forms see full blocks.
        """
        way, count = self._fast_path(names), math.prod(shape)
        first = way and way.form and way.form.on_arrays[1]
        out = np.empty((count, len(self._cells.columns)))
        waiting: list[tuple[Any, list[Any]]] = []
        for start, size, block in _blocks(values, count):
            good: Any = np.False_
            if first:
                *entries, good = first(*block)
                self._store(out, slice(start, start + size), entries)
            if len(pending := _failures(good, size)):
                waiting.append((pending + start, picked(block, pending)))
            if waiting and (start + size == count or sum(len(x[0]) for x in waiting) >= BLOCK // 2):
                parts = zip(*(values for _, values in waiting), strict=True)
                gathered = [np.concatenate(x) if np.ndim(x[0]) else x[0] for x in parts]
                places, waiting = np.concatenate([rows for rows, _ in waiting]), []
                self._finish(out, names, places, gathered, skip=int(bool(first)))
        return out.reshape(shape + self._cells.shape)

    @np.errstate(all="ignore")
    def _finish(
        self, out: Any, names: tuple[str, ...], places: Any, values: list[Any], skip: int
    ) -> None:
        """Fills these rows of `out`, for which the first `skip` forms have been tried."""
        inside = self._region(names).contains(values)
        if np.count_nonzero(inside) < inside.size:
            out[places] = np.nan
            kept = np.flatnonzero(np.broadcast_to(inside, places.shape))
            places, values = places[kept], picked(values, kept)
        if not len(places):
            return
        values, waiting = values[: self._used], np.ones(len(places), bool)
        table = np.empty((len(self._cells.entries), len(places)))
        count = partial(np.count_nonzero, waiting)
        for form in _later_forms(self._scheme, skip, count) if self._scheme else ():
            _run(form, table, values, waiting)
            if not count():
                break
        else:
            left = np.flatnonzero(waiting)
            table[:, left] = self._careful.carefully(picked(values, left), len(left)).T
        is_run = places[-1] - places[0] + 1 == len(places)
        self._store(out, slice(places[0], places[-1] + 1) if is_run else places, table)

    def _store(self, out: Any, rows: Any, entries: Any) -> None:
        for j, i in enumerate(self._cells.columns):
            out[rows, j] = entries[i]

    def precisely(self, passed: dict[str, Any], bits: int) -> Any:
        """Gives the value at one exact point as balls."""
        count, used = len(self._cells.entries), [passed[n] for n in self._arguments.required]
        if not self._region(tuple(passed)).contains_exactly(list(passed.values())):
            return self._cells.assembled([arb("nan")] * count)
        every, point = np.ones(count, bool), lambda: list(map(as_ball, used))
        return self._cells.assembled(self._careful.in_balls(every, point, (bits, bits)))


def _is_vector(x: Input) -> str:
    test = f"type({x.name}) is ndarray and {x.name}.dtype == double"
    return test if x.name == "x0" else f"{test} and {x.name}.shape == x0.shape"


def _failures(good: Any, count: int) -> Any:
    """The places at which a flag, for each point or for all, is false."""
    if type(good) is not np.ndarray or not good.ndim:
        return np.arange(0 if good else count)
    return (~good).nonzero()[0]


def _later_forms(scheme: Scheme, skip: int, count: Callable[[], Any]) -> Iterator[Variant]:
    """In the order that is quickest for the `count` of points that are still left.

    That is 0 for plain numbers, on which every form in doubles is quick.
    """
    tried_long = False
    for form in scheme.forms(skip):
        # No point is served both by this form and by long doubles, and few are mostly near a root.
        if form.name == "with_underflow" and 0 < count() <= _FEW and scheme.long_double:
            tried_long = True
            yield scheme.long_double
        yield form
    if not tried_long and (count() <= _FEW or BY_BALLS.isdisjoint(scheme.program.operations)):
        yield from filter(None, [scheme.long_double])
    # On double-doubles, Lerch's function takes seconds for any number of points.
    if count() >= _FEWEST_FOR_DOUBLE_DOUBLE and "lerchphi" not in scheme.program.operations:
        yield scheme.double_double


def _at_point(scheme: Scheme, values: Sequence[float], skip: int = 0) -> Sequence[float] | None:
    for form in _later_forms(scheme, skip, lambda: 0):
        region, function = form.on_point
        try:
            if region(*values) and (found := function(*values))[-1]:
                return list(map(float, found[:-1]))
        except (ArithmeticError, ValueError):
            continue
    return None


def _run(form: Variant, table: Any, values: Sequence[Any], waiting: Any) -> None:
    """Writes entry i into table[i], at the waiting points that lie in the form's region."""
    region, function = form.on_arrays
    chosen = waiting & region(*values) if form.region else waiting
    if (count := np.count_nonzero(chosen)) == len(chosen):
        places: Any = slice(None)
    elif count:
        places = np.flatnonzero(chosen)
        values = picked(values, places)
    else:
        return
    *entries, good = function(*values)
    for row, entry in zip(table, entries, strict=True):
        row[places] = entry
    waiting[places] = np.logical_not(good)


def _blocks(values: list[Any], count: int) -> Iterator[tuple[int, int, list[Any]]]:
    """The start and size of each block of points, and the values there: vectors or scalars.

    Broadcasting and conversion to doubles happen a block at a time, to save memory.
    """
    if all(
        not x.ndim or (x.size == count and x.dtype == float and x.flags.c_contiguous)
        for x in values
    ):
        for start in range(0, count, BLOCK):
            block = [x.ravel()[start : start + BLOCK] if x.ndim else x for x in values]
            yield start, min(BLOCK, count - start), block
        return
    varying = [x for x in values if x.ndim]
    flags, types = ("external_loop", "buffered"), [float] * len(varying)
    chunks = np.nditer(varying, flags, None, types, "C", "unsafe", buffersize=BLOCK)  # type: ignore[call-overload]
    for chunk in chunks:
        vectors = [chunk] if len(varying) == 1 else list(chunk)
        yield chunks.iterindex, len(vectors[0]), [vectors.pop(0) if x.ndim else x for x in values]
