"""Refusals of a model to which the Cramér-Rao theory does not apply."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from flint import arb

from symfisher.check.declarations.validity import DRAWS
from symfisher.check.effort import Effort, Point, Unresolved, at, log_size, rough_effort, tentative
from symfisher.check.integrate.line import Curve, MappedLine, grows, sample
from symfisher.check.integrate.means import Density, sources_of
from symfisher.check.integrate.region import Integrator
from symfisher.check.numbers.tape import Node, Outputs
from symfisher.check.points.far import Allowance, FarPoints
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.declare.records import Law
from symfisher.errors import NotRegularError

_EXTREME = tuple(Draw(slot, 3, 6.0) for slot in range(4))
_FOR_JUMPS = Allowance(each=1e5, own=3e5, scales=0)


def require_regular(law: Law) -> None:
    """Refuse a law whose support or jumps move with a parameter, or whose information is infinite.

    Infinite information on a part of the domain passes, since it shows in the formula's conditions.
    A finite jump that moves does not show there, so it is refused wherever it is.
    """
    density = Density(law)
    limits = [end for axis in density.axes for end in (axis.lower, axis.upper)]
    if not (any(map(density.movers, limits)) or density.has_moving_kink):
        return
    region = density.region([density.tape.apply("square", score) for score in density.scores])
    sampler, plainest = DomainSampler(law.domain), list[_Fault]()
    with tentative(rough_effort(1.5e6, bits=24)) as effort:
        for point in sampler.points(DRAWS + _EXTREME, effort):
            with suppress(Unresolved):
                if not (found := list(_Survey(density, region, point, effort).faults())):
                    _refuse_jumps(plainest)
                    break
                plainest.append(min(found, key=lambda fault: fault.rank))
        else:
            if plainest:
                raise NotRegularError(max(plainest, key=lambda fault: fault.rank).message)
    # A jump starts to move at a threshold, so the fixed scales have nothing to add.
    for point, effort in FarPoints(sampler, sources_of(law)).visits(_FOR_JUMPS):
        with tentative(effort):
            _refuse_jumps(_Survey(density, region, point, effort).faults())


def require_steady_jumps(law: Law, subject: str) -> None:
    """Refuse a function of one index, given as a density, that has a jump which a parameter moves.

    The other indices are among the known symbols, and it may show at only some of their values.
    """
    density, sampler = Density(law), DomainSampler(law.domain)
    if not density.has_moving_kink:
        return
    region = density.region([])
    with tentative(rough_effort(1.5e6, bits=24)) as effort:
        for point in sampler.points(DRAWS + _EXTREME, effort):
            with suppress(Unresolved):
                _refuse_jumps(_Survey(density, region, point, effort, subject).faults())


@dataclass(frozen=True)
class _Fault:
    rank: int  # the lowest is the plainest
    message: str
    jump_at: Point | None  # if it is a finite jump


def _refuse_jumps(faults: Iterable[_Fault]) -> None:
    for fault in faults:
        if fault.jump_at is not None:
            raise NotRegularError(
                f"{fault.message} This happens{at(fault.jump_at)}; "
                "if such values are not meant, narrow the domain."
            )


@dataclass(frozen=True)
class _Survey:
    """Looks at the ends and the kinks of a density, one observed variable at a time."""

    density: Density
    region: Integrator
    point: Point
    effort: Effort
    subject: str = "density"

    def faults(self) -> Iterator[_Fault]:
        axis, inner = self.region.axis, self.region.inner
        line, sign = self.region.line(self.point, self.effort)
        if sign <= 0:
            raise Unresolved("the support is empty")
        if not axis.integer:
            yield from self._continuous_faults(line)
        elif movers := self.density.movers(axis.lower) + self.density.movers(axis.upper):
            cause = (
                f"the values that {axis.name} can take change with {movers[0]}, so the likelihood "
                "has no derivative in it"
            )
            yield self._fault(0, cause, movers)
        if inner:
            x = line.position(0.37)
            point = self.point | {axis.name: (x + 0.5).floor() if axis.integer else x}
            yield from replace(self, region=inner, point=point).faults()

    def _continuous_faults(self, line: MappedLine) -> Iterator[_Fault]:
        region, axis, effort = self.region, self.region.axis, self.effort
        integrand = region.integrand(self.point, effort)
        infinite = "the information is infinite, because the mean of the squared score diverges at"
        ends = (("lower", axis.lower, line.lower, -1), ("upper", axis.upper, line.upper, 1))
        for word, node, end, side in ends:
            if end and (movers := self._moving(node)):
                place = f"the {word} end of the support of {axis.name}"
                if not (height := _limit(integrand.weight, line, side, effort)).is_zero():
                    cause = (
                        f"{place} moves with {movers[0]} and the density does not vanish there. "
                        "The score then has a mean other than 0, and estimators can beat the bound"
                    )
                    yield self._fault(0, cause, movers, height.is_finite())
                elif grows(integrand.values, line, side, effort):
                    yield self._fault(1, f"{infinite} {place}", movers)
        for node in region.switches:
            movers = self.density.movers(node)
            for cut in region.cuts([node], line, self.point, effort) if movers else ():
                place = f"a value of {axis.name} that moves with {movers[0]}"
                sides = list(zip(line.split([cut]), (1, -1), strict=True))
                below, above = (_limit(integrand.weight, *side, effort) for side in sides)
                if abs(above - below) > 1e-6 * (above + below):
                    cause = f"the {self.subject} jumps at {place}, so estimators can beat the bound"
                    yield self._fault(0, cause, movers, True)
                elif any(grows(integrand.values, *side, effort) for side in sides):
                    yield self._fault(1, f"{infinite} {place}", movers)

    def _moving(self, limit: Node) -> list[Hashable]:
        """The parameters that move a limit here: a piecewise limit may be constant in a branch."""
        program, point = Outputs(self.density.tape, [limit]), self.point

        def moves(name: Hashable) -> bool:
            (beside,) = program(point | {name: point[name] * (1 + 2**-30)}, self.effort)
            return not beside.overlaps(program(point, self.effort)[0])

        return list(filter(moves, self.density.movers(limit)))

    def _fault(self, rank: int, cause: str, movers: list[Hashable], jumps: bool = False) -> _Fault:
        names = list(map(str, dict.fromkeys(movers)))
        remedy = (
            "chapman_robbins() gives a bound that needs no regularity, and the model's moments can "
            "still be derived."
            if len(names) == len(self.density.law.params)
            else f"If {', '.join(names)} can be taken as known, declare that in `given` instead of "
            "`params`. With one parameter left, chapman_robbins() gives a bound in any case."
        )
        message = f"The Cramér-Rao bound does not apply: {cause}. {remedy}"
        observed = {axis.name for axis in self.density.axes}
        point = {name: x for name, x in self.point.items() if name not in observed}
        return _Fault(rank, message, point if jumps else None)


def _limit(weight: Curve, line: MappedLine, side: int, effort: Effort) -> arb:
    """The limit of the density at an end: 0, a positive number, or nan if it is unbounded."""
    width = line.upper() - line.lower() if line.lower and line.upper else arb(1)
    end = line.place(arb(side))[0]
    near, nearer = (
        sample(weight, end, -side * width * arb(2) ** -bits, arb(0), effort)[0]
        for bits in (100, 200)
    )
    if nearer.contains(0) or log_size(nearer) < log_size(near) - 1e-6:
        return arb(0)
    return nearer if log_size(nearer) < log_size(near) + 1e-6 else arb.nan()
