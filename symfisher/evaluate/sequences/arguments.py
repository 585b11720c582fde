"""The sequences that are passed to a compiled formula, and the size that they imply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.sequences import size_of
from symfisher.evaluate.arguments import Arguments, keyword_for


class SequenceArguments(Arguments):
    """Some of the declared symbols are `sequences`. The symbol of the size may be left out."""

    def __init__(
        self,
        declared: Sequence[sp.Basic],
        required: set[sp.Basic],
        sequences: Sequence[sp.Basic],
        index: Variable,
    ) -> None:
        self._size = size_of(index)
        self._sequences = [keyword_for(symbol.name) for symbol in sequences]
        unknowns = self._size.free_symbols
        self._implied = min(unknowns, key=str) if sequences and len(unknowns) == 1 else None
        self._line = self._implied and as_linear(self._size, self._implied)
        self._needed = [keyword_for(s.name) for s in declared if s in required]
        super().__init__(declared, required - {self._implied} if self._line else required)

    def values(self, positional: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """What was passed, and the size's symbol if only the sequences give it."""
        passed = self.bind(positional, keywords)
        lengths = {n: self._length(n, passed[n]) for n in self._sequences if n in passed}
        if len(set(lengths.values())) > 1:
            listed = " and ".join(f"{name} has {length}" for name, length in lengths.items())
            raise self.error(f"The sequences need one length, but {listed} entries")
        if lengths and self._line and keyword_for(str(self._implied)) not in passed:
            slope, root = self._line
            value = root + next(iter(lengths.values())) / slope
            passed[keyword_for(str(self._implied))] = int(sp.ceiling(value))
        if missing := [name for name in self._needed if name not in passed]:
            raise self.error(f"No value was given for {', '.join(missing)}")
        return passed

    def require_size(self, passed: Mapping[str, Any], counts: Any) -> None:
        for name in (name for name in self._sequences if name in passed):
            length = np.shape(passed[name])[-1]
            if len(others := np.ravel(counts)[np.ravel(counts) != length]):
                size = "" if self._size.is_Number else f"{self._size} = "
                raise self.error(
                    f"{name} has {length} entries, but the index has {size}{others[0]:g}"
                )

    def _length(self, name: str, value: Any) -> int:
        try:
            return np.shape(value)[-1]
        except (IndexError, ValueError):
            raise self.error(
                f"{name} is a sequence, so it takes an array with one entry for each observation"
            ) from None
