"""`symfisher families`: the catalogue."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from symfisher.cli.arguments import UsageError, text

if TYPE_CHECKING:
    from symfisher.families.family import Family, Sized

SUMMARY = "list the families that can be named in place of a density"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "word", nargs="?", default="", type=text, help="keep the names and titles that contain it"
    )


def run(options: Namespace) -> None:
    from symfisher.families import search

    found = search(options.word)
    if not found:
        raise UsageError(f'No name or title contains "{options.word}". Leave it out to list all.')
    rows = [("name", "parameters", "support", "title"), *map(_row, found)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(family: Family | Sized) -> tuple[str, str, str, str]:
    given = f"; given {family.given}" if family.given else ""
    support = f"{family.over} real" if family.over.replace(", ", "").isalpha() else family.over
    return family.name, family.params + given, support, family.title
