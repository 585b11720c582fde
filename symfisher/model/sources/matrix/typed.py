"""A density over a vector or a matrix, as the user typed it."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.bindings import Bindings
from symfisher.check.effort import describe
from symfisher.check.references.kernels import masses
from symfisher.declare import Law, Scope
from symfisher.derive.matrix.kernels.quantities import kernel_of
from symfisher.derive.matrix.kernels.recognition import log_density, recognise
from symfisher.errors import CheckFailedError, DeclarationError, NoClosedFormError
from symfisher.model.sources.matrix.kernel import MatrixDensity, state_of
from symfisher.model.sources.matrix.state import State
from symfisher.result import Label

_TOLERANCE = 1e-12


def source_of(law: Law, scope: Scope) -> MatrixDensity:
    """An exponential family, full or curved."""
    _require_density(law, scope)
    build, values = recognise(law)
    logarithm = log_density(law.density)
    shown, typed = ((Label.LOG_DENSITY, logarithm),), logarithm if law.normalize else None
    try:
        exact = state_of(build, values, scope, Bindings(keeps_sizes=True), shown, typed)
    except DeclarationError as error:
        raise DeclarationError(f"The density has no finite mass. {error}") from None
    bindings, whole = Bindings().allow_for(*values), scope.domain + scope.support
    has_size_symbols = bindings.to_symbols(whole) != whole
    if not _mass_was_tested(law, exact) and has_size_symbols and not law.normalize:
        raise DeclarationError(
            "The mass of the density cannot be tested at so large a size. Write the size as a "
            "name, such as d, and then call fix(d=...); or pass normalize=True."
        )
    if has_size_symbols:
        return MatrixDensity(state_of(build, values, scope, bindings, shown, typed))
    return MatrixDensity(replace(exact, bindings=bindings))


def _require_density(law: Law, scope: Scope) -> None:
    if law.declared_by not in ("pdf", "logpdf") or scope.index:
        raise NoClosedFormError(
            "With vectors or matrices, declare the whole density by pdf= or logpdf=, without "
            "index=. normalize=True derives a missing constant."
        )
    if not scope.support.matrices:
        raise NoClosedFormError(
            f"{scope.domain.matrices[0].symbol} is a vector or a matrix, so the observation "
            'must be one too, as in over="x in R(d)". Or declare its entries as scalars.'
        )
    if unused := [p for p in scope.params if not law.density.has(p)]:
        raise DeclarationError(f"The density does not depend on {unused[0]}. Drop it from params=.")


def _mass_was_tested(law: Law, state: State) -> bool:
    """The kernel's density has mass 1, so the ratio of the typed one to it must be 1."""
    family = state.family
    result = replace(family.result(sp.S.Zero), domain=family.domain + kernel_of(family).support)
    found = masses(state.declared, law.density, result)
    for first, second, at in found:
        if abs(first - second) > _TOLERANCE * abs(first):
            raise CheckFailedError(
                "The density was read as a kernel that differs from it. This is a fault in "
                "symfisher; please report the declaration."
            )
        if first < 0 or (abs(first - 1) > _TOLERANCE and not law.normalize):
            place = f", at {scalars}" if (scalars := describe(at)) else ""
            raise DeclarationError(
                f"The density has mass {float(first):.6g}, not 1{place}. Check its constant, "
                "or pass normalize=True."
            )
    return bool(found)
