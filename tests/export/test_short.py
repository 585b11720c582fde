"""The search for a short form, with values by mpmath at points that its probe does not draw."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, domain_of, x
from export.cases import by_mpmath, written_out
from export.test_readable import lines_of
from scipy import stats

import symfisher as sf
from symfisher.evaluate.arguments import keyword_for
from symfisher.export import code
from symfisher.export.short.rewrites import rewritten
from symfisher.program.routines import remainders
from symfisher.result import Result

F = sf.families


def loaded(source):
    exec(source, space := {})
    return space["f"]


def exported(expr, *symbols, plain=False):
    return code(Result(expr, domain_of(*symbols)), "python", "f", plain=plain)


def in_logarithms():
    density = "exp(-(x - m)^2/(2*exp(2*s)))/(sqrt(2*pi)*exp(s))"
    return sf.Model(pdf=density, over="x", params="m, s")


def logit():
    pdf = "binomial(n, x)*exp(e*x)/(1 + exp(e))^n"
    return sf.Model(pdf=pdf, over="x in 0..n", params="e", given="n in 1..oo")


def probit():
    pdf = "(1/2 + erf(e/sqrt(2))/2)^x*(1/2 - erf(e/sqrt(2))/2)^(1 - x)"
    return sf.Model(pdf=pdf, over="x in 0..1", params="e")


# Each needs another rewrite, and plain doubles lose digits at one of its points.
_CASES = {
    "student": (lambda: F.t().score(), 60, {"df": [2e-3, 9, 3e7], "loc": 1, "scale": 2, "x": 4.1}),
    "gev": (
        lambda: F.gev().score(),
        60,
        {"mu": 1, "sigma": 2, "xi": [0, 1e-9, -1e-4, 0.7], "x": 3.5},
    ),
    "beta": (lambda: F.beta().fisher(), 80, {"a": [1e-5, 3e9, 4], "b": [2e8, 1.5, 1e-9]}),
    "beta_score": (lambda: F.beta().score(), 50, {"a": [1e-8, 3], "b": [1e-16, 2], "x": 0.3}),
    "logistic": (lambda: F.logistic().score(), 20, {"loc": 0, "scale": 2, "x": [1e-9, -3e3, 3e3]}),
    "binomial": (lambda: F.binom().score(), 20, {"p": [1 - 1e-9, 1e-9], "n": 7, "x": [7, 0]}),
    "poisson": (lambda: F.poisson().logpdf(), 50, {"mu": [1e-9, 3e9], "x": [0, 3e9 + 17]}),
    "gamma": (lambda: F.gamma().logpdf(), 50, {"a": [0.01, 3e9], "scale": 1, "x": [1e-20, 3e9]}),
    "truncated": (lambda: F.zero_truncated_poisson().fisher(), 40, {"lam": [1e-9, 0.1, 900]}),
    "probit": (lambda: probit().fisher(), 30, {"e": [-30, 0.3, 30]}),
}


@pytest.mark.parametrize("name", _CASES)
def test_a_short_form_is_right_where_plain_doubles_are_not(name):
    make, most, point = _CASES[name]
    formula, arrays = make(), np.broadcast_arrays(*(np.array(v, float) for v in point.values()))
    source, arguments = formula.code("python", "f"), dict(zip(point, arrays, strict=True))
    assert len(lines_of(source)) <= most
    found = loaded(source)(**arguments)
    expected = by_mpmath(written_out(formula), arguments, digits=500).reshape(found.shape)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-39)
    plain = loaded(formula.code("python", "f", plain=True))(**arguments)
    assert not np.allclose(plain, expected, rtol=1e-11, atol=0)


def test_no_guard_where_the_inputs_lose_as_much():
    model = sf.Model(logpdf="x*e - exp(e) - log(x!)", over="x in 0..oo", params="e")
    assert "np.where(valid, x - np.exp(e), np.nan)" in model.score().code("python")


def test_a_count_at_the_end_of_its_range_is_exact():
    found = loaded(logit().score().code("python", "f"))(e=[40, -40], n=7, x=[7, 0])
    np.testing.assert_allclose(found, [7 * np.exp(-40), -7 * np.exp(-40)], rtol=1e-13)
    found = loaded(F.logser().score().code("python", "f"))(p=[1e-17, 3e-13], x=1)
    np.testing.assert_allclose(found, -0.5, rtol=1e-12)


def test_a_tiny_observation_is_an_ordinary_point():
    found = loaded(F.gamma().logpdf().code("python", "f"))(a=0.01, scale=3, x=1e-200)
    assert found == pytest.approx(stats.gamma.logpdf(1e-200, 0.01, scale=3), rel=1e-13)


@pytest.mark.parametrize("name", ["norm", "gumbel_l"])
def test_a_censored_observation_far_in_the_tail(name):
    c = np.array([-9, 0.5, 12.9, 38])
    f = loaded(getattr(F, name)().censored(upper="c").logpdf().code("python", "f"))
    np.testing.assert_allclose(
        f(loc=0, scale=1, c=c, x=c), getattr(stats, name).logsf(c), rtol=1e-12
    )


def test_a_location_and_a_scale_are_taken_out():
    source = F.gumbel().score().code("python")
    assert "z = (x - mu) / beta" in source
    assert "z = lam * x" in F.exponential().score().code("python")


@pytest.mark.parametrize("make", [F.cauchy, F.weibull, F.gamma, F.gumbel, in_logarithms])
def test_extreme_inputs_give_the_value_or_nan(make):
    formula, random = make().score(), np.random.default_rng(5)
    expr, arguments = written_out(formula), {}
    for symbol in sp.ordered(expr.free_symbols):
        signs = 1 if symbol.is_positive else random.choice([-1, 1], 60)
        sizes = 10 ** (random.choice([-200, -80, 0, 0, 80, 200], 60) + random.uniform(-1, 1, 60))
        is_exponent = symbol.name in ("k", "s")
        arguments[keyword_for(symbol.name)] = signs * (abs(np.log(sizes)) if is_exponent else sizes)
    if make is F.gumbel:  # mpmath cannot hold exp(1e200)
        arguments["mu"] = np.where(abs(arguments["mu"]) < arguments["beta"], arguments["mu"], 0)
        arguments["x"] = arguments["mu"] + arguments["beta"] * random.uniform(-800, 800, 60)
    found = loaded(formula.code("python", "f"))(**arguments)
    expected = _exactly(expr, arguments).reshape(found.shape)
    is_judged = ~np.isnan(found) & (abs(expected) < 1e250)
    assert is_judged.sum() > 30
    np.testing.assert_allclose(found[is_judged], expected[is_judged], rtol=1e-9, atol=1e-250)


def _exactly(expr, arguments):
    symbols = list(expr.free_symbols)
    function = sp.lambdify(symbols, list(expr), "mpmath")
    rows = zip(*(arguments[keyword_for(s.name)] for s in symbols), strict=True)
    with mp.workdps(700):
        return np.array([list(map(float, function(*map(mp.mpf, row)))) for row in rows])


def test_a_formula_that_no_rewrite_mends_keeps_its_error_bounds():
    expr = sp.atan(a + b) - sp.atan(a)
    source = exported(expr, a, b)
    assert len(lines_of(source)) > 100
    assert loaded(source)(a=1, b=1e-13) == pytest.approx(5e-14, rel=1e-12, abs=0)


def test_plain_code_says_where_it_loses_digits():
    def header(source):
        return " ".join(line[2:] for line in source.splitlines() if line.startswith("#"))

    assert "where |xi| < 0.1" in header(F.gev().fisher().code("python", plain=True))
    assert "where a > 1" in header(exported(a * sp.polygamma(1, a) - 1, a, plain=True))
    assert "only to overflow" in header(exported(a / b**2, a, b, plain=True))


_MEANINGS = {
    "log_gap": lambda u, _: u - mp.log1p(u),
    "log_rest": lambda u, _: (u - mp.log1p(u)) / u**2,
    "log1p_ratio": lambda u: mp.log1p(u) / u,
    "expm1_ratio": lambda u: mp.expm1(u) / u,
    "expm1_rest": lambda u: 1 / u - 1 / mp.expm1(u),
    "digamma_gap": lambda x, h: mp.digamma(x + h) - mp.digamma(x),
    "digamma_rest": lambda x: mp.log(x) - 1 / (2 * x) - mp.digamma(x),
    "loggamma_rest": lambda x: mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2,
}


@pytest.mark.parametrize("name", _MEANINGS)
def test_remainders(name):
    sizes = 10 ** np.random.default_rng(1).uniform(-6, 6, (2, 300))
    u = np.concatenate([sizes[0, :150] / 1e4, -sizes[0, 150:] / (1 + sizes[0, 150:])])
    arguments = sizes if "gamma" in name else np.array([u, np.log1p(u)])
    arguments = arguments[: _MEANINGS[name].__code__.co_argcount]
    with mp.workdps(60):
        expected = [float(_MEANINGS[name](*map(mp.mpf, row))) for row in arguments.T]
    np.testing.assert_allclose(getattr(remainders, name)(*arguments), expected, rtol=4e-14)


@pytest.mark.parametrize(
    "expr",
    [
        sp.log(1 + a * b) / b**2 - a / (b * (1 + a * b)) + (1 + a * b) ** (-1 / b),
        sp.polygamma(0, a + b) - sp.polygamma(0, a) + sp.log(a / (a + b)) + sp.EulerGamma,
        sp.polygamma(1, a) - sp.polygamma(1, a + b) + sp.loggamma(a) - a * sp.log(b),
        sp.gamma(a + b) / sp.gamma(a) + 1 / a - b / (sp.exp(a * b) - 1),
        (x * a**x - sp.cos(x)) / (1 + a**x) ** 2 + sp.log(sp.cosh(x)),
        sp.exp(-(x**2)) / (1 + sp.erf(x)) + sp.besseli(1, a) / sp.besseli(0, a) / (b * (1 + b)),
    ],
)
def test_every_rewrite_keeps_the_value(expr):
    def scaled(function, sign):
        return lambda *args: function(*args) * mp.exp(sign * args[-1])

    def rest(x):
        return mp.psi(1, x) - 1 / x - 1 / (2 * x**2)

    meanings = _MEANINGS | {
        "same": lambda value, _: value,
        "expit": lambda t: 1 / (1 + mp.exp(-t)),
        "logaddexp": lambda s, t: mp.log(mp.exp(s) + mp.exp(t)),
        "erfcx": lambda t: mp.erfc(t) * mp.exp(t**2),
        "besseli_scaled": scaled(mp.besseli, -1),
        "trigamma_rest": rest,
        "trigamma_gap": lambda x, h: rest(x) - rest(x + h),
        "log_gap": lambda u, logarithm: u - logarithm,
        "log_rest": lambda u, logarithm: (u - logarithm) / u**2,
    }
    forms = set(rewritten(expr))
    assert len(forms) > 4
    function = sp.lambdify([a, b, x], [expr, *forms], [meanings, "mpmath"])
    for point in ((0.7, 2.3, -0.4), (3.1, 0.2, 1.9)):
        expected, *found = map(float, function(*map(mp.mpf, point)))
        np.testing.assert_allclose(found, expected, rtol=1e-11)
