"""The identities that every family of the catalogue must meet."""

import numpy as np
import pytest
from families.points import SCIPY_NAMED, in_scipy, seeded_points
from numpy.testing import assert_allclose

import symfisher as sf


@pytest.mark.parametrize("family", sf.families.catalogue().values(), ids=lambda f: f.name)
def test_information_is_checked_definite_and_inverted_by_the_bound(family):
    model = family()
    information, bound = model.fisher(), model.crlb()
    assert information.quick_check.ok, information.quick_check
    assert bound.quick_check.ok, bound.quick_check

    point = next(seeded_points(family, bound.conditions))
    matrix, inverse = (np.atleast_2d(f.compile()(**point)) for f in (information, bound))
    assert matrix.shape == (len(model.params),) * 2
    assert_allclose(matrix, matrix.T, rtol=1e-12)
    assert np.linalg.eigvalsh(matrix).min() > 0
    assert_allclose(inverse @ matrix, np.eye(len(matrix)), atol=1e-11 * np.linalg.cond(matrix))


@pytest.mark.parametrize("family", SCIPY_NAMED, ids=lambda f: f.name)
def test_mean_is_scipys(family):
    try:
        mean = family().mean()
    except sf.NoClosedFormError:
        assert not np.isfinite(_scipys_mean(family, next(seeded_points(family))))
        return
    point = next(seeded_points(family, mean.conditions))
    assert mean.quick_check.ok, mean.quick_check
    assert mean.compile()(**point) == pytest.approx(_scipys_mean(family, point), rel=1e-7, abs=1e-9)


def _scipys_mean(family, point):
    law = in_scipy(family, point)
    if family.name == "vonmises":  # SciPy centres the interval on loc, where ours is fixed
        return law.expect(lambda x: x, lb=-np.pi, ub=np.pi)
    return law.mean()
