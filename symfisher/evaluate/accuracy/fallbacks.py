"""The forms of a formula as NumPy functions. Each is built when a point first needs it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from symfisher.evaluate.accuracy.scheme import Scheme
from symfisher.evaluate.accuracy.variants import Variant
from symfisher.evaluate.portable.python import ARRAYS, POINT, Dialect
from symfisher.precision import guarded_property, own_arb_precision
from symfisher.progress import progress

_FEWEST_FOR_DOUBLE_DOUBLE = 100  # for fewer points than this, ball arithmetic is quicker


def picked(values: Sequence[Any], places: Any) -> list[Any]:
    """Vectors at these places; scalars as they are."""
    return [value.take(places) if np.ndim(value) else value for value in values]


class Stage:
    """A form with its region. Without `is_portable` it needs SciPy, even for one point."""

    def __init__(self, form: Variant, parameters: str, is_portable: bool = True) -> None:
        self.form, self.is_portable = form, is_portable
        self.source = f"{form.source}def region({parameters}) -> Flag: return {form.region or True}"

    def _loaded(self, dialect: Dialect) -> tuple[Callable[..., Any], Callable[..., Any]]:
        namespace = dialect.load(self.source)
        return namespace["region"], namespace[self.form.name]

    @cached_property
    def on_arrays(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        return self._loaded(ARRAYS)

    @cached_property
    def on_point(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        if self.is_portable:
            return self._loaded(POINT)
        region, function = self.on_arrays
        return region, np.errstate(all="ignore")(lambda *x: function(*map(np.float64, x)))


class Fallbacks:
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.parameters = ", ".join(x.name for x in scheme.inputs.values())
        self._built: list[Stage] = []
        self._unbuilt = self._stages()

    def _stages(self) -> Iterator[Stage]:
        scheme = self.scheme
        if scheme.has_direct:
            yield Stage(scheme.direct(), self.parameters)
        yield from (Stage(form, self.parameters) for form in scheme.rearranged())
        yield from (Stage(form, self.parameters) for form in scheme.underflowing())
        if scheme.has_scipy and not scheme.has_direct:
            yield Stage(scheme.direct(), self.parameters, is_portable=False)

    def stages(self, skip: int = 0) -> Iterator[Stage]:
        """Those in doubles."""
        for position in count(skip):
            if position >= len(self._built):
                with own_arb_precision(), progress("compiling"):
                    while position >= len(self._built):
                        if (stage := next(self._unbuilt, None)) is None:
                            return
                        self._built.append(stage)
            yield self._built[position]

    @guarded_property
    def double_double(self) -> Stage:
        return Stage(self.scheme.double_double(), self.parameters)

    def at_point(self, values: Sequence[float], skip: int = 0) -> Sequence[float] | None:
        for stage in self.stages(skip):
            region, function = stage.on_point
            try:
                if region(*values) and (found := function(*values))[-1]:
                    return found[:-1]
            except (ArithmeticError, ValueError):
                continue
        return None

    def fill(self, table: Any, values: Sequence[Any], skip: int = 0) -> Any:
        """Write entry i at each point into table[i], and return the points that are left."""
        waiting = np.ones(table.shape[1], bool)
        with np.errstate(all="ignore"):
            for stage in self.stages(skip):
                _run(stage, table, values, waiting)
                if not waiting.any():
                    break
            if np.count_nonzero(waiting) >= _FEWEST_FOR_DOUBLE_DOUBLE:
                _run(self.double_double, table, values, waiting)
        return np.flatnonzero(waiting)


def _run(stage: Stage, table: Any, values: Sequence[Any], waiting: Any) -> None:
    region, function = stage.on_arrays
    chosen = waiting & region(*values)
    if chosen.all():
        places: Any = slice(None)
    elif chosen.any():
        places = np.flatnonzero(chosen)
        values = picked(values, places)
    else:
        return
    *entries, good = function(*values)
    for row, entry in zip(table, entries, strict=True):
        row[places] = entry
    waiting[places] = np.logical_not(good)
