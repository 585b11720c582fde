"""The source of a normal scalar, real or complex."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.declare import Law, Scope
from symfisher.derive.pullback import Change
from symfisher.errors import DeclarationError
from symfisher.fit.data import complex_name
from symfisher.model.sources.base import Source
from symfisher.model.sources.regions.cells import over_indices
from symfisher.model.sources.regions.noise import WhiteNoise
from symfisher.model.sources.scalar.law import Declared


def source_of(scope: Scope, means: Sequence[sp.Expr], variance: sp.Expr) -> Source:
    """Two `means` are the real and the imaginary part, which share the variance."""
    scope = _with_observation(scope, len(means) > 1)
    if is_zero(variance, scope.domain) or sign_of(variance, scope.domain) == -1:
        raise DeclarationError(f"cov= is a variance, so it must be positive, not {variance}.")
    if not all(index.integer for index in scope.indices):
        return WhiteNoise(scope, (*means, variance))
    standard = _standard(scope)
    values = dict(zip(standard.params, (*means, variance / len(means)), strict=True))
    change = Change.between(standard.domain, standard.params, values, scope.params, scope.domain)
    scope = replace(scope, domain=change.domain)
    return over_indices(Declared.of(standard).pulled_back(scope, change))


def _with_observation(scope: Scope, is_complex: bool) -> Scope:
    variables = scope.support.variables
    if is_complex and variables and complex_name(scope.support.symbols):
        variables = (Variable(sp.Symbol(variables[0].symbol.name.removesuffix("_re"))),)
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
