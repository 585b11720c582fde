"""The parts of a formula that take a numerical method: integrals, sums, roots and derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sympy as sp

from symfisher.errors import SymfisherError
from symfisher.evaluate.derivatives import Slope
from symfisher.evaluate.integrate.quadrature import Quadrature
from symfisher.evaluate.integrate.series import Series
from symfisher.evaluate.roots import Newton
from symfisher.program.instructions import Loop
from symfisher.program.lowering import Magnitude
from symfisher.result import Root


class Range(NamedTuple):
    kind: type
    lower: sp.Expr
    upper: sp.Expr


class Found(NamedTuple):
    """An expression as `factor` times value number `part` of a loop."""

    factor: sp.Expr
    loop: Loop
    inputs: Sequence[sp.Basic]
    part: int


def unfolded(expr: sp.Basic) -> sp.Basic:
    """The same value, with simpler ranges: plain limits, and sums that start at a finite index."""
    if isinstance(expr, Magnitude):
        plain = unfolded(expr.args[0])
        parts = {t: Magnitude(t) for t in _totals(plain, within_cases=True)}
        return expr if plain == expr.args[0] else plain.xreplace(parts)
    if isinstance(expr, sp.Product):
        return _rising(expr) or sp.exp(sp.Sum(sp.log(expr.function), *expr.limits))
    if not isinstance(expr, sp.Integral | sp.Sum):
        return expr
    if len(expr.limits[-1]) != 3:
        raise SymfisherError(f"{expr} cannot be compiled, since it has no limits.")
    *inner, (variable, lower, upper) = expr.limits

    def over(start: sp.Expr, end: sp.Expr, sign: int = 1) -> sp.Expr:
        body = expr.func(expr.function, *inner) if inner else expr.function
        return expr.func(body.xreplace({variable: sign * variable}), (variable, start, end))

    if isinstance(lower, sp.Piecewise):
        return sp.Piecewise(*((over(end, upper), test) for end, test in lower.args))
    if isinstance(upper, sp.Piecewise):
        return sp.Piecewise(*((over(lower, end), test) for end, test in upper.args))
    if lower == upper and (lower.is_infinite or isinstance(expr, sp.Integral)):
        return sp.S.Zero
    if isinstance(expr, sp.Integral):
        return -over(upper, lower) if lower == sp.oo or upper == -sp.oo else expr
    if lower == -sp.oo:
        below = over(sp.S.One if upper == sp.oo else -upper, sp.oo, -1)
        return below + (over(sp.S.Zero, sp.oo) if upper == sp.oo else 0)
    return expr


def _rising(product: sp.Product) -> sp.Expr | None:
    """A finite product of evenly spaced factors, as a rising factorial, which needs no loop."""
    (j, first, last), *outer = product.limits
    step, count = product.function.diff(j), last - first + 1
    if outer or count.has(sp.oo, -sp.oo) or not (step.is_Rational and step):
        return None
    if not product.function.is_polynomial(j):
        return None
    return step**count * sp.rf(product.function.subs(j, first) / step, count, evaluate=False)


def _totals(expr: sp.Basic, within_cases: bool = False) -> Iterator[sp.Expr]:
    """The outermost integrals and sums."""
    if isinstance(expr, sp.Integral | sp.Sum):
        yield expr
    elif within_cases or not isinstance(expr, sp.Piecewise):
        for argument in expr.args:
            yield from _totals(argument, within_cases)


class Loops:
    """Builds the loops of one program. Integrals or sums over one range share a loop."""

    def __init__(
        self,
        wanted: Sequence[sp.Basic],
        aliases: dict[sp.Basic, sp.Basic],
        roots: dict[sp.Basic, Root],
    ) -> None:
        self.roots = roots
        self.aliases: dict[sp.Basic, sp.Basic] = {}
        for symbol, meaning in aliases.items():
            self.aliases[symbol] = meaning.xreplace(self.aliases)
        self.variable = sp.Dummy("x", real=True)
        self.built: dict[Any, tuple[Loop, Sequence[sp.Basic]]] = {}
        self.bodies: dict[Range, list[sp.Expr]] = {}
        # A branch that is not taken may diverge, so what stands in a Piecewise shares nothing.
        for total in self._totals_in(wanted, aliases):
            if unfolded(total) == total:
                _, body, span = self._split(total)
                self.bodies[span] = list(dict.fromkeys([*self.bodies.get(span, []), body]))

    def _totals_in(
        self, wanted: Sequence[sp.Basic], aliases: dict[sp.Basic, sp.Basic]
    ) -> Iterator[sp.Expr]:
        """Through the aliases, each of which is searched once."""
        pending = list(wanted)
        seen = set(pending)
        for expr in pending:
            yield from (total.xreplace(self.aliases) for total in _totals(expr))
            outside = expr.xreplace(dict.fromkeys(expr.atoms(sp.Piecewise), self.variable))
            fresh = list(sp.ordered(outside.free_symbols & aliases.keys() - seen))
            seen.update(fresh)
            pending += [aliases[symbol] for symbol in fresh]

    def find(self, expr: sp.Basic) -> Found:
        if expr in self.roots:
            root = self.roots[expr]
            if root not in self.built:
                newton = Newton(root, self.aliases)
                self.built[root] = newton, newton.inputs
            return Found(sp.S.One, *self.built[root], root.unknowns.symbols.index(expr))
        if isinstance(expr, sp.Derivative | sp.Subs):
            slope = Slope(expr)
            return Found(sp.S.One, slope, slope.inputs, 0)
        is_magnitude = isinstance(expr, Magnitude)
        factor, body, span = self._split(expr.args[0] if is_magnitude else expr)
        shared = self.bodies.get(span, [])
        bodies = tuple(shared if body in shared else [body])
        if (span, bodies) not in self.built:
            inputs = sp.Tuple(*bodies, *span[1:]).free_symbols - {self.variable}
            ordered = sorted(inputs, key=sp.default_sort_key)
            method = Quadrature if span.kind is sp.Integral else Series
            loop = method(bodies, self.variable, span.lower, span.upper, ordered)
            self.built[span, bodies] = loop, ordered
        part = bodies.index(body) + is_magnitude * len(bodies)
        return Found(factor, *self.built[span, bodies], part)

    def _split(self, total: sp.Expr) -> tuple[sp.Expr, sp.Expr, Range]:
        """The constant factor, the rest of the outermost integrand, and its range."""
        total = total.xreplace(self.aliases)
        body = total.function
        *inner, (variable, lower, upper) = total.limits
        for limit in inner:
            factor, rest = _apart(body, limit[0])
            body = factor * total.func(rest, limit)
        factor, rest = _apart(body, variable)
        return factor, _renamed(rest, variable, self.variable), Range(total.func, lower, upper)


def _apart(product: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    factors = sp.Mul.make_args(product)
    varying, constant = sp.sift(factors, lambda f: variable in f.free_symbols, binary=True)
    return sp.Mul(*constant), sp.Mul(*varying)


def _renamed(expr: sp.Expr, old: sp.Symbol, new: sp.Symbol) -> sp.Expr:
    return expr.subs(old, new) if expr.has(sp.Integral, sp.Sum) else expr.xreplace({old: new})
