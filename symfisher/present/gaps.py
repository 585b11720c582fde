"""The values within its conditions at which a formula is 0/0, and holds as a limit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import BINDERS, is_undefined
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.tidy import is_zero, length
from symfisher.result import Alias, Result

_MOST_TRIED, _LONGEST_DIVISOR = 6, 100


def gaps(result: Result) -> list[sp.Eq]:
    """The zeros of its divisors are tried, and a pole among them is left out."""
    is_scalars = all(isinstance(d, Alias) for d in result.where) and result.index is None
    if not is_scalars or result.written.has(sp.MatrixSymbol) or result.domain.matrices:
        return []
    with suppress(TooLargeError):
        tried = list(dict.fromkeys(_zeros(result)))[:_MOST_TRIED]
        return [sp.Eq(*pair, evaluate=False) for pair in tried if check.has_limit(result, *pair)]
    return []


def _zeros(result: Result) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
    domain = result.valid_domain
    divisors = {p.base for p in result.written.atoms(sp.Pow) if p.exp.is_negative}
    for divisor in map(result.unfolded, sp.ordered(divisors)):
        if length(divisor) > _LONGEST_DIVISOR or not divisor.free_symbols <= set(domain.symbols):
            continue
        for factor in (base for base, n in powers(divisor, domain).items() if n.is_positive):
            own = [v for v in reversed(domain.variables) if factor.has(v.symbol) and not v.integer]
            lines = [(v, line[1]) for v in own if (line := as_linear(factor, v.symbol))]
            for v, value in lines[:1] or product(own, map(sp.S, range(3))):
                stated = (c for c in domain.conditions if c.is_Relational and c.lhs == v.symbol)
                tests = (c.func(value, c.rhs, evaluate=False) for c in stated)
                is_inside = all(holds(test, domain) is not False for test in tests)
                if is_inside and (lines or _vanishes(factor, {v.symbol: value})):
                    yield v.symbol, value


def _vanishes(factor: sp.Expr, values: dict[sp.Basic, sp.Basic]) -> bool:
    """The inner parts go first, since SymPy may never return from a function of no number."""
    if factor.has(sp.Derivative, *BINDERS):
        return False
    if any(is_undefined(part.xreplace(values)) for part in sp.postorder_traversal(factor)):
        return False
    return is_zero(factor.xreplace(values), Domain())
