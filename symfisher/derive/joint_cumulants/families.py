"""Joint cumulants in an exponential family of vectors and matrices, from its cumulant function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.bindings import Chart
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of, differential
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.multilinear import direction
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.matrix.traces import RULES_FOR_MANY_DIRECTIONS
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.sets import MatrixSet
from symfisher.derive.joint_cumulants.pullback import ChainRule, moving_with
from symfisher.derive.joint_cumulants.tables import column
from symfisher.derive.matrix.definitions import defined_symbols
from symfisher.derive.matrix.family import MatrixFamily
from symfisher.errors import NoClosedFormError
from symfisher.result import Result


def cumulants(family: MatrixFamily, indices: Sequence[Index]) -> Result:
    """Each chart is taken by itself, since the forms are shortest in the usual parameters."""
    implicit = [s for chart in family.charts for s in defined_symbols(chart.where)]
    if implicit and sp.Tuple(*(x for c in family.charts for x in c.values)).has(*implicit):
        raise NoClosedFormError(
            f"The parameters rest on {implicit[0]}, which is only implicit. Ask the family in its "
            "canonical parameters, with the mean as a target."
        )
    words = Words(family.words.domain, RULES_FOR_MANY_DIRECTIONS)
    entries = _in_chart(family, family.charts, family.coordinates, words, indices)
    return family.result(column(entries))


def _in_chart(
    family: MatrixFamily,
    charts: Sequence[Chart],
    coordinates: Sequence[Coordinate],
    words: Words,
    indices: Sequence[Index],
) -> list[sp.Expr]:
    if not charts:
        return _canonical(family, indices)
    *earlier, chart = charts
    values = dict(zip(chart.params, chart.values, strict=True))
    # A matrix that takes only symmetric values may as well be symmetric.
    old = [Coordinate(p, bool(p.is_Matrix) and words.is_symmetric(x)) for p, x in values.items()]
    old = old if earlier else list(coordinates_of(chart.params, family.cumulant.domain))
    rule = ChainRule(indices, old, coordinates, moving_with(values))
    sets = (MatrixVariable(c.symbol, MatrixSet.SYMMETRIC) for c in old if c.symmetric)
    domain = words.domain.without(chart.params) + Domain(matrices=tuple(sets))
    parents = _in_chart(family, earlier, old, Words(domain, words.rules), rule.needed)
    return [_normal(x, words) for x in rule.entries([x.xreplace(values) for x in parents])]


def _normal(expr: sp.Expr, words: Words) -> sp.Expr:
    found = words.normal(expr)
    is_written = found.has(sp.ImmutableMatrix, sp.Identity, Structured)
    return words.tidy(multiply_out(found)) if is_written else found


def _canonical(family: MatrixFamily, indices: Sequence[Index]) -> list[sp.Expr]:
    """The scores have the cumulants of the statistic, and no higher derivative is random."""
    cumulant = family.cumulant
    words = Words(cumulant.domain, RULES_FOR_MANY_DIRECTIONS)
    own = {c.symbol.name: c for c in coordinates_of(cumulant.params, cumulant.domain)}

    @cache
    def slope(names: tuple[str, ...]) -> sp.Expr:
        if not names:
            return cumulant.function
        c = own[names[-1]]
        return words.normal(
            differential(slope(names[:-1]), {c.symbol: direction(c, len(names) - 1)})
        )

    def entry(index: Index) -> sp.Expr:
        if len(index.blocks[0]) == 1:
            return slope(index.slots)
        return sp.S.Zero if index.blocks[1:] or index.under else -slope(index.slots)

    return list(map(entry, indices))
