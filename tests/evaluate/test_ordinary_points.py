"""Ordinary points, among them those near a root, are right without the slow fallbacks."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, s, x, y
from export.cases import assert_accurate, by_mpmath

from symfisher import families
from symfisher.evaluate.accuracy.scheme import Scheme
from symfisher.evaluate.evaluator import Evaluator
from symfisher.program.functions import long_doubles
from symfisher.program.operations import FUNCTIONS

needs_long_doubles = pytest.mark.skipif(not long_doubles.IS_LONGER, reason="they are doubles here")


@pytest.fixture
def no_slow_fallbacks(monkeypatch):
    monkeypatch.delattr(Evaluator, "carefully")
    monkeypatch.delattr(Scheme, "double_double")


@needs_long_doubles
@pytest.mark.parametrize("name", long_doubles.OWN)
def test_long_functions_keep_the_bounds_of_doubles(name):
    generator, known = np.random.default_rng(0), FUNCTIONS[name]
    points = np.r_[10 ** generator.uniform(-12, 12, 100), generator.uniform(0, 12, 200)]
    exact = {"loggamma": mp.loggamma, "digamma": mp.digamma, "trigamma": lambda t: mp.psi(1, t)}
    with mp.workdps(40):
        for point, found in zip(points, long_doubles.OWN[name](np.longdouble(points)), strict=True):
            error = abs(mp.fdiv(*found.as_integer_ratio()) - exact[name](point))
            assert error <= (known.ulps * float(abs(found)) + known.slack * 2**53) * 2.0**-63


@needs_long_doubles
@pytest.mark.usefixtures("no_slow_fallbacks")
@pytest.mark.parametrize(
    "expr",
    [
        a**b / 3 + sp.pi * sp.log(a),
        sp.polygamma(0, a + b) - sp.loggamma(b) + sp.EulerGamma,
        sp.gamma(a) * sp.polygamma(1, b),
        sp.erfc(a / b) * sp.sqrt(2),
        sp.Piecewise((1, a > b), (2, True)) / sp.Piecewise((3, a > 2), (7, True)),
    ],
    ids=str,
)
def test_near_a_root(expr):
    """Doubles would leave only eleven or twelve digits of the difference."""
    generator = np.random.default_rng(1)
    points = dict(zip("ab", generator.uniform(0.5, 4, (2, 40)), strict=True))
    values = by_mpmath(expr, points, 40)
    points["y"] = values + np.maximum(abs(values), 1) * generator.uniform(3e-5, 1e-4, 40)
    function, expected = compiled(expr - y), by_mpmath(expr - y, points, 40)
    np.testing.assert_allclose(function(**points), expected, rtol=1e-13)
    assert_accurate(np.array([function(**{k: v[0] for k, v in points.items()})]), expected[:1])


def test_random_formulas_near_their_roots():
    random = np.random.default_rng(3)
    unary = [sp.exp, sp.atan, sp.tanh, lambda t: sp.log(t**2), lambda t: abs(t) ** b, sp.erf]

    def formula(depth):
        if depth == 0:
            return [a, b / 3, x, a - 1, x + sp.pi][random.integers(5)]
        p, q = formula(depth - 1), formula(depth - 1)
        return [p + q, p - q, p * q, p / (q + 7), unary[random.integers(6)](p)][random.integers(5)]

    for expr in filter(lambda e: e.free_symbols, (formula(3) for _ in range(25))):
        points = dict(zip("abx", random.uniform(0.2, 2, (3, 24)) * [[1], [1], [-1]], strict=True))
        points["y"] = by_mpmath(expr, points, 60) * (1 + np.geomspace(1e-10, 1e-2, 24))
        found = compiled(expr - y, a, b, x, y)(**points)
        assert_accurate(found, by_mpmath(expr - y, points, 60), str(expr))


@pytest.mark.usefixtures("no_slow_fallbacks")
@pytest.mark.parametrize(
    ("family", "method", "ranges"),
    [
        ("gamma", "logpdf", {"a": (200, 900), "scale": (1, 2), "x": (10, 50)}),
        ("beta", "logpdf", {"a": (200, 900), "b": (200, 900), "x": (0.01, 0.05)}),
        ("binomial", "logpdf", {"n": (500, 900), "p": (0.1, 0.2), "x": (300, 500)}),
        ("poisson", "logpdf", {"mu": (1, 50), "x": (200, 900)}),
        ("poisson", "cdf", {"mu": (1, 90), "x": (1, 30)}),
        ("gamma", "cdf", {"a": (1, 30), "scale": (0.5, 1), "x": (1, 500)}),
        ("beta", "cdf", {"a": (0.1, 20), "b": (0.1, 20), "x": (0, 1)}),
    ],
)
def test_functions_of_a_law_in_doubles(family, method, ranges):
    formula, generator = getattr(families.named(family)(), method)(), np.random.default_rng(2)
    points = {name: generator.uniform(*ends, 30) for name, ends in ranges.items()}
    points |= {s.name: np.ceil(points[s.name]) for s in formula.expr.free_symbols if s.is_integer}
    assert_accurate(formula.compile()(**points), by_mpmath(formula.expr, points, 80))


def test_the_logarithm_of_a_sum_that_underflows():
    points = {"x": np.array([-700.0, -730, -744, -800, 720]), "y": np.full(5, -740.0)}
    found = compiled(sp.log(sp.exp(x) + sp.exp(y)))(**points)
    np.testing.assert_allclose(found, np.logaddexp(points["x"], points["y"]), rtol=1e-13)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_later_calls_on_vectors_agree_with_the_first(backend):
    pytest.importorskip(backend)
    function = compiled(sp.Piecewise((a, a > 1), (a * x, True)), a, x, backend=backend)
    given = np.array([2.0, 0.5, -1, np.inf, 3])
    for _ in range(2):
        with np.errstate(all="raise"):
            np.testing.assert_array_equal(function(a=given, x=4), [2, 2, np.nan, np.nan, 3])
        np.testing.assert_array_equal(function(a=2.0, x=given), [2, 2, 2, np.nan, 2])
        np.testing.assert_array_equal(function(a=given[:2], x=given[1:2]), [2, 0.25])
        assert function(a=given[:0], x=1.0).shape == (0,)


def test_the_result_is_never_an_argument():
    function, given = families.poisson().crlb().compile(), np.array([1.0, 2.0])
    for _ in range(2):
        function(mu=given)[:] = 0
    assert given.tolist() == [1, 2]


@pytest.mark.usefixtures("no_slow_fallbacks")
@pytest.mark.parametrize(
    "expr",
    [
        sp.log(a + b) - sp.log(a),
        sp.log(a / (a + b * s)),
        sp.log(a) + sp.log(s / (a**2 * s + b)) / 2,
        (a + b) ** s / a**s - 1,
    ],
    ids=str,
)
def test_logarithms_and_powers_that_cancel(expr):
    points = {"a": np.full(6, 3.0), "b": np.geomspace(1e-20, 1e5, 6), "s": np.full(6, 0.7)}
    expected = by_mpmath(expr, points, 100)
    assert_accurate(compiled(expr, a, b, s)(**points), expected)


@pytest.mark.usefixtures("no_slow_fallbacks")
def test_a_difference_of_digammas():
    expr = sp.polygamma(0, a / 3 + b) - sp.polygamma(0, a / 3)
    points = dict(zip("ab", 10 ** np.random.default_rng(4).uniform(-9, 9, (2, 60)), strict=True))
    np.testing.assert_allclose(compiled(expr)(**points), by_mpmath(expr, points, 60), rtol=1e-14)


def test_a_value_next_to_a_double_root_keeps_its_digits():
    """Some 28 digits cancel, so that double-doubles leave three."""
    expr, points = sp.exp(2 * a) - 2 * b * sp.exp(a) + b**2, {"a": np.linspace(0.5, 2, 300)}
    points["b"] = np.exp(points["a"]) * (1 + 1e-14)
    np.testing.assert_allclose(compiled(expr)(**points), by_mpmath(expr, points, 80), rtol=1e-12)
