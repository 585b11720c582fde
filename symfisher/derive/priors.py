"""Jeffreys' prior, and the places where its mass may be infinite."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import is_undefined, substitute
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.linear import determinant, independent_columns
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.declare import Law
from symfisher.derive.shapes import as_matrix
from symfisher.errors import SingularInformationError
from symfisher.expect.ends import convergence_at, limit_at
from symfisher.expect.terms import Extent
from symfisher.result import Alias, Result, step

_LONGEST_EXPANDED, _MOST_PAIRED = 400, 3
_LOOPS = (sp.Integral, sp.Sum, sp.Subs, sp.Derivative)
_CONTINUOUS = (sp.exp, sp.erf, sp.erfc, sp.atan, sp.sinh, sp.cosh, sp.tanh, sp.sin, sp.cos, sp.Abs)
_CONTINUOUS_IF_POSITIVE = (sp.gamma, sp.polygamma, sp.beta, sp.log, sp.besselk)
_SMALL, _RATIO = sp.Dummy("small", positive=True), sp.Dummy("ratio", positive=True)


def root_determinant(information: Result) -> Result:
    matrix, domain = as_matrix(information.expr), information.valid_domain
    if len(independent_columns(matrix, domain)) < matrix.rows:
        raise SingularInformationError(
            "The information is singular, so Jeffreys' prior is 0 everywhere. "
            "crlb() names the combination that is not identified; remove it with fix()."
        )
    value = determinant(matrix)
    expr = tidy(sp.sqrt(value), domain)
    steps = (
        step("determinant of the information", sp.Symbol("D"), value, domain),
        step("Jeffreys' prior", sp.Symbol("prior"), expr, via=sp.sqrt(sp.Symbol("D"))),
    )
    return replace(information, expr=expr, steps=(*information.steps, *steps))


def as_law(prior: Result, params: tuple[sp.Basic, ...]) -> Law | None:
    """The prior as a kernel over the parameters, if their limits alone describe its domain."""
    domain = prior.valid_domain
    unknown = tuple(v for v in domain.variables if v.symbol in params)
    known = replace(domain, variables=tuple(v for v in domain.variables if v not in unknown))
    if prior.where or sp.Tuple(*known.conditions).has(*params):
        return None
    return Law(prior.expr, Domain(unknown), (), known, normalize=True)


def shaping_symbols(law: Law) -> set[sp.Basic]:
    """The known symbols that do more than scale the prior, and so may decide if it is proper."""
    varying = law.density.as_independent(*law.support.symbols, as_Add=False)[1]
    return sp.Tuple(varying, *law.support.conditions).free_symbols & set(law.domain.symbols)


def special_cases(law: Law) -> Iterator[Result]:
    """The prior with a known symbol at 0 or at a closed end, which proofs of signs pass over."""
    domain, shaping = law.domain + law.support, shaping_symbols(law)
    for v in (v for v in domain.variables if v.symbol in shaping):
        values = [v.lower] * v.lower_closed + [v.upper] * v.upper_closed
        for at in ({v.symbol: x} for x in values + [sp.S.Zero] * bool(_cut_at_zero(v))):
            rest = tuple(u.substituted(at) for u in domain.variables if u != v)
            held = tuple(x for c in domain.constraints if (x := c.xreplace(at)) is not sp.true)
            expr = substitute(law.density, at)
            if not (sp.false in held or expr == 0 or is_undefined(expr)):
                yield Result(expr, Domain(rest, held))


@dataclass(frozen=True)
class Approach:
    """The prior's mass near an end of some parameters' ranges, as an integral over a small one.

    By Tonelli's theorem the whole mass is infinite if this is, whatever the symbols in `others`.
    """

    integrand: sp.Expr
    places: tuple[tuple[sp.Symbol, sp.Expr], ...]  # each parameter, by the small variable
    small: sp.Symbol
    others: Domain

    def by_expansion(self) -> bool | None:
        """Whether the integral is finite, if the order of the integrand shows that."""
        has_loops = self.integrand.has(*_LOOPS)
        if has_loops or length(self.integrand) > _LONGEST_EXPANDED:
            return None
        over = Extent(Variable(self.small, sp.S.Zero), self.others)
        found = convergence_at(self.integrand.xreplace(dict(self.places)), 1, over)
        return None if found is None else False if sp.false in found else None if found else True

    @property
    def in_tails(self) -> sp.Expr:
        """The integrand, with each function that tends to ±1 as that less its tail.

        Numbers would lose the tail, where the 1 cancels.
        """
        if not self.integrand.has(sp.erf, sp.tanh) or self.integrand.has(*_LOOPS):
            return self.integrand
        placed = self.integrand.xreplace(dict(self.places))
        over, tails = Extent(Variable(self.small, sp.S.Zero), self.others), {}
        for call in placed.atoms(sp.erf, sp.tanh):
            if (limit := limit_at(z := call.args[0], 1, over)) in (sp.oo, -sp.oo):
                z *= (side := sp.sign(limit))
                tail = (
                    sp.erfc(z, evaluate=False) if call.func is sp.erf else 2 / (sp.exp(2 * z) + 1)
                )
                tails[call] = (side, sp.Dummy(), tail)
        marked = placed.xreplace(
            {call: side * (1 - mark) for call, (side, mark, _) in tails.items()}
        )
        if length(marked) <= _LONGEST_EXPANDED:
            marks = [mark for _, mark, _ in tails.values()]
            marked = marked.replace(
                lambda x: x.is_Add and x.has(*marks),
                lambda x: sp.expand_mul(sp.expand_multinomial(x)),
            )
        return marked.xreplace({mark: tail for _, mark, tail in tails.values()})


def approaches(prior: Result, params: Sequence[sp.Basic]) -> Iterator[Approach]:
    """Each end of each parameter, and then each corner where two ends meet at a steady ratio.

    A parameter is passed over if it limits another symbol, or has a condition beside its limits.
    """
    domain, unfolds = prior.valid_domain, _unfolds(prior)
    expr = prior.unfolded(prior.expr) if unfolds else prior.expr
    held = sp.Tuple(
        *(end for v in domain.variables for end in (v.lower, v.upper)),
        *(
            prior.unfolded(c) if unfolds else c
            for c in domain.constraints
            if not isinstance(c, sp.Ne)
        ),
        *(x for d in prior.where for x in d.meanings.values() if not unfolds),
    )
    free = [v for v in domain.variables if v.symbol in params and not held.has(v.symbol)]
    has_pairs = len(free) <= _MOST_PAIRED and not expr.has(sp.Integral, sp.Sum)
    groups = [*combinations(free, 1), *combinations(free if has_pairs else (), 2)]
    if len(params) == 1 and free and Extent(free[0], domain).side_of(sp.S.Zero) is None:
        groups = _cut_at_zero(free[0]) or groups
    parts = {g: expr.as_independent(*(v.symbol for v in g), as_Add=False)[1] for g in groups}
    for group in sorted(parts, key=lambda g: (len(g), length(parts[g]))):
        yield from _at_corners(parts[group], group, domain)


def _cut_at_zero(variable: Variable) -> list[tuple[Variable, ...]]:
    """Inside a range, 0 is where an information is likeliest to be infinite."""
    if not (variable.lower.is_extended_negative and variable.upper.is_extended_positive):
        return []
    return [(replace(variable, upper=sp.S.Zero),), (replace(variable, lower=sp.S.Zero),)]


def _at_corners(part: sp.Expr, group: Sequence[Variable], domain: Domain) -> Iterator[Approach]:
    own = [v.symbol for v in group]
    others = _of_scalars(domain.without(own)).extended(
        *[Variable(_RATIO, sp.S.Zero)] * len(own[1:])
    )
    for sides in product((1, -1), repeat=len(group)):
        near = [_near(*x) for x in zip(group, sides, (_SMALL, _RATIO * _SMALL), strict=False)]
        places = tuple((x, value) for x, (value, _) in zip(own, near, strict=True))
        integrand = _centred(part, group[0], sides[0]) if len(group) == 1 else part
        integrand *= sp.Mul(*(slope for _, slope in near)) * _SMALL ** len(own[1:])
        if sp.Tuple(integrand, *places).free_symbols <= {_SMALL, *own, *others.symbols}:
            yield Approach(integrand, places, _SMALL, others)


def _centred(part: sp.Expr, variable: Variable, side: int) -> sp.Expr:
    """A symbol that only shifts the variable, as a censoring point does, leaves a tail as it is."""
    x, end = variable.symbol, variable.lower if side == 1 else variable.upper
    for other in sp.ordered(part.free_symbols - {x}) if end.is_infinite else ():
        if other.is_Symbol and not part.has(*_LOOPS):
            moved = part.xreplace({x: x + other})
            part = part if moved.has(other) else moved
    return part


def _of_scalars(domain: Domain) -> Domain:
    """The scalars that are limited only by each other."""
    scalars = {v.symbol for v in domain.variables}
    limited = [
        c for c in domain.conditions if c.has(sp.MatrixExpr) or not c.free_symbols <= scalars
    ]
    return domain.without([*sp.Tuple(*limited).free_symbols, *(m.symbol for m in domain.matrices)])


def is_bounded_inside(law: Law) -> bool:
    """Say whether a prior in one parameter can have no pole between its ends, except at 0."""
    variable, *others = law.support.variables
    x, over = variable.symbol, Extent(variable, law.domain)
    own = {x, *law.domain.symbols}
    calls = [f for f in law.density.atoms(sp.Function) if f.has(x) and f.free_symbols <= own]
    kinds = (*_CONTINUOUS, *_CONTINUOUS_IF_POSITIVE, sp.besseli)
    inner = [
        z
        for f in calls
        if isinstance(f, _CONTINUOUS_IF_POSITIVE)
        for z in (f.args if isinstance(f, sp.beta) else f.args[-1:])
    ]
    if others or not all(isinstance(f, kinds) for f in calls):
        return False
    powers = (p for p in law.density.atoms(sp.Pow) if p.base.has(x) and not p.exp.is_positive)
    for base in (*inner, *(p.base for p in powers if p.base.free_symbols <= own)):
        roots, sign = solutions(base, x, over.domain), sign_of(base, over.domain)
        is_cut = bool(_cut_at_zero(variable))
        inside = [r for r in roots or () if not (over.side_of(r) or (r == 0 and is_cut))]
        has_sign = sign == 1 if base in inner else sign or base == x
        # A sign is proved apart from isolated zeros, so those must be known.
        if inside or not has_sign or (roots is None and not base.is_nonzero):
            return False
    return True


def is_homogeneous_on_a_cone(prior: Result, params: Sequence[sp.Basic]) -> bool:
    """Say whether the prior is a power along each ray of some matrix, and so has no finite mass."""
    names = {param.name for param in params}
    rest = sp.Tuple(
        *prior.valid_domain.conditions, *(x for d in prior.where for x in d.meanings.values())
    )
    for m in prior.domain.matrices:
        is_cone = m.symbol.name in names and not m.within.has_fixed_total
        if is_cone and not rest.has(m.symbol) and _is_homogeneous(prior.expr, m.symbol):
            return True
    return False


def _is_homogeneous(expr: sp.Expr, matrix: sp.MatrixSymbol) -> bool:
    if expr.is_Mul or (expr.is_Pow and not expr.exp.has(matrix)):
        return all(_is_homogeneous(part, matrix) for part in expr.args)
    return not expr.has(matrix) or (isinstance(expr, sp.Determinant) and expr.arg == matrix)


def _unfolds(prior: Result) -> bool:
    return all(isinstance(d, Alias) for d in prior.where) and prior.can_unfold(prior.expr)


def _near(variable: Variable, side: int, distance: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The variable near its lower end (side 1) or its upper one, and the size of its slope."""
    end, other = (variable.lower, variable.upper)[::side]
    if end.is_infinite:
        return (0 if other.is_infinite else other) - side / distance, distance**-2
    width = sp.S.One if other.is_infinite else variable.upper - variable.lower
    return end + side * width * distance, width
