"""Output: formulas as LaTeX, as plain text and as numerical functions."""

from symfisher.emit.compiled import compile_result
from symfisher.emit.latex_display import latex
from symfisher.emit.latex_printer import latex_of
from symfisher.emit.text_printer import inline, text, text_of, with_named_ones

__all__ = ["compile_result", "inline", "latex", "latex_of", "text", "text_of", "with_named_ones"]
