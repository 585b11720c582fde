"""Fits of recorded data against likelihoods that are written by hand, and simulations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import symfisher as sf
from symfisher import families

LIFE = sf.Model(pdf="exp(-x/theta)/theta", over="x > 0", params="theta > 0")
DROPOUT = sf.Model(pdf="h*exp(-h*c)", over="c > 0", params="h > 0")
CURE = sf.Model(survival="q + (1 - q)*exp(-x)", over="x > 0", params="0 < q < 1")
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}


def test_a_progressive_test_divides_the_time_on_test_by_the_failures():
    fit = LIFE.order_statistics(removals=[2, 0, 3]).fit([[1, 2, 4], [1, 1.5, 2]], "expected")
    assert fit.estimate["theta"] == pytest.approx((21 + 12.5) / 6)
    assert fit.se["theta"] == pytest.approx(fit.estimate["theta"] / 6**0.5)
    assert (fit.n, fit.censored) == (16, 10)


def test_the_data_settle_the_number_of_failures():
    fit = LIFE.order_statistics(n="n", first="r").fit([1, 2], given={"n": 5})
    assert fit.estimate["theta"] == pytest.approx(4.5)


def test_ranks_with_failures_between_them():
    def loss(theta):
        law = stats.expon(scale=theta)
        return -law.logpdf([1, 3]).sum() - [1, 2, 4] @ np.log(np.diff(law.cdf([0, 1, 3, np.inf])))

    best = optimize.minimize_scalar(loss, (2, 4), tol=1e-10)
    fit = LIFE.order_statistics(n=9, ranks=[2, 5]).fit([1, 3])
    assert_allclose([fit.estimate["theta"], fit.loglik], [best.x, -best.fun], rtol=1e-6)


def test_a_tie_at_the_last_rank_may_hide_more_ties():
    def loss(p):
        return -np.log(stats.binom.sf(1, 4, p) * p * (1 - p) ** 3)

    fit = families.bernoulli().order_statistics(n=4, first=2).fit([[0, 0], [0, 1]])
    best = optimize.minimize_scalar(loss, bounds=(0.01, 0.99), options={"xatol": 1e-9})
    assert fit.estimate["p"] == pytest.approx(1 - best.x, rel=1e-6)


def test_random_censoring_takes_its_events_in_three_ways():
    model, times, events = LIFE.censored(upper=DROPOUT), [1.0, 2, 6], [1, 0, 1]
    for fit in (
        model.fit(times, event=events),
        model.fit(np.column_stack([times, events])),
        model.fit({"x": times, "event": events}),
    ):
        assert fit.estimate["theta"] == pytest.approx(4.5)
    fit = model.fit(times, "expected", event=events, given={"h": 2})
    assert fit.se["theta"] == pytest.approx(4.5 * (10 / 3) ** 0.5)


def test_a_limit_may_come_before_the_support():
    fit = families.pareto().censored(upper=DROPOUT).fit([0.5, np.e, np.e], event=[0, 0, 1])
    assert fit.estimate["b"] == pytest.approx(0.5)


def test_one_of_the_highest_values_is_the_last_failure():
    model = LIFE.censored(quantile=0.5)
    assert model.fit([3, 1, 3, 3]).estimate["theta"] == pytest.approx(5)
    assert model.fit([1, 3], weights=[1, 3]).estimate["theta"] == pytest.approx(5)


def test_a_censored_regression_takes_one_table():
    model = LIFE.censored(upper=DROPOUT).regression({"theta": "exp(X*b)"}, **DESIGN)
    design = np.repeat(np.eye(2), 2, axis=0)
    fit = model.fit([1.0, 2, 3, 5], event=[1, 0, 1, 1], given={"X": design})
    assert_allclose(fit.estimate["b"], np.log([3, 4]))


@pytest.mark.parametrize(
    ("data", "words"),
    [([2, 1, 3], "rising order"), ([1, 2], "records 3 values"), ([-1, 2, 3], "needs x > 0")],
)
def test_bad_order_statistics_are_refused(data, words):
    with pytest.raises(sf.DataError, match=words):
        LIFE.order_statistics(n=5, first=3).fit(data)


@pytest.mark.parametrize(
    ("model", "at", "n"),
    [
        (LIFE.grouped([1, 3]), {"theta": 2}, 300),
        (LIFE.order_statistics(removals=[2, 0, 3]), {"theta": 2}, 20),
        (LIFE.order_statistics(n=9, ranks=[3, 7]), {"theta": 2}, 20),
        (CURE.order_statistics(n=10, first=7), {"q": 0.3}, 30),
        (CURE.censored(upper=DROPOUT), {"q": 0.3, "h": 0.5}, 300),
        (LIFE.censored(quantile=0.4), {"theta": 2}, 200),
    ],
)
def test_a_simulation_agrees_with_the_bound(model, at, n):
    study = model.simulate("mle", at, n, repeats=200, seed=1)
    assert study.efficiency == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("record", "failures"),
    [
        (lambda model: model.censored(upper=DROPOUT).fix(h=2), 20 * (1 / 2 + 3 / 4)),
        (lambda model: model.censored(quantile=0.5), 20),
        (lambda model: model.order_statistics(n=3, first=2), 80),
    ],
)
def test_replicates_of_rows_that_differ(record, failures):
    rows = {"given": "z[i] > 0", "index": "i in 1..N"}
    model = record(sf.Model(hazard="a*z[i]", over="x > 0", params="a > 0", **rows))
    fit = model.fit(model.sample(20, {"a": 2, "z": [1, 3]}, seed=0), given={"z": [1, 3]})
    assert fit.n - fit.censored == pytest.approx(failures, rel=0.25)
    assert abs(fit.estimate["a"] - 2) < 3 * fit.se["a"]


def test_progressive_draws_have_exponential_spacings():
    draws = LIFE.order_statistics(removals=[2, 0, 3]).sample(20_000, {"theta": 1}, seed=0)
    assert_allclose(np.diff(draws, prepend=0).mean(axis=0), 1 / np.array([8, 5, 4]), rtol=0.03)
