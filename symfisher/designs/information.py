"""The information in one observation, as a function of the place in a box."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import mpmath
import numpy as np
import sympy as sp

from symfisher import evaluate, present
from symfisher.errors import DeclarationError
from symfisher.evaluate.evaluator import is_open
from symfisher.fit.arrays import Array, Values
from symfisher.result import Result

# How far to step from a point that has no value: from 0, and relative to any other number.
NEAR, _LESS_NEAR = (1e-100, 4e-15), (1e-50, 1e-11)
_UNDERFLOW = 1e-290
_MOST_REWRITTEN = 7  # parameters, since the work grows as the fourth power of their number


@dataclass(frozen=True)
class Factor:
    """A known symbol that the design chooses. An integer may be held to some `levels`."""

    symbol: sp.Basic
    lower: float
    upper: float
    integer: bool = False
    levels: tuple[float, ...] = ()
    excluded: tuple[float, ...] = ()  # the open ends

    @property
    def name(self) -> str:
        return self.symbol.name

    def nearest(self, x: Array) -> Array:
        """The allowed values that are closest to these."""
        if self.levels:
            return np.take(self.levels, abs(np.subtract.outer(x, self.levels)).argmin(axis=-1))
        return np.clip(np.round(x) if self.integer else x, self.lower, self.upper)


def beside(x: Array, distance: tuple[float, float] = NEAR) -> Array:
    """A step from each number that is too small to matter."""
    return np.where(x == 0, distance[0], abs(x) * distance[1])


class Information:
    """`values` holds the symbols that are no factors. Points have the factors on their last axis.

    A factor that has an entry for each row of a regression, or each index, gets a single row.
    """

    def __init__(self, result: Result, factors: Sequence[Factor], values: Values) -> None:
        self.result, self.factors, self.values = result, factors, values
        self._compiled = evaluate.compile_result(result)
        self.error = 1e-9 if is_open(result.written) else 1e-11  # ten times what compile() allows

    def in_basis(self, basis: Array) -> Information | None:
        """The information along the rows of `basis`, in which compiled code mends what cancels."""
        expr = self.result.expr
        if not isinstance(expr, sp.MatrixBase) or is_open(expr) or expr.rows > _MOST_REWRITTEN:
            return None
        exact = sp.ImmutableMatrix(basis).applyfunc(sp.Rational)
        turned = replace(self.result, expr=exact * expr * exact.T)
        return Information(turned, self.factors, self.values)

    def true_rank(self, points: Array, scales: Array) -> int:
        """That of the information at these points together, in 120 digits. Integrals give 0."""
        if is_open(self.result.written):
            return 0
        precise = evaluate.compile_result(self.result, "mpmath")
        with mpmath.workdps(120):
            found = [precise(**self._arguments(point)) for point in points]
            total = sum((x for x in found if all(map(mpmath.isfinite, x))), 0 * mpmath.diag(scales))
            units = mpmath.diag(1 / scales)
            return sum(x > 1e-100 for x in mpmath.eigsy(units * total * units, eigvals_only=True))

    def roots(self, points: Array) -> Array:
        """For each point, a matrix F with the information F Fᵀ and as few columns as will do.

        Sums of information lose twice the digits that stacks of roots do, which matters when the
        parameters are nearly dependent, as those of a polynomial are.
        """
        matrices = self._with_limits(points)
        squares, rows = _diagonals(matrices), np.arange(len(points))
        sizes = np.sqrt(np.where(squares > _UNDERFLOW, squares, np.inf))
        left = matrices / sizes[:, :, None] / sizes[:, None, :]
        columns: list[Array] = []
        for _ in range(sizes.shape[1]):  # Cholesky's method, with pivots
            place = _diagonals(left).argmax(axis=1)
            pivots = left[rows, place, place]
            if columns and pivots.max() <= self.error:
                break
            column = (
                left[rows, place] / np.sqrt(np.where(pivots > self.error, pivots, np.inf))[:, None]
            )
            left -= column[:, :, None] * column[:, None, :]
            columns.append(column * np.sqrt(abs(squares)))
        return np.stack(columns, axis=-1)

    def place(self, point: Array) -> str:
        return ", ".join(f"{f.name} = {x:.6g}" for f, x in zip(self.factors, point, strict=True))

    def unbounded(self, where: str) -> DeclarationError:
        return DeclarationError(
            f"The information grows without bound {where}, so no design is best. Narrow the region."
        )

    def _arguments(self, points: Array) -> dict[str, Array]:
        arguments = {symbol.name: value for symbol, value in self.values.items()}
        for factor, x in zip(self.factors, points.T, strict=True):
            axes = 2 if factor.symbol.is_Matrix else isinstance(factor.symbol, sp.IndexedBase)
            arguments[factor.name] = np.reshape(x, (*x.shape, *[1] * axes))[()]
        return arguments

    def _at(self, points: Array) -> Array:
        # Differences along a wall ask for one point many times, and its limit may be dear.
        rows = np.ascontiguousarray(points).view(f"V{points[0].nbytes}").ravel()
        _, first, places = np.unique(rows, return_index=True, return_inverse=True)
        found = np.array(self._compiled(**self._arguments(points[first])), float)
        return (found if found.ndim == 3 else found.reshape(-1, 1, 1))[places]

    def _with_limits(self, points: Array) -> Array:
        """A point without a value, such as a dose of 0 under a logarithm, takes its limit."""
        found = self._at(points)
        if (lost := ~np.isfinite(found).all(axis=(1, 2))).any():
            x, moves = points[lost], [not factor.integer for factor in self.factors]
            inwards = np.where(x < [factor.upper for factor in self.factors], 1, -1) * moves
            near, far = (self._at(x + inwards * beside(x, d)) for d in (NEAR, _LESS_NEAR))
            is_undefined = np.isnan(near).any(axis=(1, 2))
            for point in x[is_undefined]:
                raise self._undefined(point)
            for point in x[np.isinf(near).any(axis=(1, 2)) & np.isinf(far).any(axis=(1, 2))]:
                raise self.unbounded(f"or overflows near {self.place(point)}")
            for point in x[is_growing(_diagonals(far), _diagonals(near))]:
                raise self.unbounded(f"near {self.place(point)}")
            found[lost] = near
        return found

    def _undefined(self, point: Array) -> DeclarationError:
        values = self.values | {f.symbol: x for f, x in zip(self.factors, point, strict=True)}
        in_region = {factor.symbol for factor in self.factors}
        for condition in self.result.valid_domain.conditions:
            if as_numbers(self.result, condition, values) == sp.false:
                needs = f"The model needs {present.text_of(condition)}, which fails"
                if in_region.isdisjoint(condition.free_symbols):
                    return DeclarationError(f"{needs} for the values in at=.")
                return DeclarationError(f"{needs} at {self.place(point)}. Narrow the region.")
        return DeclarationError(
            f"The model has no information at {self.place(point)}. Keep the region and at= within "
            "the conditions of fisher()."
        )


def is_growing(before: Array, after: Array) -> Array:
    """Whether any entry in a row is still rising, this close to a limit."""
    return np.asarray(((after > 1.01 * before + _UNDERFLOW) | np.isinf(after)).any(axis=-1))


def as_numbers(result: Result, expr: sp.Basic, values: Values) -> sp.Basic:
    """A part of the result with numbers for those scalars, and entries of arrays, that have one."""
    expr = result.unfolded(expr) if result.can_unfold(expr) else expr
    numbers = {
        s: sp.Rational(float(x)) for s, x in values.items() if s.is_Symbol and not np.ndim(x)
    }
    numbers = {s: x if s.is_integer else sp.Float(x, 17) for s, x in numbers.items()}
    for entry in expr.atoms(sp.matrices.expressions.matexpr.MatrixElement):
        if entry.parent in values and entry.i.is_Integer and entry.j.is_Integer:
            numbers[entry] = sp.Float(values[entry.parent][entry.i, entry.j], 17)
    with suppress(TypeError, ValueError):  # SymPy compares no numbers that are not real
        return expr.xreplace(numbers)
    return sp.nan


def _diagonals(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=1, axis2=2)
