"""The normal law that an estimator, or a posterior, approaches in large samples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy as sp

from symfisher import present
from symfisher.model.formulas.formula import Formula, for_notebook, with_caveats
from symfisher.result import Result


@dataclass(frozen=True)
class AsymptoticNormal:
    """The law of the estimator of `target`, or with `of="posterior"` of `target` given the data."""

    of: str
    target: sp.Basic
    mean: Formula
    variance: Formula

    def latex(self) -> str:
        target = present.latex_of(self.target)
        subject = rf"\widehat{{{target}}}" if self.of == "mle" else rf"{target} \mid \text{{data}}"
        parts = (present.latex_of(formula._result.expr) for formula in (self.mean, self.variance))
        law = rf"{subject} \mathrel{{\dot\sim}} \mathcal{{N}}\left({', '.join(parts)}\right)"
        return self._definitions(present.as_latex, law)

    def _definitions(self, printer: Callable[[Result], str], head: str) -> str:
        """The auxiliary symbols, as the printer sets them under a formula."""
        mean, variance = self.mean._result, self.variance._result
        where = tuple(dict.fromkeys((*mean.where, *variance.where)))
        mark = sp.Symbol("Placeholder")
        shown = printer(replace(mean, expr=mark, where=where))
        return shown.replace(printer(replace(mean, expr=mark, where=())), head, 1)

    def _repr_latex_(self) -> str:
        return for_notebook(self.latex(), self.mean, self.variance)

    def __repr__(self) -> str:
        target = ", ".join(map(present.text_of, self.mean._result.about.targets))
        subject = "The MLE" if self.of == "mle" else "The posterior"
        lines = [f"{subject} of {target} is approximately normal in large samples, with"]
        for label, formula in (("mean", self.mean), ("variance", self.variance)):
            shown = present.text_of(formula._result.expr).replace("\n", "\n" + " " * 11)
            lines.append(f"  {label:8} {shown}")
        return with_caveats(
            self._definitions(present.as_text, "\n".join(lines)), self.mean, self.variance
        )
