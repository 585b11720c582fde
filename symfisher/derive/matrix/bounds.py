"""Cramér-Rao bounds for parameters that are matrices, vectors and scalars."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate, differential, gradient
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import inner
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.names import internal_name
from symfisher.derive.shapes import label

Target = tuple[Coordinate, sp.Basic]


def as_targets(exprs: Sequence[sp.Basic], words: Words) -> tuple[Target, ...]:
    """Each function of the parameters, with a coordinate of its shape."""
    return tuple(
        (
            Coordinate(
                label(f"g{place + 1}", expr), bool(expr.is_Matrix) and words.is_symmetric(expr)
            ),
            expr,
        )
        for place, expr in enumerate(exprs)
    )


def bound(inverse: Form, targets: Sequence[Target], words: Words) -> Form:
    """g' I⁻¹ g'ᵀ: the inverse form, on the gradients of <direction, target>."""
    coordinates = tuple(coordinate for coordinate, _ in targets)
    if [(c, c.symbol) for c in inverse.coordinates] == list(targets):
        return inverse
    # A target's directions must not be mistaken for those of a parameter with its name.
    own = [
        Coordinate(label(internal_name(c.symbol.name), c.symbol), c.symmetric)
        for c in inverse.coordinates
    ]
    steps = {c.symbol: mine.left for c, mine in zip(inverse.coordinates, own, strict=True)}
    slope = sp.Add(*(inner(c.left, differential(expr, steps)) for c, expr in targets))
    left = [gradient(slope, c.left, words) for c in own]
    right = [part.xreplace({c.left: c.right for c in coordinates}) for part in left]
    return Form(words.normal(inverse.at(left, right)), coordinates)
