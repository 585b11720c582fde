"""Seeded points inside a domain."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import sympy as sp
from flint import arb

from symfisher.algebra.domain import Domain
from symfisher.algebra.equalities import is_equality, to_rounding
from symfisher.algebra.matrix.bindings import IndexSymbol
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.pencil import Eigenvalues
from symfisher.check.effort import Effort, Point, Unresolved, key
from symfisher.check.numbers.lowering import TapeLowering
from symfisher.check.numbers.tape import Outputs, Tape
from symfisher.check.points.matrices import draw_matrix, lies_in, with_counts
from symfisher.check.points.surface import TOLERANCE, Surface
from symfisher.result import Definition

USUAL_SPREAD = 1.2
_MOST_FAILURES, _MOST_REDRAWS, _FEW_SCALARS = 300, 30, 4
_BEFORE_SHRINKING = 60  # failures


class Pin(NamedTuple):
    """The value that one symbol is to have."""

    name: Hashable
    value: float


class Range(NamedTuple):
    """The limits of one symbol at a point. Those of an integer are its first and last value."""

    name: Hashable
    lower: float
    upper: float
    integer: bool

    def holds(self, value: float) -> bool:
        ends = (self.lower, self.upper) if self.integer else ()
        return self.lower < value < self.upper or value in ends


@dataclass(frozen=True)
class Draw:
    """Which point to draw. Each symbol's range has a low and a high part, cut at 0 or 1.

    Slot 0 takes all the high parts and slot 1 all the low ones; later slots mix them.
    Magnitudes reach exp(±spread). A size of a matrix is `size` or one more, and has `extra` more
    if it is no size of a parameter, as for the rows of a design.
    """

    slot: int
    attempt: int = 0
    spread: float = USUAL_SPREAD
    pin: Pin | None = None
    size: int = 2
    extra: int = 0

    def again(self, attempts: int) -> Draw:
        """The draw after some that failed, which may have been too small for an index."""
        size, extra = self.size + min(attempts // 2, 2), self.extra + min((attempts + 1) // 2, 8)
        return replace(self, attempt=self.attempt + attempts, size=size, extra=extra)

    def is_high(self, index: int) -> bool:
        if self.slot < 2:
            return self.slot == 0
        return (index >> (self.slot - 2) // 2 % 3) % 2 == self.slot % 2


class DomainSampler:
    """Draws the symbols of a domain under further conditions: sizes, matrices, then scalars.

    `sizes` says of each size of a matrix whether it gets the extra rows of a draw.
    """

    def __init__(
        self,
        domain: Domain,
        conditions: Sequence[sp.Basic] = (),
        aliases: Sequence[Definition] = (),
        sizes: Mapping[sp.Basic, bool] | None = None,
    ) -> None:
        self._lower = lower = TapeLowering(Tape(), aliases)
        spare = {key(symbol): is_spare for symbol, is_spare in (sizes or {}).items()}
        self._variables = {key(v.symbol): v for v in domain.variables}
        self._matrices = {key(m.symbol): m for m in domain.matrices}
        self.sizes = {name: spare[name] for name in self._variables if name in spare}
        self._scalars = [name for name in self._variables if name not in spare]
        self.names = [*self.sizes, *self._matrices, *self._scalars]
        self.counts = [name for name, v in self._variables.items() if v.integer]
        self.has_matrices = bool(self._matrices or self.sizes)
        self._limits = {name: self._limits_of(name, conditions) for name in self._variables}
        rounded = sp.Tuple(*sp.Tuple(*conditions).atoms(sp.floor))
        self._of_counts = {key(x) for x in rounded.atoms(sp.MatrixSymbol)}
        self._conditions, self._constant_ranges = conditions, dict[Hashable, Range]()
        every = (*domain.conditions, *conditions)
        equalities = list(dict.fromkeys(filter(is_equality, every)))
        self._surface = Surface(equalities, domain, tuple(aliases)) if equalities else None
        stated = [lower(to_rounding(condition, TOLERANCE)) for condition in every]
        self._tests = Outputs(lower.tape, stated)
        own = (n for n in stated if self.sizes and Outputs(lower.tape, [n]).names <= {*self.sizes})
        self._tests_of_sizes = Outputs(lower.tape, own)

    def _limits_of(self, name: Hashable, conditions: Sequence[sp.Basic]) -> list[Outputs]:
        """The lower limits and the upper ones, as far as they rest on what is drawn earlier."""
        v, later = self._variables[name], self.names[self.names.index(name) :]
        ends: tuple[list[int], ...] = tuple([end] for end in self._lower.limits(v))
        for c in (c for c in conditions if isinstance(c, sp.Lt | sp.Le | sp.Gt | sp.Ge)):
            closed = c.rel_op.endswith("=")
            if len(c.free_symbols) > 1 and not self.has_matrices:
                continue  # integrals converge slowly near such a limit, and chance meets it
            if c.gts == v.symbol:
                ends[0].append(self._lower.limits(replace(v, lower=c.lts, lower_closed=closed))[0])
            elif c.lts == v.symbol:
                ends[1].append(self._lower.limits(replace(v, upper=c.gts, upper_closed=closed))[1])
        tape = self._lower.tape
        return [
            Outputs(tape, [end for end in side if Outputs(tape, [end]).names.isdisjoint(later)])
            for side in ends
        ]

    def admits(self, point: Point, effort: Effort) -> bool:
        return all(holds == 1 for holds in self._tests(point, effort)) and all(
            lies_in(point[name], matrix.within) for name, matrix in self._matrices.items()
        )

    def ranges(self, point: Point, effort: Effort, most: Mapping[Hashable, float]) -> list[Range]:
        """`most` gives some symbols a lower upper limit."""
        found = (self._range(name, point, effort) for name in self._variables)
        return [r._replace(upper=min(r.upper, most.get(r.name, math.inf))) for r in found]

    def _range(self, name: Hashable, point: Point, effort: Effort) -> Range:
        if name in self._constant_ranges:
            return self._constant_ranges[name]
        lows, highs = (map(float, side(point, effort)) for side in self._limits[name])
        lower, upper = max(lows, default=-math.inf), min(highs, default=math.inf)
        found = Range(name, lower, upper, self._variables[name].integer)
        if not any(side.names for side in self._limits[name]):
            self._constant_ranges[name] = found
        return found

    def draw(self, draw: Draw, effort: Effort, known: Point | None = None) -> Point:
        """A point that extends the known values. After each failure it is sought further out."""
        random, fixed = Random(1000 * draw.slot + draw.attempt), dict(known or {})
        if draw.pin:
            fixed[draw.pin.name] = arb(draw.pin.value)
        for failures in range(0, _MOST_FAILURES, 30 if draw.pin else 1):
            spread, extra = min(failures / 20, 5), min(failures // 6, 8) * (1 - failures % 2)
            now = replace(draw, spread=draw.spread + spread, extra=draw.extra + extra)
            point, chance_of_flip = dict(fixed), min(failures / 30, 0.5)
            if self.sizes:
                self._set_sizes(point, now, random, effort)
            for index, (name, matrix) in enumerate(self._matrices.items()):
                if name not in fixed:
                    is_high = now.is_high(index) != (random.random() < chance_of_flip)
                    reach = (now.spread - USUAL_SPREAD) * (1 if is_high else -1)
                    point[name] = draw_matrix(matrix, point, random, effort, reach)
                    if name in self._of_counts:
                        point[name] = with_counts(point[name], (failures + 2) % 8)
            free = [name for name in self._scalars if name not in fixed]
            if self._set_scalars(point, free, now, chance_of_flip, random, effort):
                now = replace(now, attempt=now.attempt + 50 * failures, pin=None)
                point = self._improved(point, fixed, now, effort)
                if failures >= _BEFORE_SHRINKING and failures % 4 == 0:
                    point = self._shrunk(point, free, random, effort)
                if self._surface:
                    point = self._surface.nearest(point, fixed, effort)
                if self.admits(point, effort):
                    return {name: point[name] for name in (*(known or ()), *self.names, *point)}
        raise Unresolved("no point was found that meets the conditions")

    def points(self, draws: Sequence[Draw], effort: Effort) -> Iterator[Point]:
        """A point for each draw that finds one."""
        for draw in draws if self.names else draws[:1]:
            with suppress(Unresolved):
                yield self.draw(draw, effort)

    def _set_sizes(self, point: Point, draw: Draw, random: Random, effort: Effort) -> None:
        free = [name for name in self.sizes if name not in point]
        size, extra = draw.size, draw.extra
        for _ in range(_MOST_REDRAWS if free else 1):
            wanted = [size + (size > 1 and place % 2) for place in range(len(free))]
            random.shuffle(wanted)  # a formula may need either of two sizes to be the larger
            for name, value in zip(free, wanted, strict=True):
                _, lower, upper, _ = self._range(name, point, effort)
                value += extra * self.sizes[name]
                if isinstance(name, IndexSymbol):
                    value = random.randrange(1, max(size, 2))
                point[name] = arb(min(value if value >= lower else lower + (draw.slot != 1), upper))
            if all(holds == 1 for holds in self._tests_of_sizes(point, effort)):
                return
            grows = random.random() < 0.5
            size, extra = size + grows, extra + (not grows)
        raise Unresolved("no sizes were found that meet the conditions")

    def _set_scalars(
        self,
        point: Point,
        names: Collection[Hashable],
        draw: Draw,
        chance_of_flip: float,
        random: Random,
        effort: Effort,
    ) -> bool:
        """Draws these scalars into the point, unless the range of one is empty."""
        for index, name in enumerate(self._scalars):
            is_pinned = draw.pin is not None and draw.pin.name == name
            if not (name in names or is_pinned):
                continue
            _, lower, upper, integer = self._range(name, point, effort)
            if not (lower <= float(point[name]) <= upper if is_pinned else lower <= upper):
                return False
            # A pinned scalar is drawn as well, so that the others stay as they are without it.
            is_high = draw.is_high(index) != (random.random() < chance_of_flip)
            value = (_integer if integer else _real)(lower, upper, is_high, draw.spread, random)
            point[name] = point[name] if is_pinned else arb(value)
        return True

    def _shrunk(
        self, point: Point, names: Sequence[Hashable], random: Random, effort: Effort
    ) -> Point:
        """Many numbers seldom meet a condition such as stability, unless they are all small."""
        for name in (name for name in names if name not in self.counts):
            _, lower, upper, _ = self._range(name, point, effort)
            if lower < (small := random.uniform(-1.5, 1.5) / len(names)) < upper:
                point = point | {name: arb(small)}
        return point

    def _improved(self, point: Point, fixed: Collection, draw: Draw, effort: Effort) -> Point:
        """A point that is likelier to meet conditions of definiteness, which chance seldom does."""
        reals = [n for n in self._scalars if n not in fixed and not self._variables[n].integer]
        if not (self.has_matrices and reals) or self.admits(point, effort):
            return point
        # Many conditions, such as leading minors, are met in turn, each by its own symbols.
        random, left = Random(draw.attempt), set(reals if len(reals) > _FEW_SCALARS else ())
        for condition in self._conditions:
            test = Outputs(self._lower.tape, [self._lower(condition)])
            own, left = left & test.names, left - test.names
            for _ in range(_MOST_REDRAWS if own else 0):
                if test(point, effort)[0] == 1:
                    break
                self._set_scalars(point, own, draw, 0.5, random, effort)
        return point if self._matrices else self._within_interval(point, reals[-1], effort)

    def _within_interval(self, point: Point, name: Hashable, effort: Effort) -> Point:
        """Finds a narrow interval far from 0 by bisection, as its least margin is concave."""
        margins = [
            c.gts - c.lts
            if c.is_Relational
            else Eigenvalues(c.args[0], sp.Identity(c.args[0].rows))[0, 0]
            for c in self._conditions
            if isinstance(c, sp.Gt | sp.Lt | PositiveDefinite)
            and c.has(self._variables[name].symbol)
        ]
        curve = Outputs(self._lower.tape, map(self._lower, margins)).along(name, point, effort)
        x, low, high = point[name], -20.0, 21.0
        found = curve(x)
        for _ in range(40):
            if all(margin > 0 for margin in found):
                break
            found = curve(x := arb((low + high) / 2).sinh().mid())
            is_rising = min(curve(x + 1e-20)) > min(found)
            low, high = ((low + high) / 2, high) if is_rising else (low, (low + high) / 2)
        return point | {name: x}


def _real(lower: float, upper: float, high: bool, spread: float, source: Random) -> float:
    if lower < 0 < upper:
        cut = 0.0
    elif lower < 1 < upper and upper > 1.5:
        cut = max(1.0, lower + 0.5)
    elif lower < -1 < upper and lower < -1.5:
        cut = min(-1.0, upper - 0.5)
    elif math.isinf(upper - lower):
        cut = lower + 1 if math.isinf(upper) else upper - 1
    else:
        cut = (lower + upper) / 2
    start, end = (cut, upper) if high else (cut, lower)
    if abs(end - start) > 30 * math.exp(spread):
        return start + math.copysign(math.exp(source.uniform(-spread, spread)), end - start)
    return end + (start - end) * math.exp(source.uniform(-spread * 1.1, -0.15))


def _integer(lower: float, upper: float, high: bool, spread: float, source: Random) -> float:
    step = source.randint(3, int(2.5 * math.exp(spread))) if high else source.randint(1, 2)
    if lower < 0 < upper or math.isinf(lower):
        origin = min(upper, 0)
        return max(lower, min(upper, origin + (step if high and upper > 0 else -step)))
    if not high and source.random() < 0.4:
        return lower
    return min(upper, lower + step)
