"""What a condition asks of the other symbols, if it is to hold at every place of a region."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import derivative
from symfisher.algebra.scalar.conditions import essential, positive
from symfisher.algebra.scalar.probe import Point, meets, probes, value_at
from symfisher.algebra.scalar.signs import holds, sign_of
from symfisher.algebra.scalar.switches import ROUNDINGS, SWITCHES, switches
from symfisher.expect.cases import NoRuleError, by_cases
from symfisher.expect.ends import limit_at
from symfisher.expect.pieces import pieces
from symfisher.expect.terms import Extent

_INEQUALITIES = (sp.Gt, sp.Ge, sp.Lt, sp.Le)
_GOLDEN = 0.6180339887
_TRIED_POINTS, _TRIED_PLACES, _SOME_PLACES = 40, 200, 24


class Failures(sp.Integral):
    """The size of the set where a condition fails. SymPy must not try to work it out."""

    is_number = False


class FailedCount(sp.Sum):
    """The same for integers."""

    is_number = False


def everywhere(
    condition: sp.Basic, indices: Sequence[Variable], domain: Domain
) -> tuple[sp.Basic, ...]:
    """The conditions in the symbols of `domain`, which are (false,) if it can never hold."""
    if (verdict := holds(condition, domain.extended(*indices))) is not None:
        return () if verdict else (sp.false,)
    if isinstance(condition, sp.Ne) and not all(v.integer for v in indices):
        return ()  # single points do not count in an integral
    found = _by_rules(condition, indices, domain) if isinstance(condition, _INEQUALITIES) else None
    # A wave or a bump need not reach its full swing in a window.
    if found is not None and (sp.false not in found or not condition.has(sp.sin, sp.cos, sp.exp)):
        return found
    points = probes(domain, _TRIED_POINTS)
    if not any(all(meets([condition], x) for x in _places(point, indices)) for point in points):
        return (sp.false,)
    taken = [*domain.symbols, *(v.symbol for v in indices)]
    own = {
        x: sp.Symbol(unused_name(f"{x}_1", taken), **x.assumptions0) for x in taken[-len(indices) :]
    }
    failures = sp.Piecewise((0, condition.xreplace(own)), (1, True), evaluate=False)
    for v in (v.substituted(own) for v in reversed(indices)):
        failures = (FailedCount if v.integer else Failures)(
            failures, (own[v.symbol], v.lower, v.upper)
        )
    return (sp.Le(failures, 0, evaluate=False),)


def at_some_places(condition: sp.Basic) -> list[sp.Basic]:
    """In place of a condition on `Failures`, a few that a search can test quickly."""
    for failures in condition.atoms(Failures, FailedCount):
        found, count = [failures.function.args[0].cond], _SOME_PLACES // len(failures.limits) ** 2
        for x, lower, upper in failures.limits:
            shares = (
                sp.Float(math.sin(math.pi * (k + 0.5) / (2 * count)) ** 2) for k in range(count)
            )
            places = [_between(lower, upper, share) for share in shares]
            places = [sp.floor(place + 0.5) if x.is_integer else place for place in places]
            found = [one.xreplace({x: place}) for one in found for place in places]
        return [one for one in found if one is not sp.true]
    return [condition]


def _between(lower: sp.Expr, upper: sp.Expr, share: sp.Expr) -> sp.Expr:
    if not (lower.is_infinite or upper.is_infinite):
        return lower + share * (upper - lower)
    start = sum(end for end in (lower, upper) if not end.is_infinite)
    return (
        start + int(upper == sp.oo) * share / (1 - share) - int(lower == -sp.oo) * (1 / share - 1)
    )


def _by_rules(
    condition: sp.Rel, indices: Sequence[Variable], domain: Domain
) -> tuple[sp.Basic, ...] | None:
    margins = [condition.gts - condition.lts]
    for depth in reversed(range(len(indices))):
        over = Extent(indices[depth], domain.extended(*indices[:depth]))
        if None in (found := [_least(margin, over) for margin in margins]):
            return None
        margins = [margin for part in found for margin in part or ()]
    # A margin may fall to 0 at an open end, and in a tail.
    return essential((positive(m, domain) for m in _unsettled(margins, domain)), domain)


def _unsettled(margins: Sequence[sp.Expr], domain: Domain) -> list[sp.Expr]:
    return [margin for margin in margins if sign_of(margin, domain) not in (0, 1)]


def _places(point: Point, indices: Sequence[Variable], count: int = 0) -> Iterator[Point]:
    """Scattered places, so that a failure shows soon. They thin out towards an infinite end."""
    if not indices:
        yield point
        return
    v, count = indices[0], count or round(_TRIED_PLACES ** (1 / len(indices)))
    lower, upper = (math.asinh(value_at(end, point)) for end in (v.lower, v.upper))
    lower, upper = max(lower, min(upper, 0) - 8), min(upper, max(lower, 0) + 8)
    for k in range(count):
        x = math.sinh(lower + (upper - lower) * ((k + 1) * _GOLDEN % 1))
        there = {v.symbol: sp.Integer(round(x)) if v.integer else sp.Float(x)}
        yield from _places(point | there, indices[1:], count)


def _on_pieces(margin: sp.Expr, index: Variable, domain: Domain) -> list[sp.Expr]:
    found: list[sp.Expr] = []
    for stretch, (form,) in pieces(sp.Tuple(margin), index, domain):
        if (least := _least(form, Extent(stretch, domain))) is None:
            raise NoRuleError
        found += _unsettled(least, domain)
    return found


def _least(margin: sp.Expr, over: Extent) -> list[sp.Expr] | None:
    """Expressions free of the index that are not negative exactly if the margin never is."""
    v = over.symbol
    factors = sp.Mul.make_args(sp.factor_terms(margin))
    signs = [sign_of(factor, over.domain) for factor in factors]
    margin = sp.Mul(*(sign or factor for factor, sign in zip(factors, signs, strict=True)))
    if not margin.has(v):
        return [margin]
    if switches(margin, v):
        with suppress(NoRuleError):
            cases = by_cases(partial(_on_pieces, margin, over.variable), over.outer)
            forms = dict.fromkeys(form for _, _, found in cases for form in found)
            # Levels that are the same in each case are needed wherever the window has them.
            if not cases[1:] or all(form in margin.atoms(sp.Symbol, sp.Add) for form in forms):
                return list(forms)
    level, moving = sp.expand_mul(margin, deep=False).as_independent(v, as_Add=True)
    sizes: dict[sp.Expr, sp.Expr] = {}
    for term in (t for part in sp.Add.make_args(moving) for t in _terms(part, v)):
        size, shape = term.as_independent(v, as_Add=False)
        sizes[shape] = sizes.get(shape, 0) + size
    level += sizes.pop(1, 0)
    if len(sizes) == 1 and (ends := _range(next(iter(sizes)), over)):
        [size] = sizes.values()
        return [size * sp.sign(end) if end.is_infinite else level + size * end for end in ends]
    if len(sizes) == 2 and {s.func for s in sizes} == {sp.sin, sp.cos}:
        if len({shape.args for shape in sizes}) == 1 and _turns_fully(next(iter(sizes)), over):
            return [level - sp.sqrt(sum(size**2 for size in sizes.values()))]
        return None
    is_smooth = not margin.has(*SWITCHES, *ROUNDINGS) and not _may_have_pole(margin, over)
    is_concave = is_smooth and sign_of(margin.diff(v, 2), over.domain) == -1
    ends = (
        _at_ends(margin, over) if is_concave or (is_smooth and _is_monotone(margin, over)) else None
    )
    return ends and [sp.sign(end) if end.is_infinite else end for end in ends]


def _terms(product: sp.Expr, v: sp.Symbol) -> Sequence[sp.Expr]:
    size, shape = product.as_independent(v, as_Add=False)
    return [size * term for term in sp.Add.make_args(shape)]


def _range(shape: sp.Expr, over: Extent) -> list[sp.Expr] | None:
    """The least and the greatest value, in any order. A wave and a bump are taken at full swing."""
    base, power = shape.as_base_exp()
    if isinstance(shape, sp.Heaviside):
        return [sp.S.Zero, sp.S.One]
    if shape.has(*ROUNDINGS) or _may_have_pole(shape, over):
        return None
    if not shape.has(*SWITCHES) and _is_monotone(shape, over):
        return _at_ends(shape, over)
    if isinstance(base, sp.sin | sp.cos) and power.is_Integer and _turns_fully(base, over):
        return [sp.S.NegativeOne if power.is_odd else sp.S.Zero, sp.S.One]
    if isinstance(shape, sp.exp) and sign_of(power, over.domain) == -1:
        return [sp.S.Zero, sp.S.One]
    return None


def _turns_fully(wave: sp.Expr, over: Extent) -> bool:
    """Unless its angle is known to cover less than a turn."""
    angle, (lower, upper) = wave.args[0], over.ends
    if lower.is_infinite or upper.is_infinite:
        return bool(angle.is_polynomial(over.symbol))
    swing = sp.expand(angle.xreplace({over.symbol: upper}) - angle.xreplace({over.symbol: lower}))
    return not (swing.is_number and abs(swing) < 2 * sp.pi)


def _may_have_pole(expr: sp.Expr, over: Extent) -> bool:
    powers = (p for p in expr.atoms(sp.Pow) if p.base.has(over.symbol) and not p.exp.is_positive)
    return expr.has(sp.tan, sp.gamma) or not all(sign_of(p.base, over.domain) for p in powers)


def _is_monotone(expr: sp.Expr, over: Extent) -> bool:
    slope = sp.factor_terms(derivative(expr, over.symbol))
    return sign_of(slope.as_independent(over.symbol, as_Add=False)[1], over.domain) is not None


def _at_ends(expr: sp.Expr, over: Extent) -> list[sp.Expr] | None:
    found = []
    for side, end in zip((1, -1), over.ends, strict=True):
        value = sp.nan if end.is_infinite else expr.xreplace({over.symbol: end})
        if value.has(sp.nan, sp.zoo) or any(p.base == 0 for p in value.atoms(sp.Pow)):
            value = limit_at(expr, side, over)
        if value is None:
            return None
        found.append(value)
    return found
