"""From a law as it was read to its source: what it leaves unsaid is derived, and all is tested."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.declare import Law, Scope
from symfisher.derive import distribution, likelihood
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
    assert law.cdf is not None
    [x], whole = law.support.variables, law.domain + law.support
    for total in (t for t in law.cdf.atoms(sp.Integral) if t.limits[-1][2] == x.symbol):
        if (closed := distribution.closed_integral(total, whole)) != total:
            Formula(Claim(Result(closed, whole), check.value_of(total)))
            density, cdf = (part.xreplace({total: closed}) for part in (law.density, law.cdf))
            return replace(law, density=density, cdf=cdf)
    return law


def _tested(law: Law) -> Law:
    """A branch for one point is no point mass if the rest has all the mass, or leads up to it."""
    if not law.point_masses:
        check.require_density(law := distribution.with_masses_at_ends(law))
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
