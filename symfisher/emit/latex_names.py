"""How the name of a symbol is set in LaTeX."""

from __future__ import annotations

import re
import unicodedata

_GREEK = (
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "iota", "kappa"),
    *("lambda", "mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi"),
    *("omega", "varepsilon", "vartheta", "varphi", "varrho", "ell"),
    *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Upsilon", "Phi", "Psi", "Omega"),
)
_SPELLINGS = {"lam": "lambda", "lamda": "lambda", "Lam": "Lambda", "Lamda": "Lambda"}
_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{} "},
    "\\": r"\backslash{}",
    "^": r"\wedge{}",
    "~": r"\sim{}",
}


def latex_name(name: str) -> str:
    """Greek as Greek, x_1 and q3 with subscripts, and words such as log_scale kept whole."""
    head, _, tail = name.partition("_")
    numbered = re.fullmatch(r"(\D+)([0-9]*)", head)
    letter = _letter(numbered[1]) if numbered else None
    if numbered is None or letter is None:
        return _word(name)
    parts = [part for part in (numbered[2], *tail.split("_")) if part]
    subscript = ",".join(part if part.isdigit() else _letter(part) or _word(part) for part in parts)
    return f"{letter}_{{{subscript}}}" if parts else letter


def _letter(name: str) -> str | None:
    if len(name) == 1 and name.isascii():
        return name if name.isalpha() else None
    if len(name) == 1:
        words = unicodedata.name(name, "").split()
        if words[:1] != ["GREEK"]:
            return None
        name = words[-1].capitalize() if "CAPITAL" in words else words[-1].lower()
    name = _SPELLINGS.get(name, name)
    return "\\" + name if name in _GREEK else None


def _word(name: str) -> str:
    return rf"\mathrm{{{''.join(map(_character, name))}}}"


def _character(character: str) -> str:
    if character.isascii():
        return _ESCAPES.get(character, character)
    greek = _letter(character)
    return f"{{{greek}}}" if greek else rf"\text{{{character}}}"
