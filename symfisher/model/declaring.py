"""From a law as it was read to its source: what it leaves unsaid is derived, and all is tested."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.check.declarations.validity import require_chance
from symfisher.declare import Law, Scope
from symfisher.derive import distribution, hazards, likelihood
from symfisher.errors import DeclarationError
from symfisher.expect.ends import limit_at
from symfisher.expect.terms import Extent
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.sources.base import Source
from symfisher.model.sources.matrix import typed
from symfisher.model.sources.regions.cells import over_indices
from symfisher.model.sources.scalar.law import Declared
from symfisher.result import Result


def source_of(law: Law, scope: Scope) -> Source:
    if (scope.domain + scope.support).matrices:
        return typed.source_of(law, scope)
    law = _tested(_with_closed_hazard(law) if law.declared_by == "hazard" else law)
    if not law.has_density:
        likelihood.require_consistent(law)
    return over_indices(Declared(scope, law))


def _with_closed_hazard(law: Law) -> Law:
    """The checks will start from the closed form, so it is first compared with the integral."""
    [x], whole = law.support.variables, law.domain + law.support
    if x.integer:
        require_chance(law, _typed_hazard(law))
    if law.cdf is None:
        return law
    totals = law.cdf.atoms(sp.Integral, sp.Sum)
    for total in (t for t in totals if t.limits[-1][2] == x.symbol):
        if (closed := hazards.closed_total(total, x, law.domain)) != total:
            Formula(Claim(Result(closed, whole), check.value_of(total)))
            earlier = total.xreplace({x.symbol: x.symbol - 1})
            forms = {total: closed, earlier: distribution.just_before(closed, x, law.domain)}
            return replace(law, density=law.density.xreplace(forms), cdf=law.cdf.xreplace(forms))
    return law


def _typed_hazard(law: Law) -> sp.Expr:
    """Where the chances of a count are written out, so that no cdf is kept, each is tested."""
    x = law.support.symbols[0]
    return law.density if law.cdf is None else law.density / (1 - law.cdf.xreplace({x: x - 1}))


def _tested(law: Law) -> Law:
    """A branch for one point is no point mass if the rest has all the mass, or leads up to it."""
    if not law.point_masses:
        check.require_density(law := hazards.with_masses_at_ends(law))
        return law
    plain = replace(law, density=law.on_point_mass(None, law.density))
    if law.normalize and all(_is_removable(law, test) for test in law.point_masses):
        law = plain
    try:
        check.require_density(law)
    except DeclarationError as error:
        try:
            check.require_density(law := plain)
        except DeclarationError:
            raise error from None
        if law.normalize:
            raise
    return law


def _is_removable(law: Law, test: sp.Basic) -> bool:
    [x], place = law.support.variables, law.point_masses[test]
    side = -1 if place == x.upper else 1
    beside = replace(x, upper=place) if side == -1 else replace(x, lower=place)
    limit = limit_at(law.on_point_mass(None, law.density), side, Extent(beside, law.domain))
    return limit == law.on_point_mass(test, law.density)
