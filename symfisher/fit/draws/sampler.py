"""Random observations from a law, for each row of a design."""

from __future__ import annotations

import numbers
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symfisher.declare import Law
from symfisher.errors import ArgumentError, DeclarationError
from symfisher.fit import forms
from symfisher.fit.arrays import ArrayFunction, truth_of
from symfisher.fit.data import Data
from symfisher.fit.draws.inversion import Mesh

_MOST_LAWS = 2000  # each needs a mesh of its own
_MOST_VALUES = 1e9
_FURTHEST = np.array([-1, 1]) * 2.0**1022


class Sampler:
    """Draws an observation for each row of `plan`, which holds the parameters too."""

    @np.errstate(all="ignore")
    def __init__(self, law: Law, log_likelihood: sp.Expr, plan: Data) -> None:
        if law.declared_by == "loglik" or len(law.support.symbols) != 1:
            raise DeclarationError(
                "Sampling needs the whole density of one scalar observation. "
                "Declare it with pdf=, logpdf= or cdf=."
            )
        [x], known = law.support.variables, list(plan.columns)
        zeros = [x.symbol, *(s for s, column in plan.columns.items() if not column.all())]
        self.plan, inputs = plan, [x.symbol, *known]
        self._is_param = np.array([symbol in law.params for symbol in known])
        expr = forms.with_zeros(forms.stable(log_likelihood), zeros, law.params)
        self._function = ArrayFunction([expr], inputs, varying=[x.symbol])
        self._is_possible = truth_of(forms.outside_zero_pieces(law.density), inputs)
        self._recorded = ArrayFunction([law.recorded or x.symbol], inputs)

        limits = ArrayFunction([_capped(x.lower), _capped(x.upper)], known)
        used = sp.Tuple(expr, x.lower, x.upper).free_symbols
        rows = np.column_stack([np.broadcast_to(c, len(plan)) for c in plan.columns.values()])
        _, firsts, kinds = np.unique(
            rows * [s in used for s in known], axis=0, return_index=True, return_inverse=True
        )
        if len(firsts) > _MOST_LAWS:
            raise ArgumentError(
                f"The {len(plan)} rows have {len(firsts)} different laws, and at most {_MOST_LAWS} "
                "can be sampled. Use a shorter design and replicate it, or round the covariates."
            )
        self._meshes = []
        for kind, values in enumerate(rows[firsts]):
            log_density, ends = partial(self._log_density, values), np.array(limits(*values), float)
            # A censored law has the probability of each limit as its density there.
            [seen] = self._recorded(ends, *values)
            is_atom = (self._recorded(_FURTHEST, *values)[0] == seen) & (seen != _FURTHEST)
            atoms = np.where(is_atom & (not x.integer), np.exp(log_density(seen)), 0)
            mesh = Mesh(log_density, tuple(seen), x.integer, values, tuple(atoms))
            self._meshes.append((mesh, np.flatnonzero(kinds.ravel() == kind)))

    @property
    def rounded(self) -> float:
        """The share of the draws that lie closer to a pole than any double does."""
        return sum(mesh.rounded * len(rows) for mesh, rows in self._meshes) / len(self.plan)

    def _log_density(self, values: Any, nodes: Any) -> Any:
        found, error = self._function.with_error(nodes, *values)
        if np.isnan(found).all():  # a removable singularity, such as a shape of exactly 0 or 1
            nudged = values + self._is_param * np.where(values == 0, 1e-30, 1e-9 * (values == 1))
            found, error = self._function.with_error(nodes, *nudged)
        # Where the digits are lost, a pole keeps its lower bound and a far tail is dropped.
        unsure = np.where(found > 0, found - error, -np.inf)
        found = np.where(error < 0.01 + 1e-6 * abs(found), found, unsure)
        return np.where(
            self._is_possible(nodes, *values) & (np.exp(found) < np.inf), found, -np.inf
        )

    @np.errstate(all="ignore")
    def draw(self, shape: tuple[int, ...], rng: Any) -> Any:
        """An array of this shape with one more axis, which runs along the rows."""
        draws = rng.random((*shape, len(self.plan)))
        for mesh, rows in self._meshes:
            draws[..., rows] = mesh.quantiles(draws[..., rows])
        return draws


def _capped(limit: sp.Expr) -> sp.Expr:
    return limit.xreplace({sp.oo: sp.Integer(_FURTHEST[1]), -sp.oo: sp.Integer(_FURTHEST[0])})


def whole_number(value: Any, what: str, least: int) -> int:
    is_real: Any = isinstance(value, numbers.Real)
    if not (is_real and least <= value < 2**53 and value % 1 == 0):
        raise ArgumentError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(float(value))


def require_room(count: float, what: str) -> None:
    if count > _MOST_VALUES:
        raise ArgumentError(
            f"{what} asks for {count:.3g} values, and at most 1e9 are drawn at once."
        )


def generator(seed: Any) -> Any:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"seed must be a whole number of at least 0, or a NumPy generator, not {seed!r}."
        ) from None
