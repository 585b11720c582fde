"""The joint cumulants of a law of scalars, and those that a change of parameters inherits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.indices import Index
from symfisher.check.references.joint_cumulants import tables
from symfisher.check.references.joint_cumulants.laws import OfDensity
from symfisher.declare import Law
from symfisher.derive import moments
from symfisher.derive.joint_cumulants import pullback
from symfisher.derive.joint_cumulants.laws import OfLaw, require_smooth
from symfisher.derive.joint_cumulants.tables import Table, column
from symfisher.derive.pullback import Change
from symfisher.errors import NoClosedFormError
from symfisher.expect import expectations
from symfisher.model.claims import Claim
from symfisher.model.sources.base import HasJointCumulants
from symfisher.model.sources.scalar import conditions
from symfisher.result import Result


def of_law(law: Law, information: Result, indices: Sequence[Index]) -> Claim:
    """The conditions of the information go into the domain, as these need not fail beyond it."""
    law = replace(law, domain=information.valid_domain)
    source, table = OfLaw(law, information), Table(tuple(indices), law.params)
    require_smooth(law.density, law.support.symbols, law.params, indices)
    reference = OfDensity(law, indices=table.indices)
    slopes = column(
        [source.slope(block) for block in sorted({b for x in indices for b in x.blocks})]
    )

    def derive(own: Law, _: sp.Basic, route: moments.Route = expectations) -> Result:
        return OfLaw(own, information).cumulants(table, route)

    try:
        return Claim(conditions.moment(derive, law, slopes, reference), reference)
    except moments.NoMeanError:
        order = max(len(index.slots) for index in indices)
        raise NoClosedFormError(
            f"A joint cumulant of order {order} does not exist: its integral or sum diverges for "
            "the declared values. The information needs only moments of order 2."
        ) from None


def inherited(parent: HasJointCumulants, change: Change, indices: Sequence[Index]) -> Claim:
    rule = pullback.chain_rule_for(indices, change)
    old = parent.joint_cumulants(rule.needed)
    result = pullback.pullback(old.result, rule, Table(tuple(indices), change.params), change)
    # A moderate point can be an extreme one for the parent, where its quadrature sees a divergence.
    apart = check.checked_apart(old.result, old.reference)
    table = tables.as_table(apart, change.old_params, rule.needed)
    own = check.Rows.of(change.params)
    return Claim(result, tables.pulled_back(table, own, indices, dict(change.values)))
