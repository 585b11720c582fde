"""A formula in sample means, which is checked on small samples and compiles to take data."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import sympy as sp

from symfisher import check, present
from symfisher.algebra.matrix.bindings import Bindings, with_sizes
from symfisher.algebra.matrix.conditions import where_defined
from symfisher.algebra.scalar.conditions import where_real
from symfisher.algebra.scalar.implicit import ImplicitRoot
from symfisher.check import Report
from symfisher.check.references.estimators.samples import AtMaximum, SmallSample
from symfisher.compare.agreement import Agreement, compared
from symfisher.declare import Law, Scope
from symfisher.declare.statistics import read_statistic
from symfisher.derive import likelihood
from symfisher.derive.estimators.maximum import ScoreEquations, by_rows
from symfisher.derive.shapes import as_matrix
from symfisher.errors import ArgumentError, NoClosedFormError, NotPortableError, NotRegularError
from symfisher.evaluate.arguments import keyword_for
from symfisher.model.claims import Claim, described
from symfisher.model.estimators.compiled import CompiledStatistic, Fitted
from symfisher.model.formulas.formula import Formula
from symfisher.model.formulas.operands import Operation
from symfisher.model.reading.values import as_array
from symfisher.model.sources.base import Source
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.result import Result


@dataclass(frozen=True)
class AtEstimate:
    """The statistic is `target` at the maximum of this source's likelihood.

    It `is_implicit` if equations are left to be solved numerically. `at_maximum` makes the
    statistic for another target.
    """

    source: Source
    target: Result
    is_implicit: bool
    at_maximum: Callable[..., Statistic]


class Statistic(Formula):
    """A function of the sample. `trial` is the same claim about a few observations."""

    def __init__(
        self,
        result: Result,
        trial: Claim,
        scope: Scope,
        sample: SmallSample,
        size: sp.Expr | None,
        estimate: AtEstimate | None = None,
    ) -> None:
        self._trial, self._scope, self._size, self._sample = trial, scope, size, sample
        self._estimate = estimate
        self._implicit = estimate if estimate and estimate.is_implicit else None
        super().__init__(replace(trial, result=result), scope.own_symbols)

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What the known symbols and the sample must meet."""
        params = self._scope.params
        stated = (c for c in self._result.domain.conditions if not c.has(*params))
        return tuple(map(self._as_declared, (*stated, *self._result.conditions)))

    @property
    def is_closed_form(self) -> bool:
        """False when equations are left to be solved numerically."""
        return self._implicit is None and super().is_closed_form

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """A function of the data and the known symbols, with the sample along the last axis."""
        if backend != "numpy":
            raise ArgumentError(
                f'A function of data has only the backend "numpy", not {backend!r}.'
            )
        scope, implicit, bindings = self._scope, self._implicit, self._claim.bindings
        scope = replace(
            scope, domain=scope.domain.without(list(bindings.values if bindings else ()))
        )
        compiled = (
            Fitted(
                implicit.source,
                replace(self._claim, result=implicit.target).shown,
                scope,
                self._size,
            )
            if implicit
            else CompiledStatistic(self._result, scope, self._size)
        )
        listed = {keyword_for(name): as_array(x).ravel() for name, x in scope.listed.items()}
        return partial(compiled, **listed) if listed else compiled

    def code(self, language: str, name: str | None = None, *, plain: bool = False) -> str:
        """A function of data has no source code."""
        raise NotPortableError(
            "A function of data has no source code. Use compile(), or export its mean() or "
            "variance()."
        )

    def check(self, candidate: Any) -> Agreement:
        """Is this function of sample means the same? It is tried on samples of a few values."""
        if self._implicit is not None or (
            callable(candidate) and not isinstance(candidate, sp.Basic)
        ):
            raise ArgumentError(
                'Only explicit functions of the sample are compared, as in check("1/mean(x)").'
            )
        size, n = self._size or sp.Integer(self._sample.size), sp.Dummy("n", positive=True)
        read = read_statistic(candidate, self._scope, size, n).xreplace({n: size})
        read = (self._claim.bindings or Bindings(keeps_sizes=True)).to_symbols(read)
        mine, theirs = (self._sample.written_out(e) for e in (self._claim.result.expr, read))
        result = replace(self._trial.result, expr=mine)
        return compared(Result(theirs, result.domain), result, present.latex_of, present.inline)

    def subs(self, *arguments: Any, **named: Any) -> Formula:
        """The statistic with values for known symbols."""
        return Formula.subs(self._as_written(), *arguments, **named)

    def diff(self, name: str | sp.Basic) -> Formula:
        """The derivative in a known symbol."""
        return Formula.diff(self._as_written(), name)

    def _as_written(self) -> Statistic:
        """An estimate depends on known symbols through its model too, and not only its target."""
        if self._implicit:
            raise NoClosedFormError(
                "An estimator that is only implicit takes no values and has no derivative. "
                "Call fix() on the model before mle()."
            )
        plain = copy(self)
        plain._estimate = None
        return plain

    def _check(self, thorough: bool) -> Report:
        return (check.thorough if thorough else check.quick)(
            self._trial.result, self._trial.reference
        )

    def _made(self, operation: Operation, operands: list[Formula]) -> Formula:
        """What is made of statistics and known symbols is a statistic."""
        own = [operand for operand in operands if isinstance(operand, Statistic)]
        if any(x._result.written.has(*self._scope.params) for x in operands if x not in own):
            raise ArgumentError(
                "A function of the data is not combined with a formula in the parameters. "
                "For plain SymPy, use sympy.sympify() on both."
            )
        estimate = self._estimate
        if estimate and all(x._estimate and x._estimate.source is estimate.source for x in own):
            targets = {
                id(x): replace(x._claim, result=x._estimate.target) for x in own if x._estimate
            }
            target = operation(*(targets.get(id(x), x._claim) for x in operands)).claim.result
            scope = replace(self._scope, domain=with_sizes(target.domain))
            return estimate.at_maximum(estimate.source, target, scope, self._size)
        if any(x._implicit for x in own):
            raise NoClosedFormError(
                "An estimator that is only implicit is combined with others of its own model alone."
            )
        claim = operation(*(operand._claim for operand in operands)).claim
        scope = replace(self._scope, domain=with_sizes(claim.result.domain))
        sample, bindings = self._sample, claim.bindings
        ends = (x for m in scope.support.matrices for x in (*m.symbol.shape, m.total or 0))
        used = sp.Tuple(*scope.support.conditions, *ends).free_symbols - set(scope.symbols)
        if used := used or sp.Tuple(*scope.params).free_symbols - set(scope.symbols):
            raise ArgumentError(
                f"{min(used, key=str)} belongs to the model, so give it its value with fix()."
            )
        return as_written(claim.result, claim.result.expr, sample, scope, self._size, bindings)


def as_written(
    result: Result,
    rewritten: sp.Basic,
    sample: SmallSample,
    scope: Scope,
    size: sp.Expr | None,
    bindings: Bindings | None = None,
) -> Statistic:
    """The user's statistic, with a check of the form that the derivations start from."""
    expr, typed = map(sample.written_out, (rewritten, result.expr))
    domain = result.domain + sample.domain
    real = where_defined([expr, typed], domain) if bindings else where_real(expr, domain)
    # A power such as (-1)^sum(x) is real for counts.
    is_power_of_a_sign = any(power.base.is_negative for power in result.expr.atoms(sp.Pow))
    if result.expr.has(sp.I) or (sp.false in real and not is_power_of_a_sign):
        raise NoClosedFormError(f"{result.expr} is not real for any sample. Check its signs.")
    trial = Result(expr, domain, () if sp.false in real else real)
    return Statistic(result, Claim(trial, check.value_of(typed), bindings), scope, sample, size)


def at_maximum(
    source: ScalarLaw, target: Result, scope: Scope, size: sp.Expr | None = None
) -> Statistic:
    """A function of the parameters, at their maximum likelihood estimate."""
    if target.expr.has(ImplicitRoot):
        raise NoClosedFormError(
            "This target is the root of an equation, so its estimator has no formula. "
            "Find it with fit(data).delta(target)."
        )
    if scope.index is not None:
        support = _maximum_of(source)[0].support
        scope = replace(scope, domain=scope.domain.without(support.symbols), support=support)
        target = replace(target, domain=scope.domain)
    return _at_maximum(source, described(target, scope), scope, size)


@lru_cache(maxsize=16)
def _maximum_of(source: ScalarLaw) -> tuple[Law, ScoreEquations]:
    try:
        check.require_regular(source.law)
    except NotRegularError as error:
        raise NotRegularError(
            f"The score equation is not the way to this maximum likelihood estimator. {error}"
        ) from None
    law = by_rows(likelihood.normalise(source.law)[0])
    return law, ScoreEquations(law, source.log_likelihood, likelihood.scores_of(law))


def _at_maximum(source: ScalarLaw, target: Result, scope: Scope, size: sp.Expr | None) -> Statistic:
    """The equations that are left must hold at the numerical maximum."""
    law, maximum = _maximum_of(source)
    result, sample = maximum.of(target), SmallSample(law.support)
    zeros = [equation.lhs for d in result.where for equation in d.meanings.values()]
    unhatted = {hat: param for param, hat in maximum.hats.items()}
    claimed = sp.ImmutableMatrix([*as_matrix(result.expr), *(1 + zero for zero in zeros)])
    trial = Result(
        sample.written_out(claimed.xreplace(unhatted)),
        target.domain + sample.domain,
        target.conditions,
    )
    wanted = sp.ImmutableMatrix([*as_matrix(target.expr), *[1] * len(zeros)])
    reference = AtMaximum(law, sample, wanted, maximum.has_rivals)
    estimate = AtEstimate(source, target, bool(zeros), _at_maximum)
    return Statistic(result, Claim(trial, reference), scope, sample, size, estimate)
