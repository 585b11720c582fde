"""Places that the formula of the information points to, however narrow its features are."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import combinations, product

import numpy as np
import sympy as sp
from scipy import optimize
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.designs.information import Factor, Information, as_numbers
from symfisher.fit.arrays import Array, ArrayFunction

_SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, sp.log)
_MOST_ARGUMENTS, _MOST_ROOTS = 40, 12
_SCALES = np.geomspace(1e-30, 1e30, 481)


@np.errstate(all="ignore")
def landmarks(information: Information) -> list[tuple[list[float], list[float]]]:
    """For each factor, where an argument turns or passes 0 or ±1, and where a formula may break.

    An argument in two factors is followed along the sides and the middle of the box. With more
    factors a grid has no room for all that, and takes only the turns along the middle.
    """
    factors = information.factors
    found: list[tuple[list[float], list[float]]] = [([], []) for _ in factors]
    for argument, is_switch in list(dict.fromkeys(_arguments(information)))[:_MOST_ARGUMENTS]:
        used = [k for k in range(len(factors)) if argument.has(_coordinate(k))]
        if not used:
            continue
        is_crowded = bool(used[1:] and factors[2:])
        lines = {j: _stations(factors[j])[-1 if is_crowded else 0 :] for j in used}
        function = ArrayFunction([argument], [_coordinate(k) for k in used])
        for k in used if function.is_quick else ():
            for line in product(*([None] if j == k else lines[j] for j in used)):
                along, scan = partial(_along, function, line), _scan(factors[k])
                turns = _turns(along, scan)
                found[k][0].extend(turns)
                for level in () if is_crowded else (0,) if is_switch else (-1, 0, 1):
                    roots = _roots(along, np.union1d(scan, turns), level)
                    found[k][is_switch and not used[1:]].extend(roots)
    return found


def _coordinate(k: int) -> sp.Symbol:
    return sp.Symbol(f"factor {k}", real=True)


def _arguments(information: Information) -> Iterator[tuple[sp.Expr, bool]]:
    """Those of functions and powers, and whether smoothness ends where they vanish."""
    result = information.result
    own = {factor.symbol: _coordinate(k) for k, factor in enumerate(information.factors)}
    for node in sp.ordered(result.written.atoms(sp.Function, sp.Pow, sp.Rel, sp.Max, sp.Min)):
        if isinstance(node, sp.Rel | sp.Max | sp.Min):
            parts = [(a - b, True) for a, b in combinations(node.args, 2) if not a.is_Matrix]
        elif node.is_Pow:
            is_plain = node.exp.is_Integer and node.exp > 0
            parts = [] if is_plain else [(node.base, True), (node.exp, False)]
        else:
            parts = [(part, isinstance(node, _SWITCHES)) for part in node.args]
        for part, is_switch in parts:
            if not isinstance(part, sp.Expr) or part.is_Matrix or part.is_number:
                continue
            part = as_numbers(result, part, information.values)
            rows = {x: own[x.parent] for x in part.atoms(MatrixElement) if x.parent in own}
            rows |= {x: own[x.base] for x in part.atoms(sp.Indexed) if x.base in own}
            part = part.xreplace(rows).xreplace({s: x for s, x in own.items() if s.is_Symbol})
            if not part.has(sp.MatrixExpr, sp.Indexed, sp.Integral, sp.Sum, sp.Subs, sp.Derivative):
                # A variable that is summed or integrated over shows the scale at a value of 1.
                bound = dict.fromkeys(part.free_symbols - set(own.values()), sp.S.One)
                if not (part := part.xreplace(bound)).has(sp.nan, sp.zoo, sp.oo, sp.I):
                    yield part, is_switch and not bound


def _stations(factor: Factor) -> list[float]:
    ends = [end for end in (factor.lower, factor.upper) if np.isfinite(end)]
    return [*ends, sum(ends) / 2] if ends[1:] else ends or [0.0]


def _scan(factor: Factor) -> Array:
    ends = _stations(factor)
    spread = np.add.outer([0, *ends], np.concatenate([-_SCALES, [0], _SCALES])).ravel()
    return np.unique(
        np.clip([*spread, *np.linspace(min(ends), max(ends), 257)], factor.lower, factor.upper)
    )


def _along(function: ArrayFunction, line: tuple[float | None, ...], x: Array) -> Array:
    return function(*(np.asarray(x if y is None else y, float) for y in line), repair=False)[0]


def _turns(function: Callable[[Array], Array], scan: Array) -> list[float]:
    values = function(scan)
    rises = np.diff(values)
    moving = np.flatnonzero(abs(rises) > 1e-9 * abs(values[1:]))
    turning = np.flatnonzero(np.diff(np.sign(rises[moving])))
    found = []
    for k in turning if len(turning) <= _MOST_ROOTS else ():
        start, stop, sign = scan[moving[k]], scan[moving[k + 1] + 1], np.sign(rises[moving[k]])
        best = optimize.minimize_scalar(
            lambda u, start=start, sign=sign: -sign * function(start + u),
            bounds=(0, stop - start),
            options={"xatol": 1e-9 * (stop - start)},
        )
        found.append(start + best.x)
    return found


def _roots(function: Callable[[Array], Array], scan: Array, level: float) -> list[float]:
    signs = np.sign(function(scan) - level)
    signed = np.flatnonzero(abs(signs) == 1)
    found = []
    for k in np.flatnonzero(np.diff(signs[signed]))[:_MOST_ROOTS]:
        ends = scan[signed[k : k + 2]]
        with suppress(ValueError):  # a gap without values lies between the two signs
            root = optimize.brentq(lambda x: function(x) - level, *ends, xtol=1e-300, disp=False)
            found.append(0.0 if abs(root) < _SCALES[0] else root)
    return found
