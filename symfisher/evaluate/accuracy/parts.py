"""The parts of a formula that depend on a single variable, which may be a standardised one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.polynomials import coefficients

_HYPERBOLIC = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)
_ROUGH = (sp.Piecewise, sp.Abs, sp.sign, sp.floor, sp.ceiling, sp.Min, sp.Max, sp.Heaviside)
_OPAQUE = (sp.Sum, sp.Product, sp.Integral, sp.Indexed)
_MOST_STANDARDISED = 2


@dataclass(frozen=True)
class Split:
    """`outer` is in names for `parts`, which are functions of `symbol`; that stands for `meaning`.

    The parts in `alone` are in an entry that is judged against its own size.
    """

    symbol: sp.Symbol
    meaning: sp.Expr
    outer: list[sp.Expr]
    parts: dict[sp.Dummy, sp.Expr]
    alone: set[sp.Basic]

    def joined(self, replaced: Mapping[sp.Dummy, sp.Expr]) -> list[sp.Expr]:
        parts = {**self.parts, **replaced}
        return [expr.xreplace(parts).xreplace({self.symbol: self.meaning}) for expr in self.outer]


def splits(exprs: Sequence[sp.Expr], is_alone: Sequence[bool]) -> Iterator[Split]:
    """One for each symbol, and for each argument such as (c - mu)/sigma that can replace one."""
    whole = sp.Tuple(*exprs)
    if whole.has(*_OPAQUE):
        return
    for symbol in sp.ordered(whole.free_symbols):
        if not symbol.is_integer:
            yield _split(exprs, symbol, symbol, is_alone)
    for meaning in list(_standardised(whole))[:_MOST_STANDARDISED]:
        z = sp.Dummy("z", real=True)
        for symbol in sp.ordered(meaning.free_symbols):
            slope = meaning.diff(symbol)
            if not slope.has(symbol) and not symbol.is_integer and slope.is_nonzero is not False:
                inverse = (z - meaning.xreplace({symbol: 0})) / slope
                moved = [_moved(expr, symbol, sp.expand_mul(inverse)) for expr in exprs]
                yield _split(moved, z, meaning, is_alone)
                break


def _moved(expr: sp.Expr, symbol: sp.Symbol, value: sp.Expr) -> sp.Expr:
    return sp.factor_terms(expr.xreplace({symbol: value}))


def _standardised(whole: sp.Basic) -> Iterator[sp.Expr]:
    """The arguments of functions that hold several symbols, without constant factors or squares."""
    calls = (call for call in whole.atoms(sp.Function) if not isinstance(call, sp.Piecewise))
    arguments = {call.args[-1] for call in calls}
    arguments |= {p.exp * sp.log(p.base) for p in whole.atoms(sp.Pow) if p.exp.free_symbols}
    found = set()
    for argument in arguments:
        if len(argument.free_symbols) > 1:
            symbols = argument.free_symbols
            core = sp.factor_terms(argument.as_independent(*symbols, as_Add=True)[1])
            core = core.as_independent(*symbols, as_Add=False)[1]
            powers = core.as_powers_dict()
            if all(n.is_even for n in powers.values()):
                core = sp.Mul(*(base ** (n / 2) for base, n in powers.items()))
            if not core.is_Add:
                found.add(min(core, sp.signsimp(-core), key=sp.default_sort_key).as_coeff_Mul()[1])
    return sp.ordered(found)


def _split(
    exprs: Sequence[sp.Expr], symbol: sp.Symbol, meaning: sp.Expr, is_alone: Sequence[bool]
) -> Split:
    names: dict[sp.Expr, sp.Dummy] = {}

    def is_part(expr: sp.Basic) -> bool:
        return expr.free_symbols <= {symbol} and not expr.has(*_ROUGH)

    def named(part: sp.Expr) -> sp.Expr:
        if not (part.has(symbol) and part.has(sp.Function, sp.Add)):
            return part
        constant, rest = part.as_coeff_Mul()
        return constant * names.setdefault(rest, sp.Dummy(real=True))

    def outer(expr: sp.Basic) -> sp.Basic:
        if not (expr.has(symbol) and isinstance(expr, sp.Expr)) or expr.is_Atom:
            return expr
        if is_part(expr):
            return named(expr)
        if expr.is_Add or expr.is_Mul:
            own, others = sp.sift(expr.args, is_part, binary=True)
            return expr.func(named(expr.func(*own)), *map(outer, others))
        return expr.func(*map(outer, expr.args)) if expr.is_Pow else expr

    found = [outer(expr) for expr in exprs]
    alone = sp.Tuple(*(e for e, own in zip(found, is_alone, strict=True) if own)).free_symbols
    return Split(symbol, meaning, found, {name: part for part, name in names.items()}, alone)


def in_exponentials(split: Split, names: Sequence[sp.Dummy], direction: int) -> Split | None:
    """These parts as polynomials in the variable t, with coefficients that depend on exp(-c|t|)."""
    t, w = split.symbol, sp.Dummy("w", positive=True)
    parts = sp.Tuple(*(split.parts[name] for name in names))
    parts = parts.replace(lambda e: isinstance(e, _HYPERBOLIC), lambda e: e.rewrite(sp.exp))
    rates = {call: call.args[0] / t for call in parts.atoms(sp.exp) if call.has(t)}
    if not rates or not all(rate.is_Rational for rate in rates.values()):
        return None
    unit = -direction * abs(sp.gcd_list(list(rates.values())))
    parts = parts.xreplace({call: w ** (rate / unit) for call, rate in rates.items()})
    weights: dict[sp.Dummy, sp.Expr] = {}
    totals = {}
    for name, part in zip(names, parts, strict=True):
        try:
            terms = coefficients(part, t)
        except TooLargeError:
            return None
        if terms is None or min(terms, default=0) < 0:
            return None
        held = {power: sp.Dummy(real=True) for power in terms}
        weights |= {held[power]: weight for power, weight in terms.items()}
        totals[name] = sp.Add(*(weight * t**power for power, weight in held.items()))
    meaning = sp.exp(unit * split.meaning)
    return Split(w, meaning, split.joined(totals), weights, set(weights))
