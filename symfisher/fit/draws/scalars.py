"""Random scalar observations: one variable by inversion, and several by rejection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate

import numpy as np
import sympy as sp

from symfisher.declare import Law
from symfisher.derive.likelihood import normalise
from symfisher.errors import ArgumentError
from symfisher.fit.arrays import Array, ArrayFunction, truth_of, value_of
from symfisher.fit.data import Rows
from symfisher.fit.draws.base import Generator, RowSampler
from symfisher.fit.draws.components import components
from symfisher.fit.draws.inversion import InverseCdf
from symfisher.fit.draws.rejection import Envelope
from symfisher.fit.draws.running import RunningTotal, reach, running_totals
from symfisher.fit.likelihoods import forms
from symfisher.fit.likelihoods.scalar import censoring_limits, where_possible

_MOST_LAWS = 2000  # each needs a mesh or an envelope of its own
_PILOT, _LEAST_PILOT = 60_000, 5000  # points that test the envelopes: in all, and for each
_FURTHEST = np.array([-1, 1]) * 2.0**1022


class _ScalarSampler(RowSampler):
    """Rows whose laws differ at most by a shift share one. `_laws` has its values and its rows."""

    @np.errstate(all="ignore")
    def __init__(self, law: Law, log_likelihood: sp.Expr, plan: Rows) -> None:
        super().__init__(plan, law.support)
        xs, known = law.support.symbols, list(plan.columns)
        self._inputs, self._is_param = [*xs, *known], np.array([s in law.params for s in known])
        conditions = where_possible(law) if xs[1:] else forms.outside_zero_pieces(law.density)
        whole, self._shifts = sp.Tuple(log_likelihood, *conditions), []
        for x in law.support.variables:
            is_free = not (x.integer or x.conditions or law.recorded is not None)
            whole, shift = _centred(whole, x.symbol, plan) if is_free else (whole, 0.0)
            self._shifts.append(shift)
        zeros = [*xs, *(s for s, column in plan.columns.items() if not column.all())]
        parts = components(whole[0], whole[1:], xs) if xs[1:] else []
        totals = {} if xs[1:] else {t: sp.Dummy(real=True) for t in running_totals(whole[0], *xs)}
        self._totals = [RunningTotal(total, self._inputs) for total in totals]
        first = whole[0].xreplace(totals)
        exprs = (forms.with_zeros(forms.stable(x), zeros, law.params) for x in (first, *parts))
        inputs, varying = [*self._inputs, *totals.values()], [*xs, *totals.values()]
        self._function, *self._components = (
            ArrayFunction([expr], inputs, varying=varying, with_errors=True) for expr in exprs
        )
        self._is_possible = truth_of(whole[1:], self._inputs)
        self._limits = [
            ArrayFunction([_capped(x.lower), _capped(x.upper)], [*xs[:place], *known])
            for place, x in enumerate(law.support.variables)
        ]

        used = sp.Tuple(whole, *law.support.conditions).free_symbols
        columns = [np.broadcast_to(c, len(plan)) for c in plan.columns.values()]
        rows = np.reshape(columns, (len(known), len(plan))).T
        _, firsts, kinds = np.unique(
            rows * [s in used for s in known], axis=0, return_index=True, return_inverse=True
        )
        if len(firsts) > _MOST_LAWS:
            raise ArgumentError(
                f"The {len(plan)} rows have {len(firsts)} different laws, and at most {_MOST_LAWS} "
                "can be sampled. Use a shorter design and replicate it, or round the covariates."
            )
        self._laws = [(rows[i], np.flatnonzero(kinds.ravel() == k)) for k, i in enumerate(firsts)]

    def _log_density(self, values: Array, *nodes: Array) -> Array:
        found = self._trusted(self._function, values, *nodes)
        is_possible = self._is_possible(*nodes, *values) & (np.exp(found) < np.inf)
        return np.where(is_possible, found, -np.inf)

    def _trusted(self, function: ArrayFunction, values: Array, *nodes: Array) -> Array:
        totals = [total(*nodes, *values) for total in self._totals]
        found, error = function(*nodes, *values, *totals)
        if np.isnan(found).all():  # a removable singularity, such as a shape of exactly 0 or 1
            nudged = values + self._is_param * np.where(values == 0, 1e-30, 1e-9 * (values == 1))
            found, error = function(*nodes, *nudged, *totals)
        # Where the digits are lost, a pole keeps its lower bound and a far tail is dropped.
        unsure = np.where(found > 0, found - error, -np.inf)
        return np.where(error < 0.01 + 1e-6 * abs(found), found, unsure)

    def _shifted(self, draws: Sequence[Array]) -> list[Array]:
        return [
            part.astype(np.int64) if x.integer else part + shift
            for x, part, shift in zip(self.support.variables, draws, self._shifts, strict=True)
        ]


class OneVariable(_ScalarSampler):
    @np.errstate(all="ignore")
    def __init__(self, law: Law, log_likelihood: sp.Expr, plan: Rows) -> None:
        super().__init__(law, log_likelihood, plan)
        [x], self._inverses = law.support.variables, []
        recorded = ArrayFunction([law.recorded or x.symbol], self._inputs)
        for values, rows in self._laws:
            log_density = partial(self._log_density, values)
            # A censored law has the probability of each limit as its density there.
            [seen] = recorded(np.array(self._limits[0](*values), float), *values)
            is_atom = (recorded(_FURTHEST, *values)[0] == seen) & (seen != _FURTHEST)
            atoms = np.where(is_atom & (not x.integer), np.exp(log_density(seen)), 0)
            if self._totals:
                seen[1] = reach(log_density, *seen)
            inverse = InverseCdf(log_density, tuple(seen), x.integer, values, tuple(atoms))
            self._inverses.append((inverse, rows))
            self.rounded += inverse.rounded * len(rows) / len(plan)

    def _drawn(self, count: int, rng: Generator) -> list[Array]:
        return [self.quantiles(rng.random((count, len(self.plan))))]

    @np.errstate(all="ignore")
    def quantiles(self, levels: Array) -> Array:
        """The levels have a column for each row of the plan."""
        found = np.empty(levels.shape)
        for inverse, rows in self._inverses:
            found[:, rows] = inverse.quantiles(levels[:, rows])
        return self._shifted([found])[0]


class WithPointMasses(RowSampler):
    """Each draw falls on a point mass with its chance, and otherwise on the continuous part."""

    @np.errstate(all="ignore")
    def __init__(self, law: Law, log_likelihood: sp.Expr, plan: Rows) -> None:
        super().__init__(plan, law.support)
        total = normalise(law)[1].expr
        masses = [law.on_point_mass(test, law.density) / total for test in law.point_masses]
        places = [value_of(place, plan.columns) for place in law.point_masses.values()]
        self._places, self._chances, (x,) = places, [], law.support.symbols
        # A point mass at or beyond a censoring limit is part of the chance of that limit.
        ends = [sp.Gt(c.gts, c.lts, evaluate=False) for c in censoring_limits(law)]
        for mass, place in zip(masses, places, strict=True):
            own = sp.Piecewise((mass, sp.And(*ends)), (0, True))
            self._chances.append(value_of(own, plan.columns | {x: place}))
        share = sp.Dummy(positive=True)
        self._rest = OneVariable(
            replace(law, density=law.on_point_mass(None, law.density)),
            law.on_point_mass(None, log_likelihood) - sp.log(share),
            replace(plan, columns=plan.columns | {share: np.asarray(1 - sum(self._chances))}),
        )

    def _drawn(self, count: int, rng: Generator) -> list[Array]:
        [draws] = self._rest._drawn(count, rng)
        levels = rng.random(draws.shape)
        cases = [levels < total for total in accumulate(self._chances)]
        return [np.select(cases, self._places, draws)]


class SeveralVariables(_ScalarSampler):
    @np.errstate(all="ignore")
    def __init__(self, law: Law, log_likelihood: sp.Expr, plan: Rows) -> None:
        super().__init__(law, log_likelihood, plan)
        self._envelopes = [(self._envelope(values), rows) for values, rows in self._laws]

    def _envelope(self, values: Array) -> Envelope:
        pairs = zip(self.support.variables, self._limits, strict=True)
        limits = [None if x.integer else lambda xs, f=f: f(*xs, *values) for x, f in pairs]
        pilot = max(_PILOT // len(self._laws), _LEAST_PILOT)
        parts = [partial(self._trusted, function, values) for function in self._components]
        return Envelope(partial(self._log_density, values), parts, limits, pilot)

    def _drawn(self, count: int, rng: Generator) -> list[Array]:
        draws = np.empty((len(self._limits), count, len(self.plan)))
        for envelope, rows in self._envelopes:
            found = envelope.draws(count * len(rows), rng)
            draws[..., rows] = found.T.reshape(len(draws), count, len(rows))
        return self._shifted(list(draws))


def _centred(whole: sp.Tuple, x: sp.Symbol, plan: Rows) -> tuple[sp.Tuple, Array | float]:
    """The law of x less a centre, if that removes a centre that varies by row, and the centre."""
    for total in sp.ordered(whole.atoms(sp.Add)):
        rest, term = total.as_independent(x, as_Add=True)
        slope, alone = term.as_independent(x, as_Add=False)
        if alone == x and slope.is_number and rest.free_symbols <= set(plan.columns):
            shifted = whole.xreplace({x: x - rest / slope})
            if rest.has(*plan.varying) and sp.count_ops(shifted) < sp.count_ops(whole):
                centre = value_of(-rest / slope, plan.columns)
                return (shifted, centre) if np.isfinite(centre).all() else (whole, 0.0)
    return whole, 0.0


def _capped(limit: sp.Expr) -> sp.Expr:
    return limit.xreplace({sp.oo: sp.Integer(_FURTHEST[1]), -sp.oo: sp.Integer(_FURTHEST[0])})
