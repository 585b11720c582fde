"""The information along a segment, as a trace, a log-determinant, a sum or a closed form."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import sympy as sp

from symfisher.algebra.matrix.bands import TwoBands, two_bands
from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.explicit import written_out
from symfisher.algebra.matrix.intervals import positive_range
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.spectra import Spectrum, by_joint_spectrum, trace_over
from symfisher.algebra.matrix.words import Words, letters_of, masked
from symfisher.derive.matrix.definitions import Abbreviation, label, needed
from symfisher.derive.matrix.family import is_affine, mean_times_canonical
from symfisher.derive.matrix.line import Line
from symfisher.errors import NoClosedFormError
from symfisher.result import Alias, Definition, Result, Step, step


def on_line(line: Line, expr: sp.Basic, *steps: Step, where: tuple[Definition, ...] = ()) -> Result:
    return replace(line.family, conditions=line.conditions, where=line.family.where + where).result(
        expr, *steps
    )


def as_trace(line: Line, sketch: sp.Expr) -> Result:
    return on_line(line, line.plainly(sketch))


def as_log_determinant(line: Line) -> Result:
    """∓ d²k/dθ², which needs <m, ψ(m)> to be constant and the mean or ψ to be affine in θ."""
    parent, cumulant = line.parent, line.parent.cumulant
    pairing = mean_times_canonical(cumulant)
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
    function = cumulant.function.xreplace(dict(zip(cumulant.params, parent.canonical, strict=True)))
    function = _with_plain_logdets(parent.words.scalar(function), parent.words)
    terms = [
        term.as_independent(line.param)
        for term in sp.Add.make_args(function)
        if term.has(line.param)
    ]
    expr = sp.Add(
        *(sign * c * sp.Derivative(line.placed(part), (line.theta, 2)) for c, part in terms)
    )
    steps = (
        step(
            "the inner product of the mean and the canonical parameter is constant",
            label("c"),
            pairing,
        ),
        step("so the information is a second derivative of the cumulant", label("J"), expr),
    )
    return on_line(line, expr, *steps)


def _with_plain_logdets(expr: sp.Expr, words: Words) -> sp.Expr:
    """log det(c Xᵏ) as k log det(±X), which drops a constant."""
    changes = {}
    for log in expr.atoms(sp.log):
        terms = (
            words.expand(log.args[0].arg).terms if isinstance(log.args[0], sp.Determinant) else {}
        )
        for word, scalar in terms.items() if len(terms) == 1 else ():
            if (
                len(word) == 1
                and not scalar.has(sp.MatrixSymbol)
                and (sign := definite_sign(word[0].base, words))
            ):
                changes[log] = word[0].power * sp.log(sp.Determinant(product(sign, word[0].base)))
    return expr.xreplace(changes)


def over_spectrum(sketch: sp.Expr, spectrum: Spectrum) -> sp.Expr:
    plain, back = masked(sketch)
    return plain.xreplace({mask: trace_over(trace.arg, spectrum) for mask, trace in back.items()})


def by_structure(line: Line, sketch: sp.Expr, where: tuple[Definition, ...] = ()) -> Result | None:
    """As sums over eigenvalues that the matrices' structure gives."""
    if line.spectrum and line.is_congruent(sketch):
        expr = over_spectrum(sketch, line.spectrum)
    elif line.common and (found := _jointly(line, line.placed(sketch), where)) is not None:
        expr = found
    else:
        return None
    expr = line.words.tidy(expr)
    steps = [
        step("an eigenvalue along the segment", label("lambda"), space.value(line.param))
        for space in line.spectrum or ()
    ]
    return on_line(line, expr, *steps, step("a trace is a sum over eigenvalues", label("J"), expr))


def _jointly(line: Line, expr: sp.Expr, where: tuple[Definition, ...]) -> sp.Expr | None:
    for definition in reversed(needed(line.family.where + where, expr)):
        if not isinstance(definition, Alias):
            return None
        expr = expr.xreplace(definition.meanings)
    found = by_joint_spectrum(expr, line.size, line.fresh("j k l"))
    return found and found[0]


def by_eigenvalues(line: Line, sketch: sp.Expr) -> Result:
    """As sums over eigenvalues, which are named if nothing gives them."""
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
        expr = over_spectrum(sketch, tuple(spaces))
        return on_line(line, expr, step("a trace is a sum over eigenvalues", label("J"), expr))
    relative = line.relative
    expr = over_spectrum(sketch, relative.spectrum)
    result = on_line(
        line,
        expr,
        step("a trace is a sum over eigenvalues", label("J"), expr),
        where=relative.where,
    )
    return (
        result
        if line.ends
        else replace(result, conditions=(*line.other_conditions, *relative.conditions))
    )


def in_closed_form(line: Line) -> Result:
    """Without matrices, and without a sum over the size."""
    found = by_structure(line, line.sketch)
    if found and not found.expr.has(sp.Sum):
        return found
    orders = _orders(line)
    if orders and line.rational:
        logdet = line.rational.log_determinant(line.theta)
        sums = {
            mask: (-1) ** (k - 1) * logdet.diff(line.theta, k) / sp.factorial(k - 1)
            for mask, k in orders.items()
        }
        expr = line.words.tidy(masked(line.sketch)[0].xreplace(sums))
        steps = (
            step("up to a constant, the log-determinant is", label("L"), logdet),
            step("the traces are its derivatives", label("J"), expr),
        )
        return on_line(line, expr, *steps)
    if not line.spectrum:
        expr = written_out(line.bindings.particular(line.placed(line.sketch)))
        if not sp.Tuple(expr).atoms(sp.MatrixExpr):
            expr = line.words.tidy(expr)
            return on_line(line, expr, step("the traces are multiplied out", label("J"), expr))
    return _from_bands(line, orders, limit=False)


def per_dimension(line: Line) -> Result:
    """The limit of the information over the size, as the size grows."""
    if not line.size.is_Symbol or line.bindings.particular(line.size).is_Integer:
        raise NoClosedFormError(f"The size of {line.param} must be a symbol for it to grow.")
    return _from_bands(line, _orders(line), limit=True)


def _orders(line: Line) -> dict[sp.Symbol, int]:
    """k for each trace of the sketch, if all are of the form tr (C S⁻¹)ᵏ."""
    words = (
        {mask: letters_of(trace.arg) for mask, trace in masked(line.sketch)[1].items()}
        if line.is_congruent(line.sketch)
        else {}
    )
    wanted = {(line.slope, 1), (line.param, -1)}
    fits = all({(x.base, x.power) for x in word} == wanted for word in words.values())
    return {mask: len(word) // 2 for mask, word in words.items()} if fits else {}


def _from_bands(line: Line, orders: dict[sp.Symbol, int], limit: bool) -> Result:
    spaces = line.common if orders and line.common else ()
    bands = [two_bands(line.sign * space.value(line.param), space, line.theta) for space in spaces]
    plain = masked(line.sketch)[0]
    if not bands or None in bands or (limit and not _has_limit(bands, plain, orders, line)):
        raise NoClosedFormError(
            f"There is no {'limit in closed form' if limit else 'closed form'} for the direction "
            f"{line.direction} with the base {line.base}. It takes two tridiagonal matrices, or two "
            f"circulants with two bands{'' if limit else ', or small rational matrices'}. Leave form= out of fisher()."
        )
    sums, where, steps, fresh = (
        dict.fromkeys(orders, sp.S.Zero),
        [],
        [],
        line.fresh("r q r2 q2 r3 q3 r4 q4"),
    )
    for space, band in zip(spaces, filter(None, bands), strict=True):
        r, q = sp.Symbol(next(fresh)), sp.Symbol(next(fresh))
        where += [Abbreviation(*pair) for pair in band.definitions(r, q).items()]
        steps.append(
            step(
                "the product of the eigenvalues has the logarithm",
                label("L"),
                band.log_determinant(r, q),
            )
        )
        for mask, order in orders.items():
            sums[mask] += space.multiplicity * (band.bulk_power_sum if limit else band.power_sum)(
                order, r, q
            )
    expr = plain.xreplace(sums)
    rule = "its part that grows with the size gives" if limit else "the traces are its derivatives"
    result = on_line(line, expr, *steps, step(rule, label("J"), expr), where=tuple(where))
    return replace(result, conditions=_for_all_sizes(bands[0], line)) if limit else result


def _has_limit(
    bands: list[TwoBands | None], plain: sp.Expr, orders: dict[sp.Symbol, int], line: Line
) -> bool:
    """One set of waves, and an information that is linear in the traces and free of the size."""
    band = bands[0]
    is_linear = not any(plain.diff(mask).has(*orders) for mask in orders)
    is_single = len(bands) == 1 and band is not None and band.waves.size == line.size
    return (
        is_linear and is_single and not sp.Tuple(plain, band.diagonal, band.beside).has(line.size)
    )  # type: ignore[union-attr]


def _for_all_sizes(band: TwoBands | None, line: Line) -> tuple[sp.Basic, ...]:
    assert band is not None
    values = [band.diagonal + 2 * side * band.beside for side in (1, -1)]
    spaces = tuple(line.eigenspace(x.diff(line.theta), x.xreplace({line.theta: 0})) for x in values)
    return positive_range(spaces, line.slope, line.level, line.theta, line.words).conditions


def plainest(line: Line) -> Result:
    """The form that is given when none is asked for."""
    if line.is_exact and _orders(line):
        return in_closed_form(line)
    return by_structure(line, line.sketch) or as_trace(line, line.sketch)


def quickest(line: Line) -> Result:
    """The form in which the others are computed: one eigensolve serves every θ."""
    if line.is_exact and _orders(line):
        return in_closed_form(line)
    if line.is_congruent(line.sketch):
        return by_eigenvalues(line, line.sketch)
    return plainest(line)
