"""Sequences in expressions. Derivations write the entry z[i] as the plain symbol z."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import sympy as sp

from symfisher.algebra.domain import Domain, Variable


def size_of(index: Variable) -> sp.Expr:
    return index.upper - index.lower + 1


def total_over(summand: sp.Expr, index: Variable) -> sp.Sum:
    return sp.Sum(summand, (index.symbol, index.lower, index.upper))


def totals_in(expr: sp.Basic, index: Variable) -> list[sp.Sum]:
    """Return the sums over the index."""
    walk = sp.preorder_traversal(expr)
    found: dict[sp.Sum, None] = {}
    for part in walk:
        if isinstance(part, sp.Sum) and part.variables[-1] == index.symbol:
            found[part] = None
            walk.skip()
    return list(found)


def summand_of(total: sp.Sum) -> sp.Expr:
    """SymPy merges a sum of sums into one with several ranges."""
    return sp.Sum(total.function, *total.limits[:-1]) if total.limits[1:] else total.function


def entries_of(sequences: Iterable[sp.Symbol], index: Variable) -> dict[sp.Basic, sp.Basic]:
    return {symbol: sp.IndexedBase(symbol)[index.symbol] for symbol in sequences}


def with_shared_parts(
    names: Mapping[sp.Basic, sp.Basic], expr: sp.Basic
) -> dict[sp.Basic, sp.Basic]:
    """Return the names, with what they make of each part of `expr`.

    A linear predictor stands in every entry, and `xreplace` would rebuild it each time.
    """
    known = dict(names)

    def renamed(part: sp.Basic) -> sp.Basic:
        if part not in known and isinstance(part, sp.Add | sp.Mul | sp.Pow | sp.exp | sp.Sum):
            args = tuple(map(renamed, part.args))
            known[part] = part if args == part.args else part.func(*args)
        return known[part] if part in known else part.xreplace(names)

    for entry in (e for part in expr.args for e in (part if part.is_Matrix else [part])):
        renamed(entry)
    return known


def bare_names(domain: Domain) -> dict[sp.Basic, sp.Basic]:
    """Return the plain symbol for each entry of a sequence."""
    return {entry: entry.base.label for entry in domain.symbols if isinstance(entry, sp.Indexed)}
