"""Derivatives and substitutions that stay real and leave bound symbols alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import sympy as sp

from symfisher.algebra.names import numbered_names

BINDERS = (sp.Integral, sp.Sum, sp.Product)
_MOST_WRITTEN = 8
_INCOMPLETE = (sp.lowergamma, sp.uppergamma, sp.expint, sp.betainc)
_BOUND = sp.Dummy("t", positive=True)


class _Sign(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return sp.S.Zero


class _Size(sp.Function):
    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return _Sign(self.args[0])


class _Incomplete(sp.Function):
    """An incomplete gamma or beta function, whose derivative in a shape is an integral.

    SymPy would give a Meijer function there, which nobody reads and little can evaluate.
    """

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        [function], t = self.args, _BOUND
        if isinstance(function, _Incomplete):  # a derivative within a derivative
            return function.diff(symbol)
        match function.args:
            case (a, z) if isinstance(function, sp.expint):
                return _leibniz(t**-a * sp.exp(-z * t), (t, 1, sp.oo), symbol)
            case (a, z):
                ends = [0, z] if isinstance(function, sp.lowergamma) else [z, sp.oo]
                return _leibniz(t ** (a - 1) * sp.exp(-t), (t, *ends), symbol)
        a, b, *ends = function.args
        return _leibniz(t ** (a - 1) * (1 - t) ** (b - 1), (t, *ends), symbol)


def _leibniz(integrand: sp.Expr, limits: tuple[sp.Expr, ...], symbol: sp.Symbol) -> sp.Expr:
    return sp.Integral(integrand, limits).diff(symbol)


def derivative(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Return the derivative away from kinks. SymPy's own lets the argument of Abs be complex."""
    if not expr.has(sp.Abs, sp.sign, sp.Heaviside, *_INCOMPLETE):
        return _slope(expr, symbol)
    shaped = [
        f for f in expr.atoms(*_INCOMPLETE) if sp.Tuple(*f.args[: len(f.args) // 2]).has(symbol)
    ]
    expr = expr.xreplace({function: _Incomplete(function) for function in shaped})
    slope = _slope(expr.replace(sp.Abs, _Size).replace(sp.sign, _Sign), symbol)
    slope = slope.replace(sp.DiracDelta, lambda *_: sp.S.Zero).replace(_Incomplete, lambda f: f)
    return slope.replace(_Size, sp.Abs).replace(_Sign, sp.sign)


@lru_cache(maxsize=4096)
def _slope(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """As SymPy's `diff`, which spends most of its time on an object built at each node."""
    if not (isinstance(expr, sp.Expr) and expr.is_commutative and symbol.is_Symbol):
        return expr.diff(symbol)
    if expr.is_Atom or not expr.has(symbol):
        return sp.S.One if expr == symbol else sp.S.Zero
    args = expr.args
    if expr.is_Add:
        return sp.Add(*(_slope(term, symbol) for term in args))
    if expr.is_Mul:
        moving = (
            (n, _slope(factor, symbol)) for n, factor in enumerate(args) if factor.has(symbol)
        )
        return sp.Add(*(sp.Mul(*args[:n], slope, *args[n + 1 :]) for n, slope in moving))
    if expr.is_Pow:
        base, exponent = args
        through_base = _slope(base, symbol) * exponent / base if base.has(symbol) else 0
        return expr * (
            through_base + (_slope(exponent, symbol) * sp.log(base) if exponent.has(symbol) else 0)
        )
    if isinstance(
        expr, sp.exp | sp.log | sp.gamma | sp.erf | sp.erfc | sp.sin | sp.cos | sp.atan | _Size
    ):
        return expr.fdiff() * _slope(args[0], symbol)
    return expr.diff(symbol)


def jacobian(functions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol]) -> sp.ImmutableMatrix:
    return sp.ImmutableMatrix([[derivative(f, symbol) for symbol in symbols] for f in functions])


def log_of(product: sp.Expr) -> sp.Expr:
    """Write log|product| as a sum to be differentiated, without bars around its factors."""
    if product.is_Mul:
        return sp.Add(*map(log_of, product.args))
    if isinstance(product, sp.exp):
        return product.exp
    if product.is_Pow:
        base, exponent = product.args
        return exponent * (log_of(base) if exponent.is_Number else sp.log(base))
    if isinstance(product, sp.Piecewise):
        return sp.Piecewise(*((log_of(value), test) for value, test in product.args))
    if product.is_Number:
        return sp.log(abs(product)) if product else product
    return log_of(product.args[0]) if isinstance(product, sp.Abs) else sp.log(product)


def substitute(expr: sp.Basic, values: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """Put in all the values at once. Derivatives and bound symbols need SymPy's slower route."""
    bound = (total.variables for total in expr.atoms(sp.Integral, sp.Sum))
    if expr.has(sp.Derivative) or any(symbol in values for names in bound for symbol in names):
        return expr.subs(dict(values), simultaneous=True)
    return expr.xreplace(values)


def with_own_bound_symbols(expr: sp.Basic, taken: Iterable[sp.Basic]) -> sp.Basic:
    """Rename bound symbols, so that none has the name of one of the `taken` symbols."""
    clashing = {str(symbol) for symbol in taken}
    fresh = numbered_names("j", (*clashing, *expr.atoms(sp.Symbol)))
    bound = {symbol for total in expr.atoms(*BINDERS) for symbol in total.variables}
    new = {
        s: sp.Symbol(next(fresh), **s.assumptions0) for s in sp.ordered(bound) if s.name in clashing
    }

    def renamed(total: sp.Expr) -> sp.Expr:
        function, limits = total.function, list[sp.Tuple]()
        for symbol, *ends in total.limits:  # innermost first
            here = {symbol: new.get(symbol, symbol)}
            function = function.xreplace(here)
            limits = [*(limit.xreplace(here) for limit in limits), sp.Tuple(here[symbol], *ends)]
        return total.func(function, *limits)

    return expr.replace(lambda node: isinstance(node, BINDERS), renamed) if new else expr


def respell(expr: sp.Basic) -> sp.Basic:
    """Rewrite what the rules cannot read: 0**x, and rare functions that SymPy brings in."""
    powers = [power for power in expr.atoms(sp.Pow) if power.base == 0]
    return expr.xreplace(
        {p: sp.Piecewise((1, sp.Eq(p.exp, 0)), (0, p.exp >= 0)) for p in powers}
        | {f: f.rewrite(sp.gamma) for f in expr.atoms(sp.catalan)}
        | {f: f.rewrite(sp.zeta) for f in expr.atoms(sp.dirichlet_eta)}
    )


def unroll(expr: sp.Expr) -> sp.Expr:
    """Write each short sum or product, from one number to another, as its terms."""

    def is_short(node: sp.Basic) -> bool:
        if not isinstance(node, sp.Sum | sp.Product):
            return False
        _, first, last = node.limits[-1]
        return bool(first.is_Integer and last.is_Integer and 0 <= last - first < _MOST_WRITTEN)

    def terms(node: sp.Expr) -> sp.Expr:
        *inner, (index, first, last) = node.limits
        term = node.func(node.function, *inner) if inner else node.function
        parts = (unroll(term.subs(index, k)) for k in range(first, last + 1))
        return sp.Add(*parts) if isinstance(node, sp.Sum) else sp.Mul(*parts)

    return expr.replace(is_short, terms) if expr.has(sp.Sum, sp.Product) else expr


def with_exponentials(expr: sp.Expr, *symbols: sp.Symbol) -> sp.Expr:
    """Write hyperbolic functions of the symbols as exponentials."""
    hyperbolic = (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.sech, sp.csch)
    return expr.replace(
        lambda node: isinstance(node, hyperbolic) and node.has(*symbols),
        lambda node: node.rewrite(sp.exp, deep=False),
    )


def is_undefined(expr: sp.Basic) -> bool:
    """Say whether some part has no finite value. An infinite end of a range does not count."""
    if isinstance(expr, BINDERS):
        return expr.has(sp.nan, sp.zoo) or is_undefined(expr.function)
    # SymPy leaves these as they are at a pole.
    shapes = (
        expr.args[:2]
        if isinstance(expr, sp.beta)
        else expr.args[:1]
        if isinstance(expr, sp.lowergamma)
        else ()
    )
    return (
        expr in (sp.nan, sp.zoo, sp.oo, -sp.oo)
        or isinstance(expr, sp.AccumBounds)
        or (isinstance(expr, sp.expint) and expr.args[1] == 0)
        or any(shape.is_Integer and shape <= 0 for shape in shapes)
        or any(map(is_undefined, expr.args))
    )


class OneHumped(sp.Integral):
    """A double integral whose integrand is smooth, and has no narrow peak beside its main one."""
