"""Hypergeometric and polylogarithmic functions, against quadrature of the integrals they close."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, domain_of, x, z
from export.runners import LANGUAGES, run

import symfisher as sf
from symfisher.evaluate.portable.python import ARRAYS
from symfisher.export import code
from symfisher.result import Result

ORDERS = (2, 3, 4)
REPEATED = [sp.hyper([a] * n, [a + 1] * n, z) for n in ORDERS]
POINTS = {
    "a": [1, 2, 0.3, 1, 7.5, 1, 0.01, 2, 1.5, 40],
    "z": [-1e-12, -0.7, -12, -49, -300, -1e290, -1e7, 25, 600, -55],
}


@cache
def repeated(a, n, z):
    """In the logarithm of t, which is measured from the peak."""
    with mp.workdps(20):
        a, shift = mp.mpf(a), mp.log(max(-z / a, 1))
        start, width = max(-shift, -12 / min(a, 1)), 1 / max(z, 1)
        cuts = {start, *(c for c in (-3, -1, 0, width, 8 * width, 1, 4, 30, 30 / a) if c > start)}
        scale, height = z * mp.exp(-shift), max(z, -a)
        body = lambda s: (s + shift) ** (n - 1) * mp.exp(scale * mp.exp(-s) - a * s - height)  # noqa: E731
        total = mp.quad(body, [*sorted(max(c, -12) for c in cuts), mp.inf])
        return float(a**n * total * mp.exp(height - a * shift) / mp.factorial(n - 1))


@pytest.mark.parametrize("copies", [1, 40])
def test_repeated_parameters_that_are_negative(copies):
    points = [(-0.75, -1), (-2.5, -90), (-6.25, 8), (-1 + 1e-9, -30)]
    with mp.workdps(80):
        terms = lambda x, z: (mp.mpf(z) ** k / mp.fac(k) / (mp.mpf(x) + k) ** 2 for k in range(400))  # noqa: E731
        expected = [float(mp.fsum(terms(x, z))) for x, z in points]
    xs, zs = np.array(points * copies).T
    found = compiled(sp.hyper([x, x], [x + 1, x + 1], z) / x**2)(x=xs, z=zs)
    np.testing.assert_allclose(found, expected * copies, rtol=1e-12)


def test_a_negative_parameter_near_a_root_of_the_function():
    with mp.workdps(40):
        series = lambda z: mp.fsum(z**k / mp.fac(k) / (k - 0.5) ** 3 for k in range(40))  # noqa: E731
        root = float(mp.findroot(series, 1))
        expected = float(series(mp.mpf(root)))
    found = compiled(sp.hyper([x] * 3, [x + 1] * 3, z) / x**3)(x=-0.5, z=root)
    assert found == pytest.approx(expected, rel=1e-12, abs=0)


TRUNCATED = "exp(z)*((log(z) + EulerGamma)^2 + pi^2/6 - 2*z*hyper([1, 1, 1], [2, 2, 2], -z))"
LIMITS = [1e-9, 0.5, 3, 20, 300, 1e7]


@cache
def truncated(z):
    with mp.workdps(20):
        cuts = [0, *(z * 1e3**k for k in range(3) if z < 1), 1, 8, mp.inf]
        return float(mp.quad(lambda u: mp.log1p(u / z) ** 2 * mp.exp(-u), sorted(cuts)))


def test_an_upper_tail_that_is_written_as_a_difference():
    formula = sf.formula(TRUNCATED, given="z > 0")
    assert formula.compile("mpmath")(z=300) == pytest.approx(truncated(300), rel=1e-14, abs=0)


@cache
def lerch(z, s, a):
    with mp.workdps(20):
        cuts = [0, *(1e-4**k for k in range(4)), 10 / a, mp.log(2 - z), mp.log(2 - z) + 8, mp.inf]
        body = lambda t: t ** (s - 1) * mp.exp(-a * t) / (1 - z - z * mp.expm1(-t))  # noqa: E731
        size = 1 + abs(z) ** min(a, 1)
        return float(mp.quad(lambda t: size * body(t), sorted(cuts)) / size / mp.gamma(s))


@cache
def on_the_rim(a, b, z):
    """3F2(1, 1, a; 2, a + b; z) is the mean of -log(1 - z u)/(z u) under a beta law."""
    with mp.workdps(30):

        def body(v):  # with 1 - u = v**(1/b), which takes the singularity away
            rest = v ** (1 / mp.mpf(b))
            return -mp.log(1 - z + z * rest) * (1 - rest) ** (a - 2) / z / b

        return float(mp.quad(body, [0, 1e-3, 0.5, 1]) / mp.beta(a, b))


@cache
def auxiliary(x):
    with mp.workdps(20):
        parts = (lambda u, k=k: u**k * mp.exp(-u) / (1 + (u / x) ** 2) for k in (0, 1))
        f, g = (mp.quad(part, [0, min(x, 0.5), 1, 8, mp.inf]) for part in parts)
        return [float(f / x), float(g / x**2)]


LERCH = {
    "z": [0.3, -0.9, 0.75, 1 - 2.0**-30, -7, -1e9, -50],
    "a": [2.5, 1, 0.02, 3, 2, 0.5, 30],
}
RIM = {"a": [2.5, 3, 2, 4], "b": [3, 0.25, 1, 0.5], "z": [1, 1, -1, 0.3]}
WAVES = {"b": [0.01, 1.5, 3.9, 4.5, 30, 2e4]}
_REST = sp.pi / 2 - sp.Si(b)
CASES = {
    "repeated": (REPEATED, POINTS, lambda a, z: [repeated(a, n, z) for n in ORDERS]),
    "lerch": (
        [sp.lerchphi(z, 1, a), sp.lerchphi(z, 3, a), sp.polylog(2, z), sp.polylog(4, z)],
        LERCH,
        lambda z, a: [lerch(z, 1, a), lerch(z, 3, a), z * lerch(z, 2, 1), z * lerch(z, 4, 1)],
    ),
    "rim": ([sp.hyper([1, 1, a], [2, a + b], z)], RIM, on_the_rim),
    "waves": (
        [sp.Ci(b) * sp.sin(b) + _REST * sp.cos(b), _REST * sp.sin(b) - sp.Ci(b) * sp.cos(b)],
        WAVES,
        auxiliary,
    ),
    "truncated": ([sp.sympify(TRUNCATED, {"z": b})], {"b": LIMITS}, truncated),
}


def table_of(name):
    _, points, expected = CASES[name]
    return np.ravel([expected(*point) for point in zip(*points.values(), strict=True)])


@pytest.mark.parametrize("name", CASES)
def test_on_arrays_and_at_single_points(name):
    exprs, points, _ = CASES[name]
    function = compiled(exprs)
    np.testing.assert_allclose(function(**points).ravel(), table_of(name), rtol=1e-12)
    rows = zip(*points.values(), strict=True)
    singly = [function(**dict(zip(points, row, strict=True))) for row in rows]
    np.testing.assert_allclose(np.ravel(singly), table_of(name), rtol=1e-12)


@pytest.mark.parametrize("name", ["repeated", "lerch", "rim"])
def test_in_balls(name):
    exprs, points, _ = CASES[name]
    function, rows = compiled(exprs, backend="mpmath"), zip(*points.values(), strict=True)
    found = [list(function(**dict(zip(points, row, strict=True)))) for row in rows]
    np.testing.assert_allclose(np.array(found, float).ravel(), table_of(name), rtol=1e-14)


@pytest.mark.parametrize("language", LANGUAGES)
def test_exported(language, tmp_path):
    calls = []
    for name, (exprs, points, _) in CASES.items():
        symbols = [s for key in points for s in (a, b, z) if s.name == key]
        result = Result(sp.ImmutableMatrix(exprs), domain_of(*symbols))
        calls.append((code(result, language, f"{name}_of"), f"{name}_of", points))
    for name, found in zip(CASES, run(language, tmp_path, calls), strict=True):
        np.testing.assert_allclose(found, table_of(name), rtol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("repeated_hyper", (0.75, 4, -130)),
        ("repeated_hyper", (3, 3, 400)),
        ("lerchphi", (-3, 2, 5)),
    ],
)
def test_double_doubles_have_their_digits(name, arguments):
    with np.errstate(all="ignore"), mp.workdps(45):
        found = ARRAYS[f"dd_{name}"](*(ARRAYS["exact"](np.float64(x)) for x in arguments))
        p, n, q = map(mp.mpf, arguments)
        is_lerch = name == "lerchphi"
        wanted = (
            mp.lerchphi(p, n, q).real if is_lerch else mp.hyper([p] * int(n), [p + 1] * int(n), q)
        )
        error = abs(wanted / mp.mpf(2) ** int(found.scale) - found.high - found.low)
    assert error <= found.error < 1e-27


@pytest.mark.parametrize("z", [0.9, 1 - 2.0**-40, -1.5, -40])
def test_near_the_rim_and_beyond(z):
    found = compiled(CASES["rim"][0][0])(a=2.5, b=0.5, z=z)
    assert found == pytest.approx(on_the_rim(2.5, 0.5, z), rel=1e-12)


def test_a_series_on_the_rim_with_huge_parameters():
    series = sp.hyper([1, 1, a + 1], [a + 2, a + 2], 1)
    exec(code(Result(series * b, domain_of(a, b)), "python", "f"), exported := {})
    for size in (2e3, 1e9):
        terms = (mp.fac(k) * (size + 1) / (size + 1 + k) / mp.rf(size + 2, k) for k in range(12))
        expected = pytest.approx(float(mp.fsum(terms)), rel=1e-13)
        assert compiled(series * b)(a=size, b=1) == expected
        assert exported["f"](a=size, b=1) == expected


def test_a_series_that_diverges_on_the_rim_is_nan():
    assert np.isnan(compiled(sp.hyper([1, 1, a], [2, b], 1))(a=[2, 3.5], b=2)).all()


def moments_beyond(a, c):
    """Those of log(t/c), up to the second, under t^(a - 1) exp(-t) for t > c."""
    kernel = lambda u, n: mp.log1p(u / c) ** n * (1 + u / c) ** (a - 1) * mp.exp(-u)  # noqa: E731
    return [mp.quad(lambda u, n=n: kernel(u, n), [0, 1, 8, mp.inf]) for n in range(3)]


@pytest.mark.parametrize("c", [9, 1e5])
def test_a_gamma_law_that_is_cut_far_out(c):
    with mp.workdps(25):
        mass, first, second = moments_beyond(2.5, mp.mpf(c))
        variance = second / mass - (first / mass) ** 2
        lost = variance * mp.gammainc(2.5, c, regularized=True)
        expected = {"truncated": variance, "censored": mp.psi(1, 2.5) - lost}
    law = sf.families.gamma()
    models = {"truncated": law.truncated(lower="c"), "censored": law.censored(upper="c")}
    for name, model in models.items():
        found = model.fisher().compile()(a=2.5, scale=1, c=c)[0, 0]
        assert found == pytest.approx(float(expected[name]), rel=1e-12, abs=0)


def test_far_tails_keep_their_digits_where_double_doubles_cancel():
    law = sf.Model(pdf="l^a*y^(a - 1)*exp(-l*y)/gamma(a)", over="y > 0", params="a > 0, l > 0")
    info = law.truncated(lower="c", given="c > 0").fisher()
    with mp.workdps(45):
        kernel = lambda u, n: u**n * (1 + u / 10**15) ** 1.5 * mp.exp(-u)  # noqa: E731
        mass, first, second = (
            mp.quad(lambda u, n=n: kernel(u, n), [0, 1, 8, mp.inf]) for n in range(3)
        )
        variance = second / mass - (first / mass) ** 2
        assert abs(info.compile("mpmath")(a=2.5, l=1, c=10**15)[1, 1] - variance) < 1e-40
    assert info.compile()(a=2.5, l=1, c=1e15)[1, 1] == pytest.approx(float(variance), rel=1e-12)


def haghighi_information(a, rate, lower, upper):
    """The covariance of the scores, in u = (1 + rate y)^a less its least value."""
    start, end = ((1 + rate * mp.mpf(y)) ** a for y in (lower, upper))
    nodes = [0, *(u for u in (1, 8, 40) if u < end - start), min(end - start, 200)]

    def mean(i, j):
        def term(u):
            z = start + u
            by_rate = (1 - z ** (-1 / mp.mpf(a))) * (a - 1 - a * z) / rate
            return ((1 - z) * mp.log(z) / a) ** i * by_rate**j * mp.exp(-u)

        return mp.quad(term, nodes) / -mp.expm1(-nodes[-1])

    pairs = [(2, 0), (1, 1), (1, 1), (0, 2)]
    first, second = mean(1, 0), mean(0, 1)
    return [float(mean(i, j) - first**i * second**j) for i, j in pairs]


@pytest.mark.parametrize(
    ("side", "points"),
    [("lower", [(3.5, 3), (4, 4), (1, 1e4), (0.5, 1e8)]), ("upper", [(0.5, 100), (0.25, 1e20)])],
)
def test_shifted_gamma_functions_cancel_in_a_tail_and_at_their_poles(side, points):
    pdf = "a*l*(1 + l*y)^(a - 1)*exp(1 - (1 + l*y)^a)"
    law = sf.Model(pdf=pdf, over="y > 0", params="a > 0, l > 0")
    info = law.truncated(**{side: "c"}, given="c > 0").fisher().compile()
    for shape, c in points:
        with mp.workdps(30):
            expected = haghighi_information(shape, 3, *((c, mp.inf) if side == "lower" else (0, c)))
        assert info(a=shape, l=3, c=c).ravel() == pytest.approx(expected, rel=1e-12)
