"""The derivative of a formula, through the symbols that its `where` defines."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.equalities import is_equality
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.calculus import differential
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar import calculus
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.tidy import length
from symfisher.derive.bounds import where_smooth
from symfisher.derive.inversion import LONGEST_UNNAMED
from symfisher.errors import ArgumentError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.formulas.operands import Made, Workspace, scope_of
from symfisher.present import text_of
from symfisher.result import Alias, Root

Slopes = dict[sp.Basic, sp.Basic]


def derivative(name: str | sp.Basic, claim: Claim) -> Made:
    work, symbol = Workspace([_inside_ends(claim)]), scope_of(claim).symbol(name)
    (term,), written = work.terms, claim.result.written
    ends = [limit for total in written.atoms(sp.Sum, sp.Product) for limit in total.limits]
    sizes = [size for matrix in written.atoms(sp.MatrixExpr) for size in matrix.shape]
    if symbol.is_Matrix or sp.Tuple(*ends, *sizes).has(symbol):
        raise ArgumentError(
            f"diff() takes a real scalar, and {symbol} is a matrix, a size or the end of a sum."
        )
    for held in (c for c in claim.result.conditions if is_equality(c) and c.has(symbol)):
        raise ArgumentError(
            f"The formula holds only where {text_of(with_sizes(held))}, so {symbol} cannot move "
            "alone. Solve that for another symbol, and put it in with subs() first."
        )
    if not written.has(sp.MatrixSymbol):
        parts = [part for part in written if isinstance(part, sp.Expr)]
        smooth = where_smooth(parts, [symbol], work.valid_domain, is_real=True)
        work.require(smooth, f"The formula has no derivative in {symbol}.")
    slope = slope_in(work, symbol)
    found = term.mapped(lambda cell: work.tidied(slope(cell)))
    if blocks := term.blocks:
        form = replace(blocks.form, expr=slope(blocks.form.expr))
        found = replace(found, blocks=replace(blocks, form=form))
    reference = check.slope_of(work.as_operand(term.expr), symbol)
    return work.made(found, f"its derivative in {symbol}", reference=reference)


def slope_in(work: Workspace, symbol: sp.Symbol) -> Callable[[sp.Basic], sp.Basic]:
    """The derivative of any expression in the symbols that the workspace has so far."""
    return partial(_total, slopes=_slopes(work, symbol))


def _inside_ends(claim: Claim) -> Claim:
    """An entropy has a value where a probability is 0, but no slope."""
    result, domain = claim.result, claim.result.domain
    if not result.is_mean_of_logarithm:
        return claim
    opened = (
        v if v.integer else replace(v, lower_closed=False, upper_closed=False)
        for v in domain.variables
    )
    domain = Domain(
        tuple(opened), domain.constraints, tuple(replace(m, closed=False) for m in domain.matrices)
    )
    return replace(claim, result=replace(result, domain=domain, is_mean_of_logarithm=False))


def _slopes(work: Workspace, symbol: sp.Symbol) -> Slopes:
    """The derivative of each auxiliary symbol that moves. A long one gets a name."""
    slopes: Slopes = {symbol: sp.S.One}
    for definition in list(work.where):
        if not sp.Tuple(*definition.meanings.values()).has(*slopes):
            continue
        if isinstance(definition, Root) and definition.targets and not definition.gradients:
            found = _of_root(work, definition, slopes)
        elif isinstance(definition, Alias) and not isinstance(definition.symbol, sp.IndexedBase):
            found = {definition.symbol: _total(definition.expr, slopes)}
        else:
            raise NoClosedFormError(f"No rule differentiates {next(iter(definition.meanings))}.")
        for moved, slope in found.items():
            if not slope.is_Matrix and length(slope) > LONGEST_UNNAMED:
                named = sp.Symbol(unused_name(f"d{moved.name}", work.taken), real=True)
                work.where.append(Alias(named, slope))
                slope = named
            slopes[moved] = slope
    return slopes


def _of_root(work: Workspace, root: Root, slopes: Slopes) -> Slopes:
    """The gradient of the potential keeps step with its target."""
    unknowns = root.unknowns.symbols
    gradient = list(calculus.jacobian([root.potential], unknowns))
    gaps = sp.Matrix([_total(t - g, slopes) for t, g in zip(root.targets, gradient, strict=True)])
    found = solve_linear(calculus.jacobian(gradient, unknowns), gaps, work.domain + root.unknowns)
    if found is None:
        raise NoClosedFormError(f"No rule differentiates {unknowns[0]}.")
    return dict(zip(unknowns, found, strict=True))


def _total(expr: sp.Basic, slopes: Slopes) -> sp.Basic:
    if expr.has(sp.MatrixExpr):
        return differential(expr, slopes)
    return sp.Add(*(calculus.derivative(expr, x) * slope for x, slope in slopes.items()))
