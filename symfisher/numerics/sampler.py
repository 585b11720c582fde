"""Random observations from a law, for each row of a design."""

from __future__ import annotations

import numbers
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symfisher.declare import Law
from symfisher.errors import ArgumentError, DeclarationError
from symfisher.numerics import forms
from symfisher.numerics.arrays import ArrayFunction
from symfisher.numerics.data import Data
from symfisher.numerics.mesh import Mesh

_MOST_LAWS = 2000  # each needs a mesh of its own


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
            lower, upper = map(float, limits(*values))
            mesh = Mesh(partial(self._log_density, values), (lower, upper), x.integer, values)
            self._meshes.append((mesh, np.flatnonzero(kinds.ravel() == kind)))

    def _log_density(self, values: Any, nodes: Any) -> Any:
        found, error = self._function.with_error(nodes, *values)
        if np.isnan(found).all():  # a removable singularity, such as a shape of exactly 0 or 1
            nudged = values + self._is_param * np.where(values == 0, 1e-30, 1e-9 * (values == 1))
            found, error = self._function.with_error(nodes, *nudged)
        # Where the digits are lost, a pole keeps its lower bound and a far tail is dropped.
        unsure = np.where(found > 0, found - error, -np.inf)
        return np.where(error < 0.01 + 1e-6 * abs(found), found, unsure)

    @np.errstate(all="ignore")
    def draw(self, shape: tuple[int, ...], rng: Any) -> Any:
        """An array of this shape with one more axis, which runs along the rows."""
        draws = rng.random((*shape, len(self.plan)))
        for mesh, rows in self._meshes:
            draws[..., rows] = mesh.quantiles(draws[..., rows])
        return self._recorded(draws, *self.plan.columns.values())[0]


def _capped(limit: sp.Expr) -> sp.Expr:
    return limit.xreplace({sp.oo: sp.Integer(2) ** 700, -sp.oo: -(sp.Integer(2) ** 700)})


def whole_number(value: Any, what: str, least: int) -> int:
    if not (isinstance(value, numbers.Real) and least <= float(value) < 2**53 and value % 1 == 0):
        raise ArgumentError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(float(value))


def generator(seed: Any) -> Any:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"seed must be a whole number of at least 0, or a NumPy generator, not {seed!r}."
        ) from None
