"""Integrals and sums over several variables with dependent limits, split at their kinks."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from flint import arb

from symfisher.check.effort import Effort, Point, Unresolved, log_size
from symfisher.check.integrate import features
from symfisher.check.integrate.line import Curve, End, MappedLine, fixed, grid, remembered, roots
from symfisher.check.integrate.quadrature import Integrand, Tally, find_peak, integrate
from symfisher.check.integrate.series import SHORT_SUM, Summation, find_mode
from symfisher.check.numbers.derivatives import ChainRule
from symfisher.check.numbers.tape import Node, Outputs, Tape

_SCAN = 15  # how far the line's coordinate is searched for peaks


@dataclass(frozen=True)
class Axis:
    """A variable to integrate over. The limits of an integer are its first and last value."""

    name: Hashable
    lower: Node
    upper: Node
    integer: bool


class Integrator:
    """The totals of some nodes over the axes, outermost first.

    The first node is a factor of the others. With `oriented`, reversed limits change the sign.
    """

    def __init__(
        self, tape: Tape, axes: Sequence[Axis], outputs: Sequence[Node], oriented: bool = False
    ) -> None:
        self.axis, self._tape, self._outputs, self._oriented = axes[0], tape, outputs, oriented
        self._limits = Outputs(tape, [self.axis.lower, self.axis.upper])
        self._values, self._weight = Outputs(tape, outputs), Outputs(tape, outputs[:1])
        self.inner = Integrator(tape, axes[1:], outputs, oriented) if axes[1:] else None
        self._inner_weight = self.inner
        if self.inner and len(outputs) > 1:
            self._inner_weight = Integrator(tape, axes[1:], outputs[:1], oriented)
        self._variable = tape.input(self.axis.name)
        self._later = [tape.input(axis.name) for axis in axes[1:]]
        self._parts = [*outputs, *(end for axis in axes[1:] for end in (axis.lower, axis.upper))]
        self.is_mixture = bool(self.inner) and features.is_mixture(tape, outputs[0])
        self.switches = self._own(features.switches(tape, self._parts))
        rule = ChainRule(tape, self._variable)
        dips = [] if self.axis.integer else self._own(features.dips(tape, self._parts))
        self._dips = {node: rule.slope(node) for node in dips}

    def may_miss_a_peak(self, effort: Effort) -> bool:
        """Far from 1, a careful search finds the peaks of a sum's terms on a single axis only."""
        wanted = effort.far and effort.careful and self.inner is not None
        return wanted and bool(features.terms(self._tape, self._outputs[:1]))

    def integrate(self, point: Point, effort: Effort) -> list[arb]:
        if self.may_miss_a_peak(effort):
            raise Unresolved("a peak of the mixture may be missed")
        line, sign = self.line(point, effort)
        tally = Tally(len(self._outputs), effort)
        if sign == 0 or (sign < 0 and not self._oriented):
            return tally.totals
        integrand = self.integrand(point, effort)
        cuts = self.cuts(self.switches, line, point, effort)
        cuts = _distinct([*cuts, *self._touches(line, point, effort)])
        if effort.careful:
            cuts = _distinct([*cuts, *self._breakpoints(integrand, line, point, effort)])
        if self.axis.integer:
            series = Summation(integrand, self._is_smooth(), tally, effort)
            for first, last in _runs(line, cuts):
                series.add(first, last)
        else:
            integrate(integrand, _pieces(line, cuts, effort.careful), tally, effort)
        return [sign * total for total in tally.totals]

    def line(self, point: Point, effort: Effort) -> tuple[MappedLine, int]:
        """The interval, and 1, 0 or -1 as its limits are in order, empty or reversed."""
        limits = self._limits(point, effort)
        if any(limit.is_nan() for limit in limits):
            raise Unresolved("a limit has no value")

        def end(index: int) -> End | None:
            if not limits[index].is_finite():
                return None
            if limits[index].is_exact():
                return fixed(limits[index])
            return remembered(lambda: self._limits(point, effort)[index])

        lower, upper = (limit.mid() for limit in limits)
        if self.axis.integer:
            return MappedLine(end(0), end(1)), int(lower <= upper)
        if lower > upper:
            return MappedLine(end(1), end(0)), -1
        return MappedLine(end(0), end(1)), int(lower < upper)

    def integrand(self, point: Point, effort: Effort) -> Integrand:
        name, count = self.axis.name, len(self._outputs)
        if not self.inner or not self._inner_weight:
            values = self._values.along(name, point, effort)
            weight = self._weight.along(name, point, effort) if count > 1 else values
            return Integrand(values, weight, count)
        # A careful search at every node of the outer axis costs much, and only a mixture needs it.
        plain = replace(effort, careful=False)
        full = effort if self.is_mixture else plain
        inner, inner_weight, rough = self.inner, self._inner_weight, replace(plain, bits=6)

        def marginal(x: arb) -> list[arb]:
            try:
                return inner_weight.integrate({**point, name: x}, rough)
            except Unresolved:
                return [arb.nan()]

        return Integrand(lambda x: inner.integrate({**point, name: x}, full), marginal, count)

    def cuts(
        self, nodes: Sequence[Node], line: MappedLine, point: Point, effort: Effort
    ) -> list[End]:
        """The places inside the line where one of the nodes changes sign, in order."""

        if not nodes:
            return []
        around = self._around(line)
        probes = [around.position(u) for u in grid(0.25 if effort.careful else 0.5)]
        found: dict[Node, list[End]] = {}
        # Two zeros close together lie on either side of a zero of an inner node, found earlier.
        for node in sorted({*nodes, *self._own(features.turns(self._tape, nodes))}):
            curve = Outputs(self._tape, [node]).along(self.axis.name, point, effort)
            found[node] = list(roots(curve, probes))
            probes += [zero() for zero in found[node]]
        return _distinct([zero for node in nodes for zero in found[node]])

    def _touches(self, line: MappedLine, point: Point, effort: Effort) -> Iterator[End]:
        """The extremes of the dips at which they are 0."""
        for node, slope in self._dips.items():
            curve = Outputs(self._tape, [node]).along(self.axis.name, point, effort)
            for extreme in self.cuts([slope], line, point, effort):
                if abs(curve(extreme())[0]) < 1e-30:
                    yield extreme

    def _around(self, line: MappedLine) -> MappedLine:
        """The line, widened for an integer so that its first and last value are inside."""
        if not self.axis.integer:
            return line
        lower, upper = line.lower, line.upper
        return MappedLine(lower and fixed(lower() - 0.5), upper and fixed(upper() + 0.5))

    def _own(self, nodes: Sequence[Node]) -> list[Node]:
        """The nodes that depend on this axis and on no later one."""
        depends = self._tape.depends
        return [
            node
            for node in nodes
            if depends(node, self._variable) and not any(depends(node, v) for v in self._later)
        ]

    def _is_smooth(self) -> bool:
        nodes = self._own(self._tape.needed(self._parts))
        return not any(self._tape.steps[node][0] == "floor" for node in nodes)

    def _breakpoints(
        self, integrand: Integrand, line: MappedLine, point: Point, effort: Effort
    ) -> list[End]:
        """Where a peak or a pole may hide: at the zeros of sums, and at the maxima of a scan."""
        found = self.cuts(self._own(features.turns(self._tape, self._outputs)), line, point, effort)
        first, last = line.bounds
        if self.inner or (self.axis.integer and last - first < SHORT_SUM):
            return found
        parts = [integrand, *(self._components(line, found, point, effort) if effort.far else ())]
        return found + [peak for part in parts for peak in self._maxima(part, line, effort)]

    def _components(
        self, line: MappedLine, cuts: list[End], point: Point, effort: Effort
    ) -> Iterator[Integrand]:
        """The weight times the share of each term, whose peak no other term's tail can hide."""
        tape, own = self._tape, features.terms(self._tape, self._outputs[:1])
        for term, total in features.terms(tape, self._outputs):
            share = tape.mul(self._outputs[0], term, tape.inverse(total))
            curve = Outputs(tape, [share]).along(self.axis.name, point, effort)
            heights = self._heights(curve, line)
            if max(heights) == -math.inf and (term, total) not in own:  # an indicator, cut already
                continue
            spikes = (_is_spike(curve, cut()) for cut in cuts if not self.axis.integer)
            if any(spikes) or not _falls_both_ways(heights):
                raise Unresolved("a peak of the mixture may be missed")
            yield Integrand(curve, curve, 1)

    def _heights(self, curve: Curve, line: MappedLine) -> list[float]:
        """The logarithm of the mass per unit of the line's coordinate, on a coarse scan."""

        def height(u: float) -> float:
            x = arb(self._rounded(line.position(u + 0.0371)))
            return log_size(curve(x)[0] * line.place(arb(u))[2])

        return [height(u) for u in range(-_SCAN, _SCAN + 1)]

    def _maxima(self, integrand: Integrand, line: MappedLine, effort: Effort) -> list[End]:
        coordinates = (k / 8 + 0.0371 for k in range(-8 * _SCAN, 8 * _SCAN + 1))
        places = {self._rounded(line.position(u)): u for u in coordinates}
        scan = [(x, u, log_size(integrand.weight(arb(x))[0])) for x, u in places.items()]
        tops = [b for a, b, c in zip(scan, scan[1:], scan[2:], strict=False) if a[2] < b[2] > c[2]]
        if len(tops) > 12:  # an oscillation
            return []
        if self.axis.integer:
            return [fixed(find_mode(integrand, *line.bounds, x)) for x, _, _ in tops]
        peaks = [find_peak(integrand.weight, line, x if line.is_whole else u) for x, u, _ in tops]
        if effort.far and any(peak.width < 1e-11 * (1 + abs(peak.centre)) for peak in peaks):
            raise Unresolved("a peak is too narrow to be resolved")
        return [fixed(p.centre if line.is_whole else line.position(p.centre)) for p in peaks]

    def _rounded(self, x: arb) -> float:
        return round(float(x)) if self.axis.integer else float(x)


def _falls_both_ways(heights: list[float]) -> bool:
    """Whether a scan holds its peak. Doubles cannot show the changes of a lower logarithm."""
    return max(heights) > -1e13 and heights[0] <= heights[1] and heights[-1] <= heights[-2]


def _is_spike(curve: Curve, x: arb) -> bool:
    """Whether a curve still rises steeply within a hair of a place."""
    near, nearer = (log_size(curve((x + (1 + abs(x)) * gap).mid())[0]) for gap in (1e-13, 1e-16))
    return nearer > near + 7


def _distinct(cuts: list[End]) -> list[End]:
    kept: list[End] = []
    for cut in sorted(cuts, key=lambda cut: cut()):
        if not kept or cut() - kept[-1]() > abs(cut()) * 1e-20:
            kept.append(cut)
    return kept


def _pieces(line: MappedLine, cuts: list[End], halved: bool) -> list[MappedLine]:
    """With `halved`, no piece has two cuts as its ends, since each of them may be a peak."""
    if halved:
        cuts = _distinct([*cuts, *(fixed(((a() + b()) / 2).mid()) for a, b in pairwise(cuts))])
    return line.split(cuts)


def _runs(line: MappedLine, cuts: list[End]) -> Iterator[tuple[float, float]]:
    """Runs of integers without a cut. The integer nearest to a cut is a run of its own."""
    first, last = line.bounds
    for nearest in sorted({round(float(cut())) for cut in cuts}):
        if first <= nearest <= last:
            yield first, nearest - 1
            yield nearest, nearest
            first = nearest + 1
    yield first, last
