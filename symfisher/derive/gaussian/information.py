"""The formula of Slepian and Bangs, by the first of three routes that applies.

For a mean m and a covariance R with slopes m_a and R_a, entry (a, b) of the information is
tr(R⁻¹ R_a R⁻¹ R_b)/2 + Re(m_aᴴ R⁻¹ m_b). A complex vector has twice that.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import sympy as sp

from symfisher.algebra.complex_parts import complex_parts, conjugate
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.definite import PositiveDefinite, scalar_sign
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, Indexwise, at_index
from symfisher.algebra.matrix.explicit import as_entries
from symfisher.algebra.matrix.moments import Moments, slope_of
from symfisher.algebra.matrix.nodes import inner, product
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.conditions import narrow, positive, where_real
from symfisher.algebra.scalar.field import Fraction, TooLargeError
from symfisher.algebra.scalar.signs import holds
from symfisher.derive.gaussian.arithmetic import Arithmetic, Grid
from symfisher.derive.gaussian.low_rank import LowRank, NoStructure, as_low_rank
from symfisher.derive.gaussian.notes import Notes, places_in
from symfisher.derive.likelihood import INFORMATION, require_no_steps
from symfisher.derive.matrix.definitions import DefiniteAlias, needed
from symfisher.derive.shapes import label, squeeze, symmetric, upper_triangle
from symfisher.errors import DeclarationError
from symfisher.result import Alias, Result, step

_HIGHEST_RANK = 3
_MOST_INVERSE_TERMS = 120


class NotDefinite(Exception):
    """The covariance is proved never to be positive definite."""


@dataclass(frozen=True)
class _Found:
    """The upper triangle of the information in a real vector, row by row."""

    entries: list[sp.Expr]
    route: str
    conditions: Sequence[sp.Basic]
    where: Sequence[Alias] = ()


def information(moments: Moments, params: Sequence[sp.Symbol], domain: Domain) -> Result:
    scalars = (x for x in moments.written.atoms(sp.Function) if not x.has(sp.MatrixExpr))
    require_no_steps(list(scalars), params)
    real = _where_real(moments, domain)
    for route in (_by_woodbury, _by_entries, _in_traces):
        notes = Notes(narrow(domain, *real))
        with suppress(NoStructure, TooLargeError):
            found = route(moments, params, notes)
            break
    entries = [notes.tidied((1 + moments.is_complex) * entry) for entry in found.entries]
    expr = squeeze(symmetric(len(params), entries))
    conditions = tuple(dict.fromkeys(chain(real, found.conditions, notes.conditions)))
    conditions = tuple(c for c in conditions if c is not sp.true)
    where = needed([*found.where, *notes.aliases], expr, *conditions)
    rule = f"the formula of Slepian and Bangs, {found.route}"
    last = step(rule, INFORMATION, expr, axes=tuple(params))
    named = {alias.symbol for alias in notes.aliases} - {x for d in where for x in d.meanings}
    steps = (s for s in notes.steps if not s.equation.has(*named))
    return Result(expr, domain, conditions, where, (*steps, last))


def _where_real(moments: Moments, domain: Domain) -> tuple[sp.Basic, ...]:
    """For each root or logarithm of a real number; in a vector, at its two ends."""
    vectors = moments.written.atoms(Indexwise)
    ends = (at_index(x.body, place) for x in vectors for place in (0, x.length - 1))
    nodes = sp.Tuple(moments.written, *ends).xreplace({sp.I: sp.Dummy()})
    found = where_real(nodes, Domain(domain.variables, domain.constraints))
    if sp.false in found:
        raise DeclarationError(
            "The mean or the covariance takes the root or the logarithm of a negative number, for "
            "all the declared values. Check the signs."
        )
    return found


def _all_positive(values: Iterable[sp.Expr], notes: Notes) -> list[sp.Basic]:
    found = [positive(notes.tidied(value), notes.domain) for value in values]
    if sp.false in found:
        raise NotDefinite
    return found


def _adjoint(matrix: sp.Matrix) -> sp.Matrix:
    return conjugate(sp.ImmutableMatrix(matrix)).T


def _by_entries(moments: Moments, params: Sequence[sp.Symbol], notes: Notes) -> _Found:
    """For small matrices that can be written out."""
    mean, cov = (as_entries(x, notes.domain) for x in moments.written)
    if mean is None or cov is None:
        raise NoStructure
    shifts, slopes = ([slope_of(x, p) for p in params] for x in (mean, cov))
    turned = list(map(_adjoint, shifts))
    exact = Arithmetic(cov, *shifts, *turned, *slopes)
    corners = [exact.adjugate(exact.of(cov[:k, :k])) for k in range(1, cov.rows + 1)]
    adjugate, minors = corners[-1][0], [sums[-1] for _, sums in corners]
    if any(x.size > _MOST_INVERSE_TERMS for x in minors):
        raise TooLargeError
    conditions = _all_positive(values := [exact.parts(x)[0] for x in minors], notes)
    moves, pulls = ([exact.product(adjugate, exact.of(x)) for x in xs] for xs in (slopes, shifts))
    # The determinant cancels best in exact fractions, but it must not bring phases below the line.
    is_plain = not values[-1].has(sp.cos, sp.sin)
    inside, outside = (minors[-1] ** 2, 1) if is_plain else (exact.number(1), values[-1] ** 2)

    def entry(a: int, b: int) -> sp.Expr:
        of_cov = exact.trace(moves[a], moves[b]) / exact.number(2)
        of_mean = exact.trace(exact.of(turned[a]), pulls[b]) * minors[-1]
        return exact.parts((of_cov + of_mean) / inside)[0] / outside

    entries = [entry(a, b) for a, b in upper_triangle(len(params))]
    return _Found(entries, "with the inverse by cofactors", conditions)


def _by_woodbury(moments: Moments, params: Sequence[sp.Symbol], notes: Notes) -> _Found:
    """For R = D + U S V, whose inverse is D⁻¹ - D⁻¹ U T V D⁻¹ with T = S (1 + V D⁻¹ U S)⁻¹.

    All the rest is in products of rows and columns, which are sums over the entries.
    """
    size = moments.size
    mean, cov = (as_low_rank(x, params, notes.total) for x in moments.written)
    diagonal, rank = complex_parts(cov.diagonal)[0], max(len(cov.columns), len(cov.rows))
    if diagonal == 0 and not (size - rank).is_nonpositive:
        raise NotDefinite
    is_written = sp.Tuple(*chain(*mean.terms, *cov.terms)).has(sp.KroneckerDelta)
    if diagonal == 0 or is_written or rank > _HIGHEST_RANK:
        raise NoStructure
    conditions = [_where_positive(diagonal, size, notes)]
    shifts, slopes = ([x.slope(p) for p in params] for x in (mean, cov))
    columns = list(dict.fromkeys(u for x in (cov, *slopes, *shifts) for u in x.columns))
    rows = [*(v for x in (cov, *slopes) for v in x.rows), *map(conjugate, columns)]
    rows = list(dict.fromkeys(rows))

    def products(weight: sp.Expr, us: Sequence[sp.Expr], vs: Sequence[sp.Expr]) -> sp.Matrix:
        entries = [notes.total(v * weight * u, size) for v in vs for u in us]
        return sp.Matrix(len(vs), len(us), entries)

    plain, core = products(1 / diagonal, columns, rows), sp.zeros(len(columns), len(rows))
    if cov.terms:
        own = plain[: len(cov.rows), : len(cov.columns)]
        core[: len(cov.columns), : len(cov.rows)], needs = _woodbury_core(cov, own, notes)
        conditions += needs

    # A row times R⁻¹ times a column; then the same with the slope of D between two inverses.
    exact = Arithmetic(plain, core)
    taken = exact.product(exact.of(plain), exact.of(core), exact.of(plain))
    forms = notes.matrix(exact, _difference(exact.of(plain), taken), "h")
    tilts = [x.diagonal / diagonal for x in slopes]
    weighted = [products(tilt / diagonal, columns, rows) for tilt in tilts]
    moves = [x.core(columns, rows) for x in slopes]
    squared = [_between_inverses(x, plain, core, moves, notes) for x in weighted]

    pulls = [x.core(columns, [sp.S.One]) for x in shifts]
    turned = [_conjugate_row(x, rows) for x in shifts]
    places = upper_triangle(len(params))
    twice = {(a, b): products(tilts[a] * tilts[b] / diagonal, columns, rows) for a, b in places}
    counts = {(a, b): sp.Matrix([notes.total(tilts[a] * tilts[b], size)]) for a, b in places}
    matrices = chain(weighted, squared, moves, pulls, turned, twice.values(), counts.values())
    exact = Arithmetic(forms, core, *matrices)

    def trace(*factors: sp.Matrix) -> Fraction:
        *first, last = map(exact.of, factors)
        return exact.trace(exact.product(*first), last) if columns else exact.number(0)

    def entry(a: int, b: int) -> sp.Expr:
        of_terms = trace(forms, moves[a], forms, moves[b])
        mixed = trace(squared[a], moves[b]) + trace(squared[b], moves[a])
        of_diagonals = exact.of(counts[a, b])[0][0] + trace(core, weighted[a], core, weighted[b])
        of_cov = (of_terms + mixed + of_diagonals) / exact.number(2) - trace(core, twice[a, b])
        return exact.parts(of_cov + trace(turned[a], forms, pulls[b]))[0]

    route = "with the inverse by Woodbury's identity" if cov.terms else "for a diagonal covariance"
    return _Found([entry(a, b) for a, b in places], route, conditions)


def _where_positive(diagonal: sp.Expr, size: sp.Expr, notes: Notes) -> sp.Basic:
    places = notes.domain.extended(places_in(size))
    if (sign := scalar_sign(diagonal, Words(places))) in (0, -1):
        raise NotDefinite
    if not diagonal.has(INDEX, sp.MatrixExpr):
        return _all_positive([diagonal], notes)[0]
    return sp.true if sign == 1 else PositiveDefinite(Diagonal(size, size, diagonal))


def _woodbury_core(
    cov: LowRank, products: sp.Matrix, notes: Notes
) -> tuple[sp.Matrix, list[sp.Basic]]:
    """T, and the conditions for R to be positive definite where D is."""
    core = cov.core(cov.columns, cov.rows)
    small = sp.eye(len(cov.rows)) + products * core
    exact = Arithmetic(small, core)
    adjugate, sums = exact.adjugate(exact.of(small))
    values = [exact.parts(x)[0] for x in sums]
    conditions = [] if _is_semidefinite(cov, notes) else _all_positive(values, notes)
    above, below = exact.product(exact.of(core), adjugate), notes.short(values[-1], "Delta")
    return notes.matrix(exact, above, "t", below), conditions


def _is_semidefinite(cov: LowRank, notes: Notes) -> bool:
    """Whether the terms are proved to be U S Uᴴ, for an S without a negative eigenvalue."""
    if set(rows := list(map(conjugate, cov.columns))) != set(cov.rows):
        return False
    exact = Arithmetic(core := cov.core(cov.columns, rows))
    sums = (notes.tidied(exact.parts(x)[0]) for x in exact.adjugate(exact.of(core))[1])
    return all(holds(sp.Ge(x, 0, evaluate=False), notes.domain) for x in sums)


def _between_inverses(
    weighted: sp.Matrix, plain: sp.Matrix, core: sp.Matrix, moves: list[sp.Matrix], notes: Notes
) -> sp.Matrix:
    """Those products through R⁻¹ E R⁻¹ that some move needs, from those through D⁻¹ E D⁻¹."""
    if weighted.is_zero_matrix:
        return weighted
    exact = Arithmetic(weighted, plain, core)
    k, g, t = map(exact.of, (weighted, plain, core))
    half = _difference(k, exact.product(k, t, g))
    whole = _difference(half, exact.product(g, t, half))
    for i, row in enumerate(whole):
        row[:] = [x * exact.number(int(any(m[j, i] for m in moves))) for j, x in enumerate(row)]
    return notes.matrix(exact, whole, "k")


def _difference(left: Grid, right: Grid) -> Grid:
    return [[a - b for a, b in zip(*pair, strict=True)] for pair in zip(left, right, strict=True)]


def _conjugate_row(vector: LowRank, rows: Sequence[sp.Expr]) -> sp.Matrix:
    own = {conjugate(u): conjugate(c) for c, u, _ in vector.listed}
    return sp.Matrix(1, len(rows), [own.get(v, 0) for v in rows])


def _in_traces(moments: Moments, params: Sequence[sp.Symbol], notes: Notes) -> _Found:
    """For any matrices. A complex vector is the real one of its two parts."""
    where: list[Alias] = []
    vectors: dict[sp.Basic, sp.Basic] = {}

    def named(stem: str, value: sp.Basic, kind: type[Alias] = Alias) -> sp.Basic:
        taken = [*notes.domain.symbols, *(alias.symbol for alias in where)]
        where.append(kind(label(unused_name(stem, taken), value), value))
        return where[-1].symbol

    def in_vectors(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
        for vector in sp.ordered(matrix.atoms(Entries) - vectors.keys()):
            vectors[vector] = named(f"u_{len(vectors) + 1}", vector)
        return matrix.xreplace(vectors)

    cov = named("C", in_vectors(moments.as_real().cov), DefiniteAlias)
    moved = {p: moments.slope(p).as_real() for p in params}
    shifts = {p: named(f"m_{p}", in_vectors(moved[p].mean)) for p in params if moments.mean.has(p)}
    slopes = {p: named(f"C_{p}", in_vectors(moved[p].cov)) for p in params if moments.cov.has(p)}

    def entry(a: int, b: int) -> sp.Expr:
        p, q, inverse, found = params[a], params[b], sp.Inverse(cov), sp.S.Zero
        if p in slopes and q in slopes:
            found += sp.Trace(product(inverse, slopes[p], inverse, slopes[q])) / 2
        if p in shifts and q in shifts:
            found += inner(shifts[p], product(inverse, shifts[q]))
        if found == 0:
            return found
        name = unused_name(f"J_{a + 1}{b + 1}", [*notes.domain.symbols, *(x.symbol for x in where)])
        where.append(Alias(sp.Symbol(name, real=True), found))
        return where[-1].symbol / (1 + moments.is_complex)

    entries = [entry(a, b) for a, b in upper_triangle(len(params))]
    return _Found(entries, "in traces", [PositiveDefinite(cov)], where)
