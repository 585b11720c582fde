"""Names for new symbols that keep them apart from those in use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count

import sympy as sp

# Short forms of the Greek letters whose names are keywords or long.
GREEK_ALIASES = {"lam": "lambda", "lamda": "lambda", "Lam": "Lambda", "Lamda": "Lambda", "ℓ": "ell"}


def unused_name(name: str, symbols: Iterable[sp.Basic]) -> str:
    """Return `name` with as few underscores as keep it apart from these symbols."""
    taken = {symbol.name for symbol in symbols}
    return next(found for n in count() if (found := name + "_" * n) not in taken)


def numbered_names(
    stem: str, symbols: Iterable[sp.Basic | str] = (), first: int = 0
) -> Iterator[str]:
    """Yield the unused ones of j, j1, j2, ... for the stem j."""
    taken = {getattr(symbol, "name", symbol) for symbol in symbols}
    return (name for n in count(first) if (name := f"{stem}{n or ''}") not in taken)


def internal_name(name: str) -> str:
    """Return a name that nobody can declare, for a matrix. SymPy has a Dummy only for scalars."""
    return f"#{name}"
