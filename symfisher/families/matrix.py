"""The Gaussian covariance model and the Wishart laws: cumulants, and when the laws exist."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.algebra.matrix.definite import Rank
from symfisher.algebra.matrix.structured import as_size
from symfisher.declare import Scope, names
from symfisher.declare.sources import free_names, own_symbols, tree_of
from symfisher.derive.shapes import unused_name
from symfisher.errors import DeclarationError
from symfisher.matrix import MatrixFamily


def gaussian_covariance(d: Any) -> MatrixFamily:
    """Centred Gaussian vectors x in d dimensions, with the covariance `Sigma` as the parameter.

    The sufficient statistic is -x xᵀ/2, so its mean is -Sigma/2.

    >>> gaussian_covariance("d").fisher()
    kron(inv(Sigma), inv(Sigma))/2
    """
    size = _size(d)
    s, scale = (unused_name(name, size.free_symbols) for name in ("s", "Sigma"))
    cumulant = -sp.log(sp.Determinant(sp.MatrixSymbol(s, size, size))) / 2
    family = MatrixFamily(cumulant=cumulant, params=f"{s} in PD({size})")
    family = family.of_outer_products(-sp.S.Half)
    return _by_scale(family, f"inv({scale})", scale, size)


def wishart(d: Any, p: Any) -> MatrixFamily:
    """The d × d Wishart law with shape p and scale `sigma`, whose mean is p sigma.

    The sum of n outer products of N(0, Sigma) vectors has p = n/2 and sigma = 2 Sigma.

    >>> wishart("d", "p").fisher()
    p*kron(inv(sigma), inv(sigma))
    """
    return _wishart(_size(d), p, None)


def noncentral_wishart(d: Any, p: Any, a: Any) -> MatrixFamily:
    """The noncentral Wishart law with scale `sigma`, whose mean is p sigma + sigma a sigma.

    `a` is positive semi-definite: a name, a matrix of numbers, or a structured matrix.

    >>> noncentral_wishart("d", "p", "a").mean()
    p*sigma + sigma*a*sigma
    """
    is_name = isinstance(a, sp.MatrixSymbol) or (isinstance(a, str) and a.isidentifier())
    size = _size(d)
    if isinstance(a, sp.MatrixSymbol) and tuple(map(as_size, a.shape)) != (as_size(size),) * 2:
        raise DeclarationError(f"{a} is {a.rows} × {a.cols}, but must be {size} × {size}.")
    name = str(a) if is_name else unused_name("a", [*size.free_symbols, *_shape_symbols(p)])
    family = _wishart(
        size, p, a if isinstance(a, sp.MatrixSymbol) else sp.MatrixSymbol(name, size, size)
    )
    return family if is_name else family.fix(**{name: a})  # type: ignore[return-value]


def _wishart(size: sp.Expr, p: Any, a: sp.MatrixSymbol | None) -> MatrixFamily:
    taken = [*size.free_symbols, *_shape_symbols(p), *([] if a is None else [a])]
    given: list[Any] = [
        sp.Gt(x, 0, evaluate=False)
        for x in _shape_symbols(p)
        if x.name not in map(str, size.free_symbols)
    ]
    scope = Scope().with_given(given or None, [sp.Identity(size)])
    shape, count = scope.read(p, "p"), scope.read(size, "d")
    if shape.is_Matrix or shape.is_positive is False or shape.is_finite is False:
        raise DeclarationError(f"The shape p must be a positive number, not {shape}.")
    s = sp.MatrixSymbol(unused_name("s", taken), size, size)
    cumulant = -shape.xreplace(scope.own_symbols) * sp.log(sp.Determinant(-s))
    if a is not None:
        cumulant, given = cumulant + sp.Trace(a * sp.Inverse(-s)), [*given, f"{a} in PSD({size})"]
    family = MatrixFamily(cumulant=cumulant, params=f"{s} in -PD({size})", given=given or None)
    family = family.existing_when(
        sp.Or(shape > (count - 1) / 2, sp.Eq(sp.Mod(2 * shape, 1), 0)),
        "There is no Wishart law of size {} with p = {}: the Gindikin set has the multiples of "
        "1/2, and every p above {}.",
        *(count, shape, (count - 1) / 2),
    )
    if a is not None:
        rank = Rank(sp.MatrixSymbol(a.name, count, count))
        family = family.existing_when(
            sp.Or(shape >= (count - 1) / 2, rank <= 2 * shape),
            "The rank of a is {}, but with p = {} and size {} it can be at most 2p. "
            "Raise p, or lower the rank.",
            *(rank, shape, count),
        )
    scale = unused_name("sigma", taken)
    return _by_scale(family, f"-inv({scale})", scale, size)


def _by_scale(family: MatrixFamily, canonical: str, scale: str, size: sp.Expr) -> MatrixFamily:
    return family.reparametrize({family.params[0].name: canonical}, f"{scale} in PD({size})")  # type: ignore[return-value]


def _size(d: Any) -> sp.Expr:
    """The user's own symbols are kept, so that results are in them."""
    if isinstance(d, str):
        d = Scope().with_given(None, [f"identity({d})"]).read(d, "d")
    checked = as_size(d)
    return d if isinstance(d, sp.Expr) and d.free_symbols else checked


def _shape_symbols(p: Any) -> list[sp.Symbol]:
    tree = tree_of(p, "p")[0]
    own = {symbol.name: symbol for symbol in own_symbols(tree)}
    return [
        own.get(name, sp.Symbol(name, positive=True))
        for name in free_names(tree)
        if name not in names.CONSTANTS
    ]
