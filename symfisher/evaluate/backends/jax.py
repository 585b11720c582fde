"""The jax backend: doubles as JAX operations, and a callback for any point that they leave.

A formula in scalars is differentiated through its forms, and in the callback by SymPy. One in
arrays takes its value from the program with error bounds, and its derivatives from the plain one,
as long as that agrees.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from symfisher.evaluate.accuracy.variants import TOLERANCE, numbered
from symfisher.evaluate.arguments import Arguments, is_array, keyword_for, result_shape
from symfisher.evaluate.autodiff import libraries
from symfisher.evaluate.autodiff.plain import Operations, plain_program
from symfisher.evaluate.backends.host import Host, agrees, spread
from symfisher.evaluate.backends.jax_functions import JAX, OnMatrices
from symfisher.evaluate.compiled import CompiledFormula, Engine
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator, problem_of
from symfisher.evaluate.matrices.machine import Machine
from symfisher.evaluate.matrices.problem import typical_sizes
from symfisher.evaluate.portable.lowering import validity_of
from symfisher.evaluate.portable.python import BY_SERIES, runs_everywhere
from symfisher.evaluate.preparation import has_matrices
from symfisher.evaluate.standalone import Standalone
from symfisher.precision import guarded_property, own_arb_precision
from symfisher.result import Result

# XLA takes about 4 ms for a line. The points that later forms would serve go to the callback.
_MOST_LINES = 1200


class JaxFormula(CompiledFormula):
    """A formula that `jax.jit`, `jax.vmap` and `jax.grad` can trace."""

    def __init__(self, result: Result, backend: str = "jax") -> None:
        super().__init__(result, backend, _engine_for)
        self._as_numbers = self._as_traced

    def _as_traced(self, name: str, value: Any) -> Any:
        if not isinstance(value, jax.Array):
            return self._arguments.as_doubles(name, value)
        # A traced array cannot be read, so one number of its type is put to the test.
        self._arguments.as_doubles(name, np.zeros((), value.dtype))
        return value


compiled = JaxFormula


def _engine_for(result: Result, arguments: Arguments) -> Engine:
    """A call that passes no array loops over its sums, so that their limits can be traced."""
    arrays = {name for name, symbol in arguments.symbols.items() if is_array(symbol)}
    if (result.index is None and has_matrices(result)) or arrays.intersection(arguments.required):
        return _TracedArrays(result, arguments)
    on_scalars = _TracedScalars(result, arguments)
    on_arrays = cache(partial(_TracedArrays, result, arguments))

    def engine(values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        return (on_scalars if arrays.isdisjoint(values) else on_arrays())(values, batch)

    return engine


class _Host(Host):
    """The numpy backend as a JAX function, which is 0 at the points that are not wanted."""

    def __init__(self, make: Callable[[], Result], arguments: Arguments) -> None:
        super().__init__(make, arguments)
        self.differentiable = jax.custom_jvp(self.call_back, nondiff_argnums=(0,))
        self.differentiable.defjvp(self._with_tangent)

    def call_back(self, shape: tuple[int, ...], passed: dict[str, Any], wanted: Any) -> Any:
        like = jax.ShapeDtypeStruct(wanted.shape + shape, jnp.result_type(float))

        def run(passed: dict[str, Any], wanted: Any) -> Any:
            return self.at(shape, passed, wanted).astype(like.dtype)

        return jax.pure_callback(run, like, passed, wanted, vmap_method="broadcast_all")

    def _with_tangent(self, shape: tuple[int, ...], primals: Any, tangents: Any) -> Any:
        value = self.differentiable(shape, *primals)
        change = jnp.zeros_like(value)
        for name, slope in self.slopes.items():
            change += slope.differentiable(shape, *primals) * spread(shape, tangents[0][name])
        return value, change


def _is_traced(x: Any) -> bool:
    return isinstance(x, jax.Array)


def _constant(x: Any) -> Any:
    return lax.stop_gradient(x) if isinstance(x, jax.Array) else x


def _only(chosen: Any, x: Any) -> Any:
    """x, without the derivative where its form is not chosen, since that may be nan."""
    return jnp.where(chosen, x, _constant(x)) if isinstance(x, jax.Array) else x


class _TracedScalars:
    def __init__(self, result: Result, arguments: Arguments) -> None:
        self._standalone, self._host = Standalone(result), _Host(lambda: result, arguments)
        self._inputs = {keyword_for(x.symbol.name): x for x in self._standalone.inputs}
        self._traced = jax.jit(self._values, static_argnums=(0, 1))

    def __call__(self, values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        has_sums = "sum" in self._standalone.scheme.program.operations
        whole = [name for name in values if self._inputs[name].symbol.is_integer and has_sums]
        sizes = tuple((n, values.pop(n)) for n in whole if isinstance(values[n], np.float64))
        return self._traced(batch, sizes, values)

    @guarded_property
    def _forms(self) -> list[tuple[Callable[..., Any], Callable[..., Any]]]:
        found: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
        lines = 0
        for form in self._standalone.scheme.forms():
            lines += form.source.count("\n")
            if not form.is_portable or (found and lines > _MOST_LINES):
                break
            if any(f"{name}(" in form.source for name in BY_SERIES):
                break
            found.append(form.loaded(JAX))
            if form.is_safe and not form.region:
                break
        return found

    def _values(self, batch: tuple[int, ...], sizes: Sequence[Any], passed: dict[str, Any]) -> Any:
        cells = self._standalone.cells
        passed = {name: value.astype(float) for name, value in passed.items()} | dict(sizes)
        everywhere = {name: jnp.broadcast_to(x, batch) for name, x in passed.items()}
        on_host = partial(self._host.differentiable, cells.shape, everywhere)
        if not jax.config.jax_enable_x64:  # the bounds on rounding errors hold for doubles
            return on_host(jnp.ones(batch, bool))
        values = {x: passed.get(name, np.float64("nan")) for name, x in self._inputs.items()}
        valid = JAX.load(self._standalone.validity)["is_valid"](*map(_constant, values.values()))
        waiting, used = jnp.broadcast_to(valid, batch), [values[x] for x in values if x.is_needed]
        entries = [jnp.full(batch, jnp.nan)] * len(cells.entries)
        for region, function in self._forms:
            fixed = list(map(_constant, used))
            chosen = waiting & region(*fixed) & function(*fixed)[-1]
            *found, _ = function(*(_only(chosen, x) for x in used))
            entries = list(map(partial(jnp.where, chosen), found, entries))
            waiting &= ~chosen
        out = jnp.stack([entries[i] for i in cells.columns], -1).reshape(batch + cells.shape)
        mask = spread(cells.shape, waiting)
        return lax.cond(waiting.any(), lambda: jnp.where(mask, on_host(waiting), out), lambda: out)


class _TracedArrays:
    def __init__(self, result: Result, arguments: Arguments) -> None:
        self._result, self._arguments, self._functions = result, arguments, OnMatrices()
        self._host, self._at_point = _Host(lambda: result, arguments), cache(self._new_function)
        assert isinstance(self._host.engine, MatrixEvaluator)
        self._evaluator, inputs = self._host.engine, list(arguments.symbols.values())
        self._size_names = {n for n, s in arguments.symbols.items() if s in self._evaluator.sizes}
        problem, _ = problem_of(result, inputs, typical_sizes(result.domain, result.written))
        _ = problem.portable  # so that what has no routine is refused now

    def __call__(self, values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        symbols, sizes, traced = self._arguments.symbols, {}, {}
        # A traced size cannot be refused, so one that does not fit its array gives nan.
        has_traced = any(isinstance(values.get(n), jax.core.Tracer) for n in self._size_names)
        implied = self._arguments.implied_sizes(values) if has_traced else {}
        misfit = sum(jnp.where(values[name] == size, 0, jnp.nan) for name, size in implied.items())
        for name, x in (values | {name: np.float64(n) for name, n in implied.items()}).items():
            if name not in self._size_names:
                own = x.shape[-2:] if is_array(symbols[name]) else ()
                x = x if x.shape == own else jnp.broadcast_to(x, batch + own).reshape(-1, *own)
                traced[name] = jnp.asarray(x, float)
            elif isinstance(x, jax.core.Tracer) or np.size(x) != 1:
                raise self._arguments.error(
                    f"{name} is a size that no array implies, so it takes one plain number"
                )
            else:
                sizes[name] = float(x.item())
        function = self._at_point(tuple(traced), tuple(sizes.items()), jax.config.jax_enable_x64)
        axes = [0 if x.ndim % 2 else None for x in traced.values()]
        found = (jax.vmap(function, axes) if 0 in axes else function)(*traced.values())
        shape = result_shape(self._result.expr, found.shape[-2:])
        found = jnp.broadcast_to(found.reshape((batch if 0 in axes else ()) + shape), batch + shape)
        return found + spread(shape, misfit) if implied else found

    @own_arb_precision()
    def _new_function(
        self, names: tuple[str, ...], sizes: tuple[tuple[str, float], ...], has_doubles: bool
    ) -> Callable[..., Any]:
        every, fixed = (*names, *dict(sizes)), [np.float64(x) for _, x in sizes]
        case, shape = self._evaluator.for_sizes(every, [*names, *fixed])
        problem, functions, symmetric = case.problem, self._functions, self._result.domain.symmetric
        scalars = numbered([problem.inputs[i] for i in case.scalars])
        is_valid = JAX.load(validity_of(case.conditions, scalars, self._result.where))["is_valid"]
        # The bounds on rounding errors hold for doubles only.
        is_bounded = has_doubles and runs_everywhere(problem.portable)
        bounded = is_bounded and Machine(problem.in_doubles(problem.portable), functions, math.inf)

        @jax.custom_jvp
        def settled(*traced: Any) -> Any:
            values, found, is_wanted = [*traced, *fixed], jnp.full(shape, jnp.nan), jnp.bool_(True)
            if bounded:
                value, error, inside, outside = bounded(*values)
                valid = is_valid(*(values[i] for i in case.scalars))
                for x, span in zip(traced, problem.intervals, strict=False):
                    valid &= jnp.all(jnp.isfinite(x) & (x >= span.low) & (x <= span.high))
                value = functions["accurate"](value, error, TOLERANCE)
                found = jnp.where(inside & valid, value, found)
                is_wanted = jnp.isnan(found).any() & jnp.all(valid & ~outside)
            passed = dict(zip(every, values, strict=True))
            call = partial(self._host.call_back, shape, passed, is_wanted)
            return jnp.where(is_wanted, lax.cond(is_wanted, call, lambda: found), found)

        def with_tangent(values: Sequence[Any], changes: Sequence[Any]) -> tuple[Any, Any]:
            """Where the plain program has lost its digits, its derivatives have too."""
            program, value = plain_program(problem, libraries.JAX, len(names)), settled(*values)
            more = {"interior": functions["interior"]}
            machine = Machine(program, Operations(libraries.JAX, _is_traced, value, more), math.inf)
            moving = [k for k, x in enumerate(changes) if not isinstance(x, SymbolicZero)]

            def plain(*moved: Any) -> Any:
                others = dict(enumerate(values)) | dict(zip(moving, moved, strict=True))
                return machine(*others.values(), *fixed)[0] + jnp.zeros(shape)

            is_kept = agrees(jnp, _constant(plain(*(values[k] for k in moving))), _constant(value))
            steps = [jnp.where(is_kept, changes[k], 0) for k in moving]
            change = jnp.where(is_kept, jax.jvp(plain, [values[k] for k in moving], steps)[1], 0)
            passed = dict(zip(every, [*values, *fixed], strict=True))
            for k in moving:
                host = self._host.slopes.get(every[k])
                slope = (
                    host.differentiable(shape, passed, ~is_kept)
                    if host
                    else jnp.where(is_kept, 0, jnp.nan)
                )
                change += slope * changes[k].sum()
            return value, change

        settled.defjvp(with_tangent, symbolic_zeros=True)

        def function(*values: Any) -> Any:
            pairs = zip(problem.inputs, values, strict=False)
            return settled(*(_symmetric(x) if symbol in symmetric else x for symbol, x in pairs))

        return jax.jit(function)


def _symmetric(m: Any) -> Any:
    """A traced matrix cannot be refused, so one that is not symmetric gives nan."""
    return m + (m.T - m) / 2 + jnp.where(libraries.JAX.functions["symmetric"](m), 0, jnp.nan)
