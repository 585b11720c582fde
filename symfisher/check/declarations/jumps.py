"""The values of a parameter at which a model jumps, which its information does not show."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

import sympy as sp
from flint import arb

from symfisher.algebra.corners import nonzero
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.words import hide_matrices
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.probe import meets, probes, value_at
from symfisher.algebra.scalar.switches import gaps_of
from symfisher.check.effort import Budget, Effort, key, log_size, tentative
from symfisher.check.numbers.lowering import evaluate

_PROBES, _NEAR, _NEARER = 8, 40, 80  # the last two are in bits
_STEPS = (sp.sign, sp.Heaviside, sp.Lt, sp.Le, sp.Gt, sp.Ge)


@dataclass(frozen=True)
class Jump:
    """It lies where `left` equals `right`, and is as high as the distance from there to -`order`.

    The order is 0 for a finite jump, and that of a pole for an infinite one.
    """

    left: sp.Expr
    right: sp.Expr
    order: float = 0
    may_recur: bool = False

    def __str__(self) -> str:
        return f"{self.left} = {self.right}"


def jumps(
    parts: Iterable[sp.Basic], params: Sequence[sp.Basic], domain: Domain, observed: Domain
) -> Iterator[Jump]:
    """Those inside the domain. One that moves with an observation is a matter of regularity."""
    whole = sp.Tuple(*parts)
    changed = (x.lhs for part in whole if isinstance(part, sp.Tuple) for x in part if x.is_Equality)
    moving = {str(getattr(x, "base", x)) for x in (*params, *changed)}
    limits = (c for c in domain.constraints if not (isinstance(c, sp.Ne) or c.has(sp.MatrixExpr)))
    domain = replace(domain, constraints=tuple(limits), matrices=())
    own = {str(s): s for s in (*domain.symbols, *observed.symbols) if not s.is_Matrix}
    for scalar in dict.fromkeys(_scalars(whole)):
        plain, back = hide_matrices(scalar)
        plain = plain.xreplace({s: own.get(str(s), s) for s in plain.free_symbols})
        movers = [
            s
            for s in sp.ordered(plain.free_symbols)
            if not moving.isdisjoint(map(str, back.get(s, s).free_symbols))
        ]
        for jump in _jumps_of(plain, movers, domain, observed) if movers else ():
            yield replace(jump, left=jump.left.xreplace(back), right=jump.right.xreplace(back))


def endless_poles(
    information: sp.Basic, params: Sequence[sp.Basic], domain: Domain, observed: Domain
) -> Iterator[Jump]:
    """From the order 2 on, the root of the information has no integral: the law leaves for good."""
    return (x for x in jumps([information], params, domain, observed) if x.order > 1.99)


def _scalars(node: sp.Basic) -> Iterator[sp.Expr]:
    """The outermost scalars, and those inside their traces, entries and sums."""
    inner = node.args
    if isinstance(node, sp.MatMul):
        inner = (node.as_coeff_matrices()[0], *node.as_coeff_matrices()[1])
    elif isinstance(node, sp.Expr) and not node.is_Matrix:
        yield node
        inner = tuple(x for part in hide_matrices(node)[1].values() for x in part.args)
    for part in (x for x in inner if isinstance(x, sp.Basic)):
        yield from _scalars(part)


def _jumps_of(
    expr: sp.Expr, movers: Collection[sp.Symbol], domain: Domain, observed: Domain
) -> Iterator[Jump]:
    steps = [gap for switch in expr.atoms(*_STEPS) for gap in gaps_of(switch)]
    others = [x.base for x in expr.atoms(sp.Pow) if not (x.exp.is_Integer and x.exp > 0)]
    others += [x.args[0] for x in expr.atoms(sp.Abs, sp.atan2, sp.acot, sp.log)]
    waves = (*expr.atoms(sp.tan, sp.cot, sp.sec, sp.csc), *sp.Tuple(*others).atoms(sp.sin, sp.cos))
    periodic = {gap for x in waves for gap in _quarter_turns(x.args[0], domain)}
    declared = (gap for gap in (*others, *periodic) if gap.free_symbols <= {*domain.symbols})
    for gap in sp.ordered({*steps, *declared}):
        if not gap.has(*movers) or gap.has(*observed.symbols) or not nonzero(gap, domain):
            continue
        solved = ((s, solutions(gap, s, domain)) for s in movers if gap.has(s))
        param, roots = next(((s, xs) for s, xs in solved if xs is not None), (None, None))
        if gap in steps and (roots is None or gap.has(sp.sin, sp.cos, sp.tan)):
            yield Jump(gap, sp.S.Zero)  # it cannot be ruled out
            continue
        for root in roots or ():
            if (order := _order(expr, param, root, domain, observed)) is not None:
                yield Jump(param, root, order, gap in periodic)


def _quarter_turns(angle: sp.Expr, domain: Domain) -> set[sp.Expr]:
    """The gaps between an angle and the multiples of π/2 near the values that it takes."""
    turns = (value_at(2 * angle / sp.pi, probe) for probe in probes(domain, _PROBES))
    near = {round(x) + k for x in turns if math.isfinite(x) for k in range(-2, 3)}
    return {angle - k * sp.pi / 2 for k in near}


def _order(
    expr: sp.Expr, param: sp.Symbol, root: sp.Expr, domain: Domain, observed: Domain
) -> float | None:
    """None if the values on the two sides come together. One is further off, to show even poles."""
    random = Random(0)
    whole = domain + Domain(observed.variables)
    for probe in probes(whole, _PROBES) or probes(domain, _PROBES):
        point = {
            key(s): arb(float(probe.get(s, 1 if s.is_integer else random.uniform(0.2, 0.9))))
            for s in sp.ordered({*expr.free_symbols, *probe})
        }
        with tentative(Effort(256, 512, False, Budget(1e5))) as effort:
            place = evaluate(root, point, effort).mid()
            if not place.is_finite():
                continue
            beside = (sp.Float(float(place + x * (abs(place) + 1e-9)), 30) for x in (-1e-9, 1e-9))
            if not all(meets(domain.conditions, probe | {param: x}) for x in beside):
                continue
            near, nearer = (
                evaluate(expr, point | {key(param): place + 2 * arb(2) ** -bits}, effort)
                - evaluate(expr, point | {key(param): place - arb(2) ** -bits}, effort)
                for bits in (_NEAR, _NEARER)
            )
            order = (log_size(nearer) - log_size(near)) / log_size(arb(2) ** (_NEARER - _NEAR))
            if order > -0.01:
                return order
    return None
