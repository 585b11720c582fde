"""The corrections beside the simulated samples that make_simulations.py recorded.

Each figure may be off by four standard errors, and by a share of the leading term that falls as
1/n, which allows for the next one.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.make_simulations import CASES, DESIGN, SIZES, model_of

RECORD = json.loads((Path(__file__).parents[1] / "reference" / "simulations.json").read_text())

pytestmark = pytest.mark.parametrize("name", CASES)
model_of = cache(model_of)


def runs(name, *keys):
    for size in SIZES:
        found = RECORD[name][str(size)]
        for key in keys:
            found = found[key]
        yield size, np.array(found["value"]), np.array(found["se"])


def at_the_truth(name, formula):
    model, rows, at = model_of(name)
    return np.ravel(formula(model).compile()(**at(np.array([CASES[name][2]], float)))) * rows


def test_the_bias_of_the_maximum_is_that_of_cox_and_snell(name):
    term = at_the_truth(name, lambda model: model.mle_bias(n=1))
    for n, bias, se in runs(name, "bias", "mle"):
        assert np.all(abs(bias - term / n) < 4 * se + 4 * abs(term) / n**2)
        assert np.any(abs(bias) > 20 * se)


@pytest.mark.parametrize("estimator", ["corrected", "mean"])
def test_the_bias_in_one_over_n_is_removed(name, estimator):
    both = zip(runs(name, "bias", "mle"), runs(name, "bias", estimator), strict=True)
    for (n, before, _), (_, after, se) in both:
        assert np.all(abs(after) < 4 * se + 12 * abs(before) / n)


def test_the_median_adjusted_estimate_is_as_often_below_as_above(name):
    both = zip(runs(name, "share below", "mle"), runs(name, "share below", "median"), strict=True)
    for (n, before, _), (_, after, se) in both:
        assert np.all(abs(after - 0.5) < 4 * se + abs(before - 0.5) / n)
        assert np.any(abs(before - 0.5) > 20 * se)


def test_bartletts_factor_gives_the_mean_of_the_likelihood_ratio(name):
    model, tested = model_of(name)[0], CASES[name][3]
    names = ["b[0]", "b[1]"] if len(model.params) == 1 else list(map(str, model.params))
    (b,) = at_the_truth(name, lambda model: model.bartlett(*(names[k] for k in tested)))
    for n, mean, se in runs(name, "likelihood ratio"):
        excess, error = mean / len(tested) - 1, se / len(tested)
        assert abs(excess - b / n) < 4 * error + 2 * abs(b) / n**2
        assert excess > 4 * error or n > SIZES[0]


@pytest.mark.parametrize("kind", ["mean", "median"])
def test_fit_finds_the_roots_that_were_simulated(name, kind):
    (model, rows, _), sample = model_of(name), RECORD[name]["one sample"]
    x, given = (
        (np.reshape(sample["x"], (-1, rows)), {"X": DESIGN}) if rows > 1 else (sample["x"], {})
    )
    estimate = model.fit(x, given=given, adjust=kind).estimate
    assert_allclose(np.hstack(list(estimate.values())), sample[kind], atol=2e-6)
