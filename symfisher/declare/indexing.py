"""The index of observations that are not identical, and the sequences that run along it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import names
from symfisher.declare.sources import free_names, tree_of
from symfisher.declare.syntax.clauses import Clause, bare_name, read_clauses
from symfisher.declare.syntax.parser import Node
from symfisher.declare.syntax.tokens import UserInput
from symfisher.errors import DeclarationError

_FORM = 'Write a range, as in index="i in 0..N-1", "0 < t < T" or "x, y".'
MOST_INDICES = 3


def index_clauses(
    index: Any, others: Sequence[Clause]
) -> tuple[Clause | None, list[Clause], tuple[str, ...]]:
    """The finite range that sequences run along, if there is one, and the clauses of the rest.

    The rest are read as observations are, whose limits may use any other symbol.
    Last come the names of the ranges of integers, in order.
    """
    found = _clauses(index)
    if not found or any(clause.within or clause.values for clause in found):
        raise DeclarationError(f"In index: this is no range. {_FORM}")
    finite = [c for c in found if c.integer and len(c.operands) == 3 and not _is_endless(c)]
    used = {name for clause in others for node in clause.operands for name in _subscripts(node)}
    along = [c for c in finite if found == [c] or c.member in used]
    if unfit := [c.member for c in found if c.member in used and [c] != along]:
        raise DeclarationError(
            f"Sequences run along one finite range of integers, so not along {unfit[-1]}. Number "
            'all the observations, as in index="k in 0..K-1", and declare each sequence along that.'
        )
    rest = [replace(clause, role="over") for clause in found if clause not in along]
    return next(iter(along), None), rest, tuple(c.member or "" for c in found if c.integer)


def names_in(clauses: Sequence[Clause], others: Sequence[Clause]) -> tuple[list[str], list[Clause]]:
    """The indices, and a clause that declares each new name in the ends of an interval as known."""
    taken = [*names.CONSTANTS, *(name for clause in others for name in clause.names)]
    indices: list[str] = []
    for clause in clauses:
        middle = (bare_name(node) for node in clause.operands[1:-1])
        new = (name for name in clause.names if not names.find(name, taken))
        if not (name := clause.member or next(filter(None, middle), None) or next(new, None)):
            raise clause.source.error(f"this names no new index. {_FORM}", clause.start)
        indices += [name] * (name not in indices)
    if len(indices) > MOST_INDICES:
        raise DeclarationError(f"index= takes at most {MOST_INDICES} indices.")
    counts = [name for clause in clauses if clause.integer for name in clause.names]
    ends = dict.fromkeys(name for clause in clauses for name in clause.names)
    known = (name for name in ends if not names.find(name, [*taken, *indices, *counts]))
    return indices, read_clauses(", ".join(known), "given", "index")


def _clauses(index: Any) -> list[Clause]:
    """From text, from SymPy's (i, first, last), or from a list of them."""
    if not isinstance(index, tuple | list | sp.Tuple):
        is_range = isinstance(index, str | sp.Symbol | sp.Rel | sp.And | sp.Contains)
        return read_clauses(index, "given", "index") if is_range else []
    if len(index) != 3 or all(isinstance(part, tuple | list | sp.Tuple) for part in index):
        return [clause for part in index for clause in _clauses(part)]
    name, first, last = (tree_of(part, "index")[0] for part in index)
    member, source = bare_name(name), UserInput("index")
    ranged = Clause("given", source, (first, name, last), ("<=", "<="), member, True)
    return [ranged] if member else []


def _is_endless(clause: Clause) -> bool:
    def has_infinity(node: Node) -> bool:
        value = names.CONSTANTS.get(node.value) if node.kind == "name" else node.value
        is_infinite = isinstance(value, sp.Basic) and value.has(sp.oo, -sp.oo)
        return is_infinite or any(map(has_infinity, node.args))

    return any(map(has_infinity, clause.operands))


def _subscripts(node: Node) -> list[str | None]:
    own = list(map(bare_name, node.args[1:])) if node.kind == "entry" else []
    return [*filter(None, own), *(name for arg in node.args for name in _subscripts(arg))]


def require_region(indices: Domain, domain: Domain) -> None:
    """`domain` holds all the other symbols."""
    for constraint in indices.constraints:
        raise DeclarationError(
            f"In index: {constraint} gives no range. Give each index its two ends, which may use "
            'the indices before it, as in "0 < x < 1, 0 < y < x".'
        )
    for index in (v for v in indices.variables if v.integer):
        if not all(end.is_integer or end.is_infinite for end in (index.lower, index.upper)):
            raise DeclarationError(
                f"{index.symbol} cannot run from {index.lower} to {index.upper}: the ends must be "
                f"known integers. {_FORM}"
            )
    for matrix in domain.matrices:
        raise DeclarationError(
            f"A model with index= takes scalars, and {matrix.symbol} is a vector or a matrix."
        )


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
        if node.kind == "call" and _has_entries_of_its_own(node):
            return node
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


def _has_entries_of_its_own(node: Node) -> bool:
    """Whether a sum binds every subscript in it, as Sum(s[i], (i, 0, K - 1)) does."""
    entries = (part for part in node.walk() if part.kind == "entry" and len(part.args) == 2)
    subscripts = {bare_name(entry.args[1]) for entry in entries} - {None}
    return bool(subscripts) and subscripts.isdisjoint(free_names(node))
