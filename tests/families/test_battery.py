"""The identities that every family of the catalogue must meet."""

import numpy as np
import pytest
from families.points import SCIPY_NAMED, in_scipy, seeded_points
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import symfisher as sf
from symfisher.evaluate.arguments import keyword_for


@pytest.mark.parametrize("family", sf.families.catalogue().values(), ids=lambda f: f.name)
def test_information_is_checked_definite_inverted_and_serves_a_regression(family):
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
    _assert_takes_a_predictor(model, information.compile(), point)


def _assert_takes_a_predictor(model, information, point):
    """The last parameter differs a little by row. The truth adds up the rows by the chain rule."""
    name, design = model.params[-1].name, np.column_stack([np.ones(4), np.linspace(-1, 1, 4)])
    rows = model.regression({name: "exp(D*u)*top"}, "u in R(j)", given="D in R(rows, j), top")
    slopes, shared = np.array([-0.02, 0.01]), dict(point)
    top, truth = shared.pop(keyword_for(name)), 0
    for row in design:
        value = top * np.exp(row @ slopes)
        moves = block_diag(np.eye(len(model.params) - 1), value * row)
        truth += (
            moves.T @ np.atleast_2d(information(**shared, **{keyword_for(name): value})) @ moves
        )
    found = rows.fisher()
    assert found.quick_check.ok, found.quick_check
    values = found.compile()(**shared, D=design, u=slopes, top=top)
    assert_allclose(values, truth, rtol=1e-8, atol=1e-9 * truth.max())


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
