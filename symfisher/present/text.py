"""Formulas as plain text, in the language that declarations are written in."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from symfisher.algebra.matrix.nodes import with_scalar_blocks
from symfisher.algebra.records import replace_symbols
from symfisher.present import wording
from symfisher.present.layout import (
    Between,
    Definitions,
    Line,
    definitions,
    distinct_entries,
    held,
    is_symmetric,
    labels_for,
    named_symbols,
    ordered_terms,
    row_labels,
    signed,
    split_product,
)
from symfisher.result import Result

LINE_WIDTH, _LONGEST_LABEL = 100, 30
_POWERS = ("", "²", "³", "⁴")
_CONSTANTS = ((sp.pi, ("pi", "π"), "acos(-1)"), (sp.I, ("I",), "sqrt(-1)"))


def as_text(result: Result) -> str:
    """The formula, with its auxiliary symbols defined underneath."""
    line = Line((result.expr,), row_labels(result))
    return "\n".join(text_rows([line], definitions(result), declared=result.domain.symbols))


def text_rows(
    lines: Sequence[Line],
    where: Definitions = (),
    relation: str = "=",
    declared: Sequence[sp.Basic] = (),
) -> list[str]:
    parts = [part for line in lines for part in (*line.sides, *line.axes)]
    if names := _names_for_constants([*declared, *parts, *(p for pair in where for p in pair)]):
        lines = [Line(tuple(replace_symbols(s, names) for s in x.sides), x.axes) for x in lines]
        where = [(symbol, replace_symbols(meaning, names)) for symbol, meaning in where]
    rows = [row for line in lines for row in _rows(line, relation)]
    for count, (symbol, meaning) in enumerate(where):
        verb = {sp.Eq: "solves", sp.Ge: "is the least that solves"}.get(type(meaning), "=")
        for place, row in enumerate(_rows(Line((symbol, meaning)), verb)):
            rows.append(("      " if count or place else "where ") + row)
    return rows


def _names_for_constants(parts: Iterable[sp.Basic]) -> dict[sp.Basic, sp.Basic]:
    """Another spelling of each constant whose name one of these symbols has taken."""
    taken = {symbol.name for symbol in named_symbols(parts)}
    return {c: sp.Symbol(name) for c, usual, name in _CONSTANTS if taken.intersection(usual)}


def _rows(line: Line, relation: str) -> list[str]:
    *first, last = line.sides
    lead = f"{' = '.join(map(inline, first))} {relation} " if first else ""
    if not isinstance(last, sp.MatrixBase):
        return [lead + text_of(last)]
    grid = _grid(last if last.cols == 1 or len(inline(last[0, :])) <= LINE_WIDTH else last[0, :])
    margin = [lead, *[" " * len(lead)] * last.rows]
    if not first and len(line.axes) == last.rows and not any(x.is_Matrix for x in line.axes):
        titles = [f"{inline(axis)}: " for axis in line.axes]
        if (longest := max(map(len, titles))) <= _LONGEST_LABEL:
            margin = [title.ljust(longest) for title in titles]
    if last.cols == 1 or len(margin[0]) + max(map(len, grid)) <= LINE_WIDTH:
        return [start + row for start, row in zip(margin, grid, strict=False)]
    name, labels = inline(first[0]) if first else "", labels_for(last, line.axes, first=0)
    rows = [" = ".join(map(inline, first))] if first[1:] else []
    for place, entry in distinct_entries(last):
        places = dict.fromkeys([place, place[::-1]] if is_symmetric(last) else [place])
        names = (f"{name}[{', '.join(inline(labels[i]) for i in one)}]" for one in places)
        rows.append(f"{' = '.join(names)} {relation} {inline(entry)}")
    return rows


def description(result: Result) -> list[str]:
    """Lines that say what the result is, for the head of a file."""
    about = result.about
    lines = [wording.heading(about, inline) + ".", *wording.coordinates(about, inline)]
    for label, part in about.declaration:
        lines.append(f"Model: {label} {(text_of if isinstance(part, sp.Tuple) else inline)(part)}")
    if about.support.conditions:
        lines.append(f"Support: {', '.join(map(inline, about.support.conditions))}")
    return lines


def text_of(expr: sp.Basic) -> str:
    """One expression, condition or equation."""
    if isinstance(expr, sp.MatrixBase):
        return "\n".join(text_rows([Line((expr,))]))
    if isinstance(expr, sp.Tuple):
        return ", ".join(map(text_of, expr))
    if isinstance(expr, sp.Equality):
        return f"{inline(expr.lhs)} = {inline(expr.rhs)}"
    return inline(expr)


def inline(expr: sp.Basic) -> str:
    """An expression on one line."""
    expr = held(sp.sympify(expr, strict=True))
    expr = replace_symbols(expr, names) if (names := _names_for_constants([expr])) else expr
    return _TextPrinter().doprint(expr)


class _Ones(sp.OneMatrix):
    def _sympystr(self, printer: StrPrinter) -> str:
        return inline(sp.OneMatrix(*self.shape))


def with_named_ones(expr: sp.Basic) -> sp.Basic:
    """For a SymPy object that users will print themselves: SymPy shows a matrix of ones as 1."""
    named = {ones: _Ones(*ones.shape) for ones in expr.atoms(sp.OneMatrix)}
    return replace_symbols(expr, named) if named else expr


def _grid(matrix: sp.MatrixBase) -> list[str]:
    cells = [[inline(entry) for entry in row] for row in matrix.tolist()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    rows = (
        row[0] if matrix.cols == 1 else f"[{', '.join(map(str.rjust, row, widths))}]"
        for row in cells
    )
    return ("[" + ",\n ".join(rows) + "]").splitlines()


@lru_cache(maxsize=16)
def _nested_lists(matrix: sp.ImmutableMatrix) -> str:
    """A written matrix may stand in a formula many times over."""
    rows = (f"[{_TextPrinter().stringify(row, ', ')}]" for row in matrix.tolist())
    return f"[{', '.join(rows)}]"


class _TextPrinter(StrPrinter):
    def __init__(self) -> None:
        super().__init__({"full_prec": False})

    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return list(ordered_terms(expr))

    def parenthesize(self, item: sp.Basic, level: int, strict: bool = False) -> str:
        """SymPy finds a product's sign by negating it, which multiplies written matrices out."""
        if not isinstance(item, sp.MatMul):
            return super().parenthesize(item, level, strict)
        shown = self._print(item)
        own = PRECEDENCE["Add" if shown.startswith("-") else "Mul"]
        return f"({shown})" if own < level or (own == level and not strict) else shown

    def _call(self, name: str, *arguments: sp.Basic) -> str:
        return f"{name}({self.stringify(arguments, ', ')})"

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return symbol.name

    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        if power.is_Matrix or not (power.exp.is_Rational and power.exp < -1):
            return super()._print_Pow(power, rational)
        return f"1/{self._print(sp.Pow(power.base, -power.exp, evaluate=False))}"

    def _print_Exp1(self, _: sp.Expr) -> str:
        return "exp(1)"  # E may be one of the user's symbols

    def _print_Expectation(self, mean: sp.Expr) -> str:
        return f"E[{self._print(mean.args[0])}]"

    def _print_BlockMatrix(self, matrix: sp.BlockMatrix) -> str:
        return self._print(with_scalar_blocks(matrix))

    def _print_Variance(self, variance: sp.Expr) -> str:
        return f"Var[{self._print(variance.args[0])}]"

    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        return _nested_lists(sp.ImmutableMatrix(matrix))

    def _print_Between(self, chain: Between) -> str:
        lower, upper = chain.args
        return f"{self._print(lower.rhs)} {lower.rel_op.replace('>', '<')} {self._print(upper)}"

    def _print_Derivative(self, slope: sp.Derivative) -> str:
        if not slope.expr.is_Symbol or slope.derivative_count > len(_POWERS):
            return super()._print_Derivative(slope)
        below = "".join(f"∂{self._print(x)}{_POWERS[n - 1]}" for x, n in slope.variable_count)
        return f"∂{_POWERS[slope.derivative_count - 1]}{self._print(slope.expr)}/{below}"

    def _print_MatMul(self, product: sp.MatMul) -> str:
        """The scalar's denominator goes last."""
        scalar, matrices = split_product(product)
        sign, size = signed(scalar)
        top, bottom = sp.fraction(size)
        factors = [*([] if top == 1 else [top]), *matrices]
        above = "*".join(f"({self._print(x)})" if x.is_Add else self._print(x) for x in factors)
        below = self.parenthesize(bottom, PRECEDENCE["Mul"])
        return sign + (above if bottom == 1 else f"{above}/{below}")

    def _print_MatAdd(self, total: sp.MatAdd) -> str:
        first, *rest = map(self._print, ordered_terms(total))
        return first + "".join(f" - {t[1:]}" if t.startswith("-") else f" + {t}" for t in rest)

    def _print_Inverse(self, inverse: sp.Inverse) -> str:
        return self._call("inv", inverse.arg)

    def _print_Transpose(self, transpose: sp.Transpose) -> str:
        return f"{self.parenthesize(transpose.arg, PRECEDENCE['Pow'])}.T"

    def _print_Adjoint(self, adjoint: sp.Adjoint) -> str:
        return f"{self.parenthesize(adjoint.arg, PRECEDENCE['Pow'])}.H"

    def _print_Trace(self, trace: sp.Trace) -> str:
        return self._call("" if trace.arg.rows == 1 else "trace", trace.arg)

    def _print_MatrixElement(self, entry: sp.Expr) -> str:
        whole = super()._print_MatrixElement(entry)
        return whole.removesuffix(", 0]") + "]" if entry.parent.cols == 1 else whole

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
