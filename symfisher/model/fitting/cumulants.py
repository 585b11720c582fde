"""The joint cumulants that an adjusted fit needs: checked for one row, and compiled for all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher import check, evaluate
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.calculus import gradient
from symfisher.algebra.matrix.multilinear import direction
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references.joint_cumulants.forms import InDirections
from symfisher.declare import Scope
from symfisher.derive.indexed.predictor import in_its_predictor
from symfisher.derive.matrix.definitions import names
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.fit.adjusted.adjustment import ByEntries, ByForms, CumulantsOfRows, Forms
from symfisher.fit.arrays import Array, ArrayFunction
from symfisher.fit.data import Rows
from symfisher.fit.likelihoods.forms import with_predictors
from symfisher.fit.parameters import Parameters
from symfisher.fit.stacks import StackFunction
from symfisher.model.claims import Claim
from symfisher.model.formulas.formula import Formula
from symfisher.model.higher_order.expansion import Expansion
from symfisher.model.sources.base import HasJointCumulants, Source
from symfisher.model.sources.scalar.law import Declared, ScalarLaw, Submodel
from symfisher.result import Result

_PATTERNS = "r,s rs,t rst"


class _Table(NamedTuple):
    """The cumulants of a row in its own axes, which `values` gives by the parameters.

    `places` has, for each pattern, the place of each entry of its tensor in the result.
    """

    result: Result
    compiled: Callable[..., Array]
    values: dict[sp.Basic, sp.Expr]
    places: list[Array]


def of_scalars(source: Source, rows: Rows) -> CumulantsOfRows:
    result, compiled, values, (second, *third) = _table(source)
    params, symbols = source.scope.params, source.scope.domain.symbols
    known = {s: x for s, x in rows.columns.items() if s in symbols and s not in params}
    # Each axis is linear, so its value where the parameters are 0 is its offset.
    parts = [[x, *map(x.diff, params)] for x in values.values()]
    function = ArrayFunction([x for own in parts for x in own], [*params, *known])
    found = np.broadcast_arrays(*function(*np.zeros(len(params)), *known.values()))
    linear = np.reshape(found, (len(values), 1 + len(params), -1))
    offsets, slopes = linear[:, 0], linear[:, 1:]
    used = result.written.free_symbols
    given = {s.name: x for s, x in known.items() if s in used and s not in values}
    is_direct = [axis == value for axis, value in values.items()]

    def at(point: Array) -> ByEntries:
        axes = zip(values, offsets + point @ slopes, is_direct, strict=True)
        own = {axis.name: x[0] if is_steady else x for axis, x, is_steady in axes}
        table = np.reshape(compiled(**given, **own), (-1, len(result.expr))).T
        if slopes.shape[-1] > 1:
            table = table * rows.weights
        else:
            table = table @ (rows.weights if table.shape[1] > 1 else [rows.weights.sum()])
            table = table[:, None]
        return ByEntries(slopes, table[second], table[np.array(third)])

    return CumulantsOfRows([param.name for param in params], at, _limits(result, params))


def _limits(result: Result, params: Sequence[sp.Basic]) -> tuple[sp.Basic, ...]:
    return tuple(c for c in result.conditions if c.is_Relational and c.has(*params))


@lru_cache(maxsize=16)
def _table(source: Source) -> _Table:
    """With a linear predictor as one axis, the cumulants are few however many terms it has."""
    # The law may need narrower limits than a predictor has.
    with suppress(DeclarationError, NoClosedFormError, NotRegularError):
        if isinstance(source, ScalarLaw) and (found := _in_predictors(source)):
            return _derived(*found)
    return _derived(source, {})


def _derived(source: Source, predictors: dict[sp.Basic, sp.Expr]) -> _Table:
    axes, shapes = source.scope.params, list(map(Index.read, _PATTERNS.split()))
    own = [axis.name for axis in axes]
    indices = {x: k for k, x in enumerate(x for shape in shapes for x in shape.over(own))}
    claim = source.ability(HasJointCumulants, "fit").joint_cumulants(list(indices))
    result = Formula(claim)._result
    places = []
    for shape, order in ((shape, len(shape.slots)) for shape in shapes):
        every = (shape.filled(x).ordered()[0] for x in product(own, repeat=order))
        places.append(np.reshape([indices[x] for x in every], [len(own)] * order))
    values = {axis: predictors.get(axis, axis) for axis in axes}
    return _Table(result, evaluate.compile_result(result), values, places)


def _in_predictors(source: ScalarLaw) -> tuple[ScalarLaw, dict[sp.Basic, sp.Expr]] | None:
    """The same law, with predictors among its parameters, and what each of those stands for."""
    law = source.law
    origin = (source.parent, source.change) if isinstance(source, Submodel) else None
    if origin := source.parent if isinstance(source, Declared) else origin:
        parent, change = origin
        known = [s for s in law.domain.symbols if s not in law.params]
        short, aliases = with_predictors(sp.Tuple(*change.values.values()), law.params, known)
        if aliases:
            fresh = names("eta", [*law.domain.symbols, *parent.scope.symbols])
            etas = {alias.symbol: sp.Symbol(next(fresh), real=True) for alias in aliases}
            kept = short.free_symbols | {*parent.scope.symbols} - {*change.values}
            domain = law.domain.without([s for s in law.domain.symbols if s not in kept])
            params = (*(p for p in law.params if p in kept), *etas.values())
            scope = Scope(domain.extended(*map(Variable, etas.values())), params, law.support)
            values = dict(zip(change.values, short.xreplace(etas), strict=True))
            predictors = {etas[alias.symbol]: alias.expr for alias in aliases}
            return parent.pulled_back(*parent.change_to(scope, values)), predictors
    if isinstance(source, Declared) and (found := in_its_predictor(law, fewest=4)):
        check.require_density(found[0])
        return Declared.of(found[0]), found[1].values
    return None


def of_matrices(source: Source, parameters: Parameters, rows: Rows) -> CumulantsOfRows:
    forms, result = _forms(source)
    taken = [symbol.name for symbol in result.domain.symbols]
    known = {s: x for s, x in rows.columns.items() if s.name in taken}
    is_alike = known.keys().isdisjoint(rows.varying)
    weights = rows.weights.sum(keepdims=True) if is_alike else rows.weights

    def at(point: Array) -> ByForms:
        return ByForms(forms, parameters, known | parameters.values(point), weights)

    return CumulantsOfRows(parameters.names, at, _limits(result, parameters.symbols))


@lru_cache(maxsize=16)
def _forms(source: Source) -> tuple[Forms, Result]:
    """Each direction of the cumulants becomes a known symbol, and so does the step of a scalar."""
    blank = Result(sp.S.Zero, source.scope.domain.without(list(source.arrays)))
    found = Expansion.of_shapes(source, "fit", _PATTERNS, [Claim.as_stated(blank)])
    setting, own = found.setting, found.coordinates
    fresh = names("t", [*setting.written.free_symbols, *source.scope.symbols])
    slots = tuple(tuple(label(next(fresh), c.symbol) for c in own) for _ in range(3))
    steps = [(c, k, x) for k, slot in enumerate(slots) for c, x in zip(own, slot, strict=True)]
    matrices = (
        MatrixVariable(x, MatrixSet.narrowest(c.symmetric)) for c, _, x in steps if x.is_Matrix
    )
    added = Domain(
        tuple(Variable(x) for _, _, x in steps if not x.is_Matrix), matrices=tuple(matrices)
    )
    directions = {direction(c, k): x for c, k, x in steps if x.is_Matrix}

    def term(place: tuple[int, ...], entry: sp.Expr) -> sp.Expr:
        along = (slot[k] for slot, k in zip(slots, place, strict=False))
        return sp.Mul(entry, *(x for x in along if not x.is_Matrix))

    totals = [sp.Add(*map(term, x, x.values())) for x in found.tensors(_PATTERNS)]
    setting = replace(setting, domain=setting.domain + added)
    reference = InDirections(found.table, _PATTERNS, slots)
    claim = found.claim(setting, sp.ImmutableMatrix(totals).xreplace(directions), [], reference)
    result, gradients = Formula(claim)._result, None
    with suppress(NoClosedFormError):
        firsts = [direction(c, 0) if x.is_Matrix else x for c, x in zip(own, slots[0], strict=True)]
        parts = sp.Tuple(*(gradient(total, x, found.words) for total in totals for x in firsts))
        shown = found.claim(setting, parts.xreplace(directions), [], reference).shown
        gradients = StackFunction(replace(shown, domain=shown.domain.without(slots[0])))
    values = StackFunction(replace(result, expr=sp.Tuple(*result.expr)))
    return Forms(slots, values, gradients), result
