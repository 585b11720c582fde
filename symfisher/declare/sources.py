"""What users pass as an expression: its syntax trees, and the names that they mention."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import sympy as sp

from symfisher.declare import operations
from symfisher.declare.objects import BINDERS, as_sympy, as_tree
from symfisher.declare.operations import MATRIX_FUNCTIONS
from symfisher.declare.syntax.build import build, function_name, is_range
from symfisher.declare.syntax.parser import Node, parse
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError


def read(
    value: Any, what: str, table: Table, entry: Callable[..., sp.Basic] | None = None
) -> sp.Basic:
    """`entry` is another way to read each entry of a list."""

    def scalar(item: Any) -> sp.Basic:
        return (
            entry(item, what, table)
            if entry
            else build(*tree_of(item, what, table.has_unit), table)
        )

    rows = _as_list(value)
    if rows is None:
        return scalar(value)
    rows = [[row] if (items := _as_list(row)) is None else items for row in rows]
    with UserInput(what).reporting():
        operations.require_few_entries(sum(map(len, rows)))
        return operations.literal([[scalar(item) for item in row] for row in rows])


def tree_of(value: Any, what: str, is_complex: bool = False) -> tuple[Node, UserInput]:
    if isinstance(value, str):
        source = UserInput(what, value)
        return parse(source), source
    with UserInput(what).reporting():
        return as_tree(as_sympy(value, is_complex)), UserInput(what)


def readable_trees(value: Any) -> Iterator[Node]:
    """Yield the trees in a source. Its faults are left to `read`, which can name the argument."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from readable_trees(item)
    elif not isinstance(value, int | float):
        try:
            yield tree_of(value, "")[0]
        except DeclarationError:
            return


def free_names(node: Node) -> list[str]:
    """Return the names in order of appearance, without functions and bound variables."""
    if node.kind == "name":
        return [node.value]
    if node.kind == "object" and not node.args:
        return sorted(symbol.name for symbol in own_symbols(node))
    found = dict.fromkeys(name for arg in node.args for name in free_names(arg))
    bound = [item.args[0].value for item in _ranges(node)]
    return [name for name in found if name not in bound]


def own_symbols(node: Node) -> Iterator[sp.Basic]:
    """Yield the user's free SymPy symbols, those in the shapes of matrices included."""
    for part in node.walk():
        if part.kind == "object" and not part.args:
            symbols = part.value.free_symbols | _shape_symbols(part.value)
            yield from (s for s in symbols if isinstance(s, sp.Symbol | sp.MatrixSymbol))


def size_names(tree: Node) -> dict[str, bool]:
    """Find the names that size a matrix (True), or end a Sum or a Product (False)."""
    sizes: set[str] = set()
    counts: set[str] = set()
    for node in tree.walk():
        if node.kind == "object":
            sizes.update(symbol.name for symbol in _shape_symbols(node.value))
        elif node.kind == "call" and node.args:
            name = function_name(node)
            if name in MATRIX_FUNCTIONS and MATRIX_FUNCTIONS[name][1][0] == "d":
                sizes.update(free_names(node.args[0]))
            elif name == "vector":
                sizes.update(name for item in _ranges(node) for name in free_names(item.args[2]))
            elif name != "Integral":
                counts.update(name for item in _ranges(node) for name in free_names(item))
    return {name: name in sizes for name in free_names(tree) if name in sizes | counts}


def _ranges(node: Node) -> list[Node]:
    if node.kind != "call" or function_name(node) not in (*BINDERS, "vector"):
        return []
    return [item for item in node.args[1:] if is_range(item)]


def _shape_symbols(value: sp.Basic) -> set[sp.Symbol]:
    matrices = value.atoms(sp.MatrixExpr)
    return sp.Tuple(*(size for matrix in matrices for size in matrix.shape)).free_symbols


def _as_list(value: Any) -> list[Any] | None:
    if isinstance(value, list | tuple):
        return list(value)
    is_array = hasattr(value, "__array_interface__") and value.ndim > 0
    return list(value) if is_array else None
