"""A formula as stand-alone source in another language."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from types import MappingProxyType

from symfisher.errors import ArgumentError, NotPortableError
from symfisher.evaluate.cells import Cells
from symfisher.evaluate.matrices.integrals import require_no_integral_of_arrays
from symfisher.evaluate.preparation import has_matrices, prepared
from symfisher.evaluate.standalone import inputs_of
from symfisher.export.autodiff import of_tensors
from symfisher.export.interface import Interface, of_scalars, of_short_form
from symfisher.export.languages.autodiff import Jax, Tensors, Torch
from symfisher.export.languages.c import C
from symfisher.export.languages.julia import Julia
from symfisher.export.languages.octave import Octave
from symfisher.export.languages.python import Python
from symfisher.export.languages.r import R
from symfisher.export.loops import has_loops, with_loops
from symfisher.export.matrices.first_try import with_first_try
from symfisher.export.matrices.guarded import of_matrices
from symfisher.export.matrices.readable import as_one_array, on_whole_arrays
from symfisher.export.names import as_identifier, identifiers, in_ascii, is_macro
from symfisher.export.printer import Printer
from symfisher.export.readable.naming import OWN_NAMES
from symfisher.export.short import ShortForm, as_written, shortest
from symfisher.precision import own_arb_precision
from symfisher.present import wording
from symfisher.present.text import description, inline
from symfisher.result import Result, Root

LANGUAGES: MappingProxyType[str, type[Printer]] = MappingProxyType(
    {"python": Python, "c": C, "r": R, "octave": Octave, "matlab": Octave}
    | {"julia": Julia, "jax": Jax, "torch": Torch}
)


@own_arb_precision()
def code(
    result: Result, language: str, name: str | None = None, caveat: str = "", plain: bool = False
) -> str:
    """The source of a function called `name`, which by default says what the formula is."""
    kind = _language(language)
    name = _function_name(result, name, kind)
    with _refusing("This formula", kind):
        require_no_integral_of_arrays(result)
        printer = _printer(kind, name, result, description(result), caveat, plain)
        return in_ascii(kind.module([printer]))


@own_arb_precision()
def model_code(
    formulas: Mapping[str, tuple[Result, str]], language: str, name: str, plain: bool = False
) -> str:
    """One file with a function for each of a model's results, which come with their caveats."""
    kind, printers = _language(language), []
    if name in list(formulas):
        raise ArgumentError(f"The file has a function {name} already. Give it another name.")
    for function, (result, caveat) in formulas.items():
        name, lines = _function_name(result, name, kind), description(result)
        with _refusing(f"The {function} of this model", kind):
            printers.append(_printer(kind, function, result, lines[:1], caveat, plain, name))
    *first, last = formulas
    header = [f"The functions {', '.join(first)} and {last} of one model.", *lines[1:]]
    with _refusing("This model", kind):
        return in_ascii(kind.module(printers, header))


def _language(language: str) -> type[Printer]:
    if not isinstance(language, str) or language.lower() not in LANGUAGES:
        choices = ", ".join(LANGUAGES)
        raise ArgumentError(f"There is no language {language!r}. Choose one of {choices}.")
    return LANGUAGES[language.lower()]


@contextmanager
def _refusing(subject: str, kind: type[Printer]) -> Iterator[None]:
    try:
        yield
    except NotPortableError as error:
        raise NotPortableError(
            f"{subject} cannot be written in {kind.title}, because {error}. "
            "compile() evaluates it in Python."
        ) from None


def _printer(
    kind: type[Printer],
    name: str,
    result: Result,
    title: Sequence[str],
    caveat: str,
    plain: bool,
    prefix: str = "",
) -> Printer:
    if not isinstance(plain, bool):
        raise ArgumentError(f"plain must be True or False, and not {plain!r}.")
    # The private functions carry the name of the exported one, or of the file.
    symbols = (as_identifier(symbol.name.partition("[")[0]) for symbol in result.domain.symbols)
    taken = {s for s in symbols if s.startswith((f"{name}_", f"{prefix or name}_"))}
    interface = _interface(prepared(result), kind, taken, plain)
    header = [*title, wording.validity(result, inline), caveat, *interface.notes]
    return kind(name, interface, list(filter(None, header)), prefix)


def _interface(result: Result, kind: type[Printer], taken: set[str], plain: bool) -> Interface:
    if issubclass(kind, Tensors):
        return of_tensors(result, kind.reserved_in_short() | taken, plain)
    named = partial(identifiers, reserved=kind.reserved() | taken)
    is_of_matrices = result.index is None and has_matrices(result)
    if kind.arrays and (is_of_matrices or result.index):
        result, reserved = as_one_array(result), kind.reserved_on_arrays() | OWN_NAMES | taken
        inputs = inputs_of(result, partial(identifiers, reserved=reserved, strict=False))
        constants = kind.constants([x.name for x in inputs])
        if found := on_whole_arrays(result, inputs, plain, reserved, constants):
            return found
    if is_of_matrices:
        if kind is C:
            raise NotPortableError("C has no matrices, as python, r and octave do")
        if kind is Julia:
            raise NotPortableError("it holds a matrix symbol, which python, r and octave take")
        return _guarded(of_matrices(result, named), result, kind)
    reserved = kind.reserved_in_short() | OWN_NAMES | taken
    reserved |= {s.name for s in result.domain.symbols if is_macro(s.name)} if kind is C else set()
    inputs = inputs_of(result, partial(identifiers, reserved=reserved, strict=False))
    constants, cells = kind.constants([x.name for x in inputs]), Cells.of(result.expr)
    if kind in (Python, R, Octave) and has_loops(result):
        form: ShortForm | None = with_loops(result, cells, reserved, constants)
    elif any(isinstance(definition, Root) for definition in result.where):
        form = None
    else:
        form = as_written(result, cells, inputs) if plain else _shortest(result)
    if form is None:
        return _guarded(of_scalars(result, named, kind.knows_lengths), result, kind)
    return of_short_form(result, form, inputs, reserved, constants, kind.knows_lengths)


@lru_cache(maxsize=64)
def _shortest(result: Result) -> ShortForm | None:
    """The search takes seconds, and serves every language."""
    return shortest(result, Cells.of(result.expr), inputs_of(result))


def _guarded(interface: Interface, result: Result, kind: type[Printer]) -> Interface:
    has_arrays = any(x.is_needed and x.kind != "scalar" for x in interface.arguments)
    return with_first_try(interface, result) if has_arrays and kind is Python else interface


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
