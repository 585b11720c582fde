"""From SymPy expressions to a Program, computing each common subexpression once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial, reduce

import mpmath
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.pencil import approximate_root
from symfisher.algebra.scalar.supremum import Supremum
from symfisher.errors import SymfisherError
from symfisher.program.constants import as_double, as_fraction
from symfisher.program.instructions import Builder, Program
from symfisher.program.loops import Loops, Magnitude, by_logarithms, outermost_totals, unfolded
from symfisher.program.matrices import OF_MATRICES, Matrices, is_of_matrices
from symfisher.program.operations import FUNCTIONS
from symfisher.program.rewrites import by_definition, stable_form
from symfisher.result import Alias, Definition, Root

_TESTS = {">": "positive", ">=": "nonnegative", "==": "zero", "!=": "nonzero"}
_FOREIGN_NAMES = {
    "elliptic_k": "ellipk",
    "elliptic_e": "ellipe",
    "elliptic_f": "ellipf",
    "factorial2": "fac2",
    **{name: name.lower() for name in ("Shi", "Chi")},
}
STRUCTURAL = ("abs", "same", "quotient", "remainder", "whole", "midpoint")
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
    suits floating point. A finite sum is a loop, unless it holds a matrix or a sequence.
    """
    return Lowering(exprs, inputs, where, rewrites).program()


def is_constant(expr: sp.Basic) -> bool:
    """A number that SymPy evaluates quickly and to any precision."""
    if expr.is_Atom:
        return bool(expr.is_number)
    plain = expr.is_Add or expr.is_Mul or expr.is_Pow or isinstance(expr, sp.log | sp.exp)
    return plain and not expr.is_Matrix and all(map(is_constant, expr.args))


def _with_limit_rounded(margin: sp.Expr) -> sp.Expr | None:
    """For k*(u - c), where no double is c: a margin of that sign between u and the nearest one."""
    constants, terms = sp.sift(sp.Add.make_args(margin), is_constant, binary=True)
    scales, factors = sp.sift(sp.Mul.make_args(sp.Add(*terms)), is_constant, binary=True)
    scale = sp.Mul(*scales)
    if not (constants and factors and (scale.is_positive or scale.is_negative)):
        return None
    limit, is_exact = as_double(-sp.Add(*constants) / scale)
    return None if is_exact else sp.sign(scale) * (sp.Mul(*factors) - as_fraction(float(limit)))


def _in_order(first: sp.Expr, last: sp.Expr) -> tuple[Sequence[sp.Expr], sp.Expr]:
    """As in SymPy, a sum whose limits are reversed is minus that of the terms between them."""
    if (count := last - first + 1).is_nonnegative:
        return (first, last), sp.S.One
    ends = sp.Min(first, last + 1, evaluate=False), sp.Max(last, first - 1, evaluate=False)
    return ends, sp.sign(count + sp.S.Half, evaluate=False)


def _larger_size(a: sp.Expr, b: sp.Expr) -> sp.Expr:
    return (a + b + sp.Abs(a - b, evaluate=False)) / 2


class Lowering(Builder):
    """With `tabulates`, every finite sum becomes the instruction `sum`, and not a loop."""

    def __init__(
        self,
        wanted: Sequence[sp.Basic],
        inputs: Sequence[sp.Basic],
        where: Iterable[Definition] = (),
        rewrites: bool = True,
        matrices: Callable[[Lowering], Matrices] = Matrices,
        tabulates: bool = False,
    ) -> None:
        self.rewrites, self.tabulates, self._make_matrices = rewrites, tabulates, matrices
        self.aliases: dict[sp.Basic, sp.Basic] = {}
        self.roots: dict[sp.Basic, Root] = {}
        for definition in where:
            if isinstance(definition, Alias):
                self.aliases[definition.symbol] = definition.expr
            elif isinstance(definition, Root):
                self.roots |= dict.fromkeys(definition.unknowns.symbols, definition)
            else:
                raise SymfisherError(f"{type(definition).__name__} cannot be compiled.")
        self._outer: Lowering | None = None
        self._dependence: dict[tuple[sp.Basic, sp.Basic], bool] = {}
        self._start(wanted, inputs)

    def _start(self, wanted: Sequence[sp.Basic], inputs: Sequence[sp.Basic]) -> None:
        Builder.__init__(self)
        self.wanted, self.inputs = wanted, list(inputs)
        self.places = {x: self.emit("input", detail=i) for i, x in enumerate(inputs)}
        self.matrices = self._make_matrices(self)
        self._masks: dict[sp.Basic, sp.Symbol] = {}
        self._loops: Loops | None = None
        self._is_entrywise = True

    def program(self) -> Program:
        outputs = tuple(self.place(expr) for expr in self.wanted)
        return Program(tuple(self.inputs), tuple(self.instructions), outputs, self._is_entrywise)

    def place(self, expr: sp.Basic) -> int:
        if expr not in self.places:
            if self._outer and self._is_invariant(expr):
                self.inputs.append(expr)
                self.places[expr] = self.emit("input", detail=len(self.inputs) - 1)
            else:
                self.places[expr] = self._lowered(expr)
        return self.places[expr]

    def _is_invariant(self, expr: sp.Basic) -> bool:
        """Whether an inner program can take the value from the outer one."""
        is_value = isinstance(expr, sp.Expr) and not is_constant(expr)
        return is_value and not self._depends(expr, self.inputs[0])

    def _depends(self, expr: sp.Basic, index: sp.Basic) -> bool:
        """The answers are kept, since a chain of aliases has very many paths."""
        if (expr, index) not in self._dependence:
            free = expr.free_symbols
            named = (self.aliases[symbol] for symbol in free & self.aliases.keys())
            found = index in free or any(self._depends(meaning, index) for meaning in named)
            self._dependence[expr, index] = found
        return self._dependence[expr, index]

    def _over(self, op: str, bodies: Sequence[sp.Expr], limits: Sequence[sp.Expr]) -> list[int]:
        inner = copy(self)
        inner._outer = self
        inner._start(bodies, limits[:1])
        program = inner.program()
        self._is_entrywise &= program.is_entrywise and op == "sum"
        ends, sign = _in_order(*limits[1:]) if op == "sum" else (limits[1:], sp.S.One)
        found = self.emit(op, *map(self.place, (*ends, *inner.inputs[1:])), detail=program)
        return [self.times(sign, self.emit("part", found, detail=k)) for k in range(len(bodies))]

    def times(self, factor: sp.Expr, place: int) -> int:
        return place if factor == 1 else self.emit("mul", self.place(factor), place)

    def table(self, body: sp.Expr, index: sp.Symbol, count: sp.Expr) -> int:
        return self._over("table", [body], (index, sp.S.Zero, sp.S(count) - 1))[0]

    def _finite_sum(self, total: sp.Sum) -> int:
        """Plain sums over one range share an inner program, and so their common parts."""
        *inner, limits = total.limits
        if inner:
            return self._over("sum", [sp.Sum(total.function, *inner)], limits)[0]

        def is_plain(other: sp.Expr) -> bool:
            is_alike = isinstance(other, sp.Sum) and other.limits == total.limits
            return is_alike and not other.function.has(sp.Sum) and other not in self.places

        others = dict.fromkeys(t for expr in self.wanted for t in outermost_totals(expr))
        shared = list(filter(is_plain, others)) if total in others and is_plain(total) else [total]
        places = self._over("sum", [other.function for other in shared], limits)
        self.places |= zip(shared, places, strict=True)
        return self.places[total]

    def _lowered(self, expr: sp.Basic) -> int:
        if expr in self.aliases:
            return self.place(self.aliases[expr])
        if expr in (sp.true, sp.false):
            return self.emit("positive", self.place(sp.Integer(bool(expr))))
        if expr in self.roots:
            return self._loop(expr)
        if isinstance(expr, sp.Max) and any(map(self._is_supremum, expr.free_symbols)):
            # Two suprema may be equal, which no comparison of rounded numbers can settle.
            return self.place(reduce(_larger_size, expr.args))
        if is_of_matrices(expr):
            self._is_entrywise &= isinstance(expr, MatrixElement | sp.Indexed)
            return self.matrices.lowered(expr)
        if is_constant(expr):
            return self.emit("const", detail=sp.Rational(expr) if expr.is_Float else expr)
        if isinstance(expr, sp.CRootOf):
            return self.place(approximate_root(expr))
        if isinstance(expr, sp.Sum) and self._is_tabulated(expr):
            return self._finite_sum(expr)
        if isinstance(expr, sp.Product) and expr.has(*OF_MATRICES):
            return self.place(by_logarithms(expr))
        if isinstance(expr, _LOOPS):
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

    def _is_tabulated(self, total: sp.Sum) -> bool:
        is_finite = not total.limits[-1].has(sp.oo, -sp.oo)
        return is_finite and (self.tabulates or total.has(*OF_MATRICES))

    def _masked(self, expr: sp.Basic) -> sp.Basic:
        """Puts a symbol for each scalar of matrices, since a loop takes only scalars."""
        found = [x for x in expr.atoms(*OF_MATRICES) if x.free_symbols <= expr.free_symbols]
        for x in found:
            facts = {"real": True} | ({"positive": True} if x.is_positive else {})
            self._masks.setdefault(x, sp.Symbol(str(x), **facts))
        return expr.xreplace({x: self._masks[x] for x in found}) if found else expr

    def _is_supremum(self, symbol: sp.Basic) -> bool:
        return symbol in self.roots and isinstance(self.roots[symbol].potential, Supremum)

    def _masked_root(self, root: Root) -> Root:
        """The same for a supremum, in which sums over the entries of a vector may stand too."""
        if not isinstance(root.potential, Supremum):
            return root
        sums = (x for x in root.potential.atoms(sp.Sum) if x.has(*OF_MATRICES))
        masks = {x: self._masks.setdefault(x, sp.Symbol(str(x), real=True)) for x in sums}
        return replace(root, potential=self._masked(root.potential.xreplace(masks)))

    def _loop(self, expr: sp.Basic) -> int:
        if (simpler := unfolded(expr)) != expr:
            return self.place(simpler)
        if self._loops is None:
            wanted = list(map(self._masked, self.wanted))
            inner = partial(lower, rewrites=self.rewrites)
            roots = {symbol: self._masked_root(root) for symbol, root in self.roots.items()}
            self._loops = Loops(wanted, self.aliases, roots, inner)
        factor, loop, part = self._loops.find(self._masked(expr))
        meanings = {mask: x for x, mask in self._masks.items()}
        factor, *inputs = (x.xreplace(meanings) for x in (factor, *loop.inputs))
        values = self.emit("loop", *map(self.place, inputs), detail=loop)
        return self.times(factor, self.emit("part", values, detail=part))

    def fold(self, op: str, places: list[int]) -> int:
        if len(places) == 1:
            return places[0]
        half = len(places) // 2
        return self.emit(op, self.fold(op, places[:half]), self.fold(op, places[half:]))

    def _sum(self, total: sp.Add) -> int:
        constants, terms = sp.sift(total.args, is_constant, binary=True)
        terms += [sp.Add(*constants)] if constants else []
        minus, plus = sp.sift(terms, lambda t: t.as_coeff_Mul()[0].is_negative is True, binary=True)
        added = [self.place(term) for term in plus]
        taken = [self.place(-term) for term in minus]
        if not taken:
            return self.fold("add", added)
        if not added:
            return self.emit("neg", self.fold("add", taken))
        return self.emit("sub", self.fold("add", added), self.fold("add", taken))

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
        top = self.fold("mul", above)
        return self.emit("div", top, self.fold("mul", below)) if below else top

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> int:
        place = self.place(base)
        if not (exponent.is_Rational and exponent.q <= 2 and 0 < exponent.p <= 64):
            return self.emit("pow", place, self.place(exponent), detail=exponent.is_integer)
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
            return self.fold(op, [self.place(part) for part in condition.args])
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
        if call.is_Function and (name in FUNCTIONS or name in STRUCTURAL):
            return self.emit(name, *map(self.place, call.args))
        if call.is_Function and callable(getattr(mpmath.mp, foreign, None)):
            return self.emit("foreign", *map(self.place, call.args), detail=foreign)
        raise SymfisherError(
            f"{call} cannot be compiled: it is neither a declared symbol nor a known function."
        )
