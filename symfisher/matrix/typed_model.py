"""The questions that a law of vectors or matrices answers, once its kernel is known."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Bindings, with_sizes
from symfisher.algebra.matrix.blocks import Blocks, layout_for
from symfisher.algebra.matrix.determinants import plain_conditions
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.traces import MOST_WRITTEN_ROWS
from symfisher.algebra.scalar.conditions import narrowed
from symfisher.check.declarations.ends import ends_of_kernel
from symfisher.check.references import kernels as references
from symfisher.check.references.normalisers import is_normalised
from symfisher.declare import Scope
from symfisher.declare.kernels import Kernel, Naming
from symfisher.derive import segments
from symfisher.derive.matrix import free_coordinates
from symfisher.derive.matrix.family import reparametrized
from symfisher.derive.matrix.kernels import quantities
from symfisher.derive.shapes import unused_name
from symfisher.errors import CheckFailedError, DeclarationError, NoClosedFormError
from symfisher.matrix import changes
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.model import MatrixModel, matrix_of, shown
from symfisher.matrix.segment import MatrixSegment
from symfisher.matrix.simplex import free_of
from symfisher.matrix.state import State
from symfisher.model.base import Source
from symfisher.model.measuring import with_second_parameters
from symfisher.result import About, Declaration, Result

_TESTED_SIZE = 3


def state_of(
    build: Callable[[Domain, Naming], Kernel],
    values: Sequence[sp.Basic],
    scope: Scope,
    bindings: Bindings,
    declaration: Declaration,
) -> State:
    """The kernel over the scope's support, at these values of its usual parameters."""
    _require_normalised(build, scope.support)
    bindings = bindings.admitting(*values)
    kernel = build(bindings.general(scope.support), partial(unused_name, symbols=scope.symbols))
    general = bindings.general((tuple(values), scope.params, scope.domain))
    family = reparametrized(quantities.usual_family(kernel), *general)
    family = replace(family, cumulant=replace(kernel, declaration=declaration))
    return with_plain_conditions(State(scope, family, bindings))


def _require_normalised(build: Callable[[Domain, Naming], Kernel], support: Domain) -> None:
    """Each later check differentiates the kernel's normaliser, so that is first integrated."""
    small = (
        MatrixVariable(
            sp.MatrixSymbol(f"x{place}", _TESTED_SIZE, _TESTED_SIZE if matrix.symmetric else 1),
            matrix.within,
            matrix.total and sp.Integer(1 if matrix.total == 1 else _TESTED_SIZE + 1),
        )
        for place, matrix in enumerate(support.matrices)
    )
    if not is_normalised(build(Domain(matrices=tuple(small)), str)):
        raise CheckFailedError(
            "The normaliser of this density disagrees with its numerical integral. This is a fault "
            "in symfisher; please report the declaration."
        )


class KernelModel(MatrixModel):
    """A model whose observation is a vector or a matrix, and whose density is known."""

    @classmethod
    def _holding(cls, state: State) -> Self:
        return super()._holding(with_plain_conditions(state))

    def _alike(self, state: State) -> KernelModel:
        kind = KernelModel if isinstance(self, KernelSegment | MatrixSegment) else type(self)
        return kind._holding(_with_small_matrices(state))

    @property
    def _origin(self) -> Any:  # type: ignore[override]
        raise NoClosedFormError(
            "That is not available when the observation is a vector or a matrix. This model has "
            "fisher(), crlb(), efficient_information(), score(), observed_information(), mean(), "
            "variance(), entropy(), kl() and jeffreys(). For a small fixed size, declare scalar "
            'observations instead, as in over="x1, x2".'
        )

    @property
    def _observation(self) -> sp.Basic:
        first, *others = self._scope.support.symbols
        return sp.Tuple(first, *others) if others else first

    def score(self) -> MatrixFormula:
        """The gradient of the log-density; a tuple of gradients if a parameter is a matrix."""
        result = quantities.Likelihood(self._state.family).score()
        reference = free_of(self._state, references.Score)
        return self._state.formula(result, reference, About("score", size=sp.S.One))

    def observed_information(self, *, coordinates: str = "vec") -> MatrixFormula:
        """Minus the second derivative of the log-density, laid out as `fisher` is."""
        likelihood = quantities.Likelihood(self._state.family)
        state = replace(self._state, family=likelihood.family)
        form = free_coordinates.in_free_coordinates(likelihood.observed_information(), state.family)
        blocks = Blocks(form, layout_for(coordinates, "short", "vech"))
        reference = references.Information(free_of(state), blocks.layout, observed=True)
        return matrix_of(
            blocks, "J", reference, state, About("observed information", size=sp.S.One)
        )

    def mean(self) -> MatrixFormula:
        """The mean of the observation; for a complex one, of its real and imaginary parts."""
        family = self._state.family
        own = quantities.observation_coordinates(quantities.kernel_of(family))
        reference = free_of(self._state, references.Moments, own)
        return self._state.formula(
            family.result(quantities.mean(family)), reference, About("mean", self._observation)
        )

    def covariance(self, *, coordinates: str = "vec") -> MatrixFormula:
        """The covariance of vec, or vech, of the observation, true entry by entry."""
        form = quantities.covariance(self._state.family)
        blocks = Blocks(form, layout_for(coordinates, "symmetrized", "dual vech"))
        reference = free_of(self._state, references.Moments, form.coordinates, blocks.layout)
        return matrix_of(
            blocks, "V", reference, self._state, About("covariance", self._observation)
        )

    def entropy(self) -> MatrixFormula:
        """-E[log f] for one observation, in nats."""
        result, reference = (
            quantities.entropy(self._state.family),
            free_of(self._state, references.Entropy),
        )
        return _measure(self._state, result, reference, {}, "entropy")

    def kl(self, suffix: str = "_2") -> MatrixFormula:
        """E[log f - log f_2] under the first law. The second one's parameters carry the suffix."""
        if not isinstance(suffix, str):
            raise DeclarationError(
                'kl() compares two laws of one model, and takes only a suffix such as "_2" for the '
                "second one's parameters. Declare a model that holds both laws."
            )
        scope, second = with_second_parameters(self._scope, suffix)
        for matrix in self._scope.domain.matrices:
            if (symbol := matrix.symbol) in scope.params:
                scope, second[symbol] = scope.introduce(
                    symbol.name + suffix, "suffix", shape=symbol.shape, within=matrix.within
                )
        state = self._state.within(scope)
        second = state.bindings.general(second)
        reference = free_of(state, references.Divergence, tuple(second.items()))
        result = quantities.divergence(state.family, second)
        return _measure(state, result, reference, second, "Kullback-Leibler divergence")

    def _segment(  # type: ignore[override]
        self,
        first: Source,
        base: Source,
        param: Source,
        given: Source,
        is_between: bool,
    ) -> MatrixModel:
        arguments = (self._state, first, base, param, given, is_between)
        if len(self.params) == 1 and self._state.family.coordinates[0].symmetric:
            return KernelMatrixSegment._along(*changes.along_line(*arguments))
        return KernelSegment._holding(_with_small_matrices(changes.along_lists(*arguments)))


class KernelSegment(KernelModel):
    """A one-parameter submodel along a straight line in its parent's parameters."""

    def fisher(
        self,
        n: Source = 1,
        *,
        given: Source = None,
        form: str | None = None,
        coordinates: str = "vec",
    ) -> MatrixFormula:
        """The information about the position on the line, which has a single form here."""
        if form not in (None, "trace", "closed"):
            raise NoClosedFormError(
                f"The form {form!r} belongs to segments of one symmetric matrix. Leave form= out."
            )
        return super().fisher(n, given=given, coordinates=coordinates)

    def interval(self) -> sp.Interval:
        """The values of the parameter for which the line stays inside the parent's domain."""
        family = with_sizes(self._state.family)
        (theta,) = family.params
        if open_ := [c for c in family.conditions if c.has(theta) and c.has(sp.MatrixExpr)]:
            raise NoClosedFormError(
                f"The segment is valid where {open_[0]}, which could not be solved for {theta}. "
                "A compiled formula is nan elsewhere."
            )
        found = segments.interval(narrowed(family.domain, *family.conditions), theta)
        return found.xreplace(self._scope.own_symbols)


class KernelMatrixSegment(MatrixSegment, KernelModel):
    """A straight line of symmetric matrices, whose information has several forms."""

    def estimator(self, *arguments: Any, **options: Any) -> Any:
        """Estimators along a line belong to families that are declared by a cumulant."""
        raise NoClosedFormError(
            "Estimators along a segment are found for a family with one sufficient statistic. "
            "Use families.gaussian_covariance, families.wishart or ExponentialFamily."
        )

    best_weight = estimator


def _measure(
    state: State,
    result: Result,
    reference: references.Entropy | references.Divergence,
    second: Mapping[sp.Basic, sp.Basic],
    quantity: str,
) -> MatrixFormula:
    """For counts it extends to the ends of the parameters at which the numerics confirm it."""
    if reference.kernel.support.matrices[0].within == "Counts":
        result = replace(result, is_mean_of_logarithm=True)
        ends = ends_of_kernel(result, reference, state.family.params, second)
        result = replace(result, domain=result.domain.with_closed(ends))
    return state.formula(result, reference, About(quantity, size=sp.S.One))


def _with_small_matrices(state: State) -> State:
    """Exact matrices with few rows take the place of their names, so that traces are worked out."""
    for symbol, value in state.bindings.values.items():
        if not value.has(Data) and all(
            n.is_Integer and n <= MOST_WRITTEN_ROWS for n in map(sp.S, value.shape)
        ):
            others = {s: x for s, x in state.bindings.values.items() if s != symbol}
            state = replace(state, bindings=replace(state.bindings, values=others))
            state = state.replacing(symbol, value)
    family = state.family
    information = replace(family.information, expr=family.words.normal(family.information.expr))
    return replace(state, family=replace(family, information=information))


def with_plain_conditions(state: State) -> State:
    """With definiteness as limits on scalars, where the structure gives them."""
    family, kept = state.family, []
    for condition in family.conditions:
        parts = list(plain_conditions(condition, family.words))
        if sp.false in parts:
            raise DeclarationError(
                f"The law needs {shown(condition, state)}, which never holds. Check the signs, and "
                "the sets in params= and given=."
            )
        kept += [part for part in parts if part is not sp.true]
    return replace(state, family=replace(family, conditions=tuple(dict.fromkeys(kept))))
