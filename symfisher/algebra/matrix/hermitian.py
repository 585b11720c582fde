"""Bilinear forms in a Hermitian matrix, which is held as its real part plus its imaginary part.

Real forms multiply and invert as the complex matrices do, so a derivation stays in them. Only a
form's matrix has to be written in the d × d matrices themselves.
"""

from __future__ import annotations

import itertools

import sympy as sp

from symfisher.algebra.matrix.nodes import Direction, Packed, RealForm, Unit, product
from symfisher.algebra.matrix.words import Word, Words, hide_matrices, is_complex_linear, letters_of
from symfisher.errors import NoClosedFormError

_MOST_FACTORS = 8


def in_packed_matrices(expr: sp.Expr, words: Words) -> sp.Expr:
    """Write each trace of the real forms of two directions, or of an entry, without them."""
    traces = (
        x
        for x in expr.atoms(sp.Trace)
        if x.has(RealForm) and (len(x.atoms(Direction)) > 1 or x.has(Unit))
    )
    found = {x: _real_trace(letters_of(x.arg)) for x in traces}
    return words.normal(expr.xreplace(found)) if found else expr


def _real_trace(word: Word) -> sp.Expr:
    """This is 2 Re tr(H₁ H₂ ...), where each H is ((1 + i) X + (1 - i) Xᵀ)/2."""
    if len(word) > _MOST_FACTORS or not all(is_complex_linear(x.base) for x in word):
        raise NoClosedFormError(
            "There is no rule for the matrix of this form. Multiply a real_form() only by others."
        )
    terms = []
    for signs in itertools.product((1, -1), repeat=len(word)):
        weight = 2 * sp.cos(sp.pi * sum(signs) / 4) / sp.sqrt(2) ** len(word)
        parts = zip((Packed(x.expr) for x in word), signs, strict=True)
        terms.append(
            weight * sp.Trace(product(*(x if s > 0 else sp.Transpose(x) for x, s in parts)))
        )
    return sp.Add(*terms)


def inverse_of_congruence(expr: sp.Expr, left: sp.Basic, right: sp.Basic) -> sp.Expr | None:
    """Invert the form c tr(U A V A) in the real forms U and V of two directions, if it is that."""
    plain, back = hide_matrices(expr)
    own = [mask for mask, x in back.items() if x.has(left, right)]
    if len(own) != 1 or not isinstance(trace := back[own[0]], sp.Trace):
        return None
    ends, word = (RealForm(left), RealForm(right)), letters_of(trace.arg)
    middles = [x for x in word if x.base not in ends]
    is_plain = len(word) == 4 and len(middles) == 2 and word.index(middles[0]) < 2
    if not (is_plain and word[word.index(middles[0]) + 2] == middles[0]):
        return None
    if not is_complex_linear(middles[0].base):
        return None
    inverse = sp.Inverse(middles[0].expr)
    scale = plain.diff(own[0]).xreplace(back)
    return sp.Trace(product(ends[0], inverse, ends[1], inverse)) / (4 * scale)
