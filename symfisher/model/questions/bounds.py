"""The information, and the bounds that rest on it."""

from __future__ import annotations

from dataclasses import replace

from symfisher.errors import DeclarationError, SingularInformationError
from symfisher.model.formulas.formula import Formula
from symfisher.model.questions.base import Questions, valid_coordinates
from symfisher.model.reading.arguments import Input, read_targets, sample_size, together
from symfisher.result import Quantity


class Bounds(Questions):
    def fisher(
        self,
        n: Input = 1,
        *,
        given: Input = None,
        form: str | None = None,
        coordinates: str = "vec",
    ) -> Formula:
        """The expected information in `n` independent observations; `n` may be a new name.

        For the vec of a symmetric matrix it is the short Kronecker form, which holds on symmetric
        directions. Along a segment of matrices, `form` is "trace", "logdet", "eigenvalues" or
        "closed"; by default the plainest is chosen.
        """
        scope, size = sample_size(self._with_given(given), n)
        claim = self._source.information_in(scope, form).matrix(
            size, valid_coordinates(coordinates)
        )
        return self._checked(claim, scope, Quantity.INFORMATION, size=size)

    def crlb(
        self,
        target: Input = None,
        n: Input = 1,
        *,
        bias: Input = None,
        given: Input = None,
        coordinates: str = "vec",
    ) -> Formula:
        """The least covariance of an estimator of `target` from `n` observations.

        `target` is a function of the parameters or a list of them, and by default all of them.
        The estimator is unbiased, unless `bias` gives its bias for each target.
        """
        scope, size = sample_size(self._for_targets(given, target, bias), n)
        targets = read_targets(scope, target, bias)
        claim = self._source.information_in(scope).bound(
            targets, size, valid_coordinates(coordinates)
        )
        biased = (("bias", together(targets.biases)),) if targets.biases else ()
        return self._checked(claim, scope, Quantity.BOUND, targets.shown, size, biased)

    def efficient_information(self, target: Input, n: Input = 1, *, given: Input = None) -> Formula:
        """The information about `target` that is left when all else is a nuisance.

        A symmetric matrix is taken in vech coordinates.
        """
        bound = self.crlb(target, n, given=given, coordinates="vech")
        about = replace(bound._result.about, quantity=Quantity.EFFICIENT_INFORMATION)
        try:
            return bound.inv()._named(about)
        except (SingularInformationError, DeclarationError):
            raise SingularInformationError(
                "The targets are constant, or functions of each other, so their information is not "
                "finite. Keep those that vary independently."
            ) from None
