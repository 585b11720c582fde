"""A formula that a user offers for comparison, read in the symbols of a result."""

from __future__ import annotations

import inspect
import keyword
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.records import replace_symbols
from symfisher.declare import names
from symfisher.declare.complex_numbers import as_real
from symfisher.declare.expressions import with_complex_names
from symfisher.declare.sources import read
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import ArgumentError, DeclarationError
from symfisher.precision import users_precision
from symfisher.present import inline
from symfisher.result import Result

_LATEX = re.compile(r"[\\$]|[_^]\{")
_SAMPLE_SIZES = ("n", "N")


@dataclass(frozen=True)
class Function:
    """A Python function, with the name of the symbol for each keyword that it takes."""

    call: Callable[..., Any]
    keywords: Mapping[str, str]

    def at(self, values: Mapping[str, Any]) -> Any:
        with users_precision():
            return self.call(**{word: values[name] for word, name in self.keywords.items()})


@dataclass(frozen=True)
class Candidate:
    """`result` has gained the symbol `extra`, if the candidate has a sample size that it lacked."""

    value: sp.Basic | Function
    result: Result
    extra: sp.Symbol | None = None
    is_latex: bool = False


@dataclass(frozen=True)
class _Symbols(Table):
    """Sequences have any entry here, and a sum over the design runs over its own index."""

    design: Variable | None = None

    def entry(self, base: sp.Basic, indices: list[sp.Basic]) -> sp.Basic:
        is_sequence = isinstance(base, sp.IndexedBase)
        return base[tuple(indices)] if is_sequence else super().entry(base, indices)

    def binding(self, name: str, over: type, ends: list[sp.Expr]) -> tuple[Table, sp.Symbol]:
        if self.design and over is sp.Sum and ends == [self.design.lower, self.design.upper]:
            index = self.design.symbol
            return replace(self, symbols={**self.symbols, name: index}), index
        return super().binding(name, over, ends)


def read_candidate(source: Any, result: Result, spell: Callable[[sp.Basic], str]) -> Candidate:
    """`spell` gives the LaTeX of a symbol."""
    if result.is_mean_of_logarithm:  # a candidate need not spell out that 0·log(0) is 0
        variables = (
            v if v.integer else replace(v, lower_closed=False, upper_closed=False)
            for v in result.domain.variables
        )
        result = replace(result, domain=replace(result.domain, variables=tuple(variables)))
    try:
        return _read(source, result, spell)
    except (DeclarationError, ArgumentError):
        if result.about.size == 1:
            for name in (name for name in _SAMPLE_SIZES if name not in _table(result)):
                size = sp.Symbol(name, integer=True, positive=True)
                domain = result.domain.extended(Variable(size, sp.S.One, integer=True))
                with suppress(DeclarationError, ArgumentError):
                    return replace(_read(source, replace(result, domain=domain), spell), extra=size)
        raise


def _table(result: Result) -> Table:
    defined = (symbol for definition in result.where for symbol in definition.meanings)
    symbols = (getattr(s, "base", s) for s in (*defined, *result.domain.symbols))
    return _Symbols({symbol.name: symbol for symbol in symbols}, design=result.index)


def _without_row_labels(text: str, result: Result) -> str:
    """A printed matrix may be pasted back."""
    rows = [line.partition(": ") for line in text.strip().splitlines()]
    is_labelled = [label.strip() for label, *_ in rows] == list(map(inline, result.about.axes))
    return " ".join(row for *_, row in rows) if is_labelled and rows[1:] else text


def _read(source: Any, result: Result, spell: Callable[[sp.Basic], str]) -> Candidate:
    table = _table(result)
    if isinstance(source, Result):
        return _from_result(source, result)
    if callable(source) and not isinstance(source, sp.Basic):
        return Candidate(_function(source, result), result)
    if isinstance(source, str):
        source = _without_row_labels(source, result)
    if isinstance(source, str) and _LATEX.search(source):
        return _from_latex(source, result, spell)
    try:
        return Candidate(_real(read(source, "the candidate", with_complex_names(table))), result)
    except DeclarationError:
        if isinstance(source, str):  # LaTeX without a command, such as "n p (1 - p)"
            with suppress(DeclarationError):
                return _from_latex(source, result, spell)
        raise


def _real(value: sp.Basic) -> sp.Basic:
    with UserInput("the candidate").reporting():
        return as_real(value)


def _from_result(other: Result, result: Result) -> Candidate:
    """Its auxiliary symbols join those of the result, with a prime."""
    table = _table(replace(result, where=()))
    used = sp.Tuple(other.expr, *(m for d in other.where for m in d.meanings.values()))
    values = {}
    for symbol in (getattr(s, "base", s) for s in other.domain.symbols if used.has(s)):
        with UserInput("the candidate").reporting():
            values[symbol] = table.symbol(symbol.name)
    for symbol in (symbol for definition in other.where for symbol in definition.meanings):
        rest = symbol.shape if symbol.is_Matrix else ()
        values[symbol] = symbol.func(f"{symbol.name}'", *rest)
    expr, where = replace_symbols((other.expr, other.where), values)
    return Candidate(expr, replace(result, where=(*result.where, *where)))


def _from_latex(tex: str, result: Result, spell: Callable[[sp.Basic], str]) -> Candidate:
    from symfisher.declare.latex.reading import read_latex  # its parser takes a while to load

    table = _table(result)
    spellings = {name: spell(symbol) for name, symbol in table.symbols.items()}
    shape = result.expr.shape if isinstance(result.expr, sp.MatrixBase) else (1, 1)
    value = read_latex(
        tex,
        with_complex_names(table),
        "the candidate",
        spellings,
        list(map(spell, result.about.axes)),
        shape,
    )
    return Candidate(_real(value), result, is_latex=True)


def _function(call: Callable[..., Any], result: Result) -> Function:
    declared = [getattr(symbol, "base", symbol).name for symbol in result.domain.symbols]
    try:
        parameters = inspect.signature(call).parameters.values()
    except (TypeError, ValueError):
        raise ArgumentError("The function has no signature. Wrap it in a lambda.") from None
    keywords: dict[str, str] = {}
    for parameter in parameters:
        name = names.find(parameter.name, declared)
        if parameter.kind == parameter.VAR_KEYWORD:
            rest = (name for name in declared if name not in keywords.values())
            keywords |= {name + "_" * keyword.iskeyword(name): name for name in rest}
        elif name is not None and parameter.kind != parameter.POSITIONAL_ONLY:
            keywords[parameter.name] = name
        elif parameter.default is parameter.empty:
            raise ArgumentError(
                f"The function needs {parameter.name}, but it is called by keyword with "
                f"the symbols {', '.join(declared)}. Give its arguments those names."
            )
    return Function(call, keywords)
