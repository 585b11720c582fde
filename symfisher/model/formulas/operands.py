"""Formulas as the operands of an operation: in common symbols, and cut into labelled blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.matrix.bindings import Bindings, with_sizes
from symfisher.algebra.matrix.blocks import Blocks, join_blocks
from symfisher.algebra.matrix.conditions import where_defined
from symfisher.algebra.matrix.explicit import MOST_EXACT_ROWS
from symfisher.algebra.matrix.nodes import Data, with_scalar_blocks
from symfisher.algebra.matrix.traces import STRUCTURE_RULES
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import is_undefined, with_own_bound_symbols
from symfisher.algebra.scalar.conditions import essential, narrow, where_real
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope
from symfisher.derive.matrix.definitions import auxiliary_domain, defined_symbols, names, needed
from symfisher.derive.shapes import label
from symfisher.errors import ArgumentError, DeclarationError, NoClosedFormError
from symfisher.model.claims import Claim
from symfisher.model.reading import values as reading
from symfisher.model.reading.arguments import Input
from symfisher.result import About, Alias, Axes, Definition, Quantity, Result, Step, step

Grid = list[list[sp.Basic]]
T = TypeVar("T")


class Made(NamedTuple):
    """It `is_literal` if nothing was worked out, so that the operands' checks are all it needs."""

    claim: Claim
    is_literal: bool


Operation = Callable[..., Made]


@dataclass(frozen=True)
class Term:
    """A value as a grid of scalars and matrices, whose `rows` and `columns` may have labels.

    A tuple is a column that `is_tuple`. `blocks` is the form that a matrix was read off.
    """

    grid: Grid
    rows: Axes = ()
    columns: Axes = ()
    blocks: Blocks | None = None
    is_tuple: bool = False

    @staticmethod
    def of(expr: sp.Basic) -> Term:
        if isinstance(expr, sp.Tuple):
            return Term([[part] for part in expr], is_tuple=True)
        if isinstance(expr, sp.BlockMatrix):
            return Term(with_scalar_blocks(expr).tolist())
        return Term(expr.tolist() if isinstance(expr, sp.MatrixBase) else [[expr]])

    @property
    def expr(self) -> sp.Basic:
        if self.size == (1, 1):
            return self.grid[0][0]
        return sp.Tuple(*(row[0] for row in self.grid)) if self.is_tuple else join_blocks(self.grid)

    @property
    def size(self) -> tuple[int, int]:
        return len(self.grid), len(self.grid[0])

    @property
    def is_scalar(self) -> bool:
        return self.size == (1, 1) and not self.grid[0][0].is_Matrix

    @property
    def is_written(self) -> bool:
        """Whether each block is one entry."""
        return not any(cell.is_Matrix for row in self.grid for cell in row)

    def mapped(self, change: Callable[[sp.Basic], sp.Basic]) -> Term:
        """The term with each block changed. A symmetric one is not worked on twice."""
        found = {cell: change(cell) for cell in {cell for row in self.grid for cell in row}}
        return replace(self, grid=[[found[cell] for cell in row] for row in self.grid])

    def picked(self, rows: Sequence[int], columns: Sequence[int]) -> Term:
        return replace(
            self,
            grid=[[self.grid[i][j] for j in columns] for i in rows],
            rows=tuple(self.rows[i] for i in rows) if self.rows else (),
            columns=tuple(self.columns[j] for j in columns) if self.columns else (),
        )


class Workspace:
    """The operands in one set of symbols, with the conditions and names that an operation adds."""

    def __init__(self, claims: Sequence[Claim]) -> None:
        self.bindings, claims = _with_common_bindings(claims)
        self.claims = _in_common_symbols(claims)
        results = [claim.result for claim in self.claims]
        self.domain = reduce(_intersection, (result.domain for result in results))
        self.conditions = list(dict.fromkeys(c for r in results for c in r.conditions))
        self.where: list[Definition] = list(dict.fromkeys(d for r in results for d in r.where))
        self.terms = list(map(_term_of, self.claims))
        self.params = tuple(dict.fromkeys(p for r in results for p in r.about.params))
        if len({result.index for result in results} - {None}) > 1:
            raise DeclarationError(
                "These formulas hold sums over different indices. Declare both models with the "
                "same index=, or compile each by itself."
            )
        self._base = Result(
            sp.S.Zero,
            self.domain,
            tuple(self.conditions),
            tuple(self.where),
            exact=all(result.exact for result in results),
            index=next((result.index for result in results if result.index), None),
            is_mean_of_logarithm=any(result.is_mean_of_logarithm for result in results),
        )

    @property
    def first(self) -> Claim:
        """The first operand, with the symbols and the conditions of all."""
        claim = self.claims[0]
        whole = self.as_operand(claim.result.expr)
        result = replace(whole, steps=claim.result.steps, about=claim.result.about)
        return replace(claim, result=result, bindings=self.bindings)

    @property
    def valid_domain(self) -> Domain:
        scalar = (c for c in self._base.conditions if not c.has(sp.MatrixExpr))
        return narrow(self.domain, *scalar)

    @property
    def words(self) -> Words:
        return Words(self.valid_domain + auxiliary_domain(self._base.where), STRUCTURE_RULES)

    @property
    def taken(self) -> list[sp.Basic]:
        return [*self.domain.symbols, *defined_symbols(self.where)]

    def to_symbols(self, expr: T) -> T:
        return self.bindings.to_symbols(expr) if self.bindings else expr

    def tidied(self, cell: sp.Basic) -> sp.Basic:
        """A block in its normal form. Named parts stay as they are."""
        if cell.has(sp.MatrixExpr):
            with suppress(NoClosedFormError):
                return self.words.normal(cell)
            return cell
        named = [d.symbol for d in self.where if isinstance(d, Alias)]
        if cell.has(*named, sp.Integral):
            return cell
        return min(cell, tidy(cell, self.valid_domain), key=length)

    def require(self, conditions: Iterable[sp.Basic], complaint: str) -> None:
        new = [c for c in conditions if c is not sp.true and c not in self.conditions]
        plain = essential([c for c in new if not c.has(sp.MatrixExpr)], self.valid_domain)
        if sp.false in plain:
            raise DeclarationError(complaint)
        self.conditions += [*plain, *(c for c in new if c.has(sp.MatrixExpr))]

    def require_real(self, template: sp.Basic, parts: dict[sp.Basic, sp.Basic]) -> None:
        """The conditions of the new functions in `template`, and not again those of its parts."""
        domain, whole = self.valid_domain, template.xreplace(parts)

        def needs(exprs: Sequence[sp.Basic]) -> tuple[sp.Basic, ...]:
            if whole.has(sp.MatrixSymbol):
                return where_defined(exprs, domain + auxiliary_domain(self.where), self.conditions)
            return where_real(sp.Tuple(*exprs), domain)

        old = needs(list(parts.values()))
        new = (c for c in needs([whole]) if c not in old)
        self.require(new, f"{with_sizes(whole)} is not real for any declared value.")

    def as_operand(self, expr: sp.Basic) -> Result:
        """An expression in the operands' own symbols and names."""
        return replace(self._base, expr=expr, domain=self.domain)

    def made(
        self,
        term: Term,
        rule: str,
        raw: sp.Basic | None = None,
        reference: check.Reference | None = None,
        about: About | None = None,
        keeps_rows: bool = True,
    ) -> Made:
        """`raw` is the operation before anything was worked out, unless there is a `reference`.

        A result that `keeps_rows` is still in the short form if an operand was.
        """
        expr, conditions = term.expr, tuple(self.conditions)
        raw = expr if raw is None else raw
        about = replace(about or self._about(), labels=(term.rows, term.columns))
        result = replace(
            self.as_operand(expr),
            conditions=conditions,
            where=needed(self.where, expr, *conditions),
            steps=(*self._steps(), step(rule, label(unused_name("F", self.taken), expr), expr)),
            about=about,
        )
        is_literal = reference is None and raw == expr
        short = {
            x for claim in self.claims for x in claim.short_in if keeps_rows and not term.blocks
        }
        claim = Claim(
            result,
            reference or check.same_as(self.as_operand(raw)),
            self.bindings,
            None if term.is_written else term.blocks,
            read_as_short=tuple(sp.ordered(short)),
        )
        return Made(claim, is_literal)

    def _about(self) -> About:
        abouts = [claim.result.about for claim in self.claims]
        known = dict.fromkeys(s for about in abouts for s in about.known if s not in self.params)
        models = {(about.declaration, about.support) for about in abouts if about.declaration}
        declaration, support = models.pop() if len(models) == 1 else ((), Domain())
        stacking = next((about.stacking for about in abouts if about.stacking), "")
        return About(
            Quantity.FORMULA, None, None, declaration, support, self.params, tuple(known), stacking
        )

    def _steps(self) -> Iterable[Step]:
        derived = [claim.result for claim in self.claims if claim.result.steps]
        if len(derived) == 1:
            return derived[0].steps
        fresh = names("A B C", self.taken)
        return (step(f"the {r.about.title}", label(next(fresh), r.expr), r.expr) for r in derived)


def scope_of(claim: Claim) -> Scope:
    """The symbols of a formula as the user knows them, without sequences."""
    domain = claim.shown.domain
    return Scope(domain.without([s for s in domain.symbols if isinstance(s, sp.Indexed)]))


def constant_claim(value: Input, scope: Scope) -> tuple[Claim, dict[sp.Basic, sp.Basic]]:
    """What the user wrote, as a claim, and the user's own symbols in it."""
    if hasattr(value, "shape") and hasattr(value, "tolist") and not hasattr(value, "free_symbols"):
        is_small = max(value.shape, default=0) <= MOST_EXACT_ROWS
        value = value.tolist() if is_small else value
    scope = reading.declaring(scope, value, sp.S.One, MatrixSet.REAL)
    expr = reading.read_value(value, "operand", scope)
    if not isinstance(expr, sp.Expr) or (not isinstance(expr, Data) and is_undefined(expr)):
        raise ArgumentError(
            f"An operand is a finite number, an array or an expression, not {expr}."
        )
    domain, bindings = scope.domain, None
    if isinstance(expr, Data):
        symbol = label(next(names("M", scope.symbols)), expr)
        domain += Domain(matrices=(MatrixVariable(symbol),))
        expr, bindings = symbol, Bindings(values={symbol: expr})
    elif domain.matrices or (expr.has(sp.MatrixExpr) and not isinstance(expr, sp.MatrixBase)):
        bindings = Bindings().allow_for(expr)
    about = About(known=tuple(s for s in domain.symbols if expr.has(s)))
    result = Result(expr, domain, about=about)
    result = bindings.to_symbols(result) if bindings else result
    return Claim.as_stated(result, bindings), scope.own_symbols


def labels_of(claim: Claim) -> tuple[Axes, Axes]:
    """What its rows and its columns of blocks belong to, where that is known."""
    (rows, columns), about = Term.of(claim.result.expr).size, claim.result.about
    if about.labels is not None:
        return about.labels
    axes = tuple(c.symbol for c in claim.blocks.form.coordinates) if claim.blocks else about.axes
    is_square = claim.blocks is not None or columns > 1 or about.quantity.is_square
    return axes * (len(axes) == rows), axes * (is_square and len(axes) == columns)


def _term_of(claim: Claim) -> Term:
    rows, columns = labels_of(claim)
    return replace(Term.of(claim.result.expr), rows=rows, columns=columns, blocks=claim.blocks)


def _with_common_bindings(claims: Sequence[Claim]) -> tuple[Bindings | None, list[Claim]]:
    """Matrices of numbers that share a name but differ get new names."""
    own = [claim.bindings for claim in claims if claim.bindings]
    if not own or len(claims) == 1:
        return next(iter(own), None), list(claims)
    common = Bindings(
        factors={size: parts for bindings in own for size, parts in bindings.factors.items()},
        keeps_sizes=any(bindings.keeps_sizes for bindings in own),
        existence=tuple(dict.fromkeys(need for bindings in own for need in bindings.existence)),
    ).allow_for(*(claim.result.expr for claim in claims if not claim.bindings))
    found, values = [], dict[sp.Basic, sp.Basic]()
    symbols = [symbol for claim in claims for symbol in claim.result.domain.symbols]
    for claim in claims:
        bound = dict(claim.bindings.values) if claim.bindings else {}
        free = {s.name for c in claims for s in c.shown.domain.symbols} if bound else set()
        result, blocks = claim.result, claim.blocks
        for symbol, value in bound.items():
            others = (x for s, x in values.items() if s.name == symbol.name)
            if symbol.name in free or any(x != value for x in others):
                new = label(next(names(symbol.name, symbols)), symbol)
                symbols.append(new)
                renaming = (claim.bindings or common).to_symbols({symbol: new})
                (result, blocks), symbol = replace_symbols((result, blocks), renaming), new
            values[symbol] = value
        fit = common.resize if claim.bindings else common.to_symbols
        found.append(replace(claim, result=fit(result), blocks=fit(blocks)))
    return replace(common, values=values), found


def _in_common_symbols(claims: Sequence[Claim]) -> list[Claim]:
    """One symbol for each name. An auxiliary symbol gives way to any other meaning of its name."""
    chosen: dict[str, sp.Basic] = {}
    for symbol in (_base(s) for claim in claims for s in claim.result.domain.symbols):
        first = chosen.setdefault(symbol.name, symbol)
        if type(first) is not type(symbol) or getattr(first, "shape", None) != getattr(
            symbol, "shape", None
        ):
            raise DeclarationError(
                f"{symbol.name} has another shape in each of these formulas. Rename it in one "
                "model, or give the sizes the same names."
            )
        if symbol.is_integer and not first.is_integer:
            chosen[symbol.name] = symbol
    found: list[Claim] = []
    known: list[Definition] = []
    for claim in claims:
        own = map(_base, claim.result.domain.symbols)
        renaming = {s: chosen[s.name] for s in own if s != chosen[s.name]}
        for definition in claim.result.where:
            if replace_symbols(definition, renaming) not in known:
                taken = [*chosen.values(), *defined_symbols(known)]
                for symbol in definition.meanings:
                    if unused_name(symbol.name, taken) != symbol.name:
                        name = unused_name(
                            symbol.name, [*taken, *defined_symbols(claim.result.where)]
                        )
                        renaming[symbol] = _renamed(symbol, name)
                known.append(replace_symbols(definition, renaming))
        result, blocks = replace_symbols((claim.result, claim.blocks), renaming)
        if claims[1:] and result.index is None:
            # Its own index must stay, since a sequence stands for its entry there.
            others = [x for x in chosen.values() if x not in result.domain.symbols]
            apart = partial(with_own_bound_symbols, taken=others)
            where = (
                replace(d, expr=apart(d.expr)) if isinstance(d, Alias) else d for d in result.where
            )
            result = replace(result, expr=apart(result.expr), where=tuple(where))
        found.append(replace(claim, result=result, blocks=blocks))
    return found


def _base(symbol: sp.Basic) -> sp.Basic:
    return symbol.base if isinstance(symbol, sp.Indexed) else symbol


def _renamed(symbol: sp.Basic, name: str) -> sp.Basic:
    return label(name, symbol) if symbol.is_Matrix else type(symbol)(name, **symbol.assumptions0)


def _intersection(first: Domain, second: Domain) -> Domain:
    """The symbols of both, with the limits of both."""
    theirs = {v.symbol: v for v in second.variables}
    variables = (
        replace(v, integer=v.integer or theirs.get(v.symbol, v).integer) for v in first.variables
    )
    new = (v for v in second.variables if v.symbol not in first.symbols)
    sets: dict[sp.Basic, MatrixVariable] = {}
    for matrix in (*first.matrices, *second.matrices):
        other = sets.get(matrix.symbol, matrix)
        inner, wide = (matrix, other) if other.within.includes(matrix.within) else (other, matrix)
        if not wide.within.includes(inner.within):
            raise DeclarationError(
                f"{matrix.symbol} lies in {inner.within} in one formula, and in {wide.within} in "
                "the other. Rename it in one model."
            )
        sets[matrix.symbol] = inner
    domain = Domain((*variables, *new), first.constraints, tuple(sets.values()))
    more = [c for c in second.conditions if c not in domain.conditions]
    if sp.false in (limits := essential(more, domain)):
        raise DeclarationError(
            f"The formulas hold for no common value: one needs {' and '.join(map(str, more))}, "
            "which the other rules out. Rename the symbol in one model if they are not the same."
        )
    return narrow(domain, *limits)
