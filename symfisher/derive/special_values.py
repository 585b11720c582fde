"""Values at which an expression is 0/0 as written, and has a limit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.asymptotics.expansion import (
    LOG,
    SMALL,
    DeepExpansion,
    NoExpansionError,
    TruncatedSeries,
)
from symfisher.algebra.scalar.calculus import BINDERS, is_undefined, respell, substitute
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.derive.shapes import as_matrix, squeeze
from symfisher.errors import DeclarationError
from symfisher.expect.ends import convergence_at
from symfisher.expect.terms import Extent
from symfisher.result import Result, step

Values = Mapping[sp.Basic, sp.Expr]

_MOST_CASES = 3
_MOST_WORK = 150_000  # the length of all the coefficients that are added up for one limit


def is_special(expr: sp.Basic, values: Values) -> bool:
    """Say whether these values leave an expression undefined that was not."""
    parts, walk = [expr], sp.preorder_traversal(expr)
    for node in walk:
        if isinstance(node, sp.Piecewise) or not node.has(*values):
            walk.skip()
        elif node.is_Mul:  # a factor 0 would hide them
            parts += [f for f in node.args if f.has(*values) and not (f.is_Add or f.is_Atom)]
    try:
        found = (substitute(part, values) for part in dict.fromkeys(parts))
        return _has_no_value(sp.Tuple(*found), expr) and not is_undefined(expr)
    except (TypeError, ValueError, ZeroDivisionError, RecursionError):  # SymPy's answers to nan
        return True


def _has_no_value(expr: sp.Basic, before: sp.Basic) -> bool:
    """A divisor that has changed may be 0 without looking so."""
    if is_undefined(expr):
        return True
    powers = expr.atoms(sp.Pow) - before.atoms(sp.Pow)
    divisors = {p.base for p in powers if p.base.is_Add and p.exp.is_negative}
    with suppress(TooLargeError):
        return any(is_zero(d, Domain()) for d in divisors if not d.has(sp.MatrixExpr))
    return False


def at_values(expr: sp.Expr, values: Values, old: Domain, new: Domain, what: str) -> sp.Expr:
    """Put the values into `expr`, or take its limit there. The two domains hold all the symbols.

    The limit must be the same from every direction within the old domain.
    """
    if not is_special(expr, values):
        return respell(substitute(expr, values))
    # An old symbol may have the name of a new one.
    names = {symbol: sp.Dummy(**symbol.assumptions0) for symbol in values}
    expr, waiting = substitute(expr, names), [symbol for symbol in values if expr.has(symbol)]
    new = new.extended(*map(Variable, names.values()))
    while waiting:
        # Symbols go one at a time, unless it takes several of them to make the expression 0/0.
        alone = [symbol for symbol in waiting if is_special(expr, {names[symbol]: values[symbol]})]
        moving = alone[:1] or waiting
        sides = {names[s]: _sides(old.variable(s), values) for s in moving}
        try:
            expr = _limit(expr, {names[s]: values[s] for s in moving}, sides, new)
        except (NoExpansionError, TypeError) as error:
            given = ", ".join(f"{symbol} = {values[symbol]}" for symbol in moving)
            fault = (
                error
                if isinstance(error, _NoLimitError)
                else "is undefined, and no finite limit was found"
            )
            raise DeclarationError(
                f"With {given} the {what} {fault}. "
                "Declare the law of that case as a model of its own."
            ) from None
        waiting = [symbol for symbol in waiting if symbol not in moving]
    return respell(expr)


def _sides(variable: Variable, values: Values) -> tuple[int, ...]:
    ends, value = variable.substituted(dict(values)), values[variable.symbol]
    return (1,) if value == ends.lower else (-1,) if value == ends.upper else (1, -1)


def _limit(
    expr: sp.Expr, values: Values, sides: Mapping[sp.Basic, tuple[int, ...]], domain: Domain
) -> sp.Expr:
    """The first symbol comes from each of its sides, and the others at any slope to it."""
    first, *others = values
    slopes = {
        s: sp.Dummy(real=True) if sides[s][1:] else sides[s][0] * sp.Dummy(positive=True)
        for s in others
    }
    free = [symbol for slope in slopes.values() for symbol in slope.free_symbols]
    inside = domain.extended(Variable(SMALL, sp.S.Zero), *map(Variable, free))
    paths = ({first: side, **slopes} for side in sides[first])
    limit, *rivals = (
        _Limit(inside, values, {s: values[s] + path[s] * SMALL for s in path}).of(expr)
        for path in paths
    )
    if limit.has(*free) or not all(
        other == limit or is_zero(other - limit, domain) for other in rivals
    ):
        raise _NoLimitError("has no one limit, as it depends on the direction of approach")
    return limit


class _NoLimitError(NoExpansionError):
    """The limit is proved not to exist."""


class _Limit(DeepExpansion):
    """`nearby` gives each moving symbol by SMALL, which takes it to its value."""

    deepest = 18

    def __init__(self, domain: Domain, values: Values, nearby: Values) -> None:
        super().__init__(domain)
        self._values, self._nearby, self._work = values, nearby, 0

    def total(self, parts: Sequence[sp.Expr]) -> sp.Expr:
        self._work += sum(map(length, parts))
        if self._work > _MOST_WORK:
            raise TooLargeError
        return super().total(parts)

    def of(self, expr: sp.Expr) -> sp.Expr:
        if not is_special(expr, self._values):
            return substitute(expr, self._values)
        # Part by part, the limit keeps the user's spelling.
        with suppress(NoExpansionError, TypeError, ValueError):
            if not _has_no_value(found := self._by_parts(expr), expr):
                return found
        steps = expr.atoms(sp.Min, sp.Max, sp.Heaviside)
        expr = expr.xreplace({f: f.rewrite(sp.Piecewise) for f in steps})
        return self._by_cases(substitute(self._near(expr), self._nearby))

    def _by_parts(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, sp.Piecewise):
            pieces = []
            for form, test in expr.args:
                if (here := self._near(test)) is not sp.false:
                    pieces.append((self.of(form), here))
                if here is sp.true:
                    break
            return sp.Piecewise(*pieces)
        if isinstance(expr, sp.Integral | sp.Sum):
            limits = [sp.Tuple(*map(self.of, limits)) for limits in expr.limits]
            return self._total(expr.func, self._inside(limits).of(expr.function), limits)
        if isinstance(expr, BINDERS):
            raise NoExpansionError
        return expr.func(*map(self.of, expr.args))

    def _near(self, expr: sp.Basic) -> sp.Basic:
        """Decide each comparison that is a tie at the values by the leading term of its gap."""

        def near(test: sp.Rel) -> sp.Basic:
            gap = test.lhs - test.rhs
            if not is_special(test, self._values) and substitute(gap, self._values) != 0:
                return substitute(test, self._values)
            size = self.read(substitute(gap, self._nearby), self.leading_term)[1]
            if size.has(LOG, SMALL):
                raise NoExpansionError
            return test.func(size, 0)

        return expr.replace(lambda node: isinstance(node, sp.Rel) and node.has(*self._values), near)

    def _by_cases(self, expr: sp.Expr, *taken: sp.Basic) -> sp.Expr:
        tests = (t for t in sp.ordered(expr.atoms(sp.Rel)) if t.free_symbols <= expr.free_symbols)
        if (test := next(tests, None)) is None:
            return self.read(expr, self._constant_term)
        if (verdict := holds(test, narrow(self.domain, *taken))) is not None:
            return self._by_cases(expr.xreplace({test: sp.S(verdict)}), *taken)
        if len(taken) == _MOST_CASES:
            raise NoExpansionError
        yes = self._by_cases(expr.xreplace({test: sp.true}), *taken, test)
        no = self._by_cases(expr.xreplace({test: sp.false}), *taken, ~test)
        return sp.Piecewise((yes, test), (no, True))

    def _constant_term(self, series: TruncatedSeries) -> sp.Expr:
        sizes = sp.Tuple(*(c for order, c in series.terms.items() if self.sign(order) == -1))
        if sizes and not sizes.has(SMALL, *BINDERS):  # an open integral may be 0
            raise _NoLimitError("is infinite, so it has no finite limit")
        limit = self.limit_and_rest(series)[0]
        if limit.has(LOG, SMALL) or is_undefined(limit):
            raise NoExpansionError
        return tidy(limit, self.domain)

    def expand(self, expr: sp.Expr, depth: int) -> TruncatedSeries:
        """A sum or an integral between fixed ends is expanded term by term."""
        if not isinstance(expr, sp.Integral | sp.Sum) or sp.Tuple(*expr.limits).has(SMALL):
            return super().expand(expr, depth)
        inner = self._inside(expr.limits).series(expr.function, max(depth, 2))
        if sp.Tuple(*inner.orders).has(*expr.variables):
            raise NoExpansionError
        terms = {order: self._total(expr.func, c, expr.limits) for order, c in inner.terms.items()}
        return TruncatedSeries(terms, inner.errors)

    def _inside(self, limits: list[sp.Tuple]) -> _Limit:
        return _Limit(
            self.domain.extended(*(Variable(*own) for own in reversed(limits))),
            self._values,
            self._nearby,
        )

    def _total(self, kind: type, term: sp.Expr, limits: list[sp.Tuple]) -> sp.Expr:
        """Where the total of a limit diverges, it says nothing about the limit of the total."""
        for own in limits if term != 0 else ():
            over = Extent(Variable(*own), self.domain)
            sides = (
                s
                for s, end in zip((1, -1), over.ends, strict=True)
                if kind is sp.Integral or end.is_infinite
            )
            if any(sp.false in (convergence_at(term, side, over) or ()) for side in sides):
                raise NoExpansionError
        constant, rest = term.as_independent(*(own[0] for own in limits), as_Add=False)
        return constant * kind(rest, *limits)


def with_case(result: Result, case: sp.Basic, special: Result) -> Result:
    """Return the result, with the formula of `special` where the case holds."""
    if special.conditions or is_undefined(special.expr):
        return result
    pairs = zip(as_matrix(special.expr), general := as_matrix(result.expr), strict=True)
    entries = [sp.Piecewise((one, case), (other, True)) for one, other in pairs]
    expr, last = squeeze(sp.ImmutableMatrix(*general.shape, entries)), result.steps[-1]
    rule = f"{last.rule}, with the value that is derived apart"
    return replace(
        result,
        expr=expr,
        steps=(*result.steps, step(rule, last.equation.lhs, expr, axes=last.axes)),
    )
