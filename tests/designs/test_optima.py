"""Designs against closed forms, the textbooks' tables, and a search written in plain NumPy."""

import numpy as np
import pytest
from numpy.polynomial import legendre
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import symfisher as sf

LINE, SQUARE = "-1 <= t <= 1", "-1 <= u <= 1, -1 <= v <= 1"
SURFACE = "a + b*u + c*v + d*u*v + f*u^2 + g*v^2"
LOGIT = optimize.brentq(lambda z: z * np.tanh(z / 2) - 1, 1, 2)
COMPARTMENTS = {"a": 0.05884, "b": 4.298, "c": 21.8}


def curve(mean, params, given="t", **more):
    return sf.Gaussian(mean=mean, params=params, given=given, **{"cov": "1", **more})


def polynomial(degree):
    powers = range(degree + 1)
    return curve(" + ".join(f"b{k}*t^{k}" for k in powers), ", ".join(f"b{k}" for k in powers))


def binary(p, params, given="t"):
    return sf.families.bernoulli().reparametrize({"p": p}, params, given=given)


def emax():
    return curve("e + m*t/(d + t)", "e, m, d > 0", "t >= 0")


def compartments():
    return curve("c*(exp(-a*t) - exp(-b*t))", "a > 0, b > 0, c", "t >= 0")


def assert_design(design, points, weights=None, atol=1e-6):
    found = np.column_stack(list(design.points.values()))
    assert 1 - 1e-8 < design.efficiency_bound <= 1
    assert_allclose(found, np.reshape(points, (-1, found.shape[1])), atol=atol, rtol=0)
    assert_allclose(design.weights, 1 / len(found) if weights is None else weights, atol=atol)


def assert_equivalence(design, information, others):
    """Kiefer and Wolfowitz's test, with an information that owes nothing to symfisher."""
    own = zip(design.weights, zip(*design.points.values(), strict=True), strict=True)
    inverse = np.linalg.inv(sum(w * information(*x) for w, x in own))
    inner = inverse if design.criterion == "D" else inverse @ inverse
    level = len(inverse) if design.criterion == "D" else np.trace(inverse)
    assert max(np.sum(inner * information(*np.ravel(x))) for x in others) < level * (1 + 1e-8)
    assert_allclose(design.bound, inverse, rtol=1e-6, atol=1e-8 * abs(inverse).max())
    assert design.efficiency_bound > 1 - 1e-8


def square(*slopes):
    return np.outer(slopes, slopes)


@pytest.mark.parametrize(
    ("degree", "lower", "upper"), [(1, 0, 1), (5, -1, 1), (9, -2, 3), (3, 1990, 2020)]
)
def test_polynomials_take_the_turns_of_legendres(degree, lower, upper):
    turns = np.array([-1, *legendre.Legendre.basis(degree).deriv().roots(), 1])
    design = polynomial(degree).optimal_design(f"{lower} <= t <= {upper}")
    assert_design(design, lower + (upper - lower) * (turns + 1) / 2)


@pytest.mark.parametrize(
    ("degree", "criterion", "target", "points", "weights"),
    [
        (2, "A", None, [-1, 0, 1], [1 / 4, 1 / 2, 1 / 4]),
        (3, "D", "b3", [-1, -0.5, 0.5, 1], [1 / 6, 1 / 3, 1 / 3, 1 / 6]),
        (3, "D", ["b2", "b3"], [-1, -(6**-0.5), 6**-0.5, 1], [0.2, 0.3, 0.3, 0.2]),
        (2, "D", "b0 + 2*b1 + 4*b2", [-1, 0, 1], [1 / 7, 3 / 7, 3 / 7]),
        # These are singular.
        (2, "D", "b1", [-1, 1], None),
        (2, "A", "b0 + b1/pi + b2/pi^2", [1 / np.pi], None),
        (4, "D", "b3", [-1, -0.5, 0.5, 1], [1 / 6, 1 / 3, 1 / 3, 1 / 6]),
        (4, "D", ["b1", "b3"], [-1, -(3**-0.5), 3**-0.5, 1], None),
    ],
)
def test_targets_of_polynomials(degree, criterion, target, points, weights):
    assert_design(polynomial(degree).optimal_design(LINE, None, criterion, target), points, weights)


def test_a_quadratic_surface():
    design = curve(SURFACE, "a, b, c, d, f, g", "u, v").optimal_design(SQUARE)
    corner, side, centre = 0.1458, 0.0802, 0.0962
    points = [(u, v) for u in (-1, 0, 1) for v in (-1, 0, 1)]
    weights = [corner, side, corner, side, centre, side, corner, side, corner]
    assert_design(design, points, weights, atol=5e-5)


def test_the_height_of_a_surface_is_best_measured_in_place():
    model = curve(SURFACE, "a, b, c, d, f, g", "u, v")
    height = SURFACE.replace("u", "p").replace("v", "q")
    design = model.optimal_design(SQUARE, {"p": 0.3137, "q": -0.2}, target=height)
    assert_design(design, [(0.3137, -0.2)])
    assert design.bound == pytest.approx(1)


@pytest.mark.parametrize(
    ("region", "a", "b"), [("t", 0, 1), ("-9 < t < 9", 1, -2), ("0 <= t <= 1e6", -5000.3, 1)]
)
def test_a_logistic_curve(region, a, b):
    design = binary("sigmoid(a + b*t)", "a, b").optimal_design(region, {"a": a, "b": b})
    assert_design(design, sorted([(-LOGIT - a) / b, (LOGIT - a) / b]))


def test_a_probit_curve_whose_information_underflows_nearly_everywhere():
    def slope(z):
        return 1 / z - 2 * z + stats.norm.pdf(z) * (1 / special.ndtr(-z) - 1 / special.ndtr(z))

    z = optimize.brentq(slope, 1, 2)
    design = binary("Phi(a + b*t)", "a, b").optimal_design("0 <= t <= 1e6", {"a": -5000.3, "b": 1})
    assert_design(design, [5000.3 - z, 5000.3 + z])


def test_the_median_dose_takes_one_point():
    model = binary("sigmoid(a + b*t)", "a, b")
    design = model.optimal_design("-5 <= t <= 5", {"a": 0.6, "b": 2}, target="-a/b")
    assert_design(design, [-0.3])
    assert design.bound == pytest.approx(1)


@pytest.mark.parametrize(("top", "d"), [(150, 25), (1e4, 0.01)])
def test_an_emax_curve(top, d):
    doses = [0, top * d / (top + 2 * d), top]
    assert_design(emax().optimal_design(f"t <= {top}", {"m": 1, "d": d}), doses)
    for_half = emax().optimal_design(f"0 <= t <= {top}", {"m": 1, "d": d}, target="d")
    assert_design(for_half, doses, [0.25, 0.5, 0.25])


@pytest.mark.parametrize("domain", ["t >= 0", "t > 0"])
def test_a_sigmoid_emax_curve_takes_its_limit_at_a_dose_of_0(domain):
    def information(t, d=0.5, h=0.7):
        share = t**h / (d**h + t**h)
        return square(
            1, share, -h / d * share * (1 - share), special.xlogy(share * (1 - share), t / d)
        )

    model = curve("e + m*t^h/(d^h + t^h)", "e, m, d > 0, h > 0", domain)
    design = model.optimal_design("t <= 1e4", {"m": 1, "d": 0.5, "h": 0.7})
    assert design.points["t"][0] == 0
    assert ("leaves out t = 0" in repr(design)) == (domain == "t > 0")
    assert_equivalence(design, information, np.geomspace(1e-9, 1e4, 2000))


def test_sampling_times_for_two_compartments():
    design = compartments().optimal_design("t >= 0", COMPARTMENTS)
    assert_design(design, [0.229, 1.389, 18.417], atol=5e-4)
    peak = "c*(exp(-a*log(b/a)/(b - a)) - exp(-b*log(b/a)/(b - a)))"
    a, b, _ = COMPARTMENTS.values()
    design = compartments().optimal_design("0 <= t <= 48", COMPARTMENTS, target=peak)
    assert_design(design, [np.log(b / a) / (b - a)])


def test_the_area_under_the_curve_against_elfvings_linear_program():
    (a, b, c), t = COMPARTMENTS.values(), np.geomspace(0.01, 48, 4000)
    slopes = np.array(
        [-c * t * np.exp(-a * t), c * t * np.exp(-b * t), np.exp(-a * t) - np.exp(-b * t)]
    )
    gradient = [-c / a**2, c / b**2, 1 / a - 1 / b]
    least = optimize.linprog(np.ones(8000), A_eq=np.hstack([slopes, -slopes]), b_eq=gradient).fun
    design = compartments().optimal_design("0 <= t <= 48", COMPARTMENTS, target="c/a - c/b")
    assert 0 < 1 - design.bound / least**2 < 1e-5
    assert_design(design, [0.2327, 17.634], [0.0135, 0.9865], atol=1e-4)


def test_counts_on_a_quadrant():
    model = sf.families.poisson().reparametrize(
        {"mu": "exp(a + b*u + c*v)"}, "a, b, c", given="u, v"
    )
    design = model.optimal_design("u >= 0, v >= 0", {"a": 0, "b": -1, "c": -4})
    assert_design(design, [(0, 0), (0, 0.5), (2, 0)])


@pytest.mark.parametrize("seed", range(6))
def test_random_logistic_surfaces(seed):
    def information(u, v):
        terms = np.array([1, u, v, u * v, u * u, v * v])
        return square(*terms) * stats.logistic._pdf(terms @ values)

    values, line = np.random.default_rng(seed).normal(0, 2, 6), np.linspace(-1, 1, 41)
    model = binary(f"sigmoid({SURFACE})", "a, b, c, d, f, g", "u, v")
    design = model.optimal_design(SQUARE, dict(zip("abcdfg", values, strict=True)), "DA"[seed % 2])
    assert_equivalence(design, information, [(u, v) for u in line for v in line])


def test_a_mean_and_a_variance():
    def information(t):
        return np.kron(np.diag([np.exp(-t), 0.5]), square(1, t))

    model = curve("a + b*t", "a, b, g, h", cov="exp(g + h*t)")
    design = model.optimal_design("0 <= t <= 5", {"g": 0, "h": 1}, "A")
    assert_equivalence(design, information, np.linspace(0, 5, 1000))


def test_ordered_outcomes():
    def information(t):
        below = special.expit([-np.inf, -2 - t, 2 - t, np.inf])
        slopes = (below * (1 - below))[:, None] * [[0, 0, 0], [1, 0, -t], [0, 1, -t], [0, 0, 0]]
        return sum(
            square(*g) / p for g, p in zip(np.diff(slopes, axis=0), np.diff(below), strict=True)
        )

    chances = "[sigmoid(a - b*t), sigmoid(c - b*t) - sigmoid(a - b*t), 1 - sigmoid(c - b*t)]"
    model = sf.Model(probabilities=chances, params="a, c > a, b", given="t")
    design = model.optimal_design("t", {"a": -2, "c": 2, "b": 1})
    assert_equivalence(design, information, np.linspace(-9, 9, 500))


def test_an_accelerated_life_test():
    def information(t):
        """Each failure adds the square of the slopes of the log-hazard."""

        def failures(z):
            return square(-2, -2 * t, (1 + z) / 2) * np.exp(z - np.exp(z))

        return integrate.quad_vec(failures, -50, 2 * (np.log(30) - 6 + 4 * t), epsrel=1e-11)[0]

    lives = sf.families.weibull().reparametrize({"lam": "exp(a + b*t)"}, "a, b, k > 0", given="t")
    at = {"a": 6, "b": -4, "k": 2, "c": 30}
    design = lives.censored(upper="c").optimal_design("0 <= t <= 1", at)
    assert_equivalence(design, information, np.linspace(0, 1, 40))


def test_integers():
    pools = binary("1 - (1 - q)^k", "0 < q < 1", "k in 1..oo")
    k = np.arange(1, 5000)
    best = k[np.argmax(k**2 * 0.999**k / (1 - 0.999**k))]
    assert pools.optimal_design("k", {"q": 0.001}).points["k"].tolist() == [best]
    assert_design(emax().optimal_design("t in 0..150", {"m": 1, "d": 25}), [0, 19, 150])
    design = polynomial(2).optimal_design("t in {-3, -1, 2, 3}")
    assert_equivalence(design, lambda t: square(1, t, t * t), [-3, -1, 2, 3])
    assert set(design.points["t"]) <= {-3, -1, 2, 3}


@pytest.mark.parametrize(
    ("model", "at"),
    [
        (lambda: curve("b[0]*exp(-b[1]*t)", "b in R(2)"), {"b": [1, 2]}),
        (lambda: curve("a*exp(-b*t[i])", "a, b", "t[i]", index="i in 0..N-1"), {"a": 1, "b": 2}),
        (
            lambda: curve("a*exp(-b*s[i]*t)", "a, b", "t, s[i]", index="i in 0..N-1"),
            {"a": 1, "b": 1, "s": [2, 2]},
        ),
        (lambda: curve("a*exp(-b*s*t)", "a, b", "t, s"), {"a": 1, "b": 1, "s": 2}),
        (
            lambda: (
                sf.families.normal()
                .fix(sigma=1)
                .regression({"mu": "a*exp(-b*t)"}, "a, b", given="t in R(N)")
            ),
            {"a": 1, "b": 2},
        ),
    ],
    ids=["vector", "sequence", "known sequence", "known symbol", "regression"],
)
def test_ways_to_declare_a_decay(model, at):
    assert_design(model().optimal_design("0 <= t <= 1e4", at), [0, 0.5])


def test_a_design_that_is_not_unique_has_few_points():
    design = curve("a + b*cos(t) + c*sin(t)", "a, b, c").optimal_design("0 <= t <= 2*pi")
    assert_allclose(np.diff(design.points["t"]), [2 * np.pi / 3] * 2)
    assert_allclose(design.bound, np.diag([1, 2, 2]), atol=1e-9)


@pytest.mark.parametrize(
    ("mean", "region", "points"),
    [
        ("a + b*t*(1 + 5*exp(-1e8*(t - 0.3)^2))", LINE, [-1, 0.3]),
        ("a + b/(1 + 1e10*(t - 0.3137)^2)", "t <= 0.3138, t >= 0.3", [0.3, 0.3137]),
        ("a*exp(-Abs(t - 0.3137)) + b", LINE, [-1, 0.3137]),
        ("a + b*Min(t, 3)", "t >= 0", [0, 3]),
    ],
)
def test_spikes_and_kinks_between_the_nodes(mean, region, points):
    assert_design(curve(mean, "a, b").optimal_design(region), points)


def test_a_target_of_a_model_that_is_not_identified():
    def information(u, v):
        terms = np.array([1, u, v])
        return square(*terms) * stats.logistic.pdf(terms @ [1, 4, -1])

    model, at = (
        binary("sigmoid(a + b*c*u + d*v)", "a, b, c, d", "u, v"),
        {"a": 1, "b": 2, "c": 2, "d": -1},
    )
    design = model.optimal_design(SQUARE, at, target=["a", "b*c", "d"])
    assert_equivalence(design, information, np.random.default_rng(0).uniform(-1, 1, (200, 2)))


def test_three_factors():
    design = curve("a + b*u + c*v + d*w + f*u*v*w", "a, b, c, d, f", "u, v, w").optimal_design(
        f"{SQUARE}, -1 <= w <= 1"
    )
    assert_allclose(design.bound, np.eye(5), atol=1e-9)
