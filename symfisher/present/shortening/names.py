"""Names for the parts that a long formula repeats."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, count

import sympy as sp

from symfisher.present.layout import distinct_entries

_MOST_NAMES = 12
_NAME_WIDTH, _NARROWEST, _LEAST_SAVING = 13, 55, 85  # in points
_BINDERS = (sp.Integral, sp.Sum, sp.Product, sp.Derivative, sp.Subs)


# The letter for a part, by the first of these kinds of function that it holds.
_LETTERS = {
    "J": _BINDERS,
    "T": (sp.Trace,),
    "H": (sp.hyper, sp.lerchphi, sp.zeta),
    "K": (sp.besseli, sp.besselk),
    "Psi": (sp.polygamma,),
    "G": (sp.gamma, sp.beta, sp.lowergamma, sp.uppergamma),
    "F": (sp.erf, sp.erfc),
    "L": (sp.log, sp.polylog, sp.atanh),
    "W": (sp.exp, sp.expint, sp.Ei),
}


def names_for(
    meanings: Mapping[sp.Symbol, sp.Expr],
    taken: Iterable[sp.Basic],
    known: Sequence[sp.Basic] = (),
    divisor: str = "Z",
) -> dict[sp.Symbol, sp.Symbol]:
    """A name for each part, by its kind. Several of a kind are told apart by a known symbol."""
    used = {symbol.name for symbol in taken}
    kinds, owners = defaultdict(list), dict[sp.Basic, set[sp.Basic]]()
    for part in sorted(meanings, key=lambda part: part.dummy_index):
        meaning = meanings[part]
        letters = (letter for letter, kind in _LETTERS.items() if meaning.has(*kind))
        kinds[{"A": next(letters, "A"), "Z": divisor}.get(part.name, part.name)].append(part)
        inherited = (owners[other] for other in owners if meaning.has(other))
        owners[part] = meaning.free_symbols.intersection(known).union(*inherited)
    found: dict[sp.Symbol, sp.Symbol] = {}
    for letter, parts in kinds.items():
        marks = [str(*owners[part]) if len(owners[part]) == 1 else "" for part in parts]
        is_marked = all(marks) and len(set(marks)) == len(marks)
        wishes = [f"{letter}_{mark}" for mark in marks] if is_marked else []
        wishes = wishes if parts[1:] else [letter, *wishes]
        numbered = (f"{letter}_{n}" for n in count(1))
        free = (name for name in chain(wishes, numbered) if name not in used)
        found |= {part: sp.Symbol(next(free), real=True) for part in parts}
    return found


def abbreviated(
    exprs: Sequence[sp.Basic], width: Callable[[sp.Basic], float]
) -> tuple[list[sp.Basic], dict[sp.Symbol, sp.Expr]]:
    """The expressions with symbols for parts, and their meanings, each before its first use."""
    parts, marks = list(exprs), []
    for _ in range(_MOST_NAMES):
        counts = Counter(found for part in parts for found in _candidates(part))
        savings = {
            part: (uses - 1) * width(part) - uses * _NAME_WIDTH
            for part, uses in counts.items()
            if uses > 1 and width(part) >= _NARROWEST * (1.5 if part.is_Function else 1)
        }
        best = max(savings, key=savings.__getitem__, default=None)
        if best is None or savings[best] < _LEAST_SAVING:
            break
        marks.append(sp.Dummy("A"))
        parts = [*(_replaced(part, {best: marks[-1]}) for part in parts), best]
    meanings = dict(zip(marks, parts[len(exprs) :], strict=True))
    order = dict.fromkeys(mark for part in parts for mark in _in_order_of_use(part, meanings))
    return parts[: len(exprs)], {mark: meanings[mark] for mark in order}


def _is_scalar_tree(expr: sp.Basic) -> bool:
    is_open = expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function
    return bool(is_open and isinstance(expr, sp.Expr) and not expr.is_Matrix)


def _children(expr: sp.Basic) -> Sequence[sp.Basic]:
    """Parts of a branch, of an integrand and of a product of matrices are left where they are."""
    if isinstance(expr, sp.MatrixBase):
        return [entry for _, entry in distinct_entries(expr)]
    is_closed = not _is_scalar_tree(expr) or isinstance(expr, sp.Piecewise | sp.hyper)
    return () if is_closed else expr.args


def _candidates(expr: sp.Basic, depth: int = 0) -> Iterator[sp.Expr]:
    is_divisor = expr.is_Pow and expr.exp.is_Number
    is_negative = expr.is_Mul and expr.args[0].is_negative and expr.args[0].is_Number
    if isinstance(expr, (*_BINDERS, sp.Trace)) or (
        _is_scalar_tree(expr) and not is_divisor and not is_negative
    ):
        yield expr
    if isinstance(expr, sp.Integral | sp.Sum) and depth > 2:  # it would stand inside a fraction
        yield expr
    for child in _children(expr):
        yield from _candidates(child, depth + (not expr.is_Matrix))


def _replaced(expr: sp.Basic, values: dict[sp.Basic, sp.Symbol]) -> sp.Basic:
    if expr in values:
        return values[expr]
    if isinstance(expr, sp.MatrixBase):
        return expr.applyfunc(lambda entry: _replaced(entry, values))
    children = tuple(_replaced(child, values) for child in _children(expr))
    return expr.func(*children) if children and children != expr.args else expr


def _in_order_of_use(expr: sp.Basic, meanings: dict[sp.Dummy, sp.Expr]) -> Iterator[sp.Dummy]:
    if expr in meanings:
        yield from _in_order_of_use(meanings[expr], meanings)
        yield expr
    for child in _children(expr):
        yield from _in_order_of_use(child, meanings)
