"""A matrix has two axes, a size is a Python number, and a factorisation that fails gives nan."""

from typing import Any

from symfisher.program.routines.tensors import (
    Array,
    arrays,
    cholesky,
    constant,
    counting,
    inverse,
    whole,
    xp,
)


def column(x: Array) -> Array:
    if x.shape[1:] not in ((), (1,)) or 0 in x.shape:
        raise ValueError("a vector has one axis and is not empty; use vmap for several")
    return x.reshape(-1, 1)


def one_matrix(m: Array) -> Array:
    if m.ndim != 2:
        raise ValueError(
            "a matrix has two axes, and takes one value in each call; use vmap for more"
        )
    return m


def size(given: Any, *implied: Any) -> int:
    found = {float(n) for n in (given, *implied) if n is not None}
    if len(found) != 1 or min(found) % 1:
        raise ValueError("a size must be one whole number that fits the arrays")
    return int(min(found))


def symmetric(m: Array) -> Array:
    """Whether it is so, up to rounding."""
    return xp.max(abs(m - m.T)) <= max(1e-10, 16 * xp.finfo(m.dtype).eps) * xp.max(abs(m))


def indices(model: Array, count: Any, axes: int = 1) -> Array:
    """0, 1, 2 and so on in the type of `model`, with further axes of length 1."""
    return counting(model, count).reshape(-1, *[1] * axes)


def item(column: Array, i: Array) -> Array:
    return entry(column, i, 0 * i)


def rows_at(m: Array, places: Array) -> Array:
    return m[whole(places[:, 0])]


def largest(m: Array) -> Array:
    return constant(xp.max(m))


def filled(x: Array, rows: Any, columns: Any) -> Array:
    return xp.broadcast_to(x, (int(rows), int(columns)))


def cells(rows: Any) -> Array:
    entries = arrays(*(x for row in rows for x in row))
    return xp.stack(entries).reshape(len(rows), -1)


def identity(m: Array) -> Array:
    return xp.diag(xp.ones_like(m[0]))


def reshaped(m: Array, rows: Any) -> Array:
    """Keeps the entries in the order of the columns."""
    return m.T.reshape(-1, int(rows)).T


def entry(m: Array, i: Array, j: Array) -> Array:
    """A branch that is not taken may ask for an entry beyond the edge."""
    rows, columns = m.shape
    place = whole(i).clip(0, rows - 1) * columns + whole(j).clip(0, columns - 1)
    return m.reshape(-1)[place.reshape(-1)].reshape(place.shape)


def logdet(m: Array) -> Array:
    sign, size = xp.linalg.slogdet(m)
    return size + xp.log(sign)


def definite(m: Array) -> Array:
    return xp.all(xp.diagonal(cholesky(m)) > 0)


def whitener(x: Array) -> Array:
    """A constant T for which x T is nearly orthonormal; nan if x lacks rank, up to rounding."""
    x = constant(x)
    r = xp.linalg.qr(xp.vstack([x, 0 * identity(x)]))[1]
    t = inverse(r)
    condition = xp.max(xp.amax(abs(r), 0)[:, None] * abs(t))
    return xp.where(condition * xp.finfo(x.dtype).eps < 0.07, t, xp.nan)


def spectrum(m: Array) -> Array:
    is_finite = xp.all(xp.isfinite(m))
    return xp.where(is_finite, xp.linalg.eigvalsh(xp.where(is_finite, m, 0))[:, None], xp.nan)


def eigenvalues(m: Array, base: Array) -> Array:
    """Those of m relative to a positive definite matrix, rising."""
    t = inverse(cholesky(base))
    return spectrum(t @ m @ t.T)


def beyond_rounding(column: Array) -> Array:
    noise = 9 * xp.finfo(column.dtype).eps * (2 + len(column) ** 0.5) * xp.max(abs(column))
    return xp.where(abs(column) > noise, column, 0 * column)


def rank(m: Array) -> Array:
    return xp.sum(abs(xp.sign(beyond_rounding(spectrum(constant(m))))) + 0 * m[:, :1])


def square_root(m: Array) -> Array:
    """By Newton's polar iteration, since repeated eigenvalues break the slopes of eigenvectors."""
    root = turn = cholesky(m)
    for _ in range(10):
        back = inverse(turn).T
        scale = constant(xp.sqrt(xp.linalg.norm(back) / xp.linalg.norm(turn)))
        turn = (scale * turn + back / scale) / 2
    return root @ turn.T


def lyapunov(first: Array, second: Array, right: Array) -> Array:
    """Solves first Z second + second Z first = right, by Newton's iteration for the sign."""
    t = inverse(cholesky(second))
    m, z = t @ first @ t.T, t @ right @ t.T
    for _ in range(10):
        back = inverse(m)
        scale = constant(xp.sqrt(xp.linalg.norm(back) / xp.linalg.norm(m)))
        m, z = (scale * m + back / scale) / 2, (scale * z + back @ z @ back / scale) / 2
    return t.T @ inverse(m) @ z @ t / 2


def tridiagonal(middle: Array, side: Array, right: Array) -> Array:
    """Solves a symmetric system by cyclic reduction. The last entry of `side` is 0."""
    for k in (2**n for n in range((len(right) - 1).bit_length())):
        before = xp.roll(side, k, 0)
        up, down = before / xp.roll(middle, k, 0), side / xp.roll(middle, -k, 0)
        right = right - up * xp.roll(right, k, 0) - down * xp.roll(right, -k, 0)
        middle, side = middle - up * before - down * side, -down * xp.roll(side, -k, 0)
    return right / middle
