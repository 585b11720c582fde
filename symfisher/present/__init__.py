"""Formulas for readers: LaTeX, plain text, derivations, documents and plots."""

from symfisher.present.latex.display import as_latex
from symfisher.present.latex.printer import latex_of
from symfisher.present.shortening.results import shortened
from symfisher.present.text import as_text, inline, text_of, with_named_ones

__all__ = ["as_latex", "as_text", "inline", "latex_of", "shortened", "text_of", "with_named_ones"]
