"""Derivations whose conditions the numerics have borne out, on both sides and at their ends."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import sympy as sp

from symfisher import check
from symfisher.check.effort import at
from symfisher.declare import Law
from symfisher.derive import likelihood, moments
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.derive.special_values import with_case
from symfisher.errors import NoClosedFormError, SymfisherError
from symfisher.expect import unevaluated
from symfisher.result import Result

Derive = Callable[..., Result]


def borne_out(
    result: Result, reference: check.Reference, as_integrals: Callable[[], Result]
) -> Result:
    """Where the rules could not see that terms cancel, the whole integral takes their place."""
    if not (false := check.false_conditions(result, reference)):
        return result
    return replace(as_integrals(), conditions=tuple(c for c in result.conditions if c not in false))


def with_special_counts(derive: Derive, law: Law, *statistics: sp.Basic) -> Result:
    """A formula in the limit of a count may be 0/0 at its first values, which get their own."""
    result = derive(law, *statistics)
    limits = sp.Tuple(*law.support.conditions)
    counts = [v.symbol for v in law.domain.variables if v.integer and limits.has(v.symbol)]
    if not counts or likelihood.is_open(result.expr):
        return result
    for symbol, value in list(check.counts_without_value(result, counts)):
        with suppress(SymfisherError):
            values, rest = {symbol: value}, law.domain.without([symbol])
            change = Change.between(law.domain, law.params, values, law.params, rest)
            special = derive(change.of_law(law), *(g.xreplace(values) for g in statistics))
            result = with_case(result, sp.Eq(symbol, value), special)
    return result


def moment(derive: Derive, law: Law, statistic: sp.Basic, reference: check.Reference) -> Result:
    """The mean or the covariance of a statistic, unless it exists nowhere."""
    as_integrals = partial(derive, law, statistic, unevaluated)
    may_have_poles = moments.may_have_poles(statistic, law)
    try:
        result = with_special_counts(derive, law, statistic)
    except moments.NoMeanError:
        # The numerics cannot see a pole in a tail.
        if may_have_poles or not check.is_finite(reference, law.domain, afar=False):
            raise
        return as_integrals()
    power, domain = 2 if reference.is_variance else 1, result.valid_domain
    averaged = squeeze(as_matrix(statistic).applyfunc(lambda g: g**power))
    may_diverge = may_have_poles or likelihood.is_open(result.expr)
    is_finite, point = (
        check.convergence(reference, domain, seeks_divergence=may_have_poles)
        if may_diverge
        else (True, None)
    )
    if is_finite is False:
        raise moments.no_mean(averaged)
    if may_have_poles and point is not None:
        raise NoClosedFormError(
            f"E[{averaged}] does not exist{at(point)}, where its integral diverges. Narrow the "
            "domain in `params` or `given` so that no divisor can be 0."
        )
    return borne_out(result, reference, as_integrals)
