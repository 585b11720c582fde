"""A whole LaTeX document that states results and derives them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import sympy as sp

from symfisher.algebra.records import replace_symbols
from symfisher.derive.likelihood import LOG_DENSITY
from symfisher.present import wording
from symfisher.present.latex.display import Typesetter, declared_symbols
from symfisher.present.layout import (
    Line,
    definitions,
    estimators,
    is_symmetric,
    label_of,
    symbols_of_connection,
)
from symfisher.present.notation import Latex
from symfisher.present.steps.order import sides
from symfisher.present.steps.telling import Steps, numbered
from symfisher.result import About, Label, Quantity, Result, Step

_TEXT_WIDTH = 450.0  # in points, a little under what the preamble leaves
_PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage{amsmath,amssymb}
\usepackage[margin=25mm]{geometry}
\allowdisplaybreaks
\setlength{\parindent}{0pt}
\setlength{\parskip}{0.6ex}
\setlength{\emergencystretch}{\textwidth}"""
# A pattern that finds a sign in the body, and what the sign means.
_GLOSSARY = {
    r"\\gamma_\{\\mathrm\{E\}\}": r"$\gamma_{\mathrm{E}}$ is Euler's constant",
    r"\\psi(?:'|\^\{\(|\(|\\left)": r"$\psi = \Gamma'/\Gamma$ is the digamma function",
    r"\\mathrm\{B\}": r"$\mathrm{B}$ is the beta function",
    r"\\zeta'*(?:\(|\\left)": r"$\zeta$ is the zeta function",
    r"F_\{\d+\}\\?(?:\(|left)": r"${}_pF_q$ is the hypergeometric function",
    r"\\operatorname\{Li\}": r"$\operatorname{Li}_s$ is the polylogarithm",
    r"\\Phi(?:\\left)?\([^=&]*, [^=&]*, ": r"$\Phi(z, s, a)$ is Lerch's transcendent",
    r"\\operatorname\{Ei?\}": (
        r"$\operatorname{Ei}$ and $\operatorname{E}_\nu$ are the exponential integrals"
    ),
    r"\\[Gg]amma(?:\\left)?\([^()=&]*, ": (
        r"$\gamma(a, x)$ and $\Gamma(a, x)$ are the lower and upper incomplete gamma functions"
    ),
    r"[IK]_\{[^{}]*\}(?:\(|\\left)": r"$I_\nu(x)$ and $K_\nu(x)$ are the modified Bessel functions",
    r"\\partial_\{": r"$\partial_\nu$ differentiates in the order",
    r"\\otimes": r"$\otimes$ is the Kronecker product",
    r"\\operatorname\{vec\}": r"$\operatorname{vec}$ stacks the columns of a matrix",
    r"I \+ K_|K_\{\w+,\w+\}": r"$K$ is the commutation matrix",
    r"\\mathcal\{D\}": r"$\mathcal{D}$ is the duplication matrix",
    r"\\mathcal\{R\}": r"$\mathcal{R}(X)$ is the real form, of twice the size, of the Hermitian "
    r"matrix whose real and imaginary parts add up to $X$",
    r"\\overline": "a bar is a mean over the sample",
}


@dataclass(frozen=True)
class Heading:
    words: str


@dataclass(frozen=True)
class Entry:
    """One result. `title` takes the place of its own heading. It may lie under a `Heading`."""

    steps: Steps
    title: str | None = None
    is_nested: bool = False


@dataclass(frozen=True)
class Refusal:
    """Why a model, which has these symbols, lacks a result. If it has none, `about` states it."""

    reason: str
    symbols: tuple[sp.Basic, ...]
    about: About | None = None


class Raw(str):
    """A paragraph that is LaTeX already, and so is not escaped."""


Part = Heading | Entry | Refusal | str


def document(
    parts: Sequence[Part], title: str, symbols: Mapping[object, str] | None, with_steps: bool
) -> str:
    """A string among the parts is a paragraph."""
    derivations = [part.steps for part in parts if isinstance(part, Entry)]
    declared = [symbol for steps in derivations for symbol in declared_symbols(steps.result)]
    declared += [symbol for part in parts if isinstance(part, Refusal) for symbol in part.symbols]
    mathematics = [
        expr
        for steps in derivations
        for expr in (*steps.parts, *(part for _, part in steps.result.about.declaration))
    ]
    notation = Latex(Typesetter(declared, mathematics, symbols, _TEXT_WIDTH))
    writer = _Writer(notation, with_steps)
    body = notation.joined([block for part in parts for block in writer.blocks(part)])
    meanings = [meaning for sign, meaning in _GLOSSARY.items() if re.search(sign, body)]
    glossary = (
        [rf"\bigskip\textbf{{Notation.}} Here {wording.listed(meanings)}."] if meanings else []
    )
    head = f"\\begin{{center}}\\Large {_wrappable(notation.words(title))}\\end{{center}}"
    return (
        notation.joined([_PREAMBLE, r"\begin{document}", head, body, *glossary, r"\end{document}"])
        + "\n"
    )


def _wrappable(tex: str) -> str:
    """With places to break inside a run that has no spaces, such as a formula in a message."""
    return re.sub(
        r"\S{40,}", lambda run: re.sub(r"(?<=[)/,])|(?<=\\_)", r"\\allowbreak{}", run[0]), tex
    )


class _Writer:
    """Remembers the model and the steps that were last given, so as not to repeat them."""

    def __init__(self, notation: Latex, with_steps: bool) -> None:
        self._notation, self._with_steps = notation, with_steps
        self._numbers = [0]
        self._model: object = None
        self._told: list[tuple[str, tuple[Step, ...]]] = []

    def blocks(self, part: Part) -> Iterator[str]:
        if isinstance(part, Raw):
            yield part
        elif isinstance(part, Refusal):
            if part.about:
                yield r"\bigskip"
                yield from self._declaration(part.about)
                self._model = None
            yield _wrappable(self._notation.prose(part.reason))
        elif isinstance(part, str):
            yield _wrappable(self._notation.prose(part))
        elif isinstance(part, Heading):
            self._model, self._numbers = None, [self._numbers[0] + 1, 0]
            yield rf"\section{{{_wrappable(self._notation.prose(part.words))}}}"
        else:
            yield from self._entry(part)

    def _entry(self, entry: Entry) -> Iterator[str]:
        notation, result = self._notation, entry.steps.result
        about = result.about
        name = notation.prose(entry.title or wording.capitalised(about.title))
        self._numbers = self._numbers if entry.is_nested else self._numbers[:1]
        self._numbers[-1] += 1
        yield rf"\{'sub' * entry.is_nested}section{{{_wrappable(name)}}}"
        if (model := (about.declaration, about.support)) != self._model:
            yield from self._declaration(about)
            self._model = model
        yield self._statement(result)
        yield " ".join(self._remarks(entry.steps))
        if self._with_steps:
            yield from self._derivation(entry.steps)
        self._told.append((".".join(map(str, self._numbers)), tuple(entry.steps)))

    def _declaration(self, about: About) -> Iterator[str]:
        notation, blocks = self._notation, []
        for place, (label, part) in enumerate(about.declaration):
            article = "a" if label in (Label.DENSITY_KERNEL, Label.MASS_KERNEL) else "the"
            lead = f"{'and' if place else 'The model has'} {article} {notation.prose(label)}"
            is_list = wording.is_list_of_changes(part)
            lines = [Line(tuple(e.args)) for e in part] if is_list else [Line((part,))]
            blocks += [notation.prose(label) if is_list else lead, notation.display(lines)]
        if support := wording.observed(about.declaration, about.support, notation.math):
            blocks.append(f"for {wording.listed(support)}.")
        if blocks:
            yield "\n".join(blocks)

    def _statement(self, result: Result) -> str:
        notation, about, label = self._notation, result.about, label_of(result)
        heading = wording.heading(about, notation.math, notation.words)
        lead = " ".join([*wording.coordinates(about, notation.math), f"{heading}:"])
        sides = (result.expr,) if label is None else (label, result.expr)
        lines = _estimates(result) or symbols_of_connection(result) or [Line(sides, about.axes)]
        display = notation.display(lines, definitions(result), result.exact)
        return f"{lead}\n{display}"

    def _remarks(self, steps: Steps) -> Iterator[str]:
        expr = steps.result.expr
        if isinstance(expr, sp.MatrixBase) and is_symmetric(expr):
            yield "The matrix is symmetric."
        if not steps.result.exact:
            yield "It is an approximation for a large sample."
        yield steps.conditions_in_words(self._notation)
        yield steps.check_in_words(self._notation)

    def _derivation(self, steps: Steps) -> Iterator[str]:
        notation, (left, sections) = self._notation, self._untold(list(steps))
        last = left[-1] if left else None
        is_stated = last is not None and sides(last)[-1] == steps.result.expr
        if left or sections:
            earlier = f" It builds on {wording.listed(sections)}." if sections else ""
            yield rf"\textbf{{Derivation.}}{earlier}\nopagebreak"
        items = list(numbered(left[: len(left) - is_stated], steps.result, notation))
        yield from items
        if last is not None and is_stated:
            lead = wording.capitalised(notation.prose(last.rule))
            if last.via is not None:
                lead += f": {notation.math(sp.Eq(*sides(last)[:2], evaluate=False))}"
            yield notation.item(len(items) + 1, f"{lead}. This gives the formula above.", "")

    def _untold(self, steps: list[Step]) -> tuple[list[Step], list[str]]:
        """The steps that no earlier derivation begins with, and the sections that have the rest."""
        left: list[Step] = []
        sections: list[str] = []
        while steps:
            number, told = max(self._told, key=lambda t: _shared(t[1], steps), default=("", ()))
            shared = _shared(told, steps) if not left or sides(steps[0])[0] == LOG_DENSITY else 0
            if shared > 1:
                sections.append(f"Section~{number}")
            else:
                left.append(steps[0])
            steps = steps[max(shared, 1) :]
        return left, list(dict.fromkeys(sections))


def _estimates(result: Result) -> list[Line]:
    """The maximum likelihood estimator of a function is that function of the estimators."""
    about, expr = result.about, result.expr
    values = list(expr) if isinstance(expr, sp.Tuple | sp.MatrixBase) and about.axes[1:] else [expr]
    if about.quantity != Quantity.MLE or about.is_part or len(values) != len(about.axes):
        return []
    hats = estimators(result)
    lefts = [replace_symbols(target, hats) for target in about.axes]
    pairs = zip(lefts, values, strict=True)
    return [Line((value,) if str(left) == str(value) else (left, value)) for left, value in pairs]


def _shared(first: Sequence[Step], second: Sequence[Step]) -> int:
    """The number of steps with which both begin."""
    pairs = list(zip(first, second, strict=False))
    return next((place for place, (a, b) in enumerate(pairs) if a != b), len(pairs))
