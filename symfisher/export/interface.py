"""What an exported function takes and gives, and the portable source that computes it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import sympy as sp

from symfisher.evaluate.accuracy.variants import Input
from symfisher.evaluate.arguments import is_array, shape_of
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.portable.lowering import code_of, without_aliases
from symfisher.evaluate.portable.source import block
from symfisher.evaluate.standalone import Naming, Standalone, conditions_of
from symfisher.export.readable.naming import entry_names
from symfisher.export.readable.source import portable_source
from symfisher.result import Result

if TYPE_CHECKING:
    from symfisher.export.short.form import ShortForm


@dataclass(frozen=True)
class Interface:
    """`source` defines the function `evaluate`, which takes `arguments`.

    It takes vectors of points and returns entries, of which cell j holds number columns[j]. If
    `columns` is None, it takes one point and returns the whole result, which has `rank` axes.

    One that `is_short` is as `readable.source` describes, and becomes the body of the exported
    function. If it `has_poles`, an infinite entry is to be nan. `notes` are for the header. One
    that is `on_arrays` calls those of `matrices.spellings`, and reads the arguments `sizes` itself.
    One that `has_first_try` also defines the function that `matrices.first_try` describes.
    """

    source: str
    arguments: list[Input]
    rank: int
    columns: list[int] | None = None
    shape: tuple[int, ...] = ()
    is_short: bool = False
    has_poles: bool = False
    notes: Sequence[str] = ()
    on_arrays: bool = False
    sizes: Sequence[str] = ()
    has_first_try: bool = False

    @property
    def scalars(self) -> list[Input]:
        return [x for x in self.arguments if not is_array(x.symbol) and x.name not in self.sizes]


def sides_of(
    array: Input, result: Result, measures: Sequence[str]
) -> Iterator[tuple[str, sp.Expr, sp.Expr, str]]:
    """For each side: code that measures it, its size, that size less its constant, and its code."""
    for measure, size in zip(measures, shape_of(array.symbol, result.index), strict=False):
        count, (offset, rest) = f"{measure}({array.name})", size.as_coeff_Add()
        value = f"{count} {'-' if offset > 0 else '+'} {abs(offset)}" if offset else count
        yield count, size, rest, value


def sized(result: Result, inputs: list[Input]) -> tuple[list[str], list[Input]]:
    """Gives lines that imply and check the sizes of arrays, and the inputs with those optional."""
    scalars = {x.symbol: x for x in inputs if not is_array(x.symbol)}
    implied: dict[sp.Basic, str] = {}
    checks = []
    for x in (x for x in inputs if x.is_needed and is_array(x.symbol)):
        measures = ["length"] if x.is_sequence else ["rows_of", "columns_of"]
        wanted = (
            "one entry for each observation"
            if x.is_sequence
            else "the size that the formula states"
        )
        for count, size, symbol, value in sides_of(x, result, measures):
            if symbol in scalars and symbol not in implied:
                name = scalars[symbol].name
                implied[symbol] = f"{name} = where(is_missing({name}), {value}, {name})"
            test = f"if some({count} != {code_of(size, list(scalars.values()))}):"
            checks += block(test, [f"refuse('{x.name} needs {wanted}')"])
    optional = [replace(x, is_needed=False) if x.symbol in implied else x for x in inputs]
    return [*implied.values(), *checks], optional


def of_short_form(
    result: Result,
    form: ShortForm,
    inputs: list[Input],
    reserved: Collection[str],
    constants: Collection[str],
    knows_lengths: bool,
) -> Interface:
    """No value takes a `reserved` name. The language spells the `constants` itself."""
    cells = Cells.of(result.expr)
    lines, arguments = sized(result, inputs) if knows_lengths else ([], inputs)
    source = portable_source(
        form,
        inputs,
        without_aliases(conditions_of(result, inputs), result.where),
        entries=entry_names(result.about, cells),
        columns=cells.columns,
        reserved=reserved,
        constants=constants,
        first=lines,
    )
    whole = Interface(source, arguments, len(cells.shape), cells.columns, cells.shape)
    return replace(whole, is_short=True, has_poles=form.has_poles, notes=form.notes)


def of_scalars(result: Result, named: Naming, knows_lengths: bool) -> Interface:
    standalone = Standalone(result, named)
    cells, inputs = standalone.cells, standalone.inputs
    lines, inputs = sized(result, inputs) if knows_lengths else ([], inputs)
    return Interface(standalone.source(lines), inputs, len(cells.shape), cells.columns, cells.shape)
