"""The information along a segment, as a trace, a log-determinant or a sum over eigenvalues."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.determinants import with_plain_determinants
from symfisher.algebra.matrix.spectra import by_joint_spectrum, over_spectrum
from symfisher.algebra.scalar.parts import parts
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.family import is_affine, mean_times_canonical
from symfisher.derive.matrix.segments.line import Segment
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError
from symfisher.result import Alias, Definition, Result, Step, step


def on_line(
    line: Segment, expr: sp.Basic, *steps: Step, where: tuple[Definition, ...] = ()
) -> Result:
    return replace(line.family, conditions=line.conditions, where=line.family.where + where).result(
        expr, *steps
    )


def as_trace(line: Segment, sketch: sp.Expr) -> Result:
    return on_line(line, line.plainly(sketch))


def as_log_determinant(line: Segment) -> Result:
    """Return ∓ d²k/dθ², if <m, ψ(m)> is constant and the mean or ψ is affine in θ."""
    parent, cumulant = line.parent, line.parent.cumulant
    canonical = dict(zip(cumulant.params, parent.canonical, strict=True))
    pairing = mean_times_canonical(cumulant)
    on_parent = parent.words.normal(pairing.xreplace(canonical))  # a zero mean drops terms
    pairing = pairing if parent.where or on_parent.has(line.param) else on_parent
    if pairing.has(*cumulant.params):
        raise NoClosedFormError(
            f"The log-determinant form needs <m, psi(m)> to be constant, but it is {pairing}. "
            'Use form="trace".'
        )
    sign = -1 if is_affine(parent.mean, parent) else 1 if is_affine(parent.canonical, parent) else 0
    if not sign or parent.where:
        raise NoClosedFormError(
            "The log-determinant form needs an explicit inverse mean map, and a segment of means "
            f'or of canonical parameters, which one in {line.param} is not. Use form="trace".'
        )
    function = parent.words.scalar(cumulant.function.xreplace(canonical))
    terms = parts(with_plain_determinants(function, parent.words), [line.param])
    bends = {part: sp.Derivative(line.placed(part), (line.theta, 2)) for part in terms if part != 1}
    expr = sp.Add(*(sign * terms[part] * bend for part, bend in bends.items()))
    rule = "the inner product of the mean and the canonical parameter is constant"
    steps = (
        step(rule, label("c"), pairing),
        step("so the information is a second derivative of the cumulant", label("J"), expr),
    )
    return on_line(line, expr, *steps)


def by_structure(
    line: Segment, sketch: sp.Expr, where: tuple[Definition, ...] = ()
) -> Result | None:
    """Write the sketch as sums over eigenvalues that the matrices' structure gives."""
    if line.spectrum and line.is_congruent(sketch):
        expr = over_spectrum(sketch, line.spectrum)
    elif line.common and (found := _jointly(line, line.placed(sketch), where)) is not None:
        expr = found
    else:
        return None
    expr = line.words.tidy(expr)
    steps = [
        step("the eigenvalues along the segment", label(f"lambda_{n}"), space.value(line.param))
        for n, space in enumerate(line.spectrum or (), start=1)
    ]
    return _as_sum(line, expr, *steps)


def _jointly(line: Segment, expr: sp.Expr, where: tuple[Definition, ...]) -> sp.Expr | None:
    whole = unfolded(line, expr, where)
    return None if whole is None else by_joint_spectrum(whole, line.size, line.fresh("j k l"))


def unfolded(line: Segment, expr: sp.Expr, where: tuple[Definition, ...] = ()) -> sp.Expr | None:
    """Put in what each named part stands for. None if one is an implicit root."""
    for definition in reversed(needed(line.family.where + where, expr)):
        if not isinstance(definition, Alias):
            return None
        expr = expr.xreplace(definition.meanings)
    return expr


def by_eigenvalues(line: Segment, sketch: sp.Expr) -> Result:
    """Write the sketch as sums over eigenvalues, which are named if nothing gives them."""
    if found := by_structure(line, sketch):
        return found
    if not line.is_congruent(sketch):
        raise NoClosedFormError(
            f"The eigenvalues of {line.direction} relative to {line.base} do not determine this "
            'result for this family. Use form="trace".'
        )
    values = line.rational.eigenvalues(line.origin) if line.rational and line.is_exact else None
    if values is not None:
        counted = Counter(values).items()
        spaces = (
            line.eigenspace(line.sign * a, sp.S(line.sign), sp.S(k), origin=line.origin)
            for a, k in counted
        )
        return _as_sum(line, over_spectrum(sketch, tuple(spaces)))
    relative = line.relative
    result = _as_sum(line, over_spectrum(sketch, relative.spectrum), where=relative.where)
    conditions = (*line.other_conditions, *relative.conditions)
    return result if line.ends else replace(result, conditions=conditions)


def _as_sum(
    line: Segment, expr: sp.Expr, *steps: Step, where: tuple[Definition, ...] = ()
) -> Result:
    last = step("a trace is a sum over eigenvalues", label("J"), expr)
    return on_line(line, expr, *steps, last, where=where)
