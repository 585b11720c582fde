"""What keeps derivatives to the branch that is taken, and what assembles and judges a result."""

import itertools
import math
from typing import Any

from symfisher.program.routines.tensors import (
    Array,
    arrays,
    broadcast,
    constant,
    counting,
    like,
    vmap,
    xp,
)


def only(test: Array, x: Array) -> Array:
    """x, with no derivative where the test fails, so that no nan leaks from there."""
    return xp.where(test, x, constant(x))


def no_slope(gap: Array) -> Array:
    """0, with nan as its derivative, for a branch that holds at a single point."""
    return 0 * xp.sqrt(gap - constant(gap))


def limit(x: Array, for_doubles: float) -> float:
    """A limit that keeps products in range, for the type of x."""
    return for_doubles ** (math.log2(xp.finfo(x.dtype).max) / 1024)


def in_range(x: Array, least: float, most: float) -> Array:
    """Limits on the size keep products from overflowing. They shrink with the range of the type."""
    power = math.log2(xp.finfo(x.dtype).max) / 1024
    return ((size := abs(x)) >= least**power) & (size <= most**power)


def known(test: Array, x: Array) -> Array:
    """x, but nan with nan derivatives where the test fails."""
    test = test.reshape(test.shape + (1,) * (x.ndim - test.ndim))
    return x * xp.where(test, like(x, 1), xp.nan)


def finite(x: Array) -> Array:
    return known(xp.isfinite(x), x)


def vector(valid: Array, entries: Any) -> Array:
    stack = xp.stack(broadcast(valid, *arrays(*entries))[1:], -1)
    return xp.where(valid[..., None], stack, xp.nan)


def matrix(valid: Array, rows: Any) -> Array:
    entries = vector(valid, [x for row in rows for x in row])
    return entries.reshape(*valid.shape, len(rows), len(rows[0]))


def at_each_point(function: Any, scalars: Any, others: Any) -> Array:
    scalars = broadcast(*scalars)
    if not scalars[0].ndim:
        return function(*scalars, *others)
    found = vmap(lambda *point: function(*point, *others))(*(x.reshape(-1) for x in scalars))
    return found.reshape(scalars[0].shape + found.shape[1:])


def most_accurate(forms: Any, inputs: Any, real: Any, diagonals: Any) -> Any:
    """The entries at each point, by the form that has the least bound on its error there.

    A bound must be small beside the entry, or its two `diagonals`, or the change that rounding one
    of the inputs at the positions `real` makes. Otherwise the entry is nan.
    """
    inputs, count, info = broadcast(*inputs), len(diagonals), xp.finfo(inputs[0].dtype)
    # Row 0 has the point itself, and each other row moves one input a little.
    rows, step = [-1, *real], 2048 * info.eps
    moved = [xp.stack([x * (1 + step * (j == k)) for j in rows]) for k, x in enumerate(inputs)]
    moved = [constant(x) for x in moved]
    costs, verdicts = [], []
    for form in forms:
        found = xp.stack(broadcast(*arrays(moved[0], *form(*moved)))[1:])
        values, errors = found[:count], found[count:] * (info.eps / 2)
        change = xp.amax(xp.nan_to_num(abs(values - values[:, :1]) - errors, nan=0, posinf=0), 1)
        sizes, error = xp.nan_to_num(abs(values) - errors)[:, 0].clip(0), errors[:, 0]
        scales = xp.stack([xp.sqrt(sizes[i]) * xp.sqrt(sizes[j]) for i, j in diagonals])
        is_good = (error <= 9000 * info.eps * xp.maximum(sizes, scales)) | (16 * error <= change)
        verdicts.append(is_good & xp.isfinite(error))
        costs.append(xp.where(verdicts[-1], xp.log(error + info.tiny), 1e4).sum(0))
    best, entries = xp.argmin(xp.stack(costs), 0), [0] * count
    for k, (form, is_good) in enumerate(zip(forms, verdicts, strict=True)):
        point = [only(best == k, x) for x in inputs]
        values = broadcast(*arrays(point[0], *form(*point)[:count]))[1:]
        for j, value in enumerate(values):
            entries[j] = xp.where(best == k, known(is_good[j], value), entries[j])
    return entries


def checked(formula: Any, inputs: Any, counts: Any) -> Array:
    """The formula, with nan for each entry that rounding moves by more than it moves the inputs.

    The errors are estimated by disturbing each value that may cancel, in two different ways.
    """
    value, phases = formula(lambda x: x, *inputs, *counts), itertools.count(1)
    eps, fixed = xp.finfo(value.dtype).eps, [constant(x) for x in inputs]

    def noise(x: Array, ulps: int = 8) -> Array:
        places = counting(x, math.prod(x.shape))
        angles = places.reshape(x.shape) % 1009 + next(phases)
        return x * (ulps * eps * xp.sin(angles * (0.731 * angles + 1.7)))

    def change(rough: Any, point: Any) -> Array:
        return constant(formula(rough, *point, *counts) - value)

    error = xp.maximum(*(abs(change(lambda x: x + noise(x), fixed)) for _ in range(2))) / 4
    steps = [(x, noise(x, 128)) for x in fixed]
    up, down = (change(lambda x: x, [x + side * h for x, h in steps]) for side in (1, -1))
    scale = abs(constant(value))
    if value.ndim == 2 and len(value) == len(value.T):
        roots = xp.nan_to_num(xp.sqrt(xp.diagonal(scale - error)))
        scale = xp.maximum(scale, xp.outer(roots, roots))
    is_sensitive = 16 * error + 2 * abs(up + down) <= abs(up - down) / 2
    return known(
        xp.isfinite(error + up + down) & ((error <= 2000 * eps * scale) | is_sensitive), value
    )
