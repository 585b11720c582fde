"""Points that meet some equalities, which no random draw does."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import sympy as sp
from flint import arb, arb_mat, ctx

from symfisher.algebra.domain import Domain
from symfisher.algebra.equalities import gap_of
from symfisher.algebra.matrix.calculus import Coordinate, coordinates_of
from symfisher.algebra.sets import MatrixSet
from symfisher.check.effort import Effort, Point, Unresolved, Where, key, widened
from symfisher.check.numbers.functions import real_part
from symfisher.check.numbers.lowering import field
from symfisher.check.numbers.matrices import stacked
from symfisher.check.numbers.rows import Rows, as_rows, unstacked

TOLERANCE = sp.Rational(1, 10**25)
_BITS, _MOST_STEPS, _MOST_HALVINGS, _BISECTIONS = 160, 60, 12, 16
_NEARER = 1 - 2**-20


class Surface:
    """The part of a domain where the equalities hold."""

    def __init__(self, equalities: Sequence[sp.Eq], domain: Domain, aliases: Where = ()) -> None:
        gaps = tuple(map(gap_of, equalities))
        self._gaps, self._domain = field(gaps, aliases), domain
        used = set(map(key, sp.Tuple(*gaps).free_symbols))
        self._movable = [
            s
            for s in domain.symbols
            if key(s) in used and not s.is_integer and domain.set_of(s) != MatrixSet.COUNTS
        ]

    def rows(self, symbols: Sequence[sp.Basic]) -> Rows:
        """The free coordinates of these symbols. A simplex has one fewer than its entries."""
        return Rows(
            tuple(
                Coordinate(sp.MatrixSymbol(c.symbol.name, c.symbol.rows - 1, 1))
                if self._domain.set_of(c.symbol) == MatrixSet.SIMPLEX
                else c
                for c in coordinates_of(symbols, self._domain)
            )
        )

    def slopes(self, rows: Rows, point: Point, effort: Effort) -> np.ndarray:
        """A row for each scalar equality, and a column for each free entry."""
        found = rows.slopes(self._gaps, point, rows.units(point, effort), effort)
        return np.frompyfunc(lambda x: real_part(x).mid(), 1, 1)(found)

    def nearest(self, point: Point, fixed: Collection, effort: Effort) -> Point:
        """As near as the steps of Gauss and Newton come. The balls then reach the surface."""
        rows = self.rows([s for s in self._movable if key(s) not in fixed])
        with ctx.workprec(2 * _BITS), suppress(Unresolved):
            for _ in range(_MOST_STEPS if rows.names else 0):
                if (gaps := self._values(point, effort)) @ gaps < arb(4) ** -_BITS:
                    break
                point = self._step(rows, point, gaps, effort)
        tiny = arb(2) ** -(_BITS - 16)  # what is left of a symbol that is to be 0
        values = [point[name] for name in rows.names]
        entries = (arb(0) if abs(x) < tiny else widened(x, x * tiny) for x in stacked(values))
        return point | dict(zip(rows.names, unstacked(entries, values), strict=True))

    def _values(self, point: Point, effort: Effort) -> np.ndarray:
        return np.array([real_part(x).mid() for x in self._gaps(point, effort).flat])

    def _step(self, rows: Rows, point: Point, gaps: np.ndarray, effort: Effort) -> Point:
        """A small entry moves little, so that it tends to keep its sign."""
        slopes, zeros = self.slopes(rows, point, effort), rows.zeros(point, effort)
        units = as_rows(rows.units(point, effort))
        pairs = zip(rows.names, zeros, strict=True)
        entries = [x for n, zero in pairs for x in stacked([point[n]])[: len(stacked([zero]))]]
        weighted = slopes * (abs(units @ np.array(entries)) + arb(2) ** -20)
        # A little is added to the diagonal, so that equalities which repeat others do no harm.
        normal = weighted @ slopes.T
        normal += np.diag(normal.diagonal() * arb(2) ** -60)
        pulls = arb_mat(normal.tolist()).solve(arb_mat([[gap] for gap in gaps]), nonstop=True)
        way = unstacked(np.array(pulls.entries()) @ weighted @ units, zeros)

        def tried(halvings: float) -> tuple[arb, arb, Point]:
            """The share of the squared gaps that is left, how they have turned, and the point."""
            moved = rows.moved(point, way, -(arb(2) ** -halvings))
            moved |= {name: moved[name].mid() for name in rows.names}
            left = self._values(moved, effort)
            return (left @ left) / (gaps @ gaps), left @ gaps, moved

        for halvings in range(_MOST_HALVINGS):
            share, turn, moved = tried(halvings)
            if share < _NEARER:
                break
        # The steps creep towards a surface that is far off, or they overshoot it by much.
        for doublings in range(1, _MOST_HALVINGS if not halvings and share > 2**-6 else 0):
            left, _, found = tried(-doublings)
            if not left < share:
                break
            share, moved = left, found
        beyond, before = float(halvings), 2.0 * _BITS
        for _ in range(0 if share < _NEARER or turn > 0 else _BISECTIONS):
            left, turn, found = tried(middle := (beyond + before) / 2)
            beyond, before = (beyond, middle) if turn > 0 else (middle, before)
            share, moved = (left, found) if left < share or share.is_nan() else (share, moved)
        if not share < _NEARER:
            raise Unresolved("no step comes nearer")
        return moved
