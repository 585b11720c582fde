"""The Fisher-Rao distance of any source, which needs nothing but its information."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher import check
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


def fisher_rao(source: Source, scope: Scope, twins: Values) -> tuple[Claim, Scope]:
    """`scope` has the `twins` of the parameters too. Inside an integral, a sequence is a vector."""
    information = source.information_in(scope)
    claim = information.matrix(sp.S.One, "vech")
    metric = information.state.family if isinstance(information, InformationInWords) else None
    found = _from(claim, metric, scope, twins)
    if not found.result.expr.has(sp.Integral):
        return found, scope
    if scope.index and any(x.has(*scope.params) for x in claim.result.written.atoms(sp.Sum)):
        claim, scope = in_vectors(claim, scope), scope_in_vectors(scope)
        return _from(claim, None, scope, twins), scope
    make = claim.computed_as
    return replace(found, computed_as=make and (lambda: _from(make(), None, scope, twins))), scope


def _from(claim: Claim, metric: Metric | None, scope: Scope, twins: Values) -> Claim:
    one, twins = claim.result, claim.bindings.to_symbols(dict(twins)) if claim.bindings else twins
    form = metric.information if metric else form_of(one.expr, scope.params)
    metric = Metric(one.domain, form, one.conditions, (metric or one).where, one.steps)
    result = replace(distance(metric, twins), exact=one.exact)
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
