"""Other functions in which a formula may be shorter than in those that a derivation works with."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import combinations, combinations_with_replacement, permutations

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import BINDERS, is_undefined
from symfisher.algebra.scalar.field import Field, summands
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.present.shortening.parts import Parts, operations, planned

Spelling = Callable[[sp.Expr, Domain], Iterator[sp.Expr]]

# The sine, the cosine and the tangent, and the sign in cosine**2 + sign*sine**2 = 1.
_WAVES = ((sp.sin, sp.cos, sp.tan, 1), (sp.sinh, sp.cosh, sp.tanh, -1))
_HIGHEST_MULTIPLE, _MOST_PAIRED = 4, 8
_LONGEST, _LONGEST_IN_EXPONENTIALS = 200, 20  # of the formulas that are tried


def by_complement(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    yield expr.xreplace({call: 1 - sp.erfc(*call.args) for call in expr.atoms(sp.erf)})


def _by_beta(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    positive = (call for call in expr.atoms(sp.gamma) if sign_of(call.args[0], domain) == 1)
    calls = {normal(call.args[0], domain): call for call in sp.ordered(positive)}
    for a, b in combinations_with_replacement(calls.values(), 2):
        if total := calls.get(normal(a.args[0] + b.args[0], domain)):
            yield expr.xreplace({total: a * b / sp.beta(a.args[0], b.args[0])})


def _by_polygamma_pairs(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """By the formulas of reflection and of duplication."""
    calls, t = list(sp.ordered(expr.atoms(sp.polygamma))), sp.Dummy()
    reflected, doubled = {}, {}
    for first, second in permutations(calls[:_MOST_PAIRED], 2):
        (n, x), (order, y) = first.args, second.args
        if n != order or not n.is_Integer or sign_of(x, domain) != 1:
            continue
        if first not in reflected and normal(x + y, domain) == 1:
            wave = sp.diff(sp.pi * sp.cos(sp.pi * t) / sp.sin(sp.pi * t), t, n)
            reflected[second] = (-1) ** n * (first + wave.xreplace({t: x}))
        if normal(y - x, domain) == sp.S.Half:
            whole = 2 ** (n + 1) * sp.polygamma(n, 2 * x) - (2 * sp.log(2) if n == 0 else 0)
            doubled[second] = whole - first
    yield from (tidy(expr.xreplace(values), domain) for values in (reflected, doubled) if values)


def _by_pythagoras(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """The root of 1 - sin(x)**2 is a cosine, and likewise for the others."""
    values = {}
    for sine, cosine, _, sign in _WAVES:
        for x in (call.args[0] for call in expr.atoms(sine, cosine)):
            values[1 - sign * sine(x) ** 2] = cosine(x) ** 2
            values[sign * (1 - cosine(x) ** 2)] = sine(x) ** 2
    if (found := expr.xreplace(values)) != expr:
        yield tidy(found, domain)


def _by_entire_series(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """Euler's constant and a logarithm may only take the singularity out of Ei or E1."""
    if expr.has(sp.EulerGamma) and not expr.has(*BINDERS):
        values = {}
        for call in expr.atoms(sp.Ei, sp.expint):
            x, sign = call.args[-1], 1 if isinstance(call, sp.Ei) else -1
            if call.args[:-1] in ((), (1,)) and sign_of(x, domain) == 1:
                series = x * sp.hyper((1, 1), (2, 2), sign * x)
                values[call] = sign * (sp.EulerGamma + sp.log(x)) + series
        yield tidy(expr.xreplace(values), domain) if values else expr


def _by_parity(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """Polylogarithms at x and -x may leave only the even terms of their series, or the odd ones."""
    for first, second in combinations(sp.ordered(expr.atoms(sp.polylog)), 2):
        (s, x), half = first.args, sp.S.Half
        if second.args[0] == s and is_zero(x + second.args[1], domain):
            yield expr.xreplace({second: 2 ** (1 - s) * sp.polylog(s, x**2) - first})
            for head, n in ((0, 0), (2 * x, 1)):
                tail = 2 ** (1 - s) * x ** (2 * n + 1) * sp.lerchphi(x**2, s, n + half)
                yield expr.xreplace({second: first - head - tail})


def _by_incomplete_gammas(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    if expr.has(sp.uppergamma):
        yield expr.replace(sp.uppergamma, lambda a, x: x**a * sp.expint(1 - a, x))
    for call in sp.ordered(expr.atoms(sp.uppergamma, sp.lowergamma)):
        other = sp.lowergamma if isinstance(call, sp.uppergamma) else sp.uppergamma
        if expr.has(whole := sp.gamma(call.args[0])) and sign_of(call.args[0], domain) == 1:
            yield expr.xreplace({call: whole - other(*call.args)})


def _by_inverse_hyperbolics(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """The logarithm of a sum with a root may be one. The arctangent of exp(x) is one of sinh(x)."""
    for call in sp.ordered(expr.atoms(sp.log, sp.atan)):
        [y] = call.args
        if isinstance(call, sp.atan) and isinstance(y, sp.exp):
            yield tidy(expr.xreplace({call: sp.pi / 4 + sp.atan(sp.sinh(y.exp)) / 2}), domain)
        elif isinstance(call, sp.log) and any(p.exp == sp.S.Half for p in y.atoms(sp.Pow)):
            yield expr.xreplace({call: sp.asinh(tidy((y - 1 / y) / 2, domain))})
            if side := sign_of(call, domain):
                yield expr.xreplace({call: side * sp.acosh(tidy((y + 1 / y) / 2, domain))})


def _by_reciprocals(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """In exp(x) rather than exp(-x), or the other way."""
    powers = list(sp.ordered(expr.atoms(sp.exp), keys=length))
    if powers and not expr.has(*BINDERS) and length(expr) <= _LONGEST // 2:
        parts = Parts(domain)
        other = parts.held(1 / powers[0])
        times = {power: normal(-power.exp / powers[0].exp, domain) for power in powers}
        values = {power: other**n for power, n in times.items() if n.is_Integer}
        yield parts.unfolded(planned(expr.xreplace(values), parts.domain))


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
    yield expr.xreplace(values)


def _by_one_angle(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """In the sine and cosine of the least angle or of its double, or in its tangent."""
    for sine, cosine, tangent, sign in _WAVES:
        kinds = (sine, cosine, tangent, *[sp.exp] * (sign < 0))
        calls = list(sp.ordered(c for c in expr.atoms(*kinds) if c.free_symbols))
        is_own = expr.has(sine, cosine, tangent)
        is_alone = (
            set(calls) == expr.atoms(sp.Function) and length(expr) <= _LONGEST_IN_EXPONENTIALS
        )
        if not (calls and (is_own or is_alone)) or expr.has(*BINDERS) or length(expr) > _LONGEST:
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
                found = tidy(found, domain)
                if _poles(found, x, sign > 0, domain) <= _poles(expr, x, sign > 0, domain):
                    squares = list(_by_pythagoras(found, domain))
                    yield min([found, *squares, *_by_half_angles(found, domain)], key=operations)


def _poles(expr: sp.Expr, x: sp.Expr, is_circular: bool, domain: Domain) -> set[sp.Expr]:
    """The multiples of pi/4 for the angle x at which it has no value as it is written."""
    waves = expr.atoms(sp.exp, *(f for kinds in _WAVES for f in kinds[:3]))
    times = {call: n for call in waves if (n := normal(call.args[0] / x, domain)).is_Rational}
    angles = [k * sp.pi / 4 for k in (range(-4, 5) if is_circular else [0])]
    return {
        angle
        for angle in angles
        if not sign_of(x - angle, domain)
        and is_undefined(expr.xreplace({f: f.func(n * angle) for f, n in times.items()}))
    }


def _by_factored_integrands(expr: sp.Expr, domain: Domain) -> Iterator[sp.Expr]:
    """A product of scores shows once the exponentials are apart, and sqrt(2*pi) is in its own."""
    values = {}
    for total in (total for total in expr.atoms(sp.Integral) if len(total.limits) == 1):
        (x, *ends), inside = total.limits[0], total.function
        if (
            not inside.has(sp.exp)
            or inside.has(*BINDERS, sp.Piecewise)
            or length(inside) > _LONGEST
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
    _by_polygamma_pairs,
    _by_pythagoras,
    _by_entire_series,
    _by_parity,
    _by_incomplete_gammas,
    _by_inverse_hyperbolics,
    _by_reciprocals,
    _by_one_angle,
    _by_half_angles,
)
