"""The values of θ at which every eigenvalue θ c + d is positive."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.matrix.definite import scalar_sign
from symfisher.algebra.matrix.pencil import Least
from symfisher.algebra.matrix.spectra import Eigenspace, Spectrum, Waves
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.scalar.conditions import strongest


@dataclass(frozen=True)
class Ends:
    """The ends of the interval, and conditions that hold exactly inside it."""

    lower: sp.Expr
    upper: sp.Expr
    conditions: tuple[sp.Basic, ...]


def between(
    theta: sp.Symbol, lower: sp.Expr, upper: sp.Expr, provisos: Sequence[sp.Basic] = ()
) -> Ends:
    return Ends(lower, upper, (*provisos, *Variable(theta, lower, upper).conditions))


def positive_range(
    spectrum: Spectrum, slope: sp.MatrixExpr, level: sp.MatrixExpr, theta: sp.Symbol, words: Words
) -> Ends:
    """Return the ends for θ slope + level, whose eigenvalues the spectrum gives."""
    lines = [(space.value(slope), space.value(level), space) for space in spectrum]
    lines = [line for line in lines if line[2].multiplicity != 0]
    spans = [span for _, _, space in lines for span in space.spans if isinstance(span, Waves)]
    cosines = {waves: _Extremes.of(waves) for waves in spans}
    found = [_corners(c, d, cosines) for c, d, _ in lines]
    if None in found:
        return _by_search(lines, theta)
    words = Words(words.domain.extended(*(v for x in cosines.values() for v in x.variables)))
    meanings = {symbol: value for x in cosines.values() for symbol, value in x.meanings.items()}
    corners, counts = [], []
    for (_, _, space), own in zip(lines, found, strict=True):
        signed = [_Corner(c, d, scalar_sign(words.tidy(c), words)) for c, d in own or ()]
        if binding := [x for x in signed if x.sign != 0 or scalar_sign(x.level, words) != 1]:
            corners += binding
            counts += [] if space.multiplicity.is_positive else [space.multiplicity >= 1]
    lower, upper = (_end(corners, side, words) for side in (1, -1))
    is_plain = all(x.sign for x in corners) and not sp.Tuple(lower, upper).has(sp.Max, sp.Min)
    lower, upper = (_with_cosines(end, meanings) for end in (lower, upper))
    values = dict.fromkeys((theta * x.slope + x.level).xreplace(meanings) for x in corners)
    ends = (
        between(theta, lower, upper, counts)
        if is_plain
        else Ends(lower, upper, (*counts, *(sp.Gt(x, 0, evaluate=False) for x in values)))
    )
    gaps = [gap for own in found for line in own or () for gap in _gaps(line, cosines, words)]
    if not gaps:
        return ends
    gap = sp.Or(*gaps).xreplace(meanings)
    cases = lower.args if isinstance(lower, sp.Piecewise) else ((lower, True),)
    return Ends(sp.Piecewise((sp.oo, gap), *cases), upper, ((~gap).to_nnf(), *ends.conditions))


class _Corner(NamedTuple):
    """An eigenvalue θ slope + level that may be the least, with its slope's sign if known."""

    slope: sp.Expr
    level: sp.Expr
    sign: int | None


@dataclass(frozen=True)
class _Extremes:
    """The highest and the lowest cosine of some waves, in symbols whose range is known."""

    values: tuple[sp.Expr, sp.Expr]
    meanings: dict[sp.Symbol, sp.Expr]
    variables: tuple[Variable, ...]

    @classmethod
    def of(cls, waves: Waves) -> _Extremes:
        high, low = (sp.Dummy(f"{end}{waves.index}", positive=True) for end in ("high", "low"))
        top = sp.cos(waves.angle.xreplace({waves.index: waves.first}))
        if not waves.ring:
            return cls((high, -high), {high: top}, (Variable(high, sp.S.Zero, sp.S.One),))
        even = sp.Eq(sp.Mod(waves.size, 2), 0)
        bottom = sp.Piecewise((1, even), (sp.cos(sp.pi / waves.size), True))
        return cls((top, -low), {low: bottom}, (Variable(low, sp.S.Zero, sp.S.One),))


def _corners(
    slope: sp.Expr, level: sp.Expr, cosines: dict[Waves, _Extremes]
) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """An eigenvalue that is linear in each cosine is least where every cosine is extreme."""
    marks = {sp.cos(waves.angle): sp.Dummy() for waves in cosines}
    line = sp.Tuple(slope, level).xreplace(marks)
    if line.has(*(waves.index for waves in cosines)):
        return None
    if any(part.diff(mark).has(mark) for part in line for mark in marks.values()):
        return None
    choices = itertools.product(*(extremes.values for extremes in cosines.values()))
    found = (line.xreplace(dict(zip(marks.values(), choice, strict=True))) for choice in choices)
    return [tuple(corner) for corner in dict.fromkeys(found)]


def _gaps(
    line: tuple[sp.Expr, sp.Expr], cosines: dict[Waves, _Extremes], words: Words
) -> Iterator[sp.Basic]:
    """Cases in which no θ is valid. An even ring has the cosine -1, where a slope can vanish."""
    for waves, extremes in cosines.items():
        low = -extremes.values[1]
        if waves.ring and sp.Tuple(*line).has(low):
            slope, level = (words.tidy(x.xreplace({low: sp.S.One})) for x in line)
            if slope == 0 and scalar_sign(level, words) != 1:
                yield sp.Eq(sp.Mod(waves.size, 2), 0) & (level <= 0)


def _end(corners: Sequence[_Corner], side: int, words: Words) -> sp.Expr:
    """The lower end for side 1, and the upper for -1."""
    sure = [x for x in corners if x.sign == side]
    ends = [words.tidy(-x.level / x.slope) for x in sure]
    for x in corners:
        if x.sign is None and not any(_is_steeper(other, x, side, words) for other in sure):
            end = words.tidy(-x.level / x.slope)
            ends.append(sp.Piecewise((end, side * x.slope > 0), (-side * sp.oo, True)))

    def beats(end: sp.Expr, other: sp.Expr) -> bool:
        is_plain = not sp.Tuple(end, other).has(sp.Piecewise)
        return is_plain and scalar_sign(words.tidy(end - other), words) in (side, 0)

    kept = strongest(dict.fromkeys(ends), beats)
    return (sp.Max if side > 0 else sp.Min)(*kept) if kept else -side * sp.oo


def _is_steeper(first: _Corner, second: _Corner, side: int, words: Words) -> bool:
    """From one positive level, the steeper eigenvalue reaches 0 first."""
    is_level = first.level == second.level and scalar_sign(first.level, words) == 1
    return is_level and scalar_sign(first.slope - second.slope, words) == side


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
    return Ends(lower, upper, tuple(sp.Gt(value, 0, evaluate=False) for value in lowest))


def _least(options: list[tuple[sp.Expr, sp.Expr, Eigenspace]]) -> Iterator[sp.Expr]:
    for value, test, space in options:
        if space.spans:
            yield Least(value, test, sp.Tuple(*(span.limits for span in space.spans)))
        else:
            yield sp.Piecewise((value, test > 0), (sp.oo, True))
