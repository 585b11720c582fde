"""The least upper bound of a function of one step, as an expression."""

from __future__ import annotations

from typing import Any

import sympy as sp


class Supremum(sp.Function):
    """Supremum(f, h, upper) is that of f ≥ 0 over 0 < h < upper, and 0 if there is no such h.

    The step h may be an integer.
    """

    is_real = True

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {self.args[1]}

    def _range(self, printer: Any) -> str:
        step, upper = self.args[1:]
        if upper == sp.oo:
            return f"{printer._print(step)} > 0"
        return f"0 < {printer._print(step)} < {printer._print(upper)}"

    def _sympystr(self, printer: Any) -> str:
        kind = "integer " * bool(self.args[1].is_integer)
        return f"sup({printer._print(self.args[0])}, {kind}{self._range(printer)})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        kind = rf",\ {printer._print(self.args[1])} \in \mathbb{{Z}}" * bool(
            self.args[1].is_integer
        )
        tex = (
            rf"\sup_{{{self._range(printer)}{kind}}} {printer.parenthesize(self.args[0], 50, True)}"
        )
        return tex if exp is None else rf"\left({tex}\right)^{{{exp}}}"
