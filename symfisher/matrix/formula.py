"""A result with matrices in it, as users hold it."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher import check, evaluate
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.bindings import Bindings, rewritten, substituted, with_sizes
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.conditions import size_conditions
from symfisher.algebra.matrix.definite import OnSymmetricDirections, PositiveDefinite
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, at_index
from symfisher.algebra.matrix.entrywise.words import DiagonalWords
from symfisher.algebra.matrix.nodes import Data, product
from symfisher.algebra.matrix.pencil import approximated
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.matrix.writable import writable
from symfisher.check.matrices.checks import MatrixReference, examine
from symfisher.check.references.matrices import Part
from symfisher.declare import Scope
from symfisher.declare.sources import free_names, tree_of
from symfisher.derive.matrix.definitions import (
    Abbreviation,
    auxiliary_domain,
    defined_symbols,
    names,
    needed,
)
from symfisher.derive.matrix.segments.extent import decided
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError
from symfisher.evaluate.matrices.compiled import compile_matrix_result, needs_matrices
from symfisher.model.formula import Formula
from symfisher.result import Alias, Result

_LARGEST_UNFOLDED_POWER = 10**4
_MOST_UNNAMED_ENTRIES = 9


class MatrixFormula(Formula):
    """A formula that was derived and checked for every size, and then given its numbers.

    `result` and `reference` are general in the sense of `bindings`. `blocks` is the bilinear form
    of a result that has parts, and `computed_as` makes an equal formula that is quicker or more
    accurate to evaluate.
    """

    def __init__(
        self,
        result: Result,
        reference: MatrixReference,
        scope: Scope,
        bindings: Bindings | None = None,
        *,
        blocks: Blocks | None = None,
        computed_as: Callable[[], Formula] | None = None,
    ) -> None:
        self._general, self._matrix_reference = result, reference
        self._scope, self._bindings = scope, bindings or Bindings()
        self._blocks, self._computed_as = blocks, computed_as
        super().__init__(_handed_over(result, self._bindings), reference, scope.own_symbols)  # type: ignore[arg-type]

    @property
    def expr(self) -> sp.Basic:
        """The formula as plain SymPy, in the user's own symbols."""
        expr = super().expr
        for symbol, meaning in reversed(self._abbreviations().items()):
            expr = expr.xreplace({symbol: meaning})
        return writable(expr)

    @property
    def where(self) -> dict[sp.Basic, sp.Basic]:
        """The definition of each auxiliary symbol in `expr`."""
        unfolded = self._abbreviations()
        return {s: writable(meaning) for s, meaning in super().where.items() if s not in unfolded}

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """Where the formula holds, and on which directions a short Kronecker form does."""
        signs = {"PD": 1, "-PD": -1}
        matrices = self._result.domain.matrices
        found = [
            PositiveDefinite(product(signs[m.within], m.symbol))
            for m in matrices
            if m.within in signs
        ]
        stated = (*super().conditions, *map(self._as_declared, (*found, *self._provisos)))
        return tuple(map(writable, stated))

    @property
    def _provisos(self) -> tuple[sp.Basic, ...]:
        is_short = self._blocks is not None and self._blocks.layout == "short"
        coordinates = self._parts().form.coordinates if is_short else ()
        return tuple(
            OnSymmetricDirections(with_sizes(c.symbol)) for c in coordinates if c.symmetric
        )

    def _to_export(self) -> Result:
        return self._for_evaluation()

    def compile(self, backend: str = "numpy") -> Callable[..., Any]:
        """A function that takes the symbols by keyword and is nan outside the conditions."""
        result = self._for_evaluation()
        if backend in ("numpy", "mpmath") and needs_matrices(result):
            return compile_matrix_result(result, backend)
        huge = {
            x: sp.Symbol(f"power_{x.exp}", integer=True, positive=True)
            for x in _huge_powers(result.expr)
        }
        expr = result.expr.xreplace({x: x.base**exponent for x, exponent in huge.items()})
        compiled = evaluate.compile_result(replace(result, expr=expr), backend)
        return (
            partial(compiled, **{s.name: int(x.exp) for x, s in huge.items()}) if huge else compiled
        )

    def leading(self, size: str | sp.Basic = "N") -> Formula:
        """The leading term as the symbol `size` grows, if no matrix is left in the formula."""
        bare, result = copy(self), self._result
        if needs_matrices(result):
            raise NoClosedFormError("A leading term is found for formulas without matrices only.")
        bare._result = replace(result, domain=replace(result.domain, matrices=()))
        return Formula.leading(bare, size)

    def block(self, row: Any, column: Any = None) -> MatrixFormula:
        """The block for two parameters, by name; with one name, its block on the diagonal."""
        first, second = (
            self._coordinate(name) for name in (row, row if column is None else column)
        )
        words = self._words(self._general.domain)
        expr = self._parts().block(first, second, words)
        return self._part(expr, ((first, None), (second, None)), Domain())

    def entry(self, row: Any, column: Any = None) -> MatrixFormula:
        """One entry, as in entry("C[i, j]", "C[k, l]"). Indices count from 0, and may be names."""
        sides, indices = [], Domain()
        for source in (row, row if column is None else column):
            side, indices = self._read_entry(source, indices)
            sides.append(side)
        first, second = ((coordinate, *places) for coordinate, places in sides)
        expr = self._parts().entry(first, second, self._words(self._general.domain + indices))
        return self._part(expr, tuple(sides), indices)

    def _for_evaluation(self) -> Result:
        """The result that numbers are computed from."""
        result = rewritten(self._quicker or self._result, _with_determinants)
        conditions = rewritten(result.conditions, _with_rational_roots)
        return replace(result, conditions=conditions)

    @cached_property
    def _quicker(self) -> Result | None:
        return self._computed_as()._result if self._computed_as else None

    def __getstate__(self) -> dict[str, Any]:
        """A closure does not pickle, so what it makes goes in its place."""
        return {**vars(self), "_quicker": self._quicker, "_computed_as": None}

    def _check(self, thorough: bool) -> check.Report:
        return examine(self._general, self._matrix_reference, thorough)

    def _abbreviations(self) -> dict[sp.Basic, sp.Basic]:
        if _huge_powers(self._result.expr):
            return {}
        short = (d for d in self._result.where if isinstance(d, Abbreviation))
        return {d.symbol: self._as_declared(d.expr) for d in short}

    def _words(self, domain: Domain) -> Words:
        return DiagonalWords(domain + auxiliary_domain(self._general.where))

    def _parts(self) -> Blocks:
        if self._blocks is None:
            raise DeclarationError(
                "Only an information, a covariance or a bound has blocks and entries."
            )
        return self._blocks

    def _coordinate(self, name: Any) -> Coordinate:
        coordinates = {c.symbol.name: c for c in self._parts().form.coordinates}
        return coordinates[_scope_of(list(coordinates.values()), Domain()).symbol(name).name]

    def _read_entry(
        self, source: Any, indices: Domain
    ) -> tuple[tuple[Coordinate, tuple[sp.Expr, ...]], Domain]:
        """A coordinate with the place of an entry, and `indices` with its new names."""
        counts = Domain(tuple(v for v in self._scope.domain.variables if v.integer))
        scope = _scope_of(with_sizes(self._parts().form.coordinates), counts + with_sizes(indices))
        known = {symbol.name for symbol in (*scope.symbols, *self._scope.symbols)}
        new = [name for name in free_names(tree_of(source, "entry")[0]) if name not in known]
        fresh = [Variable(sp.Symbol(name, integer=True, nonnegative=True)) for name in new]
        entry = self._bindings.general(
            replace(scope, domain=scope.domain.extended(*fresh)).read(source, "entry")
        )
        if entry.is_Symbol and entry.name not in new:
            return (self._coordinate(entry), ()), indices
        if not isinstance(entry, MatrixElement) or not isinstance(entry.parent, sp.MatrixSymbol):
            raise DeclarationError(
                f'{source} is no entry of a parameter. Write one as in "C[i, j]".'
            )
        for variable in fresh:
            size = next(
                n
                for i, n in zip(entry.indices, entry.parent.shape, strict=True)
                if i.has(variable.symbol)
            )
            indices = indices.extended(
                Variable(variable.symbol, sp.S.Zero, size - 1, True, True, True)
            )
        return (self._coordinate(entry.parent), entry.indices), indices

    def _part(self, expr: sp.Basic, sides: Any, indices: Domain) -> MatrixFormula:
        whole, blocks = self._general, self._parts()
        reference = Part(
            self._matrix_reference, whole.expr, blocks.form.coordinates, blocks.layout, sides
        )
        about = replace(whole.about, quantity=f"part of the {whole.about.quantity}")
        entries = sp.Tuple(*(MatrixElement(c.symbol, *places) for c, places in sides if places))
        domain = whole.domain + indices
        conditions = (*whole.conditions, *size_conditions(entries, domain))
        result = replace(whole, expr=expr, domain=domain, conditions=conditions, about=about)
        return MatrixFormula(result, reference, self._scope, self._bindings)


def _scope_of(coordinates: Any, known: Domain) -> Scope:
    symbols = [coordinate.symbol for coordinate in coordinates]
    variables = tuple(Variable(symbol) for symbol in symbols if not symbol.is_Matrix)
    matrices = tuple(MatrixVariable(symbol, "R") for symbol in symbols if symbol.is_Matrix)
    return Scope(known + Domain(variables, matrices=matrices))


def without_exact(result: Result, bindings: Bindings) -> Result:
    """With numbers for sizes and exact matrices. Arrays are still symbols of the domain."""
    exact = {symbol for symbol, value in bindings.values.items() if not isinstance(value, Data)}
    matrices = tuple(m for m in result.domain.matrices if with_sizes(m.symbol) not in exact)
    return bindings.particular(replace(result, domain=replace(result.domain, matrices=matrices)))


def _handed_over(general: Result, bindings: Bindings) -> Result:
    result = without_exact(general, bindings)
    arrays = [Alias(symbol, x) for symbol, x in bindings.values.items() if isinstance(x, Data)]
    stated = (*(need.condition for need in bindings.existence), *result.conditions)
    conditions = tuple(dict.fromkeys(c for c in stated if not decided(c)))
    matrices = tuple(m for m in result.domain.matrices if m.symbol not in bindings.values)
    where = needed([*arrays, *result.where], result.expr, *conditions)
    domain = replace(result.domain, matrices=matrices)
    about = replace(result.about, known=tuple(s for s in result.about.known if s in domain.symbols))
    result = replace(result, domain=domain, conditions=conditions, where=where, about=about)
    return _with_short_names(result)


def _with_short_names(result: Result) -> Result:
    """A large written matrix that is inverted stands in many traces, so it gets a name."""
    written = result.written
    if not any(x.has(sp.ImmutableMatrix) for x in written.atoms(sp.Inverse)):
        return result
    inside = sp.Tuple(*written.atoms(sp.Trace)).atoms(sp.ImmutableMatrix)
    large = [x for x in sp.ordered(inside) if len(x) > _MOST_UNNAMED_ENTRIES]
    fresh = names("M", [*result.domain.symbols, *defined_symbols(result.where)])
    symbols = {matrix: label(next(fresh), matrix) for matrix in large}
    expr, where = substituted((result.expr, result.where), symbols)
    short = (Abbreviation(symbol, matrix) for matrix, symbol in symbols.items())
    return replace(result, expr=expr, where=(*short, *where))


def _huge_powers(expr: sp.Basic) -> list[sp.Pow]:
    """SymPy would work these out exactly, if a number were put into their base."""
    return [x for x in expr.atoms(sp.Pow) if x.exp.is_Integer and x.exp > _LARGEST_UNFOLDED_POWER]


def _with_determinants(expr: sp.Basic) -> sp.Basic:
    """A product over entries as the determinant of a diagonal matrix, which every backend has."""
    changes = {}
    for node in expr.atoms(sp.Product):
        *inner, (index, first, last) = node.limits
        if node.has(sp.MatrixExpr) and not inner:
            body = at_index(node.function, INDEX + first, index)
            changes[node] = sp.Determinant(Diagonal(*[last - first + 1] * 2, body))
    return substituted(expr, changes)


def _with_rational_roots(condition: sp.Basic) -> sp.Basic:
    roots = {root: approximated(root) for root in condition.atoms(sp.CRootOf)}
    return substituted(condition, roots)
