"""Models that are declared otherwise than by a density. Each only picks a source."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symfisher.algebra.scalar.tidy import is_zero
from symfisher.declare import Scope, read_cumulant, read_scope
from symfisher.declare.imaginary import read_complex
from symfisher.errors import DeclarationError
from symfisher.model.model import Model
from symfisher.model.reading.arguments import Input, scalar
from symfisher.model.reading.values import read_value
from symfisher.model.sources.matrix import cumulant as matrix_cumulant
from symfisher.model.sources.matrix import gaussian as vector_gaussian
from symfisher.model.sources.regions.points import Points
from symfisher.model.sources.scalar import cumulant as scalar_cumulant
from symfisher.model.sources.scalar import gaussian as scalar_gaussian
from symfisher.model.sources.scalar.variance import ByVariance


class ExponentialFamily(Model):
    """The laws exp(<s, x> - cumulant(s)) times a base measure, in the canonical parameter s.

    The observation x is the sufficient statistic; for several parameters it is x1, x2, ..., and for
    a matrix it is X, with <s, X> = tr(sᵀ X). With `variance=`, a function of the mean that `params`
    names, the parameter is that mean.

    >>> ExponentialFamily(cumulant="-log(-s)", params="s < 0").variance_function()
    m**2
    >>> wishart = ExponentialFamily(cumulant="-p*logdet(-s)", params="s in -PD(d)", given="p > 0")
    >>> wishart.variance_function()
    kron(m, m)/p
    """

    def __init__(
        self,
        *,
        cumulant: Input = None,
        variance: Input = None,
        params: Input,
        given: Input = None,
        where: Input = None,
    ) -> None:
        if (cumulant is None) == (variance is None):
            raise DeclarationError("Pass exactly one of cumulant= and variance=.")
        if variance is None:
            declared, scope = read_cumulant(
                cumulant, () if params is None else params, given, where
            )
            kind = matrix_cumulant if scope.domain.matrices else scalar_cumulant
            self._source = kind.source_of(declared, scope)
            return
        scope = read_scope(() if params is None else params, given, sources=[variance], where=where)
        function = scalar(scope, variance, "variance")
        if len(scope.params) > 1 or scope.domain.matrices:
            raise DeclarationError(
                "With variance=, params names the mean alone. Put the other symbols in given=."
            )
        self._source = ByVariance(scalar_cumulant.with_statistic(scope), function)


class Gaussian(Model):
    """A normal scalar, vector or matrix whose mean and covariance are functions of the parameters.

    The observation is y, unless `over` names it. Beside a vector, a scalar mean is repeated and a
    scalar `cov` is that multiple of the identity. If the mean is a matrix, `cov` is the covariance
    of its vec. `complex=True` is circular noise of total covariance `cov`, which is Hermitian: both
    may use the imaginary unit I, and the observation is the pair y_re, y_im.

    >>> line = Gaussian(mean="A + B*i", cov="v", params="A, B", given="v > 0", index="i in 0..N-1")
    >>> line.crlb("B")
    12*v/(N*(N**2 - 1))
    >>> Gaussian(mean="X*b", cov="v", params="b in R(k)", given="X in R(N, k), v > 0").crlb()
    v*inv(X.T*X)
    """

    def __init__(
        self,
        *,
        mean: Input = 0,
        cov: Input = None,
        params: Input = None,
        given: Input = None,
        index: Input = None,
        over: Input = None,
        where: Input = None,
        complex: bool = False,
    ) -> None:
        if cov is None:
            raise DeclarationError('Give the variance or the covariance, as in cov="sigma^2".')
        texts = [x for x in (mean, cov) if not isinstance(x, np.ndarray)]
        scope = read_scope(params, given, over, texts, index, where)
        means, covs = _read(scope, mean, "mean", complex), _read(scope, cov, "cov", complex)
        if covs[1:] and not is_zero(covs.pop(), scope.domain):
            raise DeclarationError("cov= is a variance, so it must be real. Take abs() or re().")
        if (scope.domain + scope.support).matrices or means[0].is_Matrix or covs[0].is_Matrix:
            self._source = vector_gaussian.source_of(scope, _whole(*means), covs[0], complex)
        else:
            self._source = scalar_gaussian.source_of(scope, means, covs[0])


class PoissonProcess(Model):
    """Points that fall independently in the window `index`, with a mean number per unit of it.

    One observation is the whole record. `mean` is that of the number of points, and `expect(g)`
    that of the total of g over the points.

    >>> decay = PoissonProcess(intensity="A*exp(-t/tau)", index="t > 0", params="A > 0, tau > 0")
    >>> decay.crlb("tau")
    tau/A
    """

    def __init__(
        self,
        *,
        intensity: Input,
        index: Input,
        params: Input = None,
        given: Input = None,
        where: Input = None,
    ) -> None:
        scope = read_scope(params, given, None, [intensity], index, where)
        if not scope.indices:
            raise DeclarationError(
                'The points need a window, as in index="0 < t < T" or "x, y". For counts in a row '
                "of bins, declare their Poisson law with Model and index=."
            )
        self._source = Points(scope, [scalar(scope, intensity, "intensity")])


def _read(scope: Scope, source: Input, what: str, is_complex: bool) -> list[sp.Basic]:
    """The value, or the two parts of a complex scalar."""
    if is_complex and not (isinstance(source, np.ndarray) and source.ndim and np.isrealobj(source)):
        return read_complex(scope, source, what)
    if not isinstance(value := read_value(source, what, scope), sp.Expr):
        raise DeclarationError(f"{what}= takes a function of the parameters, not a condition.")
    return [value]


def _whole(real: sp.Basic, imaginary: sp.Expr | None = None) -> sp.Basic:
    return real if imaginary is None else real + sp.I * imaginary
