"""A whole formula as one portable function, `evaluate`, that is nan outside the conditions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp

from symfisher.evaluate.accuracy.scheme import Scheme
from symfisher.evaluate.accuracy.variants import Input, listed, numbered, unguarded
from symfisher.evaluate.arguments import is_array, shape_of
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.domain import symbols_taken, valid_conditions
from symfisher.evaluate.portable.lowering import validity_of
from symfisher.evaluate.portable.source import block, function_source, value_names
from symfisher.precision import own_arb_precision
from symfisher.result import Result

LAST_TOLERANCE = 1e-11  # on a bound that adds every rounding at its worst

Naming = Callable[[Sequence[str]], Sequence[str]]
"""Gives an identifier to each of the symbols' names."""


def inputs_of(result: Result, named: Naming | None = None) -> list[Input]:
    """The parameters, the known symbols, any that a method introduced, and the sizes of arrays."""
    (symbols, needed), about = symbols_taken(result), result.about
    stated = [
        getattr(s, "base", s).name for s in (*about.params, *about.known) if hasattr(s, "name")
    ]
    shapes = ((x, size) for x in needed if is_array(x) for size in shape_of(x, result.index))
    sizes = sp.Tuple(*(size for x, size in shapes if size.is_Symbol or not x.is_Matrix))
    symbols.sort(key=lambda s: (sizes.has(s), [*stated, s.name].index(s.name)))
    inputs = [
        replace(x, is_needed=x.symbol in needed) for x in numbered(symbols, result.valid_domain)
    ]
    names = named([s.name for s in symbols]) if named else [x.name for x in inputs]
    return [replace(x, name=name) for x, name in zip(inputs, names, strict=True)]


def conditions_of(result: Result, inputs: Sequence[Input]) -> list[sp.Basic]:
    """All that the inputs can be tested for."""
    known = [x.symbol for x in inputs if x.is_needed or not x.is_sequence]
    with_sums, plain = valid_conditions(result, known)
    return [*plain, *with_sums]


class Standalone:
    """`evaluate` and `is_valid` take all of `inputs`, and the forms only those that are needed."""

    def __init__(self, result: Result, named: Naming | None = None) -> None:
        self.cells, self.inputs = Cells.of(result.expr), inputs_of(result, named)
        self.scheme = Scheme(result, self.cells, [x for x in self.inputs if x.is_needed])
        self.validity = validity_of(conditions_of(result, self.inputs), self.inputs, result.where)

    @own_arb_precision()
    def source(self, first: Sequence[str] = (), with_double_double: bool = True) -> str:
        """`first` are lines that come before all others."""
        scheme, values = self.scheme, value_names(len(self.cells.entries))
        results, used = ", ".join(values), listed(scheme.inputs)
        lines = [*first, f"valid = is_valid({listed(self.inputs)})"]

        def only_where(test: str) -> list[str]:
            return [f"{v} = where({test}, {v}, nan)" for v in values]

        if (direct := scheme.has_direct and scheme.direct()) and direct.is_safe:
            functions = unguarded("direct", "The formula.", scheme.program, scheme.inputs)
            lines += [f"{results} = direct({used})", *only_where("valid")]
        else:
            functions = direct.source if direct else ""
            if direct:
                lines += [f"{results}, good = direct({used})", "good = good & valid"]
                lines += only_where("good")
            else:
                lines += [
                    "good = valid & False",
                    *(f"{v} = where(valid, nan, nan)" for v in values),
                ]
            last = [scheme.last_resort(LAST_TOLERANCE)] if with_double_double else []
            for form in (*scheme.rearranged(), *last):
                test = " & ".join(filter(None, ["valid", "negated(good)", form.region]))
                lines += block(f"if {test}:", [f"{results}, good = {form.name}({used})"])
                functions += form.source
            lines += [] if last else only_where("good")
        note = "The distinct entries, each from the first form that is accurate at the point."
        parameters = [x.parameter() for x in self.inputs]
        main = function_source("evaluate", parameters, note, lines, dict.fromkeys(values, "Real"))
        return main + self.validity + functions
