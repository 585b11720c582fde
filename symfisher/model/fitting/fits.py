"""Maximum likelihood fits, and random samples."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from symfisher.errors import ArgumentError, FitError, NoClosedFormError
from symfisher.fit import design
from symfisher.fit.arrays import Array
from symfisher.fit.data import as_array
from symfisher.fit.draws.base import generator, require_room, whole_number
from symfisher.fit.estimate import Fit
from symfisher.model.fitting.base import RowLaw
from symfisher.model.fitting.family import FamilyRow, with_implicit_mean
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.sources.base import HasDensity, HasScore, Source
from symfisher.model.sources.matrix.base import MatrixSource
from symfisher.model.sources.matrix.cumulant import MatrixCumulant
from symfisher.model.sources.scalar.cumulant import ImplicitMean
from symfisher.model.sources.scalar.law import ScalarLaw

_NOT_REGULAR = (
    "The model is not regular at this estimate: its information is infinite, or its density has a "
    "jump that a parameter moves. So there are no standard errors and no Wald intervals."
)
_NO_MATRIX_DENSITY = (
    "needs the whole density, which this model lacks. In vectors or matrices, pdf= and logpdf= "
    "take only normal, gamma, Dirichlet, multinomial, central and inverse Wishart laws. Draw any "
    "other from those: a noncentral Wishart matrix is Y @ Y.T, where the 2p columns of Y are "
    "Gaussian with covariance sigma/2, and their means M have M @ M.T = sigma @ a @ sigma."
)


def row_law(source: Source, method: str, needs_density: bool = False) -> RowLaw:
    """By the density if there is one, and otherwise by the log-likelihood."""
    if not needs_density and source.has(ImplicitMean):
        return FamilyRow.of(with_implicit_mean(source.ability(ImplicitMean, method)))
    is_of_matrices = any(isinstance(x, MatrixSource) for x in source.abilities(HasScore))
    if needs_density and is_of_matrices and not source.has(HasDensity):
        raise NoClosedFormError(f"{method}() {_NO_MATRIX_DENSITY}")
    try:
        found: object = source.ability(HasDensity, method)
    except NoClosedFormError:
        if needs_density:
            raise
        found = source.ability(HasScore, method)
    if isinstance(found, MatrixCumulant):  # without a density, its statistic is what is observed
        found = MatrixCumulant(replace(found.state, observation=None))
    if isinstance(found, MatrixSource):
        return FamilyRow.of(found.with_kernel(found.scope))
    return ScalarRow.of(source.ability(ScalarLaw, method))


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
    one = row_law(source, "fit")
    rows = design.observed_data(one.law, data, given, weights, event)
    censored = float(rows.weights @ ~rows.observed)
    if censored and information == "expected":
        raise FitError(
            "These data do not define the expected information: it depends on when the "
            "observed rows would have been censored. Use the observed information. If every "
            'row has a known limit c, fit model.censored(upper="c") without event=.'
        )
    search, parameters = one.search(rows), one.parameters(rows)
    point, value, root, notes = search.maximum(design.guesses_in(start, one.law, rows, parameters))
    fitted = replace(rows, columns=rows.columns | parameters.values(point))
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
    size = float(rows.weights.sum())
    return Fit(value, size, censored, information, notes, point, root, one.targets(rows))


@np.errstate(all="ignore")
def sample(source: Source, size: Any, at: Any, seed: Any) -> Array:
    counts = np.atleast_1d(as_array(size, "size")).tolist()
    shape = tuple(whole_number(count, "size", 0) for count in counts)
    one = row_law(source, "sample", needs_density=True)
    sampler = one.sampler(plan := design.planned_data(one.law, at))
    require_room(math.prod(shape) * sampler.entries, "size")
    draws = sampler.draw(math.prod(shape), generator(seed))
    return sampler.for_user(draws, (*shape, len(plan)) if plan.varying else shape)[()]
