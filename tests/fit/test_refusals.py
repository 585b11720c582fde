import numpy as np
import pandas as pd
import pytest
from scipy import stats

import symfisher as sf
from symfisher import families
from symfisher.errors import DataError, FitError

EVEN = np.linspace(0.01, 0.99, 40)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, 2, None], {}, "x is missing in row 2"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), {}, "x is missing in row 1"),
        (pd.DataFrame({"x": [1, np.nan]}, index=["a", "b"]), {}, "x is missing in row b"),
        ([1, "2", 3], {}, "x is '2' in row 1"),
        (np.array([1, 2, 5], "m8[ns]"), {}, "x holds dates or durations"),
        (pd.Series([1, 2], index=[1, 0]), {"weights": pd.Series([1, 8])}, "another order"),
        ([1, np.inf, 3], {}, "x is inf in row 1"),
        ([1, 10**400, 3], {}, "in row 1, which is not a finite real number"),
        ([1, 2, -3], {}, "x = -3 in row 2 .* needs x > 0"),
        ({"t": [1, 2]}, {}, "no value for x in the data, only for t"),
        ([[1, 2], [3, 4]], {}, r"shape \(2, 2\)"),
        ([1], {}, "too few observations"),
        ([1, 2], {"weights": [0.5, 0.5]}, "the weights add up to 1"),
        ([1, 2], {"weights": [1, -1]}, "weights is -1 in row 1"),
        ([1, 2], {"weights": [1, 1, 1]}, "there are 2 rows"),
        ({"x": [1, 2], "d": [1, 2]}, {"event": "d"}, "d is 2 in row 1"),
        ([1, 2], {"event": [0, 0]}, "Every row is censored"),
        ([1, 2], {"start": {"k": 0}}, "In start=, k = 0"),
        ([1, 2], {"given": {"q": 0}}, "given= has a value for q"),
        ([1, 2], {"given": {"k": 1}}, "k is a parameter"),
        ({"x": [1, 2], "k": 1}, {}, "k is a parameter"),
        ([1, 2], {"start": {"lamb": 1}}, "Did you mean lam"),
    ],
)
def test_bad_data(data, options, message):
    with pytest.raises(DataError, match=message):
        families.weibull().fit(data, **options)


def test_a_parameter_becomes_known_as_the_message_says():
    with pytest.raises(DataError, match=r'model.fix\("sigma"\)'):
        families.normal().fit([1, 2, 4], given={"σ": 1})
    with pytest.raises(DataError, match="two values for sigma"):
        families.normal().fix("sigma").fit([1, 2, 4], given={"σ": 1, "sigma": 2})
    fit = families.normal().fix("sigma").fit([1, 2, 4], given={"σ": 1})
    assert fit.se["mu"] == pytest.approx(3**-0.5)


@pytest.mark.parametrize(
    ("declaration", "data"),
    [
        ({"pdf": "(x - m)*exp(m - x)", "over": "x > m"}, stats.gamma.ppf(EVEN, 2)),
        ({"pdf": "(1 + sin(m*x)/2)/(pi*(1 + x^2))", "over": "x"}, stats.cauchy.ppf(EVEN, 0.3)),
    ],
    ids=["moving end", "heavy tail"],
)
def test_infinite_information_gives_no_intervals(declaration, data):
    fit = sf.Model(**declaration, params="m").fit(data)
    assert np.isnan([fit.se["m"], *fit.confint()["m"], fit.delta("2*m").se]).all()
    assert "not regular" in repr(fit)


@pytest.mark.parametrize(("shape", "is_regular"), [(-0.4, True), (-0.6, False)])
def test_regularity_is_judged_at_the_estimate(shape, is_regular):
    x = stats.genpareto.ppf((np.arange(300) + 0.5) / 300, shape)
    fit = families.gpd().fit(x)
    assert fit.estimate["xi"] == pytest.approx(stats.genpareto.fit(x, floc=0)[0], abs=1e-3)
    assert np.isfinite(fit.se["xi"]) == is_regular == (not fit.notes)


def test_supports_that_depend_on_known_symbols():
    with pytest.raises(DataError, match=r"x = 12, n = 10 in row 1 .* x <= n"):
        families.binom().fit({"x": [1, 12], "n": 10})
    with pytest.raises(DataError, match=r"x = 1\.5 in row 0 .* whole number"):
        families.binom().fit({"x": [1.5, 2], "n": 10})
    with pytest.raises(DataError, match=r"x = 2\.5 in row 1 .* x <= 2"):
        families.exponential().censored(upper=2).fit([1, 2.5])


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (families.student_t, EVEN, "boundary.*nu → oo"),
        (families.poisson, [0, 0, 0], "boundary.*mu → 0"),
        (families.bernoulli, [1, 1, 1], "boundary.*p → 1"),
        (families.negative_binomial, [4, 5, 5, 6], "boundary.*r → oo"),
        (families.normal, [3, 3, 3], "are equal"),
        (families.nakagami, [2, 2, 2], "are equal"),
        (lambda: families.normal().fix(mu=3), [3, 3, 3], "unbounded.*sigma → 0"),
        (lambda: families.nakagami().fix(scale=2), [2, 2, 2], "nu → oo"),
        (lambda: families.negative_binomial().fix(mu=2), [2, 2, 2], "r → oo"),
        (families.weibull, [2, 2, 2], "equal"),
        (families.weibull, [0.3] * 5, "equal"),
        (families.normal, [0.3, 0.1 + 0.2, 0.3], "x differ by only 2e-16 of their size"),
        (families.gamma, 1e6 + 1e-3 * EVEN, "x differ by only 1e-09 of their size"),
        (
            lambda: sf.Model(pdf="1/a", over="0 < x < a", params="a > 0"),
            EVEN,
            r"end of the support closes in on x = 0.99 \(row 39\)",
        ),
        (
            lambda: sf.Model(pdf="a*b*exp(-a*b*x)", over="x > 0", params="a > 0, b > 0"),
            EVEN,
            "singular.*a and b separately",
        ),
    ],
)
def test_no_regular_maximum(model, data, message):
    with pytest.raises(FitError, match=message):
        model().fit(data)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (EVEN, EVEN > 0.3, "b → oo.*separate the outcomes"),
        ([0, 0, 0, 0, 1, 1], [0, 1, 0, 1, 1, 1], "as b → oo"),
        (2, EVEN > 0.3, "singular.*a and b separately"),
    ],
)
def test_logistic_regression_without_an_estimate(x, y, message):
    model = sf.Model(
        loglik="y*(a + b*x) - log(1 + exp(a + b*x))", over="y in 0..1", params="a, b", given="x"
    )
    with pytest.raises(FitError, match=message):
        model.fit({"x": x, "y": y})


def test_a_search_that_is_cut_short_gives_no_estimate(monkeypatch):
    for name in ("climbing._ROUNDS", "climbing._STEPS", "local_maximum._STEPS"):
        monkeypatch.setattr(f"symfisher.fit.search.{name}", 1)
    with pytest.raises(FitError, match="did not converge"):
        families.normal().fit(EVEN, start=[0.4, 0.2])


def test_bad_questions():
    with pytest.raises(sf.ArgumentError, match='"observed" or "expected"'):
        families.normal().fit(EVEN, "fisher")
    fit = families.normal().fit(EVEN)
    with pytest.raises(sf.ArgumentError, match="cannot be 95"):
        fit.confint(95)
    with pytest.raises(DataError, match="no finite value"):
        fit.delta("log(-sigma + c)", given={"c": 0})
    with pytest.raises(DataError, match="mu is estimated"):
        fit.delta("mu", given={"mu": 0})
    with pytest.raises(DataError, match="no target uses it"):
        fit.delta("mu", given={"c": 0})


@pytest.mark.parametrize("scale", [1e-7, 1e-3, 1, 1e5, 1e7])
def test_light_tails_send_the_degrees_of_freedom_up(scale):
    """Near 1e7 degrees of freedom the digits are lost, and a climb may turn back."""
    for seed in range(5):
        x = np.random.default_rng(seed).normal(size=120)
        if stats.kurtosis(x) < 0:  # the slope in 1/nu at the normal law
            with pytest.raises(sf.FitError, match="rising as nu → oo,"):
                sf.families.student_t().fit(scale * x)
