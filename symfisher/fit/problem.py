"""A law and its data, made ready for the search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.declare import Law
from symfisher.derive.likelihood import log_density
from symfisher.errors import DataError
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.data import Data, Table, by_symbol, require_inside
from symfisher.fit.forms import outside_zero_pieces
from symfisher.fit.likelihood import Likelihood, Term
from symfisher.fit.maximum import Search


def search_for(
    law: Law, log_likelihood: sp.Expr, data: Data, survival: Callable[[], sp.Expr] | None = None
) -> Search:
    """`survival` derives the chance of exceeding the observation, if a row is censored."""
    limits = [c for c in law.domain.conditions if c.free_symbols <= {*law.params, *data.columns}]
    inside = [*_inequalities(law.support), *outside_zero_pieces(law.density)]
    observed = Term(log_likelihood, [*limits, *inside], law.params, data)
    censored = None
    if survival and not data.observed.all():
        [x] = law.support.variables
        chance = survival()
        expr, limits = log_density(chance, law), [*limits, *outside_zero_pieces(chance)]
        if x.lower.has(*law.params):  # below the support, survival is certain
            above = sp.And(*_inequalities(Domain((replace(x, upper=sp.oo),))))
            expr = sp.Piecewise((expr, above), (0, True))
        below = _inequalities(Domain((replace(x, lower=-sp.oo),)))
        censored = Term(expr, [*limits, *below], law.params, data)
    return Search(
        Likelihood(law.params, observed, censored, data),
        Coordinates(law.params, law.domain, data),
        list(law.support.symbols),
    )


def _inequalities(support: Domain) -> list[sp.Basic]:
    """The conditions, with a limit that is finite only in some cases written out for those."""
    found = []
    for condition in support.conditions:
        if not (condition.is_Relational and isinstance(condition.rhs, sp.Piecewise)):
            found.append(condition)
            continue
        earlier: list[sp.Basic] = []
        for limit, case in condition.rhs.args:
            if not limit.is_infinite:
                holds = condition.func(condition.lhs, limit, evaluate=False)
                found.append(sp.Or(*earlier, ~case, holds))
            earlier.append(case)
    return found


def guesses_in(start: Any, law: Law, data: Data) -> dict[int, float]:
    """Start values by the position of the parameter, from a mapping or a list of them all."""
    is_list = isinstance(start, list | tuple) or (isinstance(start, np.ndarray) and start.ndim)
    if is_list and len(start) == len(law.params):
        start = dict(zip(law.params, start, strict=True))
    values, table = by_symbol(start, law.domain.symbols, "start"), Table({}, 1, "start=")
    columns = {s: table.column(s.name, np.nan if v is None else v) for s, v in values.items()}
    for symbol, value in columns.items():
        if symbol not in law.params or value.ndim:
            listed = ", ".join(map(str, law.params))
            raise DataError(f"start= takes one number for any of {listed}, so not for {symbol}.")
    try:
        require_inside(replace(data, columns=data.columns | columns), law.domain)
    except DataError as error:
        raise DataError(f"In start=, {error}") from None
    return {law.params.index(symbol): float(value) for symbol, value in columns.items()}
