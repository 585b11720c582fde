"""`symfisher crlb`: the Cramér-Rao bound."""

from argparse import ArgumentParser, Namespace

from symfisher.cli import declaration, output
from symfisher.cli.arguments import text

SUMMARY = "derive the Cramér-Rao bound on the variance of an unbiased estimator"


def configure(parser: ArgumentParser) -> None:
    declaration.configure(parser)
    configure_target(parser)
    output.configure(parser)


def configure_target(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        action="append",
        type=text,
        metavar="EXPR",
        help="a function of the parameters; repeat it for several (default: every parameter)",
    )


def target_of(options: Namespace) -> str | list[str] | None:
    """A lone target may itself be a list, as in "[mu, sigma^2]"."""
    return options.target[0] if len(options.target or ()) == 1 else options.target


def derived(options: Namespace) -> output.Titled:
    model, given = declaration.model_of(options)
    title = output.heading("Cramér-Rao bound for", options.target or model.params, options)
    return model.crlb(target_of(options), options.n, given=given), title


def run(options: Namespace) -> None:
    output.show(*derived(options), options)
