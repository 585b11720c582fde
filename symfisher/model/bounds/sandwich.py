"""The covariance of the maximum likelihood estimator, when the data follow another model."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import derivative, is_undefined, jacobian, substitute
from symfisher.algebra.scalar.conditions import essential, narrow, positive, where_real
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.implicit import Antiderivative
from symfisher.algebra.scalar.linear import combinations_of, independent_columns
from symfisher.algebra.scalar.sequences import totals_in
from symfisher.algebra.scalar.switches import switches
from symfisher.algebra.scalar.tidy import is_zero, tidy
from symfisher.check.references.misspecified import Sandwich, is_never_found, maxima
from symfisher.declare import Scope
from symfisher.derive import likelihood
from symfisher.derive.indexed import totals
from symfisher.derive.inversion import Inversion
from symfisher.derive.moments import NoMeanError
from symfisher.derive.nearest import Nearest, Solution, no_nearest_law, several_maxima
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import as_matrix, label, renamed, squeeze
from symfisher.errors import (
    NoClosedFormError,
    NotRegularError,
    SingularInformationError,
    SymfisherError,
)
from symfisher.model.claims import Claim, described
from symfisher.model.pairs import OutsideSupportError, paired, within
from symfisher.model.sources.base import Source
from symfisher.model.sources.scalar.law import Declared, ScalarLaw
from symfisher.model.sources.scalar.measures import typed_density
from symfisher.present.wording import is_list_of_changes
from symfisher.result import Alias, Declaration, Expectation, Result, Root, Step, step


class Misspecified:
    """A model beside the truth. Its parameters are `stars`, and `scope` has the other symbols."""

    def __init__(self, model: ScalarLaw, truth: ScalarLaw) -> None:
        own, theirs = model.scope, truth.scope
        both = {s.name for s in theirs.domain.symbols if s not in theirs.params}
        shared = [s for s in own.domain.symbols if s not in own.params and s.name in both]
        pair = paired(theirs, own, recorded=sp.Tuple(*shared))
        taken = [*pair.scope.symbols]
        stars = {
            pair.renaming[p]: renamed(p, unused_name(f"{p.name}_star", taken)) for p in own.params
        }
        self.renaming = {old: stars.get(new, new) for old, new in pair.renaming.items()}
        truth.require_same_cuts(replace_symbols(model.cuts, self.renaming))
        self.stars, self._model, self._truth = tuple(stars.values()), model, truth
        self._domain = replace_symbols(pair.scope.domain, stars)
        self._law = replace(replace_symbols(model.law, self.renaming), domain=self._domain)
        self._logarithm = replace_symbols(model.log_likelihood, self.renaming)
        self._scores = jacobian([self._logarithm], self.stars).T
        self._domain = narrow(self._domain, *self._containment())
        self.scope = replace(pair.scope, domain=self._domain.without(self.stars), params=())
        self._index = pair.scope.index
        self._varying = pair.scope.varying
        self._require_identified()
        self.declaration = declaration_of(truth)
        self._each = self._domain  # that of one observation; a total binds the index
        self._domain = self._domain.without(self._varying[:1])

    def _containment(self) -> tuple[sp.Basic, ...]:
        """A density on the line gives a likelihood to counts and to point masses too."""
        model, truth = self._law, self._truth.law
        if sp.Tuple(*model.support.conditions).has(*self.stars):
            raise NotRegularError(
                "The model's support moves with a parameter, so its maximum likelihood estimator "
                "need not be normal in the limit. Make that parameter known with fix()."
            )
        check.require_regular(self._model.law)
        kinds = {v.symbol: v.integer for v in model.support.variables}
        for v in (v for v in truth.support.variables if kinds[v.symbol] and not v.integer):
            raise OutsideSupportError(
                f"The truth lies outside the model's support: {v.symbol} is continuous in it, and "
                "a count in the model. Declare the model by loglik=, over the real values."
            )
        self._require_scores_at_atoms()
        variables = (replace(v, integer=kinds[v.symbol]) for v in truth.support.variables)
        same = replace(truth, support=replace(truth.support, variables=tuple(variables)))
        try:
            if same.support != truth.support or truth.point_masses:
                same = replace(same, density=truth.on_point_mass(None, truth.density))
                same = replace(same, declared_by="loglik")
            return within(same, model, self._domain)
        except OutsideSupportError as error:
            cause = str(error).replace("The first law", "It").replace("second", "model")
            raise OutsideSupportError(
                f"The truth lies outside the model's support, where the likelihood is 0. {cause}"
            ) from None

    def _require_scores_at_atoms(self) -> None:
        """An end of the model's range may be open, where the truth has mass."""
        truth = self._truth.law
        x, *others = truth.support.symbols
        atoms = [(x, place) for place in truth.point_masses.values() if not others]
        for v in (v for v in truth.support.variables if v.integer):
            atoms += [(v.symbol, end) for end in (v.lower, v.upper) if end.is_finite]
        for x, place in atoms:
            if any(is_undefined(substitute(score, {x: place})) for score in self._scores):
                raise OutsideSupportError(
                    f"The truth lies outside the model's support: it has mass at {x} = {place}, "
                    "where the model has no score."
                )

    def _require_identified(self) -> None:
        scores, support = list(self._scores), self._truth.law.support
        likelihood.require_no_steps([self._logarithm], self.stars)
        with suppress(TooLargeError):
            varying = [*support.symbols, *self._varying]
            found = combinations_of(scores, scores, varying, self._domain + support)
            if any(weights is None or weights[k] != 1 for k, weights in enumerate(found)):
                raise not_identified()

    def _mean(self, statistic: sp.Basic, is_covariance: bool = False) -> Result:
        """Under the truth, and added over any index."""
        truth = self._truth
        if truth.law.recorded is not None:  # both densities are written in the same stretch
            truth = Declared.of(replace(truth.law, recorded=None))
        moment = truth.covariance_of if is_covariance else truth.expectation
        result = moment(statistic, self._each).result
        if likelihood.is_open(result.expr) and not is_covariance:
            pairs = zip(as_matrix(statistic), as_matrix(result.expr), strict=True)
            means = [0 if likelihood.is_open(m) and self._is_odd(g) else m for g, m in pairs]
            result = replace(result, expr=squeeze(sp.Matrix(*as_matrix(statistic).shape, means)))
        if self._index is None:
            return result
        entries = as_matrix(result.expr).applyfunc(
            lambda x: sp.expand(x) if x.is_polynomial(*self._varying) else x
        )
        result = totals.total(
            replace(result, expr=squeeze(entries)), self._index, self._varying[1:]
        )
        return replace(result, expr=result.unfolded(result.expr), where=())

    @cached_property
    def _guesses(self) -> list[sp.Expr]:
        own = (s for s in self._truth.scope.domain.symbols if s not in self._varying)
        return [*(s for s in own if not s.is_integer), sp.S.Zero, sp.S.One]

    @cached_property
    def _centre(self) -> sp.Expr | None:
        """The point about which the truth is symmetric, if one is found."""
        law = self._truth.law
        x, *others = law.support.variables
        if others or x.integer or x.lower.is_infinite != x.upper.is_infinite or not law.has_density:
            return None
        centres = self._guesses if x.lower.is_infinite else [(x.lower + x.upper) / 2]
        return next((c for c in centres if self._has_parity(law.density, c, 1)), None)

    def _has_parity(self, expr: sp.Expr, centre: sp.Expr, sign: int) -> bool:
        x, u = self._truth.law.support.symbols[0], sp.Dummy(real=True)
        above, below = (substitute(expr, {x: centre + side * u}) for side in (1, -1))
        return is_zero(above - sign * below, self._domain.extended(Variable(u)))

    def _is_odd(self, statistic: sp.Expr) -> bool:
        return self._centre is not None and self._has_parity(statistic, self._centre, -1)

    @cached_property
    def _equations(self) -> Result:
        try:
            return self._mean(squeeze(self._scores))
        except NoMeanError:
            raise no_nearest_law("under the truth the score has no mean") from None

    def _mean_score(self, param: sp.Basic, values: Solution) -> sp.Expr:
        score = substitute(self._scores[self.stars.index(param)], values)
        with suppress(SymfisherError):
            return sp.nan if is_undefined(score) else self._mean(score).expr
        return sp.nan

    def _nearest(self) -> Nearest:
        theirs = {s.name: s for s in self._truth.scope.domain.symbols if s not in self._varying}
        names = zip(self.stars, self._model.scope.params, strict=True)
        namesakes = {star: theirs[p.name] for star, p in names if p.name in theirs}
        guesses = [*self._guesses, *filter(None, [self._centre])]
        equations = dict(zip(self.stars, as_matrix(self._equations.expr), strict=True))
        domain = narrow(self._domain, *self._equations.conditions)
        nearest = Nearest(equations, domain, self._mean_score, namesakes, guesses)
        for param, equation, inside in nearest.unproved:
            if not equation.has(*(star for star in self.stars if star != param)):
                self._require_one_maximum(param, equation, inside)
        return nearest

    def _require_one_maximum(self, param: sp.Basic, equation: sp.Expr, domain: Domain) -> None:
        """An open mean score is judged by two observations, and by the modes of the truth."""
        if not likelihood.is_open(equation):
            if peaks := maxima(equation, param, domain):
                raise several_maxima(f"as near {param} =", [f"{x:.2g}" for x in peaks[:3]])
            return
        law = self._truth.law
        x, *others = law.support.variables
        if others or self._index or not law.has_density:
            return
        twin = replace(x, symbol=sp.Dummy(real=True))
        score, inside = self._scores[self.stars.index(param)], domain.extended(x, twin)
        both = score + score.xreplace({x.symbol: twin.symbol})
        if maxima(both, param, inside) and maxima(
            derivative(law.density, x.symbol) / law.density, x.symbol, inside
        ):
            raise NoClosedFormError(
                f"The mean log-likelihood may have a maximum in {param} for each of the truth's "
                "several modes. Give the truth values at which it has one mode."
            )

    def _at(self, result: Result, values: Solution) -> Result:
        expr = substitute(result.expr, values)
        sums = totals_in(expr, self._index) if self._index else []
        if self._index and any(totals_in(total.function, self._index) for total in sums):
            raise _inside_sums()
        conditions = carried(result.conditions, values, self._domain)
        return replace(result, expr=tidy(expr, self._domain), conditions=conditions)

    def _moments(self, solution: Solution) -> tuple[Result, Result]:
        """Minus the slope of the mean score, and the covariance of the score."""
        first = {p: x for p, x in solution.items() if not x.has(sp.Sum, sp.Integral)}
        scores = substitute(self._scores, first)
        try:
            means = self._equations.expr
            if self._index or not (len(first) == len(scores) or likelihood.is_open(means)):
                spread = self._mean(squeeze(scores), is_covariance=True)
            else:
                spread = self._mean(squeeze(scores * scores.T))
            has_kink = any(x.has(*self.stars) for x in switches(self._logarithm))
            if has_kink or not likelihood.is_open(means):
                if any(switches(x, *self.stars) for x in means.atoms(sp.Integral, sp.Sum)):
                    raise NoClosedFormError(
                        "The likelihood has a kink, and the slope of its mean score was not found."
                    )
                bend = replace(self._equations, steps=())
                bend = replace(bend, expr=squeeze(-jacobian(as_matrix(means), self.stars)))
            else:
                bend = self._mean(squeeze(substitute(-jacobian(self._scores, self.stars), first)))
        except NoMeanError:
            raise NotRegularError(
                "Under the truth the score has no finite variance or no finite slope, so the "
                "estimator is not normal in the limit, and there is no sandwich covariance."
            ) from None
        return self._at(bend, solution), self._at(spread, solution)

    def _root(self, nearest: Nearest, limits: Sequence[sp.Basic]) -> tuple[Root, ...]:
        """The parameters that are left minimise a divergence, in which the others follow them."""
        if not (left := list(nearest.left)):
            return ()
        if self._index:
            raise _inside_sums()
        whole = narrow(self._domain.without(list(nearest.solution)), *limits)
        unknowns = whole.split(left)[0]
        if left[1:]:
            terms = sp.expand_mul(self._logarithm, deep=False).as_independent(
                *self.stars, as_Add=True
            )
            potential = self._at(self._mean(-terms[1]), nearest.solution).expr
        else:
            potential = Antiderivative(tidy(-nearest.left[left[0]], whole), left[0])
        return (Root(unknowns, potential, (sp.S.Zero,) * len(left)),)

    def claim(self, scope: Scope, size: sp.Expr) -> Claim:
        """`scope` also has the sample size."""
        nearest = self._nearest()
        solution, domain = nearest.solution, self._domain
        stated = [c for c in domain.conditions if c.has(*solution)] if solution else []
        limits = carried([*stated, *self._equations.conditions], solution, domain)
        limits += where_real(sp.Tuple(*solution.values()), domain)
        if sp.false in (limits := essential(limits, domain)):
            raise no_nearest_law("the mean score vanishes only outside the parameter space")
        roots = self._root(nearest, limits)
        limits = tuple(c for c in limits if not (roots and c.has(*nearest.left)))
        values = sp.ImmutableMatrix([solution.get(star, star) for star in self.stars])
        where = described(Result(values, scope.domain, limits, roots), scope)
        if is_never_found(where):
            raise no_nearest_law("for no value that was tried has the mean score a root")
        bend, spread = self._moments(solution)
        conditions = essential((*limits, *bend.conditions, *spread.conditions), domain)
        rests_on_root = roots and any(c.has(*nearest.left) for c in conditions)
        if sp.false in conditions or (
            rests_on_root and is_never_found(replace(where, conditions=conditions))
        ):
            raise NotRegularError("At the nearest parameters the score has no finite variance.")
        domain, curvature = narrow(domain, *conditions), as_matrix(bend.expr)
        # A symmetry shows only that the slope is 0, which it may be at a minimum too.
        guessed = (curvature[k, k] for k, p in enumerate(self.stars) if p in nearest.guessed)
        conditions += essential((positive(x, domain) for x in guessed if not self._index), domain)
        expr, aliases = _sandwich(
            curvature, as_matrix(spread.expr), domain, self._model.scope.params
        )
        expr = squeeze(expr.applyfunc(lambda entry: entry / size))
        steps = self._steps(nearest, bend, spread, expr, size)
        result = Result(expr, scope.domain, conditions, (*roots, *aliases), steps, exact=False)
        model = replace(self._law, density=typed_density(self._model).xreplace(self.renaming))
        truth = replace(self._truth.law, recorded=None, sequences=self._varying[1:])
        return Claim(result, check.scaled(Sandwich(truth, model, where), 1 / size))

    def _steps(
        self, nearest: Nearest, bend: Result, spread: Result, expr: sp.Basic, size: sp.Expr
    ) -> tuple[Step, ...]:
        ell, inside = likelihood.LOG_DENSITY, self._domain + self._truth.law.support
        slopes = [sp.Derivative(ell, star) for star in self.stars]
        means = zip(slopes, as_matrix(self._equations.expr), strict=True)
        a, k, axes = label("A", expr), label("K", expr), self._model.scope.params
        rule = "mean score under the truth" + ", added over the index" * bool(self._index)
        return (
            step("log-likelihood of the model", ell, self._logarithm, inside),
            *(step("score", *pair, inside) for pair in zip(slopes, self._scores, strict=True)),
            *(step(rule, Expectation(slope), mean) for slope, mean in means),
            *(step("nearest parameters, at which that is 0", *x) for x in nearest.solution.items()),
            step("minus the slope of the mean score there", sp.Symbol("A"), bend.expr, axes=axes),
            step("covariance of the score there", sp.Symbol("K"), spread.expr, axes=axes),
            step("sandwich", sp.Symbol("V"), expr, via=a**-1 * k * a**-1 / size, axes=axes),
        )


def declaration_of(truth: Source) -> Declaration:
    return tuple(
        (name if is_list_of_changes(part) else f"true {name}", part)
        for name, part in truth.declaration
    )


def _sandwich(
    curvature: sp.Matrix, spread: sp.Matrix, domain: Domain, params: Sequence[sp.Basic]
) -> tuple[sp.Matrix, list[Alias]]:
    if len(independent_columns(curvature, domain)) < curvature.rows:
        raise not_identified()
    inversion = Inversion(domain, ())
    return inversion.between(curvature, spread, params), inversion.aliases


def not_identified() -> Exception:
    return SingularInformationError(
        "The nearest parameters are not identified, as some change of them leaves the mean "
        "log-likelihood as it is. Make one known with fix()."
    )


def _inside_sums() -> Exception:
    return NoClosedFormError(
        "The nearest parameters stand inside sums over the index, and were not found in closed "
        "form. That takes a model that is linear in them, or a truth with the same mean, written "
        "in parameters of the same names."
    )
