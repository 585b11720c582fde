"""Proofs that a cumulant is convex, and the condition that it is."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import coordinates_of, second_differential
from symfisher.algebra.matrix.definite import (
    PositiveDefinite,
    definite_sign,
    definiteness,
    scalar_sign,
    with_signed_masks,
)
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import product, total
from symfisher.algebra.matrix.words import Words, letters_of, masked, spelt
from symfisher.derive.convexity import Convexity
from symfisher.derive.matrix.family import Family
from symfisher.errors import NoClosedFormError

_ROUNDING = sp.Rational(1, 10**13)


@dataclass(frozen=True)
class _InMatrices(Convexity):
    words: Words

    def sign(self, expr: sp.Expr) -> int | None:
        return scalar_sign(expr, self.words)

    def is_square(self, expr: sp.Expr) -> bool:
        middle = self._between_affine(expr)
        if middle is None or middle.has(*self.params):
            return super().is_square(expr)
        found = definiteness(middle, self.words)
        return found is not None and found.sign == 1

    def by_hessian(self, expr: sp.Expr) -> bool:
        return self._is_fraction(expr) or self._as_scalars(expr) or self._by_differential(expr)

    def _between_affine(self, expr: sp.Expr) -> sp.MatrixExpr | None:
        """M, if this is tr(Aᵀ M A) with an affine A."""
        if not isinstance(expr, sp.Trace) or (
            isinstance(expr.arg, sp.MatMul) and expr.arg.as_coeff_matrices()[0] != 1
        ):
            return None
        word = letters_of(expr.arg)
        half = len(word) // 2
        for turn in (word[k:] + word[:k] for k in range(len(word) if half else 0)):
            side = spelt(turn[-half:])
            if self.words.reversed(turn[:half]) == turn[-half:] and self.is_affine(side):
                return spelt(turn[half:-half], side.rows)
        return None

    def _is_fraction(self, expr: sp.Expr) -> bool:
        """tr(Aᵀ S⁻¹ A) is convex in A and a positive definite S together."""
        factor, rest = self._split(expr)
        middle = self._between_affine(rest)
        if middle is None or not (sign := definite_sign(middle, self.words)):
            return False
        return self.sign(factor) == sign and self.is_affine(self.words.normal(sp.Inverse(middle)))

    def _as_scalars(self, expr: sp.Expr) -> bool:
        """For a function of affine traces, entries and sums."""
        (plain,), back = with_signed_masks([expr], self.words)
        moving = tuple(mask for mask, atom in back.items() if atom.has(*self.params))
        scalars = (*moving, *(p for p in self.params if not p.is_Matrix))
        domain = self.domain.extended(*map(Variable, back))
        is_plain = all(map(self.is_affine, back.values()))
        return is_plain and Convexity(scalars, domain).by_hessian(plain)

    def _by_differential(self, expr: sp.Expr) -> bool:
        """Whether the second one is a sum of terms tr(Uᵀ A U B) with semi-definite A and B."""
        own, words = [p for p in self.params if expr.has(p)], self.words
        if len(own) != 1 or not expr.free_symbols <= {*self.domain.symbols, *self.params}:
            return False
        (only,) = coordinates = coordinates_of(own, self.domain)
        with suppress(NoClosedFormError):
            form = Form(second_differential(expr, coordinates, words), coordinates)
            plain, back = masked(words.normal(form.at([only.left], [only.left])))
            moving = {mask: atom for mask, atom in back.items() if atom.has(only.left)}
            return bool(moving) and all(
                isinstance(atom, sp.Trace)
                and not (weight := plain.diff(mask)).has(*moving)
                and (sign := _sign(atom.arg, only.left, words))
                and scalar_sign(weight.xreplace(back), words) == sign
                for mask, atom in moving.items()
            )
        return False


def is_proved_convex(family: Family, divisor: sp.Expr = sp.S.One) -> bool:
    """Whether the cumulant over a known `divisor` is convex wherever it is real."""
    function, rules = (
        family.cumulant.function,
        _InMatrices(family.params, family.domain, family.words),
    )
    return rules.proves(sp.Add(*(term / divisor for term in sp.Add.make_args(function))))


def unsigned_factor(family: Family) -> sp.Expr | None:
    """A known scalar that multiplies the whole cumulant, and may have either sign."""
    plain, back = masked(family.cumulant.function)
    factor = sp.factor_terms(plain).as_independent(*back, *family.params, as_Add=False)[0]
    return None if scalar_sign(factor, family.words) else factor


def definite_covariance(family: Family, is_singular: bool) -> sp.Basic:
    """The condition that serves for any cumulant. A zero eigenvalue is allowed its rounding."""
    matrix = Blocks(family.covariance, "vech").matrix(family.words)
    if not matrix.is_Matrix:
        return sp.Gt(matrix, 0, evaluate=False)
    if is_singular:
        matrix = total(matrix, product(_ROUNDING * sp.Trace(matrix), sp.Identity(matrix.rows)))
    return PositiveDefinite(matrix)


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
