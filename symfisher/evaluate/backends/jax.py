"""The jax backend: the forms in doubles as JAX operations, and a callback for any other point."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import sympy as sp
from jax import lax
from jax.scipy import special

from symfisher.evaluate.arguments import Arguments
from symfisher.evaluate.backends.jax_matrices import TracedMatrices
from symfisher.evaluate.compiled import CompiledFormula
from symfisher.evaluate.portable.library import parsed
from symfisher.evaluate.portable.lowering import without_aliases
from symfisher.evaluate.portable.python import NUMPY_NAMES, SPECIAL, Dialect, Expanded, Floats
from symfisher.evaluate.preparation import has_matrices
from symfisher.evaluate.standalone import Standalone
from symfisher.precision import guarded_property
from symfisher.program.constants import as_double
from symfisher.program.lowering import is_constant
from symfisher.result import Alias, Result

# XLA takes about 4 ms for a line. The points that later forms would serve go to the callback.
_MOST_LINES = 1200


def compiled(result: Result) -> JaxFormula:
    return JaxFormula(result)


class _Loops(ast.NodeTransformer):
    """Turns the loop of a sum into a function of its step and of the values that it carries."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        for place, line in enumerate(node.body):
            match line:
                case ast.For(iter=ast.Call(args=[ast.Call(args=[count])])):
                    state = ", ".join(sorted(_assigned(node.body[:place]) & _assigned(line.body)))
                    (body,) = parsed(
                        f"def body({ast.unparse(line.target)}, {state}): return {state}"
                    )
                    body.body[:0] = line.body
                    run = ast.parse(f"{state} = repeated({ast.unparse(count)}, body, {state})")
                    node.body[place : place + 1] = [body, *run.body]
        return node


def _assigned(lines: Sequence[ast.stmt]) -> set[str]:
    names = (node for line in lines for node in ast.walk(line) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _repeated(count: Any, body: Callable[..., Any], *state: Any) -> Any:
    """A count that is known while tracing makes the loop differentiable in reverse."""
    count = jnp.nanmax(count, initial=0).astype(int) if isinstance(count, jax.Array) else int(count)
    like = jax.eval_shape(body, 0.0, *state)
    start = tuple(jnp.full(x.shape, value, x.dtype) for value, x in zip(state, like, strict=True))
    return lax.fori_loop(0, count, lambda step, carried: body(step * 1.0, *carried), start)


def _where(test: Any, yes: Any, no: Any) -> Any:
    return (yes if test else no) if isinstance(test, bool | np.bool_) else jnp.where(test, yes, no)


_JAX = Dialect(
    (Expanded, Floats, _Loops),
    {name: getattr(jnp, theirs) for name, theirs in NUMPY_NAMES.items()}
    | {name: getattr(special, theirs) for name, theirs in SPECIAL.items()}
    | {"where": _where, "negated": jnp.logical_not, "repeated": _repeated}
    | {"item": lambda values, index: jnp.take(values, jnp.asarray(index).astype(int), mode="clip")},
)


class JaxFormula(CompiledFormula):
    """A formula that `jax.jit`, `jax.vmap` and `jax.grad` can trace."""

    def __init__(self, result: Result, backend: str = "jax") -> None:
        is_scalar = result.index is not None or not has_matrices(result)
        super().__init__(
            result, backend, _TracedScalars if is_scalar else partial(TracedMatrices, _JAX)
        )

    def _as_numbers(self, name: str, value: Any) -> Any:
        return (
            value if _is_real_array(value) else self._arguments.as_doubles(name, _untraced(value))
        )


class _TracedScalars:
    def __init__(self, result: Result, arguments: Arguments) -> None:
        self._standalone = Standalone(result, lambda names: [f"x{i}" for i in range(len(names))])
        self._arguments, self._host = arguments, _Host(lambda: result, self._standalone)
        self._traced = jax.jit(self._values, static_argnums=0)

    def __call__(self, values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        passed = [p for p in self._standalone.parameters if p.keyword in values]
        for name in (p.keyword for p in passed if p.input.is_sequence):
            if values[name].ndim > 2:
                raise self._arguments.error(
                    "A sequence takes one entry for each observation; use jax.vmap for several"
                )
            values[name] = values[name][:, 0]
        has_sums = "sum" in self._standalone.scheme.program.operations
        whole = (p.keyword for p in passed if p.symbol.is_integer and has_sums)
        sizes = tuple((n, values.pop(n)) for n in whole if isinstance(values[n], np.float64))
        return self._traced(sizes, values)

    @guarded_property
    def _forms(self) -> list[tuple[Callable[..., Any], Callable[..., Any]]]:
        scheme = self._standalone.scheme
        names = ", ".join(x.name for x in scheme.inputs.values())
        found: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
        lines = 0
        for form in [*self._standalone.in_doubles, *scheme.underflowing()]:
            lines += form.source.count("\n")
            if found and lines > _MOST_LINES:
                break
            namespace = _JAX.load(f"{form.source}def region({names}): return {form.region or True}")
            found.append((namespace["region"], namespace[form.name]))
        return found

    def _values(self, sizes: Sequence[tuple[str, float]], passed: dict[str, Any]) -> Any:
        standalone, cells = self._standalone, self._standalone.cells
        passed = {name: value.astype(float) for name, value in passed.items()} | dict(sizes)
        if not jax.config.jax_enable_x64:  # the bounds on rounding errors hold for doubles
            return self._host(passed, jnp.ones(_shape(standalone, passed), bool))
        values = [passed.get(p.keyword, np.float64("nan")) for p in standalone.parameters]
        valid = _JAX.load(standalone.validity)["is_valid"](*map(_constant, values))
        waiting = jnp.broadcast_to(valid, _shape(standalone, passed))
        used = [(p, x) for p, x in zip(standalone.parameters, values, strict=True) if p.is_needed]
        entries = [jnp.full(waiting.shape, jnp.nan)] * len(cells.entries)
        for region, function in self._forms:
            fixed = [_constant(x) for _, x in used]
            chosen = waiting & region(*fixed) & function(*fixed)[-1]
            found = function(*(_only(chosen, x, p.input.is_sequence) for p, x in used))
            entries = [
                jnp.where(chosen, new, old) for new, old in zip(found, entries, strict=False)
            ]
            waiting &= ~chosen
        out = jnp.stack([entries[i] for i in cells.columns], -1).reshape(
            waiting.shape + cells.shape
        )
        mask = waiting.reshape(waiting.shape + (1,) * len(cells.shape))
        return lax.cond(
            waiting.any(), lambda: jnp.where(mask, self._host(passed, waiting), out), lambda: out
        )


def _is_real_array(value: Any) -> bool:
    return isinstance(value, jax.Array) and not jnp.iscomplexobj(value)


def _untraced(value: Any) -> Any:
    """A traced array cannot be read, so one number of its type stands in."""
    return np.zeros((), value.dtype) if isinstance(value, jax.Array) else value


def _shape(standalone: Standalone, passed: dict[str, Any]) -> tuple[int, ...]:
    scalars = (p.keyword for p in standalone.parameters if not p.input.is_sequence)
    return np.broadcast_shapes(*(np.shape(passed.get(name, 0)) for name in scalars))


def _constant(x: Any) -> Any:
    return lax.stop_gradient(x) if isinstance(x, jax.Array) else x


def _only(chosen: Any, x: Any, is_sequence: bool) -> Any:
    """x, without the derivative where its form is not chosen, since that may be nan."""
    if not isinstance(x, jax.Array):
        return x
    return jnp.where(chosen.any() if is_sequence else chosen, x, _constant(x))


class _Host:
    """The numpy backend as a JAX function, which is 0 at the points that are not wanted.

    Its derivatives are those of the formula, and are compiled only if a point needs them.
    """

    def __init__(self, result: Callable[[], Result], standalone: Standalone) -> None:
        self._make, self._standalone = result, standalone
        self._sequences = {p.keyword for p in standalone.parameters if p.input.is_sequence}
        self._function = jax.custom_jvp(self._call_back)
        self._function.defjvp(self._with_tangent)

    def __call__(self, passed: dict[str, Any], wanted: Any) -> Any:
        spread = {
            name: jnp.asarray(x) if name in self._sequences else jnp.broadcast_to(x, wanted.shape)
            for name, x in passed.items()
        }
        return self._function(spread, wanted)

    @guarded_property
    def _result(self) -> Result:
        return self._make()

    @guarded_property
    def _plain(self) -> Callable[..., Any]:
        return CompiledFormula(self._result, "numpy")

    @cached_property
    def _slopes(self) -> dict[str, _Host]:
        smooth = (p for p in self._standalone.parameters if p.is_needed and not p.symbol.is_integer)
        return {
            p.keyword: _Host(partial(self._derivative, p.symbol), self._standalone) for p in smooth
        }

    def _derivative(self, symbol: sp.Basic) -> Result:
        (expr,) = without_aliases([self._result.expr], self._result.where)
        is_sequence = isinstance(symbol, sp.IndexedBase)
        return replace(self._result, expr=expr * sp.nan if is_sequence else expr.diff(symbol))

    def _call_back(self, passed: dict[str, Any], wanted: Any) -> Any:
        like = jax.ShapeDtypeStruct(
            wanted.shape + self._standalone.cells.shape, jnp.result_type(float)
        )
        run = partial(self._on_host, like.dtype)
        return jax.pure_callback(run, like, passed, wanted, vmap_method="broadcast_all")

    def _on_host(self, dtype: Any, passed: dict[str, Any], wanted: Any) -> Any:
        """Under `vmap`, every argument has the same axes in front of its own."""
        wanted = np.asarray(wanted)
        out = np.zeros(wanted.shape + self._standalone.cells.shape, dtype)
        if wanted.any():
            values = {name: np.asarray(value) for name, value in passed.items()}
            for name, value in values.items():
                if name in self._sequences:
                    axes = range(value.ndim - 1, wanted.ndim)
                    value = np.expand_dims(value, tuple(axes))
                    value = np.broadcast_to(value, (*wanted.shape, value.shape[-1]))
                values[name] = self._as_doubles(value[wanted])
            out[wanted] = self._plain(**values)
        return out

    @guarded_property
    def _limits(self) -> set[np.float64]:
        result = self._standalone.result
        parts = [result.expr, *result.valid_domain.conditions]
        parts += [d.expr for d in result.where if isinstance(d, Alias)]
        sides = (side for test in sp.Tuple(*parts).atoms(sp.Rel) for side in test.args)
        return {as_double(side)[0] for side in sides if is_constant(side)}

    @np.errstate(over="ignore")
    def _as_doubles(self, values: Any) -> Any:
        """Without 64 bits, JAX rounds to singles. One that is nearest to a limit stands for it."""
        doubles = values.astype(float)
        for limit in self._limits if values.dtype == np.float32 else ():
            doubles[(values == np.float32(limit)) & (values != 0)] = limit
        return doubles

    def _with_tangent(self, primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> Any:
        passed, wanted = primals
        value = self(passed, wanted)
        change = jnp.zeros_like(value)
        for name, slope in self._slopes.items():
            step = tangents[0][name].sum() if name in self._sequences else tangents[0][name]
            change += slope(passed, wanted) * jnp.reshape(
                step, np.shape(step) + (1,) * len(self._standalone.cells.shape)
            )
        return value, change
