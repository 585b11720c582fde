"""Cramér-Rao bounds for parameters that are matrices, vectors and scalars."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.calculus import Coordinate, differential, gradient, held_still
from symfisher.algebra.matrix.forms import Form, solve_form
from symfisher.algebra.matrix.nodes import inner
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.names import internal_name
from symfisher.algebra.scalar.calculus import is_undefined
from symfisher.algebra.scalar.tidy import length
from symfisher.derive.matrix.definitions import defined_symbols, names
from symfisher.derive.matrix.metric import Metric
from symfisher.derive.shapes import label
from symfisher.result import Alias, Result

Target = tuple[Coordinate, sp.Basic]

_SIDES = ("left", "right")
_LONGEST_UNNAMED = 12


def as_targets(exprs: Sequence[sp.Basic], words: Words, stem: str = "g") -> tuple[Target, ...]:
    """Each function of the parameters, with a coordinate of its shape."""
    return tuple(
        (
            Coordinate(
                label(f"{stem}{place + 1}", expr), bool(expr.is_Matrix) and words.is_symmetric(expr)
            ),
            expr,
        )
        for place, expr in enumerate(exprs)
    )


def bound(inverse: Form, targets: Sequence[Target], words: Words) -> Form:
    """g' I⁻¹ g'ᵀ: the inverse form, on the gradients of <direction, target>."""
    coordinates = tuple(coordinate for coordinate, _ in targets)
    if [(c, c.symbol) for c in inverse.coordinates] == list(targets):
        return inverse
    # A target's directions must not be mistaken for those of a parameter with its name.
    own = [
        Coordinate(label(internal_name(c.symbol.name), c.symbol), c.symmetric)
        for c in inverse.coordinates
    ]
    steps = {c.symbol: mine.left for c, mine in zip(inverse.coordinates, own, strict=True)}
    slope = sp.Add(*(inner(c.left, differential(expr, steps)) for c, expr in targets))
    left = [gradient(slope, c.left, words) for c in own]
    right = [part.xreplace({c.left: c.right for c in coordinates}) for part in left]
    return Form(words.normal(inverse.at(left, right)), coordinates)


def as_known(gaps: Sequence[sp.Basic], family: Metric) -> tuple[Target, ...]:
    """The constraints as further targets."""
    return as_targets(gaps, family.words, internal_name("constraint"))


def where_met(form: Form, equalities: Sequence[sp.Eq], family: Metric) -> Form:
    """With its value for each side that is one sum or trace, such as a squared length."""
    sides = (pair for x in equalities if not x.lhs.is_Matrix for pair in (x.args, x.args[::-1]))
    values = {family.words.normal(side): x for side, x in sides if not x.has(*family.params)}
    expr = form.expr.xreplace(values)
    return form if is_undefined(expr) else replace(form, expr=family.words.normal(expr))


def linearised(gaps: Sequence[sp.Basic], family: Metric) -> tuple[Metric, list[sp.Basic]]:
    """Functions with the same slopes, in which a long slope has a name and stands still."""
    fresh, where, found = names("F G H", family.symbols), list(family.where), []
    for gap in gaps:
        slopes = {
            c.symbol: gradient(differential(gap, {c.symbol: c.left}), c.left, family.words)
            for c in family.coordinates
            if gap.has(c.symbol) and not gap.is_Matrix
        }
        if not any(x.is_MatAdd and x.cols == 1 for x in slopes.values() if x.is_Matrix):
            found.append(gap)
            continue
        named = {symbol: Alias(label(next(fresh), x), x) for symbol, x in slopes.items()}
        where += named.values()
        found.append(sp.Add(*(inner(alias.symbol, symbol) for symbol, alias in named.items())))
    return replace(family, where=tuple(where)), found


def with_inverses_named(result: Result) -> Result:
    """The inverse of the information stands several times under constraints, and in a sandwich."""
    sums = (
        x for x in result.expr.atoms(sp.MatPow) if x.exp == -1 and length(x.base) > _LONGEST_UNNAMED
    )
    repeated = [x for x in sp.ordered(sums) if result.expr.count(x) > 1]
    fresh = names("V", [*result.domain.symbols, *defined_symbols(result.where)])
    symbols = {x: label(next(fresh), x) for x in repeated}
    where = (*result.where, *(Alias(symbol, x) for x, symbol in symbols.items()))
    steps = (*result.steps[:-1], result.conclusion.substituted(symbols))
    return replace(result, expr=result.expr.xreplace(symbols), where=where, steps=steps)


def stiffened(information: Form, gaps: Sequence[sp.Basic], words: Words) -> Form:
    """I + FᵀF, which is the same along the constraints, and is regular if they identify."""
    moves = ({c.symbol: getattr(c, side) for c in information.coordinates} for side in _SIDES)
    left, right = ([differential(gap, steps) for gap in gaps] for steps in moves)
    squares = sp.Add(*map(inner, left, right))
    return Form(words.normal(information.expr + squares), information.coordinates)


def given_known(both: Form, known: Sequence[Coordinate], words: Words) -> Form:
    """What is left of a bound once some of its targets are known: a Schur complement."""
    for one in known:
        others = tuple(c for c in both.coordinates if c != one)
        left = [c.zero if c == one else c.left for c in both.coordinates]
        cross = both.at(left, [c.right if c == one else c.zero for c in both.coordinates])
        pull = solve_form(
            Form(both.part(one, one, words), (one,)), gradient(cross, one.right, words), words
        )
        taken = cross.xreplace({one.right: pull.xreplace({c.left: c.right for c in others})})
        both = Form(words.normal(both.expr.xreplace(held_still([one])) - taken), others)
    return both
