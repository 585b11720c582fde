"""A formula in matrices or sequences at one point, as operations on whole arrays."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import sympy as sp

from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.scalar.sequences import size_of
from symfisher.derive.matrix.definitions import auxiliary_domain
from symfisher.errors import NotPortableError
from symfisher.evaluate.domain import from_zero
from symfisher.evaluate.matrices.arrays.vectorising import Vectorising, as_symbol
from symfisher.evaluate.matrices.structure import Facts
from symfisher.result import Alias, Result

__all__ = ["as_symbol", "vectorised"]


def vectorised(
    result: Result,
    conditions: Sequence[sp.Basic],
    sizes: Mapping[sp.Basic, int],
    most_rows: float = math.inf,
) -> tuple[list[sp.Basic], list[Alias]]:
    """Gives the value and then the conditions, with the named parts that they use.

    `sizes` has typical values. No square with over `most_rows` rows is formed.
    """
    (expr,), where = from_zero([result.expr], result), from_zero(result.where, result)
    aliases = {d.symbol: d.expr for d in where if isinstance(d, Alias)}
    if len(aliases) < len(where):
        raise NotPortableError("it holds the root of an equation among its arrays")
    definite = {c.args[0] for c in conditions if isinstance(c, PositiveDefinite)}
    facts = Facts(Words(result.domain + auxiliary_domain(where)), definite, sizes)
    write = Vectorising(facts, aliases, result.index and size_of(result.index), most_rows)
    return list(map(write, (expr, *conditions))), [Alias(*x) for x in write.named.items()]
