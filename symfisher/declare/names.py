"""Names: which spellings mean the same symbol, and what a misspelt one may have meant."""

from __future__ import annotations

import difflib
import keyword
import unicodedata
from collections.abc import Collection
from types import MappingProxyType

import sympy as sp

CONSTANTS = MappingProxyType(
    {
        "pi": sp.pi,
        "π": sp.pi,
        "E": sp.E,
        "e": sp.E,
        "oo": sp.oo,
        "inf": sp.oo,
        "Inf": sp.oo,
        "EulerGamma": sp.EulerGamma,
        "True": sp.true,
        "False": sp.false,
    }
)


def find(name: str, declared: Collection[str]) -> str | None:
    """Return the declared name that `name` spells, as `θ` spells `theta` and `lambda_` `lambda`."""
    if name in declared:
        return name
    if name in CONSTANTS:
        return None
    spelling = in_latin(name)
    matches = [other for other in declared if in_latin(other) == spelling]
    return matches[0] if len(matches) == 1 else None


def in_latin(name: str) -> str:
    if not name.isascii():
        name = "".join(map(_letter_name, unicodedata.normalize("NFKC", name)))
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


def suggestion(name: str, known: Collection[str]) -> str:
    """Return a question that proposes what `name` was meant to be, or nothing."""
    spellings = {in_latin(other).lower(): other for other in known}
    close = difflib.get_close_matches(in_latin(name).lower(), spellings, n=1, cutoff=0.65)
    meant = _as_product(name, known) or (spellings[close[0]] if close else None)
    return f" Did you mean {meant}?" if meant else ""


def undeclared_message(name: str, declared: Collection[str]) -> str:
    hint = suggestion(name, ["pi", "π", *declared])
    hint = " It is the imaginary unit in a Gaussian with complex=True." if name == "I" else hint
    listed = f" The declared names are {', '.join(declared)}." if declared else ""
    return f"{name} is not declared.{hint}{listed} Declare a known quantity in given=."


def _letter_name(letter: str) -> str:
    words = unicodedata.name(letter, "").split()
    if len(words) != 4 or words[0] != "GREEK":
        return letter
    name = words[3].lower().replace("lamda", "lambda")
    return name.capitalize() if words[1] == "CAPITAL" else name


def _as_product(name: str, known: Collection[str]) -> str | None:
    factors = []
    while name:
        head = max((other for other in known if name.startswith(other)), key=len, default="")
        if not head:
            return None
        factors.append(head)
        name = name[len(head) :]
    return "*".join(factors) if len(factors) > 1 else None
