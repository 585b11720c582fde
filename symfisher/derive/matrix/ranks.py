"""The conditions under which an information can be inverted."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix.blocks import Blocks, join_blocks
from symfisher.algebra.matrix.conditions import invertibility_conditions
from symfisher.algebra.matrix.definite import PositiveDefinite, definiteness, positive_definite
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.sets import MatrixSet
from symfisher.derive.matrix.metric import Metric


def rank_conditions(
    information: Form, bound: sp.Basic, family: Metric, is_regular: bool
) -> list[sp.Basic]:
    """Known matrices, such as a design, must leave the information its full rank.

    With `is_regular` it has that rank in general. Its rows are then tested together, which is
    safer against rounding than a test of each block that the elimination left.
    """
    words = Words(family.words.domain)
    sets = {m.symbol: m.within for m in family.domain.matrices if m.symbol not in family.params}
    known, loose = (
        list(sets),
        [symbol for symbol in sets if sets[symbol] in (MatrixSet.REAL, MatrixSet.SYMMETRIC)],
    )
    inverses = [x for x in sp.ordered(bound.atoms(sp.MatPow)) if x.exp.is_negative]
    plain = [x for x in inverses if (found := definiteness(x.base, words)) and not found.strict]
    others = [x for x in inverses if x.has(*loose) and not definiteness(x.base, words)]
    others = [x for x in others if not information.expr.has(x)]
    together = []
    in_vectors = all(not c.symbol.is_Matrix or c.symbol.cols == 1 for c in information.coordinates)
    if is_regular and in_vectors and information.expr.has(*known):
        together, others = _of_rows(information, known, family.words, bool(others)), []
    inverted = sp.Tuple(*plain, *others)
    return [*invertibility_conditions(inverted, words, family.conditions), *together]


def _of_rows(
    information: Form, known: list[sp.Basic], words: Words, even_alone: bool
) -> list[sp.Basic]:
    """The rows of the information that hold a known matrix must form a definite one."""
    grid = Blocks(information, "short").grid(words)
    kept = [k for k, row in enumerate(grid) if sp.Tuple(*row).has(*known)]
    if len(kept) > 1:
        return [PositiveDefinite(join_blocks([[grid[i][j] for j in kept] for i in kept]))]
    alone = [grid[k][k] for k in kept if even_alone and grid[k][k].is_Matrix]
    return [c for block in alone if (c := positive_definite(block, words)) is not sp.true]
