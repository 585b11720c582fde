"""The numba backend: one fused loop for each form, on all cores for large arrays."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numba
import numpy as np

from symfisher.evaluate.accuracy.variants import Input, Variant, listed
from symfisher.evaluate.arguments import Arguments, keyword_for
from symfisher.evaluate.backends.designs import OnMatrices
from symfisher.evaluate.backends.jitting import jitted, load, loop
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.compiled import CompiledFormula, engine_for
from symfisher.evaluate.evaluator import picked
from symfisher.evaluate.portable.python import define
from symfisher.evaluate.portable.source import value_names
from symfisher.evaluate.preparation import has_matrices
from symfisher.evaluate.scalars import BLOCK, FastPath, ScalarEvaluator
from symfisher.evaluate.standalone import Standalone
from symfisher.progress import progress
from symfisher.result import Result

_CHUNK = 2**16
_FEWEST_FOR_A_THREAD = 2**17
_FEWEST_FOR_DOUBLE_DOUBLE = 2**13  # compiling the double-doubles takes seconds
_FEWEST_FOR_WHOLE_ARRAYS = 2**10  # entries of a sequence, on which NumPy beats a compensated sum
_FIRST = """def run(out, waiting, start, stop, {parameters}):
    out, waiting = out[start * {width} : stop * {width}], waiting[start:stop]
    {sliced}
    zero = 0.0 * start  # LLVM makes a memset of plain zeros, and then leaves the loop scalar
    left = 0
    for i in range(len(waiting)):
        {results}, good = direct({values})
        {zeros}
        {stores}
        out[i * {width}] = out[i * {width}] if good else nan
        left += not good
    if left:
        left = 0
        for i in range(len(waiting)):
            is_inside = inside({values})
            waiting[i] = is_inside & np.isnan(out[i * {width}])
            left += waiting[i]
            if not is_inside:
                out[i * {width} : (i + 1) * {width}] = nan
    return left
"""
_LATER = """def run(out, waiting, start, stop, {parameters}):
    places, goods = np.empty(256, np.int64), np.empty(256, np.bool_)
    {buffers}
    solved = 0
    while start < stop:
        count = 0
        while start < stop and count < 256:
            i = np.uint64(start)
            places[count] = i
            {gathers}
            count += waiting[i] & region({values})
            start += 1
        for j in range(count):
            {buffered}, goods[j] = {name}({gathered})
        for j in range(count):
            i = places[j]
            {results}, = {buffered},
            {stores}
            waiting[i] = not goods[j]
            solved += goods[j]
    return solved
"""
_WHOLE = """def run(out, {parameters}):
    for i in range(len(out) // {width}):
        {results} = evaluate({values})
        {stores}
"""
_POINT = """def run({parameters}):
    {results} = evaluate({values})
    return {assembled}
"""


def compiled(result: Result) -> CompiledFormula:
    if result.index is None and has_matrices(result):
        return OnMatrices(result)
    return NumbaFormula(result)


def _fields(cells: Cells, inputs: Sequence[Input], arrays: Sequence[str] = ()) -> dict[str, Any]:
    """What all the templates need. `arrays` names the inputs that have a value for each point."""
    names, width = value_names(len(cells.entries)), len(cells.columns)
    stores = (f"out[i * {width} + {j}] = {names[i]}" for j, i in enumerate(cells.columns))
    return {
        "parameters": listed(inputs),
        "values": ", ".join(f"{x.name}[i]" if x.name in arrays else x.name for x in inputs),
        "results": ", ".join(names),
        "width": width,
        "stores": "; ".join(stores),
    }


class NumbaFormula(CompiledFormula):
    """Jitted code sees it as a function of numbers, with the same keywords."""

    def __init__(self, result: Result, backend: str = "numba") -> None:
        self._standalone = standalone = Standalone(result)
        has_sums = "sum" in standalone.scheme.program.operations or result.index is not None
        super().__init__(result, backend, partial(_WithSums, standalone) if has_sums else _Loops)

    @cached_property
    @progress("compiling")
    def jitted(self) -> Any:
        """For one point. Needed arguments come first; a size that a sequence implies is needed."""
        standalone, cells = self._standalone, self._standalone.cells
        ordered = sorted(standalone.inputs, key=lambda x: not x.is_needed)
        entries = "".join(f"v{i + 1}, " for i in cells.columns)
        source = _POINT.format(
            parameters=", ".join(x.name + ("" if x.is_needed else "=nan") for x in ordered),
            values=", ".join(
                x.name if x.is_needed or not x.is_sequence else "np.empty(0)"
                for x in standalone.inputs
            ),
            assembled=f"np.array(({entries})).reshape({cells.shape})" if cells.shape else "v1",
            results=", ".join(value_names(len(cells.entries))),
        )
        function = define(source, {**load(standalone.source()), "np": np})["run"]
        # The users' names enter as data, and never as source.
        code, keywords = function.__code__, [keyword_for(x.symbol.name) for x in ordered]
        names = (*keywords, *(f"_{name}" for name in code.co_varnames[len(keywords) :]))
        function.__code__ = code.replace(co_varnames=names)
        return jitted(function)

    @property
    def _numba_type_(self) -> Any:
        return numba.types.Dispatcher(self.jitted)


class _Loops(ScalarEvaluator):
    _target = "simd"

    def __init__(self, result: Result, arguments: Arguments) -> None:
        super().__init__(result, arguments)
        self._loops: dict[Any, Any] = {}
        self._lock = threading.Lock()

    def _short_table(self, way: FastPath, names: tuple[str, ...]) -> Callable[..., Any]:
        return lambda values, count: self._table(names, values, (count,))

    def _table(self, names: tuple[str, ...], values: list[Any], shape: tuple[int, ...]) -> Any:
        if (way := self._fast_path(names)) is None:
            return super()._table(names, values, shape)
        flat, count = [_flattened(value, shape) for value in values], math.prod(shape)
        out, waiting = np.empty((count, len(self._cells.columns))), np.zeros(count, bool)
        if count <= _CHUNK:
            left = self._chunk(way, out.ravel(), waiting, flat, 0, count)
        else:
            left = _in_threads(partial(self._chunk, way, out.ravel(), waiting, flat), count)
        if left:
            places = np.flatnonzero(waiting)
            tried = sum(form.is_portable for form in way.scheme.forms())
            flat = [np.asarray(value)[()] for value in flat]
            for block in (places[i : i + BLOCK] for i in range(0, left, BLOCK)):
                self._finish(out, names, block, picked(flat, block), tried)
        return out.reshape(shape + self._cells.shape)

    def _chunk(
        self, way: FastPath, out: Any, waiting: Any, flat: Sequence[Any], start: int, stop: int
    ) -> int:
        """How many points are left."""
        pattern = tuple([type(value) is np.ndarray for value in flat])
        left = self._run(self._first, way, pattern, out, waiting, start, stop, *flat)
        if not left:
            return 0
        used, pattern, scheme = flat[: self._used], pattern[: self._used], way.scheme
        arguments: Any = pattern, out, waiting, start, stop, *used
        for form in scheme.forms(int(way.form is not None)):
            is_built = (form, pattern) in self._loops
            if is_built or (form.is_portable and _applies(form, waiting, start, stop, used)):
                left -= self._run(self._later, form, *arguments)
            if not left:
                return 0
        if left >= _FEWEST_FOR_DOUBLE_DOUBLE and (way.form or not scheme.has_scipy):
            left -= self._run(
                partial(self._later, uses_simd=False), scheme.double_double, *arguments
            )
        return left

    def _run(
        self, build: Callable[..., Any], owner: Any, pattern: tuple[bool, ...], *values: Any
    ) -> int:
        """A loop, which is compiled at its first use. `pattern` says which inputs are arrays."""
        if (owner, pattern) not in self._loops:
            with self._lock, progress("compiling"):
                if (owner, pattern) not in self._loops:
                    run = build(owner, pattern)
                    run.compile(tuple(map(numba.typeof, values)))
                    self._loops[owner, pattern] = run
        return self._loops[owner, pattern](*values)

    def _first(self, way: FastPath, pattern: tuple[bool, ...]) -> Any:
        arrays = [x.name for x in compress(way.inputs, pattern)]
        zeros = (f"v{i + 1} = zero" for i, x in enumerate(self._cells.entries) if x == 0)
        source = _FIRST.format(
            zeros="; ".join(zeros),
            sliced="; ".join(f"{name} = {name}[start:stop]" for name in arrays),
            **_fields(self._cells, way.inputs, arrays),
        )
        return loop(source, load(way.source, uses_simd=True))

    def _later(self, form: Variant, pattern: tuple[bool, ...], uses_simd: bool = True) -> Any:
        """Gathers the points that the form is for, so that it too runs in vector registers."""
        arrays = [x.name for x in compress(form.inputs, pattern)]
        results = value_names(len(self._cells.entries))
        source = _LATER.format(
            name=form.name,
            buffers="; ".join(f"{name}s = np.empty(256)" for name in (*arrays, *results)),
            gathers="; ".join(f"{name}s[count] = {name}[i]" for name in arrays),
            gathered=", ".join(
                f"{x.name}s[j]" if x.name in arrays else x.name for x in form.inputs
            ),
            buffered=", ".join(f"{name}s[j]" for name in results),
            **_fields(self._cells, form.inputs, arrays),
        )
        return loop(source, load(form.with_region, uses_simd))


def _in_threads(chunk: Callable[[int, int], int], count: int) -> int:
    """Each thread takes one stretch of the points, a chunk at a time. Returns how many are left."""
    workers = max(1, min(numba.config.NUMBA_NUM_THREADS, count // _FEWEST_FOR_A_THREAD))

    def stretch(worker: int) -> int:
        start, stop = worker * count // workers, (worker + 1) * count // workers
        return sum(chunk(i, min(i + _CHUNK, stop)) for i in range(start, stop, _CHUNK))

    with ThreadPoolExecutor(workers) as pool:
        others = pool.map(stretch, range(1, workers))
        return stretch(0) + sum(others)


def _flattened(value: Any, shape: tuple[int, ...]) -> Any:
    if value.size == 1:
        return float(value.flat[0])
    return np.ascontiguousarray(
        value if value.shape == shape else np.broadcast_to(value, shape), float
    ).ravel()


def _applies(form: Variant, waiting: Any, start: int, stop: int, values: Sequence[Any]) -> bool:
    with np.errstate(all="ignore"):
        places = start + np.flatnonzero(waiting[start:stop])
        return bool(np.any(form.on_arrays[0](*map(np.asarray, picked(values, places)))))


class _WithSums:
    """A formula with finite sums. What doubles cannot settle goes to the numpy backend."""

    def __init__(self, standalone: Standalone, result: Result, arguments: Arguments) -> None:
        self._standalone, self._plain = standalone, engine_for(result, arguments)
        self.on_arrays = getattr(self._plain, "on_arrays", None)

    @cached_property
    def _run(self) -> Any:
        inputs = self._standalone.inputs
        scalars = [x.name for x in inputs if not x.is_sequence]
        source = _WHOLE.format(**_fields(self._standalone.cells, inputs, scalars))
        return loop(source, load(self._standalone.source(with_double_double=False)))

    def __call__(self, values: dict[str, Any], shape: tuple[int, ...]) -> Any:
        inputs = {keyword_for(x.symbol.name): x for x in self._standalone.inputs}
        sequences = {name for name, x in inputs.items() if x.is_sequence}
        passed = [values[name] for name in sequences & values.keys()]
        if any(x.ndim > 2 or x.size >= _FEWEST_FOR_WHOLE_ARRAYS for x in passed):
            return self._plain(values, shape)
        flat = {
            name: np.ravel(values.get(name, ())).astype(float)
            if name in sequences
            else np.broadcast_to(values.get(name, np.nan), shape).astype(float).ravel()
            for name in inputs
        }
        out = np.empty((math.prod(shape), *self._standalone.cells.shape))
        with nullcontext() if "_run" in vars(self) else progress("compiling"):
            self._run(out.reshape(-1), *flat.values())
        if len(lost := np.flatnonzero(~np.isfinite(out).all(axis=tuple(range(1, out.ndim))))):
            some = {n: x if n in sequences else flat[n][lost] for n, x in values.items()}
            out[lost] = self._plain(some, lost.shape)
        return out.reshape(shape + out.shape[1:]) if shape + out.shape[1:] else float(out[0])
