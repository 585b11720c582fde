"""What can be recognised in a formula on arrays, and rewritten so that it does not cancel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import sympy as sp

from symfisher.evaluate.matrices.arrays import nodes as on
from symfisher.evaluate.matrices.arrays.nodes import Operation, rank_of
from symfisher.evaluate.matrices.arrays.vectorising import apart
from symfisher.evaluate.matrices.quick.centring import collected
from symfisher.evaluate.matrices.stable import with_differences_joined

_LAYOUTS = (on.rows, on.row, on.vector, on.blocks, on.beside, on.joined, on.as_row, on.as_column)


def cells_of(value: sp.Expr) -> list[sp.Expr]:
    if not isinstance(value, _LAYOUTS):
        return [value]
    return list(dict.fromkeys(cell for x in value.args for cell in cells_of(x)))


def with_cells(value: sp.Expr, cells: dict[sp.Expr, sp.Expr]) -> sp.Expr:
    return (
        cells[value] if value in cells else value.func(*(with_cells(x, cells) for x in value.args))
    )


def parts_of(expr: sp.Basic) -> set[Operation]:
    """Gives the outermost operations on arrays."""
    return {expr} if isinstance(expr, Operation) else set().union(*map(parts_of, expr.args))


def contrast_in(total: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Gives A and g, if the total is gᵀ A⁻¹ g."""
    solved = (x for x in total.args[0].args if isinstance(x, on.solve))
    return next((x.args for x in solved if total.args[0] == x * x.args[1]), None)


def whitened_line(ratio: sp.Expr, meanings: dict[sp.Basic, sp.Expr]) -> sp.Expr | None:
    """Gives the whitened data, if this is their ratio to the whitened ones."""
    top, bottom = (meanings.get(x, x) for x in sp.fraction(ratio))
    is_pair = isinstance(top, on.innovations) and isinstance(bottom, on.innovations)
    is_line = is_pair and isinstance(bottom.args[0], on.repeated) and top.args[1] == bottom.args[1]
    return top if is_line else None


def in_powers_of(expr: sp.Expr, *totals: sp.Expr) -> sp.Expr:
    """Cancels, and factors the coefficient of each product of the totals."""
    symbols = [x for x in totals if x.is_Symbol]
    masks = {x: sp.Dummy() for x in expr.atoms(sp.Function)}
    found = collected(sp.factor(expr.xreplace(masks)), symbols)
    sums = [x for x in sp.Mul.make_args(found) if x.is_Add and x.has(*symbols)]
    if len(sums) == 1:  # so that no product of totals is formed, which could overflow
        found = sp.Add(*(term * (found / sums[0]) for term in sums[0].args))
    return found.xreplace({mask: x for x, mask in masks.items()})


def predictors_in(expr: sp.Expr) -> Iterator[sp.Expr]:
    """Gives each argument such as a + b x, in which no symbol occurs twice."""
    for call in sp.ordered(expr.atoms(sp.Function) - expr.atoms(Operation)):
        for x in (x for x in call.args if x.is_Add and rank_of(x)):
            factors = [f for term in x.args for f in sp.Mul.make_args(term) if not f.is_number]
            if all(f.is_Symbol for f in factors) and len(set(factors)) == len(factors):
                yield -x if x.could_extract_minus_sign() else x


def with_totals_joined(expr: sp.Expr) -> sp.Expr:
    """Writes a difference such as Σ p - Σ p², over the same data, as one total."""

    def joined(*terms: sp.Expr) -> sp.Expr:
        groups: dict[frozenset[sp.Basic] | None, list[sp.Expr]] = defaultdict(list)
        for term in terms:
            total = term.as_coeff_Mul()[1]
            is_total = isinstance(total, on.total) and not parts_of(total.args[0])
            groups[frozenset(total.free_symbols) if is_total else None].append(term)
        found = groups.pop(None, [])
        for group in groups.values():
            term = sp.Add(*(c * x.args[0] for c, x in (x.as_coeff_Mul() for x in group)))
            scale, term = apart(with_differences_joined(term))
            found.append(sp.Add(*group) if term.is_Add or term == 1 else scale * on.total(term))
        return sp.Add(*found)

    return expr.replace(sp.Add, joined)


def squared_rows(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr, dict[sp.Expr, sp.Expr]] | None:
    """Gives c, A and the entries of g, if the entries of A⁻¹ in the formula make up c gᵀ A⁻¹ g."""
    entries = parts_of(expr)
    inverses = {x.args[0] for x in entries if isinstance(x, on.entry)}
    if len(inverses) != 1 or not all(isinstance(x, on.entry) for x in entries):
        return None
    rows = {i: sp.Dummy() for x in sp.ordered(entries) for i in x.args[1:]}
    found = sp.factor(expr.xreplace({x: rows[x.args[1]] * rows[x.args[2]] for x in entries}))
    scale, square = found.as_independent(*rows.values(), as_Add=False)
    weights = {i: square.as_base_exp()[0].diff(row) for i, row in rows.items()}
    line = sp.Add(*(weights[i] * row for i, row in rows.items()))
    is_square = square.is_Pow and square.exp == 2 and sp.expand(line - square.base) == 0
    (inverse,) = inverses
    return (
        (scale, inverse.args[0], weights) if is_square and isinstance(inverse, on.inverse) else None
    )
