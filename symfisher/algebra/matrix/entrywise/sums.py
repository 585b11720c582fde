"""Sums over the entries of vectors in a normal form: term by term, with constants outside."""

from __future__ import annotations

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.entrywise.nodes import INDEX, at_index, entry_of, over_entries
from symfisher.algebra.matrix.words import masked, signed
from symfisher.algebra.scalar.parts import Parts, parts

_HIGHEST_EXPANDED_POWER = 4
_MOST_WRITTEN_TERMS = 40


def separated(body: sp.Expr, domain: Domain) -> Parts:
    """The coefficient, free of the index, of each function of the index that adds up to `body`."""
    plain, back = signed(body, domain)
    moving = [INDEX, *(mask for mask, atom in back.items() if INDEX in atom.free_symbols)]
    terms = terms_in(sp.expand_log(plain), moving)
    return {part.xreplace(back): c.xreplace(back) for part, c in terms.items() if c != 0}


def terms_in(expr: sp.Expr, moving: list[sp.Basic]) -> Parts:
    return parts(expr, moving, highest_power=_HIGHEST_EXPANDED_POWER)


def summed(body: sp.Expr, size: sp.Expr, domain: Domain) -> sp.Expr:
    """The sum of `body` over the first `size` values of the index."""
    terms = separated(body, domain).items()
    return sp.Add(*(coefficient * _total(part, size, domain) for part, coefficient in terms))


def _total(part: sp.Expr, size: sp.Expr, domain: Domain) -> sp.Expr:
    if part == 1:
        return size
    is_written = part.has(sp.ImmutableMatrix, sp.KroneckerDelta) or size == 1
    if is_written and size.is_Integer and size <= _MOST_WRITTEN_TERMS:
        return sp.Add(*(at_index(part, place) for place in range(size)))
    entries = [x for x in masked(part)[1].values() if INDEX in x.free_symbols]
    if entries and all(isinstance(x, MatrixElement) and x.parent.rows == size + 1 for x in entries):
        return _total(part, size + 1, domain) - at_index(part, size)
    for matrix in domain.matrices:
        is_whole = matrix.within.has_fixed_total and matrix.symbol.rows == size
        if is_whole and part == entry_of(matrix.symbol):
            return sp.S.One if matrix.total is None else matrix.total
    return over_entries(part, size)
