"""Refusals of a model to which the Cramér-Rao theory does not apply."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from flint import arb, ctx

from symfisher.check.declarations.validity import FAR, NEAR, PRECISION, points_of, rough_effort
from symfisher.check.effort import Effort, Exhausted, Point, Unresolved, at, log_size
from symfisher.check.integrate.line import End, MappedLine, grows, sample
from symfisher.check.integrate.means import Density, sources_of
from symfisher.check.integrate.region import Integrator
from symfisher.check.numbers.tape import Node, Outputs
from symfisher.check.points.far import NO_VERDICT, Allowance, FarPoints
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.declare.records import Law
from symfisher.errors import NotRegularError

_EXTREME = tuple(Draw(slot, 3, 6.0) for slot in range(4))
_FOR_JUMPS = Allowance(each=1e5, own=3e5, scales=0)
_NO_BOUND = "The Cramér-Rao bound does not apply"


def require_regular(law: Law) -> None:
    """Refuse a law whose support or jumps move with a parameter, or whose information is infinite.

    Infinite information on a part of the domain passes, since it shows in the formula's conditions.
    A finite jump that moves does not show there, so it is refused wherever it is.
    """
    with ctx.workprec(PRECISION), suppress(Unresolved):
        density = Density(law)
        limits = [end for axis in density.axes for end in (axis.lower, axis.upper)]
        if any(map(density.movers, limits)) or density.has_moving_kink:
            with suppress(Exhausted):
                _require_regular_somewhere(density, rough_effort(1.5e6))
            _require_no_moving_jump(density)


def _require_regular_somewhere(density: Density, effort: Effort) -> None:
    survey, faults = _Survey(density, effort), list[tuple[_Fault, Point]]()
    for point in points_of(density.law.domain, NEAR + FAR + _EXTREME, effort):
        with suppress(Unresolved):
            fault = min(survey.faults(point), key=lambda fault: fault.rank, default=None)
            if fault is None:
                _refuse_jumps(faults)
                return
            faults.append((fault, point))
    if faults:
        raise NotRegularError(max(faults, key=lambda found: found[0].rank)[0].message)


def _require_no_moving_jump(density: Density) -> None:
    """A jump starts to move at a threshold, so the fixed scales have nothing to add."""
    law = density.law
    for point, effort in FarPoints(DomainSampler(law.domain), sources_of(law)).visits(_FOR_JUMPS):
        with suppress(*NO_VERDICT):
            _refuse_jumps((fault, point) for fault in _Survey(density, effort).faults(point))


def _refuse_jumps(faults: Iterable[tuple[_Fault, Point]]) -> None:
    for fault, point in faults:
        if fault.is_finite_jump:
            raise NotRegularError(
                f"{fault.message} This happens{at(point)}; "
                "if such values are not meant, narrow the domain."
            )


@dataclass(frozen=True)
class _Fault:
    rank: int  # the lowest is the plainest
    message: str
    is_finite_jump: bool = False


class _Survey:
    """Looks at the ends and the kinks of a density, one observed variable at a time."""

    def __init__(self, density: Density, effort: Effort) -> None:
        self._density, self._tape, self._effort = density, density.tape, effort
        self._movers = density.movers

    def faults(self, point: Point) -> Iterator[_Fault]:
        squares = [self._tape.apply("square", score) for score in self._density.scores]
        return self._faults(self._density.region(squares), point)

    def _faults(self, region: Integrator, point: Point) -> Iterator[_Fault]:
        line, sign = region.line(point, self._effort)
        if sign <= 0:
            raise Unresolved("the support is empty")
        if region.axis.integer:
            yield from self._discrete_faults(region, line, point)
        else:
            yield from self._continuous_faults(region, line, point)
        if region.inner:
            x = line.position(0.37)
            x = (x + 0.5).floor() if region.axis.integer else x
            yield from self._faults(region.inner, {**point, region.axis.name: x})

    def _discrete_faults(
        self, region: Integrator, line: MappedLine, point: Point
    ) -> Iterator[_Fault]:
        movers = self._movers(region.axis.lower) + self._movers(region.axis.upper)
        if movers:
            yield _Fault(
                0,
                f"{_NO_BOUND}: the values that {region.axis.name} can take change with "
                f"{movers[0]}, so the likelihood has no derivative in it. {self._remedy(movers)}",
            )

    def _continuous_faults(
        self, region: Integrator, line: MappedLine, point: Point
    ) -> Iterator[_Fault]:
        name, effort = region.axis.name, self._effort
        integrand = region.integrand(point, effort)
        ends = (
            ("lower", region.axis.lower, line.lower, 1),
            ("upper", region.axis.upper, line.upper, -1),
        )
        for word, node, end, side in ends:
            if end and (movers := self._moving(node, point)):
                if not (height := self._limit(region, point, end, side, line)).is_zero():
                    yield _Fault(
                        0,
                        f"{_NO_BOUND}: the {word} end of the support of {name} moves with "
                        f"{movers[0]} and the density does not vanish there. The score then has "
                        "a mean other than 0, and estimators can beat the bound. "
                        + self._remedy(movers),
                        height.is_finite(),
                    )
                elif grows(integrand.values, line, -side, effort):
                    yield self._infinite(f"at the {word} end of the support of {name}", movers)
        for node in region.switches:
            if movers := self._movers(node):
                for cut in region.cuts([node], line, point, effort):
                    left, right = line.split([cut])
                    below = self._limit(region, point, cut, -1, left)
                    above = self._limit(region, point, cut, 1, right)
                    if abs(above - below) > 1e-6 * (above + below):
                        yield _Fault(
                            0,
                            f"{_NO_BOUND}: the density jumps at a value of {name} that moves with "
                            f"{movers[0]}, so estimators can beat the bound. "
                            + self._remedy(movers),
                            True,
                        )
                    elif grows(integrand.values, left, 1, effort) or grows(
                        integrand.values, right, -1, effort
                    ):
                        yield self._infinite(
                            f"at a value of {name} that moves with {movers[0]}", movers
                        )

    def _moving(self, limit: Node, point: Point) -> list[Hashable]:
        """The parameters that move a limit here: a piecewise limit may be constant in a branch."""
        program = Outputs(self._tape, [limit])
        (here,) = program(point, self._effort)
        return [
            name
            for name in self._movers(limit)
            if not program({**point, name: point[name] * (1 + 2**-30)}, self._effort)[0].overlaps(
                here
            )
        ]

    def _limit(
        self, region: Integrator, point: Point, end: End, side: int, line: MappedLine
    ) -> arb:
        """The limit of the density at an end: 0, a positive number, or nan if it is unbounded."""
        weight = region.integrand(point, self._effort).weight
        width = line.upper() - line.lower() if line.lower and line.upper else arb(1)
        near, nearer = (
            sample(weight, end, side * width * arb(2) ** -bits, arb(0), self._effort)[0]
            for bits in (100, 200)
        )
        if nearer.contains(0) or log_size(nearer) < log_size(near) - 1e-6:
            return arb(0)
        return nearer if log_size(nearer) < log_size(near) + 1e-6 else arb.nan()

    def _infinite(self, place: str, movers: list[Hashable]) -> _Fault:
        return _Fault(
            1,
            f"{_NO_BOUND}: the information is infinite, because the mean of the squared score "
            f"diverges {place}. {self._remedy(movers)}",
        )

    def _remedy(self, movers: list[Hashable]) -> str:
        names = list(map(str, dict.fromkeys(movers)))
        if len(names) == len(self._density.law.params):
            return "The model's moments can still be derived."
        return (
            f"If {', '.join(names)} can be taken as known, declare that in `given` instead of "
            "`params`."
        )
