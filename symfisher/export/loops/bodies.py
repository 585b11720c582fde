"""Forms of an integrand or a term that stay within the range of doubles, and keep their digits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product

import sympy as sp

from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.evaluate.integrate.breakpoints import breakpoints, is_zero
from symfisher.evaluate.integrate.logarithms import in_logarithms
from symfisher.result import Alias

_SCALED = {sp.besseli: ("besseli_scaled", 1), sp.besselk: ("besselk_scaled", -1)}
_SHARES = {sp.lowergamma: "lower_share", sp.uppergamma: "upper_share"}


def without_growth(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Takes the exponential out of Bessel functions of x, and the gamma out of incomplete ones."""
    growths: dict[sp.Expr, sp.Expr] = {}

    def scaled(call: sp.Expr) -> sp.Expr:
        if call.func in _SHARES:
            is_usual = call.func is sp.lowergamma or call.args[0].is_positive
            share = sp.Function(_SHARES[call.func], nonnegative=True)(*call.args)
            return sp.gamma(call.args[0]) * share if is_usual else call
        if call.func is sp.betainc and call.args[2] == 0:
            a, b, _, end = call.args
            share = sp.Function("beta_share", nonnegative=True)(a, b, end)
            whole = sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
            return whole * share if a.is_positive and b.is_positive else call
        if call.func in _SCALED and call.args[1].has(x) and call.args[1].is_nonnegative:
            name, sign = _SCALED[call.func]
            growth = growths.setdefault(sp.exp(sign * call.args[1]), sp.Dummy(positive=True))
            facts = {"nonnegative": True} if call.args[0].is_nonnegative else {}
            return growth * sp.Function(name, **facts)(*call.args)
        return call

    found = expr.replace(lambda part: part.func in (*_SCALED, *_SHARES, sp.betainc), scaled)
    if growths:
        found = sp.factor_terms(found).xreplace({d: growth for growth, d in growths.items()})
        found = found.replace(lambda part: part.is_Mul, _with_one_exponential)
    return found.replace(sp.factorial, lambda n: sp.gamma(n + 1))


def _with_one_exponential(term: sp.Expr) -> sp.Expr:
    calls, rest = sp.sift(term.args, lambda f: isinstance(f, sp.exp), binary=True)
    return sp.Mul(*rest, sp.exp(sp.Add(*(call.exp for call in calls))))


def in_range(expr: sp.Expr, x: sp.Symbol, is_positive: Callable[[sp.Expr], bool]) -> sp.Expr:
    """In logarithms. The largest exponential of a sum, as of a mixture, is taken out of it."""
    spare = sp.Dummy(real=True)
    shifts: dict[sp.Expr, sp.Symbol] = {}

    def shifted(total: sp.Add) -> sp.Expr:
        parts = []
        for term in total.args:
            merged = in_logarithms(term * sp.exp(spare), is_positive)
            rest, call = merged.as_independent(spare, as_Add=False)
            parts.append((rest, call.exp - spare))
        exponents = list(sp.ordered({exponent for _, exponent in parts}))
        if sum(e != 0 for e in exponents) < 2 or not sp.Tuple(*exponents).has(x):
            return total
        top = shifts.setdefault(reduce(sp.Function("maximum"), exponents), sp.Dummy(real=True))
        return sp.exp(top) * sp.Add(*(rest * sp.exp(e - top) for rest, e in parts))

    found = in_logarithms(expr.replace(lambda part: part.is_Add, shifted), is_positive)
    for largest, top in reversed(shifts.items()):
        found = found.xreplace({top: largest})
    return found


def marks(body: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """The breakpoints, apart from the harmless zeros of the body's own factors."""
    smooth, rest = sp.sift(
        sp.Mul.make_args(body),
        lambda f: f.as_base_exp()[0].is_Add and f.as_base_exp()[1] in (1, 2, 3, 4),
        binary=True,
    )
    terms = [term for f in smooth for term in f.as_base_exp()[0].args]
    found = breakpoints([sp.Mul(*rest), *terms, *_components(body, x)], x)
    return [p for p in found if not p.has(sp.I)]


def _components(body: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
    """What the body comes to where one component of a mixture outweighs the others."""

    def shape(term: sp.Expr) -> sp.Expr:
        return sp.Mul(*(f for f in sp.Mul.make_args(term) if f.has(x) and is_steep(f)))

    for own in sp.ordered({shape(t) for total in body.atoms(sp.Add) for t in total.args} - {1}):

        def alone(total: sp.Add, own: sp.Expr = own) -> sp.Expr:
            return own if own in map(shape, total.args) else total

        yield shape(body.replace(lambda part: part.is_Add, alone))


def is_steep(factor: sp.Expr) -> bool:
    """Whether it may overflow at moderate arguments."""
    base, power = factor.as_base_exp()
    is_gamma = isinstance(base, sp.gamma | sp.factorial | sp.beta | sp.binomial)
    return not factor.is_number and (is_gamma or not power.is_Rational)


def from_cut(
    body: sp.Expr, x: sp.Symbol, cuts: Sequence[sp.Expr], cut: sp.Symbol, offset: sp.Symbol
) -> tuple[sp.Expr, list[Alias]]:
    """With x as cut + offset. What vanishes at one of the `cuts` keeps its digits beside it."""
    distances: dict[sp.Expr, sp.Symbol] = {}

    def distance(place: sp.Expr) -> sp.Symbol:
        is_short = place.is_Symbol or (place.is_Integer and place > 0)
        name = f"{x.name}_minus_{place}" if is_short else "distance"
        return distances.setdefault(place, sp.Dummy(name, real=True))

    def moved(part: sp.Expr) -> sp.Expr:
        if isinstance(part, sp.log):
            beside_one = sp.Function("log1p")(distance(sp.S.One)), sp.Eq(cut, 1)
            return sp.Piecewise(beside_one, (part, True), evaluate=False)
        plain = (t for t in part.args if t.is_number or (t / x).is_number)
        linear = part if as_linear(part, x) else sp.Add(*plain)
        for place in cuts if as_linear(linear, x) else ():
            if place != 0 and is_zero(linear.xreplace({x: place})):
                return part - linear + linear.diff(x) * distance(place)
        return part

    found = body.replace(lambda p: p.has(x) and (p.is_Add or (1 in cuts and p == sp.log(x))), moved)
    named = [Alias(d, sp.Add(cut - p, offset, evaluate=False)) for p, d in distances.items()]
    return found, [Alias(x, cut + offset), *named]


def falls_as_a_power(term: sp.Expr, x: sp.Symbol) -> bool:
    """Whether a term in logarithms has no exponential, no factorial and no wave in it."""
    exponents = (part.exp for part in term.atoms(sp.exp, sp.Pow))
    is_slow = all(not e.replace(_is_logarithmic, lambda _: sp.Dummy()).has(x) for e in exponents)
    calls = (call for call in term.atoms(sp.Function) if call.has(x))
    return is_slow and all(_is_logarithmic(c) or c.func in (sp.exp, sp.polygamma) for c in calls)


def _is_logarithmic(call: sp.Basic) -> bool:
    return type(call).__name__ in ("log", "loggamma_step")


def with_gammas_paired(term: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """loggamma(x + a) - loggamma(x + b) as one function, which keeps its digits at any x."""

    def paired(total: sp.Expr) -> sp.Expr:
        calls = [c for c in sp.ordered(total.atoms(sp.loggamma)) if c.has(x)]
        for above, below in product(calls, calls):
            step = above.args[0] - below.args[0]
            if {above, -below} <= set(sp.Add.make_args(total)) and not step.has(x):
                total += sp.Function("loggamma_step")(below.args[0], step) - above + below
        return total

    return term.replace(sp.exp, lambda exponent: sp.exp(paired(exponent), evaluate=False))
