"""Information under a change of parameters: f'ᵀ I(f) f', for any sizes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate, differential, leftwards, rightwards
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.words import Words


def pullback(
    form: Form,
    values: Sequence[sp.Basic],
    coordinates: Sequence[Coordinate],
    words: Words,
    at: Mapping[sp.Basic, sp.Basic] | None = None,
) -> Form:
    """The form in new coordinates, where `values` gives each old one by them.

    Each old coordinate becomes its value, and its directions the differentials of that value.
    With `at`, the result is taken at that point.
    """
    places = {}
    for old, value in zip(form.coordinates, values, strict=True):
        places[old.symbol] = value
        places[old.left] = differential(value, leftwards(coordinates))
        places[old.right] = differential(value, rightwards(coordinates))
    pulled = form.expr.xreplace(places).xreplace(dict(at or {}))
    return Form(words.normal(pulled), tuple(coordinates))
