"""Gaussian vectors, declared by their mean and their covariance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.definite import PositiveDefinite, scalar_sign
from symfisher.algebra.matrix.determinants import plain_conditions
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Indexwise
from symfisher.algebra.matrix.moments import Moments
from symfisher.algebra.matrix.nodes import Data, product
from symfisher.algebra.matrix.words import Words, hide_matrices
from symfisher.algebra.names import unused_name
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope
from symfisher.declare.kernels import normal_kernel, stacked
from symfisher.derive.matrix.definitions import names
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.fit.data import complex_name
from symfisher.model.reading import values as reading
from symfisher.model.reading.numbers import value_of
from symfisher.model.sources.base import Source
from symfisher.model.sources.matrix.by_moments import ByMoments, written
from symfisher.model.sources.matrix.kernel import MatrixDensity, state_of
from symfisher.present import text_of

_MOST_WRITTEN_PARAMS = 15


def source_of(scope: Scope, mean: sp.Basic, cov: sp.Basic, is_complex: bool) -> Source:
    if scope.index is not None or scope.indices:
        raise NoClosedFormError(
            "index= is for scalar observations. Stack them into one vector, as in "
            'mean="X*b" with given="X in R(N, k)", or count identical vectors with n=.'
        )
    is_in_scalars = not any(param.is_Matrix for param in scope.params)
    is_column = not mean.is_Matrix or 1 in mean.shape
    if cov.has(sp.I) and not (is_in_scalars and is_column):
        raise NoClosedFormError(
            "A covariance that is not real needs a vector as the mean, and scalars as the "
            'parameters. Write its entries out, as in "[[a, c], [conj(c), b]]" with "c in C".'
        )
    if is_in_scalars and is_column and (cov.has(sp.I) or _has_formula(mean, cov)):
        centre, spread = _fitted(*(written(x, scope) for x in (mean, cov)))
        scope = _with_observation(_using_all(scope, centre, spread), centre, is_complex)
        return ByMoments(scope, Moments(centre, spread, is_complex), source_of, _as_family)
    return _as_family(scope, mean, cov, is_complex)


def _has_formula(*matrices: sp.Basic) -> bool:
    """Whether the entries of some vector are complex, or a function of their place, or phases."""
    whole = sp.Tuple(*matrices)
    bodies = (hide_matrices(x.body)[0] for x in whole.atoms(Indexwise))
    powers = sp.Tuple(*whole.atoms(sp.ImmutableMatrix)).atoms(sp.exp)
    return any(body.has(sp.I, INDEX) for body in bodies) or sum(x.has(sp.I) for x in powers) > 1


def _using_all(scope: Scope, *moments: sp.Basic) -> Scope:
    if unused := [p for p in scope.params if not sp.Tuple(*moments).has(p)]:
        raise DeclarationError(
            f"Neither the mean nor the covariance depends on {unused[0]}. Drop it from params=."
        )
    return scope


def _as_family(scope: Scope, mean: sp.Basic, cov: sp.Basic, is_complex: bool) -> Source:
    scope, bindings, centre, spread = _with_names(scope, mean, cov)
    _require_covariance(spread, scope)
    scope = _with_observation(_using_all(scope, centre, spread), centre, is_complex)
    means = list(map(stacked, complex_parts(centre) if is_complex else [centre]))
    values = (*means, product(sp.Rational(1, len(means)), spread))
    bindings = replace(bindings, keeps_sizes=centre.cols != 1)
    declaration = (("mean", centre), ("covariance", spread))
    return MatrixDensity(state_of(normal_kernel, values, scope, bindings, declaration))


def _shown(matrix: sp.Basic) -> str:
    return " ".join(text_of(matrix).split())


def _with_names(
    scope: Scope, first: sp.Basic, second: sp.Basic
) -> tuple[Scope, Bindings, sp.MatrixExpr, sp.MatrixExpr]:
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
    if is_complex and support.matrices and complex_name(support.symbols):
        support = Domain(matrices=support.matrices[:1])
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
    name = name.removesuffix("_re") if is_complex else name
    stems = [f"{name}_re", f"{name}_im"] if is_complex else [name]
    symbols = (label(unused_name(stem, scope.domain.symbols), mean) for stem in stems)
    own = {s: x for s, x in scope.own_symbols.items() if s not in support.variables}
    support = Domain(matrices=tuple(MatrixVariable(symbol) for symbol in symbols))
    return replace(scope, support=support, own_symbols=own)
