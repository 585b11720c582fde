"""A formula arranged so that doubles can compute it as it stands."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symfisher.evaluate.accuracy.ranges import Interval
from symfisher.result import Alias


@dataclass(frozen=True)
class ShortForm:
    """The distinct entries of a result, in the named parts of `where`.

    The entries may hold a `Piecewise`, a `Polynomial`, and calls of the routines in doubles. The
    result is nan where an input or a named part is outside its `limits`, since a product could
    overflow there. If the form `has_poles`, an infinite entry is nan too. `notes` are sentences
    for the header.
    `functions` holds the portable source of the integrands and the like that the form refers to.
    """

    exprs: Sequence[sp.Expr]
    where: Sequence[Alias] = ()
    limits: Mapping[sp.Basic, Interval] = field(default_factory=dict)
    has_poles: bool = False
    notes: Sequence[str] = ()
    functions: Mapping[str, str] = field(default_factory=dict)
