"""The Gaussian covariance model and the Wishart laws: cumulants, and when the laws exist."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.matrix.bindings import Requirement
from symfisher.algebra.matrix.definite import Rank
from symfisher.algebra.matrix.nodes import Packed, RealForm, product
from symfisher.algebra.matrix.structured import read_size
from symfisher.algebra.names import unused_name
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope, names, read_cumulant
from symfisher.declare.sources import free_names, own_symbols, tree_of
from symfisher.errors import DeclarationError
from symfisher.model import ExponentialFamily, Model
from symfisher.model.sources.matrix.cumulant import MatrixCumulant, source_of
from symfisher.model.sources.matrix.state import Observation, State


def gaussian_covariance(d: Any) -> Model:
    """Centred Gaussian vectors x in d dimensions, with the covariance `Sigma` as the parameter.

    The sufficient statistic is -x xᵀ/2, so its mean is -Sigma/2.

    >>> gaussian_covariance("d").fisher()
    kron(inv(Sigma), inv(Sigma))/2
    """
    size = _size(d)
    s, scale = (unused_name(name, size.free_symbols) for name in ("s", "Sigma"))
    cumulant = -sp.log(sp.Determinant(sp.MatrixSymbol(s, size, size))) / 2
    state = source_of(*read_cumulant(cumulant, f"{s} in PD({size})", None)).state
    x = sp.MatrixSymbol("x", state.scope.params[0].rows, 1)
    seen = Observation(x, MatrixSet.REAL, product(-sp.S.Half, x, sp.Transpose(x)))
    return _by_scale(replace(state, observation=seen), f"inv({scale})", scale, size)


def wishart(d: Any, p: Any) -> Model:
    """The d × d Wishart law with shape p and scale `sigma`, whose mean is p sigma.

    The sum of n outer products of N(0, Sigma) vectors has p = n/2 and sigma = 2 Sigma.

    >>> wishart("d", "p").fisher()
    p*kron(inv(sigma), inv(sigma))
    """
    return _wishart(_size(d), p, None)


def noncentral_wishart(d: Any, p: Any, a: Any) -> Model:
    """The noncentral Wishart law with scale `sigma`, whose mean is p sigma + sigma a sigma.

    `a` is positive semi-definite: a name, a matrix of numbers, or a structured matrix.

    >>> noncentral_wishart("d", "p", "a").mean()
    p*sigma + sigma*a*sigma
    """
    is_name = isinstance(a, sp.MatrixSymbol) or (isinstance(a, str) and a.isidentifier())
    size = _size(d)
    if isinstance(a, sp.MatrixSymbol) and tuple(map(read_size, a.shape)) != (read_size(size),) * 2:
        raise DeclarationError(f"{a} is {a.rows} × {a.cols}, but must be {size} × {size}.")
    name = str(a) if is_name else unused_name("a", [*size.free_symbols, *_shape_symbols(p)])
    family = _wishart(
        size, p, a if isinstance(a, sp.MatrixSymbol) else sp.MatrixSymbol(name, size, size)
    )
    return family if is_name else family.fix(**{name: a})


def complex_wishart(d: Any, p: Any) -> Model:
    """The law of the sum of p products z zᴴ of circular Gaussian vectors with covariance `sigma`.

    A Hermitian matrix H is held as the real matrix H.real + H.imag. The mean is p sigma.

    >>> complex_wishart("d", "p").crlb("logdet(real_form(sigma))/2")
    d/p
    """
    size = _size(d)
    taken = [*size.free_symbols, *_shape_symbols(p)]
    given, scope, shape, count = _shape_and_count(size, p)
    s, scale = (sp.MatrixSymbol(unused_name(x, taken), size, size) for x in ("s", "sigma"))
    cumulant = -shape.xreplace(scope.own_symbols) * sp.log(sp.Determinant(-RealForm(s))) / 2
    state = source_of(*read_cumulant(cumulant, f"{s} in -HPD({size})", given or None)).state
    gindikin = Requirement(
        sp.Or(shape > count - 1, sp.Eq(sp.Mod(shape, 1), 0)),
        "There is no complex Wishart law of size {} with p = {}: the Gindikin set has the whole "
        "numbers, and every p above {}.",
        (count, shape, count - 1),
    )
    canonical = Packed(sp.Inverse(RealForm(scale)))
    return _by_scale(state.requiring(gindikin), -canonical, scale.name, size, "HPD")


def _wishart(size: sp.Expr, p: Any, a: sp.MatrixSymbol | None) -> Model:
    taken = [*size.free_symbols, *_shape_symbols(p), *([] if a is None else [a])]
    given, scope, shape, count = _shape_and_count(size, p)
    s = sp.MatrixSymbol(unused_name("s", taken), size, size)
    cumulant = -shape.xreplace(scope.own_symbols) * sp.log(sp.Determinant(-s))
    if a is not None:
        cumulant, given = cumulant + sp.Trace(a * sp.Inverse(-s)), [*given, f"{a} in PSD({size})"]
    state = source_of(*read_cumulant(cumulant, f"{s} in -PD({size})", given or None)).state
    gindikin = Requirement(
        sp.Or(shape > (count - 1) / 2, sp.Eq(sp.Mod(2 * shape, 1), 0)),
        "There is no Wishart law of size {} with p = {}: the Gindikin set has the multiples of "
        "1/2, and every p above {}.",
        (count, shape, (count - 1) / 2),
    )
    if a is None:
        x = sp.MatrixSymbol("X", count, count)
        seen = Observation(
            x, MatrixSet.POSITIVE_DEFINITE, x, (shape - (count + 1) / 2) * sp.log(sp.Determinant(x))
        )
        state = replace(state, observation=seen).requiring(gindikin)
    else:
        rank = Rank(sp.MatrixSymbol(a.name, count, count))
        low_rank = Requirement(
            sp.Or(shape >= (count - 1) / 2, rank <= 2 * shape),
            "The rank of a is {}, but with p = {} and size {} it can be at most 2p. "
            "Raise p, or lower the rank.",
            (rank, shape, count),
        )
        state = state.requiring(gindikin, low_rank)
    scale = unused_name("sigma", taken)
    return _by_scale(state, f"-inv({scale})", scale, size)


def _shape_and_count(size: sp.Expr, p: Any) -> tuple[list[Any], Scope, sp.Expr, sp.Expr]:
    """The limits on the symbols of p, their scope, and p and the size as it reads them."""
    given: list[Any] = [
        sp.Gt(x, 0, evaluate=False)
        for x in _shape_symbols(p)
        if x.name not in map(str, size.free_symbols)
    ]
    scope = Scope().with_given(given or None, [sp.Identity(size)])
    shape, count = scope.read(p, "p"), scope.read(size, "d")
    if shape.is_Matrix or shape.is_positive is False or shape.is_finite is False:
        raise DeclarationError(f"The shape p must be a positive number, not {shape}.")
    return given, scope, shape, count


def _by_scale(state: State, canonical: Any, scale: str, size: sp.Expr, within: str = "PD") -> Model:
    family = ExponentialFamily.from_source(MatrixCumulant(state))
    return family.reparametrize({family.params[0].name: canonical}, f"{scale} in {within}({size})")


def _size(d: Any) -> sp.Expr:
    """The user's own symbols are kept, so that results are in them."""
    if isinstance(d, str):
        d = Scope().with_given(None, [f"identity({d})"]).read(d, "d")
    checked = read_size(d)
    return d if isinstance(d, sp.Expr) and d.free_symbols else checked


def _shape_symbols(p: Any) -> list[sp.Symbol]:
    tree = tree_of(p, "p")[0]
    own = {symbol.name: symbol for symbol in own_symbols(tree)}
    return [
        own.get(name, sp.Symbol(name, positive=True))
        for name in free_names(tree)
        if name not in names.CONSTANTS
    ]
