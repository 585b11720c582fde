"""Lowering that keeps the order, the comparisons and the constants that a formula states."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import sympy as sp
from sympy.core.symbol import Str

from symfisher.evaluate.matrices.arrays.nodes import TESTS, Operation
from symfisher.evaluate.portable.library import routines
from symfisher.evaluate.portable.lowering import Polynomial, PortableLowering
from symfisher.export.names import as_identifier
from symfisher.present.layout import derivative_at
from symfisher.program.constants import as_double
from symfisher.program.instructions import InOrder
from symfisher.program.lowering import is_constant
from symfisher.result import Alias

LONGEST_WHOLE = 10**7  # of a numerator or a denominator that is printed as one
_NATIVE = ("lower_share", "upper_share", "beta_share", "maximum")  # wherever loops can be written
_MOST_CANCELLATION = 8  # in a constant that is computed where it is used


class Call(sp.Function):
    """Call(template, *arguments) is portable code, whose results `results_of` names."""


class _Result(sp.Function):
    pass


def results_of(call: Call, *symbols: sp.Symbol) -> list[Alias]:
    wishes = Str(" ".join(as_identifier(symbol.name) for symbol in symbols))
    return [Alias(symbol, _Result(call, wishes, k)) for k, symbol in enumerate(symbols)]


class ReadableLowering(InOrder, PortableLowering):
    """Sums and products run from left to right, and compare(a, b) has its sign as `detail`."""

    def fold(self, op: str, places: list[int]) -> int:
        return reduce(lambda left, right: self.emit(op, left, right), places)

    def _lowered(self, expr: sp.Basic) -> int:
        if isinstance(expr, Polynomial) and len(expr.args[1]) == 1:
            return self.place(expr.args[1][0])
        if isinstance(expr, _Result):
            (template, *arguments), wishes = expr.args[0].args, expr.args[1].name.split()
            call = self.emit("call", *map(self.place, arguments), detail=(template.name, *wishes))
            return self.emit("part", call, detail=int(expr.args[2]))
        if isinstance(expr, Polynomial):
            return self.emit("horner", self.place(expr.args[0]), detail=tuple(expr.args[1]))
        if not (isinstance(expr, sp.Expr) and expr.is_number) or expr.is_Atom:
            return super()._lowered(expr)
        if not _is_simple(expr):
            number = self.instructions[place := super()._lowered(expr)]
            if number.op != "const":
                return place
            return self.emit("named", detail=(expr, float(as_double(number.detail)[0])))
        if isinstance(expr, sp.log | sp.exp):
            return self._call(expr)
        return self._sum(expr) if expr.is_Add else self._product(expr)

    def _sum(self, total: sp.Add) -> int:
        terms = list(total.args)
        if _is_evaluated(total):
            constants, terms = sp.sift(total.as_ordered_terms(), is_constant, binary=True)
            terms += [sp.Add(*constants)] if terms and constants else constants
            terms.insert(0, terms.pop(min(range(len(terms)), key=lambda k: _is_minus(terms[k]))))
        elif _is_minus(terms[0]) and not _is_minus(terms[1]):
            terms[:2] = terms[1], terms[0]
        place = self.place(terms[0])
        for term in terms[1:]:
            op, size = ("sub", _negated(term)) if _is_minus(term) else ("add", term)
            place = self.emit(op, place, self.place(size))
        return place

    def _product(self, product: sp.Expr) -> int:
        if _is_minus(product):
            return self.emit("neg", self.place(_negated(product)))
        is_sorted = product.is_Mul and _is_evaluated(product)
        factors = product.as_ordered_factors() if is_sorted else sp.Mul.make_args(product)
        above, below = [], []
        for factor in sorted(factors, key=lambda x: not x.is_number) if is_sorted else factors:
            if factor.is_Rational and _is_simple(factor) and not _is_decimal(factor):
                above += [self.place(sp.Integer(factor.p))] * (factor.p != 1)
                below += [self.place(sp.Integer(factor.q))] * (factor.q != 1)
            elif factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
                below.append(self._power(factor.base, -factor.exp))
            elif factor is product:
                above.append(self._power(*factor.args))
            else:
                above.append(self.place(factor))
        for place in [x for x in above if self._is_reciprocal(x)] if is_sorted else ():
            above.remove(place)
            below.append(self.instructions[place].args[1])
        top = self.fold("mul", above or [self.place(sp.S.One)])
        return self.emit("div", top, self.fold("mul", below)) if below else top

    def _is_reciprocal(self, place: int) -> bool:
        op, args, _ = self.instructions[place]
        is_named = any(self.places.get(symbol) == place for symbol in self.aliases)
        return op == "div" and args[0] == self.places.get(sp.S.One) and not is_named

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> int:
        if exponent.is_Rational and exponent.q == 2 and exponent.p > 1:
            return self.emit("pow", self.place(base), self.place(exponent), detail=False)
        return super()._power(base, exponent)

    def _loop(self, expr: sp.Basic) -> int:
        call, position, order = derivative_at(expr) or (expr, None, 0)
        if isinstance(call, sp.zeta) and position == 0 and order <= 2:
            s, first = (*call.args, sp.S(2))[:2]  # the first term, 1, would drown the others
            return self.emit("zeta_slope", *map(self.place, (sp.S(order), s, first)))
        return super()._loop(expr)

    def _condition(self, condition: sp.Basic) -> int:
        if not condition.is_Relational:
            return super()._condition(condition)
        if isinstance(condition.lhs, TESTS):
            return self.place(condition.lhs)
        if condition.lhs.is_number:
            condition = condition.func(*condition.args[::-1], evaluate=False)
            sign = condition.rel_op.translate(str.maketrans("<>", "><"))
        else:
            sign = condition.rel_op
        return self.emit("compare", *map(self.place, condition.args), detail=sign)

    def _call(self, call: sp.Basic) -> int:
        if isinstance(call, Operation):
            return self.emit(call.spelling, *map(self.place, call.args))
        if (name := type(call).__name__) in (*routines(), *_NATIVE):
            return self.emit(name, *map(self.place, call.args))
        return super()._call(call)


def _is_evaluated(expr: sp.Expr) -> bool:
    """Whether SymPy chose the order of the arguments, and not the author of the form.

    An order that happens to be SymPy's own cannot be told from none. Nested nodes always hold.
    """
    return bool(expr.func(*expr.args).args == expr.args)


def _is_minus(term: sp.Expr) -> bool:
    first = sp.Mul.make_args(term)[0]
    return bool(first.is_Number and first.is_extended_negative)


def _negated(term: sp.Expr) -> sp.Expr:
    first, *rest = sp.Mul.make_args(term)
    factors: Sequence[sp.Expr] = rest if first == -1 and rest else [-first, *rest]
    return sp.Mul(*factors, evaluate=False)


def _is_decimal(fraction: sp.Rational) -> bool:
    """Whether it was probably typed as one, as 0.37 is."""
    return fraction.q > 16 and fraction.q % 5 == 0 == 10**6 % fraction.q and fraction.p > 1


def _is_simple(number: sp.Expr) -> bool:
    """Whether a constant is short, and loses next to nothing when doubles compute it."""
    if not is_constant(number) or number.has(sp.I) or sp.count_ops(number) > 12:
        return False

    def size(x: sp.Expr) -> float:
        return abs(float(as_double(x)[0]))

    def is_harmless(x: sp.Expr) -> bool:
        if x.is_Rational:
            return max(abs(x.p), x.q) < LONGEST_WHOLE
        if x.is_Add:
            return sum(map(size, x.args)) <= _MOST_CANCELLATION * size(x)
        if isinstance(x, sp.log):
            return size(x) * _MOST_CANCELLATION >= 1
        if x.is_Pow or isinstance(x, sp.exp):
            return size(x.exp) <= _MOST_CANCELLATION and (x.exp.is_Integer or x.base.is_positive)
        return size(x) > 0

    return all(map(is_harmless, sp.preorder_traversal(number)))
