"""Sequences in expressions. Derivations write the entry z[i] as the plain symbol z."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from symfisher.algebra.domain import Domain, Variable


def size_of(index: Variable) -> sp.Expr:
    return index.upper - index.lower + 1


def total_over(summand: sp.Expr, index: Variable) -> sp.Sum:
    return sp.Sum(summand, (index.symbol, index.lower, index.upper))


def totals_in(expr: sp.Basic, index: Variable) -> list[sp.Sum]:
    """The sums over the index."""
    return list(sp.ordered(s for s in expr.atoms(sp.Sum) if s.variables[-1] == index.symbol))


def summand_of(total: sp.Sum) -> sp.Expr:
    """SymPy merges a sum of sums into one with several ranges."""
    return sp.Sum(total.function, *total.limits[:-1]) if total.limits[1:] else total.function


def entries_of(sequences: Iterable[sp.Symbol], index: Variable) -> dict[sp.Basic, sp.Basic]:
    return {symbol: sp.IndexedBase(symbol)[index.symbol] for symbol in sequences}


def bare_names(domain: Domain) -> dict[sp.Basic, sp.Basic]:
    """The plain symbol for each entry of a sequence."""
    return {entry: entry.base.label for entry in domain.symbols if isinstance(entry, sp.Indexed)}
