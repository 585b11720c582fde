"""Checks of totals over an index, on short random sequences.

A point holds entry k of the sequence z under the key ("z", k).
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
import sympy as sp
from flint import arb, ctx

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.probe import value_at
from symfisher.algebra.scalar.sequences import (
    bare_names,
    size_of,
    summand_of,
    totals_in,
    with_shared_parts,
)
from symfisher.check.declarations.validity import PRECISION, require_sign
from symfisher.check.effort import Divergent, Effort, Point, Unresolved, key, widened
from symfisher.check.integrate.means import Density
from symfisher.check.numbers.derivatives import Field
from symfisher.check.numbers.lowering import field
from symfisher.check.points.domain import Draw, Sampler
from symfisher.check.points.far import FarPoints
from symfisher.check.reference import Reference
from symfisher.check.references.combinators import Value, value_of
from symfisher.declare.records import Law
from symfisher.result import Result

_SPARE_OBSERVATIONS, _MANY_SEQUENCES = 4, 6
_COST_OF_A_DRAW = 60
_LATE_SIZES = (40, 1000, 10**6)


def require_late_densities(law: Law, index: Variable, conditions: Sequence[sp.Basic]) -> None:
    """Refuse a density that turns negative in a long design, where the conditions hold."""
    ends = sp.Tuple(index.lower, index.upper)
    if law.declared_by == "loglik" or not ends.free_symbols:
        return
    for size, end in product(_LATE_SIZES, (end for end in ends if end.free_symbols)):
        at = {s: sp.Integer(size) for s in ends.free_symbols}
        at[index.symbol] = end.xreplace(at)
        rough = {symbol: sp.Float(value) for symbol, value in at.items()}
        if any(value_at(c.gts - c.lts, rough) < 0 for c in conditions if c.rel_op != "!="):
            continue
        variables = (
            Variable(v.symbol, at[v.symbol], at[v.symbol], True, True, True)
            if v.symbol in at
            else v
            for v in law.domain.variables
        )
        stated = (*law.domain.conditions, *conditions)
        late = replace(law, domain=Domain(tuple(variables), stated))
        with ctx.workprec(PRECISION), suppress(Unresolved):
            require_sign(Density(late), FarPoints(Sampler(late.domain), ()))


def _places(index: Variable) -> Callable[[Point, Effort], range]:
    ends = field([index.lower, index.upper + 1])

    def places(point: Point, effort: Effort) -> range:
        found = range(*(round(float(end)) for end in ends(point, effort).flat))
        effort.budget.spend(len(found))
        return found

    return places


@dataclass(frozen=True)
class CheckedFormula(Value):
    """A formula for one observation that has passed the quick check by the route `against`."""

    against: str

    @property
    def route(self) -> str:
        return f"the formula for one observation (which agrees with {self.against})"


@dataclass(frozen=True)
class Total(Reference):
    """The sum over the index of the reference for one observation."""

    one: Reference
    index: Variable
    sequences: tuple[sp.Symbol, ...]

    @property
    def route(self) -> str:
        return f"{self.one.route}, added over {self.index.symbol}"

    def sources(self) -> tuple[sp.Basic, ...] | None:
        return self.one.sources()

    def field(self) -> Field:
        one, places = self.one.field(), _places(self.index)
        position, names = key(self.index.symbol), list(map(key, self.sequences))

        def observations(point: Point, effort: Effort) -> Iterator[Point]:
            for k in places(point, effort):
                yield point | {position: arb(k)} | {name: point[name, k] for name in names}

        def term(point: Point, effort: Effort) -> np.ndarray:
            try:
                return one(point, effort)
            except Divergent:
                raise
            except Unresolved as error:
                with suppress(Unresolved):
                    return _limit(one, position, point, effort)
                raise error from None

        return lambda point, effort: np.sum(
            [term(at, effort) for at in observations(point, effort)], 0
        )


def _limit(one: Field, name: Hashable, point: Point, effort: Effort) -> np.ndarray:
    """For a declaration that is 0/0 at a point: the value beside it, as far as that has settled."""
    lost = effort.bits + 24
    with ctx.workprec(ctx.prec + 2 * lost):
        finer = replace(effort, precision=ctx.prec)
        near, nearer = (
            one(point | {name: point[name] + arb(2) ** -k}, finer) for k in (lost - 16, lost)
        )
        return np.frompyfunc(widened, 2, 1)(nearer, 16 * (near - nearer))


@lru_cache(maxsize=2)
def plainly(result: Result) -> tuple[Result, Callable[[Point, Effort], Point]]:
    """The result in scalar symbols, and the values of those that stand for its sums."""
    if (index := result.index) is None:
        return result, lambda point, effort: {}
    names, result = bare_names(result.domain), replace(result, steps=())
    sums = {
        total: sp.Symbol(f"sum {k}") for k, total in enumerate(totals_in(result.written, index))
    }
    result = result.renamed(names | sums)
    if not sums:
        return result, lambda point, effort: {}
    summands = sp.Tuple(*map(summand_of, sums))
    summands = summands.xreplace(with_shared_parts(names, summands))
    totals = Total(value_of(tuple(summands)), index, tuple(names.values())).field()
    return result, lambda point, effort: dict(
        zip(map(key, sums.values()), totals(point, effort).flat, strict=True)
    )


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


class DesignSampler(Sampler):
    """Draws the scalars of a result, a few observations more than it needs, and its sequences."""

    def __init__(
        self, result: Result, index: Variable, conditions: Sequence[sp.Basic], is_short: bool = True
    ) -> None:
        self._arguments = result, index, conditions
        names = bare_names(result.domain)
        domain = Result(sp.S.Zero, result.domain).renamed(names).domain
        domain = with_small_covariates(domain, names.values()) if is_short else domain
        self._index, self._sequences = index, [key(symbol) for symbol in names.values()]
        # Sequences of integers often repeat a value, which makes a short design singular.
        self._integers = sum(symbol.is_integer is True for symbol in names.values())
        variables = [
            _shortened(v, size_of(index), 2 * self._integers) if is_short else v
            for v in domain.variables
        ]
        if index.symbol not in domain.symbols:
            ends = sp.Tuple(index.lower, index.upper)
            after = [place + 1 for place, v in enumerate(variables) if ends.has(v.symbol)]
            variables.insert(max(after, default=0), index)
        super().__init__(replace(domain, variables=tuple(variables)), conditions)
        self._places = _places(index)

    def of_any_length(self) -> DesignSampler:
        return DesignSampler(*self._arguments, is_short=False)

    def draw(self, draw: Draw, effort: Effort, known: Point | None = None) -> Point:
        point, position = super().draw(draw, effort, known), key(self._index.symbol)
        places = self._places(point, effort)
        if not places:
            raise Unresolved("the index has no values")
        effort.budget.spend(_COST_OF_A_DRAW * len(places))
        fixed = {name: value for name, value in point.items() if name not in self._sequences}
        for step, k in enumerate(places):
            at = fixed | {position: arb(k)}
            if self._sequences:
                # Only the low slot gives an indicator both of its values.
                slot = 1 if self._integers and step % 3 else (draw.slot + step) % 8
                own = Draw(slot, 1000 * (8 * draw.attempt + draw.slot + 1) + step, draw.spread)
                at = super().draw(own, effort, at)
            elif not self.admits(at, effort):
                raise Unresolved("no point was found that meets the conditions")
            point |= {(name, k): at[name] for name in self._sequences}
        chosen = round(float(point[position]))
        return point | {name: point[name, chosen] for name in self._sequences}


def _shortened(variable: Variable, size: sp.Expr, extra: int) -> Variable:
    if not (size.has(variable.symbol) and variable.lower.is_Integer and variable.upper == sp.oo):
        return variable
    lower = variable.lower + extra
    return replace(variable, lower=lower, upper=lower + _SPARE_OBSERVATIONS, upper_closed=True)
