"""The index of a joint cumulant: which derivatives of the log-likelihood it belongs to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any

from sympy.utilities.iterables import multiset_partitions

Block = tuple[Any, ...]


@dataclass(frozen=True, order=True)
class Index:
    """Each block names one derivative of the log-likelihood, by parameters or by slots.

    `under` names a derivative of the law under which the mean of a lone block is taken. So "rs;tu"
    is the mean of ℓ_rs f_tu/f, which needs no more integrals than the mean of ℓ_rstu does.
    """

    blocks: tuple[Block, ...]
    under: Block = ()

    @staticmethod
    def read(pattern: str) -> Index:
        """The shape that is written as "rs,t" or "rs;tu"."""
        blocks, _, under = pattern.partition(";")
        return Index(tuple(map(tuple, blocks.split(","))), tuple(under)).shape

    @property
    def groups(self) -> tuple[Block, ...]:
        return (*self.blocks, self.under)

    @property
    def slots(self) -> Block:
        return tuple(x for group in self.groups for x in group)

    @property
    def shape(self) -> Index:
        """With the number of each slot in its place."""
        return self.filled(range(len(self.slots)))

    @property
    def is_mean_of_score(self) -> bool:
        return len(self.slots) == 1

    def filled(self, values: Sequence[Any]) -> Index:
        left = iter(values)
        blocks = tuple(tuple(next(left) for _ in block) for block in self.blocks)
        return Index(blocks, tuple(left))

    def ordered(self) -> tuple[Index, Block]:
        """The one spelling of this cumulant, and the slot that each of its own comes from."""
        marked = self.filled([(x, k) for k, x in enumerate(self.slots)])
        blocks, under = marked.blocks, marked.under
        if len(under) == 1:  # which is a score
            blocks, under = (*blocks, under), ()
        rising = (tuple(sorted(block)) for block in blocks)
        blocks = tuple(sorted(rising, key=lambda block: (-len(block), [x for x, _ in block])))
        found = Index(blocks, tuple(sorted(under)))
        values, slots = zip(*found.slots, strict=True)
        return found.filled(values), slots

    def over(self, names: Sequence[Any]) -> list[Index]:
        """Each distinct cumulant of this shape."""
        every = product(names, repeat=len(self.slots))
        return list(dict.fromkeys(self.filled(values).ordered()[0] for values in every))

    def by_chain_rule(self) -> Iterator[Index]:
        """The terms after a change of parameters, as Faà di Bruno's formula has them.

        Each slot of a term is an old parameter, differentiated in the group of slots that it holds.
        """
        for *parts, moved in product(*map(partitions, self.shape.groups)):
            if not (term := Index(tuple(parts), moved)).is_mean_of_score:
                yield term

    def without_under(self) -> list[Index]:
        """The plain cumulants that add up to it."""
        return [Index((*self.blocks, *parts)) for parts in partitions(self.under)]


def partitions(items: Sequence[Any]) -> list[tuple[Block, ...]]:
    """Each way to put the items into groups. Equal items count as different."""
    return [tuple(tuple(items[k] for k in part) for part in way) for way in _ways(len(items))]


@cache
def _ways(count: int) -> list[list[list[int]]]:
    return list(multiset_partitions(list(range(count)))) if count else [[]]
