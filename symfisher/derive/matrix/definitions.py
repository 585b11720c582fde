"""Kinds of auxiliary symbols, and the names that they get."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.names import unused_name
from symfisher.algebra.sets import MatrixSet
from symfisher.result import Alias, Definition, Root


@dataclass(frozen=True)
class DefiniteAlias(Alias):
    """A name for a matrix that is positive definite wherever the result holds."""


@dataclass(frozen=True)
class Abbreviation(Alias):
    """A name that only keeps a formula short on the page."""


def auxiliary_domain(where: Sequence[Definition]) -> Domain:
    """What is known of the symbols that are defined."""
    domain = Domain()
    for definition in where:
        if isinstance(definition, DefiniteAlias):
            domain += Domain(
                matrices=(MatrixVariable(definition.symbol, MatrixSet.POSITIVE_DEFINITE),)
            )
        elif isinstance(definition, Alias) and _is_symmetric_array(definition.expr):
            domain += Domain(matrices=(MatrixVariable(definition.symbol, MatrixSet.SYMMETRIC),))
        elif isinstance(definition, Root) and definition.gradients:
            domain += definition.unknowns
    return domain


def _is_symmetric_array(expr: sp.Basic) -> bool:
    return isinstance(expr, Data) and np.array_equal(expr.values, expr.values.T)


def defined_symbols(where: Sequence[Definition]) -> list[sp.Basic]:
    return [symbol for definition in where for symbol in definition.meanings]


def needed(where: Sequence[Definition], *exprs: sp.Basic) -> tuple[Definition, ...]:
    """The definitions on which the expressions rest."""
    kept: list[Definition] = []
    for definition in reversed(where):
        users = sp.Tuple(*exprs, *(part for other in kept for part in other.meanings.values()))
        if users.has(*definition.meanings):
            kept.insert(0, definition)
    return tuple(kept)


def names(choices: str, taken: Iterable[sp.Basic]) -> Iterator[str]:
    """The unused ones of some names, and then endless variants of the first."""
    used = list(taken)
    for name in choices.split():
        if unused_name(name, used) == name:
            used.append(sp.Symbol(name))
            yield name
    while True:
        used.append(sp.Symbol(name := unused_name(choices.split()[0], used)))
        yield name
