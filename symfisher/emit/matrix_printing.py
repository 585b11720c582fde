"""Products and powers of matrices, printed as a paper would."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.algebra.matrix.bindings import rewritten
from symfisher.result import Result


class _Product(sp.MatMul):
    """The scalar's denominator goes last, or under the whole, and brackets only where needed."""

    def _pieces(self) -> tuple[str, sp.Expr, sp.Expr, list[sp.MatrixExpr]]:
        scalar = sp.Mul(*(factor for factor in self.args if not factor.is_Matrix))
        is_negative = scalar.as_coeff_Mul()[0].is_negative
        top, bottom = sp.fraction(-scalar if is_negative else scalar)
        return "-" * bool(is_negative), top, bottom, [x for x in self.args if x.is_Matrix]

    def _sympystr(self, printer: Any) -> str:
        sign, top, bottom, matrices = self._pieces()
        factors = [*([] if top == 1 else [top]), *matrices]
        above = "*".join(_enclosed(printer._print(x), x.is_Add, "(%s)") for x in factors)
        below = _enclosed(printer._print(bottom), bottom.is_Add or bottom.is_Mul, "(%s)")
        return sign + (above if bottom == 1 else f"{above}/{below}")

    def _latex(self, printer: Any) -> str:
        sign, top, bottom, matrices = self._pieces()
        loose = sp.Add | sp.KroneckerProduct
        brackets = r"\left(%s\right)"
        parts = [_enclosed(printer._print(x), isinstance(x, loose), brackets) for x in matrices]
        if bottom != 1:
            parts.insert(0, rf"\frac{{{printer._print(top)}}}{{{printer._print(bottom)}}}")
        elif top != 1:
            parts.insert(0, _enclosed(printer._print(top), top.is_Add, brackets))
        return sign + " ".join(parts)


class _Power(sp.MatPow):
    def _latex(self, printer: Any) -> str:
        is_bare = isinstance(self.base, sp.MatrixSymbol | sp.MatrixBase)
        base = _enclosed(printer._print(self.base), not is_bare, r"\left(%s\right)")
        return f"{base}^{{{self.exp if self.exp.is_Rational else printer._print(self.exp)}}}"


def _enclosed(text: str, needed: bool, brackets: str) -> str:
    return brackets % text if needed else text


def for_print(record: Result | sp.Basic) -> Any:
    """The same result or expression, in nodes that print well."""
    return rewritten(record, _converted)


def _converted(expr: sp.Basic) -> sp.Basic:
    if not expr.has(sp.MatMul, sp.MatPow):
        return expr
    args = [_converted(arg) for arg in expr.args]
    if isinstance(expr, sp.Rel):
        return expr.func(*args, evaluate=False)
    return {sp.MatMul: _Product, sp.MatPow: _Power}.get(type(expr), expr.func)(*args)
