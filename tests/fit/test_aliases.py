"""On an even grid of times, a fit gives the lowest of the equally likely frequencies."""

import numpy as np
import pytest

import symfisher as sf
from symfisher.fit.search.maximum import Search

TURN = 2 * np.pi
TIMES = np.arange(40.0)
NOISE = 0.02 * np.random.default_rng(1).normal(size=40)


def fitted(mean, params, times, start=None):
    """To a cosine of angular frequency 1."""
    model = sf.Gaussian(mean=mean, cov="1/2500", params=params, given="t")
    return model.fit({"t": times, "y": np.cos(times + 0.5) + NOISE}, start=start)


@pytest.mark.parametrize(
    ("mean", "params", "times", "alias", "lowest"),
    [
        ("A*cos(2*pi*f*t + p)", "A > 0, f > 0, p", TIMES, {"f": 1 - 1 / TURN}, 1 / TURN),
        ("A*cos(2*pi*f*t + p)", "A > 0, f > 9, p", TIMES, {"f": 12 + 1 / TURN}, 9 + 1 / TURN),
        ("A*sin(2*pi*t/P + p)", "A > 0, P > 0, p", TIMES, {"P": TURN / (TURN + 1)}, TURN),
        ("a*sin(w*t) + b*cos(w*t)", "a, b, w", TIMES + 0.3, {"w": TURN - 1}, 1),
        (
            "cos(w*(t - u))",
            "w > 0, u",
            np.delete(np.arange(60), np.s_[::3]) / 2,
            {"w": 2 * TURN + 1},
            1,
        ),
        ("1 - 2*sin(w*t + p)^2", "w > 0, p", TIMES, {"w": np.pi - 0.5}, 0.5),
    ],
)
def test_a_search_that_ends_at_an_alias(mean, params, times, alias, lowest, monkeypatch):
    started = Search._started
    place = [name.split()[0] for name in params.split(", ")].index(*alias)
    steered = dict.fromkeys([place], *alias.values())
    monkeypatch.setattr(Search, "_started", lambda self, part, _: started(self, part, steered))
    fit = fitted(mean, params, times)
    assert fit.estimate[next(iter(alias))] == pytest.approx(lowest, rel=2e-3)
    assert "aliases" in fit.notes[-1]
    assert fit.notes[-1].endswith("This is the lowest frequency.")


def test_a_start_value_chooses_its_alias():
    fit = fitted("cos(w*t + p)", "w > 0, p", TIMES, {"w": TURN + 1})
    assert fit.estimate["w"] == pytest.approx(TURN + 1, rel=1e-3)
    assert "aliases such as w = 1.00" in fit.notes[-1].replace("0.99", "1.00")


@pytest.mark.parametrize(("params", "times"), [("0 < w < pi, p", TIMES), ("w > 0, p", TIMES**1.1)])
def test_no_note_where_there_is_no_alias(params, times):
    fit = fitted("cos(w*t + p)", params, times)
    assert (fit.estimate["w"], fit.notes) == (pytest.approx(1, rel=2e-3), ())


def ringing(frequency, times=TIMES / 30, noise=0.05, start=None):
    """Thirty frames a second, whose times are recorded to a millisecond."""
    model = sf.Gaussian(
        mean="o + A*exp(-t/D)*cos(2*pi*f*t + p)",
        cov="s^2",
        params="o, A > 0, D > 0, f > 0, p, s > 0",
        given="t",
    )
    signal = 0.4 * np.exp(-TIMES / 25) * np.cos(TURN * frequency * times + 1)
    y = signal + noise * np.random.RandomState(0).randn(40)
    return model.fit({"t": times.round(3), "y": y}, start=start)


@pytest.mark.parametrize(
    ("frequency", "options", "expected", "ending"),
    [
        (5, {}, 5, "the lowest frequency."),
        (13, {}, 13, "the lowest frequency."),
        (5, {"start": {"f": 5}}, 5, "near your start."),
        (5, {"start": {"f": 34}}, 35, "near your start."),
        (25, {"times": np.round(TIMES / 30, 3), "noise": 0.002}, 25, "clearly less likely."),
    ],
)
def test_times_that_are_even_up_to_rounding(frequency, options, expected, ending):
    fit = ringing(frequency, **options)
    assert fit.estimate["f"] == pytest.approx(expected, abs=0.1)
    assert fit.notes[-1].endswith(ending)


@pytest.mark.parametrize(
    ("mean", "signal"),
    [
        ("A*sin(w*t)^2 + c", np.sin(1.1 * TIMES) ** 2),
        ("A*sin(w*t)*cos(w*t) + c", np.sin(2.2 * TIMES)),
    ],
)
def test_a_wave_whose_peak_is_at_twice_its_frequency(mean, signal):
    model = sf.Gaussian(mean=mean, cov="1/2500", params="A, w > 0, c", given="t")
    fit = model.fit({"t": TIMES, "y": signal + NOISE})
    assert fit.estimate["w"] == pytest.approx(1.1, rel=1e-3)
    assert "aliases such as w = 2.04" in fit.notes[-1]
