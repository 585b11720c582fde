"""A list of joint cumulants as one result: a column, with an entry for each index."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.indices import Index
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import common_field
from symfisher.algebra.scalar.tidy import length
from symfisher.result import Result, step

_MOST_SHOWN, _LONGEST_SHOWN = 24, 60  # in a longer table, the named parts of the result say more


@dataclass(frozen=True)
class Table:
    """`indices` are in their one spelling, by the names of `params`.

    An entry is linear in the direction of each slot that belongs to a vector or a matrix.
    """

    indices: tuple[Index, ...]
    params: tuple[sp.Basic, ...]

    def label(self, index: Index) -> sp.Symbol:
        """Parameters go by their places, from 1. A mean under a moved law is a nu."""
        places = {param.name: k for k, param in enumerate(self.params, start=1)}
        own = index.filled([places[name] for name in index.slots]).ordered()[0]
        gap = "." * (len(places) > 9)
        groups = (gap.join(map(str, group)) for group in own.groups if group)
        return sp.Symbol("_".join(["nu" if own.under else "kappa", *groups]))

    def result(self, earlier: Result, entries: Sequence[sp.Expr], how: str) -> Result:
        pairs = [pair for pair in zip(self.indices, entries, strict=True) if pair[1] != 0]
        is_shown = len(pairs) <= _MOST_SHOWN and all(length(x) <= _LONGEST_SHOWN for _, x in pairs)
        rule = f"joint cumulants of the derivatives of the log-likelihood, {how}"
        untidy = None if sp.Tuple(*entries).has(sp.MatrixExpr) else earlier.valid_domain
        steps = (step(rule, self.label(index), x, untidy) for index, x in pairs if is_shown)
        return replace(earlier, expr=column(entries), steps=(*earlier.steps, *steps))


def column(entries: Sequence[sp.Expr]) -> sp.ImmutableMatrix:
    return sp.ImmutableMatrix(len(entries), 1, list(entries))


def in_lowest_terms(entries: Sequence[sp.Expr], domain: Domain) -> list[sp.Expr]:
    """Far quicker than tidying, and enough for terms to cancel."""

    def lowest(entry: sp.Expr) -> sp.Expr:
        with suppress(TooLargeError, ZeroDivisionError):
            if entry.has(sp.Add) and not entry.has(sp.Integral, sp.Sum, sp.Piecewise, sp.sign):
                field, (fraction,) = common_field([entry], domain)
                return min(field.factored(fraction) if fraction else sp.S.Zero, entry, key=length)
        return entry

    return list(map(lowest, entries))
