"""The log-likelihood of an exponential family of vectors or matrices, by its mean statistics.

No matrix is written out. Second derivatives are products with a batch of directions, so that
they keep their digits in any basis and use the structure of a covariance.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy as sp

from symfisher import evaluate
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.calculus import Steps, differential, gradient, leftwards, rightwards
from symfisher.algebra.matrix.determinants import with_plain_determinants
from symfisher.algebra.matrix.forms import inverse_form, solved
from symfisher.algebra.matrix.nodes import Vec, difference, product, total
from symfisher.algebra.sets import MatrixSet
from symfisher.declare.kernels import stacked
from symfisher.derive.matrix.definitions import defined_symbols, names
from symfisher.derive.matrix.family import Family, canonical_family
from symfisher.derive.matrix.kernels.quantities import kernel_of
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError
from symfisher.fit.arrays import Array, Values
from symfisher.fit.likelihoods.base import Likelihood, Local
from symfisher.fit.parameters import Parameters
from symfisher.result import Alias, Result

Function = Callable[[Values], list[Array]]

_MOST_QUICK_ENTRIES = 100  # in the parameters and the observation together
_ROUNDING = 1e-15


class FamilyFunctions:
    """Compiles expressions in a family's symbols. `shown` puts its sizes and arrays in a result."""

    def __init__(self, family: Family, shown: Callable[[Result], Result]) -> None:
        self.family, self.kernel, self._shown = family, kernel_of(family), shown
        self._names = names("t", [*family.symbols, *self.kernel.support.symbols])
        # So many statistics are the observation itself, of which the mean is a mere location.
        self.locations = len(self.kernel.usual.symbols[:-1])

    @cached_property
    def covariance(self) -> sp.MatrixExpr:
        """That of a location family, whose last canonical parameter is its inverse."""
        return self.family.words.normal(sp.Inverse(self.family.canonical[-1]))

    def compiled(self, exprs: Sequence[sp.Basic], support: Domain | None = None) -> Function:
        """Its values are nan where the family has no law. Each matrix keeps its two axes."""
        family = replace(self.family, domain=self.family.domain + (support or Domain()))
        result = self._shown(family.result(sp.Tuple(*exprs)))
        function, taken = evaluate.compile_result(result), {s.name for s in result.domain.symbols}
        columns = [bool(x.is_Matrix and x.cols == 1 != x.rows) for x in result.expr]

        def values_at(values: Values) -> list[Array]:
            found = function(**{s.name: x for s, x in values.items() if s.name in taken})
            return [
                x[..., None] if is_column else np.asarray(x)
                for x, is_column in zip(found, columns, strict=True)
            ]

        return values_at


class FamilyTerm(FamilyFunctions):
    """What an average row adds to the log-likelihood, with its derivatives and its information.

    Its `inputs` are the means of the statistics. For a location family they are the mean
    observations and a root of the scatter about them, so that nothing cancels. Matrices have no
    such root, so they are not pooled.
    """

    def __init__(self, family: Family, shown: Callable[[Result], Result]) -> None:
        super().__init__(family, shown)
        kernel, located = self.kernel, self.kernel.support.symbols[: self.locations]
        self.can_pool = all(x.cols == 1 for x in located)
        self.statistics = self.compiled(
            [*(located or kernel.statistics), kernel.base], kernel.support
        )
        sets = [c.symmetric for c in family.covariance.coordinates]
        self.inputs = list(map(self._new_input, located or kernel.statistics, sets))
        self._lefts, self._rights = (
            [self._new_input(c.symbol, c.symmetric) for c in family.coordinates] for _ in range(2)
        )
        self._centres: dict[sp.Basic, sp.Basic] = {}
        expr = kernel.exponent(self._of_residuals() if located else self.inputs)
        canonical = [sp.ZeroMatrix(*h.shape) for h in kernel.params[: self.locations]]
        canonical += family.canonical[self.locations :]
        self._expr = expr.xreplace(dict(zip(kernel.params, canonical, strict=True)))

    def _new_input(self, like: sp.Basic, symmetric: bool = False) -> sp.Basic:
        """Declares a symbol of this shape, for which the compiled functions then take a value."""
        symbol = label(next(self._names), like)
        within = MatrixSet.narrowest(symmetric)
        added = (
            Domain(matrices=(MatrixVariable(symbol, within),))
            if like.is_Matrix
            else Domain((Variable(symbol),))
        )
        self.family = replace(self.family, domain=self.family.domain + added)
        return symbol

    def _new_alias(self, expr: sp.Basic) -> sp.Basic:
        alias = Alias(label(next(self._names), expr), expr)
        self.family = replace(self.family, where=(*self.family.where, alias))
        return alias.symbol

    def _of_residuals(self) -> list[sp.Basic]:
        """The statistics of the observations less their means."""
        for mean, centre in zip(self.inputs, self.family.mean, strict=False):
            if isinstance(centre, sp.ZeroMatrix):
                self._centres[mean] = centre
                continue
            mean, centre = (
                (mean, *centre.args) if isinstance(centre, Vec) else (stacked(mean), centre)
            )
            self._centres[self._new_alias(difference(mean, centre))] = centre
        roots = residuals = list(map(stacked, self._centres))
        if self.can_pool:
            rank = sp.Symbol(next(self._names), integer=True, positive=True)
            self.family = replace(self.family, domain=self.family.domain.extended(Variable(rank)))
            self.inputs.append(self._new_input(sp.ZeroMatrix(residuals[0].rows, rank)))
            roots = [*residuals, self.inputs[-1]]
        return [*residuals, total(*(product(-sp.S.Half, x, sp.Transpose(x)) for x in roots))]

    def _moved(self, expr: sp.Expr, steps: Steps) -> sp.Expr:
        moving = ((r, c) for r, c in self._centres.items() if c.has(*steps))
        return differential(
            expr, {**steps, **{r: product(-1, differential(c, steps)) for r, c in moving}}
        )

    @cached_property
    def _forms(self) -> list[list[sp.Basic]]:
        """The value, and the gradients of its two differentials and of the information.

        Where no rule gives a gradient, or a matrix is written out and so is small, each form stays
        a scalar, which is evaluated in every direction.
        """
        family, words, coordinates = self.family, self.family.words, self.family.coordinates
        left, right, information = (
            leftwards(coordinates),
            rightwards(coordinates),
            family.information.expr,
        )
        if sp.Tuple(*family.canonical).has(*defined_symbols(family.where)):
            return [
                [form] for form in (self._expr, *self._through_the_mean(left, right), information)
            ]
        value = self._expr
        if not sp.Tuple(*family.canonical[-1].atoms(sp.ImmutableMatrix)).has(*family.params):
            with suppress(NoClosedFormError):
                value = words.normal(with_plain_determinants(value, words))
                first = words.normal(self._moved(value, left))
                forms = first, words.normal(self._moved(first, right)), information
                return [
                    [value],
                    *([gradient(x, c.left, words) for c in coordinates] for x in forms),
                ]
        first = self._moved(value, left)
        return [[value], [first], [self._moved(first, right)], [information]]

    def _through_the_mean(self, left: Steps, right: Steps) -> tuple[sp.Expr, sp.Expr]:
        """The differentials where the canonical parameter is a root, which moves by V⁻¹ dm."""
        own, means = canonical_family(self.kernel), self.family.mean
        inverse, (c, *others) = inverse_form(own.covariance, own.words), own.coordinates
        moves = (
            [gradient(inverse.expr, x.left, own.words) for x in own.coordinates]
            if others
            else [solved(own.covariance, c.right, own.words)]
        )
        roots = dict(zip(own.params, map(self._new_alias, self.family.canonical), strict=True))
        places = roots | {
            x.right: differential(m, right) for x, m in zip(own.coordinates, means, strict=True)
        }
        drifts = {
            root: move.xreplace(places) for root, move in zip(roots.values(), moves, strict=True)
        }
        first = replace(inverse, expr=inverse.expr.xreplace(roots)).at(
            [differential(mean, left) for mean in means], list(map(difference, self.inputs, means))
        )
        return first, differential(first, {**right, **drifts})

    def _function(self, forms: list[list[sp.Basic]]) -> Function:
        coordinates = self.family.coordinates
        directions = [*leftwards(coordinates).values(), *rightwards(coordinates).values()]
        inputs = dict(zip(directions, [*self._lefts, *self._rights], strict=True))
        return self.compiled([part.xreplace(inputs) for form in forms for part in form])

    @cached_property
    def value(self) -> Function:
        return self._function(self._forms[:1])

    @cached_property
    def _derivatives(self) -> Function:
        return self._function(self._forms[:3])

    @cached_property
    def _information(self) -> Function:
        return self._function(self._forms[3:])

    def derivatives(
        self, parameters: Parameters, values: Values, weights: Array, basis: Array
    ) -> tuple[float, Array, Array]:
        """The total value, its gradient, and its Hessian in this basis."""
        value, *parts = self._totals(self._derivatives, parameters, values, weights, basis)
        half = len(parts) // 2
        score, hessian = (self._rows(parameters, x) for x in (parts[:half], parts[half:]))
        return float(value.flat[0]), score[0], _symmetric(hessian @ basis)

    def information(
        self, parameters: Parameters, values: Values, weights: Array, basis: Array
    ) -> Array:
        parts = self._totals(self._information, parameters, values, weights, basis)
        return _symmetric(self._rows(parameters, parts) @ basis)

    @cached_property
    def _is_in_every_direction(self) -> bool:
        return sp.Tuple(*self._forms[1]).has(*(c.left for c in self.family.coordinates))

    def _totals(
        self,
        function: Function,
        parameters: Parameters,
        values: Values,
        weights: Array,
        basis: Array,
    ) -> list[Array]:
        """The sums over the rows. Their first two axes are the right and the left direction."""
        values = values | dict(
            zip(self._rights, parameters.steps(basis.T[:, None, None]), strict=True)
        )
        if self._is_in_every_direction:
            values |= zip(self._lefts, parameters.steps(np.eye(len(basis))[:, None]), strict=True)
        return [np.moveaxis(part, 2, -1) @ weights for part in function(values)]

    def _rows(self, parameters: Parameters, parts: list[Array]) -> Array:
        """For each right direction, the form's slope in each free entry."""
        if self._is_in_every_direction:
            return parts[0]
        pairs = zip(parameters.pieces, parts, strict=True)
        return np.hstack([piece.slopes(part[:, 0]) for piece, part in pairs])


def _symmetric(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2


@dataclass(frozen=True)
class FamilyLikelihood(Likelihood):
    """The rows are pooled into one, unless a known symbol varies."""

    term: FamilyTerm

    def __len__(self) -> int:
        is_alike = set(self.data.varying) <= set(self.observations)
        return 1 if is_alike and self.term.can_pool else len(self.data)

    @property
    def is_quick(self) -> bool:
        entries = sum(self.data.columns[x][0].size for x in self.observations)
        return len(self) * (self.parameters.size + entries) <= _MOST_QUICK_ENTRIES

    @property
    def why_unbounded(self) -> str | None:
        """A free covariance collapses if the residuals can lie in a subspace."""
        term, params = self.term, self.term.family.params
        if not term.locations or len(self) > 1:
            return None
        if not (free := [x for x in params if x in (term.family.canonical[-1], term.covariance)]):
            return None
        known, means = self._pooled[0], term.family.mean[: term.locations]
        *averages, scatter = (known[symbol] for symbol in term.inputs)
        spread = np.hstack(
            [
                scatter,
                *(
                    x[0]
                    for x, m in zip(averages, means, strict=True)
                    if isinstance(m, sp.ZeroMatrix)
                ),
            ]
        )
        rank = np.linalg.matrix_rank(
            np.nan_to_num(spread / abs(spread).max(1, keepdims=True)), rtol=1e-10
        )
        if rank + sum(m not in params and not isinstance(m, sp.ZeroMatrix) for m in means) >= len(
            spread
        ):
            return None
        return (
            f"The likelihood is unbounded in {free[0]}, as the observations vary in only {rank} of "
            f"their {len(spread)} dimensions. Use more of them, drop an entry that the others "
            "determine, or give the covariance a structure."
        )

    @cached_property
    def _pooled(self) -> tuple[Values, Array, Array]:
        """The values of the term's symbols, the weights, and the logarithm of the base measure."""
        data, term, weights = self.data, self.term, self.data.weights
        *statistics, base = term.statistics(data.columns)
        shares, scatter = weights / weights.sum(), np.zeros((*statistics[0].shape[1:2], 1))
        if len(self) < len(data):
            means = [np.average(x, 0, shares, keepdims=True) for x in statistics]
            if term.locations:
                gaps = [
                    (x - m)[..., 0] * shares[:, None] ** 0.5
                    for x, m in zip(statistics, means, strict=True)
                ]
                scatter = np.transpose(np.linalg.qr(np.vstack(gaps), "r"))
            statistics, base, weights = means, base @ shares, weights.sum(keepdims=True)
        known = {s: x for s, x in data.columns.items() if s not in self.observations}
        return known | dict(zip(term.inputs, [*statistics, scatter], strict=False)), weights, base

    def _by_term(self, points: Array) -> Array:
        known, _, base = self._pooled
        [found] = self.term.value(known | self.parameters.values(points[..., None, :]))
        return np.where(np.isfinite(found), found + base, -np.inf)

    def by_row(self, point: Array) -> Array:
        return np.broadcast_to(self._by_term(point), len(self.data))

    def values(self, points: Array, repair: bool = False) -> Array:
        return self._by_term(points) @ self._pooled[1]

    def mean_error(self, point: Array) -> float:
        return _ROUNDING * (1 + abs(self._by_term(point)).mean())

    def local(self, point: Array, basis: Array) -> Local | None:
        (known, weights, base), term = self._pooled, self.term
        at = self.parameters, known | self.parameters.values(point), weights, basis
        value, score, hessian = term.derivatives(*at)
        value += (weights * base).sum()
        found = Local(value, score @ basis, hessian, score, lambda: term.information(*at))
        return found if found.is_finite else None
