"""The exact mean of a polynomial in sample means, from the moments of one observation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from math import comb, prod

import sympy as sp

from symfisher.algebra.scalar.polynomials import degree_of
from symfisher.derive.shapes import as_matrix
from symfisher.result import Result

Expect = Callable[[sp.Basic], Result]
Powers = tuple[int, ...]

HIGHEST_DEGREE = 16
MOST_TERMS = 3000


def is_tractable(exprs: Sequence[sp.Expr], symbols: Sequence[sp.Basic]) -> bool:
    if max(degree_of(expr, symbols) for expr in exprs) > HIGHEST_DEGREE:
        return False
    highest = (max(degree_of(expr, [symbol]) for expr in exprs) for symbol in symbols)
    whole = int(max(degree_of(expr, symbols) for expr in exprs))
    return min(prod(d + 1 for d in highest), comb(whole + len(symbols), whole)) <= MOST_TERMS


def polynomial_means(
    exprs: Sequence[sp.Expr], terms: Mapping[sp.Symbol, sp.Expr], n: sp.Symbol, expect: Expect
) -> Result:
    """Return a column with the mean of each polynomial in the sample means of `terms`."""
    polynomials = [sp.Poly(expr, *terms, domain="EX").as_dict() for expr in exprs]
    wanted = {powers for polynomial in polynomials for powers in polynomial}
    statistics = {
        powers: sp.Mul(*(term**power for term, power in zip(terms.values(), powers, strict=True)))
        for powers in sorted({lower for powers in wanted for lower in _up_to(powers)})
    }
    distinct = list(dict.fromkeys(statistics.values()))
    moments = expect(sp.ImmutableMatrix(distinct))
    ring, size, *unknowns = sp.ring([n, *(sp.Dummy() for _ in distinct)], sp.ZZ)
    moment = {powers: unknowns[distinct.index(g)] for powers, g in statistics.items()}

    @cache
    def of_sums(powers: Powers, used: int) -> sp.polys.rings.PolyElement:
        """One factor picks an observation, and each other factor either shares it or does not."""
        if not any(powers):
            return ring.one
        first = next(i for i, power in enumerate(powers) if power)
        rest = _moved(powers, first, -1)
        return (size - used) * sum(
            prod(map(comb, rest, shared))
            * moment[_moved(shared, first, 1)]
            * of_sums(tuple(a - b for a, b in zip(rest, shared, strict=True)), used + 1)
            for shared in _up_to(rest)
        )

    values = [n, *as_matrix(moments.expr)]
    means = [
        sp.Add(*(c * of_sums(p, 0).as_expr(*values) / n ** sum(p) for p, c in polynomial.items()))
        for polynomial in polynomials
    ]
    return replace(moments, expr=sp.ImmutableMatrix(means))


def _up_to(powers: Powers) -> list[Powers]:
    return list(product(*(range(power + 1) for power in powers)))


def _moved(powers: Powers, place: int, by: int) -> Powers:
    return (*powers[:place], powers[place] + by, *powers[place + 1 :])
