"""The parts of a formula that take a numerical method: integrals, sums, roots and derivatives.

Each is a record of expressions with their inner programs. The arguments of its instruction are
the values of its `inputs`. An interpreter that needs further programs calls the record's `lower`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.records import replace_symbols
from symfisher.errors import SymfisherError
from symfisher.program.instructions import Program
from symfisher.result import Root

Lower = Callable[[Sequence[sp.Basic], Sequence[sp.Basic]], Program]
"""Makes a program from expressions and inputs."""


class Magnitude(sp.Function):
    """A rough value of an integral or sum of absolute values, against which errors are judged."""


@dataclass(frozen=True, eq=False)
class Total:
    """Integrals or sums over one range, as `kind` says. A sum starts at a finite index.

    Its values are the totals of `bodies`, and then those of their absolute values, which only a
    Magnitude asks for. As in SymPy, reversed limits change the sign.
    """

    kind: type
    bodies: tuple[sp.Expr, ...]
    variable: sp.Symbol
    start: sp.Expr
    end: sp.Expr
    inputs: tuple[sp.Basic, ...]
    lower: Lower

    @property
    def is_inner(self) -> bool:
        """Whether it depends on the variable of an enclosing total."""
        return any(symbol.is_Dummy for symbol in self.inputs)

    @cached_property
    def terms(self) -> Program:
        """The bodies, from the inputs and then the variable."""
        return self.lower(self.bodies, [*self.inputs, self.variable])

    @cached_property
    def limits(self) -> Program:
        """The start and the end, from the inputs."""
        return self.lower([self.start, self.end], self.inputs)


@dataclass(frozen=True, eq=False)
class Derivative:
    """The derivative of `body` in the first of its `symbols`, which take the values `inputs`.

    With `order` 0 it is the body itself at those values.
    """

    body: sp.Expr
    order: int
    symbols: tuple[sp.Basic, ...]
    inputs: tuple[sp.Basic, ...]
    lower: Lower

    @cached_property
    def function(self) -> Program:
        return self.lower([self.body], self.symbols)


@dataclass(frozen=True, eq=False)
class Solution:
    """Its values are the unknowns of `root`, which mentions no auxiliary symbol but `inputs`."""

    root: Root
    inputs: tuple[sp.Basic, ...]
    lower: Lower


Loop = Total | Derivative | Solution


def symbols_of(root: Root) -> set[sp.Basic]:
    """The symbols that a root depends on, with the sizes of its unknowns."""
    domain = root.unknowns
    sizes = (size for matrix in domain.matrices for size in matrix.symbol.shape)
    parts = sp.Tuple(root.potential, *root.targets, *domain.conditions, *sizes)
    return parts.free_symbols - set(domain.symbols)


class Range(NamedTuple):
    kind: type
    start: sp.Expr
    end: sp.Expr


class Found(NamedTuple):
    """An expression as `factor` times value number `part` of a loop."""

    factor: sp.Expr
    loop: Loop
    part: int


def unfolded(expr: sp.Basic) -> sp.Basic:
    """The same value, with simpler ranges: plain limits, and sums that start at a finite index."""
    if isinstance(expr, Magnitude):
        plain = unfolded(expr.args[0])
        parts = {t: Magnitude(t) for t in outermost_totals(plain, within_cases=True)}
        return expr if plain == expr.args[0] else plain.xreplace(parts)
    if isinstance(expr, sp.Product):
        return _rising(expr) or by_logarithms(expr)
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


def by_logarithms(product: sp.Product) -> sp.Expr:
    """A product as sums. A finite one also counts its factors that are zero or negative."""
    factor, limits = product.function, product.limits
    if factor.is_positive or sp.Tuple(*limits).has(sp.oo, -sp.oo):
        return sp.exp(sp.Sum(sp.log(factor), *limits))
    is_zero = sp.KroneckerDelta(factor, 0, evaluate=False)
    terms = sp.log(sp.Abs(factor + is_zero, evaluate=False)), sp.Heaviside(-factor, 0), is_zero
    size, negatives, zeros = (sp.Sum(term, *limits) for term in terms)
    return sp.KroneckerDelta(zeros, 0, evaluate=False) * sp.cos(sp.pi * negatives) * sp.exp(size)


def _rising(product: sp.Product) -> sp.Expr | None:
    """A finite product of evenly spaced factors, as a rising factorial, which needs no loop."""
    (j, first, last), *outer = product.limits
    step, count = product.function.diff(j), last - first + 1
    if outer or count.has(sp.oo, -sp.oo) or not (step.is_Rational and step):
        return None
    if not product.function.is_polynomial(j):
        return None
    return step**count * sp.rf(product.function.subs(j, first) / step, count, evaluate=False)


def outermost_totals(expr: sp.Basic, within_cases: bool = False) -> Iterator[sp.Expr]:
    """The outermost integrals and sums."""
    if isinstance(expr, sp.Integral | sp.Sum):
        yield expr
    elif within_cases or not isinstance(expr, sp.Piecewise):
        for argument in expr.args:
            yield from outermost_totals(argument, within_cases)


class Loops:
    """Builds the loops of one program. Integrals or sums over one range share a loop."""

    def __init__(
        self,
        wanted: Sequence[sp.Basic],
        aliases: dict[sp.Basic, sp.Basic],
        roots: dict[sp.Basic, Root],
        lower: Lower,
    ) -> None:
        self.roots, self.lower = roots, lower
        self.aliases: dict[sp.Basic, sp.Basic] = {}
        for symbol, meaning in aliases.items():
            self.aliases[symbol] = meaning.xreplace(self.aliases)
        self.variable = sp.Dummy("x", real=True)
        self.built: dict[object, Loop] = {}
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
            yield from (total.xreplace(self.aliases) for total in outermost_totals(expr))
            outside = expr.xreplace(dict.fromkeys(expr.atoms(sp.Piecewise), self.variable))
            fresh = list(sp.ordered(outside.free_symbols & aliases.keys() - seen))
            seen.update(fresh)
            pending += [aliases[symbol] for symbol in fresh]

    def find(self, expr: sp.Basic) -> Found:
        if expr in self.roots:
            root = self.roots[expr]
            if root not in self.built:
                plain = replace_symbols(root, self.aliases)
                inputs = tuple(sorted(symbols_of(plain), key=sp.default_sort_key))
                self.built[root] = Solution(plain, inputs, self.lower)
            return Found(sp.S.One, self.built[root], root.unknowns.symbols.index(expr))
        if isinstance(expr, sp.Derivative | sp.Subs):
            return Found(sp.S.One, self._derivative(expr), 0)
        is_magnitude = isinstance(expr, Magnitude)
        factor, body, span = self._split(expr.args[0] if is_magnitude else expr)
        shared = self.bodies.get(span, [])
        bodies = tuple(shared if body in shared else [body])
        if (span, bodies) not in self.built:
            free = sp.Tuple(*bodies, *span[1:]).free_symbols - {self.variable}
            ordered = tuple(sorted(free, key=sp.default_sort_key))
            self.built[span, bodies] = Total(
                span.kind, bodies, self.variable, span.start, span.end, ordered, self.lower
            )
        part = bodies.index(body) + is_magnitude * len(bodies)
        return Found(factor, self.built[span, bodies], part)

    def _derivative(self, held: sp.Derivative | sp.Subs) -> Derivative:
        if isinstance(held, sp.Subs):
            body, order = held.expr, 0
            point = dict(zip(held.variables, held.point, strict=True))
        else:
            *inner, (variable, order) = held.variable_count
            body = sp.Derivative(held.expr, *inner) if inner else held.expr
            point = {variable: variable}
        point |= {symbol: symbol for symbol in sp.ordered(body.free_symbols - point.keys())}
        return Derivative(body, int(order), tuple(point), tuple(point.values()), self.lower)

    def _split(self, total: sp.Expr) -> tuple[sp.Expr, sp.Expr, Range]:
        """The constant factor, the rest of the outermost integrand, and its range."""
        total = total.xreplace(self.aliases)
        body = total.function
        *inner, (variable, lower, upper) = total.limits
        for limit in inner:
            factor, rest = _apart(body, limit[0])
            body = factor * total.func(rest, limit)
        factor, rest = _apart(body, variable)
        kind = next((k for k in (sp.Integral, sp.Sum) if isinstance(total, k)), total.func)
        return factor, _renamed(rest, variable, self.variable), Range(kind, lower, upper)


def _apart(product: sp.Expr, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    factors = sp.Mul.make_args(product)
    varying, constant = sp.sift(factors, lambda f: variable in f.free_symbols, binary=True)
    return sp.Mul(*constant), sp.Mul(*varying)


def _renamed(expr: sp.Expr, old: sp.Symbol, new: sp.Symbol) -> sp.Expr:
    return expr.subs(old, new) if expr.has(sp.Integral, sp.Sum) else expr.xreplace({old: new})
