"""A whole formula as one portable function, `evaluate`, that is nan outside the conditions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.scalar.sequences import size_of
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy import variants
from symfisher.evaluate.accuracy.ranges import assumed_interval, declared_intervals
from symfisher.evaluate.accuracy.scheme import Scheme
from symfisher.evaluate.accuracy.variants import Input, Variant
from symfisher.evaluate.arguments import keyword_for
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import at_all_indices, from_zero, is_whole
from symfisher.evaluate.portable.lowering import (
    lower_portably,
    variables_of,
    without_aliases,
    written_out,
)
from symfisher.evaluate.portable.python import runs_everywhere
from symfisher.evaluate.portable.source import function_source, value_names
from symfisher.precision import guarded_property, own_arb_precision
from symfisher.present.text import text_of
from symfisher.result import Result

LAST_TOLERANCE = 1e-11  # on a bound that adds every rounding at its worst


@dataclass(frozen=True)
class Parameter:
    """An argument of `evaluate`. One that is not needed may be nan, which stands for no value."""

    symbol: sp.Basic
    input: Input
    is_needed: bool

    @property
    def keyword(self) -> str:
        return keyword_for(self.symbol.name)


def in_declared_order(result: Result, symbols: Iterable[sp.Basic]) -> list[sp.Basic]:
    """The parameters, then the known symbols, then any that a method introduced."""
    about = result.about
    stated = [
        getattr(s, "base", s).name for s in (*about.params, *about.known) if hasattr(s, "name")
    ]
    return sorted(symbols, key=lambda s: stated.index(s.name) if s.name in stated else len(stated))


class Standalone:
    """`named` gives an identifier to each of the symbols' names."""

    def __init__(self, result: Result, named: Callable[[Sequence[str]], Sequence[str]]) -> None:
        self.result, domain = result, result.valid_domain
        self.cells = Cells.of(result.expr)
        exprs, aliases = written_out(self.cells.entries, result.where)
        self._exprs = from_zero(exprs, result)
        aliases = dict(zip(aliases, from_zero(aliases.values(), result), strict=True))
        needed = variables_of(sp.Tuple(*self._exprs, *aliases.values())) - aliases.keys()
        declared = [getattr(symbol, "base", symbol) for symbol in domain.symbols]
        symbols = in_declared_order(result, [*declared, *sp.ordered(needed.difference(declared))])
        if result.index is not None and any(isinstance(s, sp.IndexedBase) for s in needed):
            sizes = size_of(result.index).free_symbols
            needed, symbols = needed | sizes, sorted(symbols, key=sizes.__contains__)
        spans = {getattr(s, "base", s): span for s, span in declared_intervals(domain).items()}
        self.parameters = [
            Parameter(
                symbol,
                Input(
                    name,
                    spans.get(symbol) or assumed_interval(symbol),
                    isinstance(symbol, sp.IndexedBase),
                ),
                symbol in needed,
            )
            for symbol, name in zip(symbols, named([s.name for s in symbols]), strict=True)
        ]
        used = {p.symbol: p.input for p in self.parameters if p.is_needed}
        self.scheme = Scheme(self._exprs, used, self.cells.error_scales, aliases)
        self.validity = self._validity()

    def _conditions(self) -> Iterator[sp.Basic]:
        domain = self.result.valid_domain
        stated = [*domain.conditions, *(is_whole(v.symbol) for v in domain.variables if v.integer)]
        return at_all_indices(without_aliases(stated, self.result.where), self.result)

    def _validity(self) -> str:
        """Defines `is_valid`. A condition on a symbol that has no value is not tested."""
        by_symbol = {p.symbol: p for p in self.parameters}
        conditions = []
        for condition in self._conditions():
            involved = map(by_symbol.get, variables_of(condition))
            if all(p and (p.is_needed or not p.input.is_sequence) for p in involved):
                conditions.append(condition)
        program = lower_portably(conditions, list(by_symbol))
        if not runs_everywhere(program):
            hard = (
                c for c in conditions if not runs_everywhere(lower_portably([c], list(by_symbol)))
            )
            raise NotPortableError(f"the condition {text_of(next(hard))} cannot be tested")
        inputs = [p.input for p in self.parameters]
        return variants.validity(program, inputs, [not p.is_needed for p in self.parameters])

    @guarded_property
    def in_doubles(self) -> list[Variant]:
        direct = [self.scheme.direct()] if self.scheme.has_direct else []
        return direct if direct and direct[0].is_safe else [*direct, *self.scheme.rearranged()]

    @own_arb_precision()
    def source(self, with_double_double: bool = True) -> str:
        found, scheme = self.in_doubles, self.scheme
        values = value_names(len(self._exprs))
        results, used = ", ".join(values), ", ".join(x.name for x in scheme.inputs.values())
        lines = [f"valid = is_valid({', '.join(p.input.name for p in self.parameters)})"]
        if scheme.has_direct and found[0].is_safe:
            inputs = list(scheme.inputs.values())
            chosen = [variants.unguarded("direct", "The formula.", scheme.program, inputs)]
            lines.append(f"{results} = direct({used})")
            lines += [f"{v} = where(valid, {v}, nan)" for v in values]
        else:
            chosen = [*found, *([scheme.double_double(LAST_TOLERANCE)] * with_double_double)]
            if scheme.has_direct:
                lines += [f"{results}, good = direct({used})", "good = good & valid"]
                lines += [f"{v} = where(good, {v}, nan)" for v in values]
            else:
                lines += [
                    "good = valid & False",
                    *(f"{v} = where(valid, nan, nan)" for v in values),
                ]
            for form in chosen[scheme.has_direct :]:
                lines.append(
                    f"if valid & negated(good){f' & {form.region}' if form.region else ''}:"
                )
                lines.append(f"    {results}, good = {form.name}({used})")
            if not with_double_double:
                lines += [f"{v} = where(good, {v}, nan)" for v in values]
        note = "The distinct entries, each from the first form that is accurate at the point."
        parameters = [p.input.parameter() for p in self.parameters]
        main = function_source("evaluate", parameters, note, lines, dict.fromkeys(values, "Real"))
        return "".join([main, self.validity, *(form.source for form in chosen)])
