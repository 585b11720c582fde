"""The one table from names to symbols, and the ways to extend it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.names import numbered_names, unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import respell
from symfisher.algebra.scalar.conditions import essential, narrow
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import indexing, names
from symfisher.declare.domains import read_domain
from symfisher.declare.expressions import read_abbreviations, read_expression, with_abbreviations
from symfisher.declare.inequalities import Limit, variable_within
from symfisher.declare.lists import with_lists_as_cases
from symfisher.declare.roles import ROLE_NAMES, declared_names
from symfisher.declare.sources import own_symbols, readable_trees, size_names, tree_of
from symfisher.declare.syntax.build import build
from symfisher.declare.syntax.clauses import (
    Clause,
    Role,
    bare_name,
    clause_of,
    in_real_parts,
    read_clauses,
)
from symfisher.declare.syntax.parser import Node
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError


@dataclass(frozen=True)
class Scope:
    """The declared symbols, which carry the assumptions that their domains imply.

    `domain` holds the givens and the parameters, `params` the parameters in the user's order, and
    `support` the observations. `own_symbols` maps a symbol to the user's own SymPy symbol of that
    name, where the two differ. With an `index`, each of `sequences` is a given symbol that stands
    for its entry at the index, as the observations do. `listed` has the values of some of them.
    `indices` are those that are continuous, infinite or one of several. They are among the givens
    for one observation, and not for the whole experiment: see `opened` and `closed`.
    It no longer `is_exact` once an approximate formula has been read as an expression.
    Information that `is_rate` belongs to each observation of a long series. `unit` is what a
    sample size counts.
    `abbreviations` has the text of each name in `where=`.

    >>> scope = read_scope("k > 0", over="x > 0")
    >>> scope.read("k*x^(k - 1)*e^(-x^k)", "pdf")
    k*x**(k - 1)*exp(-x**k)
    """

    domain: Domain = field(default_factory=Domain)
    params: tuple[sp.Basic, ...] = ()
    support: Domain = field(default_factory=Domain)
    own_symbols: dict[sp.Basic, sp.Basic] = field(default_factory=dict, hash=False)
    index: Variable | None = None
    sequences: tuple[sp.Symbol, ...] = ()
    listed: dict[str, sp.Basic] = field(default_factory=dict, hash=False)
    is_exact: bool = True
    is_rate: bool = False
    unit: str = "observation"
    abbreviations: dict[str, Any] = field(default_factory=dict, hash=False)
    indices: tuple[Variable, ...] = ()
    axes: tuple[str, ...] = ()  # the names of `index` and `indices`, as they were declared

    @property
    def symbols(self) -> tuple[sp.Basic, ...]:
        return (*self.opened().domain.symbols, *self.support.symbols)

    @property
    def varying(self) -> tuple[sp.Basic, ...]:
        """The index and the known symbols that change with it. Without an index there are none."""
        return (self.index.symbol, *self.sequences) if self.index else ()

    def opened(self) -> Scope:
        """The scope at one place, where the indices are known symbols."""
        missing = [v for v in self.indices if v.symbol not in self.domain.symbols]
        return replace(self, domain=self.domain.extended(*missing)) if missing else self

    def closed(self) -> Scope:
        """The scope of totals, without the indices and the limits that mention them."""
        return replace(self, domain=self.domain.without([v.symbol for v in self.indices]))

    def symbol(self, name: str | sp.Basic) -> sp.Basic:
        """Return the symbol of this name, or of this SymPy symbol's name."""
        table, name = Table.of(self.symbols), str(getattr(name, "name", name)).strip()
        if name not in table:
            raise DeclarationError(names.undeclared_message(name, table.symbols))
        return table.symbol(name)

    def read(
        self, source: Any, what: str, *, observations: bool = True, imaginary: bool = False
    ) -> sp.Basic:
        """Read text, a SymPy object, a number or a list of them, in this scope's symbols.

        `what` names the argument in errors. A list gives a column, and a list of lists a matrix.
        With `imaginary` the value may be complex, and an undeclared I is the unit.
        """
        barred = () if observations else self.support.symbols
        table = Table.of(self.symbols, barred)
        if self.index:
            sequences = (*self.sequences, *self.support.symbols)
            table = replace(table, index=self.index.symbol, sequences=sequences)
        value = respell(read_expression(source, what, table, self.abbreviations, imaginary))
        with UserInput(what).reporting():
            return with_lists_as_cases(value, self.domain + self.support)

    def substituted(self, values: dict[sp.Basic, sp.Basic]) -> Scope:
        """Put values into the ends of the index, and drop the sequences that get one."""
        for own in (v for v in (*self.indices, self.index) if v and v.symbol in values):
            raise DeclarationError(
                f"{own.symbol} is the index, so it has no one value. Change index= instead."
            )
        if self.indices:
            moved = {v.symbol: v.substituted(values) for v in self.indices}
            indexing.require_region(Domain(tuple(moved.values())), Domain())
            held = tuple(moved.get(v.symbol, v) for v in self.domain.variables)
            bare = replace(self, domain=replace(self.domain, variables=held), indices=())
            return replace(bare.substituted(values), indices=tuple(moved.values()))
        if self.index is None:
            return self
        index = self.index.substituted(values)
        indexing.require_fixed_range(
            index, self.domain, (index.symbol, *self.params, *self.sequences)
        )
        variables = tuple(index if v.symbol == index.symbol else v for v in self.domain.variables)
        sequences = tuple(symbol for symbol in self.sequences if symbol not in values)
        domain = replace(self.domain, variables=variables)
        return replace(self, domain=domain, index=index, sequences=sequences)

    def including(self, *sources: Any) -> Scope:
        """Add the sizes and the user's own symbols that are found in these expressions."""
        return self._declaring([], sources)

    def with_given(self, given: Any, sources: Sequence[Any] = ()) -> Scope:
        """Add known symbols, and what `including` finds in `sources`."""
        return self._declaring(read_clauses(given, "given"), sources)

    def with_params(self, params: Any, given: Any = None, sources: Sequence[Any] = ()) -> Scope:
        """Put new parameters in place of the old, whose names are free again.

        The limits and constraints of givens lose whatever mentions an old parameter. The support
        is kept as it is, for the caller to write in the new parameters.
        """
        own = {symbol: own for symbol, own in self.own_symbols.items() if symbol not in self.params}
        domain = self.domain.without(self.params)
        kept = replace(self, domain=domain, params=(), own_symbols=own, abbreviations={})
        return kept._declaring([*read_clauses(given, "given"), *_param_clauses(params)], sources)

    def with_more(self, params: Any, given: Any, sources: Sequence[Any]) -> Scope:
        """Add parameters, if there are any, after the old ones, and known symbols.

        A size that has the name of a real symbol, as k has in a Weibull law, gets another.
        """
        own = [] if params is None else _param_clauses(params)
        reals = [v.symbol.name for v in self.domain.variables if not v.integer]

        def apart(size: Node) -> Node:
            is_taken = size.kind == "name" and size.value in reals
            return replace(size, value=unused_name(size.value, self.symbols)) if is_taken else size

        typed = (*read_clauses(given, "given"), *own)
        clauses = [replace(clause, sizes=tuple(map(apart, clause.sizes))) for clause in typed]
        return self._declaring(clauses, sources)

    def introduce(
        self,
        name: str | sp.Basic,
        keyword: str,
        *,
        lower: sp.Expr = -sp.oo,
        upper: sp.Expr = sp.oo,
        lower_closed: bool = False,
        upper_closed: bool = False,
        integer: bool = False,
        shape: tuple[sp.Expr, sp.Expr] | None = None,
        within: MatrixSet = MatrixSet.REAL,
    ) -> tuple[Scope, sp.Basic]:
        """Add a name that a method brings in, as a given: a scalar, or a matrix of this `shape`.

        `keyword` is the argument by which the user can choose another name.
        """
        text = self._unused_name(name, keyword)
        if shape is None:
            lowers, uppers = _finite(lower, lower_closed), _finite(upper, upper_closed)
            added = Domain(
                (variable_within(text, integer, lowers, uppers, self.domain.variables)[0],)
            )
        else:
            added = Domain(matrices=(MatrixVariable(sp.MatrixSymbol(text, *shape), within),))
        return replace(self, domain=self.domain + added).including(name), added.symbols[0]

    def _unused_name(self, name: str | sp.Basic, keyword: str) -> str:
        is_symbol = isinstance(name, sp.Symbol | sp.MatrixSymbol)
        text = getattr(name, "name", "") if is_symbol else bare_name(tree_of(name, keyword)[0])
        if not text:
            raise DeclarationError(f'{keyword}= takes a name, such as "t", not {name}.')
        if found := names.find(text, self.abbreviations):
            raise DeclarationError(f"{found} is an abbreviation in where=. Choose another name.")
        roles = self._roles()
        if found := names.find(text, roles):
            other = next(numbered_names(text, roles, 1))
            raise DeclarationError(
                f"The model already uses {found} as {ROLE_NAMES[roles[found]]}. "
                f'Choose another name, as in {keyword}="{other}".'
            )
        return text

    def _roles(self) -> dict[str, Role]:
        roles: dict[str, Role] = {symbol.name: "given" for symbol in self.symbols}
        roles.update((symbol.name, "params") for symbol in self.params)
        roles.update((symbol.name, "over") for symbol in self.support.symbols)
        return roles

    def _declaring(
        self, clauses: list[Clause], sources: Sequence[Any], new_index: str | None = None
    ) -> Scope:
        index = self.index.symbol.name if self.index else new_index
        clauses = in_real_parts(clauses, self._roles())
        clauses, subscripted = indexing.without_subscripts(clauses, index, self._roles())
        scope = self._declaring_plainly(clauses, sources)._where_formulas_hold(sources)
        if index is None:
            return scope
        sequences = list(self.sequences)
        for name, clause in subscripted.items():
            symbol = scope.symbol(name)
            if symbol in (*sequences, *scope.support.symbols):
                continue
            if symbol in (*self.symbols, *scope.params) or name == index:
                raise clause.source.error(
                    f"{name} is one number for all observations, so it has no entries. Only the "
                    "observation and new names in given= can be sequences.",
                    clause.start,
                )
            sequences.append(symbol)
        variable = self.index or scope.domain.variable(scope.symbol(index))
        indexing.require_fixed_range(
            variable, scope.domain + scope.support, (*scope.params, *sequences)
        )
        return replace(scope, index=variable, sequences=tuple(sequences))

    def _declaring_plainly(self, clauses: list[Clause], sources: Sequence[Any]) -> Scope:
        trees = list(readable_trees(sources))
        sizes = [use for tree in trees for use in size_names(tree).items()]
        new = declared_names(clauses, sizes, self._roles())
        trees += [node for clause in clauses for node in (*clause.operands, *clause.sizes)]
        # A symbol that an inequality declares keeps its own assumptions too.
        assumptions = [
            clause_of(own, clause.role)
            for clause in clauses
            for operand in clause.operands
            for own in own_symbols(operand)
            if own.is_Symbol and own.name in new and new[own.name].role == clause.role
        ]
        if any(clause.integer or clause.signs for clause in assumptions):
            clauses = [*clauses, *assumptions]
            new = declared_names(clauses, sizes, self._roles())
        if twice := [name for name in new if names.find(name, self.abbreviations)]:
            raise DeclarationError(f"{twice[0]} is an abbreviation in where=. Choose another name.")
        added = read_domain(clauses, new, self.opened().domain + self.support)
        by_place = sorted(added.symbols, key=lambda symbol: new[symbol.name].place)
        params = [symbol for symbol in by_place if new[symbol.name].role == "params"]
        observed = [symbol for symbol in by_place if new[symbol.name].role == "over"]
        domain = self.domain + added.without(observed)
        support = self.support + added.split(observed)[0]
        scope = replace(self, domain=domain, params=(*self.params, *params), support=support)
        return scope._noting_own_symbols(trees)

    def _where_formulas_hold(self, sources: Sequence[Any]) -> Scope:
        """A derived formula that is passed as an expression brings its conditions on scalars."""
        scope, known = self, {v.symbol.name for v in self.domain.variables}
        for source in sources:
            if isinstance(source, list | tuple):
                scope = scope._where_formulas_hold(source)
            elif hasattr(source, "_sympy_") and hasattr(source, "conditions"):
                usable = (c for c in source.conditions if set(map(str, c.free_symbols)) <= known)
                own = {
                    s: self.symbol(s)
                    for c in source.conditions
                    for s in c.free_symbols
                    if str(s) in known
                }
                needs = essential((replace_symbols(c, own) for c in usable), scope.domain)
                if sp.false in needs:
                    raise DeclarationError(
                        f"The formula {source.expr} holds for no declared value."
                    )
                is_exact = scope.is_exact and source.is_exact
                scope = replace(scope, domain=narrow(scope.domain, *needs), is_exact=is_exact)
        return scope

    def _noting_own_symbols(self, trees: Sequence[Node]) -> Scope:
        table, found = Table.of(self.symbols), dict(self.own_symbols)
        for own in (own for tree in trees for own in own_symbols(tree) if own.name in table):
            symbol = table.symbol(own.name)
            if own.is_Symbol and not own.is_Matrix and own.is_complex and not own.is_real:
                raise DeclarationError(
                    f"The symbol {own} is complex, and is declared as a real one. Declare it as "
                    f'"{own} in C", which is the pair {own}_re, {own}_im.'
                )
            if own != symbol and own.is_Matrix == symbol.is_Matrix:
                found.setdefault(symbol, own)
        return replace(self, own_symbols=found)


def read_scope(
    params: Any,
    given: Any = None,
    over: Any = None,
    sources: Sequence[Any] = (),
    index: Any = None,
    where: Any = None,
) -> Scope:
    """Read the scope of a declaration. `sources` are about to be read in it."""
    own = [] if params is None else _param_clauses(params)
    clauses = [*read_clauses(given, "given"), *own, *read_clauses(over, "over")]
    empty = Scope(abbreviations=read_abbreviations(where))
    clauses = with_abbreviations(clauses, empty.abbreviations)
    sources = [*sources, *empty.abbreviations.values()]
    if index is None:
        return empty._declaring(clauses, sources)
    along, rest, axes = indexing.index_clauses(index, clauses)
    others = [along, *clauses] if along else clauses
    named, ends = indexing.names_in(rest, [c for c in others if c.role != "over"])
    scope = empty._declaring([*ends, *rest, *others], sources, along.member if along else None)
    if along:
        _require_whole_index(scope, along)
    if not rest:
        return scope
    symbols, support = list(map(scope.symbol, named)), scope.support
    indices = support.without([s for s in support.symbols if s not in symbols])
    indexing.require_region(indices, scope.domain + support)
    variables = tuple(v for v in support.variables if v.symbol not in symbols)
    support = replace(support, variables=variables)
    return replace(scope, support=support, indices=indices.variables, axes=axes).opened()


def _require_whole_index(scope: Scope, along: Clause) -> None:
    """A domain is cut to where all its clauses hold, but no observation may be dropped."""
    assert scope.index is not None
    index, table = scope.index, Table.of(scope.symbols)
    lower, *_, upper = (build(end, along.source, table) for end in along.operands)
    if (lower, upper) != (index.lower, index.upper):
        raise DeclarationError(
            f"The other limits hold only for {index.symbol} in {index.lower}..{index.upper}, and "
            f"index= is {lower}..{upper}. Give index= a range where they hold."
        )


def _param_clauses(params: Any) -> list[Clause]:
    clauses = read_clauses(params, "params")
    if not clauses:
        raise DeclarationError('Name at least one parameter, as in params="mu, sigma > 0".')
    return clauses


def _finite(end: sp.Expr, closed: bool) -> list[Limit]:
    end = sp.sympify(end, strict=True)
    return [] if end.is_infinite else [Limit(end, closed)]
