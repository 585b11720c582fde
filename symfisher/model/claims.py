"""A derived result with its numerical reference, and its way to the form that users see."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.bindings import Bindings, Requirement, with_sizes
from symfisher.algebra.matrix.blocks import Blocks
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.writable import with_constants_worked_out
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import with_own_bound_symbols
from symfisher.algebra.scalar.long_numbers import release
from symfisher.algebra.scalar.sequences import entries_of, size_of, totals_in, with_shared_parts
from symfisher.declare import Scope
from symfisher.derive.indexed import totals
from symfisher.derive.indexed.conditions import along_index
from symfisher.derive.matrix.definitions import Abbreviation, defined_symbols, names, needed
from symfisher.derive.matrix.segments.extent import decide
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError
from symfisher.result import About, Alias, Result

_MOST_UNNAMED_ENTRIES = 9


@dataclass(frozen=True)
class Claim:
    """A result, and the reference that it is to be checked against.

    With `bindings`, both hold symbols in place of large sizes and of matrices of numbers.
    `blocks` is the bilinear form that a matrix was read off. `computed_as` makes an equal claim
    that is quicker or more accurate to evaluate. A matrix that has no `blocks` is in the short
    Kronecker form of the symmetric matrices in `read_as_short`.
    """

    result: Result
    reference: check.Reference
    bindings: Bindings | None = None
    blocks: Blocks | None = None
    computed_as: Callable[[], Claim] | None = None
    read_as_short: tuple[sp.Basic, ...] = ()

    @staticmethod
    def as_stated(result: Result, bindings: Bindings | None = None) -> Claim:
        """Nothing in it was derived, so it is its own reference."""
        return Claim(result, check.same_as(result), bindings)

    @property
    def short_in(self) -> tuple[sp.Basic, ...]:
        """The symmetric matrices on whose symmetric directions alone the result holds."""
        is_short = self.blocks is not None and self.blocks.layout == "short"
        coordinates = self.blocks.form.coordinates if self.blocks and is_short else ()
        own = (c.symbol for c in coordinates if c.symmetric)
        return tuple(dict.fromkeys((*own, *self.read_as_short)))

    @cached_property
    def shown(self) -> Result:
        """The result with its sizes and exact matrices put in. An array keeps its name."""
        if (bindings := self.bindings) is None:
            return self.result
        result = without_exact(self.result, bindings)
        if any(isinstance(x, sp.MatrixBase) for x in bindings.values.values()):
            result = replace(result, expr=with_constants_worked_out(result.expr))
        arrays = [Alias(symbol, x) for symbol, x in bindings.values.items() if isinstance(x, Data)]
        stated = (*(need.condition for need in bindings.existence), *result.conditions)
        conditions = tuple(dict.fromkeys(c for c in stated if not decide(c)))
        matrices = tuple(m for m in result.domain.matrices if m.symbol not in bindings.values)
        where = needed([*arrays, *result.where], result.expr, *conditions)
        domain = replace(result.domain, matrices=matrices)
        known = tuple(symbol for symbol in result.about.known if symbol in domain.symbols)
        about = replace(result.about, known=known)
        result = replace(result, domain=domain, conditions=conditions, where=where, about=about)
        return _with_short_names(result)

    def described(self, scope: Scope, about: About | None = None) -> Claim:
        """The same claim, whose result says what it is."""
        about = about or self.result.about
        if self.blocks and any(_is_stacked(c.symbol) for c in self.blocks.form.coordinates):
            about = replace(about, stacking="vech" if "vech" in self.blocks.layout else "vec")
        make = self.computed_as
        return replace(
            self,
            result=described(self.result, scope, about),
            computed_as=make and (lambda: make().described(scope, about)),
        )


def described(result: Result, scope: Scope, about: About | None = None) -> Result:
    """The result, saying what it is and which symbols are its parameters."""
    about = about or result.about
    known = tuple(s for s in scope.domain.symbols if s not in (*scope.params, about.size))
    about = replace(about, support=scope.support, params=scope.params, known=known)
    about = replace(about, is_rate=scope.is_rate, unit=scope.unit)
    is_exact = result.exact and scope.is_exact and (about.size in (None, 1) or not scope.is_rate)
    if scope.indices:  # a whole record lies over them
        known = tuple(s for s in known if s not in (v.symbol for v in scope.indices))
        about = replace(
            about, support=Domain(scope.indices) + scope.support, known=known, unit="record"
        )
    result = replace(result, expr=release(result.expr), about=about, exact=is_exact)
    result = _with_sequences(result.with_named_roots(), scope)
    if result.index is not None:  # its sums are known by the index that they run over
        return result
    return replace(result, expr=with_own_bound_symbols(result.expr, result.expr.free_symbols))


def without_exact(result: Result, bindings: Bindings) -> Result:
    """The result with numbers for sizes and exact matrices. Arrays stay symbols of its domain."""
    exact = {symbol for symbol, value in bindings.values.items() if not isinstance(value, Data)}
    matrices = tuple(m for m in result.domain.matrices if with_sizes(m.symbol) not in exact)
    return bindings.to_numbers(replace(result, domain=replace(result.domain, matrices=matrices)))


def requiring(bindings: Bindings, *needs: Requirement) -> Bindings:
    """The bindings with more conditions for the law to exist. Those that can be decided are."""
    kept = []
    for need in (*bindings.existence, *needs):
        if (verdict := decide(need.condition)) is False:
            raise DeclarationError(need.complaint.format(*need.parts))
        kept += [] if verdict else [need]
    return replace(bindings, existence=tuple(kept))


def general_values(
    bindings: Bindings, values: dict[sp.Basic, sp.Basic], within: Sequence[sp.Basic]
) -> dict[sp.Basic, sp.Basic]:
    """The values in general form. A large number gets a symbol if it is the size of a matrix."""
    shapes = sp.Tuple(*(n for x in sp.Tuple(*within).atoms(sp.MatrixExpr) for n in x.shape))
    return {
        bindings.to_symbols(symbol): bindings.to_symbols(sp.Identity(value)).rows
        if symbol.is_Symbol and shapes.has(symbol) and value.is_positive
        else bindings.to_symbols(value)
        for symbol, value in values.items()
    }


def _is_stacked(symbol: sp.Basic) -> bool:
    return bool(symbol.is_Matrix and symbol.cols != 1)


def _with_short_names(result: Result) -> Result:
    """A large written matrix that is inverted stands in many traces, so it gets a name."""
    written = result.written
    if not any(x.has(sp.ImmutableMatrix) for x in written.atoms(sp.Inverse)):
        return result
    inside = sp.Tuple(*written.atoms(sp.Trace)).atoms(sp.ImmutableMatrix)
    large = [x for x in sp.ordered(inside) if len(x) > _MOST_UNNAMED_ENTRIES]
    fresh = names("M", [*result.domain.symbols, *defined_symbols(result.where)])
    symbols = {matrix: label(next(fresh), matrix) for matrix in large}
    expr, where = replace_symbols((result.expr, result.where), symbols)
    short = (Abbreviation(symbol, matrix) for matrix, symbol in symbols.items())
    return replace(result, expr=expr, where=(*short, *where))


def _with_sequences(result: Result, scope: Scope) -> Result:
    """The result with z[i] for each sequence z, and without an index that nothing depends on."""
    if (index := scope.index) is None:
        return result
    held = [d for d in result.where if isinstance(d, Alias) and d.symbol.is_Dummy]
    where = tuple(d for d in result.where if d not in held)
    result = replace(result, expr=totals.with_upright_divisors(result.expr), where=where)
    result = result.renamed({alias.symbol: alias.expr for alias in held}) if held else result
    sequences = [
        s for s in (*scope.sequences, *scope.support.symbols) if s in result.domain.symbols
    ]
    entries = entries_of(sequences, index)
    result = replace(
        result.renamed(with_shared_parts(entries, result.written)),
        about=_about(result.about, index, entries),
    )
    result = along_index(result, index)
    written = result.written
    if index.symbol not in written.free_symbols:
        variables = tuple(v for v in result.domain.variables if v.symbol != index.symbol)
        result = replace(result, domain=replace(result.domain, variables=variables))
    is_plain = not sequences and not totals_in(written, index)
    if is_plain and not sp.Tuple(*result.valid_domain.conditions).has(index.symbol):
        return result
    return replace(result, index=index)


def _about(about: About, index: Variable, entries: dict[sp.Basic, sp.Basic]) -> About:
    count = size_of(index) if about.unit == "observation" else 1
    return replace(
        about,
        of=None if about.of is None else about.of.xreplace(entries),
        size=None if about.size is None else about.size * count,
        declaration=tuple((label, part.xreplace(entries)) for label, part in about.declaration),
        support=Domain(tuple(v.substituted(entries) for v in about.support.variables)),
        known=tuple(entries.get(s, s) for s in about.known if s != index.symbol),
    )
