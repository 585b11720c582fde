"""Quotients of error functions far in their tails, in a form that does not underflow or cancel.

Each erfc becomes its exponential times the first steps of its continued fraction. In the expanded
numerator the leading terms then cancel exactly, and the largest exponential divides out.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import NamedTuple

import sympy as sp

from symfisher.algebra.scalar.field import Field, Fraction, TooLargeError, collect

_MOST_ARGUMENTS = 2
_MOST_TERMS = 400
_rest, _same, _from_one = map(sp.Function, ("erfc_rest", "same", "from_one"))


class Tail(NamedTuple):
    """The expressions as they are computed where `arguments` rise from at least 1."""

    exprs: list[sp.Expr]
    arguments: tuple[sp.Expr, ...]


def in_tails(exprs: Sequence[sp.Expr]) -> Iterator[Tail]:
    whole = sp.Tuple(*exprs)
    arguments = list(sp.ordered({call.args[0] for call in _calls(whole)}))
    if not 0 < len(arguments) <= _MOST_ARGUMENTS or whole.has(sp.Sum, sp.Piecewise):
        return
    for signs in product((1, -1), repeat=len(arguments)):
        for order in permutations(sign * x for sign, x in zip(signs, arguments, strict=True)):
            if sp.factor_terms(sp.expand(order[-1] - order[0])).is_negative:
                continue
            try:
                found = _rearranged(whole, order)
            except (TooLargeError, ZeroDivisionError):
                return
            if found is None:
                break
            yield Tail(found, order)


def _calls(expr: sp.Basic) -> list[sp.Expr]:
    return [call for call in expr.atoms(sp.erf, sp.erfc) if call.free_symbols]


def _rearranged(whole: sp.Tuple, arguments: Sequence[sp.Expr]) -> list[sp.Expr] | None:
    """None unless some divisor is made of the tails alone."""
    xs, rests, bells = ([sp.Dummy(positive=True) for _ in arguments] for _ in range(3))
    replaced: dict[sp.Basic, sp.Expr] = {}
    for argument, x, rest, bell in zip(arguments, xs, rests, bells, strict=True):
        tail = bell / sp.sqrt(sp.pi) / (x + 1 / (2 * x + 2 / rest))
        for call in _calls(whole):
            if (sign := sp.cancel(call.args[0] / argument)) in (1, -1):
                erf = sign * (1 - tail)
                replaced[call] = erf if isinstance(call, sp.erf) else 1 - erf
        for call in whole.atoms(sp.exp):
            if (power := sp.cancel(-call.args[0] / argument**2)).is_Integer:
                replaced[call] = bell**power
        replaced |= _in_terms_of(x, argument, whole)
    first = arguments[0]
    ratios = [sp.exp(sp.factor(first - a) * sp.factor(first + a)) for a in arguments]
    found, has_tail_below = [], False
    for expr in whole.xreplace(replaced):
        field = Field(expr, *bells)
        fraction, places = field(expr), field.places(*bells)
        if (
            any(field.generators[place] not in bells for place in places)  # inside a function
            or len({sum(powers) for powers in collect(fraction.bottom, places)}) > 1
            or fraction.size > _MOST_TERMS
        ):
            return None
        found.append(_by_exponential(field, fraction, places, bells, ratios, arguments[0]))
        has_tail_below |= any(fraction.bottom.degrees()[i] for i in field.places(*rests))
    has_tail_below = has_tail_below and any(
        power.exp.is_negative and _calls(power.base) for power in whole.atoms(sp.Pow)
    )
    held = [_from_one(argument) for argument in arguments]
    meanings = dict(zip([*xs, *rests], [*held, *map(_rest, held)], strict=True))
    return [expr.xreplace(meanings) for expr in found] if has_tail_below else None


def _in_terms_of(x: sp.Dummy, argument: sp.Expr, whole: sp.Basic) -> dict[sp.Basic, sp.Expr]:
    """What is proportional to the difference in an argument such as (c - mu)/sigma."""
    above = [f for f in sp.Mul.make_args(argument) if f.free_symbols and (f.is_Add or f.is_Symbol)]
    if not above:
        return {}
    core = max(above, key=sp.count_ops)
    like = (
        total for total in whole.atoms(sp.Add, sp.Symbol) if total.free_symbols == core.free_symbols
    )
    ratios = {total: sp.cancel(total / core) for total in like if total.is_polynomial()}
    return {
        total: ratio * x * core / argument for total, ratio in ratios.items() if ratio.is_Number
    }


def _by_exponential(
    field: Field,
    fraction: Fraction,
    places: Sequence[int],
    bells: Sequence[sp.Dummy],
    ratios: Sequence[sp.Expr],
    nearest: sp.Expr,
) -> sp.Expr:
    """The fraction with each exponential as its ratio to the largest, times that one."""
    ratio_of = dict(zip(bells, ratios, strict=True))
    lowest = min(sum(powers) for powers in collect(fraction.bottom, places))

    def total(polynomial: object, shift: int) -> sp.Expr:
        terms = []
        for powers, coefficient in collect(polynomial, places).items():
            pairs = zip(places, powers, strict=True)
            factors = [
                _same(ratio_of[field.generators[i]], 0) ** int(n)
                for i, n in pairs
                if ratio_of[field.generators[i]] != 1
            ]
            scale = sp.exp(-int(sum(powers) - shift) * nearest**2)
            terms.append(field.factored(field.whole(coefficient)) * sp.Mul(*factors) * scale)
        return sp.Add(*terms)

    constant, below = field.whole(fraction.bottom).factors()
    degrees = (min(sum(powers) for powers in collect(p, places)) for p, _ in below)
    divisors = (total(p, degree) ** n for (p, n), degree in zip(below, degrees, strict=True))
    return total(fraction.top, lowest) / sp.Mul(constant, *divisors)
