import math

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, k, lam, mu, n, s, x, y, z
from scipy import special, stats
from sympy import Integral, Sum, erf, exp, log, oo, pi, sqrt

import symfisher as sf
from symfisher.errors import AccuracyError
from symfisher.evaluate.evaluator import Evaluator
from symfisher.evaluate.integrate.quadrature import Quadrature

LINE, HALF_LINE, UNIT = (x, -oo, oo), (x, 0, oo), (x, 0, 1)
PHI = exp(-(x**2) / 2) / sqrt(2 * pi)
NORMAL = exp(-((x - mu) ** 2) / (2 * s**2)) / (s * sqrt(2 * pi))
GAMMA = x ** (a - 1) * exp(-x) / sp.gamma(a)
BETA = x ** (a - 1) * (1 - x) ** (b - 1) / sp.beta(a, b)
POISSON = lam**k * exp(-lam) / sp.factorial(k)
NEGATIVE_BINOMIAL = sp.binomial(k + a - 1, k) * (a / (a + lam)) ** a * (lam / (a + lam)) ** k
MIXTURE = (PHI + 3 * PHI.subs(x, x - mu)) / 4

KNOWN = {
    "narrow and far": (Integral(NORMAL * (x - mu) ** 2, LINE), {"mu": 1e6, "s": 1e-3}, 1e-6),
    "very wide": (Integral(NORMAL, LINE), {"mu": -3, "s": 1e40}, 1),
    "very narrow": (Integral(NORMAL, LINE), {"mu": 5, "s": 1e-40}, 1),
    "expanded square": (
        Integral(exp(-(x**2) + 2 * mu * x - mu**2), LINE),
        {"mu": 1e6},
        math.sqrt(math.pi),
    ),
    "two peaks": (Integral(MIXTURE, LINE), {"mu": 1e6}, 1),
    "mixture information": (Integral(MIXTURE.diff(mu) ** 2 / MIXTURE, LINE), {"mu": 1e6}, 0.75),
    "peak under a heavy tail": (
        Integral(1 / (1 + x) ** 2 + GAMMA, HALF_LINE),
        {"a": 1e5},
        2,
    ),
    "peak in the logarithm": (
        Integral(exp(-x) + NORMAL.subs(x, log(x)) / x, HALF_LINE),
        {"mu": 9, "s": 1e-4},
        2,
    ),
    "cauchy": (Integral(s / (s**2 + (x - mu) ** 2), LINE), {"mu": 1e5, "s": 1e-4}, math.pi),
    "heavy tail": (Integral(x ** (-1 - a) * log(x) ** 2, (x, 1, oo)), {"a": 0.05}, 16000),
    "pole at zero": (Integral(x ** (a - 1), UNIT), {"a": 0.05}, 20),
    "pole at one": (Integral((1 - x) ** (a - 1), UNIT), {"a": 0.1}, 10),
    "hidden pole at one": (
        Integral(b * x ** (b - 1) * (1 - x**b) ** (a - 1), UNIT),
        {"a": 0.05, "b": 3},
        20,
    ),
    "arcsine": (Integral(1 / sqrt(1 - x**2), (x, -1, 1)), {}, math.pi),
    "small shapes": (Integral(BETA * x, UNIT), {"a": 1e-3, "b": 3e-3}, 0.25),
    "large shapes": (Integral(BETA * x, UNIT), {"a": 1e4, "b": 3e4}, 0.25),
    "kink": (Integral(exp(-abs(x - mu)) * sp.Max(x - mu - 1, 0), LINE), {"mu": 77}, 1 / math.e),
    "narrow step": (
        Integral(sp.Piecewise((1, (x > mu) & (x < mu + s)), (0, True)), LINE),
        {"mu": 123.4, "s": 1e-7},
        1e-7,
    ),
    "kink that has no formula": (Integral(abs(sp.cos(x)), (x, 0, 3)), {}, 2 - math.sin(3)),
    "circular peak": (
        Integral(exp(a * sp.cos(x - mu)) / sp.besseli(0, a), (x, -pi, pi)),
        {"a": 1e4, "mu": 7},
        2 * math.pi,
    ),
    "two circular peaks": (
        Integral(
            (exp(a * sp.cos(x - mu)) + exp(a * sp.cos(x - s))) / sp.besseli(0, a) + 1, (x, -pi, pi)
        ),
        {"a": 1e6, "mu": 7, "s": 4},
        6 * math.pi,
    ),
    "small by cancellation": (Integral(PHI * sp.cos(a * x), LINE), {"a": 7}, math.exp(-24.5)),
    "reversed": (Integral(x**2, (x, a, b)), {"a": 3, "b": 1}, -26 / 3),
    "empty": (Integral(exp(x), (x, a, b)), {"a": 3, "b": 3}, 0),
    "limit by cases": (
        Integral(exp(-x), (x, 0, sp.Piecewise((oo, mu >= 0), (-1 / mu, True)))),
        {"mu": -0.5},
        1 - math.exp(-2),
    ),
    "cancels outside": (1 - Integral(exp(-x), (x, 0, a)), {"a": 30}, math.exp(-30)),
    "triangle": (Integral(exp(-a * x) * y, (y, 0, x), HALF_LINE), {"a": 2}, 1 / 8),
    "plane": (
        Integral(exp(-(x**2 - x * y + y**2)), (y, -oo, oo), LINE),
        {},
        2 * math.pi / math.sqrt(3),
    ),
    "simplex": (
        Integral(exp(x + y + z), (z, 0, 1 - x - y), (y, 0, 1 - x), UNIT),
        {},
        math.e / 2 - 1,
    ),
    "poisson": (Sum(POISSON * (k - lam) ** 2, (k, 0, oo)), {"lam": 1e4}, 1e4),
    "huge poisson": (Sum(POISSON * (k - lam) ** 2, (k, 0, oo)), {"lam": 1e9}, 1e9),
    "two poissons": (Sum(POISSON + POISSON.subs(lam, 1), (k, 0, oo)), {"lam": 3e3}, 2),
    "negative binomial": (Sum(NEGATIVE_BINOMIAL * k, (k, 0, oo)), {"a": 0.5, "lam": 1e4}, 1e4),
    "power tail": (Sum(log(k) ** 2 / k**a, (k, 1, oo)), {"a": 1.5}, float(mp.zeta(1.5, 1, 2))),
    "gamma tail": (Sum(a * sp.beta(k, a + 1), (k, 1, oo)), {"a": 0.5}, 1),
    "far spike": (
        Sum(k**-2 + sp.KroneckerDelta(k, n), (k, 1, oo)),
        {"n": 3000},
        1 + math.pi**2 / 6,
    ),
    "both ways": (
        Sum(exp(-((k - mu) ** 2) / 50), (k, -oo, oo)),
        {"mu": -3000.3},
        (50 * math.pi) ** 0.5,
    ),
    "alternating": (Sum((-lam) ** k / sp.factorial(k), (k, 0, oo)), {"lam": 25}, math.exp(-25)),
    "sum of integrals": (Sum(Integral(x**k, UNIT), (k, 0, n)), {"n": 3}, 25 / 12),
    "double sum": (Sum(k * y, (y, 1, k), (k, 1, n)), {"n": 3}, 25),
    "product": (sp.Product(a + k, (k, 0, n)), {"a": 2, "n": 3}, 120),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_value(name):
    expr, point, expected = KNOWN[name]
    assert compiled(expr)(**point) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("shape", [0.01, 1, 30, 1000])
def test_integrand_that_is_zero_over_zero_in_doubles(shape):
    body = exp(-(1 + 2 * a**2) * x**2 / 2) / (1 + erf(a * x / sqrt(2)))
    scale = 1 / mp.sqrt(1 + shape**2)
    expected = mp.quad(
        lambda t: mp.exp(-(1 + 2 * shape**2) * t**2 / 2) / mp.erfc(-shape * t / mp.sqrt(2)),
        [scale * edge for edge in (-14, -6, -2, 0, 2, 6, 14)],
    )
    assert compiled(Integral(body, LINE))(a=shape) == pytest.approx(float(expected), rel=1e-11)


def test_zero_by_symmetry():
    assert abs(compiled(Integral((x - mu) * NORMAL, LINE))(mu=3, s=2)) < 1e-13


def test_points_are_independent():
    shapes = np.array([1e-3, -1, 0.5, np.nan, 7, 1e3])
    found = compiled(Integral(x * GAMMA, HALF_LINE))(a=shapes)
    np.testing.assert_allclose(found, np.where(shapes > 0, shapes, np.nan), rtol=1e-10)


def test_finite_sum_with_limits_that_vary():
    counts = np.array([1, 2, 50, 40000])
    found = compiled(Sum(a * k**2 + k, (k, 2, n)))(a=[[1], [2]], n=counts)
    squares, plain = (
        counts * (counts + 1) * (2 * counts + 1) // 6 - 1,
        counts * (counts + 1) // 2 - 1,
    )
    np.testing.assert_allclose(found, [squares + plain, 2 * squares + plain], rtol=1e-14)


def test_branch_that_is_not_taken_may_diverge():
    cases = sp.Piecewise((Integral(x**-a, (x, 1, oo)), a > 1), (Integral(x**-2, (x, 1, oo)), True))
    np.testing.assert_allclose(compiled(cases)(a=[0.5, 3]), [1, 0.5], rtol=1e-12)


@pytest.mark.parametrize(
    "expr",
    [
        Integral(x**-a, (x, 1, oo)),
        Integral(x**-a, UNIT),
        Integral(a * x / (1 + x**2), LINE),
        Integral(1 / (x - a) ** 2, (x, 0, 3)),
        Integral(sp.sin(a * x), HALF_LINE),
        Sum(k**-a, (k, 1, oo)),
        Sum((2 * a) ** k, (k, 1, oo)),
        Sum((-a) ** k, (k, 1, oo)),
    ],
    ids=str,
)
def test_divergence_is_an_error_that_names_the_point(expr):
    with pytest.raises(AccuracyError, match=r"a=1\.0"):
        compiled(expr)(a=1)


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (Integral(GAMMA * log(x), HALF_LINE), lambda: mp.digamma(1.5)),
        (Sum(log(k) / k**a, (k, 1, oo)), lambda: -mp.zeta(1.5, 1, 1)),
        (
            Integral(exp(-100 * sqrt(a) * sp.cosh(x)), HALF_LINE) / sp.besselk(0, 100 * sqrt(a)),
            lambda: 1,
        ),
        (Sum(a**k / sp.factorial(k), (k, 0, oo)), lambda: mp.exp(1.5)),
    ],
)
def test_mpmath_backend_reaches_the_working_precision(expr, expected):
    with mp.workdps(40):
        assert abs(compiled(expr, backend="mpmath")(a="1.5") / expected() - 1) < 1e-39


def _separation(first, second):
    """The information on the weight of an even mixture is 4 when its parts do not overlap."""
    return 2 * (first - second) ** 2 / (first + second)


HIDDEN_PEAKS = {
    "two counts": (
        Sum(_separation(exp(-1), exp(-a) * a**k) / sp.factorial(k), (k, 0, oo)),
        [1e14, 1e12, 3000],
        4,
    ),
    "count under a geometric tail": (
        Sum(
            _separation(sp.factorial(k) / 2 ** (k + 1), exp(-a) * a**k) / sp.factorial(k),
            (k, 0, oo),
        ),
        [1e4],
        4,
    ),
    "common factor": (
        Integral(_separation(1, x ** (a - 1) / sp.gamma(a)) * exp(-x), HALF_LINE),
        [1e4, 1e7],
        4,
    ),
    "mode without a formula": (
        Integral(
            1 / (1 + x) ** 2 + 2 * x * GAMMA.subs(x, x**2 + x) + GAMMA.subs(x, x**2 + x), HALF_LINE
        ),
        [2, 1e6],
        2,
    ),
}


@pytest.mark.parametrize(("total", "values", "want"), HIDDEN_PEAKS.values(), ids=HIDDEN_PEAKS)
def test_a_second_peak_is_found(total, values, want):
    np.testing.assert_allclose(compiled(total, a)(a=values), want, rtol=1e-10)
    assert float(compiled(total, a, backend="mpmath")(a=values[-1])) == pytest.approx(want, 1e-13)


def test_a_pole_behind_a_sum_is_given_up():
    difference = Sum(sp.polygamma(1, a + k) - sp.polygamma(1, a + k + 1), (k, 0, n))
    gap = difference - 1 / a**2 - 1 / (a + 1) ** 2
    found = compiled(1 / gap, a, n)(a=1.3, n=[1, 2])
    np.testing.assert_allclose(found, [np.nan, 3.3**2], rtol=1e-12)


def test_an_inner_integral_is_not_needed_where_the_tail_has_died():
    blurred = Integral(NORMAL.subs({mu: a * y, s: 1}), (y, 0, 1))
    slope = Integral(y * (x - a * y) * blurred.function, (y, 0, 1))

    def information(t):
        density = mp.ncdf(t) - mp.ncdf(t - 1)
        return (mp.npdf(t - 1) - density) ** 2 / density

    expected = float(mp.quad(information, [-8, -3, 0, 3, 8.5]))
    assert compiled(Integral(slope**2 / blurred, LINE))(a=1) == pytest.approx(expected, 1e-10)


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
@pytest.mark.parametrize("step", [1, -2, sp.Rational(1, 3)])
def test_a_product_of_evenly_spaced_factors(step, backend):
    product = compiled(sp.Product(mu + step * k, (k, 2, n)), mu, n, backend=backend)
    for start, last in [(0.5, 1), (0.5, 6), (-3.25, 6), (4, 6), (-4, 6), (-9, 3)]:
        expected = float(math.prod(start + step * j for j in range(2, last + 1)))
        assert float(product(mu=start, n=last)) == pytest.approx(expected, 1e-12)


def test_a_series_whose_terms_hold_products():
    model = sf.Model(
        pdf="Product(a + j, (j, 0, x - 1))/x!*p^a*(1 - p)^x",
        over="x in 0..oo",
        params="a > 0",
        given="0 < p < 1",
    )
    counts = np.arange(200)
    curvature = special.polygamma(1, 2) - special.polygamma(1, 2 + counts)
    expected = stats.nbinom.pmf(counts, 2, 0.4) @ curvature
    assert model.fisher().compile()(a=2, p=0.4) == pytest.approx(expected, 1e-10)


def test_rounding_noise_in_a_tail_is_no_peak():
    tail = 1 - exp(-exp(-(x - mu) / s))
    pdf = -a * b * tail ** (a - 1) * (1 - tail**a) ** (b - 1) * tail.diff(x)
    term = sp.lambdify(x, (pdf.diff(mu) ** 2 / pdf).subs({mu: 0, s: 1, a: 0.5, b: 2.5}), "mpmath")
    with mp.workdps(60):  # the trapezium rule converges fast on a smooth bump
        expected = float(sum(term(mp.mpf(j) / 5) for j in range(-20, 300)) / 5)
    model = sf.Model(pdf=str(pdf), over="x", params="mu, b > 0, s > 0", given="a > 0")
    assert model.fisher().compile()(b=2.5, s=1, a=0.5)[0, 0] == pytest.approx(expected, 1e-8)


def test_a_triple_exponential_tail_needs_no_pass_in_balls(monkeypatch):
    monkeypatch.delattr(Quadrature, "on_balls")
    grown = exp(a * exp(x))
    density = a * exp(x) * grown * exp(1 - grown)
    share = density / (density + PHI)
    whole = Integral(share * density, LINE) + Integral(share * PHI, LINE)
    assert compiled(whole)(a=np.arange(1, 9)) == pytest.approx(1, 1e-10)


def test_one_pass_in_balls_settles_a_mild_cancellation(monkeypatch):
    passes, on_balls = [], Quadrature.on_balls
    monkeypatch.setattr(Quadrature, "on_balls", lambda *args: passes.append(1) or on_balls(*args))
    found = compiled(Integral(GAMMA * x, HALF_LINE) - a + b)(a=2.5, b=2e-4)
    assert found == pytest.approx(2e-4, 1e-10)
    assert len(passes) == 1


@pytest.fixture
def in_doubles_only(monkeypatch):
    """Points that the first attempt leaves are nan."""
    monkeypatch.setattr(
        Evaluator, "_thoroughly", lambda self, _, size: np.full((size, self.count), np.nan)
    )


SPREAD = np.exp(np.random.default_rng(1).uniform(-1, 1, (2, 300)))
OFF_CENTRE = s * exp(-((mu + s * x) ** 2) / 2) / sqrt(2 * pi)
IN_DOUBLES = {
    "line": (
        Integral(PHI * (1 + erf(a * x)) * exp(b * x), LINE),
        lambda a, b: np.exp(b * b / 2) * (1 + special.erf(a * b / np.sqrt(1 + 2 * a * a))),
    ),
    "half line": (Integral(GAMMA * exp(-b * x), HALF_LINE), lambda a, b: (1 + b) ** -a),
    "singular ends": (Integral(BETA * x, UNIT), lambda a, b: a / (a + b)),
    "reversed": (Integral(1 / x, (x, b, a)), lambda a, b: np.log(a / b)),
    "series": (Sum(NEGATIVE_BINOMIAL.subs(lam, b) * k, (k, 0, oo)), lambda a, b: b),
    "smooth tail": (Sum((k + b) ** (-2 - a), (k, 0, oo)), lambda a, b: special.zeta(2 + a, b)),
}


@pytest.mark.usefixtures("in_doubles_only")
@pytest.mark.parametrize("name", IN_DOUBLES)
def test_ordinary_points_need_only_doubles(name):
    expr, truth = IN_DOUBLES[name]
    found = compiled(expr)(a=SPREAD[0], b=SPREAD[1])
    np.testing.assert_allclose(found, truth(*SPREAD), rtol=1e-12)


def test_a_peak_that_doubles_cannot_compute_is_not_missed():
    """At the far peak, the exponent of the near one is too large to have a bound on its error."""
    integral = Integral((OFF_CENTRE - PHI) ** 2 / (OFF_CENTRE + PHI / 100), LINE)
    np.testing.assert_allclose(compiled(integral)(mu=-130, s=np.geomspace(1e-6, 1, 7)), 101, 1e-10)


@pytest.mark.usefixtures("in_doubles_only")
def test_doubles_do_not_drop_a_heavy_tail_that_they_cannot_compute():
    """The divisor overflows on both sides, where up to a millionth of the integral is left."""
    integral = Integral(
        (1 + x**16) ** -a / (1 + x**16) ** sp.Rational(1, 16) / (1 + exp(-b * x)), LINE
    )
    shapes = np.linspace(0.02, 0.06, 300)
    found = compiled(integral)(a=shapes, b=SPREAD[1])
    assert 0 < np.isnan(found).sum() < 300
    assert not (abs(16 * found / special.beta(1 / 16, shapes) - 1) > 1e-12).any()


def test_a_faint_peak_of_an_expanded_power():
    found = compiled(Integral(exp(-x) / sp.expand(1 + (mu - s * x) ** 4), HALF_LINE))(mu=442, s=10)
    with mp.workdps(30):
        cuts = [0, 5, 20, 40, 44, 44.2, 44.4, 46, 60, mp.inf]
        expected = mp.quad(lambda t: mp.exp(-t) / (1 + (442 - 10 * t) ** 4), cuts)
    assert found / expected == pytest.approx(1, abs=1e-11)
