"""The conditions under which an expression in matrices has a real value."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, Variable, range_of_sign
from symfisher.algebra.matrix.definite import (
    PositiveDefinite,
    definite_sign,
    definiteness,
    with_signed_masks,
)
from symfisher.algebra.matrix.entrywise.nodes import (
    INDEX,
    Diagonal,
    Indexwise,
    at_index,
    over_entries,
)
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.matrix.words import Words, letters_of
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import narrow, positive, where_real
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.tidy import tidy

Ranges = tuple[tuple[sp.Symbol, sp.Expr, sp.Expr], ...]


def where_defined(
    exprs: Sequence[sp.Basic], domain: Domain, known: Sequence[sp.Basic] = ()
) -> tuple[sp.Basic, ...]:
    """Return the conditions, perhaps false, for entries to exist and for values to be real.

    What the `known` conditions state to be definite needs no more to be inverted.
    """
    words, whole = Words(domain), sp.Tuple(*exprs)
    found = [*size_conditions(whole, domain), *_where_real(whole, words, ())]
    found += invertibility_conditions(whole, words, known)
    return tuple(c for c in dict.fromkeys(found) if c not in known)


def scalar_view(
    exprs: Sequence[sp.Basic], words: Words
) -> tuple[list[sp.Basic], dict[sp.Basic, sp.Basic], Domain]:
    """Mask the parts in matrices, and return the way back and a domain that has the masks."""
    plain, back = with_signed_masks(exprs, words)
    scalars = words.domain.without([matrix.symbol for matrix in words.domain.matrices])
    masks = (Variable(mask, *range_of_sign(1 if mask.is_positive else None)) for mask in back)
    return plain, back, scalars.extended(*masks)


def in_plain_terms(conditions: Sequence[sp.Basic], words: Words) -> tuple[sp.Basic, ...]:
    """Cancel what has a sign in each inequality, and drop those that the others imply."""
    margins = {c: _margin(c) for c in conditions}
    kept = [c for c, margin in margins.items() if margin is None]
    stated = [(c, words.normal(margin)) for c, margin in margins.items() if margin is not None]
    plain, back, domain = scalar_view([margin for _, margin in stated], words)
    found: dict[sp.Basic, sp.Basic] = {}
    for (condition, _), margin in zip(stated, plain, strict=True):
        within = narrow(domain, *found)
        if (short := positive(tidy(margin, within), within)) is sp.false:
            return (sp.false,)
        if short is not sp.true:
            found[short] = condition
    for short in list(found):
        if holds(short, narrow(domain, *(other for other in found if other != short))):
            del found[short]
    for short, condition in found.items():
        shown = replace_symbols(short, back)
        is_of_entries = INDEX in shown.free_symbols and isinstance(condition, PositiveDefinite)
        kept.append(at_every_entry(shown, condition.args[0].rows) if is_of_entries else shown)
    return tuple(kept)


def _margin(condition: sp.Basic) -> sp.Expr | None:
    """What a strict inequality, or one for every entry, states to be positive."""
    if isinstance(condition, sp.Gt | sp.Lt):
        return condition.gts - condition.lts
    is_diagonal = isinstance(condition, PositiveDefinite) and isinstance(
        condition.args[0], Diagonal
    )
    return condition.args[0].body if is_diagonal else None


def size_conditions(expr: sp.Basic, domain: Domain) -> tuple[sp.Basic, ...]:
    """Return the least sizes that the entries and the structured matrices in `expr` need."""
    found = [c for matrix in sp.Tuple(expr).atoms(Structured) for c in matrix.conditions]
    found += [c for c in _index_limits(expr, ()) if not _is_implied(c, domain)]
    return tuple(sp.ordered(set(found)))


def _is_implied(condition: sp.Basic, domain: Domain) -> bool:
    """Between whole numbers, a > b is a ≥ b + 1."""
    gap = condition.lhs - condition.rhs - int(isinstance(condition, sp.Gt))
    return bool(holds(condition, domain) or holds(sp.Ge(gap, 0, evaluate=False), domain))


def _index_limits(node: sp.Basic, ranges: Ranges) -> Iterator[sp.Basic]:
    """A bound index is taken at each end of its range."""
    if isinstance(node, MatrixElement):
        for index, size in zip(node.indices, node.parent.shape, strict=True):
            places = {index}
            for variable, *ends in ranges:
                places = {place.xreplace({variable: end}) for place in places for end in ends}
            for place in places - {sp.S.Zero, size - 1}:
                yield sp.Gt(size, place, evaluate=False)
                yield sp.Ge(place, 0, evaluate=False)
    for part, inner in parts_of(node, ranges):
        yield from _index_limits(part, inner)


def parts_of(node: sp.Basic, ranges: Ranges) -> list[tuple[sp.Basic, Ranges]]:
    """Return the arguments of a node, each with the ranges of the indices that are bound there."""
    if isinstance(node, sp.Sum | sp.Product):
        return [(node.function, (*map(tuple, node.limits), *ranges))]
    if isinstance(node, Indexwise):
        return [(node.body, ((INDEX, sp.S.Zero, node.length - 1), *ranges))]
    return [(part, ranges) for part in node.args]


def _where_real(node: sp.Basic, words: Words, ranges: Ranges) -> Iterator[sp.Basic]:
    holders = [node]
    if isinstance(node, sp.Function) or (isinstance(node, sp.Pow) and not node.exp.is_integer):
        conditions, holders = _of_function(node, words)
        yield from (c for condition in conditions for c in for_every_index(condition, ranges))
    for holder in holders:
        for part, inner in parts_of(holder, ranges):
            yield from _where_real(part, words, inner)


def _of_function(expr: sp.Expr, words: Words) -> tuple[list[sp.Basic], list[sp.Basic]]:
    """The conditions for a scalar function, and the traces, entries and sums in its arguments."""
    domain = words.domain
    (plain, *stated), back = with_signed_masks([expr, *domain.constraints], words)
    logs = (x.args[0] for x in expr.atoms(sp.log) if isinstance(x.args[0], sp.Determinant))
    negative = [x for x in logs if definite_sign(x.arg, words) == -1 and not x.arg.rows.is_even]
    if negative or (plain.has(sp.I) and not expr.has(sp.I)):
        return [sp.false], []
    others = (Variable(s) for s in sp.ordered(plain.free_symbols - set(domain.symbols)))
    scalar = replace(domain, constraints=tuple(stated), matrices=()).extended(*others)
    conditions = [replace_symbols(c, back) for c in where_real(plain, scalar)]
    return conditions, [x.as_coeff_Mul()[1] for mask, x in back.items() if plain.has(mask)]


def for_every_index(condition: sp.Basic, ranges: Ranges) -> list[sp.Basic]:
    """A margin that moves with an index becomes a diagonal matrix that must be definite."""
    moving = [limits for limits in ranges if limits[0] in condition.free_symbols]
    if not moving:
        return [condition]
    (index, first, last), *others = moving
    if others or (size := last - first + 1).is_infinite:
        return []
    margin = at_index(condition.gts - condition.lts, INDEX + first, index)
    return [PositiveDefinite(Diagonal(size, size, margin))]


def at_every_entry(condition: sp.Basic, size: sp.Expr) -> sp.Basic:
    """A condition on entry INDEX, for all: by a diagonal matrix, or by a count of its failures."""
    if isinstance(condition, sp.Gt | sp.Lt):
        return PositiveDefinite(Diagonal(size, size, condition.gts - condition.lts))
    failures = sp.Piecewise((0, condition), (1, True), evaluate=False)
    return sp.Eq(over_entries(failures, size), 0, evaluate=False)


def at_one(condition: sp.Basic) -> tuple[sp.Basic, sp.Tuple | None]:
    """What a condition asks at each value of an index, and that index with its ends."""
    match condition.args:
        case (sp.Sum(function=sp.Piecewise() as failures, limits=[limits]), 0):
            return failures.args[0].cond, limits
    return condition, None


def invertibility_conditions(
    expr: sp.Basic, words: Words, known: Sequence[sp.Basic] = ()
) -> list[sp.Basic]:
    """Return conditions for each inverted matrix that is not proved or `known` to be definite."""
    inverses = [power for power in sp.Tuple(expr).atoms(sp.MatPow) if power.exp.is_negative]
    words = Words(words.domain)
    try:
        bases = _square_factors([power.base for power in sp.ordered(inverses)], words)
        bases = [base for base in bases if not definite_sign(base, words)]
        definite = [c.args[0] for c in known if bases and isinstance(c, PositiveDefinite)]
        settled = _square_factors(definite, words)
    except ZeroDivisionError:
        return [sp.false]
    return [c for base in bases if base not in settled for c in _invertible(base, words)]


def _square_factors(matrices: Sequence[sp.MatrixExpr], words: Words) -> list[sp.MatrixExpr]:
    """In normal form, so that multiples and inverses of one matrix have the same factors."""
    inverses = (words.expand(sp.Inverse(matrix)).terms for matrix in matrices)
    return list(dict.fromkeys(letter.base for terms in inverses for w in terms for letter in w))


def _invertible(matrix: sp.MatrixExpr, words: Words) -> list[sp.Basic]:
    """A product such as XᵀX has no more rank than its narrowest factor has rows."""
    if isinstance(matrix, sp.KroneckerProduct) and all(f.is_square for f in matrix.args):
        return invertibility_conditions(sp.Tuple(*map(sp.Inverse, matrix.args)), words)
    inner = sp.ordered({letter.shape[0] for letter in letters_of(matrix)} - {matrix.rows})
    sizes = (sp.Ge(size, matrix.rows, evaluate=False) for size in inner)
    found = definiteness(matrix, words)
    square = product(found.sign, matrix) if found else product(sp.Transpose(matrix), matrix)
    square = square if found or isinstance(matrix, sp.MatAdd) else words.normal(square)
    return [*(c for c in sizes if not holds(c, words.domain)), PositiveDefinite(square)]
