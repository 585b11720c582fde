"""Integrals, series and implicit roots in exported code, against SciPy and closed forms."""

import ast
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, domain_of, k, mu, n, s, x, y
from export.runners import like, run
from scipy import integrate, special, stats
from sympy import Integral, Sum, exp, log, oo, pi, sqrt

import symfisher as sf
from symfisher import export
from symfisher.export import code
from symfisher.result import Result

F, LANGUAGES = sf.families, ("python", "r", "octave")
LINE, COUNTS = (x, -oo, oo), (k, 0, oo)
BELL = exp(-((x - mu) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi))
POISSON = exp(-a) * a**k / sp.factorial(k)
NEGATIVE_BINOMIAL = "gamma(x + r)*p^r*(1 - p)^x/(gamma(r)*x!)"


def of(expr):
    result = Result(expr, domain_of(*sorted(expr.free_symbols, key=str)))
    return lambda language, name: code(result, language, name)


def derived(make):
    make = cache(make)
    return lambda language, name: make().code(language, name)


@np.vectorize(signature="(),()->(2,2)")
def negative_binomial(r, p):
    counts = np.arange(20000)
    scores = np.array(
        [special.psi(counts + r) - special.psi(r) + np.log(p), r / p - counts / (1 - p)]
    )
    return scores * stats.nbinom.pmf(counts, r, p) @ scores.T


@np.vectorize
def skew_normal(a):
    def integrand(z):
        return (
            2
            * z
            * z
            * np.exp(2 * stats.norm.logpdf(a * z) - special.log_ndtr(a * z) + stats.norm.logpdf(z))
        )

    return integrate.quad(integrand, *np.array([-12, 12]) / max(1, abs(a)), epsabs=0, epsrel=1e-12)[
        0
    ]


def langevin(m):
    t = np.array([0.2, 3, 40])
    np.testing.assert_allclose(1 / np.tanh(t) - 1 / t, m[:3], rtol=1e-13)
    return np.r_[1 / t**2 - 1 / np.sinh(t) ** 2, 1 / 3, np.nan]


# The source, the points, the true values, and how many of the last points may be NaN.
CASES = {
    "narrow_peak": (
        of(Integral(BELL * (x - mu) ** 2, LINE)),
        {"mu": [0, 1e6, -3, 5, 1e15], "s": [1, 1e-3, 1e40, 1e-40, 1e-200]},
        lambda mu, s: s**2,
        1,
    ),
    "two_peaks": (
        of(Integral(BELL**2 / (BELL + exp(-(x**2) / 2) / sqrt(2 * pi)), LINE)),
        {"mu": [0, 100, -1e6], "s": [1, 1e-2, 3]},
        lambda mu, s: np.array([0.5, 1, 1]),
        0,
    ),
    "heavy_tail": (
        of(Integral(x ** (-1 - a) * log(x) ** 2, (x, 1, oo))),
        {"a": [3, 0.1, 1e3, 0.02, 1e-3]},
        lambda a: 2 / a**3,
        2,
    ),
    "singular_ends": (
        of(Integral(x ** (a - 1) * (1 - x) ** (b - 1), (x, 0, 1)) / sp.beta(a, b)),
        {"a": [2, 0.1, 0.5, 3e3, 0.01, 1e9], "b": [3, 0.1, 1e3, 1e3, 0.02, 1e9]},
        lambda a, b: 1 + 0 * a,
        2,
    ),
    "any_order": (
        of(Integral(sp.cos(x), (x, mu, y))),
        {"mu": [0, 2, 1, np.nan], "y": [1, -1, 1, 1]},
        lambda mu, y: np.where(mu == y, np.nan, np.sin(y) - np.sin(mu)),
        0,
    ),
    "divergent": (
        of(Integral(x**-a, (x, 1, oo)) + Sum((k + 1) ** -b, COUNTS)),
        {"a": [2, 1, 0.5, 2, 2], "b": [1.2, 2, 2, 1, 0.5]},
        lambda a, b: np.where((a > 1) & (b > 1), 1 + special.zeta(b), np.nan),
        0,
    ),
    "cancelling": (
        of(Integral(exp(-x) / (1 + a * x), (x, 0, oo)) - 1),
        {"a": [1, 1e-9, 1e-20]},
        lambda a: np.where(a == 1, np.e * special.exp1(1) - 1, -a + 2 * a**2),
        2,
    ),
    "long_series": (
        of(Sum(POISSON * k, COUNTS)),
        {"a": [1e-8, 3, 1e4, 1e7]},
        lambda a: a,
        1,
    ),
    "far_counts": (
        of(Sum(POISSON**2 / (POISSON + POISSON.subs(a, b)), COUNTS)),
        {"a": [2, 0.2, 400], "b": [2, 5000, 3]},
        lambda a, b: np.array([0.5, 1, 1]),
        0,
    ),
    "alternating": (
        of(Sum((-1) ** k * POISSON, COUNTS)),
        {"a": [0.5, 3, 40]},
        lambda a: np.exp(-2 * a),
        1,
    ),
    "slow_tail": (
        of(Sum(a * sp.beta(k + 1, a + 1), COUNTS)),
        {"a": [0.2, 1, 30, 0.01]},
        lambda a: 1 + 0 * a,
        1,
    ),
    "negative_binomial": (
        derived(
            lambda: sf.Model(
                pdf=NEGATIVE_BINOMIAL, over="x in 0..oo", params="r > 0, 0 < p < 1"
            ).fisher()
        ),
        {"r": [3, 0.05, 400, 2], "p": [0.4, 0.01, 0.3, 0.999]},
        negative_binomial,
        0,
    ),
    "skew_normal": (
        derived(lambda: F.skewnorm().fix(loc=0, scale=1).fisher()),
        {"a": [0, -2, 1e3]},
        skew_normal,
        0,
    ),
    "gamma_quantile": (
        derived(lambda: F.gamma().fix(scale=1).quantile("q")),
        {"a": [2, 0.05, 900, 3, 3], "q": [0.5, 0.01, 0.999, 1e-30, 2]},
        special.gammaincinv,
        0,
    ),
    "beta_quantile": (
        derived(lambda: F.beta().quantile("q")),
        {"a": [2, 0.2, 300], "b": [3, 0.5, 20], "q": [0.3, 0.9, 0.01]},
        special.betaincinv,
        0,
    ),
    "root_of_integral": (
        derived(lambda: F.t().fix(loc=0, scale=1).quantile("q")),
        {"df": [4, 0.7], "q": [0.975, 0.01]},
        lambda df, q: stats.t.ppf(q, df),
        0,
    ),
    "count_quantile": (
        derived(lambda: F.poisson().quantile("q")),
        {"mu": [0.1, 3, 5000], "q": [0.5, 0.9, 0.01]},
        lambda mu, q: stats.poisson.ppf(q, mu),
        0,
    ),
    "inverse_langevin": (
        derived(
            lambda: sf.ExponentialFamily(
                cumulant="log(sinh(t)/t)", params="t > 0"
            ).variance_function()
        ),
        {"m": [*(1 / np.tanh([0.2, 3, 40]) - 1 / np.array([0.2, 3, 40])), 1e-7, 1.5]},
        langevin,
        2,
    ),
    "nested_roots": (
        derived(
            lambda: sf.ExponentialFamily(
                cumulant="loggamma(a) + loggamma(b) - loggamma(a + b)", params="a > 0, b > 0"
            ).inverse_mean()
        ),
        {"m1": [special.psi(2.5) - special.psi(3)], "m2": [special.psi(0.5) - special.psi(3)]},
        lambda m1, m2: np.array([[2.5, 0.5]]),
        0,
    ),
    "two_unknowns": (
        derived(
            lambda: sf.ExponentialFamily(
                cumulant="loggamma(a) - a*log(b)", params="a > 0, b > 0"
            ).inverse_mean()
        ),
        {"m1": [special.psi(2.5) - np.log(4), 1], "m2": [-2.5 / 4, -1]},
        lambda m1, m2: np.array([[2.5, 4], [np.nan, np.nan]]),
        0,
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_values_are_right_or_nan(language, tmp_path):
    calls = [(source(language, name), name, at) for name, (source, at, *_) in CASES.items()]
    for name, flat in zip(CASES, run(language, tmp_path, calls), strict=True):
        _, at, truth, lenient = CASES[name]
        expected = np.array(truth(*(np.array(x, float) for x in at.values())), float)
        found, last = like(language, flat, expected), slice(len(expected) - lenient, None)
        expected[last] = np.where(np.isnan(found[last]), np.nan, expected[last])
        np.testing.assert_allclose(found, expected, rtol=1e-10, err_msg=name)


@pytest.mark.parametrize("language", LANGUAGES)
def test_symbols_may_have_the_names_of_the_code(language, tmp_path):
    symbols = sp.symbols("cut f integrand magnitude offset quadrature value", positive=True)
    expr = Integral(exp(-sp.Add(*symbols) * x**2), LINE) * Integral(exp(-(x**4)), LINE)
    at = dict.fromkeys(map(str, symbols), 2.0)
    [found] = run(language, tmp_path, [(of(expr)(language, "named"), "named", at)])
    assert found == pytest.approx(np.sqrt(np.pi / 14) * 2 * special.gamma(1.25), rel=1e-12)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_point_outside_the_conditions_leaves_the_others_alone(language, tmp_path):
    """The integral's magnitude is negative throughout, and the series has no first index."""
    area = of(Integral(a / (1 + x**2), (x, 0, 1)))(language, "area_of")
    result = Result(Sum(1 / sp.factorial(k), (k, n, oo)), domain_of(n))
    tail = code(result, language, "tail_of")
    calls = [(area, "area_of", {"a": [-1, 4]}), (tail, "tail_of", {"n": [np.nan, 1]})]
    found = run(language, tmp_path, calls)
    np.testing.assert_allclose(found, [[np.nan, np.pi], [np.nan, np.e - 1]])


def test_python_broadcasts_and_an_odd_integral_is_zero():
    exec(of(Integral(BELL * sp.tanh(x), LINE))("python", "f"), space := {})
    found = space["f"](mu=[[-1], [0], [1]], s=np.linspace(0.5, 2, 100))
    assert found.shape == (3, 100)
    np.testing.assert_allclose(found, -found[::-1], atol=1e-15, equal_nan=False)
    assert space["f"](mu=[], s=1).shape == (0,)
    assert isinstance(space["f"](mu=1, s=1), float)


def test_python_has_one_public_name_and_passes_ruff(tmp_path):
    pytest.importorskip("ruff")
    for name, (source, *_) in CASES.items():
        (tmp_path / f"{name}.py").write_text(text := source("python", name), encoding="ascii")
        defined = [node.name for node in ast.parse(text).body if isinstance(node, ast.FunctionDef)]
        assert [word for word in defined if not word.startswith("_")] == [name]
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_a_model_with_an_integral_as_one_file():
    exec(F.skewnorm().code("python"), space := {})
    assert space["fisher"](a=-2, scale=3)[0, 0] == pytest.approx(skew_normal(-2), rel=1e-10)


@pytest.mark.parametrize("language", sorted(export.LANGUAGES.keys() - {*LANGUAGES, "matlab"}))
@pytest.mark.parametrize(
    ("name", "complaint"),
    [("skew_normal", "integral"), ("long_series", "infinite sum"), ("gamma_quantile", "root")],
)
def test_other_languages_refuse_by_name(language, name, complaint):
    with pytest.raises(sf.NotPortableError, match=complaint):
        CASES[name][0](language, name)


@pytest.mark.parametrize(
    ("expr", "complaint"),
    [
        (Integral(exp(-a * x * y - x - y), (x, 0, oo), (y, 0, oo)), "inside another"),
        (Integral(exp(-((x + sp.erf(x) - a) ** 2)), LINE), "cannot be solved"),
    ],
)
def test_what_no_language_takes_is_named(expr, complaint):
    with pytest.raises(sf.NotPortableError, match=complaint):
        of(expr)("python", "f")
