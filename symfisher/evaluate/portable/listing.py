"""The body of a generated function, tidied for a reader."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

TEMPORARY = re.compile(r"\b[te]\d+\b")
_LONGEST_INLINE = 72


class Listing:
    """Assignments to temporaries: t1, t2, ... for values, and e1, e2, ... for errors."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._lines: list[tuple[str, str]] = []

    def named(self, code: str, prefix: str = "t") -> str:
        if code not in self._names:
            self._names[code] = f"{prefix}{len(self._lines)}"
            self._lines.append((self._names[code], code))
        return self._names[code]

    def unpacked(self, code: str, prefixes: str) -> list[str]:
        """Names for the several values of a call."""
        names = [f"{prefix}{len(self._lines)}{i:06}" for i, prefix in enumerate(prefixes)]
        self._lines.append((", ".join(names), code))
        return names

    def expression(self, code: str) -> str:
        """The code without any temporary."""
        for name, meaning in reversed(self._lines):
            code = re.sub(rf"\b{name}\b", f"({meaning})", code)
        return code

    def body(self, results: Sequence[tuple[str, str]]) -> list[str]:
        """The lines that `results` need, with what is used once written in place."""
        uses = Counter(name for _, code in results for name in TEMPORARY.findall(code))
        needed = []
        for target, code in reversed(self._lines):
            if any(uses[name] for name in target.split(", ")):
                uses.update(TEMPORARY.findall(code))
                needed.append((target, code))
        inline: dict[str, str] = {}
        counts: Counter[str] = Counter()
        lines = []
        for target, code in [*reversed(needed), *results]:
            code = TEMPORARY.sub(lambda found: inline[found[0]], code)
            if uses[target] == 1 and len(re.sub(r"[() ]", "", code)) < _LONGEST_INLINE / 2:
                inline[target] = f"({code})"
                continue
            for name in TEMPORARY.findall(target):
                counts[name[0]] += 1
                inline[name] = f"{name[0]}{counts[name[0]]}"
            lines.append(f"{TEMPORARY.sub(lambda found: inline[found[0]], target)} = {code}")
        return lines


def function_source(
    name: str, parameters: Sequence[str], note: str, lines: Sequence[str], results: dict[str, str]
) -> str:
    """`parameters` are annotated, and `results` gives the kind of each name that is returned."""
    kinds = ", ".join(results.values())
    head = f"def {name}({', '.join(parameters)}) -> ({kinds}):"
    body = [repr(note), *lines, f"return ({', '.join(results)})"]
    return "\n    ".join([head, *body]) + "\n"
