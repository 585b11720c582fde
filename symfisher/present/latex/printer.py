"""One expression as LaTeX for a paper. The output needs only amsmath and amssymb."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from symfisher.algebra.matrix.nodes import Duplication, Symmetrizer, Unit, Vec, with_scalar_blocks
from symfisher.present.latex.brackets import TIMES, bracketed, environment, finished, raised
from symfisher.present.latex.names import spellings
from symfisher.present.latex.scalars import ScalarPrinter
from symfisher.present.latex.width import TALL
from symfisher.present.layout import held, named_symbols, ordered_terms, split_product

MOST_COLUMNS = 10  # the limit of amsmath's matrix environments
_HOLE = re.compile(r"\0(\d+)\0")
# SymPy sets the argument of a function in braces, which no line could be broken in.
_BRACED_CALL = re.compile(
    r"(\\operatorname\{\w+\}|\\(?!frac|sqrt|overline)[A-Za-z]+)\{(\\left\S[^{}]*\\right\S)\}"
)


def latex_of(expr: sp.Basic) -> str:
    """One expression, condition or equation, on one line."""
    names = (symbol.name for symbol in named_symbols([expr]))
    return PaperPrinter(spellings(names, {})).doprint(held(expr))


class PaperPrinter(ScalarPrinter):
    """Prints matrices too, and gives the whole its brackets and spaces."""

    def __init__(self, names: Mapping[str, str]) -> None:
        super().__init__(names)
        self.pieces: dict[tuple[sp.Basic, float], list[Any]] = {}  # for the breaking of lines

    def doprint(self, expr: sp.Basic) -> str:
        return finished(self._print(expr))

    def in_brackets(self, expr: sp.Basic) -> str:
        return finished(bracketed(self._print(expr)))

    def around(self, expr: sp.Basic, parts: Sequence[sp.Basic]) -> tuple[list[str], list[sp.Basic]]:
        """Those of the parts that stand outside all braces, and the text around them."""
        printer = PaperPrinter(self.names)
        printer._holes = parts
        tex = _BRACED_CALL.sub(r"\1\2", printer._print(expr))
        texts, holes = [""], []
        for place, text in enumerate(_HOLE.split(tex)):
            braces = re.sub(r"\\[{}]", "", "".join(texts))
            if place % 2 and braces.count("{") == braces.count("}"):
                holes.append(parts[int(text)])
                texts.append("")
            else:
                texts[-1] += self._print(parts[int(text)]) if place % 2 else text
        return finished("\0".join(texts)).split("\0"), holes

    def _print_Trace(self, trace: sp.Trace, exp: str | None = None) -> str:
        if trace.arg.rows == 1:
            return raised(bracketed(self._print(trace.arg)), exp)
        return self._operator(r"\operatorname{tr}", trace.arg, exp)

    def _print_Determinant(self, determinant: sp.Determinant, exp: str | None = None) -> str:
        return self._operator(r"\det", determinant.arg, exp)

    def _matrix_power(self, base: sp.Basic, exponent: str) -> str:
        is_grid = isinstance(base, sp.MatrixBase | sp.BlockMatrix)
        bare = is_grid or isinstance(base, sp.MatrixSymbol | Vec | Duplication | Unit)
        return raised(self._print(base) if bare else bracketed(self._print(base)), exponent)

    def _print_MatPow(self, power: sp.MatPow) -> str:
        return self._matrix_power(power.base, self._flat(power.exp))

    def _print_MatMul(self, product: sp.MatMul) -> str:
        scalar, matrices = split_product(product)
        factors = []
        for matrix in matrices:
            tex = self._print(matrix)
            if isinstance(matrix, Symmetrizer):
                scalar, tex = scalar / 2, bracketed(tex[len(r"\frac{") : -len("}{2}")])
            is_loose = isinstance(matrix, sp.MatAdd | sp.KroneckerProduct)  # as in A ⊗ B C ⊗ D
            factors.append(bracketed(tex) if is_loose else tex)
        has_differential = any(tex.startswith(r"\mathrm{d}") for tex in factors)
        return self._coefficient(scalar) + (r" \, " if has_differential else TIMES).join(factors)

    def _print_Transpose(self, transpose: sp.Transpose) -> str:
        if isinstance(transpose.arg, sp.Inverse):
            return self._matrix_power(transpose.arg.arg, r"-\top")
        return self._matrix_power(transpose.arg, r"\top")

    def _print_Adjoint(self, adjoint: sp.Adjoint) -> str:
        return self._matrix_power(adjoint.arg, r"\mathsf{H}")

    def _print_ImaginaryUnit(self, unit: sp.Expr) -> str:
        return r"\mathrm{i}"

    def _print_Inverse(self, inverse: sp.Inverse) -> str:
        if isinstance(inverse.arg, sp.Transpose):
            return self._matrix_power(inverse.arg.arg, r"-\top")
        return self._matrix_power(inverse.arg, "-1")

    def _print_Identity(self, identity: sp.Identity) -> str:
        usual = f"I_{{{self._print(identity.rows)}}}"
        is_taken = usual in self.names.values()
        return self._call(r"\operatorname{identity}", [identity.rows], None) if is_taken else usual

    def _print_OneMatrix(self, ones: sp.OneMatrix) -> str:
        sizes = ones.shape[:1] if ones.cols == 1 else ones.shape
        shown = (f"({self._print(n)})" if n.is_Add and sizes[1:] else self._print(n) for n in sizes)
        return r"\mathbf{1}_{" + r" \times ".join(shown) + "}"

    def _print_MatAdd(self, total: sp.MatAdd) -> str:
        terms = (self._print(term) for term in ordered_terms(total))
        return " + ".join(terms).replace("+ -", "-")

    def _print_KroneckerProduct(self, product: sp.KroneckerProduct) -> str:
        return r" \otimes ".join(
            bracketed(self._print(factor))
            if isinstance(factor, sp.MatAdd | sp.MatMul)
            else self._print(factor)
            for factor in product.args
        )

    def _print_BlockMatrix(self, matrix: sp.BlockMatrix) -> str:
        return self._print(with_scalar_blocks(matrix))

    def _print_MatrixBase(self, matrix: sp.MatrixBase) -> str:
        cells = ([self._print(entry) for entry in row] for row in matrix.tolist())
        rows = [
            " & ".join(r"\displaystyle " * bool(TALL.search(cell)) + cell for cell in row)
            for row in cells
        ]
        if matrix.cols > MOST_COLUMNS:
            return bracketed(environment("array", rows, "{" + "c" * matrix.cols + "}"))
        return environment("pmatrix", rows)
