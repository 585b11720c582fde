"""Refusals of a spectrum or a chain that describes no stationary series."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp
from flint import arb

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.domain import Domain
from symfisher.check.declarations.validity import (
    DRAWS,
    NARROW,
    NEAR,
    is_positive,
    places_in,
    require_everywhere,
)
from symfisher.check.effort import Effort, Point, Unresolved, at, key, rough_effort, tentative
from symfisher.check.integrate.means import Density
from symfisher.check.numbers.lowering import field
from symfisher.check.points.far import FarPoints
from symfisher.check.points.sampler import DomainSampler
from symfisher.check.references.laws import covariance_of, expectation_of
from symfisher.declare.records import Law
from symfisher.declare.spectra import Spectrum
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.result import Alias

# Unevenly spaced, so that no seasonal wave has the same phase at all of them.
_FREQUENCIES = (1e-3, *(0.05 + 3.05 * (k * 0.6180339887 % 1) for k in range(14)), 3.1406)


def require_spectrum(spectrum: Spectrum) -> None:
    """Refuse a spectrum that is not real, not positive or not even."""
    typed = complex_parts(spectrum.typed)
    parts, w = field(typed), spectrum.frequency.symbol
    signs, has_value = (1, -1)[: 1 + spectrum.is_two_sided], False

    def require(point: Point, effort: Effort) -> None:
        nonlocal has_value
        for frequency in _FREQUENCIES[:: 1 + 2 * effort.far]:
            found = []
            for place in (point | {key(w): arb(sign * frequency)} for sign in signs):
                real, imaginary = parts(place, effort).flat
                if not (real.imag.contains(0) and imaginary.contains(0)):
                    raise DeclarationError(
                        f"The spectrum is not real{at(place)}. Put a complex or negative factor "
                        f"in abs(), as in abs(1 - a*exp(-I*{w}))^2. {NARROW}."
                    )
                if real.real < 0:
                    raise DeclarationError(
                        f"The spectrum is negative ({float(real.real):.6g}){at(place)}. {NARROW}."
                    )
                found.append(real.real)
            has_value |= found[0] > 0
            if abs(found[0] - found[-1]) > 1e-9 * found[0]:
                raise DeclarationError(
                    f"The spectrum is not even, as that of a real series is: it differs at {w} and "
                    f"-{w}{at(place)}. For a formula that holds on one half, pass "
                    f'over="0 < {w} < pi".'
                )

    require_everywhere(require, FarPoints.of(spectrum.domain, *typed))
    if not has_value:
        raise DeclarationError("The spectrum is positive at no point that was tried.")


def can_be_met(domain: Domain, conditions: Sequence[sp.Basic], where: Sequence[Alias]) -> bool:
    """False if a full search finds no point that meets them."""
    with tentative(rough_effort(2e6)) as effort:
        return any(True for _ in DomainSampler(domain, conditions, where).points(NEAR, effort))
    return True


def require_transitions(transitions: sp.ImmutableMatrix, domain: Domain, first: int) -> None:
    """`first` is the state of the first row."""
    chances = field(transitions)

    def require(point: Point, effort: Effort) -> None:
        for i, row in enumerate(chances(point, effort), first):
            for j, chance in enumerate(row, first):
                if not chance.imag.contains(0) or chance.real < 0:
                    fault = "negative" if chance.imag.contains(0) else "not real"
                    raise DeclarationError(
                        f"The chance of a step from state {i} to state {j} is {fault}{at(point)}. "
                        f"{NARROW}."
                    )
            if abs((total := sum(row).real) - 1) > 1e-12:
                raise DeclarationError(
                    f"The row for state {i} adds up to {float(total):.13g}{at(point)}, not 1. "
                    "Each row holds the chances of the steps from one state."
                )

    if transitions.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        raise DeclarationError("Each chance in transitions= must be a finite number.")
    require_everywhere(require, FarPoints.of(domain, *transitions))


def require_stationary(step: Law, stationary: Law) -> None:
    """Refuse a density of the previous value that a step does not keep."""
    [x], [y] = stationary.support.symbols, step.support.symbols
    arrival = sp.Piecewise((step.density, sp.And(*step.support.conditions)), (0, True))
    after = expectation_of(replace(stationary, domain=stationary.domain + step.support), arrival)
    inside = sp.Piecewise((stationary.density, sp.And(*stationary.support.conditions)), (0, True))
    before, region = field(inside), Density(stationary).region([])
    moments, is_tested = (expectation_of(stationary, x), covariance_of(stationary, x)), False

    def places(point: Point, effort: Effort) -> list[Point]:
        """A few of those where the density is high, wherever its mass lies."""
        found = list(places_in(region, point, effort))
        with tentative(replace(rough_effort(1e5, bits=22), careful=True)) as brief:
            mean, variance = (moment.value(point, brief)[0, 0] for moment in moments)
            near = (float(mean + k * variance.sqrt()) for k in (0.1, -0.9, 1.2))
            found[:0] = (
                point | {key(x): arb(round(v) if x.is_integer else v)}
                for v in near
                if math.isfinite(v)
            )
        heights = [before(place, effort)[0, 0] for place in found]
        least = max((h for h in heights if is_positive(h)), default=arb(0)) / 1e4
        return [
            place for place, h in zip(found, heights, strict=True) if is_positive(h) and h > least
        ]

    def require(place: Point, effort: Effort) -> None:
        old, moved = before(place, effort)[0, 0], place | {key(y): place[key(x)]}
        with suppress(Unresolved):
            if not abs(after.value(moved, effort)[0, 0] - old) > 1e-5 * old:
                return
        if (
            not abs((new := after.value(moved, replace(effort, careful=True))[0, 0]) - old)
            > 1e-5 * old
        ):
            return
        raise DeclarationError(
            f"stationary= is not a stationary law of this chain: it is {float(old):.6g}{at(place)}"
            f", and one step later the density there is {float(new):.6g}. Check it against pdf=."
        )

    with tentative(rough_effort(5e5)) as effort:
        points = list(DomainSampler(stationary.domain).points(DRAWS[:5], effort))
        for place in (place for point in points for place in places(point, effort)[:5]):
            with tentative(rough_effort(1e5, bits=22)) as own:
                require(place, own)
                is_tested = True
    if not is_tested:
        raise NoClosedFormError(
            "stationary= cannot be tested, as the numerics settle no integral of a step over it. "
            "Write the chain on a scale near 1."
        )
