"""Refusals of a density, a cumulant or a variance function that belongs to no probability law."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.probe import value_at
from symfisher.check.effort import (
    Divergent,
    Effort,
    Point,
    Unresolved,
    at,
    bound_to,
    rough_effort,
    tentative,
)
from symfisher.check.integrate.means import Density, Means, sources_of
from symfisher.check.integrate.region import Integrator
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.lowering import entries, field
from symfisher.check.numbers.matrices import has_negative_direction
from symfisher.check.numbers.newton import Potential
from symfisher.check.numbers.tape import Outputs
from symfisher.check.points.far import Allowance, FarPoints, second_look
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.check.references.results import approaches
from symfisher.declare.records import Cumulant, Law
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.result import Result

Test = Callable[[Point, Effort], None]

NEAR = tuple(Draw(slot) for slot in range(3))
DRAWS = (*NEAR, *(Draw(slot, attempt, 4.0) for attempt in (1, 2) for slot in range(4)))
_FOR_VALUES = Allowance(each=2e4, own=2e5, scales=1e5)
_FOR_MASS = Allowance(each=3e4, own=1e5, scales=4e4)
_REACH = (0.3, -0.4, 0.9, -1.1, 1.7, -1.9, 3.1, -3.3, 8.1, -8.3, 20.1, -20.3)
_LATE_SIZES = (40, 1000, 10**6)
# What was declared, and how it shows that the density is negative.
_SUBJECTS = {
    "cdf": ("The cdf", "decreases"),
    "survival": ("The survival function", "increases"),
    "hazard": ("The hazard", "is negative"),
    "probabilities": ("A probability", ""),
}
_LIMITS = "Check it against the limits in `over`, and declare a jump as a point mass in pdf=."
_MASSES = {
    "cdf": f"The cdf must rise from 0 to 1 over the support, but its rise is {{}}. {_LIMITS}",
    "survival": f"The survival function must fall from 1 to 0, but its fall is {{}}. {_LIMITS}",
    "hazard": "This hazard gives the support a chance of {}, not 1. Check it against `over`.",
    "probabilities": "The probabilities add up to {}, not 1. Check them, or pass normalize=True.",
}
NARROW = "If those values are not meant to be allowed, narrow the domain in `params` or `given`"


def require_everywhere(require: Test, far_points: FarPoints) -> None:
    """Apply a test that needs no integral, near 1 and then far from it."""
    with tentative(rough_effort(5e5)) as effort:
        for point in far_points.sampler.points(DRAWS, effort):
            require(point, effort)
    for point, effort in far_points.visits(_FOR_VALUES):
        with tentative(effort):
            require(point, effort)


def require_at_observations(require: Test, density: Density, far_points: FarPoints) -> None:
    region = density.region([])

    def at_each(point: Point, effort: Effort) -> None:
        for place in places_in(region, point, effort, effort.far):
            require(place, effort)

    require_everywhere(at_each, far_points)


def require_density(law: Law) -> None:
    """Refuse a density that is negative or not real somewhere, or whose mass is not 1."""
    density, sampler = Density(law), DomainSampler(law.domain)
    _require_value(density, sampler)
    if law.has_density:
        far_points = FarPoints(sampler, sources_of(law))
        _require_sign(density, far_points)
        _require_mass(law, density.totals([]), far_points)


def _require_value(density: Density, sampler: DomainSampler) -> None:
    region, program, found = density.region([]), Outputs(density.tape, [density.node]), False
    with tentative(rough_effort(2e5)) as effort:
        for point in sampler.points(DRAWS, effort):
            for place in places_in(region, point, effort):
                (value,), found = program.complex(place, effort), True
                # A complex density is refused with its place, but a log-likelihood is not tested.
                if value.is_finite() and (density.law.has_density or is_positive(value)):
                    return
        if found:
            what = "density" if density.law.has_density else "log-likelihood"
            raise NoClosedFormError(
                f"The {what} has a real value at no point that was tried, so nothing can be "
                "derived from it. Check its divisors, its logarithms and the support in `over`."
            )


def is_positive(value: arb) -> bool:
    return isinstance(value, arb) and value > 0


def require_limit(law: Law, values: Mapping[sp.Basic, sp.Expr], limit: Law) -> None:
    """Refuse the `limit` at some special values, unless `law` nears it from all sides."""
    region, images = Density(limit).region([]), field(list(values.values()))
    old, new, inside = field(law.density), field(limit.density), DomainSampler(law.domain)
    with tentative(replace(rough_effort(5e5), precision=512)) as effort:
        for point in DomainSampler(limit.domain).points(DRAWS, effort):
            there = bound_to(values, images(point, effort).flat)
            sides = approaches(there, list(there), arb(2) ** -100)
            sides = [near for near in sides if inside.admits(point | near, effort)]
            for near, place in product(sides, places_in(region, point, effort, sparse=True)):
                before, after = old(place | near, effort)[0, 0], new(place, effort)[0, 0]
                if abs(before - after) > 1e-9 * (1 + abs(after)):
                    shown = ", ".join(f"{name} = {value}" for name, value in values.items())
                    raise DeclarationError(
                        f"With {shown} the density is undefined, and it has no one limit "
                        "there. Declare the law of that case as a model of its own."
                    )
    require_density(limit)


def require_semidefinite(information: Result) -> None:
    """No density is at hand to test, but a negative information betrays a slip all the same."""
    values, parts = field(information.expr), entries(information.expr).flat

    def require(point: Point, effort: Effort) -> None:
        if has_negative_direction(np.frompyfunc(real_part, 1, 1)(values(point, effort))):
            raise DeclarationError(
                f"This log-likelihood belongs to no law: its information can be negative, as "
                f"it is{at(point)}. Check its signs, and the domain of the parameters."
            )

    require_everywhere(require, FarPoints.of(information.valid_domain, *parts))


def _require_sign(density: Density, far_points: FarPoints) -> None:
    law = density.law
    cdf = [] if law.cdf is None else [density.lower(law.cdf)]
    program = Outputs(density.tape, [density.node, *cdf])

    def require(place: Point, effort: Effort) -> None:
        if fault := _sign_fault(law, *program.complex(place, effort)):
            raise DeclarationError(f"{fault}{at(place)}. {NARROW}, or the support in `over`.")

    def require_masses(point: Point, effort: Effort) -> None:
        for (mass,), place in zip(masses(point, effort), law.point_masses.values(), strict=True):
            if mass < 0:
                raise DeclarationError(f"The mass at {place} is negative{at(point)}. {NARROW}.")

    require_at_observations(require, density, far_points)
    if law.point_masses:
        masses = density.at_point_masses([density.node])
        require_everywhere(require_masses, far_points)


def require_chance(law: Law, hazard: sp.Expr) -> None:
    """Refuse a hazard of counts that leaves the range from 0 to 1."""
    density, sampler = Density(law), DomainSampler(law.domain)
    program = Outputs(density.tape, [density.lower(hazard)])

    def require(place: Point, effort: Effort) -> None:
        if (value := program(place, effort)[0]) < 0 or value > 1:
            raise DeclarationError(
                f"The hazard of a count is a chance, but it is {float(value):.6g}{at(place)}. "
                f"{NARROW}, or the support in `over`."
            )

    require_at_observations(require, density, FarPoints(sampler, sources_of(law)))


def require_late_densities(law: Law, index: Variable, conditions: Sequence[sp.Basic]) -> None:
    """Refuse a density that turns negative in a long design, where the conditions hold."""
    ends = sp.Tuple(index.lower, index.upper)
    if not law.has_density or not ends.free_symbols:
        return
    for size, end in product(_LATE_SIZES, (end for end in ends if end.free_symbols)):
        at = {s: sp.Integer(size) for s in ends.free_symbols}
        at[index.symbol] = end.xreplace(at)
        rough = {symbol: sp.Float(value) for symbol, value in at.items()}
        if any(value_at(c.gts - c.lts, rough) < 0 for c in conditions if c.rel_op != "!="):
            continue
        variables = (
            Variable(v.symbol, at[v.symbol], at[v.symbol], True, True, True)
            if v.symbol in at
            else v
            for v in law.domain.variables
        )
        stated = (*law.domain.conditions, *conditions)
        late = replace(law, domain=Domain(tuple(variables), stated))
        _require_sign(Density(late), FarPoints(DomainSampler(late.domain), ()))


def _sign_fault(law: Law, value: arb, cdf: arb | None = None) -> str | None:
    subject, when_negative = _SUBJECTS.get(law.declared_by, ("The density", ""))
    if not value.imag.contains(0) or (cdf is not None and not cdf.imag.contains(0)):
        return f"{subject} is not real"
    if value.real < 0:
        return f"{subject} {when_negative or f'is negative ({float(value.real):.6g})'}"
    if cdf is not None and law.declared_by != "hazard" and (cdf.real < 0 or cdf.real > 1):
        value = 1 - cdf if law.declared_by == "survival" else cdf
        return f"{subject} is {float(value.real):.6g}, which is not between 0 and 1,"
    return None


def places_in(
    region: Integrator, point: Point, effort: Effort, sparse: bool = False
) -> Iterator[Point]:
    """Observations across the support, both central and near its ends."""
    with suppress(Unresolved):
        line, sign = region.line(point, effort)
        if sign <= 0:
            return
        sparse = sparse or region.inner is not None
        xs = [line.position(u) for u in ((0.3, -2.1, 2.2) if sparse else _REACH)]
        if region.axis.integer:
            ends = [end() for end in (line.lower, line.upper) if end]
            xs = [arb(k) for k in dict.fromkeys(round(float(x)) for x in (*ends, *xs))]
            xs = [x for x in xs if abs(x) < 2**53]  # rounding may put a larger one outside
        for x in xs:
            place = {**point, region.axis.name: x}
            yield from places_in(region.inner, place, effort, True) if region.inner else [place]


def _require_mass(law: Law, totals: Means, far_points: FarPoints) -> None:
    with tentative(rough_effort(8e5, bits=24)) as effort:
        points, flat = list(far_points.sampler.points(NEAR, effort)), 0
        for earlier, point in enumerate(points):
            if (mass := _wrong_mass(law, totals, point, effort)) is None:
                continue
            # A very wide law is level as far as it is followed, and looks so at some points only.
            if mass == math.inf != _wrong_mass(law, totals, point, replace(effort, far=True)):
                flat += 1
                if flat < len(points):
                    continue
            raise DeclarationError(_mass_message(law, mass, point, earlier > flat))
    for point, effort in () if law.normalize else far_points.visits(_FOR_MASS):
        with tentative(effort):
            with suppress(Divergent):
                if not abs(totals(point, effort)[0] - 1) > 1e-5:
                    continue
            mass = _wrong_mass(law, totals, point, replace(second_look(effort), bits=28))
            if mass is not None and not (mass < 1 and _has_mass_out_of_reach(law, point, effort)):
                raise DeclarationError(_mass_message(law, mass, point, True))


def _has_mass_out_of_reach(law: Law, point: Point, effort: Effort) -> bool:
    """The mass per unit of log x has not begun to fall where the quadrature stops looking."""
    density, effort = Density(law), replace(second_look(effort), precision=1024)
    region, program = density.region([]), Outputs(density.tape, [density.node])
    if region.inner is not None:
        return False
    line, _ = region.line(point, effort)

    def height(u: float) -> arb:
        end, offset, slope = line.place(arb(u))
        x = (end() + offset).mid()
        place = {**point, region.axis.name: x.floor() if region.axis.integer else x}
        return program(place, effort)[0] * slope

    with ctx.workprec(effort.precision):
        return any(2 * height(2 * u) > height(u) > 0 for u in (-200, 200))


def _wrong_mass(law: Law, totals: Means, point: Point, effort: Effort) -> float | None:
    """The mass if it is certainly wrong: a careful look must find what the one before it found."""
    # Far from 1 the mass may lie within rounding of an end, which more digits would show.
    precision, earlier = effort.precision * (1 + effort.far), math.nan
    careful = replace(effort, careful=True, precision=precision)
    for each in (effort, careful, careful.finer(10)):
        try:
            with ctx.workprec(each.precision):
                (mass,) = totals(point, each)
        except Divergent:
            return math.inf
        except Unresolved:
            if each.careful:
                break
            continue
        if law.normalize or not abs(mass - 1) > 1e-6:
            break
        if not float(mass) > 0 and (effort.far or not mass.is_zero()):  # it may lie out of reach
            break
        if math.isclose(float(mass), earlier, rel_tol=1e-7):
            return earlier
        earlier = float(mass)
    return None


def _mass_message(law: Law, mass: float, point: Point, right_elsewhere: bool) -> str:
    amount = "infinite" if math.isinf(mass) else f"{mass:.8g}"
    if law.declared_by in _MASSES:
        return f"{_MASSES[law.declared_by].format(amount + at(point))} {NARROW}."
    found = f"The total mass of the density is {amount}{at(point)}"
    if math.isinf(mass):
        return (
            f"{found}, so no constant makes it 1, not even with normalize=True. "
            f"Check the limits in `over`. {NARROW}."
        )
    return (
        f"{found}, not 1. Check the constant factor and the limits in `over`, or pass "
        f"normalize=True to have the constant derived.{f' {NARROW}.' * right_elsewhere}"
    )


def require_convex(cumulant: Cumulant) -> None:
    """Refuse a cumulant that is not real, finite and convex. Its Hessian may be singular."""
    infinite = cumulant.function.has(sp.oo, -sp.oo, sp.zoo, sp.nan)
    # Only then is a value that is not finite surely the cumulant's fault, and not ours.
    infinite = infinite and not cumulant.function.has(sp.Sum, sp.Integral)
    potential = Potential(cumulant.function, cumulant.params, cumulant.domain)

    def require(point: Point, effort: Effort) -> None:
        (value,) = potential.value.complex(point, effort)
        endless = infinite and not value.is_finite() and not effort.far  # else it may overflow
        if not value.imag.contains(0) or endless:
            raise DeclarationError(
                f"The cumulant is not a finite real number{at(point)}. {NARROW}."
            )
        if has_negative_direction(potential.hessian(point, effort)):
            raise DeclarationError(
                f"The cumulant is not convex{at(point)}, so it gives a negative variance. "
                f"Check its signs. {NARROW}."
            )

    require_everywhere(require, FarPoints.of(cumulant.domain, cumulant.function))


def require_positive(variance: sp.Expr, domain: Domain) -> None:
    """Refuse a variance function that is not real and positive."""

    def require(point: Point, effort: Effort) -> None:
        (value,) = field(variance)(point, effort).flat
        if not value.imag.contains(0) or value.real <= 0:
            raise DeclarationError(
                f"The variance function {variance} is not positive{at(point)}. "
                'Limit the mean to where it is, as in params="0 < m < 1".'
            )

    require_everywhere(require, FarPoints.of(domain, variance))
