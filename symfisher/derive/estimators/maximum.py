"""The maximum likelihood estimator: the score equations, solved as far as they can be."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import jacobian, substitute
from symfisher.algebra.scalar.equations import solutions, system_solutions
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.normal import with_normal_atoms
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.probe import Point, meets, probes, value_at
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.switches import switches
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare import Law
from symfisher.declare.statistics import mean
from symfisher.derive.estimators.averages import Averages
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import NoClosedFormError, SingularInformationError
from symfisher.result import Result, Step, step

Solution = dict[sp.Symbol, sp.Expr]

_PROBED_SIZE = 3
_FLAT = 1e-7  # a slope counts as 0 below this many roots of the curvature


@dataclass(frozen=True)
class ImplicitEstimates:
    """Estimates that are known only as the solution of as many equations, each `= 0`."""

    unknowns: tuple[sp.Symbol, ...]
    zeros: tuple[sp.Expr, ...]

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        pairs = zip(self.unknowns, self.zeros, strict=True)
        return {unknown: sp.Eq(zero, 0, evaluate=False) for unknown, zero in pairs}


def by_rows(law: Law) -> Law:
    """Count the index and the sequences among the observations, so that means run over them."""
    if law.index is None:
        return law
    along = (law.index.symbol, *law.sequences)
    if any(c.has(*along) and c.has(*law.params) for c in law.domain.conditions):
        raise NoClosedFormError(
            "The domain of the parameters changes from one observation to the next, so the "
            "maximum may lie on its edge. Find the estimate numerically with fit()."
        )
    own, domain = law.domain.split(along)
    used = sp.Tuple(law.density, *law.support.conditions)
    moved = [
        replace(v, upper=sp.oo) if v.symbol == law.index.symbol else v
        for v in own.variables
        if used.has(v.symbol)
    ]
    return replace(law, domain=domain, support=Domain(tuple(moved)) + law.support)


class ScoreEquations:
    """`solution` gives some parameters in sample means and in the rest, which `zeros` settle."""

    def __init__(self, law: Law, log_likelihood: sp.Expr, scores: Sequence[sp.Expr]) -> None:
        _require_smooth(law)
        if law.normalize:
            raise NoClosedFormError(
                "The score equations need the normalising constant, which has no closed form. "
                "Find the estimate numerically with fit()."
            )
        self._law, self._log_likelihood = law, log_likelihood
        self._averages = Averages(law.domain, law.support)
        self._scores = scores
        self._equations = [self._averaged(score) for score in scores]
        self.has_rivals = False
        self.zeros: list[sp.Expr] = []
        self.solution = self._closed() or self._reduced()
        taken = [*law.domain.symbols, *law.support.symbols]
        self.hats = {
            p: sp.Symbol(unused_name(f"{p.name}_hat", taken), **p.assumptions0)
            for p in law.params
            if p not in self.solution
        }

    def of(self, target: Result) -> Result:
        """Return a function of the parameters, at the maximum."""
        averages, matrix = self._averages, as_matrix(target.expr)
        values = substitute(matrix, self.solution).applyfunc(self._shortest)
        stated = [c for c in target.valid_domain.conditions if c.has(*self._law.params)]
        moved = (replace_symbols(c, self.solution) for c in stated)
        conditions = [c for c in moved if not self._is_sure(c)]
        if not self._law.support.conditions:  # squaring may have let in means that cannot occur
            signs = ((m, sign_of(value, self._law.domain)) for m, value in self._expected.items())
            conditions += [(m > 0 if sign > 0 else m < 0) for m, sign in signs if sign]
        conditions = [c for c in dict.fromkeys(conditions) if c is not sp.true]

        def written(expr: sp.Basic) -> sp.Basic:
            if isinstance(expr, sp.Rel):
                return expr.func(*map(written, expr.args), evaluate=False)
            return substitute(averages.written(expr), self.hats)

        equations = ImplicitEstimates(tuple(self.hats.values()), tuple(map(written, self.zeros)))
        steps: list[Step] = [
            step(f"the score for {param} has sample mean 0", written(zero), sp.S.Zero)
            for param, zero in zip(self._law.params, self._shown_equations, strict=True)
        ]
        rule = "solved" + (", taking the root that is a maximum in the domain" * (not self.hats))
        steps += [step(rule, param, written(value)) for param, value in self.solution.items()]
        return replace(
            target,
            expr=written(squeeze(values)),
            conditions=tuple(map(written, conditions)),
            where=(equations,) if self.hats else (),
            steps=(*target.steps, *steps),
        )

    @cached_property
    def _shown_equations(self) -> list[sp.Expr]:
        return [self._averages.tidied(equation) for equation in self._equations]

    def _is_sure(self, condition: sp.Basic) -> bool:
        """A mean of a term that can be 0, such as a count, may be 0 itself."""
        inside = self._law.domain + self._law.support
        terms = self._averages.used_in(condition)
        exempt = any(
            term.has(*terms)
            or (symbol.is_nonzero and not holds(sp.Ne(term, 0, evaluate=False), inside))
            for symbol, term in terms.items()
        )
        if not terms and condition.has(*self.hats):
            return False
        return not exempt and bool(holds(condition, self._averages.domain))

    def _averaged(self, expr: sp.Expr) -> sp.Expr:
        law = self._law
        return self._averages.linear(with_normal_atoms(expr, law.domain + law.support), law.params)

    def _shortest(self, expr: sp.Expr) -> sp.Expr:
        return (
            expr if expr.has(sp.Piecewise) else min(self._averages.tidied(expr), expr, key=length)
        )

    @cached_property
    def _expected(self) -> Solution:
        """With as many means as parameters, the equations say that each equals its expectation."""
        terms = self._averages.used_in(sp.Tuple(*self._equations))
        params = self._law.params
        if len(terms) != len(params) or sp.Tuple(*terms.values()).has(*params):
            return {}
        constants = sp.Matrix(self._equations).xreplace(dict.fromkeys(terms, 0))
        found = solve_linear(jacobian(self._equations, [*terms]), -constants, self._law.domain)
        return {} if found is None else dict(zip(terms, found, strict=True))

    def _closed(self) -> Solution | None:
        averages, params = self._averages, self._law.params
        if sp.Tuple(*averages.terms.values()).has(*params):
            return None
        matched = [symbol - value for symbol, value in self._expected.items()]
        roots = [
            {param: averages.tidied(root[param]) for param in params}
            for root in self._roots(matched or self._equations, params)
        ]
        roots = [root for i, root in enumerate(roots) if root not in roots[:i]]
        roots = [root for root in roots if all(map(self._may_hold, root, root.values()))]
        if len(roots) > 1 or not self._expected:
            roots = [root for root in roots if self._is_ever_a_maximum(root)]
        if len(roots) < 2:
            return self._averages.centred(roots[0]) if roots else None
        height = self._averaged(self._log_likelihood)
        heights = [substitute(height, root) for root in roots]
        if len(roots) > 2 or any(
            not self._is_maximum(root, sample) for root in roots for sample in self._samples
        ):
            return None
        if (lead := averages.tidied(heights[0] - heights[1])) == 0:
            twin = next(p for p in params if roots[0][p] != roots[1][p])
            raise SingularInformationError(
                f"The likelihood has two equal maxima, so {twin} is not identified. "
                f'Declare which is meant, as in "{twin} > 0".'
            )
        self.has_rivals = True
        higher = lead >= 0
        return {p: sp.Piecewise((roots[0][p], higher), (roots[1][p], True)) for p in params}

    def _roots(self, equations: list[sp.Expr], unknowns: Sequence[sp.Basic]) -> Iterator[Solution]:
        """An equation in one unknown goes first, since the domain may then rule out a root."""
        domain = self._averages.domain
        for equation in equations:
            own = [param for param in unknowns if equation.has(param)]
            if len(own) == 1 and (found := solutions(equation, own[0], domain)):
                for root in (root for root in found if self._may_hold(own[0], root)):
                    rest = [substitute(e, {own[0]: root}) for e in equations if e != equation]
                    for others in self._roots(rest, [p for p in unknowns if p != own[0]]):
                        yield {own[0]: root, **others}
                return
        yield from system_solutions(equations, unknowns, domain)

    def _may_hold(self, param: sp.Symbol, value: sp.Expr) -> bool:
        variable, domain = self._law.domain.variable(param), self._averages.domain
        gaps = (value - variable.lower, variable.upper - value)
        return not any(sign_of(g, domain) in (0, -1) for g in gaps if not g.has(sp.oo, -sp.oo))

    @cached_property
    def _curvature(self) -> sp.ImmutableMatrix:
        return jacobian(self._equations, self._law.params)

    @cached_property
    def _samples(self) -> list[Point]:
        """The known symbols and the sample means, for some small samples of several spreads."""
        return [
            {**point, **means}
            for point in probes(self._law.domain, 2)
            for means in self._sample_means(point)
        ]

    def _sample_means(self, point: Point) -> Iterator[Point]:
        support = Domain(tuple(v.substituted(point) for v in self._law.support.variables))
        drawn = probes(support, 4 * _PROBED_SIZE)
        for start in range(0, len(drawn), _PROBED_SIZE):
            for stretch in (1, 7):
                sample = [
                    {**point, **{x: stretch * value for x, value in one.items()}}
                    for one in drawn[start : start + _PROBED_SIZE]
                ]
                if all(meets(support.conditions, one) for one in sample):
                    yield {
                        symbol: sp.Float(sum(value_at(term, x) for x in sample) / len(sample))
                        for symbol, term in self._averages.terms.items()
                    }

    def _is_ever_a_maximum(self, root: Solution) -> bool:
        return any(self._is_maximum(root, sample) for sample in self._samples)

    def _is_maximum(self, root: Solution, sample: Point) -> bool:
        values = {param: value_at(value, sample) for param, value in root.items()}
        if not all(map(math.isfinite, values.values())):
            return False
        point = {**sample, **{param: sp.Float(value) for param, value in values.items()}}
        if not meets(self._law.domain.conditions, point):
            return False
        slopes = np.array([value_at(equation, point) for equation in self._equations])
        curvature = np.array([value_at(entry, point) for entry in self._curvature])
        curvature = curvature.reshape(self._curvature.shape)
        if not np.isfinite(curvature).all() or np.linalg.eigvalsh(curvature).max() >= 0:
            return False
        return bool((abs(slopes) < _FLAT * np.sqrt(-np.diag(curvature))).all())

    def _reduced(self) -> Solution:
        """Solve for one parameter after another, while one has a single root."""
        solution: Solution = {}
        left = dict(zip(self._law.params, self._equations, strict=True))
        while len(left) > 1 and (options := list(self._single_roots(left))):
            param, root = min(options, key=lambda option: length(option[1]))
            del left[param]
            left = {p: self._moved(equation, param, root) for p, equation in left.items()}
            solution = {p: self._moved(value, param, root) for p, value in solution.items()}
            solution[param] = root
        inside = self._law.domain + self._law.support
        for param, equation in left.items():
            if not solution and sp.Tuple(*self._averages.used_in(equation).values()).has(*left):
                score = tidy(self._scores[self._law.params.index(param)], inside)
                equation = mean(score.as_independent(*self._law.support.symbols, as_Add=False)[1])
            self.zeros.append(min(equation, _term_by_term(equation), key=length))
        return solution

    def _single_roots(self, left: Solution) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
        averages = self._averages
        for param, equation in left.items():
            if not sp.Tuple(*averages.used_in(equation).values()).has(param):
                found = solutions(equation, param, averages.domain) or []
                roots = [root for root in found if self._may_hold(param, root)]
                if len(roots) == 1:
                    yield param, averages.tidied(roots[0])

    def _moved(self, expr: sp.Expr, param: sp.Symbol, root: sp.Expr) -> sp.Expr:
        values = {param: root}
        for symbol, term in self._averages.used_in(expr).items():
            values[symbol] = self._averages.of(substitute(term, values))
        return self._averages.tidied(substitute(expr, values))


def _term_by_term(equation: sp.Expr) -> sp.Expr:
    top, bottom = sp.fraction(equation)
    terms = parts(top, list(top.atoms(sp.Dummy)))
    return sp.Add(*(factor * part / bottom for part, factor in terms.items()))


def _require_smooth(law: Law) -> None:
    for switch in switches(law.density, *law.support.symbols):
        if moving := [param for param in law.params if switch.has(param)]:
            raise NoClosedFormError(
                f"The likelihood has a kink in {moving[0]} at each observation, where its maximum "
                f"may lie, so the score equation is not the way to it. Make it known with "
                f'fix("{moving[0]}"), or find the estimate numerically with fit().'
            )
