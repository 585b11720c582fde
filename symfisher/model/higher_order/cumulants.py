"""One joint cumulant, as the user names it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher import check
from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.calculus import Coordinate, gradient
from symfisher.algebra.matrix.conditions import size_conditions
from symfisher.algebra.matrix.forms import block_of
from symfisher.algebra.matrix.multilinear import Multilinear, direction
from symfisher.algebra.matrix.nodes import Unit, product, total
from symfisher.algebra.matrix.summation import written
from symfisher.algebra.scalar.tidy import length
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references.joint_cumulants.quantities import Along
from symfisher.declare import Scope
from symfisher.derive.likelihood import LOG_DENSITY
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.higher_order.expansion import Expansion
from symfisher.model.reading.arguments import Input, listed, parameter
from symfisher.model.sources.base import Source
from symfisher.result import Result, step

HIGHEST_ORDER = 4


def read_derivatives(scope: Scope, derivatives: Sequence[Input]) -> Index:
    """Each slot is a scalar, an entry of a vector or a matrix, or a whole vector."""
    blocks = tuple(tuple(read_part(scope, name) for name in listed(own)) for own in derivatives)
    index = Index(blocks)
    if not all(blocks) or not 0 < len(index.slots) <= HIGHEST_ORDER:
        raise DeclarationError(
            f"joint_cumulant() takes from 1 to {HIGHEST_ORDER} names of parameters in all, with "
            'those of one derivative in a tuple, as in joint_cumulant(("a", "b"), "c").'
        )
    whole = [slot for slot in index.slots if slot.is_Matrix]
    if whole[2:] or any(slot.cols != 1 for slot in whole):
        entry = f"{whole[-1]}[0{', 0' * (whole[-1].cols != 1)}]"
        raise DeclarationError(
            f'A cumulant is laid out along two vectors at most. Name entries, as in "{entry}".'
        )
    require_free_entries(scope, list(map(whole_of, index.slots)))
    return index


def read_part(scope: Scope, name: Input) -> sp.Basic:
    """A parameter, or an entry of one."""
    found = scope.read(name, "a parameter", observations=False)
    if not isinstance(whole_of(found), sp.Symbol | sp.MatrixSymbol):
        raise DeclarationError(f"{found} is no parameter. Make it one with reparametrize().")
    parameter(scope, whole_of(found))
    return found


def whole_of(part: sp.Basic) -> sp.Basic:
    return part.parent if isinstance(part, MatrixElement) else part


def require_free_entries(scope: Scope, params: Sequence[sp.Basic]) -> None:
    for param in (p for p in params if p.is_Matrix and scope.domain.set_of(p) == MatrixSet.SIMPLEX):
        raise NoClosedFormError(
            f"The entries of {param} add up to 1, so none can move by itself. Write them in free "
            "parameters with reparametrize()."
        )


def shown(index: Index) -> sp.Tuple:
    return sp.Tuple(
        *(sp.Derivative(LOG_DENSITY, *map(_as_scalar, block)) for block in index.blocks)
    )


def _as_scalar(part: sp.Basic) -> sp.Symbol:
    is_entry = isinstance(part, MatrixElement)
    places = part.indices[: 1 + (part.parent.cols != 1)] if is_entry else ()
    return sp.Symbol("_".join(map(str, (whole_of(part), *places))))


def joint_cumulant(source: Source, scope: Scope, index: Index, size: sp.Expr) -> Claim:
    names = index.filled([whole_of(slot).name for slot in index.slots])
    blank = Result(sp.S.Zero, scope.domain.without(list(source.arrays)))
    others = [Claim.as_stated(blank)]
    found = Expansion(source, "joint_cumulant", [names.ordered()[0]], others, index.slots)
    work, own = found.work, {c.symbol.name: c for c in found.coordinates}
    steps = [direction(own[name], k) for k, name in enumerate(names.slots)]
    entries = {
        step: _unit(own[name], slot)
        for step, name, slot in zip(steps, names.slots, found.exprs, strict=True)
        if isinstance(slot, MatrixElement)
    }
    work.conditions += size_conditions(sp.Tuple(*found.exprs), work.domain)
    expr, words = size * found.cumulant(names).xreplace(entries), found.words
    expr = expr.xreplace({x: words.scalar(x) for x in expr.atoms(MatrixElement) if x.has(Unit)})
    if whole := [x for x in steps if x.is_Matrix and x not in entries]:
        form = written(Multilinear.of(expr, words), words)
        first, last = whole[0], whole[-1]
        expr = block_of(form, first, last, words).expr if whole[1:] else gradient(form, last, words)
    else:
        expr = min(work.tidied(expr), expr, key=length) if expr.has(sp.Sum) else work.tidied(expr)
    setting = found.setting
    earlier = [s for s in setting.steps if s.rule.startswith("joint cumulants")][-1:]
    setting = replace(setting, steps=tuple(s for s in setting.steps if s not in earlier))
    last = step("their joint cumulant", label("kappa", expr), expr)
    return found.claim(setting, expr, [last], check.scaled(Along(found.table, found.exprs), size))


def _unit(coordinate: Coordinate, entry: MatrixElement) -> sp.MatrixExpr:
    """An entry of a symmetric matrix moves with its mirror."""
    (rows, columns), (i, j) = entry.parent.shape, entry.indices
    unit = Unit(rows, i) if columns == 1 else product(Unit(rows, i), sp.Transpose(Unit(columns, j)))
    return total(unit, sp.Transpose(unit)) if coordinate.symmetric and i != j else unit
