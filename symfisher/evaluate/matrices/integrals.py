"""A formula with integrals whose integrands work on whole arrays, as the length of a segment does.

A program's loops take scalars only, so each such integrand is compiled as a formula of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.names import numbered_names
from symfisher.errors import AccuracyError, NotPortableError
from symfisher.evaluate.arguments import Arguments
from symfisher.evaluate.domain import symbols_taken
from symfisher.evaluate.evaluator import OPEN_TOLERANCE
from symfisher.program.loops import outermost_totals
from symfisher.result import Result

_FIRST_PANELS, _MOST_PANELS = 8, 2000
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_CAUSE = "it holds an integral over a function of whole arrays"


def integrals_of_arrays(expr: sp.Basic) -> list[sp.Integral]:
    def is_of_arrays(total: sp.Expr) -> bool:
        inner = total.function.atoms(sp.Sum, sp.MatrixExpr)
        variable = total.variables[-1]
        return any(x.has(variable) and x.has(sp.MatrixExpr, sp.Indexed) for x in inner)

    totals = dict.fromkeys(outermost_totals(expr, within_cases=True))
    return [x for x in totals if isinstance(x, sp.Integral) and is_of_arrays(x)]


def require_no_integral_of_arrays(result: Result) -> None:
    if integrals_of_arrays(result.expr):
        raise NotPortableError(_CAUSE)


class IntegralsOfArrays:
    """An engine, which `make`s one for each integrand and limit, and one for the rest."""

    def __init__(self, result: Result, make: Callable[[Result, Arguments], Any]) -> None:
        totals, names = integrals_of_arrays(result.expr), numbered_names("w", result.domain.symbols)
        symbols = [sp.Symbol(next(names) + "_path", real=True) for _ in range(len(totals) + 1)]
        place, *self._totals = symbols
        domain = result.domain.extended(*map(Variable, symbols))

        def engine(expr: sp.Basic) -> Any:
            own = replace(result, expr=expr, domain=domain)
            return make(own, Arguments(*symbols_taken(own), domain, result.index))

        self._place, self._parts = place.name, []
        for total in totals:
            *inner, (variable, start, end) = total.limits
            body = sp.Integral(total.function, *inner) if inner else total.function
            self._parts.append(tuple(map(engine, (body.xreplace({variable: place}), start, end))))
        self._rest = engine(result.expr.xreplace(dict(zip(totals, self._totals, strict=True))))

    def __call__(self, values: dict[str, Any], batch: tuple[int, ...]) -> Any:
        pairs = zip(self._totals, self._parts, strict=True)
        found = {symbol.name: self._integral(values, batch, *parts) for symbol, parts in pairs}
        return self._rest(values | found, batch)

    def _integral(
        self, values: dict[str, Any], batch: tuple[int, ...], body: Any, *ends: Any
    ) -> Any:
        """Gauss's rule on panels, which are halved until that changes the value at no point."""
        if 0 in batch:
            return np.zeros(batch)
        start, end = (np.asarray(limit(values, batch)) for limit in ends)
        axes = (1,) * len(batch)

        def rule(lefts: Any, width: float) -> Any:
            shares = (lefts[:, None] + width * (_NODES + 1) / 2).reshape(-1, *axes)
            places = start + shares * (end - start)  # which are nan outside the conditions
            found = body(values | {self._place: places}, places.shape)
            return width / 2 * np.tensordot(_WEIGHTS, found.reshape(len(lefts), -1, *batch), (0, 1))

        lefts, width = np.arange(_FIRST_PANELS) / _FIRST_PANELS, 1 / _FIRST_PANELS
        settled, count = np.zeros(batch), 0
        whole = rule(lefts, width)
        while len(lefts):
            width, count = width / 2, count + len(lefts)
            if count > _MOST_PANELS:
                raise AccuracyError(
                    "The formula cannot be evaluated accurately: its integral does not converge."
                )
            lefts = np.stack([lefts, lefts + width])
            halves = rule(lefts.ravel(), width).reshape(2, -1, *batch)
            finer = halves.sum(axis=0)
            total = settled + finer.sum(axis=0)
            is_poor = abs(finer - whole) > OPEN_TOLERANCE / 16 * abs(total)
            is_poor |= (total == 0) & (start != end)  # a peak may lie between all the nodes
            again = is_poor.reshape(len(finer), -1).any(axis=1)
            settled = settled + finer[~again].sum(axis=0)
            lefts, whole = lefts[:, again].ravel(), halves[:, again].reshape(-1, *batch)
        return np.asarray(settled * (end - start))

    def precisely(self, values: dict[str, Any], bits: int) -> Any:
        raise NotPortableError(f'Only the backend "numpy" takes this formula, because {_CAUSE}.')
