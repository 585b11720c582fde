"""The Fisher-Rao distance of any source, which needs nothing but its information."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.check.declarations.jumps import endless_poles, jumps
from symfisher.check.effort import at
from symfisher.check.references.distances import Eikonal, Length, leaves_its_range
from symfisher.declare import Scope
from symfisher.derive.distances.blocks import distance
from symfisher.derive.matrix.metric import Metric
from symfisher.errors import NoClosedFormError
from symfisher.model.claims import Claim, described
from symfisher.model.experiments.words import form_of, in_vectors, scope_in_vectors
from symfisher.model.sources.base import Source, Values
from symfisher.model.sources.matrix.form import InformationInWords
from symfisher.result import Result


def fisher_rao(source: Source, scope: Scope, twins: Values) -> tuple[Claim, Scope]:
    """`scope` has the `twins` of the parameters too. Inside an integral, a sequence is a vector."""
    information = source.information_in(scope)
    claim = information.matrix(sp.S.One, "vech")
    metric = information.state.family if isinstance(information, InformationInWords) else None
    sides = _same_side(source, claim.result, twins)
    found = _from(claim, metric, scope, twins, sides)
    if not found.result.expr.has(sp.Integral):
        return found, scope
    if scope.index and any(x.has(*scope.params) for x in claim.result.written.atoms(sp.Sum)):
        claim, scope = in_vectors(claim, scope), scope_in_vectors(scope)
        return _from(claim, None, scope, twins, sides), scope
    make = claim.computed_as
    return replace(
        found, computed_as=make and (lambda: _from(make(), None, scope, twins, sides))
    ), scope


def _same_side(source: Source, information: Result, twins: Values) -> tuple[sp.Basic, ...]:
    """No way leads across a jump of the model, or a pole whose length is infinite."""
    scope, domain = source.scope, information.valid_domain
    (param, *others), observed = scope.params, Domain(scope.indices) + scope.support
    walls = list(jumps((x for _, x in source.declaration), scope.params, domain, observed))
    if not (others or param.is_Matrix):
        walls += endless_poles(information.expr, scope.params, domain, observed)
    for wall in walls:
        if (
            others
            or wall.may_recur
            or wall.left != param
            or wall.right.has(sp.MatrixExpr, *scope.varying)
        ):
            raise NoClosedFormError(
                f"The model may jump at {wall}, and no way leads across that. Declare one side."
            )
    gaps = dict.fromkeys((param - x.right) * (twins[param] - x.right) for x in walls)
    return tuple(sp.Gt(gap, 0, evaluate=False) for gap in gaps)


def _from(
    claim: Claim, metric: Metric | None, scope: Scope, twins: Values, sides: tuple[sp.Basic, ...]
) -> Claim:
    one, twins = claim.result, claim.bindings.to_symbols(dict(twins)) if claim.bindings else twins
    form = metric.information if metric else form_of(one.expr, scope.params)
    metric = Metric(one.domain, form, one.conditions, (metric or one).where, one.steps)
    result = distance(metric, twins)
    result = replace(result, conditions=(*result.conditions, *sides), exact=one.exact)
    premise = described(one, scope), claim.reference
    is_line = not scope.params[1:] and not scope.params[0].is_Matrix
    if is_line and (point := leaves_its_range(described(result, scope), twins)):
        raise NoClosedFormError(
            f"The range of {scope.params[0]} falls into pieces, and no way joins the two laws"
            f"{at(point)}. Declare one of the pieces."
        )
    if is_line and not result.expr.has(sp.Integral):
        length = described(distance(metric, twins, closes=False), scope)
        return Claim(result, Length(*premise, length), claim.bindings)
    rows = claim.reference.rows() or check.Rows.of(scope.params)
    return Claim(result, Eikonal(*premise, rows, tuple(twins.items())), claim.bindings)
