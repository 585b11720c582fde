"""Equalities between the parameters, as users write them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import sympy as sp

from symfisher.algebra.matrix.bindings import Bindings
from symfisher.algebra.matrix.nodes import product
from symfisher.check.declarations.constraints import require_independent
from symfisher.declare import Scope
from symfisher.errors import DeclarationError
from symfisher.model.reading.arguments import Input, listed
from symfisher.present import text_of
from symfisher.result import Result

_ITEMS, _SIDES = re.compile(r"(?<!\\),|\band\b"), re.compile(r"==?")
_INEQUALITY = re.compile(r"[<>≤≥≠]|!=|\\[lgn]eq?\b")


def sides_of(constraints: Input) -> list[tuple[Input, Input]]:
    """The two sides of each equality, still as they were typed."""
    found: list[tuple[Input, Input]] = []
    for source in listed(constraints):
        for item in _split(source.strip(" $"), _ITEMS) if isinstance(source, str) else [source]:
            sides = list(_split(item, _SIDES)) if isinstance(item, str) else []
            sides = item.args if isinstance(item, sp.Eq) else sides
            if isinstance(item, sp.Rel | str) and _INEQUALITY.search(str(item)):
                raise DeclarationError(
                    f"constraints= takes equalities, and {item} is an inequality. That does not "
                    "change the bound inside the set, so put it in params=."
                )
            if len(sides) < 2 or "" in sides:
                raise DeclarationError(
                    f'constraints= takes equalities, as in "a + b = 0", and {item!r} is none.'
                )
            found += pairwise(sides)
    if not found:
        raise DeclarationError('constraints= is empty. Leave it out, or write one as "a + b = 0".')
    return found


def _split(text: str, sign: re.Pattern[str]) -> Iterator[str]:
    """At the signs that stand outside all brackets."""
    depths, start = list(accumulate((c in "([{") - (c in ")]}") for c in text)), 0
    for match in (match for match in sign.finditer(text) if not depths[match.start()]):
        yield text[start : match.start()].strip()
        start = match.end()
    yield text[start:].strip()


def constrained(scope: Scope, sides: Sequence[tuple[Input, Input]]) -> tuple[sp.Eq, ...]:
    """Each is between scalars, or between vectors that are not written out."""
    found = []
    for typed in sides:
        left, right = (scope.read(side, "constraints", observations=False) for side in typed)
        for pair in _by_entries(left, right):
            equality = sp.Eq(*pair, evaluate=False)
            if not equality.has(*scope.params):
                raise DeclarationError(
                    f"The constraint {pair[0]} = {pair[1]} is empty, as it is free of the "
                    f"parameters {', '.join(map(str, scope.params))}. Give a known symbol its "
                    "value with fix()."
                )
            if equality.has(*scope.sequences, *[scope.index.symbol] if scope.index else []):
                raise DeclarationError(
                    f"The constraint {pair[0]} = {pair[1]} changes with the index. Write it in "
                    "the parameters and in symbols that have one value."
                )
            found.append(equality)
    shown = " and ".join(f"{text_of(x.lhs)} = {text_of(x.rhs)}" for x in found)
    domain = scope.domain.without(scope.sequences)
    blank, params = Result(sp.S.Zero, domain, tuple(found)), scope.params
    require_independent(*Bindings().allow_for(*found, *params).to_symbols((blank, params)), shown)
    return tuple(found)


def _by_entries(left: sp.Basic, right: sp.Basic) -> list[tuple[sp.Basic, sp.Basic]]:
    """A scalar stands for each entry of a vector."""
    shapes = {side.shape for side in (left, right) if side.is_Matrix}
    is_value = isinstance(left, sp.Expr) and isinstance(right, sp.Expr)
    if not is_value or len(shapes) > 1 or any(columns != 1 for _, columns in shapes):
        raise DeclarationError(
            f"The sides of a constraint are scalars, or columns of one length. {left} and "
            f"{right} are not."
        )
    if not shapes:
        return [(left, right)]
    [(rows, _)] = shapes
    if rows == 1 or any(isinstance(side, sp.MatrixBase) for side in (left, right)):
        entries = ([x[k, 0] if x.is_Matrix else x for k in range(rows)] for x in (left, right))
        return list(zip(*entries, strict=True))
    left, right = (x if x.is_Matrix else product(x, sp.OneMatrix(rows, 1)) for x in (left, right))
    return [(left, right)]
