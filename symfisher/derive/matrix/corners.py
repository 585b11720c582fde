"""The conditions under which a function of vectors and matrices has a gradient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import sympy as sp

from symfisher.algebra.corners import where_differentiable
from symfisher.algebra.matrix.words import Words


def away_from_corners(
    node: sp.Basic, params: Sequence[sp.Basic], words: Words
) -> Iterator[sp.Basic]:
    return where_differentiable(node, params, words.domain)
