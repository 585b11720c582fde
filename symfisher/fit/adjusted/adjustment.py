"""What is added to the score of a whole sample, from the joint cumulants of its rows.

No tensor in all the parameters is formed, so the work for a row grows as that for a Hessian does.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sympy as sp

from symfisher.fit.arrays import Array, Values
from symfisher.fit.likelihoods.base import BLOCK
from symfisher.fit.parameters import Parameters
from symfisher.fit.search.climbing import whitening
from symfisher.fit.stacks import StackFunction

_WORST_CONDITION = 1e7  # of a root of the correlations; beyond it they may be rounding errors


class Cumulants(ABC):
    """Those of some rows together, at one point. Steps in the parameters are given as columns.

    The two of order 3 run along a first axis: that of ℓ_rs and ℓ_t, and the mean of ℓ_rst.
    """

    @abstractmethod
    def information(self, basis: Array) -> Array: ...

    @abstractmethod
    def traced(self, basis: Array) -> Array:
        """With each step in the first slot, and the other two added over all the steps."""

    @abstractmethod
    def cubed(self, steps: Array) -> Array:
        """With each step in all three slots."""


class CumulantsOfRows(NamedTuple):
    """`at` takes the entries of the parameters in `names`. `conditions` are those to exist."""

    names: list[str]
    at: Callable[[Array], Cumulants]
    conditions: tuple[sp.Basic, ...]


@dataclass(frozen=True)
class ByEntries(Cumulants):
    """Each row has a few axes of its own, which are linear in the parameters.

    `slopes` is by axis, parameter and row. The tensors are weighted, and have the rows last too.
    """

    slopes: Array
    second: Array
    third: Array

    def _total(self, steps: Array, term: Callable[[Array, Array, Array], Array]) -> Array:
        blocks = (np.s_[..., k : k + BLOCK] for k in range(0, self.slopes.shape[-1], BLOCK))
        found = [term(steps.T @ self.slopes[k], self.second[k], self.third[k]) for k in blocks]
        return np.sum(found, axis=0)

    def information(self, basis: Array) -> Array:
        def term(moves: Array, second: Array, _: Array) -> Array:
            return (np.einsum("rsn,skn->rkn", second, moves) @ moves.mT).sum(axis=0)

        return self._total(basis, term)

    def traced(self, basis: Array) -> Array:
        def term(moves: Array, _: Array, third: Array) -> Array:
            traces = np.einsum("crstn,stn->rcn", third, np.einsum("skn,tkn->stn", moves, moves))
            return (traces @ moves.mT).sum(axis=0)

        return self._total(basis, term)

    def cubed(self, steps: Array) -> Array:
        def term(moves: Array, _: Array, third: Array) -> Array:
            once = np.einsum("crstn,tkn->crskn", third, moves)
            return np.einsum("crskn,rkn,skn->ck", once, moves, moves)

        return self._total(steps, term)


class Forms(NamedTuple):
    """The three cumulants of one row, which are linear in the symbols of each of the `slots`.

    `gradients` has those of each form in the first slot, where rules give them.
    """

    slots: Sequence[Sequence[sp.Basic]]
    values: StackFunction
    gradients: StackFunction | None


@dataclass(frozen=True)
class ByForms(Cumulants):
    """For vectors and matrices. `known` has the parameters too."""

    forms: Forms
    parameters: Parameters
    known: Values
    weights: Array

    def _totals(self, function: StackFunction, *steps: Array) -> list[Array]:
        """The sums over the rows. Their first axis runs along the steps."""
        values = dict(self.known)
        for slot, own in zip(self.forms.slots[::-1], steps[::-1], strict=False):
            values |= zip(slot, self.parameters.steps(own.T[:, None]), strict=True)
        return [np.moveaxis(part, 1, -1) @ self.weights for part in function(values)]

    def _covectors(self, basis: Array) -> Array:
        """By form, by the step in the later slots, and by that in the first."""
        if self.forms.gradients is None:
            each = (self._totals(self.forms.values, basis, x, x) for x in basis.T[..., None])
            return np.array(list(each)).swapaxes(0, 1)
        parts = iter(self._totals(self.forms.gradients, basis, basis))
        found = ([x.slopes(next(parts)) for x in self.parameters.pieces] for _ in range(3))
        return np.array(list(map(np.hstack, found))) @ basis

    def information(self, basis: Array) -> Array:
        return self._covectors(basis)[0]

    def traced(self, basis: Array) -> Array:
        return self._covectors(basis)[1:].sum(axis=1)

    def cubed(self, steps: Array) -> Array:
        return np.array(self._totals(self.forms.values, steps, steps, steps)[1:])


class Added(NamedTuple):
    """The inverse of the expected information is root @ root.T. `shift` is in that basis."""

    root: Array
    shift: Array


@dataclass(frozen=True)
class Adjustment:
    """Firth's for the "mean", or that of Kenne Pagui, Salvan and Sartori for the "median"."""

    kind: str
    places: Mapping[str, int]
    parts: Sequence[CumulantsOfRows]

    @property
    def conditions(self) -> list[sp.Basic]:
        return list(dict.fromkeys(c for part in self.parts for c in part.conditions))

    def at(self, point: Array, basis: Array | None = None) -> Added | None:
        """None where a cumulant has no value, or the information is singular.

        A `basis` in which the information is nearly the identity saves a pass.
        """
        places = [[self.places[name] for name in part.names] for part in self.parts]
        own = [(part.at(point[k]), k) for part, k in zip(self.parts, places, strict=True)]
        root = np.eye(len(point)) if basis is None else basis
        for _ in range(3):
            information = np.sum([x.information(root[k]) for x, k in own], axis=0)
            if not np.isfinite(information).all():
                return None
            root = root @ whitening(information)
            if np.linalg.eigvalsh(information)[0] > 1e-3 * information.trace() / len(point):
                break
        else:
            return None
        errors = np.hypot.reduce(abs(root), axis=1)
        units = root / errors[:, None]
        if not (np.isfinite(units).all() and np.linalg.cond(units) < _WORST_CONDITION):
            return None
        mixed, third = np.sum([x.traced(root[k]) for x, k in own], axis=0)
        shift = -mixed - third / 2
        if self.kind == "median":
            along = root @ units.T
            mixed, third = np.sum([x.cubed(along[k]) for x, k in own], axis=0)
            shift += np.linalg.solve(units, mixed / 2 + third / 3)
        return Added(root, shift) if np.isfinite(shift).all() else None
