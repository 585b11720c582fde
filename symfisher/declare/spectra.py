"""The spectrum of a stationary series, which may be written in the imaginary unit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symfisher.algebra.complex_parts import complex_parts, modulus
from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import operations
from symfisher.declare.complex_numbers import parts_of
from symfisher.declare.records import Law
from symfisher.declare.scope import Scope, read_scope
from symfisher.declare.syntax.tokens import UserInput
from symfisher.errors import DeclarationError


@dataclass(frozen=True)
class Spectrum:
    """`typed` may hold the imaginary unit. `frequency` starts at -π, or at 0."""

    typed: sp.Expr
    frequency: Variable
    params: tuple[sp.Basic, ...]
    domain: Domain

    @property
    def shown(self) -> sp.Expr:
        w = self.frequency.symbol
        return self.typed.replace(
            lambda x: x.is_Add and len(x.args) == 2, lambda x: _as_square(x, w)
        )

    @property
    def real(self) -> sp.Expr:
        """The spectrum without the unit, given that it is real and positive."""
        return _positive_form(self.typed)

    @property
    def is_two_sided(self) -> bool:
        return bool(self.frequency.lower != 0)

    @property
    def law(self) -> Law:
        """The spectrum as a function on (0, π), whose scores are those of Whittle's formula."""
        old = self.frequency.symbol
        w = sp.Symbol(old.name, positive=True)
        half = Domain((Variable(w, sp.S.Zero, sp.pi),))
        return Law(self.real.xreplace({old: w}), half, self.params, self.domain)


def read_spectrum(
    source: Any, over: Any, params: Any, given: Any, where: Any
) -> tuple[Spectrum, Scope]:
    scope = read_scope(params, given, over, [source], where=where)
    require_scalars(scope, "A spectrum")
    w, *others = scope.support.variables or [None]
    ranges = ((-sp.oo, sp.oo), (-sp.pi, sp.pi), (0, sp.pi))
    if w is None or others or w.integer or (w.lower, w.upper) not in ranges:
        raise DeclarationError(
            'over= names the frequency in radians: over="w" for a spectrum on (-pi, pi), or '
            'over="0 < w < pi" for a formula that holds on that half.'
        )
    w = Variable(w.symbol, sp.Max(w.lower, -sp.pi), sp.pi)
    scope = replace(scope, support=Domain((w,)))
    value = scope.read(source, "spectrum", imaginary=True)
    with UserInput("spectrum").reporting():
        parts_of(operations.scalar(value))  # which refuses what has no real part
    return Spectrum(operations.scalar(value), w, scope.params, scope.domain), scope


def require_scalars(scope: Scope, what: str) -> None:
    for matrix in (scope.domain + scope.support).matrices:
        raise DeclarationError(
            f"{what} takes only scalar symbols, and {matrix.symbol} is a vector or a matrix. "
            "Write its entries as symbols of their own."
        )


def _positive_form(value: sp.Expr) -> sp.Expr:
    """Factor by factor, so that a product stays one."""
    factors = sp.Mul.make_args(value)
    return sp.Mul(
        *(
            modulus(x) if x.has(sp.I) and complex_parts(x)[1] != 0 else complex_parts(x)[0]
            for x in factors
        )
    )


class Abs(sp.Abs):
    """Only for showing. SymPy's own would multiply a complex argument by its conjugate."""

    @classmethod
    def eval(cls, arg: sp.Expr) -> None:
        return None


def _as_square(total: sp.Expr, w: sp.Symbol) -> sp.Expr:
    """The reader has made |1 - a*exp(-I*w)|^2 into a sum of two squares, which this undoes."""
    for square in (x for x in total.args if x.is_Pow and x.exp == 2 and x.has(w)):
        waves = {wave: sp.exp(-sp.I * wave.args[0]) for wave in square.atoms(sp.cos) if wave.has(w)}
        if modulus(inside := square.base.xreplace(waves)) ** 2 == total:
            return Abs(inside) ** 2
    return total
