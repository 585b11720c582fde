"""The inverse of an information with many coupled blocks, as parts of one named matrix."""

from __future__ import annotations

from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.matrix.blocks import Blocks, join_blocks
from symfisher.algebra.matrix.calculus import Coordinate, held_still
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.forms import Form, inverse_form
from symfisher.algebra.matrix.nodes import SymmetricSymbol, Unit, inner, product, total
from symfisher.algebra.scalar.tidy import length
from symfisher.derive.matrix.definitions import DefiniteAlias, names
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.shapes import label, upper_triangle
from symfisher.result import Alias, Definition

_MOST_ELIMINATED = (
    2  # with three blocks, the Schur complements run to many pages; scalars take one more
)
_LONGEST_UNNAMED = 6


@dataclass(frozen=True, kw_only=True)
class _Inverted(Metric):
    inverse: Form

    @property
    def known_inverse(self) -> Form:
        return self.inverse


def with_named_inverse(metric: Metric, form: Form) -> tuple[Metric, Form]:
    """`form` is a part of the information that has full rank in general.

    Its small groups are eliminated, and returned too, since they have no condition yet.
    """
    groups, words = _coupled(form, metric), metric.words
    if not any(map(_is_large, groups)):
        return metric, form
    where, inverse, rest = list(metric.where), sp.S.Zero, form.expr
    for group in groups:
        zeros = held_still(c for c in form.coordinates if c not in group)
        own = Form(words.normal(form.expr.xreplace(zeros)), group)
        if _is_large(group):
            inverse, rest = inverse + _named(own, metric, where), rest.xreplace(held_still(group))
        else:
            inverse += inverse_form(own, words).expr
    inverted = (d.expr.arg for d in where[len(metric.where) :] if isinstance(d, DefiniteAlias))
    conditions = (*metric.conditions, *map(PositiveDefinite, inverted))
    parts = (metric.domain, metric.information, conditions, tuple(where), metric.steps)
    found = _Inverted(*parts, inverse=Form(inverse, form.coordinates))
    left = (c for group in groups if not _is_large(group) for c in group)
    return found, Form(words.normal(rest), tuple(left))


def _coupled(form: Form, metric: Metric) -> list[tuple[Coordinate, ...]]:
    own = form.coordinates
    links = sp.Matrix([[int(form.part(a, b, metric.words) != 0) for b in own] for a in own])
    return [tuple(own[k] for k in sorted(group)) for group in links.connected_components()]


def _is_large(group: tuple[Coordinate, ...]) -> bool:
    columns = [c.symbol.cols for c in group if c.symbol.is_Matrix]
    return len(group) > _MOST_ELIMINATED + (not columns) and set(columns) <= {1}


def _named(form: Form, metric: Metric, where: list[Definition]) -> sp.Expr:
    """Each vector has a matrix that puts it in its place among all the coordinates."""

    def fresh(name: str) -> str:
        taken = [*metric.domain.symbols, *(s for d in where for s in d.meanings)]
        return next(names(name, taken))

    sizes = [c.symbol.rows if c.symbol.is_Matrix else sp.S.One for c in form.coordinates]
    size, places = sp.Add(*sizes), []
    grid = Blocks(form, "short").grid(metric.words)
    for i, j in upper_triangle(len(grid)):
        if length(cell := grid[i][j]) > _LONGEST_UNNAMED:
            grid[i][j] = name = label(fresh(f"J_{i + 1}{j + 1}"), cell)
            grid[j][i] = sp.Transpose(name) if name.is_Matrix and i != j else name
            where.append(Alias(name, cell))
    whole = SymmetricSymbol(fresh("V"), size, size)
    where.append(DefiniteAlias(whole, sp.Inverse(join_blocks(grid))))
    for k, c in enumerate(form.coordinates):
        if not c.symbol.is_Matrix:
            places.append(Unit(size, sp.Add(*sizes[:k])))
            continue
        before, after = (sp.Add(*part) for part in (sizes[:k], sizes[k + 1 :]))
        pads = ([[sp.ZeroMatrix(n, sizes[k])]] * (n != 0) for n in (before, after))
        column = join_blocks([*next(pads), [sp.Identity(sizes[k])], *next(pads)])
        places.append(sp.MatrixSymbol(fresh(f"E_{c.symbol.name}"), size, sizes[k]))
        where.append(Alias(places[-1], column))
    pairs = list(zip(places, form.coordinates, strict=True))
    left = total(*(product(place, c.left) for place, c in pairs))
    return inner(left, product(whole, total(*(product(place, c.right) for place, c in pairs))))
