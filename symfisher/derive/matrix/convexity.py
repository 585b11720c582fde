"""Proofs that a cumulant is convex, and the condition that it is."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.definite import PositiveDefinite, definiteness, scalar_sign
from symfisher.algebra.matrix.words import Words, letters_of, masked, spelt
from symfisher.derive.matrix.family import Family


def is_proved_convex(family: Family) -> bool:
    """Whether the second differential is a sum of terms tr(Uᵀ A U B) with semi-definite A and B."""
    if len(family.coordinates) > 1:
        return False
    (only,), words = family.coordinates, family.words
    plain, back = masked(words.normal(family.covariance.at([only.left], [only.left])))
    moving = {mask: atom for mask, atom in back.items() if atom.has(only.left)}
    return bool(moving) and all(
        isinstance(atom, sp.Trace)
        and not (weight := plain.diff(mask)).has(*moving)
        and (sign := _sign(atom.arg, only.left, words))
        and scalar_sign(weight.xreplace(back), words) == sign
        for mask, atom in moving.items()
    )


def unsigned_factor(family: Family) -> sp.Expr | None:
    """A known scalar that multiplies the whole cumulant, and may have either sign."""
    plain, back = masked(family.cumulant.function)
    factor = sp.factor_terms(plain).as_independent(*back, *family.params, as_Add=False)[0]
    return None if scalar_sign(factor, family.words) else factor


def definite_covariance(family: Family) -> sp.Basic:
    """The condition that serves for any cumulant."""
    matrix = Blocks(family.covariance, "vech").matrix(family.words)
    return PositiveDefinite(matrix) if matrix.is_Matrix else sp.Gt(matrix, 0, evaluate=False)


def _sign(matrix: sp.MatrixExpr, direction: sp.MatrixSymbol, words: Words) -> int | None:
    word = tuple(
        single
        for x in letters_of(matrix)
        for single in ([x._replace(power=sp.S.One)] * x.power if x.base == direction else [x])
    )
    places = [k for k, letter in enumerate(word) if letter.base == direction]
    if len(places) != 2 or words.reversed((word[places[0]],)) != (word[places[1]],):
        return None
    parts = (word[places[0] + 1 : places[1]], word[places[1] + 1 :] + word[: places[0]])
    signs = [definiteness(spelt(part), words) for part in parts]
    return None if None in signs else int(sp.prod(found.sign for found in signs if found))
