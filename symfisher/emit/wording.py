"""What a result is, in words. `show` sets a piece of mathematics in the format at hand."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sympy as sp

from symfisher.result import About

Show = Callable[[sp.Basic], str]


def heading(about: About, show: Show) -> str:
    """Such as: Expected information in n observations."""
    words = [about.quantity[0].upper() + about.quantity[1:]]
    if about.of is not None:
        is_moment = about.quantity in ("mean", "variance", "covariance")
        words += ["of" if is_moment else "for", _grouped(about.axes, show)]
    if about.size is not None:
        many = f"{show(about.size)} independent observations"
        words += ["from", "one observation" if about.size == 1 else many]
    return " ".join(words)


def coordinates(about: About, show: Show) -> list[str]:
    """Sentences that say which symbols are parameters, and which are known."""
    sentences = []
    if len(about.params) == 1:
        sentences.append(f"The parameter is {show(about.params[0])}.")
    elif about.params:
        sentences.append(f"The parameters are {_grouped(about.params, show)}, in this order.")
    if about.known:
        verb = "is" if len(about.known) == 1 else "are"
        sentences.append(
            f"The value{'s' * (verb == 'are')} of {listed(about.known, show)} {verb} known."
        )
    return sentences


def listed(items: Iterable[sp.Basic], show: Show) -> str:
    *rest, last = map(show, items)
    return f"{', '.join(rest)} and {last}" if rest else last


def _grouped(items: tuple[sp.Basic, ...], show: Show) -> str:
    return show(items[0]) if len(items) == 1 else f"({', '.join(map(show, items))})"
