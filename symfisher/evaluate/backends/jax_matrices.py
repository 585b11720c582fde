"""A formula in matrices under JAX, which runs the same programs as NumPy does.

The value comes from the program with error bounds, or from a callback where that is unsure. The
derivatives come from the plain program.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import linalg, special

from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import TOLERANCE, Input, validity
from symfisher.evaluate.arguments import Arguments, is_array, result_shape
from symfisher.evaluate.domain import is_whole
from symfisher.evaluate.matrices.evaluator import MatrixEvaluator, problem_of
from symfisher.evaluate.matrices.machine import NUMPY, OPERATORS, Machine
from symfisher.evaluate.matrices.problem import typical_sizes
from symfisher.evaluate.portable.lowering import lower_portably, without_aliases
from symfisher.evaluate.portable.python import Dialect, Library, runs_everywhere
from symfisher.precision import own_arb_precision
from symfisher.program.operations import ROUGH
from symfisher.result import Result


def _whole(x: Any) -> Any:
    return jnp.asarray(x).astype(int)


def _eigenvalues(direction: Any, base: Any) -> Any:
    root = jnp.linalg.cholesky(base)
    half = linalg.solve_triangular(root, direction, lower=True)
    return jnp.linalg.eigvalsh(linalg.solve_triangular(root, half.T, lower=True))[:, None]


def _lyapunov(first: Any, second: Any, right: Any) -> Any:
    """JAX differentiates through the equation, so repeated eigenvalues do no harm."""
    root = jnp.linalg.inv(jnp.linalg.cholesky(lax.stop_gradient(second)))
    values, axes = jnp.linalg.eigh(root @ lax.stop_gradient(first) @ root.T)
    basis = root.T @ axes

    def solve(_: Any, m: Any) -> Any:
        return basis @ (basis.T @ m @ basis / (values + values[:, None])) @ basis.T

    return lax.custom_linear_solve(
        lambda z: first @ z @ second + second @ z @ first, right, solve, symmetric=True
    )


@jax.custom_jvp
def _square_root(m: Any) -> Any:
    values, axes = jnp.linalg.eigh(m)
    return axes * jnp.sqrt(values) @ axes.T


@_square_root.defjvp
def _(primals: tuple[Any], tangents: tuple[Any]) -> tuple[Any, Any]:
    root = _square_root(*primals)
    return root, _lyapunov(root, jnp.eye(len(root)), *tangents)


def _tridiagonal(middle: Any, side: Any, *rest: Any) -> Any:
    middle, side, right = (jnp.asarray(x, float) for x in (middle[:, 0], side[:, 0], rest[-1]))
    return lax.linalg.tridiagonal_solve(jnp.roll(side, 1), middle, side, right)


def _interior(direction: Any, base: Any) -> Any:
    like = jax.ShapeDtypeStruct((1, 1), jnp.result_type(float))

    def on_host(*pair: Any) -> Any:
        return NUMPY["interior"](*(np.asarray(m, float) for m in pair)).astype(like.dtype)

    return jax.pure_callback(on_host, like, direction, base, vmap_method="broadcast_all")


_MATRICES: Mapping[str, Callable[..., Any]] = {
    **OPERATORS,
    **{name: NUMPY[name] for name in ("indices", "per_row")},
    "rows_of": lambda m: np.float64(np.shape(m)[0] if np.ndim(m) else 1),
    "columns_of": lambda m: np.float64(np.shape(m)[1] if np.ndim(m) else 1),
    "filled": lambda x, rows, columns: jnp.broadcast_to(x, (int(rows), int(columns))),
    "transposed": jnp.transpose,
    "reshaped": lambda m, rows: m.T.reshape(-1, int(rows)).T,
    "above": lambda *blocks: jnp.vstack(blocks),
    "beside": lambda *blocks: jnp.hstack(blocks),
    "diag": jnp.diagflat,
    "diagonal": lambda m: jnp.diagonal(m)[:, None],
    "entry": lambda m, i, j: jnp.asarray(m)[_whole(i), _whole(j)],
    "rows_at": lambda m, places: jnp.asarray(m)[_whole(places[:, 0])],
    "matmul": jnp.matmul,
    "total": jnp.sum,
    "largest": jnp.max,
    "least": jnp.min,
    "column_largest": partial(jnp.max, axis=0, keepdims=True),
    "row_norms": partial(jnp.linalg.norm, axis=1, keepdims=True),
    "within": lambda x, low, high: (x >= low) & (x <= high),
    "select": jnp.where,
    "every": lambda test: not isinstance(test, jax.Array) and np.all(test),
    **dict.fromkeys(("cholesky", "factor"), jnp.linalg.cholesky),
    "triangle": partial(jnp.linalg.qr, mode="r"),
    "det_sign": lambda m: jnp.linalg.slogdet(m)[0],
    "spectrum": lambda m: jnp.linalg.eigvalsh(m)[:, None],
    "eigen": lambda m: jnp.vstack(jnp.linalg.eigh(m)[::-1]),
    "polygamma": lambda n, x: special.polygamma(int(n), x),
    "interior": _interior,
    "det": jnp.linalg.det,
    "solve": jnp.linalg.solve,
    "eigenvalues": _eigenvalues,
    "square_root": _square_root,
    "lyapunov": _lyapunov,
    **dict.fromkeys(("inverse", "rough_inverse"), jnp.linalg.inv),
    **dict.fromkeys(("logdet", "rough_logdet"), lambda m: jnp.linalg.slogdet(m)[1]),
    **dict.fromkeys(("tridiagonal_solve", "rough_tridiagonal"), _tridiagonal),
}


class _Functions:
    """What involves no traced array is computed by NumPy, so that sizes stay numbers."""

    def __init__(self, scalars: Dialect) -> None:
        self.traced = Library(Dialect(scalars.passes, {**scalars.names, **_MATRICES}))

    def __getitem__(self, name: str) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            if name in NUMPY and not any(isinstance(x, jax.Array) for x in args):
                with np.errstate(all="ignore"):
                    return NUMPY[name](*args)
            return self.traced[name](*(map(lax.stop_gradient, args) if name in ROUGH else args))

        return call


class TracedMatrices:
    """`scalars` has JAX's functions of scalars."""

    def __init__(self, scalars: Dialect, result: Result, arguments: Arguments) -> None:
        self._result, self._arguments, self._functions = result, arguments, _Functions(scalars)
        self._host = MatrixEvaluator(result, arguments)
        self._at_point = cache(self._new_function)
        inputs = list(arguments.symbols.values())
        self._require_portable(
            problem_of(result, inputs, typical_sizes(result.domain, result.written))[0].portable
        )

    @staticmethod
    def _require_portable(program: Any) -> None:
        if not runs_everywhere(program, "polygamma"):
            raise NotPortableError("JAX lacks one of its functions")

    def __call__(self, values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        symbols, sizes, traced = self._arguments.symbols, {}, {}
        for name, x in values.items():
            if symbols[name] not in self._host.sizes:
                own = x.shape[-2:] if is_array(symbols[name]) else ()
                is_shared = x.shape == own
                traced[name] = (
                    x if is_shared else jnp.broadcast_to(x, batch + own).reshape(-1, *own)
                )
            elif isinstance(x, jax.core.Tracer) or np.size(x) != 1:
                raise self._arguments.error(f"{name} is a size, so it takes one plain number")
            else:
                sizes[name] = float(x.item())
        function = self._at_point(tuple(traced), tuple(sizes.items()), jax.config.jax_enable_x64)
        axes = [0 if x.ndim % 2 else None for x in traced.values()]
        found = (jax.vmap(function, axes) if 0 in axes else function)(
            *(jnp.asarray(x, float) for x in traced.values())
        )
        return found.reshape(batch + result_shape(self._result.expr, found.shape[-2:]))

    @own_arb_precision()
    def _new_function(
        self, names: tuple[str, ...], sizes: tuple[tuple[str, float], ...], has_doubles: bool
    ) -> Callable[..., Any]:
        every, fixed = (*names, *dict(sizes)), [np.float64(x) for _, x in sizes]
        case, shape = self._host.for_sizes(every, [*names, *fixed])
        problem, known = case.problem, dict(zip(dict(sizes), fixed, strict=True))
        symmetric = {m.symbol for m in self._result.domain.matrices if m.symmetric}
        plain = Machine(problem.plainly(), self._functions, math.inf)
        # The bounds on rounding errors hold for doubles only.
        is_bounded = has_doubles and runs_everywhere(problem.portable)
        bounded = is_bounded and Machine(
            problem.in_doubles(problem.portable), self._functions, math.inf
        )

        def on_host(is_wanted: Any, *values: Any) -> Any:
            out = np.zeros((*is_wanted.shape, *shape), float if has_doubles else np.float32)
            if (wanted := np.asarray(is_wanted)).any():
                passed = {
                    name: np.asarray(x, float)[wanted]
                    for name, x in zip(names, values, strict=True)
                }
                out[wanted] = np.reshape(self._host(passed | known, (wanted.sum(),)), (-1, *shape))
            return out

        @jax.custom_jvp
        def settled(*values: Any) -> Any:
            found, is_wanted = jnp.full(shape, jnp.nan), jnp.bool_(True)
            if bounded:
                value, error, inside, outside = bounded(*values, *fixed)
                is_valid = self._is_valid(case, [*values, *fixed])
                found = jnp.where(
                    inside & is_valid, self._functions["accurate"](value, error, TOLERANCE), found
                )
                is_wanted = jnp.isnan(found).any() & jnp.all(is_valid & ~outside)
            like = jax.ShapeDtypeStruct(shape, found.dtype)
            call = partial(
                jax.pure_callback, on_host, like, is_wanted, *values, vmap_method="broadcast_all"
            )
            return jnp.where(is_wanted, lax.cond(is_wanted, call, lambda: found), found)

        @settled.defjvp
        def _(values: Sequence[Any], changes: Sequence[Any]) -> tuple[Any, Any]:
            change = jax.jvp(lambda *x: plain(*x, *fixed)[0] + jnp.zeros(shape), values, changes)[1]
            return settled(*values), change

        def function(*values: Any) -> Any:
            pairs = zip(problem.inputs, values, strict=False)
            return settled(*(_symmetric(x) if symbol in symmetric else x for symbol, x in pairs))

        return jax.jit(function)

    def _is_valid(self, case: Any, values: Sequence[Any]) -> Any:
        symbols = [case.problem.inputs[i] for i in case.scalars]
        conditions = without_aliases(case.conditions, self._result.where)
        program = lower_portably(
            [*conditions, *(is_whole(s) for s in symbols if s.is_integer)], symbols
        )
        self._require_portable(program)
        inputs = [Input(f"x{i}") for i in case.scalars]
        test = self._functions.traced.load(validity(program, inputs, [False] * len(inputs)))[
            "is_valid"
        ]
        return test(*(values[i] for i in case.scalars)) & jnp.all(
            jnp.array([jnp.isfinite(x).all() for x in values])
        )


def _symmetric(m: Any) -> Any:
    """A traced matrix cannot be refused, so one that is not symmetric gives nan."""
    is_symmetric = abs(m - m.T).max() <= max(1e-10, 16 * jnp.finfo(m.dtype).eps) * abs(m).max()
    return m + (m.T - m) / 2 + jnp.where(is_symmetric, 0, jnp.nan)
