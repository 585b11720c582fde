"""Exported formulas in matrices meet the rule for accuracy."""

import numpy as np
import pytest
from evaluate.matrix_cases import CASES, case, is_accurate, linear
from export.runners import Whole, like, run
from export.test_arrays import call

import symfisher as sf

# More digits cancel at these points than double-doubles can spare, so they may give nan.
_BEYOND_DOUBLE_DOUBLES = {
    ("softmax", 3),
    ("tridiagonal", 1),
    ("circulant", 1),
    ("ar1_and_white", 1),
    ("correlated", 1),
    ("state_space", 1),
}


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_hard_cases(language, tmp_path):
    rows = [(name, k, *row) for name in CASES for k, row in enumerate(case(name)[1])]
    sources = {
        name: call(case(name)[0], language, f"{name}_of", case(name)[1][0][0]) for name in CASES
    }
    calls = [
        (
            *sources[name][:2],
            {
                key: Whole(point[key]) if np.ndim(point.get(key)) else point.get(key, np.nan)
                for key in sources[name][2]
            },
        )
        for name, _, point, *_ in rows
    ]
    wrong = []
    for found, (name, k, _, expected, allowed) in zip(
        run(language, tmp_path, calls), rows, strict=True
    ):
        found = like(language, found, np.asarray(expected)[None])[0]
        is_excused = np.isnan(found) & ((name, k) in _BEYOND_DOUBLE_DOUBLES)
        if not (is_accurate(found, expected, allowed) | is_excused).all():
            wrong.append((name, k, np.ravel(found)[0]))
    assert not wrong


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_a_rank_that_is_lost(language, tmp_path):
    t = np.random.default_rng(0).normal(size=50)
    calls = [call(linear().crlb(), language, "f", {"X": np.c_[t, c * t]}) for c in (0, 1, 3)]
    assert np.isnan(run(language, tmp_path, calls)).all()


def test_a_product_with_a_matrix_of_zeros_is_exactly_zero():
    """One observation says nothing about a correlation."""
    model = sf.Gaussian(cov="ar1(N, rho) + v*identity(N)", params="0 < rho < 1, v > 0")
    namespace = {}
    exec(model.fisher().code("python", name="information"), namespace)
    found = namespace["information"](rho=0.4, v=1.5, N=1)
    np.testing.assert_allclose(found, [[0, 0], [0, 1 / (2 * 2.5**2)]])
