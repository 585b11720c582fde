"""Calls that repeat the layout of an earlier one, and so need no reading of their arguments."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import sympy as sp

from symfisher.evaluate.matrices.quick import Quick

_NUMBERS = (float, int, np.float64, np.int64)


def layout_of(keywords: Mapping[str, Any]) -> tuple[Any, ...]:
    kinds = [(x.shape, x.dtype) if type(x) is np.ndarray else type(x) for x in keywords.values()]
    return *keywords, *kinds


def with_rank(x: Any, rank: int) -> Any:
    """Takes a value that has two axes or none."""
    return x if rank == 2 else np.ravel(x) if rank else np.ravel(x)[0]


def repeating(
    quick: Quick,
    keywords: Mapping[str, Any],
    values: Mapping[str, Any],
    inputs: Mapping[str, sp.Basic],
    sizes: Collection[sp.Basic],
    symmetric: Collection[sp.Basic],
    shape: tuple[int, ...],
) -> Callable[..., Any]:
    """Gives a function of the values of `keywords`, which gave `values` when they were read.

    It gives None wherever the arguments have to be read again.
    """
    ranks = dict(zip(values, quick.ranks, strict=True))
    read = {name: with_rank(x, ranks[name]) for name, x in values.items()}

    def is_plain(name: str, x: Any) -> bool:
        if type(x) is not np.ndarray:
            return type(x) in _NUMBERS and ranks.get(name) == 0
        return x.dtype.kind in "iuf" and x.shape == np.shape(read.get(name, 0)) != ()

    if not all(is_plain(*pair) for pair in keywords.items()):
        return lambda *_: None
    template = [None if name in keywords else x for name, x in read.items()]
    places = [list(values).index(name) for name in keywords]
    fixed = [(k, read[name]) for k, name in enumerate(keywords) if inputs[name] in sizes]
    mirrored = [k for k, name in enumerate(keywords) if inputs[name] in symmetric and ranks[name]]

    def repeat(*passed: Any) -> Any:
        if fixed and any(passed[k] != size for k, size in fixed):
            return None
        if mirrored and any((passed[k] != passed[k].T).any() for k in mirrored):
            return None
        arguments = template.copy()
        try:
            for place, x in zip(places, passed, strict=True):
                arguments[place] = np.float64(x)
        except OverflowError:
            return None
        if (found := quick(*arguments)) is None:
            return None
        return np.array(found).reshape(shape) if shape else float(found)

    return repeat
