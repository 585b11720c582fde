"""The information and the bounds of models whose forms are put in closed form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.matrix.bindings import substituted, with_sizes
from symfisher.algebra.matrix.blocks import Blocks, layout_for
from symfisher.algebra.matrix.forms import Form, inverse_form
from symfisher.algebra.matrix.words import masked
from symfisher.check.matrices.curvature import nullity
from symfisher.check.references import kernels as references
from symfisher.derive import bounds as scalar_bounds
from symfisher.derive import priors
from symfisher.derive.matrix import free_coordinates
from symfisher.derive.matrix.bounds import Target
from symfisher.derive.matrix.family import Family
from symfisher.derive.shapes import as_matrix
from symfisher.errors import NoClosedFormError, SingularInformationError
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.model import counted, matrix_of
from symfisher.matrix.ranks import with_full_rank
from symfisher.matrix.state import State
from symfisher.matrix.targets import listed, read_targets
from symfisher.model.base import Source
from symfisher.model.changes import parameter
from symfisher.result import About, Result

_MOST_TRACES, _MOST_COUPLED = 140, 6
_SAMPLE = "independent observations add their information"


def free_of(state: State, kind: Any = references.Free, *more: Any) -> Any:
    """A reference of this kind for the state's free coordinates."""
    return kind(state.declared, free_coordinates.free_coordinates(state.family)[0], *more)


def information_of(state: State, n: Source, given: Source, coordinates: str) -> MatrixFormula:
    state, count = counted(state, n, given)
    form = free_coordinates.in_free_coordinates(state.family.information, state.family)
    blocks = Blocks(replace(form, expr=count * form.expr), layout_for(coordinates, "short", "vech"))
    reference = references.Information(free_of(state), blocks.layout, count)
    return matrix_of(blocks, "J", reference, state, About("expected information", size=count))


def bound_of(
    state: State,
    target: Source,
    n: Source,
    given: Source,
    coordinates: str = "vec",
    bias: Source = None,
    inverted: bool = False,
) -> MatrixFormula:
    """The bound, or with `inverted` the efficient information."""
    layout = layout_for(coordinates, "symmetrized", "dual vech")
    state, count = counted(state, n, given, *listed(target), *listed(bias))
    state, targets = read_targets(state, target, bias)
    family = state.family
    form = free_coordinates.relevant_part(family, targets)
    reference = references.Bound(free_of(state), targets, layout, count, inverted)
    shown = with_sizes(sp.Tuple(*(expr for _, expr in targets)))
    quantity = "efficient information" if inverted else "Cramér-Rao bound"
    about = About(quantity, sp.Tuple(*state.scope.params) if target is None else shown, count)
    used, free = {c.symbol.name for c in form.coordinates}, free_of(state)
    free = replace(free, coordinates=tuple(c for c in free.coordinates if c.symbol.name in used))
    short = nullity(free.information, free, state.blank)
    if not sp.Tuple(shown, *(c.symbol for c in form.coordinates)).has(sp.MatrixExpr):
        result = _for_scalars(form, family, targets, inverted)
        result = scalar_bounds.times(result, count if inverted else 1 / count, _SAMPLE)
        state = with_full_rank(state, form, result.expr, free.information, short)
        result = replace(result, conditions=state.family.conditions)
        own = tuple(c for c, _ in targets)
        sides = (sp.Matrix([getattr(c, side) for c in own]) for side in ("left", "right"))
        whole = Form((next(sides).T * as_matrix(result.expr) * next(sides))[0], own)
        return state.formula(result, reference, about, blocks=Blocks(whole, layout))
    found = free_coordinates.bound(form, family, targets, short)
    found = replace(found, expr=found.expr / count)
    found = _inverse(found, family) if inverted else found
    state = with_full_rank(state, form, found.expr, free.information, short)
    return matrix_of(Blocks(found, layout), "B", reference, state, about)


def _inverse(form: Form, family: Family) -> Form:
    if any(c.symmetric for c in form.coordinates):
        raise NoClosedFormError(
            "The efficient information is found for scalars and vectors. For a symmetric matrix, "
            'invert the value of crlb(coordinates="vech").'
        )
    try:
        return inverse_form(form, family.words)
    except ZeroDivisionError:
        raise SingularInformationError(
            "The targets are constant, or functions of each other, so their information is not "
            "finite. Keep those that vary independently."
        ) from None


def _as_scalars(form: Form, family: Family) -> tuple[Result, dict[sp.Basic, sp.Basic]]:
    """The information as a result in scalar symbols, each named after the trace that it hides."""
    plain, back = masked(sp.Tuple(*as_matrix(Blocks(form, "short").matrix(family.words))))
    short = {mask: mask if x.has(sp.ImmutableMatrix) else with_sizes(x) for mask, x in back.items()}
    named = {mask: sp.Symbol(f"{name} ", real=True) for mask, name in short.items()}
    if len(named) > _MOST_TRACES:
        raise NoClosedFormError(
            f"This information has {len(named)} different traces, and at most {_MOST_TRACES} are "
            "inverted in symbols. Invert the value of fisher().compile(), or declare a free "
            'covariance as cov="C" with "C in PD(d)" in params=.'
        )
    size = len(form.coordinates)
    result = family.result(sp.ImmutableMatrix(size, size, list(plain.xreplace(named))))
    scalar = tuple(c for c in result.conditions if not c.has(sp.MatrixExpr))
    return replace(result, conditions=scalar), {named[mask]: x for mask, x in back.items()}


def _restored(result: Result, family: Family, back: dict[sp.Basic, sp.Basic]) -> Result:
    return replace(substituted(result, back), conditions=family.conditions)


def _for_scalars(form: Form, family: Family, targets: Sequence[Target], inverted: bool) -> Result:
    information, back = _as_scalars(form, family)
    params, exprs = [c.symbol for c in form.coordinates], [expr for _, expr in targets]
    result = scalar_bounds.bound(information, params, exprs, sp.Tuple())
    result = scalar_bounds.efficient_information(result) if inverted else result
    return _restored(result, family, back)


def jeffreys_prior(state: State) -> MatrixFormula:
    family = state.family
    if matrices := [p.name for p in family.params if p.is_Matrix]:
        raise NoClosedFormError(
            f"Jeffreys' prior is found for scalar parameters, and {matrices[0]} is not one. "
            f'Make it known with fix("{matrices[0]}"), or write it out in its entries.'
        )
    information, back = _as_scalars(family.information, family)
    coupled = max(map(len, as_matrix(information.expr).connected_components()))
    if coupled > (_MOST_COUPLED - 2 if back else _MOST_COUPLED):
        raise NoClosedFormError(
            f"The determinant of the information about {coupled} coupled parameters is too long to "
            "write out. Take that of the value of fisher().compile()."
        )
    result = _restored(priors.root_determinant(information), family, back)
    prior = state.formula(
        result, free_of(state, references.RootDeterminant), About("Jeffreys prior")
    )
    prior.is_proper = None  # type: ignore[attr-defined]
    return prior


def are_orthogonal(state: State, first: Source, second: Source) -> bool:
    rows, columns = (
        [parameter(state.scope, x) for x in listed(group)] for group in (first, second)
    )
    information = information_of(state, 1, None, "vec")
    blocks = (information.block(row, column).expr for row in rows for column in columns)
    return all(block == 0 or isinstance(block, sp.ZeroMatrix) for block in blocks)
