"""`symfisher report`: a LaTeX document with the information, the bound and their derivations."""

from argparse import ArgumentParser, Namespace

import symfisher as sf
from symfisher.cli import declaration, output
from symfisher.cli.arguments import UsageError, text

SUMMARY = "write a LaTeX document with the information and the bound, derived step by step"


def configure(parser: ArgumentParser) -> None:
    declaration.configure(parser)
    group = parser.add_argument_group("document")
    output.configure_size(group)
    group.add_argument("--title", type=text, help="the title, as plain text")
    group.add_argument(
        "--symbol",
        action="append",
        default=[],
        type=text,
        metavar="NAME=LATEX",
        help=r"the spelling of a name, as in 'scale=\sigma'; repeat it for several",
    )
    group.add_argument("--no-steps", action="store_true", help="leave the derivations out")


def run(options: Namespace) -> None:
    pairs = [spelling.partition("=") for spelling in options.symbol]
    if not all(equals for _, equals, _ in pairs):
        raise UsageError(r"--symbol takes a name and its LaTeX, as in --symbol 'scale=\sigma'.")
    symbols = {name.strip(): spelling.strip() for name, _, spelling in pairs}
    model, given = declaration.model_of(options)
    document = sf.report(
        model,
        title=options.title,
        n=options.n,
        given=given,
        symbols=symbols,
        steps=not options.no_steps,
    )
    print(document, end="")
