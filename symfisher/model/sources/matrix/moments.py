"""Moments of functions of the statistics of a family in matrices, with their references."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.corners import nonzero, where_differentiable
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import zero_like
from symfisher.algebra.matrix.conditions import size_conditions
from symfisher.algebra.matrix.determinants import with_plain_determinants
from symfisher.algebra.matrix.nodes import difference, inner, scalar_multiple
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.switches import ROUNDINGS, SWITCHES
from symfisher.check.reference import Tensor
from symfisher.check.references import cumulants, kernels
from symfisher.check.references.estimators.matrices import OfMeans
from symfisher.derive.estimators.smoothness import not_smooth
from symfisher.derive.matrix import bounds
from symfisher.derive.matrix.family import value_conditions
from symfisher.derive.matrix.kernels.quantities import kernel_of
from symfisher.derive.matrix.statistics import Statistics
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.reading.arguments import parts_of, together
from symfisher.model.sources.matrix.form import read_off
from symfisher.model.sources.matrix.state import State
from symfisher.present import text_of
from symfisher.result import step


@dataclass(frozen=True)
class OfStatistics:
    """`parts` are functions of the symbols of `statistics`, whose moments have two references."""

    state: State
    statistics: Statistics
    references: tuple[Tensor, Tensor]
    parts: tuple[sp.Basic, ...]

    @cached_property
    def degree(self) -> int:
        return max(map(self.statistics.degree, self.parts))

    @property
    def limits(self) -> tuple[sp.Basic, ...]:
        return self._at_means[1]

    def by_terms(self) -> sp.Basic:
        """The functions, with each term in place of its symbol."""
        return together(replace_symbols(self.parts, self._terms))

    def less(self, targets: Sequence[sp.Basic]) -> OfStatistics:
        state = self.state.provided(*_sizes_for(sp.Tuple(*targets), self.state))
        return replace(self, state=state, parts=tuple(map(difference, self.parts, targets)))

    def mean(self, count: sp.Expr) -> Claim:
        """Over `count` observations. It is exact up to degree 2, and else has the term in 1/n."""
        state, is_exact, expr = self._at_means[0], self.degree <= 2, together(self._means(count))
        rule = "the value at the means, plus half the trace of the curvature times the covariance"
        result = replace(
            state.family.result(expr, step(rule, label("E", expr), expr)), exact=is_exact
        )
        return state.claim(result, self._reference(count, 1))

    def mean_square(self, count: sp.Expr) -> Claim:
        """Beside the leading term of the variance, the square of a mean in 1/n is negligible."""
        return self.variance(count, any(x != zero_like(x) for x in self.limits))

    def variance(self, count: sp.Expr, is_about_zero: bool = False) -> Claim:
        """It is exact for affine functions, and otherwise the leading term."""
        statistics, state = self.statistics, self._at_means[0]
        form = statistics.linear_variance(self.parts)
        for part, c in zip(self.parts, form.coordinates, strict=True):
            if statistics.degree(part) > 1:
                block = Blocks(form, "symmetrized").block(c, c, statistics.words)
                size = statistics.words.normal(sp.Trace(block) if block.is_Matrix else block)
                if sp.false in (sloped := nonzero(size, statistics.words.domain)):
                    raise not_smooth("has no slope where the means equal their expectations")
                state = state.provided(*sloped)
        expr = form.expr / count
        if is_about_zero:
            pairs = list(zip(form.coordinates, self._means(count), strict=True))
            left = sp.Add(*(inner(c.left, mean) for c, mean in pairs))
            expr += left * sp.Add(*(inner(c.right, mean) for c, mean in pairs))
        blocks = Blocks(replace(form, expr=expr), "symmetrized")
        claim = read_off(state, blocks, "V", self._reference(count, 2, is_about_zero))
        return replace(claim, result=replace(claim.result, exact=self.degree == 1))

    def _means(self, count: sp.Expr) -> list[sp.Basic]:
        words = self.statistics.words
        shifts = (scalar_multiple(-1 / count, self.statistics.shift(x)) for x in self.parts)
        found = map(words.normal, map(difference, self.limits, shifts))
        return [words.normal(with_plain_determinants(mean, words)) for mean in found]

    @property
    def _terms(self) -> dict[sp.Basic, sp.Basic]:
        return dict(zip(self.statistics.symbols, self.statistics.terms, strict=True))

    @cached_property
    def _at_means(self) -> tuple[State, tuple[sp.Basic, ...]]:
        """The state in which the functions are smooth at the means, and their values there."""
        statistics, family = self.statistics, self.state.family
        whole, domain = sp.Tuple(*self.parts), statistics.words.domain
        gaps = [c.lhs - c.rhs for c in where_differentiable(whole, statistics.symbols, domain)]
        gaps += [x.base for x in sp.ordered(whole.atoms(sp.Pow)) if x.exp.is_negative]
        with suppress(ZeroDivisionError, DeclarationError):
            smooth = [c for gap in gaps for c in nonzero(statistics.limit(gap), domain)]
            centred = whole.xreplace(statistics.centre)
            limits = tuple(map(statistics.limit, self.parts))
            if sp.false not in smooth:
                real = value_conditions([centred, *limits], family.words.domain, family.conditions)
                return self.state.provided(*real, *smooth), limits
        raise not_smooth("is not real and smooth where the means equal their expectations")

    def _reference(
        self, count: sp.Expr, order: int, is_about_zero: bool = False
    ) -> check.Reference:
        statistics = self.statistics
        outputs = tuple(c for c, _ in bounds.as_targets(self.parts, statistics.words))
        return OfMeans(
            self.parts,
            check.Rows(outputs, "symmetrized"),
            check.Rows(statistics.coordinates),
            statistics.scales,
            *self.references,
            count,
            self.degree,
            order,
            is_about_zero,
        )


def _sizes_for(expr: sp.Basic, state: State) -> tuple[sp.Basic, ...]:
    """An entry must exist, even if it cancels from a result."""
    return size_conditions(expr, state.family.domain)


def sufficient(state: State) -> OfStatistics:
    """The sufficient statistics themselves."""
    statistics = Statistics.sufficient(state.family)
    references = cumulants.Mean(state.declared), cumulants.Covariance(state.declared)
    return OfStatistics(state, statistics, references, tuple(statistics.symbols))


def _observed(state: State) -> OfStatistics:
    statistics = Statistics.observed(state.family)
    rows = check.Rows(statistics.covariance.coordinates)
    references = kernels.Moments(state.declared, rows), kernels.Moments(state.declared, rows, 2)
    return OfStatistics(state, statistics, references, tuple(statistics.symbols))


def in_statistics(
    states: Iterable[State],
    function: sp.Basic,
    rewrite: Callable[[Statistics, sp.Basic], sp.Basic],
    needs: str,
) -> OfStatistics:
    """The function in the first statistics that serve. The states are spellings of one family."""
    tried: list[sp.Basic] = []
    for state in (state.allow_for(function) for state in states):
        observed = with_sizes(kernel_of(state.family).support.symbols)
        if jumps := [
            x for x in sp.Tuple(function).atoms(*SWITCHES, *ROUNDINGS) if x.has(*observed)
        ]:
            raise NoClosedFormError(
                f"In vectors or matrices no rule gives the moments of a corner or a jump, such as "
                f"{text_of(min(jumps, key=str))}. Use sample() or simulate()."
            )
        for choose in (sufficient, _observed):
            with suppress(NoClosedFormError):
                typed = state.bindings.to_symbols(function)
                found = choose(state.provided(*_sizes_for(typed, state)))
                tried += with_sizes(found.statistics.terms)
                parts = tuple(rewrite(found.statistics, x) for x in parts_of(typed))
                return replace(found, parts=parts)
    raise NoClosedFormError(
        f"No rule gives the moments of {text_of(function)}. In this family of vectors or matrices, "
        f"{needs} {' or '.join(map(text_of, dict.fromkeys(tried)))}. Use sample() or simulate()."
    )


def expectation(states: Iterable[State], function: sp.Basic) -> Claim:
    needs = "a function must be at most quadratic in"
    found = in_statistics(states, function, Statistics.of_observation, needs)
    state, family = found.state, found.state.family
    typed = state.bindings.to_symbols(function)
    seen = replace(family, domain=family.domain + kernel_of(family).support)
    seen = replace(seen, conditions=(*seen.conditions, *value_conditions([typed], seen.domain)))
    # The reference starts from the rewritten function, so that is checked first.
    Formula(state.claim(seen.result(found.by_terms()), check.value_of(typed)))
    return found.mean(sp.S.One)
