"""Joint cumulants under a change of parameters, for scalars and matrices alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from itertools import product

import sympy as sp

from symfisher.algebra.indices import Index
from symfisher.algebra.matrix.calculus import Coordinate, Steps, differential
from symfisher.algebra.matrix.multilinear import direction
from symfisher.algebra.scalar.calculus import derivative
from symfisher.derive.joint_cumulants.tables import Table, in_lowest_terms
from symfisher.derive.pullback import Change
from symfisher.derive.shapes import as_matrix
from symfisher.result import Result

Move = Callable[[sp.Basic, Sequence[Steps]], sp.Basic]  # a mixed differential of an old parameter


class ChainRule:
    """The cumulants `indices` of the `new` parameters, from the `needed` ones of the `old`."""

    def __init__(
        self,
        indices: Sequence[Index],
        old: Sequence[Coordinate],
        new: Sequence[Coordinate],
        move: Move,
    ) -> None:
        by_name = {c.symbol.name: c for c in new}

        @cache
        def moves(slots: tuple[tuple[str, int], ...]) -> list[tuple[Coordinate, sp.Basic]]:
            steps = [{by_name[x].symbol: direction(by_name[x], k)} for x, k in slots]
            found = ((c, move(c.symbol, steps)) for c in old)
            return [(c, x) for c, x in found if x != c.zero and not _is_written_zero(x)]

        self._terms: list[list[tuple[Index, sp.Expr, Steps]]] = []
        for index in indices:
            self._terms.append(terms := [])
            for term in index.by_chain_rule():
                groups = (tuple((index.slots[k], k) for k in group) for group in term.slots)
                for chosen in product(*map(moves, groups)):
                    parent, slots = term.filled([c.symbol.name for c, _ in chosen]).ordered()
                    factor = sp.Mul(*(x for _, x in chosen if not x.is_Matrix))
                    placed = enumerate(chosen[k] for k in slots)
                    steps = {direction(c, k): x for k, (c, x) in placed if x.is_Matrix}
                    terms.append((parent, factor, steps))
        self.needed = list(dict.fromkeys(term[0] for terms in self._terms for term in terms))

    def entries(self, parents: Sequence[sp.Expr]) -> list[sp.Expr]:
        """From the needed cumulants, which are written in the new parameters already."""
        known = dict(zip(self.needed, parents, strict=True))
        return [
            sp.Add(*(factor * known[index].xreplace(steps) for index, factor, steps in terms))
            for terms in self._terms
        ]


def _is_written_zero(x: sp.Basic) -> bool:
    return isinstance(x, sp.MatrixBase) and all(entry == 0 for entry in x)


def moving_with(values: Mapping[sp.Basic, sp.Basic]) -> Move:
    """An old parameter without a value stays itself."""

    def slope(value: sp.Basic, steps: Steps) -> sp.Basic:
        is_plain = not (value.is_Matrix or value.has(sp.MatrixExpr) or next(iter(steps)).is_Matrix)
        return derivative(value, *steps) if is_plain else differential(value, steps)

    return lambda old, steps: reduce(slope, steps, values.get(old, old))


def chain_rule_for(indices: Sequence[Index], change: Change) -> ChainRule:
    change.require_smooth()
    old, new = (list(map(Coordinate, params)) for params in (change.old_params, change.params))
    return ChainRule(indices, old, new, moving_with(change.values))


def pullback(parent: Result, rule: ChainRule, table: Table, change: Change) -> Result:
    """For scalars. `parent` has the cumulants that the rule needs."""
    moved = change.of_result(parent)
    entries = in_lowest_terms(rule.entries(list(as_matrix(moved.expr))), moved.valid_domain)
    return table.result(moved, entries, "by the chain rule")
