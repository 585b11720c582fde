"""Statistics checked on small samples, whose likelihood is maximised numerically."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from flint import arb

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.nodes import scalar_multiple, total
from symfisher.algebra.records import replace_symbols
from symfisher.check.effort import Effort, Point, Unresolved, key
from symfisher.check.numbers.lowering import field
from symfisher.check.numbers.newton import Potential
from symfisher.check.points.sampler import DomainSampler, Draw
from symfisher.check.reference import Reference
from symfisher.check.references.estimators.convolution import Discretised
from symfisher.declare.records import Law
from symfisher.declare.statistics import means_in

_MOST_SAMPLES = 6


@dataclass(frozen=True)
class SmallSample:
    """A few observations, each with symbols of its own."""

    support: Domain
    size: int = 9

    @cached_property
    def copies(self) -> list[dict[sp.Basic, sp.Basic]]:
        def copy(x: sp.Basic, name: str) -> sp.Basic:
            return sp.MatrixSymbol(name, *x.shape) if x.is_Matrix else sp.Symbol(name, real=True)

        observed = self.support.symbols
        return [{x: copy(x, f"{x.name}[{i}]") for x in observed} for i in range(self.size)]

    @property
    def domain(self) -> Domain:
        support = replace(self.support, constraints=())
        return sum((replace_symbols(support, copy) for copy in self.copies), Domain())

    def written_out(self, statistic: sp.Basic) -> sp.Basic:
        """The statistic with each mean as a sum over these observations."""

        sums: dict[sp.Basic, sp.Basic] = {}
        for call in means_in(statistic):
            terms = [call.args[0].xreplace(sums | copy) for copy in self.copies]
            whole = total(*terms) if call.is_Matrix else sp.Add(*terms)
            sums[call] = scalar_multiple(sp.Rational(1, self.size), whole)
        return replace_symbols(statistic, sums)


@dataclass(frozen=True)
class AtMaximum(Reference):
    """The value of `expr` where the parameters maximise the likelihood of the sample."""

    law: Law
    sample: SmallSample
    expr: sp.Basic
    has_rivals: bool  # so that the climb must start from several places
    route = "numerical maximisation of the likelihood of a small sample"

    def value(self, point: Point, effort: Effort) -> np.ndarray:
        return field(self.expr)(point, effort)

    def seed(self, draw: Draw, effort: Effort) -> Point:
        potential = _minus_log_likelihood(self.law, self.sample)
        sampler = DomainSampler(self.law.domain)
        names, finer = potential.rows.names, effort.finer(24)
        for attempt in range(_MOST_SAMPLES):
            again = replace(draw, attempt=draw.attempt + 7 * attempt)
            point = sampler.draw(again, effort)
            data = _data(self.law, self.sample, point, again, effort)
            known = {name: value for name, value in point.items() if name not in names}
            others = [sampler.draw(Draw(slot), effort, known) for slot in (0, 1) if self.has_rivals]
            tops = []
            for start in (point, *others):
                with suppress(Unresolved):
                    top = potential.root([arb(0)] * len(names), start | data, finer)
                    tops.append(start | data | {name: x.mid() for name, x in top.items()})
            if tops:
                return min(tops, key=lambda top: potential.value(top, effort)[0].mid())
        raise Unresolved("no sample had a maximum inside the domain")


@lru_cache(maxsize=4)
def _minus_log_likelihood(law: Law, sample: SmallSample) -> Potential:
    logarithms = (sp.log(law.density.xreplace(copy), evaluate=False) for copy in sample.copies)
    function = sp.Mul(-1, sp.Add(*logarithms, evaluate=False), evaluate=False)
    moving = (c for c in sample.domain.conditions if c.has(*law.params))
    return Potential(function, law.params, law.domain + Domain(constraints=tuple(moving)))


def _data(law: Law, sample: SmallSample, point: Point, draw: Draw, effort: Effort) -> Point:
    """Near the quantiles of the law if it has any, since such data tend to have a maximum."""
    size = sample.size
    if law.has_density and len(law.support.symbols) == 1:
        (x,) = law.support.symbols
        places, weights = Discretised(law, x).atoms(point, effort)
        jitter = np.random.default_rng([draw.slot, draw.attempt]).uniform(0.1, 0.9, size)
        picks = np.searchsorted(weights.cumsum(), (np.arange(size) + jitter) / size)
        drawn = [{key(x): arb(place)} for place in places[picks]]
    else:
        support, first = DomainSampler(law.support), 31 * draw.attempt + 97 * draw.slot
        drawn = [
            support.draw(Draw(i * draw.attempt % 3, first + i), effort, point) for i in range(size)
        ]
    pairs = zip(sample.copies, drawn, strict=True)
    return {key(own): one[key(x)] for copy, one in pairs for x, own in copy.items()}
