"""Case distinctions on the sign of a parameter, made only when a rule asks for one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.conditions import narrow, positive
from symfisher.algebra.scalar.signs import sign_of

T = TypeVar("T")

MOST_DISTINCTIONS = 3


class NoRuleError(Exception):
    """No rule applies, so the expectation stays an integral or a sum."""


@dataclass(frozen=True)
class Case:
    """One side of a threshold. `test` is `assumed`, with the threshold itself on one of the sides.

    That is right unless the value `jumps` where the two sides meet, which is at `tie`.
    """

    assumed: sp.Basic
    test: sp.Basic
    tie: sp.Basic
    jumps: bool


class _OpenSignError(Exception):
    def __init__(self, *cases: Case) -> None:
        self.cases = cases


def decided_sign(expr: sp.Expr, domain: Domain, jumps: bool = False) -> int:
    """Return the sign of `expr`. If a parameter decides it, `by_cases` starts again on each side.

    With `jumps`, what depends on the sign need not be continuous at 0.
    """
    if (sign := sign_of(expr, domain)) is not None:
        return sign
    edge = expr + sp.S.Half if expr.is_integer else expr  # an integer 0 goes with the positives
    above, below = sides = positive(edge, domain), positive(-edge, domain)
    if all(isinstance(c, sp.Rel) and sign_of(expr, narrow(domain, c)) is not None for c in sides):
        tie = sp.Eq(expr, 0, evaluate=False)
        raise _OpenSignError(Case(above, below.negated, tie, jumps), Case(below, below, tie, jumps))
    raise NoRuleError


def by_cases(
    compute: Callable[[Domain], T], domain: Domain, path: tuple[Case, ...] = ()
) -> list[tuple[tuple[Case, ...], Domain, T]]:
    """Return for each case that `compute` needs what it assumes, its domain, and the outcome."""
    try:
        return [(path, domain, compute(domain))]
    except _OpenSignError as open_sign:
        cases = open_sign.cases
    if len(path) == MOST_DISTINCTIONS or not cases[0].assumed.free_symbols <= set(domain.symbols):
        raise NoRuleError
    return [
        outcome
        for case in cases
        for outcome in by_cases(compute, narrow(domain, case.assumed), (*path, case))
    ]
