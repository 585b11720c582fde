"""The operations on matrices in ball arithmetic. A matrix is an array of complex balls."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, acb_mat, arb, ctx

from symfisher.precision import private_mp
from symfisher.program.budget import spend
from symfisher.program.constants import as_ball, from_mpf, to_mpf
from symfisher.program.functions.balls import NotReal, term_steps, widened
from symfisher.program.functions.pencils import interior
from symfisher.program.operations import REARRANGEMENTS
from symfisher.program.routines import stacks
from symfisher.program.routines.matrices import beyond_rounding, rough_rank

Matrix = np.ndarray
_NAN = acb("nan")


def as_balls(values: Any) -> Any:
    """Converts doubles or exact numbers, one or an array."""
    spend(3 * np.size(values))
    return entrywise(lambda x: as_ball(x) if isinstance(x, sp.Basic) else acb(float(x)), values)


def as_doubles(values: Any) -> Any:
    return np.asarray(entrywise(lambda z: float(z.real), values), float)[()]


def entrywise(function: Callable[..., Any], *args: Any) -> Any:
    spend(max(map(np.size, args)) * (1 + term_steps()))
    return np.frompyfunc(function, len(args), 1)(*args)


def _midpoints(m: Any) -> Any:
    return entrywise(lambda z: acb(z.real.mid()) if z.is_finite() else _NAN, m)


def _in_arb(m: Matrix, cubes: float = 0) -> acb_mat:
    spend(m.size * (1 + cubes * len(m) * term_steps()))
    return acb_mat(*m.shape, list(m.flat))


def _from_arb(m: acb_mat) -> Matrix:
    return np.array(m.entries(), object).reshape(m.nrows(), m.ncols())


def _matmul(left: Matrix, right: Matrix) -> Matrix:
    spend(left.size * right.shape[1] * term_steps() / 5 + 2 * len(left) * right.shape[1])
    return _from_arb(_in_arb(left) * _in_arb(right))


def _inverse(m: Matrix) -> Matrix:
    identity = _in_arb(stacks.diag(np.full((len(m), 1), acb(1))))
    return _from_arb(_in_arb(m, 1).solve(identity, nonstop=True))


def _logdet(m: Matrix) -> acb:
    value = _in_arb(m, 0.5).det()
    if value.real < 0:
        raise NotReal
    return value.log()


def _cholesky(m: Matrix) -> Matrix:
    spend(m.size * len(m) * (0.5 + term_steps()) / 3)
    rest, lower = _midpoints(m), np.full(m.shape, acb(0))
    for k in range(len(m)):
        column = rest[k:, k] - lower[k:, :k] @ lower[k, :k]
        if not column[0].real.mid() > 0:
            return np.full(m.shape, _NAN)
        lower[k:, k] = _midpoints(column / column[0].mid().sqrt())
    return lower


def _inverse_triangle(root: Matrix) -> Matrix:
    return np.where(np.tri(len(root), dtype=bool), _midpoints(_inverse(root)), acb(0))


def _definiteness(m: Matrix, margins: Matrix) -> acb:
    shift = stacks.diag(margins)
    if _cholesky(m - shift)[0, 0].is_finite():
        return acb(1)
    return acb(int(_cholesky(m + shift)[0, 0].is_finite()) - 1)


def _relative_spectrum(m: Matrix, root: Matrix) -> Matrix:
    back = _inverse_triangle(root)
    plain = _midpoints(_matmul(back, _matmul(m + m.T, back.T)) / 2)
    if not all(z.is_finite() for z in plain.flat):
        return np.full((len(m), 1), _NAN)
    values = _in_arb(plain, 20).eig(algorithm="approx")
    return np.array([[acb(x)] for x in sorted(z.real.mid() for z in values)], object)


def _eigenvectors(m: Matrix) -> Matrix:
    if not all(z.is_finite() for z in m.flat):
        return np.full(m.shape, _NAN)
    spend(m.size * len(m) * 20 * (1 + term_steps()))
    with private_mp.workprec(ctx.prec + 10):
        plain = private_mp.matrix([[to_mpf(z.real, private_mp) for z in row] for row in m])
        vectors = private_mp.eigsy(plain)[1].tolist()
        return np.array([[acb(from_mpf(x)) for x in row] for row in vectors])


def _tridiagonal(middle: Matrix, side: Matrix, right: Matrix) -> Matrix:
    pivots, rows = list(middle[:, 0]), list(right)
    for k in range(1, len(rows)):
        ratio = (side[k - 1, 0] / pivots[k - 1]).mid()
        pivots[k] = (pivots[k] - ratio * side[k - 1, 0]).mid()
        rows[k] = _midpoints(rows[k] - rows[k - 1] * ratio)
    for k in reversed(range(len(rows))):
        rows[k] = _midpoints((rows[k] - rows[(k + 1) % len(rows)] * side[k, 0]) / pivots[k])
    return np.array(rows) if all(z.real > 0 for z in pivots) else np.full(right.shape, _NAN)


def _largest(m: Any) -> acb:
    values = np.ravel(_midpoints(m))
    return acb(max(z.real for z in values)) if all(z.is_finite() for z in values) else _NAN


def _through_doubles(function: Callable[..., Any], *args: Matrix) -> Matrix:
    """For what is defined by the rounding of doubles, or need not be precise."""
    return as_balls(function(*map(as_doubles, args)))


def _entry(m: Matrix, *indices: acb) -> acb:
    pairs = zip((*indices, acb(0)), m.shape, strict=False)
    return m[tuple(min(max(round(float(k.real)), 0), n - 1) for k, n in pairs)]


def _rearranged(op: str, *args: Any) -> Matrix:
    spend(len(args[0]) ** 2 if op == "diag" else 0)
    count = REARRANGEMENTS[op]
    found = getattr(stacks, op)(*args[:count], *(np.rint(as_doubles(x)) for x in args[count:]))
    return entrywise(acb, found)


OPERATIONS: MappingProxyType[str, Callable[..., Any]] = MappingProxyType(
    {op: partial(_rearranged, op) for op in REARRANGEMENTS}
    | dict.fromkeys(("entry", "item"), _entry)
    | dict.fromkeys(("matmul", "spread"), _matmul)
    | {
        "inverse": _inverse,
        "det": lambda m: _in_arb(m, 0.5).det(),
        "logdet": _logdet,
        "total": lambda m: sum(m.flat, acb(0)),
        "rows_of": lambda m: acb(len(m)),
        "roundoff": lambda: acb(arb(2) ** -ctx.prec),
        "midpoint": _midpoints,
        "radius": partial(entrywise, lambda z: acb(z.rad()) if z.is_finite() else _NAN),
        "widened": partial(entrywise, lambda z, r: widened(z, abs(r)) if r.is_finite() else _NAN),
        "largest": _largest,
        "error_norm": lambda m: _largest(abs(m)) * 2 * len(m),
        "cholesky": _cholesky,
        "inverse_triangle": _inverse_triangle,
        "inverse_norm": lambda root: sum(z * z for z in _inverse_triangle(root).flat),
        "whitener": lambda m: _inverse_triangle(_cholesky(_matmul(m.T, m))).T,
        "definiteness": _definiteness,
        "eigenvectors": _eigenvectors,
        "relative_spectrum": _relative_spectrum,
        "rough_tridiagonal": _tridiagonal,
        "beyond_rounding": partial(_through_doubles, beyond_rounding),
        "rough_rank": lambda m: _through_doubles(rough_rank, m).item(),
        "interior": lambda *pair: _through_doubles(interior, *pair).item(),
        "quotient": lambda k, n: acb(((k.real + 0.5) / n.real).mid().floor()),
        "remainder": lambda k, n: k - n * ((k.real + 0.5) / n.real).mid().floor(),
        "whole": lambda x: acb((x.real + 0.5).mid().floor()),
    }
)
