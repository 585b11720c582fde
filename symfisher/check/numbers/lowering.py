"""From SymPy's trees to a tape."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, arb_mat

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.pencil import Least
from symfisher.algebra.scalar.long_numbers import LongNumber
from symfisher.check.effort import Effort, Point, Undefined, Unresolved, key
from symfisher.check.integrate.region import Axis, Region
from symfisher.check.matrices.numbers import Outside
from symfisher.check.matrices.values import At
from symfisher.check.numbers import functions
from symfisher.check.numbers.derivatives import ChainRule, Field
from symfisher.check.numbers.functions import Function
from symfisher.check.numbers.tape import Copy, Node, Program, Tape

_MOST_UNROLLED = 24


@dataclass(frozen=True)
class Hypergeometric:
    upper: int
    cost = 500

    def function(self, effort: Effort) -> Function:
        return functions.hyper(self.upper)


@dataclass(frozen=True, eq=False)
class Total:
    """An integral or a sum inside an expression, as a function of its free symbols."""

    region: Region
    names: tuple[Hashable, ...]
    cost = 100  # its integrand pays for itself

    def function(self, effort: Effort) -> Function:
        def call(*args: Any) -> arb:
            point = {name: arg.real.mid() for name, arg in zip(self.names, args, strict=True)}
            try:
                return self.region.integrate(point, effort.finer(6))[0]
            except Unresolved:  # it may stand in a branch that is not taken
                return arb.nan()

        return call


class Lowering:
    """Writes expressions on one tape. A condition becomes 1 where it holds, and 0 elsewhere."""

    def __init__(self, tape: Tape, bound: dict[sp.Basic, Node] | None = None) -> None:
        self.tape = tape
        self._bound = bound or {}
        self._done = dict(self._bound)

    def __call__(self, expr: sp.Basic) -> Node:
        if expr not in self._done:
            self._done[expr] = self._lower(expr)
        return self._done[expr]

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

    def _lower(self, expr: sp.Basic) -> Node:
        t = self.tape
        if expr.is_Symbol:
            return t.input(key(expr))
        if expr.is_Rational or expr.is_Float:
            exact = sp.Rational(expr)
            return t.number(int(exact.p), int(exact.q))
        match expr:
            case LongNumber():
                return self(expr.value)
            case sp.Integral() | sp.Sum() | sp.Product():
                return self._total(expr)
            case sp.Piecewise():
                node = t.apply("NaN")
                for value, condition in reversed(expr.args):
                    node = self._select(self(condition), self(value), node)
                return node
            case sp.Derivative():
                return self._derivative(expr)
            case sp.Subs():
                values = dict(zip(expr.variables, map(self, expr.point), strict=True))
                return Lowering(t, self._bound | values)(expr.expr)
            case sp.hyper() if expr.argument in (1, -1) and len(expr.ap) > max(2, len(expr.bq)):
                return self._total(_as_series(expr))
            case sp.hyper():
                args = (*expr.ap, *expr.bq, expr.argument)
                return t.apply(Hypergeometric(len(expr.ap)), *map(self, args))
        return self._function(type(expr).__name__, [self(arg) for arg in expr.args])

    def _function(self, name: str, args: list[Node]) -> Node:
        t = self.tape

        def factorial(node: Node) -> Node:
            return t.apply("gamma", t.add(node, t.one))

        match name, args:
            case "Add", _:
                return t.add(*args)
            case "Mul", _:
                return t.mul(*args)
            case "Pow", [a, b]:
                return t.power(a, b)
            case "factorial", [a]:
                return factorial(a)
            case "factorial2", [n]:  # its continuation from both the odd and the even integers
                half, pi = t.mul(n, t.number(1, 2)), t.apply("Pi")
                odd = t.mul(t.sub(t.one, t.apply("cos", t.mul(pi, n))), t.number(1, 4))
                unit = t.power(t.mul(t.number(2), t.inverse(pi)), odd)
                return t.mul(t.power(t.number(2), half), unit, factorial(half))
            case "binomial", [n, k]:
                below = (t.inverse(factorial(k)), t.inverse(factorial(t.sub(n, k))))
                return t.mul(factorial(n), *below)
            case "FallingFactorial", [a, k]:
                return t.apply("RisingFactorial", t.add(t.sub(a, k), t.one), k)
            case "beta", [a, b]:
                return t.mul(
                    t.apply("gamma", a), t.apply("gamma", b), t.apply("rgamma", t.add(a, b))
                )
            case "betainc", [a, b, start, stop]:
                return t.sub(t.apply("beta_lower", a, b, stop), t.apply("beta_lower", a, b, start))
            case "betainc_regularized", [a, b, _, _]:
                whole = self._function("beta", [a, b])
                return t.mul(self._function("betainc", args), t.inverse(whole))
            case "harmonic", [n] | [n, t.one]:
                return t.add(t.apply("digamma", t.add(n, t.one)), t.apply("EulerGamma"))
            case "harmonic", [n, s]:
                return t.sub(t.apply("zeta", s), t.apply("zeta", s, t.add(n, t.one)))
            case "acot" | "acoth" | "asec" | "acsc" | "asech" | "acsch", [a]:
                plain = {"cot": "tan", "sec": "cos", "csc": "sin"}[name[1:4]]
                return t.apply(f"a{plain}{name[4:]}", t.inverse(a))
            case "ceiling", [a]:
                return t.neg(t.apply("floor", t.neg(a)))
            case "Mod", [a, b]:
                return t.sub(a, t.mul(b, t.apply("floor", t.mul(a, t.inverse(b)))))
            case "ImaginaryUnit", []:
                return t.power(t.minus_one, t.number(1, 2))
        return self._choice(name, args)

    def _choice(self, name: str, args: list[Node]) -> Node:
        t = self.tape

        def negated(condition: Node) -> Node:
            return t.sub(t.one, condition)

        match name, args:
            case "BooleanTrue" | "BooleanFalse", []:
                return t.one if name == "BooleanTrue" else t.zero
            case ("StrictLessThan", [a, b]) | ("StrictGreaterThan", [b, a]):
                return t.apply("less", a, b)
            case ("GreaterThan", [a, b]) | ("LessThan", [b, a]):
                return negated(t.apply("less", a, b))
            case "Equality" | "KroneckerDelta", [a, b]:
                return t.apply("equal", a, b)
            case "Unequality", [a, b]:
                return negated(t.apply("equal", a, b))
            case "Not", [a]:
                return negated(a)
            case "And", _:
                return reduce(lambda a, b: self._select(a, b, t.zero), args)
            case "Or", _:
                return reduce(lambda a, b: self._select(a, t.one, b), args)
            case "ITE", _:
                return self._select(*args)
            case "Min", _:
                return reduce(lambda a, b: self._select(t.apply("less", a, b), a, b), args)
            case "Max", _:
                return reduce(lambda a, b: self._select(t.apply("less", a, b), b, a), args)
            case "Heaviside", [a, at_zero]:
                return self._select(
                    t.apply("equal", a, t.zero), at_zero, t.apply("less", t.zero, a)
                )
            case "DiracDelta", [a, *_]:
                return self._select(t.apply("equal", a, t.zero), t.apply("NaN"), t.zero)
        return t.apply(name, *args)

    def _select(self, condition: Node, chosen: Node, otherwise: Node) -> Node:
        if condition == self.tape.one:
            return chosen
        return self.tape.apply("select", condition, chosen, otherwise)

    def _derivative(self, expr: sp.Derivative) -> Node:
        copies = {symbol: self.tape.apply(Copy(), self(symbol)) for symbol in set(expr.variables)}
        node = Lowering(self.tape, self._bound | copies)(expr.expr)
        for symbol in expr.variables:
            node = ChainRule(self.tape, copies[symbol]).slope(node)
        return node

    def _unrolled(self, term: sp.Expr, index: sp.Symbol, values: range) -> Node:
        """A short sum term by term, so that its kinks and peaks can be seen on the tape."""
        t = self.tape
        return t.add(*(Lowering(t, self._bound | {index: t.number(k)})(term) for k in values))

    def _total(self, expr: sp.Expr) -> Node:
        if isinstance(expr, sp.Product):
            return self.tape.apply("exp", self(sp.Sum(sp.log(expr.function), *expr.limits)))
        if any(len(limit) != 3 for limit in expr.limits):
            raise Unresolved("an integral has no limits")
        discrete = isinstance(expr, sp.Sum)
        index, first, last = expr.limits[0]
        length = last - first if first.is_Integer and last.is_Integer else sp.oo
        if (
            discrete
            and length < _MOST_UNROLLED
            and not (expr.limits[1:] or expr.function.has(sp.Sum))
        ):
            return self._unrolled(expr.function, index, range(first, last + 1))
        variables = [Variable(x, a, b, True, True, discrete) for x, a, b in reversed(expr.limits)]
        inner = Lowering(Tape(key(v.symbol) for v in variables))
        region = Region(inner.tape, inner.axes(variables), [inner(expr.function)], oriented=True)
        free = sorted(expr.free_symbols, key=str)
        return self.tape.apply(Total(region, tuple(map(key, free))), *map(self, free))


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
    return np.array([[sp.S(entry)] for entry in column], dtype=object)


def field(expr: Any) -> Field:
    """An expression as a function of a point. An entry that is not real is a complex ball."""
    if has_matrices(sp.Tuple(*expr) if isinstance(expr, list | tuple) else sp.S(expr)):
        return matrix_field(sp.Tuple(*expr) if isinstance(expr, list | tuple) else expr)
    table = entries(expr)
    lower = Lowering(Tape())
    program = Program(lower.tape, [lower(entry) for entry in table.flat])

    def evaluate(point: Point, effort: Effort) -> np.ndarray:
        return np.array(program.complex(point, effort), dtype=object).reshape(table.shape)

    return evaluate


def has_matrices(expr: sp.Basic) -> bool:
    parts = expr.args if isinstance(expr, sp.Tuple) else [expr]
    scalars = (x for part in parts for x in (part if isinstance(part, sp.MatrixBase) else [part]))
    return any(x.has(sp.MatrixExpr, sp.CRootOf, Least) for x in scalars)


def as_array(value: Any) -> np.ndarray:
    if isinstance(value, tuple):
        return np.concatenate([as_array(part).T.reshape(-1, 1) for part in value])
    rows = value.tolist() if isinstance(value, arb_mat) else [[value]]
    rows = [
        [arb(x) if isinstance(x, int) else x.real if x.imag.contains(0) else x for x in row]
        for row in rows
    ]
    return np.array(rows, dtype=object)


def matrix_field(expr: sp.Basic, where: Sequence[Any] = ()) -> Field:
    written = sp.Tuple(expr, *(m for d in where for m in d.meanings.values()))
    defined = {symbol for d in where for symbol in d.meanings}
    symbols = written.atoms(sp.Symbol, sp.MatrixSymbol) - defined
    totals = {
        x: field(x)
        for x in expr.atoms(sp.Integral, sp.Sum, sp.hyper)
        if x.has(sp.Integral, sp.oo, sp.hyper)
    }

    def evaluate(point: Point, effort: Effort) -> np.ndarray:
        values = {s: point[key(s)] for s in symbols if key(s) in point}
        values |= {
            x: total(point, effort)[0, 0]
            for x, total in totals.items()
            if all(key(s) in point for s in x.free_symbols)
        }
        try:
            return as_array(At(values, effort.budget, where)(expr))
        except (Outside, StopIteration):
            raise Undefined("a matrix has no value") from None

    return evaluate


def indicator(domain: Domain) -> sp.Expr:
    """1 where the constraints of a domain hold, and 0 elsewhere."""
    return sp.Piecewise((1, sp.And(*domain.constraints)), (0, True))
