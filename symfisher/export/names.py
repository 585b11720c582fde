"""Identifiers for the users' symbols, which clash with nothing in the generated code."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Collection, Sequence

from symfisher.evaluate.portable.library import routines

_GENERATED = re.compile(
    r"([tev]|odd|patch|tail|across|index)\d+|good|valid|used|step|spacing|node|weight|term|total"
    r"|pole|evaluate|is_valid|direct|last_resort|precisely|v1_error|in_double_double|by_remainders"
    r"|past_branch_point|\w+_sum\d+\w*"
    r"|nan|inf|Parts|DoubleDouble|Real|Flag|Sequence|exact|range|abs"
)
_SIGNS = str.maketrans(
    {"±": "+/-", "×": "x", "≈": "~", "≠": "!=", "≤": "<=", "≥": ">=", "…": "..."}
)
_MACROS = re.compile(  # of math.h, in any of its standards
    r"(FP_|MATH_|HUGE_VAL_?|SNAN)[A-Z0-9_]*[A-Z0-9]|HUGE_VAL|SNAN"
    r"|MAXFLOAT|math_errhandling|float_t|double_t"
    r"|M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)(l|f\d*x?)?"
    r"|HUGE|DOMAIN|SING|OVERFLOW|UNDERFLOW|[PT]LOSS|X_TLOSS"
)


def as_identifier(name: str) -> str:
    """In ASCII, with Greek letters spelt out."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", _spelt_out(name)).strip("_")
    return plain if plain[:1].isalpha() else f"s{plain}"


def in_ascii(text: str) -> str:
    """With letters and signs spelt out. What has no spelling is escaped."""
    return escaped(_spelt_out(text.translate(_SIGNS)))


def escaped(text: str) -> str:
    return text.encode("ascii", "backslashreplace").decode()


def _spelt_out(text: str) -> str:
    return "".join(map(_spelt, unicodedata.normalize("NFKD", text)))


def _spelt(character: str) -> str:
    words = unicodedata.name(character, "").split()
    if words[:1] != ["GREEK"]:
        return "" if unicodedata.combining(character) else character
    name = words[-1].lower().replace("lamda", "lambda")
    return name.capitalize() if "CAPITAL" in words else name


def is_generated(name: str) -> bool:
    """Whether the generated code, or the header that it includes, may use the name itself."""
    is_listed = name in routines() or keyword.iskeyword(name)
    return is_listed or is_macro(name) or bool(_GENERATED.fullmatch(name))


def is_macro(name: str) -> bool:
    return bool(_MACROS.fullmatch(name))


def identifiers(names: Sequence[str], reserved: Collection[str], strict: bool = True) -> list[str]:
    """Distinct ones. A name that can stay as it is takes precedence."""

    def is_free(name: str) -> bool:
        return name not in reserved and not (strict and is_generated(name))

    kept = {name for name in names if as_identifier(name) == name and is_free(name)}
    found: list[str] = []
    for name in names:
        candidate = as_identifier(name)
        while candidate in found or (
            name not in kept and (candidate in kept or not is_free(candidate))
        ):
            candidate += "_"
        found.append(candidate)
    return found
