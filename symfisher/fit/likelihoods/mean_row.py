"""What an average row adds to the log-likelihood of a family of vectors or matrices.

No matrix is written out. Second derivatives are products with a batch of directions, so that
they keep their digits in any basis and use the structure of a covariance.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.calculus import Steps, differential, gradient, leftwards, rightwards
from symfisher.algebra.matrix.determinants import with_plain_determinants
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal
from symfisher.algebra.matrix.forms import inverse_form, solve_form
from symfisher.algebra.matrix.nodes import Vec, difference, product, total
from symfisher.algebra.matrix.structured import AR1, AR1Slope
from symfisher.algebra.sets import MatrixSet
from symfisher.declare.kernels import stacked
from symfisher.derive.matrix.definitions import defined_symbols, names
from symfisher.derive.matrix.family import MatrixFamily, canonical_family
from symfisher.derive.matrix.kernels.quantities import kernel_of
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError
from symfisher.fit.arrays import Array, Values
from symfisher.fit.likelihoods.forms import stable
from symfisher.fit.parameters import Parameters
from symfisher.fit.stacks import StackFunction
from symfisher.result import Alias, Result

_MOST_DIRECTIONS = 150


class Place(NamedTuple):
    """Values for the symbols, the weights of their rows, and a basis of parameter space."""

    parameters: Parameters
    values: Values
    weights: Array
    basis: Array


class FamilyFunctions:
    """Compiles expressions in a family's symbols. `shown` puts its sizes and arrays in a result."""

    def __init__(self, family: MatrixFamily, shown: Callable[[Result], Result]) -> None:
        self.family, self.kernel, self._shown = family, kernel_of(family), shown
        self._names = names("t", [*family.symbols, *self.kernel.support.symbols])
        # So many statistics are the observation itself, of which the mean is a mere location.
        self.locations = len(self.kernel.usual.symbols[:-1])

    @cached_property
    def covariance(self) -> sp.MatrixExpr:
        """That of a location family, whose last canonical parameter is its inverse."""
        return self.family.words.normal(sp.Inverse(self.family.canonical[-1]))

    def compiled(self, exprs: Sequence[sp.Basic], with_errors: bool = False) -> StackFunction:
        """It also takes the observations, and its values are nan where the family has no law."""
        family = replace(self.family, domain=self.family.domain + self.kernel.support)
        result = family.result(sp.Tuple(*exprs).replace(sp.log, _logarithm))
        return StackFunction(self._shown(result), with_errors)


class MeanRow(FamilyFunctions):
    """The log-likelihood by the means of the statistics, with its derivatives and information.

    Its `inputs` are the means of the statistics. For a location family they are the mean
    observations and a root of the scatter about them, so that nothing cancels. No rule takes a
    gradient through that root for a matrix or a diagonal covariance, so their rows are not pooled.
    """

    def __init__(self, family: MatrixFamily, shown: Callable[[Result], Result]) -> None:
        super().__init__(family, shown)
        kernel, located = self.kernel, self.kernel.support.symbols[: self.locations]
        self.can_pool = all(
            x.cols == 1 and not isinstance(self.covariance, Diagonal) for x in located
        )
        statistics = located or kernel.statistics
        self.statistics = self.compiled([*statistics, kernel.base])
        are_symmetric = (c.symmetric for c in family.covariance.coordinates)
        self.inputs = list(map(self._new_input, statistics, are_symmetric))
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
        matrix = MatrixVariable(symbol, MatrixSet.narrowest(symmetric))
        added = Domain(matrices=(matrix,)) if like.is_Matrix else Domain((Variable(symbol),))
        self.family = replace(self.family, domain=self.family.domain + added)
        return symbol

    def _new_alias(self, expr: sp.Basic) -> sp.Basic:
        alias = Alias(label(next(self._names), expr), expr)
        self.family = replace(self.family, where=(*self.family.where, alias))
        return alias.symbol

    def _of_residuals(self) -> list[sp.Basic]:
        """The statistics of the observations less their means."""
        for mean, centre in zip(self.inputs, self.family.mean, strict=False):
            if isinstance(centre, Vec):  # the rules for Kronecker products need the matrix itself
                [centre] = centre.args
            if not isinstance(centre, sp.ZeroMatrix):
                own = mean if mean.shape == centre.shape else Vec(mean)
                mean = self._new_alias(difference(own, centre))
            self._centres[mean] = centre
        roots = residuals = list(map(stacked, self._centres))
        if self.can_pool:
            rank = sp.Symbol(next(self._names), integer=True, positive=True)
            self.family = replace(self.family, domain=self.family.domain.extended(Variable(rank)))
            self.inputs.append(self._new_input(sp.ZeroMatrix(residuals[0].rows, rank)))
            roots = [*residuals, self.inputs[-1]]
        return [*residuals, total(*(product(-sp.S.Half, x, sp.Transpose(x)) for x in roots))]

    def _moved(self, expr: sp.Expr, steps: Steps) -> sp.Expr:
        moving = ((r, centre) for r, centre in self._centres.items() if centre.has(*steps))
        drifts = {r: product(-1, differential(centre, steps)) for r, centre in moving}
        return differential(expr, {**steps, **drifts})

    @cached_property
    def _forms(self) -> list[list[sp.Basic]]:
        """The value, and the gradients of its two differentials and of the information.

        Where no rule gives a gradient, or a matrix is written out and so is small, each form stays
        a scalar, which is evaluated in every direction.
        """
        family, words, value = self.family, self.family.words, self._expr
        left, right = leftwards(family.coordinates), rightwards(family.coordinates)
        if sp.Tuple(*family.canonical).has(*defined_symbols(family.where)):
            first, second = self._through_the_mean(left, right)
            return [[value], [first], [second], [family.information.expr]]
        if not sp.Tuple(*family.canonical[-1].atoms(sp.ImmutableMatrix)).has(*family.params):
            with suppress(NoClosedFormError):
                value = words.normal(with_plain_determinants(value, words))
                first = words.normal(self._moved(value, left))
                second = self._moved(first, right).replace(AR1Slope, _by_first_slope)
                forms = first, words.normal(second), family.information.expr
                gradients = [[gradient(x, d, words) for d in left.values()] for x in forms]
                return [[value], *gradients]
        first = self._moved(value, left)
        return [[value], [first], [self._moved(first, right)], [family.information.expr]]

    def _through_the_mean(self, left: Steps, right: Steps) -> tuple[sp.Expr, sp.Expr]:
        """The differentials where the canonical parameter is a root, which moves by V⁻¹ dm."""
        own, means = canonical_family(self.kernel), self.family.mean
        inverse, (c, *others) = inverse_form(own.covariance, own.words), own.coordinates
        moves = (
            [gradient(inverse.expr, x.left, own.words) for x in own.coordinates]
            if others
            else [solve_form(own.covariance, c.right, own.words)]
        )
        roots = dict(zip(own.params, map(self._new_alias, self.family.canonical), strict=True))
        lefts, rights = ([differential(mean, steps) for mean in means] for steps in (left, right))
        places = roots | dict(zip(rightwards(own.coordinates).values(), rights, strict=True))
        drifts = dict(zip(roots.values(), (move.xreplace(places) for move in moves), strict=True))
        gaps = list(map(difference, self.inputs, means))
        first = replace(inverse, expr=inverse.expr.xreplace(roots)).at(lefts, gaps)
        return first, differential(first, {**right, **drifts})

    def _function(self, forms: list[list[sp.Basic]]) -> StackFunction:
        coordinates = self.family.coordinates
        directions = [*leftwards(coordinates).values(), *rightwards(coordinates).values()]
        inputs = dict(zip(directions, [*self._lefts, *self._rights], strict=True))
        return self.compiled([part.xreplace(inputs) for form in forms for part in form])

    @cached_property
    def value(self) -> StackFunction:
        """It gives the value and its rounding error."""
        return self.compiled(self._forms[0], with_errors=True)

    @cached_property
    def _derivatives(self) -> StackFunction:
        return self._function(self._forms[:3])

    @cached_property
    def _information(self) -> StackFunction:
        return self._function(self._forms[3:])

    def derivatives(self, at: Place) -> tuple[float, Array, Array]:
        """The total value, with its gradient and its Hessian in the basis."""
        value, *parts = self._totals(self._derivatives, at)
        half = len(parts) // 2
        score, hessian = (self._rows(at.parameters, x) for x in (parts[:half], parts[half:]))
        return float(value.flat[0]), score[0] @ at.basis, _symmetric(hessian @ at.basis)

    def information(self, at: Place) -> Array:
        return _symmetric(self._rows(at.parameters, self._totals(self._information, at)) @ at.basis)

    @cached_property
    def _is_in_every_direction(self) -> bool:
        return sp.Tuple(*self._forms[1]).has(*(c.left for c in self.family.coordinates))

    def _totals(self, function: StackFunction, at: Place) -> list[Array]:
        """The sums over the rows. Their first two axes are the right and the left direction."""
        parameters, values, weights, basis = at
        rights = parameters.steps(basis.T[:, None, None])
        values = values | dict(zip(self._rights, rights, strict=True))
        if self._is_in_every_direction:
            if len(basis) > _MOST_DIRECTIONS:
                raise NoClosedFormError(
                    "No rule gives the gradient of this likelihood, so it is fitted in "
                    f"at most {_MOST_DIRECTIONS} entries of parameters, not {len(basis)}."
                )
            values |= zip(self._lefts, parameters.steps(np.eye(len(basis))[:, None]), strict=True)
        return [np.moveaxis(part, 2, -1) @ weights for part in function(values)]

    def _rows(self, parameters: Parameters, parts: list[Array]) -> Array:
        """For each right direction, the form's slope in each free entry."""
        if self._is_in_every_direction:
            return parts[0]
        pairs = zip(parameters.pieces, parts, strict=True)
        return np.hstack([piece.slopes(part[:, 0]) for piece, part in pairs])


def _by_first_slope(size: sp.Expr, rho: sp.Expr, order: sp.Expr) -> sp.MatrixExpr:
    """The second derivative of ar1 would be formed in full. It follows from the banded inverse.

    Written so before the normal form, its outer factors cancel against those of the likelihood.
    """
    whole, slope = AR1(size, rho), AR1Slope(size, rho, 1)
    if order != 2:
        return AR1Slope(size, rho, order)
    inner = 1 - sp.KroneckerDelta(INDEX, 0) - sp.KroneckerDelta(INDEX, size - 1)
    rest = total(
        product(whole, Diagonal(size, size, inner), whole), whole, product(-2 * rho, slope)
    )
    return total(product(2, slope, sp.Inverse(whole), slope), product(2 / (rho**2 - 1), rest))


def _logarithm(argument: sp.Expr) -> sp.Expr:
    """Those of gamma functions and of 1 + exp(z) are written so that they do not overflow."""
    if argument.has(sp.gamma, sp.factorial):
        return stable(sp.log(argument))
    if not isinstance(power := argument - 1, sp.exp):
        return sp.log(argument)
    size = sp.Abs(power.exp, evaluate=False)
    return (power.exp + size) / 2 + sp.log(1 + sp.exp(-size))


def _symmetric(matrix: Array) -> Array:
    return (matrix + matrix.T) / 2
