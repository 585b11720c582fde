"""The moment generating function of a statistic of one observation."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import substituted
from symfisher.algebra.scalar.conditions import narrowed
from symfisher.algebra.scalar.equations import system_solutions
from symfisher.algebra.scalar.normal import with_normal_atoms
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.probe import SAME, probes, value_at
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive import likelihood, moments
from symfisher.derive.exponential import preimage
from symfisher.errors import NoClosedFormError
from symfisher.expect import has_identities
from symfisher.result import Expectation, Result, step


class NoExactRule(Exception):
    """No rule gives this mean exactly."""


@lru_cache(maxsize=64)
def generating_function(
    law: Law, term: sp.Expr, argument: sp.Expr, t: Variable, domain: Domain
) -> Result:
    """E[exp(argument·term)], for an argument that is written in `t`."""
    law = replace(law, domain=domain.extended(t))
    if law.recorded is not None:
        term = term.xreplace({law.support.symbols[0]: law.recorded})
    if law.declared_by != "loglik":
        with suppress(NoClosedFormError):
            found = moments.expectation(law, sp.exp(argument * term))
            if not likelihood.is_open(found.expr):
                return found
    return _by_tilting(law, term, argument)


def _by_tilting(law: Law, term: sp.Expr, argument: sp.Expr) -> Result:
    """The density times the exponential is a constant times the density at other parameters."""
    observations, inside = law.support.symbols, law.domain + law.support
    log_density = with_normal_atoms(likelihood.log_density(law.density, law), inside)
    own, tilt = (
        parts(e, observations, observations) for e in (log_density, with_normal_atoms(term, inside))
    )
    if not has_identities(law) or sp.Tuple(*own).has(*law.params) or set(tilt) - {*own, 1}:
        raise NoExactRule
    moved = {param: sp.Dummy(param.name, **param.assumptions0) for param in law.params}
    shift = sp.Dummy("c", real=True)
    gaps = {
        part: substituted(factor, moved) - factor - shift * tilt.get(part, 0)
        for part, factor in own.items()
    }
    constant = gaps.pop(sp.S.One, sp.S.Zero) if 1 in own else -shift * tilt.get(sp.S.One, 0)
    equations = [gap for gap in gaps.values() if gap != 0]
    if len(equations) != len(moved):
        raise NoExactRule
    unknowns = [law.domain.variable(p).substituted(moved) for p in law.params]
    unknowns = [replace(v, symbol=moved[v.symbol]) for v in unknowns]
    for solution in system_solutions(equations, [*moved.values()], law.domain.extended(*unknowns)):
        values = {param: solution[new] for param, new in moved.items()}
        if all(
            math.isclose(value_at(value, {**point, shift: sp.S.Zero}), point[param], rel_tol=SAME)
            for point in probes(law.domain)
            for param, value in values.items()
        ):
            values = {param: value.xreplace({shift: argument}) for param, value in values.items()}
            valid = preimage(values, law.domain.conditions, law.domain)
            conditions = tuple(c for c in valid.conditions if c not in law.domain.conditions)
            exponent = -substituted(constant, solution).xreplace({shift: argument})
            expr = tidy(sp.exp(exponent), narrowed(law.domain, *conditions))
            rule = "tilting the density only moves its parameters"
            steps = (step(rule, Expectation(sp.exp(argument * term)), expr),)
            return Result(expr, law.domain, conditions, steps=steps)
    raise NoExactRule
