"""Other functions in which a formula may be shorter than in those that a derivation works with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import BINDERS
from symfisher.algebra.scalar.field import Field, summands
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.present.shortening.parts import Parts

Spelling = Callable[[sp.Expr, Domain], Iterator[sp.Expr]]

# The sine, the cosine and the tangent, and the sign in cosine**2 + sign*sine**2 = 1.
_WAVES = ((sp.sin, sp.cos, sp.tan, 1), (sp.sinh, sp.cosh, sp.tanh, -1))
_HIGHEST_MULTIPLE = 4
_LONGEST = {True: 200, False: 25}  # formulas that are tried, with such a function and without


def by_complement(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    yield expr.xreplace({call: 1 - sp.erfc(*call.args) for call in expr.atoms(sp.erf)})


def _by_beta(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    calls = {normal(call.args[0], domain): call for call in sp.ordered(expr.atoms(sp.gamma))}
    for a, b in combinations_with_replacement(calls.values(), 2):
        if total := calls.get(normal(a.args[0] + b.args[0], domain)):
            yield expr.xreplace({total: a * b / sp.beta(a.args[0], b.args[0])})


def _by_half_angles(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """A sum of 1 and an exponential or a cosine, or of two exponentials, is a product."""
    values = {}
    for total in (total for total in expr.atoms(sp.Add) if len(total.args) == 2):
        (m, first), (n, second) = (term.as_coeff_Mul() for term in total.args)
        if abs(m) == abs(n) and all(x == 1 or isinstance(x, sp.exp) for x in (first, second)):
            a, b = (x.exp if x != 1 else 0 for x in (first, second))
            wave = (sp.cosh if m == n else sp.sinh)(tidy((a - b) / 2, domain))
            values[total] = 2 * m * sp.exp((a + b) / 2) * wave
        for sine, cosine, _, sign in _WAVES:
            if abs(m) == abs(n) and first == 1 and isinstance(second, cosine):
                half = second.args[0] / 2
                values[total] = 2 * m * (cosine(half) ** 2 if m == n else sign * sine(half) ** 2)
            if (
                m == -n
                and first == 1
                and second.is_Pow
                and isinstance(second.base, cosine)
                and second.exp == 2
            ):
                values[total] = m * sign * sine(*second.base.args) ** 2
    yield expr.xreplace(values)


def _by_one_angle(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """In the sine and cosine of the least angle or of its double, or in its tangent."""
    for sine, cosine, tangent, sign in _WAVES:
        is_wave = expr.has(sine, cosine, tangent)
        kinds = (sine, cosine, tangent, *[sp.exp] * (sign < 0))
        calls = list(sp.ordered(c for c in expr.atoms(*kinds) if c.free_symbols))
        if not calls or expr.has(*BINDERS) or length(expr) > _LONGEST[is_wave]:
            continue
        times = {call: normal(call.args[0] / calls[0].args[0], domain) for call in calls}
        times = {call: n for call, n in times.items() if n.is_Rational}
        least = min(times.values(), key=abs)
        x, t = tidy(calls[0].args[0] * least, domain), sp.Dummy()
        values = {}
        for call, n in times.items():
            if (n := n / least).is_Integer and abs(n) <= _HIGHEST_MULTIPLE:
                s, c = sp.expand_trig(sine(n * t)), sp.expand_trig(cosine(n * t))
                values[call] = {sine: s, cosine: c, tangent: s / c, sp.exp: c + s}[call.func]
        plain, c = expr.xreplace(values), sp.Dummy()
        # Each root is formal: only its square is used, and it is then named again.
        s, half, secant = sp.sqrt(sign * (1 - c**2)), sp.sqrt(2 * c + 2), sp.sqrt(1 + sign * c**2)
        for new, names in (
            ((s, c), {s: sine(x), c: cosine(x)}),
            ((s / half, half / 2), {s: sine(2 * x), c: cosine(2 * x), half: 2 * cosine(x)}),
            ((c / secant, 1 / secant), {c: tangent(x), secant: 1 / cosine(x)}),
        ):
            field = Field(whole := plain.xreplace({sine(t): new[0], cosine(t): new[1]}))
            fraction = field.rationalised(field(whole))
            field.generators[:] = [names.get(g, g) for g in field.generators]
            if not (found := field.factored(fraction)).has(c):
                yield from _by_half_angles(tidy(found, domain), domain)
                yield tidy(found, domain)


def _by_factored_integrands(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """A product of scores shows once the exponentials are apart, and sqrt(2*pi) is in its own."""
    values = {}
    for total in (total for total in expr.atoms(sp.Integral) if len(total.limits) == 1):
        (x, *ends), inside = total.limits[0], total.function
        if (
            not inside.has(sp.exp)
            or inside.has(*BINDERS, sp.Piecewise)
            or length(inside) > _LONGEST[True]
        ):
            continue
        parts = Parts(domain.extended(Variable(x, *ends)))
        scales = {
            -(a**2): a.diff(x) / sp.sqrt(sp.pi)
            for f in inside.atoms(sp.erf, sp.erfc)
            for a in f.args
            if a.has(x)
        }
        held = {}
        for exponent, scale in scales.items():
            n, term = exponent.as_coeff_Mul()
            held[term] = n, parts.held(scale * sp.exp(exponent)) / scale
        apart = {}
        for power in inside.atoms(sp.exp):
            terms = summands(power.exp)
            for term, n in terms.items():
                held[term] = held.get(term) or (sp.Rational(1, n.q), parts.held(sp.exp(term / n.q)))
            apart[power] = sp.Mul(*(held[t][1] ** (n / held[t][0]) for t, n in terms.items()))
        calls = {f: f for f in inside.atoms(sp.Function) if f.func is not sp.exp}
        found = parts.unfolded(tidy(inside.xreplace(calls | apart), parts.domain))
        factor, rest = sp.powsimp(found, combine="exp", deep=True).as_independent(x, as_Add=False)
        values[total] = min(total, factor * sp.Integral(rest, *total.limits), key=length)
    yield expr.xreplace(values)


SPELLINGS: tuple[Spelling, ...] = (
    by_complement,
    _by_factored_integrands,
    _by_beta,
    _by_one_angle,
    _by_half_angles,
)
