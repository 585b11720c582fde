"""The substitutions that a weight suggests, and a bounded search for those that give a kernel.

To add a substitution, write a function and list it in MOVES.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.calculus import with_exponentials
from symfisher.algebra.scalar.equations import solutions
from symfisher.algebra.scalar.field import base_and_exponent
from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.probe import SAME, probes, value_at
from symfisher.algebra.scalar.signs import sign_of
from symfisher.expect.cases import NoRuleError
from symfisher.expect.features import (
    centres,
    exponents_of,
    inner_nodes,
    inner_parts,
    nodes,
    standard_line,
)
from symfisher.expect.frames import NEW, POSITIVE, Frame
from symfisher.expect.standard import complexity, kernels_of, without_location_and_scale
from symfisher.expect.terms import Extent, split_constant

# A move is carried out only when the search reaches it, and may then raise NoRuleError.
Move = Callable[[], Frame]
MOST_MOVES = 40
LONGEST_CHAIN = 5
MOST_KERNELS = 3


def exponentials(frame: Frame) -> Iterator[Move]:
    """Try exp(a*v + b) where that stands inside another function, or the ratio of two in a sum."""
    v = frame.symbol
    for node in inner_nodes(frame):
        exponents = [f.exp for f in node.atoms(sp.exp) if f.has(v)]
        gap = _gap(exponents, node, frame)
        base, exponent = base_and_exponent(node) if gap is None else (sp.E, gap)
        if not base.has(v) and as_linear(exponent, v):
            yield partial(lambda line: frame.moebius(line).exponential(), exponent * sp.log(base))


def _gap(exponents: Iterable[sp.Expr], node: sp.Expr, frame: Frame) -> sp.Expr | None:
    """The difference of two unrelated exponents in a sum.

    Its sign may need cases, which only a mixture is worth.
    """
    found, domain = list(sp.ordered(set(exponents))), frame.over.domain
    if not node.is_Add or len(found) != 2 or normal(found[0] / found[1], domain).is_Rational:
        return None
    gap = normal(found[1] - found[0], domain)
    is_mixture = node in sp.Mul.make_args(frame.weight) and frame.symbol == frame.branches[0]
    return gap if is_mixture or sign_of(gap, domain) else None


def logarithms(frame: Frame) -> Iterator[Move]:
    for node in inner_nodes(frame):
        if isinstance(node, sp.log) and (line := as_linear(node.args[0], frame.symbol)):
            yield partial(lambda root: frame.distance_from(root).logarithm(), line[1])


def powers_of_distance(frame: Frame) -> Iterator[Move]:
    """Try |v - c|**k, where the inner parts hold only that power of the distance from c."""
    for centre in centres(inner_nodes(frame), frame):
        yield partial(_common_power, frame, centre)
    for node in inner_nodes(frame):
        if (gap := _gap(exponents_of(frame.symbol, node), node, frame)) is not None:
            yield partial(lambda n: frame.distance_from(sp.S.Zero).power(n), gap)


def _common_power(frame: Frame, centre: sp.Expr) -> Frame:
    frame = frame.distance_from(centre)
    inner = sp.Tuple(*inner_parts(frame.gathered_weight(), frame.symbol))
    found = list(sp.ordered(set(exponents_of(frame.symbol, inner))))
    if not found:
        raise NoRuleError
    chosen = next((e for e in found if not e.is_Rational), found[0])
    ratios = [normal(e / chosen, frame.over.outer) for e in found]
    exponent = chosen * sp.gcd([r for r in ratios if r.is_Rational])
    if exponent == 1:
        raise NoRuleError
    return frame.power(exponent)


def ratios_of_distances(frame: Frame) -> Iterator[Move]:
    """Yield a Möbius map that sends a pole or a branch point of the inner parts to infinity."""
    poles, branch_points = [], []
    for node in inner_nodes(frame):
        line = (node.is_Pow or isinstance(node, sp.log)) and as_linear(node.args[0], frame.symbol)
        if line and (side := frame.over.side_of(line[1])):
            distance = side * (frame.symbol - line[1])
            if not (node.is_Pow and node.exp.is_Integer):
                branch_points.append(distance)
            elif node.exp < 0:
                poles.append(distance)
    for top, bottom in combinations(dict.fromkeys(branch_points + poles), 2):
        yield partial(frame.moebius, top, bottom)
    for pole in dict.fromkeys(poles):
        yield partial(frame.moebius, sp.S.One, pole)


def square_roots(frame: Frame) -> Iterator[Move]:
    """Try Euler's substitution, for asinh and for the square root of a positive quadratic."""
    for node in inner_nodes(frame):
        line = None
        if isinstance(node, sp.asinh) and as_linear(node.args[0], frame.symbol):
            line = node.args[0]
        elif node.is_Pow and node.exp.is_Rational and node.exp.q == 2:
            line = standard_line(node.base, frame)
        if line is not None:
            yield partial(lambda line: frame.moebius(line).euler(), line)


def cosines(frame: Frame) -> Iterator[Move]:
    """Try (1 + cos t)/2, for an angle t that sweeps half a turn or, symmetrically, a whole one."""
    v, (lower, upper) = frame.symbol, frame.over.ends
    waves = [node for node in nodes(frame.weight, v) if isinstance(node, sp.cos | sp.sin)]
    if waves and as_linear(waves[0].args[0], v) and not (upper - lower).has(sp.oo):
        yield partial(_haversine, frame, sp.pi * (2 * v - lower - upper) / (upper - lower))
        yield partial(_haversine, frame, sp.pi * (v - lower) / (upper - lower))


def _haversine(frame: Frame, angle: sp.Expr) -> Frame:
    frame = frame.moebius(angle).distance_from(sp.S.Zero)
    if frame.over.ends != (0, sp.pi):
        raise NoRuleError
    return frame.changed((1 + sp.cos(frame.symbol)) / 2, sp.acos(2 * NEW - 1), direction=-1)


def normal_quantiles(frame: Frame) -> Iterator[Move]:
    for node in inner_nodes(frame):
        if isinstance(node, sp.erfinv) and as_linear(node.args[0], frame.symbol):
            yield partial(_normal_quantile, frame, node.args[0])


def _normal_quantile(frame: Frame, line: sp.Expr) -> Frame:
    frame = frame.moebius(line)
    return frame.changed(sp.erfinv(frame.symbol), sp.erf(NEW))


def own_probability(frame: Frame, cdf: sp.Expr) -> Frame:
    """Change to the model's distribution function, whose density is 1 on the unit interval."""
    unit = Extent(Variable(POSITIVE, sp.S.Zero, sp.S.One), frame.over.outer)
    lower, upper = frame.over.ends
    for quantile in (
        solutions(cdf - POSITIVE, frame.symbol, unit.domain.extended(frame.over.variable)) or []
    ):
        miss = cdf.xreplace({frame.symbol: quantile}) - POSITIVE
        if all(
            value_at(lower, p) < value_at(quantile, p) < value_at(upper, p)
            and abs(value_at(miss, p)) < SAME
            for p in probes(unit.domain)
        ):
            return Frame(unit, sp.S.One, sp.S.One, (quantile,), cdf)
    raise NoRuleError


MOVES = (
    exponentials,
    powers_of_distance,
    logarithms,
    ratios_of_distances,
    square_roots,
    cosines,
    normal_quantiles,
)


def routes(start: Frame, cdf: sp.Expr | None = None) -> Iterator[tuple[str | None, Frame]]:
    """Yield frames in which to integrate, with the name of their kernel. The last one has none."""
    seen = set()
    constant, weight = split_constant(with_exponentials(start.weight, start.symbol), start.over)
    for name, frame in _kernels(replace(start, constant=start.constant * constant, weight=weight)):
        if (frame.weight, frame.over, len(frame.branches)) not in seen:
            seen.add((frame.weight, frame.over, len(frame.branches)))
            yield name, frame
        if len(seen) == MOST_KERNELS:
            break
    if cdf is not None:
        with suppress(NoRuleError):
            yield "uniform", own_probability(start, cdf)
    plain = [start]
    for move in logarithms(start):
        with suppress(NoRuleError):
            plain.append(move())
    yield None, min(map(without_location_and_scale, plain), key=complexity)


def _kernels(start: Frame) -> Iterator[tuple[str, Frame]]:
    waiting, seen = deque([(lambda: start, 0)]), set()
    for _ in range(MOST_MOVES):
        if not waiting:
            return
        move, depth = waiting.popleft()
        with suppress(NoRuleError):
            frame = move()
            if (frame.weight, frame.over) in seen:
                continue
            seen.add((frame.weight, frame.over))
            yield from kernels_of(frame)
            if depth < LONGEST_CHAIN:
                waiting += [(found, depth + 1) for suggest in MOVES for found in suggest(frame)]
