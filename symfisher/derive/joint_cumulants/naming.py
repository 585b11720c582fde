"""Names for the sums, integrals and functions that a long result repeats."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp

from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.tidy import length
from symfisher.derive.matrix.definitions import defined_symbols
from symfisher.derive.shapes import label
from symfisher.result import Alias, Definition, Result

_STEMS = {sp.Sum: "S_", sp.Integral: "J_", sp.Trace: "t_", sp.Inverse: "M_", sp.Function: "g_"}
_LONGEST_UNNAMED, _LEAST_SAVING = 60, 12
_LONGEST_WITH_FUNCTIONS = 2500  # in a shorter result they stay, for better names when it is read


def with_named_repeats(result: Result) -> Result:
    aliases = [d for d in result.where if type(d) is Alias]
    whole = sp.Tuple(result.expr, *(alias.expr for alias in aliases))
    if (size := length(whole)) <= _LONGEST_UNNAMED:
        return result
    taken = [*result.domain.symbols, *defined_symbols(result.where)]
    counts = Counter(_parts(whole, {*taken, *sp.Tuple(*taken).free_symbols}))
    fresh = {stem: numbered_names(stem, taken, 1) for stem in _STEMS.values()}
    names: dict[sp.Basic, sp.Basic] = {}
    for part, count in counts.items():
        is_kept = isinstance(part, sp.Function) and size <= _LONGEST_WITH_FUNCTIONS
        if (count - 1) * length(part) >= _LEAST_SAVING and not is_kept:
            name = next(fresh[next(x for kind, x in _STEMS.items() if isinstance(part, kind))])
            names[part] = label(name, part) if part.is_Matrix else sp.Symbol(name, real=True)
    where: list[Definition] = []

    def shortened(expr: sp.Basic) -> sp.Basic:
        """What it needs is defined before it."""
        short, known = expr.xreplace(names), defined_symbols(where)
        where.extend(Alias(x, part) for part, x in names.items() if short.has(x) and x not in known)
        return short

    for d in result.where:
        short = Alias(d.symbol, shortened(d.expr)) if type(d) is Alias else d
        where.append(short)
    expr = shortened(result.expr)
    return replace(result, expr=expr, where=tuple(where))


def _parts(expr: sp.Basic, symbols: set[sp.Basic]) -> Iterator[sp.Basic]:
    """The outermost ones. None is taken out of a sum, or of a case, beyond which it may fail."""
    is_part = isinstance(expr, tuple(_STEMS)) and not isinstance(expr, sp.Piecewise)
    if is_part and expr.free_symbols <= symbols:
        yield expr
    elif not isinstance(expr, sp.Sum | sp.Integral | sp.Piecewise | sp.Derivative | sp.Subs):
        for arg in expr.args:
            yield from _parts(arg, symbols)
