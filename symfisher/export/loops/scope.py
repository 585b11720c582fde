"""Turns integrals, series and roots into private functions, and calls of methods on those."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy.core.symbol import Str

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.supremum import Supremum
from symfisher.errors import NotPortableError
from symfisher.evaluate.accuracy.variants import numbered
from symfisher.evaluate.evaluator import is_open
from symfisher.evaluate.integrate.breakpoints import crests, is_zero, unsolved_centres
from symfisher.export.loops import bodies
from symfisher.export.loops.magnitudes import Magnitudes
from symfisher.export.readable.lowering import Call, results_of
from symfisher.export.readable.naming import Names
from symfisher.export.readable.source import portable_function
from symfisher.export.short.form import ShortForm
from symfisher.present.text import text_of
from symfisher.program.loops import unfolded
from symfisher.result import Alias, Definition, Root

_MOST_UNKNOWNS = 2  # each further one multiplies the time by about 40


@dataclass
class File:
    """The private functions by name, and the names that they must avoid."""

    reserved: Collection[str]
    arguments: Collection[str]
    constants: Collection[str]
    functions: dict[str, str] = field(default_factory=dict)


class Scope:
    """The body of one function. Each loop in it becomes a call, whose results are in `where`."""

    def __init__(self, file: File, domain: Domain) -> None:
        self.file, self.domain = file, domain
        self.where: list[Alias] = []
        self.signed: dict[sp.Basic, type] = {}  # the kind of each total whose terms may cancel
        self._meanings: dict[sp.Basic, sp.Basic] = {}
        self._done: dict[sp.Basic, sp.Expr] = {}
        self._known: dict[sp.Basic, sp.Expr] = {}
        self._cancelled: dict[sp.Basic, sp.Expr] = {}
        self.magnitudes = Magnitudes(self._known, domain.symbols, self._sign)
        # A method vouches for its own total, so this tells only of what cancels afterwards.
        self.cancellations = Magnitudes(self._cancelled, domain.symbols, self._sign)

    def _sign(self, expr: sp.Expr) -> int | None:
        bases = (power.base for power in expr.atoms(sp.Pow) if not power.exp.is_Rational)
        if any(sign_of(base, self.domain) != 1 for base in bases):  # as in (-1)^x
            return None
        return 1 if expr.is_nonnegative else sign_of(expr, self.domain)

    def _is_positive(self, expr: sp.Expr) -> bool:
        return self._sign(expr) == 1

    def define(self, definitions: Sequence[Definition]) -> None:
        for definition in definitions:
            if isinstance(definition, Alias):
                value = self.translated(definition.expr)
                self._meanings[definition.symbol] = definition.expr.xreplace(self._meanings)
                self.where.append(Alias(definition.symbol, value))
                if magnitude := self.magnitudes.if_larger(value):
                    self._known[definition.symbol] = sp.Dummy(
                        f"magnitude_{definition.symbol.name}", positive=True
                    )
                    self.where.append(Alias(self._known[definition.symbol], magnitude))
                if self.cancellations.if_larger(value) or value.has(*self.signed):
                    self._cancelled[definition.symbol] = self._known[definition.symbol]
            elif isinstance(definition, Root) and isinstance(definition.potential, Supremum):
                self._supremum(definition.unknowns.symbols[0], definition.potential)
            elif isinstance(definition, Root):
                self._root(definition)

    def translated(self, expr: sp.Basic) -> sp.Expr:
        """With a symbol for each total. A steep factor goes inside, lest both overflow."""
        if not (is_open(expr) or expr.has(sp.Product)):
            return expr
        if (plain := unfolded(expr)) != expr:
            return self.translated(plain)
        factors = sp.Mul.make_args(expr) if isinstance(expr, sp.Expr) else ()
        totals = [f for f in factors if isinstance(f, sp.Integral | sp.Sum) and unfolded(f) == f]
        if len(totals) != 1 or not is_open(totals[0].func(1, totals[0].limits[-1])):
            if isinstance(expr, sp.Sum):
                raise NotPortableError("it holds an integral or a series inside a sum")
            return expr.func(*map(self.translated, expr.args))
        [total], others = totals, [f for f in factors if f is not totals[0]]
        steep, rest = sp.sift(others, lambda f: not is_open(f) and bodies.is_steep(f), binary=True)
        if (key := sp.Tuple(total, *steep)) not in self._done:
            self._done[key] = self._total(total, sp.Mul(*steep))
        return sp.Mul(*map(self.translated, rest), self._done[key])

    def _total(self, total: sp.Expr, factor: sp.Expr) -> sp.Expr:
        *inner, (old, start, end) = total.limits
        kind = sp.Sum if isinstance(total, sp.Sum) else sp.Integral
        span = self._span(old.name.lstrip("_") or "x", start, end, kind is sp.Sum)
        body, x = total.func(total.function, *inner) if inner else total.function, span.symbol
        if isinstance(body, sp.Piecewise):
            body, factor = sp.Piecewise(*((factor * v, test) for v, test in body.args)), sp.S.One
        body = (factor * body.xreplace({old: x})).xreplace(self._meanings)
        if any(is_open(t) and x in t.free_symbols for t in body.atoms(sp.Integral, sp.Sum)):
            raise NotPortableError("it holds one integral or series inside another")
        body, scope = self.translated(body), Scope(self.file, self.domain.extended(span))
        method = scope._series if kind is sp.Sum else scope._integral
        call = method(bodies.without_growth(body, x), x, *map(self.translated, (start, end)))
        is_positive = (span.lower, span.upper) == (start, end) and scope._is_positive(body)
        name = "series" if kind is sp.Sum else "integral"
        value = sp.Dummy(name, real=True, nonnegative=is_positive or None)
        self._known[value] = sp.Dummy("magnitude", positive=True)
        self.where += results_of(call, value, self._known[value])
        self.signed |= {} if is_positive else {value: kind}
        return value

    def _span(self, name: str, start: sp.Expr, end: sp.Expr, is_count: bool) -> Variable:
        """A new variable, with what is known of its range. The ends may be in either order."""
        is_positive = self._is_positive(start) or start == 0
        if is_positive and (end == sp.oo or self._is_positive(end)):
            x = sp.Dummy(name, nonnegative=True, positive=not is_count or None)
        else:
            x = sp.Dummy(name, real=True)
        if start.is_infinite or end.is_infinite or self._is_positive(end - start):
            return Variable(x, start, end, lower_closed=is_count)
        return Variable(x, sp.S.Zero if x.is_positive else -sp.oo)

    def _integral(self, body: sp.Expr, x: sp.Symbol, start: sp.Expr, end: sp.Expr) -> Call:
        if centres := unsolved_centres([body], x):
            place = text_of(centres[0])
            raise NotPortableError(f"an integrand peaks where {place} = 0, which cannot be solved")
        span, ends = self.domain.variable(x), [e for e in (start, end) if not e.is_infinite]

        def may_be_inside(place: sp.Expr) -> bool:
            beyond = (gap for gap in (span.lower - place, place - span.upper) if gap.is_finite)
            return not (
                any(is_zero(place - e) for e in ends) or any(map(self._is_positive, beyond))
            )

        marks = bodies.marks(body, x) + (crests([body], x, start, end) if ends[1:] else [])
        cuts = list(filter(may_be_inside, marks))
        cuts += [] if ends or any(place.is_real for place in cuts) else [sp.S.Zero]
        cut, offset = sp.symbols("cut offset", cls=sp.Dummy, real=True)
        body = bodies.in_range(body, x, self._is_positive)
        body, self.where = bodies.from_cut(body, x, [*ends, *cuts], cut, offset)
        name, values = self._function("integrand", body, [cut, offset])
        return _call("quadrature", name, [start, end, *cuts], values)

    def _series(self, body: sp.Expr, x: sp.Symbol, start: sp.Expr, _: sp.Expr) -> Call:
        marks = [p for p in bodies.marks(body, x) if not self._is_positive(start + 32 - p)]
        body = bodies.in_range(body, x, self._is_positive)
        if bodies.falls_as_a_power(paired := bodies.with_gammas_paired(body, x), x):
            body, method = paired, "slow_series"
        else:
            method = "series_sum"
        name, values = self._function("term", body, [x])
        return _call(method, name, [start, *marks], values)

    def _function(
        self, wish: str, body: sp.Expr, first: Sequence[sp.Symbol]
    ) -> tuple[str, list[sp.Basic]]:
        """Writes it, and gives its name and the symbols that it takes after the `first`."""
        if body.has(sp.Indexed, sp.MatrixExpr):
            raise NotPortableError("it holds an integral, a series or a root in a sequence")
        used = sp.Tuple(body, *(d.expr for d in self.where)).free_symbols
        values = sorted(used - {*first, *(d.symbol for d in self.where)}, key=lambda s: s.name)
        file, symbols = self.file, [*first, *values]
        name = Names({*file.reserved, *file.arguments, *file.functions}).new(wish)
        names = Names({*file.reserved, *file.functions})
        inputs = [replace(x, name=names.new(x.symbol.name)) for x in numbered(symbols, self.domain)]
        form = ShortForm([body, self.magnitudes.of(body)], self.where)
        source = portable_function(name, form, inputs, names, file.constants)
        for other, known in file.functions.items():
            if known.partition("(")[2] == source.partition("(")[2]:
                return other, values
        file.functions[name] = source
        return name, values

    def _supremum(self, symbol: sp.Symbol, node: Supremum) -> None:
        body, step, upper = node.xreplace(self._meanings).args
        scope = Scope(self.file, self.domain.extended(Variable(step, sp.S.Zero)))
        scope.magnitudes.roundoff = sp.Rational(1, 10**15)
        name, values = scope._function("ratio", scope.translated(body), [step])
        numbers = [self.translated(upper), sp.Integer(bool(step.is_integer))]
        self.where += results_of(_call("highest", name, numbers, values), symbol)

    def _root(self, root: Root) -> None:
        """The last unknown is solved for at each value of those before it, which stay monotone."""
        unknowns = root.unknowns.variables
        if root.gradients or len(unknowns) > _MOST_UNKNOWNS:
            raise NotPortableError(
                f"it holds a root of equations in more than {_MOST_UNKNOWNS} unknowns"
            )
        limits = (
            sp.Tuple(v.lower, v.upper).has(*root.unknowns.symbols[k:])
            for k, v in enumerate(unknowns)
        )
        if root.unknowns.constraints or any(limits):
            raise NotPortableError("it holds a root of equations whose unknowns limit each other")
        slopes = [root.potential.diff(v.symbol).xreplace(self._meanings) for v in unknowns]
        self._solve(unknowns, slopes, [t.xreplace(self._meanings) for t in root.targets])

    def _solve(
        self, unknowns: Sequence[Variable], slopes: Sequence[sp.Expr], targets: Sequence[sp.Expr]
    ) -> None:
        x = unknowns[0]
        self.domain = self.domain.extended(x)
        excess = slopes[0] - targets[0]
        line = (
            None
            if unknowns[1:] or is_open(slopes[0])
            else as_linear(excess.as_numer_denom()[0], x.symbol)
        )
        if line and not x.integer:
            inside = sp.And(*(c.func(line[1], c.rhs, evaluate=False) for c in x.conditions))
            self.define([Alias(x.symbol, sp.Piecewise((line[1], inside), evaluate=False))])
            return
        scope = Scope(self.file, self.domain)
        if unknowns[1:]:
            scope._solve(unknowns[1:], slopes[1:], targets[1:])
        slope = bodies.without_growth(scope.translated(slopes[0]), x.symbol)
        slope = bodies.in_range(slope, x.symbol, scope._is_positive)
        name, values = scope._function("equation", slope, [x.symbol])
        numbers = [self.translated(e) for e in (targets[0], x.lower, x.upper)]
        call = _call("least_count" if x.integer else "rising_root", name, numbers, values)
        self.where += results_of(call, x.symbol)
        if unknowns[1:]:
            self._solve(unknowns[1:], slopes[1:], targets[1:])


def _call(
    method: str, function: str, numbers: Sequence[sp.Expr], values: Sequence[sp.Basic]
) -> Call:
    own, rest = ", ".join(["{}"] * len(numbers)), ", {}" * len(values)
    template = f"pointwise(handle({method}), handle({function}), bundle({own}){rest})"
    return Call(Str(template), *numbers, *values)
