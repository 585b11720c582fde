"""Expressions in the imaginary unit, read as their real and imaginary parts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.declare import operations
from symfisher.declare.scope import Scope
from symfisher.declare.syntax.tokens import UserInput


def read_complex(scope: Scope, source: Any, what: str) -> list[sp.Basic]:
    """Read the two parts of a scalar, or a matrix whole. An undeclared I is the unit."""
    # The reader refuses numbers that are not real, so a symbol without assumptions takes its place.
    is_declared = any(symbol.name == "I" for symbol in scope.symbols)
    unit = sp.Symbol("I'" if is_declared else "I")
    if isinstance(source, sp.Basic | sp.MatrixBase):
        source = source.xreplace({sp.I: unit})
    scope = replace(scope, domain=scope.domain.extended(Variable(unit)))
    value = scope.read(source, what, observations=False)
    if operations.is_matrix(value):
        return [value.xreplace({unit: sp.I})]
    with UserInput(what).reporting():
        value = operations.scalar(value)
    real: dict[sp.Expr, sp.Dummy] = {}
    parts = _masked(value, unit, real).xreplace({unit: sp.I}).as_real_imag()
    if sp.Tuple(*parts).has(sp.I, sp.re, sp.im, sp.arg, sp.conjugate, sp.atan2):
        raise UserInput(what).error(
            "this cannot be split into a real and an imaginary part. "
            "Write each power or root of a complex number in polar form, as in r^k*exp(I*w*k)."
        )
    return [part.xreplace({mask: piece for piece, mask in real.items()}) for part in parts]


def _masked(value: sp.Basic, unit: sp.Symbol, real: dict[sp.Expr, sp.Dummy]) -> sp.Basic:
    """SymPy cannot tell that such parts as sqrt(a - b) are real, so symbols take their place."""
    if value.is_Atom or not isinstance(value, sp.Expr):
        return value
    if not value.has(unit):
        return real.setdefault(value, sp.Dummy(real=True))
    return value.func(*(_masked(arg, unit, real) for arg in value.args))
