"""The inverse of a rising function, as an expression that can be differentiated."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import derivative, substitute
from symfisher.errors import NotRegularError


class ImplicitRoot(sp.Function):
    """ImplicitRoot(f, level, t, lower, upper) is the t between the ends at which f is the level.

    For an integer t, it is the least at which f reaches the level.
    """

    is_real = True

    @classmethod
    def of(cls, function: sp.Expr, level: sp.Expr, x: Variable) -> ImplicitRoot:
        t = sp.Dummy(x.symbol.name, **x.symbol.assumptions0)
        return cls(substitute(function, {x.symbol: t}), level, t, x.lower, x.upper)

    @property
    def unknown(self) -> Variable:
        t, lower, upper = self.args[2:]
        if not t.is_integer:
            return Variable(t, lower, upper)
        return Variable(t, lower, upper, lower != -sp.oo, upper != sp.oo, integer=True)

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {self.unknown.symbol}

    def _sympystr(self, printer: Any) -> str:
        function, level, t = map(printer.doprint, self.args[:3])
        return f"root({function} {'>=' if self.unknown.integer else '='} {level}, {t})"

    def _eval_is_positive(self) -> bool | None:
        x = self.unknown
        return (x.symbol.is_positive if x.integer else x.symbol.is_nonnegative) or None

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        function, level, t, *_ = self.args
        if self.unknown.integer:
            raise NotRegularError(
                f"The quantile of a count moves in steps, so it has no slope in {symbol}, and the "
                "Cramér-Rao theory does not apply. Take a smooth target, such as cdf()."
            )
        slope = derivative(level - function, symbol) / derivative(function, t)
        return slope.xreplace({self: self, t: self})


class Antiderivative(sp.Function):
    """Antiderivative(f, x) is any function whose slope in x is f."""

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        slope, x = self.args
        return slope if symbol == x else Antiderivative(slope.diff(symbol), x)
