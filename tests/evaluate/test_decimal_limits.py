"""The double that is nearest to a limit counts as the limit, although 0.7 lies below 7/10."""

import jax
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, compiled
from export.runners import LANGUAGES, run
from scipy import stats

from symfisher import families

SCORES = [0.31, -0.7]  # 1/lam - x for an event, and -0.7 for a survivor
POINTS = {"lam": 1.0, "x": [0.69, 0.7]}


@pytest.fixture(scope="module")
def censored():
    return families.exponential().censored(upper=0.7)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_a_censored_value(censored, backend):
    assert censored.score().compile(backend)(**POINTS) == pytest.approx(SCORES)


@pytest.mark.parametrize("in_doubles", [False, True])
def test_jax_in_either_width(censored, in_doubles):
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", in_doubles)
    try:
        assert float(censored.score().compile("jax")(x=0.7, lam=1)) == pytest.approx(-0.7)
    finally:
        jax.config.update("jax_enable_x64", before)


@pytest.mark.parametrize("language", LANGUAGES)
def test_exported_code(censored, language, tmp_path):
    (found,) = run(language, tmp_path, [(censored.score().code(language, "f"), "f", POINTS)])
    assert found == pytest.approx(SCORES)


def test_mpmath_takes_the_double_and_the_decimal(censored):
    score = censored.score().compile("mpmath")
    found = [float(score(x=x, lam=1)) for x in (0.7, "0.7", "0.69999999999999999999")]
    assert found == pytest.approx([-0.7, -0.7, 0.3])


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
@pytest.mark.parametrize("limit", [sp.Rational(7, 10), sp.Rational(1, 10), sp.pi])
def test_every_comparison(limit, backend):
    below, at, above = np.nextafter(float(limit), [0, float(limit), 9])
    tests = [a < limit, -3 * a >= -3 * limit, sp.Eq(a, limit), sp.Ne(a, limit), a >= limit]
    pieces = (sp.Piecewise((10**i, test), (0, True)) for i, test in enumerate(reversed(tests)))
    function = compiled(sum(pieces), backend=backend)
    assert [function(a=value) for value in (below, at, above)] == [11010, 1101, 11]


def test_a_normal_law():
    score = families.normal().censored(upper=2.4).score().compile()
    assert score(x=2.4, mu=0, sigma=1)[0] == pytest.approx(stats.norm.pdf(2.4) / stats.norm.sf(2.4))


@pytest.mark.parametrize("kind", [float, np.float32])
def test_statistics_keep_the_censoring(censored, kind):
    sample = np.array([0.1, 0.2, 0.7, 0.7], kind)
    assert censored.mle().compile()(x=sample) == pytest.approx(2 / 1.7)
    estimate = families.exponential().censored(upper="c").mle().compile()
    assert estimate(x=[sample, sample], c=[0.7, 0.9]) == pytest.approx([2 / 1.7, 4 / 1.7])
    assert estimate(x=[0.1, 0.2, 0.7, 0.7], c=kind(0.7)) == pytest.approx(2 / 1.7)
