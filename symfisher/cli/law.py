"""`symfisher law`: a function of the law, such as its cdf or a quantile."""

import re
from argparse import ArgumentParser, Namespace

from symfisher.cli import declaration, output
from symfisher.cli.arguments import UsageError, text

SUMMARY = "derive a function of the law: its cdf, its hazard, a quantile, a moment"

_PLAIN = ("pdf", "logpdf", "cdf", "survival", "hazard", "mean", "variance", "quantile", "mgf")
_CALL = re.compile(r"(quantile|moment|mgf)\((.+)\)")
_CHOICES = f'{", ".join(_PLAIN)}, "quantile(0.9)", "moment(2)" or "mgf(t)"'


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("function", type=text, help=_CHOICES)
    declaration.configure(parser)
    output.configure(parser)


def run(options: Namespace) -> None:
    call = _CALL.fullmatch(options.function)
    if not (call or options.function in _PLAIN):
        raise UsageError(f'"{options.function}" is no function of a law. Write {_CHOICES}.')
    if options.n != "1":
        raise UsageError("A function of the law is that of one observation, so drop --n.")
    model, given = declaration.model_of(options)
    if call:
        formula = getattr(model, call[1])(call[2], given=given)
    else:
        formula = getattr(model, options.function)()
    output.show(formula, f"{options.function}, for one observation:", options)
