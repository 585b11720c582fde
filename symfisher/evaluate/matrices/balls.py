"""The operations on matrices in ball arithmetic. A matrix is an array of complex balls."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, acb_mat, arb, ctx

from symfisher.errors import AccuracyError
from symfisher.evaluate.matrices.machine import NUMPY
from symfisher.precision import private_mp
from symfisher.program import balls
from symfisher.program.budget import spend
from symfisher.program.constants import as_ball, from_mpf, to_mpf
from symfisher.program.functions.balls import term_steps
from symfisher.program.instructions import Instruction, Program
from symfisher.program.operations import REARRANGEMENTS
from symfisher.program.routines import stacks

Matrix = np.ndarray
_NAN = acb("nan")


def as_balls(values: Any) -> Any:
    """Converts doubles or exact numbers, one or an array."""
    spend(3 * np.size(values))
    return _entrywise(lambda x: as_ball(x) if isinstance(x, sp.Basic) else acb(float(x)), values)


def as_doubles(values: Any) -> Any:
    return np.asarray(_entrywise(lambda z: float(z.real), values), float)[()]


def _entrywise(function: Callable[..., Any], *args: Any) -> Any:
    spend(max(map(np.size, args)) * (1 + term_steps()))
    return np.frompyfunc(function, len(args), 1)(*args)


def _midpoints(m: Any) -> Any:
    return _entrywise(lambda z: acb(z.real.mid()) if z.is_finite() else _NAN, m)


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
        raise balls.NotReal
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


def _eigen(m: Matrix) -> Matrix:
    if not all(z.is_finite() for z in m.flat):
        return np.full((len(m) + 1, len(m)), _NAN)
    spend(m.size * len(m) * 20 * (1 + term_steps()))
    with private_mp.workprec(ctx.prec + 10):
        plain = private_mp.matrix([[to_mpf(z.real, private_mp) for z in row] for row in m])
        values, vectors = private_mp.eigsy(plain)
        return np.array([[acb(from_mpf(x)) for x in row] for row in (*vectors.tolist(), values)])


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


def _through_doubles(name: str, *args: Matrix) -> Any:
    """For what is defined by the rounding of doubles, or need not be precise."""
    found = as_balls(NUMPY[name](*map(as_doubles, args)))
    return found if name == "beyond_rounding" else found.item()


def _moved(op: str, *args: Any) -> Any:
    count = REARRANGEMENTS[op]
    if op in ("entry", "item"):
        place = (
            min(max(round(float(k.real)), 0), n - 1)
            for k, n in zip((*args[1:], acb(0)), args[0].shape, strict=False)
        )
        return args[0][tuple(place)]
    found = NUMPY[op](*args[:count], *(np.rint(as_doubles(x)) for x in args[count:]))
    return as_balls(found) if found.dtype != object else _entrywise(acb, found)


def _over_an_index(op: str, program: Program, first: acb, last: acb, *args: Any) -> list[Any]:
    count = round(float((last - first).real)) + 1
    rows = (_terms(program, [first + k, *args]) for k in range(count))
    if op == "table":
        spend(count)
        return [np.array([row[0] for row in rows], object)[:, None]]
    sums = [acb(0)] * len(program.outputs)
    for row in rows:
        sums = [total + term for total, term in zip(sums, row, strict=True)]
    return sums


def _terms(program: Program, inputs: list[Any]) -> list[acb]:
    """A term without a value, such as x log(x) at an entry that is 0, may have a limit."""
    try:
        terms = balls.run_balls(program, inputs)
        if all(term.is_finite() for term in terms):
            return terms
    except (balls.Undefined, AccuracyError):  # as from a series with such a term
        pass
    if len(program.outputs) > 1:
        return [_terms(program.only([k]), inputs)[0] for k in range(len(program.outputs))]
    steps, point = list(program.instructions), list(inputs)
    entries = [k for k, step in enumerate(steps) if isinstance(step.detail, _Entry)]
    values = balls.run_balls(replace(program, outputs=tuple(entries)), inputs)
    for k, value in zip(entries, values, strict=True):
        steps[k], point = Instruction("input", (), len(point)), [*point, value]
    if not all(z.is_finite() for z in point if isinstance(z, acb)):
        return [_NAN]
    bits = min(ctx.prec, 400) - 20
    goal = balls.Goal(bits, balls.own_sizes(1), -math.inf, 16 * bits)
    movable = [isinstance(z, acb) and z.is_exact() for z in point]
    limit = partial(balls.limit, replace(program, instructions=tuple(steps)), lambda: point, goal)
    for sides in ((1, -1), (1, 1)):
        with suppress(AccuracyError):  # at an end of the domain, a series has only one side
            found = limit(movable, sides)
            break
    else:
        found = limit(movable, (-1, -1))
    return [_NAN if term is None else term for term in found]


class _Entry(partial):
    """The function that picks an entry."""


def _scalar_or_each(step: Instruction, *args: Any) -> Any:
    if not any(isinstance(x, np.ndarray) for x in args):
        return balls.apply(step.op, list(args), step.detail)
    if step.op == "div":
        return _entrywise(acb.__truediv__, *args)
    return _entrywise(lambda *entries: balls.apply(step.op, list(entries), step.detail), *args)


_OPERATIONS: Mapping[str, Callable[..., Any]] = {
    "matmul": _matmul,
    "spread": _matmul,
    "inverse": _inverse,
    "det": lambda m: _in_arb(m, 0.5).det(),
    "logdet": _logdet,
    "total": lambda m: sum(m.flat, acb(0)),
    "rows_of": lambda m: acb(len(m)),
    "roundoff": lambda: acb(arb(2) ** -ctx.prec),
    "midpoint": _midpoints,
    "radius": partial(_entrywise, lambda z: acb(z.rad()) if z.is_finite() else _NAN),
    "widened": partial(
        _entrywise, lambda z, r: balls.widened(z, abs(r)) if r.is_finite() else _NAN
    ),
    "largest": _largest,
    "rough_least": lambda m: -_largest(-m),
    "error_norm": lambda m: _largest(abs(m)) * 2 * len(m),
    "cholesky": _cholesky,
    "inverse_triangle": _inverse_triangle,
    "inverse_norm": lambda root: sum(z * z for z in _inverse_triangle(root).flat),
    "whitener": lambda m: _inverse_triangle(_cholesky(_matmul(m.T, m))).T,
    "definiteness": _definiteness,
    "eigen": _eigen,
    "eigenvectors": lambda both: both[:-1],
    "axis_values": lambda both: both[-1:].T,
    "relative_spectrum": _relative_spectrum,
    "rough_tridiagonal": _tridiagonal,
    "quotient": lambda k, n: acb(((k.real + 0.5) / n.real).mid().floor()),
    "remainder": lambda k, n: k - n * ((k.real + 0.5) / n.real).mid().floor(),
    "whole": lambda x: acb((x.real + 0.5).mid().floor()),
    **{op: partial(_through_doubles, op) for op in ("rough_rank", "beyond_rounding", "interior")},
    **{op: (_Entry if op in ("entry", "item") else partial)(_moved, op) for op in REARRANGEMENTS},
}


def on_balls(program: Program) -> Program:
    """Gives a program for `run_balls`, from one that has been certified."""

    def function(step: Instruction) -> Callable[..., Any] | None:
        if isinstance(step.detail, Program):
            return partial(_over_an_index, step.op, on_balls(step.detail))
        if step.op in ("number", "data"):
            return partial(as_balls, step.detail.values if step.op == "data" else step.detail)
        is_entrywise = step.op in ("div", "abs", "sqrt", "log")
        return partial(_scalar_or_each, step) if is_entrywise else _OPERATIONS.get(step.op)

    steps: Sequence[Instruction] = [
        Instruction("call", step.args, found) if (found := function(step)) else step
        for step in program.instructions
    ]
    return replace(program, instructions=tuple(steps))
