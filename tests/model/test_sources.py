"""What each source answers beyond its information, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import symfisher as sf
from symfisher import families

SCALE, OTHER = np.array([[2.0, 0.5], [0.5, 1.0]]), np.array([[1.0, -0.2], [-0.2, 3.0]])


def wishart(scale):
    """The law with shape 3."""
    return stats.wishart(6, scale / 2)


def test_the_entropy_of_a_wishart_law():
    entropy = families.wishart("d", "p").entropy().compile()
    assert entropy(sigma=SCALE, p=3) == pytest.approx(wishart(SCALE).entropy())


def test_a_singular_wishart_law_has_a_divergence_but_no_entropy():
    family = families.wishart(3, 0.5)
    found = family.kl().compile()(sigma=np.eye(3), sigma_2=2 * np.eye(3))
    assert found == pytest.approx(1.5 * (np.log(2) - 0.5))
    with pytest.raises(sf.NoClosedFormError, match="singular"):
        family.entropy()


def test_the_divergence_of_a_cumulant_is_the_log_ratio_at_the_mean():
    # The logarithm of the ratio of two densities is linear in the observation.
    wanted = wishart(SCALE).logpdf(3 * SCALE) - wishart(OTHER).logpdf(3 * SCALE)
    bare = sf.ExponentialFamily(cumulant="-3*logdet(-s)", params="s in -PD(d)")
    found = bare.kl().compile()(s=-np.linalg.inv(SCALE), s_2=-np.linalg.inv(OTHER))
    assert found == pytest.approx(wanted)
    assert bare.by_mean().kl().compile()(m=3 * SCALE, m_2=3 * OTHER) == pytest.approx(wanted)


def test_the_score_of_a_wishart_law():
    score, step = families.wishart("d", 3).score().compile()(sigma=SCALE, X=OTHER), 1e-6 * OTHER
    slope = (wishart(SCALE + step).logpdf(OTHER) - wishart(SCALE - step).logpdf(OTHER)) / 2
    assert np.sum(score * step) == pytest.approx(slope, rel=1e-6)


def test_a_gaussian_covariance_is_observed_as_a_vector():
    family, x = families.gaussian_covariance("d"), np.array([1.0, -2.0])
    inverse = np.linalg.inv(SCALE)
    wanted = (inverse @ np.outer(x, x) @ inverse - inverse) / 2
    assert_allclose(family.score().compile()(Sigma=SCALE, x=x), wanted)
    entropy = stats.multivariate_normal(cov=SCALE).entropy()
    assert family.entropy().compile()(Sigma=SCALE) == pytest.approx(entropy)


def test_jeffreys_prior_for_a_matrix_and_for_a_simplex():
    prior = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)").jeffreys().compile()
    assert prior(C=SCALE) / prior(C=np.eye(2)) == pytest.approx(np.linalg.det(SCALE) ** -2)
    p = np.array([0.2, 0.3, 0.5])
    assert families.categorical("K").jeffreys().compile()(p=p) == pytest.approx(p.prod() ** -0.5)


def test_the_constant_of_a_typed_kernel():
    pdf, a = "Product(x[i]^(a[i] - 1), (i, 0, K - 1))", np.array([1.5, 2, 4])
    model = sf.Model(pdf=pdf, over="x in Simplex(K)", params="a in Positive(K)", normalize=True)
    wanted = special.gamma(a).prod() / special.gamma(a.sum())
    assert model.normalizing_constant().compile()(a=a) == pytest.approx(wanted)


def test_a_small_vector_answers_as_its_entries_do():
    pair = sf.Gaussian(mean="[m, m]", cov="[[1, r], [r, 1]]", params="m", given="-1 < r < 1")
    assert pair.expect("y[0]^2*y[1]^2").compile()(m=0, r=0.5) == pytest.approx(1.5)
    assert pair.mle().compile()(y1=[1, 2], y2=[3, 6]) == pytest.approx(3)
    one = sf.Gaussian(mean="[a]", cov="[[1]]", params="a").truncated(lower=0)
    assert one.mean().compile()(a=0) == pytest.approx(stats.halfnorm.mean())


def test_a_moment_that_is_the_same_at_every_index_is_confirmed():
    model = sf.Gaussian(mean="a*i", cov="v", params="a, v > 0", index="i in 0..N-1")
    assert model.variance().quick_check.ok


def test_the_error_of_an_estimator_along_a_segment():
    line = families.wishart("d", "p").segment("C", "c*C", given="C in PD(d), c")
    error = line.estimator().mse("theta + 1").compile()
    assert error(c=1, theta=1, d=2, n=4, p=1) == pytest.approx(0.5 + 1)


def test_joined_experiments_add_their_information():
    trend = sf.Gaussian(mean="a + b*x[i]", cov="1", params="b, a", given="x[i]", index="i in 1..N")
    level = sf.Gaussian(mean="a", cov="w", params="a", given="w > 0")
    both = sf.joint(trend.fix(x=[0, 1, 2]), level, n=[1, "m"])
    assert_allclose(both.fisher().compile()(w=2, m=6), [[5, 3], [3, 6]])
    assert both.fix(b=0).crlb().compile()(w=2, m=6) == pytest.approx(1 / 6)


def test_a_name_cannot_be_known_in_one_experiment_and_unknown_in_another():
    with pytest.raises(sf.DeclarationError, match="sigma is known"):
        sf.joint(families.normal(), families.normal("sigma"))
