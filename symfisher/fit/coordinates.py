"""Coordinates that range over all real numbers while the parameters stay within their limits."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import derivative
from symfisher.fit.arrays import Array, ArrayFunction, Values
from symfisher.fit.parameters import Parameters, PointPiece


class Coordinates:
    """Each matrix has coordinates of its own. The scalars go together, as one may limit another.

    A limit that varies by row is left to the likelihood, which tests every condition anyway.
    `pieces` are in an order in which limits come before their use.
    """

    def __init__(self, parameters: Parameters, domain: Domain, known: Values) -> None:
        self.parameters, own = parameters, {piece.symbol: piece for piece in parameters.pieces}
        self.pieces = [own[symbol] for symbol in domain.symbols if symbol in own]
        scalars = [piece for piece in self.pieces if not piece.shape]
        self._parts: list[_Intervals | PointPiece] = [piece for piece in self.pieces if piece.shape]
        self._parts += [_Intervals(scalars, domain, known)] if scalars else []
        self.limits = np.zeros(parameters.size, int)
        for part in self._parts:
            self.limits[part.places] = part.limits

    def to_params(self, u: Array) -> Array:
        point = np.empty(u.shape)
        for part in self._parts:
            point[..., part.places] = part.from_line(u[..., part.places])
        return point

    def from_params(self, point: Array) -> Array:
        u = np.empty(point.shape)
        for part in self._parts:
            u[..., part.places] = part.to_line(point[..., part.places])
        return u

    def jacobian(self, u: Array) -> Array:
        slopes = np.zeros((len(u), len(u)))
        for part in self._parts:
            slopes[part.places[:, None], part.places] = part.jacobian(u[part.places])
        return slopes

    def movement(self, place: int, rises: bool) -> str:
        """Such as "sigma → 0", as the coordinate in this place rises or falls without end."""
        part = next(part for part in self._parts if place in part.places)
        return part.movement(list(part.places).index(place), rises)


class _Intervals:
    """A free scalar as it is, the log of the distance to one limit, or log odds between two."""

    def __init__(self, pieces: list[PointPiece], domain: Domain, known: Values) -> None:
        steady = {s: column for s, column in known.items() if not column.ndim}
        self._constants, params = list(steady.values()), [piece.symbol for piece in pieces]
        self.places = np.concatenate([piece.places for piece in pieces])
        us = [sp.Dummy("u", real=True) for _ in params]
        forward: dict[sp.Basic, sp.Expr] = {}
        self._variables = []
        for param, u in zip(params, us, strict=True):
            self._variables.append(_with_limits_in(domain.variable(param), {*steady, *forward}))
            forward[param] = _from_line(self._variables[-1], u).xreplace(forward)
        self.limits = np.array([(v.lower != -sp.oo) + (v.upper != sp.oo) for v in self._variables])

        values = list(forward.values())
        first = [derivative(value, u) for value in values for u in us]
        self._forward = ArrayFunction(values, [*us, *steady])
        self._backward = ArrayFunction(list(map(_to_line, self._variables)), [*params, *steady])
        self._first = ArrayFunction(first, [*us, *steady])

    def from_line(self, u: Array) -> Array:
        return np.array(self._forward(*u.T, *self._constants)).T

    def to_line(self, point: Array) -> Array:
        return np.array(self._backward(*point.T, *self._constants)).T

    def jacobian(self, u: Array) -> Array:
        return np.array(self._first(*u, *self._constants)).reshape(len(u), len(u))

    def movement(self, k: int, rises: bool) -> str:
        x = self._variables[k]
        is_reversed = x.lower == -sp.oo and x.upper != sp.oo
        return f"{x.symbol} → {present.text_of(x.upper if rises != is_reversed else x.lower)}"


def _with_limits_in(variable: Variable, symbols: set[sp.Basic]) -> Variable:
    """A limit that is finite only in some cases is dropped too."""
    limits = (variable.lower, variable.upper)
    unusable = (x.free_symbols - (set() if x.has(sp.oo, -sp.oo) else symbols) for x in limits)
    return variable.without_limits_in(set().union(*unusable))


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
