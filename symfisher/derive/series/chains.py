"""The information in each step of a Markov chain that is in its stationary state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import jacobian
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.tidy import is_zero, tidy
from symfisher.declare import Law
from symfisher.derive import likelihood, moments
from symfisher.derive.series.naming import Names
from symfisher.derive.shapes import as_matrix, squeeze, symmetric, upper_triangle
from symfisher.errors import DeclarationError, NotRegularError
from symfisher.result import Expectation, Result, step, superseded

_LONGEST_RATE, _LONGEST_WEIGHT = 60, 14  # that stay without a name
_STATIONARY = "stationary law, which a step leaves as it is"
_AVERAGED = "information per step, as a mean under the stationary law"


def lasting_states(transitions: sp.ImmutableMatrix, first: int = 0) -> list[int]:
    """The one class of states that the chain never leaves. It leaves all others for good."""
    classes = [sorted(states) for states in transitions.strongly_connected_components()]
    closed = sorted(
        states
        for states in classes
        if all(
            transitions[i, j] == 0
            for i in states
            for j in range(transitions.rows)
            if j not in states
        )
    )
    if closed[1:]:
        one, other = (", ".join(str(first + k) for k in states) for states in closed[:2])
        raise DeclarationError(
            f"The chain has no one stationary law: it never leaves the states {{{one}}}, nor "
            f"{{{other}}}. Declare each such class as a chain of its own."
        )
    return closed[0]


def with_plain_zeros(transitions: sp.ImmutableMatrix, domain: Domain) -> sp.ImmutableMatrix:
    return transitions.applyfunc(lambda chance: sp.S.Zero if is_zero(chance, domain) else chance)


def stationary_law(
    transitions: sp.ImmutableMatrix, domain: Domain
) -> tuple[list[sp.Expr], sp.Expr, Names]:
    """The weight of each state, their total, and the names in both.

    States are removed one by one, as by Grassmann, Taksar and Heyman, which never subtracts.
    """
    states, names = lasting_states(transitions), Names(domain)
    keep = partial(names.kept, is_positive=True)
    rates = {(i, j): transitions[i, j] for i in states for j in states if i != j}
    for place, k in reversed(list(enumerate(states))[1:]):
        left = states[:place]
        leaving = keep(f"s_{k}", sp.Add(*(rates[k, j] for j in left)), _LONGEST_RATE)
        for i in (i for i in left if rates[i, k] != 0):
            rates[i, k] /= leaving
            for j in (j for j in left if j != i and rates[k, j] != 0):
                through = rates[i, j] + rates[i, k] * rates[k, j]
                rates[i, j] = keep(f"q_{i}_{j}_{k}", through, _LONGEST_RATE)
    weights = {states[0]: sp.S.One}
    for k in states[1:]:
        inflow = sp.Add(*(weight * rates[i, k] for i, weight in weights.items()))
        weights[k] = keep(f"w_{k}", inflow, _LONGEST_RATE)
    for k in () if names.aliases else states:
        below = sp.denom(weights[k])
        weights = {i: tidy(weight * below, domain) for i, weight in weights.items()}
    weights = {k: keep(f"w_{k}", x, _LONGEST_WEIGHT) for k, x in weights.items()}
    total = keep("W", sp.Add(*weights.values()), _LONGEST_WEIGHT)
    return [weights.get(k, sp.S.Zero) for k in range(transitions.rows)], total, names


def of_transitions(
    transitions: sp.ImmutableMatrix, params: Sequence[sp.Symbol], domain: Domain, first: int
) -> Result:
    likelihood.require_no_steps(list(transitions), params)
    weights, total, names = stationary_law(transitions, domain)
    pairs, size = upper_triangle(len(params)), len(params)
    shares = sp.ImmutableMatrix(weights) / total
    steps = [step(_STATIONARY, sp.Symbol("pi"), shares)]
    each = {}
    for state, weight in enumerate(weights):
        if weight == 0:
            continue
        chances = [chance for chance in transitions[state, :] if chance != 0]
        slopes = jacobian(chances, params)
        products = (
            sp.Add(*(slopes[k, i] * slopes[k, j] / chance for k, chance in enumerate(chances)))
            for i, j in pairs
        )
        own = tidy(symmetric(size, list(products)), domain)
        rule = f"information in a step from state {first + state}"
        steps.append(
            step(rule, sp.Symbol(f"J_{state + max(first, 0)}"), squeeze(own), axes=tuple(params))
        )
        each[state] = own
    expr = _mean(each, weights, total, domain)
    steps.append(step(_AVERAGED, likelihood.INFORMATION, expr, axes=tuple(params)))
    return names.result(expr, domain, steps)


def _mean(
    values: Mapping[int, sp.Matrix], weights: Sequence[sp.Expr], total: sp.Expr, domain: Domain
) -> sp.Basic:
    """What all states share needs no weights."""

    def entry(i: int, j: int) -> sp.Expr:
        own = {state: value[i, j] for state, value in values.items()}
        first, *others = set(own.values())
        return sp.Add(*(weights[k] * x for k, x in own.items())) / total if others else first

    return squeeze(tidy(sp.ImmutableMatrix(*next(iter(values.values())).shape, entry), domain))


def mean_over_states(
    transitions: sp.ImmutableMatrix, values: Sequence[sp.Basic], domain: Domain
) -> Result:
    """The mean of what has these values in the states."""
    weights, total, names = stationary_law(transitions, domain)
    each = {k: as_matrix(value) for k, value in enumerate(values) if weights[k] != 0}
    expr = _mean(each, weights, total, domain)
    first = step(_STATIONARY, sp.Symbol("pi"), sp.ImmutableMatrix(weights) / total)
    return names.result(expr, domain, [first])


def of_few_moves(law: Law) -> Result | None:
    """The information in a step that has few outcomes, such as y == x + 1, however many states."""
    [y] = law.support.variables
    tests = [test for test in sp.ordered(law.density.atoms(sp.Eq)) if test.has(y.symbol)]
    lines = [as_linear(test.lhs - test.rhs, y.symbol) for test in tests]
    places = list(dict.fromkeys(line[1] for line in lines if line and line[1].is_integer))
    elsewhere = law.density.xreplace(dict.fromkeys(tests, sp.false))
    if not y.integer or elsewhere != 0 or not all(line and line[1] in places for line in lines):
        return None
    scores, total = sp.Matrix(likelihood.scores_of(law)), sp.zeros(len(law.params))
    for k, place in enumerate(places):
        at = {y.symbol: place}
        is_inside = (c.func(*(side.xreplace(at) for side in c.args)) for c in y.conditions)
        counts = sp.And(*is_inside, *(sp.Ne(place, other) for other in places[:k]))
        terms = (law.density * scores * scores.T).xreplace(at)
        total += terms * sp.Piecewise((1, counts), (0, True))
    expr = squeeze(sp.ImmutableMatrix(total))
    rule = "information in a step, added over its few outcomes"
    return Result(
        expr, law.domain, steps=(step(rule, likelihood.INFORMATION, expr, axes=law.params),)
    )


def where_finite(given_previous: Result, stationary: Law) -> Law:
    """The stationary law, for the parameters at which a step has finite information."""
    [previous] = stationary.support.symbols
    for condition in (c for c in given_previous.conditions if c.has(previous)):
        raise NotRegularError(
            f"The information in a step is finite only where {condition}, and {previous} is not "
            "known to stay there. Narrow the domain in `params` or `previous`."
        )
    return replace(stationary, domain=narrow(stationary.domain, *given_previous.conditions))


def of_step(given_previous: Result, stationary: Law, mean: Result) -> Result:
    """`mean` is that of the information in a step from each previous value."""
    earlier, own = superseded(given_previous.steps, likelihood.INFORMATION)
    last = step(_AVERAGED, likelihood.INFORMATION, mean.expr, axes=stationary.params)
    last = last if mean.expr.is_Matrix else replace(last, via=Expectation(own))
    conditions = (*given_previous.conditions, *mean.conditions)
    steps = (*earlier, *mean.steps[:-1], last)
    return replace(mean, domain=stationary.domain, conditions=conditions, steps=steps)


def of_pairs(law: Law, pair: Law) -> Result:
    """The information in a step of this `law`, as one mean over its two values."""
    scores = sp.ImmutableMatrix(likelihood.scores_of(law))
    found = moments.expectation(pair, squeeze(scores * scores.T))
    last = step(_AVERAGED, likelihood.INFORMATION, found.expr, axes=law.params)
    return replace(found, steps=(likelihood.log_density_step(law), *found.steps[:-1], last))
