"""Experiments by their seeds, some made part of a larger one, and what must hold of each."""

import importlib
import inspect
import keyword
import pickle
import random
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import symfisher as sf

from ..generator import Spelling
from ..properties import CLAIMS, NoAnswer, Outcome, Trial
from .case import Case

KINDS = ("laws", "recorded", "dependent", "indices", "complex", "regressions")
DOSES = np.array([-1.0, -0.3, 0.4, 1.0])


@cache
def generators(kind):
    return importlib.import_module(f"{__package__}.{kind}").GENERATORS


@dataclass(frozen=True)
class Experiment:
    """It has the fields of a declaration that a run of the hunt reads."""

    seed: int
    kind: str
    model: Spelling
    oracle: Case


def experiment(seed):
    rng = random.Random(f"experiment {seed}")
    kind = KINDS[seed % len(KINDS)]
    case = rng.choice(generators(kind))(rng)
    for compose in rng.choice(
        [[], [], [by_row], [calibrated], [by_row, calibrated], [calibrated, by_row]]
    ):
        case = compose(rng, case)
    return Experiment(seed, kind, Spelling(case.code), case)


def _scalar(rng, case):
    """One scalar parameter, and its row in the information."""
    names = [name for name in case.params if np.ndim(case.at[name]) == 0]
    if not names:
        return None, None
    name = rng.choice(names)
    return name, sum(np.size(case.at[p]) for p in case.params[: case.params.index(name)])


def by_row(rng, case):
    """A parameter that differs a little by row, and so stays within its limits."""
    name, row = _scalar(rng, case)
    if name is None or not case.at[name] or ".regression(" in case.code:
        return case
    usual = float(case.at[name])
    predictor = {name: f"({usual!r})*exp(slope*doses/100)"}
    code = f'{case.code}.regression({predictor}, "slope", given="doses in R(rows)")'

    def information(v):
        total = 0
        for dose in v["doses"]:
            value = usual * np.exp(v["slope"] * dose / 100)
            own = {key: x for key, x in v.items() if key in case.at} | {name: value}
            one = np.atleast_2d(case.information(own))
            order = [*np.delete(np.arange(len(one)), row), row]
            moves = np.r_[np.ones(len(one) - 1), value * dose / 100]
            total += one[np.ix_(order, order)] * np.outer(moves, moves)
        return total

    at = {key: x for key, x in case.at.items() if key != name} | {"slope": 2.0, "doses": DOSES}
    params = (*(p for p in case.params if p != name), "slope")
    return replace(case, code=code, params=params, at=at, information=information)


def calibrated(rng, case):
    name, row = _scalar(rng, case)
    if name is None:
        return case
    code = f'sf.joint({case.code}, sf.Gaussian(mean="{name}", cov=2, params="{name}"), n=[1, 6])'

    def information(v):
        found = np.atleast_2d(case.information(v)).astype(float)
        found[row, row] += 3
        return found

    return replace(case, code=code, information=information)


class ExperimentTrial(Trial):
    def __init__(self, declared, seconds, show):
        self.declared, self.seconds, self.show = declared, seconds, show or (lambda line: None)
        self.outcome, self.names = Outcome(), {"sf": sf, "np": np, "pickle": pickle}
        self.case, self.rng = declared.oracle, random.Random(f"trial {declared.seed}")

    def moved(self):
        """Half the room that a case allows, since a regression takes some."""
        return {
            name: x * self.rng.uniform(0.95, 1.05) if isinstance(x, float) else x
            for name, x in self.case.at.items()
        }

    def compare(self, function, point, truth, tolerance):
        self.names["at"] = {name + "_" * keyword.iskeyword(name): x for name, x in point.items()}
        found = np.reshape(self.run(f"{function}(**at)"), truth.shape)
        scales = np.sqrt(np.outer(truth.diagonal(), truth.diagonal()))
        self.outcome.counts["comparisons"] += 1
        if not np.isfinite(truth).all():
            self.note("unsettled", f"{function} at {point}")
        elif not (abs(found - truth) <= tolerance * scales + 1e-13 * scales.max()).all():
            self.note("wrong", f"{function} at {point} is {found}, and not {truth}")


def has_its_information(trial):
    for point in (trial.case.at, trial.moved()):
        truth = np.atleast_2d(trial.case.information(point))
        trial.compare("info_at", point, truth, trial.case.tolerance)


def has_its_bound(trial):
    truth = np.atleast_2d(trial.case.information(trial.case.at))
    sizes = np.sqrt(truth.diagonal())
    if sizes.all() and (condition := np.linalg.cond(truth / np.outer(sizes, sizes))) < 1e4:
        try:
            trial.derive("model.crlb(n=2)", "bound")
        except NoAnswer as failure:
            if isinstance(failure.refusal, sf.SingularInformationError):
                trial.note("false refusal", repr(failure.refusal))
            raise
        inverse = np.linalg.inv(truth) / 2
        trial.compare("bound_at", trial.case.at, inverse, trial.case.tolerance * condition)


def is_handed_over(trial):
    trial.run("(str(sf.report(info)), str(model), info.conditions, pickle.dumps((model, info)))")
    if trial.names["info"].is_closed_form:
        exec(trial.run('info.code("python", "exported")'), scope := {})
        trial.names["exported"], at = scope["exported"], trial.case.at
        taken = inspect.signature(scope["exported"]).parameters
        point = {name: x for name, x in at.items() if {name, f"{name}_"} & set(taken)}
        truth = np.atleast_2d(trial.case.information(at))
        trial.compare("exported", point, truth, trial.case.tolerance)


PROPERTIES = (has_its_information, has_its_bound, is_handed_over)


def examine(declared, seconds=None, show=None):
    """Test one experiment, as `properties.examine` does a declaration."""
    trial = ExperimentTrial(declared, seconds, show)
    try:
        trial.run(declared.model.source, "model")
        trial.derive("model.fisher()", "info")
    except NoAnswer as failure:
        if failure.refusal:
            is_claim = any(words in repr(failure.refusal) for words in CLAIMS)
            trial.note("false refusal" if is_claim else "refusal", repr(failure.refusal))
            trial.outcome.status = "refused"
        return trial.outcome
    trial.outcome.status = "answered"
    trial.test(PROPERTIES)
    return trial.outcome
