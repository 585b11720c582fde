"""From SymPy expressions to a Program, computing each common subexpression once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import mpmath
import sympy as sp

from symfisher.algebra.matrix.equations import MatrixRoot
from symfisher.algebra.matrix.pencil import approximated
from symfisher.errors import SymfisherError
from symfisher.program.constants import as_double, as_fraction
from symfisher.program.instructions import Builder, Program
from symfisher.program.loops import Loops, Magnitude, unfolded, unknowns_of
from symfisher.program.operations import FUNCTIONS
from symfisher.program.rewrites import by_definition, stable_form
from symfisher.result import Alias, Definition, Root

_TESTS = {">": "positive", ">=": "nonnegative", "==": "zero", "!=": "nonzero"}
_FOREIGN_NAMES = {
    "elliptic_k": "ellipk",
    "elliptic_e": "ellipe",
    "elliptic_f": "ellipf",
    "factorial2": "fac2",
    **{name: name.lower() for name in ("Si", "Ci", "Shi", "Chi")},
}
_LOOPS = (sp.Integral, sp.Sum, sp.Product, sp.Derivative, sp.Subs, Magnitude)


def lower(
    exprs: Sequence[sp.Basic],
    inputs: Sequence[sp.Basic],
    where: Iterable[Definition] = (),
    *,
    rewrites: bool = True,
) -> Program:
    """Makes a program for expressions or conditions. Any expression may serve as an input.

    Without `rewrites`, each operation is computed as it is written, and not in the form that
    suits floating point.
    """
    return Lowering(exprs, inputs, where, rewrites).program()


def is_constant(expr: sp.Basic) -> bool:
    """A number that SymPy evaluates quickly and to any precision."""
    if expr.is_Atom:
        return bool(expr.is_number)
    plain = expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, sp.log | sp.exp)
    return plain and all(map(is_constant, expr.args))


def _with_limit_rounded(margin: sp.Expr) -> sp.Expr | None:
    """For k*(u - c), where no double is c: a margin of that sign between u and the nearest one."""
    constants, terms = sp.sift(sp.Add.make_args(margin), is_constant, binary=True)
    scales, factors = sp.sift(sp.Mul.make_args(sp.Add(*terms)), is_constant, binary=True)
    scale = sp.Mul(*scales)
    if not (constants and factors and (scale.is_positive or scale.is_negative)):
        return None
    limit, is_exact = as_double(-sp.Add(*constants) / scale)
    return None if is_exact else sp.sign(scale) * (sp.Mul(*factors) - as_fraction(float(limit)))


class Lowering(Builder):
    def __init__(
        self,
        wanted: Sequence[sp.Basic],
        inputs: Sequence[sp.Basic],
        where: Iterable[Definition] = (),
        rewrites: bool = True,
    ) -> None:
        super().__init__()
        self.wanted, self.inputs, self.rewrites = wanted, tuple(inputs), rewrites
        self.aliases: dict[sp.Basic, sp.Basic] = {}
        self.roots: dict[sp.Basic, Root | MatrixRoot] = {}
        for definition in where:
            if isinstance(definition, Alias):
                self.aliases[definition.symbol] = definition.expr
            elif isinstance(definition, Root | MatrixRoot):
                self.roots |= dict.fromkeys(unknowns_of(definition), definition)
            else:
                raise SymfisherError(f"{type(definition).__name__} cannot be compiled.")
        self.places = {x: self.emit("input", detail=i) for i, x in enumerate(inputs)}

    def program(self) -> Program:
        outputs = tuple(self.place(expr) for expr in self.wanted)
        return Program(self.inputs, tuple(self.instructions), outputs)

    def place(self, expr: sp.Basic) -> int:
        if expr not in self.places:
            self.places[expr] = self._lowered(expr)
        return self.places[expr]

    def _lowered(self, expr: sp.Basic) -> int:
        if expr in self.aliases:
            return self.place(self.aliases[expr])
        if expr in (sp.true, sp.false):
            return self.emit("positive", self.place(sp.Integer(bool(expr))))
        if is_constant(expr):
            return self.emit("const", detail=sp.Rational(expr) if expr.is_Float else expr)
        if isinstance(expr, sp.CRootOf):
            return self.place(approximated(expr))
        if expr in self.roots or isinstance(expr, _LOOPS):
            return self._loop(expr)
        if (simpler := self._rewritten(expr)) != expr:
            return self.place(simpler)
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul or expr.is_Pow:
            return self._product(expr)
        if isinstance(expr, sp.Piecewise):
            return self._cases(expr)
        if expr.is_Relational or expr.is_Boolean:
            return self._condition(expr)
        return self._call(expr)

    def _rewritten(self, expr: sp.Basic) -> sp.Basic:
        plain = by_definition(expr)
        return stable_form(expr) if self.rewrites and plain is expr else plain

    @cached_property
    def _loops(self) -> Loops:
        return Loops(self.wanted, self.aliases, self.roots, partial(lower, rewrites=self.rewrites))

    def _loop(self, expr: sp.Basic) -> int:
        if (simpler := unfolded(expr)) != expr:
            return self.place(simpler)
        factor, loop, part = self._loops.find(expr)
        whole = self.emit("loop", *map(self.place, loop.inputs), detail=loop)
        value = self.emit("part", whole, detail=part)
        return value if factor == 1 else self.emit("mul", self.place(factor), value)

    def _fold(self, op: str, places: list[int]) -> int:
        if len(places) == 1:
            return places[0]
        half = len(places) // 2
        return self.emit(op, self._fold(op, places[:half]), self._fold(op, places[half:]))

    def _sum(self, total: sp.Add) -> int:
        constants, terms = sp.sift(total.args, is_constant, binary=True)
        terms += [sp.Add(*constants)] if constants else []
        minus, plus = sp.sift(terms, lambda t: t.as_coeff_Mul()[0].is_negative is True, binary=True)
        added = [self.place(term) for term in plus]
        taken = [self.place(-term) for term in minus]
        if not taken:
            return self._fold("add", added)
        if not added:
            return self.emit("neg", self._fold("add", taken))
        return self.emit("sub", self._fold("add", added), self._fold("add", taken))

    def _product(self, product: sp.Expr) -> int:
        constants, factors = sp.sift(sp.Mul.make_args(product), is_constant, binary=True)
        constant, above, below = sp.Mul(*constants), [], []
        for factor in factors:
            if not factor.is_Pow or factor in self.places or self._rewritten(factor) != factor:
                above.append(self.place(factor))
            elif factor.exp.is_Rational and factor.exp < 0:
                below.append(self._power(factor.base, -factor.exp))
            else:
                above.append(self._power(*factor.args))
        if constant.is_Rational and constant.q & (constant.q - 1) and constant.q < 2**20:
            # Dividing by 3 leaves exact results exact, which multiplying by a third does not.
            constant, below = sp.Integer(constant.p), [*below, self.place(sp.Integer(constant.q))]
        if constant != 1 or not above:
            above.append(self.place(constant))
        top = self._fold("mul", above)
        return self.emit("div", top, self._fold("mul", below)) if below else top

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> int:
        place = self.place(base)
        if not (exponent.is_Rational and exponent.q <= 2 and 0 < exponent.p <= 64):
            return self.emit("pow", place, self.place(exponent))
        if exponent.q == 2:
            place = self.emit("sqrt", place)
        return place if exponent.p == 1 else self.emit("powi", place, detail=exponent.p)

    def _cases(self, cases: sp.Piecewise) -> int:
        chosen = None
        for value, condition in reversed(cases.args):
            if condition == sp.true:
                chosen = self.place(value)
            else:
                otherwise = self.place(sp.nan) if chosen is None else chosen
                chosen = self.emit("select", self.place(condition), self.place(value), otherwise)
        assert chosen is not None
        return chosen

    def _condition(self, condition: sp.Basic) -> int:
        if isinstance(condition, sp.And | sp.Or):
            op = "both" if isinstance(condition, sp.And) else "either"
            return self._fold(op, [self.place(part) for part in condition.args])
        if isinstance(condition, sp.Contains) and condition.args[1] == sp.S.Integers:
            return self.place(sp.Eq(sp.frac(condition.args[0]), 0, evaluate=False))
        if not condition.is_Relational:
            if (plain := sp.to_nnf(condition, simplify=False)) == condition:
                raise SymfisherError(f"The condition {condition} cannot be evaluated.")
            return self.place(plain)
        left, right, op = condition.lhs, condition.rhs, condition.rel_op
        if op in ("<", "<="):
            left, right, op = right, left, op.replace("<", ">")
        return self._comparison(_TESTS[op], left - right)

    def _comparison(self, test: str, margin: sp.Expr) -> int:
        """The double that is nearest to a constant is equal to it: 0.7 is not below 7/10."""
        if not self.rewrites or (rounded := _with_limit_rounded(margin)) is None:
            return self.emit(test, self.place(margin))
        return self._or_exactly(self.emit(test, self.place(rounded)), test, margin, rounded)

    def _or_exactly(self, in_doubles: int, test: str, margin: sp.Expr, rounded: sp.Expr) -> int:
        """Ball arithmetic can also meet the constant itself."""
        op, tie = ("either", "zero") if test in ("nonnegative", "zero") else ("both", "nonzero")
        tests = self.emit(test, self.place(margin)), self.emit(tie, self.place(rounded))
        return self.emit("same", in_doubles, self.emit(op, *tests))

    def _call(self, call: sp.Basic) -> int:
        name = "abs" if isinstance(call, sp.Abs) else type(call).__name__
        foreign = _FOREIGN_NAMES.get(name, name)
        if call.is_Function and (name in FUNCTIONS or name in ("abs", "same")):
            return self.emit(name, *map(self.place, call.args))
        if call.is_Function and callable(getattr(mpmath.mp, foreign, None)):
            return self.emit("foreign", *map(self.place, call.args), detail=foreign)
        raise SymfisherError(
            f"{call} cannot be compiled: it is neither a declared symbol nor a known function."
        )
