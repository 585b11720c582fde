"""Expressions on a tape, by the lowering of programs with its rewrites off.

Integrals, sums and derivatives are the checker's own, so that each tests those of compiled code.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NoReturn

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Variable
from symfisher.algebra.matrix.entrywise.nodes import INDEX
from symfisher.algebra.matrix.structured import Structured
from symfisher.algebra.scalar.calculus import OneHumped
from symfisher.algebra.scalar.long_numbers import LongNumber
from symfisher.check.effort import Effort, Field, Point, Unresolved, Value, Where, bound_to, key
from symfisher.check.integrate.region import Axis
from symfisher.check.integrate.totals import totals_of
from symfisher.check.numbers.derivatives import ChainRule, difference
from symfisher.check.numbers.functions import Function, real_part
from symfisher.check.numbers.matrices import MOST_ROWS, stacked, whole_number
from symfisher.check.numbers.tape import Code, Constant, Copy, Node, Outputs, Tape
from symfisher.errors import SymfisherError
from symfisher.program import lowering
from symfisher.program.patterns import entry_of
from symfisher.result import Definition

_MOST_UNROLLED, _FEWEST_SHARED = 24, 4
_OPAQUE = (sp.Piecewise, sp.Derivative, sp.Subs, sp.Product, sp.MatrixExpr)
_BY_MATRICES = (sp.MatrixExpr, sp.Indexed)


class _Totals:
    """Integrals or sums over one range, as a function of their free `symbols`."""

    def __init__(self, exprs: Sequence[sp.Expr]) -> None:
        first, discrete = exprs[0], not isinstance(exprs[0], sp.Integral)
        variables = [Variable(x, a, b, True, True, discrete) for x, a, b in reversed(first.limits)]
        lower = TapeLowering(Tape(key(v.symbol) for v in variables))
        axes, nodes = lower.axes(variables), [lower(expr.function) for expr in exprs]
        self._totals = totals_of(lower.tape, axes, nodes, None, isinstance(first, OneHumped))
        free = sp.Tuple(*exprs).free_symbols
        self.exprs, self.symbols = (
            list(exprs),
            sorted((s for s in free if not s.is_Indexed), key=str),
        )
        self._latest: dict[tuple[int, bool], tuple[list[Any], list[arb]]] = {}

    def __call__(self, effort: Effort, *args: Any) -> list[arb]:
        """A constant is the same at every point, and the others ask in turn at the same one."""
        values, place = [getattr(x, "real", x).mid() for x in args], (effort.bits, effort.careful)
        if place not in self._latest or self._latest[place][0] != values:
            try:
                found = self._totals(bound_to(self.symbols, values), effort.finer(6))
            except Unresolved:  # it may stand in a branch that is not taken
                found = [arb.nan()] * len(self.exprs)
                if not self.exprs[1:]:
                    return found
            self._latest[place] = values, found
        return self._latest[place][1]


@dataclass(frozen=True, eq=False)
class _Integral:
    """One of them, inside an expression."""

    totals: _Totals
    place: int
    cost = 100  # its integrand pays for itself

    def __call__(self, effort: Effort, *args: Any) -> arb:
        return self.totals(effort, *args)[self.place]


class _Over:
    """What `use` makes of a body as a function of one input, and of some leading arguments."""

    cost = 10

    def __init__(self, tape: Tape, body: Node, bound: Node, use: Function) -> None:
        moving = [node for node in tape.needed([body]) if tape.depends(node, bound)]
        self.args = sorted({body, *(a for n in moving for a in tape.steps[n][1])} - set(moving))
        self._code = Code(tape, [node for node in moving if node != bound], overhead=2)
        self._body, self._bound, self._use = body, bound, use

    def __call__(self, effort: Effort, *args: Any) -> Any:
        args = tuple(getattr(arg, "real", arg) for arg in args)
        own = len(args) - len(self.args)
        values = dict(zip(self.args, args[own:], strict=True))

        def body(x: arb | int, effort: Effort = effort) -> Any:
            values[self._bound] = arb(x)
            self._code.run(values, effort)
            return values[self._body]

        return self._use(body, effort, *args[:own])


@dataclass(frozen=True)
class _Unknown:
    """What cannot be lowered is an obstacle only when its value is asked for."""

    expr: sp.Basic
    cost = 1

    def __call__(self, effort: Effort) -> NoReturn:
        raise Unresolved(f"the checker cannot evaluate {self.expr}")


class TapeLowering(lowering.Lowering):
    """Writes expressions on one tape. A symbol that is no alias is the input of its name."""

    def __init__(
        self,
        tape: Tape,
        aliases: Sequence[Definition] = (),
        bound: Mapping[sp.Basic, Node] | None = None,
    ) -> None:
        super().__init__((), (), rewrites=False)
        self.tape, self._where, self._bound = tape, aliases, dict(bound or {})
        self._meanings = {key(s): x for alias in aliases for s, x in alias.meanings.items()}
        self.places |= self._bound
        self._of_matrices = self
        self._shared: dict[sp.Basic, _Totals] = {}

    def place(self, expr: sp.Basic) -> Node:
        if expr not in self.places:
            try:
                node = self._own(expr)
                self.places[expr] = super().place(expr) if node is None else node
            except SymfisherError:
                self.places[expr] = self.tape.apply(_Unknown(expr))
        return self.places[expr]

    __call__ = place

    def emit(self, op: str, *args: Node, detail: Any = None) -> Node:
        t = self.tape
        match op, args:
            case "const" | "data", ():
                return t.apply(Constant(detail))
            case "same", (_, on_balls):
                return on_balls
            case "neg", (a,):
                return t.neg(a)
            case "sub", (a, b):
                return t.sub(a, b)
            case "both", (a, b):
                return t.apply("select", a, b, t.zero)
            case "either", (a, b):
                return t.apply("select", a, t.one, b)
        return t.apply(detail if op == "foreign" else op, *args)

    def table(self, body: sp.Expr, index: sp.Symbol, count: sp.Expr) -> Node:
        def column(entry: Function, effort: Effort, count: arb) -> arb_mat:
            places = range(whole_number(count, MOST_ROWS**2, 1))
            return arb_mat([[real_part(entry(k))] for k in places])

        return self._bound_in(body, index, column, count)

    def axes(self, variables: Sequence[Variable]) -> tuple[Axis, ...]:
        return tuple(Axis(key(v.symbol), *self.limits(v), v.integer) for v in variables)

    def limits(self, variable: Variable) -> tuple[Node, Node]:
        """The limits, which for an integer are its first and last value."""
        t = self.tape
        lower, upper = self(variable.lower), self(variable.upper)
        if not variable.integer:
            return lower, upper

        def last(limit: Node, closed: bool) -> Node:
            if closed:
                return t.apply("floor", limit)
            return t.sub(t.neg(t.apply("floor", t.neg(limit))), t.one)

        return t.neg(last(t.neg(lower), variable.lower_closed)), last(upper, variable.upper_closed)

    def _own(self, expr: sp.Basic) -> Node | None:
        """Arithmetic is left as it was written, since the integrator reads its kinks and peaks."""
        t, kind = self.tape, type(expr)
        if kind is sp.Add or kind is sp.Mul:
            return (t.add if kind is sp.Add else t.mul)(*map(self, expr.args))
        if kind is sp.Pow:
            return t.power(*map(self, expr.args))
        match expr:
            case sp.Symbol() | sp.MatrixSymbol() | sp.IndexedBase():
                meaning = self._meanings.get(key(expr))
                own = self._of_matrices if expr.is_Matrix else self
                return t.input(key(expr)) if meaning is None else own(meaning)
            case sp.Rational() | sp.Float():
                return t.number(*map(int, sp.Rational(expr).as_numer_denom()))
            case sp.I:  # nan in real balls
                return t.power(t.minus_one, t.number(1, 2))
            case LongNumber():
                return self(expr.value)
            case sp.exp() | sp.log():
                return t.apply(kind.__name__, self(expr.args[0]))
            case sp.Not():
                return t.sub(t.one, self(expr.args[0]))
            case sp.binomial(args=(n, k)):  # as factors, whose logarithms have known slopes
                below = (t.apply("rgamma", self(x + 1)) for x in (k, n - k))
                return t.mul(t.apply("gamma", self(n + 1)), *below)
            case sp.ImmutableMatrix():
                return t.apply("written", t.number(expr.cols), *map(self, expr))
            case Structured():
                lag = sp.Dummy(integer=True)
                bands = self.table(entry_of(expr, lag, sp.S.Zero), lag, expr.rows)
                return t.apply("toeplitz", bands)
            case sp.KroneckerProduct():
                return self.fold("kronecker", list(map(self, expr.args)))
            case sp.Subs():
                inner = self._with(zip(expr.variables, map(self, expr.point), strict=True))
                return inner(expr.expr)
            case sp.Derivative():
                return self._derivative(expr)
            case sp.hyper() if expr.argument in (1, -1) and len(expr.ap) > max(2, len(expr.bq)):
                return self._total(_as_series(expr))
            case sp.Integral() | sp.Sum() | sp.Product():
                return self._total(expr)
        return None

    def _with(self, values: Iterable[tuple[sp.Basic, Node]]) -> TapeLowering:
        """A named matrix is the same for every entry of another, so it is lowered only once."""
        inner = TapeLowering(self.tape, self._where, self._bound | (own := dict(values)))
        inner._of_matrices = self._of_matrices if set(own) == {INDEX} else inner
        return inner

    def _bound_in(self, body: sp.Basic, symbol: sp.Basic, use: Function, *args: sp.Basic) -> Node:
        bound = self.tape.input(object())
        step = _Over(self.tape, self._with([(symbol, bound)])(body), bound, use)
        return self.tape.apply(step, *map(self, args), *step.args)

    def _derivative(self, expr: sp.Derivative) -> Node:
        *earlier, last = expr.variables
        body = sp.Derivative(expr.expr, *earlier, evaluate=False) if earlier else expr.expr
        if expr.has(*_BY_MATRICES):
            return self._bound_in(body, last, _slope, last)
        copy = self.tape.apply(Copy(), self(last))
        return ChainRule(self.tape, copy).slope(self._with([(last, copy)])(body))

    def _total(self, expr: sp.Expr) -> Node:
        if any(len(limit) != 3 for limit in expr.limits):
            raise SymfisherError
        t, discrete = self.tape, not isinstance(expr, sp.Integral)
        *inner, (index, first, last) = expr.limits
        if discrete and expr.has(*_BY_MATRICES) and not (last - first).has(sp.oo):
            body = expr.func(expr.function, *inner) if inner else expr.function
            return self._bound_in(body, index, partial(_finite_total, expr.func), first, last)
        if isinstance(expr, sp.Product):
            return t.apply("exp", self(sp.Sum(sp.log(expr.function), *expr.limits)))
        is_short = first.is_Integer and last.is_Integer and last - first < _MOST_UNROLLED
        if discrete and is_short and not (inner or expr.function.has(sp.Sum)):
            # Term by term, so that its kinks and peaks can be seen on the tape.
            terms = (self._with([(index, t.number(k))]) for k in range(first, last + 1))
            return t.add(*(lower(expr.function) for lower in terms))
        totals = self._shared.get(expr) or _Totals([expr])
        return t.apply(_Integral(totals, totals.exprs.index(expr)), *map(self, totals.symbols))

    def share_totals(self, exprs: Iterable[sp.Basic]) -> None:
        """Many integrals over one range are taken in one pass, if all of them are needed."""
        found, waiting, seen = dict[Any, list[sp.Expr]](), list(exprs), set()
        while waiting:
            if (node := waiting.pop()) in seen or isinstance(node, _OPAQUE):
                continue
            seen.add(node)
            if isinstance(node, sp.Symbol):
                waiting += [self._meanings[key(node)]] if key(node) in self._meanings else []
            elif not isinstance(node, sp.Integral | sp.Sum):
                waiting += node.args
            elif isinstance(node, sp.Integral) or node.limits[-1][-1] == sp.oo:
                found.setdefault((type(node), node.limits), []).append(node)
        for (_, limits), group in found.items():
            is_plain = len(limits) == 1 and len(limits[0]) == 3
            if (
                is_plain
                and len(group) >= _FEWEST_SHARED
                and not sp.Tuple(*group).has(*_BY_MATRICES)
            ):
                self._shared |= dict.fromkeys(group, _Totals(group))


def _slope(body: Function, effort: Effort, x: arb) -> Value:
    return difference(body, x, effort.bits + 24, effort)


def _finite_total(kind: type, term: Function, effort: Effort, first: arb, last: arb) -> arb:
    terms = map(term, range(whole_number(first), whole_number(last) + 1))
    return math.prod(terms, start=arb(1)) if kind is sp.Product else sum(terms, arb(0))


def _as_series(expr: sp.hyper) -> sp.Sum:
    """On the rim of its disc of convergence, the series needs our own treatment of tails."""
    k = sp.Dummy("k")
    tops = (sp.rf(a, k, evaluate=False) for a in expr.ap)
    bottoms = (1 / sp.rf(b, k, evaluate=False) for b in (*expr.bq, 1))
    return sp.Sum(sp.Mul(expr.argument**k, *tops, *bottoms), (k, 0, sp.oo))


def entries(expr: Any) -> np.ndarray:
    """An expression as a two-dimensional array. A sequence is a column."""
    if isinstance(expr, sp.MatrixBase):
        return np.array(expr.tolist(), dtype=object).reshape(expr.shape)
    column = expr if isinstance(expr, tuple | list | sp.Tuple) else [expr]
    found = np.empty((len(column), 1), dtype=object)
    for place, entry in enumerate(column):  # NumPy would unpack a matrix
        found[place, 0] = sp.S(entry)
    return found


@lru_cache(maxsize=256)
def outputs_of(exprs: tuple[sp.Basic, ...], aliases: Where = ()) -> Outputs:
    lower = TapeLowering(Tape(), aliases)
    lower.share_totals(exprs)
    return Outputs(lower.tape, [lower(expr) for expr in exprs])


def evaluate(expr: sp.Basic, point: Point, effort: Effort) -> Value:
    """The real value of one scalar or matrix."""
    return outputs_of((expr,)).real(point, effort)[0]


def field(expr: Any, aliases: Where = ()) -> Field:
    """An expression as a function of a point. An entry that is not real is a complex ball.

    The parts of a sequence are stacked in a column, each matrix as its vec.
    """
    table = entries(expr)
    outputs, is_matrix = outputs_of(tuple(table.flat), aliases), getattr(expr, "is_Matrix", False)

    def value(point: Point, effort: Effort) -> np.ndarray:
        found = outputs.complex(point, effort)
        if is_matrix and isinstance(found[0], arb_mat):
            return np.array(found[0].tolist(), dtype=object)
        return np.array(stacked(found), dtype=object).reshape(-1, table.shape[1])

    return value
