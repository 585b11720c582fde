"""A formula's decimal value at one point, right to the digits that are shown."""

from __future__ import annotations

from typing import Any

import mpmath
import sympy as sp

from symfisher import present
from symfisher.algebra.scalar.sequences import bare_names
from symfisher.declare import Scope, read_values
from symfisher.errors import AccuracyError, ArgumentError
from symfisher.evaluate.domain import needed_symbols
from symfisher.evaluate.methods import runnable
from symfisher.evaluate.region import Region
from symfisher.model.formulas.formula import Formula
from symfisher.result import Result

DIGITS = 15
_WORKING_DIGITS = 22
_TRUSTED_DIGITS = 20


def decimal_value(formula: Formula, point: str, in_latex: bool) -> str:
    """The value at a point such as "k=2,lam=3", as a number or a list of rows."""
    names = bare_names(formula._result.domain)
    result = formula._result.renamed(names) if names else formula._result
    values = read_values(point, Scope(result.domain, sequences=tuple(names.values())))
    if result.index is None:
        _require_all(result, values)
    for observation in _observations(values):
        _require_inside(result, result.valid_domain.conditions, observation)
    with mpmath.workdps(_WORKING_DIGITS):
        found = formula.compile("mpmath")(**{s.name: value for s, value in values.items()})
        table = mpmath.matrix(found if isinstance(found, mpmath.matrix) else [found])
        if not all(map(mpmath.isfinite, table)):
            limits = ", ".join(map(present.text_of, formula.conditions))
            hint = f" It needs {limits}, at every index." if result.index and limits else ""
            raise AccuracyError(f"The formula has no finite value at {_listed(values)}.{hint}")
        cells = [
            [_decimal(table, i, j, formula.is_closed_form) for j in range(table.cols)]
            for i in range(table.rows)
        ]
    return _latex(cells) if in_latex else _text(cells)


def _observations(values: dict[sp.Symbol, Any]) -> list[dict[sp.Symbol, sp.Rational]]:
    """The point with each entry of the sequences in turn."""
    sequences = {symbol: value for symbol, value in values.items() if isinstance(value, list)}
    rows = zip(*sequences.values(), strict=False) if sequences else [()]
    return [values | dict(zip(sequences, row, strict=True)) for row in rows]


def _require_all(result: Result, values: dict[sp.Symbol, sp.Rational]) -> None:
    used = needed_symbols(result.expr, result.where)
    needed = [symbol for symbol in result.domain.symbols if symbol in used]
    if matrices := [matrix.symbol for matrix in result.domain.matrices if matrix.symbol in used]:
        raise ArgumentError(
            f"--at takes scalars, but {matrices[0]} is a vector or a matrix. "
            "In Python, pass an array to the formula's compile()."
        )
    if missing := [symbol.name for symbol in needed if symbol not in values]:
        raise ArgumentError(
            f"--at has no value for {', '.join(missing)}. "
            f"The formula needs {', '.join(symbol.name for symbol in needed)}."
        )


def _require_inside(
    result: Result, conditions: tuple[sp.Basic, ...], values: dict[sp.Symbol, sp.Rational]
) -> None:
    for symbol, value in values.items():
        if symbol.is_integer and not value.is_integer:
            raise ArgumentError(f"{symbol} is an integer, so it cannot be {value}.")
    for condition in conditions:
        if not (involved := needed_symbols(condition, result.where)) <= values.keys():
            continue
        region = Region(runnable([condition], list(values), result.where))
        if not region.contains_exactly(list(values.values())):
            at = _listed({s: value for s, value in values.items() if s in involved})
            raise ArgumentError(
                f"The formula holds only for {present.text_of(condition)}, so not at {at}."
            )


def _listed(values: dict[sp.Symbol, sp.Rational]) -> str:
    return ", ".join(f"{symbol} = {value}" for symbol, value in values.items())


def _decimal(table: mpmath.matrix, i: int, j: int, is_closed: bool) -> str:
    """Quadrature is accurate beside the diagonal, so a far smaller entry has fewer digits."""
    value, digits = table[i, j], DIGITS
    if not is_closed and i != j and table.rows == table.cols and value:
        lost = mpmath.log10(mpmath.sqrt(abs(table[i, i] * table[j, j])) / abs(value))
        digits = int(min(DIGITS, _TRUSTED_DIGITS - lost))
    return mpmath.nstr(value, digits, min_fixed=-5) if digits > 0 else "0.0"


def _latex(cells: list[list[str]]) -> str:
    numbers = sp.ImmutableMatrix([[sp.Float(cell, DIGITS) for cell in row] for row in cells])
    return present.latex_of(numbers[0] if len(numbers) == 1 else numbers)


def _text(cells: list[list[str]]) -> str:
    if len(cells) == 1 and len(cells[0]) == 1:
        return cells[0][0]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rows = (", ".join(map(str.rjust, row, widths)) for row in cells)
    return "[" + ",\n ".join(f"[{row}]" for row in rows) + "]"
