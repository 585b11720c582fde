"""Parameters of any shape, as one flat point of their free entries.

Points run along the last axis of an array. The order of the entries is that of `fisher`: vec for a
matrix, vech for a symmetric one, and all but the last entry for a point of the simplex.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.sets import MatrixSet
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import by_symbol

_STEP = 2.0**-40


class PointPiece:
    """A scalar, or a matrix of any real entries. `places` are those of its entries in the point.

    A matrix also has coordinates that range over all real numbers while it stays in its set.
    `limits` counts the ends that each coordinate has moved to infinity.
    """

    _ends = 0

    def __init__(self, symbol: sp.Basic, shape: tuple[int, ...], first: int) -> None:
        self.symbol, self.shape = symbol, shape
        self._cells = np.arange(math.prod(shape)).reshape(shape)
        self.free = self._free_cells()
        self.places = first + np.arange(len(self.free))
        self.limits = np.full(len(self.free), self._ends)

    def _free_cells(self) -> Array:
        return self._cells.T.ravel()

    @property
    def shown(self) -> Array:
        """The cells that a table lists."""
        return self.free

    def step(self, entries: Array) -> Array:
        """The change of the parameter when its free entries change by so much."""
        return entries[..., np.argsort(self.free).reshape(self.shape)]

    def value(self, entries: Array) -> Array:
        return self.step(entries)

    def entries(self, value: Array) -> Array:
        return value.reshape(*value.shape[: value.ndim - len(self.shape)], -1)[..., self.free]

    def slopes(self, gradient: Array) -> Array:
        """The derivatives in the free entries, from those in all of them."""
        return self.entries(gradient)

    def from_line(self, u: Array) -> Array:
        return u

    def to_line(self, entries: Array) -> Array:
        return entries

    def jacobian(self, u: Array) -> Array:
        """By a complex step, in which nothing cancels."""
        return self.from_line(u + 1j * _STEP * np.eye(len(u))).imag.T / _STEP

    def movement(self, k: int, rises: bool) -> str:
        """Where the parameter goes as coordinate k rises or falls without end."""
        return f"{self.name(self.free[k])} → {'oo' if rises else '0' if self.limits[k] else '-oo'}"

    def name(self, cell: int) -> str:
        return entry_names(self.symbol.name, shape_for_user(self.symbol, self.shape), [cell])[0]


class Positive(PointPiece):
    """Its coordinates are the logarithms of the entries."""

    _ends = 1

    def from_line(self, u: Array) -> Array:
        return np.exp(u)

    def to_line(self, entries: Array) -> Array:
        return np.log(entries)


class Simplex(PointPiece):
    """Its coordinates are the log odds against the last entry."""

    _ends = 2

    def _free_cells(self) -> Array:
        return self._cells.ravel()[:-1]

    @property
    def shown(self) -> Array:
        return self._cells.ravel()

    def step(self, entries: Array) -> Array:
        return np.concatenate([entries, -entries.sum(axis=-1, keepdims=True)], axis=-1)[..., None]

    def value(self, entries: Array) -> Array:
        return self.step(entries) + (self._cells == len(self.free))

    def slopes(self, gradient: Array) -> Array:
        return self.entries(gradient) - gradient[..., -1, :]

    def from_line(self, u: Array) -> Array:
        return np.exp(u) / (1 + np.exp(u).sum(axis=-1, keepdims=True))

    def to_line(self, entries: Array) -> Array:
        return np.log(entries / (1 - entries.sum(axis=-1, keepdims=True)))

    def movement(self, k: int, rises: bool) -> str:
        return f"{self.name(len(self.free) if rises else k)} → 0"


class Symmetric(PointPiece):
    def _free_cells(self) -> Array:
        self._columns, self._rows = np.triu_indices(self.shape[0])
        self._is_diagonal = self._rows == self._columns
        return self._cells[self._rows, self._columns]

    def step(self, entries: Array) -> Array:
        lower = np.searchsorted(self._cells.T.ravel()[self.free], self._cells)
        return entries[..., np.where(self._cells < self._cells.T, lower, lower.T)]

    def slopes(self, gradient: Array) -> Array:
        return self.entries(gradient + gradient.mT) / (1 + self._is_diagonal)


class Definite(Symmetric):
    """It is sign*L D Lᵀ, where L has a unit diagonal. Its coordinates are log D and those of L."""

    sign = 1

    def __init__(self, symbol: sp.Basic, shape: tuple[int, ...], first: int) -> None:
        super().__init__(symbol, shape, first)
        self.limits = self._is_diagonal.astype(int)

    def _factors(self, u: Array) -> tuple[Array, Array]:
        """L and sign*L D."""
        unit = np.tril(self.step(u), -1) + np.eye(self.shape[0])
        return unit, self.sign * unit * np.exp(u[..., None, self._is_diagonal])

    def from_line(self, u: Array) -> Array:
        unit, scaled = self._factors(u)
        return self.entries(scaled @ unit.mT)

    def to_line(self, entries: Array) -> Array:
        matrices = self.sign * self.value(entries)
        roots = np.full_like(matrices, np.nan)
        for place in np.ndindex(entries.shape[:-1]):
            with suppress(np.linalg.LinAlgError):
                roots[place] = np.linalg.cholesky(matrices[place])
        pivots = np.diagonal(roots, 0, -2, -1)[..., self._columns]
        return np.where(self._is_diagonal, 2 * np.log(pivots), self.entries(roots) / pivots)

    def jacobian(self, u: Array) -> Array:
        """Each coordinate moves the matrix by v wᵀ + w vᵀ, where w is its column of sign*L D."""
        (unit, scaled), rows, columns = self._factors(u), self._rows, self._columns
        v = np.where(self._is_diagonal, unit[:, columns] / 2, np.eye(len(unit))[:, rows])
        w = scaled[:, columns]
        return v[rows] * w[columns] + w[rows] * v[columns]

    def movement(self, k: int, rises: bool) -> str:
        is_falling = self._is_diagonal[k] and not rises
        return f"{self.symbol} → {'a singular matrix' if is_falling else 'oo'}"


class NegativeDefinite(Definite):
    sign = -1


_PIECES: Mapping[MatrixSet | None, type[PointPiece]] = {
    MatrixSet.POSITIVE: Positive,
    MatrixSet.SIMPLEX: Simplex,
    MatrixSet.SYMMETRIC: Symmetric,
    MatrixSet.POSITIVE_DEFINITE: Definite,
    MatrixSet.SEMIDEFINITE: Definite,
    MatrixSet.NEGATIVE_DEFINITE: NegativeDefinite,
}


class Parameters:
    """`known` has the values of the sizes."""

    def __init__(self, params: Sequence[sp.Basic], domain: Domain, known: Values) -> None:
        sets = {matrix.symbol: matrix.within for matrix in domain.matrices}
        self.symbols, self.size = tuple(params), 0
        self.pieces: list[PointPiece] = []
        for param in params:
            kind = _PIECES.get(sets.get(param), PointPiece)
            self.pieces.append(kind(param, shape_of(param, known), self.size))
            self.size += len(self.pieces[-1].places)

    @property
    def names(self) -> list[str]:
        """Those of the free entries."""
        return [piece.name(cell) for piece in self.pieces for cell in piece.free]

    def entries_named(self, texts: Iterable[object]) -> list[str]:
        """The names in a table for parameters, or entries of them, in any usual spelling."""
        found = {}
        for piece in self.pieces:
            found[piece.symbol.name] = own = list(map(piece.name, piece.shown))
            if isinstance(piece, Symmetric):
                for cell, k in enumerate(piece.step(np.arange(len(own))).flat):
                    found[piece.name(cell)] = [own[k]]
        spelt = (", ".join(str(text).replace(" ", "").split(",")) for text in texts)
        return [name for text in spelt for name in found.get(text, [text])]

    def values(self, point: Array) -> Values:
        return {p.symbol: p.value(point[..., p.places]) for p in self.pieces}

    def read(self, values: Mapping[str, Any]) -> Values:
        """The parameters in their shapes, from values by name that have been tested."""
        found = by_symbol(values, self.symbols, "at")
        return {
            p.symbol: np.reshape(np.asarray(found[p.symbol], float), p.shape) for p in self.pieces
        }

    def steps(self, move: Array) -> list[Array]:
        return [piece.step(move[..., piece.places]) for piece in self.pieces]

    def point(self, values: Values) -> Array:
        return np.concatenate([p.entries(values[p.symbol]) for p in self.pieces], axis=-1)

    def shown(self, point: Array) -> Array:
        """The entries that a table lists."""
        return np.concatenate([p.value(point[p.places]).ravel()[p.shown] for p in self.pieces])

    def table(self, point: Array, root: Array) -> tuple[list[str], Array, Array]:
        """The name, the value and the row of the covariance's root for each of those."""
        names = [piece.name(cell) for piece in self.pieces for cell in piece.shown]
        moves = zip(self.pieces, self.steps(root.T), strict=True)
        rows = [move.reshape(len(move), -1)[:, piece.shown].T for piece, move in moves]
        return names, self.shown(point), np.concatenate(rows)


def shape_of(expr: sp.Basic, known: Values) -> tuple[int, ...]:
    """Its shape at the known sizes, in which a vector is a column."""
    sizes = sp.Tuple(*(expr.shape if expr.is_Matrix else ()))
    return tuple(map(int, sizes.xreplace({s: sp.Integer(known[s]) for s in sizes.free_symbols})))


def shape_for_user(expr: sp.Basic, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A vector has a single axis, where it would be computed with as a column."""
    return shape[:-1] if expr.is_Matrix and expr.cols == 1 else shape


def entry_names(stem: str, shape: tuple[int, ...], cells: Sequence[int]) -> list[str]:
    places = (", ".join(map(str, np.unravel_index(cell, shape))) for cell in cells)
    return [f"{stem}[{place}]" if shape else stem for place in places]
