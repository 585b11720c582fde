"""The limit of a segment's information, against what one more dimension adds to large matrices."""

import numpy as np
import pytest
from scipy.linalg import toeplitz

import symfisher as sf

WISHART, GAUSSIAN = sf.families.wishart("d", 2), sf.families.gaussian_covariance("d")
LAGS = np.arange(161)
ROWS = {
    "identity(d)": [1],
    "ar1(d, r)": 0.4**LAGS,
    "ar1(d, -1/4)": (-0.25) ** LAGS,
    "tridiagonal(d, (0, 1))": [0, 1],
    "tridiagonal(d, (2, r))": [2, 0.4],
    "banded(d, (0, 1, r))": [0, 1, 0.4],
    "banded(d, (0, 0, 1))": [0, 0, 1],
    "banded(d, (1, 1, 1, -1))": [1, 1, 1, -1],
}


def matrix(name, size):
    return toeplitz(np.pad(ROWS[name], (0, size))[:size])


def added(direction, base, theta):
    def total(size):
        slope = matrix(direction, size)
        ratio = np.linalg.solve(theta * slope + matrix(base, size), slope)
        return np.trace(ratio @ ratio)

    return total(161) - total(160)


def compiled(family, direction, base):
    has_r = "r)" in direction + base
    limit = family.segment(direction, base, given="-1 < r < 1" if has_r else None).limit()
    function = limit.compile()
    return limit, lambda theta: function(theta=theta, **({"r": 0.4} if has_r else {}))


@pytest.mark.parametrize(
    ("direction", "base", "is_closed"),
    [
        ("ar1(d, r)", "identity(d)", True),
        ("identity(d)", "tridiagonal(d, (2, r))", True),
        ("ar1(d, r)", "ar1(d, -1/4)", True),
        ("tridiagonal(d, (0, 1))", "ar1(d, r)", True),
        ("ar1(d, -1/4)", "tridiagonal(d, (2, r))", True),
        ("banded(d, (0, 1, r))", "identity(d)", True),
        ("banded(d, (0, 0, 1))", "identity(d)", True),
        ("banded(d, (0, 1, r))", "ar1(d, -1/4)", False),
        ("banded(d, (1, 1, 1, -1))", "identity(d)", False),
    ],
)
def test_values_and_the_range_of_theta(direction, base, is_closed):
    limit, value = compiled(WISHART, direction, base)
    assert limit.is_closed_form == is_closed and limit.quick_check.ok
    for theta in (0, 0.1, -0.07):
        assert value(theta) == pytest.approx(2 * added(direction, base, theta), rel=1e-9)
    for theta in (-2.3, -0.9, -0.45, -0.2, 0.2, 0.45, 0.9, 2.3):
        least = np.linalg.eigvalsh(theta * matrix(direction, 160) + matrix(base, 160))[0]
        assert np.isfinite(value(theta)) == (least > 0)


def test_a_gaussian_vector_has_half_of_the_trace():
    limit, value = compiled(GAUSSIAN, "ar1(d, r)", "tridiagonal(d, (2, r))")
    assert limit.verify().ok and r"\sqrt" in limit.latex()
    assert value(0.7) == pytest.approx(added("ar1(d, r)", "tridiagonal(d, (2, r))", 0.7) / 2)


def test_the_check_reaches_a_long_memory():
    assert WISHART.segment("ar1(d, 0.98)", "identity(d)").limit().quick_check.ok


def test_another_family_gets_one_integral():
    family = sf.families.noncentral_wishart("d", 40, sf.identity("d")).by_mean()
    line = family.segment("tridiagonal(d, (0, 1))", "identity(d)")
    whole = line.fisher().compile()
    expected = whole(theta=0.2, d=41) - whole(theta=0.2, d=40)
    assert line.limit().compile()(theta=0.2) == pytest.approx(expected)


@pytest.mark.parametrize("size", [2, 5, 300])
def test_a_banded_direction_at_a_given_size(size):
    slope = matrix("banded(d, (0, 1, r))", size)
    ratio = np.linalg.solve(0.1 * slope + np.eye(size), slope)
    line = GAUSSIAN.segment("banded(d, (0, 1, 0.4))", "identity(d)")
    assert line.fisher().compile()(theta=0.1, d=size) == pytest.approx(np.trace(ratio @ ratio) / 2)


@pytest.mark.parametrize(
    ("direction", "base", "message"),
    [
        ("ones(d)", "identity(d)", "banded and ar1"),
        ("tridiagonal(d, (0, 1/d))", "identity(d)", "depend on the size"),
        ("ar1(d, 1)", "identity(d)", "correlation"),
        ("tridiagonal(d, (0, 1))", "banded(d, (0, 0, 1))", "no theta"),
    ],
)
def test_refusals(direction, base, message):
    with pytest.raises(sf.SymfisherError, match=message):
        WISHART.segment(direction, base).limit()
