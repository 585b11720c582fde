"""A density over a vector or a matrix, as the user typed it."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.bindings import Bindings
from symfisher.check import typed_references as references
from symfisher.declare import Law, Scope, read_law
from symfisher.derive.matrix.typed_quantities import kernel_of
from symfisher.derive.matrix.typed_recognition import recognised
from symfisher.errors import CheckFailedError, DeclarationError, NoClosedFormError
from symfisher.matrix.simplex import free_of
from symfisher.matrix.state import State
from symfisher.matrix.typed_model import KernelModel, state_of, with_plain_conditions
from symfisher.model.base import Source

_TOLERANCE = 1e-12


class TypedModel(KernelModel):
    """An exponential family, full or curved, that is declared by its density.

    >>> TypedModel(
    ...     pdf="Product(p[i]^x[i], (i, 0, K - 1))", over="x in Counts(1, K)", params="p in Simplex(K)"
    ... ).crlb("p[0]")
    p[0]*(1 - p[0])
    """

    def __init__(self, **declaration: Source) -> None:
        law, scope = read_law(**declaration)
        _require_density(law, scope)
        kernel, values = recognised(law)
        rigid = Bindings(rigid=True)
        try:
            self._state = with_plain_conditions(state_of(kernel, values, scope, rigid))
        except DeclarationError as error:
            raise DeclarationError(f"The density has no finite mass. {error}") from None
        _require_mass(law, self._state)


def _require_density(law: Law, scope: Scope) -> None:
    if law.declared_by not in ("pdf", "logpdf") or scope.index:
        raise NoClosedFormError(
            "With vectors or matrices, declare the whole density by pdf= or logpdf=, without "
            "index=. normalize=True derives a missing constant."
        )
    if not scope.support.matrices:
        raise NoClosedFormError(
            f"{scope.domain.matrices[0].symbol} is a vector or a matrix, so the observation must be "
            'one too, as in over="x in R(d)". Or declare its entries as scalars.'
        )
    if unused := [p for p in scope.params if not law.density.has(p)]:
        raise DeclarationError(f"The density does not depend on {unused[0]}. Drop it from params=.")


def _require_mass(law: Law, state: State) -> None:
    """The kernel's density has mass 1, so the typed one has the mass of their ratio."""
    family = state.family
    result = replace(family.result(sp.S.Zero), domain=family.domain + kernel_of(family).support)
    for first, second, at in references.masses(free_of(state), law.density, result):
        if abs(first - second) > _TOLERANCE * abs(first):
            raise CheckFailedError(
                "The density was read as a kernel that differs from it. This is a fault in "
                "symfisher; please report the declaration."
            )
        if first < 0 or (abs(first - 1) > _TOLERANCE and not law.normalize):
            scalars = [f"{s} = {float(x):.4g}" for s, x in at.values.items() if not s.is_Matrix]
            place = f", at {', '.join(scalars)}" if scalars else ""
            raise DeclarationError(
                f"The density has mass {float(first):.6g}, not 1{place}. Check its constant, "
                "or pass normalize=True."
            )
