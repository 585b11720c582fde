"""A short run of the hunt, and proof that its oracle is right and its properties can fail."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import polygamma

from hunt.experiments import trials
from hunt.generator import KINDS, Declaration, Spelling, declaration
from hunt.laws import RANGES
from hunt.oracle import Density
from hunt.properties import examine

SEEDS = [0, 1, 2, 7, 10, 12, 14, 16, 18, 21, 26, 27, 30, 32, 33, 65, 69, 71, 74, 81, 94, 105]
GAMMA = "(x - c)^(a - 1)*exp(c - x)/Gamma(a)"
RATE = Declaration(
    Spelling("sf.Model(pdf='b*exp(-b*x)', over='x > 0', params='b > 0')"),
    Density("b*exp(-b*x)", ("0", "oo"), ("b",)),
    params={"b": RANGES["scale"]},
)
SHIFT = Declaration(
    Spelling(f"sf.Model(pdf='{GAMMA}', over='x > c', params='c', given='a > 0')"),
    Density(GAMMA, ("c", "oo"), ("c",)),
    params={"c": RANGES["real"]},
    given={"a": RANGES["shape"]},
)


def faults(declared, **changes):
    return {kind for kind, _ in examine(replace(declared, **changes)).faults}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_seeded_declaration_has_every_property(seed):
    declared = declaration(seed)
    outcome = examine(declared)
    assert outcome.faults == []
    assert outcome.status == ("answered" if declared.oracle else "rightly refused")


@pytest.mark.parametrize("seed", [*range(200, 212), 308, 697])
def test_a_seeded_experiment_has_every_property(seed):
    outcome = trials.examine(trials.experiment(seed))
    assert (outcome.status, outcome.faults) == ("answered", [])


def test_a_wrong_information_of_an_experiment_is_caught():
    found = trials.experiment(5)
    twice = replace(found.oracle, information=lambda at: 2 * found.oracle.information(at))
    assert {kind for kind, _ in trials.examine(replace(found, oracle=twice)).faults} == {"wrong"}


def test_the_short_run_meets_every_kind():
    assert {declaration(seed).kind for seed in SEEDS} == {kind.__name__ for kind in KINDS}


def test_seeds_give_different_declarations_and_each_always_the_same():
    sources = [declaration(seed).model.source for seed in range(200)]
    assert len(set(sources)) == 200
    assert declaration(7).model.source == sources[7]


def test_the_oracle_has_the_information_of_a_shifted_gamma_law():
    law = Density(GAMMA, ("c", "oo"), ("a", "c"))
    expected = [[polygamma(1, 2.2), 1 / 1.2], [1 / 1.2, 1 / 0.2]]
    np.testing.assert_allclose(law.fisher({"a": 2.2, "c": 0.7}), expected, rtol=1e-8)


@pytest.mark.parametrize("shape", [0.5, 1, 1.8, 2])
def test_the_oracle_sees_where_there_is_no_information(shape):
    with np.errstate(all="ignore"):
        assert np.isinf(SHIFT.oracle.fisher({"a": shape, "c": 0.7})).all()


def test_the_oracle_keeps_its_digits_where_a_tail_cancels():
    law = Density("b*2*(1 - exp(-x))*exp(-x)*(1 - (1 - exp(-x))^2)^(b - 1)", ("0", "oo"), ("b",))
    assert law.fisher({"b": 0.1}) == pytest.approx(100, rel=1e-8)


def test_the_oracle_has_censored_and_truncated_laws():
    law = replace(RATE.oracle, cuts=("0", "1", "oo"), kept=0)
    censored = replace(law, is_censored=True).fisher({"b": 2})
    assert censored == pytest.approx(-math.expm1(-2) / 4, rel=1e-8)
    assert law.mean({"b": 2}) == pytest.approx(1 / 2 - 1 / math.expm1(2), rel=1e-8)


def test_the_oracle_does_not_settle_a_density_whose_mass_it_cannot_find():
    assert np.isnan(replace(RATE.oracle, pdf="exp(-b*x)").fisher({"b": 2})).all()


def test_sound_declarations_have_no_fault():
    assert faults(RATE) == faults(SHIFT) == set()


def test_a_wrong_formula_is_caught():
    model = Spelling("sf.Model(pdf='b^1.001*exp(-b^1.001*x)', over='x > 0', params='b > 0')")
    assert faults(RATE, model=model) == faults(RATE, twin=model) == {"wrong"}


def test_a_spelling_that_does_not_close_is_caught():
    hidden = "b*exp(-b*x)*(tan(b*atan(x)/(1 + b))^2 + 1)*cos(b*atan(x)/(1 + b))^2"
    twin = Spelling(f"sf.Model(pdf='{hidden}', over='x > 0', params='b > 0')")
    assert faults(RATE, twin=twin, kind="respelling") == {"spelling"}


def test_a_condition_that_is_too_strong_is_caught():
    model = Spelling(SHIFT.model.source.replace("a > 0", "a > 3"))
    assert faults(SHIFT, model=model) == {"wrong"}


def test_a_number_where_the_truth_diverges_is_caught():
    model = Spelling("sf.Gaussian(mean='c', cov='a', params='c', given='a > 0')")
    given = {"a": replace(RANGES["shape"], usual=(1.2, 1.8))}
    assert faults(SHIFT, model=model, given=given) == {"wrong"}


def test_an_answer_to_an_invalid_declaration_is_caught():
    assert faults(RATE, oracle=None) == {"wrong"}


def test_a_raw_traceback_is_caught():
    assert faults(RATE, model=Spelling("sf.Model(no_such_keyword=1)")) == {"traceback"}


def test_a_false_refusal_is_counted():
    outcome = examine(replace(RATE, model=Spelling(RATE.model.source.replace("'b*", "'"))))
    assert (outcome.status, outcome.findings[0][0]) == ("refused", "false refusal")
