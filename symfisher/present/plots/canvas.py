"""Axes to draw on, and mathematical labels that Matplotlib can set."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.errors import SymfisherError
from symfisher.present.latex.printer import latex_of
from symfisher.present.text import inline


def axes_for(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError:
        raise SymfisherError(
            'Plots need Matplotlib. Install it with: pip install matplotlib, or the extra "plot".'
        ) from None
    return pyplot.subplots(figsize=(6.4, 4), layout="constrained")[1]


def label(expr: sp.Basic) -> str:
    """As mathematics, or as plain text where Matplotlib's part of TeX is too small for it."""
    from matplotlib.mathtext import MathTextParser

    if expr.is_Symbol and not expr.name.isidentifier():
        return expr.name.replace("$", r"\$")
    tex = f"${latex_of(expr)}$"
    try:
        MathTextParser("path").parse(tex)
    except ValueError:
        return inline(expr).replace("$", r"\$")
    return tex


def assignments(values: dict[sp.Basic, Any]) -> str:
    return ", ".join(f"{label(symbol)} = {float(value):.4g}" for symbol, value in values.items())
