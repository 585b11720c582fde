"""`symfisher fit`: maximum likelihood for the data in a CSV file."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from symfisher.cli import declaration
from symfisher.cli.arguments import UsageError, text
from symfisher.cli.csv_file import read_sheet
from symfisher.progress import progress

if TYPE_CHECKING:
    from symfisher.declare import Scope
    from symfisher.model import Model
    from symfisher.model.sources.base import Source

SUMMARY = "fit a model to a CSV file by maximum likelihood, with standard errors"
_ONES = "1"  # among the columns of a design, the intercept


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=text, help="a CSV file with a header, or - for standard input")
    declaration.configure(parser)
    data = parser.add_argument_group("data", "A symbol is read from the column of its own name.")
    result = parser.add_argument_group("result")
    for group, option, metavar, meaning in (
        (data, "--column", "[SYMBOL=]NAME", "another column for a symbol, or for the observation"),
        (data, "--at", "n=10,T=100", "constant values of known symbols, of the model or a target"),
        (result, "--target", "EXPR", "also estimate this function of the parameters"),
        (result, "--start", "k=2,lam=3", "start values, which are seldom needed"),
    ):
        group.add_argument(option, action="append", type=text, metavar=metavar, help=meaning)
    data.add_argument("--weights", type=text, metavar="NAME", help="the column of frequencies")
    data.add_argument(
        "--event", type=text, metavar="NAME", help="the column with 1 if observed, 0 if censored"
    )
    data.add_argument("--decimal", choices=".,", metavar="MARK", help="the decimal mark: . or ,")
    data.add_argument("--encoding", default="utf-8", help="of the file (default: UTF-8)")
    result.add_argument(
        "--information",
        choices=("observed", "expected"),
        help="where the standard errors come from (default: observed; expected with --adjust)",
    )
    result.add_argument(
        "--adjust",
        choices=("mean", "median"),
        help="solve the score that is adjusted for this bias, which also copes with separation",
    )
    result.add_argument(
        "--level", type=float, default=0.95, help="of the intervals (default: 0.95)"
    )


def run(options: Namespace) -> None:
    model, given = declaration.model_of(options)
    scope = model._scope.with_given(given)
    constants = _values(options.at, scope, "--at")
    if estimated := [param for param in scope.params if param.name in constants]:
        raise UsageError(f"{estimated[0]} is a parameter. Give it a value with --fix, not --at.")
    own = {symbol.name for symbol in model._scope.domain.symbols}
    if (unused := [name for name in constants if name not in own]) and not options.target:
        raise UsageError(f"--at has a value for {unused[0]}, which is no known symbol. Drop it.")
    with progress(None if options.file == "-" and sys.stdin.isatty() else "reading the file"):
        data, origin = _data(model, options, constants)
    fit = model.fit(
        data,
        options.information,
        options.weights and "--weights",
        options.event and "--event",
        given={name: value for name, value in constants.items() if name in own},
        start=_values(options.start, scope, "--start"),
        adjust=options.adjust,
    )
    tables = [f"{origin}\n{fit.summary(options.level)}"]
    if options.target:
        tables.append(repr(fit.delta(options.target, given=constants, level=options.level)))
    print(*tables, sep="\n\n")


def _values(arguments: list[str] | None, scope: Scope, what: str) -> dict[str, Any]:
    """A name that the model lacks is one for a target."""
    from symfisher.declare import names, read_values

    listed = ",".join(arguments or ())
    for name in (clause.partition("=")[0].strip() for clause in listed.split(",")):
        if name.isidentifier() and not names.find(name, [s.name for s in scope.symbols]):
            scope, _ = scope.introduce(name, what)
    values = read_values(listed, scope, what).items()
    return {s.name: list(map(float, v)) if isinstance(v, list) else float(v) for s, v in values}


def _data(model: Model, options: Namespace, constants: dict[str, float]) -> tuple[Any, str]:
    """The columns by symbol, and a sentence that says where they came from."""
    import numpy as np

    from symfisher.fit.data import FromFile

    needed = _needed(model._source)
    chosen = _chosen_columns(model, options, needed[0], constants)
    headings = {name: name for name in needed if name == needed[0] or name not in constants}
    headings |= chosen
    wide = {m.symbol.name for m in model._scope.domain.matrices if m.symbol.cols != 1}
    if lacking := sorted(wide & {*headings} - {*chosen}):
        raise UsageError(
            f"Name the columns of {lacking[0]}, as in --column {lacking[0]}=1,age,dose."
        )
    lists = {
        n: [x.strip() for x in h.split(",")] if n in wide else [h] for n, h in headings.items()
    }
    wanted = dict.fromkeys(
        h for n, own in lists.items() for h in own if h != _ONES or n not in wide
    )
    any_name = len(headings) == 1 and not chosen
    sheet = read_sheet(options.file, options.encoding, wanted, options.decimal, any_name)
    columns = {_ONES: np.ones(len(sheet.rows))} | {
        h: sheet.numbers(h, options.decimal) for h in wanted
    }
    data = FromFile(
        {
            name: np.column_stack([columns[h] for h in own]) if name in wide else columns[own[0]]
            for name, own in lists.items()
        }
    )
    data.index = [row.line for row in sheet.rows]

    def source(heading: str) -> str:
        if heading not in wanted:
            return "ones"
        title = sheet.header[sheet.places[heading]]
        return f'column "{title}"' if title else "the only column"

    sources = ", ".join(
        f"{n.lstrip('-')} from {' and '.join(map(source, x))}" for n, x in lists.items()
    )
    return data, f"Read {len(sheet.rows)} row{'s' * (len(sheet.rows) != 1)}: {sources}."


def _needed(source: Source) -> list[str]:
    """The names of the observations, and then of the known symbols that a fit needs."""
    from symfisher.fit.design import needed_in_data
    from symfisher.model.experiments.regression import Regression
    from symfisher.model.sources.recorded.base import Scheme
    from symfisher.model.sources.regions.base import OverRegion
    from symfisher.model.sources.scalar.law import ScalarLaw
    from symfisher.model.sources.series.base import SeriesSource

    if isinstance(source, Regression):
        values, scope = source.design.values, source.scope
        own = [n for n in _needed(source.design.base) if n not in (s.name for s in values)]
        used = (s for s in scope.domain.symbols if any(x.has(s) for x in values.values()))
        sizes = {n for m in scope.domain.matrices for n in m.symbol.shape}
        return [*own, *(s.name for s in used if s not in (*scope.params, *source.arrays, *sizes))]
    if isinstance(source, Scheme):
        return _needed(source.item)
    if isinstance(source, SeriesSource):
        return [source.name]
    law = source.row_law if isinstance(source, OverRegion) else source.ability(ScalarLaw, "fit").law
    return [symbol.name for symbol in needed_in_data(law)]


def _chosen_columns(
    model: Model, options: Namespace, observation: str, constants: dict[str, float]
) -> dict[str, str]:
    """The headings that the options name, by symbol, or by option for weights and events."""
    chosen = {}
    for argument in options.column or ():
        name, equals, heading = (part.strip() for part in argument.partition("="))
        name, heading = (model._scope.symbol(name).name, heading) if equals else (observation, name)
        if name in (param.name for param in model._scope.params):
            raise UsageError(f"{name} is a parameter. To read it from a column, add --fix {name}.")
        if name in chosen or name in constants:
            raise UsageError(f"--column gives {name} a second source. Keep one.")
        chosen[name] = heading
    flags = {"--weights": options.weights, "--event": options.event}
    chosen |= {option: heading for option, heading in flags.items() if heading is not None}
    if not all(chosen.values()):
        raise UsageError("A column's name cannot be empty. Give the column a heading in the file.")
    return chosen
