"""The rank of a total information, which its sums hide, and the observations that it takes."""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

import mpmath
import sympy as sp

from symfisher.algebra.conditions import essential
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.field import TooLargeError
from symfisher.algebra.linear import combinations_of, independent_columns
from symfisher.algebra.polynomials import as_linear
from symfisher.algebra.probe import probes, value_at
from symfisher.algebra.sums_index import size_of
from symfisher.derive.shapes import as_matrix, squeezed
from symfisher.errors import SingularInformationError
from symfisher.result import Result

_DIGITS = 120
_SPARE_OBSERVATIONS = 8
# Their values are taken as arbitrary, which can only raise the rank.
_OPAQUE: tuple[type, ...] = (
    sp.Integral,
    sp.Sum,
    sp.Piecewise,
    sp.sign,
    sp.Heaviside,
    sp.Min,
    sp.Max,
    sp.floor,
)
_OPAQUE += (sp.ceiling, sp.KroneckerDelta, sp.Mod, sp.Abs, sp.hyper, sp.Derivative, sp.Subs)


def with_evident_rank(total: Result, one: Result, varying: Sequence[sp.Symbol]) -> Result:
    """The total with each dependent row and column written as a combination of the others."""
    matrix, turns = _without_waves(as_matrix(one.expr), varying)
    weights = sp.Matrix([sp.Dummy() for _ in range(matrix.rows)])
    columns = list(weights.T * matrix)
    try:
        found = combinations_of(columns, columns, [*weights, *varying, *turns], one.valid_domain)
    except TooLargeError:  # with_enough_observations still sees a rank that is too low
        return total
    solved = list(filter(None, found))
    combined = sp.Matrix(*matrix.shape, lambda i, j: solved[j][i])
    return replace(total, expr=squeezed(combined.T * as_matrix(total.expr) * combined))


def _without_waves(
    matrix: sp.Matrix, varying: Sequence[sp.Symbol]
) -> tuple[sp.Matrix, list[sp.Dummy]]:
    """Waves that differ only in phase, as rational functions of the tangent of half their angle."""
    phases: dict[sp.Expr, dict[sp.Expr, sp.Expr]] = defaultdict(dict)
    for wave in sp.ordered(matrix.atoms(sp.sin, sp.cos)):
        phase, angle = sp.expand_mul(wave.args[0]).as_independent(*varying, as_Add=True)
        phases[angle][wave] = phase
    turns, rational = [], {}
    for angle, waves in phases.items():
        if angle != 0 and len(set(waves.values())) > 1:
            turns.append(t := sp.Dummy(real=True))
            cosine, sine = (1 - t**2) / (1 + t**2), 2 * t / (1 + t**2)
            for wave, phase in waves.items():
                rational[wave] = wave.func(phase) * cosine + wave.func(phase + sp.pi / 2) * sine
    return matrix.xreplace(rational), turns


def with_enough_observations(
    total: Result, one: Result, index: Variable, sequences: Sequence[sp.Symbol]
) -> Result:
    """The total, for the sizes at which it has the rank that its formula appears to have."""
    matrix, size = as_matrix(total.expr), size_of(index)
    rank = len(independent_columns(matrix, total.valid_domain))
    ranks = _ranks(as_matrix(one.expr), total.valid_domain, index, sequences)
    seen = []
    for found in islice(ranks, 2 * rank + _SPARE_OBSERVATIONS):
        seen.append(found)
        if found >= rank:
            break
    if not seen:
        return total
    if seen[-1] < rank:
        raise SingularInformationError(
            f"The information has rank {seen[-1]} of {matrix.rows} however many observations there "
            "are, since some parameters change the law in the same way. Make one known with fix()."
        )
    if size.is_Integer and size < len(seen):
        raise SingularInformationError(
            f"These parameters need at least {len(seen)} observations, and the index has {size}. "
            "Lengthen the index, or make a parameter known with fix()."
        )
    return total if size.is_Integer or len(seen) == 1 else _at_least(total, size, len(seen))


def _at_least(result: Result, size: sp.Expr, least: int) -> Result:
    """As a limit of the size's one symbol, where it can be."""
    for place, variable in enumerate(variables := result.domain.variables):
        line = size.free_symbols == {variable.symbol} and as_linear(size - least, variable.symbol)
        if line and line[0] > 0 and variable.integer and variable.lower.is_Number:
            if variable.lower < (lower := sp.ceiling(line[1])):
                variable = replace(variable, lower=lower, lower_closed=True)
            variables = (*variables[:place], variable, *variables[place + 1 :])
            domain = replace(result.domain, variables=variables)
            return replace(result, domain=domain, conditions=essential(result.conditions, domain))
    return replace(result, conditions=(*result.conditions, sp.Ge(size, least, evaluate=False)))


def _ranks(
    matrix: sp.Matrix, domain: Domain, index: Variable, sequences: Sequence[sp.Symbol]
) -> Iterator[int]:
    """The rank of the first 1, 2, ... observations at a generic point; none without a point."""
    opaque = list(sp.ordered(matrix.atoms(*_OPAQUE)))
    draws, context = random.Random(0), mpmath.mp.clone()
    context.dps = _DIGITS

    def near(value: sp.Expr) -> sp.Expr:
        return sp.Float((float(value) or 0.5) * draws.uniform(0.9, 1.1), _DIGITS)

    for probe in probes(domain, 1):
        point = {symbol: near(value) for symbol, value in probe.items()}
        rows: list[list[mpmath.mpc]] = []
        first = value_at(index.lower, probe)
        for place in count(int(first) if math.isfinite(first) else 0):
            point |= {symbol: near(probe[symbol]) for symbol in sequences}
            point |= {part: near(sp.S.One) for part in opaque} | {index.symbol: sp.Integer(place)}
            values = matrix.xreplace(point).evalf(_DIGITS)
            if all(value.is_number and value.is_finite for value in values):
                rows += [[context.mpmathify(value) for value in row] for row in values.tolist()]
            else:  # nothing is known of this observation, so it may settle everything
                rows += context.eye(matrix.rows).tolist()
            yield _rank(rows)


def _rank(rows: list[list[mpmath.mpc]]) -> int:
    """By elimination, in which an entry that cancels to rounding is zero."""
    rank = 0
    while rows and rows[0]:
        if (pivot := next((row for row in rows if row[0]), None)) is None:
            rows = [row[1:] for row in rows]
            continue
        rank += 1
        rows = [
            [_less(a, b * row[0] / pivot[0]) for a, b in zip(row[1:], pivot[1:], strict=True)]
            for row in rows
        ]
    return rank


def _less(a: mpmath.mpc, b: mpmath.mpc) -> mpmath.mpc:
    return a - b if abs(a - b) * 10 ** (_DIGITS // 2) > abs(a) else 0 * a
