"""The magnitude of a value: what it would come to if none of its terms cancelled.

Its rounding error is a few roundoffs of that. A function is taken to lose no more than rounding its
arguments would, so a product of such functions is its own magnitude.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping

import sympy as sp

from symfisher.program.rewrites import by_definition, stable_form

_COMPOSITE = (sp.Add, sp.Mul, sp.Sum, sp.Piecewise, sp.Min, sp.Max)
_LEVEL = ("erf", "tanh", "atan", "sin", "cos")  # whose slopes are at most about 1
_GROWING = ("exp", "erfc", "cosh", "sinh", "expm1")  # whose slopes are about as large as they are


class Magnitudes:
    """`known` has the magnitudes of some symbols, and some are `exact`. `sign` may give None."""

    def __init__(
        self,
        known: Mapping[sp.Basic, sp.Expr],
        exact: Collection[sp.Basic],
        sign: Callable[[sp.Expr], int | None],
    ) -> None:
        self._known, self._exact, self._sign = known, exact, sign
        self.roundoff = sp.S.Zero  # if there is one, errors are followed where all digits cancel

    def absolute(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_number:
            return abs(expr)
        if expr.as_coeff_Mul()[0].is_negative:
            return self.absolute(-expr)
        is_positive = isinstance(expr, sp.exp) or self._sign(expr) == 1
        return expr if is_positive else sp.Function("abs")(expr)

    def of(self, expr: sp.Expr) -> sp.Expr:
        return self.if_larger(expr) or self.absolute(expr)

    def if_larger(self, expr: sp.Basic) -> sp.Expr | None:
        """None if nothing in the expression can cancel."""
        if expr.is_Atom or not isinstance(expr, sp.Expr) or isinstance(expr, sp.Indexed):
            return self._known.get(expr)
        if expr.is_number:
            return None
        if expr.is_Add and (stable := stable_form(expr)) != expr:
            return self.if_larger(stable)
        if expr.is_Add:
            return self._of_sum(expr)
        if isinstance(expr, sp.Sum):
            return sp.Sum(self.of(expr.function), *expr.limits)
        if isinstance(expr, sp.Piecewise):
            if not any(self.if_larger(value) for value, _ in expr.args):
                return None
            return sp.Piecewise(*((self.of(v), test) for v, test in expr.args), evaluate=False)
        if isinstance(expr, sp.Min | sp.Max):
            if not (expr.args[2:] or sp.Tuple(*expr.args).has(sp.Piecewise, sp.Min, sp.Max)):
                return self.if_larger(by_definition(expr))
            # SymPy takes no cases inside a test.
            return sp.Add(*map(self.of, expr.args)) if any(map(self.if_larger, expr.args)) else None
        return self._of_product(sp.Mul.make_args(expr))

    def _of_sum(self, total: sp.Add) -> sp.Expr | None:
        if not any(map(self.if_larger, total.args)):
            sizes = [-term if term.could_extract_minus_sign() else term for term in total.args]
            if len(sizes) == 2 and all(x.is_Number or x in self._exact for x in sizes):
                return None  # it is rounded once
            if {self._sign(term) for term in total.args} in ({1}, {-1}):
                return None
        return sp.Add(*map(self.of, total.args))

    def _of_product(self, factors: tuple[sp.Expr, ...]) -> sp.Expr | None:
        """Each factor adds its own error. One that may be zero has it as an absolute one."""
        ratios, loose = [], {}
        for factor in factors:
            base, power = factor.as_base_exp()
            if power.is_Integer and power > 0 and not isinstance(factor, sp.exp):
                if found := self._of_factor(base):
                    largest = self.absolute(base) + self.roundoff * found
                    loose[factor] = power * found * largest ** (power - 1)
                    continue
                factor = base
            ratios.append(self._ratio(factor))
        if not (loose or any(ratios)):
            return None
        own = {factor: self.absolute(factor) for factor in loose}
        terms = (sp.Mul(*(own | {factor: found}).values()) for factor, found in loose.items())
        spread = sp.Add(*ratios, int(not loose)) * sp.Mul(*own.values()) + sp.Add(*terms)
        return self.absolute(sp.Mul(*(f for f in factors if f not in loose))) * spread

    def _of_factor(self, factor: sp.Expr) -> sp.Expr | None:
        name = type(factor).__name__
        if name in ("Abs", "abs"):
            return self.if_larger(factor.args[0])
        if self.roundoff and name in ("loggamma", "sin", "cos"):  # these pass through 0
            return self.absolute(factor) + self.of(factor.args[0])
        if name in ("log", "log1p", *_LEVEL):
            if not (inner := self.if_larger(x := factor.args[0])):
                is_rounded = (
                    name == "log" and (x.is_Add or self.roundoff) and stable_form(factor) == factor
                )
                return self.absolute(factor) + 1 if is_rounded else None
            divisor = {"log": x, "log1p": 1 + x}.get(name, sp.S.One)
            return self.absolute(factor) + inner / divisor
        is_composite = factor.is_Atom or isinstance(factor, _COMPOSITE)
        return self.if_larger(factor) if is_composite else None

    def _ratio(self, factor: sp.Expr) -> sp.Expr:
        """The relative error of a power or a function that its arguments cause, in roundoffs."""
        name = type(factor).__name__
        if factor.is_Pow:
            base, power = factor.args
            by_base = (self.if_larger(base) or 0) * self.absolute(power) / self.absolute(base)
            return by_base + (self.if_larger(power) or 0) * self.absolute(sp.log(base))
        if name in ("expm1", "sinh") and self.roundoff:
            return (self.if_larger(x := factor.args[0]) or 0) * (1 + 1 / self.absolute(x))
        if name in _GROWING:
            return self.if_larger(factor.args[0]) or sp.S.Zero
        if name == "maximum" or not factor.is_Function or isinstance(factor, _COMPOSITE):
            return sp.S.Zero  # the error of a shift by the maximum cancels
        rough = ((x, self.if_larger(x)) for x in factor.args)
        return sp.Add(*(found / self.absolute(x) for x, found in rough if found))
