"""Segments whose matrices are zero, proportional, or singular at some sizes."""

import numpy as np
import pytest
import sympy as sp
from model.cumulants.direct import banded, d, definite, p, symmetric, trace_formula

import symfisher as sf


@pytest.fixture(scope="module")
def wishart():
    return sf.families.wishart(d, p)


def test_proportional_bands_on_the_edge_of_definiteness(wishart):
    line = wishart.segment(sf.tridiagonal(d, (2, -1)), 0)
    expected = trace_formula(banded(5, (2, -1), ring=False), 0, 0.7, 3)
    assert line.fisher(form="closed").compile()(theta=0.7, d=5, p=3) == pytest.approx(expected)
    assert line.limit().compile()(theta=0.7, p=3) == pytest.approx(expected / 5)


def test_a_ring_that_is_singular_at_even_sizes(wishart):
    line = wishart.segment(sf.ones(d), sf.circulant(d, (2, 1)))
    odd, even = line.fisher().compile()(theta=1, d=[5, 6], p=3)
    assert odd == pytest.approx(trace_formula(np.ones((5, 5)), banded(5, (2, 1), True), 1, 3))
    assert np.isnan(even)
    assert line.interval().subs(d, 6) == sp.EmptySet
    with pytest.raises(sf.DeclarationError, match="interval is empty"):
        wishart.segment(sf.ones(6), sf.circulant(6, (2, 1)))


def test_bands_that_make_a_zero_direction(wishart):
    with pytest.raises(sf.DeclarationError, match="direction of the segment is zero"):
        wishart.between(sf.circulant(d, (1, 0)), sf.identity(d))


@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (lambda: sf.families.noncentral_wishart(3, 2, np.zeros((3, 3))), 2),
        (lambda: sf.Gaussian(mean=0, cov="S", params="S in PD(d)"), 0.5),
    ],
)
def test_a_zero_mean_allows_the_log_determinant(model, shape):
    direction, base = symmetric(3, 1), definite(3, 2)
    found = model().segment(direction, base).fisher(form="logdet").compile()(theta=0.2)
    assert found == pytest.approx(trace_formula(direction, base, 0.2, shape))


def test_a_direction_that_is_barely_definite_is_inverted_for_the_weight(wishart):
    line = wishart.segment(sf.tridiagonal(d, (2, 1)), sf.identity(d))
    values = np.linalg.eigvalsh(banded(4, (2, 1), ring=False))
    expected = 16 / (values**2).sum() / (values**-2).sum()
    assert line.estimator().efficiency().compile()(theta=0, d=4) == pytest.approx(expected)


def test_a_segment_stays_one_when_its_symbols_are_fixed(wishart):
    ring = wishart.segment(sf.circulant(d, (0, 1)), sf.identity(d))
    small = ring.fix(d=5, p=3)
    expected = trace_formula(banded(5, (0, 1), ring=True), np.eye(5), 0.2, 3)
    assert small.fisher(form="closed").compile()(theta=0.2) == pytest.approx(expected)
    assert ring.fix(d=3).interval() == sp.Interval.open(-sp.S.Half, 1)
    with pytest.raises(sf.DeclarationError, match="bands of a circulant overlap"):
        ring.fix(d=2)
    with pytest.raises(sf.DeclarationError, match="would fix every parameter"):
        ring.fix(theta=0)


def test_fixing_the_matrices_of_a_segment_settles_its_size(wishart):
    line = wishart.segment("C", "D", given="D in PD(d)")
    direction, base = [[0, 1], [1, 0]], [[4, 0], [0, 1]]
    known = line.fix(C=direction, D=base)
    assert known.interval() == sp.Interval.open(-2, 2)
    expected = trace_formula(np.array(direction), np.array(base), 0.7, 3)
    assert known.fisher().compile()(theta=0.7, p=3) == pytest.approx(expected)
