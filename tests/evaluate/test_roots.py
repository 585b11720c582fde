import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, domain_of, theta, x, y
from scipy.special import digamma

from symfisher.algebra.domain import Domain, Variable
from symfisher.result import Alias, Root

SHAPES = np.array([1e-3, 0.03, 1, 17, 1e4])
FIRST, SECOND = (grid.ravel() for grid in np.meshgrid(SHAPES, SHAPES))


def solver(unknowns, potential, targets, **options):
    where = (Root(unknowns, potential, targets),)
    return compiled(list(unknowns.symbols), *targets, where=where, **options)


def test_gamma_family():
    solve = solver(domain_of(a, b), sp.loggamma(a) - a * sp.log(b), (x, y))
    found = solve(x=digamma(FIRST) - np.log(SECOND), y=-FIRST / SECOND)
    np.testing.assert_allclose(found, np.column_stack([FIRST, SECOND]), rtol=1e-9)


def test_beta_family():
    potential = sp.loggamma(a) + sp.loggamma(b) - sp.loggamma(a + b)
    total = digamma(FIRST + SECOND)
    found = solver(domain_of(a, b), potential, (x, y))(
        x=digamma(FIRST) - total, y=digamma(SECOND) - total
    )
    np.testing.assert_allclose(found, np.column_stack([FIRST, SECOND]), rtol=1e-3)
    with mp.workdps(40):
        for (p, q), target in zip(found, digamma(FIRST) - total, strict=True):
            assert mp.digamma(p) - mp.digamma(mp.mpf(p) + q) == pytest.approx(target, rel=1e-11)


def test_targets_of_any_size():
    means = np.array([1e-200, 1e-9, 1, 1.5, 1e9, 1e200])
    found = solver(domain_of(theta), sp.exp(theta), (x,))(x=means)
    np.testing.assert_allclose(found.ravel(), np.log(means), rtol=1e-13, atol=1e-300)
    negative = Domain((Variable(theta, upper=sp.S.Zero),))
    found = solver(negative, -sp.log(-theta), (x,))(x=means)
    np.testing.assert_allclose(found.ravel(), -1 / means, rtol=1e-13)


def test_no_solution_is_nan():
    found = solver(domain_of(theta), sp.log(1 + sp.exp(theta)), (x,))(x=[-1, 0, 0.25, 1, 2])
    np.testing.assert_allclose(found.ravel(), [np.nan, np.nan, -np.log(3), np.nan, np.nan])


def test_definitions_use_earlier_ones():
    where = (Alias(y, 2 * x), Root(domain_of(theta), sp.exp(theta), (y,)), Alias(a, theta**2))
    assert compiled(a + y, x, where=where)(x=4) == pytest.approx(np.log(8) ** 2 + 8, rel=1e-13)


def test_root_in_high_precision():
    with mp.workdps(50):
        root = solver(domain_of(a), sp.loggamma(a), (x,), backend="mpmath")(x="0.3")[0]
        assert abs(mp.digamma(root) - mp.mpf("0.3")) < 1e-49


@pytest.mark.parametrize(
    ("potential", "centre", "variance"),
    [
        (sp.log((sp.exp(theta) - 1) / theta), 0.5, 1 / 12),
        (sp.log(sp.sinh(theta) / theta), 0.0, 1 / 3),
    ],
)
def test_a_removable_point_is_passed_and_reached(potential, centre, variance):
    """Tilted uniform laws, whose cumulants are 0/0 where the tilt is 0."""
    where = (Root(domain_of(theta), potential, (x,)),)
    slope = sp.lambdify(theta, potential.diff(theta))
    tilts = np.array([-7, -0.5, 0.3, 4])
    np.testing.assert_allclose(compiled(theta, x, where=where)(x=slope(tilts)), tilts, rtol=1e-11)
    curvature = compiled(potential.diff(theta, 2), x, where=where)
    assert curvature(x=centre) == pytest.approx(variance, rel=1e-13)


def test_many_roots_whose_gradient_cancels():
    """The inverse of Langevin's function, near 0, where doubles leave only ten digits."""
    means = np.geomspace(1e-3, 0.9, 60)
    found = solver(domain_of(a), sp.log(sp.sinh(a) / a), (x,))(x=means).ravel()
    with mp.workdps(40):
        back = [float(mp.coth(t) - 1 / mp.mpf(t)) for t in found]
    np.testing.assert_allclose(back, means, rtol=1e-12)
