"""The information along a segment without matrices or sums, and the choice of a default form."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symfisher.algebra.matrix.bands import TwoBands, two_bands
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.pencil import RationalPencil
from symfisher.algebra.matrix.words import hide_matrices, letters_of
from symfisher.derive.matrix.definitions import Abbreviation
from symfisher.derive.matrix.segments.information import (
    as_trace,
    by_eigenvalues,
    by_structure,
    on_line,
)
from symfisher.derive.matrix.segments.line import Segment
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError
from symfisher.result import Result, Step, step

Orders = dict[sp.Symbol, int]


def plainest(line: Segment) -> Result:
    """Return the form that is given when none is asked for."""
    if line.is_exact and orders_of(line):
        return in_closed_form(line)
    return by_structure(line, line.sketch) or as_trace(line, line.sketch)


def quickest(line: Segment) -> Result:
    """Return the form in which the others are computed: one eigensolve serves every θ."""
    if line.is_congruent(line.sketch) and not (line.is_exact and orders_of(line)):
        return by_eigenvalues(line, line.sketch)
    return plainest(line)


def in_closed_form(line: Segment) -> Result:
    found = by_structure(line, line.sketch)
    if found and not found.expr.has(sp.Sum):
        return found
    orders = orders_of(line)
    if orders and line.rational:
        return _from_determinant(line, line.rational, orders)
    if orders and (bands := _bands(line)):
        return _from_bands(line, bands, orders)
    expr = multiply_out(line.bindings.to_numbers(line.placed(line.sketch)))
    if line.spectrum or sp.Tuple(expr).atoms(sp.MatrixExpr):
        raise NoClosedFormError(
            f"There is no closed form for the direction {line.direction} with the base "
            f"{line.base}. It takes small exact matrices, or tridiagonal or circulant ones with "
            "two bands. Leave form= out."
        )
    expr = line.words.tidy(expr)
    return on_line(line, expr, step("the traces are multiplied out", label("J"), expr))


def orders_of(line: Segment) -> Orders:
    """k for each trace of the sketch, if all are of the form tr (C S⁻¹)ᵏ."""
    if not line.is_congruent(line.sketch):
        return {}
    words = {mask: letters_of(trace.arg) for mask, trace in hide_matrices(line.sketch)[1].items()}
    wanted = {(line.slope, 1), (line.param, -1)}
    fits = all({(x.base, x.power) for x in word} == wanted for word in words.values())
    return {mask: len(word) // 2 for mask, word in words.items()} if fits else {}


def _from_determinant(line: Segment, pencil: RationalPencil, orders: Orders) -> Result:
    logdet, sums = pencil.log_determinant(line.theta), {}
    for mask, k in orders.items():
        slope = logdet
        for _ in range(k):  # asked for several derivatives at once, SymPy also rearranges them
            slope = slope.diff(line.theta)
        sums[mask] = (-1) ** (k - 1) * slope / sp.factorial(k - 1)
    expr = line.words.tidy(hide_matrices(line.sketch)[0].xreplace(sums))
    first = step("up to a constant, the log-determinant is", label("L"), logdet)
    return on_line(line, expr, first, step("the traces are its derivatives", label("J"), expr))


def _bands(line: Segment) -> list[TwoBands]:
    """One for each eigenspace, or none at all."""
    spaces = line.common or ()
    found = [two_bands(line.sign * space.value(line.param), space, line.theta) for space in spaces]
    return [] if None in found else list(filter(None, found))


def _from_bands(line: Segment, bands: Sequence[TwoBands], orders: Orders) -> Result:
    symbols, where, steps = _abbreviated(line, bands)
    sums = dict.fromkeys(orders, sp.S.Zero)
    for space, band, (r, q) in zip(line.common or (), bands, symbols, strict=True):
        for mask, k in orders.items():
            sums[mask] += space.multiplicity * band.power_sum(k, r, q)
    expr = hide_matrices(line.sketch)[0].xreplace(sums)
    last = step("the traces are its derivatives", label("J"), expr)
    return on_line(line, expr, *steps, last, where=where)


def _abbreviated(
    line: Segment, bands: Sequence[TwoBands]
) -> tuple[list[tuple[sp.Symbol, sp.Symbol]], tuple[Abbreviation, ...], list[Step]]:
    """The symbols r and q for each set of bands, their meanings, and a step that uses them."""
    fresh = line.fresh("r q r2 q2 r3 q3 r4 q4")
    symbols = [(sp.Symbol(next(fresh)), sp.Symbol(next(fresh))) for _ in bands]
    where, steps = [], []
    for band, (r, q) in zip(bands, symbols, strict=True):
        where += [Abbreviation(*pair) for pair in band.definitions(r, q).items()]
        rule = "the product of the eigenvalues has the logarithm"
        steps.append(step(rule, label("L"), band.log_determinant(r, q)))
    return symbols, tuple(where), steps
