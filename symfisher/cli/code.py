"""`symfisher code`: one source file for a model."""

from argparse import ArgumentParser, Namespace

from symfisher.cli import declaration, output
from symfisher.cli.arguments import text

SUMMARY = "write a source file with the log-density, the score and the information"


def configure(parser: ArgumentParser) -> None:
    declaration.configure(parser)
    group = parser.add_argument_group("file")
    group.add_argument("--to", choices=output.LANGUAGES, default="python", help="the language")
    group.add_argument("--name", default="model", type=text, help="the file's name in Octave")
    output.configure_plain(group)


def run(options: Namespace) -> None:
    model, _ = declaration.model_of(options)
    print(model.code(options.to, options.name, plain=options.plain), end="")
