"""A derived formula as plain data: what a derivation hands to the checker and the printers."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import count
from typing import Any, Protocol

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import numbered_names, unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import substitute
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.implicit import Antiderivative, ImplicitRoot
from symfisher.algebra.scalar.supremum import Supremum
from symfisher.algebra.scalar.tidy import tidy
from symfisher.algebra.scalar.zero_terms import with_zero_terms

_MOST_UNFOLDED = 200_000


@dataclass(frozen=True)
class Step:
    """One line of a derivation: the rule that was used, and the equation that it gave.

    `via` is equal to both sides and stands between them. The equation holds where all of `case`
    does. `axes` label the rows of a matrix, and `then` are the steps that rest on a substitution.
    With `untidy_over`, the right side is still to be tidied, which waits until someone reads it.
    """

    rule: str
    equation: sp.Basic
    untidy_over: Domain | None = field(default=None, repr=False, compare=False)
    via: sp.Basic | None = None
    case: tuple[sp.Basic, ...] = ()
    axes: tuple[sp.Basic, ...] = ()
    then: tuple[Step, ...] = ()

    def mapped(self, change: Callable[[Step], Step]) -> Step:
        """With the change made to this step and to those that rest on it."""
        return change(replace(self, then=tuple(map(change, self.then))))

    def substituted(self, values: Mapping[sp.Basic, sp.Basic]) -> Step:
        return replace(
            self,
            equation=replace_symbols(self.equation, values),
            via=None if self.via is None else self.via.xreplace(values),
            case=tuple(replace_symbols(condition, values) for condition in self.case),
            axes=tuple(axis.xreplace(values) for axis in self.axes),
            then=tuple(later.substituted(values) for later in self.then),
        )

    def with_left(self, sides: Mapping[sp.Basic, sp.Basic]) -> Step:
        """With another left side, if `sides` has one for the present one."""
        if not isinstance(self.equation, sp.Eq) or self.equation.lhs not in sides:
            return self
        left, right = self.equation.args
        return replace(self, equation=sp.Eq(sides[left], right, evaluate=False))

    def __getstate__(self) -> dict[str, Any]:
        """Relations go in parts, since SymPy would try to decide them again, at any cost."""
        relations = (self.equation, *self.case)
        parts = [(r.func, *r.args) if isinstance(r, sp.Rel) else r for r in relations]
        return {**vars(self), "equation": parts[0], "case": parts[1:]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        parts = (state["equation"], *state["case"])
        found = [p[0](*p[1:], evaluate=False) if isinstance(p, tuple) else p for p in parts]
        vars(self).update(state, equation=found[0], case=tuple(found[1:]))

    def __str__(self) -> str:
        if isinstance(self.equation, sp.Eq):
            return f"{self.rule}: {self.equation.lhs} = {self.equation.rhs}"
        return f"{self.rule}: {self.equation}"


def step(
    rule: str, left: sp.Basic, right: sp.Basic, untidy_over: Domain | None = None, **more: Any
) -> Step:
    return Step(rule, sp.Eq(left, right, evaluate=False), untidy_over, **more)


def superseded(steps: Sequence[Step], label: sp.Symbol) -> tuple[tuple[Step, ...], sp.Symbol]:
    """The steps with a number on this label, which is about to get a new meaning."""
    used = {s.equation.args[0] for s in steps}
    old = next(found for n in count() if (found := sp.Symbol(f"{label}_{n}")) not in used)

    def relabelled(s: Step) -> Step:
        if s.via is None:
            return s.with_left({label: old})
        named = (m for m in sp.Tuple(s.via).atoms(sp.MatrixSymbol) if m.name == label.name)
        names = {label: old, **{m: sp.MatrixSymbol(old.name, *m.shape) for m in named}}
        return replace(s.with_left(names), via=s.via.xreplace(names))

    return tuple(map(relabelled, steps)), old


class Expectation(sp.Function):
    """E[g], as it stands on the left of a step. It is never evaluated."""


class Variance(sp.Function):
    """The same for Var[g]."""


class Definition(Protocol):
    """The meaning of auxiliary symbols in a formula."""

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        """Each symbol that is defined, with its expression or the equation that it solves."""


@dataclass(frozen=True)
class Alias:
    """A name for a subexpression."""

    symbol: sp.Basic
    expr: sp.Basic

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        return {self.symbol: self.expr}

    def substituted(self, values: Mapping[sp.Basic, sp.Basic]) -> Alias:
        sizes = {s: x for s, x in values.items() if s.is_integer and self.symbol.is_Matrix}
        return type(self)(self.symbol.xreplace(sizes), substitute(self.expr, values))


@dataclass(frozen=True)
class Root:
    """The point of `unknowns` where the gradient of the convex `potential` equals `targets`.

    A potential in vectors and matrices comes with its `gradients`, which SymPy cannot take.
    One that is a Supremum has no targets, and is itself the value of the one unknown.
    """

    unknowns: Domain
    potential: sp.Expr
    targets: tuple[sp.Expr, ...]
    gradients: tuple[sp.Expr, ...] = ()

    @property
    def is_of_count(self) -> bool:
        """If so, it is the least integer at which the gradient reaches the target."""
        return any(unknown.integer for unknown in self.unknowns.variables)

    @staticmethod
    def of(
        order: Sequence[sp.Basic], unknowns: Domain, potential: sp.Expr, *sides: Sequence[sp.Expr]
    ) -> Root:
        """Take the targets and the gradients in this order, which need not be the domain's."""
        places = [order.index(symbol) for symbol in unknowns.symbols]
        return Root(unknowns, potential, *(tuple(side[k] for k in places) for side in sides))

    @property
    def meanings(self) -> dict[sp.Basic, sp.Basic]:
        symbols = self.unknowns.symbols
        if isinstance(self.potential, Supremum):
            return {symbols[0]: self.potential}
        slopes = self.gradients or [tidy(self.potential.diff(s), self.unknowns) for s in symbols]
        sides = zip(symbols, slopes, self.targets, strict=True)
        compare = sp.Ge if self.is_of_count else sp.Eq
        return {symbol: compare(left, right, evaluate=False) for symbol, left, right in sides}

    def substituted(self, values: Mapping[sp.Basic, sp.Basic]) -> Root:
        if isinstance(self.potential, Supremum):  # its step keeps apart from the new symbols
            step, new = self.potential.args[1], sp.Tuple(*values.values()).free_symbols
            name = unused_name(step.name, {*new, *self.potential.free_symbols})
            values = {**values, step: sp.Symbol(name, **step.assumptions0)}
        return Root(
            replace_symbols(self.unknowns, values),
            substitute(self.potential, values),
            tuple(substitute(target, values) for target in self.targets),
            replace_symbols(self.gradients, values),
        )


class Label(StrEnum):
    """The labels of a declaration that change how it is shown. Any other label is plain text."""

    DENSITY = "density"
    MASS_FUNCTION = "mass function"
    DENSITY_KERNEL = "density proportional to"
    MASS_KERNEL = "mass function proportional to"
    LOG_DENSITY = "log-density"
    RECORDED = "recorded value"
    QUANTILE = "share of failures that ends the test"
    INTENSITY = "intensity"
    NOISE_DENSITY = "spectral density of the white noise"


Declaration = tuple[tuple[str, sp.Basic], ...]


Axes = tuple[sp.Basic, ...]


class Quantity(StrEnum):
    """What a result can be. Each value is its name in prose."""

    FORMULA = "formula"
    INFORMATION = "expected information"
    OBSERVED_INFORMATION = "observed information"
    EFFICIENT_INFORMATION = "efficient information"
    INFORMATION_PER_DIMENSION = "limit of the information per dimension"
    BOUND = "Cramér-Rao bound"
    BAYESIAN_BOUND = "van Trees bound"
    CHAPMAN_ROBBINS_BOUND = "Chapman-Robbins bound"
    SANDWICH = "sandwich covariance"
    SCORE = "score"
    DENSITY = "density"
    LOG_DENSITY = "log-density"
    CDF = "distribution function"
    SURVIVAL = "survival function"
    HAZARD = "hazard"
    QUANTILE = "quantile"
    MEAN = "mean"
    MEAN_OF_STATISTIC = "mean of the sufficient statistic"
    VARIANCE = "variance"
    COVARIANCE = "covariance"
    ENTROPY = "entropy"
    DIVERGENCE = "Kullback-Leibler divergence"
    RENYI = "Rényi divergence"
    DISTANCE = "Fisher-Rao distance"
    PRIOR = "Jeffreys prior"
    MASS = "normalising constant"
    ORTHOGONAL_PARAMETER = "orthogonal parameter"
    CUMULANT = "cumulant function"
    CUMULANT_AT_THE_MEAN = "cumulant function at the mean"
    CANONICAL_PARAMETER = "canonical parameter"
    VARIANCE_FUNCTION = "variance function"
    PAIRING = "inner product of the mean and the canonical parameter"
    INTERVAL = "interval"
    BEST_WEIGHT = "best weight"
    ESTIMATOR = "estimator"
    MLE = "maximum likelihood estimator"
    POSTERIOR = "posterior"
    BIAS = "bias"
    JOINT_CUMULANT = "joint cumulant"
    MEAN_ADJUSTED = "mean-adjusted score"
    MEDIAN_ADJUSTED = "median-adjusted score"
    BARTLETT = "Bartlett correction"
    CONNECTION = "Christoffel symbols"
    CURVATURE = "scalar curvature"
    STATISTICAL_CURVATURE = "statistical curvature"
    MSE = "mean squared error"
    EFFICIENCY = "efficiency"

    @property
    def is_moment(self) -> bool:
        return self in (Quantity.MEAN, Quantity.VARIANCE, Quantity.COVARIANCE)

    @property
    def is_square(self) -> bool:
        """Whether it is an information or a covariance, so that even a scalar has two axes."""
        informations = (Quantity.INFORMATION, Quantity.EFFICIENT_INFORMATION)
        others = (Quantity.VARIANCE_FUNCTION, Quantity.BAYESIAN_BOUND, Quantity.SANDWICH)
        return self in (*informations, *others) or self.power_of_size == -1

    @property
    def is_shortened(self) -> bool:
        """Whether a shorter form is sought when it is first read."""
        of_higher_order = (Quantity.JOINT_CUMULANT, Quantity.BARTLETT, Quantity.CONNECTION)
        curvatures = (Quantity.CURVATURE, Quantity.STATISTICAL_CURVATURE)
        return self.is_square or self in (Quantity.BIAS, *of_higher_order, *curvatures)

    @property
    def power_of_size(self) -> int:
        """How it grows with the number of observations."""
        return -1 if self in (Quantity.BOUND, Quantity.VARIANCE, Quantity.COVARIANCE) else 1


@dataclass(frozen=True)
class About:
    """What a result is. `of` is the statistic or target, and `size` the number of observations.

    `declaration` is the model, in labelled parts such as ("density", f), and `support` holds its
    observations. `stacking` is "vec" or "vech" where rows belong to the entries of matrices.
    A property of an estimator has that as its `subject`. `labels` are those of the rows and of the
    columns, for a formula that was made from others.
    """

    quantity: Quantity = Quantity.FORMULA
    of: sp.Basic | None = None
    size: sp.Expr | None = None
    declaration: Declaration = ()
    support: Domain = field(default_factory=Domain)
    params: tuple[sp.Basic, ...] = ()
    known: tuple[sp.Basic, ...] = ()
    stacking: str = ""
    subject: Quantity | None = None
    is_part: bool = False
    labels: tuple[Axes, Axes] | None = None
    is_rate: bool = False  # the observations form a series
    unit: str = "observation"  # what `size` counts

    @property
    def title(self) -> str:
        whole = f"{self.quantity} of the {self.subject}" if self.subject else str(self.quantity)
        return f"part of the {whole}" if self.is_part else whole

    @property
    def axes(self) -> Axes:
        """What the rows, and the columns of a square result, belong to."""
        if self.labels is not None:
            rows, columns = self.labels
            return rows if columns in (rows, ()) else ()
        return self.params if self.of is None else self.targets

    @property
    def targets(self) -> Axes:
        if self.of is None:
            return ()
        return tuple(self.of) if isinstance(self.of, sp.MatrixBase | sp.Tuple) else (self.of,)


@dataclass(frozen=True)
class Result:
    """An expression with all that is needed to check, print and evaluate it.

    `domain` holds every declared symbol, used or not. `conditions` narrows it to where the
    expression holds and is finite. Each entry of `where` may use the ones before it. An
    approximation for a large sample is not `exact`. With an `index`, the domain holds sequences
    such as z[i], and each condition holds at every value of the index. In an entropy or a
    divergence, which `is_mean_of_logarithm`, 0·log(0) is 0.
    """

    expr: sp.Basic
    domain: Domain
    conditions: tuple[sp.Basic, ...] = ()
    where: tuple[Definition, ...] = ()
    steps: tuple[Step, ...] = ()
    exact: bool = True
    index: Variable | None = None
    about: About = field(default_factory=About)
    is_mean_of_logarithm: bool = False

    @property
    def valid_domain(self) -> Domain:
        """The domain, narrowed by the conditions."""
        return narrow(self.domain, *self.conditions)

    @property
    def conclusion(self) -> Step:
        """The last step, which gives the result its label and its axes."""
        return self.steps[-1] if self.steps else step("", sp.Symbol("I"), self.expr)

    @property
    def written(self) -> sp.Tuple:
        """The expression, and the meanings of its auxiliary symbols."""
        return sp.Tuple(self.expr, *(m for d in self.where for m in d.meanings.values()))

    def for_numbers(self) -> Result:
        """With 0·log(0) written as 0, in symbols that may be 0 where the domain says so."""
        is_mean = self.is_mean_of_logarithm
        if not is_mean and (self.domain.matrices or not self.expr.has(sp.Sum)):
            return self
        names: dict[sp.Basic, sp.Basic] = {}
        for v in (v for v in self.domain.variables if is_mean and v.symbol.is_Symbol):
            if v.symbol.is_positive and v.lower_closed and not v.lower.is_positive:
                names[v.symbol] = sp.Symbol(v.symbol.name, nonnegative=True)
            if v.symbol.is_negative and v.upper_closed and not v.upper.is_negative:
                names[v.symbol] = sp.Symbol(v.symbol.name, nonpositive=True)
        own = self.renamed(names) if names else self
        observation = own.index and own.index.symbol
        expr = with_zero_terms(own.expr, own.valid_domain, is_mean, observation)
        return replace(own, expr=expr)

    def with_named_roots(self) -> Result:
        """With a symbol and an entry in `where` for each implicit root."""
        found = self.written.atoms(ImplicitRoot)
        if not found:
            return self
        node = min(sp.ordered(found), key=lambda root: root.count(ImplicitRoot))
        (function, level), x = node.args[:2], node.unknown
        taken = [*self.domain.symbols, *(s for d in self.where for s in d.meanings)]
        name = next(numbered_names(f"{x.symbol.name.partition('_q')[0]}_q", taken))
        x = replace(x, symbol=sp.Symbol(name, **x.symbol.assumptions0))
        potential = Antiderivative(function.xreplace({node.args[2]: x.symbol}), x.symbol)
        expr, conditions, where = replace_symbols(
            (self.expr, self.conditions, self.where), {node: x.symbol}
        )
        place = next((k for k, d in enumerate(where) if d != self.where[k]), len(where))
        where = (*where[:place], Root(Domain((x,)), potential, (level,)), *where[place:])
        steps = tuple(s.substituted({node: x.symbol}) for s in self.steps)
        named = replace(self, expr=expr, conditions=conditions, where=where, steps=steps)
        return replace(
            named, about=replace_symbols(self.about, {node: x.symbol})
        ).with_named_roots()

    def can_unfold(self, expr: sp.Basic, most: int = _MOST_UNFOLDED) -> bool:
        """Whether that gives few enough nodes. Each name in a chain may multiply their number."""
        sizes: dict[sp.Basic, int] = {}

        def size(node: sp.Basic) -> int:
            if node not in sizes:
                sizes[node] = 1 + sum(map(size, node.args))
            return sizes[node]

        aliases = [d for d in self.where if isinstance(d, Alias)]
        for alias in aliases:
            sizes[alias.symbol] = size(alias.expr)
        return not aliases or size(expr) <= most

    def unfolded(self, expr: sp.Basic) -> sp.Basic:
        """The expression with each of this result's aliases written out."""
        if not self.can_unfold(expr):
            raise TooLargeError
        for definition in reversed(self.where):
            if isinstance(definition, Alias) and not isinstance(definition.symbol, sp.IndexedBase):
                expr = expr.xreplace(definition.meanings)
        return expr

    def renamed(self, names: Mapping[sp.Basic, sp.Basic]) -> Result:
        """With each of these symbols written another way, in the domain too."""

        def inside(domain: Domain) -> Domain:
            variables = (
                replace(v.substituted(dict(names)), symbol=v.symbol.xreplace(names))
                for v in domain.variables
            )
            constraints = (replace_symbols(c, names) for c in domain.constraints)
            return replace(domain, variables=tuple(variables), constraints=tuple(constraints))

        return replace(
            self,
            expr=self.expr.xreplace(names),
            domain=inside(self.domain),
            conditions=tuple(replace_symbols(c, names) for c in self.conditions),
            where=tuple(d.substituted(names) for d in self.where if isinstance(d, Alias | Root)),
            steps=tuple(
                s.substituted(names).mapped(
                    lambda t: replace(t, untidy_over=t.untidy_over and inside(t.untidy_over))
                )
                for s in self.steps
            ),
        )
