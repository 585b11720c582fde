"""Routines on matrices of doubles: estimates of their errors, and tests of those."""

from numpy import maximum, nan, sin, sqrt

from symfisher.program.routines.primitives import Flag, Real, every, where
from symfisher.program.routines.stacks import (
    cholesky,
    column_largest,
    columns_of,
    diag,
    diagonal,
    filled,
    indices,
    largest,
    matmul,
    per_row,
    rough_inverse,
    row_norms,
    rows_of,
    spectrum,
    total,
    transposed,
    triangle,
)


def is_like_square(a: Real, b: Real) -> Flag:
    """Whether each error in a product is one of many, and meets many others in the next product."""
    inner = columns_of(a)
    return (inner > 8) & (inner < 4 * rows_of(a)) & (inner < 4 * columns_of(b))


def spread(a: Real, errors: Real) -> Real:
    """How far errors reach in a product, for a matrix of sizes.

    That is the worst case. Between square matrices, where the worst case would grow with each
    product of a chain, it is the root mean square, or for large ones a quick bound on that.
    """
    if every(where(is_like_square(a, errors), 0, 1) > 0):
        return matmul(a, errors) + 1e-300
    if every(columns_of(a) > 100):
        return matmul(row_norms(a) + 1e-150, column_largest(errors) + 1e-150)
    return sqrt(matmul(a * a + 1e-150, errors * errors + 1e-150))


def total_error(errors: Real) -> Real:
    """The sum of the entries of a large square is the trace of a product, and is bounded as one."""
    if every(is_like_square(errors, errors)):
        return total(row_norms(errors)) + 1e-150
    return total(errors)


def product_ulps(a: Real, b: Real) -> Real:
    """The rounding errors of a long inner product add up like a random walk."""
    return where(is_like_square(a, b), 1, 1 + sqrt(columns_of(a)) / 4)


def error_norm(errors: Real) -> Real:
    """About the spectral norm of a matrix whose entries have these sizes, and any signs."""
    return 2 * largest(row_norms(errors)) + 1e-150


def inverse_triangle(root: Real) -> Real:
    return rough_inverse(root)


def inverse_norm(root: Real) -> Real:
    """The 1-norm of the inverse of a matrix, from its Cholesky factor."""
    t = rough_inverse(root)
    return largest(matmul(abs(matmul(transposed(t), t)), filled(1, rows_of(t), 1)))


def relative_spectrum(m: Real, root: Real) -> Real:
    """The eigenvalues of m relative to the matrix that has this Cholesky factor."""
    t = rough_inverse(root)
    return spectrum(matmul(t, matmul(m, transposed(t))))


def whitener(x: Real) -> Real:
    """A triangular T for which x T is nearly orthonormal; nan if x lacks rank, up to rounding."""
    r = triangle(x)
    t = rough_inverse(r)
    condition = largest(per_row(transposed(column_largest(abs(r)))) * abs(t))
    return t + where(condition < 3e14, 0, nan)


def definiteness(m: Real, margins: Real) -> Real:
    """1 if m is positive definite by these margins on its diagonal, -1 if it fails by them."""
    found = where(total(diagonal(cholesky(m - diag(margins)))) > 0, 1, 0)
    if every(found > 0):
        return found
    return found + where(total(diagonal(cholesky(m + diag(margins)))) > 0, 0, -1)


def beyond_rounding(column: Real) -> Real:
    noise = 2e-15 * (2 + sqrt(rows_of(column))) * largest(abs(column))
    return where(abs(column) > noise, column, 0 * column)


def rough_rank(m: Real) -> Real:
    return total(where(beyond_rounding(spectrum(m)) == 0, 0, 1) + 0 * diagonal(m))


def accurate(value: Real, error: Real, tolerance: Real) -> Real:
    """The entries whose errors are small beside them or their two diagonal entries; else nan."""
    scale = maximum(abs(value) - error, 0)
    if every((rows_of(value) == columns_of(value)) & (rows_of(value) > 1)):
        roots = sqrt(diagonal(scale))
        scale = maximum(scale, matmul(roots, transposed(roots)))
    return value + where(error <= tolerance * scale + 1e-300, 0, nan)


def is_known(m: Real) -> Flag:
    return largest(where(abs(m) >= 0, 0, 1)) == 0


def nudged_entries(m: Real, amount: Real, phase: Real) -> Real:
    """Moves each entry by a different share of `amount`, and keeps a symmetric matrix so."""
    angles = matmul(indices(rows_of(m)) + phase, transposed(indices(columns_of(m))) + phase)
    return m + m * (amount * sin(angles * (angles + 1.7)))


def or_sensitive(found: Real, value: Real, error: Real, change: Real) -> Real:
    """Fills in each entry whose error is below the change that rounding the inputs can make."""
    rough = where(abs(value) > error, value, 0) + where(error <= change, 0, nan)
    return where(abs(found) >= 0, found, rough)
