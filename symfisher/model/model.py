"""A family of laws, and the questions that can be asked of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, get_args

import sympy as sp

from symfisher import check, present
from symfisher.declare import Scope, read_law, read_scope
from symfisher.declare.records import DeclaredBy
from symfisher.derive import likelihood, segments
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import squeezed
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model import changes
from symfisher.model.base import Source, checked
from symfisher.model.estimation import Estimating
from symfisher.model.formula import Formula
from symfisher.model.indexed import over_index, range_of
from symfisher.model.measuring import Measuring
from symfisher.model.origins import Declared
from symfisher.model.plotting import Plotting
from symfisher.model.restricting import Restricting
from symfisher.present import wording
from symfisher.result import Declaration


class Model(Plotting, Measuring, Restricting, Estimating):
    """A family declared by its density, log-density, distribution function or log-likelihood.

    `over` is the observation and its support, `params` are the unknowns in the order of the
    information matrix, and `given` are known symbols. `normalize=True` derives a missing constant.
    With `index="i in 0..N-1"` the density is that of observation i, it may use known sequences such
    as `given="z[i] > 0"`, and results are totals over the index.

    >>> Model(pdf="exp(-x/theta)/theta", over="x > 0", params="theta > 0").fisher().expr
    theta**(-2)
    """

    def __new__(cls, **declaration: Any) -> Model:
        """Vectors and matrices have a class of their own, which is built on this package."""
        if cls is Model and declaration.get("params") is not None:
            params, given, over = map(declaration.get, ("params", "given", "over"))
            sources = [
                declaration[key] for key in get_args(DeclaredBy) if declaration.get(key) is not None
            ]
            scope = read_scope(params, given, over, sources, declaration.get("index"))
            if (scope.domain + scope.support).matrices:
                from symfisher.matrix import TypedModel

                return object.__new__(TypedModel)
        return object.__new__(cls)

    def __init__(
        self,
        *,
        pdf: Source = None,
        logpdf: Source = None,
        cdf: Source = None,
        loglik: Source = None,
        over: Source = None,
        params: Source,
        given: Source = None,
        index: Source = None,
        normalize: bool = False,
    ) -> None:
        law, self._scope = read_law(
            pdf=pdf,
            logpdf=logpdf,
            cdf=cdf,
            loglik=loglik,
            over=over,
            params=params,
            given=given,
            index=index,
            normalize=normalize,
        )
        check.require_density(law)
        if law.declared_by == "loglik":
            likelihood.require_consistent(law)
        self._origin = over_index(Declared(law), self._scope)

    def score(self) -> Formula:
        """The gradient of the log-density of one observation, or its total over an index."""
        return checked(self._origin.score(), self._scope, self._about("score", size=sp.S.One))

    def observed_information(self) -> Formula:
        """Minus the second derivative of the log-density of one observation."""
        about = self._about("observed information", size=sp.S.One)
        return checked(self._origin.observed_information(), self._scope, about)

    def expect(self, g: Source, *, given: Source = None) -> Formula:
        """The mean of a function of the observation or of a list; of a condition, its chance."""
        scope = self._scope.with_given(given, [g])
        statistic = scope.read(g, "g")
        if isinstance(statistic, sp.MatrixExpr) and not isinstance(statistic, sp.MatrixBase):
            raise DeclarationError(
                f"g is a function or a list of them, so it cannot be {statistic}."
            )
        if not isinstance(statistic, sp.Expr):
            statistic = sp.Piecewise((1, statistic), (0, True))
        return self._mean_of(statistic, scope)

    def mean(self) -> Formula:
        """The mean of the observation; a column if there are several."""
        return self._mean_of(self._observation, self._scope)

    def _mean_of(self, statistic: sp.Basic, scope: Scope) -> Formula:
        claim = self._origin.expectation(statistic, scope.domain)
        return checked(claim, scope, self._about("mean", statistic))

    def variance(self) -> Formula:
        """The variance of the observation; the covariance matrix if there are several."""
        claim = self._origin.covariance(self._observation, self._scope.domain)
        quantity = "covariance" if self._observation.is_Matrix else "variance"
        return checked(claim, self._scope, self._about(quantity, self._observation))

    @property
    def _observation(self) -> sp.Basic:
        return squeezed(sp.Matrix(self._scope.support.symbols))

    def reparametrize(
        self, mapping: Mapping[Any, Source], params: Source, *, given: Source = None
    ) -> Model:
        """The model in new parameters; `mapping` gives the old ones in terms of them."""
        return self._changed(*changes.reparametrized(self._scope, mapping, params, given))

    def fix(self, /, *names: str | sp.Basic, **values: Source) -> Model:
        """The model in which `names` are known symbols, and the keywords take values."""
        return self._changed(*changes.fixed(self._scope, names, values))

    def _changed(self, scope: Scope, change: Change) -> Model:
        return Model._of(scope, self._origin.changed(change))

    def segment(
        self, direction: Source, base: Source, param: Source = "theta", *, given: Source = None
    ) -> Segment:
        """The submodel in which this model's parameters are `param*direction + base`."""
        return self._segment(direction, base, param, given, is_between=False)

    def between(
        self, one: Source, zero: Source, param: Source = "theta", *, given: Source = None
    ) -> Segment:
        """The segment that passes through `zero` at 0 and through `one` at 1."""
        return self._segment(one, zero, param, given, is_between=True)

    def _segment(
        self,
        first: Source,
        base: Source,
        param: Source,
        given: Source,
        is_between: bool,
    ) -> Segment:
        scope, change = changes.along_segment(self._scope, first, base, param, given, is_between)
        segment = Segment._of(scope, self._origin.changed(change))
        segment._line = change.values
        return segment

    def _repr_markdown_(self) -> str:
        def show(expr: sp.Basic) -> str:
            return f"${present.latex_of(expr)}$"

        scope, params = self._scope, ", ".join(map(show, self._scope.params))
        lines = [f"{label}: {show(part)}" for label, part in self._declaration()]
        if scope.support.symbols and lines[0].startswith(("density", "mass")):
            lines.append(f"over {', '.join(wording.limits(scope.support, show, with_real=True))}")
        if limits := wording.limits(scope.domain, show):
            lines.append(f"for {', '.join(limits)}")
        return "\n- ".join([f"**{type(self).__name__}** in {params}\n", *lines])

    def __repr__(self) -> str:
        scope = self._scope
        lines = [
            f"{type(self).__name__} in {', '.join(map(str, scope.params))}",
            *(f"{label} {present.text_of(part)}" for label, part in self._declaration()),
        ]
        for label, domain in (("over", scope.support), ("for", scope.domain)):
            stated = [
                c for c in domain.conditions if c not in getattr(scope.index, "conditions", ())
            ]
            if stated and not (label == "over" and self._origin.law.recorded):
                lines.append(f"{label} {', '.join(map(present.text_of, stated))}")
        if scope.index:
            lines.append(range_of(scope))
        return "\n  ".join(lines)


class Segment(Model):
    """A one-parameter submodel along a straight line in its parent's parameters."""

    _line: dict[sp.Basic, sp.Expr]

    def fisher(self, n: Source = 1, *, given: Source = None, form: str | None = None) -> Formula:
        """The information about the position on the line."""
        if form not in (None, "closed"):
            raise NoClosedFormError(
                f'The form "{form}" belongs to segments of a matrix parameter. Leave form= out.'
            )
        return super().fisher(n, given=given)

    def interval(self) -> sp.Interval:
        """The values of the parameter for which the line stays inside the parent's domain."""
        found = segments.interval(self._scope.domain, self._scope.params[0])
        return found.xreplace(self._scope.own_symbols)

    def _declaration(self) -> Declaration:
        line = sp.Tuple(*(sp.Eq(old, new, evaluate=False) for old, new in self._line.items()))
        return (*super()._declaration(), ("along", line))
