"""The questions that every exponential family of matrices answers, in whatever parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import sympy as sp

from symfisher import present
from symfisher.algebra.domain import MatrixVariable
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks, layout_for
from symfisher.algebra.matrix.forms import Form, inverse_form
from symfisher.check.references import matrices as references
from symfisher.declare import Scope
from symfisher.derive.matrix import bounds
from symfisher.derive.matrix.family import closes
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError, SingularInformationError
from symfisher.matrix import changes
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.ranks import with_full_rank
from symfisher.matrix.state import State
from symfisher.matrix.targets import listed, read_targets
from symfisher.model import Model
from symfisher.model.base import Source, sample_size
from symfisher.result import About, Declaration, step


class MatrixModel(Model):
    """A family that is known by its cumulant, with matrices among its symbols."""

    _state: State

    @classmethod
    def _holding(cls, state: State) -> Self:
        model = object.__new__(cls)
        model._state = state
        return model

    @property
    def _scope(self) -> Scope:  # type: ignore[override]
        return self._state.scope

    @property
    def _origin(self) -> Any:  # type: ignore[override]
        raise NoClosedFormError(
            "That needs a density, and this family of matrices is known only by its cumulant. "
            "It has mean(), covariance(), fisher(), crlb() and segment()."
        )

    def fisher(
        self, n: Source = 1, *, given: Source = None, coordinates: str = "vec"
    ) -> MatrixFormula:
        """The information in `n` observations.

        For a symmetric matrix it is the short Kronecker form, which holds on symmetric directions;
        with coordinates="vech" it is the information about the lower triangle.
        """
        from symfisher.matrix import simplex  # it is built on this module

        if closes(self._state.family.cumulant):
            return simplex.information_of(self._state, n, given, coordinates)
        state, count = counted(self._state, n, given)
        family = state.family
        blocks = Blocks(_times(family.information, count), layout_for(coordinates, "short", "vech"))
        reference = references.Information(state.declared, blocks.layout, count)
        return matrix_of(blocks, "J", reference, state, About("expected information", size=count))

    def crlb(
        self,
        target: Source = None,
        n: Source = 1,
        *,
        bias: Source = None,
        given: Source = None,
        coordinates: str = "vec",
    ) -> MatrixFormula:
        """The least covariance of an estimator of vec(target), true entry by entry.

        `target` is a scalar or matrix function of the parameters, or a list of them. The estimator
        is unbiased, unless `bias` gives its bias for each target.
        """
        from symfisher.matrix import simplex  # it is built on this module

        find = simplex.bound_of if closes(self._state.family.cumulant) else bound_of
        return find(self._state, target, n, given, coordinates, bias)

    def efficient_information(
        self, target: Source, n: Source = 1, *, given: Source = None
    ) -> MatrixFormula:
        """The information about `target` that is left when all else is a nuisance."""
        from symfisher.matrix import simplex

        return simplex.bound_of(self._state, target, n, given, inverted=True)

    def are_orthogonal(self, first: Source, second: Source) -> bool:
        """Whether the information between two parameters, or two lists of them, is zero."""
        from symfisher.matrix import simplex

        return simplex.are_orthogonal(self._state, first, second)

    def jeffreys(self) -> MatrixFormula:  # type: ignore[override]
        """sqrt(det(information)), for scalar parameters. Its mass is not sought."""
        from symfisher.matrix import simplex

        return simplex.jeffreys_prior(self._state)

    def expect(self, g: Source, *, given: Source = None) -> MatrixFormula:
        """Refused: only the first two moments are derived for vectors and matrices."""
        raise NoClosedFormError(
            "expect() takes scalar observations. For matrices, use mean() and variance()."
        )

    def mean(self) -> MatrixFormula:
        """The mean of the sufficient statistic; a tuple if it has several parts."""
        family = self._state.family
        parts = [family.words.normal(part) for part in family.mean]
        result = family.result(parts[0] if len(parts) == 1 else sp.Tuple(*parts))
        return self._state.formula(
            result, references.Mean(self._state.declared), About("mean of the sufficient statistic")
        )

    def covariance(self, *, coordinates: str = "vec") -> MatrixFormula:
        """The covariance of vec, or vech, of the sufficient statistic, true entry by entry."""
        return covariance_of(self._state, layout_for(coordinates, "symmetrized", "dual vech"))

    def variance(self) -> MatrixFormula:
        """The same as `covariance`."""
        return self.covariance()

    def reparametrize(
        self, mapping: Mapping[Any, Source], params: Source, *, given: Source = None
    ) -> MatrixModel:
        """The model in new parameters; `mapping` gives each old one that changes by them."""
        return self._alike(changes.reparametrized(self._state, mapping, params, given))

    def fix(self, /, *names: str | sp.Basic, **values: Source) -> MatrixModel:
        """The model in which the named parameters are known, and other symbols take values."""
        return self._alike(changes.fixed(self._state, names, values))

    def _alike(self, state: State) -> MatrixModel:
        return MatrixModel._holding(state)

    def _segment(  # type: ignore[override]
        self,
        first: Source,
        base: Source,
        param: Source,
        given: Source,
        is_between: bool,
    ) -> MatrixModel:
        from symfisher.matrix.segment import MatrixSegment  # a subclass of this class

        is_single = len(self.params) == 1 and self.params[0].is_Matrix
        if not is_single or closes(self._state.family.cumulant):
            return MatrixModel._holding(
                changes.along_lists(self._state, first, base, param, given, is_between)
            )
        return MatrixSegment._along(
            *changes.along_line(self._state, first, base, param, given, is_between)
        )

    def _declaration(self) -> Declaration:
        return self._state.bindings.particular(self._state.declaration)

    def __repr__(self) -> str:
        state, domain = self._state, self._scope.domain
        parts, changes = state.as_written
        sets = [_membership(m) for m in domain.matrices if m.symbol not in state.bindings.values]
        lines = [
            f"{type(self).__name__} in {', '.join(map(str, self.params))}",
            *(f"{name.removesuffix(' function')} {shown(part, state)}" for name, part in parts),
            *(f"{old} = {shown(value, state)}" for old, value in changes),
            f"for {', '.join([*map(present.text_of, domain.conditions), *sets])}",
        ]
        return "\n  ".join(line for line in lines if line != "for ")


def _membership(matrix: MatrixVariable) -> str:
    rows, columns = matrix.symbol.shape
    sizes = rows if matrix.symmetric or columns == 1 else f"{rows}, {columns}"
    return f"{matrix.symbol} in {matrix.within}({sizes})"


def shown(expr: sp.Basic, state: State) -> str:
    return present.text_of(state.bindings.particular(expr))


def counted(state: State, n: Source, given: Source, *sources: Source) -> tuple[State, sp.Expr]:
    """With the sample size, and with what `given` and the sources add."""
    scope, count = sample_size(state.scope.with_given(given, sources), n)
    return state.within(scope), count


def matrix_of(
    blocks: Blocks, name: str, reference: Any, state: State, about: About, **options: Any
) -> MatrixFormula:
    expr = blocks.matrix(state.family.words)
    rule = f"the {about.quantity} is read off the bilinear form"
    rule = "the bound follows by inverting the information" if name == "B" else rule
    result = state.family.result(expr, step(rule, label(name, expr), expr))
    if any(c.symbol.is_Matrix and c.symbol.cols != 1 for c in blocks.form.coordinates):
        about = replace(about, stacking="vech" if "vech" in blocks.layout else "vec")
    return state.formula(result, reference, about, blocks=blocks, **options)


def covariance_of(state: State, layout: Any, quantity: str = "covariance") -> MatrixFormula:
    """Its blocks go by the names of the parameters, where those have the statistic's shapes."""
    family = state.family
    form = family.covariance
    if changes.same_shapes(form.coordinates, family.coordinates):
        own = family.coordinates
        form = Form(form.at([c.left for c in own], [c.right for c in own]), own)
    return matrix_of(
        Blocks(form, layout),
        "V",
        references.Covariance(state.declared, layout),
        state,
        About(quantity),
    )


def bound_of(
    state: State,
    target: Source,
    n: Source,
    given: Source,
    coordinates: str,
    bias: Source,
    **options: Any,
) -> MatrixFormula:
    layout = layout_for(coordinates, "symmetrized", "dual vech")
    state, count = counted(state, n, given, *listed(target), *listed(bias))
    state, targets = read_targets(state, target, bias)
    family = state.family
    form = bounds.bound(_inverse_information(state), targets, family.words)
    state = with_full_rank(
        state, family.information, form.expr, state.declared.information_matrix, 0
    )
    reference = references.Bound(state.declared, targets, layout, count)
    aims = state.scope.params if target is None else with_sizes(tuple(x for _, x in targets))
    about = About("Cramér-Rao bound", sp.Tuple(*aims), count)
    return matrix_of(
        Blocks(_times(form, 1 / count), layout), "B", reference, state, about, **options
    )


def _inverse_information(state: State) -> Form:
    family = state.family
    if len(family.charts) == 1 and family.charts[0].means:
        own = family.coordinates
        return Form(family.covariance.at([c.left for c in own], [c.right for c in own]), own)
    is_scalar = len(family.params) == 1 and not family.params[0].is_Matrix
    try:
        if is_scalar or not state.is_singular:
            return inverse_form(family.information, family.words)
    except ZeroDivisionError:
        pass
    raise SingularInformationError(
        f"The information about {', '.join(map(str, family.params))} is singular: some change of "
        "them leaves the law as it is. Fix a parameter, or declare its set as Sym or PD if only "
        "its symmetric part matters."
    )


def _times(form: Form, factor: sp.Expr) -> Form:
    return replace(form, expr=factor * form.expr)
