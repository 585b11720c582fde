"""The exact mean of a function of one sum S, from the moment generating function M of a term.

E[S^k exp(cS)] is a derivative of M(c)^n. Other powers, and logarithms, come from
S^-a = ∫ t^(a-1) exp(-tS) dt / Γ(a) and its derivatives in a.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.equations import system_solutions
from symfisher.algebra.scalar.normal import with_normal_atoms
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.polynomials import coefficients, degree_of
from symfisher.algebra.scalar.probe import SAME, probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Law
from symfisher.derive import likelihood, moments
from symfisher.derive.estimators.polynomial import HIGHEST_DEGREE, Expect, polynomial_means
from symfisher.derive.exponential import preimage
from symfisher.derive.likelihood import is_open
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import as_matrix
from symfisher.errors import NoClosedFormError
from symfisher.expect import expectations, has_identities
from symfisher.result import Expectation, Result, Step, step

HIGHEST_ORDER = 4


@dataclass(frozen=True)
class OfOneMean:
    """A column of functions of `average`, which is the sample mean of `term`."""

    function: sp.ImmutableMatrix
    average: sp.Symbol
    term: sp.Expr


def of_one_mean(
    function: sp.ImmutableMatrix, terms: Mapping[sp.Symbol, sp.Expr], law: Law, expect: Expect
) -> OfOneMean:
    """The mean is the linear form that stands under a root, a reciprocal or a logarithm."""
    symbols = list(terms)
    singular = [
        node.args[0]
        for node in sp.ordered(function.atoms(sp.Pow, sp.log))
        if degree_of(node, symbols) > HIGHEST_DEGREE and degree_of(node.args[0], symbols) == 1
    ]
    form = singular[0] if singular else symbols[0]
    inside = law.domain + law.support
    term = form.xreplace(terms)
    sign = sign_of(term, inside)
    if sign is None and singular and not law.has_density:
        sign = sign_of(expect(term).expr, law.domain)
    scale = (sign or 1) * tidy(form, law.domain).as_independent(*symbols, as_Add=False)[0]
    if (scale_sign := sign_of(scale, law.domain)) is None:
        raise NoExactRule
    scale *= scale_sign * (sign or 1)
    average = sp.Dummy("m", positive=True) if sign and singular else sp.Dummy("m", real=True)
    first = next(symbol for symbol in symbols if form.has(symbol))
    solved = (average * scale - form.xreplace({first: 0})) / form.diff(first)
    function = function.xreplace({first: solved}).replace(
        lambda node: node.is_Add and degree_of(node, [average, *symbols]) == 1,
        lambda node: tidy(node, law.domain),
    )
    if function.has(*symbols) or (singular and not sign):
        raise NoExactRule
    return OfOneMean(function, average, tidy(term / scale, inside))


@dataclass
class SumRules:
    """Means of functions of one sample mean, with the conditions and the steps that they took."""

    statistic: OfOneMean
    law: Law
    n: sp.Symbol
    expect: Expect
    conditions: list[sp.Basic] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    def means(self, exprs: Sequence[sp.Expr]) -> Result:
        values = [self._mean(expr) for expr in exprs]
        conditions = essential(self.conditions, self.law.domain)
        if sp.false in conditions or sp.Tuple(*values).has(sp.I):
            raise NoExactRule
        steps = tuple(dict.fromkeys(self.steps))
        return Result(sp.ImmutableMatrix(values), self.law.domain, conditions, steps=steps)

    @property
    def _domain(self) -> Domain:
        return narrow(self.law.domain, *(c for c in self.conditions if isinstance(c, sp.Rel)))

    def _mean(self, expr: sp.Expr) -> sp.Expr:
        m, n = self.statistic.average, self.n
        total = sp.Dummy("S", **m.assumptions0)
        domain = self.law.domain.extended(Variable(total, sp.S.Zero if m.is_positive else -sp.oo))

        def is_singular(node: sp.Basic) -> bool:
            is_root = node.is_Pow and not node.exp.is_Integer
            return bool(is_root or isinstance(node, sp.log)) and node.args[0].has(total)

        expr = expr.xreplace({m: total / n})
        expr = expr.replace(is_singular, lambda node: with_normal_atoms(node, domain))
        values = []
        for part, factor in parts(expr, [total]).items():
            constant, power, logs, rate = self._shape(part, total)
            value = self._of_shape(power, logs, rate)
            shown = Expectation(part / constant).xreplace({total: self._sum})
            rule = "from the moment generating function of the sum"
            self.steps += [step(rule, shown, value, self._domain)] if part != 1 else []
            values.append(factor * constant * value)
        return sp.Add(*values)

    @cached_property
    def _sum(self) -> sp.Expr:
        return sp.Function("sum")(self.statistic.term)

    def _shape(self, part: sp.Expr, total: sp.Symbol) -> tuple[sp.Expr, sp.Expr, int, sp.Expr]:
        """(a, r, j, c) for a part that is a S^r log(S)^j exp(cS)."""
        constant, power, logs, rate = sp.S.One, sp.S.Zero, 0, sp.S.Zero
        for factor in sp.Mul.make_args(part):
            base, exponent = factor.as_base_exp()
            line = coefficients(exponent, total) or {}
            if base == total and not exponent.has(total):
                power += exponent
            elif base == sp.log(total) and exponent in range(1, HIGHEST_ORDER + 1):
                logs += int(exponent)
            elif not base.has(total) and line and set(line) <= {0, 1}:
                self.conditions.append(positive(base, self.law.domain))
                constant *= base ** line.get(0, 0)
                rate += line.get(1, 0) * sp.log(base)
            else:
                raise NoExactRule
        return constant, power, logs, rate

    def _of_shape(self, power: sp.Expr, logs: int, rate: sp.Expr) -> sp.Expr:
        if sp.false in self.conditions or (power.is_number and abs(power) > HIGHEST_DEGREE):
            raise NoExactRule
        if not (power.is_Integer and power >= 0 and logs == 0):
            return self._by_integral(power, logs, rate)
        if rate != 0:
            return self._by_derivative(int(power), rate)
        if power == 0:
            return sp.S.One
        m = self.statistic.average
        found = polynomial_means(
            [(self.n * m) ** power], {m: self.statistic.term}, self.n, self.expect
        )
        self.conditions += found.conditions
        return as_matrix(found.expr)[0]

    def _generating(self, argument: sp.Expr, t: Variable) -> Result:
        found = generating_function(self.law, self.statistic.term, argument, t, self._domain)
        shown = sp.Symbol(unused_name("t", (self.law.domain + self.law.support).symbols))
        self.steps.append(found.steps[-1].substituted({t.symbol: shown}))
        return found

    def _by_derivative(self, order: int, rate: sp.Expr) -> sp.Expr:
        side = sign_of(rate, self._domain)
        t = _ON_THE_HALF_LINE if side else Variable(sp.Dummy("t", real=True))
        side = side or 1
        found = self._generating(side * t.symbol, t)
        at = {t.symbol: side * rate}
        self.conditions += carried(found.conditions, at, self._domain)
        return (side**order * (found.expr**self.n).diff(t.symbol, order)).xreplace(at)

    def _by_integral(self, power: sp.Expr, logs: int, rate: sp.Expr) -> sp.Expr:
        if power.is_number:
            order = max(0, int(sp.floor(power)) + 1)
        elif sign_of(power, self._domain) == -1:
            order = 0
        else:
            raise NoExactRule
        if not self.statistic.average.is_positive or order > HIGHEST_ORDER:
            raise NoExactRule
        t = _ON_THE_HALF_LINE.symbol
        found = self._generating(rate - t, _ON_THE_HALF_LINE)
        special = (f for f in found.expr.atoms(sp.Function) if not isinstance(f, sp.exp | sp.log))
        if sp.Tuple(*special, *found.conditions).has(t):
            raise NoExactRule
        self.conditions += found.conditions
        transform = found.expr**self.n
        if order and logs:  # derivatives lose the chance that S = 0, where log(S) has no value
            self._integrals(transform, 0)
        mass, conditions = self._integrals(
            t ** (order - power - 1) * (-1) ** order * transform.diff(t, order), logs
        )
        self.conditions += conditions
        a = sp.Dummy("a", positive=True)
        return (-1) ** logs * sp.Add(
            *(
                sp.binomial(logs, j) * mass[j] * (1 / sp.gamma(a)).diff(a, logs - j)
                for j in range(logs + 1)
            )
        ).xreplace({a: order - power})

    def _integrals(self, kernel: sp.Expr, logs: int) -> tuple[list[sp.Expr], Sequence[sp.Basic]]:
        """Of kernel·log(t)^j over t > 0, for each j up to `logs`."""
        t, domain = _ON_THE_HALF_LINE, self._domain
        kernel = tidy(kernel, domain.extended(t))
        law = Law(kernel, Domain((t,)), self.law.params, domain, normalize=True)
        found = expectations([(sp.log(t.symbol) ** j,) for j in range(1, logs + 1)], law)
        values = [found.mass, *(found.mass * value for value in found.values)]
        # An incomplete beta function arises with a shape that is a pole at each whole n.
        if sp.false in found.conditions or any(is_open(v) or v.has(sp.betainc) for v in values):
            raise NoExactRule
        return values, found.conditions


_ON_THE_HALF_LINE = Variable(sp.Dummy("t", positive=True), sp.S.Zero)


class NoExactRule(Exception):
    """No rule gives this mean exactly."""


@lru_cache(maxsize=64)
def generating_function(
    law: Law, term: sp.Expr, argument: sp.Expr, t: Variable, domain: Domain
) -> Result:
    """Return E[exp(argument·term)], for an argument that is written in `t`."""
    law = replace(law, domain=domain.extended(t))
    if law.recorded is not None:
        term = term.xreplace({law.support.symbols[0]: law.recorded})
    if law.has_density:
        with suppress(NoClosedFormError):
            found = moments.expectation(law, sp.exp(argument * term))
            if not likelihood.is_open(found.expr):
                return found
    return _by_tilting(law, term, argument)


def _by_tilting(law: Law, term: sp.Expr, argument: sp.Expr) -> Result:
    """The density times the exponential is a constant times the density at other parameters."""
    observations, inside = law.support.symbols, law.domain + law.support
    log_density = with_normal_atoms(likelihood.log_density(law.density, law), inside)
    own, tilt = (parts(e, observations) for e in (log_density, with_normal_atoms(term, inside)))
    if not has_identities(law) or sp.Tuple(*own).has(*law.params) or set(tilt) - {*own, 1}:
        raise NoExactRule
    moved = {param: sp.Dummy(param.name, **param.assumptions0) for param in law.params}
    shift = sp.Dummy("c", real=True)
    gaps = {
        part: substitute(factor, moved) - factor - shift * tilt.get(part, 0)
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
            exponent = -substitute(constant, solution).xreplace({shift: argument})
            expr = tidy(sp.exp(exponent), narrow(law.domain, *conditions))
            rule = "tilting the density only moves its parameters"
            steps = (step(rule, Expectation(sp.exp(argument * term)), expr),)
            return Result(expr, law.domain, conditions, steps=steps)
    raise NoExactRule
