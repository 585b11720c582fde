"""Names for the values of a program, made from the user's own symbols."""

from __future__ import annotations

import keyword
import math
import re
from collections.abc import Collection, Sequence
from itertools import chain, count

from symfisher.evaluate.cells import Cells
from symfisher.evaluate.portable.library import routines
from symfisher.export.names import as_identifier, is_macro
from symfisher.program.instructions import Instruction
from symfisher.result import About, Quantity

_LONGEST = 24
_PHRASES = {
    "add": "{}_plus_{}",
    "sub": "{}_minus_{}",
    "mul": "{}_{}",
    "div": "{}_over_{}",
    "pow": "{}_to_{}",
    "neg": "minus_{}",
    "item": "{}_{}",
    "from_one": "{}",
    **dict.fromkeys(("total", "summed_along"), "sum_{}"),
    **dict.fromkeys(("matmul_12", "matmul_21", "matmul_22"), "{}_{}"),
    "transposed": "{}t",
    **dict.fromkeys(("gram", "weighted_gram"), "gram_{}"),
    "innovations": "white_{}",
    "solve": "{}_solved_{}",
}
_RELATIONS = {">": "above", ">=": "from", "<": "below", "<=": "up_to", "==": "is", "!=": "is_not"}
_NOUNS = {
    "add": "total",
    "sub": "difference",
    "mul": "product",
    "div": "ratio",
    "pow": "power",
    "powi": "power",
    "sqrt": "root",
    "abs": "size",
    "horner": "series",
    **dict.fromkeys(("total", "summed_along"), "total"),
    **dict.fromkeys(("matmul_12", "matmul_21", "matmul_22", "gram", "weighted_gram"), "product"),
    **dict.fromkeys(("solve", "banded_solve"), "solution"),
    **{name: name for name in ("inverse", "eigenvalues", "innovations", "places")},
    **dict.fromkeys(("compare", "both", "either"), "holds"),
}
_OF_PARAMETERS = (Quantity.INFORMATION, Quantity.OBSERVED_INFORMATION)
OWN_NAMES = frozenset({*keyword.kwlist, "nan", "inf", "valid", "result"})
"""Those that the portable source has a use for."""


class Names:
    """Hands out identifiers, each once."""

    def __init__(self, taken: Collection[str]) -> None:
        self.taken = {*taken, *OWN_NAMES}

    def new(self, *wishes: str | None) -> str:
        self.taken.add(name := self.free(*wishes))
        return name

    def free(self, *wishes: str | None) -> str:
        """The first wish that is free, or else the last one with a number."""
        wanted = [as_identifier(wish) for wish in wishes if wish]
        numbered = (f"{wanted[-1]}_{k}" for k in count(2))
        return next(x for x in chain(wanted, numbered) if not (x in self.taken or is_macro(x)))


def phrase(step: Instruction, args: Sequence[str | None]) -> str | None:
    """Says what the step computes from the values that `args` describe, if a few words can."""
    if None in args or step.op in ("select", "horner", "both", "either"):
        return None
    if any(re.fullmatch(rf"({'|'.join(_NOUNS.values())})_\d+", str(words)) for words in args):
        return None
    is_compound = any(re.search("_(plus|minus|over)_", str(words)) for words in args)
    if is_compound and step.op in ("mul", "div", "pow", "powi"):  # which words cannot bracket
        return None
    if step.op == "compare":
        words = f"{args[0]}_{_RELATIONS[step.detail]}_{args[1]}"
    elif step.op == "powi":
        words = f"{args[0]}_{({2: 'squared', 3: 'cubed'}).get(step.detail, f'to_{step.detail}')}"
    elif step.op == "div" and (args[0] == "1" or args[1] == "2"):
        words = f"inverse_{args[1]}" if args[0] == "1" else f"half_{args[0]}"
    elif step.op == "mul" and str(args[0]).isdigit():
        words = f"{args[0]}{args[1]}"
    elif step.op in _PHRASES:
        words = _PHRASES[step.op].format(*args)
    else:
        words = "_".join([step.op, *map(str, args)])
    return words if len(words) <= _LONGEST else None


def as_name(words: str) -> str | None:
    """A phrase may start with a digit, and a name may not."""
    name = re.sub(r"^2(?=[A-Za-z])", "twice_", re.sub("^1_", "one_", words))
    return name if name[0].isalpha() else None


def noun(step: Instruction, first: str | None) -> str:
    """A name for a value that no phrase describes. `first` describes its first argument."""
    if step.op not in _NOUNS and step.args[1:] and str(first).isdigit():  # which is an order
        return f"{step.op}_{first}"
    return _NOUNS.get(step.op, f"{step.op}_term")


def region(bounds: Sequence[tuple[str, float]]) -> str:
    """A name for the test that a value is on these sides of these numbers."""
    lows, highs = ([end for sign, end in bounds if sign[0] == side] for side in "><")
    if not (lows and highs):
        return "is_large" if lows else "is_small"
    whole = math.floor(min(highs))
    return f"near_{whole}".replace("-", "minus_") if whole >= max(lows) else "in_range"


def parameter(routine: str, position: int) -> str | None:
    """What a routine calls one of its arguments, unless that says nothing."""
    name = routines()[routine].args.args[position].arg if routine in routines() else None
    return None if name in ("x", "a", "b") else name


def entry_names(about: About, cells: Cells) -> list[str]:
    """One for each distinct entry: d_mu in a score, mu_sigma in an information, or its place."""
    params = [str(getattr(p, "name", "")) for p in about.params]
    is_whole = set(cells.shape) == {len(params)} and not (about.is_part or about.labels)
    width = cells.shape[1] if cells.shape[1:] else 1

    def name(cell: int) -> str:
        place = divmod(cell, width)[: len(cells.shape)]
        if is_whole and about.quantity is Quantity.SCORE:
            return f"d_{params[cell]}"
        if is_whole and about.quantity in _OF_PARAMETERS:
            return "_".join(["info", *(params[k] for k in place)])
        return "_".join(["entry", *(str(k + 1) for k in place)]) if place else "value"

    return [name(cells.columns.index(k)) for k in range(len(cells.entries))]
