"""The symbols that an expression may mention, by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import permutations

import sympy as sp

from symfisher.declare import names, operations
from symfisher.declare.complex_numbers import joined
from symfisher.declare.limits import Refusal


@dataclass(frozen=True)
class Table:
    """`barred` holds the observations, where an expression must be free of them.

    Each of `sequences` stands for its entry at `index`. An abbreviation stands in `symbols` with
    its value, or in `unread` with the reason why it has none here. Complex numbers are read
    only if it `has_unit`.
    """

    symbols: Mapping[str, sp.Basic]
    barred: tuple[sp.Basic, ...] = ()
    index: sp.Symbol | None = None
    sequences: tuple[sp.Basic, ...] = ()
    unread: Mapping[str, Exception] = field(default_factory=dict)
    has_unit: bool = False

    @classmethod
    def of(cls, symbols: Iterable[sp.Basic], barred: tuple[sp.Basic, ...] = ()) -> Table:
        return cls({symbol.name: symbol for symbol in symbols}, barred)

    def __contains__(self, name: str) -> bool:
        return names.find(name, [*self.symbols, *self.unread]) is not None

    def symbol(self, name: str) -> sp.Basic:
        found = names.find(name, self.symbols)
        if found is None and (abbreviation := names.find(name, self.unread)):
            raise self.unread[abbreviation]
        if found is None:
            raise Refusal(names.undeclared_message(name, self.symbols))
        if self.symbols[found] in self.barred:
            raise Refusal(f"{name} is an observation. Use only parameters and given symbols here.")
        return self.symbols[found]

    def entry(self, base: sp.Basic, indices: list[sp.Basic]) -> sp.Basic:
        """Return an entry of a matrix, or this observation's entry of a sequence."""
        if self.index is None or operations.is_matrix(base):
            return operations.entry(base, indices)
        own = f"{base}[{self.index}]"
        if base not in self.sequences and not self._is_complex_sequence(base):
            raise Refusal(f'{base} is no sequence. Declare a known one as in given="{own}".')
        if indices != [self.index]:
            raise Refusal(
                f"only the observation's own entry, {own}, can be used. "
                "Declare any other known quantity as a sequence or a symbol of its own."
            )
        return base

    def _is_complex_sequence(self, base: sp.Basic) -> bool:
        return any(base == joined(*pair) for pair in permutations(self.sequences, 2))

    def binding(self, name: str, over: type, ends: list[sp.Expr]) -> tuple[Table, sp.Symbol]:
        """Return the table inside a Sum, Product or Integral, and its bound variable."""
        if over is sp.Integral:
            positive = all(end.is_extended_nonnegative for end in ends)
            assumptions = {"positive" if positive else "real": True}
        elif any(end.is_integer is False and end.is_finite for end in ends):
            raise Refusal(f"the limits of {name} must be integers. Round them with floor().")
        else:
            assumptions = {"integer": True}
        # A bound variable that hides a declared symbol must never be mistaken for it.
        variable = (sp.Dummy if name in self else sp.Symbol)(name, **assumptions)
        return replace(self, symbols={**self.symbols, name: variable}), variable
