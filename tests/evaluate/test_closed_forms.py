import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, d, n, nu, s, theta, x, xi, y
from scipy import stats
from sympy import EulerGamma, erf, exp, gamma, log, pi, polygamma, sqrt

import symfisher as sf
from symfisher.errors import SymfisherError


def exactly(expr, **point):
    """The value by mpmath alone, with digits to spare."""
    with mp.workdps(500):
        values = [mp.mpmathify(point[v.name]) for v in sp.ordered(expr.free_symbols)]
        return float(
            mp.re(sp.lambdify(list(sp.ordered(expr.free_symbols)), expr, "mpmath")(*values))
        )


def gev_shape_information():
    g, p = gamma(2 + xi), (1 + xi) ** 2 * gamma(1 + 2 * xi)
    q = g * (polygamma(0, 1 + xi) + 1 + 1 / xi)
    return (pi**2 / 6 + (1 - EulerGamma + 1 / xi) ** 2 - 2 * q / xi + p / xi**2) / xi**2


def circulant_information():
    r = sqrt(1 - 4 * theta**2)
    top = (1 + r) / 2
    q = -theta / top
    ends = 2 * d * q ** (d - 2) * ((1 - 2 * r**2) / r + d / (1 - q**d))
    return 4 * d * (1 + r - r**2) / (r**3 * (1 + r)) + ends / (top**2 * r**2 * (1 - q**d))


GEV = gev_shape_information()
GAP = polygamma(0, b) - polygamma(0, 2)
KUMARASWAMY = (1 + b / (b - 2) * (GAP**2 - polygamma(1, b) + polygamma(1, 2))) / a**2
STUDENT = (polygamma(1, nu / 2) - polygamma(1, (nu + 1) / 2)) / 4 - (nu + 5) / (
    2 * nu * (nu + 1) * (nu + 3)
)
BERNOULLI = (1 / (2 * sp.atanh(1 - 2 * a)) ** 2 - a * (1 - a) / (1 - 2 * a) ** 2) / (
    a * (1 - a)
) ** 2
HAZARD = sqrt(2 / pi) * exp(-(x**2) / 2) / (1 - erf(x / sqrt(2)))

HARD = [
    (GEV, {"xi": [1e-9, -1e-4, 0.01, 0.2, -0.49, 100]}),
    (KUMARASWAMY, {"a": 2, "b": [1, 2 + 1e-12, 1.9, 1e-3, 1e6]}),
    (STUDENT, {"nu": [1e-3, 3, 100, 1e8]}),
    (BERNOULLI, {"a": [0.5 + 1e-10, 0.49, 1e-9, 0.999]}),
    (a * polygamma(1, a) - 1, {"a": [1e-6, 2, 1e3, 1e12, 1e20]}),
    (1 + x * HAZARD - HAZARD**2, {"x": [-40, 0, 3, 10, 40]}),
    (exp(-(x**2)) / (erf(y) - erf(x)), {"x": [-30, -1, 1e-9, 5, 30], "y": [-29, 2, 2e-9, 6, 31]}),
    (gamma(a + sp.S.Half) / gamma(a), {"a": [1e-200, 170, 200, 1e10]}),
    (gamma(a) / gamma(a + b), {"a": 150, "b": [1, 30, 60]}),
    (sp.besseli(1, a) / sp.besseli(0, a), {"a": [1e-8, 1, 800, 1e12]}),
    (sp.besselk(a + 1, b) / sp.besselk(a, b), {"a": [0.3, 200.5], "b": [900, 1e-3]}),
    (a**a * exp(-a) / gamma(a), {"a": [1e-5, 10, 1e3, 1e9]}),
    (exp(-x) * exp(y) ** 2 / a, {"x": 760, "y": 10, "a": 1e-200}),
    ((exp(x) - 1 - x) / x**2, {"x": [1e-12, -1e-3, 5]}),
    (log(1 + x) + 1 - (1 + x) ** y, {"x": [1e-15, -0.999999], "y": 0.3}),
    (sp.tanh(log(a / (a + b))), {"a": 1e40, "b": [1, 1e30]}),
    (1 + exp(sp.loggamma(a) - a * log(a) + a + 20), {"a": [1e17, 2e17, 3e17, 5e17]}),
    (sp.loggamma(a), {"a": [1 + 1e-9, 1.999, 1e300]}),
    (circulant_information(), {"theta": [1e-8, 0.5 - 1e-9, 0.55, -0.3], "d": 5}),
    (circulant_information(), {"theta": [0.3, -0.3, 0.5 - 1e-15], "d": 10**9}),
]


@pytest.mark.parametrize(("expr", "point"), HARD)
def test_where_doubles_fail(expr, point):
    columns = [column.ravel().tolist() for column in np.broadcast_arrays(*point.values())]
    points = [dict(zip(point, row, strict=True)) for row in zip(*columns, strict=True)]
    expected, function = [exactly(expr, **one) for one in points], compiled(expr)
    np.testing.assert_allclose(function(**point), expected, rtol=1e-12)
    np.testing.assert_allclose([function(**one) for one in points], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("expr", "point", "expected"),
    [
        (GEV, {"xi": 0}, exactly(GEV, xi="1e-40")),
        (KUMARASWAMY, {"a": 3, "b": 2}, float(1 + 4 * (mp.zeta(3) - 1)) / 9),
        (BERNOULLI, {"a": 0.5}, 4 / 3),
        (circulant_information(), {"theta": 0.5, "d": 7}, 7 * (7**3 - 70 + 12) / 3),
        (circulant_information(), {"theta": 0, "d": 7}, 14),
        ((exp(x) - exp(y)) / (x - y), {"x": 1, "y": 1}, math.e),
        (x * log(x**2), {"x": 0}, 0),
        (sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, {"x": 1}, 0),
    ],
)
def test_removable_singularity_gives_its_limit(expr, point, expected):
    assert compiled(expr)(**point) == pytest.approx(expected, rel=1e-13, abs=0)
    assert compiled(expr, backend="mpmath")(**point) == pytest.approx(expected, rel=1e-13, abs=0)


@pytest.mark.parametrize(
    "expr", [1 / x, 1 / x**2, log(x**2), abs(x) / x, x * y / (x**2 + y**2), gamma(x), sqrt(x - 1)]
)
def test_no_number_where_there_is_no_real_limit(expr):
    assert not math.isfinite(compiled(expr, x, y)(x=0, y=0))


def test_a_pole_spoils_only_its_own_entry():
    np.testing.assert_equal(compiled([1 / x, x + 1, sp.sin(x) / x])(x=0), [np.nan, 1, 1])


FUNCTIONS = [
    *(f(a) for f in (sp.erfc, sp.erfi, sp.Ei, sp.LambertW, sp.factorial, sp.harmonic, sp.cot)),
    *(f(a) for f in (sp.sech, sp.coth, sp.asinh, sp.atan, sp.floor, sp.ceiling, sp.airyai, sp.Si)),
    *(f(a, b) for f in (sp.beta, sp.binomial, sp.rf, sp.ff, sp.uppergamma, sp.lowergamma)),
    *(f(a, b) for f in (sp.expint, sp.besselj, sp.bessely, sp.besseli, sp.besselk, sp.atan2)),
    *(f(a, b) for f in (sp.Min, sp.Max, sp.Mod)),
    polygamma(2, a) + polygamma(3, b),
    sp.zeta(a + 1, b) + sp.Catalan,
    sp.polylog(a, -b / (1 + b)),
    sp.lerchphi(1 / (2 + a), 2, b),
    sp.hyper([a, 1, 1], [b, 2], -1 / (1 + a)),
    sp.betainc(a, b, 0, a / (1 + a)),
    sp.sign(a - b) + sp.Heaviside(b - a) * abs(a - 2),
]


@pytest.mark.parametrize("expr", FUNCTIONS, ids=str)
def test_function_agrees_with_sympy(expr):
    points = np.exp(np.random.default_rng(1).uniform(-3, 3, (4, 2)))
    expected = [
        sp.re(expr.xreplace({a: sp.Float(p, 40), b: sp.Float(q, 40)}).evalf(30)) for p, q in points
    ]
    found = compiled(expr, a, b)(a=points[:, 0], b=points[:, 1])
    np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-12)


def test_derivatives_that_sympy_leaves():
    order = sp.Subs(sp.besselk(x, b).diff(x), x, a / 2)
    found = compiled([sp.zeta(a).diff(a, 2), sp.zeta(a + 1, b).diff(a), order])(a=1.5, b=3)
    slope = mp.diff(lambda v: mp.besselk(v, 3), 0.75)
    expected = [mp.zeta(1.5, 1, 2), mp.zeta(2.5, 3, 1), slope]
    np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-13)


def test_counting_functions_at_the_edge():
    found = compiled(sp.binomial(n, x) + sp.KroneckerDelta(n, x))(n=4, x=[-1, 0, 2, 4, 5])
    np.testing.assert_allclose(found, [0, 1, 6, 2, 0], rtol=1e-14)


def test_cases_ignore_the_branch_that_is_not_taken():
    cases = sp.Piecewise((log(x), (x > 0) & (x < 9)), (1 / x, (x < 0) | (x > 10)), (7, sp.Eq(x, 0)))
    found = compiled(cases)(x=[1, -2, 0, 20, 9.5, np.nan])
    np.testing.assert_equal(found, [0, -0.5, 7, 0.05, np.nan, np.nan])


def test_a_close_comparison_is_with_the_nearest_double():
    is_below = compiled(sp.Piecewise((1, x < sp.Rational(1, 3)), (0, True)))
    assert is_below(x=[np.nextafter(1 / 3, 0), 1 / 3]).tolist() == [1, 0]


def test_random_formulas_meet_the_tolerance():
    random = np.random.default_rng(7)
    unary = [exp, lambda t: log(t**2), lambda t: sqrt(abs(t)), lambda t: 1 / t, sp.tanh, sp.atan]

    def formula(depth):
        if depth == 0:
            return [a, s, x, a - 1, x + 1][random.integers(5)]
        p, q = formula(depth - 1), formula(depth - 1)
        return [p + q, p - q, p * q, 1 - p, unary[random.integers(6)](p)][random.integers(5)]

    for expr in (formula(3) for _ in range(40)):
        points = np.exp(random.normal(size=(3, 5)) * [1e-9, 1e-4, 0.1, 1, 1.5]) * [[1], [1], [-1]]
        if not expr.has(sp.zoo, sp.nan):
            expected = [exactly(expr, a=p, s=q, x=r) for p, q, r in points.T.tolist()]
            found = compiled(expr, a, s, x)(a=points[0], s=points[1], x=points[2])
            np.testing.assert_allclose(found, expected, rtol=1e-12, err_msg=str(expr))


@pytest.mark.parametrize("value", ["0.1", Fraction(1, 10), sp.Rational(1, 10)])
def test_mpmath_backend_takes_exact_values(value):
    with mp.workdps(200):
        expected = mp.psi(1, mp.mpf("0.1")) / 10 - 1
    with mp.workdps(60):
        found = compiled(a * polygamma(1, a) - 1, backend="mpmath")(a=value)
        assert abs(found / expected - 1) < 1e-60


def test_mpmath_backend_gives_matrices_and_nan():
    function = compiled([[a, n], [n, 1 / a]], backend="mpmath")
    assert function(a=mp.mpf(2), n=np.int64(3)) == mp.matrix([[2, 3], [3, 0.5]])
    assert function(a=sp.sqrt(2), n=3.0)[0, 0] == mp.sqrt(2)
    for point in ({"a": -1, "n": 1}, {"a": 1, "n": "1.5"}, {"a": math.nan, "n": 1}):
        assert mp.isnan(function(**point)[0, 1])


def test_unknown_function_is_refused():
    with pytest.raises(SymfisherError, match=r"f\(x\) cannot be compiled"):
        compiled(sp.Function("f")(x))


def test_a_normal_tail_inside_another_function():
    model = sf.Model(cdf="sin(pi*(1 + erf((x - m)/sqrt(2)))/4)", over="x", params="m")
    slope = np.pi / 2 * stats.norm.pdf(3) * np.tan(np.pi / 2 * stats.norm.cdf(3))
    assert model.score().compile()(m=0, x=3) == pytest.approx(3 + slope)
