"""Conditions that every observation must meet, and how they read for a total."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.conditions import essential, narrow, where_real
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.sequences import total_over
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.declare import Law
from symfisher.errors import DeclarationError
from symfisher.result import Result

_MOST_LISTED_VALUES = 12
_INEQUALITIES = (sp.Gt, sp.Ge, sp.Lt, sp.Le)


def where_valid(law: Law, index: Variable) -> tuple[sp.Basic, ...]:
    """Return what keeps the density real and not negative as the index runs on."""
    i, observed, domain = index.symbol, law.support.symbols, law.domain
    stated = [*where_real(law.density, domain)]
    powers = sp.ordered(law.density.atoms(sp.Pow))
    bases = (power.base for power in powers if power.exp.has(*observed))
    stated += [sp.Ge(base, 0, evaluate=False) for base in bases if not base.has(*observed)]
    for variable in law.support.variables:
        if not (width := variable.upper - variable.lower).has(sp.oo, -sp.oo, sp.nan, *observed):
            stated.append((sp.Ge if variable.integer else sp.Gt)(width, 0, evaluate=False))
    if law.has_density:
        stated += _of_factors(law, narrow(domain, *stated))
    moving = (c for c in stated if c.has(i) and isinstance(c, _INEQUALITIES))
    return tuple(c for c in dict.fromkeys(moving) if not _is_met(c, domain))


def _of_factors(law: Law, domain: Domain) -> Iterator[sp.Basic]:
    """The constant factor has its sign, and so has the rest wherever it can be least."""
    constant, rest = law.density.as_independent(*law.support.symbols, as_Add=False)
    inside = domain + law.support
    unsigned = [factor for factor in sp.Mul.make_args(rest) if not sign_of(factor, inside)]
    if not unsigned:
        yield sp.Gt(constant * sign_of(rest, inside), 0, evaluate=False)
    elif len(law.support.variables) == 1 and not law.recorded:
        [y], part = law.support.variables, sp.Mul(*unsigned)
        sign = sign_of(law.density / part, inside)
        for value in _extremes(y, part) if sign else ():
            if not (margin := sign * part.xreplace({y.symbol: value})).has(sp.nan, sp.zoo):
                yield sp.Ge(margin, 0, evaluate=False)


def _extremes(variable: Variable, expr: sp.Expr) -> list[sp.Expr]:
    """The values of a short count, or the ends of a range over which `expr` is linear."""
    ends = [end for end in (variable.lower, variable.upper) if end.is_finite]
    if variable.integer and (width := variable.upper - variable.lower).is_Integer:
        return [ends[0] + k for k in range(width + 1 if width < _MOST_LISTED_VALUES else 0)]
    return [] if derivative(expr, variable.symbol).has(variable.symbol) else ends


def _is_met(condition: sp.Basic, domain: Domain) -> bool:
    return bool(holds(condition, domain)) or condition in domain.conditions


def along_index(result: Result, index: Variable) -> Result:
    """State what depends on the index at its two ends, where that is enough.

    A result about one observation keeps its conditions on that observation.
    """
    i, variables = index.symbol, []
    stated = [*result.domain.constraints, *result.conditions]
    for variable in result.domain.variables:
        if variable.symbol == i:
            stated += [c for c in variable.conditions if c not in index.conditions]
            variable = index
        elif not isinstance(variable.symbol, sp.Indexed):
            stated += [c for c in variable.conditions if c.has(i)]
            variable = variable.without_limits_in([i])
        variables.append(variable)
    if not (moving := [c for c in stated if c.has(i)]):
        return result
    constraints = tuple(c for c in result.domain.constraints if c not in moving)
    domain = replace(result.domain, variables=tuple(variables), constraints=constraints)
    conditions = [c for c in result.conditions if c not in moving]
    for condition in (_without_divisors(c, i, domain) for c in moving):
        ends = _at_ends(condition, index, domain)
        if sp.false in ends:
            raise DeclarationError(
                f"The model needs {condition} for every observation, and that fails at an end of "
                f"{i} in {index.lower}..{index.upper}. Give index= a range where it holds."
            )
        is_enough = i not in result.written.free_symbols and _is_least_at_an_end(
            condition, i, domain
        )
        conditions += ends if is_enough else [condition]
    plain = essential([c for c in conditions if not c.has(i)], domain)
    conditions = [*plain, *dict.fromkeys(c for c in conditions if c.has(i))]
    return replace(result, domain=domain, conditions=tuple(conditions))


def _without_divisors(condition: sp.Basic, i: sp.Symbol, domain: Domain) -> sp.Basic:
    """b > -1/i has no meaning at i = 0, where b*i + 1 > 0 has."""
    if not isinstance(condition, _INEQUALITIES):
        return condition
    top, bottom = (condition.gts - condition.lts).as_numer_denom()
    if not (bottom.has(i) and bottom.is_polynomial(i)) or not (sign := sign_of(bottom, domain)):
        return condition
    kind = sp.Gt if isinstance(condition, sp.Gt | sp.Lt) else sp.Ge
    return kind(sign * top, 0, evaluate=False)


def _at_ends(condition: sp.Basic, index: Variable, domain: Domain) -> list[sp.Basic]:
    if not isinstance(condition, _INEQUALITIES) or condition.has(sp.Indexed):
        return []
    kind = sp.Gt if isinstance(condition, sp.Gt | sp.Lt) else sp.Ge
    found = []
    for end in (index.lower, index.upper):
        margin = (condition.gts - condition.lts).xreplace({index.symbol: end})
        plain = kind(margin, 0, evaluate=False)
        if margin.has(sp.nan, sp.zoo, sp.I):
            return [sp.false]
        if (verdict := holds(plain, domain)) is not None:
            found += [] if verdict else [sp.false]
        else:
            found.append(_solved(plain, domain))
    return found


def _solved(condition: sp.Rel, domain: Domain) -> sp.Basic:
    """Without its positive factors, and as a limit on its symbol if it is linear in just one."""
    factors = sp.Mul.make_args(sp.factor_terms(condition.lhs))
    margin = sp.Mul(*(f for f in factors if not holds(sp.Gt(f, 0, evaluate=False), domain)))
    symbols = list(margin.free_symbols)
    if len(symbols) != 1 or not (line := as_linear(margin, symbols[0])):
        return condition.func(margin, 0, evaluate=False)
    kind = condition.func if line[0] > 0 else condition.reversed.func
    return kind(symbols[0], line[1], evaluate=False)


def _is_least_at_an_end(condition: sp.Basic, i: sp.Symbol, domain: Domain) -> bool:
    """Whether its margin is monotonic or concave, and has no pole or jump."""
    if not isinstance(condition, _INEQUALITIES) or condition.has(sp.Indexed):
        return False
    margin = condition.gts - condition.lts
    for node in margin.atoms(sp.Function, sp.Pow, sp.Min, sp.Max, sp.Sum, sp.Integral):
        is_entire = node.is_Pow and (not node.base.has(i) or node.exp.is_positive)
        if node.has(i) and not (is_entire or isinstance(node, sp.exp | sp.log)):
            return False
    slope = margin.diff(i)
    is_monotonic = not slope.has(i) or sign_of(slope, domain) is not None
    return is_monotonic or sign_of(slope.diff(i), domain) == -1


def at_every_index(condition: sp.Basic, result: Result) -> sp.Basic:
    """State for a total that no observation fails the condition. A sequence's limits stay."""
    index = result.index
    if index is None or index.symbol in result.domain.symbols or not condition.has(index.symbol):
        return condition
    if isinstance(condition.args[0], sp.Indexed) and not condition.args[1].has(index.symbol):
        return condition
    failures = total_over(sp.Piecewise((0, condition), (1, True), evaluate=False), index)
    return sp.Eq(failures, 0, evaluate=False)
