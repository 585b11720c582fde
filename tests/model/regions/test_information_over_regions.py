"""Totals over continuous, infinite and several indices, against quadrature and textbook bounds."""

import pickle
import random

import numpy as np
import pytest
from hunt.experiments.indices import GENERATORS, squared_slopes
from numpy.testing import assert_allclose

import symfisher as sf
from symfisher.evaluate.arguments import with_values

AT = {
    "A": 1.7,
    "b": 0.8,
    "s": 1.3,
    "a": 0.9,
    "w": 1.1,
    "u": 2.1,
    "c": 0.7,
    "f": 0.4,
    "k": 0.3,
    "r": 0.6,
    "m": 0.5,
    "T": 4,
    "N": 4,
    "M": 3,
}
IMAGE = "i in 0..N-1, j in 1..M"


def noise(mean, params, index, given=None, cov="1"):
    return sf.Gaussian(
        mean=mean, cov=cov, params=params, index=index, given=given, complex="I" in mean
    )


def points(intensity, params, index, given=None):
    return sf.PoissonProcess(intensity=intensity, params=params, index=index, given=given)


def value(formula, **at):
    assert formula.quick_check.ok
    return with_values(formula.compile(), AT | at)()


def assert_agrees(model, text, divisor, index, is_closed):
    information = model.fisher()
    expected = squared_slopes(text, divisor, index, [p.name for p in model.params])(AT)
    assert information.is_closed_form == is_closed
    assert_allclose(value(information), expected.squeeze(), rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize(
    ("mean", "params", "index", "is_closed"),
    [
        ("A*exp(-(t - c)**2/(2*s**2))*cos(w*t + f)", "A, c, s > 0, w, f", "t", True),
        ("A*exp(-(t - c)**2) + exp(-(t + s)**2)", "A, c, s", "t", True),
        ("A/cosh((t - c)/s)", "A, c, s > 0", "t", True),
        ("A*exp(-a*t)*cos(w*t + f)", "A, a > 0, w, f", "t > 0", True),
        ("A*cos(w*t + f)", "A, w, f", "-T/2 < t < T/2", True),
        ("A*exp(I*(w*t + k*t**2))", "A, w, k", "0 < t < T", True),
        ("A*cos(w*t + k*t**2)", "A, w, k", "0 < t < T", False),
        ("A*exp(-((x - c)**2 + y**2)/s**2)", "A, c, s > 0", "x, y", True),
        ("A*r**i*cos(w*i)", "A, -1 < r < 1, w", "i in 0..oo", True),
        ("A*r**i/(s + i)", "A, 0 < r < 1, s > 0", "i in 1..oo", True),
        ("A*exp(-a*i**2)", "A, a > 0", "i in 0..oo", False),
        ("A*cos(w*i + u*j)", "A, w, u", IMAGE, True),
        ("A/(s + i*j)", "A, s > 0", IMAGE, True),
    ],
)
def test_signals_in_noise(mean, params, index, is_closed):
    assert_agrees(noise(mean, params, index), mean, "1/2" if "I" in mean else "1", index, is_closed)


@pytest.mark.parametrize(
    ("intensity", "params", "index", "is_closed"),
    [
        ("a + k*t", "a, k", "0 < t < T", True),
        ("exp(f + k*t)", "f, k", "0 < t < T", True),
        ("b + A*exp(-a*t)", "b > 0, A > 0, a > 0", "0 < t < T", True),
        ("exp(-t**2/s**2)*(1 + m*cos(t + 1))", "s > 0, 0 < m < 1", "t > 0", False),
        ("A*exp(-((x - c)**2 + y**2)/s**2)", "A > 0, c, s > 0", "0 < x < T, 0 < y < T", True),
        ("b + A*exp(-(x - c)**2 - y**2)", "b > 0, A > 0, c", "0 < x < T, 0 < y < T", False),
    ],
)
def test_poisson_processes(intensity, params, index, is_closed):
    assert_agrees(points(intensity, params, index), intensity, intensity, index, is_closed)


@pytest.mark.parametrize("seed", range(8))
def test_drawn_models(seed):
    case = GENERATORS[seed % len(GENERATORS)](random.Random(seed))
    found = eval(case.code).fisher().compile()(**case.at)
    assert_allclose(found, case.information(case.at).squeeze(), rtol=1e-6, atol=1e-7)


def test_a_delay_is_bounded_by_the_energy_and_the_bandwidth():
    """The variance is 1/(E/(N0/2) * mean square bandwidth), and a sinc has a flat spectrum."""
    pulse = noise("A*sinc(w*(t - c))", "c", "t", "A, w > 0, b > 0", cov="b")
    energy = AT["A"] ** 2 * np.pi / AT["w"]
    assert value(pulse.crlb()) == pytest.approx(AT["b"] / energy / (AT["w"] ** 2 / 3))
    assert value(noise("Max(0, 1 - abs(t - c)/s)", "c", "t", "s > 0").crlb()) == pytest.approx(0.65)


def test_long_windows_and_large_images_are_confirmed():
    assert value(noise("A*cos(2*pi*1000*t)", "A", "0 < t < 3").fisher()) == pytest.approx(1.5)
    image = noise("exp(I*(u*i + w*j + f))", "u, w, f", "i in 0..255, j in 0..255")
    assert value(image.crlb("u")) == pytest.approx(6 / (256**2 * (256**2 - 1)))
    spot = points(
        "b + exp(-((x - c)^2 + y^2)/s^2)", "c", "-99 < x < 99, -99 < y < 99", "b > 0, s > 0"
    )
    assert value(spot.mean()) == pytest.approx(198**2 * AT["b"] + np.pi * AT["s"] ** 2)


@pytest.mark.parametrize(
    ("model", "inside", "outside"),
    [
        (lambda: noise("A*exp(-a*t)", "A", "t > 0", "a"), {"a": 0.1}, {"a": -0.1}),
        (lambda: noise("A*r^i", "A, r", "i in 0..oo"), {"r": -0.9}, {"r": -1.1}),
        (lambda: noise("A*t^a", "A", "0 < t < 1", "a"), {"a": -0.4}, {"a": -0.6}),
        (lambda: noise("A/(t - c)", "A", "0 < t < 1", "c"), {"c": 1.2}, {"c": 0.8}),
        (lambda: noise("A", "A", "0 < t < T", "k", cov="1 + k*t"), {"k": -0.2}, {"k": -0.3}),
        (lambda: noise("A", "A", IMAGE, "k", cov="1 + k*i*j"), {"k": -0.1}, {"k": -0.12}),
        (lambda: points("a + k*t", "a, k", "0 < t < T"), {"k": -0.2}, {"k": -0.3}),
        (lambda: points("a*(1 + m*cos(t))", "a > 0", "0 < t < 9", "m"), {"m": -0.9}, {"m": 1.1}),
        (lambda: points("a*(1 + m*sin(t))", "a > 0", "0 < t < 3", "m"), {"m": 2}, {"m": -1.1}),
        (lambda: points("a*(1 - t + k*t^2)", "a > 0", "0 < t < T", "k"), {"k": 0.3}, {"k": 0.2}),
        (lambda: points("a*cos(t)", "a > 0", "0 < t < T"), {"T": 1.5}, {"T": 1.6}),
    ],
)
def test_conditions(model, inside, outside):
    information = model().fisher()
    assert np.isfinite(value(information, **inside)).all()
    assert np.isnan(value(information, **outside)).all()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: noise("A*t", "A, b > 0", "0 < t < 1", cov="b"), "b is in cov="),
        (lambda: noise("A*cos(t)", "A", "t > 0"), "infinite"),
        (lambda: noise("A*cos(i)", "A", "i in 0..oo"), "infinite"),
        (lambda: noise("A*cos(t)/t", "A", "t"), "infinite"),
        (lambda: noise("sqrt(abs(t - c))", "c", "t"), "infinite"),
        (lambda: noise("Heaviside(t - c)*exp(c - t)", "c", "t"), "mean jumps"),
        (lambda: noise("Piecewise((1, t > c), (0, True))", "c", "t"), "in steps"),
        (lambda: points("a", "a > 0", "t > 0"), "infinite"),
        (lambda: points("exp(c - t)", "c", "t > c"), "window moves with c"),
        (
            lambda: points(
                "Piecewise((2, (x - c)^2 + y^2 < 1), (1, True))*exp(c*x)",
                "c",
                "-3 < x < 3, -3 < y < 3",
            ),
            "intensity jumps",
        ),
    ],
)
def test_models_that_are_not_regular(model, cause):
    with pytest.raises(sf.NotRegularError, match=cause):
        model().fisher()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: points("-a", "a > 0", "0 < t < 1"), "intensity -a is negative"),
        (lambda: points("a*(t - 1)", "a", "0 < t < 2"), "is negative"),
        (lambda: points("a*cos(t)", "a > 0", "0 < t < 4"), "is negative"),
        (lambda: points("a", "a > 0", "i in 0..N-1"), "need a window"),
        (lambda: points("a", "a > 0", "0 < t < T").fix(T=-1), "T > 0"),
        (lambda: points("a", "a > 0", "0 < t < T").fix(t=1), "is the index"),
        (lambda: noise("a", "a", "0 < t < 2", cov="1 - t"), "at every place"),
        (lambda: noise("a*x[i]*z[j]", "a", IMAGE, "x[i], z[j]"), "one finite range"),
        (lambda: noise("a", "a", "w, x, y, z"), "at most 3"),
        (
            lambda: sf.Model(pdf="a*exp(-a*x)", over="x > 0", params="a > 0", index="t"),
            "continuous",
        ),
    ],
)
def test_faulty_declarations(model, cause):
    with pytest.raises(sf.DeclarationError, match=cause):
        model()


def test_a_bound_needs_enough_values_of_each_index():
    plane = noise("a + b*i + c*j + k*i^2", "a, b, c, k", IMAGE)
    assert {"N >= 3", "M >= 2"} <= set(map(str, plane.crlb().conditions))
    with pytest.raises(sf.SingularInformationError):
        noise("A*b*exp(-t^2)/(2 + sin(t))", "A, b", "t").crlb()


def test_a_sequence_along_one_of_two_indices():
    array = noise("exp(-(t - d[i]*u)^2)", "u", "i in 0..N-1, t", "d[i]")
    assert array.fisher().compile()(d=[1, 2]) == pytest.approx(5 * np.sqrt(np.pi / 2))


def test_changes_targets_and_joined_experiments():
    decay = points("A*exp(-t/s)", "A > 0, s > 0", "t > 0")
    by_count = decay.reparametrize({"A": "b/s"}, "b > 0, s > 0")
    assert_allclose(value(by_count.crlb(), b=50, s=2), np.diag([50, 4 / 50]))
    assert value(decay.fix("s").crlb("A*exp(-t/s)"), A=3, s=2, t=2) == pytest.approx(1.5 / np.e**2)
    both = sf.joint(by_count, noise("s*t", "s > 0", "1 < t < 2"), n=[1, 3])
    assert value(both.crlb("s"), b=50, s=2) == pytest.approx(1 / (12.5 + 7))
    assert value(pickle.loads(pickle.dumps(decay)).crlb("s"), A=4, s=2) == pytest.approx(0.5)


def test_one_bit_in_each_pixel():
    bits = noise("a", "a", IMAGE).grouped([0])
    assert value(bits.fisher(), a=0) == pytest.approx(12 * 2 / np.pi)


def test_scores_divergences_and_moments():
    decay = points("A*exp(-t)", "A > 0", "0 < t < T")
    share = 1 - np.exp(-4)
    assert decay.score().compile()(t=[1, 2, 3], A=2, T=4) == pytest.approx(1.5 - share)
    assert decay.observed_information().compile()(t=[1, 2, 3], A=2, T=4) == pytest.approx(0.75)
    assert value(decay.kl(), A=2, A_2=1) == pytest.approx(share * (2 * np.log(2) - 1))
    assert value(decay.variance(), A=2) == pytest.approx(2 * share)
    assert value(decay.expect("t < 1"), A=2) == pytest.approx(2 - 2 / np.e)
    assert value(noise("A*exp(-t)", "A", "t > 0").kl(), A=3, A_2=1) == pytest.approx(1)
    assert value(noise("A*j", "A", IMAGE).kl(), A=3, A_2=1) == pytest.approx(2 * 4 * 14)
