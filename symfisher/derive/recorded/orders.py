"""The information in some order statistics of a sample.

The record is a Markov chain, so its steps add their information. A step to the next failure adds
the mean product of the slopes of the log-hazard. One that passes over failures has a longer score.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial

import sympy as sp
from flint import fmpz_poly

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import is_undefined, substitute
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.held_sums import HeldSum
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.sums import closed_sum
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare import Law
from symfisher.declare.plans import Plan
from symfisher.derive.likelihood import is_open
from symfisher.derive.recorded.lifetimes import Lifetime
from symfisher.derive.recorded.standard import Standard
from symfisher.derive.recorded.ties import binomial_chance, tie_weight
from symfisher.expect import expectations
from symfisher.expect.values import Factors
from symfisher.result import Result, step

MOST_WRITTEN = 6  # terms of a sum over ranks
MOST_HELD = 300  # terms of an alternating sum of numbers
_MOST_ITEMS = 40  # of a plan, or values of a count, that get a term each
_LONGEST_NUMBER, _LONGEST_TIDIED = 40, 400
_LEAST_OF = sp.Dummy("m", positive=True)
_BELOW, _ABOVE = sp.Dummy("below", positive=True), sp.Dummy("above", positive=True)

Entries = list[sp.Expr | None]


def information(life: Lifetime, plan: Plan) -> Result:
    """Return the information in the whole record, wherever that of one item is finite."""
    work, domain = _Orders(life, plan), life.law.domain
    found = {f"step from rank {a} to rank {b}": work.over_gap(a, b) for a, b in plan.gaps}
    for first, last in plan.runs:
        if first == 1 or first != last:
            start = first if first == 1 else first + 1
            rule = f"mean products of those slopes, added over the ranks {start} to {last}"
            found[rule] = work.over_run(start, last)
    if life.variable.integer or life.early_masses:
        found["values at which items may tie"] = work.over_ties()
    steps = [
        step(rule, sp.Symbol(f"I_{k}"), life.information(entries, "").expr, axes=life.law.params)
        for k, (rule, entries) in enumerate(found.items(), start=1)
    ]
    sums = [sp.Add(*terms) for terms in zip(*found.values(), strict=True)]
    if len(found) == 1:
        result = life.information(sums, f"information, the {next(iter(found))}")
    else:
        is_long = [is_open(x) or length(x) > _LONGEST_TIDIED for x in sums]
        sums = [
            x if long else min(tidy(x, domain), x, key=length)
            for x, long in zip(sums, is_long, strict=True)
        ]
        result = life.information(sums, "information, to which each step adds its own", steps)
    return replace(result, conditions=tuple(dict.fromkeys(work.conditions)))


class _Orders:
    def __init__(self, life: Lifetime, plan: Plan) -> None:
        self.life, self.plan, self.n, self.domain = life, plan, plan.n, life.law.domain
        self.conditions: list[sp.Basic] = []
        name = unused_name("j", life.inside.symbols)
        self.index = sp.Symbol(name, integer=True, nonnegative=True)

    @cached_property
    def standard(self) -> Standard:
        return Standard.of(self.life)

    def products(self, slopes: Sequence[sp.Expr]) -> list[Factors]:
        return [(slopes[i], slopes[j]) for i, j in self.life.pairs]

    def over_run(self, first: sp.Expr, last: sp.Expr) -> list[sp.Expr]:
        life, plan = self.life, self.plan
        if life.variable.integer:
            return [sp.S.Zero] * len(life.pairs)
        products = self.products(life.hazard_scores)
        routes = [partial(self.by_minima, products, first, last)]
        if not (plan.removals or life.law.point_masses):
            routes.append(partial(self.rank_by_rank, products, first, last))
        weight = partial(self.weight, first, last)
        return self.settled(routes, lambda: self.standard.hazard_integrals(weight))

    def over_gap(self, a: sp.Expr, b: sp.Expr) -> list[sp.Expr]:
        routes = []
        if self.standard.quantile is not None and (a == 0 or (b - a).is_number):
            routes.append(partial(self.by_quantiles, a, b))
        if a == 0 and b.is_number and b > 2:
            routes.append(partial(self.first_gap_by_minima, b))
        found = self.settled(routes, lambda: self.standard.gap_integrals(self.n, a, b))
        # A closed form in symbols may be 0/0 where only one or two items lie beyond a rank.
        for beyond in (a or b) - 1, (a or b) - 2, self.n - b, self.n - b - 1:
            symbol = min(beyond.free_symbols, key=str, default=None)
            if symbol is None or not (line := as_linear(beyond, symbol)):
                continue
            n, *ranks = sp.Tuple(self.n, a, b).xreplace(at := {symbol: line[1]})
            is_possible = line[1].is_integer and not (n - ranks[1]).is_negative
            if is_possible and any(lost := [is_undefined(substitute(x, at)) for x in found]):
                work = _Orders(self.life, replace(self.plan, n=n))
                special = work.over_gap(*ranks) if ranks[1] != 1 else work.over_run(*2 * ranks[1:])
                found = [
                    sp.Piecewise((own, sp.Eq(symbol, line[1])), (x, True)) if is_lost else x
                    for own, x, is_lost in zip(special, found, lost, strict=True)
                ]
        return found

    def over_ties(self) -> list[sp.Expr]:
        life, x = self.life, self.life.variable
        weight = partial(tie_weight, self.n, self.plan.count, self.index)

        def terms(place: sp.Expr, mass: sp.Expr, slopes: Sequence[sp.Expr]) -> list[sp.Expr]:
            parts = (mass + life.survival, mass / (mass + life.survival))
            reach, hazard = (life.neat(life.at(g, place)) for g in parts)
            found = weight(reach, hazard, place == x.lower)
            return [found * life.neat(life.at(g * h, place)) for g, h in self.products(slopes)]

        if not x.integer:
            each = [terms(at, m, life.odds_scores(at)) for at, m in life.early_masses.items()]
        elif (size := x.upper - x.lower).is_Integer and size <= _MOST_ITEMS:
            each = [terms(x.lower + k, life.density, life.hazard_scores) for k in range(size)]
        else:
            limits = (x.symbol, x.lower + 1, x.upper - 1)
            each = [[sp.Sum(g, limits) for g in terms(x.symbol, life.density, life.hazard_scores)]]
            each += [terms(x.lower, life.density, life.hazard_scores)] * x.lower.is_finite
        return [sp.Add(*column) for column in zip(*each, strict=True)]

    def settled(
        self, routes: Sequence[Callable[[], Entries]], integrals: Callable[[], list[sp.Expr]]
    ) -> list[sp.Expr]:
        """Each entry by the first route that closes it."""
        found: Entries = [None] * len(self.life.pairs)
        for route in (*(routes if self.standard.is_elementary else ()), integrals):
            with suppress(TooLargeError):
                new = route() if None in found else found
                found = [x if old is None else old for old, x in zip(found, new, strict=True)]
        return [sp.S(x) for x in found]

    def closed(self, values: Sequence[sp.Expr], conditions: Sequence[sp.Basic]) -> Entries:
        """A condition for finiteness is left out, since the record has less than all the items."""
        self.conditions += [c for c in conditions if isinstance(c, sp.Ne) and not c.has(sp.Dummy)]
        return [None if is_open(x) or is_undefined(x) else x for x in values]

    # Closed forms

    def by_minima(self, products: Sequence[Factors], first: sp.Expr, last: sp.Expr) -> Entries:
        """The law of an order statistic is a signed mixture of those of the least of m items."""
        law, m = self.life.law, _LEAST_OF
        wider = replace(law, domain=law.domain.extended(Variable(m, sp.S.One, lower_closed=True)))
        weighted = [(*factors, m * self.life.survival ** (m - 1)) for factors in products]
        means = self.closed(*replace(self.life, law=wider).means(weighted))
        return [x and self.mixed(tidy(x, wider.domain), first, last) for x in means]

    def mixed(self, mean: sp.Expr, first: sp.Expr, last: sp.Expr) -> sp.Expr | None:
        """The total over a run, from the mean at the least of m."""
        terms, least = [], (self.plan.at_risk or [self.n - last + 1])[-1]
        if _has_pole(mean, _LEAST_OF, least):
            return None
        for part, factor in parts(mean, [_LEAST_OF], self.domain.symbols).items():
            if part == 1:
                terms.append(factor * (last - first + 1))
                continue
            totals = [self.up_to(part, rank) for rank in (last, first - 1)]
            if totals[0] is None or totals[1] is None:
                return None
            terms.append(factor * (totals[0] - totals[1]))
        return tidy(sp.Add(*terms), self.domain)

    def up_to(self, mean: sp.Expr, r: sp.Expr) -> sp.Expr | None:
        """Only numbers are added in long sums, since those can be given any precision."""
        m, n, j = _LEAST_OF, self.n, self.index
        if r in (0, n):
            return r * substitute(mean, {m: sp.S.One}) if r else r
        if not r.is_Integer or r > MOST_HELD:
            return None
        weight = (-1) ** (r - 1 - j) * sp.binomial(n - j - 2, r - 1 - j) * sp.binomial(n, j)
        sizes = self.plan.at_risk or [n - k for k in range(r)]
        if self.plan.removals:
            weights = _mixture(sizes)
        else:
            weights = [sp.expand_func(weight.xreplace({j: sp.Integer(k)})) for k in range(r)]
        is_number = sp.Tuple(mean, *sizes).free_symbols == {m}
        is_cheap = not mean.has(sp.polygamma, sp.gamma, sp.beta) or not (n.is_number and n > 100)
        written = (w * substitute(mean, {m: size}) for w, size in zip(weights, sizes, strict=True))
        if is_cheap and r <= MOST_WRITTEN:
            return sp.Add(*written)
        if not is_number:
            return None
        if mean.is_rational_function(m) and len(str(total := sp.Add(*written))) < _LONGEST_NUMBER:
            return total
        if self.plan.removals:
            terms = (w * mean.xreplace({m: x}) for w, x in zip(weights, sizes, strict=True))
            shown = sp.Add(*terms) if is_cheap else None
        else:
            shown = sp.Sum(weight * mean.xreplace({m: n - j}), (j, 0, r - 1))
        if shown is None or shown.is_Mul:  # all the weights but one are 0
            return shown
        return HeldSum(mean, m, sp.Tuple(*sizes), sp.Tuple(*weights), shown)

    def first_gap_by_minima(self, b: sp.Expr) -> Entries:
        """The items on both sides add the squares of the scores of their chances."""
        n, tails = self.n, self.products(self.life.survival_scores)
        terms = zip(
            self.by_minima(self.products(self.life.scores), b, b),
            self.by_minima(tails, b, b),
            self.by_minima(tails, b - 2, b - 2),
            strict=True,
        )
        ratio = (n - b + 2) * (n - b + 1) / (b - 2)
        return [
            None if None in (own, high, low) else own + (n - b) * high + ratio * low
            for own, high, low in terms
        ]

    def rank_by_rank(self, products: Sequence[Factors], first: sp.Expr, last: sp.Expr) -> Entries:
        law, survival, k = self.life.law, self.life.survival, self.index
        kernel = law.density * (1 - survival) ** (_BELOW - 1) * survival ** (_ABOVE - 1)
        shapes = (Variable(x, sp.S.One, lower_closed=True) for x in (_BELOW, _ABOVE))
        wider = law.domain.extended(*shapes)
        density = kernel / sp.beta(_BELOW, _ABOVE)
        found = expectations(products, replace(law, density=density, domain=wider, cdf=None))
        ranks = Variable(k, first, last, True, True, True)

        def total(mean: sp.Expr) -> sp.Expr | None:
            mean = tidy(mean, wider)
            if _has_pole(mean, _BELOW, first) or _has_pole(mean, _ABOVE, self.n - last + 1):
                return None
            mean = substitute(mean, {_BELOW: k, _ABOVE: self.n - k + 1})
            mean = tidy(mean, self.domain.extended(ranks))
            if (last - first).is_Integer and last - first < MOST_WRITTEN:
                return sp.Add(*(mean.xreplace({k: first + i}) for i in range(last - first + 1)))
            if (whole := closed_sum(mean, ranks, self.domain)) and not whole[1]:
                return tidy(sp.Add(*whole[0]), self.domain)
            factor, term = mean.as_independent(k, as_Add=False)
            return factor * sp.Sum(term, (k, first, last))

        return [x and total(x) for x in self.closed(found.values, found.conditions)]

    def by_quantiles(self, a: sp.Expr, b: sp.Expr) -> Entries:
        """The survival at rank a, and its ratio to that at b, are independent beta variables."""
        life, n, at = self.life, self.n, self.standard.by_level
        s, t = (Variable(sp.Dummy(x, positive=True), sp.S.Zero, sp.S.One) for x in "st")
        end, scores = t.symbol * (s.symbol if a != 0 else 1), []
        for score, tail in zip(life.scores, life.survival_scores, strict=True):
            own, later = at(score, end), at(tail, end)
            earlier = at(tail, s.symbol) if a != 0 else 0
            between = (earlier - t.symbol * later) / (1 - t.symbol)
            scores.append(own + (b - a - 1) * between + (n - b) * later - (n - a) * earlier)
        kernel = t.symbol ** (n - b) * (1 - t.symbol) ** (b - a - 1)
        kernel *= s.symbol ** (n - a) * (1 - s.symbol) ** (a - 1) if a != 0 else 1
        support = Domain((s, t) if a != 0 else (t,))
        scores = [tidy(score, self.domain + support) for score in scores]
        mixed = (f for f in sp.Tuple(*scores).atoms(sp.Function) if f.has(s.symbol))
        if any(f.has(t.symbol) for f in mixed):  # no rule takes a function of both
            return [None] * len(life.pairs)
        means = expectations(
            self.products(scores), Law(kernel, support, (), self.domain, normalize=True)
        )
        return [x and tidy(x, self.domain) for x in self.closed(means.values, means.conditions)]

    # Integrals

    def weight(self, first: sp.Expr, last: sp.Expr, above: sp.Expr) -> sp.Expr:
        """The densities of a run of order statistics over that of one item."""
        if self.plan.removals:
            return _progressive_weight(self.plan.at_risk, above)
        return self.n * binomial_chance(first - 1, last - 1, self.n - 1, 1 - above, above)


def _has_pole(mean: sp.Expr, count: sp.Symbol, least: sp.Expr) -> bool:
    """A squared score may hold 1/S**2, which leaves 0/0 at the two lowest counts."""
    values = (sp.Integer(k) for k in (1, 2) if not (least - k).is_positive)
    return any(is_undefined(substitute(mean, {count: value})) for value in values)


def _mixture(sizes: Sequence[sp.Expr]) -> list[sp.Expr]:
    """The weight of the least of each size, in the laws of all the failures together."""
    is_plain = all(size.is_Integer for size in sizes)
    numbers = [Fraction(int(size)) for size in sizes] if is_plain else list(sizes)

    def shares(j: int) -> Iterator[sp.Expr]:
        share: sp.Expr = 1
        for k, size in enumerate(numbers):
            share = share if k == j else share * size / (size - numbers[j])
            yield from [share] * (k >= j)

    return [sp.S(sum(shares(j))) for j in range(len(sizes))]


def _progressive_weight(sizes: Sequence[sp.Expr], above: sp.Expr) -> sp.Expr:
    """With numbers, it is a polynomial in the two tails whose coefficients are positive."""
    pairs = list(zip(_mixture(sizes), sizes, strict=True))
    if not all(size.is_Integer for size in sizes) or sizes[0] > _MOST_ITEMS:
        return sp.Add(*(weight * size * above ** (size - 1) for weight, size in pairs))
    n, scale = sizes[0], sp.ilcm(1, *(weight.q for weight, _ in pairs))
    terms = (int(w * m * scale) * fmpz_poly([1, 1]) ** int(n - m) for w, m in pairs)
    odds = sum(terms, fmpz_poly())
    return sp.Add(
        *(
            sp.Rational(int(c), scale) * (1 - above) ** k * above ** (n - 1 - k)
            for k, c in enumerate(odds.coeffs())
        )
    )
