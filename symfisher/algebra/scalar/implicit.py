"""The inverse of a rising function, as an expression that can be differentiated."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import derivative, substitute


class ImplicitRoot(sp.Function):
    """ImplicitRoot(f, level, t, lower, upper) is the t between the ends at which f is the level."""

    is_real = True

    @classmethod
    def of(cls, function: sp.Expr, level: sp.Expr, x: Variable) -> ImplicitRoot:
        t = sp.Dummy(x.symbol.name, **x.symbol.assumptions0)
        return cls(substitute(function, {x.symbol: t}), level, t, x.lower, x.upper)

    @property
    def unknown(self) -> Variable:
        return Variable(*self.args[2:])

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {self.unknown.symbol}

    def _sympystr(self, printer: Any) -> str:
        function, level, t = map(printer.doprint, self.args[:3])
        return f"root({function} = {level}, {t})"

    def _eval_is_positive(self) -> bool | None:
        return self.unknown.symbol.is_nonnegative or None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        function, level, t, *_ = self.args
        slope = derivative(level - function, symbol) / derivative(function, t)
        return slope.xreplace({self: self, t: self})


class Antiderivative(sp.Function):
    """Antiderivative(f, x) is any function whose slope in x is f."""

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        slope, x = self.args
        return slope if symbol == x else Antiderivative(slope.diff(symbol), x)
