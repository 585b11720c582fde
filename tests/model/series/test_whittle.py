"""Spectra. The expected values are quadratures of Whittle's integral, or published matrices."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special

import symfisher as sf
from tests.hunt.experiments.dependent import FREQUENCIES, WEIGHTS, whittle

Z = {"z": "exp(-I*w)"}
ARMA = "v*abs(1 + b*z)^2/abs(1 - a*z)^2"
AR6 = "1/abs(1 - a*z - b*z^2 - c*z^3 - d*z^4 - g*z^5 - h*z^6)^2"
SIX = {"a": 0.5, "b": -0.3, "c": 0.1, "d": 0.2, "g": -0.1, "h": 0.3}


def series(spectrum, params, **more):
    return sf.Stationary(spectrum=spectrum, params=params, where=Z, **more)


def in_numpy(text):
    names = {"I": 1j, "pi": np.pi, "exp": np.exp, "cos": np.cos, "sin": np.sin}
    code = text.replace("^", "**")
    return lambda at, w: eval(code, names, {**at, "w": w, "z": np.exp(-1j * w)}).real


@pytest.mark.parametrize(
    ("spectrum", "params", "at"),
    [
        ("v/(2*pi*(1 - 2*a*cos(w) + a^2))", "a, v > 0", {"a": -0.7, "v": 2}),
        ("1/((1 - a*z)*(1 - a/z))", "a", {"a": 0.4}),
        ("1/abs(1 - a*z - b*z^2 - c*z^3)^2", "a, b, c", {"a": 1.1, "b": -0.6, "c": 0.2}),
        (AR6, "a, b, c, d, g, h", SIX),
        (
            "abs(1 + c*z + d*z^2)^2/abs(1 - a*z - b*z^2)^2",
            "a, b, c, d",
            {k: SIX[k] for k in "abcd"},
        ),
        (
            AR6 + "*abs(1 + p*z + q*z^2 + r*z^3 + s*z^4)^2",
            "a, b, c, d, g, h, p, q, r, s",
            SIX | {"p": 0.2, "q": 0.3, "r": -0.2, "s": 0.1},
        ),
        ("abs((1 - a*z)*(1 - b*z^12))^2", "a, b", {"a": 0.9, "b": 0.6}),
        ("abs(1 + a*z + b*z^2)^2", "-1 < a < 1, b > 2", {"a": 0.5, "b": 3}),
        (
            "1/((1 - 2*r*cos(w - t) + r^2)*(1 - 2*r*cos(w + t) + r^2))",
            "0 < r < 1, 0 < t < pi",
            {"r": 0.8, "t": 1},
        ),
        ("v/abs(1 - a*z)^2 + s", "a, v > 0, s > 0", {"a": 0.8, "v": 1, "s": 2}),
        ("v/abs(1 - a*z - b*z^2)^2 + s", "a, b, v > 0, s > 0", {"a": 1, "b": -0.5, "v": 1, "s": 2}),
        ("1 + a*cos(4*w)", "-1 < a < 1", {"a": 0.0}),
        (
            "exp(c + a*cos(w) + b*cos(2*w))/abs(1 - r*z)^2",
            "c, a, b, r",
            {"c": 1, "a": 2, "b": 3, "r": 0.5},
        ),
        ("abs(2*sin(w/2))^(-2*d)*abs(1 + b*z^4)^2", "d, b", {"d": 0.3, "b": 0.5}),
        ("c*abs(w)^(-2*d)", "0 < d < 1/2, c > 0", {"d": 0.3, "c": 2}),
    ],
)
def test_closed_forms(spectrum, params, at):
    info = series(spectrum, params).fisher()
    assert info.is_closed_form and info.quick_check.ok
    assert_allclose(info.compile()(**at), whittle(in_numpy(spectrum), at, at), atol=1e-7)


@pytest.mark.parametrize(
    ("spectrum", "params", "at"),
    [
        ("abs(2*sin(w/2))^(-2*d)/abs(1 - a*z - b*z^2)^2", "d, a, b", {"d": 0.3, "a": 1, "b": -0.5}),
        ("(a^2 + w^2)^(-3/4) + s", "a > 0, s > 0", {"a": 0.5, "s": 1}),
        ("abs(1 + a*z + b*z^2)^2", "a > 3, -1 < b < 1", {"a": 4, "b": 0.5}),
    ],
)
def test_integrals(spectrum, params, at):
    info = series(spectrum, params).fisher()
    assert not info.is_closed_form and info.quick_check.ok
    assert_allclose(info.compile()(**at), whittle(in_numpy(spectrum), at, at), atol=1e-7)


def test_a_formula_for_one_half():
    info = series("(2*sin(w/2))^(-2*d)", "d", over="0 < w < pi").fisher()
    assert float(info) == pytest.approx(np.pi**2 / 6)


@pytest.mark.parametrize("order", [2, 3, 4, 6])
def test_a_value_exists_just_where_the_autoregression_is_stationary(order):
    names = [f"a{k}" for k in range(1, order + 1)]
    lagged = " - ".join(f"{name}*z^{k}" for k, name in enumerate(names, 1))
    bound = series(f"1/abs(1 - {lagged})^2", ", ".join(names)).crlb("a1")
    points = np.random.default_rng(0).normal(0, 1.3 / order**0.7, (300, order))
    stable = [abs(np.roots([1, *-point])).max() < 1 for point in points]
    found = bound.compile()(**dict(zip(names, points.T, strict=True)))
    assert 30 < sum(stable) < 270
    assert_allclose(found, np.where(stable, 1 - points[:, -1] ** 2, np.nan))


def test_values_are_held_to_conditions_on_named_parts():
    info = series(AR6, list(SIX)).fisher()["a", "a"]
    assert float(info.subs(**SIX)) == pytest.approx(whittle(in_numpy(AR6), ["a"], SIX)[0, 0])
    with pytest.raises(sf.DeclarationError, match="never holds"):
        info.subs(**SIX | {"a": 1.5})


def test_conditions_that_no_value_meets_give_way_to_the_integral():
    info = series(AR6, list(SIX)).fix(a=1.5, b=0, c=0, d=0, g=0).fisher()
    at = dict.fromkeys(SIX, 0) | {"a": 1.5, "h": 0.2}
    assert info.compile()(h=0.2) == pytest.approx(whittle(in_numpy(AR6), ["h"], at)[0, 0])


def test_conditions_on_named_parts_cannot_differ_by_row():
    rows = series(AR6, list(SIX)).regression({"a": "u*t"}, "u", given="t in R(N)")
    with pytest.raises(sf.NoClosedFormError, match="differ by row"):
        rows.fisher()
    scales = series(f"v*{AR6}", [*SIX, "v > 0"]).regression(
        {"v": "exp(u*t)"}, "u", given="t in R(N)"
    )
    info = scales.fisher()["a", "a"].compile()
    assert info(**SIX, t=[1, 2]) == pytest.approx(2 * whittle(in_numpy(AR6), ["a"], SIX)[0, 0])
    assert np.isnan(info(**SIX | {"a": 1.5}, t=[1, 2]))


def test_a_rate_times_n_is_near_the_exact_information_and_says_so():
    model, n = series("1/abs(1 - a*z)^2", "-1 < a < 1"), 1000
    assert model.fisher().is_exact and not model.fisher(n=n).is_exact
    exact = (n - 2) / (1 - 0.25) + (1 + 0.25) / (1 - 0.25) ** 2
    assert model.fisher(n=n).compile()(a=0.5) == pytest.approx(exact, rel=1e-3)
    calibration = sf.Gaussian(mean="a", cov=1, params="a")
    assert sf.joint(model, calibration, n=[1, "k"]).fisher().is_exact
    assert not sf.joint(model, calibration, n=["k", 1]).fisher().is_exact
    assert not sf.joint(model, calibration).crlb(n="k").is_exact
    assert "per observation of a long series" in str(sf.report(model.fisher()))


def test_changes_of_parameters():
    ar2 = series("1/abs(1 - a*z - b*z^2)^2", "a, b")
    partial = ar2.reparametrize({"a": "r*(1 - s)", "b": "s"}, "-1 < r < 1, -1 < s < 1")
    assert partial.are_orthogonal("r", "s")
    assert float(ar2.segment([1, 0], [0, 0.5]).interval().end) == 0.5
    assert ar2.fix(b=0).jeffreys().compile()(a=0.6) == pytest.approx(1 / (0.8 * np.pi))
    beyond = ar2.fix(b=0).reparametrize({"a": "1 + u^2"}, "u > 0").fisher()
    wanted = whittle(in_numpy("1/abs(1 - (1 + u^2)*z)^2"), ["u"], {"u": 1})
    assert beyond.compile()(u=1) == pytest.approx(wanted[0, 0])


def test_a_prior_with_named_roots():
    spectrum, at = "v/abs(1 - a*z)^2 + s", {"a": 0.8, "v": 1, "s": 2}
    prior = series(spectrum, "-1 < a < 1, v > 0, s > 0").jeffreys()
    wanted = linalg.det(whittle(in_numpy(spectrum), at, at)) ** 0.5
    assert prior.compile()(**at) == pytest.approx(wanted)


def test_variance_entropy_and_divergence():
    model, one, two = (
        series(ARMA, "a, b, v > 0"),
        {"a": 0.5, "b": 0.3, "v": 2},
        {"a": -0.2, "b": 0.6, "v": 1},
    )
    f, g = (in_numpy(ARMA)(at, FREQUENCIES) for at in (one, two))
    assert model.variance().compile()(**one) == pytest.approx(WEIGHTS @ f)
    assert model.entropy().compile()(**one) == pytest.approx(
        WEIGHTS @ np.log(2 * np.pi * np.e * f) / 2
    )
    found = model.kl().compile()(**one, **{f"{name}_2": x for name, x in two.items()})
    assert found == pytest.approx(WEIGHTS @ (f / g - np.log(f / g) - 1) / 2)


@pytest.mark.parametrize(
    ("spectrum", "params", "words"),
    [
        ("1 + a*cos(w)", "a > 0", "negative"),
        ("1/(1 - a*z)^2", "-1 < a < 1", "not real"),
        ("(2*sin(w/2))^(-2*d)", "0 < d < 1/2", "not real"),
        ("2 + a*sin(w)", "-1 < a < 1", "not even"),
        ("v/abs(1 - z)^2", "v > 0", "not stationary"),
        ("v/abs(w)", "v > 0", "not stationary"),
        ("0*v", "v > 0", "positive at no point"),
        ("1/abs(1 - a[0]*z)^2", "a in R(2)", "only scalar"),
        ("(cos(w) - u)^2", "-1 < u < 1", "information is infinite"),
    ],
)
def test_refusals(spectrum, params, words):
    with pytest.raises(sf.SymfisherError, match=words):
        series(spectrum, params).fisher()


def test_draws_have_the_covariances_of_long_memory():
    d, lags = 0.4, np.array([0, 1, 63])
    draws = series("abs(1 - z)^(-2*d)", "d").sample((8000, 64), {"d": d}, seed=1)
    variance = special.gamma(1 - 2 * d) / special.gamma(1 - d) ** 2
    wanted = variance * special.poch(d, lags) / special.poch(1 - d, lags)
    assert_allclose(draws[:, 0] @ draws[:, lags] / len(draws), wanted, atol=0.09)


def test_whittles_estimator_attains_the_bound():
    model = pickle.loads(pickle.dumps(series(ARMA, "a, b, v > 0")))
    study = model.simulate("mle", {"a": 0.5, "b": 0.25, "v": 2}, n=600, repeats=300)
    assert (abs(study.variance - study.bound) < 3.5 * study.variance_se).all()


def test_a_fit_of_high_order_is_near_least_squares():
    model = series(f"v*{AR6}", [*SIX, "v > 0"])
    y = model.sample(3000, SIX | {"v": 1}, seed=1)
    past = np.column_stack([y[6 - k : -k] for k in range(1, 7)])
    fit = model.fit({"sales": y + 100})
    assert_allclose([fit.estimate[k] for k in SIX], linalg.lstsq(past, y[6:])[0], atol=0.005)


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        ([1, 2], {}, "three or more"),
        ([1, 1, 1, 1], {}, "constant"),
        ([1, 2, np.nan, 4], {}, "missing in row 2"),
        ([1, 2, 3, 4], {"weights": [1, 1, 1, 1]}, "no weights"),
    ],
)
def test_bad_data(data, options, words):
    with pytest.raises(sf.DataError, match=words):
        series(ARMA, "a, b, v > 0").fit(data, **options)
