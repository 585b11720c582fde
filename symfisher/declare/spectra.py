"""The spectrum of a stationary series, which may be written in the imaginary unit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.declare import operations
from symfisher.declare.limits import Refusal
from symfisher.declare.records import Law
from symfisher.declare.scope import Scope, read_scope
from symfisher.declare.syntax.tokens import UserInput
from symfisher.errors import DeclarationError

Parts = tuple[sp.Expr, sp.Expr]


@dataclass(frozen=True)
class Spectrum:
    """`typed` has the symbol `unit` for the imaginary one. `frequency` starts at -π, or at 0."""

    typed: sp.Expr
    unit: sp.Symbol
    frequency: Variable
    params: tuple[sp.Basic, ...]
    domain: Domain

    @property
    def parts(self) -> Parts:
        """The real and the imaginary part of what was typed."""
        return _parts(self.typed, self.unit)

    @property
    def real(self) -> sp.Expr:
        """The spectrum without the unit, given that it is real and positive."""
        return _modulus(self.typed, self.unit) if self.typed.has(self.unit) else self.typed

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
    # The reader refuses numbers that are not real, so a symbol without assumptions takes its place.
    unit = sp.Symbol("I'" if any(symbol.name == "I" for symbol in scope.symbols) else "I")
    if isinstance(source, sp.Basic):
        source = source.xreplace({sp.I: unit})
    value = replace(scope, domain=scope.domain.extended(Variable(unit))).read(source, "spectrum")
    with UserInput("spectrum").reporting():
        spectrum = Spectrum(operations.scalar(value), unit, w, scope.params, scope.domain)
        _parts(spectrum.typed, unit)
    return spectrum, scope


def require_scalars(scope: Scope, what: str) -> None:
    for matrix in (scope.domain + scope.support).matrices:
        raise DeclarationError(
            f"{what} takes only scalar symbols, and {matrix.symbol} is a vector or a matrix. "
            "Write its entries as symbols of their own."
        )


def _modulus(value: sp.Expr, unit: sp.Symbol) -> sp.Expr:
    """Factor by factor, so that a product stays one. A real factor is left as it is."""
    if not value.has(unit):
        return value
    if value.is_Mul:
        return sp.Mul(*(_modulus(factor, unit) for factor in value.args))
    if isinstance(value, sp.Abs):
        real, rest = value.args[0].as_independent(unit, as_Add=False)
        return abs(real) * _size(rest, unit)
    if isinstance(value, sp.exp):
        return sp.exp(_parts(value.exp, unit)[0])
    if value.is_Pow and isinstance(value.base, sp.Abs) and not value.exp.has(unit):
        return _modulus(value.base, unit) ** value.exp
    real, imaginary = _parts(value, unit)
    return real if imaginary == 0 else _size(value, unit)


def _size(value: sp.Expr, unit: sp.Symbol) -> sp.Expr:
    if value.is_Mul:
        return sp.Mul(*(_size(factor, unit) for factor in value.args))
    if value.is_Pow and not value.exp.has(unit):
        return _size(value.base, unit) ** value.exp
    if isinstance(value, sp.exp):
        return _modulus(value, unit)
    real, imaginary = (-x if x.could_extract_minus_sign() else x for x in _parts(value, unit))
    return sp.sqrt(real**2 + imaginary**2)


def _parts(value: sp.Expr, unit: sp.Symbol) -> Parts:
    """SymPy's own split multiplies everything out, and cannot tell that sqrt(a - b) is real."""
    if not value.has(unit):
        return value, sp.S.Zero
    if value == unit:
        return sp.S.Zero, sp.S.One
    if isinstance(value, sp.Abs):
        return _modulus(value, unit), sp.S.Zero
    if isinstance(value, sp.Piecewise):
        cases = [(_parts(form, unit), test) for form, test in value.args]
        if not any(test.has(unit) for _, test in cases):
            x, y = (sp.Piecewise(*((form[k], test) for form, test in cases)) for k in (0, 1))
            return x, y
    args = [_parts(arg, unit) if isinstance(arg, sp.Expr) else (arg, 1) for arg in value.args]
    (x, y), *others = args
    if value.is_Add:
        return sp.Add(*(a for a, _ in args)), sp.Add(*(b for _, b in args))
    if value.is_Mul:
        for a, b in others:
            x, y = x * a - y * b, x * b + y * a
        return x, sp.S.Zero if is_zero(y, Domain()) else y
    if isinstance(value, sp.conjugate | sp.re | sp.im):
        return {sp.conjugate: (x, -y), sp.re: (x, sp.S.Zero), sp.im: (y, sp.S.Zero)}[value.func]
    if all(b == 0 for _, b in args):
        return value.func(*(a for a, _ in args)), sp.S.Zero
    if isinstance(value, sp.exp):
        return sp.exp(x) * sp.cos(y), sp.exp(x) * sp.sin(y)
    if value.is_Pow and value.exp == -1:
        return x / (x**2 + y**2), -y / (x**2 + y**2)
    if value.is_Pow and others[0][1] == 0:
        size, power = sp.sqrt(x**2 + y**2), others[0][0]
        angle = 2 * sp.atan(y / (size + x))
        return size**power * sp.cos(power * angle), size**power * sp.sin(power * angle)
    raise Refusal(
        f"{value} is not real. The imaginary unit may stand in sums, products, powers, exp and abs."
    )
