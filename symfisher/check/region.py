"""Integrals and sums over several variables with dependent limits, split at their kinks."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from flint import arb

from symfisher.check.effort import Effort, Point, Unresolved, log_size
from symfisher.check.line import End, Line, fixed, grid, remembered, roots
from symfisher.check.quadrature import Integrand, Tally, find_peak, integrate
from symfisher.check.series import Series, find_mode
from symfisher.check.tape import Input, Node, Program, Tape


@dataclass(frozen=True)
class Axis:
    """A variable to integrate over. The limits of an integer are its first and last value."""

    name: Hashable
    lower: Node
    upper: Node
    integer: bool


def _factors(tape: Tape, node: Node) -> Iterator[Node]:
    """The parts of a node whose zeros are its zeros or poles."""
    operation, args = tape.steps[node]
    if operation in ("mul", "square", "inverse", "Abs", "pow"):
        for arg in args if operation == "mul" else args[:1]:
            yield from _factors(tape, arg)
    else:
        yield node


def switches(tape: Tape, outputs: Sequence[Node]) -> list[Node]:
    """Nodes that change sign where the outputs may have a kink or a jump."""
    found: list[Node] = []
    for node in tape.needed(outputs):
        match tape.steps[node]:
            case "Abs" | "sign", (a,):
                found += _factors(tape, a)
            case "less" | "equal", (a, b):
                found += _factors(tape, tape.sub(a, b))
            case "pow", (a, b) if tape.integer(b) is None:
                found += (part for square in _squares(tape, a) for part in _factors(tape, square))
    return list(dict.fromkeys(found))


def _turns(tape: Tape, outputs: Sequence[Node]) -> list[Node]:
    """Nodes that change sign where the outputs may have a peak or a pole."""
    return [
        factor
        for operation, args in (tape.steps[node] for node in tape.needed(outputs))
        if operation in ("square", "inverse", "pow", "Abs", "log", "exp", "cosh", "sech")
        for factor in _factors(tape, args[0])
        if tape.steps[factor][0] in ("add", "log")
        or (isinstance(tape.steps[factor][0], Input) and operation != "exp")
    ]


def _squares(tape: Tape, node: Node) -> Iterator[Node]:
    operation, args = tape.steps[node]
    if operation == "mul":
        for arg in args:
            yield from _squares(tape, arg)
    elif operation == "square" or (operation == "pow" and tape.integer(args[1]) is not None):
        yield node


def _is_mixture(tape: Tape, node: Node) -> bool:
    """Whether a factor is a sum of varying terms, each of which may bring its own peak."""
    operation, args = tape.steps[node]
    if operation == "add" and all(map(tape.is_observed, args)):
        varying = filter(tape.is_observed, tape.needed(args))
        return any(tape.steps[part][0] in ("exp", "pow", "inverse") for part in varying)
    return operation in ("mul", "add", "select") and any(_is_mixture(tape, arg) for arg in args)


class Region:
    """The totals of some nodes over the axes, outermost first.

    The first node is a factor of the others. With `oriented`, reversed limits change the sign.
    """

    def __init__(
        self, tape: Tape, axes: Sequence[Axis], outputs: Sequence[Node], oriented: bool = False
    ) -> None:
        self.axis, self._tape, self._outputs, self._oriented = axes[0], tape, outputs, oriented
        self._limits = Program(tape, [self.axis.lower, self.axis.upper])
        self._values, self._weight = Program(tape, outputs), Program(tape, outputs[:1])
        self.inner = Region(tape, axes[1:], outputs, oriented) if axes[1:] else None
        self._inner_weight = self.inner
        if self.inner and len(outputs) > 1:
            self._inner_weight = Region(tape, axes[1:], outputs[:1], oriented)
        self._variable = tape.input(self.axis.name)
        self._later = [tape.input(axis.name) for axis in axes[1:]]
        self._parts = [*outputs, *(end for axis in axes[1:] for end in (axis.lower, axis.upper))]
        self.is_mixture = bool(self.inner) and _is_mixture(tape, outputs[0])
        self.switches = self._own(switches(tape, self._parts))

    def integrate(self, point: Point, effort: Effort) -> list[arb]:
        line, sign = self.line(point, effort)
        tally = Tally(len(self._outputs), effort)
        if sign == 0 or (sign < 0 and not self._oriented):
            return tally.totals
        integrand = self.integrand(point, effort)
        cuts = self.cuts(self.switches, line, point, effort)
        if effort.careful:
            cuts = _distinct([*cuts, *self._landmarks(integrand, line, point, effort)])
        if self.axis.integer:
            series = Series(integrand, self._is_smooth(), tally, effort)
            for first, last in _runs(line, cuts):
                series.add(first, last)
        else:
            integrate(integrand, _pieces(line, cuts, effort.careful), tally, effort)
        return [sign * total for total in tally.totals]

    def line(self, point: Point, effort: Effort) -> tuple[Line, int]:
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
            return Line(end(0), end(1)), int(lower <= upper)
        if lower > upper:
            return Line(end(1), end(0)), -1
        return Line(end(0), end(1)), int(lower < upper)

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

    def cuts(self, nodes: Sequence[Node], line: Line, point: Point, effort: Effort) -> list[End]:
        """The places inside the line where one of the nodes changes sign, in order."""

        if not nodes:
            return []
        around = self._around(line)
        probes = [around.position(u) for u in grid(0.25 if effort.careful else 0.5)]
        found: dict[Node, list[End]] = {}
        # Two zeros close together lie on either side of a zero of an inner node, found earlier.
        for node in sorted({*nodes, *self._own(_turns(self._tape, nodes))}):
            curve = Program(self._tape, [node]).along(self.axis.name, point, effort)
            found[node] = list(roots(curve, probes))
            probes += [zero() for zero in found[node]]
        return _distinct([zero for node in nodes for zero in found[node]])

    def _around(self, line: Line) -> Line:
        """The line, widened for an integer so that its first and last value are inside."""
        if not self.axis.integer:
            return line
        lower, upper = line.lower, line.upper
        return Line(lower and fixed(lower() - 0.5), upper and fixed(upper() + 0.5))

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

    def _landmarks(
        self, integrand: Integrand, line: Line, point: Point, effort: Effort
    ) -> list[End]:
        """Where a peak or a pole may hide: at the zeros of sums, and at the maxima of a scan."""
        found = self.cuts(self._own(_turns(self._tape, self._outputs)), line, point, effort)
        return found if self.inner else found + self._maxima(integrand, line)

    def _maxima(self, integrand: Integrand, line: Line) -> list[End]:
        places = {
            self._rounded(line.position(k / 8 + 0.0371)): k / 8 + 0.0371 for k in range(-120, 121)
        }
        scan = [(x, u, log_size(integrand.weight(arb(x))[0])) for x, u in places.items()]
        tops = [b for a, b, c in zip(scan, scan[1:], scan[2:], strict=False) if a[2] < b[2] > c[2]]
        if len(tops) > 12:  # an oscillation
            return []
        if self.axis.integer:
            return [fixed(find_mode(integrand, *_bounds(line), x)) for x, _, _ in tops]
        if line.is_whole:
            return [fixed(find_peak(integrand.weight, line, x).centre) for x, _, _ in tops]
        peaks = (find_peak(integrand.weight, line, u) for _, u, _ in tops)
        return [fixed(line.position(peak.centre)) for peak in peaks]

    def _rounded(self, x: arb) -> float:
        return round(float(x)) if self.axis.integer else float(x)


def _distinct(cuts: list[End]) -> list[End]:
    kept: list[End] = []
    for cut in sorted(cuts, key=lambda cut: cut()):
        if not kept or cut() - kept[-1]() > abs(cut()) * 1e-20:
            kept.append(cut)
    return kept


def _pieces(line: Line, cuts: list[End], halved: bool) -> list[Line]:
    """With `halved`, no piece has two cuts as its ends, since each of them may be a peak."""
    if halved:
        cuts = _distinct([*cuts, *(fixed(((a() + b()) / 2).mid()) for a, b in pairwise(cuts))])
    return line.split(cuts)


def _bounds(line: Line) -> tuple[float, float]:
    return (
        float(line.lower()) if line.lower else -math.inf,
        float(line.upper()) if line.upper else math.inf,
    )


def _runs(line: Line, cuts: list[End]) -> Iterator[tuple[float, float]]:
    """Runs of integers without a cut. The integer nearest to a cut is a run of its own."""
    first, last = _bounds(line)
    for nearest in sorted({round(float(cut())) for cut in cuts}):
        if first <= nearest <= last:
            yield first, nearest - 1
            yield nearest, nearest
            first = nearest + 1
    yield first, last
