"""Users' names and words in LaTeX, in a form that pdflatex sets without extra packages."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping

from symfisher.algebra.names import GREEK_ALIASES

_GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi"),
    *("omega", "varepsilon", "vartheta", "varphi", "varrho", "ell"),
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"),
)
# Each combining mark with its command in mathematics and in text.
_ACCENTS = {
    "\u0300": ("grave", "`"),
    "\u0301": ("acute", "'"),
    "\u0302": ("hat", "^"),
    "\u0303": ("tilde", "~"),
    "\u0304": ("bar", "="),
    "\u0306": ("breve", "u"),
    "\u0307": ("dot", "."),
    "\u0308": ("ddot", '"'),
    "\u030a": ("mathring", "r"),
    "\u030b": ("ddot", "H"),
    "\u030c": ("check", "v"),
    "\u0327": ("", "c"),
}
_IN_NAMES = {
    **{character: "\\" + character for character in "#$%&_{} "},
    "\\": r"\backslash{}",
    "^": r"\wedge{}",
    "~": r"\sim{}",
}
_SIGNS = {
    "≤": r"\le",
    "≥": r"\ge",
    "≠": r"\ne",
    "≈": r"\approx",
    "∞": r"\infty",
    "±": r"\pm",
    "×": r"\times",
    "⊗": r"\otimes",
    "·": r"\cdot",
    "∂": r"\partial",
    "∈": r"\in",
    "→": r"\to",
    "ᵀ": r"^{\top}",
    "′": "'",
    "−": "-",
    "√": r"\surd",
    "°": r"^{\circ}",
    "<": "<",
    ">": ">",
    "|": "|",
    "*": "*",
    "\\": r"\backslash",
    "~": r"\sim",
    "{": r"\{",
    "}": r"\}",
}
_IN_TEXT = {
    **{character: "\\" + character for character in "#%&_"},
    **{character: f"{{${sign}$}}" for character, sign in _SIGNS.items()},
    "$": r"{$\$$}",
    "^": r"\^{}",
    '"': "''",
    "[": "{[}",
    "]": "{]}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "…": r"\dots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "ı": r"\i{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "œ": r"\oe{}",
    "Œ": r"\OE{}",
}


def spellings(names: Iterable[str], chosen: Mapping[str, str]) -> dict[str, str]:
    """A spelling for each name. Where two would look alike, the later one gets a tilde."""
    found = dict(chosen)
    for name in names:
        if name not in found:
            spelling = latex_name(name)
            while spelling in found.values():
                spelling = rf"\tilde{{{spelling}}}"
            found[name] = spelling
    return found


def latex_name(name: str) -> str:
    """Greek as Greek, x_1 and q3 with subscripts, and words such as log_scale kept whole."""
    if name.endswith("_star") and (stem := name.removesuffix("_star")).isalpha():
        return rf"{latex_name(stem)}_{{\star}}"
    if name.endswith("_hat") and name != "_hat":
        return rf"\hat{{{latex_name(name.removesuffix('_hat'))}}}"
    if name.endswith("bar") and (barred := _letter(name[:-3])):
        return rf"\bar{{{barred}}}"
    if differential := re.fullmatch(r"d(\w+)('+)|d(²?)\((\w+)\)", name):
        of, primes, squared, function = differential.groups()
        mark = f"_{{{len(primes)}}}" if primes else "^{2}" * len(squared)
        return rf"\mathrm{{d}}{mark} {latex_name(of or function)}"
    head, _, tail = name.partition("_")
    numbered = re.fullmatch(r"(\D+)([0-9]*)", head)
    letter = _letter(numbered[1]) if numbered else None
    if letter is None and head and re.fullmatch("[0-9]+", tail):
        return f"{_word(head)}_{{{tail}}}"
    if numbered is None or letter is None:
        return _word(name)
    parts = [part for part in (numbered[2], *tail.split("_")) if part]
    subscript = ",".join(_subscript(part) for part in parts)
    return f"{letter}_{{{subscript}}}" if parts else letter


def escaped(words: str) -> str:
    """Running text. A character that pdflatex has no glyph for is shown by its code point."""
    words = re.sub(r"'+(?=\()", lambda primes: "′" * len(primes[0]), words)
    return "".join(map(_in_text, _clusters(" ".join(words.split()))))


def _subscript(part: str) -> str:
    return part if part.isascii() and part.isdigit() else _letter(part) or _word(part)


def _clusters(text: str) -> list[str]:
    """Each character with the accents that it carries."""
    parts = (c if c in _IN_TEXT else unicodedata.normalize("NFD", c) for c in text)
    return re.findall(".[\u0300-\u036f]*", "".join(parts), flags=re.DOTALL)


def _letter(name: str) -> str | None:
    clusters = _clusters(name)
    if len(clusters) == 1 and clusters[0][1:]:
        base = _letter(clusters[0][0])
        return base and _accented(base, clusters[0][1:])
    if len(name) == 1 and name.isascii():
        return name if name.isalpha() else None
    words = unicodedata.name(name, "").split() if len(name) == 1 else []
    if words[:1] == ["GREEK"]:
        name = words[-1].capitalize() if "CAPITAL" in words else words[-1].lower()
    name = GREEK_ALIASES.get(name, name)
    return "\\" + name if name in _GREEK else None


def _accented(base: str, marks: str) -> str:
    for mark in marks:
        command = _ACCENTS.get(mark, ("", ""))[0]
        base = rf"\{command}{{{base}}}" if command else base
    return base


def _word(name: str) -> str:
    return rf"\mathrm{{{''.join(map(_in_name, _clusters(name)))}}}"


def _in_name(cluster: str) -> str:
    if cluster.isascii() and cluster.isprintable():
        return _IN_NAMES.get(cluster, cluster)
    letter = _letter(cluster)
    return f"{{{letter}}}" if letter else rf"\text{{{_code_point(cluster)}}}"


def _in_text(cluster: str) -> str:
    base, marks = cluster[0], cluster[1:]
    if base.isascii() and base.isalpha():
        for mark in filter(_ACCENTS.__contains__, marks):
            base = rf"\{_ACCENTS[mark][1]}{{{base}}}"
        return base
    if base in _IN_TEXT or (base.isascii() and base.isprintable()):
        return _IN_TEXT.get(base, base)
    if letter := _letter(cluster):
        return f"{{${letter}$}}"
    kind, _, plain = unicodedata.decomposition(base).partition(" ")
    if kind in ("<super>", "<sub>") and " " not in plain:
        inside = _in_text(chr(int(plain, 16)))
        return rf"\text{kind[1:-1]}script{{{inside}}}"
    return _code_point(cluster)


def _code_point(cluster: str) -> str:
    return f"(U+{ord(cluster[0]):04X})"
