"""An expression of a declaration: in plain text or in LaTeX, and with its abbreviations."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, takewhile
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
from symfisher.declare.functions import takes_one_argument
from symfisher.declare.latex.domains import plain_domain
from symfisher.declare.syntax.clauses import Clause, bare_name
from symfisher.declare.syntax.parser import Node
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError

_COMMAND = re.compile(r"[\\$]")
_WORD = re.compile(r"[^\W\d]\w*")
_CALL = re.compile(rf"({_WORD.pattern})(?:\\left)?\(")
_MOST_ABBREVIATIONS, _MOST_NAMES = 60, 2000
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
    for text in (source, *where.values()):
        _refuse_calls(text, what, where)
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


def is_latex(source: Any) -> bool:
    return isinstance(source, str) and bool(_COMMAND.search(source))


def _from_latex(tex: str, what: str, table: Table) -> sp.Basic:
    from symfisher.declare.latex.reading import read_latex  # its parser takes a while to load

    return read_latex(tex, table, what)


def read_abbreviations(where: Any) -> dict[str, Any]:
    if where is not None and not isinstance(where, Mapping):
        raise DeclarationError('where= names parts, as in where={"z": "(x - mu)/sigma"}.')
    if len(where or ()) > _MOST_ABBREVIATIONS:
        raise DeclarationError(f"where= takes at most {_MOST_ABBREVIATIONS} abbreviations.")
    found: dict[str, Any] = {}
    for key, value in (where or {}).items():
        text = plain_domain(key) if isinstance(key, str) else getattr(key, "name", key)
        if not (name := bare_name(sources.tree_of(text, "where")[0])):
            raise DeclarationError(
                f"In where: {key} is no name. An abbreviation takes no argument, so write it in "
                'the model\'s own symbols, as in {"G": "1 - exp(-x)"}.'
            )
        if names.find(name, found):
            raise DeclarationError(f"In where: {name} is defined twice. Keep one of them.")
        found[name] = value
    _require_finite(found)
    return found


def _mentions(source: Any) -> list[str]:
    """Each name in a source, as often as it is there."""
    if is_latex(source):
        return _WORD.findall(source)
    nodes = (node for tree in sources.readable_trees(source) for node in tree.walk())
    return [name for node in nodes if (name := bare_name(node))]


def _require_finite(where: Mapping[str, Any]) -> None:
    """Written out, an abbreviation must end, and soon."""
    uses = {key: [names.find(name, where) for name in _mentions(x)] for key, x in where.items()}
    sizes: dict[str | None, int] = {None: 1}
    while waiting := [name for name in uses if name not in sizes]:
        if not (ready := [name for name in waiting if set(uses[name]) <= set(sizes)]):
            raise DeclarationError(
                f"In where: {waiting[-1]} rests on a name that is defined by itself. "
                "Write one of them out."
            )
        for name in ready:
            sizes[name] = sum(sizes[used] for used in uses[name])
            if sizes[name] > _MOST_NAMES:
                raise DeclarationError(
                    f"In where: in full, {name} has over {_MOST_NAMES} symbols. Shorten it."
                )


def _refuse_calls(text: Any, what: str, where: Mapping[str, Any]) -> None:
    """With G for 1 - exp(-x), G(x) and G(2*x) would be read as products."""
    for call in _CALL.finditer(text) if where and isinstance(text, str) else ():
        name = names.find(call[1], where)
        if name is None or (takes_one_argument(call[1]) and not _COMMAND.search(text)):
            continue
        depths = accumulate((char == "(") - (char == ")") for char in text[call.end() - 1 :])
        inside = text[call.end() :][: len(list(takewhile(bool, depths))) - 1]
        inside = inside.removesuffix(r"\right")
        if set(_WORD.findall(inside)) & _reached(name, where) - {name}:
            raise DeclarationError(
                f"In {what}: {name} is an abbreviation and takes no argument, so {name}({inside}) "
                f"is ambiguous. Write {name} alone, or {name}*({inside}) for the product."
            )


def _reached(name: str, where: Mapping[str, Any]) -> set[str]:
    """The names that an abbreviation rests on, itself among them."""
    found, new = set[str](), {name}
    while new:
        found |= new
        keys = filter(None, (names.find(one, where) for one in new))
        new = {used for key in keys for used in _mentions(where[key])} - found
    return found


def with_abbreviations(clauses: Sequence[Clause], where: Mapping[str, Any]) -> list[Clause]:
    """The clauses with each abbreviation written out. One may limit a symbol, not declare it."""
    plain = {name for clause in clauses for name in clause.names if not names.find(name, where)}
    for clause in clauses:
        used = [key for name in clause.names if (key := names.find(name, where))]
        if in_latex := [key for key in used if is_latex(where[key])]:
            message = f"a domain takes {in_latex[0]} only if where= has it as plain text."
            raise clause.source.error(message, clause.start)
        reached = {name for key in used for name in _reached(key, where)}
        symbols = {name for name in reached if not names.find(name, [*where, *names.CONSTANTS])}
        limits = symbols if clause.role == "over" else symbols & plain
        is_alone = used and len(used) == len(clause.names)
        if names.find(clause.member or "", where) or (is_alone and not limits):
            message = f"{used[0]} is an abbreviation in where=, so it cannot be declared too."
            raise clause.source.error(message, clause.start)
    return [replace(c, operands=tuple(_expanded(x, where) for x in c.operands)) for c in clauses]


def _expanded(tree: Node, where: Mapping[str, Any]) -> Node:
    """Each part is placed where its abbreviation stood, which is where an error can point."""
    name = names.find(bare_name(tree) or "", where)
    for meaning in sources.readable_trees(where[name]) if name else ():
        return Node("group", tree.start, (_placed(_expanded(meaning, where), tree.start),))
    return replace(tree, args=tuple(_expanded(arg, where) for arg in tree.args))


def _placed(tree: Node, start: int) -> Node:
    return replace(tree, start=start, args=tuple(_placed(arg, start) for arg in tree.args))
