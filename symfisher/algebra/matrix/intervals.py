"""The values of θ at which every eigenvalue θ c + d is positive."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.matrix.definite import scalar_sign
from symfisher.algebra.matrix.pencil import Least
from symfisher.algebra.matrix.spectra import Eigenspace, Spectrum, Waves
from symfisher.algebra.matrix.words import Words


@dataclass(frozen=True)
class Ends:
    """lower < θ < upper, provided that `provisos` hold. `conditions` says all of that at once."""

    lower: sp.Expr
    upper: sp.Expr
    provisos: tuple[sp.Basic, ...]
    conditions: tuple[sp.Basic, ...]


def between(
    theta: sp.Symbol, lower: sp.Expr, upper: sp.Expr, provisos: Sequence[sp.Basic] = ()
) -> Ends:
    limits = Variable(theta, lower, upper).conditions
    return Ends(lower, upper, tuple(provisos), (*provisos, *limits))


def positive_range(
    spectrum: Spectrum, slope: sp.MatrixExpr, level: sp.MatrixExpr, theta: sp.Symbol, words: Words
) -> Ends:
    """The ends for θ slope + level, whose eigenvalues the spectrum gives."""
    lines = [(space.value(slope), space.value(level), space) for space in spectrum]
    lines = [line for line in lines if line[2].multiplicity != 0]
    cosines = {span: _Extremes.of(span) for _, _, space in lines for span in space.spans}
    corners = [_corners(c, d, space, cosines) for c, d, space in lines]
    if None in corners:
        return _by_search(lines, theta)
    words = Words(words.domain.extended(*(v for x in cosines.values() for v in x.variables)))
    meanings = {symbol: value for x in cosines.values() for symbol, value in x.meanings.items()}
    lowers, uppers, provisos = [], [], []
    for (_, _, space), found in zip(lines, corners, strict=True):
        for c, d in found or ():
            sign = scalar_sign(words.tidy(c), words)
            if sign == 0 and scalar_sign(d, words) == 1:
                continue
            provisos.append(space.multiplicity >= 1)
            if not sign:
                provisos.append(sp.Or(sp.Ne(c, 0), d > 0))
            if sign in (1, None):
                lowers.append(_end(-d / c, c > 0, sign, -sp.oo, words))
            if sign in (-1, None):
                uppers.append(_end(-d / c, c < 0, sign, sp.oo, words))
    lower, upper = _tightest(lowers, 1, words), _tightest(uppers, -1, words)
    lower, upper = (_with_cosines(end, meanings) for end in (lower, upper))
    kept = dict.fromkeys(x.xreplace(meanings) for x in provisos if x is not sp.true)
    return between(theta, lower, upper, list(kept))


@dataclass(frozen=True)
class _Extremes:
    """The highest and the lowest cosine of some waves, in symbols whose range is known."""

    values: tuple[sp.Expr, sp.Expr]
    meanings: dict[sp.Symbol, sp.Expr]
    variables: tuple[Variable, ...]

    @classmethod
    def of(cls, waves: Waves) -> _Extremes:
        high, low = (sp.Symbol(f"#{end}{waves.index}", positive=True) for end in ("high", "low"))
        top = sp.cos(waves.angle.xreplace({waves.index: waves.first}))
        if not waves.ring:
            return cls((high, -high), {high: top}, (Variable(high, sp.S.Zero, sp.S.One),))
        even = sp.Eq(sp.Mod(waves.size, 2), 0)
        bottom = sp.Piecewise((1, even), (sp.cos(sp.pi / waves.size), True))
        return cls((top, -low), {low: bottom}, (Variable(low, sp.S.Zero, sp.S.One),))


def _corners(
    slope: sp.Expr, level: sp.Expr, space: Eigenspace, cosines: dict[Waves, _Extremes]
) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """An eigenvalue that is linear in each cosine is least where every cosine is extreme."""
    marks = {sp.cos(span.angle): sp.Dummy() for span in space.spans}
    line = sp.Tuple(slope, level).xreplace(marks)
    if line.has(*(span.index for span in space.spans)):
        return None
    if any(part.diff(mark).has(mark) for part in line for mark in marks.values()):
        return None
    choices = itertools.product(*(cosines[span].values for span in space.spans))
    found = (line.xreplace(dict(zip(marks.values(), choice, strict=True))) for choice in choices)
    return [tuple(corner) for corner in dict.fromkeys(found)]


def _end(value: sp.Expr, test: sp.Basic, sign: int | None, free: sp.Expr, words: Words) -> sp.Expr:
    return words.tidy(value) if sign else sp.Piecewise((words.tidy(value), test), (free, True))


def _tightest(ends: list[sp.Expr], side: int, words: Words) -> sp.Expr:
    kept: list[sp.Expr] = []
    for end in dict.fromkeys(ends):
        if not any(_beats(other, end, side, words) for other in kept):
            kept = [*(other for other in kept if not _beats(end, other, side, words)), end]
    return (sp.Max if side > 0 else sp.Min)(*kept) if kept else -side * sp.oo


def _beats(end: sp.Expr, other: sp.Expr, side: int, words: Words) -> bool:
    if sp.Tuple(end, other).has(sp.Piecewise):
        return False
    return scalar_sign(words.tidy(end - other), words) in (side, 0)


def _with_cosines(end: sp.Expr, meanings: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """By cases of parity, if only one size has any."""
    cases = [s for s, value in meanings.items() if end.has(s) and isinstance(value, sp.Piecewise)]
    if len(cases) != 1:
        return end.xreplace(meanings)
    (symbol,) = cases
    return sp.Piecewise(
        *((end.xreplace(meanings | {symbol: x}), test) for x, test in meanings[symbol].args)
    )


def _by_search(lines: list[tuple[sp.Expr, sp.Expr, Eigenspace]], theta: sp.Symbol) -> Ends:
    lower = -sp.Min(*_least([(d / c, c, space) for c, d, space in lines if c != 0]))
    upper = sp.Min(*_least([(-d / c, -c, space) for c, d, space in lines if c != 0]))
    lowest = _least([(theta * c + d, sp.S.One, space) for c, d, space in lines])
    return Ends(lower, upper, (), tuple(sp.Gt(value, 0, evaluate=False) for value in lowest))


def _least(options: list[tuple[sp.Expr, sp.Expr, Eigenspace]]) -> Iterator[sp.Expr]:
    for value, test, space in options:
        if space.spans:
            yield Least(value, test, sp.Tuple(*(span.limits for span in space.spans)))
        else:
            yield sp.Piecewise((value, test > 0), (sp.oo, True))
