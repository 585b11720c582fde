"""Fits by adjusted scores, beside estimators that are known in closed form."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import symfisher as sf
from symfisher import families
from symfisher.errors import ArgumentError, FitError, NoClosedFormError, NotRegularError

BOTH = pytest.mark.parametrize("kind", ["mean", "median"])
RNG = np.random.default_rng(0)
Z = np.linspace(-2, 2, 12)
LINE = np.column_stack([np.ones(12), Z])
NOISE = RNG.normal(size=(12, 3))

LOG_ODDS = families.bernoulli().reparametrize({"p": "sigmoid(t)"}, "t")
LOGISTIC = families.bernoulli().regression({"p": "sigmoid(X*b)"}, "b in R(k)", given="X in R(N, k)")


def entries(fit):
    return np.hstack([np.ravel(value) for value in fit.estimate.values()])


def separated(design=LINE, **options):
    return LOGISTIC.fit(1 * (Z > 0), given={"X": design}, **{"adjust": "mean"} | options)


@pytest.mark.parametrize(("kind", "added"), [("mean", 1 / 2), ("median", 1 / 6)])
@pytest.mark.parametrize(("ones", "n"), [(3, 10), (0, 10), (1, 1), (0, 10**9)])
def test_log_odds_add_a_fraction_to_each_count(kind, added, ones, n):
    fit = LOG_ODDS.fit([1, 0], weights=[ones, n - ones], adjust=kind)
    p = (ones + added) / (n + 2 * added)
    assert fit.estimate["t"] == pytest.approx(special.logit(p), rel=1e-8)
    assert fit.se["t"] == pytest.approx((n * p * (1 - p)) ** -0.5, rel=1e-7)
    assert fit.loglik == pytest.approx(ones * np.log(p) + (n - ones) * np.log1p(-p), rel=1e-5)


def test_only_the_median_adjustment_ignores_the_parametrisation():
    assert families.bernoulli().fit([0] * 10, adjust="median").estimate["p"] == pytest.approx(
        1 / 62
    )
    assert families.poisson().fit([0] * 4, adjust="median").estimate["mu"] == pytest.approx(1 / 24)
    with pytest.raises(FitError, match=r'boundary, as p → 1\. Try adjust="median"'):
        families.bernoulli().fit([1] * 10, adjust="mean")


def test_an_empty_cell():
    total = "(1 + exp(a) + exp(b))"
    cells = sf.Model(probabilities=f"[exp(a)/{total}, exp(b)/{total}, 1/{total}]", params="a, b")
    assert_allclose(entries(cells.fit([0, 0, 0, 2, 2], adjust="mean")), np.log([7 / 5, 1 / 5]))
    table = {"X": [[1, 0], [1, 0], [1, 1], [1, 1]]}
    fit = LOGISTIC.fit([0, 1, 0, 1], weights=[3, 1, 0, 4], given=table, adjust="mean")
    assert_allclose(entries(fit), np.log([1.5 / 3.5, 4.5 * 3.5 / (0.5 * 1.5)]))


def test_firths_estimate_is_the_mode_of_jeffreys_posterior():
    fit = separated()
    p = special.expit(LINE @ fit.estimate["b"])
    leverages = p * (1 - p) * np.einsum("ij,jk,ik->i", LINE, fit.cov, LINE)
    assert_allclose(LINE.T @ ((Z > 0) - p + leverages * (0.5 - p)), 0, atol=1e-8)
    assert_allclose(np.linalg.inv(fit.cov), LINE.T * p * (1 - p) @ LINE, atol=1e-10)


@BOTH
def test_a_slope_depends_neither_on_units_nor_on_the_start(kind):
    slope = separated(adjust=kind).estimate["b"][1]
    for shift, scale in ((2000, 1), (0, 1e6), (0, 1e-6)):
        fit = separated(np.column_stack([np.ones(12), shift + scale * Z]), adjust=kind)
        assert fit.estimate["b"][1] * scale == pytest.approx(slope)
    assert separated(adjust=kind, start={"b": [30, 100]}).estimate["b"][1] == pytest.approx(slope)


@BOTH
def test_each_way_to_declare_a_regression_gives_the_same_fit(kind):
    data, expected = {"x": 1 * (Z > 0), "z": Z}, entries(separated(adjust=kind))
    by_column = families.bernoulli().reparametrize({"p": "sigmoid(a + b*z)"}, "a, b", given="z")
    indexed = sf.Model(
        pdf="exp(x*(a + b*z[i]))/(1 + exp(a + b*z[i]))",
        over="x in 0..1",
        params="a, b",
        given="z[i]",
        index="i in 1..N",
    )
    for model in (by_column, indexed):
        assert_allclose(entries(model.fit(data, adjust=kind)), expected, atol=1e-8)


def test_a_predictor_inside_a_density_with_an_offset():
    eta, y = "(a + b*u + c*v + d*w + o)", [0, 2, 1, 0, 0, 4, 1, 1, 0, 3, 5, 2]
    model = sf.Model(
        pdf=f"exp(y*{eta} - exp{eta})/y!",
        over="y in 0..oo",
        params="a, b, c, d",
        given="u, v, w, o",
    )
    fit = model.fit({"y": y, "o": Z, **dict(zip("uvw", NOISE.T, strict=True))}, adjust="mean")
    design = np.column_stack([np.ones(12), NOISE])
    mu = np.exp(design @ entries(fit) + Z)
    leverages = mu * np.einsum("ij,jk,ik->i", design, np.linalg.inv(design.T * mu @ design), design)
    assert_allclose(design.T @ (y - mu + leverages / 2), 0, atol=1e-7)


@pytest.mark.parametrize(("kind", "lost"), [("mean", 0), ("median", 2 / 3)])
def test_a_variance_gets_its_degrees_of_freedom(kind, lost):
    y, panel = NOISE[:, 0] + Z, NOISE[:, 1:].reshape(4, 3, 2)
    linear = sf.Gaussian(mean="X*b", cov="v", params="b in R(k), v > 0", given="X in R(N, k)")
    for data, design in ((y, LINE), (y.reshape(4, 3), panel)):
        b, (squares,), *_ = np.linalg.lstsq(design.reshape(12, 2), y)
        fit = linear.fit(data, given={"X": design}, adjust=kind)
        assert_allclose(entries(fit), [*b, squares / (10 - lost)])

    first = families.normal().reparametrize({"sigma": "sqrt(v)"}, "v > 0")
    both = sf.joint(first, first.reparametrize({"mu": "m"}, "m"))
    fit = both.fit([y[:8], y[8:]], adjust=kind)
    assert fit.estimate["v"] == pytest.approx((8 * y[:8].var() + 4 * y[8:].var()) / (10 - lost))


def test_a_covariance_and_a_precision_become_unbiased():
    free = sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")
    assert_allclose(free.fit(NOISE, adjust="mean").estimate["C"], np.cov(NOISE.T))
    inverse = sf.Gaussian(mean="mu", cov="inv(P)", params="mu in R(d), P in PD(d)")
    expected = np.linalg.inv(np.cov(NOISE.T)) * (12 - 3 - 2) / 11
    assert_allclose(inverse.fit(NOISE, adjust="mean").estimate["P"], expected, rtol=1e-6)


@BOTH
def test_the_estimate_is_a_root_of_the_formula(kind):
    model, x = families.exponential().censored(upper="c"), np.minimum(abs(NOISE[:, 0]), 1)
    lam = model.fit(x, given={"c": 1}, adjust=kind).estimate["lam"]
    assert abs(model.adjusted_score(kind, n=12).compile()(x=x, lam=lam, c=1).sum()) < 1e-7

    model = sf.Gaussian(mean="[a, a^2]", cov="[[v, 0], [0, 1]]", params="a, v > 0")
    fit = model.fit(NOISE[:, :2] + 1, adjust=kind)
    scores = model.adjusted_score(kind, n=12).compile()(y=NOISE[:, :2] + 1, **fit.estimate)
    assert_allclose(scores.sum(axis=0), 0, atol=1e-7)


def test_a_poisson_process_gains_half_a_point():
    process = sf.PoissonProcess(intensity="exp(a)", index="0 < t < 4", params="a")
    for records, count in (([[0.5, 1, 3], [2]], 4), ([[], []], 0)):
        fit = process.fit(records, adjust="mean")
        assert fit.estimate["a"] == pytest.approx(np.log((count + 0.5) / 8))


def test_standard_errors_and_the_table():
    waits = families.gamma().fix(a=1)
    fit = waits.fit([1, 2, 4, 9], adjust="median")
    scale = 16 / (4 - 1 / 3)
    assert (fit.adjust, fit.information) == ("median", "expected")
    assert fit.se["scale"] == pytest.approx(scale / 2)
    assert repr(fit).startswith("Median-adjusted fit to 4 observations")
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit)
    observed = waits.fit([1, 2, 4, 9], "observed", adjust="median")
    assert observed.se["scale"] == pytest.approx((32 / scale**3 - 4 / scale**2) ** -0.5)
    assert waits.fit([1, 2, 4, 9]).adjust is None


def test_of_several_roots_the_highest_mode_is_taken():
    z, y = np.array([-1.2, -0.9, -0.5, -0.2, 0.1, 0.4, 0.8, 1.1, 9]), [0, 0, 0, 1, 0, 1, 1, 1, 1]
    grid = np.linspace(0, 4, 4001)
    p = special.expit(np.outer(grid, z))
    heights = np.log(np.where(y, p, 1 - p)).sum(axis=1) + np.log(p * (1 - p) @ z**2) / 2
    model = families.bernoulli().reparametrize({"p": "sigmoid(b*z)"}, "b", given="z")
    fit = model.fit({"x": y, "z": z}, adjust="mean")
    assert fit.estimate["b"] == pytest.approx(grid[heights.argmax()], abs=1e-3)
    assert np.count_nonzero(np.diff(np.sign(np.diff(heights))) < 0) == 2
    assert "several roots" in fit.notes[0]


def test_simulations():
    waits, options = families.exponential(), {"at": {"lam": 2}, "n": 5, "repeats": 20}
    unbiased = waits.simulate(lambda x: 4 / x.sum(), **options)
    adjusted = waits.simulate("mle", **options, adjust="mean")
    assert_allclose(adjusted.estimates, unbiased.estimates)
    assert "mean-adjusted" in repr(adjusted)

    options = {"at": {"b": [0, 2], "X": LINE}, "repeats": 8}
    by_hand = LOGISTIC.simulate(
        lambda y: LOGISTIC.fit(y, given={"X": LINE}, adjust="median").estimate, **options
    )
    adjusted = LOGISTIC.simulate("mle", **options, adjust="median")
    assert_allclose(adjusted.estimates, by_hand.estimates, atol=1e-7)
    assert adjusted.failures == 0 < LOGISTIC.simulate("mle", **options).failures
    with pytest.raises(ArgumentError, match='for the estimator "mle"'):
        waits.simulate("mean(x)", {"lam": 2}, 5, adjust="mean")


CHAIN = sf.Markov(transitions="[[1 - a, a], [b, 1 - b]]", params="0 < a < 1, 0 < b < 1")
BOUNDED = [(1 - ((i + 0.5) / 300) ** 0.7) / 0.7 for i in range(300)]


@pytest.mark.parametrize(
    ("model", "data", "options", "error", "message"),
    [
        (LOG_ODDS, [0, 1], {"adjust": "firth"}, ArgumentError, "\"median\" or None, not 'firth'"),
        (LOG_ODDS, [0, 1], {"adjust": True}, ArgumentError, "not True"),
        (families.laplace(), Z, {}, NotRegularError, "place that moves with loc"),
        (families.exponential(), [1, 2], {"event": [1, 0]}, FitError, r"censored\(upper="),
        (CHAIN, [0, 1, 1, 0], {}, NoClosedFormError, "no adjusted fit.*depend on each other"),
        (LOGISTIC, [0, 1] * 6, {"given": {"X": LINE[:, [0, 1, 1]]}}, FitError, "do not determine"),
        (families.gpd(), BOUNDED, {}, FitError, "the data reject.*only where xi > -1/3"),
        (families.zero_inflated_poisson(), [0, 1, 2, 3, 1, 2, 2], {}, FitError, "w → 0"),
        (families.negative_binomial(), [3, 4, 5, 4, 3], {"adjust": "median"}, FitError, "r → oo"),
    ],
)
def test_refusals(model, data, options, error, message):
    with pytest.raises(error, match=message):
        model.fit(data, **{"adjust": "mean"} | options)
