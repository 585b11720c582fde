"""Formulas as LaTeX for a paper. The output needs only amsmath and amssymb."""

from __future__ import annotations

from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from symfisher.emit.latex_names import latex_name
from symfisher.emit.layout import definitions, derivative_at, distinct_entries, ordered_terms
from symfisher.emit.text_printer import text_of
from symfisher.result import Result

_WIDEST_ROW = 160  # in characters of plain text, which a fraction sets in about half the room
_MOST_COLUMNS = 10  # the limit of amsmath's matrix environments
_CONSTANTS = {
    sp.EulerGamma: (r"\gamma_{\mathrm{E}}", r"\gamma_{\mathrm{Euler}}"),
    sp.Catalan: ("G", r"G_{\mathrm{Catalan}}"),
    sp.E: ("e", r"\mathrm{e}"),
    sp.pi: (r"\pi", r"\boldsymbol{\pi}"),
    sp.I: (r"\mathrm{i}", r"\sqrt{-1}"),
}


def latex(result: Result) -> str:
    """The formula, with its auxiliary symbols defined underneath."""
    defined = definitions(result)
    printer = _PaperPrinter(sp.Tuple(result.expr, *(part for pair in defined for part in pair)))
    formula = printer.doprint(result.expr)
    lines = [
        rf"{printer.doprint(symbol)} &\text{{ solves }} {printer.doprint(meaning)}"
        if isinstance(meaning, sp.Equality)
        else f"{printer.doprint(symbol)} &= {printer.doprint(meaning)}"
        for symbol, meaning in defined
    ]
    if not lines:
        return formula
    return _environment("gathered", [formula, r"\text{where}\quad " + _aligned(lines)])


def latex_of(expr: sp.Basic) -> str:
    """One expression, condition or equation."""
    return _PaperPrinter(expr).doprint(expr)


def _environment(name: str, lines: list[str]) -> str:
    return rf"\begin{{{name}}}" + r" \\ ".join(lines) + rf"\end{{{name}}}"


def _aligned(lines: list[str]) -> str:
    return _environment("aligned", lines)


def _primes(order: sp.Expr | int) -> str | None:
    return "'" * int(order) if order in (0, 1, 2) else None


def _raised(base: str, exponent: str | None) -> str:
    return base if exponent is None else f"{base}^{{{exponent}}}"


def _bracketed(inside: str) -> str:
    return rf"\left({inside}\right)"


class _PaperPrinter(LatexPrinter):
    def __init__(self, whole: sp.Basic) -> None:
        super().__init__({"mat_str": "pmatrix", "mat_delim": ""})
        names = sorted({symbol.name for symbol in whole.atoms(sp.Symbol, sp.MatrixSymbol)})
        self._names: dict[str, str] = {}
        for name in names:  # lam and lambda in one formula must not look alike
            usual = latex_name(name)
            count = sum(latex_name(other) == usual for other in self._names)
            self._names[name] = rf"\tilde{{{usual}}}" if count else usual

    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return ordered_terms(expr)

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return self._names.get(symbol.name) or latex_name(symbol.name)

    _print_Dummy = _print_MatrixSymbol = _print_Symbol

    def _print(self, expr: Any, **settings: Any) -> str:
        """Constants would print themselves, in letters that a symbol may be using."""
        if not (isinstance(expr, sp.AtomicExpr) and expr in _CONSTANTS):
            return super()._print(expr, **settings)
        usual, distinct = _CONSTANTS[expr]
        return distinct if usual in self._names.values() else usual

    def _print_ExpBase(self, power: sp.exp, exp: str | None = None) -> str:
        exponent = power.args[0]
        if sp.count_ops(exponent) > 4:
            return self._call(r"\exp", [exponent], exp)
        base = _raised(self._print(sp.E), self._print(exponent))
        return base if exp is None else _raised(_bracketed(base), exp)

    def _call(self, name: str, arguments: list[sp.Basic], exp: str | None) -> str:
        inside = ", ".join(self._print(argument) for argument in arguments)
        return _raised(f"{name}{{{_bracketed(inside)}}}", exp)

    def _operator(self, name: str, operand: sp.Basic, exp: str | None) -> str:
        """A prefix such as tr, whose power goes outside: (tr X)^2."""
        bare = operand.is_Symbol or isinstance(operand, sp.MatrixSymbol)
        applied = self._call(name, [operand], None)
        if bare and exp is not None:
            applied = f"{name} {self._print(operand)}"
        return applied if exp is None else _raised(_bracketed(applied), exp)

    def _derivative_name(self, name: str, order: sp.Expr | int) -> str:
        primes = _primes(order)
        return f"{name}^{{({self._print(order)})}}" if primes is None else name + primes

    def _print_polygamma(self, call: sp.Expr, exp: str | None = None) -> str:
        return self._call(self._derivative_name(r"\psi", call.args[0]), [call.args[1]], exp)

    def _print_loggamma(self, call: sp.Expr, exp: str | None = None) -> str:
        applied = self._call(r"\log \Gamma", [call.args[0]], None)
        return applied if exp is None else _raised(_bracketed(applied), exp)

    def _print_beta(self, call: sp.Expr, exp: str | None = None) -> str:
        return self._call(r"\mathrm{B}", call.args, exp)

    def _print_gamma(self, call: sp.Expr, exp: str | None = None) -> str:
        return self._call(r"\Gamma", [call.args[0]], exp)

    def _print_log(self, call: sp.Expr, exp: str | None = None) -> str:
        if isinstance(call.args[0], sp.Determinant):
            return self._operator(r"\log\det", call.args[0].arg, exp)
        return self._operator(r"\log", call.args[0], exp)

    def _print_Expectation(self, mean: sp.Expr, exp: str | None = None) -> str:
        return _raised(rf"\mathbb{{E}}\left[{self._print(mean.args[0])}\right]", exp)

    def _print_Derivative(self, held: sp.Expr) -> str:
        return self._zeta_derivative(held) or super()._print_Derivative(held)

    def _print_Subs(self, held: sp.Expr) -> str:
        return self._zeta_derivative(held) or super()._print_Subs(held)

    def _zeta_derivative(self, held: sp.Expr, exp: str | None = None) -> str | None:
        found = derivative_at(held)
        if found is None or not isinstance(found[0], sp.zeta) or found[1] != 0:
            return None
        return self._call(self._derivative_name(r"\zeta", found[2]), found[0].args, exp)

    def _print_Pow(self, power: sp.Pow) -> str:
        base, exponent = power.args
        if exponent.is_Integer and exponent > 1:
            if isinstance(base, sp.Trace | sp.Determinant):
                return self._print(base, exp=str(exponent))
            if primed := self._zeta_derivative(base, str(exponent)):
                return primed
        if isinstance(base, sp.Trace | sp.Determinant | sp.Subs) and not exponent.is_Rational:
            return _raised(_bracketed(self._print(base)), self._print(exponent))
        return super()._print_Pow(power)

    def _print_Trace(self, trace: sp.Trace, exp: str | None = None) -> str:
        return self._operator(r"\operatorname{tr}", trace.arg, exp)

    def _print_Determinant(self, determinant: sp.Determinant, exp: str | None = None) -> str:
        return self._operator(r"\det", determinant.arg, exp)

    def _matrix_power(self, base: sp.Basic, exponent: str) -> str:
        bare = isinstance(base, sp.MatrixSymbol | sp.MatrixBase)
        return _raised(self._print(base) if bare else _bracketed(self._print(base)), exponent)

    def _print_Transpose(self, transpose: sp.Transpose) -> str:
        if isinstance(transpose.arg, sp.Inverse):
            return self._matrix_power(transpose.arg.arg, r"-\top")
        return self._matrix_power(transpose.arg, r"\top")

    def _print_Inverse(self, inverse: sp.Inverse) -> str:
        if isinstance(inverse.arg, sp.Transpose):
            return self._matrix_power(inverse.arg.arg, r"-\top")
        return self._matrix_power(inverse.arg, "-1")

    def _print_Identity(self, identity: sp.Identity) -> str:
        return f"I_{{{self._print(identity.rows)}}}"

    def _print_OneMatrix(self, ones: sp.OneMatrix) -> str:
        rows, columns = map(self._print, ones.shape)
        return rf"\mathbf{{1}}_{{{rows} \times {columns}}}"

    def _print_MatAdd(self, total: sp.MatAdd) -> str:
        terms = (self._print(term) for term in ordered_terms(total))
        return " + ".join(terms).replace("+ -", "-")

    def parenthesize(self, item: sp.Basic, *args: Any, **settings: Any) -> str:
        if isinstance(item, sp.KroneckerProduct):  # A ⊗ B C ⊗ D would be misread
            return _bracketed(self._print(item))
        return super().parenthesize(item, *args, **settings)

    def _print_KroneckerProduct(self, product: sp.KroneckerProduct) -> str:
        return r" \otimes ".join(
            _bracketed(self._print(factor))
            if isinstance(factor, sp.MatAdd | sp.MatMul)
            else self._print(factor)
            for factor in product.args
        )

    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        width = sum(max(len(text_of(e)) for e in matrix.col(j)) for j in range(matrix.cols))
        if matrix.cols == 1 or (width <= _WIDEST_ROW and matrix.cols <= _MOST_COLUMNS):
            rows = [" & ".join(map(self._print, row)) for row in matrix.tolist()]
            return _environment("pmatrix", rows)
        lines = []
        for places, entry in distinct_entries(matrix):
            labels = (rf"(\cdot)_{{{i + 1},{j + 1}}}" for i, j in places)
            lines.append(f"{' = '.join(labels)} &= {self._print(entry)}")
        return _aligned(lines)
