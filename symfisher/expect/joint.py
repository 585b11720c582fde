"""Changes of several variables at once, which make one variable of the sum that couples them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import derivative, substitute
from symfisher.algebra.scalar.equations import inverse_map
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import normal, with_normal_atoms
from symfisher.algebra.scalar.parts import gather, parts
from symfisher.algebra.scalar.polynomials import completed_square, degree_of
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.switches import SWITCHES
from symfisher.algebra.scalar.tidy import is_zero, length
from symfisher.declare import Law
from symfisher.expect.cases import NoRuleError
from symfisher.expect.ends import convergence, limit_at
from symfisher.expect.terms import Extent
from symfisher.expect.values import Factors
from symfisher.result import Step, step

_SQUARE, _SUM, _PART = (sp.Dummy(name, positive=True) for name in "qrs")


@dataclass(frozen=True)
class Changed:
    """The same means, under a law of other variables."""

    products: list[Factors]
    law: Law
    steps: tuple[Step, ...]
    conditions: tuple[sp.Basic, ...] = ()


def changes(products: Sequence[Factors], law: Law, of_scores: bool) -> Iterator[Changed]:
    """Only the products `of_scores` are sure to have no parts that diverge and cancel."""
    variables, symbols = law.support.variables, law.support.symbols
    if len(variables) < 2 or any(v.integer for v in variables) or _SUM in symbols:
        return
    sums = (node for node in law.density.atoms(sp.Add) if all(map(node.has, symbols)))
    for coupling in sorted(sp.ordered(sums), key=length)[:3]:
        with suppress(NoRuleError, TooLargeError):
            is_quadratic = degree_of(coupling, symbols) == 2
            if is_quadratic or of_scores:
                yield (_radial if is_quadratic else _by_the_sum)(coupling, products, law)
                return


def _radial(form: sp.Expr, products: Sequence[Factors], law: Law) -> Changed:
    """Where the density depends on a quadratic form alone, average over its ellipsoids."""
    variables, domain = law.support.variables, law.domain
    standard, volume = _standardised(form, variables, domain)
    units = [sp.Dummy(real=True) for _ in variables]
    old: dict[sp.Basic, sp.Expr] = {}
    for v, unit, (centre, scale) in zip(variables, units, standard, strict=True):
        old[v.symbol] = centre.xreplace(old) + scale * unit
    squares = [((v.symbol - c) / s) ** 2 for v, (c, s) in zip(variables, standard, strict=True)]
    square = Variable(_SQUARE, sp.S.Zero, _edge(squares, variables, domain))
    inside = domain.extended(square, *map(Variable, units))
    last = {units[-1]: sp.sqrt(_SQUARE - sp.Add(*(unit**2 for unit in units[:-1])))}

    def moved(expr: sp.Expr) -> sp.Expr:
        """Each largest sum that depends on the form alone is written in it."""
        if expr.is_Add and degree_of(expr, law.support.symbols) == 2:
            found = normal(expr.xreplace(old).xreplace(last), inside)
            if not found.has(*units):
                return found
        if not expr.has(*old):
            return expr
        return old[expr] if expr in old else expr.func(*map(moved, expr.args))

    half = sp.Rational(len(units), 2)
    if (density := normal(moved(law.density), inside)).has(*units):
        raise NoRuleError
    density *= volume * sp.pi**half / sp.gamma(half) * _SQUARE ** (half - 1)

    means, conditions = [], list[sp.Basic]()
    for factors in products:
        # With the last square taken out no terms cancel, so each must have a mean of its own.
        terms = _in_monomials(sp.Mul(*map(moved, factors)), units)
        means.append((sp.Add(*(c * _on_sphere(powers) for powers, c in terms.items())),))
        for powers, c in terms.items():
            size = density * c * _SQUARE ** sp.Rational(sum(powers), 2)
            conditions += () if is_zero(c, inside) else convergence(size, Extent(square, domain))
    rule = "squared radius, after the mean over all directions is taken"
    changed = replace(law, density=density, support=Domain((square,)), cdf=None)
    steps = (step(rule, _SQUARE, sp.Add(*squares), domain),)
    return Changed(means, changed, steps, tuple(conditions))


def _standardised(
    form: sp.Expr, variables: Sequence[Variable], domain: Domain
) -> tuple[list[tuple[sp.Expr, sp.Expr]], sp.Expr]:
    """The centre and the scale of each variable given the earlier ones, and the Jacobian."""
    found: list[tuple[sp.Expr, sp.Expr]] = []
    first = None
    for v in reversed(variables):
        if not (square := completed_square(form, v.symbol)):
            raise NoRuleError
        first = first or square.scale
        if sign_of(variance := normal(first / square.scale, domain), domain) != 1:
            raise NoRuleError
        found.insert(0, (normal(square.centre, domain), normal(sp.sqrt(variance), domain)))
        form = square.scale * square.spread
    return found, sp.Mul(*(scale for _, scale in found))


def _edge(squares: Sequence[sp.Expr], variables: Sequence[Variable], domain: Domain) -> sp.Expr:
    """The squared radius of the support, which must be all of space or one of the ellipsoids."""
    if all((v.lower, v.upper) == (-sp.oo, sp.oo) for v in variables):
        return sp.oo
    ends = [
        sp.Add(*squares[: n + 1]).xreplace({v.symbol: end})
        for n, v in enumerate(variables)
        for end in (v.lower, v.upper)
    ]
    inside = domain.extended(*variables)
    if sp.Tuple(*ends).has(sp.oo, -sp.oo) or not all(is_zero(e - ends[0], inside) for e in ends):
        raise NoRuleError
    return normal(ends[0], domain)


def _in_monomials(expr: sp.Expr, units: Sequence[sp.Symbol]) -> dict[tuple[int, ...], sp.Expr]:
    """The coefficient for each tuple of powers, the last of which is at most 1."""
    found, rest = [], _SQUARE - sp.Add(*(unit**2 for unit in units[:-1]))
    for monomial, c in parts(expr, units).items():
        if not monomial.is_polynomial(*units):
            raise NoRuleError
        lowered = sp.rem(monomial, units[-1] ** 2 - rest, units[-1])
        found += [(powers, c * k) for powers, k in sp.Poly(lowered, *units).terms()]
    return gather(found)


def _on_sphere(powers: tuple[int, ...]) -> sp.Expr:
    """The mean of a product of powers of the coordinates."""
    if any(n % 2 for n in powers):
        return sp.S.Zero
    degree, moments = sum(powers) // 2, (sp.rf(sp.S.Half, n // 2) for n in powers)
    return sp.Mul(*moments) * _SQUARE**degree / sp.rf(sp.Rational(len(powers), 2), degree)


def _by_the_sum(coupling: sp.Expr, products: Sequence[Factors], law: Law) -> Changed:
    """For c + A(x) + B(y), as in an Archimedean copula: that sum outside, and A(x) inside."""
    variables, domain = law.support.variables, law.domain
    limits = sp.Tuple(*(end for v in variables for end in (v.lower, v.upper)))
    if len(variables) > 2 or limits.has(*law.support.symbols) or law.density.has(*SWITCHES):
        raise NoRuleError
    terms = [coupling.as_independent(v.symbol, as_Add=True)[1] for v in variables]
    if any(all(map(term.has, law.support.symbols)) for term in terms):
        raise NoRuleError
    if all(degree_of(term, law.support.symbols) == 1 for term in terms):
        raise NoRuleError  # one variable at a time does as well
    (first, start, back), (second, other_start, other_back) = (
        _rising(term, Extent(v, domain)) for term, v in zip(terms, variables, strict=True)
    )
    total, part = Variable(_SUM, start + other_start), Variable(_PART, start, _SUM - other_start)
    x, y = law.support.symbols
    old = {x: back, y: other_back.xreplace({_PART: _SUM - _PART})}
    support = Domain((total, part))
    slopes = abs(derivative(first, x)) * abs(derivative(second, y))
    density = normal(
        substitute(normal(law.density / slopes, domain + law.support), old), domain + support
    )
    steps = (
        step("the sum that couples the observations", _SUM, first + second),
        step("one of its terms, which is integrated first", _PART, first),
    )
    moved = [
        tuple(with_normal_atoms(substitute(factor, old), domain + support) for factor in factors)
        for factors in products
    ]
    return Changed(moved, replace(law, density=density, support=support, cdf=None), steps)


def _rising(term: sp.Expr, over: Extent) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """The term or its negative, whichever grows without bound; its least value; its inverse."""
    ends = [limit_at(term, side, over) for side in (1, -1)]
    finite = [end for end in ends if end is not None and not end.is_infinite]
    sign = 1 if sp.oo in ends else -1 if -sp.oo in ends else 0
    is_monotone = sign_of(normal(derivative(term, over.symbol), over.domain), over.domain)
    if not (sign and finite and is_monotone) or sign_of(sign * finite[0], over.outer) not in (0, 1):
        raise NoRuleError
    new = Variable(_PART, sign * finite[0])
    if (back := inverse_map({new: sign * term}, [over.symbol], over.domain)) is None:
        raise NoRuleError
    return sign * term, new.lower, back[over.symbol]
