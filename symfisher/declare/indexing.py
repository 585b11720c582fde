"""The index of observations that are not identical, and the sequences that run along it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import names
from symfisher.declare.sources import tree_of
from symfisher.declare.syntax.clauses import Clause, bare_name, read_clauses
from symfisher.declare.syntax.parser import Node
from symfisher.declare.syntax.tokens import UserInput
from symfisher.errors import DeclarationError

_FORM = 'Write one finite range of integers, as in index="i in 0..N-1".'


def index_clause(index: Any) -> Clause:
    """Read the index from text, or from SymPy's (i, first, last)."""
    if isinstance(index, str):
        found = read_clauses(index, "given", "index")
        if len(found) == 1 and found[0].integer and len(found[0].operands) == 3:
            return found[0]
    elif isinstance(index, tuple | list | sp.Tuple) and len(index) == 3:
        name, first, last = (tree_of(part, "index")[0] for part in index)
        if member := bare_name(name):
            return Clause(
                "given", UserInput("index"), (first, name, last), ("<=", "<="), member, True
            )
    raise DeclarationError(f"In index: this is no range. {_FORM}")


def require_fixed_range(index: Variable, domain: Domain, varying: Sequence[sp.Basic]) -> None:
    """`varying` are the symbols that the number of observations may not depend on."""
    ends = sp.Tuple(index.lower, index.upper)
    if ends.has(sp.oo, -sp.oo, *varying) or not all(end.is_integer for end in ends):
        raise DeclarationError(
            f"{index.symbol} cannot run from {index.lower} to {index.upper}: the ends must be "
            f"known integers. {_FORM}"
        )
    others = (c for v in domain.variables if v.symbol != index.symbol for c in v.conditions)
    if ends.has(sp.Min, sp.Max) and (limits := [c for c in others if c.has(index.symbol)]):
        raise DeclarationError(
            f"{limits[0]} cannot hold for every {index.symbol} of index=, only in "
            f"{index.lower}..{index.upper}. End the index at a number where it still holds."
        )
    if domain.matrices:
        raise DeclarationError(
            f"A model with index= takes scalars and sequences, and {domain.matrices[0].symbol} is "
            f'a vector or a matrix. Declare a sequence as in given="z[{index.symbol}]".'
        )


def without_subscripts(
    clauses: Sequence[Clause], index: str | None, known: Collection[str]
) -> tuple[list[Clause], dict[str, Clause]]:
    """Put z for each z[i], and return also a clause that writes each such name so."""
    declared = {*known, *(clause.member for clause in clauses)}
    subscripted: dict[str, Clause] = {}

    def is_along_index(base: str, subscript: str, clause: Clause) -> bool:
        if index and names.find(subscript, [index]):
            subscripted.setdefault(base, clause)
            return True
        if subscript not in declared or base == clause.member:
            remedy = f"Write {base}[{index}]." if index else f'Pass index="{subscript} in 0..N-1".'
            message = f"{base}[{subscript}] is a sequence, but {subscript} is no index. {remedy}"
            raise clause.source.error(message, clause.start)
        return False

    def plain(node: Node, clause: Clause) -> Node:
        if node.kind == "object" and isinstance(node.value, sp.IndexedBase):
            is_along_index(node.value.name, index or "i", clause)
            return replace(node, value=node.value.label)
        if node.kind == "entry" and len(node.args) == 2:
            base, subscript = map(bare_name, node.args)
            if base and subscript and is_along_index(base, subscript, clause):
                return node.args[0]
        return replace(node, args=tuple(plain(arg, clause) for arg in node.args))

    plainly = [replace(c, operands=tuple(plain(node, c) for node in c.operands)) for c in clauses]
    return plainly, subscripted
