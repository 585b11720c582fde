"""Whether an integral or a sum exists, and whether a formula's conditions say where it does."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice, takewhile
from typing import cast

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.conditions import narrow
from symfisher.check.declarations.validity import DRAWS, NEAR, is_positive, require_at_observations
from symfisher.check.effort import (
    Divergent,
    Effort,
    Point,
    Refuted,
    Unresolved,
    at,
    key,
    rough_effort,
    tentative,
)
from symfisher.check.integrate.means import Density, sources_of
from symfisher.check.numbers.lowering import entries, field
from symfisher.check.points.far import Allowance, FarPoints
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import DomainSampler, Draw, Pin
from symfisher.check.reference import Reference
from symfisher.declare.records import Law
from symfisher.errors import NoClosedFormError
from symfisher.result import Result

_FOR_PLACING = Allowance(each=1e4, own=1e5, scales=1e5)
_ENOUGH_DIVERGENCES = 3
_LOWEST_COUNTS = 3


def is_finite(reference: Reference, domain: Domain, afar: bool = True) -> bool | None:
    """True if it has a value at some sample point, and False if it clearly diverges at all.

    From `afar`, a tail that diverges can be too faint to be seen.
    """
    return convergence(reference, domain, afar)[0]


def convergence(
    reference: Reference, domain: Domain, afar: bool = True, seeks_divergence: bool = False
) -> tuple[bool | None, Point | None]:
    """What `is_finite` gives, and a sample point at which it clearly diverges, if one was met."""
    finite, divergent, sampler = False, list[Point](), DomainSampler(domain)

    def far_points() -> Iterator[Point]:
        for point, _ in FarPoints(sampler, reference.sources()).visits(_FOR_PLACING):
            yield point

    enough = _ENOUGH_DIVERGENCES  # if the work runs out
    with tentative(replace(rough_effort(1.5e6, bits=24), careful=True)) as effort:
        far = takewhile(lambda _: not finite, far_points() if afar else ())
        for point in chain(sampler.points(DRAWS, effort), far):
            verdict = _is_finite_at(reference, point, effort)
            finite |= verdict is True
            divergent += [point] * (verdict is False)
            if finite and (divergent or not seeks_divergence):
                break
        enough = 1
    return finite or (False if len(divergent) >= enough else None), next(iter(divergent), None)


def _is_finite_at(reference: Reference, point: Point, effort: Effort) -> bool | None:
    try:
        return all(entry.is_finite() for entry in reference.value(point, effort).flat) or None
    except (Divergent, Refuted):
        return False
    except (Unresolved, OverflowError, ZeroDivisionError):
        return None


def require_real(law: Law, statistic: sp.Basic) -> None:
    """Refuse a statistic that is not real at some observation that can occur."""
    parts = entries(statistic).ravel()
    values = field([law.density, *parts])

    def require(place: Point, effort: Effort) -> None:
        weight, *found = values(place, effort).flat
        if is_positive(weight) and not all(value.imag.contains(0) for value in found):
            raise NoClosedFormError(
                f"E[{statistic}] does not exist: it is not real{at(place)}, which can "
                "occur. Limit the observation with truncated(), or use abs()."
            )

    far_points = FarPoints.of(law.domain, *sources_of(law), *parts)
    require_at_observations(require, Density(law), far_points)


def false_conditions(
    result: Result, reference: Reference, beyond: bool = True
) -> dict[sp.Basic, Point]:
    """The conditions that are too strong, each with a point `beyond` it that has a finite value.

    Or else those that are too weak, each with a point just within it that has no value.
    """
    total, found = reference.total(), {}
    for condition in result.conditions if total and sp.false not in result.conditions else ():
        domain = narrow(result.domain, *(c for c in result.conditions if c != condition))
        # As an equality, the opposite of != would be met to rounding, where nothing diverges.
        side = sp.Not(condition, evaluate=not isinstance(condition, sp.Ne)) if beyond else condition
        domain = replace(domain, constraints=(*domain.constraints, side))
        blank = Result(sp.S.Zero, domain, where=result.where)
        if (point := _refutation(condition, beyond, cast(Hashable, total), blank)) is not None:
            found[condition] = point
    return found


@lru_cache(maxsize=64)
def _refutation(condition: sp.Basic, beyond: bool, total: Reference, blank: Result) -> Point | None:
    """The first point with a verdict decides, and those next to the limit come first."""
    sampler = ResultSampler(blank, total.sources())
    if sampler.has_matrices and {*map(key, condition.free_symbols)} <= {*sampler.counts}:
        return None  # a formula may well be derived for some sizes only
    # A divergence shows at once, so within the limit there is no need to wait for the value.
    effort = replace(rough_effort(6e5 if beyond else 6e4, bits=24), careful=True, on_grid=False)
    with tentative(effort):
        near = (point for point, _ in FarPoints(sampler, [condition]).visits(_FOR_PLACING))
        for point in chain(islice(near, 2), sampler.points(NEAR[:2], effort)):
            if (verdict := _is_finite_at(total, point, effort)) is not None:
                return point if verdict == beyond else None
    return None


def counts_without_value(
    result: Result, counts: Sequence[sp.Symbol]
) -> list[tuple[sp.Symbol, sp.Integer]]:
    """Those of the lowest values of some integers at which a formula is not finite."""
    sampler, value, found = DomainSampler(result.domain, result.conditions), field(result.expr), []
    for symbol in counts:
        lower = result.domain.variable(symbol).lower
        for count in range(lower, lower + _LOWEST_COUNTS) if lower.is_Integer else ():
            with tentative(rough_effort(1e5)) as effort:
                point = sampler.draw(Draw(0, pin=Pin(key(symbol), count)), effort)
                if not all(entry.is_finite() for entry in value(point, effort).flat):
                    found.append((symbol, sp.Integer(count)))
    return found
