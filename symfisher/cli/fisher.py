"""`symfisher fisher`: the expected information."""

from argparse import ArgumentParser, Namespace

from symfisher.cli import declaration, output

SUMMARY = "derive the expected Fisher information"


def configure(parser: ArgumentParser) -> None:
    declaration.configure(parser)
    output.configure(parser)


def run(options: Namespace) -> None:
    model, given = declaration.model_of(options)
    title = output.heading("Fisher information about", model.params, options)
    output.show(model.fisher(options.n, given=given), title, options)
