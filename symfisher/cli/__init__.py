"""The command line. A subcommand is a module with `configure(parser)` and `run(options)`.

These modules import SymPy and the library inside `run`, so that help comes at once.
"""

from __future__ import annotations

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence

from symfisher import __version__
from symfisher.cli import bias, check, code, crlb, design, families, fisher, fit, law, report
from symfisher.cli.arguments import UsageError, shielded
from symfisher.errors import SymfisherError

COMMANDS = {
    "fisher": fisher,
    "crlb": crlb,
    "bias": bias,
    "law": law,
    "code": code,
    "report": report,
    "check": check,
    "fit": fit,
    "design": design,
    "families": families,
}

_KEYWORD = re.compile(
    r"\b(normalize=True|(?:pdf|logpdf|cdf|loglik|cumulant|variance|cov|index|over|params|given|"
    r"target|at|criterion|n|start|event|information)="
    r"(?![-\w=]))"
)
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports the two signals


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    # Redirected on Windows, they would use a code page, which lacks Greek and spoils source code.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    try:
        status = _run(argv)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again at exit, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except UsageError as error:
        return _fail(str(error), status=2)
    except (SymfisherError, OSError) as error:
        return _fail(_with_hint(str(error), is_fit="fit" in argv[:1]))
    except Exception as error:
        return _fail(f"{error!r}. This is a fault in symfisher; please report the command.")
    return status


def _run(argv: Sequence[str]) -> int:
    try:
        options = _parser().parse_args(shielded(argv))
    except SystemExit as stop:
        return int(stop.code or 0)
    return COMMANDS[options.command].run(options) or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="symfisher",
        description="Fisher information and Cramér-Rao bounds in closed form, checked numerically.",
        epilog='example: symfisher fisher "lam*exp(-lam*x)" --over "x > 0" --params "lam > 0"',
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"symfisher {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, title="commands")
    for name, module in COMMANDS.items():
        summary = module.SUMMARY
        module.configure(
            commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        )
    return parser


def _with_hint(message: str, is_fit: bool) -> str:
    """The library's messages speak of keyword arguments; say which options those are."""
    keywords = dict.fromkeys(_KEYWORD.findall(message))
    options = ", ".join(f"{keyword} is --{keyword.partition('=')[0]}" for keyword in keywords)
    if is_fit:
        options = options.replace("--given", "--given, with the values in --at")
    return f"{message}\nOn the command line, {options}." if options else message


def _fail(message: str, status: int = 1) -> int:
    print(f"symfisher: error: {message}", file=sys.stderr)
    return status
