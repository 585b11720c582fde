"""Gaussian vectors, declared by their mean and their covariance."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.gaussian_determinants import plain_conditions
from symfisher.algebra.matrix.nodes import Data, Vec, product, total
from symfisher.algebra.matrix.words import Polynomial, Words
from symfisher.declare import Scope, read_scope
from symfisher.declare.imaginary import read_complex
from symfisher.declare.typed_kernels import normal_kernel
from symfisher.derive.matrix.definitions import label, names
from symfisher.derive.shapes import unused_name
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.matrix import reading
from symfisher.matrix.state import State
from symfisher.matrix.typed_model import KernelModel, state_of, with_plain_conditions
from symfisher.model import Gaussian
from symfisher.model.base import Source


class MatrixGaussian(KernelModel, Gaussian):
    """A normal vector whose mean and covariance are any functions of the parameters.

    A scalar mean is repeated, and a scalar `cov` is that multiple of the identity. If the mean is
    a matrix, `cov` is the covariance of its vec. `complex=True` is circular noise of total
    covariance `cov`, which is real.

    >>> MatrixGaussian(mean="X*b", cov="v", params="b in R(k)", given="X in R(N, k), v > 0").crlb()
    v*inv(X.T*X)
    """

    def __init__(
        self,
        *,
        mean: Source = 0,
        cov: Source = None,
        params: Source,
        given: Source = None,
        index: Source = None,
        over: Source = None,
        complex: bool = False,
    ) -> None:
        if cov is None:
            raise DeclarationError('Give the covariance, as in cov="s2*identity(N)".')
        if index is not None:
            raise NoClosedFormError(
                "index= is for scalar observations. Stack them into one vector, as in "
                'mean="X*b" with given="X in R(N, k)", or count identical vectors with n=.'
            )
        sources = [x for x in (mean, cov) if not hasattr(x, "__array__") or hasattr(x, "atoms")]
        scope = read_scope(params, given, over, sources)
        is_text = complex and any(mean is source for source in sources)
        centre = _read_complex(scope, mean) if is_text else _read(scope, mean, "mean")
        scope, bindings, (centre, spread) = _with_named_arrays(
            scope, centre, _read(scope, cov, "cov")
        )
        centre, spread = _fitted(centre, spread)
        _require_covariance(spread, scope)
        if unused := [p for p in scope.params if not sp.Tuple(centre, spread).has(p)]:
            raise DeclarationError(
                f"Neither the mean nor the covariance depends on {unused[0]}. Drop it from params=."
            )
        scope = _with_observation(scope, centre, complex)
        means = [
            x if x.cols == 1 else Vec(x) for x in (_parts(centre, scope) if complex else [centre])
        ]
        values = (*means, product(sp.Rational(1, len(means)), spread))
        bindings = bindings.admitting(*values)
        bindings = replace(bindings, rigid=bindings.rigid or centre.cols != 1)
        kernel = normal_kernel(
            bindings.general(scope.support), partial(unused_name, symbols=scope.symbols)
        )
        kernel = replace(kernel, declaration=(("mean", centre), ("covariance", spread)))
        self._state = with_plain_conditions(state_of(kernel, values, scope, bindings))

    def _alike(self, state: State) -> MatrixGaussian:  # type: ignore[override]
        return MatrixGaussian._holding(state)


def _read(scope: Scope, source: Source, what: str) -> sp.Basic:
    value = reading.read_value(source, what, replace(scope, support=Domain()))
    if not isinstance(value, sp.Expr):
        raise DeclarationError(f"{what}= takes a function of the parameters, not a condition.")
    return value


def _read_complex(scope: Scope, source: Source) -> sp.Basic:
    whole, *imaginary = read_complex(scope, source, "mean")
    return whole + sp.I * imaginary[0] if imaginary else whole


def _with_named_arrays(scope: Scope, *values: sp.Basic) -> tuple[Scope, Bindings, list[sp.Basic]]:
    """An array enters the derivation as a known symbol."""
    arrays, named = {}, []
    for value, choices in zip(values, ("mu m", "C V"), strict=True):
        if isinstance(value, Data):
            symbol = label(next(names(choices, scope.symbols)), value)
            is_square = value.rows == value.cols and choices == "C V"
            arrays[symbol] = (
                reading.fitted(value, "covariance", symbol, True, scope) if is_square else value
            )
            within = reading.narrowest_set(arrays[symbol], is_square)
            if is_square and within != "PD":
                raise DeclarationError(
                    "The array in cov= is not positive definite. Check its entries."
                )
            added = Domain(matrices=(MatrixVariable(symbol, within),))
            scope, value = replace(scope, domain=scope.domain + added), symbol
        named.append(value)
    return scope, Bindings(values=arrays), named


def _fitted(mean: sp.Basic, cov: sp.Basic) -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
    """Both as matrices, in shapes that belong together."""
    if not mean.is_Matrix and not cov.is_Matrix:
        raise DeclarationError(
            "The mean and the covariance are scalars, but vectors or matrices are declared. "
            'Give the size, as in cov="s2*identity(N)", or declare scalars.'
        )
    if not cov.is_Matrix:
        cov = product(cov, sp.Identity(mean.rows * mean.cols))
    if cov.rows != cov.cols:
        raise DeclarationError(f"cov= must be square, but {cov} is {cov.rows} × {cov.cols}.")
    if not mean.is_Matrix:
        mean = product(mean, sp.OneMatrix(cov.rows, 1))
    if mean.rows * mean.cols != cov.rows:
        raise DeclarationError(
            f"The mean {mean} has {mean.rows * mean.cols} entries, but the covariance {cov} is "
            f"{cov.rows} × {cov.cols}. Give them one size."
        )
    return (sp.Transpose(mean) if mean.rows == 1 != mean.cols else mean), cov


def _require_covariance(cov: sp.MatrixExpr, scope: Scope) -> None:
    words = Words(scope.domain)
    if not words.is_symmetric(cov) and not (
        isinstance(cov, sp.MatrixBase) and all(words.tidy(x) == 0 for x in cov - cov.T)
    ):
        raise DeclarationError(
            f"The covariance {cov} is not symmetric. Check its entries, or declare its matrices "
            "in PD(d) or Sym(d)."
        )
    if sp.false in plain_conditions(PositiveDefinite(cov), words):
        raise DeclarationError(
            f"The covariance {cov} is never positive definite. Check its signs and its rank, and "
            "the sets in params= and given=."
        )


def _with_observation(scope: Scope, mean: sp.MatrixExpr, is_complex: bool) -> Scope:
    support = scope.support
    fits = all(m.within == "R" and m.symbol.shape == mean.shape for m in support.matrices)
    if (
        len(support.symbols) > 1
        or support.conditions
        or not fits
        or any(v.integer for v in support.variables)
    ):
        raise DeclarationError(
            f"over= only names a Gaussian's observation, which takes every real value and is "
            f'{mean.rows} × {mean.cols} here. Write over="y", or leave it out.'
        )
    name = support.symbols[0].name if support.symbols else "y"
    stems = [f"{name}_re", f"{name}_im"] if is_complex else [name]
    symbols = (label(unused_name(stem, scope.domain.symbols), mean) for stem in stems)
    own = {s: x for s, x in scope.own_symbols.items() if s not in support.variables}
    support = Domain(matrices=tuple(MatrixVariable(symbol, "R") for symbol in symbols))
    return replace(scope, support=support, own_symbols=own)


def _parts(mean: sp.MatrixExpr, scope: Scope) -> list[sp.MatrixExpr]:
    """The real and the imaginary part. Every symbol is real."""
    words, parts = Words(scope.domain), ([], [])  # type: ignore[var-annotated]
    for word, scalar in words.expand(mean).terms.items():
        matrix = words.written(Polynomial(mean.shape, {word: sp.S.One}))
        if matrix.has(sp.I):
            matrix = matrix if matrix.has(sp.MatrixSymbol) else matrix.as_explicit()
            pieces = (
                (scalar * matrix).as_real_imag()
                if isinstance(matrix, sp.MatrixBase)
                else [matrix] * 2
            )
        else:
            pieces = [product(piece, matrix) for piece in scalar.as_real_imag()]
        if sp.Tuple(*pieces).has(sp.I, sp.re, sp.im, sp.arg, sp.atan2):
            raise DeclarationError(
                f"The mean {mean} cannot be split into a real and an imaginary part. Write it as "
                "u + I*v, with real u and v."
            )
        for part, piece in zip(parts, pieces, strict=True):
            part.append(piece)
    return [total(sp.ZeroMatrix(*mean.shape), *part) for part in parts]
