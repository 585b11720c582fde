"""Markov chains in their stationary state. A fit is conditional on the first value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import is_undefined, substitute
from symfisher.check.declarations.series import require_stationary, require_transitions
from symfisher.check.references.series import OfTransitions, OverPairs, OverPrevious, OverStates
from symfisher.declare import Law, Scope
from symfisher.derive import moments
from symfisher.derive.pullback import Change
from symfisher.derive.series import chains
from symfisher.errors import DataError, DeclarationError, NoClosedFormError, NotRegularError
from symfisher.fit import design
from symfisher.fit.arrays import Array, Values, value_of
from symfisher.fit.data import require_inside
from symfisher.fit.draws import series as draws
from symfisher.fit.draws.base import Generator
from symfisher.fit.draws.scalars import OneVariable
from symfisher.model.claims import Claim
from symfisher.model.fitting.base import Part, Record
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.pairs import within
from symfisher.model.sources.base import HasExpectations, Source
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.model.sources.series.base import SeriesSource, concluded, rows_of
from symfisher.model.sources.versus import Versus, infinite
from symfisher.result import Declaration

_ENTROPY = "entropy rate, that of a step from the stationary state"
_DIVERGENCE = "divergence rate, that of a step from the stationary state of the first chain"


def _require_order_one(versus: Versus) -> None:
    if versus.order != 1:
        raise NoClosedFormError(
            "Rényi's divergence does not add over the steps of a chain: its rate is an eigenvalue "
            "of their product. Ask kl()."
        )


class ByTransitions(SeriesSource, HasExpectations):
    kind = "a chain with a transition matrix"

    def __init__(self, scope: Scope, transitions: sp.ImmutableMatrix) -> None:
        super().__init__(scope)
        self._typed, self._state = transitions, scope.support.variables[-1]
        self._first = int(self._state.lower)
        require_transitions(transitions, scope.domain, self._first)
        self._transitions = chains.with_plain_zeros(transitions, scope.domain)
        chains.lasting_states(self._transitions, self._first)

    @property
    def declaration(self) -> Declaration:
        return (("transition matrix", self._typed),)

    def derive_information(self) -> Claim:
        params, domain = self.scope.params, self.scope.domain
        result = chains.of_transitions(self._transitions, params, domain, self._first)
        return Claim(result, OfTransitions(self._typed, params))

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        states = range(self._first, self._first + self._typed.rows)
        values = [substitute(statistic, {self._state.symbol: sp.Integer(k)}) for k in states]
        if any(map(is_undefined, values)):
            raise NoClosedFormError(
                f"E[{statistic}] does not exist: it has no value in some state."
            )
        return concluded(self._mean(values, scope.domain), "stationary mean", "E")

    def entropy(self) -> Claim:
        values = self._logarithms(self._transitions, -1)
        return concluded(self._mean(values, self.scope.domain), _ENTROPY, "H")

    def divergence(self, versus: Versus) -> Claim:
        _require_order_one(versus)
        scope, second = versus.scope, versus.second(self)
        own, other = self._transitions, substitute(second._transitions, versus.renaming)
        if (own.rows, self._first) != (other.rows, second._first):
            raise DeclarationError("The two chains need the same states.")
        if any(p != 0 and q == 0 for p, q in zip(own, other, strict=True)):
            raise infinite("The first chain takes a step that the second never does.")
        ratios = sp.Matrix(*own.shape, lambda i, j: own[i, j] and own[i, j] / other[i, j])
        return concluded(self._mean(self._logarithms(ratios, 1), scope.domain), _DIVERGENCE, "D")

    def _logarithms(self, table: sp.Matrix, sign: int) -> list[sp.Expr]:
        """From each state, the mean over a step of the logarithm of its entry in the table."""
        rows = zip(self._transitions.tolist(), table.tolist(), strict=True)
        return [
            sp.Add(*(sign * p * sp.log(x) for p, x in zip(*row, strict=True) if p != 0))
            for row in rows
        ]

    def _mean(self, values: list[sp.Basic], domain: Domain) -> Claim:
        result = chains.mean_over_states(self._transitions, values, domain)
        return Claim(result, OverStates(self._typed, tuple(values)))

    def pulled_back(self, scope: Scope, change: Change) -> Source:
        return ByTransitions(scope, substitute(self._typed, change.values))

    def sampler(self, values: Values, n: int) -> Callable[[int, Generator], Array]:
        size = self._transitions.rows
        chances = np.reshape([value_of(x, values) for x in self._transitions], (size, size))
        system = (np.eye(size) - chances + 1).T
        if np.linalg.matrix_rank(system) < size:
            raise DataError("At these values the chain has no one stationary law to start from.")
        shares = np.linalg.solve(system, np.ones(size)).clip(0)
        step = draws.finite_step(chances)
        return lambda count, rng: (
            self._first
            + draws.walks(rng.choice(size, count, p=shares / shares.sum()), step, n, rng)
        )

    def record(self, series: Array, known: Values) -> Record:
        x, size = self._state.symbol, self._transitions.rows
        require_inside(rows_of({x: series.ravel()}, np.ones(series.size)), Domain((self._state,)))
        states, counts = series.astype(int) - self._first, np.zeros((size, size))
        np.add.at(counts, (states[:, :-1], states[:, 1:]), 1)
        for i, j in (pair for pair in np.argwhere(counts) if self._transitions[tuple(pair)] == 0):
            raise DataError(
                f"The data step from state {i + self._first} to state {j + self._first}, which "
                "the chain never does."
            )
        parts = [
            Part(
                one, rows_of({x: np.arange(float(size)) + self._first, **known}, row).take(row > 0)
            )
            for one, row in zip(self._rows, counts, strict=True)
        ]
        return Record(parts, known, self, counts.sum(), counts.sum())

    @cached_property
    def _rows(self) -> list[ScalarRow]:
        """The law of a step from each state."""
        x, scope, found = self._state.symbol, self.scope, []
        for row in self._transitions.tolist():
            cases = [
                (chance, sp.Eq(x, k)) for k, chance in enumerate(row, self._first) if chance != 0
            ]
            density = sp.Piecewise(*cases, (0, True))
            law = Law(density, Domain((self._state,)), scope.params, scope.domain)
            found.append(ScalarRow.of(Declared.of(law)))
        return found


class ByStep(SeriesSource, HasExpectations):
    """The previous value is a known symbol of `step`, and the observation of `stationary`."""

    kind = "a chain with a law for its step"

    def __init__(self, scope: Scope, step: ScalarLaw, stationary: Law) -> None:
        super().__init__(scope)
        self._step, self._stationary = step, stationary

    @staticmethod
    def tested(scope: Scope, of_step: Scope, step: Law, stationary: Law) -> ByStep:
        if stationary.point_masses or step.point_masses:
            raise NoClosedFormError(
                "A chain takes a density or a mass function, but no mixture of the two."
            )
        if stationary.support.variables[0].integer != step.support.variables[0].integer:
            raise DeclarationError("over= and previous= must both be integers, or both be real.")
        for what, law in (("pdf", step), ("stationary", stationary)):
            try:
                check.require_density(law)
            except DeclarationError as error:  # whose advice on normalize= does not apply
                fault = str(error).partition(". ")[0]
                raise DeclarationError(
                    f"{what}= is no law of {law.support.symbols[0]}. {fault}. Check it, and the "
                    "ranges in `over`, `previous` and `params`."
                ) from None
        require_stationary(step, stationary)
        return ByStep(scope, Declared(of_step, step), stationary)

    @property
    def declaration(self) -> Declaration:
        kind = "mass function" if self._stationary.support.variables[0].integer else "density"
        return (f"{kind} of a step", self._step.law.density), (
            f"stationary {kind}",
            self._stationary.density,
        )

    def derive_information(self) -> Claim:
        try:
            return self._information()
        except moments.NoMeanError:
            raise NotRegularError(
                "The information is infinite: that in a step has no finite mean under the "
                "stationary law, so the Cramér-Rao bound does not apply."
            ) from None

    def _information(self) -> Claim:
        """That in a step is averaged, unless it is an open integral for each previous value."""
        step, few = self._step.law, chains.of_few_moves(self._step.law)
        one = self._step.information if few is None else Claim(few, check.information_of(step))
        law, expr = (
            chains.where_finite(one.result, self._stationary),
            one.result.unfolded(one.result.expr),
        )
        if any(total.has(*law.support.symbols) for total in expr.atoms(sp.Integral, sp.Sum)):
            pair = replace(self._pair.law, domain=law.domain)
            return Claim(chains.of_pairs(step, pair), OverPairs(pair, step.density))
        mean = Declared.of(law).expectation(expr, law.domain)
        result = chains.of_step(one.result, self._stationary, mean.result)
        return Claim(result, OverPrevious(law, one.result, one.reference))

    @cached_property
    def _pair(self) -> Declared:
        """The law of two values in a row."""
        first, step = self._stationary, self._step.law
        support = first.support + step.support
        return Declared.of(replace(first, density=first.density * step.density, support=support))

    def mean_of(self, statistic: sp.Basic, scope: Scope) -> Claim:
        x, y = self._pair.law.support.symbols
        if statistic.has(x) and statistic.has(y):
            return self._pair.mean_of(statistic, scope)
        return Declared.of(self._stationary).mean_of(statistic.xreplace({y: x}), scope)

    def entropy(self) -> Claim:
        return concluded(self._pair.mean_of(-self._step.log_likelihood, self.scope), _ENTROPY, "H")

    def divergence(self, versus: Versus) -> Claim:
        _require_order_one(versus)
        own, other, scope = self._step, versus.second(self)._step, versus.scope
        if sp.Tuple(*other.law.support.conditions).has(*other.law.params):
            raise NoClosedFormError(
                "A parameter moves the range of a step, so the divergence may be infinite."
            )
        domain = scope.domain + self._stationary.support
        if needs := within(own.law, versus.second_law(other.law), domain):
            raise NoClosedFormError(f"The divergence is finite only if {needs[0]}. Declare that.")
        ratio = own.log_likelihood - substitute(other.log_likelihood, versus.renaming)
        return concluded(self._pair.mean_of(ratio, scope), _DIVERGENCE, "D")

    def pulled_back(self, scope: Scope, change: Change) -> Source:
        stationary = change.of_law(self._stationary)
        domain = change.domain + stationary.support
        own = replace(scope, domain=domain, support=Domain(scope.support.variables[1:]))
        return ByStep(
            scope, self._step.pulled_back(own, replace(change, domain=domain)), stationary
        )

    def sampler(self, values: Values, n: int) -> Callable[[int, Generator], Array]:
        [x], one = self._stationary.support.variables, self._row
        own = Declared.of(self._stationary)
        start = OneVariable(own.law, own.log_likelihood, rows_of(values, np.ones(1)))

        def after(states: Array) -> OneVariable:
            plan = rows_of(values | {x.symbol: states}, np.ones(len(states)))
            return OneVariable(one.law, one.log_likelihood, plan)

        def drawn(sampler: OneVariable, count: int, rng: Generator) -> Array:
            return sampler.quantiles(rng.random((count, 1)))[:, 0]

        if x.integer:
            step = draws.step_by_state(
                lambda state: partial(drawn, after(np.full(1, state, float)))
            )
        else:
            step = draws.interpolated_step(
                lambda levels: start.quantiles(levels[:, None])[:, 0],
                lambda knots, levels: (
                    after(knots).quantiles(np.outer(levels, np.ones(len(knots)))).T
                ),
            )
        return lambda count, rng: draws.walks(drawn(start, count, rng), step, n, rng)

    def record(self, series: Array, known: Values) -> Record:
        x, y = (symbol.name for symbol in self.scope.support.symbols)
        steps = {x: series[:, :-1].ravel(), y: series[:, 1:].ravel()}
        rows = design.observed_data(self._row.law, steps, known, None, None)
        return Record([Part(self._row, rows)], known, self, len(rows))

    @cached_property
    def _row(self) -> ScalarRow:
        return ScalarRow.of(self._step)
