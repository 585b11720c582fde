"""The choice among the forms of a result, and of the parts that are worth a name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.tidy import length
from symfisher.present.layout import named_symbols
from symfisher.present.shortening.names import abbreviated, names_for
from symfisher.present.shortening.parts import Parts, in_parts, operations, planned
from symfisher.present.shortening.spellings import SPELLINGS, Spelling, by_complement
from symfisher.result import Alias, Quantity, Result

Meanings = dict[sp.Symbol, sp.Expr]

MOST_UNNAMED = 45  # operations in the distinct entries
_LONGEST, _LONGEST_PLANNED = 2500, 120  # the whole, and one entry in another spelling
_MOST_ENTRIES, _MOST_SPELT = 40, 8
_WORTH_A_CHANGE, _WORTH_NAMES = 0.85, 0.8  # shares of the size that may be left
_LEAST_CHANGE = 2  # in operations
_LEAST_SAVING = 7  # by one name, in signs


def shortened(result: Result) -> Result:
    """Return a result in its shortest form, if its quantity is worth the search."""
    written = result.written
    is_scalars = result.index is None and all(type(d) is Alias for d in result.where)
    if not result.about.quantity.is_shortened or not is_scalars or result.domain.matrices:
        return result
    entries = list(result.expr) if isinstance(result.expr, sp.MatrixBase) else [result.expr]
    old = {d.symbol: d.expr for d in result.where if isinstance(d, Alias)}
    # What is built from named parts, as an inverse is from the entries, has its form already.
    exprs = [e for e in dict.fromkeys([*entries, *old.values()]) if not (e.is_Atom or e.has(*old))]
    if not 0 < len(exprs) <= _MOST_ENTRIES or sum(map(length, exprs)) > _LONGEST:
        return result
    if sp.Tuple(*exprs).has(sp.MatrixExpr, sp.Indexed, sp.Derivative, sp.Float, sp.I):
        return result
    try:
        short, meanings = _shortest(exprs, result.valid_domain)
    except (TooLargeError, ZeroDivisionError):
        return result
    if short == exprs:
        return result
    taken = named_symbols([written, *result.domain.symbols, *result.about.support.symbols])
    divisor = "D" if result.about.quantity == Quantity.BOUND else "Z"
    names = names_for(meanings, taken, result.about.known, divisor)
    values = {own: new.xreplace(names) for own, new in zip(exprs, short, strict=True)}
    new = {
        names[part]: meaning.xreplace(names)
        for part, meaning in sorted(meanings.items(), key=lambda pair: pair[0].dummy_index)
    }
    where = _in_order(new | {name: values.get(x, x) for name, x in old.items()})
    cells = [values.get(entry, entry) for entry in entries]
    expr = sp.ImmutableMatrix(*result.expr.shape, cells) if result.expr.is_Matrix else cells[0]
    steps = tuple(
        replace(s, equation=sp.Eq(s.equation.lhs, expr, evaluate=False))
        if isinstance(s.equation, sp.Eq) and s.equation.rhs == result.expr
        else s
        for s in result.steps
    )
    return replace(result, expr=expr, where=where, steps=steps)


def _size(*exprs: sp.Expr) -> float:
    return sum(operations(expr) + length(expr) / 8 for expr in exprs)


def _shortest(exprs: list[sp.Expr], domain: Domain) -> tuple[list[sp.Expr], Meanings]:
    exprs = _respelt(exprs, domain, [by_complement])
    forms, parts = in_parts(exprs, domain)
    unfolded = [[parts.unfolded(form) for form in own[1:]] for own in forms]
    size = _with_price_of_logarithms(exprs, [own[0] for own in unfolded])
    plain = [
        best
        if size(best := min(own, key=size))
        <= min(_WORTH_A_CHANGE * size(expr), size(expr) - _LEAST_CHANGE)
        else expr
        for expr, own in zip(exprs, unfolded, strict=True)
    ]
    plain = _respelt(plain, domain)
    if sum(map(operations, plain)) <= MOST_UNNAMED:
        return plain, {}
    best = [min([*own, expr], key=size) for own, expr in zip(forms, plain, strict=True)]
    choices = (_respelt(best, parts.domain), [own[0] for own in forms])
    named = (_with_names(choice, parts) for choice in choices)
    short, meanings = min(named, key=lambda found: _size(*found[0], *found[1].values()))
    is_worth = _size(*short, *meanings.values()) <= _WORTH_NAMES * _size(*plain)
    return (short, meanings) if is_worth else (plain, {})


def _with_price_of_logarithms(
    exprs: Sequence[sp.Expr], uniform: Sequence[sp.Expr]
) -> Callable[[sp.Expr], float]:
    """Where fewer logarithms will do, each spelling beside those counts as long."""
    own, fewer = (sp.Tuple(*forms).atoms(sp.log) for forms in (exprs, uniform))
    spare = own - fewer if len(fewer) < len(own) else set()
    return lambda expr: _size(expr) * (1 + 0.3 * expr.has(*spare))


def _respelt(
    exprs: list[sp.Expr], domain: Domain, spellings: Sequence[Spelling] = SPELLINGS
) -> list[sp.Expr]:
    """All are spelt in one way, which is kept if it is shorter on the whole."""
    for spelling in spellings:
        with suppress(TooLargeError, ZeroDivisionError):
            best, before = [], []
            for expr in exprs:
                found = [new for new in islice(spelling(expr, domain), _MOST_SPELT) if new != expr]
                best.append(_least(found, domain) if found else expr)
                before.append(_least([expr], domain) if found else expr)
            exprs = best if _size(*best) <= _size(*before) - _LEAST_CHANGE else exprs
    return exprs


def _least(forms: list[sp.Expr], domain: Domain) -> sp.Expr:
    return min(
        [*forms, *(planned(f, domain) for f in forms if length(f) <= _LONGEST_PLANNED)], key=_size
    )


def _with_names(exprs: list[sp.Expr], parts: Parts) -> tuple[list[sp.Expr], Meanings]:
    """A part that saves little is put back, and whatever else is repeated becomes a part."""
    whole, kept = sp.Tuple(*exprs), dict[sp.Symbol, sp.Expr]()
    for part, meaning in parts.meanings.items():
        whole = whole.xreplace({meaning: part})
    for part, meaning in reversed(parts.meanings.items()):
        uses = sp.Tuple(whole, *kept.values()).count(part)
        is_customary = part.name in ("phi", "Phi", "Q")
        size = length(parts.unfolded(meaning) if part.name == "R" else meaning)
        if (uses - 1) * size - uses >= _LEAST_SAVING or (uses and is_customary):
            kept[part] = meaning
        else:
            whole = whole.xreplace({part: meaning})
            kept = {other: own.xreplace({part: meaning}) for other, own in kept.items()}
    short, more = abbreviated([*whole, *kept.values()], lambda part: 6 * length(part))
    return short[: len(exprs)], dict(zip(kept, short[len(exprs) :], strict=True)) | more


def _in_order(meanings: Meanings) -> tuple[Alias, ...]:
    """Each after those that it uses."""
    found: Meanings = {}

    def define(name: sp.Symbol) -> None:
        if name not in found:
            for other in (other for other in meanings if meanings[name].has(other)):
                define(other)
            found[name] = meanings[name]

    for name in meanings:
        define(name)
    return tuple(Alias(*pair) for pair in found.items())
