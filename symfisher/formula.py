"""The result of a derivation, as users hold it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp

from symfisher import check, emit
from symfisher.errors import CheckFailedError
from symfisher.result import Result, Step, with_sides_replaced


class Formula:
    """A derived expression, which was compared with independent numerics when it was made.

    `quick_check` is the report of that comparison.
    """

    def __init__(
        self,
        result: Result,
        reference: check.Reference,
        own_symbols: Mapping[sp.Basic, sp.Basic] | None = None,
    ) -> None:
        self._result = result
        self._reference = reference
        self._own_symbols = dict(own_symbols or {})
        self.quick_check = self._check(thorough=False)
        if self.quick_check.verdict == "disagrees":
            raise CheckFailedError(
                f"The derived formula was withheld: {self.quick_check}. "
                "This is a fault in symfisher; please report the declaration."
            )

    @property
    def expr(self) -> sp.Basic:
        """The formula as plain SymPy, in the user's own symbols."""
        return self._result.expr.xreplace(self._own_symbols)

    @property
    def where(self) -> dict[sp.Basic, sp.Basic]:
        """The definition of each auxiliary symbol in `expr`."""
        return {
            symbol.xreplace(self._own_symbols): self._as_declared(meaning)
            for definition in self._result.where
            for symbol, meaning in definition.meanings.items()
        }

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """Where the formula holds and is finite: the declared limits, narrowed by derived ones."""
        stated = self._result.valid_domain.conditions
        return tuple(self._as_declared(condition) for condition in stated)

    @property
    def steps(self) -> tuple[Step, ...]:
        """The derivation as it was carried out."""
        return tuple(s.tidied().substituted(self._own_symbols) for s in self._result.steps)

    @property
    def is_closed_form(self) -> bool:
        """False when an integral or an infinite sum is left."""
        parts = [self._result.expr, *self.where.values()]
        return not any(
            part.has(sp.Integral)
            or any(sp.Tuple(*total.limits).has(sp.oo, -sp.oo) for total in part.atoms(sp.Sum))
            for part in parts
        )

    @property
    def is_exact(self) -> bool:
        """False for an approximation that holds for a large sample, which is shown with ≈."""
        return self._result.exact

    def latex(self) -> str:
        """The formula for a paper, without the surrounding dollar signs."""
        return ("" if self.is_exact else r"\approx ") + emit.latex(self._result)

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """A function that takes the symbols by keyword and is nan outside the conditions."""
        return emit.compile_result(self._result, backend)

    def verify(self) -> check.Report:
        """Compare the formula thoroughly with numerics that start from the declaration."""
        return self._check(thorough=True)

    def _check(self, thorough: bool) -> check.Report:
        return (check.thorough if thorough else check.quick)(self._result, self._reference)

    def _as_declared(self, statement: sp.Basic) -> sp.Basic:
        return with_sides_replaced(statement, self._own_symbols)

    def _sympy_(self) -> sp.Basic:
        return self.expr

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.latex()}$"

    def __repr__(self) -> str:
        return ("" if self.is_exact else "≈ ") + emit.text(self._result)
