"""A family of laws, and the questions that can be asked of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
import sympy as sp

from symfisher.check.references.combinators import OrthogonalSlopes
from symfisher.declare import read_law
from symfisher.declare.imaginary import names_of_parts
from symfisher.derive import orthogonality, segments
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.fit.draws.base import generator, whole_number
from symfisher.fit.estimate import Fit
from symfisher.fit.simulation import Simulation
from symfisher.model import changes, declaring, functions, plots, priors, restrictions
from symfisher.model.claims import Claim
from symfisher.model.estimators import finding
from symfisher.model.estimators.asymptotic import AsymptoticNormal
from symfisher.model.estimators.estimator import EfficientEstimator, Estimator
from symfisher.model.experiments.joint import joined
from symfisher.model.experiments.regression import regression
from symfisher.model.fitting import fits
from symfisher.model.formulas.formula import Formula
from symfisher.model.questions.base import valid_coordinates
from symfisher.model.questions.bounds import Bounds
from symfisher.model.questions.designs import Designs
from symfisher.model.questions.divergences import Divergences
from symfisher.model.questions.higher_order import HigherOrder
from symfisher.model.reading.arguments import (
    Input,
    listed,
    parameter,
    read_targets,
    sample_size,
    together,
)
from symfisher.model.reading.values import with_lists
from symfisher.model.simulation import study
from symfisher.model.sources.base import (
    HasCumulant,
    HasExpectations,
    HasLine,
    HasMass,
    HasMoments,
    HasScore,
    Source,
)
from symfisher.model.sources.scalar.base import ScalarSource
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.present import models
from symfisher.public import guarded
from symfisher.result import Quantity


class Model(Designs, Bounds, HigherOrder, Divergences):
    """A family declared by one of its functions, such as its density or its hazard.

    `over` is the observation and its support, `params` are the unknowns in the order of the
    information matrix, and `given` are known symbols. `where` names parts of the function, and
    `normalize=True` derives a missing constant.
    With `index="i in 0..N-1"` the density is that of observation i, it may use known sequences such
    as `given="z[i] > 0"`, and results are totals over the index.

    Where a method takes `coordinates`, "vec" stacks all the columns of a symmetric matrix, and
    "vech" those of its lower triangle.

    >>> Model(pdf="exp(-x/theta)/theta", over="x > 0", params="theta > 0").fisher()
    1/theta**2
    >>> pdf, over = "Product(p[i]^x[i], (i, 0, K - 1))", "x in Counts(1, K)"
    >>> Model(pdf=pdf, over=over, params="p in Simplex(K)").crlb("p[0]")
    (1 - p[0])*p[0]
    """

    def __init__(
        self,
        *,
        pdf: Input = None,
        logpdf: Input = None,
        cdf: Input = None,
        survival: Input = None,
        hazard: Input = None,
        probabilities: Input = None,
        loglik: Input = None,
        over: Input = None,
        params: Input = None,
        given: Input = None,
        index: Input = None,
        where: Mapping[Any, Input] | None = None,
        normalize: bool = False,
    ) -> None:
        law, scope = read_law(
            pdf=pdf,
            logpdf=logpdf,
            cdf=cdf,
            survival=survival,
            hazard=hazard,
            probabilities=probabilities,
            loglik=loglik,
            over=over,
            params=params,
            given=given,
            index=index,
            where=where,
            normalize=normalize,
        )
        self._source = declaring.source_of(law, scope)

    @classmethod
    def from_source(cls, source: Source) -> Self:
        """The model whose answers come from this source."""
        model = object.__new__(cls)
        model._source = source
        return model

    # Symbols

    @property
    def params(self) -> tuple[sp.Basic, ...]:
        """The unknowns, in the order of the information matrix."""
        return tuple(self.symbol(param) for param in self._scope.params)

    def symbol(self, name: str | sp.Basic) -> sp.Basic:
        """The SymPy symbol that results use for this name."""
        symbol = self._scope.symbol(name)
        own = self._scope.own_symbols.get(symbol, symbol)
        return sp.IndexedBase(own) if symbol in self._scope.sequences else own

    # Orthogonality and priors

    def are_orthogonal(self, first: Input, second: Input) -> bool:
        """Whether the information between two parameters, or two lists of them, is zero."""
        scope = self._scope
        rows, columns = (
            [parameter(scope, part) for x in listed(group) for part in names_of_parts(scope, x)]
            for group in (first, second)
        )
        information = self.fisher()
        return all(
            information[row.name, column.name]._is_zero for row in rows for column in columns
        )

    def orthogonal_parameter(self, to: Input) -> Formula:
        """In a model with two parameters, one orthogonal to `to`; any function of it is too."""
        params = self._scope.params
        if len(params) != 2 or any(param.is_Matrix for param in params):
            raise DeclarationError(
                "An orthogonal parameter is found for two scalar parameters, and this model has "
                f"{', '.join(map(str, params))}. Make the others known with fix()."
            )
        kept = params.index(parameter(self._scope, to))
        information = self._source.information_in(self._scope).matrix(sp.S.One, "vec")
        result = orthogonality.orthogonal_parameter(information.result, params, kept)
        reference = OrthogonalSlopes(information.reference, params, kept)
        claim = Claim(result, reference, information.bindings)
        return self._checked(claim, self._scope, Quantity.ORTHOGONAL_PARAMETER, params[kept])

    def jeffreys(self) -> priors.Prior:
        """Jeffreys' prior. It says whether it `is_proper`, and is divided by its mass if found."""
        return priors.jeffreys(self._source)

    # The likelihood and the law

    def score(self) -> Formula:
        """The gradient of the log-density of one observation, or its total over an index.

        If one of several parameters is a vector or a matrix, it is a tuple of gradients.
        """
        claim = self._source.ability(HasScore, "score").score()
        return self._checked(claim, self._scope, Quantity.SCORE, size=sp.S.One)

    def observed_information(self, *, coordinates: str = "vec") -> Formula:
        """Minus the second derivative of the log-density of one observation."""
        source = self._source.ability(HasScore, "observed_information")
        claim = source.observed_information(valid_coordinates(coordinates))
        return self._checked(claim, self._scope, Quantity.OBSERVED_INFORMATION, size=sp.S.One)

    def expect(self, g: Input, *, given: Input = None) -> Formula:
        """The mean of a function of the observation or a list, or the chance of a condition."""
        source, scope = self._source.ability(HasExpectations, "expect"), self._with_given(given, g)
        statistic = source.with_observations(scope).read(g, "g")
        if not isinstance(statistic, sp.Expr):
            statistic = sp.Piecewise((1, statistic), (0, True))
        return self._checked(source.mean_of(statistic, scope), scope, Quantity.MEAN, statistic)

    def mean(self) -> Formula:
        """The mean of the observation, or for a cumulant of the sufficient statistic."""
        claim, observed = self._source.ability(HasMoments, "mean").mean(), self._observation
        quantity = Quantity.MEAN_OF_STATISTIC if observed is None else Quantity.MEAN
        return self._checked(claim, self._scope, quantity, observed)

    def variance(self, *, coordinates: str = "vec") -> Formula:
        """The variance of the observation, or the covariance matrix of its entries."""
        claim = self._source.ability(HasMoments, "variance").covariance(
            valid_coordinates(coordinates)
        )
        quantity = Quantity.COVARIANCE if claim.result.expr.is_Matrix else Quantity.VARIANCE
        return self._checked(claim, self._scope, quantity, self._observation)

    def covariance(self, *, coordinates: str = "vec") -> Formula:
        """The same as `variance`."""
        return self.variance(coordinates=coordinates)

    def moment(self, r: Input, *, given: Input = None) -> Formula:
        """E[x^r]. The order may be a new name, which is an integer unless x is never negative."""
        source, scope, x = functions.one_variable(self._source, "moment", given, r)
        scope, order = functions.read_argument(scope, r, "r", **functions.orders_for(x))
        return self._checked(source.mean_of(x**order, scope), scope, Quantity.MEAN, x**order)

    def mgf(self, t: Input = None, *, given: Input = None) -> Formula:
        """The moment generating function, E[exp(t*x)]. `t` may be a new name, and is by default."""
        source, scope, x = functions.one_variable(self._source, "mgf", given, t)
        scope, t = functions.read_argument(scope, t, "t")
        statistic = sp.exp(t * x)
        return self._checked(source.mean_of(statistic, scope), scope, Quantity.MEAN, statistic)

    def pdf(self) -> Formula:
        """The density on the support, or the chance of a count or of a point mass."""
        return self._function("pdf", Quantity.DENSITY, functions.density)

    def logpdf(self) -> Formula:
        """The logarithm of `pdf`."""
        return self._function("logpdf", Quantity.LOG_DENSITY, functions.density, True)

    def cdf(self) -> Formula:
        """The chance of a value up to x, which stands for a point of the support."""
        return self._function("cdf", Quantity.CDF, functions.cumulative, sp.Le)

    def survival(self) -> Formula:
        """The chance of a value above x."""
        return self._function("survival", Quantity.SURVIVAL, functions.cumulative, sp.Gt)

    def hazard(self) -> Formula:
        """The density at x over the chance of a value of at least x."""
        return self._function("hazard", Quantity.HAZARD, functions.hazard)

    def quantile(self, q: Input = None, *, given: Input = None) -> Formula:
        """The least x at which the cdf reaches `q`, which may be a new name, and is by default."""
        ends = {"lower": sp.S.Zero, "upper": sp.S.One}
        scope, level = functions.read_argument(self._with_given(given, q), q, "q", **ends)
        claim = self._source.in_each_row(
            lambda one, own: functions.quantile(
                functions.scalar_density(one, "quantile"), own, level
            ),
            scope,
        )
        return self._checked(claim, scope, Quantity.QUANTILE, level)

    def normalizing_constant(self) -> Formula:
        """The mass of the density as it was declared, by which `normalize=True` divides."""
        claim = self._source.ability(HasMass, "normalizing_constant").mass()
        return self._checked(claim, self._scope, Quantity.MASS)

    # Exponential families

    def cumulant(self, name: Input = None, *, in_the_mean: bool = False) -> Formula:
        """The cumulant function, in the canonical parameter.

        A family that is declared by its variance calls that parameter `name`, or s, and can also
        give the function's value `in_the_mean`.
        """
        return self._source.ability(HasCumulant, "cumulant").cumulant(name, in_the_mean)

    def inverse_mean(self, name: Input = None) -> Formula:
        """The canonical parameter as a function of the mean: `name`, or m, or m1, m2, ..."""
        return self._source.ability(HasCumulant, "inverse_mean").inverse_mean(name)

    def variance_function(self, name: Input = None, *, coordinates: str = "vec") -> Formula:
        """The covariance of the sufficient statistic as a function of its mean."""
        source = self._source.ability(HasCumulant, "variance_function")
        return source.variance_function(name, valid_coordinates(coordinates))

    def by_mean(self, name: Input = None) -> Model:
        """The same family with its mean as the parameter."""
        return self._holding(self._source.ability(HasCumulant, "by_mean").by_mean(name))

    def mean_times_canonical(self) -> Formula:
        """The inner product of the mean and the canonical parameter, in terms of the latter."""
        return self._source.ability(HasCumulant, "mean_times_canonical").mean_times_canonical()

    # New models from old

    def reparametrize(
        self, mapping: Mapping[Any, Input], params: Input, *, given: Input = None
    ) -> Model:
        """The model in the new `params`. `mapping` writes old parameters in terms of them."""
        return self._holding(changes.reparametrize(self._source, mapping, params, given))

    def fix(self, /, *names: str | sp.Basic, **values: Input) -> Model:
        """The model in which `names` are known symbols, and the keywords take values."""
        return self._holding(changes.fix(self._source, names, values))

    def regression(
        self,
        predictors: Mapping[Any, Input],
        params: Input = None,
        *,
        given: Input = None,
        where: Mapping[Any, Input] | None = None,
    ) -> Model:
        """One observation for each row of a design. `predictors` gives symbols by row.

        The parameters without a predictor are shared, and come before the new `params`. `where`
        names parts of the predictors.

        >>> from symfisher import families
        >>> design = dict(params="b in R(k)", given="X in R(N, k)")
        >>> families.normal().regression({"mu": "X*b"}, **design).crlb("b")
        sigma**2*inv(X.T*X)
        """
        return Model.from_source(regression(self._source, predictors, params, given, where))

    def truncated(self, lower: Input = None, upper: Input = None, *, given: Input = None) -> Model:
        """The model of an observation that is kept only between the limits, which are inclusive.

        A new name in a limit becomes a known symbol, inside the support.
        """
        return self._recording(restrictions.truncated, lower, upper, given)

    def censored(
        self,
        lower: Input = None,
        upper: Input = None,
        *,
        quantile: Input = None,
        given: Input = None,
    ) -> Model:
        """The model in which an observation beyond a limit is recorded as that limit.

        `upper` may be the model of an independent random limit, whose parameters are then known.
        With `quantile`, a large sample is watched until that share fails. Results are per item.
        """
        if quantile is not None and upper is not None:
            raise DeclarationError("Pass quantile= or upper=. For both, call censored() twice.")
        if isinstance(lower, Model):
            raise DeclarationError("Only the upper limit can be random. Pass the model as upper=.")
        if quantile is None and not isinstance(upper, Model):
            return self._recording(restrictions.censored, lower, upper, given)
        if lower is not None:
            return self.censored(lower, given=given).censored(None, upper, quantile=quantile)
        if quantile is None:
            return self._recording(restrictions.at_random, upper._source, given)
        return self._recording(restrictions.at_quantile, quantile, given)

    def grouped(self, cuts: Input, *, given: Input = None) -> Model:
        """The model that records only how many of the rising `cuts` lie below the observation.

        A new name in a cut becomes a known symbol.

        >>> from symfisher import families
        >>> families.normal().fix(sigma=1).grouped(["c"]).fisher().subs(c="mu")
        2/pi
        """
        return self._recording(restrictions.grouped, cuts, given)

    def order_statistics(
        self,
        n: Input = None,
        *,
        first: Input = None,
        ranks: Input = None,
        removals: Input = None,
        given: Input = None,
    ) -> Model:
        """The experiment that records the `first` few of `n` items, or `ranks` counted from 1.

        With `removals`, so many living items are taken out at each failure, and `n` follows.
        One observation of the new model is the whole experiment.

        >>> life = Model(pdf="exp(-x/theta)/theta", over="x > 0", params="theta > 0")
        >>> life.order_statistics(n="n", first="r").crlb()
        theta**2/r
        """
        return self._recording(restrictions.ordered, n, first, ranks, removals, given)

    def segment(
        self, direction: Input, base: Input, param: Input = "theta", *, given: Input = None
    ) -> Model:
        """The submodel in which this model's parameters are `param*direction + base`.

        >>> from symfisher import families, identity, ones
        >>> line = families.wishart("d", "p").segment(ones("d") - identity("d"), identity("d"))
        >>> line.interval()
        Interval.open(-1/(d - 1), 1)
        """
        return self._segment(direction, base, param, given, is_between=False)

    def between(
        self, one: Input, zero: Input, param: Input = "theta", *, given: Input = None
    ) -> Model:
        """The segment that passes through `zero` at 0 and through `one` at 1."""
        return self._segment(one, zero, param, given, is_between=True)

    # Segments

    def interval(self) -> sp.Interval:
        """The valid values of the one parameter. For arrays of floats the ends are numerical."""
        for line in self._source.abilities(HasLine):
            return line.interval()
        self._source.require_parameters()
        theta, *others = self._scope.params
        if others or theta.is_Matrix:
            raise DeclarationError(
                "interval() needs one scalar parameter. Take a segment(), or fix() the others."
            )
        found = segments.interval(self._source.valid_domain, theta)
        return found.xreplace(self._scope.own_symbols)

    def limit(self) -> Formula:
        """The limit of fisher()/d as the size d grows, where that is valid for every d."""
        return self._source.ability(HasLine, "limit").limit()

    def best_weight(self, at: Input = None) -> Formula:
        """The weight whose estimator attains the bound at this value of the parameter."""
        return self._source.ability(HasLine, "best_weight").best_weight(at)

    # Estimators

    def estimator(
        self, expr: Input = None, n: Input = "n", *, given: Input = None, weight: Input = None
    ) -> Estimator:
        """An estimator from `n` observations, written in sample means such as `mean(x^2)`.

        Without `expr`, for a model whose mean is theta*A + B, it is the projection
        <mean(x) - B, weight>/<A, weight>. For scalars the default is the efficient weight, or else
        A. For a matrix it is the inverse of A, or else the best weight at the base.

        >>> model = Model(pdf="lam*exp(-lam*x)", over="x > 0", params="lam > 0")
        >>> model.estimator("1/mean(x)").bias("lam")
        lam/(n - 1)
        """
        scope, size = sample_size(self._scope.with_given(given), n)
        return finding.estimator(self._source, expr, weight, scope, size)

    def efficient_estimator(self, n: Input = "n") -> EfficientEstimator:
        """The estimator that attains its bound. Its `target` is what it estimates."""
        return finding.efficient_estimator(self._source, n)

    def mle(self, target: Input = None, *, given: Input = None) -> Formula:
        """The maximum likelihood estimator of `target`, by default of all the parameters.

        It is written in sample means. What has no closed form is defined in `where`, by equations.
        """
        self._source.require_parameters()
        scope = self._for_targets(given, target)
        return finding.mle(self._source, read_targets(scope, target), scope)

    def asymptotic_distribution(
        self, of: str = "mle", target: Input = None, n: Input = "n", *, given: Input = None
    ) -> AsymptoticNormal:
        """The normal law that the "mle" of `target`, or its "posterior", approaches for large n."""
        scope, size = sample_size(self._for_targets(given, target), n)
        targets = read_targets(scope, target)
        return finding.asymptotic_distribution(self._source, of, targets, scope, size)

    # Data

    def fit(
        self,
        data: Any,
        information: str | None = None,
        weights: Any = None,
        event: Any = None,
        *,
        given: Any = None,
        start: Any = None,
        adjust: str | None = None,
    ) -> Fit:
        """Maximum likelihood, with standard errors from the "observed" or "expected" information.

        `data` is an array, or a mapping or data frame by symbol name. Known symbols are taken from
        it or from `given`; an array varies by row. `weights` counts each row, and `event` is 0
        where it is right-censored; each is an array or a column's name. `start` is optional.

        With `adjust`, the estimate is the root of the score that is adjusted for "mean" or "median"
        bias. The information is then the expected one by default, and otherwise the observed.

        >>> waits = Model(pdf="lam*exp(-lam*x)", over="x > 0", params="lam > 0")
        >>> fit = waits.fit([1.0, 2.0, 4.0, 9.0])
        >>> round(fit.estimate["lam"], 6), round(fit.se["lam"], 6)
        (0.25, 0.125)
        """
        given = with_lists(self._scope, given)
        return fits.fit(self._source, data, information, weights, event, given, start, adjust)

    def sample(self, size: Any = (), at: Any = None, seed: Any = None) -> Any:
        """Random observations, in an array of shape `size`, for the values of symbols in `at`.

        With an index, or arrays in `at`, the result has one more axis, which runs along those.
        """
        return fits.sample(self._source, size, with_lists(self._scope, at), seed)

    def simulate(
        self,
        estimator: Any,
        at: Any,
        n: Any = None,
        repeats: Any = 1000,
        seed: Any = 0,
        *,
        target: Input = None,
        adjust: str | None = None,
    ) -> Simulation:
        """The mean and variance of an estimator over random samples of size `n`, beside its bound.

        `estimator` is "mle", a Python function of a sample, an expression in sample means, or an
        `Estimator`. The bound is for `target`: by default the parameters, or for the last two
        kinds the estimator's own mean. With an index, or arrays in `at`, `n` counts replicates.
        `adjust` makes "mle" the adjusted estimator, as in `fit`.
        """
        repeats = whole_number(repeats, "repeats", 2)
        plan = study(self._source, estimator, with_lists(self._scope, at), n, target, adjust)
        return plan.run(repeats, generator(seed))

    # Plots. Each takes Matplotlib axes as `ax`, and returns them.

    def plot(self, /, *, ax: Any = None, entry: Any = None, **values: Any) -> Any:
        """The information against the parameters; for a segment, across its interval."""
        return self.fisher().plot(ax=ax, entry=entry, **values)

    def plot_likelihood(
        self,
        data: Any,
        param: Input = None,
        *,
        between: tuple[float, float] | None = None,
        ax: Any = None,
        **options: Any,
    ) -> Any:
        """The log-likelihood of the data, with the parabola of the observed information.

        Other parameters than `param` stay at their estimates. `options` are those of `fit`.
        """
        options["given"] = with_lists(self._scope, options.get("given"))
        return plots.likelihood_curve(self._source, data, param, between, ax, options)

    def plot_ellipse(
        self,
        at: dict[str, Any],
        n: Input = 1,
        params: Any = (),
        *,
        levels: Any = (0.68, 0.95),
        ax: Any = None,
    ) -> Any:
        """Where an efficient estimator of two parameters falls, from `n` observations at `at`."""
        return plots.ellipses(
            self._scope, self.crlb(n=n, coordinates="vech"), at, params, levels, ax
        )

    def plot_simulation(
        self, estimator: Any, at: Any, n: Any, *, ax: Any = None, **options: Any
    ) -> Any:
        """An estimator's simulated variance against its bound, for each sample size in `n`.

        `options` are those of `simulate`.
        """
        sizes = np.atleast_1d(n).tolist()
        runs = [self.simulate(estimator, at, size, **options) for size in sizes]
        return plots.variances(self._scope, sizes, runs, ax)

    def code(self, language: str, name: str = "model", *, plain: bool = False) -> str:
        """One source file with the functions `logpdf`, `score` and `fisher`, as `Formula.code`.

        A model that has no `logpdf`, such as a log-likelihood, gives the other two.
        In Octave they are the fields of what the function `name` returns. In C, `name` is the
        prefix of the private functions.
        """
        from symfisher import export  # few calls need it, and it is slow to load

        found = {}
        with suppress(NoClosedFormError, DeclarationError):
            found["logpdf"] = self.logpdf()
        found |= {"score": self.score(), "fisher": self.fisher()}
        results = {k: ((f._quicker or f)._result, f._caveat) for k, f in found.items()}
        return export.model_code(results, language, name, plain)

    def _repr_markdown_(self) -> str:
        return models.as_markdown(self._kind, self._scope, self._declaration)

    def __repr__(self) -> str:
        return models.as_text(self._kind, self._scope, self._declaration)

    @property
    def _kind(self) -> str:
        return "Segment" if self._line or self._source.has(HasLine) else type(self).__name__

    @property
    def _observation(self) -> sp.Basic | None:
        return together(observed) if (observed := self._scope.support.symbols) else None

    def _function(
        self, method: str, quantity: Quantity, derive: Callable[..., Claim], *args: Any
    ) -> Formula:
        scope = next(self._source.abilities(ScalarLaw), self._source).scope
        claim = self._source.in_each_row(
            lambda one, _: derive(functions.scalar_density(one, method), *args), scope
        )
        return self._checked(claim, scope, quantity)

    def _holding(self, source: Source) -> Model:
        """An exponential family stays one while it has its cumulant."""
        return (type(self) if source.has(HasCumulant) else Model).from_source(source)

    def _recording(self, change: Callable[..., Source], *arguments: Any) -> Model:
        """The last argument has the new known symbols."""
        source, given = self._source.with_covariates(arguments[-1])
        changed = source.for_each_row(lambda one: change(one, *arguments[:-1], given))
        return Model.from_source(changed)

    def _segment(
        self, first: Input, base: Input, param: Input, given: Input, is_between: bool
    ) -> Model:
        source, line = changes.segment(self._source, first, base, param, given, is_between)
        segment, (theta,) = Model.from_source(source), source.scope.params
        if isinstance(source, ScalarSource):
            pairs = zip(self._scope.params, line, strict=True)
            places = (sp.Eq(p, theta * step + start, evaluate=False) for p, (step, start) in pairs)
            segment._line = (("along", sp.Tuple(*places)),)
        return segment


@guarded
def joint(*models: Model, n: Input = 1, given: Input = None) -> Model:
    """Independent experiments as one model. `n` counts the observations of each, or of all.

    Parameters and known symbols are matched by name. A new name in `n` is a count, unless `given`
    declares it.

    >>> from symfisher import families
    >>> joint(families.poisson(), families.normal(), n=["m", "n"]).crlb("mu")
    mu*sigma**2/(m*sigma**2 + mu*n)
    """
    n = n.tolist() if isinstance(n, np.ndarray) else n
    sizes = listed(n) * (1 if isinstance(n, list | tuple) else len(models))
    if not models or not all(isinstance(model, Model) for model in models):
        raise DeclarationError("joint() takes models, as in joint(first, second).")
    if len(sizes) != len(models):
        raise DeclarationError(f"n= takes one size, or a list of {len(models)}.")
    return Model.from_source(joined([model._source for model in models], sizes, given))
