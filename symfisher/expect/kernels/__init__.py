"""Rules for the integral of one term. Each returns the value, or None if the term is not its kind.

A rule does not ask whether the integral converges: it gives the analytic continuation, and at a
pole the finite part, so that terms which diverge alone still add up rightly.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import sympy as sp

from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.probe import SAME, probes, value_at
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.expect.kernels.bessel import bessel_i, bessel_k
from symfisher.expect.kernels.beta import beta, beta_with_pole, incomplete_beta
from symfisher.expect.kernels.elementary import (
    polynomial_and_waves,
    power_and_logs,
)
from symfisher.expect.kernels.gamma import (
    gamma,
    gamma_and_waves,
    gamma_with_pole,
    incomplete_gamma,
    incomplete_gamma_with_logs,
)
from symfisher.expect.kernels.geometric import gamma_over_geometric
from symfisher.expect.kernels.logarithms import mellin_of_line, over_a_pole
from symfisher.expect.kernels.normal import (
    exponential_and_erf,
    normal,
    normal_and_waves,
    normal_beside_a_pole,
    normal_with_poles,
)
from symfisher.expect.kernels.quadratic import (
    exponential_over_quadratic,
    inverse_quadratic,
    mellin_of_quadratic,
    waves_over_quadratic,
)
from symfisher.expect.terms import Extent, TermShape, shape_of

Rule = Callable[[TermShape, Extent], "sp.Expr | None"]

MOST_LOGARITHMS = 13  # each one more doubles the size of a moment

RULES = (
    gamma,
    beta,
    normal,
    power_and_logs,
    polynomial_and_waves,
    incomplete_gamma,
    gamma_with_pole,
    beta_with_pole,
    incomplete_beta,
    normal_with_poles,
    normal_and_waves,
    exponential_and_erf,
    mellin_of_quadratic,
    inverse_quadratic,
    bessel_k,
    bessel_i,
    gamma_over_geometric,
)
# Their values are too long to be worth having beside an integral that stays open.
FURTHER_RULES = (
    incomplete_gamma_with_logs,
    gamma_and_waves,
    mellin_of_line,
    over_a_pole,
    exponential_over_quadratic,
    waves_over_quadratic,
    normal_beside_a_pole,
)


def by_rule(term: sp.Expr, over: Extent, rules: Sequence[Rule] = RULES) -> sp.Expr | None:
    parts = shape_of(term, over)
    if parts.logs and sum(parts.logs.values()) > MOST_LOGARITHMS - 3 * (len(parts.logs) - 1):
        raise TooLargeError
    for rule in rules:
        value = rule(parts, over)
        if value is not None and not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
            return value
    return sp.S.Zero if is_odd(term, over) else None


def is_odd(integrand: sp.Expr, over: Extent) -> bool:
    lower, upper = over.ends
    if lower != -upper:
        return False
    # One value refutes it much sooner than algebra does, once slow even functions are left out.
    v = over.symbol
    slow = integrand.atoms(sp.besselk, sp.besseli, sp.Integral, sp.Sum)
    even = {f for f in slow if f == f.xreplace({v: -v})}
    if any(isinstance(f, sp.Integral | sp.Sum) for f in slow - even):
        return False
    plain = integrand.xreplace({f: sp.sqrt(n) for n, f in enumerate(sp.ordered(even), start=2)})
    for point in probes(over.domain, 1):
        here, there = (
            value_at(plain, point | {over.symbol: s * point[over.symbol]}) for s in (1, -1)
        )
        if abs(here + there) > SAME * abs(here):
            return False
    return is_zero(integrand + integrand.xreplace({over.symbol: -over.symbol}), over.domain)
