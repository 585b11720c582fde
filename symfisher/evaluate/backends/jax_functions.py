"""What JAX supplies to the portable source, and to the programs on matrices."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

from symfisher.evaluate.matrices.machine import NUMPY, OPERATORS
from symfisher.evaluate.portable.python import (
    NUMPY_NAMES,
    SPECIAL,
    Dialect,
    Expanded,
    Floats,
    define,
)
from symfisher.program.operations import ROUGH
from symfisher.program.routines import stacks


class _Loops(ast.NodeTransformer):
    """Turns the loop of a sum into a function of its step and of the values that it carries."""

    def visit_For(self, node: ast.For) -> ast.stmt:
        match node.iter, node.body:
            case ast.Call(args=[ast.Call(args=[count])]), [ast.Assign([ast.Tuple(names)], turn)]:
                state = ", ".join(map(ast.unparse, names))
                body = f"lambda {ast.unparse(node.target)}, {state}: {ast.unparse(turn)}"
                return ast.parse(f"{state} = repeated({ast.unparse(count)}, {body}, {state})").body[
                    0
                ]
        return node


def _repeated(count: Any, body: Callable[..., Any], *state: Any) -> Any:
    """A count that is known while tracing makes the loop differentiable in reverse."""
    count = jnp.nanmax(count, initial=0).astype(int) if isinstance(count, jax.Array) else int(count)
    like = jax.eval_shape(body, 0.0, *state)
    start = tuple(jnp.full(x.shape, value, x.dtype) for value, x in zip(state, like, strict=True))
    return lax.fori_loop(0, count, lambda step, carried: body(step * 1.0, *carried), start)


def _where(test: Any, yes: Any, no: Any) -> Any:
    return (yes if test else no) if isinstance(test, bool | np.bool_) else jnp.where(test, yes, no)


JAX = Dialect(
    (Expanded, Floats, _Loops),
    {name: getattr(jnp, theirs) for name, theirs in NUMPY_NAMES.items()}
    | {name: getattr(special, theirs) for name, theirs in SPECIAL.items()}
    | {"where": _where, "negated": jnp.logical_not, "repeated": _repeated},
)


def _whole(x: Any) -> Any:
    return jnp.asarray(x).astype(int)


def _tridiagonal(middle: Any, side: Any, *rest: Any) -> Any:
    middle, side, right = (jnp.asarray(x, float) for x in (middle[:, 0], side[:, 0], rest[-1]))
    return lax.linalg.tridiagonal_solve(jnp.roll(side, 1), middle, side, right)


def _interior(direction: Any, base: Any) -> Any:
    like = jax.ShapeDtypeStruct((1, 1), jnp.result_type(float))

    def on_host(*pair: Any) -> Any:
        return NUMPY["interior"](*(np.asarray(m, float) for m in pair)).astype(like.dtype)

    return jax.pure_callback(on_host, like, direction, base, vmap_method="broadcast_all")


_STACKS = define(inspect.getsource(stacks), {})
_STACKS["np"] = jnp  # so that this copy of the functions runs on JAX's arrays
_MATRICES: Mapping[str, Callable[..., Any]] = {
    **OPERATORS,
    **_STACKS,
    "rows_of": lambda m: np.float64(np.shape(m)[0] if np.ndim(m) else 1),
    "columns_of": lambda m: np.float64(np.shape(m)[1] if np.ndim(m) else 1),
    "entry": lambda m, i, j: jnp.asarray(m)[_whole(i), _whole(j)],
    "indices": stacks.indices,
    "least": jnp.min,
    "within": lambda x, low, high: (x >= low) & (x <= high),
    "select": jnp.where,
    "every": lambda test: not isinstance(test, jax.Array) and np.all(test),
    "factor": jnp.linalg.cholesky,
    "interior": _interior,
    "rough_tridiagonal": _tridiagonal,
}


class OnMatrices:
    """What involves no traced array is computed by NumPy, so that sizes stay numbers."""

    _traced = Dialect(JAX.passes, {**JAX.names, **_MATRICES})

    def __getitem__(self, name: str) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            if name in NUMPY and not any(isinstance(x, jax.Array) for x in args):
                with np.errstate(all="ignore"):
                    return NUMPY[name](*args)
            return self._traced[name](*(map(lax.stop_gradient, args) if name in ROUGH else args))

        return call
