"""Integrals of products of statistics against a density, over one smooth stretch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, product

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import substitute, with_exponentials
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.parts import gather
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.expect.baselines import Baseline
from symfisher.expect.ends import (
    Conditions,
    convergence,
    convergence_at,
    convergence_of_total,
    implies,
)
from symfisher.expect.frames import REAL, Frame
from symfisher.expect.kernels import by_rule, is_odd
from symfisher.expect.moves import routes
from symfisher.expect.reductions import reduced_integral
from symfisher.expect.terms import HIGHEST_POWER, Extent, shape_of, split_constant, terms_of
from symfisher.expect.values import Factors, Subtotal
from symfisher.result import Step, step

NEW_DENSITY = "density of the new variable"
LONGEST_TERMS = 5000  # together; no rule closes what is longer, and looking takes seconds


def integrals(
    density: sp.Expr, products: Sequence[Factors], over: Extent, cdf: sp.Expr | None = None
) -> list[Subtotal]:
    """Each product is taken in the first frame that closes it, or else where least is left."""
    found = _by_baseline(density, products, over)
    rest = [factors for factors in products if factors not in found]
    found |= _by_frames(density, rest, over, cdf) if rest else {}
    return [found[factors] for factors in products]


def _by_baseline(
    density: sp.Expr, products: Sequence[Factors], over: Extent
) -> dict[Factors, Subtotal]:
    """Those products that close with the distribution function of a baseline as the variable."""
    if (baseline := Baseline.of(density, over)) is None:
        return {}
    forms = {factors: tuple(map(baseline.moved, factors)) for factors in products}
    forms = {old: new for old, new in forms.items() if not sp.Tuple(*new).has(over.symbol)}
    values = _by_frames(baseline.density, list(forms.values()), baseline.over)
    u = baseline.over.symbol
    then = step(NEW_DENSITY, sp.Symbol(f"f_{u.name}"), baseline.density, baseline.over.domain)
    first = step(
        "substitution of the baseline's distribution function", u, baseline.function, then=(then,)
    )
    return {
        old: replace(values[new], steps=(first, *values[new].steps))
        for old, new in forms.items()
        if not values[new].left
    }


def _by_frames(
    density: sp.Expr, products: Sequence[Factors], over: Extent, cdf: sp.Expr | None = None
) -> dict[Factors, Subtotal]:
    turns, over = _one_period(sp.Tuple(density, *(f for fs in products for f in fs)), over)
    best: dict[Factors, Subtotal] = {}
    tried: dict[Factors, list[Subtotal]] = defaultdict(list)
    plain = (
        (_rule(kernel), kernel, frame)
        for kernel, frame in routes(Frame.of(turns * density, over), cdf)
    )
    mirrored = (
        (f"{_rule(kernel)}, after the law is reflected evenly about its end", kernel, frame)
        for kernel, frame in _unfolded(density, products, over)
    )
    for rule, kernel, frame in chain(plain, mirrored):
        for factors in products:
            if factors not in best or not best[factors].is_settled:
                # What is left without a kernel reads best in the user's own functions.
                spelt = with_exponentials(sp.Tuple(*factors), over.symbol) if kernel else factors
                value = _in_frame(tuple(spelt), frame, density, over)
                value = replace(
                    value, steps=(*_substitution(rule, frame, factors, over), *value.steps)
                )
                tried[factors] += [value] if value.left else []
                if factors not in best or value.is_settled or value.burden < best[factors].burden:
                    best[factors] = value
        if all(value.is_settled for value in best.values()):
            break
    for factors, values in tried.items():
        if not (found := best[factors]).is_settled:
            values.sort(key=lambda value: value.burden)
            whole = sp.Mul(density, *factors)
            as_given = Subtotal(left=((over, turns * whole),), conditions=found.conditions)
            # Logarithms and divisors that a root has split come together again when tidied.
            attempts = chain(values, map(_tidied, values[:1]), [as_given])
            closed = filter(None, (_reduced(value, whole, over) for value in attempts))
            best[factors] = next((v for v in closed if found.left or v.is_settled), found)
    return best


def _tidied(value: Subtotal) -> Subtotal:
    [(over, left)] = gather(value.left).items()
    if not any(p.base == over.symbol and not p.exp.is_Integer for p in left.atoms(sp.Pow)):
        return value
    constant, varying = split_constant(left, over)
    return replace(value, left=((over, constant * tidy(varying, over.domain)),))


def _reduced(value: Subtotal, whole: sp.Expr, original: Extent) -> Subtotal | None:
    """The value without an integral, if the second attempt closes what is left."""
    [(over, left)] = gather(value.left).items()
    if (closed := reduced_integral(left, over)) is None:
        return None
    conditions = value.conditions
    if any(convergence_at(whole, side, original) is None for side in (1, -1)):
        conditions += convergence_of_total(sp.Add.make_args(left), [left], over)
    integral = sp.Integral(left, (over.symbol, *over.ends))
    last = step("by partial fractions and by parts", integral, closed, over.outer)
    found = Subtotal(value.closed + closed, (), conditions, (*value.steps, last))
    return None if sp.false in conditions else found


def products_of_terms(factors: Factors, over: Extent) -> dict[sp.Expr, sp.Expr]:
    """Return the product multiplied out, as the coefficient of each term."""
    found = defaultdict(list)
    sums = (
        p for p in sp.Tuple(*factors).atoms(sp.Pow) if p.base.is_Add and p.base.has(over.symbol)
    )
    if any(p.exp.is_Integer and p.exp > HIGHEST_POWER for p in sums):
        raise TooLargeError
    for choice in product(*(terms_of(factor, over).items() for factor in factors)):
        constant, term = split_constant(sp.Mul(*(term for term, _ in choice)), over)
        found[term].append(sp.Mul(constant, *(coefficient for _, coefficient in choice)))
    if sum(map(length, found)) > LONGEST_TERMS:
        raise TooLargeError
    return {term: sp.Add(*coefficients) for term, coefficients in found.items()}


def _unfolded(
    density: sp.Expr, products: Sequence[Factors], over: Extent
) -> Iterator[tuple[str | None, Frame]]:
    """Half of the integral over the whole line, if everything is even about the one finite end."""
    v, (lower, upper) = over.symbol, over.ends
    if lower.is_infinite or upper != sp.oo:
        return
    line = Extent(Variable(REAL), over.outer)
    exprs = [density, *(sp.Mul(*factors) for factors in products)]
    sides = [[substitute(e, {v: lower + side * REAL}) for side in (1, -1)] for e in exprs]
    if not any(
        p.base.has(v) and not p.exp.is_Integer for e in exprs for p in e.atoms(sp.Pow)
    ) and all(is_zero(right - left, line.domain) for right, left in sides):
        constant, weight = split_constant(sides[0][0] / 2, line)
        yield from routes(Frame(line, constant, weight, (lower + REAL,), v - lower))


def _one_period(exprs: sp.Tuple, over: Extent) -> tuple[sp.Expr, Extent]:
    """For periodic expressions over whole periods: their number, and one around the mode."""
    v, (lower, upper) = over.symbol, over.ends
    waves = [w for w in sp.ordered(exprs[0].atoms(sp.cos, sp.sin)) if w.has(v)]
    if not waves or not (line := as_linear(waves[0].args[0], v)) or (upper - lower).has(sp.oo):
        return sp.S.One, over
    for period in (sp.pi / line[0], 2 * sp.pi / line[0]):
        turns = normal(abs((upper - lower) / period), over.outer)
        moved = {
            w: w.func(sp.expand(w.args[0].xreplace({v: v + period})))
            for w in exprs.atoms(sp.cos, sp.sin)
        }
        bare = exprs.xreplace(dict.fromkeys(moved, sp.Dummy())).has(v)
        if (
            turns.is_Integer
            and not bare
            and all(is_zero(e.xreplace(moved) - e, over.domain) for e in exprs)
        ):
            half = (upper - lower) / (2 * turns)
            centre = line[1] + _phase(exprs[0], waves[0].args[0]) / line[0]
            return turns, Extent(Variable(v, centre - half, centre + half), over.outer)
    return sp.S.One, over


def _phase(density: sp.Expr, angle: sp.Expr) -> sp.Expr:
    """The angle about which a*cos(angle) + b*sin(angle) is even."""
    cosine, sine = sp.cos(angle), sp.sin(angle)
    if not (density.has(cosine) and density.has(sine)):
        return sp.S.Zero if density.has(cosine) else sp.pi / 2
    both = min(
        (n for n in sp.preorder_traversal(density) if n.has(cosine) and n.has(sine)), key=length
    )
    free = sp.Dummy(), sp.Dummy()
    a, b = (both.xreplace({cosine: free[0], sine: free[1]}).diff(wave) for wave in free)
    return sp.S.Zero if sp.Tuple(a, b).has(*free) else sp.atan2(b, a)


def _rule(kernel: str | None) -> str:
    return f"substitution to the {kernel} kernel" if kernel else "standardisation"


def _substitution(rule: str, frame: Frame, factors: Factors, over: Extent) -> list[Step]:
    """The new variable, with its density and the factors in it; nothing for a mere new name."""
    if frame.branches == (frame.symbol,):
        return []
    inside, ends = frame.over.domain, frame.over.variable.conditions
    density = len(frame.branches) * frame.constant * frame.weight
    then = [step(NEW_DENSITY, sp.Symbol(f"f_{frame.symbol.name}"), density, inside, case=ends)]
    for factor in dict.fromkeys(factors):
        forms = {_on_branch(factor, over.symbol, branch): branch for branch in frame.branches}
        for form, branch in forms.items():
            case = (sp.Eq(over.symbol, branch, evaluate=False),) * (len(forms) > 1)
            then.append(step("in the new variable", factor, form, inside, case=case))
    return [step(rule, frame.symbol, frame.definition, over.outer, then=tuple(then))]


@lru_cache(maxsize=4096)
def _on_branch(factor: sp.Expr, observation: sp.Symbol, branch: sp.Expr) -> sp.Expr:
    return substitute(factor, {observation: branch})


def _in_frame(factors: Factors, frame: Frame, density: sp.Expr, original: Extent) -> Subtotal:
    over = frame.over
    branches = [tuple(_on_branch(f, original.symbol, b) for f in factors) for b in frame.branches]
    total, terms = _term_by_term(branches, frame)
    left = sp.Add(*(integrand for _, integrand in total.left))
    if total.left and (is_odd(left, over) or (branches[1:] and is_zero(left, over.domain))):
        total = replace(total, left=())
    if total.left or (total.conditions and terms[1:]):
        wholes = [sp.Mul(frame.weight, *branch) for branch in branches]
        # A change of variable keeps convergence, and the first variable often shows it best.
        ends = [convergence_at(sp.Mul(density, *factors), side, original) for side in (1, -1)]
        if branches[1:] or None in ends:
            conditions = convergence_of_total(terms, wholes, over)
        else:
            conditions = tuple(condition for end in ends for condition in end or ())
        total = under_conditions(total, conditions, wholes, over)
    return total.times(frame.constant)


def _term_by_term(branches: list[Factors], frame: Frame) -> tuple[Subtotal, list[sp.Expr]]:
    """The total, and the integrands that it was made from."""
    over, parts, integrands = frame.over, [], []
    pairs = (pair for factors in branches for pair in products_of_terms(factors, over).items())
    for term, coefficient in gather(pairs).items():
        constant, integrand = split_constant(frame.weight * term, over)
        conditions = convergence(integrand, over)
        if coefficient == 0 and not conditions:
            continue
        value = replace(_integral(integrand, over), conditions=conditions)
        if (value.left or conditions) and is_zero(coefficient, over.outer):
            # Terms that cancel between the two branches must still be integrable.
            value = Subtotal(conditions=conditions if branches[1:] else ())
        if value != Subtotal():
            parts.append(value.times(constant * coefficient))
            integrands.append(integrand)
    return Subtotal.total(parts), integrands


def under_conditions(
    total: Subtotal, conditions: Conditions, wholes: Sequence[sp.Expr], over: Extent
) -> Subtotal:
    """Carry a total to where the `wholes` converge, though their terms may not.

    Closed forms carry on analytically, and on these ranges their finite parts add up as well.
    """
    if sp.false in conditions:
        return replace(total, conditions=conditions)
    if implies(conditions, total.conditions, over.outer):
        is_same = implies(total.conditions, conditions, over.outer)
        return total if is_same else replace(total, conditions=conditions)
    carries_on = sp.false not in total.conditions and not total.closed.has(sp.betainc)
    adds_up = over.ends in ((0, 1), (0, sp.oo)) and not over.variable.integer
    is_rest_finite = all(
        (needs := convergence_at(rest, side, over)) is not None
        and implies(conditions, needs, over.outer)
        for _, rest in total.left
        for side in over.open_sides
    )
    if (carries_on or adds_up) and is_rest_finite:
        return replace(total, conditions=conditions)
    return Subtotal(left=tuple((over, whole) for whole in wholes), conditions=conditions)


@lru_cache(maxsize=4096)
def _integral(integrand: sp.Expr, over: Extent) -> Subtotal:
    parts = shape_of(integrand, over)
    expected_roots = (0, 1) if over.ends == (0, 1) else (0,)
    terms = {integrand: sp.S.One}
    if parts.others or parts.apart_from(*expected_roots):
        has_pole = any(p.is_negative for p in parts.apart_from(*expected_roots).values())
        terms = dict(terms_of(integrand, over, lowest_powers=has_pole))
    values = {term: by_rule(term, over) for term in terms}
    if None in values.values() and len(terms) > 1:
        whole = by_rule(integrand, over)
        if whole is not None or any(convergence(term, over) for term in terms):
            terms, values = {integrand: sp.S.One}, {integrand: whole}
    closed = sp.Add(*(terms[t] * value for t, value in values.items() if value is not None))
    left = tuple((over, terms[term] * term) for term, value in values.items() if value is None)
    if left:
        return Subtotal(closed, left)
    integral = sp.Integral(integrand, (over.symbol, *over.ends))
    return Subtotal(closed, steps=(step("moment", integral, closed, over.outer),))
