"""The options that say how a formula is shown, and the showing."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from symfisher.cli.arguments import text
from symfisher.errors import ArgumentError

if TYPE_CHECKING:
    from symfisher.model.formulas.formula import Formula

LANGUAGES = ("python", "c", "r", "octave", "matlab", "julia", "jax", "torch")
Titled = tuple["Formula", str]


def configure(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("result")
    configure_size(group)
    group.add_argument(
        "--at", action="append", type=text, metavar="k=2,z=[1,3]", help="print decimal values"
    )
    group.add_argument(
        "--to",
        choices=("text", "latex", *LANGUAGES),
        default="text",
        help="the notation, or a language to write a function in",
    )
    group.add_argument("--steps", action="store_true", help="show the derivation too")
    configure_plain(group)


def configure_plain(group: Any) -> None:
    group.add_argument(
        "--plain", action="store_true", help="code with no guard against the loss of digits"
    )


def configure_size(group: Any) -> None:
    group.add_argument(
        "--n", default="1", type=text, help="the number of observations: a number or a new name"
    )


def heading(what: str, subjects: Sequence[object], options: Namespace) -> str:
    """What a result is: a matrix's rows follow the order of `subjects`."""
    size = options.n
    sample = "one observation" if size == "1" else f"{size} observations"
    if options.first or options.ranks or options.removals:
        sample = "one experiment" if size == "1" else f"{size} experiments"
    if options.censor_quantile:
        sample = "each item of a large sample" if size == "1" else f"a large sample of {size} items"
    if options.predictor:
        sample = "the design" if size == "1" else f"{size} replicates of the design"
    if options.previous or options.spectrum is not None or options.transitions is not None:
        sample = "each observation of a long series" if size == "1" else f"a series of {sample}"
    elif options.index and ".." not in options.index:
        sample = f"{'one record' if size == '1' else f'{size} records'} over {options.index}"
    elif options.index:
        sample = (
            f"{'' if size == '1' else f'{size} replicates of '}the observations {options.index}"
        )
    listed = ", ".join(map(str, subjects))
    return f"{what} {f'({listed})' if len(subjects) > 1 else listed}, from {sample}:"


def show(formula: Formula, title: str, options: Namespace) -> None:
    """Print the result. If it is meant for pasting, all else goes to standard error."""
    in_latex = options.to == "latex"
    if options.to in LANGUAGES:
        if options.at:
            raise ArgumentError(f"--at gives numbers and --to {options.to} gives code. Drop one.")
        result = formula.code(options.to, plain=options.plain).rstrip()
    elif options.plain:
        raise ArgumentError("--plain is for source code. Add a language, as in --to python.")
    elif options.at:
        from symfisher.cli.point import decimal_value

        result = decimal_value(formula, ",".join(options.at), in_latex)
    else:
        result = formula.latex() if in_latex else repr(formula)
    notes = sys.stderr if options.at or options.to != "text" else sys.stdout
    print(title, file=notes, flush=True)
    print(result, flush=True)
    for line in (line for line in _remarks(formula) if line not in result):
        print(line, file=notes)
    if options.steps:
        print(
            "\nSteps:", formula.steps.latex() if in_latex else formula.steps, sep="\n", file=notes
        )


def _remarks(formula: Formula) -> Iterator[str]:
    from symfisher.present import text_of, wording

    if stated := [wording.condition_in_words(c, text_of) for c in formula.conditions]:
        yield f"Valid for {', '.join(stated)}."
    if not formula.is_closed_form:
        yield "No closed form was found: an integral or a sum is left, which --at evaluates."
    if not formula.quick_check.ok:
        yield formula._caveat
