"""Markov chains, by a matrix of transitions or by the density of a step."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.declare import operations
from symfisher.declare.laws import on_listed_values, read_law
from symfisher.declare.point_masses import with_plain_point_masses
from symfisher.declare.records import Law
from symfisher.declare.scope import Scope, read_scope
from symfisher.declare.spectra import require_scalars
from symfisher.declare.syntax.clauses import bare_name, read_clauses
from symfisher.declare.syntax.tokens import UserInput
from symfisher.errors import DeclarationError


def read_transitions(
    source: Any, over: Any, params: Any, given: Any, where: Any
) -> tuple[sp.ImmutableMatrix, Scope]:
    """The states are the integers from 0, unless `over` starts them at another."""
    scope = read_scope(params, given, over, [source], where=where)
    require_scalars(scope, "A chain")
    matrix = scope.read(source, "transitions", observations=False)
    if isinstance(matrix, sp.MatrixExpr) and not sp.Tuple(*matrix.shape).free_symbols:
        matrix = matrix.as_explicit()
    if not isinstance(matrix, sp.MatrixBase) or not matrix.is_square or matrix.rows < 2:
        raise DeclarationError(
            "transitions= takes a square matrix with a row for each of two or more states, as in "
            '"[[1 - a, a], [b, 1 - b]]".'
        )
    x, *others = scope.support.variables or [Variable(sp.Symbol(unused_name("x", scope.symbols)))]
    first = x.lower if x.integer and x.upper - x.lower + 1 == matrix.rows else sp.S.Zero
    last = first + matrix.rows - 1
    if (
        others
        or scope.support.constraints
        or (x.lower, x.upper) not in ((first, last), (-sp.oo, sp.oo))
    ):
        raise DeclarationError(
            f'over= names the state and its {matrix.rows} values, as in over="{x.symbol} in '
            f'0..{matrix.rows - 1}". Or leave it out.'
        )
    state = Variable(sp.Symbol(x.symbol.name, integer=True), first, last, True, True, True)
    return sp.ImmutableMatrix(matrix), replace(scope, support=Domain((state,)))


def read_step(
    pdf: Any, over: Any, previous: Any, params: Any, given: Any, where: Any
) -> tuple[Law, Scope, Domain]:
    """The law of a step, in which the previous value is known, and the range of that value."""
    clauses, own = read_clauses(previous, "given", "previous"), read_clauses(over, "over")
    if not clauses or not own:
        raise DeclarationError(
            'Name the new value and the one before it, as in over="y > 0", previous="x".'
        )
    taken = {
        name for text in (params, given) for c in read_clauses(text, "given") for name in c.names
    }
    first = [
        name for clause in clauses for name in clause.names if name not in (*taken, "oo", "pi")
    ]
    new = [
        name for clause in own for name in clause.names if name not in (*taken, *first, "oo", "pi")
    ]
    if len(set(first)) != 1 or len(set(new)) != 1:
        raise DeclarationError(
            "over= and previous= each take one name of their own, with or without its range."
        )
    is_bare = not clauses[1:] and not clauses[0].signs and bare_name(clauses[0].operands[0])
    if is_bare and not clauses[0].integer and not clauses[0].values:
        previous = _renamed(over, new[0], first[0])
    functions = {"pdf": pdf, "over": over, "params": params, "where": where}
    law, scope = read_law(given=[previous, *([] if given is None else [given])], **functions)
    require_scalars(scope, "A chain")
    return law, scope, scope.domain.split([scope.symbol(first[0])])[0]


def _renamed(over: Any, old: str, new: str) -> Any:
    """The range of the new value, as that of the previous one."""
    if any(new in clause.names for clause in read_clauses(over, "over")):
        raise DeclarationError(
            f"The range of {old} depends on {new}, so give that of {new} too, as in "
            f'previous="{new} > 0" or previous="{new} in R".'
        )
    if isinstance(over, list | tuple):
        return [_renamed(part, old, new) for part in over]
    if isinstance(over, str):
        return re.sub(rf"(?<!\w){re.escape(old)}(?!\w)", new, over)
    return over.xreplace(
        {s: sp.Symbol(new, **s.assumptions0) for s in over.free_symbols if s.name == old}
    )


def read_stationary(source: Any, scope: Scope, previous: Domain) -> Law:
    """`scope` is that of the step."""
    with UserInput("stationary").reporting():
        density = operations.scalar(scope.read(source, "stationary", observations=False))
        law = Law(density, previous, scope.params, scope.domain.without(previous.symbols))
        return on_listed_values(replace(law, density=with_plain_point_masses(law)))
