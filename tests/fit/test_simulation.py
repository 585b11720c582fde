import numpy as np
import pytest
from scipy import stats

import symfisher as sf
from symfisher import families
from symfisher.errors import DataError


@pytest.mark.parametrize(
    ("name", "at"),
    [
        ("norm", {"loc": 1e6, "scale": 1e-3}),
        ("cauchy", {"loc": 0, "scale": 1e9}),
        ("logistic", {"loc": 3, "scale": 1e-9}),
        ("gamma", {"a": 0.1, "scale": 2}),
        ("gamma", {"a": 2, "scale": 1e300}),
        ("beta", {"a": 2, "b": 0.3}),
        ("genextreme", {"c": 0, "loc": 0, "scale": 1}),
        ("genextreme", {"c": 0.4, "loc": 5, "scale": 1}),
        ("poisson", {"mu": 1e8}),
        ("binom", {"n": 10, "p": 0.9}),
        ("zipf", {"a": 2.5}),
    ],
)
def test_draws_invert_the_distribution_function(name, at):
    draws, law = families.named(name)().sample(300, at, seed=1), getattr(stats, name)(**at)
    levels = np.random.default_rng(1).random(300)
    below = draws - 1 if draws.dtype.kind == "i" else draws
    assert np.all((law.cdf(below) - 3e-5 < levels) & (levels < law.cdf(draws) + 3e-5))


@pytest.mark.parametrize(
    ("name", "at", "cuts"),
    [
        ("gamma", {"a": 0.005, "scale": 1}, [1e-307, 1e-100, 1e-3]),
        ("beta", {"a": 0.004, "b": 0.008}, [1e-307, 0.5, 1 - 1e-15]),
        ("genpareto", {"c": -5, "scale": 1}, [0.1, 0.2 - 1e-12]),
    ],
)
def test_mass_that_is_piled_at_an_end(name, at, cuts):
    draws = families.named(name)().sample(10**5, at, seed=1)
    levels = np.random.default_rng(1).random(10**5)
    for cut in cuts:
        expected = np.mean(levels < getattr(stats, name).cdf(cut, **at))
        assert np.mean(draws < cut) == pytest.approx(expected, abs=2e-4)


def test_a_simulation_says_that_draws_were_rounded():
    found = families.gamma().simulate(np.mean, {"a": 0.005, "scale": 1}, 5, 5, target="a*scale")
    assert f"{100 * stats.gamma.cdf(2.2e-308, 0.005):.2g}% of the draws" in repr(found)


def test_a_piece_without_density_is_neither_drawn_nor_fitted():
    pdf = "Piecewise((p, x < 1), (0, x < 2), (1 - p, True))"
    model = sf.Model(pdf=pdf, over="0 < x < 3", params="0 < p < 1")
    shares = np.bincount(model.sample(10**4, {"p": 0.3}, seed=0).astype(int)) / 10**4
    assert shares == pytest.approx([0.3, 0, 0.7], abs=0.015)
    with pytest.raises(DataError, match=r"x = 1\.5 in row 1"):
        model.fit([0.5, 1.5, 2.5])


@pytest.mark.parametrize(("a", "share"), [(2, 0.5), (0.5, 0)])
def test_a_limit_that_the_support_may_not_reach(a, share):
    uniform = sf.Model(pdf="1/a", over="0 < x < a", params="a > 0")
    x = uniform.censored(upper=1).sample(10**4, {"a": a}, seed=0)
    assert (x.max(), np.mean(x == 1)) == pytest.approx((min(a, 1), share), abs=0.015)
    x = uniform.censored(lower=1).sample(10**4, {"a": a}, seed=0)
    assert np.mean(x == 1) == pytest.approx(1 - share, abs=0.015)


def test_a_distant_narrow_mode_is_drawn():
    model = sf.Model(
        pdf="(9*exp(-x^2/2) + exp(-(x - 3*m)^2/2))/(10*sqrt(2*pi))", over="x", params="m"
    )
    assert np.mean(model.sample(10**4, {"m": 1e4}, seed=0) > 100) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("c", [1, 1e-20, 1e17])
def test_a_censored_sample_records_the_limit(c):
    x = families.exponential().censored(upper="c").sample(10**4, {"lam": 1 / c, "c": c}, seed=0)
    assert (x.max() / c, np.mean(x == c)) == pytest.approx((1, np.exp(-1)), abs=0.015)


@pytest.mark.parametrize(
    ("estimator", "bound"),
    [("mle", 4 / 10), (lambda x: 1 / x.mean(), 4 / 10), ("1/mean(x)", 4 / 10 * (10 / 9) ** 2)],
)
def test_the_rate_of_an_exponential_law(estimator, bound):
    found = families.exponential().simulate(estimator, at={"lam": 2}, n=10, repeats=600)
    assert found.mean == pytest.approx(20 / 9, abs=3 * found.mean_se)
    assert found.variance == pytest.approx(400 / (81 * 8), abs=3 * found.variance_se)
    assert found.mean_se == pytest.approx(np.sqrt(400 / (81 * 8) / 600), rel=0.15)
    assert found.bound == pytest.approx(bound)


def test_a_seed_repeats_and_an_estimator_knows_its_size():
    model = families.normal()
    first, again, other = (
        model.simulate(model.estimator("mean(x)", n=4), {"mu": 1, "sigma": 2}, seed=seed)
        for seed in (1, 1, 2)
    )
    assert first.mean == again.mean != other.mean
    assert first.variance_se == pytest.approx(np.sqrt(2 / 999), rel=0.15)
    assert "1000 samples of 4" in repr(first)


def test_the_slope_of_a_line():
    line = sf.Gaussian(mean="A + B*i", cov="3", params="A, B", index="i in 0..N-1")
    found = line.simulate(
        lambda y: np.polyfit(np.arange(10), y, 1)[0], {"A": 1, "B": 2, "N": 10}, target="B"
    )
    assert found.bound == pytest.approx(36 / 990)
    assert found.variance == pytest.approx(36 / 990, abs=3 * found.variance_se)


def test_samples_without_an_estimate_are_counted():
    model, at = families.poisson(), {"mu": 0.5}
    found = model.simulate("mle", at, n=2, repeats=30, seed=3)
    assert found.failures == np.sum(model.sample((30, 2), at, seed=3).sum(axis=1) == 0) > 0
    assert f"{found.failures} of the samples gave no estimate" in repr(found)


def test_a_model_that_is_not_regular_has_no_bound():
    found = sf.Model(pdf="1/a", over="0 < x < a", params="a > 0").simulate(max, {"a": 1}, n=9)
    assert found.mean == pytest.approx(0.9, abs=3 * found.mean_se)
    assert np.isnan(found.bound)
    assert "There is no bound" in repr(found)


def test_bad_arguments():
    model, at = families.weibull(), {"k": 1, "lam": 1}
    with pytest.raises(sf.ArgumentError, match=r"each of k, lam.*target="):
        model.simulate(np.median, at, n=5)
    with pytest.raises(sf.ArgumentError, match="n must be a whole number"):
        model.simulate("mle", at, n=2.5)
    with pytest.raises(sf.ArgumentError, match="at most 1e9"):
        model.sample(10**13, at)
    with pytest.raises(sf.AccuracyError, match="double precision"):
        families.pareto().sample(3, {"b": 0.005})
    with pytest.raises(DataError, match="no value for lam"):
        model.sample(3, {"k": 1})
    with pytest.raises(DataError, match="needs k > 0"):
        model.sample(3, {"k": 0, "lam": 1})
    with pytest.raises(sf.ArgumentError, match="2500 different laws"):
        families.binom().censored(upper=2).sample(at={"p": 0.5, "n": np.arange(3, 2503)})
    with pytest.raises(sf.NoClosedFormError, match="whole density"):
        sf.Model(loglik="x*log(m) - m", params="m > 0").sample(3, {"m": 1})
