"""Reports: the results of a model, or chosen formulas, as a LaTeX document."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from symfisher.errors import (
    DeclarationError,
    NoClosedFormError,
    NotRegularError,
    SingularInformationError,
)
from symfisher.fit.tables import Summarised
from symfisher.model import Model
from symfisher.model.formulas.formula import Formula
from symfisher.present.document import Entry, Heading, Part, Raw, Refusal, document
from symfisher.public import guarded
from symfisher.result import About

_TITLE = "Fisher information and Cramér-Rao bounds"


class Document(str):
    """The source of a LaTeX document."""

    def write(self, path: str | PathLike[str]) -> Path:
        """Write it to this file, and return the path."""
        Path(path).write_text(self, encoding="utf-8")
        return Path(path)


@guarded
def report(
    *contents: Any,
    title: str | None = None,
    n: Any = 1,
    given: Any = None,
    symbols: Mapping[Any, str] | None = None,
    steps: bool = True,
) -> Document:
    """A complete .tex document, which pdflatex compiles.

    A model contributes its information and its bound for `n` observations, a formula itself, a
    design its table, and a string a paragraph, which is escaped unless it is `Raw`. A list holds
    any of these, and a dictionary gives them headings.
    `symbols` gives the spelling of names, and `steps=False` leaves the derivations out.

    >>> import symfisher as sf
    >>> sf.report(sf.families.poisson(), title="Counts").splitlines()[-1]
    '\\\\end{document}'
    """
    parts = list(_parts(contents, {"n": n, "given": given}))
    if not parts:
        raise DeclarationError("There is nothing to report. Pass a model, or a list of formulas.")
    return Document(document(parts, _TITLE if title is None else str(title), symbols, steps))


def _parts(content: Any, sample: dict[str, Any]) -> Iterator[Part]:
    if isinstance(content, Formula):
        yield Entry(content.steps)
    elif isinstance(content, Model):
        yield from _of_model(content, sample)
    elif isinstance(content, Summarised) and hasattr(content, "latex"):
        title, _, notes = content._summary()
        yield from (f"{title}:", Raw(f"\\[{content.latex()}\\]"), " ".join(notes))
    elif isinstance(content, str):
        yield content
    elif isinstance(content, list | tuple):
        for item in content:
            yield from _parts(item, sample)
    elif isinstance(content, Mapping):
        for heading, item in content.items():
            if isinstance(item, Formula):
                yield Entry(item.steps, str(heading))
            else:
                yield Heading(str(heading))
                yield from map(_nested, _parts(item, sample))
    else:
        raise DeclarationError(
            f"A {type(content).__name__} cannot be reported. Pass a model, such as "
            "families.gamma(), or formulas, such as model.fisher() and estimator.variance()."
        )


def _nested(part: Part) -> Part:
    return replace(part, is_nested=True) if isinstance(part, Entry) else part


def _of_model(model: Model, sample: dict[str, Any]) -> Iterator[Part]:
    """Where a result does not exist, the reason takes its place."""
    scope = model._source.scope
    about: About | None = About(declaration=model._declaration, support=scope.support)
    try:
        yield Entry(model.fisher(**sample).steps)
        about = None
        yield Entry(model.crlb(**sample).steps)
    except (NoClosedFormError, NotRegularError, SingularInformationError) as reason:
        yield Refusal(str(reason), (scope.domain + scope.support).symbols, about)
