"""Clauses to domains: symbols with their assumptions, limits and constraints."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import operations
from symfisher.declare.complex_numbers import as_real
from symfisher.declare.inequalities import Limit, limits_of, linear_parts, provable, variable_within
from symfisher.declare.roles import Name
from symfisher.declare.syntax.build import build
from symfisher.declare.syntax.clauses import Clause
from symfisher.declare.syntax.parser import Node
from symfisher.declare.table import Table


@dataclass(frozen=True)
class _Inequality:
    """gap > 0 or gap >= 0. `relation` is how the user wrote it, unless it is only implied."""

    gap: sp.Expr
    strict: bool
    clause: Clause = field(compare=False)
    relation: sp.Basic | None = field(default=None, compare=False)

    def error(self, message: str) -> Exception:
        return self.clause.source.error(message, self.clause.start)


def read_domain(clauses: Sequence[Clause], new: Mapping[str, Name], known: Domain) -> Domain:
    """Return the domain of the new names. Those of `known` may appear in its limits."""
    # Assumptions follow from limits, so the limits are first read in symbols that have none.
    drafts = {name: _draft(name, record) for name, record in new.items() if not record.matrix}
    scalars = Table.of([*known.symbols, *drafts.values()])
    matrices = [_matrix(name, r.matrix, scalars) for name, r in new.items() if r.matrix]
    table = Table.of([*scalars.symbols.values(), *(matrix.symbol for matrix in matrices)])
    inequalities = [found for clause in clauses for found in _inequalities(clause, table)]
    while True:
        attempt = _Pass(new, drafts, known)
        implied = [found for found in attempt.run(inequalities) if found not in inequalities]
        if not implied:
            return attempt.domain(matrices)
        inequalities += implied


class _Pass:
    """Finds each variable's limits in turn, and what they imply of the earlier variables."""

    def __init__(self, new: Mapping[str, Name], drafts: Mapping[str, sp.Symbol], known: Domain):
        self.new, self.drafts, self.known = new, drafts, known
        self.variables = list(known.variables)
        self.constraints: list[sp.Basic] = []
        self.final: dict[sp.Basic, sp.Basic] = {}

    def run(self, inequalities: Sequence[_Inequality]) -> list[_Inequality]:
        owned: dict[str | None, list[_Inequality]] = {name: [] for name in (*self.drafts, None)}
        for inequality in inequalities:
            symbols = inequality.gap.free_symbols
            mentioned = [name for name, draft in self.drafts.items() if draft in symbols]
            owned[mentioned[-1] if mentioned else None].append(inequality)
        implied = [found for name in self.drafts for found in self._place(name, owned[name])]
        for inequality in owned[None]:
            self._constrain(inequality, inequality.gap)
        return implied

    def domain(self, matrices: Sequence[MatrixVariable]) -> Domain:
        return Domain(
            tuple(self.variables[len(self.known.variables) :]),
            # A constraint may hold a matrix whose size was placed after it.
            tuple(dict.fromkeys(replace_symbols(tuple(self.constraints), self.final))),
            tuple(
                replace(
                    matrix,
                    symbol=matrix.symbol.xreplace(self.final),
                    total=None if matrix.total is None else matrix.total.xreplace(self.final),
                )
                for matrix in matrices
            ),
        )

    def _place(self, name: str, inequalities: Sequence[_Inequality]) -> list[_Inequality]:
        record, draft = self.new[name], self.drafts[name]
        lowers = [Limit(sp.S.One, True)] if record.positive else []
        uppers: list[Limit] = []
        unsolved = []
        for inequality in inequalities:
            for gap in linear_parts(inequality.gap.xreplace(self.final), self.variables):
                ends = self._limits(inequality, gap, name)
                if ends is None:
                    unsolved.append((inequality, gap))
                else:
                    lowers += filter(None, ends[:1])
                    uppers += filter(None, ends[1:])
        variable, widths = variable_within(name, record.integer, lowers, uppers, self.variables)
        implied = list(self._implied(variable, widths, inequalities))
        self.variables.append(variable)
        self.final[draft] = variable.symbol
        for inequality, gap in unsolved:
            if gap.has(draft):
                self._constrain(inequality, gap.xreplace(self.final))
            else:
                implied.append(self._in_drafts(gap, inequality.strict, inequality.clause))
        return implied

    def _limits(
        self, inequality: _Inequality, gap: sp.Expr, name: str
    ) -> tuple[Limit | None, Limit | None] | None:
        if isinstance(inequality.relation, sp.Ne | sp.Or):
            return None
        ends = limits_of(gap, inequality.strict, self.drafts[name], self.variables)
        is_conditional = ends and any(end and end.factor is not None for end in ends)
        # Only a parameter's sign may decide which end of an observation's range is finite.
        is_of_one_observation = self._observations(gap) == [name]
        return None if is_conditional and not is_of_one_observation else ends

    def _observations(self, value: sp.Basic) -> list[str]:
        mentioned = {symbol.name for symbol in value.free_symbols}
        return [name for name in self.new if name in mentioned and self.new[name].role == "over"]

    def _implied(
        self,
        variable: Variable,
        widths: Sequence[tuple[sp.Expr, bool]],
        inequalities: Sequence[_Inequality],
    ) -> Iterator[_Inequality]:
        for width, strict in widths:
            if provable(-width, not strict, self.variables):
                raise inequalities[-1].error(
                    f"the domain of {variable.symbol} is empty or one point: it would run from "
                    f"{variable.lower} to {variable.upper}. Check the inequalities."
                )
            if not provable(width, strict, self.variables):
                yield self._in_drafts(width, strict, inequalities[-1].clause)

    def _in_drafts(self, gap: sp.Expr, strict: bool, clause: Clause) -> _Inequality:
        drafts = {symbol: draft for draft, symbol in self.final.items()}
        return _Inequality(gap.xreplace(drafts), strict, clause)

    def _constrain(self, inequality: _Inequality, gap: sp.Expr) -> None:
        strict, relation = inequality.strict, inequality.relation
        if isinstance(relation, sp.Or):
            self.constraints.append(relation.xreplace(self.final))
            return
        if provable(gap, strict, self.variables):
            return
        if relation is None:
            relation = (sp.Gt if strict else sp.Ge)(gap, 0, evaluate=False)
        if not isinstance(relation, sp.Ne) and provable(-gap, not strict, self.variables):
            raise inequality.error(f"the domain is empty, as {relation} never holds. Check it.")
        if observations := self._observations(relation):
            name = observations[-1]
            raise inequality.error(
                f"{relation} gives no lower or upper limit for the observation {name}. "
                f"Write inequalities that are linear in it, such as a < {name} < b."
            )
        sides = (side.xreplace(self.final) for side in relation.args)
        self.constraints.append(relation.func(*sides, evaluate=False))


def _draft(name: str, record: Name) -> sp.Symbol:
    return sp.Symbol(name, integer=True) if record.integer else sp.Symbol(name, real=True)


def _value(
    kind: Callable[[sp.Basic], sp.Expr], node: Node, clause: Clause, table: Table
) -> sp.Expr:
    with clause.source.reporting(node.start):
        return kind(as_real(build(node, clause.source, table)))


def _matrix(name: str, clause: Clause, table: Table) -> MatrixVariable:
    sizes = [_value(operations.size, size, clause, table) for size in clause.sizes]
    within = clause.within or MatrixSet.REAL
    total = sizes.pop(0) if within is MatrixSet.COUNTS else None
    matrix = MatrixVariable(sp.MatrixSymbol(name, sizes[0], [*sizes, 1][1]), within, total)
    if matrix.symmetric or within.hermitian_sign:
        return replace(matrix, symbol=sp.MatrixSymbol(name, sizes[0], sizes[0]))
    return matrix


def _of_listed(clause: Clause, table: Table) -> Iterator[_Inequality]:
    """Listed integers are a range, less the values in it that are left out."""
    member = _value(operations.scalar, clause.operands[0], clause, table)
    values = {_value(operations.scalar, node, clause, table) for node in clause.values}
    if len(values) < 2 or not all(value.is_Integer for value in values):
        raise clause.source.error(
            "a set in braces lists two or more integers. For other values, number the outcomes, "
            "and pass their chances as probabilities=.",
            clause.start,
        )
    yield _Inequality(member - min(values), False, clause)
    yield _Inequality(max(values) - member, False, clause)
    if len(values) <= max(values) - min(values):
        cases = sp.Or(*(sp.Eq(member, value) for value in values))
        yield _Inequality(member, False, clause, cases)


def _is_modulus(side: sp.Expr) -> bool:
    return side.is_Pow and side.exp == sp.S.Half and bool(side.base.is_nonnegative)


def _inequalities(clause: Clause, table: Table) -> Iterator[_Inequality]:
    if clause.values:
        yield from _of_listed(clause, table)
    if not clause.signs:
        return
    sides = [_value(operations.scalar, operand, clause, table) for operand in clause.operands]
    if any(side.has(sp.oo, -sp.oo) and not side.is_Number for side in sides):
        message = "oo can only be a whole side of an inequality, as in 0 < x < oo."
        raise clause.source.error(message, clause.start)
    for (left, right), sign in zip(pairwise(sides), clause.signs, strict=True):
        if clause.integer and any(side.is_Rational and side.q > 1 for side in (left, right)):
            message = "the ends of a range must be integers. Write a < x < b for real values."
            raise clause.source.error(message, clause.start)
        small, large = (left, right) if sign[0] == "<" else (right, left)
        if _is_modulus(small) and large.is_Number and large > 0:
            left, right, small, large = left**2, right**2, small**2, large**2
        relation = sp.Rel(left, right, sign, evaluate=False)
        if small == sp.oo or large == -sp.oo:
            message = f"the domain is empty, as {relation} never holds. Check it."
            raise clause.source.error(message, clause.start)
        if small != -sp.oo and large != sp.oo:
            yield _Inequality(large - small, sign not in ("<=", ">="), clause, relation)
