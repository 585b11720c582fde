"""Case distinctions on the sign of a parameter, made only when a rule asks for one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import sympy as sp

from symfisher.algebra.conditions import narrowed, positive
from symfisher.algebra.domain import Domain
from symfisher.algebra.signs import sign_of

T = TypeVar("T")

MOST_DISTINCTIONS = 3


class NoRuleError(Exception):
    """No rule applies, so the expectation stays an integral or a sum."""


class _OpenSignError(Exception):
    def __init__(self, cases: tuple[sp.Basic, ...]) -> None:
        self.cases = cases


def decided_sign(expr: sp.Expr, domain: Domain) -> int:
    """The sign of `expr`. If a parameter decides it, `by_cases` starts again on each side."""
    if (sign := sign_of(expr, domain)) is not None:
        return sign
    edge = expr + sp.S.Half if expr.is_integer else expr  # an integer 0 goes with the positives
    cases = positive(edge, domain), positive(-edge, domain)
    if all(isinstance(c, sp.Rel) and sign_of(expr, narrowed(domain, c)) is not None for c in cases):
        raise _OpenSignError(cases)
    raise NoRuleError


def by_cases(
    compute: Callable[[Domain], T], domain: Domain, assumed: tuple[sp.Basic, ...] = ()
) -> list[tuple[tuple[sp.Basic, ...], Domain, T]]:
    """For each case that `compute` needs: what it assumes, its domain, and the outcome."""
    try:
        return [(assumed, domain, compute(domain))]
    except _OpenSignError as open_sign:
        cases = open_sign.cases
    if len(assumed) == MOST_DISTINCTIONS or not cases[0].free_symbols <= set(domain.symbols):
        raise NoRuleError
    return [
        outcome
        for case in cases
        for outcome in by_cases(compute, narrowed(domain, case), (*assumed, case))
    ]
