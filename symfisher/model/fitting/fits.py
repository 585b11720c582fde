"""Maximum likelihood fits, and random samples."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from symfisher.errors import ArgumentError, FitError
from symfisher.fit import design, problem
from symfisher.fit.data import as_array
from symfisher.fit.draws.sampler import Sampler, generator, require_room, whole_number
from symfisher.fit.estimate import Fit
from symfisher.model.fitting.one_row import OneRow
from symfisher.model.fitting.survival import survival
from symfisher.model.sources.base import Source

_NOT_REGULAR = (
    "The model is not regular at this estimate: its information is infinite, or its density has a "
    "jump that a parameter moves. So there are no standard errors and no Wald intervals."
)


@np.errstate(all="ignore")
def fit(
    source: Source,
    data: Any,
    information: str = "observed",
    weights: Any = None,
    event: Any = None,
    given: Any = None,
    start: Any = None,
) -> Fit:
    if not isinstance(information, str) or information not in ("observed", "expected"):
        raise ArgumentError(f'information is "observed" or "expected", not {information!r}.')
    one = OneRow.of(source)
    law = one.law
    rows = design.observed_data(law, data, given, weights, event)
    censored = float(rows.weights @ ~rows.observed)
    if censored and information == "expected":
        raise FitError(
            "These data do not define the expected information: it depends on when the "
            "observed rows would have been censored. Use the observed information. If every "
            'row has a known limit c, fit model.censored(upper="c") without event=.'
        )
    search = problem.search_for(law, one.log_likelihood, rows, partial(survival, law))
    (point, value, root), notes = search.maximum(problem.guesses_in(start, law, rows))
    fitted = replace(rows, columns=rows.columns | dict(zip(law.params, point, strict=True)))
    if not one.is_regular(fitted):
        if root is None:
            raise FitError(f"The search ends at a corner of the likelihood. {_NOT_REGULAR}")
        root, notes = root * np.nan, (*notes, _NOT_REGULAR)
    elif information == "expected":
        root = one.expected_root(fitted)
    elif root is None:
        remedy = "Fix the parameter that sets it." if censored else 'Pass information="expected".'
        raise FitError(
            "The maximum is at a corner of the likelihood, where there is no Hessian and so no "
            f"observed information. {remedy}"
        )
    estimate = dict(zip((param.name for param in law.params), point.tolist(), strict=True))
    size = float(rows.weights.sum())
    return Fit(estimate, value, size, censored, information, notes, root, one.targets(rows))


@np.errstate(all="ignore")
def sample(source: Source, size: Any, at: Any, seed: Any) -> Any:
    counts = np.atleast_1d(as_array(size, "size")).tolist()
    shape = tuple(whole_number(count, "size", 0) for count in counts)
    one = OneRow.of(source, "sample")
    plan = design.planned_data(one.law, at)
    require_room(math.prod(shape) * len(plan), "size")
    draws = Sampler(one.law, one.log_likelihood, plan).draw(shape, generator(seed))
    draws = draws.astype(np.int64) if one.law.support.variables[0].integer else draws
    return draws if plan.varying else draws[..., 0][()]
