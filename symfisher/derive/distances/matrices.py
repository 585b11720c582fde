"""The distance in one vector or matrix whose metric is flat, or that of a sphere or a cone."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.entrywise.nodes import Diagonal, entry_of, over_entries
from symfisher.algebra.matrix.nodes import inner, product
from symfisher.algebra.matrix.pencil import Eigenvalues
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.sets import MatrixSet
from symfisher.derive.distances.scalars import Found
from symfisher.result import step


def of_one_matrix(form: sp.Expr, own: Coordinate, twin: sp.Basic, words: Words) -> Found | None:
    """`form` is the information in the two directions of the coordinate."""
    x, within = own.symbol, words.domain.set_of(own.symbol)

    def multiple_of(standard: sp.Expr) -> sp.Expr | None:
        ratio = words.tidy(words.normal(form) / words.normal(standard))
        return None if ratio.has(x, own.left, own.right) else ratio

    if within.definite and own.symmetric:
        square = sp.Trace(product(sp.Inverse(x), own.left, sp.Inverse(x), own.right))
        if (scale := multiple_of(square)) is not None:
            values = Eigenvalues(*(product(within.sign, y) for y in (twin, x)))
            total = over_entries(sp.log(entry_of(values)) ** 2, x.rows)
            rule = "the metric is this multiple of the trace of (S⁻¹ dS)²"
            return sp.sqrt(scale * total), (step(rule, sp.Symbol("c"), scale),)
    if within is MatrixSet.POSITIVE:
        weights = Diagonal(x.rows, x.rows, entry_of(x) ** -2)
        if (scale := multiple_of(inner(own.left, product(weights, own.right)))) is not None:
            total = over_entries(sp.log(entry_of(twin) / entry_of(x)) ** 2, x.rows)
            rule = f"the metric is this multiple of the plain one of the logarithms of {x}"
            return sp.sqrt(scale * total), (step(rule, sp.Symbol("c"), scale),)
    if within.has_positive_entries:
        weights, ones = Diagonal(x.rows, x.rows, 1 / entry_of(x)), sp.OneMatrix(x.rows, 1)
        square = inner(own.left, product(weights, own.right))
        level = inner(ones, own.left) * inner(ones, own.right)  # which is 0 along a simplex
        is_sphere = within is MatrixSet.SIMPLEX
        for scale in filter(None, map(multiple_of, [square, *[square - level] * is_sphere])):
            gaps = (sp.sqrt(entry_of(twin)) - sp.sqrt(entry_of(x))) ** 2
            chord = sp.sqrt(over_entries(gaps, x.rows))
            rule = (
                f"the metric is this multiple of the plain one of the roots of the entries of {x}"
            )
            arc = 2 * sp.asin(chord / 2) if is_sphere else chord
            return 2 * sp.sqrt(scale) * arc, (step(rule, sp.Symbol("c"), 4 * scale),)
    return None
