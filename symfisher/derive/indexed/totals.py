"""Totals over the index of a result for one observation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.sequences import size_of, total_over
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.sums import closed_sum
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.indexed.gaps import fill_gaps, limits_at_gaps, stop_short_of
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.result import Alias, Result, step

HIGHEST_WRITTEN_POWER = 2
LONGEST_TIDIED = 70


def total(one: Result, index: Variable, sequences: Sequence[sp.Symbol]) -> Result:
    """Add over the index: by a rule, or else in sums with their constant factors outside."""
    adder = _Adder(index, sequences, one.valid_domain)
    matrix = as_matrix(with_plain_indicators(one, sequences).expr)
    totals = {entry: adder.total(entry) for entry in dict.fromkeys(matrix)}
    expr = squeeze(matrix.applyfunc(totals.get))
    rule = f"the observations are independent, so add over {index.symbol}"
    name = getattr(one.steps[-1].equation.args[0], "name", "M") if one.steps else "M"
    return replace(
        one,
        expr=expr,
        conditions=tuple(dict.fromkeys((*one.conditions, *adder.conditions))),
        where=(*one.where, *(Alias(symbol, power) for power, symbol in adder.powers.items())),
        steps=(*one.steps, step(rule, sp.Symbol(f"{name}_total"), expr)),
    )


def with_plain_indicators(one: Result, sequences: Sequence[sp.Symbol]) -> Result:
    """A sequence of zeros and ones is its own square."""
    indicators = [
        v.symbol
        for v in one.domain.variables
        if v.symbol in sequences and v.integer and (v.lower, v.upper) == (0, 1)
    ]
    powers = (p for p in one.expr.atoms(sp.Pow) if p.base in indicators and p.exp.is_positive)
    return replace(one, expr=one.expr.xreplace({power: power.base for power in powers}))


def with_upright_divisors(expr: sp.Basic) -> sp.Basic:
    """No proof shows a determinant of sums to be positive, so a variance may come as -a/(-d)."""
    matrix, turned = as_matrix(expr), {}
    for entry in matrix.diagonal() if matrix.is_square else ():
        divisors = [
            f for f in sp.Mul.make_args(entry) if f.is_Pow and f.exp == -1 and f.base.is_Add
        ]
        if entry.as_coeff_Mul()[0].is_negative and divisors:
            longest = max(divisors, key=length)
            turned[longest] = -((-longest.base) ** -1)
    return expr.xreplace(turned)


class _Adder:
    def __init__(self, index: Variable, sequences: Sequence[sp.Symbol], domain: Domain) -> None:
        self._index, self._sequences, self._domain = index, sequences, domain
        self._varying = (index.symbol, *sequences)
        self.conditions: list[sp.Basic] = []
        self.powers: dict[sp.Expr, sp.Dummy] = {}

    def total(self, summand: sp.Expr) -> sp.Expr:
        found = self._added(sp.piecewise_fold(summand) if summand.has(sp.Piecewise) else summand)
        if length(found) > LONGEST_TIDIED and not found.has(sp.Sum):
            return found  # one denominator for all the parts takes long, and reads worse
        return min(tidy(found, self._domain), found, key=length)

    def _added(self, summand: sp.Expr) -> sp.Expr:
        constant, rest = self._apart(summand)
        if rest == 1:
            return constant * size_of(self._index)
        if not rest.has(*self._sequences) and (
            closed := closed_sum(rest, self._index, self._domain, self._power)
        ):
            self.conditions += closed[1]
            return constant * sp.Add(*(tidy(part, self._domain) for part in closed[0]))
        # Other terms may be large beside their sum, and read worse apart.
        if rest.is_Add and rest.is_polynomial(*self._varying):
            return constant * sp.Add(*map(self._added, rest.args))
        index, domain = self._index, self._domain
        limits = limits_at_gaps(rest, index, domain)
        self.conditions += [stop_short_of(k, index, domain) for k in limits if limits[k] is None]
        return constant * total_over(fill_gaps(rest, index, domain), index)

    def _apart(self, product: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The constant factor and the rest. Each bracket is turned one way, so that sums match."""
        constant, rest = sp.S.One, sp.S.One
        for factor in sp.Mul.make_args(product):
            base, exponent = factor.as_base_exp()
            if not factor.has(*self._varying):
                constant *= factor
            elif base.is_Add and exponent.is_Integer and self._is_reversed(base):
                constant, rest = constant * (-1) ** exponent, rest * (-base) ** exponent
            else:
                rest *= factor
        return constant, rest

    def _is_reversed(self, bracket: sp.Expr) -> bool:
        sign = sign_of(bracket, self._domain)
        return bracket.could_extract_minus_sign() if sign is None else sign == -1

    def _power(self, ratio: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        """A high power is held as a symbol, or exact arithmetic would write out all its terms."""
        if exponent.is_Integer and abs(exponent) > HIGHEST_WRITTEN_POWER and ratio != -1:
            return self.powers.setdefault(ratio**exponent, sp.Dummy("q", real=True))
        return ratio**exponent
