"""What fits and simulations need of a model: the law of one row of data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher import check, present
from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import Law
from symfisher.errors import NotRegularError
from symfisher.fit import design
from symfisher.fit.data import Data
from symfisher.fit.targets import Targets
from symfisher.model.formulas.formula import Formula
from symfisher.model.sources.base import Source
from symfisher.model.sources.scalar.indexed import Indexed
from symfisher.model.sources.scalar.law import ScalarLaw


@dataclass(frozen=True)
class OneRow:
    source: ScalarLaw
    law: Law
    log_likelihood: sp.Expr

    @staticmethod
    def of(source: Source, method: str = "fit") -> OneRow:
        whole = source.ability(ScalarLaw, method)
        one = whole.one if isinstance(whole, Indexed) else whole
        return OneRow(one, whole.law, whole.log_likelihood)

    def expected_root(self, rows: Data) -> Any:
        """A square root of the inverse information in these rows, which hold the parameters."""
        result = Formula(self.source.information)._result
        total = design.total_information(result, rows.columns, rows.weights)
        if not np.isfinite(total).all():
            needs = ", ".join(map(present.text_of, result.conditions))
            raise NotRegularError(
                f"The expected information is not finite at {rows.values_in(0, self.law.params)}"
                f"{f': it needs {needs}' if needs else ''}. The usual theory does not apply there."
            )
        return design.root_of_inverse(total)

    def is_regular(self, rows: Data) -> bool:
        """Whether the usual theory holds at the parameters in these rows.

        The rows with the extremes of each covariate stand for all.
        """
        used = {s: column for s, column in rows.columns.items() if s in self.law.domain.symbols}
        columns = np.broadcast_arrays(*replace(rows, columns=used).thinned(2).columns.values())
        points = [
            Domain(tuple(map(_only_value, used, values)))
            for values in np.unique(np.column_stack(columns), axis=0)
        ]
        laws = [replace(self.law, domain=point) for point in points]
        try:
            for law in laws:
                check.require_regular(law)
        except NotRegularError:
            return False
        if any(variable.integer for variable in self.law.support.variables):
            return True  # a long sum of special functions can cost far more than the fit
        return check.is_finite(check.information_of(laws[0]), points[0]) is not False

    def targets(self, rows: Data) -> Targets:
        constants = {symbol: value for symbol, value in rows.columns.items() if not value.ndim}
        return Targets(self.law.params, self.law.domain, constants)


def _only_value(symbol: sp.Symbol, value: float) -> Variable:
    exact = sp.Rational(*float(value).as_integer_ratio())
    return Variable(symbol, exact, exact, True, True)
