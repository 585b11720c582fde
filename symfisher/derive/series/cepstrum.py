"""The logarithm of a spectrum, split into a constant, stable filters and cosines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from math import gcd

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.scalar.calculus import derivative, jacobian
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.field import Field, Fraction, Polynomial, TooLargeError, by_power
from symfisher.algebra.scalar.field import irreducibles as irreducible_factors
from symfisher.algebra.scalar.linear import solve_linear
from symfisher.algebra.scalar.probe import probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare.spectra import Spectrum
from symfisher.derive.series.filters import Filter
from symfisher.derive.series.naming import Names
from symfisher.errors import DeclarationError
from symfisher.result import Alias

_LAG, _UNIT = sp.Dummy("u"), sp.Dummy("i")


class Cepstrum:
    """log f = level + Σ power·log|filter(z)|² + Σ 2·cosine·cos(kw) + rest, where z = exp(-iw).

    It holds under the `conditions`. A filter that takes roots to find has its coefficients named
    in `aliases`. Factors in other symbols than the `moving` ones are left in the rest.
    """

    def __init__(self, spectrum: Spectrum, moving: tuple[sp.Basic, ...]) -> None:
        self._spectrum, self._moving, self.domain = spectrum, moving, spectrum.domain
        self._w = spectrum.frequency.symbol
        self.level = self.rest = sp.S.Zero
        self.powers: dict[Filter, sp.Expr] = defaultdict(int)
        self.cosines: dict[int, sp.Expr] = defaultdict(int)
        self._names = Names(spectrum.domain + Domain((spectrum.frequency,)))
        self._needs: list[sp.Basic] = []
        self._slopes: dict[tuple[sp.Basic, sp.Basic], sp.Expr] = {}
        self._known: dict[tuple[object, ...], tuple[sp.Expr, Filter] | None] = {}
        self._add(spectrum.real, sp.S.One)
        self.powers = {a: power for a, power in self.powers.items() if power != 0}
        self._require_finite_variance()
        self.conditions, self.aliases = essential(self._needs, spectrum.domain), self._names.aliases

    @property
    def roots(self) -> set[sp.Basic]:
        """The aliases that stand for the coefficients of filters."""
        return {symbol for symbol, _ in self._slopes}

    def slope(self, expr: sp.Expr, param: sp.Basic) -> sp.Expr:
        """The derivative, through the aliases too."""
        named = expr.free_symbols & self.roots
        through = (expr.diff(symbol) * self._slopes[symbol, param] for symbol in named)
        return derivative(expr, param) + sp.Add(*through)

    def _add(self, factor: sp.Expr, power: sp.Expr) -> None:
        """Add power·log|factor|."""
        w, (base, exponent) = self._w, factor.as_base_exp()
        if factor.is_Mul or isinstance(factor, sp.Abs):
            for part in factor.args:
                self._add(part, power)
        elif exponent.has(w) and not base.has(w):
            for term in sp.Add.make_args(exponent):
                self._add_cosines(term, power * sp.log(base))
        elif exponent != 1 and not exponent.has(w):
            self._add(base, power * exponent)
        elif not factor.has(w):
            self.level += power * self._log_size(factor)
        elif not self._add_rational(factor, power):
            self.rest += power * sp.log(factor)

    def _log_size(self, value: sp.Expr) -> sp.Expr:
        sign = sign_of(value, self.domain)
        return sp.log(sign * value) if sign else sp.log(value**2) / 2

    def _add_cosines(self, term: sp.Expr, weight: sp.Expr) -> None:
        if not term.has(self._w):
            self.level += weight * term
            return
        if found := _on_circle(term.xreplace({sp.Abs(self._w): self._w}), self._w):
            field, fraction, step = found
            top, bottom = (_listed(side, field) for side in (fraction.top, fraction.bottom))
            terms = {step * (k - len(bottom) + 1): c for k, c in enumerate(top) if c != 0}
            is_even = not sp.Tuple(*top, *bottom).has(_UNIT)
            if is_even and not any(bottom[:-1]) and all(lag.is_Integer for lag in terms):
                self.level += weight * terms.get(sp.S.Zero, 0) / bottom[-1]
                for lag in (lag for lag in terms if lag > 0):
                    self.cosines[int(lag)] += weight * terms[lag] / bottom[-1]
                return
        self.rest += weight * term

    def _add_rational(self, factor: sp.Expr, power: sp.Expr) -> bool:
        with suppress(TooLargeError):
            for even, share in self._even_forms(factor):
                if (found := _on_circle(even, self._w)) and (pieces := _pieces(*found)):
                    sign = sign_of(factor, self.domain.extended(self._spectrum.frequency))
                    for terms, step, times in pieces:
                        has_one_sign = bool(sign and times % 2)
                        self._add_polynomial(terms, step, power * share * times, has_one_sign)
                    return True
        return False

    def _even_forms(self, factor: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Functions that may be rational in cos(w), and their powers that stand for the factor."""
        w = self._w
        plain = factor.xreplace({sp.Abs(w): w})
        yield plain, sp.S.One
        yield plain**2, sp.S.Half
        if self._spectrum.is_two_sided and plain == factor:  # the odd parts of all factors cancel
            yield factor * factor.xreplace({w: -w}), sp.S.Half

    def _add_polynomial(
        self, terms: tuple[sp.Expr, ...], step: int, power: sp.Expr, has_one_sign: bool
    ) -> None:
        """Add power·log|p|, for an irreducible p in z^step. Its reverse has the same size."""
        if len(terms) == 1:
            self.level += power * self._log_size(terms[0])
            return
        ways = {tuple(sign * c for c in way) for way in (terms, terms[::-1]) for sign in (1, -1)}
        terms = min(ways, key=self._plainness)
        if len(terms) == 2 and terms[1] in (terms[0], -terms[0]):
            found: tuple[sp.Expr, Filter] | None = terms[0], Filter((terms[1] / terms[0],), step)
        elif (used := sp.Tuple(*terms, power).free_symbols) and used.isdisjoint(self._moving):
            found = None
        elif (terms, step) in self._known:
            found = self._known[terms, step]
        else:
            by_roots = partial(self._by_roots, has_one_sign=has_one_sign)
            find = by_roots if terms == terms[::-1] else self._stable
            found = self._known[terms, step] = None
            with suppress(TooLargeError):
                found = self._known[terms, step] = find(terms, step)
        if found is None:
            waves = (
                c * d * sp.cos((j - k) * step * self._w)
                for j, c in enumerate(terms)
                for k, d in enumerate(terms)
            )
            self.rest += power * sp.log(sp.Add(*waves)) / 2
            return
        size, stable = found
        self.level += power * self._log_size(size)
        self.powers[stable] += power * len(terms[1:]) / len(stable.coefficients) / 2

    def _plainness(self, terms: tuple[sp.Expr, ...]) -> tuple[object, ...]:
        """People write the constant term first, and as a number or the first parameter."""
        first, params = terms[0], self._spectrum.params
        place = max((k for k, param in enumerate(params) if first.has(param)), default=-1)
        key = sp.default_sort_key(sp.Tuple(*terms))
        return not first.is_number, place, first.could_extract_minus_sign(), length(first), key

    def _stable(self, terms: tuple[sp.Expr, ...], step: int) -> tuple[sp.Expr, Filter] | None:
        """Of a polynomial and its reverse, the one that is stable throughout, or else somewhere."""
        found = []
        for first, *others in (terms, terms[::-1]):
            stable = Filter(tuple(tidy(c / first, self.domain) for c in others), step)
            if (needs := self._conditions(stable.margins(self._names))) is not None:
                found.append((needs, first, stable))
                if not needs or (first.is_number and len(others) > 1):
                    break
        if not found:
            return None
        needs, first, stable = min(found, key=lambda one: bool(one[0]))
        self._assume(needs)
        return first, stable

    def _by_roots(
        self, terms: tuple[sp.Expr, ...], step: int, has_one_sign: bool
    ) -> tuple[sp.Expr, Filter] | None:
        """Write a polynomial of degree 1 or 2 in cos(w) as size·|filter|² (Fejér and Riesz)."""
        order, domain = len(terms) // 2, self.domain
        middle = terms[order]
        is_negative = any(value_at(middle, point) < 0 for point in probes(domain)[:1])
        sign = sign_of(middle, domain) or (-1 if is_negative else 1)
        if order > 2:
            return None
        c0, c1, c2 = (*(sign * c for c in terms[order:]), sp.S.Zero)[:3]
        at_ends = [tidy(c0 + 2 * side * c1 + 2 * c2, domain) for side in (1, -1)]
        mean = sp.sqrt(at_ends[0]) / 2 + sp.sqrt(at_ends[1]) / 2  # of the filter, at 1 and -1
        margins = [c0] if has_one_sign else [*at_ends, *[mean**2 - 4 * c2] * (order - 1)]
        if (needs := self._conditions(margins)) is None:
            return None
        self._assume(needs)
        if order == 1:
            size = self._named("kappa_", (c0 + sp.sqrt(at_ends[0] * at_ends[1])) / 2)
            weights = [self._named("theta_", c1 / size)]
        else:
            mean = self._named("m_", mean)
            size = self._named("kappa_", (mean + sp.sqrt(mean**2 - 4 * c2)) ** 2 / 4)
            weights = [self._named("theta_", x) for x in (c1 / (size + c2), c2 / size)]
        symbols = [size, *weights]
        whole = [1, *weights]
        lagged = [
            size * sum(a * b for a, b in zip(whole, whole[k:], strict=False))
            for k in range(order + 1)
        ]
        moves = jacobian([c0, c1, c2][: order + 1], self._spectrum.params)
        slopes = solve_linear(jacobian(lagged, symbols), moves, domain)
        assert slopes is not None
        for i, symbol in enumerate(symbols):
            for j, param in enumerate(self._spectrum.params):
                self._slopes[symbol, param] = slopes[i, j]
        return size, Filter(tuple(weights), step)

    def _named(self, stem: str, meaning: sp.Expr) -> sp.Symbol:
        symbol = self._names.fresh(stem, stem == "kappa_")
        self._names.aliases.append(Alias(symbol, meaning))
        return symbol

    def _conditions(self, margins: list[sp.Expr]) -> tuple[sp.Basic, ...] | None:
        """What the margins need in order to be positive, or None if they never all are."""
        found = essential((positive(margin, self.domain) for margin in margins), self.domain)
        return None if sp.false in found else found

    def _assume(self, needs: tuple[sp.Basic, ...]) -> None:
        self._needs += needs
        self.domain = narrow(self.domain, *needs)

    def _require_finite_variance(self) -> None:
        """A pole on the circle has to be weak. One in the rest might cancel it."""
        powers: dict[sp.Rational, sp.Expr] = defaultdict(int)
        for unit in (a for a in self.powers if a.has_unit_roots):
            for k in range(int(unit.coefficients[0] == 1), unit.step + 1, 2):
                powers[sp.Rational(k, unit.step)] += self.powers[unit]
        for turn, power in powers.items():
            at_pole = self.rest.xreplace({self._w: turn * sp.pi})
            if at_pole.has(sp.zoo, sp.oo, -sp.oo, sp.nan):
                continue
            if (needs := self._conditions([2 * power + 1])) is None:
                raise DeclarationError(
                    f"The spectrum has a pole at {self._w} = {turn * sp.pi} that makes the "
                    "variance infinite, so the series is not stationary. Declare the spectrum of "
                    "its differences."
                )
            self._assume(needs)


def _on_circle(expr: sp.Expr, w: sp.Symbol) -> tuple[Field, Fraction, sp.Rational] | None:
    """The expression as a rational function of exp(i·step·w), and that step."""
    waves = {
        f: f.args[0].expand().as_independent(w, as_Add=True) for f in expr.atoms(sp.cos, sp.sin)
    }
    waves = {f: (phase, angle / w) for f, (phase, angle) in waves.items() if angle != 0}
    if not waves or not all(rate.is_Rational for _, rate in waves.values()):
        return None
    step, forms = abs(sp.gcd([rate for _, rate in waves.values()])), {}
    for wave, (phase, rate) in waves.items():
        phase -= sp.pi / 2 if isinstance(wave, sp.sin) else 0
        ahead, behind = _LAG ** (rate / step), _LAG ** (-rate / step)
        forms[wave] = (
            (ahead + behind) * sp.cos(phase) + (ahead - behind) * _UNIT * sp.sin(phase)
        ) / 2
    expr = expr.xreplace(forms)
    phases = [phase for phase, _ in waves.values()]
    squares = {_UNIT: sp.S.NegativeOne}
    squares |= {s: 1 - sp.cos(*s.args) ** 2 for p in phases for s in sp.sin(p).atoms(sp.sin)}
    field = Field(expr, _LAG, *squares, *squares.values())
    if [field.generators[k] for k in field.places(_LAG, w)] != [_LAG]:
        return None
    fraction = field(expr)
    for root, square in squares.items():
        place = field.generators.index(root)
        top, bottom = (
            field.lowered(p, place, 2, field(square)) for p in (fraction.top, fraction.bottom)
        )
        fraction = top / bottom
    return field, field.in_roots(fraction), step


def _listed(polynomial: Polynomial, field: Field) -> tuple[sp.Expr, ...]:
    terms = by_power(polynomial, field.generators.index(_LAG))
    return tuple(sp.S.Zero if c.is_zero() else field.factored(field.whole(c)) for c in terms)


def _pieces(
    field: Field, fraction: Fraction, step: sp.Rational
) -> list[tuple[tuple[sp.Expr, ...], int, int]] | None:
    """The irreducible factors in z, each by its coefficients, its step and its power."""
    place, found = field.generators.index(_LAG), []
    for side, sign in ((fraction.top, 1), (fraction.bottom, -1)):
        if side.is_zero():
            return None
        # Factoring in z itself would split 1 - z^12 into six.
        lags = [int(monomial[place]) for monomial in side.monoms()]
        low, stride = min(lags), gcd(*(lag - min(lags) for lag in lags)) or 1
        terms = {
            (*m[:place], (m[place] - low) // stride, *m[place + 1 :]): c for m, c in side.terms()
        }
        constant, factors = irreducible_factors(field.context.from_dict(terms))
        found.append(((sp.Integer(constant),), 1, sign))
        for factor, times in factors:
            listed = _listed(factor, field)
            gap = gcd(*(k for k, c in enumerate(listed) if c != 0))
            if sp.Tuple(*listed).has(_UNIT) or not (lag := step * stride * gap).is_Integer:
                return None
            found.append((listed[:: gap or 1], int(lag), sign * times))
    return found
