"""Totals over an index against sums that are taken term by term."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from model.indexed.designs import INDEX, X, agrees, in_noise, of_counts, regression, signal, slopes

import symfisher as sf

SIGNALS = {
    "a + b*i + c*i^3": lambda i, a, b, c: a + b * i + c * i**3,
    "a*b^i + c": lambda i, a, b, c: a * b**i + c,
    "a*i*exp(-b*i) + c*(-1)^i": lambda i, a, b, c: a * i * mp.exp(-b * i) + c * (-1) ** i,
    "a*sin(b*i + c)^2": lambda i, a, b, c: a * mp.sin(b * i + c) ** 2,
    "a*exp(-b*i)*sin(c*i)": lambda i, a, b, c: a * mp.exp(-b * i) * mp.sin(c * i),
    "a*cosh(b*i) + c*i*cos(i)": lambda i, a, b, c: a * mp.cosh(b * i) + c * i * mp.cos(i),
    "(a + b*(-1)^i)*cos(pi*i/2 + c)": lambda i, a, b, c: (
        (a + b * (-1) ** i) * mp.cospi(i / 2 + c / mp.pi)
    ),
}


@pytest.mark.parametrize("mean", SIGNALS)
def test_sums_close(mean):
    information = signal(mean, "a, b, c", index="i in 2..N").fisher()
    assert not information.expr.has(sp.Sum)
    expected = in_noise(SIGNALS[mean], (1.5, 0.4, 0.9), range(2, 10), 2)
    agrees(information, expected, N=9, a=1.5, b=0.4, c=0.9, s2=2)


@pytest.mark.parametrize("r", [1, -1, 1 + 1e-9, 0])
def test_a_ratio_of_one_is_no_singularity(r):
    expected = np.linalg.inv(in_noise(lambda i, a, r: a * r**i, (2, r), range(7), 1))
    agrees(signal("a*r^i", "a, r").crlb(), expected, N=7, a=2, r=r, s2=1)


def test_a_whole_turn_is_excluded():
    information = signal("a*cos(w*i)", "a", "w, s2 > 0").fisher()
    assert "Ne(sin(w), 0)" in map(str, information.conditions)
    harmonic = signal("a*cos(2*pi*k*i/N)", "a", "k in 0..oo, s2 > 0").fisher().compile()
    np.testing.assert_equal(harmonic(N=8, k=[0, 1, 4, 5], s2=1), [np.nan, 4, np.nan, 4])


def test_complex_exponential():
    model = signal("A*exp(I*(w*i + phi))", "A > 0, w, phi", complex=True)
    found = in_noise(lambda i, A, w, p: A * mp.expj(w * i + p), (2, 0.7, 0.3), range(9), 1.5, True)
    agrees(model.crlb(), np.linalg.inv(found), N=9, A=2, w=0.7, phi=0.3, s2=1.5)
    assert not model.fisher().expr.has(sp.I, sp.re, sp.im, sp.conjugate, sp.Sum)


def test_complex_response():
    model = signal("g/(1 + I*x[i]*t)", "g, t > 0", "x[i], s2 > 0", complex=True)
    expected = in_noise(lambda x, g, t: g / (1 + 1j * x * t), (2, 0.7), X, 1.5, True)
    agrees(model.fisher(), expected, x=X, g=2, t=0.7, s2=1.5)


def test_nonlinear_regression():
    model = signal("V*x[i]/(K + x[i])", "V > 0, K > 0", "x[i] > 0, s2 > 0")
    information = in_noise(lambda x, V, K: V * x / (K + x), (3, 0.8), X, 0.2)
    point = {"x": X, "V": 3, "K": 0.8, "s2": 0.2}
    agrees(model.crlb(n="R"), np.linalg.inv(information) / 5, R=5, **point)
    agrees(model.jeffreys(), np.sqrt(np.linalg.det(information)), **point)
    agrees(model.fix("V").crlb(), 1 / information[1, 1], **point)


def test_grouped_binomials():
    model = regression(
        "binomial(n[i], y)*exp(eta*y)/(1 + exp(eta))^n[i]",
        "y in 0..n[i]",
        given="x[i], n[i] in 1..oo",
    )

    def mass(x, n):
        return lambda y, a, b: (
            mp.binomial(n, y) * mp.exp((a + b * x) * y) / (1 + mp.exp(a + b * x)) ** n
        )

    sizes, counts = [3, 1, 6, 4], [1, 0, 5, 4]
    masses = list(map(mass, X, sizes))
    point = {"x": X, "n": sizes, "b0": -1, "b1": 0.5}
    expected = sum(
        of_counts(f, (-1, 0.5), range(n + 1)) for f, n in zip(masses, sizes, strict=True)
    )
    agrees(model.fisher(), expected, **point)

    def log_likelihood(a, b):
        return sum(mp.log(f(y, a, b)) for f, y in zip(masses, counts, strict=True))

    agrees(model.score(), slopes(log_likelihood, (-1, 0.5)).real, y=counts, **point)
    agrees(model.mean(), 6 / 2, i=2, **point)
    assert np.isnan(model.score().compile()(y=[4, 0, 5, 4], **point)).all()
    assert np.isnan(model.fisher().compile()(**point | {"n": [3, 1, 6, 4.5]})).all()


def test_entropy_and_divergence_add():
    model, x = signal("b*x[i]", "b", "x[i] > 0", cov="x[i]"), np.array(X)
    agrees(model.entropy(), np.log(2 * np.pi * np.e * x).sum() / 2, x=X)
    agrees(model.kl(), ((2 * x - 5 * x) ** 2 / (2 * x)).sum(), x=X, b=2, b_2=5)


def test_limits_that_vary():
    model = regression("exp(eta - exp(eta)*t)", "t > 0")
    x, c = np.array(X), np.array([1, 3, 0.5, 2])
    rows, seen = np.stack([x**0, x], axis=1), 1 - np.exp(-np.exp(0.5 * x - 1) * c)
    point = {"x": x, "c": c, "b0": -1, "b1": 0.5}
    agrees(model.censored(upper="c[i]", given="c[i] > 0").fisher(), rows.T * seen @ rows, **point)
    agrees(model.truncated(lower="c[i]", given="c[i] > 0").fisher(), rows.T @ rows, **point)


def test_changes_keep_the_index():
    level = signal("m", "m")
    curve = level.reparametrize({"m": "a*z[i]^2"}, params="a", given="z[i]")
    agrees(curve.fisher(), sum(z**4 for z in X), z=X, s2=1)
    agrees(curve.fix(z="i").fix(N=4).fisher(), 1 + 16 + 81, s2=1)
    agrees(level.fix(N=1).fisher(), 0.5, s2=2)


@pytest.mark.parametrize("size", [3, 400])
def test_a_size_that_is_a_number(size):
    model = signal("A*exp(-i/tau)", "A, tau > 0", index=f"i in 0..{size - 1}")
    expected = in_noise(lambda i, A, tau: A * mp.exp(-i / tau), (2, 90), range(size), 1)
    agrees(model.crlb(), np.linalg.inv(expected), A=2, tau=90, s2=1)


@pytest.mark.parametrize(
    ("mean", "given", "index"),
    [
        ("a*x[i]/(1 + x[i]) + b/(1 + x[i]) + c", "x[i] > 0", INDEX),
        ("a + b*x[i] + c*x[i]^2", "x[i] in 0..1", INDEX),
        ("a + b*x[i] + c*x[i]^2", "x[i]", "i in 0..1"),
        ("a*cos(i + c) + b*cos(i)", None, INDEX),
        ("a*cos(b*i + c)", None, "i in 0..1"),
    ],
)
def test_sums_do_not_hide_a_singular_information(mean, given, index):
    with pytest.raises(sf.SingularInformationError):
        signal(mean, "a, b, c", given, cov=1, index=index).crlb()


def test_sympy_objects():
    x, (i, N), a = sp.IndexedBase("x"), sp.symbols("i N", integer=True), sp.Symbol("a")
    for given in (x, x[i], x[i] > 0):
        model = sf.Gaussian(mean=a * x[i], cov=2, params=[a], given=[given], index=(i, 1, N))
        assert model.crlb().expr == 2 / sp.Sum(x[i] ** 2, (i, 1, N))
    wave = sf.Gaussian(mean=sp.exp(sp.I * a * i), cov=2, params=a, index=(i, 1, N), complex=True)
    agrees(wave.fisher(), 1 + 4 + 9, N=3)


def test_a_wrong_total_is_withheld(monkeypatch):
    monkeypatch.setattr(
        "symfisher.derive.indexed.totals.total_over",
        lambda f, i: sp.Sum(2 * f, (i.symbol, i.lower, i.upper)),
    )
    with pytest.raises(sf.CheckFailedError, match=r"x\[0\] = "):
        signal("a*x[i]", "a", "x[i], s2 > 0").fisher()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"index": "i in R(2)"}, "no range"),
        ({"index": "i in 0..oo"}, "one finite range"),
        ({"index": None}, 'Pass index="i in 0..N-1"'),
        ({"given": "x, s2 > 0"}, r'given="x\[i\]"'),
        ({"given": "x[j], s2 > 0"}, r"Write x\[i\]"),
        ({"params": "a[i]"}, "one number for all observations"),
        ({"mean": "a*x[i - 1]"}, "own entry"),
        ({"cov": "-s2"}, "must be positive"),
        ({"over": "y > 0"}, "truncated"),
        ({"mean": "a*exp(I*i)"}, "I is not declared"),
        ({"mean": "gamma(a + I*i)", "complex": True}, "cannot be split"),
    ],
)
def test_faulty_declarations(change, message):
    with pytest.raises(sf.DeclarationError, match=message):
        signal(**{"mean": "a*x[i]", "params": "a", "given": "x[i], s2 > 0"} | change)


def test_higher_moments_without_a_density_are_checked():
    normal = sf.ExponentialFamily(cumulant="-a^2/(4*b) - log(-2*b)/2", params="a, b < 0")
    agrees(normal.expect("x1^3"), 2**3 + 3 * 2, a=2, b=-0.5)
    tweedie = sf.ExponentialFamily(variance="m^p", params="m > 0", given="p")
    agrees(tweedie.expect("(x - m)^3"), 2 * 3**3, m=3, p=2)


def test_a_target_of_a_singular_signal():
    bound = signal("A*cos(i + p) + B*cos(i)", "A, p, B", None, cov=1).crlb("A*sin(p)")
    identified = in_noise(lambda i, c, s: c * mp.cos(i) - s * mp.sin(i), (1, 1), range(6), 1)
    agrees(bound, np.linalg.inv(identified)[1, 1], N=6, p=0.4)
