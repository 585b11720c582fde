"""Fits, draws and simulations of points, of images and of finely sampled signals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symfisher as sf
from symfisher.cli import main

DECAY = {"intensity": "A*exp(-t/s)", "params": "A > 0, s > 0"}
IMAGE = {"cov": "1/4", "index": "i in 0..N-1, j in 0..M-1"}


def assert_efficient(run, bounds):
    """The variance of 400 normal estimates has a relative error of 7%."""
    assert_allclose(run.variance, bounds, rtol=0.25)


def test_points_follow_their_intensity():
    records = sf.PoissonProcess(**DECAY, index="t > 0").sample(400, at={"A": 5, "s": 2}, seed=1)
    counts = list(map(len, records))
    assert_allclose([np.mean(counts), np.var(counts)], 10, rtol=0.2)
    assert stats.kstest(np.concatenate(records), stats.expon(scale=2).cdf).pvalue > 0.01
    assert all((np.diff(record) >= 0).all() for record in records)


def test_an_empty_record_counts():
    rate = sf.PoissonProcess(intensity="a", params="a > 0", index="0 < t < T")
    fit = rate.fit([[0.5, 1], [], [1.5]], "expected", given={"T": 2})
    assert (fit.estimate["a"], fit.se["a"]) == pytest.approx((0.5, np.sqrt(0.5 / 6)))
    with pytest.raises(sf.FitError, match="boundary"):
        rate.fit([], given={"T": 2})
    with pytest.raises(sf.DataError, match="t < T"):
        rate.fit([1, 3], given={"T": 2})


def test_arrivals_on_a_background_attain_their_bound():
    model = sf.PoissonProcess(intensity="b + A*exp(-t)", params="b > 0, A > 0", index="0 < t < 5")
    at = {"A": 300, "b": 40}
    run = model.simulate("mle", at=at, repeats=400)
    assert_efficient(run, model.crlb().compile()(**at).diagonal())


def test_photons_attain_their_bound():
    spot = sf.PoissonProcess(
        intensity="n*exp(-(x - c)^2 - y^2)/pi", params="c, n > 0", index="x, y"
    )
    assert spot.sample(at={"c": 3, "n": 100}, seed=1).shape[1] == 2
    assert_efficient(spot.simulate("mle", at={"c": 3, "n": 100}, repeats=400), [1 / 200, 100])


def test_the_frequency_of_arrivals_is_found():
    model = sf.PoissonProcess(
        intensity="30*(1 + cos(w*t + f)/2)", params="w > 0, f", index="0 < t < 20"
    )
    fit = model.fit(model.sample(at={"w": 5, "f": 1}, seed=1))
    assert fit.estimate["w"] == pytest.approx(5, abs=0.06)


def test_a_trend_that_may_turn_negative():
    """At the maximum each score is 0: the total of t^k/intensity is the integral of t^k."""
    model = sf.PoissonProcess(intensity="a + b*t + c*t^2", params="a, b, c", index="0 < t < 2")
    times = model.sample(at={"a": 100, "b": -30, "c": 10}, seed=1)
    powers = np.vander(times, 3, increasing=True)
    intensity = powers @ list(model.fit(times).estimate.values())
    assert_allclose(powers.T @ (1 / intensity), [2, 2, 8 / 3])
    with pytest.raises(sf.DataError, match="breaks the model"):
        model.sample(at={"a": 1, "b": -3, "c": 2})


def test_an_image_of_a_tone():
    tone = sf.Gaussian(mean="exp(I*(u*i + w*j + f))", params="u, w, f", complex=True, **IMAGE)
    fit = tone.fit(tone.sample(2, at={"u": 1, "w": -2, "f": 0, "N": 32, "M": 24}, seed=1))
    assert_allclose([fit.estimate["u"], fit.estimate["w"]], [1, -2], atol=0.01)
    run = tone.simulate("mle", at={"u": 1, "w": -2, "f": 0, "N": 6, "M": 5}, repeats=400)
    assert_efficient(run, [1.5 / (30 * 35), 1.5 / (30 * 24), 216 / (8 * 30 * 42)])


def test_arrays_and_tables_give_least_squares():
    plane = sf.Gaussian(mean="a*i + b*x[j]", params="a, b", given="x[j]", **IMAGE)
    x = np.array([1.0, 2, 4])
    image = plane.sample(at={"a": 10, "b": 1, "x": x, "N": 2}, seed=1)
    i, j = np.indices(image.shape).reshape(2, -1)
    expected = np.linalg.lstsq(np.c_[i, x[j]], image.ravel(), rcond=None)[0]
    for fit in (
        plane.fit(image, given={"x": x}),
        plane.fit({"y": image.ravel(), "i": i, "x": x[j]}),
    ):
        assert_allclose(list(fit.estimate.values()), expected)
    with pytest.raises(sf.DataError, match="an axis for each of i, j"):
        plane.fit(x, given={"x": x})


def test_a_finely_sampled_pulse_attains_the_bound_of_white_noise():
    pulse = sf.Gaussian(mean="A*exp(-(t - c)^2)", cov="1/100", params="A > 0, c", index="t")
    with pytest.raises(sf.NoClosedFormError, match="Sample it"):
        pulse.sample(at={"A": 2, "c": 0.3})
    sampled = sf.Gaussian(
        mean="A*exp(-(i/10 - c)^2)", cov="10/100", params="A > 0, c", index="i in -50..50"
    )
    run = sampled.simulate("mle", at={"A": 2, "c": 0.3}, repeats=400)
    assert_efficient(run, pulse.crlb().compile()(A=2).diagonal())


@pytest.mark.parametrize(
    "model",
    [
        lambda: sf.Gaussian(mean="a/2^i", cov="1", params="a", index="i in 0..oo"),
        lambda: sf.PoissonProcess(intensity="1 + a*exp(-t)", params="a > 0", index="t > 0"),
    ],
)
def test_endless_data_are_not_drawn(model):
    with pytest.raises(sf.NoClosedFormError, match="nfinitely many"):
        model().sample(at={"a": 1})


def test_points_on_the_command_line(tmp_path, capsys):
    (path := tmp_path / "times.csv").write_text("t\n0.5\n1\n2.5\n4\n")
    declared = ["--intensity", DECAY["intensity"], "--params", DECAY["params"]]
    assert main(["fit", *declared, "--index", "t > 0", str(path)]) == 0
    assert capsys.readouterr().out.splitlines()[4].split()[:3] == ["s", "2", "1"]
    assert main(["crlb", *declared]) != 0
    assert "--index" in capsys.readouterr().err
