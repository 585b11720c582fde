"""Reading what a bound is for: the targets, and the bias of their estimator."""

from __future__ import annotations

import sympy as sp

from symfisher.algebra.matrix.nodes import total
from symfisher.derive.matrix import bounds, free_coordinates
from symfisher.derive.matrix.bounds import Target
from symfisher.derive.matrix.corners import away_from_corners
from symfisher.derive.matrix.family import value_conditions
from symfisher.errors import DeclarationError
from symfisher.matrix.state import State
from symfisher.model.base import Source


def listed(source: Source) -> list[Source]:
    return [] if source is None else list(source) if isinstance(source, list | tuple) else [source]


def _read(state: State, source: Source, what: str) -> list[sp.Basic]:
    """A column that is written out counts as a list."""
    values = [state.scope.read(part, what, observations=False) for part in listed(source)]
    if not all(isinstance(value, sp.Expr) for value in values):
        raise DeclarationError(f"{what}= takes functions of the parameters, not a condition.")
    is_list = len(values) == 1 and isinstance(values[0], sp.MatrixBase) and values[0].cols == 1
    return list(values[0]) if is_list else values


def read_targets(state: State, target: Source, bias: Source) -> tuple[State, tuple[Target, ...]]:
    """A target that is a parameter keeps its name, for `block` and `entry`."""
    read = tuple(_read(state, target, "target")), tuple(_read(state, bias, "bias"))
    state = state.admitting(*read[0], *read[1])
    exprs, shifts = state.bindings.general(read)
    family = state.family
    whole = [*exprs, *shifts]
    state = state.provided(
        *value_conditions(whole, family.domain, family.conditions),
        *away_from_corners(sp.Tuple(*whole), family.params, family.words),
    )
    own = {c.symbol: c for c in state.family.coordinates}
    named = bounds.as_targets(exprs, state.family.words)
    targets = tuple((own.get(x, c) if exprs.count(x) == 1 else c, x) for c, x in named)
    targets = targets or free_coordinates.own_targets(state.family)
    if not shifts:
        return state, targets
    if [getattr(x, "shape", ()) for x in shifts] != [getattr(x, "shape", ()) for _, x in targets]:
        raise DeclarationError(
            f"bias= needs one part for each of the {len(targets)} targets, in its shape."
        )
    means = [
        total(x, b) if b.is_Matrix else x + b for (_, x), b in zip(targets, shifts, strict=True)
    ]
    return state, bounds.as_targets(means, state.family.words)
