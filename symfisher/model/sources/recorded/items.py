"""The law of one item, before anything of it is hidden."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symfisher import check
from symfisher.check.references.laws import ChanceBeyond
from symfisher.declare import Law
from symfisher.derive import distribution, restrictions
from symfisher.derive.recorded.lifetimes import Lifetime
from symfisher.errors import DeclarationError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.sources.base import Source
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.result import Result


def item_of(source: Source, method: str) -> ScalarLaw:
    if hasattr(source, "kept"):
        raise DeclarationError(
            f"{method}() needs the law of single items, and this model records {source.kept}. "
            "A fixed limit, a truncation or groups may come first."
        )
    item = source.ability(ScalarLaw, method)
    if not item.law.has_density or len(item.law.support.symbols) != 1:
        raise DeclarationError(
            f"{method}() needs the whole density of one scalar observation. "
            "Declare it with pdf=, logpdf= or cdf=."
        )
    return item


def plain_law(law: Law) -> Law:
    """The law with its constant, and with a point mass at each limit of censoring."""
    return distribution.as_recorded(
        restrictions.with_constant(replace(law, index=None, sequences=()))
    )


@lru_cache(maxsize=32)
def chance_of(law: Law, compare: type[sp.Rel]) -> Claim:
    """The chance that another item compares so with one inside the support. It is checked."""
    [x] = law.support.variables
    found = distribution.cumulative(law, compare)
    inside = x if x.integer else replace(x, lower_closed=False, upper_closed=False)
    domain = law.domain.extended(inside)
    result = replace(found, expr=distribution.within(found.expr, domain), domain=domain)
    Formula(claim := Claim(result, ChanceBeyond(law, compare)))
    return claim


def lifetime_of(law: Law) -> tuple[Lifetime, Claim]:
    survival = chance_of(law := plain_law(law), sp.Gt)
    return Lifetime(law, survival.result.expr), survival


def premises(*claims: Claim) -> tuple[tuple[Result, check.Reference], ...]:
    return tuple((claim.result, claim.reference) for claim in claims)
