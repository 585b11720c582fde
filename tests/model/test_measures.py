import numpy as np
import pytest
from scipy import integrate, stats
from support import assert_formula, assert_reads, beta, gamma, gev, normal, poisson, stated, weibull

import symfisher as sf
from symfisher.derive import likelihood


@pytest.mark.parametrize(
    ("model", "point", "law"),
    [
        (gamma, {"a": 2.5, "b": 2}, stats.gamma(2.5, scale=0.5)),
        (beta, {"a": 2.5, "b": 0.5}, stats.beta(2.5, 0.5)),
        (weibull, {"k": 1.5, "lam": 2}, stats.weibull_min(1.5, scale=2)),
        (gev, {"mu": 0, "s": 2, "xi": -0.25}, stats.genextreme(0.25, scale=2)),
    ],
)
def test_entropy(model, point, law):
    assert_formula(model().entropy(), law.entropy(), **point)


def test_an_entropy_that_stays_a_sum():
    assert poisson().entropy().compile()(lam=3) == pytest.approx(stats.poisson(3).entropy())


def test_divergence_against_quadrature():
    first, second = stats.weibull_min(1.5, scale=2), stats.weibull_min(0.75, scale=3)
    want = integrate.quad(
        lambda x: first.pdf(x) * (first.logpdf(x) - second.logpdf(x)), 0, 60, epsabs=1e-13
    )[0]
    assert weibull().kl().compile()(k=1.5, lam=2, k_2=0.75, lam_2=3) == pytest.approx(want)


def test_divergence_needs_the_second_support_to_hold_the_first():
    divergence = sf.Model(pdf="1/t", over="0 < x < t", params="t > 0").kl()
    assert "t_2 >= t" in stated(divergence)
    assert np.isnan(divergence.compile()(t=2, t_2=1))


def test_divergence_without_a_density():
    family = sf.ExponentialFamily(cumulant="exp(s)", params="s")
    assert_formula(family.by_mean().kl(), 2 * np.log(2 / 3) + 1, m=2, m_2=3)
    with pytest.raises(sf.NoClosedFormError, match="whole density"):
        family.entropy()


def test_the_suffix_may_be_taken():
    model = sf.Model(pdf="exp(-(x - m - m_2)^2/2)/sqrt(2*pi)", over="x", params="m", given="m_2")
    with pytest.raises(sf.DeclarationError, match="suffix="):
        model.kl()
    assert_reads(model.kl(suffix="0"), "(m - m0)**2/2")


def test_a_prior_says_whether_it_is_proper():
    cells = "Piecewise((p, Eq(x, 0)), (q, Eq(x, 1)), (1 - p - q, True))"
    prior = sf.Model(pdf=cells, over="x in 0..2", params="p > 0, q > 0, p + q < 1").jeffreys()
    assert prior.is_proper
    assert_formula(prior, stats.dirichlet([0.5] * 3).pdf([0.25, 0.25, 0.5]), p=0.25, q=0.25)
    assert normal().jeffreys().is_proper is False


def test_divergence_of_a_family_whose_mean_grows_beyond_any_precision():
    counts = sf.ExponentialFamily(cumulant="exp(s)", params="s")
    assert_formula(counts.kl(), 2 * np.log(2) - 1, s=np.log(2), s_2=0)


def test_a_piece_without_mass_may_not_move_in_a_divergence():
    pieces = sf.Model(pdf="Piecewise((1/t, x < t), (0, True))", over="x > 0", params="t > 0")
    assert_formula(pieces.entropy(), np.log(3), t=3)
    with pytest.raises(sf.NoClosedFormError, match="limits in over="):
        pieces.kl()
    advised = sf.Model(pdf="1/t", over="0 < x < t", params="t > 0").kl().compile()
    assert advised(t=2, t_2=[6, 1]) == pytest.approx([np.log(3), np.nan], nan_ok=True)


def test_the_check_takes_the_logarithm_of_the_typed_density(monkeypatch):
    split = likelihood.log_density
    monkeypatch.setattr(likelihood, "log_density", lambda f, law: split(2 * f, law))
    with pytest.raises(sf.CheckFailedError):
        gamma().entropy()
