"""Functions of a sample, written in the means of statistics whose two moments are known."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import Coordinate, gradient, second_differential, zero_like
from symfisher.algebra.matrix.entrywise.nodes import Entries
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import Vec, difference, inner, product, scalar_multiple
from symfisher.algebra.matrix.words import Words, hide_matrices
from symfisher.algebra.names import internal_name
from symfisher.algebra.sets import MatrixSet
from symfisher.declare.kernels import stacked
from symfisher.declare.statistics import MEANS
from symfisher.derive.matrix import bounds
from symfisher.derive.matrix.family import MatrixFamily
from symfisher.derive.matrix.kernels import quantities
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError


@dataclass(frozen=True)
class Statistics:
    """Some `terms` in the observation. `means` and `covariance` belong to their multiples.

    Those are the terms times `scales`, as they stand in the density, and a matrix may be stacked.
    """

    family: MatrixFamily
    terms: tuple[sp.Basic, ...]
    scales: tuple[sp.Expr, ...]
    means: tuple[sp.Basic, ...]
    covariance: Form

    @staticmethod
    def sufficient(family: MatrixFamily) -> Statistics:
        words, terms, scales = _words(family), [], []
        for statistic in quantities.kernel_of(family).statistics:
            if statistic.is_Matrix:
                statistic = statistic.args[0] if isinstance(statistic, Vec) else statistic
                scale = next(iter(words.expand(statistic).terms.values()))
            else:
                scale = statistic
            scales.append(scale.as_coeff_Mul()[0])
            terms.append(words.normal(scalar_multiple(1 / scales[-1], statistic)))
        return Statistics(family, tuple(terms), tuple(scales), family.mean, family.covariance)

    @staticmethod
    def observed(family: MatrixFamily) -> Statistics:
        terms, mean = quantities.kernel_of(family).support.symbols, quantities.mean(family)
        means = tuple(mean) if terms[1:] else (mean,)
        return Statistics(
            family, terms, (sp.S.One,) * len(terms), means, quantities.covariance(family)
        )

    @cached_property
    def coordinates(self) -> tuple[Coordinate, ...]:
        """Their symbols stand for the sample means of the terms."""
        return self._coordinates("mean")

    @property
    def symbols(self) -> list[sp.Basic]:
        return [c.symbol for c in self.coordinates]

    @cached_property
    def words(self) -> Words:
        own = (*self.coordinates, *self._coordinates("one"))
        variables = (Variable(c.symbol) for c in own if not c.symbol.is_Matrix)
        matrices = (
            MatrixVariable(c.symbol, MatrixSet.narrowest(c.symmetric))
            for c in own
            if c.symbol.is_Matrix
        )
        return _words(self.family, Domain(tuple(variables), matrices=tuple(matrices)))

    @cached_property
    def square(self) -> int | None:
        """The place of the term that is an outer product of the observation, if there is one."""
        doubled = {x: scalar_multiple(2, x) for x in self._observations}
        for place, term in enumerate(self.terms):
            if self._is_zero(difference(term.xreplace(doubled), scalar_multiple(4, term))):
                return place
        return None

    @cached_property
    def centre(self) -> dict[sp.Basic, sp.Basic]:
        """The expectation of each symbol."""
        pairs = zip(self.coordinates, self._directions("left"), self.means, strict=True)
        return {
            c.symbol: scalar_multiple(1 / scale, mean)
            if not mean.is_Matrix or mean.shape == c.symbol.shape
            else gradient(inner(direction, mean), c.left, self.words)
            for (c, direction, mean), scale in zip(pairs, self.scales, strict=True)
        }

    def of_sample(self, statistic: sp.Basic) -> sp.Basic:
        """Write a function of sample means in the symbols. Each mean must be linear in them."""
        own = self._coordinates("one")

        def averaged(call: sp.Basic) -> sp.Basic:
            found = self._rewritten(call.args[0], own)
            if self._hessian(found, own).expr != 0:
                raise self._no_rule(call.args[0])
            return found.xreplace(dict(zip((c.symbol for c in own), self.symbols, strict=True)))

        return statistic.replace(lambda node: node.func in MEANS, averaged)

    def of_observation(self, function: sp.Basic) -> sp.Basic:
        """Write a function of one observation in the symbols, in which it must be quadratic."""
        if self.degree(found := self._rewritten(function, self.coordinates)) > 2:
            raise self._no_rule(function)
        return found

    def degree(self, function: sp.Basic) -> int:
        """This is 1 for an affine function of the symbols, 2 for a quadratic, and otherwise 3."""
        bend = self._hessian(function, self.coordinates).expr
        return 1 if bend == 0 else 3 if bend.has(*self.symbols) else 2

    def limit(self, function: sp.Basic) -> sp.Basic:
        return self.words.normal(function.xreplace(self.centre))

    def shift(self, function: sp.Basic) -> sp.Basic:
        """Half the trace of the Hessian times the covariance of one observation's terms."""
        words, own = self.words, self.coordinates
        hessian = self._hessian(function, own)
        if hessian.expr == 0:
            return zero_like(function)
        whole = sp.S.Zero
        for pair in combinations_with_replacement(own, 2):
            # The trace is over the thinner of the two, which spares Kronecker products.
            a, b = sorted(pair, key=lambda c: c.symmetric)
            pull = gradient(hessian.part(a, b, words), b.right, words)
            spread = self._covariance.part(b, a, words).xreplace({b.left: pull})
            block = Blocks(Form(words.normal(spread), (a,)), "symmetrized").block(a, a, words)
            whole += (sp.Trace(block) if block.is_Matrix else block) * (1 if a == b else 2)
        return gradient(words.normal(whole.xreplace(self.centre) / 2), _dual(function), words)

    def linear_variance(self, functions: Sequence[sp.Basic]) -> Form:
        """The covariance of the functions' linear terms, for one observation."""
        found = bounds.bound(self._covariance, bounds.as_targets(functions, self.words), self.words)
        return replace(found, expr=self.limit(found.expr))

    @property
    def _observations(self) -> tuple[sp.Basic, ...]:
        return quantities.kernel_of(self.family).support.symbols

    def _coordinates(self, stem: str) -> tuple[Coordinate, ...]:
        return tuple(
            Coordinate(label(internal_name(f"{stem}{place}"), term), c.symmetric)
            for place, (term, c) in enumerate(
                zip(self.terms, self.covariance.coordinates, strict=True)
            )
        )

    def _directions(self, side: str) -> list[sp.Basic]:
        """The directions of the symbols, as those of the multiples of the terms."""
        found = []
        for c, like, scale in zip(
            self.coordinates, self.covariance.coordinates, self.scales, strict=True
        ):
            step = getattr(c, side)
            is_stacked = step.is_Matrix and step.shape != like.symbol.shape
            found.append(scalar_multiple(1 / scale, Vec(step) if is_stacked else step))
        return found

    @cached_property
    def _covariance(self) -> Form:
        expr = self.covariance.at(self._directions("left"), self._directions("right"))
        return Form(self.words.normal(expr), self.coordinates)

    def _hessian(self, function: sp.Basic, coordinates: tuple[Coordinate, ...]) -> Form:
        whole = self.words.scalar(inner(_dual(function), function))
        return Form(second_differential(whole, coordinates, self.words), coordinates)

    def _is_zero(self, expr: sp.Basic) -> bool:
        return self.words.normal(expr) == zero_like(expr)

    def _rewritten(self, function: sp.Basic, own: Sequence[Coordinate]) -> sp.Basic:
        """The function of one observation, by a symbol for each term: whole, or trace by trace."""
        symbols, words = [c.symbol for c in own], self.words
        if self.square is None:
            found = self._substituted(function, symbols)
            if not found.has(*self._observations):
                return found
            raise self._no_rule(function)
        whole = words.normal(inner(_dual(function), function))
        with suppress(NoClosedFormError):
            return gradient(self._quadratic(whole, symbols), _dual(function), words)
        plain, back = hide_matrices(whole)
        parts = {mask: self._quadratic(atom, symbols) for mask, atom in back.items()}
        return gradient(plain.xreplace(parts), _dual(function), words)

    def _substituted(self, function: sp.Basic, symbols: Sequence[sp.Basic]) -> sp.Basic:
        values: dict[sp.Basic, sp.Basic] = {}
        for term, symbol in zip(self.terms, symbols, strict=True):
            if isinstance(term, Entries):
                entries = (
                    x for x in function.atoms(MatrixElement) if x.parent in self._observations
                )
                values |= {sp.log(x): MatrixElement(symbol, *x.indices) for x in entries}
            elif isinstance(term, sp.Inverse):
                values[term.arg] = sp.Inverse(symbol)
            else:
                values[term] = symbol
        return self.words.normal(self.words.normal(function).xreplace(values))

    def _quadratic(self, scalar: sp.Expr, symbols: Sequence[sp.Basic]) -> sp.Expr:
        """By Taylor's formula about the linear terms, or about 0 if there are none."""
        assert self.square is not None
        words, x, spread = self.words, Coordinate(self._observations[0]), symbols[self.square]
        by_term = dict(zip(self.terms, symbols, strict=True))
        centres = {y: by_term.get(y, zero_like(y)) for y in self._observations}
        for column in map(stacked, centres.values()):
            spread = difference(spread, product(column, sp.Transpose(column)))
        bend = Form(second_differential(scalar, [x], words), (x,)).block(x, x, words)
        found = words.normal(
            scalar.xreplace(centres) + sp.Trace(product(words.written(bend), spread)) / 2
        )
        back = found.xreplace({symbol: term for term, symbol in by_term.items()})
        if found.has(*self._observations) or not self._is_zero(back - scalar):
            raise self._no_rule(scalar)
        return found

    def _no_rule(self, function: sp.Basic) -> NoClosedFormError:
        return NoClosedFormError(f"No rule writes {function} in {self.terms}.")


def _words(family: MatrixFamily, more: Domain = Domain()) -> Words:  # noqa: B008
    support = quantities.kernel_of(family).support
    return replace(family, domain=family.domain + support + more).words


def _dual(function: sp.Basic) -> sp.Basic:
    """A symbol whose inner product with the function makes that a scalar."""
    return label(internal_name("dual"), function)
