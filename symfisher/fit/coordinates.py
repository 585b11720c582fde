"""Coordinates that range over all real numbers while the parameters stay within their limits."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import derivative
from symfisher.fit.arrays import ArrayFunction
from symfisher.fit.data import Data


class Coordinates:
    """A free parameter as it is, the log of the distance to one limit, or log odds between two.

    Points run along the last axis of an array. A limit that varies by row is left to the
    likelihood, which tests every condition anyway.
    """

    def __init__(self, params: Sequence[sp.Basic], domain: Domain, data: Data) -> None:
        steady = {s: column for s, column in data.columns.items() if not column.ndim}
        self._constants = list(steady.values())
        us = [sp.Dummy("u", real=True) for _ in params]
        forward: dict[sp.Basic, sp.Expr] = {}
        backward, usable = {}, {}
        for declared in (v for v in domain.variables if v.symbol in params):
            symbol = declared.symbol
            usable[symbol] = variable = _with_limits_in(declared, {*steady, *forward})
            forward[symbol] = _from_line(variable, us[params.index(symbol)]).xreplace(forward)
            backward[symbol] = _to_line(variable)
        self.order = [params.index(symbol) for symbol in usable]  # limits come before their use
        self.variables = [usable[param] for param in params]
        self.limits = np.array([(v.lower != -sp.oo) + (v.upper != sp.oo) for v in self.variables])

        values = [forward[param] for param in params]
        first = [derivative(value, u) for value in values for u in us]
        scores = [sp.Dummy("g", real=True) for _ in params]
        pulled = [derivative(sp.Add(*map(sp.Mul, scores, values)), u) for u in us]
        second = [derivative(slope, u) for slope in pulled for u in us]
        self._forward = ArrayFunction(values, [*us, *steady])
        self._backward = ArrayFunction([backward[p] for p in params], [*params, *steady])
        self._first = ArrayFunction(first, [*us, *steady])
        self._second = ArrayFunction(second, [*us, *scores, *steady])

    def to_params(self, u: Any) -> Any:
        return np.array(self._forward(*u.T, *self._constants)).T

    def from_params(self, point: Any) -> Any:
        return np.array(self._backward(*point.T, *self._constants)).T

    def jacobian(self, u: Any) -> Any:
        return np.array(self._first(*u, *self._constants)).reshape(len(u), len(u))

    def bending(self, u: Any, score: Any) -> Any:
        """What the curvature of the coordinates adds to the Hessian of a function."""
        return np.array(self._second(*u, *score, *self._constants)).reshape(len(u), len(u))


def _with_limits_in(variable: Variable, symbols: set[sp.Basic]) -> Variable:
    def usable(limit: sp.Expr) -> bool:
        endless = limit.has(sp.oo, -sp.oo) and limit.free_symbols
        return limit.free_symbols <= symbols and not endless

    symbol = variable.symbol
    lowest = sp.S.Zero if symbol.is_nonnegative else -sp.oo
    highest = sp.S.Zero if symbol.is_nonpositive else sp.oo
    return Variable(
        symbol,
        variable.lower if usable(variable.lower) else lowest,
        variable.upper if usable(variable.upper) else highest,
    )


def _from_line(variable: Variable, u: sp.Symbol) -> sp.Expr:
    lower, upper = variable.lower, variable.upper
    if upper == sp.oo:
        return u if lower == -sp.oo else lower + sp.exp(u)
    return upper - sp.exp(u) if lower == -sp.oo else lower + (upper - lower) / (1 + sp.exp(-u))


def _to_line(variable: Variable) -> sp.Expr:
    x, lower, upper = variable.symbol, variable.lower, variable.upper
    if upper == sp.oo:
        return x if lower == -sp.oo else sp.log(x - lower)
    return sp.log(upper - x) if lower == -sp.oo else sp.log(x - lower) - sp.log(upper - x)
