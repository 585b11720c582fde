"""Scalars in LaTeX: names, products, powers and special functions."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.functions.special.bessel import BesselBase
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE

from symfisher.present.latex.brackets import TIMES, bracketed, raised, raised_whole
from symfisher.present.latex.names import latex_name
from symfisher.present.latex.width import TALL
from symfisher.present.layout import Between, as_fraction, derivative_at, ordered_terms, signed

_CONSTANTS = {
    sp.EulerGamma: (r"\gamma_{\mathrm{E}}", r"\gamma_{\mathrm{Euler}}"),
    sp.Catalan: ("G", r"G_{\mathrm{Catalan}}"),
    sp.E: ("e", r"\mathrm{e}"),
    sp.pi: (r"\pi", r"\boldsymbol{\pi}"),
    sp.I: (r"\mathrm{i}", r"\sqrt{-1}"),
}
_LETTERS = {
    sp.gamma: r"\Gamma",
    sp.loggamma: r"\Gamma",
    sp.beta: r"\mathrm{B}",
    sp.zeta: r"\zeta",
    sp.Heaviside: r"\theta",
    sp.LambertW: "W",
}
_SIMPLE_FRACTION = re.compile(
    r"\\frac\{((?:[\w\\\x01]|\^\{\d\})+)\}\{(\w+|\\[a-zA-Z]+(?:\{\w+\})?)\}(?=$| [-+])"
)


def _letter_of(call: sp.Function) -> str | None:
    """What stands before the bracket of a function of one argument, if it could be a symbol."""
    if isinstance(call, sp.polygamma):
        return r"\psi" if call.args[0] == 0 else None
    if isinstance(call, sp.besseli | sp.besselj | sp.besselk | sp.bessely) and call.args[0].is_Atom:
        return latex_name(f"{type(call).__name__[-1].upper()}_{call.args[0]}")
    return _LETTERS.get(type(call))


def _is_operator(factor: sp.Basic) -> bool:
    kinds = sp.Integral | sp.Sum | sp.Product | sp.Piecewise | sp.Trace | sp.Derivative
    return isinstance(factor, kinds) and not derivative_at(factor)


class ScalarPrinter(LatexPrinter):
    """`names` holds the spelling of each symbol's name."""

    def __init__(self, names: Mapping[str, str]) -> None:
        super().__init__()
        self.names = dict(names)
        self._printed: dict[sp.Basic, str] = {}
        self._holes: Sequence[sp.Basic] = ()
        self._settings["mul_symbol_latex"] = TIMES

    def _as_ordered_terms(self, expr: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        return list(ordered_terms(expr))

    def _print_Symbol(self, symbol: sp.Symbol, style: str = "plain") -> str:
        return self.names.get(symbol.name) or latex_name(symbol.name)

    _print_Dummy = _print_MatrixSymbol = _print_Symbol

    def _print(self, expr: Any, **settings: Any) -> str:
        if isinstance(expr, sp.Function) and _letter_of(expr) in self.names.values():
            return self._by_another_name(expr, settings.get("exp"))
        if settings or not isinstance(expr, sp.Basic):
            return super()._print(expr, **settings)
        if expr in self._holes:
            return f"\0{self._holes.index(expr)}\0"
        if expr in _CONSTANTS:  # they would print themselves, in letters that a symbol may be using
            usual, distinct = _CONSTANTS[expr]
            return distinct if usual in self.names.values() else usual
        if expr not in self._printed:
            self._printed[expr] = super()._print(expr)
        return self._printed[expr]

    def _by_another_name(self, call: sp.Function, exp: str | None) -> str:
        """A function whose letter a symbol has taken would read as a product."""
        if isinstance(call, sp.gamma):
            return raised_whole(f"{bracketed(self._flat(call.args[0] - 1))}!", exp)
        if isinstance(call, sp.zeta):
            return self._call(r"\zeta", [*call.args, sp.S.One][:2], exp)
        arguments = call.args[:1] if isinstance(call, sp.Heaviside) else call.args
        return self._call(rf"\operatorname{{{type(call).__name__}}}", arguments, exp)

    def _print_Mul(self, product: sp.Expr) -> str:
        """What is tall, or a trace, follows the fraction instead of standing above its line."""
        sign, top, bottom = as_fraction(product)
        is_low = bottom and not TALL.search(self._factors(bottom, are_alone=True))
        last = [f for f in top if _is_operator(f) or (is_low and self._is_tall(f))]
        top = [factor for factor in top if factor not in last]
        if bottom:
            above, below = (self._factors(side, are_alone=True) for side in (top, bottom))
            lead = rf"\frac{{{above or 1}}}{{{below}}}"
        else:
            lead = self._factors(top, are_alone=not (sign or last))
        rest = self._factors(sorted(last, key=_is_operator), are_alone=False)
        return (sign and "- ") + TIMES.join(filter(None, (lead, rest)))

    def _is_tall(self, factor: sp.Expr) -> bool:
        base = factor.base if factor.is_Pow else factor
        is_call = base.is_Function and not isinstance(base, sp.exp)
        return not is_call and bool(TALL.search(self._print(factor)))

    def _factors(self, factors: Sequence[sp.Expr], are_alone: bool) -> str:
        """`are_alone` where nothing stands beside them, so that a single one needs no brackets."""
        if are_alone and len(factors) == 1:
            return self._print(factors[0])
        tex = ""
        for place, factor in enumerate(factors, start=1):
            part = self._print(factor)
            is_open_ended = _is_operator(factor) and not isinstance(factor, sp.Trace)
            if isinstance(factor, sp.Add | sp.Mod) or (is_open_ended and place < len(factors)):
                part = bracketed(part)
            # The index before a hypergeometric function would seem to be that of its neighbour.
            would_join = part[0].isdigit() or part.startswith("{}_")
            tex += (tex and (r" \cdot " if would_join else TIMES)) + part
        return tex

    def _helper_print_standard_power(self, power: sp.Pow, template: str) -> str:
        base = self.parenthesize(power.base, PRECEDENCE["Pow"])
        base = bracketed(self._flat(power.base)) if power.base.is_Mul else base
        is_raised = power.base.is_Symbol and "^" in base
        return raised(f"{{{base}}}" if is_raised else base, self._flat(power.exp))

    def _flat(self, part: sp.Expr) -> str:
        """Fractions take a slash, if all of them are simple."""
        flat = _SIMPLE_FRACTION.sub(r"\1/\2", self._print(part))
        return self._print(part) if TALL.search(flat) else flat

    def _print_Relational(self, relation: sp.Rel) -> str:
        left, right = relation.args
        if (
            isinstance(relation, sp.Eq)
            and isinstance(left, sp.Mod)
            and (left.args[1], right) == (1, 0)
        ):
            return rf"{self._print(left.args[0])} \in \mathbb{{Z}}"
        return super()._print_Relational(relation)

    def _coefficient(self, scalar: sp.Expr) -> str:
        sign, size = signed(scalar)
        tex = bracketed(self._print(size)) if size.is_Add else self._print(size)
        return (sign and "- ") + ("" if size == 1 else tex + TIMES)

    def _print_Integral(self, integral: sp.Integral) -> str:
        return super()._print_Integral(integral).replace(r"\int\limits", r"\int")

    def _print_hyper(self, call: sp.hyper, exp: str | None = None) -> str:
        groups = (", ".join(map(self._print, g)) for g in (call.ap, call.bq, [call.argument]))
        name = f"{{}}_{{{len(call.ap)}}}F_{{{len(call.bq)}}}"
        return raised(name + bracketed("; ".join(groups)), exp)

    def _print_Indexed(self, entry: sp.Indexed) -> str:
        return self._subscripted(entry.base, entry.indices)

    def _print_MatrixElement(self, entry: MatrixElement) -> str:
        return self._subscripted(entry.parent, entry.indices[: 1 + (entry.parent.cols != 1)])

    def _subscripted(self, base: sp.Basic, indices: Sequence[sp.Basic]) -> str:
        tex = self._print(base)
        is_name = isinstance(base, sp.MatrixSymbol | sp.IndexedBase)
        is_bare = isinstance(base, sp.MatrixBase) or (is_name and "_" not in tex)
        return f"{tex if is_bare else bracketed(tex)}_{{{','.join(map(self._print, indices))}}}"

    def _print_Between(self, chain: Between) -> str:
        lower, upper = chain.args
        sign = "<" if isinstance(lower, sp.Gt) else r"\leq"
        return f"{self._print(lower.rhs)} {sign} {self._print(upper)}"

    def _print_And(self, both: sp.And) -> str:
        return self._print_LogOp(list(sp.ordered(both.args)), r"\text{ and }")

    def _print_Or(self, either: sp.Or) -> str:
        return self._print_LogOp(list(sp.ordered(either.args)), r"\text{ or }")

    def _print_Tuple(self, parts: sp.Tuple) -> str:
        return bracketed(", ".join(map(self._print, parts)))

    def _print_ExpBase(self, power: sp.exp, exp: str | None = None) -> str:
        exponent = power.args[0]
        if sp.count_ops(exponent) > 4:
            return self._call(r"\exp", [exponent], exp)
        return raised_whole(raised(self._print(sp.E), self._flat(exponent)), exp)

    def _call(self, name: str, arguments: list[sp.Basic], exp: str | None) -> str:
        inside = ", ".join(map(self._flat, arguments))
        return raised(name + bracketed(inside), exp)

    def _operator(self, name: str, operand: sp.Basic, exp: str | None) -> str:
        """A prefix such as tr, whose power goes outside: (tr X)^2."""
        if exp is not None and isinstance(operand, sp.Symbol | sp.MatrixSymbol):
            return raised_whole(f"{name} {self._print(operand)}", exp)
        return raised_whole(self._call(name, [operand], None), exp)

    def _derivative_name(self, name: str, order: sp.Expr | int) -> str:
        is_low = order in (0, 1, 2)
        return name + "'" * int(order) if is_low else f"{name}^{{({self._print(order)})}}"

    def _print_polygamma(self, call: sp.Expr, exp: str | None = None) -> str:
        return self._call(self._derivative_name(r"\psi", call.args[0]), [call.args[1]], exp)

    def _print_loggamma(self, call: sp.Expr, exp: str | None = None) -> str:
        return raised_whole(self._call(r"\log \Gamma", call.args, None), exp)

    def _print_gamma(self, call: sp.Expr, exp: str | None = None) -> str:
        return self._call(_LETTERS[type(call)], call.args, exp)

    _print_beta = _print_zeta = _print_gamma

    def _print_sin(self, call: sp.Expr, exp: str | None = None) -> str:
        return self._call(raised(rf"\{type(call).__name__}", exp), call.args, None)

    _print_cos = _print_tan = _print_sinh = _print_cosh = _print_tanh = _print_sin

    def _print_log(self, call: sp.Expr, exp: str | None = None) -> str:
        if isinstance(call.args[0], sp.Determinant):
            return self._operator(r"\log\det", call.args[0].arg, exp)
        if isinstance(call.args[0], sp.gamma):
            return self._print(sp.loggamma(*call.args[0].args, evaluate=False), exp=exp)
        return self._operator(r"\log", call.args[0], exp)

    def _print_Expectation(self, mean: sp.Expr, exp: str | None = None) -> str:
        return raised(rf"\mathbb{{E}}\left[{self._print(mean.args[0])}\right]", exp)

    def _print_Variance(self, variance: sp.Expr) -> str:
        return rf"\operatorname{{Var}}\left[{self._print(variance.args[0])}\right]"

    def _print_AppliedUndef(self, call: sp.Expr, exp: str | None = None) -> str:
        if call.name == "sum":
            return raised(bracketed(rf"\textstyle\sum {self._print(call.args[0])}"), exp)
        if call.name != "mean":
            return self._print_Function(call, exp)
        return raised(rf"\overline{{{self._print(call.args[0])}}}", exp and rf"\,{exp}")

    def _print_Derivative(self, slope: sp.Expr) -> str:
        if primed := self._named_derivative(slope):
            return primed
        order = slope.derivative_count
        top = raised(r"\partial", None if order == 1 else str(order))
        bottom = r" \, ".join(
            rf"\partial {self._print(symbol**count)}" for symbol, count in slope.variable_count
        )
        if slope.expr.is_Symbol:
            return rf"\frac{{{top} {self._print(slope.expr)}}}{{{bottom}}}"
        operand = self._print(slope.expr)
        is_loose = slope.expr.is_Add or slope.expr.is_Mul
        return rf"\frac{{{top}}}{{{bottom}}} {bracketed(operand) if is_loose else operand}"

    def _print_Subs(self, slope: sp.Expr) -> str:
        return self._named_derivative(slope) or super()._print_Subs(slope)

    def _named_derivative(self, slope: sp.Expr, exp: str | None = None) -> str | None:
        """Of zeta, or of a Bessel function in its order."""
        call, place, order = derivative_at(slope) or (None, None, 0)
        if isinstance(call, sp.zeta) and place == 0:
            return self._call(self._derivative_name(r"\zeta", order), call.args, exp)
        if not (isinstance(call, BesselBase) and place == 0):
            return None
        operator = raised(r"\partial_{\nu}", None if order == 1 else str(order))
        return raised_whole(f"{operator} {self._print(call)}", exp)

    def _print_Pow(self, power: sp.Pow) -> str:
        base, exponent = power.args
        if exponent.is_Integer and exponent > 1:
            if isinstance(base, sp.Trace | sp.Determinant):
                return self._print(base, exp=str(exponent))
            if primed := self._named_derivative(base, str(exponent)):
                return primed
        if isinstance(base, sp.Trace | sp.Determinant | sp.Subs) and not exponent.is_Rational:
            return raised(bracketed(self._print(base)), self._print(exponent))
        return super()._print_Pow(power)
