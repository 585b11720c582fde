"""A formula as stand-alone source in another language."""

from __future__ import annotations

import re
from functools import partial
from types import MappingProxyType

from symfisher.errors import ArgumentError, NotPortableError
from symfisher.evaluate.preparation import has_matrices, prepared
from symfisher.export.interface import Interface, of_scalars
from symfisher.export.languages.c import C
from symfisher.export.languages.octave import Octave
from symfisher.export.languages.python import Python
from symfisher.export.languages.r import R
from symfisher.export.matrices.guarded import of_matrices
from symfisher.export.names import as_identifier, identifiers, in_ascii
from symfisher.export.printer import Printer
from symfisher.precision import own_arb_precision
from symfisher.present import wording
from symfisher.present.text import description, inline
from symfisher.result import Result

LANGUAGES: MappingProxyType[str, type[Printer]] = MappingProxyType(
    {"python": Python, "c": C, "r": R, "octave": Octave, "matlab": Octave}
)


@own_arb_precision()
def code(result: Result, language: str, name: str | None = None, caveat: str = "") -> str:
    """The source of a function called `name`, which by default says what the formula is."""
    if not isinstance(language, str) or language.lower() not in LANGUAGES:
        choices = ", ".join(LANGUAGES)
        raise ArgumentError(f"There is no language {language!r}. Choose one of {choices}.")
    kind = LANGUAGES[language.lower()]
    try:
        name = _function_name(result, name, kind)
        printer = kind(name, _interface(prepared(result), kind, name))
        header = [*description(result), wording.validity(result, inline), caveat]
        return in_ascii(printer.module(header if caveat else header[:-1]))
    except NotPortableError as error:
        raise NotPortableError(
            f"This formula cannot be written in {kind.title}, because {error}. "
            "compile() evaluates it in Python."
        ) from None


def _interface(result: Result, kind: type[Printer], name: str) -> Interface:
    symbols = (as_identifier(symbol.name.partition("[")[0]) for symbol in result.domain.symbols)
    # The inner functions carry the name of the exported one.
    reserved = kind.reserved().union(s for s in symbols if s.startswith(f"{name}_"))
    named = partial(identifiers, reserved=reserved)
    if result.index is not None or not has_matrices(result):
        return of_scalars(result, named, knows_lengths=kind is not C)
    if kind is C:
        raise NotPortableError("C has no matrices, as python, r and octave do")
    return of_matrices(result, named)


def _function_name(result: Result, name: str | None, kind: type[Printer]) -> str:
    if name is None:
        name = as_identifier(result.about.title).lower()[:40]
        return f"{name}_of" if kind.is_taken(name) or "_" not in name else name
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", name):
        raise ArgumentError(
            f"{name!r} cannot name a function. Use up to 40 ASCII letters, digits and underscores, "
            "starting with a letter."
        )
    if kind.is_taken(name):
        raise ArgumentError(f"The name {name} is taken in {kind.title}. Try name='{name}_of'.")
    return name
