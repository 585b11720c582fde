"""Sequences such as x[i] as the entries of vectors, so that they can be given listed values."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.conditions import at_one
from symfisher.algebra.matrix.writable import worked_out
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.sequences import size_of, total_over
from symfisher.model.claims import Claim
from symfisher.result import Result


def sequence_names(result: Result) -> list[str]:
    return [s.base.name for s in result.domain.symbols if isinstance(s, sp.Indexed)]


def with_vectors(claim: Claim, names: Collection[str]) -> Claim:
    """The claim with a vector for each sequence, if one of them or the index is named."""
    result, index = claim.result, claim.result.index
    if index is None or not set(names) & {index.symbol.name, *sequence_names(result)}:
        return claim
    own = [v for v in result.domain.variables if isinstance(v.symbol, sp.Indexed)]
    limits, domain = result.domain.split([v.symbol for v in own])
    conditions = [*limits.conditions, *result.conditions]
    vectors = {v.symbol.base: sp.MatrixSymbol(v.symbol.base.name, size_of(index), 1) for v in own}
    entries = sp.Tuple(result.written, *conditions, *limits.symbols).atoms(sp.Indexed)
    places = {x: MatrixElement(vectors[x.base], x.indices[0] - index.lower, 0) for x in entries}
    domain += Domain(matrices=tuple(map(MatrixVariable, vectors.values())))
    known = tuple(vectors.get(getattr(s, "base", s), s) for s in result.about.known)
    expr, where, stated = replace_symbols((result.expr, result.where, tuple(conditions)), places)
    counts = (places[v.symbol] for v in own if v.integer)
    stated += tuple(sp.Eq(x, sp.floor(x), evaluate=False) for x in counts)
    if index.symbol not in domain.symbols:  # a total needs each condition at every index
        stated = tuple(_at_every(c, index) if c.has(index.symbol) else c for c in stated)
    about = replace(result.about, known=known)
    result = replace(result, expr=expr, domain=domain, conditions=stated, where=where, index=None)
    return replace(
        claim,
        result=replace(result, about=about),
        bindings=Bindings(keeps_sizes=size_of(index).is_Integer),
    )


def _at_every(condition: sp.Basic, index: Variable) -> sp.Basic:
    failures = sp.Piecewise((0, condition), (1, True), evaluate=False)
    return sp.Eq(total_over(failures, index), 0, evaluate=False)


def one_by_one(condition: sp.Basic) -> list[sp.Basic]:
    one, limits = at_one(condition)
    if limits is None:
        return [one]
    index, first, last = limits
    each = (replace_symbols(one, {index: k}) for k in sp.Range(first, last + 1))
    return [c.func(*map(worked_out, c.args), evaluate=False) for c in each]
