"""Regressions, against sums over rows that SciPy's laws and hand algebra give."""

import pickle
from random import Random

import numpy as np
import pytest
import sympy as sp
from hunt.experiments.regressions import nudged, regressions
from numpy.testing import assert_allclose
from scipy import special, stats

import symfisher as sf

F = sf.families
DESIGN = {"params": "u in R(q)", "given": "X in R(N, q)"}
X, U = np.column_stack([np.ones(6), [-1, -0.5, 0, 0.3, 0.8, 1.5]]), np.array([0.4, -0.3])
MU = np.exp(X @ U)


def weighted(weights):
    return (X.T * weights) @ X


def at(formula, **point):
    assert formula.quick_check.ok, formula.quick_check
    return formula.compile()(**point)


@pytest.fixture(scope="module")
def gamma():
    return F.gamma().regression({"scale": "exp(X*u)"}, **DESIGN)


@pytest.fixture(scope="module")
def poisson():
    return F.poisson().regression({"mu": "exp(X*u)"}, **DESIGN)


@pytest.mark.parametrize("seed", range(6))
def test_information_and_bound_of_a_drawn_regression(seed):
    case = regressions(Random(seed))
    model, truth = eval(case.code), case.information(case.at)
    assert_allclose(at(model.fisher(), **case.at), truth, rtol=1e-5, atol=1e-7)
    assert_allclose(at(model.crlb(n=3), **case.at) @ truth * 3, np.eye(len(truth)), atol=1e-3)


def test_weights_are_named_once():
    beta = sf.Model(
        pdf="y^(mu*phi - 1)*(1 - y)^((1 - mu)*phi - 1)/beta(mu*phi, (1 - mu)*phi)",
        over="0 < y < 1",
        params="0 < mu < 1, phi > 0",
    )
    model = beta.regression({"mu": "1/(1 + exp(-X*u))"}, **DESIGN)
    assert [p.name for p in model.params] == ["phi", "u"]
    assert str(model.fisher()).count("exp(") == 1
    mu = special.expit(X @ U)
    both = special.polygamma(1, 5 * mu) + special.polygamma(1, 5 - 5 * mu)
    truth = weighted(25 * both * (mu * (1 - mu)) ** 2)
    assert_allclose(at(model.fisher().block("u"), X=X, u=U, phi=5), truth)
    assert_allclose(
        at(model.fix(X=X).crlb(), u=U, phi=5) @ at(model.fisher(), X=X, u=U, phi=5),
        np.eye(3),
        atol=1e-10,
    )


def test_many_coupled_blocks_are_parts_of_one_inverse():
    model = F.gev().regression({"mu": "X*u"}, **DESIGN)
    point, bound = {"X": X, "u": U, "sigma": 2, "xi": 0.2}, model.crlb("u")
    assert len(str(bound)) < 1500
    assert_allclose(at(bound, **point), np.linalg.inv(at(model.fisher(), **point))[2:, 2:])
    assert np.isnan(at(bound, **point | {"xi": -0.6})).all()
    assert r"\frac(" not in bound.latex(width=200)


def test_a_known_count_by_row():
    model = F.binomial().regression(
        {"p": "sigmoid(X*u)", "n": "n"}, "u in R(q)", given="X in R(N, q), n in R(N)"
    )
    n, p = np.arange(1, 7), special.expit(X @ U)
    assert_allclose(at(model.fisher(), X=X, u=U, n=n), weighted(n * p * (1 - p)))
    assert np.isnan(at(model.fisher(), X=X, u=U, n=n + 0.5)).all()


def test_a_known_symbol_may_get_parameters():
    model = F.normal().fix("sigma").regression({"mu": "X*u", "sigma": "exp(X*u)"}, **DESIGN)
    assert_allclose(at(model.fisher(), X=X, u=U), weighted(2 + MU**-2))
    shaped = sf.ExponentialFamily(cumulant="-p*log(-s)", params="s < 0", given="p > 0")
    with pytest.raises(sf.NoClosedFormError, match="p is known"):
        shaped.regression({"p": "exp(X*u)"}, **DESIGN)


def test_a_parameter_without_new_ones_becomes_known():
    shifted = sf.Model(pdf="h*exp(-h*(x - c))", over="x > c", params="h > 0, c")
    model = shifted.regression({"c": "z"}, given="z in R(N)")
    assert_allclose(at(model.fisher(), z=X[:, 1], h=2), 6 / 4)


def test_rows_share_a_matrix_parameter():
    vectors = sf.Gaussian(mean="m*ones(d, 1)", cov="C", params="m, C in PD(d)")
    C = np.array([[2.0, 1], [1, 3]])
    found = at(vectors.regression({"m": "X*u"}, **DESIGN).fisher().block("u"), X=X, u=U, C=C)
    assert_allclose(found, np.linalg.inv(C).sum() * X.T @ X)


def test_censoring_commutes_with_regression():
    link, truth = {"lam": "exp(X*u)"}, weighted(-np.expm1(-1.5 * MU))
    before = F.exponential().censored(upper="c").regression(link, **DESIGN)
    after = F.exponential().regression(link, **DESIGN).censored(upper="c")
    for model in (before, after):
        assert_allclose(at(model.fisher(), X=X, u=U, c=1.5), truth)


def test_changes_of_parameters(gamma):
    A = np.array([[1.0], [2.0]])
    narrow = gamma.fix(a=3).reparametrize({"u": "A*g"}, "g in R(r)", given="A in R(q, r)")
    assert_allclose(at(narrow.fisher(), X=X, A=A, g=[0.1]), 3 * (X @ A).T @ (X @ A))
    assert_allclose(at(gamma.fix("u").fisher(), X=X, u=U, a=2), 6 * special.polygamma(1, 2))
    line = gamma.fix("a").segment("d", "e")
    assert_allclose(at(line.fisher(), X=X, d=U, e=U, theta=1, a=2), 2 * U @ X.T @ X @ U)


def test_moments_and_functions_by_row(gamma):
    point, law = {"X": X, "u": U, "a": 2.5}, stats.gamma(2.5, scale=MU)
    assert_allclose(at(gamma.mean(), **point).ravel(), law.mean())
    assert_allclose(at(gamma.variance(), **point), np.diag(law.var()))
    assert_allclose(at(gamma.expect("x^2"), **point).ravel(), law.var() + law.mean() ** 2)
    assert_allclose(at(gamma.entropy(), **point), law.entropy().sum())
    assert_allclose(at(gamma.survival(), x=1.5, **point).ravel(), law.sf(1.5))
    weibull = F.weibull().regression({"lam": "exp(X*u)"}, **DESIGN)
    median = stats.weibull_min(2, scale=MU).median()
    assert_allclose(at(weibull.quantile("p"), X=X, u=U, k=2, p=0.5).ravel(), median)


def test_a_divergence(poisson):
    other = np.exp(X @ U[::-1])
    truth = (MU * np.log(MU / other) - MU + other).sum()
    assert_allclose(at(poisson.kl(), X=X, u=U, u_2=U[::-1]), truth)


def test_score_and_observed_information(gamma):
    point, x = {"a": 2.5, "u": U}, np.arange(1.0, 7)

    def slopes(function, v):
        return np.array([(function(a) - function(b)) / 2e-4 for a, b in nudged(v, point, 1e-4)])

    def score(v):
        return slopes(lambda w: stats.gamma.logpdf(x, w["a"], 0, np.exp(X @ w["u"])).sum(), v)

    found = at(gamma.score(), X=X, x=x, **point)
    assert_allclose(np.hstack([np.ravel(part) for part in found]), score(point), rtol=1e-6)
    found = at(gamma.observed_information(), X=X, x=x, **point)
    assert_allclose(found, -slopes(score, point), rtol=1e-5)


def test_a_simulation_agrees_with_the_bound(poisson):
    study = poisson.simulate("mle", {"X": X, "u": U}, n=40, repeats=300)
    assert_allclose(study.bound, np.linalg.inv(40 * weighted(MU)).diagonal())
    assert_allclose(study.variance, study.bound, rtol=0.25)


@pytest.mark.parametrize(
    ("family", "name", "shared", "law"),
    [
        (F.gamma, "a", {"scale": 2}, lambda e: stats.gamma(e, scale=2)),
        (F.gev, "sigma", {"mu": 50, "xi": -0.3}, lambda e: stats.genextreme(0.3, 50, e)),
        (F.negative_binomial, "mu", {"r": 2}, lambda e: stats.nbinom(2, 2 / (2 + e))),
        (F.zero_inflated_poisson, "lam", {"w": 0.3}, None),
    ],
)
def test_thousands_of_different_rows_are_drawn(family, name, shared, law):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(5000, 2))
    model, means = family().regression({name: "5*exp(X*u)"}, **DESIGN), 5 * np.exp(design @ U)
    y = model.sample(at={"X": design, "u": U, **shared}, seed=1)
    cdf = law(means).cdf if law else lambda y: 0.3 * (y >= 0) + 0.7 * stats.poisson.cdf(y, means)
    below = cdf(y - 1) if y.dtype.kind == "i" else cdf(y)
    assert stats.kstest(below + (cdf(y) - below) * rng.random(5000), "uniform").pvalue > 0.01


def test_a_prediction_from_a_fit(poisson):
    fit, row = poisson.fit([3, 1, 2, 0, 1, 1], given={"X": X}), np.array([1, 2.0])
    found = fit.delta("x0.T*u", given={"x0": row})
    assert_allclose(found.se, np.sqrt(row @ fit.cov @ row))
    with pytest.raises(sf.DataError, match="u is a parameter"):
        poisson.fit([3, 1, 2, 0, 1, 1], given={"X": X, "u": U})


def test_values_for_a_design_and_a_limit(poisson):
    assert_allclose(at(poisson.fisher().subs(X=[[1, 0], [1, 1]], u=[0, 0])), [[2, 1], [1, 1]])
    gumbel = F.gev().regression({"mu": "X*u"}, **DESIGN).fisher().block("u").subs(xi=0)
    assert_allclose(at(gumbel, X=X, u=U, sigma=2), X.T @ X / 4)


def test_the_design_may_come_with_the_data_or_be_fixed(poisson):
    y = [3, 1, 2, 0, 1, 1]
    fits = [poisson.fit({"x": y, "X": X}), poisson.fix(X=X).fit(y, "expected")]
    fits.append(pickle.loads(pickle.dumps(poisson)).fit(y, "expected", np.ones(6), given={"X": X}))
    for fit in fits:
        mu = np.exp(X @ fit.estimate["u"])
        assert_allclose(X.T @ (y - mu), 0, atol=1e-8)
        assert_allclose(fit.se["u"] ** 2, np.linalg.inv(weighted(mu)).diagonal())
    with pytest.raises(sf.DataError, match="6 rows, but the data have 5"):
        poisson.fit(y[1:], given={"X": X})


def test_a_whole_record_in_each_row():
    tests = F.exponential().order_statistics(n=8, first=5).regression({"lam": "exp(X*u)"}, **DESIGN)
    fit = tests.fit(tests.sample(at={"X": X, "u": U}, seed=0), "expected", given={"X": X})
    assert_allclose(fit.se["u"] ** 2, np.linalg.inv(5 * X.T @ X).diagonal())


@pytest.mark.parametrize(
    ("predictors", "given", "cause"),
    [
        ({"sigma": "-exp(X*u)"}, "X in R(N, q)", "sigma > 0 never holds"),
        ({"mu": "X*u"}, "X in R(N, k)", "cannot be multiplied"),
        ({"mu": "X*u*u.T"}, "X in R(N, q)", "one entry for each row"),
        ({"mu": "X*u", "sigma": "exp(z)"}, "X in R(N, q), z in R(M)", "one number of rows"),
        ({"mu": "u[0]"}, None, "No predictor has rows"),
        ({"mu": "z"}, "z in R(N)", "No predictor depends on u"),
        ({"x": "X*u"}, "X in R(N, q)", "x is the observation"),
        ({"nu": "X*u"}, "X in R(N, q)", "nu is not declared"),
        ("X*u", "X in R(N, q)", "predictors by name"),
    ],
)
def test_bad_declarations(predictors, given, cause):
    with pytest.raises(sf.DeclarationError, match=cause):
        F.normal().regression(predictors, "u in R(q)", given=given)


def test_parameters_that_the_design_cannot_tell_apart():
    model = F.poisson().regression(
        {"mu": "exp(X*u + X*g)"}, "u in R(q), g in R(q)", given="X in R(N, q)"
    )
    with pytest.raises(sf.SingularInformationError):
        model.crlb()


def test_many_coupled_scalars():
    curve = {"mu": "a + c/(1 + exp(-(z - h)*s))"}
    model = F.poisson().regression(curve, "a > 0, c > 0, h, s > 0", given="z in R(N)")
    point = {"z": 3 * X[:, 1], "a": 1, "c": 4, "h": 0.5, "s": 2}
    assert len(str(model.crlb("h"))) < 2000
    assert_allclose(at(model.crlb("h"), **point), np.linalg.inv(at(model.fisher(), **point))[2, 2])


def test_a_second_call_gives_predictors_to_the_same_rows():
    first = F.normal().regression({"mu": "X*u"}, **DESIGN)
    more = {"predictors": {"sigma": "exp(Z*g)"}, "params": "g in R(2)"}
    same = first.regression(**more, given="Z in R(N, 2)").fisher().block("u")
    assert_allclose(at(same, X=X, Z=X, g=U), weighted(MU**-2))
    crossed = first.regression(**more, given="Z in R(M, 2)").fisher().block("u")
    assert_allclose(at(crossed, X=X, Z=X[:2], g=U), weighted(sum(MU[:2] ** -2)))
    with pytest.raises(sf.DeclarationError, match="write 6 in place of N"):
        first.fix(X=X).regression(**more, given="Z in R(N, 2)")
    with pytest.raises(sf.DeclarationError, match="has N rows already"):
        sf.joint(first, F.normal()).regression(**more, given="Z in R(N, 2)")


def test_the_means_of_the_rows_as_a_target(poisson):
    truth = np.outer(MU, MU) * (X @ np.linalg.inv(weighted(MU)) @ X.T)
    assert_allclose(at(poisson.crlb(poisson.mean()), X=X, u=U), truth)
    assert at(poisson.crlb(poisson.variance()[1, 1]), X=X, u=U) == pytest.approx(truth[1, 1])


def test_limits_and_counts_by_row():
    lives, t = F.expon().regression({"scale": "exp(X*u)"}, **DESIGN), np.arange(1, 7)
    staggered = lives.censored(upper="T - t", given="T > 0, t in Positive(N)").fisher()
    assert_allclose(at(staggered, X=X, u=U, t=t, T=7), weighted(-np.expm1((t - 7) / MU)))
    stopped = lives.order_statistics(n=9, first="r", given="r in R(N)").fisher()
    assert_allclose(at(stopped, X=X, u=U, r=t), weighted(t))
    for name in "uX":
        with pytest.raises(sf.DeclarationError, match="cannot say what a row records"):
            lives.censored(upper=name)


def test_a_covariate_may_be_called_x():
    model = F.poisson().regression({"mu": "exp(a + c*x)"}, "a, c", given="x in R(N)")
    assert_allclose(at(model.fisher(), x=X[:, 1], a=U[0], c=U[1]), weighted(MU))
    assert model.fit({"x": [0, 1, 2], "y": [1, 2, 4]}).estimate["c"] == pytest.approx(np.log(2))


def test_a_design_that_is_written_out():
    doses = F.poisson().regression({"mu": "exp(a + c*[0, 1, 2])"}, "a, c")
    assert_allclose(at(doses.fisher(), a=0, c=0), [[3, 3], [3, 5]])
    line = F.normal().fix(sigma=1).regression({"mu": "X*u"}, **DESIGN)
    assert 2 * line.fix(X=[[1, 0], [1, 1], [1, 2]]).crlb("u[1]").expr == 1


def test_the_sign_of_a_covariate_may_be_zero():
    model = F.normal().fix(sigma=1).regression({"mu": "c*sign(z)"}, "c", given="z in R(N)")
    assert at(model.fisher(), z=[-1, 0, 2]) == 2


def test_the_limit_law_of_the_estimate_is_confirmed(poisson):
    assert poisson.asymptotic_distribution().mean.quick_check.ok


def test_a_formula_with_all_its_values_is_an_array(poisson):
    assert_allclose(np.array(poisson.fisher().subs(X=X, u=U)), weighted(MU))
    with pytest.raises(sf.ArgumentError, match="no array of numbers"):
        np.array(poisson.fisher())


def test_a_dose_may_be_zero_under_a_positive_power():
    design = {"params": "a > 0, h > 0", "given": "z in R(N)"}
    curve = F.normal().fix(sigma=1).regression({"mu": "a*z^h"}, **design)
    slopes = np.array([[0, 0], [1, 0], [2, 2 * np.log(2)]])
    assert_allclose(at(curve.fisher(), z=[0, 1, 2], a=1, h=1), slopes.T @ slopes)
    assert curve.fit([0, 1, 4], given={"z": [0, 1, 2]}).estimate["h"] == pytest.approx(2)
    counts = F.poisson().regression({"mu": "a*z^h"}, **design)
    assert np.isnan(at(counts.fisher(), z=[0, 1, 2], a=1, h=1)).all()


def test_a_predictor_in_named_parts_or_in_sympy():
    named = F.poisson().regression({"mu": "exp(eta)"}, where={"eta": "X*u"}, **DESIGN)
    assert_allclose(at(named.fisher(), X=X, u=U), weighted(MU))
    link = (named.symbol("X") * named.symbol("u")).applyfunc(sp.exp)
    assert_allclose(
        at(F.poisson().regression({"mu": link}, **DESIGN).fisher(), X=X, u=U), weighted(MU)
    )
    with pytest.raises(sf.DeclarationError, match="sigma is a symbol of the model"):
        F.normal().regression({"mu": "sigma"}, where={"sigma": "X*u"}, **DESIGN)


def test_a_simulation_with_a_signal_in_each_row():
    signal = sf.Gaussian(mean="A*j", cov=1, params="A", index="j in 1..3")
    run = signal.regression({"A": "X*u"}, **DESIGN).simulate("mle", {"X": X, "u": U}, 2, 100)
    assert_allclose(run.bound, np.linalg.inv(weighted(28)).diagonal())
    assert_allclose(run.variance, run.bound, rtol=0.4)


def test_a_size_may_have_the_name_of_a_shape():
    lives = F.weibull().regression({"lam": "exp(X*u)"}, "u in R(k)", given="X in R(N, k)")
    assert_allclose(at(lives.fisher().block("u"), X=X, k=3), weighted(9))


def test_a_predictor_with_a_sum_over_the_rows():
    shares = {"mu": "n*exp(X*u)/Sum(exp((X*u)[j]), (j, 0, N - 1))"}
    model, p = (
        F.poisson().regression(shares, "u in R(q), n > 0", given="X in R(N, q)"),
        MU / sum(MU),
    )
    truth = weighted(p) - np.outer(p @ X, p @ X)
    assert_allclose(at(model.fisher().block("u"), X=X, u=U, n=1), truth, atol=1e-12)


def test_long_weights_that_the_rows_share_have_names():
    test = F.weibull().censored(quantile=0.5).regression({"lam": "exp(X*u)"}, **DESIGN)
    (shape, cross), (_, scale) = [[0.73134336, 0.27263025], [0.27263025, 0.5]]
    truth = weighted(scale) - cross**2 / (6 * shape) * np.outer(X.sum(0), X.sum(0))
    bound = test.crlb("u")
    assert_allclose(at(bound, X=X, k=1), np.linalg.inv(truth), rtol=1e-6)
    assert "hyper" not in str(bound.expr) and "hyper" in str(bound)


def test_a_dilogarithm_that_differs_by_row():
    lives = F.fisk().censored(upper=2).regression({"scale": "exp(X*u)"}, **DESIGN)
    weights = 3 * (1 - stats.fisk.sf(2, 3, scale=MU) ** 3)
    assert_allclose(at(lives.fisher().block("u"), X=X, u=U, c=3), weighted(weights))
