"""Information and bounds on a simplex, and bounds from a form that vanishes in one direction."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.calculus import Coordinate, gradient, held_still
from symfisher.algebra.matrix.entrywise.nodes import Diagonal
from symfisher.algebra.matrix.forms import Form, inverse_form
from symfisher.algebra.matrix.nodes import Unit, difference, inner, product
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.matrix.writable import writable
from symfisher.algebra.names import internal_name
from symfisher.algebra.scalar.tidy import length
from symfisher.algebra.sets import MatrixSet
from symfisher.derive.matrix import bounds
from symfisher.derive.matrix.bounds import Target
from symfisher.derive.matrix.metric import Metric
from symfisher.errors import OTHER_BOUNDS, SingularInformationError

_PENALTY = sp.Symbol(internal_name("penalty"), positive=True)
_LONGEST_EXPLAINED = 400  # in a longer inverse, naming the direction costs more than the bound


def simplices(family: Metric) -> list[Coordinate]:
    return [c for c in family.coordinates if _is_simplex(c, family.domain)]


def _is_simplex(coordinate: Coordinate, domain: Domain) -> bool:
    return coordinate.symbol.is_Matrix and domain.set_of(coordinate.symbol) == MatrixSet.SIMPLEX


def free_of(coordinates: Sequence[Coordinate], domain: Domain) -> tuple[Coordinate, ...]:
    """A simplex keeps all but its last entry."""
    return tuple(_head(c) if _is_simplex(c, domain) else c for c in coordinates)


def _head(coordinate: Coordinate) -> Coordinate:
    return Coordinate(sp.MatrixSymbol(coordinate.symbol.name, coordinate.symbol.rows - 1, 1))


def free_coordinates(
    family: Metric,
) -> tuple[tuple[Coordinate, ...], dict[sp.Basic, sp.Basic]]:
    """Those of the family, and each old direction by the free one."""
    heads = {c: _head(c) for c in simplices(family)}
    lifts: dict[sp.Basic, sp.Basic] = {}
    for whole, head in heads.items():
        size, free = whole.symbol.rows, head.symbol.rows
        last = product(Unit(size, free), sp.Transpose(sp.OneMatrix(free, 1)))
        lift = difference(Diagonal(size, free, 1), last)
        lifts |= {whole.left: product(lift, head.left), whole.right: product(lift, head.right)}
    return free_of(family.coordinates, family.domain), lifts


def in_free_coordinates(form: Form, family: Metric) -> Form:
    free, lifts = free_coordinates(family)
    return Form(family.words.normal(form.expr.xreplace(lifts)), free) if lifts else form


def own_targets(family: Metric) -> tuple[Target, ...]:
    """The free coordinates, as functions of the parameters."""
    return tuple(
        (c, c.symbol)
        if c == free
        else (free, product(Diagonal(free.symbol.rows, c.symbol.rows, 1), c.symbol))
        for c, free in zip(family.coordinates, free_coordinates(family)[0], strict=True)
    )


def relevant_part(family: Metric, targets: Sequence[Target]) -> Form:
    """The information without the parameters that are orthogonal to all that the targets use."""
    form, used = family.information, sp.Tuple(*(expr for _, expr in targets))
    reached = [c for c in form.coordinates if used.has(c.symbol)] or list(form.coordinates[:1])
    for known in reached:
        others = [c for c in form.coordinates if c not in reached]
        reached += [c for c in others if form.part(known, c, family.words) != 0]
    dropped = held_still(c for c in form.coordinates if c not in reached)
    expr = family.words.normal(form.expr.xreplace(dropped)) if dropped else form.expr
    return Form(expr, tuple(c for c in form.coordinates if c in reached))


def bound(form: Form, family: Metric, targets: Sequence[Target], nullity: int) -> Form:
    """The bound from an information whose rank falls short by `nullity`."""
    words, used = family.words, sp.Tuple(*(expr for _, expr in targets))
    if known := family.known_inverse:
        return bounds.bound(known, targets, words)
    nuisance_first = sorted(form.coordinates, key=lambda c: used.has(c.symbol))
    form = replace(form, coordinates=tuple(nuisance_first))
    fixed_sums = [c for c in simplices(family) if c in form.coordinates]
    for candidate in [form] if nullity == 0 else _penalised(form) if nullity == 1 else []:
        with suppress(ZeroDivisionError):
            inverse = _constrained_inverse(candidate, fixed_sums, words)
            found = bounds.bound(inverse, targets, words)
            if not found.expr.has(_PENALTY):
                return found
            if length(inverse.expr) > _LONGEST_EXPLAINED:
                break
            raise _not_estimable(targets, inverse, words)
    raise SingularInformationError(
        f"The information about {_listed(form)} is singular: some change of them leaves the law as "
        "it is, as when two factors share a scale. Make one known with fix(), or declare a matrix "
        f"in Sym or PD if only its symmetric part matters. {OTHER_BOUNDS}"
    )


def _listed(form: Form) -> str:
    return ", ".join(c.symbol.name for c in form.coordinates)


def _ones(coordinate: Coordinate) -> sp.Basic:
    symbol = coordinate.symbol
    return sp.OneMatrix(*symbol.shape) if symbol.is_Matrix else sp.S.One


def _penalised(form: Form) -> list[Form]:
    """A target is estimable just when its bound is the same for every weight of the penalty."""
    if any(c.symbol.is_Matrix and c.symbol.cols != 1 for c in form.coordinates):
        return []
    sums = (inner(_ones(c), c.left) * inner(_ones(c), c.right) for c in form.coordinates)
    return [replace(form, expr=form.expr + _PENALTY * square) for square in sums]


def _constrained_inverse(form: Form, fixed_sums: Sequence[Coordinate], words: Words) -> Form:
    """The inverse on the directions in which the entries of these vectors keep their sum."""
    idle = {words.scalar(inner(_ones(c), d)): 0 for c in fixed_sums for d in (c.left, c.right)}
    inverse = inverse_form(replace(form, expr=words.normal(form.expr).xreplace(idle)), words)
    lefts, rights = ([getattr(c, side) for c in form.coordinates] for side in ("left", "right"))
    for vector in fixed_sums:
        ones = [_ones(c) if c == vector else c.zero for c in form.coordinates]
        left, right, both = (
            words.normal(inverse.at(*pair))
            for pair in ((lefts, ones), (ones, rights), (ones, ones))
        )
        if both == 0:
            raise ZeroDivisionError("The sum cannot be held fixed.")
        inverse = replace(inverse, expr=words.normal(inverse.expr - left * right / both))
    return inverse


def _not_estimable(targets: Sequence[Target], inverse: Form, words: Words) -> Exception:
    """What grows as the penalty fades is the square of the direction that is not identified."""
    growing = words.normal(inverse.expr - inverse.expr.xreplace({_PENALTY: 1}))
    growing = replace(inverse, expr=growing.xreplace({_PENALTY: sp.S.Half}))
    lefts, ones = [c.left for c in inverse.coordinates], list(map(_ones, inverse.coordinates))
    parts = [gradient(growing.at(lefts, ones), left, words) for left in lefts]
    moving = [(c.symbol, x) for c, x in zip(inverse.coordinates, parts, strict=True) if x != c.zero]
    entries = [x for part in parts for x in (part if isinstance(part, sp.MatrixBase) else [part])]
    direction = f"({', '.join(str(writable(entry)) for entry in entries)})"
    if not moving:  # the direction is orthogonal to all ones
        direction = "some direction"
    remedy = "Ask for a target that is constant along it, or make a parameter known with fix()."
    if len(moving) == 1 and moving[0][0].is_Matrix:
        name, terms = moving[0][0].name, words.expand(moving[0][1]).terms
        if [x.base for word in terms for x in word] == [_ones(Coordinate(moving[0][0]))]:
            direction = f"the all-ones direction (1, ..., 1) of {name}"
            remedy = f'Ask for a target that is constant along it, such as "{name}[1] - {name}[0]".'
    return SingularInformationError(
        f"No bound for {', '.join(str(expr) for _, expr in targets)}: the information is singular, "
        f"since moving {_listed(inverse)} along {direction} leaves the law unchanged. {remedy} "
        f"{OTHER_BOUNDS}"
    )
