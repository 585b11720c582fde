"""Expectations under a density: by cases, one observed variable at a time, piece by piece."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, permutations

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import numbered_names
from symfisher.algebra.scalar.calculus import (
    BINDERS,
    derivative,
    is_undefined,
    log_of,
    substitute,
    unroll,
)
from symfisher.algebra.scalar.conditions import essential
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.long_numbers import NEVER
from symfisher.algebra.scalar.parts import gather
from symfisher.algebra.scalar.signs import holds
from symfisher.algebra.scalar.switches import JUMPS, SWITCHES, gaps_of, on_side, switches
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.declare import Law
from symfisher.expect.cases import Case, NoRuleError, by_cases, decided_sign
from symfisher.expect.ends import convergence
from symfisher.expect.frames import POSITIVE, REAL
from symfisher.expect.integrals import NEW_DENSITY, integrals
from symfisher.expect.joint import changes
from symfisher.expect.limits import value_at_end
from symfisher.expect.pieces import pieces, with_plain_limits
from symfisher.expect.sums import sums
from symfisher.expect.terms import Extent, split_constant
from symfisher.expect.values import Factors, Subtotal
from symfisher.result import Step, step

LONGEST_DENSITY, LONGEST_INNER = 600, 8000
MOST_ORDERS = 6


@dataclass(frozen=True)
class Expectations:
    """The mean of each product, and the mass of the density as it was declared.

    The conditions are (false,) when one of the means is never finite. `work` holds the steps
    behind each mean, and `shared_work` those behind all of them.
    """

    values: tuple[sp.Expr, ...]
    mass: sp.Expr
    conditions: tuple[sp.Basic, ...] = ()
    work: tuple[tuple[Step, ...], ...] = ()
    shared_work: tuple[Step, ...] = ()

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.steps_for(range(len(self.work)))

    def steps_for(self, places: Iterable[int]) -> tuple[Step, ...]:
        return (*(s for place in places if self.work for s in self.work[place]), *self.shared_work)


def expectations(products: Sequence[Factors], law: Law, of_scores: bool = False) -> Expectations:
    """Products are given by their factors, so that each factor is transformed only once."""
    if law.point_masses:
        return _with_point_masses(expectations, products, law)
    law = replace(law, density=unroll(law.density))
    products = [tuple(map(unroll, factors)) for factors in products]
    parts = sp.Tuple(law.density, *(factor for factors in products for factor in factors))
    # A change of variable that a bound symbol suggests would carry it out of its sum.
    moving = (t if isinstance(t, sp.Integral) else t.function for t in parts.atoms(*BINDERS))
    is_bound = any(part.has_free(*law.support.symbols) for part in moving)
    is_hopeless = is_bound or length(law.density) > LONGEST_DENSITY
    own = parts.atoms(*JUMPS) - law.density.atoms(*JUMPS)
    has_atoms = law.recorded is not None and any(jump.has(sp.Min, sp.Max) for jump in own)
    for change in () if is_hopeless else changes(products, law, of_scores):
        found = expectations(change.products, change.law)
        if not sp.Tuple(*found.values, found.mass).has(sp.Integral):
            *work, shared = ((*change.steps, *own) for own in (*found.work, found.shared_work))
            conditions = essential((*found.conditions, *change.conditions), law.domain)
            return Expectations(found.values, found.mass, conditions, tuple(work), shared)
    orders = () if is_hopeless else _orders(law.support.variables)
    for variables in islice(orders, MOST_ORDERS):
        with suppress(NoRuleError, TooLargeError):
            cases = by_cases(partial(_in_case, products, law, variables), law.domain)
            return _or_whole_sums(merged(cases, law.domain, has_atoms), products, law)
    found = unevaluated(products, law)
    return found if is_hopeless else replace(found, conditions=_conditions_of_whole(products, law))


def _conditions_of_whole(products: Sequence[Factors], law: Law) -> tuple[sp.Basic, ...]:
    """Those that the ends of one observed variable show."""
    variable, *others = law.support.variables
    over = Extent(variable, law.domain)
    if others or sp.Tuple(*over.ends).has(*SWITCHES):
        return ()
    wholes = [sp.Mul(law.density, *factors) for factors in ((), *products) if 0 not in factors]
    with suppress(TooLargeError):
        return essential((c for whole in wholes for c in convergence(whole, over)), law.domain)
    return ()


def _with_point_masses(
    route: Callable[..., Expectations], products: Sequence[Factors], law: Law
) -> Expectations:
    """A sign may decide whether a cure fraction exists, and what a statistic is there."""
    with suppress(NoRuleError):
        cases = by_cases(
            lambda case: _mixed(route, products, replace(law, domain=case)), law.domain
        )
        return merged(cases, law.domain, has_atoms=False)
    return Expectations((sp.nan,) * len(products), sp.nan, (sp.false,))


def _mixed(
    route: Callable[..., Expectations], products: Sequence[Factors], law: Law
) -> Expectations:
    """The means under the continuous part, mixed with the values at the points."""
    masses = {test: _at_point(law.density, test, law) for test in law.point_masses}
    masses = {test: mass for test, mass in masses.items() if mass != 0}
    atoms = [
        sum(m * _at_point(sp.Mul(*factors), test, law) for test, m in masses.items())
        for factors in products
    ]
    share = sp.S.One if law.normalize else tidy(1 - sp.Add(*masses.values()), law.domain)
    beside = [tuple(law.on_point_mass(None, factor) for factor in factors) for factors in products]
    density = law.on_point_mass(None, law.density)
    # The rules divide by the mass that they find, unless an integral is left.
    found = route(beside, replace(law, density=density / share, cdf=None))
    share = found.mass if law.normalize else share
    mass = share + sp.Add(*masses.values()) if law.normalize else sp.S.One
    values = [_scaled(value, share, atom) for value, atom in zip(found.values, atoms, strict=True)]
    conditions = (sp.false,) if any(map(is_undefined, values)) else found.conditions
    places = sp.Tuple(*law.point_masses.values())
    last = step("the point masses are added to the continuous part", sp.Symbol("points"), places)
    values = [value / mass for value in values]
    return Expectations(tuple(values), mass, conditions, found.work, (*found.shared_work, last))


def _scaled(value: sp.Expr, factor: sp.Expr, shift: sp.Expr) -> sp.Expr:
    """In each case by itself, where the factor may cancel."""
    cases = value.args if isinstance(value, sp.Piecewise) else [(value, sp.true)]
    return sp.Piecewise(*((factor * form + shift, test) for form, test in cases))


def _at_point(expr: sp.Expr, test: sp.Basic, law: Law) -> sp.Expr:
    [x], place, form = law.support.variables, law.point_masses[test], law.on_point_mass(test, expr)
    if place != NEVER:
        return substitute(form, {x.symbol: place})
    while found := [s for s in switches(form, *law.domain.symbols) if not s.has(x.symbol)]:
        sign = decided_sign(gaps_of(found[0])[0], law.domain)
        form = form.xreplace({found[0]: on_side(found[0], sign)})
    return value_at_end(form, -1, Extent(x, law.domain))


def unevaluated(products: Sequence[Factors], law: Law) -> Expectations:
    if law.point_masses:
        return _with_point_masses(unevaluated, products, law)

    def total(expr: sp.Expr) -> sp.Expr:
        for variable in reversed(law.support.variables):
            expr = _operator(variable)(expr, (variable.symbol, variable.lower, variable.upper))
        return expr

    mass = total(law.density) if law.normalize else sp.S.One
    means = (
        total(sp.Mul(law.density, *fs)) / mass if 0 not in fs else sp.S.Zero for fs in products
    )
    return Expectations(tuple(means), mass)


def _or_whole_sums(found: Expectations, products: Sequence[Factors], law: Law) -> Expectations:
    """A series that was cut into pieces and still stays open may read better in one."""
    in_pieces = any(len(value.atoms(sp.Sum)) > 1 for value in found.values)
    if law.normalize or law.density.has(sp.Piecewise) or not in_pieces:
        return found
    neat = [
        tuple(tidy(factor, law.domain + law.support) for factor in factors) for factors in products
    ]
    pairs = zip(found.values, unevaluated(neat, law).values, strict=True)
    return replace(
        found,
        values=tuple(min(pair, key=length) if pair[0].has(sp.Sum) else pair[0] for pair in pairs),
    )


def _operator(variable: Variable) -> type:
    return sp.Sum if variable.integer else sp.Integral


def _orders(variables: tuple[Variable, ...]) -> Iterator[tuple[Variable, ...]]:
    """The orders in which no limit mentions a later variable, outermost first."""
    for order in permutations(variables):
        if not any(
            sp.Tuple(v.lower, v.upper).has(later.symbol)
            for place, v in enumerate(order)
            for later in order[place + 1 :]
        ):
            yield order


def _in_case(
    products: Sequence[Factors], law: Law, variables: tuple[Variable, ...], domain: Domain
) -> Expectations:
    density, conditions = law.density, []
    work: list[tuple[Step, ...]] = [()] * len(products)
    shared: list[Step] = []
    variables = tuple(
        with_plain_limits(v, domain.extended(*variables[:i])) for i, v in enumerate(variables)
    )
    for depth in reversed(range(len(variables))):
        over = Extent(variables[depth], domain.extended(*variables[:depth]))
        mass, *values = _over_pieces(density, [(), *products], over, law.cdf)
        conditions += [c for value in (mass, *values) for c in value.conditions]
        work = [earlier + value.steps for earlier, value in zip(work, values, strict=True)]
        shared += mass.steps if depth or law.normalize else ()
        if sp.false in conditions:
            return Expectations((sp.nan,) * len(products), sp.nan, (sp.false,))
        if depth:
            if any(v.left or length(v.closed) > LONGEST_INNER for v in (mass, *values)):
                raise NoRuleError
            density = tidy(mass.closed, over.outer)
            shared.append(_marginal_step(density, variables[:depth]))
            products = [(tidy(value.closed / mass.closed, over.outer),) for value in values]
            if any(length(mean) > LONGEST_DENSITY for (mean,) in products):
                raise NoRuleError
    if sp.Tuple(*conditions).has(*law.support.symbols):
        raise NoRuleError
    names = _free_names(law)
    total = mass.closed + _left_over(mass, names)
    # Dividing by the mass, rather than trusting the declared constant, spares proving it to be 1.
    is_plain = not mass.left and not mass.closed.has(sp.betainc)  # whose pieces would stay apart
    closed_share = total if law.normalize or is_plain else sp.S.One
    left_share = total if law.normalize else sp.S.One
    means = (
        value.closed / closed_share + _left_over(value, names) / left_share for value in values
    )
    found = Expectations(
        tuple(means), total, essential(conditions, domain), tuple(work), tuple(shared)
    )
    return _with_steps(found, lambda s: s.mapped(_unnormalised)) if law.normalize else found


def _marginal_step(density: sp.Expr, variables: tuple[Variable, ...]) -> Step:
    label = sp.Symbol("_".join(["f", *(v.symbol.name for v in variables)]))
    return step("marginal density, under which the conditional means are averaged", label, density)


def _unnormalised(s: Step) -> Step:
    return replace(s, rule=f"unnormalised {s.rule}") if s.rule == NEW_DENSITY else s


def _with_steps(found: Expectations, change: Callable[[Step], Step]) -> Expectations:
    *work, shared = (tuple(map(change, steps)) for steps in (*found.work, found.shared_work))
    return replace(found, work=tuple(work), shared_work=shared)


def _over_pieces(
    density: sp.Expr, products: Sequence[Factors], over: Extent, cdf: sp.Expr | None
) -> list[Subtotal]:
    factors = list(dict.fromkeys(factor for product in products for factor in product))
    exprs = sp.Tuple(density, *factors)
    parts = []
    for stretch, (weight, *forms) in pieces(exprs, over.variable, over.outer):
        if weight != 0:
            form_of = dict(zip(factors, forms, strict=True))
            here = [tuple(form_of[factor] for factor in product) for product in products]
            within = Extent(stretch, over.outer)
            whole = cdf if stretch == over.variable else None
            values = (
                sums(weight, here, within)
                if stretch.integer
                else integrals(weight, here, within, whole)
            )
            if values[0].left and not stretch.integer:
                values[0] = _mass_of_a_hazard(weight, within) or values[0]
            case = tuple(c for c in stretch.conditions if c not in over.variable.conditions)
            originals = dict(zip(forms, factors, strict=True))
            parts.append([_on_stretch(value, case, originals) for value in values])
    return [Subtotal.total([part[k] for part in parts]) for k in range(len(products))]


def _mass_of_a_hazard(density: sp.Expr, over: Extent) -> Subtotal | None:
    """Such a density is the slope of its own exponential factor, times a constant."""
    x, factors = over.symbol, sp.Mul.make_args(density)
    survival = sp.Mul(*(f for f in factors if isinstance(f, sp.exp) and f.has(x)))
    if survival == 1:
        return None
    ratio = tidy(density / survival / derivative(log_of(survival), x), over.domain)
    with suppress(NoRuleError):
        ends = [] if ratio.has(x) else [value_at_end(survival, side, over) for side in (-1, 1)]
        if ends and not any(map(is_undefined, ends)):
            return Subtotal(ratio * (ends[0] - ends[1]))
    return None


def _on_stretch(
    value: Subtotal, case: tuple[sp.Basic, ...], factors: dict[sp.Basic, sp.Basic]
) -> Subtotal:
    """Its substitution says where it holds, and speaks of the factors as they were given."""
    steps = (
        replace(s, case=case, then=tuple(t.with_left(factors) for t in s.then)) if s.then else s
        for s in value.steps
    )
    return replace(value, steps=tuple(steps))


def _free_names(law: Law) -> dict[sp.Basic, sp.Basic]:
    """Name the variables of integration so that they clash with none of the user's symbols."""
    taken = (law.domain + law.support).symbols
    return {
        v: sp.Symbol(next(numbered_names(v.name, taken)), **v.assumptions0)
        for v in (POSITIVE, REAL)
    }


def _left_over(value: Subtotal, names: dict[sp.Basic, sp.Basic]) -> sp.Expr:
    """One integral or sum for each range, with its constant factor outside."""
    total = sp.S.Zero
    for over, expr in gather(value.left).items():
        constant, inside = _neatest(expr, over)
        if constant != 0:
            inside = inside.xreplace(names)
            total += constant * _operator(over.variable)(
                inside, (over.symbol.xreplace(names), *over.ends)
            )
    return total


def _neatest(expr: sp.Expr, over: Extent) -> tuple[sp.Expr, sp.Expr]:
    """The constant factor and the rest. A mass function may be shortest as it was declared."""
    constant, varying = split_constant(expr, over)
    forms = [(constant, tidy(varying, over.domain))]
    if over.variable.integer:
        forms.append(expr.as_independent(over.symbol, as_Add=False))
    return min(forms, key=lambda form: length(form[0]) + length(form[1]))


def merged(
    cases: list[tuple[tuple[Case, ...], Domain, Expectations]], domain: Domain, has_atoms: bool
) -> Expectations:
    """One formula where the cases agree, and a Piecewise where they do not.

    With `has_atoms`, a jump of a statistic may meet a point mass at any threshold.
    """
    if len(cases) == 1:
        return cases[0][2]
    finite = [case for case in cases if sp.false not in case[2].conditions]
    if not finite:
        return cases[0][2]
    ties = {case.tie for path, _, _ in cases for case in path if case.jumps or has_atoms}
    conditions = [tie.negated for tie in ties]
    for path, _, found in cases:
        for condition in found.conditions:
            elsewhere = all(condition in f.conditions or holds(condition, d) for _, d, f in cases)
            exempt = [_opposite(case.assumed) for case in path]
            conditions.append(condition if elsewhere else sp.Or(*exempt, condition))

    def one(forms: list[sp.Expr]) -> sp.Expr:
        for form in forms:
            if all(
                is_zero(form - other, d) for other, (_, d, _) in zip(forms, finite, strict=True)
            ):
                return form
        tests = [sp.And(*(case.test for case in path)) for path, _, _ in finite[:-1]] + [sp.true]
        return sp.Piecewise(*zip(forms, tests, strict=True))

    values = (one(list(forms)) for forms in zip(*(f.values for _, _, f in finite), strict=True))
    each = [_with_steps(found, partial(_assuming, path)) for path, _, found in finite]
    work = tuple(sum(steps, ()) for steps in zip(*(found.work for found in each), strict=True))
    shared = tuple(s for found in each for s in found.shared_work)
    mass = one([found.mass for _, _, found in finite])
    return Expectations(tuple(values), mass, essential(conditions, domain), work, shared)


def _assuming(path: tuple[Case, ...], s: Step) -> Step:
    return replace(s, case=(*(case.assumed for case in path), *s.case))


def _opposite(case: sp.Basic) -> sp.Basic:
    """On a real threshold itself neither case is known to hold."""
    below, above = (sp.Le, sp.Ge) if case.lhs.is_integer else (sp.Lt, sp.Gt)
    return (below if isinstance(case, sp.Gt) else above)(*case.args, evaluate=False)
