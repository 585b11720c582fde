"""The joint cumulants of a Gaussian vector whose covariance is not real, in traces."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.bindings import Chart
from symfisher.algebra.matrix.calculus import Coordinate, Steps, zero_like
from symfisher.algebra.matrix.moments import Moments
from symfisher.algebra.matrix.nodes import SymmetricSymbol
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references.joint_cumulants.tables import OfCumulant
from symfisher.declare import Scope
from symfisher.derive.joint_cumulants import families
from symfisher.derive.joint_cumulants.pullback import ChainRule
from symfisher.derive.joint_cumulants.tables import column
from symfisher.derive.matrix.definitions import DefiniteAlias, defined_symbols, needed
from symfisher.model.claims import Claim
from symfisher.model.sources.base import Source
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.result import Alias, Result


def joint_cumulants(
    moments: Moments,
    params: Sequence[sp.Basic],
    information: Result,
    indices: Sequence[Index],
    as_family: Callable[..., Source],
) -> Claim:
    """The real vector of its two parts is a change of parameters of the general Gaussian."""
    where = list(information.where)

    def fresh(stem: str) -> str:
        return unused_name(stem, [*information.domain.symbols, *defined_symbols(where)])

    size, real = sp.Symbol(fresh("size"), integer=True, positive=True), moments.as_real()
    mean, cov = sp.MatrixSymbol(fresh("m"), size, 1), sp.MatrixSymbol(fresh("R"), size, size)
    sets = (MatrixVariable(mean), MatrixVariable(cov, MatrixSet.POSITIVE_DEFINITE))
    domain = Domain((Variable(size, sp.S.Zero, integer=True),), matrices=sets)
    general = as_family(Scope(domain, (mean, cov)), mean, cov, False)
    assert isinstance(general, MatrixSource)
    family = replace_symbols(general.state.family, {size: real.size})
    mean, cov = family.params
    where.append(DefiniteAlias(cov, real.cov))
    names: dict[sp.Basic, sp.Basic] = {}

    def move(old: sp.Basic, steps: Sequence[Steps]) -> sp.Basic:
        moved = [param for own in steps for param in own]
        found = reduce(Moments.slope, moved, moments)
        if (found.mean if old == mean else found.cov).is_ZeroMatrix:
            return zero_like(old)
        value = found.as_real().written[old == cov]
        if value not in names:
            name = fresh("_".join([old.name, *map(str, moved)]))
            names[value] = (SymmetricSymbol if old == cov else sp.MatrixSymbol)(name, *old.shape)
            where.append(Alias(names[value], value))
        return names[value]

    own = tuple(map(Coordinate, params))
    rule = ChainRule(indices, family.coordinates, own, move)
    entries = rule.entries(list(families.cumulants(family, rule.needed).expr))
    expr = column(list(map(Words(family.domain).normal, entries)))
    result = replace(information, expr=expr, where=needed(where, expr, *information.conditions))
    charts = (*family.charts, Chart((mean, cov), tuple(real.written)))
    declared = replace(general.state.declared, cumulant=family.cumulant, charts=charts)
    declared = replace(declared, coordinates=own)
    return Claim(result, OfCumulant(check.Rows(own), tuple(indices), declared))
