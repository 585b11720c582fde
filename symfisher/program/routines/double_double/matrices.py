"""Products and sums of matrices of double-doubles."""

from numpy import floor, log2, maximum

from symfisher.program.routines.double_double.arithmetic import balanced, exact
from symfisher.program.routines.primitives import (
    DoubleDouble,
    Parts,
    Real,
    power_of_two,
    trips,
    where,
)
from symfisher.program.routines.stacks import (
    column_largest,
    columns_of,
    filled,
    matmul,
    per_row,
    rows_of,
    total,
    transposed,
)


def dd_radius(x: DoubleDouble) -> DoubleDouble:
    return balanced(x.error + 0 * x.high, 0, x.scale, 0)


def dd_filled(x: DoubleDouble, rows: Real, columns: Real) -> DoubleDouble:
    zeros = filled(0, rows, columns)
    return Parts(x.high + zeros, x.low + zeros, x.scale + zeros, x.error + zeros)


def scales_of(scale: Real) -> Real:
    """The largest in each column, as a column. For a column of zeros it is 0."""
    top = transposed(column_largest(scale))
    return where(top < -1e200, 0, top)


def aligned(x: DoubleDouble, shift: Real) -> DoubleDouble:
    """x * 2^shift with the scale 0, for a shift that leaves no entry above 2."""
    factor = power_of_two(maximum(x.scale + shift, -450))
    factor = where(x.scale < -1e200, 0, factor)  # the scale of an exact zero
    high = x.high * factor
    error = x.error * factor + where(x.scale + shift < -450, abs(high), 0)
    return Parts(high, x.low * factor, 0, error)


def leading_bits(x: Real, bits: Real) -> Real:
    """x, rounded to a multiple of 2^-bits."""
    large = 1.5 * power_of_two(52 - bits)
    return x + large - large


def dd_matmul(a: DoubleDouble, b: DoubleDouble) -> DoubleDouble:
    """Ozaki's method: slices of the factors are so short that their products have no rounding."""
    inner = floor((scales_of(a.scale) - scales_of(transposed(b.scale))) / 2)
    left_shift = transposed(transposed(0 * a.high) - per_row(inner))
    right_shift = 0 * b.high + per_row(inner)
    rows = scales_of(transposed(a.scale + left_shift))
    columns = scales_of(b.scale + right_shift)
    x = aligned(a, left_shift - per_row(rows))
    y = aligned(b, transposed(transposed(right_shift) - per_row(columns)))
    bits = floor((49 - log2(columns_of(a.high) + 1)) / 2)
    count = floor(56 / bits) + 1
    rest = x.high
    low = matmul(x.low, y.high)
    high = 0 * low
    rounding = matmul(abs(x.low) + 3e15 * x.error, abs(y.high) + y.error)
    for k in range(trips(count)):
        piece = leading_bits(rest, (k + 1) * bits)
        rest = rest - piece
        other = y.high
        for j in range(trips(count - k)):
            part = leading_bits(other, (j + 1) * bits)
            other = other - part
            product = matmul(piece, part)
            grown = high + product
            added = grown - high
            low = low + ((high - (grown - added)) + (product - added))
            high = grown
        low = low + matmul(piece, other + y.low)
        rounding = (
            rounding + matmul(abs(piece), abs(other) + abs(y.low) + 3e15 * y.error) + abs(low)
        )
    low = low + matmul(rest, y.high)
    rounding = rounding + matmul(abs(rest), abs(y.high) + y.error)
    scale = 0 * high + per_row(rows) + transposed(transposed(0 * high) + per_row(columns))
    grown = high + low
    added = grown - high
    return balanced(grown, (high - (grown - added)) + (low - added), scale, 4e-16 * rounding)


def dd_total(x: DoubleDouble) -> DoubleDouble:
    sums = dd_matmul(exact(filled(1, 1, rows_of(x.high))), x)
    found = dd_matmul(sums, exact(filled(1, columns_of(x.high), 1)))
    return Parts(total(found.high), total(found.low), total(found.scale), total(found.error))
