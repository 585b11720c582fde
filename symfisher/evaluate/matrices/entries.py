"""Arrays for the matrices that are given by their entries or their blocks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import sympy as sp

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.entrywise.nodes import Diagonal, Entries
from symfisher.algebra.matrix.structured import Banded, Circulant
from symfisher.evaluate.matrices.factorisations import Array

if TYPE_CHECKING:
    from symfisher.evaluate.matrices.evaluator import Scope

_ROW, _COLUMN = sp.Dummy("i", integer=True), sp.Dummy("j", integer=True)


def constant_matrix(node: sp.MatrixExpr, scope: Scope) -> Array:
    rows, columns = scope.shape(node)
    array = scope.backend.array
    if isinstance(node, nodes.Data):
        return array(node.values)
    if isinstance(node, sp.Identity):
        return array(np.eye(rows))
    if isinstance(node, sp.ZeroMatrix | sp.OneMatrix):
        return array(np.full((rows, columns), int(isinstance(node, sp.OneMatrix))))
    if isinstance(node, sp.BlockMatrix):
        return _joined([[scope(block) for block in row] for row in node.blocks.tolist()])
    if isinstance(node, sp.MatrixBase):
        return _joined(
            [[np.asarray(scope(x))[..., None, None] for x in row] for row in node.tolist()]
        )
    if isinstance(node, Banded):
        lag = abs(np.subtract.outer(np.arange(rows), np.arange(rows)))
        lag = np.minimum(lag, rows - lag) if isinstance(node, Circulant) else lag
        return sum(
            np.asarray(scope(x))[..., None, None] * (lag == k) for k, x in enumerate(node.bands)
        )
    if isinstance(node, nodes.Commutation):
        return array(
            np.eye(rows)[np.arange(rows).reshape(scope.integer(node.args[1]), -1).T.ravel()]
        )
    if isinstance(node, nodes.Symmetrizer):
        return (scope(sp.Identity(node.rows)) + scope(nodes.Commutation(*node.args * 2))) / 2
    if isinstance(node, nodes.Duplication | nodes.DuplicationInverse):
        spread = _duplication(scope.integer(node.args[0]))
        return array(
            spread if isinstance(node, nodes.Duplication) else (spread / spread.sum(axis=0)).T
        )
    if isinstance(node, Diagonal):
        length = node.cols if rows >= columns else node.rows
        diagonal = scope(Entries(length, node.body))
        found = array(np.zeros((*diagonal.shape[:-2], rows, columns)))
        found[..., range(min(rows, columns)), range(min(rows, columns))] = diagonal[..., 0]
        return found
    ranges = [(_ROW, 0, rows - 1), (_COLUMN, 0, columns - 1)]
    (entries,) = scope.over(ranges, [node[_ROW, _COLUMN]])
    return np.moveaxis(entries, 0, -1).reshape(*entries.shape[1:], rows, columns)


def _joined(grid: list[list[Array]]) -> Array:
    batch = np.broadcast_shapes(*(block.shape[:-2] for row in grid for block in row))
    return np.block([[np.broadcast_to(x, batch + x.shape[-2:]) for x in row] for row in grid])


def _duplication(size: int) -> Array:
    columns, rows = np.triu_indices(size)
    spread = np.zeros((size * size, len(rows)))
    spread[rows + size * columns, np.arange(len(rows))] = 1
    spread[columns + size * rows, np.arange(len(rows))] = 1
    return spread
