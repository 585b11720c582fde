"""Gives the term of each sum, and the general entry of each vector, its short form."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries
from symfisher.algebra.records import replace_symbols
from symfisher.evaluate.accuracy.variants import numbered
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.matrices.stable import with_weights_joined
from symfisher.evaluate.portable.lowering import without_aliases
from symfisher.export.autodiff.scalars import has_new_points
from symfisher.export.short import shortest
from symfisher.result import Alias, Result

_MOST_TERMS = 16
_ENTRIES = (MatrixElement, sp.Indexed)


def with_short_terms(result: Result) -> Result:
    """A guard, such as a series near a removable singularity, then serves each row."""
    expr = with_weights_joined(result.expr)
    result = replace(result, expr=expr.replace(lambda x: x.is_Mul, _with_divisors_inside))
    aliases = [d for d in result.where if isinstance(d, Alias)]
    vectors = {d.symbol: d.expr.body for d in aliases if isinstance(d.expr, Entries)}
    whole, changes = sp.Tuple(result.expr, *(d.expr for d in aliases)), {}
    for node in islice(sp.ordered(whole.atoms(sp.Sum, Entries, Diagonal)), _MOST_TERMS):
        term = old = node.function if isinstance(node, sp.Sum) else node.body
        while named := [x for x in term.atoms(MatrixElement) if x.parent in vectors]:
            term = term.xreplace({x: vectors[x.parent].xreplace({INDEX: x.i}) for x in named})
        if (short := _short(term, result.domain)) is not None:
            changes[node] = node.func(*(short if x is old else x for x in node.args))
    expr, where = replace_symbols((result.expr, tuple(result.where)), changes)
    return replace(result, expr=expr, where=where)


def _with_divisors_inside(product: sp.Expr) -> sp.Expr:
    """In Σ(t^a - 1)/a the terms have no limit of their own at a = 0 without the divisor."""
    powers = dict(factor.as_base_exp() for factor in product.args if not factor.is_Matrix)
    totals = [x for x in powers if isinstance(x, sp.Sum)]
    if product.is_Matrix or len(totals) != 1 or abs(side := powers[total := totals[0]]) != 1:
        return product
    own = (x for x in powers if x in total.free_symbols and (side * powers[x]).is_negative)
    divisor = sp.Mul(*(x ** (side * powers[x]) for x in own))
    inside = sp.Sum(total.function * divisor, *total.limits)
    return product if divisor == 1 else product / (total * divisor) ** side * inside**side


def _short(term: sp.Expr, domain: Domain) -> sp.Expr | None:
    declared = {getattr(v.symbol, "base", v.symbol): v for v in domain.variables}
    entries = (x for x in sp.preorder_traversal(term) if isinstance(x, _ENTRIES))
    masks = {
        x: sp.Symbol(f"entry {k}", real=True, positive=x.is_positive)
        for k, x in enumerate(dict.fromkeys(entries))
    }
    meanings, term = {mask: x for x, mask in masks.items()}, term.xreplace(masks)

    if not term.has(sp.Add) or term.has(sp.Sum, sp.MatrixExpr) or term.is_polynomial():
        return None

    def variable(x: sp.Symbol) -> Variable:
        own = declared.get(getattr(meanings.get(x), "base", x), Variable(x, integer=x.is_integer))
        low, high = (
            end if end.is_number else side * sp.oo
            for end, side in ((own.lower, -1), (own.upper, 1))
        )
        return replace(own, symbol=x, lower=low, upper=high)

    own = Domain(tuple(map(variable, sp.ordered(term.free_symbols))))
    form = shortest(scalar := Result(term, own), Cells.of(term), numbered(own.symbols, own))
    if form is None or has_new_points(form, scalar):
        return term.xreplace(meanings)
    return without_aliases(form.exprs, form.where)[0].xreplace(meanings)
