"""The bound of Hammersley, Chapman and Robbins, from differences in place of derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.corners import nonzero
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.words import SCALARS_OF_MATRICES, Words
from symfisher.algebra.names import numbered_names, unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar.calculus import derivative, substitute
from symfisher.algebra.scalar.conditions import essential, narrow, where_real
from symfisher.algebra.scalar.sequences import totals_in
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.supremum import Supremum
from symfisher.algebra.scalar.switches import JUMPS, switches
from symfisher.algebra.scalar.tidy import is_zero, tidy
from symfisher.check.references.combinators import Resting
from symfisher.declare import Scope
from symfisher.derive.bounds import BOUND
from symfisher.derive.chapman_robbins import Side, greatest, look_alikes, no_estimator
from symfisher.derive.pullback import carried
from symfisher.derive.shapes import label
from symfisher.errors import DeclarationError, NoClosedFormError, NotRegularError
from symfisher.model.claims import Claim, described
from symfisher.model.divergences import compared
from symfisher.model.reading.arguments import Targets
from symfisher.model.sources.base import Source
from symfisher.model.sources.scalar.law import ScalarLaw
from symfisher.result import Result, Root, Step, step


def bound(source: Source, scope: Scope, targets: Targets, size: sp.Expr) -> Claim:
    """The supremum over the other laws of (change in the target)²/χ²."""
    theta, target = _parameter_and_target(scope, targets)
    renyi, twin, premise = _divergence(source, theta)
    stated, real = renyi.result, where_real(target, scope.domain)
    conditions = [stated.unfolded(c) for c in (*stated.domain.conditions, *stated.conditions)]
    moving, fixed = sp.sift(conditions, lambda c: c.has(theta), binary=True)
    matrices, fixed = sp.sift(fixed, lambda c: c.has(sp.MatrixExpr), binary=True)
    needs = essential((*real, *carried(fixed, {twin: theta}, scope.domain)), scope.domain)
    divergence, domain = stated.unfolded(stated.expr), narrow(scope.domain, *needs)
    if divergence.has(sp.MatrixExpr):
        divergence = Words(stated.domain).scalar(divergence)
    sides = list(_sides(theta, twin, target, divergence, [*moving, *real], size, domain))
    model = sp.Tuple(*(part for _, part in source.declaration))
    alike = look_alikes(model, theta, domain.without(scope.varying))
    sides = [
        replace(x, returns=tuple(a - theta if x.direction == "up" else theta - a for a in alike))
        for x in sides
    ]
    needs = essential((*needs, *(c for side in sides for c in side.needs(target))), scope.domain)
    own = renyi.bindings.to_symbols(scope.domain) if renyi.bindings else scope.domain
    conditions = [*needs, *replace_symbols(tuple(matrices), {twin: theta})]
    blank = Result(sp.S.Zero, own, tuple(conditions), steps=_steps(sides), exact=stated.exact)
    premises, is_attained = [premise], False
    with suppress(NotRegularError):
        regular = source.information_in(scope).bound(targets, size, "vec")
        premises.append((regular.described(scope).result, regular.reference))
        limit = regular.result.unfolded(regular.result.expr)
        is_attained = all(x.is_falling for x in sides) or _is_efficient(source, limit, target)
        blank = _with_limit(blank, regular.result, is_attained, scope)
    is_searched = all(_can_be_searched(side, scope) for side in sides)
    if is_attained:
        last = step("no step gives more than that limit", BOUND, blank.expr)
        result = replace(blank, steps=(*blank.steps, last))
    elif is_searched:
        result = _greatest(blank, [x for side in sides for x in side.suprema()])
    else:
        raise NoClosedFormError(
            "The alternative stands inside a sum over the index, a matrix or a wave of many "
            "periods, where the supremum cannot be sought. Narrow the range of an angle, use "
            "crlb(), or evaluate renyi(2) at some alternatives."
        )
    defined = _greatest(blank, [x for side in sides if is_searched for x in side.by_definition()])
    reference = Resting(check.same_as(described(defined, scope)), tuple(premises))
    return Claim(result, reference, renyi.bindings)


def _divergence(
    source: Source, theta: sp.Symbol
) -> tuple[Claim, sp.Basic, tuple[Result, check.Reference]]:
    """log(1 + χ²), in which `theta` is the alternative. Also the true value's name, and a check."""
    own, versus = compared(source, None, "_true", "chapman_robbins")
    try:
        claim = own.divergence(replace(versus, order=sp.Integer(2)))
    except NoClosedFormError as error:
        raise (_says_nothing(theta) if "is infinite" in str(error) else error) from None
    return claim, versus.renaming[theta], (claim.described(versus.scope).result, claim.reference)


def _says_nothing(theta: sp.Symbol) -> NoClosedFormError:
    return NoClosedFormError(
        f"The Chapman-Robbins bound is 0 and says nothing: at no other value of {theta} does the "
        "law lie within the support of this one, with a finite χ² divergence."
    )


def _with_limit(blank: Result, regular: Result, is_attained: bool, scope: Scope) -> Result:
    """For a small step the ratio tends to the Cramér-Rao bound, or to 0 where there is none."""
    limit, needs = regular.unfolded(regular.expr), tuple(map(regular.unfolded, regular.conditions))
    if not (is_attained or sp.Tuple(*needs).has(sp.MatrixExpr, *scope.varying)):
        limit, needs = sp.Piecewise((limit, sp.And(*needs)), (0, True)), ()
    last = step("limit for a small step, which is the Cramér-Rao bound", label("B_0"), limit)
    conditions = tuple(dict.fromkeys((*blank.conditions, *needs)))
    return replace(blank, expr=limit, conditions=conditions, steps=(*blank.steps, last))


def _parameter_and_target(scope: Scope, targets: Targets) -> tuple[sp.Symbol, sp.Expr]:
    if len(scope.params) != 1 or scope.params[0].is_Matrix:
        raise DeclarationError(
            f"chapman_robbins() is for one scalar parameter, and this model has "
            f"{', '.join(map(str, scope.params)) or 'none'}. Make the others known with fix(), or "
            "take a segment()."
        )
    (theta,), (target, *others) = scope.params, targets.exprs
    if others or target.is_Matrix or not target.has(theta) or target.has(*scope.varying):
        raise DeclarationError(
            f"target= is one function of {theta}, so it cannot be {targets.shown}."
        )
    if not theta.is_integer and any(x.has(theta) for x in target.atoms(*JUMPS)):
        raise no_estimator(target, "the target jumps where the law does not")
    divisors = (x.base for x in target.atoms(sp.Pow) if x.exp.is_negative and x.base.has(theta))
    if target.has(sp.tan) or any(nonzero(divisor, scope.domain) for divisor in divisors):
        raise no_estimator(target, f"the target may have a pole in the range of {theta}")
    return theta, target


def _sides(
    theta: sp.Symbol,
    twin: sp.Basic,
    target: sp.Expr,
    divergence: sp.Expr,
    conditions: Sequence[sp.Basic],
    size: sp.Expr,
    domain: Domain,
) -> Iterator[Side]:
    """In the divergence the alternative is `theta`, and the true value is its `twin`."""
    taken = [*domain.symbols, *divergence.atoms(sp.Symbol)]
    h = sp.Symbol(unused_name("h", taken), positive=True, integer=theta.is_integer or None)
    wider = domain.extended(Variable(h, sp.S.Zero, integer=bool(theta.is_integer)))
    found = 0
    for sign, direction in ((-1, "down"), (1, "up")):
        values = {theta: theta + sign * h, twin: theta}
        opaque, plain = sp.sift(conditions, lambda c: c.has(sp.MatrixExpr), binary=True)
        if sp.false in (needs := carried(plain, values, wider)):
            continue
        upper, guards = Side.limits(h, (*needs, *replace_symbols(tuple(opaque), values)), domain)
        if upper != sp.oo and sign_of(upper, domain) in (0, -1):
            continue
        inside = domain.extended(Variable(h, sp.S.Zero, upper, integer=bool(theta.is_integer)))
        change, moved = (
            tidy(x, inside)
            for x in (substitute(target, values) - target, substitute(divergence, values))
        )
        if is_zero(moved, inside):
            raise no_estimator(target, f"the law does not change with {theta}")
        found += 1
        side = Side(direction, h, upper, guards, change, moved, size, domain)
        side.require_identified(target)
        yield side
    if not found:
        raise _says_nothing(theta)


def _can_be_searched(side: Side, scope: Scope) -> bool:
    whole = sp.Tuple(side.divergence, side.upper, *side.guards)
    held = [
        *(totals_in(whole, scope.index) if scope.index else ()),
        *whole.atoms(*SCALARS_OF_MATRICES),
    ]
    rest = whole.xreplace(dict.fromkeys(held, sp.Dummy()))
    is_inside = sp.Tuple(*held).has(side.step) or rest.has(sp.MatrixExpr, *scope.varying)
    return not (is_inside or side.has_fast_waves)


def _is_efficient(source: Source, limit: sp.Expr, target: sp.Expr) -> bool:
    """If an estimator attains the Cramér-Rao bound, no valid bound is higher."""
    for law in source.abilities(ScalarLaw):
        (theta,), inside = law.scope.params, law.law.domain + law.law.support
        moves = sp.Tuple(*law.law.support.conditions).has(theta)
        if not (moves or switches(law.log_likelihood, theta)):
            error = derivative(law.log_likelihood, theta) * limit / derivative(target, theta)
            return not tidy(derivative(error, theta), inside).has(*law.law.support.symbols)
    return False


def _steps(sides: Sequence[Side]) -> tuple[Step, ...]:
    found = []
    for side in sides:
        d, r = (sp.Symbol(f"{name}_{side.direction}") for name in "DR")
        found += [
            step(f"logarithm of 1 + χ², for a step {side.direction}", d, side.divergence),
            step("squared change in the target, over χ² of the sample", r, side.ratio),
        ]
    return tuple(found)


def _greatest(limit: Result, suprema: Sequence[tuple[sp.Expr, Supremum | None]]) -> Result:
    """That of the limit and of the suprema, each of which gets a name."""
    left = list(dict.fromkeys(node for _, node in suprema if node is not None))
    fresh = numbered_names("S", limit.domain.symbols, int(len(left) > 1))
    symbols = {node: sp.Symbol(next(fresh), nonnegative=True) for node in left}
    where = tuple(Root(Domain((Variable(x),)), node, ()) for node, x in symbols.items())
    values = [factor if node is None else factor * symbols[node] for factor, node in suprema]
    expr = greatest([*values, *[limit.expr] * (limit.expr != 0)], limit.valid_domain)
    last = step("supremum over the steps", BOUND, expr)
    return replace(limit, expr=expr, where=where, steps=(*limit.steps, last))
