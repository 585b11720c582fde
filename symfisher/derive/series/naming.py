"""Names for the parts of a rate that are too long to repeat."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.names import numbered_names, unused_name
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.matrix.definitions import needed
from symfisher.result import Alias, Result, Step, step


class Names:
    def __init__(self, domain: Domain, aliases: Iterable[Alias] = ()) -> None:
        self._domain, self.aliases = domain, list(aliases)
        self.known: dict[object, list[sp.Expr]] = {}  # lists of names that are asked for often

    def kept(self, name: str, expr: sp.Expr, longest: int, is_positive: bool = False) -> sp.Expr:
        """The expression in a short form, or else its name."""
        expr = tidy(expr, self._domain)
        return expr if length(expr) <= longest else self.named(name, expr, is_positive)

    def named(self, name: str, expr: sp.Expr, is_positive: bool = False) -> sp.Expr:
        """A name that ends in _ gets a number. A multiple of one symbol needs none."""
        if expr.as_coeff_Mul()[1].is_Atom:
            return expr
        for alias in (alias for alias in self.aliases if alias.expr == expr):
            return alias.symbol
        self.aliases.append(Alias(self.fresh(name, is_positive), expr))
        return self.aliases[-1].symbol

    def fresh(self, name: str, is_positive: bool) -> sp.Symbol:
        taken = [*self._domain.symbols, *(alias.symbol for alias in self.aliases)]
        is_stem = name.endswith("_")
        name = next(numbered_names(name, taken, 1)) if is_stem else unused_name(name, taken)
        return sp.Symbol(name, **{"positive" if is_positive else "real": True})

    def result(
        self,
        expr: sp.Basic,
        domain: Domain,
        steps: Sequence[Step],
        conditions: Sequence[sp.Basic] = (),
    ) -> Result:
        """A name that only the steps use is defined among them."""
        where = needed(self.aliases, expr, *conditions)
        told = needed(self.aliases, *(s.equation for s in steps))
        first = (
            step("abbreviation", *part)
            for d in told
            if d not in where
            for part in d.meanings.items()
        )
        return Result(expr, domain, tuple(conditions), where, (*first, *steps))
