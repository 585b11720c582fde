"""What is recorded of a law, against hand algebra, quadrature and sums over all outcomes."""

import pickle
import random

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hunt.experiments import recorded
from numpy.testing import assert_allclose
from scipy import integrate, special, stats
from support import assert_formula, stated

import symfisher as sf
from symfisher import families

LIFE = sf.Model(pdf="exp(-x/theta)/theta", over="x > 0", params="theta > 0")
DROPOUT = sf.Model(pdf="h*exp(-h*c)", over="c > 0", params="h > 0")
CURE = sf.Model(survival="q + (1 - q)*exp(-x)", over="x > 0", params="0 < q < 1")
ZEROS = sf.Model(
    pdf="Piecewise((q, x == 0), ((1 - q)*lam*exp(-lam*x), True))",
    over="x >= 0",
    params="0 < q < 1, lam > 0",
)


def at(formula, **point):
    assert formula.quick_check.ok, formula.quick_check
    return formula.compile()(**point)


def weibull_first(n, r):
    """At shape and scale 1, by quadrature against the densities of the order statistics."""

    def mean(g):
        def integrand(z):
            return g(np.log(z)) * n * np.exp(-z) * stats.binom.cdf(r - 1, n - 1, -np.expm1(-z))

        return integrate.quad(integrand, 0, 40, points=[0.5, 1], epsabs=0, epsrel=1e-12)[0]

    return [[mean(lambda y: (1 + y) ** 2), -mean(lambda y: 1 + y)], [-mean(lambda y: 1 + y), r]]


@pytest.mark.parametrize("seed", [1])
@pytest.mark.parametrize("generator", recorded.GENERATORS, ids=lambda g: g.__name__)
def test_the_information_is_the_curvature_of_the_expected_log_likelihood(generator, seed):
    case = generator(random.Random(seed))
    want = case.information(case.at)
    got = at(eval(case.code).fisher(), **case.at)
    assert_allclose(np.atleast_2d(got), want, atol=case.tolerance * want.max())


# Groups


def test_new_cuts_are_known_and_rise():
    info = LIFE.grouped(["c1", "c2"]).fisher()
    assert stated(info) == {"theta > 0", "c1 > 0", "c2 > c1"}
    assert stated(families.normal().grouped(["-c", 0, "c"]).fisher()) == {"sigma > 0", "c > 0"}


def test_a_group_of_counts_includes_its_upper_cut():
    chances = np.diff([0, *stats.poisson.cdf([0, 2], 1.5), 1])
    slopes = np.diff([0, *-stats.poisson.pmf([0, 2], 1.5), 0])
    info = families.poisson().grouped([0, 2.5]).fisher()
    assert_formula(info, (slopes**2 / chances).sum(), mu=1.5)


def test_a_cut_at_a_point_mass_sets_it_apart():
    assert_formula(ZEROS.fix(lam=1).grouped([0]).fisher(), 1 / 0.21, q=0.3)


def test_groups_keep_an_integral_where_the_distribution_function_has_one():
    def chances(a):
        return np.diff([0, *special.gammainc(a, [1, 2]), 1])

    slopes = (chances(2 + 1e-5) - chances(2 - 1e-5)) / 2e-5
    info = families.gamma().fix(scale=1).grouped([1, 2]).fisher()
    assert not info.is_closed_form
    assert at(info, a=2) == pytest.approx((slopes**2 / chances(2)).sum(), rel=1e-8)


def test_unknown_thresholds_are_parameters():
    latent = sf.Model(cdf="1/(1 + exp(-x))", over="x", params="c")
    assert_formula(latent.grouped(["c"]).fisher(), 0.25, c=0)


# Order statistics


@pytest.mark.parametrize(("n", "r"), [(10, 5), (50, 25), (200, 150), (30, 30)])
def test_many_weibull_failures_are_closed_and_keep_their_digits(n, r):
    info = families.weibull().order_statistics(n=n, first=r).fisher()
    assert info.is_closed_form
    assert_formula(pickle.loads(pickle.dumps(info)), weibull_first(n, r), k=1, lam=1)
    exec(info.code("python", "exported"), scope := {})
    assert_allclose(scope["exported"](k=1.0, lam=1.0), weibull_first(n, r), rtol=1e-10)


def test_a_long_sum_is_a_number_to_sympy():
    entry = families.weibull().order_statistics(n=50, first=25).fisher()["k", "lam"]
    function = sp.lambdify(list(entry.expr.free_symbols), entry.expr)
    assert function(1.0) == pytest.approx(weibull_first(50, 25)[0][1], rel=1e-10)


def test_symbolic_counts_reach_both_ends():
    info = families.weibull().order_statistics(n="n", first="r").fisher()
    for r in (1, 100, 200):
        assert_allclose(at(info, k=1, lam=1, n=200, r=r), weibull_first(200, r), rtol=1e-9)
    assert np.isnan(at(info, k=1, lam=1, n=3, r=4)).all()


def test_a_factor_of_the_hazard_needs_only_the_number_of_failures():
    assert_formula(families.pareto().order_statistics(removals=["i", 2]).fisher(), 0.5, b=2, i=3)
    assert_formula(LIFE.order_statistics(n=10**6, first=7).fisher(), 7, theta=1)


@pytest.mark.parametrize("k", [1, 2, 3, 6])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_one_rank_in_symbols_holds_at_the_outer_ranks(is_mirrored, k):
    def integrand(z):
        score = z * (7 - k) - 1 - (k - 1) * z / mp.expm1(z)
        return score**2 * k * mp.binomial(6, k) * (-mp.expm1(-z)) ** (k - 1) * mp.exp((k - 7) * z)

    model, point = (families.powerlaw(), {"a": 1}) if is_mirrored else (LIFE, {"theta": 1})
    info = model.order_statistics(n="n", ranks=["k"]).fisher()
    want = float(mp.quad(integrand, [0, 1, mp.inf]))
    assert info.is_closed_form
    assert at(info, n=6, k=7 - k if is_mirrored else k, **point) == pytest.approx(want)


def test_the_median_of_a_logistic_sample():
    info = families.logistic().fix(scale=1).order_statistics(n="2*m + 1", ranks=["m + 1"])
    assert_formula(info.fisher(), 16 / 9, m=3, loc=0)


def test_symbolic_ranks_may_be_neighbours():
    info = LIFE.order_statistics(n="n", ranks=["j", "k"]).fisher()
    assert at(info, theta=1, n=10, j=1, k=2) == pytest.approx(2)


def test_zeros_tie():
    counts = np.minimum(np.arange(9), 3)
    chances = np.bincount(counts, stats.binom.pmf(np.arange(9), 8, 0.3))
    slopes = np.bincount(
        counts, stats.binom.pmf(np.arange(9), 8, 0.3) * (np.arange(9) - 2.4) / 0.21
    )
    failures = chances @ (3 - np.arange(4))
    want = np.diag([(slopes**2 / chances).sum(), failures / 4])
    assert_formula(ZEROS.order_statistics(n=8, first=3).fisher(), want, q=0.3, lam=2)


def test_the_least_of_geometric_counts_is_geometric():
    least = 1 - 0.7**4
    want = (4 * 0.7**3) ** 2 / (least**2 * (1 - least))
    info = families.geometric().order_statistics(n=4, first=1).fisher()
    assert at(info, p=0.3) == pytest.approx(want)


# Censoring


def test_random_limits():
    assert_formula(LIFE.censored(upper=DROPOUT).fisher(), 1 / 16, theta=2, h=1.5)
    ending = LIFE.censored(upper=DROPOUT.censored(upper="T")).fisher()
    assert_formula(ending, -np.expm1(-2) / 16, theta=2, h=1.5, T=1)
    visits = sf.Model(probabilities="[1/4, 3/4]", over="c in 1..2")
    assert_formula(
        LIFE.censored(upper=visits).fisher(), 1 - np.exp([-1, -2]) @ [0.25, 0.75], theta=1
    )


def test_a_count_that_ties_with_its_limit_is_observed():
    limit = sf.Model(pdf="2^(-c - 1)", over="c in 0..oo")
    model = sf.Model(pdf="p*(1 - p)^x", over="x in 0..oo", params="0 < p < 1").censored(upper=limit)
    assert_formula(model.fisher(), 1 / (1 - 0.7 / 2) / 0.21, p=0.3)


def test_a_quantile_lies_between_the_point_masses():
    assert "p < 1 - q" in stated(CURE.censored(quantile="p").fisher())
    info = ZEROS.censored(quantile="p").fisher()
    assert_formula(info["lam", "lam"], 0.4 / 4, q=0.3, lam=2, p=0.7)
    assert np.isnan(at(info, q=0.3, lam=2, p=0.2)).all()


def test_an_implicit_quantile_acts_as_a_fixed_limit():
    gamma = families.gamma().fix("a")
    want = at(gamma.censored(upper="c").fisher(), a=2, scale=3, c=stats.gamma.ppf(0.4, 2, scale=3))
    assert at(gamma.censored(quantile=0.4).fisher(), a=2, scale=3) == pytest.approx(want)


def test_a_quantile_is_a_limit_for_many_items():
    model = LIFE.censored(quantile="p")
    assert model.crlb().is_exact and not model.crlb(n="n").is_exact


# With other changes


@pytest.mark.parametrize(
    ("record", "weight"),
    [
        (lambda m: m.censored(upper=DROPOUT).fix(h=2), lambda theta: 1 / (1 + 2 * theta)),
        (lambda m: m.censored(quantile=0.25), lambda theta: 0.25 + 0 * theta),
        (lambda m: m.order_statistics(removals=[1, 2]), lambda theta: 2 + 0 * theta),
        (lambda m: m.grouped([1]), lambda theta: 1 / (theta**2 * np.expm1(1 / theta))),
    ],
)
def test_a_regression_comes_first_or_last(record, weight):
    def regression(model):
        return model.regression({"theta": "exp(X*b)"}, "b in R(k)", given="X in R(N, k)")

    design, b = np.vander([0, 1, 2.0], 2), np.array([0.3, -0.5])
    want = design.T * weight(np.exp(design @ b)) @ design
    for model in (record(regression(LIFE)), regression(record(LIFE))):
        assert_allclose(at(model.fisher(), X=design, b=b), want)


def test_each_index_has_its_own_item():
    model = sf.Model(
        hazard="a*z[i]", over="x > 0", params="a > 0", given="z[i] > 0", index="i in 1..N"
    )
    info = model.censored(upper=DROPOUT).fisher()
    assert at(info, a=1, h=1, z=[1, 3]) == pytest.approx(1 / 2 + 3 / 4)


@pytest.mark.parametrize(
    "model",
    [
        families.weibull().order_statistics(n=20, first=12),
        families.normal().order_statistics(n=5, ranks=[2, 4]),
        LIFE.grouped(["c1", "c2"]),
        LIFE.censored(upper=DROPOUT),
        families.lindley().censored(quantile="p"),
    ],
)
def test_a_model_is_shown_and_pickled(model):
    info = model.fisher()
    assert info.steps and "document" in str(sf.report(info)) and repr(model)
    assert str(pickle.loads(pickle.dumps(model)).fisher()) == str(info)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda: LIFE.grouped([2, 1]), "must rise.*1 follows 2"),
        (lambda: LIFE.grouped([0]), "cut 0 is not inside the support"),
        (lambda: LIFE.grouped([]), "cuts= takes"),
        (lambda: LIFE.grouped(["theta"]), "moves with the parameter theta"),
        (lambda: families.poisson().grouped([0.2, 0.7]), "no group empty"),
        (lambda: LIFE.order_statistics(n=5, first=6), "only n = 5"),
        (lambda: LIFE.order_statistics(n="n", first="r").fix(n=3, r=5), "r <= n"),
        (lambda: LIFE.order_statistics(n=5.5, first=2), "whole numbers"),
        (lambda: LIFE.order_statistics(n=5, ranks=[3, 2]), "count from 1 and rise"),
        (lambda: LIFE.order_statistics(first=2), "size of the sample"),
        (lambda: LIFE.order_statistics(n=5, first=2, ranks=[1]), "exactly one"),
        (lambda: LIFE.order_statistics(n=9, removals=[1, 1]), "add up to 4"),
        (lambda: LIFE.order_statistics(removals=[1, -1]), "at least 0"),
        (lambda: LIFE.order_statistics(n=5, first=2).truncated(1), "law of single items"),
        (lambda: ZEROS.order_statistics(n=5, ranks=[2, 4]), "can tie"),
        (lambda: LIFE.censored(upper=LIFE), "name theta"),
        (lambda: LIFE.censored(lower=DROPOUT), "upper limit can be random"),
        (lambda: LIFE.censored(quantile=1), "between 0 and 1"),
        (lambda: LIFE.censored(upper=1, quantile=0.5), "quantile= or upper="),
        (lambda: families.poisson().censored(quantile=0.5), "moves in steps"),
    ],
)
def test_a_refusal_names_its_cause(change, words):
    with pytest.raises((sf.DeclarationError, sf.NoClosedFormError), match=words):
        change()


def test_all_the_order_statistics_tell_what_the_sample_does():
    whole = families.normal().order_statistics(n="n", first="n").fisher()
    assert whole.is_closed_form and whole.quick_check.ok
    assert whole.compile()(n=5, sigma=1).tolist() == [[5, 0], [0, 10]]
