"""An estimator, and what can be said of its law."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symfisher import check, present
from symfisher.algebra.scalar.calculus import with_sides_replaced
from symfisher.algebra.scalar.conditions import positive, where_real
from symfisher.algebra.scalar.polynomials import is_rational_in
from symfisher.algebra.scalar.tidy import is_zero, tidy
from symfisher.check.references.estimators.moments import Combined
from symfisher.declare import Scope
from symfisher.derive.estimators.delta import joined
from symfisher.derive.estimators.smoothness import necessary, nonzero
from symfisher.derive.shapes import as_matrix, squeezed
from symfisher.errors import ArgumentError, DeclarationError, NoClosedFormError
from symfisher.model.base import Source, checked
from symfisher.model.bounding import _column as column_of
from symfisher.model.estimator_routes import FirstThatWorks, Route, Sampling
from symfisher.model.estimator_statistic import Statistic, for_notebook, with_caveats
from symfisher.model.formula import Formula
from symfisher.model.origins import Claim
from symfisher.public import Public
from symfisher.result import Alias, Result, step

LARGEST_WRITTEN_OUT = 40


class Estimator(Public):
    """A function of n independent observations. Its results are exact in n, or else marked ≈.

    For a list of estimators the means are columns, and the variance and the bound are matrices.
    """

    def __init__(
        self, statistic: Statistic, route: Route, sampling: Sampling, scope: Scope, size: sp.Expr
    ) -> None:
        self._statistic, self._route, self._sampling = statistic, route, sampling
        self._scope, self._size = scope, size

    @property
    def expr(self) -> sp.Basic:
        """The estimator in sample means, which are calls of `sympy.Function("mean")`."""
        return self._statistic.expr

    def latex(self) -> str:
        return self._statistic.latex()

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """A function that gives the estimate from data, with the sample along the last axis."""
        return self._statistic.compile(backend)

    def __call__(self, data: Any, /, **known: Any) -> Any:
        """The estimate from one sample. Several observed variables are its columns."""
        names = [x.name for x in self._scope.support.symbols]
        columns = [data] if len(names) == 1 else np.atleast_2d(data).T
        if len(columns) != len(names):
            raise ArgumentError(f"The data need one column for each of {', '.join(names)}.")
        return self._compiled(**dict(zip(names, columns, strict=True)), **known)

    @cached_property
    def _compiled(self) -> Callable[..., Any]:
        return self.compile()

    def mean(self) -> Formula:
        """The expectation. An approximate one goes as far as the term in 1/n."""
        return self._formula(self._with_leading_term(self._mean), "mean", "E")

    def bias(self, target: Source = None) -> Formula:
        """The mean less `target`, a function of the parameters that by default is all of them."""
        wanted = self._target(target)
        claim = _combined(lambda mean: mean - wanted, self._mean)
        return self._formula(self._with_leading_term(_about(claim, wanted)), "bias", "b")

    def variance(self) -> Formula:
        """The variance. An approximate one is the leading term for large n."""
        return self._formula(self._route.variance, "variance", "Var")

    def mse(self, target: Source = None) -> Formula:
        """The mean squared error about `target`: the variance plus the squared bias."""
        route, wanted = self._route, self._target(target)

        def error(variance: sp.Matrix, *means: sp.Matrix) -> sp.Matrix:
            gap = sum(means, -wanted)
            return variance + gap * gap.T

        # Beside a linear term's variance, the square of a bias of the order 1/n is negligible.
        consistent = all(
            is_zero(e, self._sampling.domain) for e in route.centre.result.expr - wanted
        )
        shifts = [] if (consistent and route.has_slope) or route.shift is None else [route.shift]
        claim = _combined(error, route.variance, route.centre, *shifts)
        return self._formula(_about(claim, wanted), "mean squared error", "MSE")

    def bound(self) -> Formula:
        """The Cramér-Rao bound for estimators with this one's mean, all parameters unknown."""
        return self._formula(self._bound_for(self._centre(self._route)), "Cramér-Rao bound", "B_n")

    def efficiency(self) -> Formula:
        """The bound over the variance, which is 1 for an efficient estimator."""

        def ratios(bound: sp.Matrix, variance: sp.Matrix) -> sp.Matrix:
            return sp.Matrix([bound[i, i] / variance[i, i] for i in range(bound.rows)])

        route = self._route
        if isinstance(route, FirstThatWorks) and not route.variance.result.exact:
            route = route.approximate  # a leading term is set beside a leading term
        claim = _combined(ratios, self._bound_for(self._centre(route)), route.variance)
        return self._formula(claim, "efficiency", "efficiency")

    @cached_property
    def _mean(self) -> Claim:
        centre, shift = self._route.centre, self._route.shift
        if shift is None:
            return centre
        terms = (Claim(replace(r, expr=_tidied(r)), reference) for r, reference in (centre, shift))
        return _combined(lambda a, b: a + b, *terms)

    def _with_leading_term(self, claim: Claim) -> Claim:
        """Without what the omitted terms can change. 0 would only say that nothing was computed."""
        if (expansion := self._route.cut_short) is None:
            return claim
        n, domain = self._sampling.n, claim.result.valid_domain
        kept = expansion.settled(claim.result.expr)
        needed = [c for entry in tidy(kept, domain) for c in nonzero(entry, domain)]
        if sp.false in needed:
            raise NoClosedFormError(
                f"No rule gives the leading term of this as {n} grows: the terms that the delta "
                "method omits may be as large as those that it keeps. "
                "Pass a Python function of the sample to simulate() instead."
            )
        dropped = claim.result.unfolded(claim.result.expr - kept)
        result, reference = _combined(lambda mean: mean - dropped, claim)
        conditions = (*result.conditions, *needed)
        return Claim(replace(result, expr=kept, conditions=conditions), reference)

    def _centre(self, route: Route) -> Claim:
        """What a bound is for. Without a slope, a power of n can lift the shift above the limit."""
        is_lifted = route.cut_short and route.cut_short.function.has(self._sampling.n)
        if is_lifted and not route.variance.result.exact and not route.has_slope:
            return self._with_leading_term(self._mean)
        return route.centre

    def _bound_for(self, mean: Claim) -> Claim:
        centre, reference = mean
        centre = replace(centre, expr=tidy(centre.expr, centre.valid_domain))
        self._formula(Claim(centre, reference), "mean", "E")  # the bound's reference starts from it
        return self._sampling.bound(centre)

    def _target(self, source: Source) -> sp.ImmutableMatrix:
        scope, count = self._scope, len(as_matrix(self.expr))
        read = scope.params if source is None else source
        wanted = sp.ImmutableMatrix(column_of(scope, read, "target"))
        if wanted.shape != (count, 1):
            raise DeclarationError(
                f"The target needs {count} {'entry' if count == 1 else 'entries'}, as the "
                f'estimator has. Say what it estimates, as in bias("{scope.params[0]}").'
            )
        return wanted

    def _formula(self, claim: Claim, quantity: str, name: str) -> Formula:
        (result, reference), n = claim, self._sampling.n
        conditions = necessary((*result.conditions, *self._defined), self._sampling.domain)
        result = replace(result, domain=self._sampling.domain, conditions=conditions)
        if result.exact or quantity != "mean":  # an expansion stays in its two terms
            result = replace(result, expr=_tidied(result))
        rule = quantity + ("" if result.exact else f", by the expansion for large {n}")
        last = step(rule, sp.Symbol(name), squeezed(result.expr))
        result = self._at_size(replace(result, steps=(*result.steps, last)), quantity)
        if not self._size.is_Symbol:
            reference = check.substituted(reference, {n: self._size})
        about = replace(
            self._statistic._result.about,
            quantity=f"{quantity} of the estimator",
            of=self._statistic._result.expr,
            size=self._size,
        )
        named = [symbol for definition in result.where for symbol in definition.meanings]
        where = result.where if sp.Tuple(result.expr, *result.conditions).has(*named) else ()
        result = replace(result, expr=squeezed(result.expr), where=where)
        return checked(Claim(result, reference), self._scope, about)

    @cached_property
    def _defined(self) -> list[sp.Basic]:
        """The sample must be large enough for a divisor such as n - 1, and each factor real."""
        n, domain = self._sampling.n, self._sampling.domain
        powers = self._statistic._result.expr.atoms(sp.Pow)
        divisors = (p.base for p in powers if p.exp.is_negative and p.base.free_symbols)
        own = [d.xreplace({self._size: n}) for d in divisors if d.free_symbols == {self._size}]
        large = [positive(d if d.xreplace({n: sp.Float(1e9)}) > 0 else -d, domain) for d in own]
        written = self._statistic._result.expr.xreplace(
            {self._size: n} if self._size.is_Symbol else {}
        )
        return [*large, *where_real(sp.Tuple(*as_matrix(written)), domain)]

    def _at_size(self, result: Result, quantity: str) -> Result:
        """The result for the user's own sample size: a name, a number or an expression."""
        n, size, domain = self._sampling.n, self._size, self._scope.domain
        conditions = necessary(
            [with_sides_replaced(c, {n: size}) for c in result.conditions], domain
        )
        if sp.false in conditions:
            needed = " and ".join(present.text_of(c) for c in result.conditions if c.has(n))
            raise NoClosedFormError(
                f"The {quantity} of this estimator is finite only for {needed}, and here {n} is "
                f"{size}. Take a larger sample."
            )
        shown = {n: size} if size.is_Symbol else {}
        steps = tuple(s.substituted(shown) for s in result.steps)
        result = replace(result, domain=domain, conditions=conditions, steps=steps)
        plain = all(is_rational_in(entry, n) for entry in result.expr)
        if size.is_number and size > LARGEST_WRITTEN_OUT and not plain:
            # A power or a gamma function of a large number would be written out in all its digits.
            # Arithmetic on the float keeps only its own precision, and the variance cancels.
            named = Alias(n, sp.Float(size, 20 + 2 * len(str(size))))
            return replace(result, where=(named, *result.where))
        where = (d.substituted({n: size}) if isinstance(d, Alias) else d for d in result.where)
        result = replace(result, expr=result.expr.xreplace({n: size}), where=tuple(where))
        return result if size.is_Symbol else replace(result, expr=_tidied(result))

    def _sympy_(self) -> sp.Basic:
        return self.expr

    def _repr_latex_(self) -> str:
        return self._statistic._repr_latex_()

    def __repr__(self) -> str:
        return repr(self._statistic)


class EfficientEstimator(Estimator):
    """An estimator that attains its bound. So does any linear function of it, and nothing else."""

    @cached_property
    def target(self) -> Formula:
        """The function of the parameters that it estimates."""
        return self.mean()

    def _repr_latex_(self) -> str:
        shown = rf"{self.latex()} \text{{ is efficient for }} {self.target.latex()}"
        return for_notebook(shown, self._statistic, self.target)

    def __repr__(self) -> str:
        entries = (as_matrix(formula.expr) for formula in (self, self.target))
        pairs = (map(present.text_of, pair) for pair in zip(*entries, strict=True))
        shown = "\n".join(" is efficient for ".join(pair) for pair in pairs)
        return with_caveats(shown, self._statistic, self.target)


def _tidied(result: Result) -> sp.ImmutableMatrix:
    """Entries in named parts stay as they are, since multiplying those out helps nobody."""
    matrix = as_matrix(result.expr)
    named = [d.symbol for d in result.where if isinstance(d, Alias)]
    domain = result.valid_domain
    return matrix.applyfunc(lambda e: e if e.has(*named) else tidy(e, domain))


def _about(claim: Claim, target: sp.Matrix) -> Claim:
    """The claim where its target is real."""
    result = claim.result
    if sp.false in (real := where_real(sp.Tuple(*target), result.valid_domain)):
        raise DeclarationError("The target is not real for any parameters at which this holds.")
    return Claim(replace(result, conditions=(*result.conditions, *real)), claim.reference)


def _combined(function: Callable[..., sp.Matrix], *claims: Claim) -> Claim:
    """The same function of some results and of their references."""
    results: Sequence[Result] = [claim.result for claim in claims]
    expr = sp.ImmutableMatrix(function(*(result.expr for result in results)))
    unknowns = [sp.ImmutableMatrix(*r.expr.shape, lambda *_: sp.Dummy()) for r in results]
    parts = tuple(zip(unknowns, (claim.reference for claim in claims), strict=True))
    reference = Combined(sp.ImmutableMatrix(function(*unknowns)), parts)
    return Claim(joined(expr, results[0].domain, *results), reference)
