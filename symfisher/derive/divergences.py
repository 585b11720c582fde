"""Rényi's divergence between laws of scalars, from the mass of f^r g^(1 - r)."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import (
    BINDERS,
    is_undefined,
    substitute,
    with_own_bound_symbols,
)
from symfisher.algebra.scalar.conditions import essential, narrow, positive, where_real
from symfisher.algebra.scalar.equations import inverse_map
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import powers
from symfisher.algebra.scalar.parts import parts
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.declare import Law
from symfisher.derive.likelihood import is_open, log_density
from symfisher.derive.moments import no_mean
from symfisher.derive.pullback import carried
from symfisher.errors import NoClosedFormError
from symfisher.expect import Expectations, expectations, unevaluated
from symfisher.expect.ends import convergence
from symfisher.expect.terms import Extent
from symfisher.result import Result, step

AFFINITY, DIVERGENCE = sp.Symbol("M"), sp.Symbol("D")
Values = Mapping[sp.Basic, sp.Basic]

_SHORT, _LONGEST_EXPANDED = 12, 300


def is_below_one(order: sp.Expr, domain: Domain) -> bool:
    return bool(holds(sp.Lt(order, 1, evaluate=False), domain))


def raised(density: sp.Expr, power: sp.Expr, inside: Domain) -> sp.Expr:
    """Factor by factor, so that what two densities share cancels. Where it is 0 it stays 0."""
    if isinstance(density, sp.Piecewise):
        return sp.Piecewise(
            *((form and raised(form, power, inside), t) for form, t in density.args)
        )
    split, rest = [], []
    for factor in sp.Mul.make_args(density):
        base, exponent = factor.as_base_exp()
        if isinstance(factor, sp.Piecewise):
            split.append(raised(factor, power, inside))
        elif not exponent.is_integer or sign_of(base, inside) == 1:
            split.append(base ** (exponent * power))
        else:
            rest.append(factor)
    return sp.Mul(*split) * sp.Mul(*rest) ** power


def affinity(law: Law, mixed: sp.Expr, route: Callable[..., Expectations] = expectations) -> Result:
    """The mass of `mixed` over the support of the law."""
    kernel = sp.powsimp(mixed, combine="exp", deep=False)
    whole = replace(law, density=kernel, normalize=True, cdf=None)
    gathered = _by_statistics(kernel, law)
    if sp.false in (needs := _convergence(gathered, law)):
        raise no_mean(mixed / law.density)
    within = narrow(law.domain, *(c for c in needs if c.is_Relational))
    found = route([], replace(whole, density=gathered, domain=within))
    needs = essential((*needs, *found.conditions), law.domain)
    if sp.false in needs or is_undefined(found.mass):
        raise no_mean(mixed / law.density)
    inside = law.domain + law.support
    plain = unevaluated([], whole).mass
    if is_open(found.mass) and 3 * length(plain) < 2 * length(found.mass):
        found = Expectations((), plain, found.conditions)
    mass = with_own_bound_symbols(found.mass, inside.symbols)
    first = step("the densities, raised to the order and to 1 less it", sp.Symbol("h"), kernel)
    steps = (first, *found.steps, step("the mass of their product", AFFINITY, mass))
    return Result(mass, law.domain, needs, steps=steps)


def _convergence(kernel: sp.Expr, law: Law) -> tuple[sp.Basic, ...]:
    """The rules take a kernel to have finite mass, so the ends are looked at first."""
    x, *others = law.support.variables
    if not (others or x.integer or sp.Tuple(kernel, x.lower, x.upper).has(*SWITCHES)):
        for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(kernel)):
            line = as_linear(base, x.symbol) if power.is_number and power <= -1 else None
            gaps = (line[1] - x.lower, x.upper - line[1]) if line else [sp.S.Zero]
            if all(gap.has(sp.oo) or sign_of(gap, law.domain) == 1 for gap in gaps):
                return (sp.false,)  # a pole lies inside
        if (x.lower, x.upper) == (0, sp.oo) and kernel.has(sp.log(x.symbol) ** 2):
            t = sp.Dummy("t", real=True)
            kernel, x = (kernel * x.symbol).xreplace({x.symbol: sp.exp(t)}), Variable(t)
        with suppress(TooLargeError):
            return essential(convergence(kernel, Extent(x, law.domain)), law.domain)
    return ()


def _by_statistics(kernel: sp.Expr, law: Law) -> sp.Expr:
    """Two exponents in the same few functions of the observation are gathered into one."""
    observed, inside = law.support.symbols, law.domain + law.support

    def gathered(exponent: sp.Expr) -> sp.Expr:
        found = parts(exponent, observed)
        return sp.exp(sp.Add(*(tidy(factor, inside) * x for x, factor in found.items())))

    return kernel.replace(sp.exp, gathered)


def by_cases(expr: sp.Expr) -> sp.Expr:
    """One Piecewise, if there is any. SymPy would also draw one out of an integral."""
    masks = {total: sp.Dummy() for total in expr.atoms(*BINDERS)}
    return sp.piecewise_fold(expr.xreplace(masks)).xreplace({m: x for x, m in masks.items()})


def from_affinity(found: Result, order: sp.Expr) -> Result:
    """Where two supports do not meet, the mass is 0 and the divergence infinite."""
    mass, conditions = by_cases(found.expr), list(found.conditions)
    cases, passed = [], list[sp.Basic]()
    for form, test in mass.args if isinstance(mass, sp.Piecewise) else [(mass, sp.true)]:
        domain = narrow(found.valid_domain, *sp.And.make_args(sp.And(*passed, test)))
        if form == 0:
            conditions += sp.And.make_args(
                sp.simplify_logic(~sp.And(*passed, test), "cnf", deep=False)
            )
        else:
            cases.append((_of_mass(form, order, domain), test))
        passed.append(~test)
    if not cases:
        raise NoClosedFormError("The divergence is infinite, since the two supports do not meet.")
    expr = sp.Piecewise(*cases[:-1], (cases[-1][0], True))
    last = step("Rényi's divergence", DIVERGENCE, expr, via=sp.log(AFFINITY) / (order - 1))
    steps = (*found.steps, last)
    return replace(found, expr=expr, conditions=essential(conditions, found.domain), steps=steps)


def _of_mass(mass: sp.Expr, order: sp.Expr, domain: Domain) -> sp.Expr:
    plain = sp.log(mass) / (order - 1)
    if is_open(mass):
        return plain
    forms = (mass, sp.Mul(*(base**n for base, n in powers(mass, domain).items())))
    logs = (log_density(form, Law(form, Domain(), (), domain)) for form in forms)
    return min((_over_order(x, order, domain) for x in logs), key=length)


def _over_order(logarithm: sp.Expr, order: sp.Expr, domain: Domain) -> sp.Expr:
    """Logarithm by logarithm, or with the pole at the order 1 apart if that is shorter."""
    gammas = (x for x in logarithm.atoms(sp.log) if isinstance(x.args[0], sp.gamma))
    logarithm = logarithm.xreplace({x: sp.loggamma(*x.args[0].args) for x in gammas})
    names = {x: sp.Dummy(real=True) for x in sp.ordered(logarithm.atoms(sp.log, sp.loggamma))}
    back = {name: x for x, name in names.items()}
    found = parts(logarithm.xreplace(names), list(back))
    whole, apart = [], []
    for part, factor in ((x.xreplace(back), c.xreplace(back)) for x, c in found.items()):
        at_one = factor.xreplace({order: 1}) if order.is_Symbol and part != 1 else sp.S.Zero
        whole.append((factor / (order - 1), part))
        apart += [(at_one / (order - 1), part), ((factor - at_one) / (order - 1), part)]
    forms = [_merged(terms, domain) for terms in (apart, whole)]
    return min((form for form in forms if not is_undefined(form)), key=length)


def _merged(terms: Sequence[tuple[sp.Expr, sp.Expr]], domain: Domain) -> sp.Expr:
    """Parts whose factors differ only by a number are one term, and their logarithms one ratio."""
    groups: dict[sp.Expr, list[tuple[sp.Expr, sp.Expr]]] = defaultdict(list)
    for factor, part in terms:
        number, rest = tidy(factor, domain).as_coeff_Mul()
        key = next((x for x in groups if length(x) < _SHORT and is_zero(x + rest, domain)), rest)
        groups[key].append((number if key == rest else -number, part))
    total = sp.S.Zero
    for factor, group in groups.items():
        logs, others = sp.sift(group, lambda x: isinstance(x[1], sp.log) and x[0] != 0, binary=True)
        numbers = [number for number, _ in logs] or [sp.S.One]
        unit = sp.gcd(numbers) * (-1 if max(numbers) < 0 else 1)
        ratio = sp.Mul(*(part.args[0] ** (number / unit) for number, part in logs))
        total += factor * (unit * sp.log(ratio) + sp.Add(*(n * part for n, part in others)))
    return total


@dataclass(frozen=True)
class Tilt:
    """In an exponential family f^r g^(1 - r) is M times the law at the parameters `between`."""

    result: Result
    between: tuple[sp.Expr, ...]


def tilt(law: Law, ends: Sequence[Values], order: sp.Expr, domain: Domain) -> Tilt | None:
    """`ends` gives the law's symbols for f and for g. The base measure is not needed."""
    inside, observed = law.domain + law.support, law.support.symbols
    logarithm = log_density(law.density, law)
    is_moving = sp.Tuple(*law.support.conditions).has(*law.params)
    if is_moving or logarithm.has(sp.Piecewise) or length(logarithm) > _LONGEST_EXPANDED:
        return None
    canonical, cumulant = _linear_parts(logarithm, observed, law.params, inside)
    if not canonical or len(canonical) != len(law.params):
        return None
    images = [Variable(sp.Dummy("eta", real=True)) for _ in canonical]
    inverse = inverse_map(dict(zip(images, canonical, strict=True)), law.params, law.domain)
    if inverse is None:
        return None

    def mean_of(expr: sp.Expr) -> sp.Expr:
        return order * substitute(expr, ends[0]) + (1 - order) * substitute(expr, ends[1])

    mixed = {image.symbol: mean_of(x) for image, x in zip(images, canonical, strict=True)}
    between = {p: tidy(substitute(inverse[p], {**ends[0], **mixed}), domain) for p in law.params}
    limits = [c for c in law.domain.conditions if c.has(*law.params)]
    values = {**ends[0], **between}
    needs: tuple[sp.Basic, ...] = ()
    if not is_below_one(order, domain):  # the mean lies beyond the two, and may leave the family
        signs = ((sign_of(x, law.domain), mean_of(x)) for x in canonical)
        needs = tuple(positive(sign * x, domain) for sign, x in signs if sign)
        needs = essential((*needs, *where_real(sp.Tuple(*between.values()), domain)), domain)
        needs += () if sp.false in needs else carried(limits, values, narrow(domain, *needs))
    if sp.false in needs:
        return None
    excess = substitute(cumulant, values) - mean_of(cumulant)
    within = narrow(domain, *needs)
    expr = _over_order(sp.expand_log(excess), order, within)
    rule = "the parameter at the mean of the two canonical ones, weighted by the order"
    steps = (
        *(step(rule, sp.Symbol(f"{p}_mean"), x) for p, x in between.items()),
        step("the cumulant there, less its weighted mean, over the order less 1", DIVERGENCE, expr),
    )
    return Tilt(Result(expr, domain, needs, steps=steps), tuple(between.values()))


def _linear_parts(
    logarithm: sp.Expr, observed: Sequence[sp.Basic], params: Sequence[sp.Basic], inside: Domain
) -> tuple[list[sp.Expr], sp.Expr]:
    """The factor of each statistic and the cumulant, or no factors if it is not of that form."""
    factors: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(sp.expand(logarithm, power_exp=True, power_base=False)):
        factor, statistic = term.as_independent(*observed, as_Add=False)
        if statistic.has(*params):
            return [], sp.S.Zero
        factors[statistic] = factors.get(statistic, 0) + factor
    cumulant = -factors.pop(sp.S.One, sp.S.Zero)
    canonical: list[sp.Expr] = []
    for factor in (x for x in factors.values() if x.has(*params)):
        own = factor.as_independent(*params, as_Add=True)[1]
        if all(tidy(own / x, inside).has(*params) for x in canonical):
            canonical.append(own)
    return canonical, cumulant
