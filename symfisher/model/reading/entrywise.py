"""A vector that is given by a formula for one entry, as in {"p[j]": "exp(z[j])"}."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import INDEX, Entries, at_index
from symfisher.algebra.matrix.entrywise.words import ENTRYWISE_RULES
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.names import internal_name
from symfisher.declare import Scope
from symfisher.declare.sources import tree_of
from symfisher.declare.syntax.clauses import bare_name
from symfisher.errors import DeclarationError

_COLUMN = sp.Symbol(internal_name("column"), integer=True)


def name_and_index(key: Any) -> tuple[Any, str | None]:
    """The vector and the index that "p[j]" names. Any other key has no index."""
    if isinstance(key, MatrixElement) and key.i.is_Symbol:
        return key.parent, key.i.name
    tree = tree_of(key, "the mapping")[0] if isinstance(key, str) and "[" in key else None
    if tree is None or tree.kind != "entry":
        return key, None
    found = [bare_name(part) for part in tree.args]
    if len(found) != 2 or not all(found):
        raise DeclarationError(f'{key} is not a general entry of a vector. Write one as in "p[j]".')
    return found[0], found[1]


def read_entrywise(scope: Scope, source: Any, like: sp.Basic, index: str | None) -> sp.Basic:
    """A value for `like`; with an index, the vector that has the source as that entry."""
    if index is None:
        return scope.read(source, like.name, observations=False)
    if not like.is_Matrix or like.cols != 1:
        raise DeclarationError(f"{like} is no vector, so it has no entry {index}.")
    ends = {"lower": sp.S.Zero, "lower_closed": True, "upper": like.rows}
    scope, place = scope.introduce(index, "the index", integer=True, **ends)
    entry = scope.read(source, f"{like}[{index}]", observations=False)
    if entry.is_Matrix or not isinstance(entry, sp.Expr):
        raise DeclarationError(f"{like}[{index}] is one number, so it cannot be {entry}.")
    return sp.FunctionMatrix(like.rows, 1, sp.Lambda((place, _COLUMN), entry))


def in_normal_form(value: sp.Basic, scope: Scope) -> sp.Basic:
    """A vector that was typed by its entry, as the derivation takes it."""
    if not isinstance(value, sp.FunctionMatrix):
        return value
    entry = Words(scope.domain, ENTRYWISE_RULES).scalar(value.lamda.expr)
    return Entries(value.rows, at_index(entry, INDEX, value.lamda.variables[0]))
