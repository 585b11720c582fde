"""A law that depends on many parameters through one linear predictor, as in a regression."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Variable, assumptions_of_sign, range_of_sign
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.signs import sign_of
from symfisher.declare import Law
from symfisher.derive.likelihood import INFORMATION
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix, symmetric, upper_triangle
from symfisher.result import Result, step, superseded

FEWEST_COEFFICIENTS = 8


def in_its_predictor(law: Law, fewest: int = FEWEST_COEFFICIENTS) -> tuple[Law, Change] | None:
    """Return the law with the predictor as one parameter, and the change that leads back."""
    observed = law.support.symbols
    sums = [total for total in sp.ordered(law.density.atoms(sp.Add)) if total.has(*law.params)]
    linear = (
        sp.Add(*(t for t in s.args if _is_term(t, law) and not t.has(*observed))) for s in sums
    )
    predictor = max(linear, key=lambda total: len(total.args) * total.is_Add, default=sp.S.Zero)
    coefficients = [param for param in law.params if predictor.has(param)]
    if len(coefficients) < fewest:
        return None
    sign = int(sign_of(predictor, law.domain) == 1)
    name = unused_name("eta", (law.domain + law.support).symbols)
    eta = sp.Symbol(name, **assumptions_of_sign(sign))

    def shortened(total: sp.Add) -> sp.Expr:
        found = (total + side * (eta - predictor) for side in (1, -1))
        return next((short for short in found if not short.has(*coefficients)), total)

    def reduced(expr: sp.Expr) -> sp.Expr:
        return expr.replace(lambda node: node.is_Add and node.has(*coefficients), shortened)

    domain = law.domain.without(coefficients).extended(Variable(eta, *range_of_sign(sign)))
    params = (eta, *(param for param in law.params if param not in coefficients))
    density, cdf = reduced(law.density), law.cdf and reduced(law.cdf)
    if sp.Tuple(density, *(domain + law.support).conditions).has(*coefficients):
        return None
    short = replace(law, density=density, cdf=cdf, params=params, domain=domain)
    return short, Change(params, {eta: predictor}, law.params, law.domain)


def _is_term(term: sp.Expr, law: Law) -> bool:
    return term.as_independent(*law.params, as_Add=False)[1] in law.params


def through_predictor(information: Result, change: Change) -> Result:
    """Return Jᵀ I J as products: tidying each entry with the predictor inside would take long."""
    moved, slopes = change.of_result(information), change.jacobian
    inner = as_matrix(moved.expr)
    # Each parameter moves just one of the old ones.
    rows = [[slope != 0 for slope in column].index(True) for column in slopes.T.tolist()]
    expr = symmetric(
        slopes.cols,
        [
            slopes[rows[j], j] * slopes[rows[k], k] * inner[rows[j], rows[k]]
            for j, k in upper_triangle(slopes.cols)
        ],
    )
    last = step("information in the new parameters", INFORMATION, expr, axes=change.params)
    return replace(moved, expr=expr, steps=(*superseded(moved.steps, INFORMATION)[0], last))
