"""Joint cumulants under a law of scalars: by Bartlett's identities, or else from moments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from math import factorial

import sympy as sp

from symfisher.algebra.indices import Block, Index, partitions
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.conditions import essential
from symfisher.algebra.scalar.switches import switches
from symfisher.declare import Law
from symfisher.derive import moments
from symfisher.derive.joint_cumulants.tables import Table, in_lowest_terms
from symfisher.derive.likelihood import LOG_DENSITY, is_open, log_density_step, normalise, scores_of
from symfisher.derive.shapes import as_matrix
from symfisher.errors import NotRegularError
from symfisher.expect import by_identities, expectations, has_identities
from symfisher.result import Expectation, Result, step

Product = tuple[Block, ...]  # of derivatives of the log-density
Mean = Callable[[Product], sp.Expr]


def require_smooth(
    expr: sp.Basic, places: Sequence[sp.Basic], params: Sequence[sp.Basic], indices: Sequence[Index]
) -> None:
    """At a corner that moves among the `places`, a second derivative may be no function."""
    blocks = [block for index in indices for block in index.groups]
    for kink in switches(expr, *places):
        movers = [param.name for param in params if kink.has(param)]
        if any(sum(map(block.count, movers)) > 1 for block in blocks):
            raise NotRegularError(
                f"Through {kink}, the model changes its formula at a place that moves with "
                f"{movers[0]}, so it is not smooth enough for an expansion beyond the first order. "
                f"Make {movers[0]} known with fix(), or use a smooth function."
            )


class OfLaw:
    """`information` is the law's own, and `law` lies within its conditions."""

    def __init__(self, declared: Law, information: Result) -> None:
        self.law, self._mass = normalise(declared)
        self._params = {param.name: param for param in declared.params}
        self._information = as_matrix(information.expr)
        kinks = switches(self.law.density, *self.law.support.symbols)
        self._kinks = [kink for kink in kinks if kink.has(*declared.params)]

    def slope(self, block: Block) -> sp.Expr:
        """A derivative of the log-density."""
        if block[1:]:
            return derivative(self.slope(block[:-1]), self._params[block[-1]])
        return scores_of(self.law)[list(self._params).index(block[0])]

    def cumulants(self, table: Table, route: moments.Route = expectations) -> Result:
        means = _Means(self, route)
        found: dict[Index, sp.Expr] = {}
        if not (self._kinks or self.law.normalize) and route is expectations:
            tried = [index for index in table.indices if not self._rests_on_integral(index)]
            found = means.solved(self._by_identities, tried)
        left = [x for x in table.indices if x not in found or _is_unwieldy(found[x], x)]
        how = "from their moments" if left else "by Bartlett's identities"
        found |= means.solved(self._by_moments, left)
        first = (*self._mass.steps, log_density_step(self.law))
        conditions = essential((*self._mass.conditions, *means.conditions), self.law.domain)
        earlier = Result(sp.S.Zero, self.law.domain, conditions, steps=(*first, *means.steps))
        entries = in_lowest_terms([found[x] for x in table.indices], earlier.valid_domain)
        return table.result(earlier, entries, how)

    def _of_information(self, block: Block) -> sp.Expr:
        return self._information[tuple(map(list(self._params).index, block))]

    def _rests_on_integral(self, index: Index) -> bool:
        slots = index.slots
        pairs = ((a, b) for k, a in enumerate(slots) for b in slots[:k])
        return any(is_open(self._of_information(pair)) for pair in pairs)

    def _by_identities(self, mean: Mean) -> Callable[[Index], sp.Expr]:
        """A parameter that moves the law acts on a cumulant as its slope does, less on the blocks.

        That leaves only the means of derivatives, and the covariances of second ones.
        """

        @cache
        def cumulant(index: Index) -> sp.Expr:
            blocks, under = index.blocks, index.under
            if index.is_mean_of_score:
                return sp.S.Zero
            if under:
                rest, name = Index(blocks, under[:-1]), under[-1]
            elif blocks[1:] and len(blocks[-1]) == 1:
                rest, name = Index(blocks[:-1]), blocks[-1][0]
            elif blocks[1:]:
                return mean(blocks) - sp.Mul(*(cumulant(Index((block,))) for block in blocks))
            else:
                return mean(blocks) if blocks[0][2:] else -self._of_information(blocks[0])
            longer = (
                replace(rest, blocks=(*rest.blocks[:k], (*block, name), *rest.blocks[k + 1 :]))
                for k, block in enumerate(rest.blocks)
            )
            slope = derivative(cumulant(rest.ordered()[0]), self._params[name])
            return slope - sp.Add(*(cumulant(x.ordered()[0]) for x in longer))

        return cumulant

    def _by_moments(self, mean: Mean) -> Callable[[Index], sp.Expr]:
        """A missing constant changes only the means, which follow from the other cumulants."""
        is_kernel = self.law.normalize

        def moment(blocks: Product) -> sp.Expr:
            is_centred = len(blocks) == len(blocks[0]) == 1 and not is_kernel
            return sp.S.Zero if is_centred else mean(tuple(sorted(blocks)))

        def cumulant(index: Index) -> sp.Expr:
            blocks, under = index.blocks, index.under
            if under:
                return sp.Add(*(cumulant(x.ordered()[0]) for x in index.without_under()))
            if len(index.slots) == 2:
                return self._of_information(index.slots) * (1 if blocks[1:] else -1)
            if is_kernel and not blocks[1:]:
                ways = (way for way in partitions(blocks[0]) if way[1:])
                return -sp.Add(*(cumulant(Index(way)) for way in ways))
            return sp.Add(
                *(
                    sp.Mul((-1) ** (len(way) - 1) * factorial(len(way) - 1), *map(moment, way))
                    for way in partitions(blocks)
                    if is_kernel or not any(len(part) == len(part[0]) == 1 for part in way)
                )
            )

        return cumulant


def _is_unwieldy(found: sp.Expr, index: Index) -> bool:
    """The slope of an integral is longer than the moment itself."""
    is_mean = len(index.blocks) == 1 and not index.under
    return not is_mean and (is_open(found) or found.has(sp.Derivative, sp.Subs))


class _Means:
    """The means of products of derivatives, which are asked for together to share their work."""

    def __init__(self, source: OfLaw, route: moments.Route) -> None:
        self._source, self._route = source, route
        self._known: dict[Product, sp.Expr] = {}
        self.conditions: tuple[sp.Basic, ...] = ()
        self.steps: tuple = ()

    def solved(
        self, method: Callable[[Mean], Callable[[Index], sp.Expr]], indices: Sequence[Index]
    ) -> dict[Index, sp.Expr]:
        asked: dict[Product, sp.Expr] = {}
        for index in indices:  # a dry run, to learn what the method needs
            method(lambda product: asked.setdefault(product, sp.S.One))(index)
        self._find([product for product in asked if product not in self._known])
        cumulant = method(self._known.__getitem__)
        return {index: cumulant(index) for index in indices}

    def _find(self, products: list[Product]) -> None:
        law, slope = self._source.law, self._source.slope
        factors = {product: tuple(map(slope, product)) for product in products}
        if products and has_identities(law) and self._route is expectations:
            statistics = [sp.Mul(*own) for own in factors.values()]
            found = by_identities(statistics, scores_of(law), law, 1)
            self._known |= {p: x for p, x in zip(products, found, strict=True) if x is not None}
        if left := [product for product in products if product not in self._known]:
            means = moments.means([factors[product] for product in left], law, self._route)
            narrower = replace(means, conditions=essential(means.conditions, law.domain))
            lowest = in_lowest_terms(means.expr, narrower.valid_domain)
            self._known.update(zip(left, lowest, strict=True))
            self.conditions += narrower.conditions
            self.steps += tuple(s for s in means.steps if s.then)
        params = {param.name: param for param in law.params}
        for product in (p for p in products if self._known[p] != 0):
            slopes = (sp.Derivative(LOG_DENSITY, *map(params.get, block)) for block in product)
            left_side = Expectation(sp.Mul(*slopes))
            self.steps += (step("means", left_side, self._known[product], law.domain),)
