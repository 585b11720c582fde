"""What an exported function takes and gives, and the portable source that computes it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from symfisher.algebra.scalar.sequences import size_of
from symfisher.evaluate.accuracy.variants import condition_code
from symfisher.evaluate.portable.lowering import lower_portably
from symfisher.evaluate.portable.source import function_source, value_names
from symfisher.evaluate.standalone import Standalone
from symfisher.export.names import identifiers
from symfisher.result import Result

Kind = Literal["scalar", "sequence", "vector", "matrix"]


@dataclass(frozen=True)
class Argument:
    """`name` is the symbol's own, and `identifier` stands for it in the source."""

    name: str
    identifier: str
    kind: Kind
    is_needed: bool


@dataclass(frozen=True)
class Interface:
    """`source` defines the function `main`, which takes `arguments`.

    It takes vectors of points and returns entries, of which cell j holds number columns[j]. If
    `columns` is None, it takes one point and returns the whole result, which has `rank` axes.
    """

    source: str
    main: str
    arguments: list[Argument]
    columns: list[int] | None
    shape: tuple[int, ...] = ()
    rank: int = 0

    @property
    def scalars(self) -> list[Argument]:
        return [argument for argument in self.arguments if argument.kind == "scalar"]


def of_scalars(result: Result, reserved: Collection[str], knows_lengths: bool) -> Interface:
    standalone = Standalone(result, lambda names: identifiers(names, reserved))
    source, main, parameters, implied = standalone.source(), "evaluate", standalone.parameters, None
    if knows_lengths and any(p.input.is_sequence and p.is_needed for p in parameters):
        checks, implied = _sized(standalone)
        source, main = checks + source, "sized"
    arguments = [
        Argument(
            p.symbol.name,
            p.input.name,
            "sequence" if p.input.is_sequence else "scalar",
            p.is_needed and p.symbol != implied,
        )
        for p in parameters
    ]
    cells = standalone.cells
    return Interface(source, main, arguments, cells.columns, cells.shape, len(cells.shape))


def _sized(standalone: Standalone) -> tuple[str, sp.Basic | None]:
    """A function that checks the sequences' lengths, and the symbol that those imply, if any."""
    assert standalone.result.index is not None
    inputs = {p.symbol: p.input for p in standalone.parameters}
    sequences = [p.input.name for p in standalone.parameters if p.input.is_sequence and p.is_needed]
    size = size_of(standalone.result.index)
    offset, implied = size.as_coeff_Add()
    lines = []
    if implied in inputs:
        name, length = (
            inputs[implied].name,
            f"length({sequences[0]}){f' - {offset}' * bool(offset)}",
        )
        lines.append(f"{name} = where({name} == {name}, {name}, {length})")
    (count,) = condition_code(lower_portably([size], list(inputs)), list(inputs.values()))
    for sequence in sequences:
        lines.append(f"if some(length({sequence}) != {count}):")
        lines.append(f"    refuse('{sequence} needs one entry for each observation')")
    values = value_names(len(standalone.cells.entries))
    lines.append(f"{', '.join(values)} = evaluate({', '.join(x.name for x in inputs.values())})")
    parameters = [x.parameter() for x in inputs.values()]
    note = "Checks the lengths of the sequences."
    source = function_source("sized", parameters, note, lines, dict.fromkeys(values, "Real"))
    return source, implied if implied in inputs else None
