"""`symfisher check`: is my formula for the information, or for the bound, right?"""

from argparse import ArgumentParser, Namespace

from symfisher.cli import crlb, declaration, fisher, output
from symfisher.cli.arguments import UsageError, text

SUMMARY = "compare your formula with the derived information or bound"
_DIFFERS, _UNDECIDED = 3, 4  # apart from 1 and 2, which say that the command itself failed


def configure(parser: ArgumentParser) -> None:
    declaration.configure(parser)
    group = parser.add_argument_group("your formula", "In plain text or LaTeX.")
    ways = group.add_mutually_exclusive_group(required=True)
    ways.add_argument("--fisher", type=text, metavar="FORMULA", help="the expected information")
    ways.add_argument("--crlb", type=text, metavar="FORMULA", help="the Cramér-Rao bound")
    crlb.configure_target(parser)
    output.configure_size(group)


def run(options: Namespace) -> int:
    if options.target and options.crlb is None:
        raise UsageError("--target goes with --crlb.")
    formula, title = (fisher if options.crlb is None else crlb).derived(options)
    agreement = formula.check(options.fisher if options.crlb is None else options.crlb)
    print(title, formula, f"Your formula: {agreement}", sep="\n")
    return 0 if agreement.ok else _DIFFERS if agreement.verdict == "differs" else _UNDECIDED
