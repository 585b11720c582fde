"""A formula in sample means, which is checked on small samples and compiles to take data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import sympy as sp

from symfisher import check, present
from symfisher.algebra.scalar.conditions import where_real
from symfisher.check import Report
from symfisher.check.references.estimators.samples import AtMaximum, Sample
from symfisher.compare.agreement import Agreement, compared
from symfisher.declare import Law, Scope
from symfisher.declare.statistics import read_statistic
from symfisher.derive.estimators.maximum import Maximum
from symfisher.derive.shapes import as_matrix
from symfisher.errors import ArgumentError, NoClosedFormError, NotPortableError
from symfisher.model.estimator_compiled import CompiledStatistic, Fitted
from symfisher.model.formula import Formula
from symfisher.model.origins import Claim
from symfisher.result import Result

if TYPE_CHECKING:
    from symfisher.model.base import ModelBase


@dataclass(frozen=True)
class Implicit:
    """The statistic is `target` at the maximum of this model's likelihood."""

    model: ModelBase
    target: Result


class Statistic(Formula):
    """A function of the sample. `trial` is the same claim about a few observations."""

    def __init__(
        self,
        result: Result,
        trial: Claim,
        scope: Scope,
        sample: Sample,
        size: sp.Expr | None,
        implicit: Implicit | None = None,
    ) -> None:
        self._trial, self._scope, self._size, self._implicit = trial, scope, size, implicit
        self._sample = sample
        super().__init__(result, trial.reference, scope.own_symbols)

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
        if self._implicit is None:
            return CompiledStatistic(self._result, self._scope, self._size)
        return Fitted(self._implicit.model, self._implicit.target, self._scope, self._size)

    def _to_export(self) -> Result:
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
        mine, theirs = (self._sample.written_out(e) for e in (self._result.expr, read))
        result = replace(self._trial.result, expr=mine)
        return compared(Result(theirs, result.domain), result, present.latex_of, present.inline)

    def _check(self, thorough: bool) -> Report:
        return (check.thorough if thorough else check.quick)(*self._trial)


def with_caveats(text: str, *formulas: Formula) -> str:
    """A text that shows these formulas, which says so if a check did not confirm one."""
    return "\n".join([text, *dict.fromkeys(f._caveat for f in formulas if f._caveat)])


def for_notebook(latex: str, *formulas: Formula) -> str:
    caveat = r"\quad \text{(not confirmed)}" * any(formula._caveat for formula in formulas)
    return rf"$\displaystyle {latex}{caveat}$"


def as_written(
    result: Result, rewritten: sp.Basic, law: Law, scope: Scope, size: sp.Expr
) -> Statistic:
    """The user's statistic, with a check of the form that the derivations start from."""
    sample = Sample(law, 3)
    expr, domain = as_matrix(sample.written_out(rewritten)), result.domain + sample.domain
    real = where_real(sp.Tuple(*expr), domain)
    # A power such as (-1)^sum(x) is real for counts.
    is_power_of_a_sign = any(power.base.is_negative for power in result.expr.atoms(sp.Pow))
    if result.expr.has(sp.I) or (sp.false in real and not is_power_of_a_sign):
        raise NoClosedFormError(f"{result.expr} is not real for any sample. Check its signs.")
    trial = Result(expr, domain, () if sp.false in real else real)
    reference = check.value_of(sample.written_out(result.expr))
    return Statistic(result, Claim(trial, reference), scope, sample, size)


def at_maximum(
    model: ModelBase, law: Law, maximum: Maximum, target: Result, scope: Scope, size: sp.Expr | None
) -> Statistic:
    """`target` at the maximum. The equations that are left must hold at the numerical one."""
    result, sample = maximum.of(target), Sample(law)
    zeros = [equation.lhs for d in result.where for equation in d.meanings.values()]
    unhatted = {hat: param for param, hat in maximum.hats.items()}
    claimed = sp.ImmutableMatrix([*as_matrix(result.expr), *(1 + zero for zero in zeros)])
    trial = Result(
        sample.written_out(claimed.xreplace(unhatted)),
        target.domain + sample.domain,
        target.conditions,
    )
    wanted = sp.ImmutableMatrix([*as_matrix(target.expr), *[1] * len(zeros)])
    reference = AtMaximum(sample, wanted, maximum.has_rivals)
    implicit = Implicit(model, target) if zeros else None
    return Statistic(result, Claim(trial, reference), scope, sample, size, implicit)
