"""Factorisations for stacks of matrices, in doubles and in mpmath. A failure gives nan."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from symfisher.precision import private_mp as mp

Array = Any
Solver = Callable[[Array], Array]


def transposed(stack: Array) -> Array:
    return np.swapaxes(stack, -1, -2)


def each(function: Callable[..., Array], shape: tuple[int, ...], *stacks: Array) -> Array:
    """Apply a function of single matrices, whose result has this shape, along the stacks."""
    batch = np.broadcast_shapes(*(stack.shape[:-2] for stack in stacks))
    spread = [np.broadcast_to(stack, batch + stack.shape[-2:]) for stack in stacks]
    out = np.empty(batch + shape, dtype=stacks[0].dtype)
    for place in np.ndindex(batch):
        try:
            out[place] = function(*(stack[place] for stack in spread))
        except (ZeroDivisionError, ValueError):  # LinAlgError is a ValueError
            out[place] = np.nan
    return out


def finite(values: Array) -> Array:
    return np.asarray(abs(values) < np.inf, dtype=bool)


class Doubles:
    """NumPy's routines, which take whole stacks but give up on all for one bad matrix."""

    name = "numpy"
    rounding: Any = 2.0**-52

    def number(self, value: sp.Expr) -> Any:
        return np.float64(value)

    def array(self, values: Array) -> Array:
        return np.asarray(values, dtype=float)

    def log(self, values: Array) -> Array:
        return np.log(values)

    def power(self, base: Array, exponent: Array) -> Array:
        return base**exponent

    def solver(self, stack: Array) -> Solver:
        """Solves stack @ X = right. One large matrix is factorised once for all right sides."""
        size = stack.shape[-1]
        if not _is_one_large(stack):
            return lambda right: _stacked(np.linalg.solve, right.shape[-2:], stack, right)
        from scipy.linalg import lapack

        factors, pivots, singular = lapack.dgetrf(stack.reshape(size, size))
        factors *= np.nan if singular else 1
        return lambda right: each(
            lambda _, x: lapack.dgetrs(factors, pivots, x)[0], right.shape[-2:], stack, right
        )

    def signed_log_determinant(self, stack: Array) -> tuple[Array, Array]:
        return tuple(np.linalg.slogdet(stack))

    def cholesky(self, stack: Array) -> Array:
        if not _is_one_large(stack):
            return _stacked(np.linalg.cholesky, stack.shape[-2:], stack)
        from scipy.linalg import lapack

        upper, failed = lapack.dpotrf(stack.reshape(stack.shape[-2:]).T)
        return np.full(stack.shape, np.nan) if failed else upper.T.reshape(stack.shape)

    def eigh(self, stack: Array) -> tuple[Array, Array]:
        sound = finite(stack).all(axis=(-1, -2))
        values, vectors = np.linalg.eigh(np.where(sound[..., None, None], stack, 0))
        return np.where(sound[..., None], values, np.nan), vectors

    def relative_eigenvalues(self, direction: Array, base: Array) -> Array:
        """For one pair of matrices. Raises ValueError unless the base is positive definite."""
        from scipy.linalg import eigh

        return eigh(direction.T, base.T, eigvals_only=True, driver="gv")


def _is_one_large(stack: Array) -> bool:
    """Then it pays to import SciPy, for direct calls to LAPACK."""
    return bool(stack.shape[-1] >= 32 and stack.size == stack.shape[-1] ** 2)


def _stacked(function: Callable[..., Array], shape: tuple[int, ...], *stacks: Array) -> Array:
    try:
        return function(*stacks)
    except np.linalg.LinAlgError:
        return each(function, shape, *stacks)


class Digits(Doubles):
    """The same on arrays of numbers of the private mpmath, at its working precision."""

    name = "mpmath"

    def __init__(self) -> None:
        self.rounding = +mp.eps

    def number(self, value: sp.Expr) -> Any:
        exact = sp.S(value)
        return mp.mpmathify(exact if exact.is_Rational else exact.evalf(mp.dps + 5))

    def array(self, values: Array) -> Array:
        return np.asarray(np.frompyfunc(self.number, 1, 1)(np.asarray(values, dtype=object)))

    def log(self, values: Array) -> Array:
        return np.frompyfunc(lambda x: _if_real(mp.log(x)), 1, 1)(values)

    def power(self, base: Array, exponent: Array) -> Array:
        def raised(x: Any, y: Any) -> Any:
            return mp.inf if x == 0 and y < 0 else _if_real(mp.power(x, y))

        return np.frompyfunc(raised, 2, 1)(base, exponent)

    def solver(self, stack: Array) -> Solver:
        inverse = each(lambda x: mp.inverse(_sound(x)).tolist(), stack.shape[-2:], stack)
        return lambda right: inverse @ right

    def signed_log_determinant(self, stack: Array) -> tuple[Array, Array]:
        determinant = each(lambda x: mp.det(_sound(x)), (), stack)
        return np.frompyfunc(mp.sign, 1, 1)(determinant), self.log(abs(determinant))

    def cholesky(self, stack: Array) -> Array:
        return each(lambda x: mp.cholesky(_sound(x), tol=0).tolist(), stack.shape[-2:], stack)

    def eigh(self, stack: Array) -> tuple[Array, Array]:
        def both(matrix: Array) -> Array:
            values, vectors = mp.eigsy(_sound(matrix))
            return [list(values), *vectors.tolist()]

        found = each(both, (stack.shape[-1] + 1, stack.shape[-1]), stack)
        return found[..., 0, :], found[..., 1:, :]

    def relative_eigenvalues(self, direction: Array, base: Array) -> Array:
        back = mp.inverse(mp.cholesky(_sound(base), tol=0))
        return np.array(list(mp.eigsy(back * _sound(direction) * back.T, eigvals_only=True)))


def _if_real(value: Any) -> Any:
    return mp.nan if isinstance(value, mp.mpc) else value


def _sound(matrix: Array) -> Any:
    if not finite(matrix).all():
        raise ValueError("The matrix has an entry that is not finite.")
    return mp.matrix(matrix.tolist())
