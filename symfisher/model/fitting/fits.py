"""Fits by maximum likelihood or by adjusted scores, and random samples."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from symfisher.errors import ArgumentError, FitError
from symfisher.fit import design
from symfisher.fit.adjusted.root import Place, RootSearch
from symfisher.fit.arrays import Array
from symfisher.fit.data import as_array
from symfisher.fit.draws.base import generator, whole_number
from symfisher.fit.estimate import Fit
from symfisher.fit.search.climbing import whitening
from symfisher.model.fitting.records import Sample, draws_of, lone, records_of, undefined_by_events
from symfisher.model.sources.base import Source

_NOT_REGULAR = (
    "The model is not regular at this estimate: its information is infinite, or its density has a "
    "jump that a parameter moves. So there are no standard errors and no Wald intervals."
)


@np.errstate(all="ignore")
def fit(
    source: Source,
    data: Any,
    information: str | None = None,
    weights: Any = None,
    event: Any = None,
    given: Any = None,
    start: Any = None,
    adjust: Any = None,
) -> Fit:
    if information is None:
        information = "observed" if adjust is None else "expected"
    if not isinstance(information, str) or information not in ("observed", "expected"):
        raise ArgumentError(f'information is "observed" or "expected", not {information!r}.')
    source.require_parameters()
    found = Sample(source, records_of(source, data, given, weights, event))
    (law, rows), censored = found.whole, found.censored
    if found.is_plain:
        design.require_informative(law, rows)
    adjustment = found.adjustment(adjust)
    if information == "expected" and any(
        record.source is None and not part.rows.observed.all()
        for record in found.records
        for part in record.parts
    ):
        raise FitError(
            undefined_by_events("the expected information", "Use the observed information.")
        )
    guesses = design.guesses_in(start, law, rows, found.parameters)
    if adjustment:
        place, notes = RootSearch(found.search(), adjustment).root(guesses)
        own = place.root if information == "expected" else _observed(place)
        return Fit(
            place.value, found.size, 0, information, adjust, notes, place.point, own, found.targets
        )
    point, value, root, notes = found.search().maximum(guesses)
    if not found.is_regular(point):
        if root is None:
            raise FitError(f"The search ends at a corner of the likelihood. {_NOT_REGULAR}")
        root, notes = root * np.nan, (*notes, _NOT_REGULAR)
    elif information == "expected":
        root = design.root_of_inverse(found.information(point))
    elif root is None:
        remedy = "Fix the parameter that sets it." if censored else 'Pass information="expected".'
        raise FitError(
            "The maximum is at a corner of the likelihood, where there is no Hessian and so no "
            f"observed information. {remedy}"
        )
    return Fit(value, found.size, censored, information, None, notes, point, root, found.targets)


def _observed(place: Place) -> Array:
    """A root of the inverse of the observed information."""
    if not np.linalg.eigvalsh(-place.hessian)[0] > 1e-10:
        raise FitError(
            "The observed information is not positive definite at the adjusted estimate, which is "
            'no maximum of the likelihood. Pass information="expected".'
        )
    return place.root @ whitening(place.hessian)


@np.errstate(all="ignore")
def sample(source: Source, size: Any, at: Any, seed: Any) -> Any:
    counts = np.atleast_1d(as_array(size, "size")).tolist()
    shape = tuple(whole_number(count, "size", 0) for count in counts)
    *outer, n = shape or (1,)
    found = draws_of(source, at)(n, math.prod(outer), generator(seed))
    if not outer:
        return found[0] if shape else lone(source, found[0])
    if not isinstance(found, np.ndarray):
        raise ArgumentError("The data of this model are no single array, so size is one number.")
    return found.reshape(*outer, *found.shape[1:])
