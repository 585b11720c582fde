"""Whether an integral is finite near 0, from the order at which its integrand is seen to behave."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.domain import Domain
from symfisher.check.effort import Budget, Effort, Field, Point, key, log_size, tentative
from symfisher.check.numbers.lowering import evaluate, field
from symfisher.check.points.sampler import DomainSampler, Draw

# The variable is 2 to minus each of these. Integrals and series are out of reach sooner.
_CLOSED, _OPEN = range(14, 99, 14), range(2, 25, 2)
_SETTLING, _NEGLIGIBLE, _CLEAR = 0.6, 2e-3, 0.05
_DRAWS, _WORK = (Draw(0), Draw(1), Draw(2)), 1.5e6


def is_finite_near_zero(
    integrand: sp.Expr,
    places: Sequence[tuple[sp.Symbol, sp.Expr]],
    small: sp.Symbol,
    domain: Domain,
) -> bool | None:
    """`places` gives some symbols by `small`. A few points of `domain` must all agree."""
    verdicts, is_open = set(), integrand.has(sp.Integral, sp.Sum)
    whole, sampler = field(small * integrand), DomainSampler(domain)

    def function(point: Point, effort: Effort) -> np.ndarray:
        return whole(point | {key(x): evaluate(y, point, effort).mid() for x, y in places}, effort)

    others = sp.Tuple(integrand, *places).free_symbols & set(domain.symbols)
    for draw in _DRAWS if others else _DRAWS[:1]:
        orders, verdict = [], None
        with tentative(
            Effort(*((32, 192) if is_open else (160, 1024)), False, Budget(_WORK))
        ) as effort:
            point = sampler.draw(draw, effort)
            for order in _orders(function, small, point, _OPEN if is_open else _CLOSED, effort):
                orders.append(order)
                if (verdict := _verdict(orders[-4:])) is not None:
                    break
        if verdict is None:
            return None
        verdicts.add(verdict)
    return verdicts.pop() if len(verdicts) == 1 else None


def _orders(
    function: Field, small: sp.Symbol, point: Point, depths: range, effort: Effort
) -> Iterator[float]:
    """The powers of the variable that lead from each value to the next."""

    def sizes() -> Iterator[float]:
        for depth in depths:
            value = function(point | {key(small): arb(2) ** -depth}, effort)[0, 0]
            if not (
                isinstance(value, arb) and not value.contains(0) and value.rel_accuracy_bits() > 14
            ):
                return
            yield log_size(value)

    step = float(arb(2).log()) * depths.step
    return ((earlier - later) / step for earlier, later in pairwise(sizes()))


def _verdict(orders: list[float]) -> bool | None:
    """A logarithm settles too slowly to be told from a small power, and gets none."""
    if len(orders) < 4:
        return None
    moves = [b - a for a, b in pairwise(orders)]
    for side in (1, -1):
        if all(side * x > 1 for x in (*orders, *moves)):  # faster than any power
            return side == 1
    if not _is_settling(moves):
        return None
    if abs(orders[-1]) > _CLEAR + 2 * abs(moves[-1]):
        return orders[-1] > 0
    return False if abs(orders[-1]) < _NEGLIGIBLE and _is_settling(orders) else None


def _is_settling(values: list[float]) -> bool:
    return all(abs(b) <= max(_SETTLING * abs(a), 1e-7) for a, b in pairwise(values))
