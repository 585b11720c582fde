"""The information along a segment for each dimension, in the limit of many."""

from __future__ import annotations

import math
from dataclasses import replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.spectra import Eigenspace
from symfisher.algebra.matrix.structured import AR1
from symfisher.algebra.matrix.toeplitz import COSINE, TwoWaves, cosine_terms, limiting_space
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.indexed.everywhere import everywhere
from symfisher.derive.matrix.definitions import Abbreviation, needed
from symfisher.derive.matrix.segments.closed import orders_of
from symfisher.derive.matrix.segments.information import by_structure, on_line, unfolded
from symfisher.derive.matrix.segments.line import Segment
from symfisher.derive.shapes import label
from symfisher.errors import NoClosedFormError
from symfisher.result import Result, Step, step


def in_equal_shares(line: Segment) -> Result | None:
    """Return the information over the size, if that does not depend on the size."""
    if not line.size.is_Symbol or line.bindings.to_numbers(line.size).is_Integer:
        raise NoClosedFormError(f"The size of {line.param} must be a symbol for it to grow.")
    found = by_structure(line, line.sketch)
    if not found or (share := line.words.tidy(found.expr / line.size)).has(line.size):
        return None
    return on_line(line, share, step("each dimension adds the same", label("J"), share))


def by_spectra(line: Segment) -> Result:
    """Return the limit by Szegő's theorem: in roots for up to two waves, or else as an integral."""
    if not (line.sign and (found := _at_one_frequency(line))):
        raise NoClosedFormError(
            "There is no rule for this limit. The direction and the base must be sums and products "
            "of banded and ar1 matrices, whose entries and weights do not depend on the size."
        )
    space, integrand = found
    scalars = line.domain.without([line.size, *(m.symbol for m in line.domain.matrices)])
    rhos = (x.rho for x in space.values if isinstance(x, AR1))
    decays = essential((positive(1 + side * r, scalars) for r in rhos for side in (1, -1)), scalars)
    if sp.false in decays:
        raise NoClosedFormError("An ar1 matrix has a limit only for a correlation in (-1, 1).")
    result = _Spectrum(line, space, narrow(scalars, *decays)).mean(integrand)
    others = (c for c in line.other_conditions if not c.has(line.size))
    return replace(result, conditions=(*others, *decays, *result.conditions))


def _at_one_frequency(line: Segment) -> tuple[Eigenspace, sp.Expr] | None:
    """The spectra, and the information with them for the matrices, if it is a sum of traces."""
    if (whole := unfolded(line, line.placed(line.sketch))) is None:
        return None
    plain, traces = hide_matrices(whole)
    is_linear = all(
        isinstance(x, sp.Trace) and not plain.diff(m).has(*traces) for m, x in traces.items()
    )
    if not is_linear or plain.xreplace(dict.fromkeys(traces, sp.S.Zero)) != 0:
        return None
    matrices = [line.direction, line.base, *(x.arg for x in traces.values())]
    if (space := limiting_space(matrices, line.size)) is None:
        return None
    integrand = plain.xreplace({mask: space.value(x.arg) for mask, x in traces.items()})
    return None if integrand.has(line.size) else (space, integrand)


class _Spectrum:
    """That of θ C + D, with the sign of its cone. `domain` has the scalars alone."""

    def __init__(self, line: Segment, space: Eigenspace, domain: Domain) -> None:
        self.line, self.domain = line, domain
        self.value = line.sign * space.value(line.point(line.theta))
        self.frequency = Variable(
            sp.Symbol(next(line.fresh("omega")), positive=True), sp.S.Zero, sp.pi
        )

    def mean(self, integrand: sp.Expr) -> Result:
        line, w, waves = self.line, self.frequency.symbol, self._waves()
        spectrum = self._in_cosines(self.value)
        first = step("the spectrum along the segment", sp.Function("f")(w), spectrum)
        if waves and (orders := orders_of(line)):
            return self._closed(waves, orders, first)
        factor, rest = self._in_cosines(integrand).as_independent(w, as_Add=False)
        if rest.is_polynomial(*rest.atoms(sp.cos)):
            expr = tidy(cosine_terms(sp.cancel(integrand)).get(0, sp.S.Zero), self.domain)
        else:
            expr = factor / sp.pi * sp.Integral(rest, (w, 0, sp.pi))
        rule = "by Szegő's theorem, a trace over the size tends to a mean over the frequencies"
        result = on_line(line, expr, first, step(rule, label("J"), expr))
        if waves:
            conditions = self._positive(waves)
            return replace(
                result, conditions=conditions, where=needed(self._named(waves), *conditions)
            )
        margin = sp.Gt(spectrum, 0, evaluate=False)
        return replace(
            result, conditions=self._met(everywhere(margin, [self.frequency], self.domain))
        )

    def _in_cosines(self, expr: sp.Expr) -> sp.Expr:
        """With cos(2w) for a band, where that is shorter than the square of a cosine."""
        w = self.frequency.symbol

        def banded(x: sp.Expr) -> sp.Expr:
            return sp.Add(
                *(tidy(c, self.domain) * sp.cos(k * w) for k, c in cosine_terms(x).items())
            )

        def is_wide(x: sp.Basic) -> bool:
            return bool(x.is_Add and x.has(COSINE) and x.is_polynomial(COSINE))

        options = (x.replace(is_wide, banded, simultaneous=False) for x in (expr, sp.factor(expr)))
        return min((x.xreplace({COSINE: sp.cos(w)}) for x in options), key=length)

    def _waves(self) -> TwoWaves | None:
        """The one factor that moves with θ, if it has two waves and the other factors a sign."""
        theta = self.line.theta
        rest, moving = sp.factor(self.value).as_independent(theta, as_Add=False)
        sign = sign_of(rest, self.domain.extended(Variable(COSINE, -sp.S.One, sp.S.One)))
        if not (sign and moving.is_polynomial(COSINE)) or moving.diff(theta).has(theta):
            return None
        terms = cosine_terms(sign * moving)
        stride = math.gcd(*terms) or 1  # the mean is the same over a faster wave
        if max(terms) > 2 * stride:
            return None
        fresh = self.line.fresh("u v w x y z g h e f b")
        names = tuple(
            sp.Symbol(next(fresh), **{"positive" if k < 3 else "real": True}) for k in range(6)
        )
        level, first, second = (terms.get(k * stride, sp.S.Zero) for k in range(3))
        return TwoWaves(level, first, second, theta, names)

    def _named(self, waves: TwoWaves) -> tuple[Abbreviation, ...]:
        roots = {x: _root(tidy(square, self.domain)) for x, square in waves.squares.items()}
        rates = {x: tidy(rate, self.domain) for x, rate in waves.rates.items()}
        return tuple(Abbreviation(*pair) for pair in (roots | rates).items())

    def _closed(self, waves: TwoWaves, orders: dict[sp.Symbol, int], first: Step) -> Result:
        """With as many of the named parts put in as makes it shorter."""
        conditions, where = self._positive(waves), self._named(waves)
        domain, plain = narrow(self.domain, *conditions), hide_matrices(self.line.sketch)[0]
        options = [plain.xreplace({mask: waves.mean_power(k) for mask, k in orders.items()})]
        for count in (2, 4) if waves.second == 0 else ():
            short = options[0]
            for name in reversed(where):
                if name in where[-count:] or name.expr.is_number:
                    short = short.xreplace(name.meanings)
            options += filter(lambda x: _is_regular(x, waves), [tidy(short, domain)])
        expr = min(
            options,
            key=lambda x: (
                length(x) + sum(length(y.expr) + 2 for y in where if y in needed(where, x))
            ),
        )
        kept = needed(where, expr, *conditions)
        roots = {x.symbol: x.expr for x in where if x not in kept}
        rule = "by Szegő's theorem, the log-determinant over the size tends to a constant plus"
        steps = (
            step(rule, label("L"), waves.mean_logarithm.xreplace(roots)),
            step("the traces are its derivatives", label("J"), expr),
        )
        return replace(on_line(self.line, expr, first, *steps), conditions=conditions, where=kept)

    def _positive(self, waves: TwoWaves) -> tuple[sp.Basic, ...]:
        """As limits on θ where they can be. A minimum between 0 and π needs the named roots."""
        (u, at_0), (v, at_pi), *inner = waves.squares.items()
        ends = {positive(x, self.domain): tidy(x, self.domain) for x in (at_0, at_pi)}
        kept = self._met(essential(ends, self.domain))
        within = narrow(self.domain, *kept)
        found = [c if c.lhs == waves.theta else self._unsigned(ends[c]) for c in kept]
        for _, square in inner:
            margin = square.xreplace({u: _root(at_0 * at_pi), v: sp.S.One})
            if (verdict := holds(sp.Gt(margin, 0, evaluate=False), within)) is not True:
                short = sp.Gt(tidy(square / 2, within), 0, evaluate=False)
                found.append(sp.false if verdict is False else short)
        return self._met(tuple(found))

    def _unsigned(self, margin: sp.Expr) -> sp.Basic:
        factors = (x for x in sp.Mul.make_args(margin) if sign_of(x, self.domain) != 1)
        return sp.Gt(sp.Mul(*factors), 0, evaluate=False)

    def _met(self, conditions: tuple[sp.Basic, ...]) -> tuple[sp.Basic, ...]:
        if sp.false in conditions:
            raise NoClosedFormError(
                f"There is no limit: as the size grows, no {self.line.theta} stays valid."
            )
        return conditions


def _is_regular(expr: sp.Expr, waves: TwoWaves) -> bool:
    """Cancelling roots may leave a divisor such as θ², at whose zero the value is lost."""
    divisors = (x.base for x in expr.atoms(sp.Pow) if x.exp.is_negative and x.exp.is_integer)
    factors = sp.factor(sp.Mul(*waves.squares.values()))
    return all(x.is_positive or not sp.denom(sp.cancel(factors / x)).free_symbols for x in divisors)


def _root(square: sp.Expr) -> sp.Expr:
    """One root, which SymPy would split over the factors."""
    return sp.sqrt(square, evaluate=not square.is_Mul)
