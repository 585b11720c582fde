"""Sums over the entries of vectors in a normal form: term by term, with constants outside."""

from __future__ import annotations

from functools import reduce

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.entrywise.nodes import INDEX, at_index, entry_of, over_entries
from symfisher.algebra.matrix.words import masked, signed

Terms = dict[sp.Expr, sp.Expr]

_HIGHEST_EXPANDED_POWER = 4
_MOST_WRITTEN_TERMS = 40


def separated(body: sp.Expr, domain: Domain) -> Terms:
    """The coefficient, free of the index, of each function of the index that adds up to `body`."""
    plain, back = signed(body, domain)
    moving = [INDEX, *(mask for mask, atom in back.items() if INDEX in atom.free_symbols)]
    terms = terms_in(sp.expand_log(plain), moving)
    return {part.xreplace(back): c.xreplace(back) for part, c in terms.items() if c != 0}


def terms_in(expr: sp.Expr, moving: list[sp.Basic]) -> Terms:
    """The coefficient, free of `moving`, of each product of parts that are not."""
    if not expr.has(*moving):
        return {sp.S.One: expr}
    if expr.is_Add:
        return _gathered([pair for arg in expr.args for pair in terms_in(arg, moving).items()])
    if expr.is_Mul:
        return reduce(_times, (terms_in(arg, moving) for arg in expr.args))
    base, exponent = expr.as_base_exp()
    if base.is_Add and exponent.is_Integer and 0 < exponent <= _HIGHEST_EXPANDED_POWER:
        return reduce(_times, [terms_in(base, moving)] * int(exponent))
    if base.is_Add and exponent.is_Integer:
        expr = sp.factor_terms(base) ** exponent
    elif isinstance(expr, sp.exp):
        expr = sp.Mul(*(sp.exp(part * c) for part, c in terms_in(expr.exp, moving).items()))
    coefficient, part = expr.as_independent(*moving, as_Add=False)
    return {part: coefficient}


def _times(left: Terms, right: Terms) -> Terms:
    return _gathered([(p * q, a * b) for p, a in left.items() for q, b in right.items()])


def _gathered(pairs: list[tuple[sp.Expr, sp.Expr]]) -> Terms:
    terms: Terms = {}
    for part, coefficient in pairs:
        terms[part] = terms.get(part, sp.S.Zero) + coefficient
    return terms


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
