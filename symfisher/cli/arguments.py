"""Mathematics as command-line arguments."""

from __future__ import annotations

import re
from collections.abc import Sequence

_OPTION = re.compile(r"-h$|--$|--[a-z]")


class UsageError(Exception):
    """Options that do not go together, or one that is missing."""


def shielded(argv: Sequence[str]) -> list[str]:
    """A space before "-x^2/2" stops argparse from taking it for an option."""
    return [f" {arg}" if arg.startswith("-") and not _OPTION.match(arg) else arg for arg in argv]


def text(argument: str) -> str:
    """An argument as it was typed, without the space that shielded it."""
    return argument.strip()
