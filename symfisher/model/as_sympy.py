"""What lets a Formula stand wherever SymPy expects an expression."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from symfisher.errors import ArgumentError
from symfisher.evaluate.arguments import keyword_for


def _arithmetic(
    operation: Callable[[Any, Any], Any], reflected: bool = False
) -> Callable[..., Any]:
    def method(self: AsSympy, other: Any) -> sp.Basic:
        sides = self._sympy_(), sp.sympify(other, strict=True)
        return operation(*sides[:: -1 if reflected else 1])

    return method


class AsSympy:
    """Indexing, arithmetic and `subs` give plain SymPy, which no check has seen."""

    __iter__ = None
    __array_ufunc__ = None

    @property
    def expr(self) -> sp.Basic:
        raise NotImplementedError

    @property
    def where(self) -> dict[sp.Basic, sp.Basic]:
        raise NotImplementedError

    def _sympy_(self) -> sp.Basic:
        """With the parts that `where` merely names put back."""
        expr = self.expr
        for symbol, meaning in reversed(self.where.items()):
            if symbol.is_Symbol and isinstance(meaning, sp.Expr):
                expr = expr.xreplace({symbol: meaning})
        return expr

    def subs(self, values: Any = (), value: Any = None, /, **named: Any) -> sp.Basic:
        """Substitute by name: `subs(k=2)`, `subs("k", 2)`, or a mapping of names or symbols."""
        pairs = [(values, value)] if value is not None else values
        pairs = [*(pairs.items() if isinstance(pairs, Mapping) else pairs), *named.items()]
        if any(isinstance(new, str) for _, new in pairs):
            raise ArgumentError("subs takes numbers and SymPy objects as values, not text.")
        expr = self._sympy_()
        found = {keyword_for(str(old)): sp.sympify(new, strict=True) for old, new in pairs}
        symbols = {keyword_for(str(s)): s for s in expr.free_symbols}
        return expr.subs({symbols[n]: new for n, new in found.items() if n in symbols})

    def __getitem__(self, place: Any) -> sp.Basic:
        if not (expr := self._sympy_()).is_Matrix:
            raise ArgumentError("This formula is a scalar, so it has no entries.")
        try:
            return expr[place]
        except TypeError:
            raise ArgumentError(
                f"An entry is taken by numbers, as in [0, 1], not {place!r}."
            ) from None

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        """Which is how SymPy's Matrix reads an object that it does not know."""
        expr = self._sympy_()
        return np.array(expr.tolist() if expr.is_Matrix else [[expr]], dtype=dtype or object)

    def __float__(self) -> float:
        if (expr := self._sympy_()).free_symbols or expr.is_Matrix:
            raise ArgumentError("This formula is not one number. Use compile() to evaluate it.")
        return float(expr)

    def __neg__(self) -> sp.Basic:
        return -self._sympy_()

    __add__, __radd__ = _arithmetic(operator.add), _arithmetic(operator.add, True)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __mul__, __rmul__ = _arithmetic(operator.mul), _arithmetic(operator.mul, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __pow__ = _arithmetic(operator.pow)
