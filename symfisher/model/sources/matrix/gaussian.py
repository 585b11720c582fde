"""Gaussian vectors, declared by their mean and their covariance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.definite import PositiveDefinite, scalar_sign
from symfisher.algebra.matrix.determinants import plain_conditions
from symfisher.algebra.matrix.nodes import Data, can_write_out, product, total
from symfisher.algebra.matrix.words import Words, WordSum, hide_matrices
from symfisher.algebra.names import unused_name
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope
from symfisher.declare.kernels import normal_kernel, stacked
from symfisher.derive.matrix.definitions import names
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.reading import values as reading
from symfisher.model.reading.numbers import value_of
from symfisher.model.sources.matrix.kernel import MatrixDensity, state_of
from symfisher.present import text_of

_MOST_WRITTEN_PARAMS = 15


def source_of(scope: Scope, mean: sp.Basic, cov: sp.Basic, is_complex: bool) -> MatrixDensity:
    if scope.index is not None:
        raise NoClosedFormError(
            "index= is for scalar observations. Stack them into one vector, as in "
            'mean="X*b" with given="X in R(N, k)", or count identical vectors with n=.'
        )
    scope, bindings, centre, spread = _with_names(scope, mean, cov)
    _require_covariance(spread, scope)
    if unused := [p for p in scope.params if not sp.Tuple(centre, spread).has(p)]:
        raise DeclarationError(
            f"Neither the mean nor the covariance depends on {unused[0]}. Drop it from params=."
        )
    scope = _with_observation(scope, centre, is_complex)
    means = list(map(stacked, _parts(centre, scope) if is_complex else [centre]))
    values = (*means, product(sp.Rational(1, len(means)), spread))
    bindings = replace(bindings, keeps_sizes=centre.cols != 1)
    declaration = (("mean", centre), ("covariance", spread))
    return MatrixDensity(state_of(normal_kernel, values, scope, bindings, declaration))


def _shown(matrix: sp.Basic) -> str:
    return " ".join(text_of(matrix).split())


def _with_names(
    scope: Scope, first: sp.Basic, second: sp.Basic
) -> tuple[Scope, Bindings, sp.MatrixExpr, sp.MatrixExpr]:
    if second.has(sp.I):
        raise NoClosedFormError(
            "cov= must be real. For a Hermitian covariance A + I*B, declare the real and "
            "imaginary parts as one real vector, whose covariance is [[A, -B], [B, A]]/2."
        )
    second = _as_covariance(second, scope) if isinstance(second, Data) else second
    scope, centre = _named(first, "mu m", MatrixSet.REAL, scope)
    scope, spread = _named(second, "C V", MatrixSet.POSITIVE_DEFINITE, scope)
    arrays = {s: x for s, x in ((centre, first), (spread, second)) if isinstance(x, Data)}
    return scope, Bindings(values=arrays), *_fitted(centre, spread)


def _named(
    value: sp.Basic, choices: str, within: MatrixSet, scope: Scope
) -> tuple[Scope, sp.Basic]:
    """An array enters the derivation as a known symbol."""
    if not isinstance(value, Data):
        return scope, value
    symbol = label(next(names(choices, scope.symbols)), value)
    added = Domain(matrices=(MatrixVariable(symbol, within),))
    return replace(scope, domain=scope.domain + added), symbol


def _as_covariance(array: Data, scope: Scope) -> sp.Basic:
    array = reading.fitted(
        array, "array in cov=", sp.MatrixSymbol("a covariance", *[array.rows] * 2), True, scope
    )
    if reading.narrowest_set(array, True) != MatrixSet.POSITIVE_DEFINITE:
        raise DeclarationError("The array in cov= is not positive definite. Check its entries.")
    return array


def _fitted(mean: sp.Basic, cov: sp.Basic) -> tuple[sp.MatrixExpr, sp.MatrixExpr]:
    """Both as matrices, in shapes that belong together."""
    if not mean.is_Matrix and not cov.is_Matrix:
        mean = sp.ImmutableMatrix([mean])
    if not cov.is_Matrix:
        cov = product(cov, sp.Identity(mean.rows * mean.cols))
    if cov.rows != cov.cols:
        raise DeclarationError(
            f"cov= must be square, but {_shown(cov)} is {cov.rows} × {cov.cols}."
        )
    if not mean.is_Matrix:
        mean = product(mean, sp.OneMatrix(cov.rows, 1))
    if mean.rows * mean.cols != cov.rows:
        raise DeclarationError(
            f"The mean {_shown(mean)} has {mean.rows * mean.cols} entries, but the covariance "
            f"{_shown(cov)} is {cov.rows} × {cov.cols}. Give them one size."
        )
    return (sp.Transpose(mean) if mean.rows == 1 != mean.cols else mean), cov


def _require_covariance(cov: sp.MatrixExpr, scope: Scope) -> None:
    words = Words(scope.domain)
    is_written = isinstance(cov, sp.MatrixBase)
    in_entries = sp.Tuple(*sp.Tuple(cov).atoms(sp.ImmutableMatrix)).free_symbols & set(scope.params)
    if len(in_entries) > _MOST_WRITTEN_PARAMS:
        raise NoClosedFormError(
            f"A covariance that is written out may hold {_MOST_WRITTEN_PARAMS} parameters, and "
            f'this has {len(in_entries)}. Declare cov="C" with "C in PD({cov.rows})" in params=, '
            f'and ask for coordinates="vech"; or cov="diag(v)" with "v in Positive({cov.rows})".'
        )
    if any(map(words.tidy, cov - cov.T)) if is_written else not words.is_symmetric(cov):
        raise DeclarationError(
            f"The covariance {_shown(cov)} is not symmetric. Check its entries, or declare its "
            "matrices in PD(d) or Sym(d)."
        )
    numbers = value_of(cov, {})
    if (
        sp.false in plain_conditions(PositiveDefinite(cov), words)
        or scalar_sign(words.normal(sp.Trace(cov)), words) in (0, -1)
        or (numbers is not None and not np.linalg.eigvalsh(numbers)[0] > 0)
    ):
        raise DeclarationError(
            f"The covariance {_shown(cov)} is never positive definite. Check its signs and its "
            "rank, and the sets in params= and given=."
        )


def _with_observation(scope: Scope, mean: sp.MatrixExpr, is_complex: bool) -> Scope:
    support = scope.support
    fits = all(
        m.within == MatrixSet.REAL and m.symbol.shape == mean.shape for m in support.matrices
    )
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
    support = Domain(matrices=tuple(MatrixVariable(symbol) for symbol in symbols))
    return replace(scope, support=support, own_symbols=own)


def _parts(mean: sp.MatrixExpr, scope: Scope) -> list[sp.MatrixExpr]:
    """The real and the imaginary part. Every symbol is real."""
    words, zero = Words(scope.domain), sp.ZeroMatrix(*mean.shape)
    pairs = [
        _split(scalar, words.written(WordSum(mean.shape, {word: sp.S.One})))
        for word, scalar in words.expand(mean).terms.items()
    ]
    parts = [total(*terms) for terms in zip((zero, zero), *pairs, strict=True)]
    if sp.Tuple(*parts).has(sp.I, sp.re, sp.im, sp.arg, sp.atan2):
        raise DeclarationError(
            f"The mean {_shown(mean)} cannot be split into a real and an imaginary part. "
            "Write it as u + I*v, with real u and v."
        )
    return parts


def _split(scalar: sp.Expr, matrix: sp.MatrixExpr) -> tuple[sp.MatrixExpr, ...]:
    if matrix.has(sp.I) and can_write_out(matrix):
        return sp.ImmutableMatrix(scalar * matrix.as_explicit()).as_real_imag()
    plain, back = hide_matrices(scalar)
    return tuple(product(part.xreplace(back), matrix) for part in plain.as_real_imag())
