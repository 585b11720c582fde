"""Structured segments of symbolic size, against the dense matrices at several sizes."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from model.cumulants.direct import banded, d, definite, ends, inv, p, trace_formula, valid_range
from numpy.testing import assert_allclose

import symfisher as sf

UNIT, ONES = sf.identity(d), sf.ones(d)


def ring(*bands):
    return sf.circulant(d, bands), lambda n: banded(n, bands, ring=True)


def string(*bands):
    return sf.tridiagonal(d, bands), lambda n: banded(n, bands, ring=False)


IDENTITY = UNIT, np.eye
PAIRS = {
    "ring": (ring(1, -2), ring(3, 1), True),
    "string": (string(1, -2), string(3, 1), True),
    "definite direction": (string(2, 1), IDENTITY, True),
    "wide ring": (ring(0, 1, 0.5), ring(3, 1), False),
    "ones": (
        (ONES - UNIT, lambda n: 1 - np.eye(n)),
        (2 * UNIT + ONES, lambda n: 2 * np.eye(n) + 1),
        True,
    ),
    "ones on a ring": ((ONES + ring(0, 1)[0], lambda n: 1 + ring(0, 1)[1](n)), ring(3, 1), False),
    "ones on a string": ((ONES, lambda n: np.ones((n, n))), string(3, 1), False),
}


@pytest.fixture(scope="module")
def wishart():
    return sf.families.wishart(d, p)


@pytest.mark.parametrize("name", PAIRS)
def test_against_dense_matrices(wishart, name):
    (direction, dense_direction), (base, dense_base), is_closed = PAIRS[name]
    line = wishart.segment(direction, base)
    formulas = [line.fisher(form=form) for form in ("eigenvalues", "closed")[: 1 + is_closed]]
    assert not (is_closed and formulas[-1].expr.has(sp.Sum, sp.MatrixExpr))
    for n in (5, 8):
        pair = dense_direction(n), dense_base(n)
        low, high = valid_range(*pair)
        assert ends(line.interval(), d=n) == pytest.approx([low, high])
        thetas = [0.999 * low, 0, 0.999 * min(high, 50)]
        wanted = [*(trace_formula(*pair, theta, 4) for theta in thetas), np.nan]
        for formula in formulas:
            assert_allclose(formula.compile()(theta=[*thetas, 1.001 * low], d=n, p=4), wanted, 1e-9)


@pytest.mark.parametrize("form", ["trace", "logdet", "eigenvalues", "closed"])
def test_expr_gives_a_number_in_plain_sympy(wishart, form):
    line = wishart.segment(sf.circulant(d, (0, 1)), UNIT)
    found = line.fisher(form=form).expr.subs({d: 4, p: 2}).doit()
    wanted = trace_formula(banded(4, (0, 1), ring=True), np.eye(4), 0.3, 2)
    assert float(found.subs(line.params[0], sp.Rational(3, 10))) == pytest.approx(wanted)


def test_bands_may_be_symbols(wishart):
    line = wishart.segment("tridiagonal(d, (a, b))", "tridiagonal(d, (2, 1))", given="a, b")
    found = line.fisher(form="closed").compile()(a=0.5, b=-1, d=6, p=3, theta=[0.2, 9])
    wanted = trace_formula(banded(6, (0.5, -1), False), banded(6, (2, 1), False), 0.2, 3)
    assert_allclose(found, [wanted, np.nan])


def test_equal_correlations(wishart):
    line = wishart.segment(ONES - UNIT, UNIT)
    (t,) = line.params
    printed = p * d * (d - 1) * (1 + (d - 1) * t**2) / ((1 - t) * (1 + (d - 1) * t)) ** 2
    assert sp.cancel(line.fisher().expr - printed) == 0
    assert line.interval() == sp.Interval.open(-1 / (d - 1), 1)


def test_spike(wishart):
    line = wishart.segment("outer(u)", "D", given="u in R(d), D in PD(d)")
    u, base = np.array([1.0, -2, 0.5]), definite(3, 0)
    size = u @ inv(base) @ u
    found = line.fisher().compile()(u=u, D=base, p=2, theta=[0.3, -1.01 / size])
    assert_allclose(found, [2 * size**2 / (1 + 0.3 * size) ** 2, np.nan])
    assert line.interval().end == sp.oo


@pytest.mark.parametrize("sizes", [("k", "l"), (4, 5)])
def test_kronecker_products(sizes):
    k, l = sizes  # noqa: E741
    direction = f"kron(circulant({k}, (0, 1)), tridiagonal({l}, (2, 1))) + identity({k}*{l})"
    line = sf.families.gaussian_covariance(f"{k}*{l}").segment(direction, f"identity({k}*{l})")
    dense = np.kron(banded(4, (0, 1), True), banded(5, (2, 1), False)) + np.eye(20)
    known = {"k": 4, "l": 5} if k == "k" else {}
    assert line.fisher().expr.has(sp.cos)
    assert line.fisher().compile()(theta=0.1, **known) == pytest.approx(
        trace_formula(dense, np.eye(20), 0.1)
    )
    assert ends(line.interval(), **known) == pytest.approx(valid_range(dense, np.eye(20)))


def test_closed_forms_at_their_removable_singularity(wishart):
    for structure, n, wanted in (
        (sf.circulant, 7, 7 * (343 - 70 + 12) / 3),
        (sf.tridiagonal, 5, 80 * 97 / 45),
    ):
        closed = wishart.segment(structure(d, (0, 1)), UNIT).fisher(form="closed").compile()
        assert_allclose(closed(theta=[0.5, 0.5 - 1e-13], d=n, p=1), wanted, 1e-10)


@pytest.mark.parametrize("structure", [sf.circulant, sf.tridiagonal])
def test_limit_and_huge_sizes(wishart, structure):
    line = wishart.segment(structure(d, (0, 1)), UNIT)
    mean = mpmath.quad(
        lambda x: (2 * mpmath.cos(x) / (1 + 0.6 * mpmath.cos(x))) ** 2, [0, mpmath.pi]
    )
    limit = float(mean / mpmath.pi)
    assert_allclose(line.limit().compile()(theta=[0.3, 0.5], p=1), [limit, np.nan])
    size = 10**9
    concrete = sf.families.wishart(size, 1).segment(structure(size, (0, 3)), sf.identity(size))
    assert line.fisher(form="closed").compile()(theta=0.3, d=size, p=1) == pytest.approx(
        size * limit
    )
    assert concrete.fisher(form="closed").compile()(theta=0.1) == pytest.approx(9 * size * limit)


def test_circulant_needs_room_for_its_bands(wishart):
    information = wishart.segment(sf.circulant(d, (0, 1)), UNIT).fisher().compile()
    assert np.isnan(information(d=2, p=1, theta=0.3))


def test_without_common_eigenvectors_there_is_still_the_trace(wishart):
    line = wishart.segment(sf.circulant(d, (0, 1)), sf.ar1(d, 0.5))
    base = 0.5 ** abs(np.subtract.outer(range(6), range(6)))
    wanted = trace_formula(banded(6, (0, 1), True), base, 0.1, 3)
    assert line.fisher().compile()(d=6, p=3, theta=0.1) == pytest.approx(wanted)
    with pytest.raises(sf.NoClosedFormError, match="common eigenvectors"):
        line.fisher(form="eigenvalues")


def test_negative_cone():
    line = sf.families.gaussian_covariance(d).by_mean().segment(sf.circulant(d, (0, 1)), -UNIT)
    pair = -banded(5, (0, 1), True), np.eye(5)
    assert ends(line.interval(), d=5) == pytest.approx(valid_range(*pair))
    assert line.fisher(form="closed").compile()(d=5, theta=-0.55) == pytest.approx(
        trace_formula(*pair, -0.55)
    )
