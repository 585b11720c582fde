"""Formulas as plain text, in the language that declarations are written in."""

from __future__ import annotations

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from symfisher.emit import wording
from symfisher.emit.layout import definitions, distinct_entries, ordered_terms
from symfisher.result import Result

LINE_WIDTH = 100


def text(result: Result) -> str:
    """The formula, with its auxiliary symbols defined underneath."""
    lines = [text_of(result.expr)]
    for count, (symbol, meaning) in enumerate(definitions(result)):
        lead = "      " if count else "where "
        verb = "solves" if isinstance(meaning, sp.Equality) else "="
        lines.append(f"{lead}{text_of(symbol)} {verb} {text_of(meaning)}")
    return "\n".join(lines)


def description(result: Result) -> list[str]:
    """Lines that say what the result is, for the head of a file."""
    about = result.about
    lines = [wording.heading(about, _inline) + ".", *wording.coordinates(about, _inline)]
    lines += [f"Model: {label} {_inline(part)}" for label, part in about.declaration]
    if about.support.conditions:
        lines.append(f"Support: {', '.join(map(_inline, about.support.conditions))}")
    return lines


def text_of(expr: sp.Basic) -> str:
    """One expression, condition or equation."""
    if isinstance(expr, sp.MatrixBase):
        return _matrix(expr)
    if isinstance(expr, sp.Tuple):
        return ", ".join(map(text_of, expr))
    if isinstance(expr, sp.Equality):
        return f"{_inline(expr.lhs)} = {_inline(expr.rhs)}"
    return _inline(expr)


def _inline(expr: sp.Basic) -> str:
    return _TextPrinter().doprint(expr)


def _matrix(matrix: sp.MatrixBase) -> str:
    cells = [[_inline(entry) for entry in row] for row in matrix.tolist()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if matrix.cols > 1 and sum(widths) + 2 * len(widths) + 3 > LINE_WIDTH:
        return "\n".join(
            " = ".join([*(str(list(place)) for place in places), _inline(entry)])
            for places, entry in distinct_entries(matrix)
        )
    if matrix.cols == 1:
        return "[" + ",\n ".join(row[0] for row in cells) + "]"
    rows = (", ".join(map(str.rjust, row, widths)) for row in cells)
    return "[" + ",\n ".join(f"[{row}]" for row in rows) + "]"


class _TextPrinter(StrPrinter):
    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return ordered_terms(expr)

    def _call(self, name: str, *arguments: sp.Basic) -> str:
        return f"{name}({self.stringify(arguments, ', ')})"

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return symbol.name

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"  # E may be one of the user's symbols

    def _print_Expectation(self, mean: sp.Expr) -> str:
        return f"E[{self._print(mean.args[0])}]"

    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        rows = (f"[{self.stringify(row, ', ')}]" for row in matrix.tolist())
        return f"[{', '.join(rows)}]"

    def _print_MatAdd(self, total: sp.MatAdd) -> str:
        return self._print_Add(total)

    def _print_Inverse(self, inverse: sp.Inverse) -> str:
        return self._call("inv", inverse.arg)

    def _print_Transpose(self, transpose: sp.Transpose) -> str:
        return f"{self.parenthesize(transpose.arg, PRECEDENCE['Pow'])}.T"

    def _print_Trace(self, trace: sp.Trace) -> str:
        return self._call("trace", trace.arg)

    def _print_Determinant(self, determinant: sp.Determinant) -> str:
        return self._call("det", determinant.arg)

    def _print_log(self, logarithm: sp.log) -> str:
        if isinstance(logarithm.args[0], sp.Determinant):
            return self._call("logdet", logarithm.args[0].arg)
        return self._call("log", *logarithm.args)

    def _print_KroneckerProduct(self, product: sp.KroneckerProduct) -> str:
        return self._call("kron", *product.args)

    def _print_Identity(self, identity: sp.Identity) -> str:
        return self._call("identity", identity.rows)

    def _print_OneMatrix(self, ones: sp.OneMatrix) -> str:
        return self._call("ones", *(ones.shape[:1] if ones.is_square else ones.shape))
