"""The result of a derivation, as users hold it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import sympy as sp

from symfisher import check, evaluate, present
from symfisher.algebra.scalar.calculus import with_sides_replaced
from symfisher.check import Reference, Report
from symfisher.check.references.limits import AtLargeSize
from symfisher.derive.indexed.conditions import at_every_index
from symfisher.derive.indexed.leading import growing_symbol, leading
from symfisher.errors import CheckFailedError, NoClosedFormError
from symfisher.model.as_sympy import AsSympy
from symfisher.present import plots
from symfisher.present.steps.telling import Steps
from symfisher.public import Public
from symfisher.result import Result

if TYPE_CHECKING:
    from symfisher.compare.agreement import Agreement


class Formula(AsSympy, Public):
    """A derived expression, which was compared with independent numerics when it was made.

    `quick_check` is the report of that comparison.
    """

    def __init__(
        self,
        result: Result,
        reference: Reference,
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
        if self.quick_check.has_no_value:
            raise NoClosedFormError(
                f"The result was withheld, since {self.quick_check.detail}. Check that the model, "
                "and what is asked of it, are real and finite for the declared values."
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
        # A count's limit reads as it was derived: n > 2 rather than n >= 3.
        strict = {(c.lhs, c.rhs + 1): c for c in self._result.conditions if isinstance(c, sp.Gt)}
        stated = (
            strict.get(c.args, c) if isinstance(c, sp.Ge) and c.lhs.is_integer else c
            for c in self._result.valid_domain.conditions
        )
        return tuple(self._as_declared(at_every_index(c, self._result)) for c in stated)

    @property
    def steps(self) -> Steps:
        """The derivation as it was carried out: records with a `rule` and an `equation`.

        It prints as text, and has `markdown()` and `latex()`.
        """
        return Steps.of(self._result, str(self.quick_check), self._provisos, self._own_symbols)

    @property
    def _provisos(self) -> tuple[sp.Basic, ...]:
        """Conditions on how the formula is read, which no domain holds."""
        return ()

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

    def leading(self, size: str | sp.Basic = "N") -> Formula:
        """The leading term of each entry as the symbol `size` grows. It is not exact."""
        symbol = growing_symbol(self._result, size)
        result = leading(self._result, symbol)
        reference = AtLargeSize(self._result, result.expr, symbol)
        return Formula(result, reference, self._own_symbols)

    def latex(self, symbols: Mapping[Any, str] | None = None, *, width: float = 345) -> str:
        """The formula for a paper, without the surrounding dollar signs.

        `symbols` gives the spelling of names, and lines break to fit `width` points.
        """
        return ("" if self.is_exact else r"\approx ") + present.as_latex(
            self._result, symbols, width
        )

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """A function that takes the symbols by keyword and is nan outside the conditions."""
        return evaluate.compile_result(self._result, backend)

    def code(self, language: str, name: str | None = None) -> str:
        """Stand-alone source of the same function, in "python", "c", "r" or "octave" (MATLAB)."""
        from symfisher import export

        return export.code(self._to_export(), language, name, self._caveat)

    def _to_export(self) -> Result:
        return self._result

    def plot(self, /, *, ax: Any = None, entry: Any = None, **values: Any) -> Any:
        """Draw the formula against one or two symbols, and return the Matplotlib axes.

        A tuple is a range to sweep, a number fixes a symbol, and a list draws a curve for each
        value. A symbol without a value is swept over its domain. `entry` picks one of a matrix.
        """
        return plots.plot_formula(self._result, self.compile(), values, entry, ax)

    def verify(self) -> Report:
        """Compare the formula thoroughly with numerics that start from the declaration."""
        return self._check(thorough=True)

    def check(self, candidate: Any) -> Agreement:
        """Is this other formula the same? It is text, LaTeX, SymPy, or a function of keywords.

        >>> from symfisher import families
        >>> families.poisson().fisher(n="n").check(r"\\frac{n}{\\mu}")
        proved equal
        """
        from symfisher.compare.agreement import compared

        candidate = candidate._result if isinstance(candidate, Formula) else candidate
        return compared(
            candidate, self._result, present.latex_of, present.inline, bool(self._provisos)
        )

    def _check(self, thorough: bool) -> Report:
        return (check.thorough if thorough else check.quick)(self._result, self._reference)

    def _as_declared(self, statement: sp.Basic) -> sp.Basic:
        return present.with_named_ones(with_sides_replaced(statement, self._own_symbols))

    @property
    def _caveat(self) -> str:
        """What stands beside the formula wherever it is shown, unless the check agreed."""
        return "" if self.quick_check.ok else f"Not confirmed: the check was {self.quick_check}."

    def _latex(self, printer: Any) -> str:
        return self.latex()

    def _repr_latex_(self) -> str:
        caveat = r"\quad \text{(not confirmed: the check was inconclusive)}" if self._caveat else ""
        return rf"$\displaystyle {self.latex(width=520)}{caveat}$"

    def __repr__(self) -> str:
        text = ("" if self.is_exact else "≈ ") + present.as_text(self._result)
        return f"{text}\n{self._caveat}" if self._caveat else text
