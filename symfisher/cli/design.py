"""`symfisher design`: an optimal design."""

from argparse import ArgumentParser, Namespace

from symfisher.cli import crlb, declaration
from symfisher.cli.arguments import text

SUMMARY = "find the values of known symbols at which it is best to observe"


def configure(parser: ArgumentParser) -> None:
    declaration.configure(parser)
    crlb.configure_target(parser)
    group = parser.add_argument_group("design")
    group.add_argument("--region", required=True, type=text, help='a box, as in "0 <= t <= 150"')
    group.add_argument(
        "--at", action="append", default=[], type=text, metavar="a=0,b=1", help="all other symbols"
    )
    group.add_argument("--criterion", choices=("D", "A"), default="D", help="determinant or trace")
    group.add_argument("--to", choices=("text", "latex"), default="text", help="the notation")


def run(options: Namespace) -> None:
    from symfisher.declare import read_values

    model, given = declaration.model_of(options)
    values = read_values(",".join(options.at), model._with_given(given))
    design = model.optimal_design(options.region, values, options.criterion, options.target)
    print(design.latex() if options.to == "latex" else design)
