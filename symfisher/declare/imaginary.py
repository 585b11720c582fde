"""Expressions in the imaginary unit, read as their real and imaginary parts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symfisher.declare import names, operations
from symfisher.declare.complex_numbers import PartOf, complex_names, pair_of, parts_of
from symfisher.declare.scope import Scope
from symfisher.declare.syntax.tokens import UserInput


def read_complex(scope: Scope, source: Any, what: str) -> list[sp.Basic]:
    """Read the two parts of a scalar, or a matrix whole. An undeclared I is the unit."""
    value = scope.read(source, what, observations=False, imaginary=True)
    with UserInput(what).reporting():
        if operations.is_matrix(value):
            parts_of(value)  # so that a matrix without parts is refused here, by its argument
            return [value]
        return list(parts_of(operations.scalar(value)))


def names_of_parts(scope: Scope, name: Any) -> list[Any]:
    """The two parts of a complex symbol, and any other name as it is."""
    stems = complex_names([symbol.name for symbol in scope.symbols])
    stem = names.find(str(getattr(name, "name", name)).strip(), stems)
    return list(pair_of(stem)) if stem else [name]


def by_parts(scope: Scope, values: Mapping[Any, Any]) -> dict[Any, Any]:
    """The mapping with an entry for each part of a complex symbol, for `Scope.read`."""
    found: dict[Any, Any] = {}
    for key, value in values.items():
        own = names_of_parts(scope, key)
        found |= {name: PartOf(value, k) if own[1:] else value for k, name in enumerate(own)}
    return found
