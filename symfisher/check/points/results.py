"""Seeded points at which a result holds, with its sizes, its sequences and its roots."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import sympy as sp
from flint import arb

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.bindings import SizeSymbol
from symfisher.algebra.scalar.implicit import Antiderivative
from symfisher.algebra.scalar.sequences import bare_names, size_of
from symfisher.algebra.scalar.supremum import Supremum
from symfisher.check.effort import (
    Budget,
    Effort,
    Point,
    Unresolved,
    Where,
    key,
    tentative,
)
from symfisher.check.numbers.results import (
    IndexTotal,
    aliases_in,
    potential_of,
    resting_on,
    values_of,
    values_of_index,
    without_sequences,
)
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.result import Result, Root

T = TypeVar("T")

_SPARE_OBSERVATIONS, _MANY_SEQUENCES = 4, 6
_COST_OF_A_DRAW = 60


class ResultSampler(DomainSampler):
    """Draws the symbols of a result. The `sources` of its reference show more sizes of matrices.

    A design has a few observations more than it needs, unless it is of `any_length`.
    """

    def __init__(
        self, result: Result, sources: Sequence[sp.Basic] = (), any_length: bool = False
    ) -> None:
        plain, self._with_sums = without_sequences(result)
        domain, where, self._index = plain.domain, plain.where, result.index
        roots = [d for d in where if isinstance(d, Root)]
        sequences = list(bare_names(result.domain).values())
        self._sequences = [key(symbol) for symbol in sequences]
        self._has_counts = any(symbol.is_integer for symbol in sequences)
        if result.index:
            domain = _with_index(domain, result.index, sequences, any_length)

        written = sp.Tuple(*plain.written, *plain.conditions, *domain.symbols, *sources)
        large = sorted(written.atoms(SizeSymbol), key=lambda s: (s.value, type(s).__name__))
        domain = domain.extended(
            *(Variable(s, sp.S.One, lower_closed=True, integer=True) for s in large)
        )
        params = {param.name for param in result.about.params}
        own = _sizes_in(sp.Tuple(*(m.symbol for m in domain.matrices if m.symbol.name in params)))
        totals = sp.Tuple(*(m.total for m in domain.matrices if m.total)).free_symbols
        sizes = {size: size not in own for size in (*_sizes_in(written), *totals, *large)}

        # A condition on a root or on a sum over the index is tested once the point is complete.
        unknowns = (symbol for root in roots for symbol in root.unknowns.symbols)
        is_late = resting_on(map(key, {*unknowns, *written.atoms(IndexTotal)}), where)
        late, early = sp.sift(plain.conditions, is_late, binary=True)
        late += filter(is_late, domain.constraints)
        domain = replace(domain, constraints=tuple(c for c in domain.constraints if c not in late))
        super().__init__(domain, early, aliases_in(where), sizes)
        self.has_matrices |= written.has(sp.MatrixSymbol)
        self.has_loops = written.has(sp.Integral) or any(
            sp.Tuple(*total.limits).has(sp.oo) for total in written.atoms(sp.Sum)
        )
        self._late = values_of(tuple(late), Where(where))
        self._means = [
            (list(map(key, root.targets)), potential_of(root, where), self._inside(root, late))
            for root in roots
            if all(target in domain.symbols for target in root.targets)
            and not isinstance(root.potential, Antiderivative | Supremum)
        ]

    def _inside(self, root: Root, late: Sequence[sp.Basic]) -> DomainSampler:
        domain = root.unknowns
        names = {*self.names, *map(key, domain.symbols)}
        return DomainSampler(domain, [c for c in late if {*map(key, c.free_symbols)} <= names])

    def holds_at(self, point: Point, effort: Effort) -> bool:
        """Whether a complete point meets all the conditions."""
        return self.admits(point, effort) and self._meets_late(point, effort)

    def _meets_late(self, point: Point, effort: Effort) -> bool:
        return all(holds == 1 for holds in self._late(self._with_sums(point, effort), effort))

    def draw(self, draw: Draw, effort: Effort, known: Point | None = None) -> Point:
        point = super().draw(draw, effort, known)
        if self._index:
            point = self._with_sequences(self._index, point, draw, effort)
        if not self._meets_late(point, effort):
            raise Unresolved("no point was found that meets the conditions")
        return point

    def _improved(self, point: Point, fixed: Collection, draw: Draw, effort: Effort) -> Point:
        """Few means have a root, so those that are symbols are found from a random root."""
        point = super()._improved(point, fixed, draw, effort)
        for means, potential, inside in self._means:
            if not any(name in fixed for name in means):
                known = {name: x for name, x in point.items() if name not in potential.rows.names}
                point = inside.draw(draw, effort, known)  # Newton's method will start there
                slopes = potential.gradient(point, effort)
                point |= {name: x.mid() for name, x in zip(means, slopes, strict=True)}
        return point

    def _with_sequences(self, index: Variable, point: Point, draw: Draw, effort: Effort) -> Point:
        position, places = key(index.symbol), values_of_index(index, point, effort)
        if not places:
            raise Unresolved("the index has no values")
        effort.budget.spend(_COST_OF_A_DRAW * len(places))
        fixed = {name: value for name, value in point.items() if name not in self._sequences}
        for step, k in enumerate(places):
            at = fixed | {position: arb(k)}
            if self._sequences:
                # Only the low slot gives an indicator both of its values.
                slot = 1 if self._has_counts and step % 3 else (draw.slot + step) % 8
                own = Draw(slot, 1000 * (8 * draw.attempt + draw.slot + 1) + step, draw.spread)
                at = super().draw(own, effort, at)
            elif not self.admits(at, effort):
                raise Unresolved("no point was found that meets the conditions")
            point |= {(name, k): at[name] for name in self._sequences}
        chosen = round(float(point[position]))
        return point | {name: point[name, chosen] for name in self._sequences}

    def measure(
        self,
        function: Callable[[Point, Effort], T],
        draws: Iterable[Draw],
        attempts: int,
        work: float = 2e6,
        bits: int = 128,
    ) -> Iterator[T]:
        """A measurement to many digits for each draw, at the first point that allows one."""
        for draw in draws:
            found = []
            with tentative(Effort(bits, 3 * bits, False, Budget(work))) as effort:
                for attempt in range(attempts):
                    with suppress(Unresolved):
                        found.append(function(self.draw(draw.again(attempt), effort), effort))
                        break
            yield from found


def _sizes_in(expr: sp.Basic) -> set[sp.Basic]:
    return sp.Tuple(*(n for matrix in expr.atoms(sp.MatrixExpr) for n in matrix.shape)).free_symbols


def with_small_covariates(domain: Domain, sequences: Collection[sp.Basic]) -> Domain:
    """Many covariates of ordinary size would make a predictor whose exponential is out of reach."""
    if len(sequences) < _MANY_SEQUENCES:
        return domain
    reach = sp.Rational(2, len(sequences))

    def small(v: Variable) -> Variable:
        is_free = v.symbol in sequences and v.lower in (0, -sp.oo) and v.upper == sp.oo
        return (
            replace(v, lower=max(v.lower, -reach), upper=reach) if is_free and not v.integer else v
        )

    return replace(domain, variables=tuple(map(small, domain.variables)))


def _with_index(
    domain: Domain, index: Variable, sequences: Sequence[sp.Basic], any_length: bool
) -> Domain:
    # Sequences of integers often repeat a value, which makes a short design singular.
    extra = 2 * sum(symbol.is_integer is True for symbol in sequences)

    def short(v: Variable) -> Variable:
        if not (size_of(index).has(v.symbol) and v.lower.is_Integer and v.upper == sp.oo):
            return v
        lower = v.lower + extra
        return replace(v, lower=lower, upper=lower + _SPARE_OBSERVATIONS, upper_closed=True)

    variables = list(domain.variables)
    if not any_length:
        variables = list(map(short, with_small_covariates(domain, sequences).variables))
    if index.symbol not in domain.symbols:
        ends = sp.Tuple(index.lower, index.upper)
        after = [place + 1 for place, v in enumerate(variables) if ends.has(v.symbol)]
        variables.insert(max(after, default=0), index)
    return replace(domain, variables=tuple(variables))
