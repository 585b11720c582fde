"""Gaussian models, declared by their mean and their covariance."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.declare import Law, Scope, read_scope
from symfisher.declare.imaginary import read_complex
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import unused_name
from symfisher.errors import DeclarationError
from symfisher.model.base import Source
from symfisher.model.indexed import over_index
from symfisher.model.model import Model
from symfisher.model.origins import Declared


class Gaussian(Model):
    """A normal observation whose mean and variance `cov` are any functions of the parameters.

    The observation is y, unless `over` names it. `complex=True` is circular noise of total variance
    `cov`: the mean may use the imaginary unit I, and the observation is the pair y_re, y_im.

    >>> line = Gaussian(mean="A + B*i", cov="v", params="A, B", given="v > 0", index="i in 0..N-1")
    >>> line.crlb("B").expr
    12*v/(N*(N**2 - 1))
    """

    def __new__(cls, **declaration: Any) -> Gaussian:
        """Vectors and matrices have a class of their own, which is built on this package."""
        if cls is Gaussian and declaration and _has_matrices(**declaration):
            from symfisher.matrix import MatrixGaussian

            return object.__new__(MatrixGaussian)
        return object.__new__(cls)

    def __init__(
        self,
        *,
        mean: Source = 0,
        cov: Source,
        params: Source,
        given: Source = None,
        index: Source = None,
        over: Source = None,
        complex: bool = False,
    ) -> None:
        scope = _with_observation(read_scope(params, given, over, [mean, cov], index), complex)
        means = read_complex(scope, mean, "mean") if complex else [_read(scope, mean, "mean")]
        variance = _read(scope, cov, "cov")
        if is_zero(variance, scope.domain) or sign_of(variance, scope.domain) == -1:
            raise DeclarationError(f"cov= is a variance, so it must be positive, not {variance}.")
        standard = _standard(scope)
        values = dict(zip(standard.params, (*means, variance / len(means)), strict=True))
        change = Change.between(
            standard.domain, standard.params, values, scope.params, scope.domain
        )
        self._scope = replace(scope, domain=change.domain)
        self._origin = over_index(Declared(standard).changed(change), self._scope)


def _read(scope: Scope, source: Source, what: str) -> sp.Basic:
    value = scope.read(source, what, observations=False)
    if not isinstance(value, sp.Expr):
        raise DeclarationError(f"{what}= takes a function of the parameters, not a condition.")
    return value


def _has_matrices(
    mean: Source = 0,
    cov: Source = None,
    params: Source = None,
    given: Source = None,
    index: Source = None,
    over: Source = None,
    complex: bool = False,
) -> bool:
    if any(isinstance(v, list | tuple) or getattr(v, "ndim", 0) for v in (mean, cov)):
        return True
    scope = read_scope(params, given, over, [mean, cov], index)
    if cov is None:
        raise DeclarationError('Give the variance or the covariance, as in cov="sigma^2".')
    means = read_complex(scope, mean, "mean") if complex else [_read(scope, mean, "mean")]
    values = [*means, *(read_complex(scope, cov, "cov") if complex else [_read(scope, cov, "cov")])]
    return bool((scope.domain + scope.support).matrices) or any(v.is_Matrix for v in values)


def _with_observation(scope: Scope, is_complex: bool) -> Scope:
    variables = scope.support.variables
    if len(variables) > 1 or scope.support.conditions or any(v.integer for v in variables):
        raise DeclarationError(
            "over= only names a Gaussian's observation, which takes every real value. "
            "For limits, call truncated() or censored()."
        )
    name = variables[0].symbol.name if variables else unused_name("y", scope.domain.symbols)
    if not is_complex:
        return replace(scope, support=Domain(variables or (Variable(sp.Symbol(name, real=True)),)))
    names = (unused_name(f"{name}_{part}", scope.domain.symbols) for part in ("re", "im"))
    return replace(scope, support=Domain(tuple(Variable(sp.Symbol(n, real=True)) for n in names)))


def _standard(scope: Scope) -> Law:
    """The law in its means and its variance, from which the model is a change of parameters."""
    observations = scope.support.symbols
    stems = ["mu"] if len(observations) == 1 else ["mu_re", "mu_im"]
    means = [sp.Symbol(unused_name(stem, scope.symbols), real=True) for stem in stems]
    v = sp.Symbol(unused_name("v", scope.symbols), positive=True)
    squares = sum((y - mean) ** 2 for y, mean in zip(observations, means, strict=True))
    density = sp.exp(-squares / (2 * v)) / sp.sqrt(2 * sp.pi * v) ** len(means)
    domain = Domain((*map(Variable, means), Variable(v, lower=sp.S.Zero)))
    return Law(density, scope.support, (*means, v), domain)
