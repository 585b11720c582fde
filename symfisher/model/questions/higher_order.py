"""Beyond the first order: joint cumulants, corrections, and the geometry of a family."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.declare import Scope
from symfisher.declare.imaginary import names_of_parts
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError
from symfisher.model.formulas.formula import Formula, checked
from symfisher.model.higher_order import corrections, cumulants, geometry
from symfisher.model.higher_order.connection import Connection
from symfisher.model.questions.base import Questions
from symfisher.model.reading.arguments import (
    Input,
    listed,
    number_or_name,
    read_targets,
    sample_size,
)
from symfisher.model.sources.base import HasScore
from symfisher.result import About, Quantity, step


class HigherOrder(Questions):
    def joint_cumulant(self, *derivatives: Input, n: Input = 1) -> Formula:
        """The joint cumulant of derivatives of the log-likelihood of `n` observations.

        A name stands for a score, and a tuple of names for a higher derivative, up to 4 names in
        all. A name may be an entry, as "b[0]" is, and two of them may be whole vectors.

        >>> from symfisher import families
        >>> families.normal().joint_cumulant(("mu", "sigma"), "mu")
        -2/sigma**3
        """
        self._source.require_parameters()
        scope, size = sample_size(self._scope, n)
        index = cumulants.read_derivatives(scope, derivatives)
        claim = cumulants.joint_cumulant(self._source, scope, index, size)
        about = About(Quantity.JOINT_CUMULANT, cumulants.shown(index), size, self._declaration)
        return checked(claim, scope, replace(about, labels=((), ())))

    def mle_bias(self, target: Input = None, n: Input = "n", *, given: Input = None) -> Formula:
        """The term in 1/n of the bias of the maximum likelihood estimator, after Cox and Snell.

        >>> from symfisher import families
        >>> families.normal().mle_bias("sigma")
        ≈ -3*sigma/(4*n)
        """
        scope, size = sample_size(self._for_targets(given, target), n)
        targets = read_targets(scope, target)
        claim = corrections.bias(self._source, scope, targets.exprs, size)
        about = About(Quantity.BIAS, targets.shown, size, self._declaration, subject=Quantity.MLE)
        return checked(claim, scope, about)

    def adjusted_score(self, kind: str = "mean", n: Input = 1) -> Formula:
        """The score, adjusted so that its root has no "mean" or no "median" bias in 1/n.

        A sample has one adjustment, so each of `n` observations gets that share of it.
        """
        scope, size = sample_size(self._scope, n)
        claim = corrections.adjustment(self._source, scope, kind, size)
        added = self._checked(claim, scope, Quantity.SCORE)
        score = self._source.ability(HasScore, "adjusted_score").score()
        total = self._checked(score, self._scope, Quantity.SCORE) + added
        result = total._claim.result
        quantity = Quantity.MEAN_ADJUSTED if kind == "mean" else Quantity.MEDIAN_ADJUSTED
        about = replace(added._claim.result.about, quantity=quantity, size=sp.S.One)
        last = step("the score, plus that", label("U_star", result.expr), result.expr)
        result = replace(result, steps=(*added._claim.result.steps, last), about=about)
        return Formula(replace(total._claim, result=result), total._own_symbols, [total], True)

    def bartlett(self, *interest: Input) -> Formula:
        """The b in E[LR] = q*(1 + b/n), for a test that sets the q parameters of `interest`.

        Those are all by default. One may be a whole vector or matrix, or an entry such as "b[1]".

        >>> from symfisher import families
        >>> families.normal().bartlett("mu")
        3/2
        """
        scope = self._scope
        names = [x for group in interest for x in listed(group)]
        whole = [part for x in names for part in names_of_parts(scope, x)]
        tested = [cumulants.read_part(scope, x) for x in whole] or list(scope.params)
        claim = corrections.bartlett(self._source, scope, tested)
        about = About(Quantity.BARTLETT, sp.Tuple(*tested), declaration=self._declaration)
        return checked(claim, scope, replace(about, labels=((), ())))

    def christoffel(self, alpha: Input = 0) -> Formula:
        """E[(l_ij + (1 - alpha)/2*l_i*l_j)*l_k], with the axes (i, j, k). `alpha` may be a name."""
        scope, alpha = self._with_alpha(alpha)
        claim = geometry.christoffel(self._source, scope, alpha)
        pairs = tuple(sp.Tuple(i, j) for i in scope.params for j in scope.params)
        about = About(Quantity.CONNECTION, _stated(alpha), declaration=self._declaration)
        flat = checked(claim, scope, replace(about, labels=(pairs, ())))
        return Connection(flat, scope.params) if scope.params[1:] else flat

    def curvature(self, alpha: Input = 0) -> Formula:
        """The scalar curvature of the alpha-connection. For two parameters it is twice Gauss's.

        >>> from symfisher import families
        >>> families.normal().curvature("alpha")
        alpha**2 - 1
        """
        scope, alpha = self._with_alpha(alpha)
        claim = geometry.curvature(self._source, scope, alpha)
        about = About(Quantity.CURVATURE, _stated(alpha), declaration=self._declaration)
        return checked(claim, scope, replace(about, labels=((), ())))

    def statistical_curvature(self) -> Formula:
        """Efron's gamma² for one parameter, which is 0 in a full exponential family."""
        claim = geometry.statistical_curvature(self._source, self._scope)
        return self._checked(claim, self._scope, Quantity.STATISTICAL_CURVATURE)

    def _with_alpha(self, alpha: Input) -> tuple[Scope, sp.Expr]:
        self._source.require_parameters()
        scope, value = number_or_name(self._scope, alpha, "alpha")
        if value.has(*scope.params, sp.oo, -sp.oo):
            raise DeclarationError(
                f"The order of a connection is finite and free of the parameters, so it cannot be "
                f"{value}. Pass a number, or a new name."
            )
        return scope, value


def _stated(alpha: sp.Expr) -> sp.Basic | None:
    return None if str(alpha) == "alpha" else sp.Eq(sp.Symbol("alpha"), alpha, evaluate=False)
