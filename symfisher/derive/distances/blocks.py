"""A metric as a product of blocks, whose squared distances add."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.utilities.iterables import connected_components

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.entrywise.nodes import Entries, at_index
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import difference, product
from symfisher.algebra.names import numbered_names
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.linear import independent_columns
from symfisher.algebra.scalar.tidy import length
from symfisher.derive.distances.matrices import of_one_matrix
from symfisher.derive.distances.scalars import Found, Space, Twins, along_line, as_integral, cut_by
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.metric import Metric
from symfisher.errors import NoClosedFormError, SingularInformationError
from symfisher.result import Alias, Result, step

_LONG = 25
_OPAQUE = (sp.Sum, sp.Integral, sp.Trace, sp.Determinant, MatrixElement)


def distance(metric: Metric, twins: Twins, closes: bool = True) -> Result:
    """The metric's domain holds the `twins`. Unless it `closes`, a length stays an integral."""
    metric = _unfolded(metric)
    conditions = (*metric.conditions, *replace_symbols(metric.conditions, twins))
    metric = replace(metric, conditions=tuple(dict.fromkeys(conditions)))
    names: dict[sp.Basic, sp.Symbol] = {}
    parts = [_Block(metric, own, twins, names).distance(closes) for own in _blocks(metric)]
    metric = replace(metric, where=(*metric.where, *(Alias(s, x) for x, s in names.items())))
    steps = [s for _, own in parts for s in own]
    if parts[1:]:
        expr = sp.sqrt(sp.Add(*(_squared(part) for part, _ in parts)))
        rule = "the metric is a product of blocks, whose squared distances add"
    else:
        expr, rule = parts[0][0], "the length of the shortest way"
    return metric.result(expr, *steps, step(rule, sp.Symbol("distance"), expr))


def _squared(length: sp.Expr) -> sp.Expr:
    factors = sp.Mul.make_args(length)
    return sp.Mul(*((x.args[0] if isinstance(x, sp.Abs) else x) ** 2 for x in factors))


def _unfolded(metric: Metric) -> Metric:
    """Whatever moves with the parameters is written out, so that it can be differentiated."""
    form, conditions, kept = metric.information, metric.conditions, []
    moving: dict[sp.Basic, sp.Basic] = {}
    for definition in needed(metric.where, form.expr, *conditions):
        meanings = replace_symbols(tuple(definition.meanings.values()), moving)
        if not sp.Tuple(*meanings).has(*metric.params):
            kept.append(definition)
        elif isinstance(definition, Alias):
            moving[definition.symbol] = meanings[0]
        else:
            raise NoClosedFormError(
                f"The information rests on {min(definition.meanings, key=str)}, which has no "
                "closed form. Ask the model in other parameters, such as the canonical ones."
            )
    if not Result(form.expr, metric.domain, where=metric.where).can_unfold(form.expr):
        raise NoClosedFormError("The information is too long for a distance to be found from it.")
    expr = form.expr.xreplace(moving).replace(
        lambda x: isinstance(x, MatrixElement) and isinstance(x.parent, Entries),
        lambda x: at_index(x.parent.body, x.i),
    )
    form = replace(form, expr=expr)
    return replace(
        metric, information=form, conditions=replace_symbols(conditions, moving), where=tuple(kept)
    )


def _entry(form: Form, row: Coordinate, column: Coordinate) -> sp.Expr:
    """A scalar's direction is 1, and a matrix keeps its own."""
    sides = (
        [
            (getattr(c, side) if c.symbol.is_Matrix else sp.S.One) if c == own else c.zero
            for c in form.coordinates
        ]
        for side, own in (("left", row), ("right", column))
    )
    return form.at(*sides)


def _blocks(metric: Metric) -> list[tuple[Coordinate, ...]]:
    """Two parameters belong together if the metric or a condition ties them."""
    own, form = metric.coordinates, metric.information
    ties = (*metric.domain.conditions, *metric.conditions)

    def is_tied(a: Coordinate, b: Coordinate) -> bool:
        cross = _entry(form, a, b)
        cross = metric.words.normal(cross) if cross.has(sp.MatrixExpr) else cross
        is_limited = any(c.has(a.symbol) and c.has(b.symbol) for c in ties)
        return cross != 0 or is_limited or _entry(form, a, a).has(b.symbol)

    edges = [(a, b) for a in own for b in own if a != b and is_tied(a, b)]
    groups = connected_components((own, edges))
    return [tuple(c for c in own if c in group) for group in groups]


@dataclass(frozen=True)
class _Block:
    """`names` gathers a symbol for each long constant, which a result would repeat."""

    metric: Metric
    coordinates: tuple[Coordinate, ...]
    twins: Twins
    names: dict[sp.Basic, sp.Symbol]

    @property
    def params(self) -> list[sp.Basic]:
        return [c.symbol for c in self.coordinates]

    def distance(self, closes: bool) -> Found:
        first, *others = self.coordinates
        if not others and self.metric.coordinates[1:]:  # a lone parameter is tested numerically
            for limit in (
                c
                for c in self._scalar_domain([]).constraints
                if c.has(first.symbol) and not c.has(sp.MatrixExpr)
            ):
                raise cut_by(f"the part where {limit}")
        with suppress(TooLargeError):
            if found := self._closed() if closes else None:
                return found
        if others or first.symbol.is_Matrix:
            raise NoClosedFormError(
                f"The metric of {', '.join(map(str, self.params))} is not seen to be flat, "
                "spherical or that of a location-scale family, so no formula is found for the "
                "shortest way between two laws. between() gives a straight way, whose distance() "
                "is its length, and fix() leaves fewer parameters."
            )
        information, t = self._entry(first, first), first.symbol
        return as_integral(information, t, self.twins[t], self.metric.domain), ()

    def _entry(self, row: Coordinate, column: Coordinate) -> sp.Expr:
        found = _entry(self.metric.information, row, column)
        has_directions = any(c.symbol.is_Matrix for c in self.metric.coordinates)
        return self.metric.words.normal(found) if has_directions else found

    def _closed(self) -> Found | None:
        own = self.coordinates
        table = sp.ImmutableMatrix([[self._entry(a, b) for b in own] for a in own])
        matrices = [x for x in self.params if x.is_Matrix]
        if any(self._is_limited(x) for x in matrices):
            return None
        if matrices and table.has(*matrices):
            twin = self.twins[own[0].symbol]
            return None if own[1:] else of_one_matrix(table[0], own[0], twin, self.metric.words)
        params, twins, ends = self.params, dict(self.twins), {}
        straight = [x for x in params if not (table.has(x) or self._is_limited(x))]
        if (matrices or straight[1:]) and (found := self._on_a_line(table, straight)):
            start, end, square = (sp.Dummy(real=True) for _ in range(3))
            table = sp.ImmutableMatrix(sp.diag(*found[0], square * found[1]))
            params, twins[start] = [*(x for x in params if x not in straight), start], end
            ends = {start: sp.S.Zero, end: sp.S.One, square: found[2]}
        elif matrices:
            return None
        for constants in (_long_constants(table, params), {}) if params[1:] else ({},):
            plain = table.applyfunc(lambda x, own=constants: _with_constant(x, own, params))
            back = _opaque_parts(plain, params)
            plain = plain.xreplace({part: name for name, part in back.items()})
            back |= {name: part for part, name in constants.items()}
            if result := self._of_scalars(plain, params, twins, [*back, *ends], bool(ends)):
                values = ends | {name: self._named(part) for name, part in back.items()}
                return _restored(result[0], values), tuple(s.substituted(values) for s in result[1])
            if not constants:
                break
        return None

    def _is_limited(self, param: sp.Basic) -> bool:
        """Whether more limits it than its set, or than ends which are free of the parameters."""
        domain = self.metric.domain
        ends = (c for v in domain.variables for c in v.conditions if c.rhs.has(*self.params))
        stated = [c for c in (*self.metric.conditions, *domain.constraints, *ends) if c.has(param)]
        if param.is_Matrix and (within := domain.set_of(param)).definite:
            return any(c != PositiveDefinite(product(within.sign, param)) for c in stated)
        return bool(stated)

    def _of_scalars(
        self,
        table: sp.ImmutableMatrix,
        params: list[sp.Basic],
        twins: Twins,
        masks: list[sp.Basic],
        is_straight: bool,
    ) -> Found | None:
        if any(x.has(sp.MatrixExpr) for x in table):
            return None
        domain = self._scalar_domain(masks)
        _require_full_rank(table, domain)
        if params[1:]:
            return Space(table, tuple(params), twins, domain).distance()
        return (
            (sp.sqrt(table[0]), ())
            if is_straight
            else along_line(table[0], params[0], twins, domain)
        )

    def _named(self, constant: sp.Expr) -> sp.Expr:
        """What holds arrays or an index stays in place."""
        if not self.coordinates[1:] or constant.has(sp.Sum, sp.MatrixExpr):
            return constant
        taken = [*self.metric.symbols, *self.names.values()]
        return self.names.setdefault(
            constant, sp.Symbol(next(numbered_names("c_", taken, 1)), real=True)
        )

    def _on_a_line(
        self, table: sp.ImmutableMatrix, straight: Sequence[sp.Basic]
    ) -> tuple[list[sp.Basic], sp.Expr, sp.Expr] | None:
        """Parameters on which nothing depends move straight, so they count as one last scalar.

        Gives the metric of the others, if there are any, and the two factors of that scalar's:
        a function of the others, and the squared length of the move.
        """
        own, params = self.coordinates, self.params
        inner = [k for k, x in enumerate(params) if x in straight]
        outer = [k for k in range(len(own)) if k not in inner]
        entries = {(i, j): table[i, j] for i in inner for j in inner if table[i, j] != 0}
        split = {at: x.as_independent(*params, as_Add=False) for at, x in entries.items()}
        weights = {weight for _, weight in split.values()}
        if len(weights) != 1 or any(table[i, j] != 0 for i in inner for j in outer):
            return None
        gaps = [difference(self.twins[x], x) for x in params]
        sides = {side: gap for c, gap in zip(own, gaps, strict=True) for side in (c.left, c.right)}
        if not any(params[k].is_Matrix for k in inner):
            _require_full_rank(table[inner, inner], self._scalar_domain([]))
        terms = (
            sp.Mul(
                (1 + (i != j)) * factor.xreplace(sides),
                *(gaps[k] for k in (i, j) if not gaps[k].is_Matrix),
            )
            for (i, j), (factor, _) in split.items()
            if i <= j
        )
        return [table[outer, outer]] * bool(outer), weights.pop(), sp.Add(*terms)

    def _scalar_domain(self, masks: Sequence[sp.Symbol]) -> Domain:
        metric = self.metric
        scalars = {variable.symbol for variable in metric.domain.variables}
        own = (c for c in metric.conditions if not isinstance(c, sp.Ne))  # a way may pass those
        limits = (c for c in own if c.has(*self.params) or c.free_symbols <= scalars)
        domain = narrow(
            replace(metric.domain, matrices=()), *(c for c in limits if not c.has(sp.MatrixExpr))
        )
        return domain.extended(
            *(Variable(x, sp.S.Zero if x.is_positive else -sp.oo) for x in masks)
        )


def _long_constants(
    table: sp.ImmutableMatrix, params: Sequence[sp.Basic]
) -> dict[sp.Basic, sp.Basic]:
    """A symbol for each long factor of a whole entry that is free of the parameters."""
    factors = (entry.as_independent(*params, as_Add=False)[0] for entry in table)
    long = (x for x in factors if length(x) > _LONG and not x.has(sp.Sum, sp.MatrixExpr))
    return {x: sp.Dummy("c", real=True) for x in dict.fromkeys(long)}


def _with_constant(entry: sp.Expr, symbols: Twins, params: Sequence[sp.Basic]) -> sp.Expr:
    factor, rest = entry.as_independent(*params, as_Add=False)
    return symbols[factor] * rest if factor in symbols else entry


def _opaque_parts(
    table: sp.ImmutableMatrix, params: Sequence[sp.Basic]
) -> dict[sp.Basic, sp.Basic]:
    """A symbol for each outermost sum, integral or trace that is free of the parameters."""
    found: list[sp.Basic] = []
    nodes = sp.preorder_traversal(sp.Tuple(*table))
    for node in nodes:
        if isinstance(node, _OPAQUE):
            found += [node] * (not node.has(*params))
            nodes.skip()
    return {sp.Dummy("c", real=True): part for part in dict.fromkeys(found)}


def _restored(expr: sp.Expr, values: Twins) -> sp.Expr:
    """SymPy is not to look into the sums for a sign."""
    bars = {x: sp.Abs(x.args[0].xreplace(values), evaluate=False) for x in expr.atoms(sp.Abs)}
    return expr.xreplace({**values, **bars})


def _require_full_rank(table: sp.ImmutableMatrix, domain: Domain) -> None:
    if len(independent_columns(table, domain)) < table.rows:
        raise SingularInformationError(
            "The information is singular, so it is no metric. crlb() names the combination that "
            "is not identified; remove it with fix()."
        )
