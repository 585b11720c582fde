"""An expression of a declaration: in plain text or in LaTeX, and with its abbreviations."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher.declare import names, sources
from symfisher.declare.complex_numbers import (
    UNIT,
    PartOf,
    as_real,
    complex_names,
    joined,
    pair_of,
    parts_of,
)
from symfisher.declare.syntax.clauses import Clause, bare_name
from symfisher.declare.syntax.parser import Node
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError

_COMMAND = re.compile(r"[\\$]")
_SCRIPT = re.compile(r"_\{|\^\{")
# What Python makes of the first letter of a command such as \theta, in a string that is not raw.
_ESCAPED = re.compile(r"[\a\b\f\v](?=[a-z])|\t(?=heta|au\b|imes|ext\{)|\n(?=u\b)|\r(?=ho|ight)")


def read_expression(
    source: Any, what: str, table: Table, where: Mapping[str, Any], imaginary: bool = False
) -> sp.Basic:
    """`where` holds abbreviations. The value must be real, unless it may be `imaginary`."""
    if isinstance(source, PartOf):
        whole = read_expression(source.source, what, table, where, imaginary=True)
        with UserInput(what).reporting():
            return parts_of(whole)[source.which]
    table = _with_meanings(with_complex_names(table, where, imaginary), where)
    value = _read(source, what, table)
    with UserInput(what).reporting():
        return value.xreplace({UNIT: sp.I}) if imaginary else as_real(value)


def with_complex_names(table: Table, where: Collection[str] = (), imaginary: bool = False) -> Table:
    """Beside any complex symbol, an undeclared I is the unit."""
    stems, found = complex_names(table.symbols), {}
    for stem in stems:
        real, other = (table.symbols[name] for name in pair_of(stem))
        is_alike = getattr(real, "shape", ()) == getattr(other, "shape", ())
        if is_alike and real not in table.barred:
            found[stem] = joined(real, other)
    if not (stems or imaginary):
        return table
    found = {name: x for name, x in {"I": UNIT, **found}.items() if name not in where}
    return replace(table, symbols={**found, **table.symbols}, has_unit=True)


def _with_meanings(table: Table, where: Mapping[str, Any]) -> Table:
    """Abbreviations may use each other in any order."""
    waiting = {name: value for name, value in where.items() if name not in table}
    while waiting:
        count = len(waiting)
        for name, value in list(waiting.items()):
            try:
                symbols = {**table.symbols, name: _read(value, f"where[{name!r}]", table)}
            except DeclarationError as error:  # it matters only where the name is used
                table = replace(table, unread={**table.unread, name: error})
            else:
                table = replace(table, symbols=symbols, unread=_without(table.unread, name))
                del waiting[name]
        if len(waiting) == count:
            break
    return table


def _without(mapping: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key != name}


def _read(source: Any, what: str, table: Table) -> sp.Basic:
    if isinstance(source, list | tuple):
        return sources.read(source, what, table, _read)
    if not isinstance(source, str):
        return sources.read(source, what, table)
    try:
        return _from_text(source, what, table)
    except DeclarationError:
        if not _ESCAPED.search(source):
            raise
    raise DeclarationError(
        f"In {what}: Python has read a backslash as an escape. Write LaTeX in a raw string, "
        r'as in r"\frac{a}{b}".'
    )


def _from_text(text: str, what: str, table: Table) -> sp.Basic:
    if _COMMAND.search(text):
        return _from_latex(text, what, table)
    try:
        return sources.read(text, what, table)
    except DeclarationError:
        if _SCRIPT.search(text):  # LaTeX without a command, such as a x^{a-1}e^{-bx}
            with suppress(DeclarationError):
                return _from_latex(text, what, table)
        raise


def _from_latex(tex: str, what: str, table: Table) -> sp.Basic:
    from symfisher.declare.latex.reading import read_latex  # its parser takes a while to load

    return read_latex(tex, table, what)


def read_abbreviations(where: Any) -> dict[str, Any]:
    if where is not None and not isinstance(where, Mapping):
        raise DeclarationError('where= names parts, as in where={"z": "(x - mu)/sigma"}.')
    found = {}
    for key, value in (where or {}).items():
        if not (name := bare_name(sources.tree_of(getattr(key, "name", key), "where")[0])):
            raise DeclarationError(f"In where: {key} is no name.")
        found[name] = value
    for name in found:
        _expanded(Node("name", value=name), found)
    return found


def with_abbreviations(clauses: Sequence[Clause], where: Mapping[str, Any]) -> list[Clause]:
    """The clauses with each abbreviation written out."""
    for clause in clauses:
        if clause.member and names.find(clause.member, where):
            message = f"{clause.member} is an abbreviation in where=, so it cannot be declared too."
            raise clause.source.error(message, clause.start)
    return [replace(c, operands=tuple(_expanded(x, where) for x in c.operands)) for c in clauses]


def _expanded(tree: Node, where: Mapping[str, Any], within: tuple[str, ...] = ()) -> Node:
    """Each part is placed where its abbreviation stood, which is where an error can point."""
    name = names.find(bare_name(tree) or "", where)
    if name in within:
        raise DeclarationError(f"In where: {name} is defined by itself. Write one of them out.")
    for meaning in sources.readable_trees(where[name]) if name else ():
        inner = _expanded(meaning, where, (*within, str(name)))
        return Node("group", tree.start, (_placed(inner, tree.start),))
    return replace(tree, args=tuple(_expanded(arg, where, within) for arg in tree.args))


def _placed(tree: Node, start: int) -> Node:
    return replace(tree, start=start, args=tuple(_placed(arg, start) for arg in tree.args))
