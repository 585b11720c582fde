"""Reading the arguments of `simulate`: what is applied to each sample, and what it is held to."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.declare import names
from symfisher.errors import ArgumentError, FitError, NoClosedFormError, NotRegularError
from symfisher.evaluate.arguments import with_values
from symfisher.fit import design
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import Rows, as_array, named, only
from symfisher.fit.draws.base import Generator, generator, require_room, whole_number
from symfisher.fit.parameters import Parameters, entry_names, shape_for_user, shape_of
from symfisher.fit.simulation import (
    Study,
    Truth,
    batch_sizes,
    estimate_near,
    maximum_likelihood,
    of_rows,
    samples_in,
)
from symfisher.model.estimators import finding
from symfisher.model.estimators.estimator import Estimator
from symfisher.model.estimators.sample_means import OfSampleMeans
from symfisher.model.fitting.base import HasRecords, Part, Record, RowLaw
from symfisher.model.fitting.records import Sample, draws_of, lone, records_of, row_law
from symfisher.model.fitting.scalar import ScalarRow
from symfisher.model.reading.arguments import parts_of, sample_size
from symfisher.model.sources.base import Source
from symfisher.model.sources.scalar.law import ScalarObservations
from symfisher.precision import users_precision

OfSample = Callable[[Array], object]
OnBatches = Callable[[Values], Iterable[object]]

_NO_BOUND = (NotRegularError, NoClosedFormError, FitError)


def study(source: Source, estimator: Any, at: Any, n: Any, target: Any, adjust: Any) -> Study:
    is_mle = isinstance(estimator, str) and estimator.strip().lower() == "mle"
    if is_mle:
        source.require_parameters()
    elif adjust is not None and not is_mle:
        raise ArgumentError('adjust= is for the estimator "mle". Leave it out for any other.')
    if source.has(HasRecords):
        return _of_records(source, None if is_mle else estimator, at, n, target, adjust)
    one = row_law(source, "simulate", needs_density=True)
    if not is_mle and (not callable(estimator) or isinstance(estimator, sp.Basic)):
        is_taken = names.find("n", [symbol.name for symbol in source.scope.symbols])
        counted = sample_size(source.scope, whole_number(n, "n", 1) if is_taken else "n")
        estimator = finding.estimator(source, estimator, None, *counted)
    if isinstance(estimator, Estimator):
        one = _with_givens_of(estimator, one)
        n = int(estimator._law.size) if n is None and estimator._law.size.is_Integer else n

    plan = design.planned_data(one.law, at)
    is_lone = n is None and bool(plan.varying or one.law.support.matrices)
    n, sampler = whole_number(1 if is_lone else n, "n", 1), one.sampler(plan)
    require_room(n * sampler.entries, "n")
    rows = plan.take(np.tile(np.arange(len(plan)), n))
    is_own = target is None and isinstance(estimator, Estimator) and _is_of(estimator, source)
    planned = Sample(source, [Record([Part(one, rows)])])
    truth = _own_mean(estimator, rows) if is_own else _truth(planned, rows.columns, target)
    if is_mle:
        apply = _mle(source, one, rows, target, adjust)
    elif isinstance(estimator, Estimator) and isinstance(one, ScalarRow):
        apply = _on_batches(estimator, rows)
    else:
        function = _of_values(estimator, rows) if isinstance(estimator, Estimator) else estimator
        shape = () if is_lone and not plan.varying else (len(rows),)
        parameters = one.parameters(rows) if target is None and not is_own else None
        function = (lambda sample, f=function: _in_vec_order(f(sample))) if is_own else function
        apply = _on_samples(function, partial(sampler.for_user, shape=shape), parameters)
    return of_rows(sampler, apply, _noted(truth, adjust), n)


@np.errstate(all="ignore")
def _of_records(source: Source, function: Any, at: Any, n: Any, target: Any, adjust: Any) -> Study:
    """Each sample is read as a user's data would be. Without a function, it is fitted."""
    if function is not None and (
        not callable(function) or isinstance(function, sp.Basic | Estimator)
    ):
        raise ArgumentError('The estimator of this model is "mle", or a function of a sample.')
    scope, draws, replicates = (
        source.scope,
        draws_of(source, at),
        whole_number(1 if n is None else n, "n", 1),
    )
    given = only(named(at, "at"), [s for s in scope.domain.symbols if s not in scope.params])

    def read(data: Any) -> Sample:
        return Sample(source, records_of(source, data, given))

    first = read(draws(replicates, 1, generator(0))[0])
    parameters = first.parameters
    values = parameters.read(only(named(at, "at"), scope.params))
    point, truth = parameters.point(values), _truth(first, values, target)
    if function is None:
        search, adjustment = first.search(), first.adjustment(adjust)
        shown = parameters.shown if target is None else first.targets.read(target)

    def estimate(data: Any) -> object:
        if function is None:
            return shown(estimate_near(search, adjustment, read(data).likelihood(), point))
        found = users_precision()(function)(lone(source, data) if n is None else data)
        return _shown_entries(found, parameters) if target is None else found

    def estimates(repeats: int, rng: Generator) -> Iterator[object]:
        for count in batch_sizes(repeats, int(first.size)):
            yield from map(np.errstate(all="ignore")(estimate), draws(replicates, count, rng))

    return Study(estimates, _noted(truth, adjust), round(first.size))


def _noted(truth: Truth, adjust: Any) -> Truth:
    note = f"Each estimate is the root of the {adjust}-adjusted score."
    return truth if adjust is None else truth._replace(notes=(note, *truth.notes))


def _is_of(estimator: Estimator, source: Source) -> bool:
    """Whether the estimator's own moments are those under this model."""
    if isinstance(estimator._law, OfSampleMeans):
        law = estimator._law.sampling.source.law
        return any(own.law == law for own in source.abilities(ScalarObservations))
    return estimator.formula._result.about.declaration == source.declaration


def _with_givens_of(estimator: Estimator, one: RowLaw) -> RowLaw:
    domain, scope = one.law.domain, estimator._law.scope
    taken = [symbol.name for symbol in (*domain.symbols, *scope.params)]
    own = (v for v in scope.domain.variables if v.symbol.name not in taken)
    domain = domain.extended(*(v for v in own if v.symbol != estimator._law.size))
    return replace(one, law=replace(one.law, domain=domain))


def _truth(sample: Sample, at: Values, target: Any) -> Truth:
    parameters = sample.parameters
    point = parameters.point(at)
    labels, values, slopes = (
        parameters.table(point, np.eye(len(point)))
        if target is None
        else sample.targets.read(target).linear(point)
    )
    try:
        with np.errstate(all="ignore"):
            root = design.root_of_inverse(sample.information(point))
            return Truth(labels, values, ((slopes @ root) ** 2).sum(axis=1))
    except _NO_BOUND as error:
        return Truth(labels, values, np.full(len(labels), np.nan), (f"There is no bound. {error}",))


def _own_mean(estimator: Estimator, rows: Rows) -> Truth:
    labels = []
    for part in parts_of(estimator.formula._result.expr):
        shape = shape_for_user(part, shape_of(part, rows.columns))
        cells = _in_vec_order(np.arange(math.prod(shape)).reshape(shape)).tolist()
        labels += entry_names(present.text_of(part), shape, cells)
    values = {symbol.name: value for symbol, value in rows.columns.items()}
    values |= {estimator._law.size.name: len(rows)} if estimator._law.size.is_Symbol else {}
    means = np.full(len(labels), np.nan)
    try:
        means = _in_vec_order(with_values(estimator.mean().compile(), values)())
        formula = estimator.bound()
    except _NO_BOUND as error:
        return Truth(labels, means, means * np.nan, (f"There is no bound. {error}",))
    bounds = np.atleast_2d(with_values(formula.compile(), values)()).diagonal()
    kind = "" if formula.is_exact else ", as approximated for large n"
    return Truth(labels, means, bounds, (f"The target is the estimator's own mean{kind}.",))


def _in_vec_order(value: Any) -> Array:
    parts = value if isinstance(value, tuple) else [value]
    return np.concatenate([np.ravel(part, order="F") for part in parts])


def _on_batches(estimator: Estimator, rows: Rows) -> OnBatches:
    compiled = with_values(estimator.compile(), {s.name: x for s, x in rows.columns.items()})
    names = [symbol.name for symbol in estimator._law.scope.support.symbols]
    return lambda batch: compiled(**dict(zip(names, batch.values(), strict=False)))


def _of_values(estimator: Estimator, rows: Rows) -> OfSample:
    compiled = with_values(estimator.compile(), {s.name: x for s, x in rows.steady.items()})
    return lambda sample: compiled(**estimator._law.arguments(sample))


def _on_samples(
    function: OfSample, for_user: Callable[[Values], Array], parameters: Parameters | None
) -> OnBatches:
    """An estimate of the `parameters` may have an array for each, in a list or by name."""
    function = users_precision()(function)

    def estimate(sample: Values) -> object:
        found = function(for_user(sample))
        return found if parameters is None else _shown_entries(found, parameters)

    return lambda batch: map(estimate, samples_in(batch))


def _shown_entries(found: Any, parameters: Parameters) -> object:
    pieces = parameters.pieces
    if isinstance(found, Mapping):
        found = [found.get(piece.symbol.name) for piece in pieces]
    is_listed = isinstance(found, list | tuple) and len(found) == len(pieces)
    parts = [as_array(part, "An estimate").ravel() for part in (found if is_listed else [found])]
    if [part.size for part in parts] != [math.prod(piece.shape) for piece in pieces]:
        return found
    return np.concatenate([part[piece.shown] for part, piece in zip(parts, pieces, strict=True)])


@np.errstate(all="ignore")
def _mle(source: Source, one: RowLaw, rows: Rows, target: Any, adjust: Any) -> OnBatches:
    law, parameters = one.law, one.parameters(rows)
    known = {symbol: value for symbol, value in rows.columns.items() if symbol not in law.params}
    # Zeros stand in for the observations, so that the likelihood is ready for them.
    zeros = {x: np.zeros((len(rows), *shape_of(x, known))) for x in law.support.symbols}
    design.require_enough(law, blank := replace(rows, columns=zeros | known))
    adjustment = Sample(source, [Record([Part(one, blank)])]).adjustment(adjust)
    fitted = maximum_likelihood(one.search(blank), adjustment, parameters.point(rows.columns))
    function = parameters.shown if target is None else one.targets(rows).read(target)
    return lambda batch: (function(fitted(sample)) for sample in samples_in(batch))
