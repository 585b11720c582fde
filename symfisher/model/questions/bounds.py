"""The information, and the bounds that rest on it."""

from __future__ import annotations

from copy import copy
from dataclasses import replace

import sympy as sp

from symfisher.check.declarations.constraints import require_regular_somewhere
from symfisher.errors import DeclarationError, SingularInformationError
from symfisher.model.bounds import chapman_robbins, van_trees
from symfisher.model.bounds.affine_sandwich import AffinelyMisspecified
from symfisher.model.bounds.constraints import constrained, sides_of
from symfisher.model.bounds.priors import read_priors, with_sizes_of
from symfisher.model.bounds.sandwich import Misspecified
from symfisher.model.formulas.formula import Formula
from symfisher.model.questions.base import Questions, valid_coordinates
from symfisher.model.reading.arguments import Input, read_targets, sample_size, together
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.result import Declaration, Quantity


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
        constraints: Input = None,
        prior: Input = None,
        given: Input = None,
        coordinates: str = "vec",
    ) -> Formula:
        """The least covariance of an estimator of `target` from `n` observations.

        `target` is a function of the parameters or a list of them, and by default all of them.
        The estimator is unbiased, unless `bias` gives its bias for each target. It may use that
        the parameters meet `constraints`, which are equalities such as "a + b = 0".

        With a `prior` it is van Trees' bound on the mean squared error of any estimator. That is a
        model whose observations are the parameters, a list of independent ones, or a mapping from
        the names of parameters to models.
        """
        sides = [] if constraints is None else sides_of(constraints)
        if prior is not None:
            if sides or bias is not None:
                raise DeclarationError(
                    "With prior= the bound holds for any estimator, so it takes no bias=. For "
                    "constraints, reparametrize() and put the prior on the free parameters."
                )
            sized = copy(self)
            sized._source = with_sizes_of(self._source, prior)
            return sized._with_prior(prior, target, n, given, valid_coordinates(coordinates))
        scope, size = sample_size(self._for_targets(given, target, bias, *sides), n)
        targets = read_targets(scope, target, bias)
        more: Declaration = (("bias", together(targets.biases)),) if targets.biases else ()
        if sides:
            self._source.require_parameters()
            targets = replace(targets, constraints=constrained(scope, sides))
            more += (("under the constraints", sp.Tuple(*targets.constraints)),)
        claim = self._source.information_in(scope).bound(
            targets, size, valid_coordinates(coordinates)
        )
        if sides:
            require_regular_somewhere(claim.described(scope).result)
        return self._checked(claim, scope, Quantity.BOUND, targets.shown, size, more)

    def _with_prior(
        self, prior: Input, target: Input, n: Input, given: Input, coordinates: str
    ) -> Formula:
        self._source.require_parameters()
        scope, priors = read_priors(self._for_targets(given, target), prior)
        scope, size = sample_size(scope, n)
        targets = read_targets(scope, target)
        claim = van_trees.bound(self._source, scope, priors, targets, size, coordinates)
        more = tuple(part for one in priors for part in one.declaration)
        return self._checked(claim, scope, Quantity.BAYESIAN_BOUND, targets.shown, size, more)

    def sandwich(self, truth: Questions, n: Input = 1) -> Formula:
        """The covariance of the MLE from many observations, if they follow the model `truth`.

        It is taken at the parameters nearest to the truth, and written in the truth's symbols.

        >>> from symfisher import families
        >>> families.poisson().sandwich(families.binomial(), n="m").expr
        n*p*(1 - p)/m
        """
        if not isinstance(truth, Questions):
            raise DeclarationError("sandwich() takes the model that the data follow in truth.")
        self._source.require_parameters()
        sources = self._source, truth._source
        is_scalar = all(x.has(ScalarLaw) for x in sources)
        pair: Misspecified | AffinelyMisspecified
        if is_scalar or not any((x.scope.domain + x.scope.support).matrices for x in sources):
            pair = Misspecified(*(x.ability(ScalarLaw, "sandwich") for x in sources))
        else:
            pair = AffinelyMisspecified(*sources)
        scope, size = sample_size(pair.scope, n)
        claim, params = pair.claim(scope, size), together(self._scope.params)
        return self._checked(claim, scope, Quantity.SANDWICH, params, size, pair.declaration)

    def chapman_robbins(
        self, target: Input = None, n: Input = 1, *, given: Input = None
    ) -> Formula:
        """A bound on the variance of an unbiased estimator of `target`, for one parameter.

        It needs no regularity: the support may move, and the parameter may be an integer.
        A supremum that has no closed form is defined in `where`.

        >>> from symfisher import Model
        >>> Model(pdf="1/t", over="0 < x < t", params="t > 0").chapman_robbins()
        t**2/4
        """
        scope, size = sample_size(self._for_targets(given, target), n)
        targets = read_targets(scope, target)
        claim = chapman_robbins.bound(self._source, scope, targets, size)
        return self._checked(claim, scope, Quantity.CHAPMAN_ROBBINS_BOUND, targets.shown, size)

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
