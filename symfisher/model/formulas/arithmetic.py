"""Sums, products and inverses of formulas. Rows and columns are matched by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.corners import nonzero
from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.blocks import Blocks, Layout
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.conditions import invertibility_conditions
from symfisher.algebra.matrix.definite import scalar_sign
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.forms import inverse_form
from symfisher.algebra.matrix.nodes import product, scalar_multiple, total
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.scalar import linear
from symfisher.declare.kernels import stacked
from symfisher.derive.inversion import Inversion
from symfisher.derive.matrix.determinants import determinant_of
from symfisher.errors import (
    ArgumentError,
    DeclarationError,
    NoClosedFormError,
    SingularInformationError,
)
from symfisher.model.claims import Claim
from symfisher.model.formulas.operands import Made, Term, Workspace, labels_of
from symfisher.result import Alias, Axes

_MOST_COUPLED = 6
_HIGHEST_POWER = 8
_DUAL: dict[Layout, Layout] = {
    "short": "symmetrized",
    "symmetrized": "short",
    "vech": "dual vech",
    "dual vech": "vech",
}


def add(*claims: Claim) -> Made:
    return _sum(Workspace(claims), 1)


def subtract(*claims: Claim) -> Made:
    return _sum(Workspace(claims), -1)


def multiply(*claims: Claim) -> Made:
    work = Workspace(claims)
    left, right = work.terms
    if left.is_scalar or right.is_scalar:
        factor, term = (left, right) if left.is_scalar else (right, left)
        return _scaled(work, term, factor.expr, "their product")
    found, raw = _product(work, left, right)
    return work.made(found, "their product", raw, keeps_rows=False)


def divide(*claims: Claim) -> Made:
    work = Workspace(claims)
    term, divisor = work.terms
    if not divisor.is_scalar:
        raise ArgumentError("There is no division by a matrix. Multiply by its inv().")
    require_nonzero(work, divisor.expr, claims[1])
    return _scaled(work, term, 1 / divisor.expr, "their quotient")


def power(*claims: Claim) -> Made:
    work = Workspace(claims)
    base, exponent = work.terms[0], work.terms[1].expr
    if base.is_scalar and work.terms[1].is_scalar:
        x, y = sp.Dummy(), sp.Dummy()
        return _applied(
            work, x ** (exponent if exponent.is_number else y), {x: base.expr, y: exponent}
        )
    if not (exponent.is_Integer and exponent and abs(exponent) <= _HIGHEST_POWER):
        raise ArgumentError(
            f"A matrix takes a whole power of size 1 to {_HIGHEST_POWER}, "
            f"not {with_sizes(exponent)}."
        )
    _require_square(base, "power")
    raw = sp.MatPow(base.expr, exponent)
    found = factor = _inverse(work, base)[0] if exponent < 0 else base
    for _ in range(abs(exponent) - 1):
        found = _product(work, found, factor)[0]
    return work.made(found, "its power", raw)


def absolute(claim: Claim) -> Made:
    work, x = Workspace([claim]), sp.Dummy()
    if not work.terms[0].is_scalar:
        raise ArgumentError("abs() takes a scalar. Take an entry first.")
    return _applied(work, sp.Abs(x), {x: work.terms[0].expr})


def applied(template: sp.Basic, symbols: Sequence[sp.Basic], *claims: Claim) -> Made:
    """`template` with each of the first operands in place of its symbol."""
    work = Workspace(claims)
    own = {symbol.name: symbol for symbol in with_sizes(work.domain).symbols}
    free = {s: own[s.name] for s in template.free_symbols - set(symbols) if s.name in own}
    template, symbols = work.to_symbols(template.xreplace(free)), work.to_symbols(tuple(symbols))
    return _applied(work, template, {s: t.expr for s, t in zip(symbols, work.terms, strict=False)})


def transpose(claim: Claim) -> Made:
    work = Workspace([claim])
    term = _as_matrix(work.terms[0])
    grid = [list(column) for column in zip(*term.grid, strict=True)]
    turned = Term(grid, term.columns, term.rows, term.blocks)
    found = turned.mapped(lambda x: work.words.normal(sp.Transpose(x)) if x.is_Matrix else x)
    return work.made(found, "its transpose", None if term.is_written else sp.Transpose(term.expr))


def trace(claim: Claim) -> Made:
    work = Workspace([claim])
    (term,) = work.terms
    _require_square(term, "trace")
    _require_true_entries(work, "trace", ("short",))
    cells = (row[i] for i, row in enumerate(term.grid))
    raw = sp.Add(*(sp.Trace(x) if x.is_Matrix else x for x in cells))
    return work.made(Term([[work.tidied(raw)]]), "its trace", raw)


def determinant(claim: Claim) -> Made:
    work = Workspace([claim])
    (term,) = work.terms
    _require_square(term, "determinant")
    _require_true_entries(work, "determinant", ("short", "symmetrized"))
    if term.is_scalar:
        return work.made(term, "its determinant")
    raw = sp.Determinant(term.expr)
    if not term.is_written:
        found = determinant_of(term.grid, work.words)
    elif max(map(len, term.expr.connected_components())) > _MOST_COUPLED:
        found = raw
    else:
        plain, back = hide_matrices(sp.Tuple(*term.expr))
        matrix = sp.ImmutableMatrix(*term.size, list(plain))
        parts = (matrix[sorted(x), sorted(x)] for x in matrix.connected_components())
        found = work.tidied(sp.Mul(*map(linear.determinant, parts)).xreplace(back))
    return work.made(Term([[found]]), "its determinant", raw)


def inverse(claim: Claim) -> Made:
    work = Workspace([claim])
    (term,) = work.terms
    if term.is_scalar:
        require_nonzero(work, term.expr, claim)
        return work.made(term.mapped(lambda x: work.tidied(1 / x)), "its reciprocal", 1 / term.expr)
    _require_square(term, "inverse")
    found, raw = _inverse(work, term)
    return work.made(found, "its inverse", raw)


def require_nonzero(work: Workspace, divisor: sp.Expr, source: Claim | None = None) -> None:
    """An information or a bound is positive wherever a ratio with it makes sense."""
    if divisor != 0 and source and source.result.about.quantity.is_square:
        rows, columns = labels_of(source)
        if rows == columns and (rows or not source.result.about.is_part):
            return
    if not divisor.has(sp.MatrixExpr):
        needs = nonzero(work.tidied(divisor), work.valid_domain)
    else:
        needs = [] if scalar_sign(divisor, work.words) else [sp.Ne(divisor, 0, evaluate=False)]
    work.require(needs, "That is a division by zero.")


def _applied(work: Workspace, template: sp.Basic, parts: dict[sp.Basic, sp.Basic]) -> Made:
    guarded = {x for cases in template.atoms(sp.Piecewise) for x in cases.atoms(sp.Pow)}
    for node in sp.ordered(template.atoms(sp.Pow) - guarded):
        if node.exp.is_negative and node.exp.is_integer and not node.is_Matrix:
            source = dict(zip(parts, work.claims, strict=False)).get(node.base)
            require_nonzero(work, node.base.xreplace(parts), source)
    work.require_real(template, parts)
    if (raw := template.xreplace(parts)).has(sp.I) and not sp.Tuple(*parts.values()).has(sp.I):
        raise DeclarationError(f"{with_sizes(raw)} is not real for any declared value.")
    whole = raw if isinstance(raw, sp.MatrixBase) or not raw.is_Matrix else multiply_out(raw)
    same = next((t for s, t in zip(parts, work.terms, strict=False) if s == template), None)
    return work.made(same or Term.of(whole).mapped(work.tidied), "the expression", raw)


def _sum(work: Workspace, sign: int) -> Made:
    first, second = work.terms
    if second.expr == 0 or first.expr == 0:  # so that sum() can start
        return _scaled(
            work, *((first, sp.S.One) if second.expr == 0 else (second, sp.S(sign))), "their sum"
        )
    rows = _order(work, first.rows, second.rows, second.size[0]) if not first.is_scalar else [0]
    columns = (
        _order(work, first.columns, second.columns, second.size[1]) if not first.is_scalar else [0]
    )
    second = second.picked(rows, columns) if not first.is_scalar else second
    if _shapes(first) != _shapes(second):
        first, second = _whole(first), _whole(second)
    if _shapes(first) != _shapes(second):
        raise ArgumentError(
            f"{_described(first).capitalize()} and {_described(second)} cannot be added."
        )
    grid = [
        [
            total(a, product(sign, b)) if a.is_Matrix else a + sign * b
            for a, b in zip(*pair, strict=True)
        ]
        for pair in zip(first.grid, second.grid, strict=True)
    ]
    blocks = None
    if first.blocks and second.blocks and _is_alike(first.blocks, second.blocks):
        blocks = _with_form(first.blocks, lambda x: x + sign * second.blocks.form.expr)  # type: ignore[union-attr]
    raw = Term(
        grid, first.rows or second.rows, first.columns or second.columns, blocks, first.is_tuple
    )
    return work.made(
        raw.mapped(work.tidied), "their sum" if sign == 1 else "their difference", raw.expr
    )


def _is_alike(first: Blocks, second: Blocks) -> bool:
    same = set(first.form.coordinates) == set(second.form.coordinates)
    if same and first.layout != second.layout and any(c.symmetric for c in first.form.coordinates):
        return False
    return same


def _with_form(blocks: Blocks, change: Callable[[sp.Expr], sp.Expr]) -> Blocks:
    return replace(blocks, form=replace(blocks.form, expr=change(blocks.form.expr)))


def _scaled(work: Workspace, term: Term, factor: sp.Expr, rule: str) -> Made:
    blocks = term.blocks and _with_form(term.blocks, lambda x: factor * x)
    raw = replace(term.mapped(lambda x: scalar_multiple(factor, x)), blocks=blocks)
    return work.made(raw.mapped(work.tidied), rule, raw.expr)


def _product(work: Workspace, left: Term, right: Term) -> tuple[Term, sp.Basic]:
    """The product, and the same before it is multiplied out."""
    left, right = _as_matrix(left), _as_matrix(right)
    if right.rows and right.size == (1, 1) and left.expr.cols != right.expr.rows:
        right = right.mapped(stacked)  # the gradient in one matrix
    right = right.picked(
        _order(work, left.columns, right.rows, right.size[0]), range(right.size[1])
    )
    if left.expr.cols != right.expr.rows:
        raise ArgumentError(
            f"{_described(left).capitalize()} cannot be multiplied by {_described(right)}."
        )
    raw = sp.MatMul(left.expr, right.expr)
    if [shape[1] for shape in _shapes(left)[0]] != [row[0][0] for row in _shapes(right)]:
        left, right = _whole(left), _whole(right)
    grid = [[_dot(row, column) for column in zip(*right.grid, strict=True)] for row in left.grid]
    found = Term(grid, left.rows, right.columns).mapped(work.tidied)
    return found, sp.Trace(raw) if found.is_scalar else raw


def _dot(row: Sequence[sp.Basic], column: Sequence[sp.Basic]) -> sp.Basic:
    pairs = zip(row, column, strict=True)
    terms = [product(a, b) if a.is_Matrix or b.is_Matrix else a * b for a, b in pairs]
    if terms[0].is_Matrix and terms[0].shape != (1, 1):
        return total(*terms)
    return sp.Add(*(sp.Trace(x) if x.is_Matrix else x for x in terms))


def _inverse(work: Workspace, term: Term) -> tuple[Term, sp.Basic]:
    """The inverse, and the same before it is worked out."""
    _require_true_entries(work, "inverse", ("symmetrized",))
    raw, labels = sp.Inverse(term.expr), (term.columns, term.rows)
    if term.is_written:
        return Term(_inverse_of_entries(work, term.expr).tolist(), *labels), raw
    found = None
    with suppress(NoClosedFormError):
        try:
            if blocks := term.blocks:
                dual = Blocks(inverse_form(blocks.form, work.words), _DUAL[blocks.layout])
                found = Term(dual.grid(work.words), *labels, dual)
            elif term.size == (1, 1):
                found = Term([[work.words.normal(raw)]], *labels)
        except ZeroDivisionError:
            raise _singular() from None
    if term.blocks and term.blocks.layout == "short" and _is_symmetric(term.blocks):
        # The short form is inverted on symmetric directions only.
        spread = sp.BlockDiagMatrix(*map(_spread, term.blocks.form.coordinates))
        spread = spread.args[0] if len(spread.args) == 1 else sp.BlockMatrix(spread.blocks.tolist())
        raw = product(
            spread,
            sp.Inverse(product(sp.Transpose(spread), term.expr, spread)),
            sp.Transpose(spread),
        )
    found = found or Term([[raw]])
    needs = invertibility_conditions(sp.Tuple(found.expr), work.words, work.conditions)
    old = invertibility_conditions(sp.Tuple(term.expr), work.words, work.conditions)
    work.require((c for c in needs if c not in old), str(_singular()))
    return found, raw


def _inverse_of_entries(work: Workspace, matrix: sp.ImmutableMatrix) -> sp.ImmutableMatrix:
    entries, back = hide_matrices(sp.Tuple(*matrix))
    plain, domain = sp.ImmutableMatrix(*matrix.shape, list(entries)), work.valid_domain
    operand = work.as_operand(plain)
    unfolded = sp.ImmutableMatrix(operand.unfolded(plain)) if operand.can_unfold(plain) else plain
    if len(linear.independent_columns(unfolded, domain)) < plain.rows:
        raise _singular()
    inversion = Inversion(domain, work.taken)
    if plain == plain.T:
        found = inversion.sandwich(sp.eye(plain.rows), plain)
    else:
        found = (inversion.sandwich(sp.eye(plain.rows), plain.T * plain) * plain.T).applyfunc(
            work.tidied
        )
    # Where one entry has a pole the rank is lost, though the others may stay finite.
    divisors = (x.base for x in sp.ordered(found.atoms(sp.Pow)) if x.exp.is_negative)
    known = set(domain.symbols)
    poles = [x for x in divisors if x.free_symbols <= known and x.is_polynomial()]
    work.require((c for x in poles for c in nonzero(x, domain)), str(_singular()))
    work.where += [Alias(alias.symbol, alias.expr.xreplace(back)) for alias in inversion.aliases]
    return found.xreplace(back)


def _singular() -> Exception:
    return SingularInformationError(
        "The matrix is singular, so it has no inverse. For an information, crlb() names the "
        "direction that is not identified, and gives the bound for a target that is."
    )


def _spread(coordinate: Coordinate) -> sp.MatrixExpr:
    symbol = coordinate.symbol
    if coordinate.symmetric:
        return nodes.Duplication(symbol.rows)
    return sp.Identity(symbol.rows * symbol.cols if symbol.is_Matrix else 1)


def _order(work: Workspace, wanted: Axes, own: Axes, count: int) -> list[int]:
    """The place in `own` of each of the wanted labels, or else the places as they are."""
    theirs, mine = ([getattr(x, "name", str(x)) for x in labels] for labels in (wanted, own))
    if theirs != mine and sorted(theirs) == sorted(mine):
        return [mine.index(name) for name in theirs]
    observed = [x for claim in work.claims for x in claim.result.about.support.symbols]
    if theirs and mine and theirs != mine and not sp.Tuple(*wanted, *own).has(*observed):
        raise DeclarationError(
            f"One matrix is about ({', '.join(theirs)}) and the other about ({', '.join(mine)}), "
            "so their entries do not belong together. For the information in two independent "
            "experiments, use joint(first, second).fisher()."
        )
    return list(range(count))


def _as_matrix(term: Term) -> Term:
    """A tuple of gradients as one column."""
    if not term.is_tuple:
        return term
    return replace(term.mapped(lambda x: stacked(x) if x.is_Matrix else x), is_tuple=False)


def _whole(term: Term) -> Term:
    return Term([[_as_matrix(term).expr]])


def _shapes(term: Term) -> list[list[tuple[sp.Expr, ...]]]:
    return [[x.shape if x.is_Matrix else (1, 1) for x in row] for row in term.grid]


def _described(term: Term) -> str:
    expr = with_sizes(_as_matrix(term).expr)
    return f"a matrix of size {expr.rows} × {expr.cols}" if expr.is_Matrix else "a scalar"


def _is_symmetric(blocks: Blocks) -> bool:
    return any(c.symmetric for c in blocks.form.coordinates)


def _require_square(term: Term, what: str) -> None:
    if term.is_tuple or not (term.is_scalar or term.expr.rows == term.expr.cols):
        raise ArgumentError(f"{_described(term).capitalize()} is not square, so it has no {what}.")


def _require_true_entries(work: Workspace, what: str, unusable: Sequence[Layout]) -> None:
    blocks = work.terms[0].blocks
    if blocks.layout in unusable and _is_symmetric(blocks) if blocks else work.claims[0].short_in:
        raise DeclarationError(
            f"In vec coordinates each entry off the diagonal of a symmetric matrix is there twice, "
            f'so the {what} is not the one that is meant. Ask for coordinates="vech".'
        )
