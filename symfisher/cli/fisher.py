"""`symfisher fisher`: the expected information."""

from argparse import ArgumentParser, Namespace

from symfisher.cli import declaration, output

SUMMARY = "derive the expected Fisher information"


def configure(parser: ArgumentParser) -> None:
    declaration.configure(parser)
    output.configure(parser)


def derived(options: Namespace) -> output.Titled:
    model, given = declaration.model_of(options)
    title = output.heading("Fisher information about", model.params, options)
    return model.fisher(options.n, given=given), title


def run(options: Namespace) -> None:
    output.show(*derived(options), options)
