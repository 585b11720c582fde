"""The leading term of a result as a number of observations grows."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symfisher.algebra.scalar.asymptotics.growth import Asymptotics
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.scalar.tidy import tidy
from symfisher.declare import Scope
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.result import Alias, Result, step


def growing_symbol(result: Result, name: str | sp.Basic) -> sp.Symbol:
    symbol = Scope(result.domain).symbol(name)
    if result.domain.matrices:
        raise NoClosedFormError("A leading term is found for formulas in scalar symbols only.")
    if result.domain.variable(symbol).upper != sp.oo:
        raise DeclarationError(f"{symbol} is bounded above, so it cannot grow. Name a sample size.")
    return symbol


def leading(result: Result, n: sp.Symbol) -> Result:
    """Take each entry's leading term. One that oscillates, and is small for its row, is 0."""
    aliases = {d.symbol: d.expr for d in result.where if isinstance(d, Alias)}
    if any(sp.Tuple(*d.meanings.values()).has(n) for d in result.where if not isinstance(d, Alias)):
        raise NoClosedFormError(f"No leading term is found for a root that depends on {n}.")
    growth = Asymptotics(n, result.valid_domain, aliases)
    matrix = as_matrix(result.expr)
    terms = {entry: growth.leading(entry) for entry in dict.fromkeys(matrix)}

    def entry(i: int, j: int) -> sp.Expr:
        term = terms[matrix[i, j]]
        if i != j and matrix == matrix.T and term.coefficient.has(n):
            diagonal = terms[matrix[i, i]].order + terms[matrix[j, j]].order
            if growth.is_smaller(2 * term.order, diagonal):
                return sp.S.Zero
        return growth.written(term)

    # Where a symbol removes the leading term but not the entry, another term leads.
    vanishing = (
        sp.Ne(symbol, 0, evaluate=False)
        for exact in matrix.diagonal()
        for symbol in terms[exact].coefficient.free_symbols & set(result.domain.symbols)
        if not symbol.is_nonzero and terms[exact].coefficient.xreplace({symbol: 0}) == 0
        if result.unfolded(exact).xreplace({symbol: 0}) != 0
    )
    needs = essential((*growth.conditions, *vanishing), result.valid_domain)
    conditions = (*result.conditions, *needs)
    expr = squeeze(
        tidy(sp.ImmutableMatrix(*matrix.shape, entry), narrow(result.domain, *conditions))
    )
    last = step(f"the leading term for large {n}", sp.Symbol("leading"), expr)
    named = (Alias(symbol, meaning) for symbol, meaning in growth.names.items())
    where = needed((*result.where, *named), expr, *conditions)
    steps = (*result.steps, last)
    return replace(result, expr=expr, conditions=conditions, where=where, steps=steps, exact=False)
