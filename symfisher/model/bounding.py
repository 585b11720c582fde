"""The information of a model, and the bounds that follow from it."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.check.references.information import OrthogonalSlopes
from symfisher.declare import Scope
from symfisher.derive import bounds, orthogonality
from symfisher.derive.shapes import as_matrix, squeezed
from symfisher.errors import DeclarationError
from symfisher.model import changes
from symfisher.model.base import ModelBase, Source, checked, sample_size
from symfisher.model.formula import Formula
from symfisher.model.indexed import invertible
from symfisher.model.origins import Claim
from symfisher.result import About


class Bounding(ModelBase):
    def fisher(self, n: Source = 1, *, given: Source = None) -> Formula:
        """The expected information in `n` independent observations; `n` may be a new name."""
        scope, size = sample_size(self._scope.with_given(given), n)
        about = self._about("expected information", size=size)
        return _for_sample(self._information(scope), size, scope, about)

    def crlb(
        self, target: Source = None, n: Source = 1, *, bias: Source = None, given: Source = None
    ) -> Formula:
        """The least covariance of an estimator of `target` from `n` observations.

        `target` is a function of the parameters or a list of them, and by default all of them.
        The estimator is unbiased, unless `bias` gives its bias for each target.
        """
        sources = [source for source in (target, bias) if source is not None]
        scope, size = sample_size(self._scope.with_given(given, sources), n)
        means = _column(scope, target, "target")
        about = self._about("Cramér-Rao bound", squeezed(means), size)
        if bias is not None:
            if (shift := _column(scope, bias, "bias")).shape != means.shape:
                raise DeclarationError(
                    f"bias= needs one entry for each of the {len(means)} targets."
                )
            means += shift
            about = replace(about, declaration=(*about.declaration, ("bias", squeezed(shift))))
        return _for_sample(self._bound(means, scope), 1 / size, scope, about)

    def efficient_information(
        self, target: Source, n: Source = 1, *, given: Source = None
    ) -> Formula:
        """The information about `target` that is left when all else is a nuisance."""
        scope, size = sample_size(self._scope.with_given(given, [target]), n)
        targets = _column(scope, target, "target")
        bound, reference = self._bound(targets, scope)
        result = bounds.efficient_information(bound)
        axes = scope.params[: as_matrix(bound.expr).rows]
        claim = Claim(result, check.bound_from(reference, axes, axes))
        about = self._about("efficient information", squeezed(targets), size)
        return _for_sample(claim, size, scope, about)

    def are_orthogonal(self, first: Source, second: Source) -> bool:
        """Whether the information between two parameters, or two lists of them, is zero."""
        rows, columns = (
            [self._scope.params.index(changes.parameter(self._scope, name)) for name in names]
            for names in (
                group if isinstance(group, list | tuple) else [group] for group in (first, second)
            )
        )
        information = self.fisher()._result
        return all(
            is_zero(entry, information.valid_domain)
            for entry in as_matrix(information.expr)[rows, columns]
        )

    def orthogonal_parameter(self, to: Source) -> Formula:
        """In a model with two parameters, one orthogonal to `to`; any function of it is too."""
        params = self._scope.params
        if len(params) != 2:
            raise DeclarationError(
                f"An orthogonal parameter is found for two parameters, and this model has "
                f"{len(params)}. Make the others known with fix()."
            )
        kept = params.index(changes.parameter(self._scope, to))
        information, reference = self._origin.information
        result = orthogonality.orthogonal_parameter(information, params, kept)
        claim = Claim(result, OrthogonalSlopes(reference, params, kept))
        return checked(claim, self._scope, self._about("orthogonal parameter", params[kept]))

    def _information(self, scope: Scope) -> Claim:
        result, reference = self._origin.information
        return Claim(replace(result, domain=scope.domain), reference)

    def _bound(self, targets: sp.Matrix, scope: Scope) -> Claim:
        information, reference = invertible(self._information(scope), self._origin)
        result = bounds.bound(information, scope.params, list(targets), self._origin.law.density)
        return Claim(result, check.bound_from(reference, scope.params, list(targets)))


def _column(scope: Scope, source: Source, what: str) -> sp.Matrix:
    if source is None:
        return sp.Matrix(scope.params)
    return sp.Matrix(list(as_matrix(changes.entries(scope, source, what))))


def _for_sample(claim: Claim, factor: sp.Expr, scope: Scope, about: About) -> Formula:
    result = bounds.times(claim.result, factor, "independent observations add their information")
    return checked(Claim(result, check.scaled(claim.reference, factor)), scope, about)
