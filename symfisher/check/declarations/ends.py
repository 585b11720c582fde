"""The ends of the parameters' ranges at which an entropy or a divergence of counts still holds.

A face puts some parameters at an end each, and leaves the others inside their ranges.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.domain import Domain, End
from symfisher.algebra.scalar.tidy import is_zero
from symfisher.check.effort import (
    ROUGH,
    Effort,
    Field,
    Point,
    Unresolved,
    bound_to,
    key,
    rough_effort,
    tentative,
)
from symfisher.check.numbers.lowering import evaluate, field
from symfisher.check.numbers.results import formula_field
from symfisher.check.points.results import ResultSampler
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.check.reference import Reference
from symfisher.check.references.laws import mass_of
from symfisher.check.report import compare
from symfisher.declare.records import Law
from symfisher.result import Result

Face = Mapping[sp.Basic, str]
Twins = Mapping[sp.Basic, sp.Basic]  # the second law's symbol for each parameter

_MOST_FACES, _WORK_AT_A_POINT = 300, 5e4
_DRAWS, _DEPTHS = (Draw(0, size=3), Draw(1), Draw(2, size=4)), (60, 90)


def ends_of_law(result: Result, reference: Reference, law: Law, second: Twins) -> list[End]:
    """Where each law has mass 1, and the formula equals the sum or neither has a value."""
    domain = result.valid_domain
    formula = _with_ends(result)
    truth, mass = reference.value, mass_of(law).value

    def holds_at(point: Point, effort: Effort, may_be_infinite: bool) -> bool:
        other = point | {key(own): point[key(twin)] for own, twin in second.items()}
        for total in (mass(at, effort)[0, 0] for at in ([point, other] if second else [point])):
            if not (total > 0 if law.normalize else abs(total - 1) < ROUGH.tolerance):
                return False
        claim = formula(point, effort)
        try:
            return compare(claim, truth(point, effort), ROUGH.tolerance).verdict == "agrees"
        except Unresolved:
            return may_be_infinite and not claim[0, 0].is_finite()

    def holds(face: Face) -> bool:
        values, rest = _on_face(domain, face)
        if any(is_zero(v.upper - v.lower, rest) for v in rest.variables if v.upper != sp.oo):
            return True  # no point lies on it
        sampler, ends = DomainSampler(rest), field(list(values.values()))
        may_be_infinite = any(twin in face for twin in second.values())

        def holds_in(slot: int) -> bool:
            with tentative(rough_effort(_WORK_AT_A_POINT)) as effort:
                point = sampler.draw(Draw(slot), effort)
                point |= bound_to(values, ends(point, effort).flat)
                return holds_at(point, effort, may_be_infinite)
            return False

        return all(map(holds_in, (0, 1) if rest.variables else (0,)))

    return _confirmed(domain, law.params, second, holds)


def ends_of_kernel(
    result: Result, reference: Reference, params: Sequence[sp.Basic], second: Twins
) -> list[End]:
    """The outcomes are finitely many, so the true value at an end is its limit from within."""
    domain, sampler = result.valid_domain, ResultSampler(result, reference.sources())
    formula, truth = _with_ends(result), reference.value

    def moved(point: Point, face: Face, gap: arb, effort: Effort) -> Point:
        """The first law comes much the nearer, so that its vanishing terms do vanish."""
        point = dict(point)
        for symbol in (symbol for symbol in domain.symbols if symbol in face):
            share, old = gap if symbol in second.values() else gap**2, point[key(symbol)]
            if symbol.is_Matrix:
                point[key(symbol)] = _with_small_entries(old, share)
            else:
                end = evaluate(getattr(domain.variable(symbol), face[symbol]), point, effort)
                point[key(symbol)] = end + (old - end) * share
        return point

    def holds(face: Face) -> bool:
        def holds_at(point: Point, effort: Effort) -> bool:
            finer = effort.finer(512)
            with ctx.workprec(finer.precision):
                near, nearer = (
                    truth(moved(point, face, arb(2) ** -n, finer), finer)[0, 0] for n in _DEPTHS
                )
                claim = formula(moved(point, face, arb(0), finer), finer)[0, 0]
            if claim.is_finite():
                return abs(claim - nearer) < ROUGH.tolerance * (1 + abs(nearer))
            return nearer > near + ROUGH.tolerance

        verdicts = list(sampler.measure(holds_at, _DRAWS, attempts=3))
        return len(verdicts) > 1 and all(verdicts)

    return _confirmed(domain, params, second, holds)


def _with_ends(result: Result) -> Field:
    domain = result.valid_domain
    closed = domain.with_closed(list(product(domain.symbols, ("lower", "upper"))))
    return formula_field(replace(result, domain=closed, conditions=()))


def _confirmed(
    domain: Domain, params: Sequence[sp.Basic], second: Twins, holds: Callable[[Face], bool]
) -> list[End]:
    """An end is closed for both laws, if the formula holds on each face that this adds."""
    ends = {(m.symbol, "lower"): False for m in domain.matrices if m.within.has_positive_entries}
    for v, side in product(domain.variables, ("lower", "upper")):
        if not v.integer and not getattr(v, side).has(sp.oo, -sp.oo):
            ends[v.symbol, side] = getattr(v, f"{side}_closed")
    symbols = [*params, *second.values()]
    closed = [end for end in ends if ends[end] and end[0] in symbols]
    for param, side in product(params, ("lower", "upper")):
        new = [(symbol, side) for symbol in {param, second.get(param, param)}]
        if any(ends.get(end, True) for end in new):
            continue
        options = [[None, *(end for end in closed + new if end[0] == s)] for s in symbols]
        if sp.prod(map(len, options)) <= _MOST_FACES:
            faces = (filter(None, face) for face in product(*options) if set(face) & set(new))
            closed += new if all(holds(dict(face)) for face in faces) else []
    return closed


def _on_face(domain: Domain, face: Face) -> tuple[dict[sp.Basic, sp.Basic], Domain]:
    """The values of the symbols that lie at an end, and the domain of the others."""
    values: dict[sp.Basic, sp.Basic] = {}
    rest = []
    for variable in domain.variables:
        variable = variable.substituted(values)
        if variable.symbol in face:
            values[variable.symbol] = getattr(variable, face[variable.symbol])
        else:
            rest.append(variable)
    return values, Domain(tuple(rest), tuple(c.xreplace(values) for c in domain.constraints))


def _with_small_entries(vector: arb_mat, share: arb) -> arb_mat:
    """The vector with this share of its earlier half, and with its old sum."""
    old = vector.entries()
    new = [x * share if 2 * i < len(old) - 1 else x for i, x in enumerate(old)]
    return arb_mat([[x] for x in new]) * (sum(old) / sum(new))
