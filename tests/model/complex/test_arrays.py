"""Gaussian vectors with Hermitian covariances, against published bounds and plain NumPy."""

import pickle
import random

import numpy as np
import pytest
import sympy as sp
from hunt.experiments.complex import GENERATORS, information_of
from numpy.testing import assert_allclose
from scipy import stats

import symfisher as sf

LINE = {"a": "vector(exp(I*w*j), (j, 0, M - 1))", "b": "vector(exp(I*u*j), (j, 0, M - 1))"}
ONE = "P*a*a.H + v*identity(M)"


def array(cov=ONE, params="w, P > 0, v > 0", where=LINE, **more):
    return sf.Gaussian(cov=cov, params=params, where=where, complex=True, **more)


def closed(formula, **at):
    assert formula.is_closed_form
    assert formula.quick_check.ok
    return formula.compile()(**at)


def one_source(positions, power, noise):
    """The stochastic bound for sensors anywhere on a line."""
    size, ratio = len(positions), power / noise
    return (1 + 1 / (size * ratio)) / (2 * size * ratio * np.var(positions))


@pytest.fixture(scope="module")
def line():
    return array()


@pytest.fixture(scope="module")
def pair():
    cov = "P*a*a.H + Q*b*b.H + r*a*b.H + conj(r)*b*a.H + v*identity(M)"
    return array(cov, "w, u, P > 0, Q > 0, r in C, v > 0")


def test_the_stochastic_bound(line):
    bound = line.crlb("w", n="T")
    assert not bound.where
    assert "M >= 2" in map(str, bound.conditions)
    assert closed(bound, P=2, v=3, M=8, T=10) == pytest.approx(one_source(range(8), 2, 3) / 10)
    assert pickle.loads(pickle.dumps(bound)).verify().ok


@pytest.mark.parametrize("size", [2, 5, 64, 10_000])
def test_a_number_of_sensors(line, size):
    found = closed(line.fix(M=size).crlb("w"), P=2, v=3)
    assert found == pytest.approx(one_source(range(size), 2, 3))


def test_the_deterministic_bound_for_an_angle():
    model = array("v*identity(M)", "w, c in C, v > 0", mean="c*a")
    bound = model.reparametrize({"w": "pi*sin(theta)"}, "-pi/2 < theta < pi/2").crlb("theta")
    want = 6 * 3 / (5 * 8 * 63 * (np.pi * np.cos(0.4)) ** 2)
    assert closed(bound, theta=0.4, c=1 + 2j, v=3, M=8) == pytest.approx(want)
    assert closed(model.entropy(), v=3, M=8) == pytest.approx(8 * np.log(3 * np.pi * np.e))


@pytest.mark.parametrize("positions", [[0, 1, 4, 6], np.sqrt(np.arange(40))])
def test_sensors_anywhere(positions):
    model = array(where={"a": "exp(I*w*d)"}, given="d in R(M)")
    want = pytest.approx(one_source(positions, 2, 3))
    assert closed(model.crlb("w"), P=2, v=3, d=positions) == want
    assert closed(model.fix(d=positions).crlb("w"), P=2, v=3) == want


def test_a_written_steering_vector():
    model = array("P*a*a.H + v*identity(4)", where={"a": "exp(I*w*[0, 1, 4, 6])"})
    assert closed(model.crlb("w"), P=2, v=3) == pytest.approx(one_source([0, 1, 4, 6], 2, 3))


def test_a_grid_of_sensors():
    where = {"a": "kron(vector(exp(I*w*j), (j, 0, M - 1)), vector(exp(I*u*j), (j, 0, K - 1)))"}
    grid = array("P*a*a.H + v*identity(M*K)", "w, u, P > 0, v > 0", where)
    want = pytest.approx(one_source(np.repeat(range(8), 4), 2, 3))
    assert closed(grid.crlb("w"), P=2, v=3, M=8, K=4) == want
    assert closed(grid.fix(M=8, K=4).crlb("w"), P=2, v=3) == want


def test_two_correlated_sources(pair):
    """The formula of Stoica and Nehorai, which projects the slopes off the steering vectors."""
    places, powers = np.arange(6)[:, None], np.array([[1, 0.3 + 0.4j], [0.3 - 0.4j, 2]])
    steering = np.exp(1j * places * [0.3, 0.8])
    slopes, cov = 1j * places * steering, steering @ powers @ steering.conj().T + np.eye(6) / 2
    rest = slopes.conj().T @ (np.eye(6) - steering @ np.linalg.pinv(steering)) @ slopes
    gains = powers @ steering.conj().T @ np.linalg.solve(cov, steering) @ powers
    found = closed(pair.crlb(["w", "u"]), w=0.3, u=0.8, P=1, Q=2, r=0.3 + 0.4j, v=0.5, M=6)
    assert_allclose(found, np.linalg.inv((rest * gains.T).real) / 4)


def test_a_long_chain_of_names_is_never_written_out(pair):
    bound, at = pair.crlb("w"), {"w": 0.25, "u": 1, "P": 1, "Q": 2, "r": 0.5j, "v": 1, "M": 6}
    assert float(bound.subs(**at)) == pytest.approx(bound.compile()(**at))
    assert len({bound, bound}) == 1
    with pytest.raises(sf.NoClosedFormError, match="too large"):
        sp.sympify(bound)


def test_a_complex_correlation():
    model = array("[[s, r], [conj(r), t]]", "s > 0, t > 0, r in C", None)
    at = {"s": 2, "t": 3, "r": 1 + 0.5j}
    assert np.trace(closed(model.crlb("r"), **at)) == pytest.approx(6)  # E|y1 conj(y2) - r|²
    assert np.isnan(model.crlb("s").compile()(s=1, t=1, r=1 + 0.5j))


def test_coloured_noise_stays_in_traces():
    def moments(x):
        a, places = np.exp(1j * x["w"] * np.arange(5)), np.arange(5)
        return 0 * a, x["P"] * np.outer(a, a.conj()) + x["q"] ** abs(places - places[:, None])

    at = {"w": 0.7, "P": 2, "q": 0.4}
    model = array("P*a*a.H + ar1(M, q)", "w, P > 0, -1 < q < 1")
    assert_allclose(closed(model.fisher(), M=5, **at), information_of(moments, at)(at), rtol=1e-6)


def test_real_vectors():
    trend = sf.Gaussian(mean="vector(a + b*j, (j, 1, N))", cov="v", params="a, b, v > 0")
    assert closed(trend.crlb("b"), v=2, N=5) == pytest.approx(0.2)
    root = sf.Gaussian(mean="vector(sqrt(w - j), (j, 0, N - 1))", cov=1, params="w").fisher()
    assert_allclose(root.compile()(w=[1.5, 4], N=3), [np.nan, (1 / 4 + 1 / 3 + 1 / 2) / 4])
    pulse = sf.Gaussian(mean="vector(sinc(w*j), (j, 0, N - 1))", cov=1, params="w")
    assert closed(pulse.fisher(), w=np.pi, N=3) == pytest.approx(2 / np.pi**2)


@pytest.mark.parametrize("generator", GENERATORS)
def test_generated_models(generator):
    case = generator(random.Random(3))
    found = closed(eval(case.code).fisher(), **case.at)
    assert_allclose(found, case.information(case.at), rtol=1e-5, atol=1e-6)


def test_it_is_shown_as_it_was_typed(line):
    assert "i < M).H" in repr(line)
    assert r"^{\mathsf{H}}" in sf.report(line)


@pytest.mark.parametrize(
    ("cov", "params", "words"),
    [
        ("P*a*a.T + v*identity(M)", "w, P > 0, v > 0", "not Hermitian"),
        ("[[v, I], [I, v]]", "v > 1", "not Hermitian"),
        ("P*a*a.H", "w, P > 0", "never positive definite"),
        ("P*a*a.H - v*identity(M)", "w, P > 0, v > 0", "never positive definite"),
        ("v*identity(M) - 2*v*a*a.H", "w, v > 0", "never positive definite"),
        ("v*[[1, 2*I], [-2*I, 1]]", "v > 0", "never positive definite"),
        ("v + I", "v > 0", "must be real"),
        ("A + I*B", "A in PD(d), B in R(d, d)", "scalars as the parameters"),
        (ONE, "w, P > 0, v > 0, z", "depends on z"),
    ],
)
def test_faulty_covariances(cov, params, words):
    with pytest.raises(sf.SymfisherError, match=words):
        array(cov, params, LINE if "a*a" in cov else None)


def test_what_is_not_identified(line):
    with pytest.raises(sf.SingularInformationError, match=r"Only P\*Q is identified"):
        array("Q*" + ONE, "w, P > 0, Q > 0, v > 0").crlb()
    with pytest.raises(sf.SingularInformationError):
        line.fix(M=1).crlb("w")
    with pytest.raises(sf.NoClosedFormError, match="needs a real covariance"):
        line.entropy()


def test_a_fit_has_the_likelihood_and_its_curvature():
    model = array(params="w, c in C, P > 0, v > 0", mean="c*a")
    data = model.sample(40, at={"w": -2.5, "c": 1 - 1j, "P": 2, "v": 1, "M": 6}, seed=0)
    fit = model.fit(data)

    def log_likelihood(w, x, y, power, noise):
        a = np.exp(1j * w * np.arange(6))
        mean, cov = (x + 1j * y) * a, power * np.outer(a, a.conj()) + noise * np.eye(6)
        real = np.block([[cov.real, -cov.imag], [cov.imag, cov.real]]) / 2
        law = stats.multivariate_normal(np.r_[mean.real, mean.imag], real)
        return law.logpdf(np.c_[data.real, data.imag]).sum()

    top, steps = np.array(list(fit.estimate.values())), 1e-4 * np.eye(5)
    signs = [(s, t) for s in (1, -1) for t in (1, -1)]
    hessian = [
        [sum(s * t * log_likelihood(*top + s * g + t * h) for s, t in signs) / 4e-8 for g in steps]
        for h in steps
    ]
    assert fit.estimate["w"] == pytest.approx(-2.5, abs=0.05)
    assert fit.loglik == pytest.approx(log_likelihood(*top))
    assert_allclose(list(fit.se.values()), np.sqrt(-np.linalg.inv(hessian).diagonal()), rtol=1e-3)


def test_a_fit_finds_the_main_beam_of_a_sparse_array():
    where = {"a": "exp(I*w*[0, 1, 4, 9, 15, 22, 32, 34])"}
    model = array("v", "w, c in C, v > 0", where, mean="c*a")
    data = model.sample(5, at={"w": 2, "c": 1j, "v": 1}, seed=0)
    assert model.fit(data).estimate["w"] == pytest.approx(2, abs=0.03)


def test_a_simulation_attains_the_bound(line):
    run = line.simulate("mle", at={"w": 2.3, "P": 2, "v": 1, "M": 8}, n=50, repeats=150)
    assert run.bound[0] == pytest.approx(one_source(range(8), 2, 1) / 50)
    assert_allclose(run.variance, run.bound, rtol=0.3)


def test_a_size_that_is_typed_as_a_number_keeps_the_formula():
    steering, cov = {"a": "vector(exp(I*w*j), (j, 0, 63))"}, "P*a*a.H + identity(64)"
    line = sf.Gaussian(cov=cov, where=steering, complex=True, params="w", given="P > 0")
    assert line.fisher().compile()(P=2) == pytest.approx(4 * 64**2 * (64**2 - 1) / 6 / 129)


def test_a_short_tone_in_structured_noise():
    tone = sf.Gaussian(mean="vector(cos(w*j), (j, 0, M - 1))", cov="ar1(M, 1/3)", params="w")
    j = np.arange(9)
    slope, cov = j * np.sin(0.7 * j), 3.0 ** -abs(j - j[:, None])
    assert tone.fix(M=9).fisher().compile()(w=0.7) == pytest.approx(
        slope @ np.linalg.solve(cov, slope)
    )
