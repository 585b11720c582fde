"""A formula in terms of z = (x - loc)/scale or the like, which keeps its values near 1.

Shifts and scalings that leave the formula alone are found by trying them on a few points.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from symfisher.export.short.unguarded import as_printed, outputs
from symfisher.result import Alias

_MOST_SYMBOLS = 7


def standardised(
    exprs: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], params: Collection[sp.Basic], at: Any
) -> tuple[list[sp.Expr], list[Alias]]:
    """`at` holds points of moderate size. Locations and scales are chosen from `params` first."""
    program = as_printed(exprs, symbols)
    reals = [i for i, symbol in enumerate(symbols) if not symbol.is_integer][:_MOST_SYMBOLS]
    values = outputs(program, at)

    def groups(weights: Sequence[int]) -> Iterator[Any]:
        for row in sorted(product(weights, repeat=len(reals)), key=np.count_nonzero):
            if np.count_nonzero(row) > 1:
                yield np.bincount(reals, row, len(symbols)).astype(int)

    def pivot(places: Collection[int]) -> int:
        return min(places, key=lambda i: (symbols[i] not in params, -i))

    meanings, fixed = dict(enumerate(symbols)), {}
    for group in groups((0, 1)):
        places = np.flatnonzero(group).tolist()
        is_free = all(meanings[i] == symbols[i] for i in places)
        if is_free and _agree(outputs(program, at + group[:, None] / 4), values):
            fixed[origin := pivot(places)] = sp.S.Zero
            meanings |= {i: symbols[i] - symbols[origin] for i in places}
    factors, terms = [sp.S.One] * len(exprs), [sp.S.Zero] * len(exprs)
    taken: set[int] = set()
    for group in groups((0, 1, -1)):
        places = np.flatnonzero(group).tolist()
        units = [i for i in places if meanings[i] == symbols[i] and symbols[i].is_positive]
        if not (units and taken.isdisjoint(places) and group[unit := pivot(units)] == 1):
            continue
        scaled = outputs(program, at * 2.0 ** group[:, None])
        laws = [_law(before, after) for before, after in zip(values, scaled, strict=True)]
        if None not in laws:
            taken.update(places)
            fixed[unit], scale = sp.S.One, symbols[unit]
            meanings |= {i: meanings[i] / scale ** int(group[i]) for i in places}
            for k, (power, slope) in enumerate(filter(None, laws)):
                factors[k] *= scale**power
                terms[k] += slope * sp.log(scale)
    moved = [i for i in meanings if i not in fixed and meanings[i] != symbols[i]]
    names = {i: _name(symbols[i], meanings[i], len(moved), i in taken) for i in moved}
    replaced = {symbols[i]: value for i, value in (fixed | names).items()}
    # Rounding could make z_x equal z_c, and so take another branch than x < c does.
    replaced |= {test: test for test in sp.Tuple(*exprs).atoms(Relational)}
    found = [f * e.xreplace(replaced) + t for e, f, t in zip(exprs, factors, terms, strict=True)]
    reciprocals = {sp.log(1 / z): -sp.log(z) for z in names.values() if z.is_positive}
    return [expr.xreplace(reciprocals) for expr in found], [
        Alias(names[i], meanings[i]) for i in moved
    ]


def _name(symbol: sp.Symbol, meaning: sp.Expr, count: int, is_scaled: bool) -> sp.Dummy:
    letter = "z" if is_scaled else "d"
    facts = ("real", "positive", "nonnegative", "negative")
    known = {fact: True for fact in facts if getattr(meaning, f"is_{fact}")}
    return sp.Dummy(letter if count == 1 else f"{letter}_{symbol.name}", **known)


@np.errstate(all="ignore")
def _agree(first: Any, second: Any) -> bool:
    is_number = np.isfinite(first + second)
    is_close = abs(first - second) <= 1e-7 * abs(first) + 1e-11
    return bool(2 * is_number.sum() > is_number.size and is_close[is_number].mean() > 0.9)


def _law(before: Any, after: Any) -> tuple[sp.Expr, sp.Expr] | None:
    """The k and c for which doubling the unit multiplies an entry by 2**k, or adds c*log(2)."""
    with np.errstate(all="ignore"):
        guesses = np.log2(after / before), (after - before) / np.log(2)
    power, slope = (np.round(2 * np.median([*g[np.isfinite(g)]] or 0)) / 2 for g in guesses)
    if _agree(after, before * 2**power):
        return sp.Rational(power), sp.S.Zero
    return (sp.S.Zero, sp.Rational(slope)) if _agree(after, before + slope * np.log(2)) else None
