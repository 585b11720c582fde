"""Entries and blocks of a formula, by number or by name."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import Coordinate, held_still
from symfisher.algebra.matrix.conditions import size_conditions
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import Unit, inner, product
from symfisher.declare import Scope, names
from symfisher.declare.complex_numbers import complex_names, pair_of
from symfisher.declare.sources import free_names, tree_of
from symfisher.declare.syntax.clauses import bare_name
from symfisher.errors import ArgumentError, DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.formulas.operands import Made, Term, Workspace
from symfisher.result import About, Axes

Side = tuple[int, tuple[sp.Expr, ...]]  # a block, with the indices of an entry of its parameter


def part(place: Any, claim: Claim) -> Made:
    """One name picks the block on the diagonal, and one number counts entries row by row."""
    work = Workspace([claim])
    (term,), about = work.terms, replace(claim.result.about, is_part=True)
    keys = place if isinstance(place, tuple) else _both_keys(place, term)
    if len(keys) != 2:
        raise ArgumentError(f'A part is taken as in [0, 1] or ["a", "b"], not by {len(keys)} keys.')
    is_by_number = all(isinstance(key, numbers.Integral) for key in keys)
    if is_by_number and not term.is_written and not term.is_tuple:
        return _by_number(work, term, [sp.Integer(key) for key in keys], about)
    is_cut = any(isinstance(key, slice | list) and _is_position(key) for key in keys)
    is_mixed = any(map(_is_position, keys)) and term.columns
    if not term.is_written and not term.is_tuple and (is_cut or is_mixed):
        raise ArgumentError("A matrix that is not written out takes two numbers, or names.")
    rows, columns = (
        _sides(work, key, labels, count)
        for key, labels, count in zip(keys, (term.rows, term.columns), term.size, strict=True)
    )
    found = term.picked([i for i, _ in rows], [j for j, _ in columns])
    if not any(indices for _, indices in (*rows, *columns)):
        found = replace(found, blocks=_within(term, found))
        is_short = not {*found.rows, *found.columns}.isdisjoint(claim.short_in)
        return work.made(found, "a part of it", about=about, keeps_rows=is_short)
    if found.size != (1, 1):
        raise ArgumentError("An entry of a vector or a matrix is taken by itself, not in a list.")
    return _by_entry(work, term, rows[0], columns[0], about)


def _both_keys(key: Any, term: Term) -> tuple[Any, ...]:
    rows, columns = term.size if term.is_written or term.is_tuple else with_sizes(term.expr).shape
    if not _is_position(key):
        return (key, key) if term.columns and term.rows else (key, 0) if term.rows else (0, key)
    if columns == 1 or rows == 1:
        return (key, 0) if columns == 1 else (0, key)
    if not isinstance(key, numbers.Integral) or not sp.S(columns).is_Integer:
        raise ArgumentError("A part of a matrix takes a row and a column, as in [0, 1].")
    return divmod(int(key), int(columns))


def _is_position(key: Any) -> bool:
    listed = key if isinstance(key, list) else [key]
    return all(isinstance(x, numbers.Integral | slice) for x in listed)


def _sides(work: Workspace, key: Any, labels: Axes, count: int) -> list[Side]:
    if isinstance(key, list) and key:
        return [side for one in key for side in _sides(work, one, labels, count)]
    if isinstance(key, slice) and range(count)[key]:
        return [(i, ()) for i in range(count)[key]]
    if _is_position(key):
        if not isinstance(key, numbers.Integral) or not -count <= int(key) < count:
            raise ArgumentError(f"There is no place {key} among {count}. Places count from 0.")
        return [(int(key) % count, ())]
    if not labels:
        raise ArgumentError(f"This formula has no part that is named {key}. Take one by number.")
    is_complex = isinstance(key, str) and key in complex_names(list(map(str, labels)))
    return [_named(work, x, with_sizes(labels)) for x in (pair_of(key) if is_complex else [key])]


def _named(work: Workspace, key: Any, labels: Axes) -> Side:
    """A new name among the indices of an entry becomes an integer symbol."""
    own = [x for x in labels if isinstance(x, sp.Symbol | sp.MatrixSymbol)]
    domain = with_sizes(work.domain)
    domain = domain.without([s for s in domain.symbols if s.name in map(str, own)]) + Domain(
        tuple(Variable(x) for x in own if not x.is_Matrix),
        matrices=tuple(MatrixVariable(x) for x in own if x.is_Matrix),
    )
    tree = tree_of(key, "entry")[0]
    known = {symbol.name for symbol in domain.symbols}
    new = [n for n in free_names(tree)[1:] if n not in known] if tree.kind == "entry" else []
    if (name := bare_name(tree)) and not names.find(name, [x.name for x in own]):
        raise _no_such_part(key, labels)
    fresh = [Variable(sp.Symbol(name, integer=True, nonnegative=True)) for name in new]
    value = Scope(domain.extended(*fresh)).read(key, "entry")
    if value in labels:
        return labels.index(value), ()
    if not isinstance(value, MatrixElement) or value.parent not in labels:
        raise _no_such_part(key, labels)
    entry = work.to_symbols(value)
    for variable in fresh:
        pairs = zip(entry.indices, entry.parent.shape, strict=True)
        size = next(n for i, n in pairs if i.has(variable.symbol))
        index = Variable(variable.symbol, sp.S.Zero, size - 1, True, True, True)
        work.domain = work.domain.extended(index)
    work.conditions += size_conditions(entry, work.domain)
    return labels.index(value.parent), entry.indices


def _no_such_part(key: Any, labels: Axes) -> Exception:
    return DeclarationError(
        f"{key} names no part of this formula, whose parts are {', '.join(map(str, labels))}."
        + ' Write an entry as in "C[i, j]".' * any(x.is_Matrix for x in labels)
    )


def _within(term: Term, part: Term) -> Blocks | None:
    """The form of a part on the diagonal."""
    if term.blocks is None or part.rows != part.columns or len(set(part.rows)) < len(part.rows):
        return None
    form = term.blocks.form
    own = {c.symbol: c for c in form.coordinates}
    zeros = held_still(c for c in own.values() if c.symbol not in part.rows)
    kept = Form(form.expr.xreplace(zeros), tuple(own[symbol] for symbol in part.rows))
    return replace(term.blocks, form=kept)


def _by_entry(work: Workspace, term: Term, row: Side, column: Side, about: About) -> Made:
    if (blocks := term.blocks) is None:
        cell, places = term.grid[row[0]][column[0]], row[1] or column[1]
        if row[1] and column[1]:
            places = (row[1][0], column[1][0])
        if any(x.is_Matrix and x.cols != 1 for x in (*term.rows, *term.columns)) and term.columns:
            raise ArgumentError("This formula has no entries by name. Take one by number.")
        return _by_number(work, Term([[cell]]), list(places), about)
    own: dict[sp.Basic, Coordinate] = {c.symbol: c for c in blocks.form.coordinates}
    sides = tuple((own[term.rows[place]], indices) for place, indices in (row, column))
    if any(c.symbol.is_Matrix and not indices for c, indices in sides):
        raise ArgumentError('Name two entries, as in ["C[i, j]", "mu[k]"], or two parameters.')
    first, second = ((coordinate, *indices) for coordinate, indices in sides)
    coordinates, in_vech = [own[x] for x in term.rows], "vech" in blocks.layout
    raw = MatrixElement(term.expr, *(_place(*side, coordinates, in_vech) for side in sides))
    found = blocks.entry(first, second, work.words)
    return work.made(Term([[found]]), "an entry of it", raw, about=about, keeps_rows=False)


def _place(
    chosen: Coordinate, indices: tuple[sp.Expr, ...], coordinates: list[Coordinate], in_vech: bool
) -> sp.Expr:
    """The row that belongs to an entry of a parameter."""
    before = sp.S.Zero
    for c in coordinates[: coordinates.index(chosen)]:
        rows, columns = c.symbol.shape if c.symbol.is_Matrix else (1, 1)
        before += rows * (rows + 1) / 2 if c.symmetric and in_vech else rows * columns
    if not indices:
        return before
    (i, j), rows = indices, chosen.symbol.rows
    if not (chosen.symmetric and in_vech):
        return before + j * rows + i
    i, j = sp.Max(i, j), sp.Min(i, j)
    return before + j * rows - j * (j + 1) / 2 + i


def _by_number(work: Workspace, term: Term, places: list[sp.Expr], about: About) -> Made:
    whole, shape = term.expr, with_sizes(term.expr).shape
    places = [i + n if i.is_negative else i for i, n in zip(places, shape, strict=True)]
    if any((i - n).is_nonnegative or i.is_negative for i, n in zip(places, shape, strict=True)):
        raise ArgumentError(
            f"A matrix of size {shape[0]} × {shape[1]} has no entry {tuple(places)}."
        )
    stand_in = sp.MatrixSymbol("whole", *shape)
    indices = work.to_symbols(MatrixElement(stand_in, *places)).indices
    raw = MatrixElement(whole, *indices)
    work.conditions += [c for c in size_conditions(raw, work.domain) if c not in work.conditions]
    if term.size != (1, 1):
        return work.made(Term([[raw]]), "an entry of it", about=about)
    row, column = (
        Unit(n, i) if n != 1 else sp.Identity(1) for n, i in zip(whole.shape, indices, strict=True)
    )
    found = work.words.normal(inner(row, product(whole, column)))
    return work.made(Term([[found]]), "an entry of it", raw, about=about)
