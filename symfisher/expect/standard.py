"""Recognising a kernel in a weight, and the last change of variable that makes it standard."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

import sympy as sp

from symfisher.algebra.scalar.normal import normal
from symfisher.algebra.scalar.polynomials import coefficients, completed_square
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero, length
from symfisher.expect.cases import NoRuleError
from symfisher.expect.features import centres, nodes, standard_line
from symfisher.expect.frames import Frame
from symfisher.expect.kernels.geometric import geometric_divisor
from symfisher.expect.terms import TermShape, shape_of


def kernels_of(frame: Frame) -> Iterator[tuple[str, Frame]]:
    """Name each kernel and give its standard frame, if the weight is one times simple factors."""
    parts = shape_of(frame.weight, frame.over)
    rational = [("rational", frame)] if _is_mellin(frame, parts) else []
    if parts.others:
        yield from rational
    with suppress(NoRuleError):
        yield from filter(None, [_as_kernel(frame, parts)])
    yield from rational


def _is_mellin(frame: Frame, parts: TermShape) -> bool:
    """A power of the variable times a rational function, on the half line."""
    if parts.exponent or frame.over.ends != (0, sp.oo) or set(parts.logs) - {0}:
        return False
    powers = [*parts.apart_from(0).values(), *parts.others.values()]
    squares = [completed_square(base, frame.symbol) for base in parts.others]
    is_rational = all(power.is_Integer for power in powers) and any(power < 0 for power in powers)
    return is_rational and all(square and square.centre != 0 for square in squares)


def _as_kernel(frame: Frame, parts: TermShape) -> tuple[str, Frame] | None:
    if found := _inverse_quadratic(frame, parts):
        return found
    if (series := geometric_divisor(parts, frame.over)) and not parts.power_at(0).is_Integer:
        return "Bose-Einstein", frame.moebius(series.step * frame.symbol)
    if not all(_is_multiplier(base, power, frame.symbol) for base, power in parts.others.items()):
        return None
    singular = {r: p for r, p in parts.distances.items() if not (p.is_Integer and p > 0)}
    if not all(frame.over.avoids(root) for root in singular):
        return None
    branch_points = [r for r, p in singular.items() if not p.is_Integer] + list(parts.logs)
    branch_points = list(dict.fromkeys(branch_points))
    if not (exponent := parts.exponent):
        return _beta(frame, parts, branch_points, list(singular))
    degrees = set(exponent)
    if degrees == {1}:
        return _gamma(frame, exponent[1], branch_points, list(singular))
    if degrees in ({2}, {1, 2}) and not singular and not branch_points:
        return _normal(frame, exponent)
    if degrees == {-1, 1} and frame.over.ends == (0, sp.oo) and set(branch_points) <= {0}:
        scale = normal(sp.sqrt(exponent[1] / exponent[-1]), frame.over.outer)
        return "Bessel", frame.moebius(scale * frame.symbol)
    return None


def _inverse_quadratic(frame: Frame, parts: TermShape) -> tuple[str, Frame] | None:
    """A whole power of a positive quadratic, over a part of the line."""
    polynomial = all(power.is_Integer and power > 0 for power in parts.distances.values())
    if parts.exponent or parts.logs or not polynomial or len(parts.others) != 1:
        return None
    [(base, power)] = parts.others.items()
    line = standard_line(base, frame) if power.is_Integer and power < 0 else None
    if line is None or frame.over.ends == (-sp.oo, sp.oo):
        return None
    return "inverse quadratic", frame.moebius(line)


def _is_multiplier(base: sp.Expr, power: sp.Expr, symbol: sp.Symbol) -> bool:
    """A polynomial in the variable, its powers and its logarithms."""
    inside = nodes(base, symbol)
    simple = all(
        node.is_Add
        or node.is_Mul
        or node.is_Symbol
        or (node.args[0] == symbol and (node.is_Pow or isinstance(node, sp.log)))
        for node in inside
    )
    return bool(power.is_Integer and power > 0 and simple)


def _gamma(
    frame: Frame, slope: sp.Expr, branch_points: list[sp.Expr], singular: list[sp.Expr]
) -> tuple[str, Frame] | None:
    v, (lower, upper) = frame.symbol, frame.over.ends
    decay = sign_of(-slope, frame.over.outer)
    if lower.is_finite is not False and upper.is_finite is not False:
        ends_only = all(root in (lower, upper) for root in branch_points)
        if ends_only and (len(branch_points) == 2 or decay is None):
            return "confluent", frame.moebius((v - lower) / (upper - lower))
    if len(branch_points) > 1 or decay is None:
        return None
    start = lower if decay == 1 else upper
    origin = next(iter(branch_points), start)
    if origin.is_infinite or frame.over.side_of(origin) != decay:
        return None
    return "gamma", frame.moebius(-slope * (v - origin))


def _normal(frame: Frame, exponent: Mapping[int, sp.Expr]) -> tuple[str, Frame] | None:
    if sign_of(exponent[2], frame.over.outer) != -1:
        return None
    centre = -exponent.get(1, 0) / (2 * exponent[2])
    precision = normal(sp.sqrt(-2 * exponent[2]), frame.over.outer)
    return "normal", frame.moebius(precision * (frame.symbol - centre))


def _beta(
    frame: Frame, parts: TermShape, branch_points: list[sp.Expr], singular: list[sp.Expr]
) -> tuple[str, Frame] | None:
    """Send the ends to 0 and 1, and the one other singular point to infinity."""
    v, outer, (lower, upper) = frame.symbol, frame.over.outer, frame.over.ends
    if lower.is_infinite and upper.is_infinite:
        return None

    def is_elsewhere(root: sp.Expr) -> bool:
        return not any(is_zero(root - end, outer) for end in (lower, upper) if not end.is_infinite)

    outside = [root for root in branch_points if is_elsewhere(root)]
    finite = not lower.is_infinite and not upper.is_infinite
    if finite and len(outside) == len({*branch_points, *singular}) == 1:
        return "power", frame.distance_from(outside[0])
    total = normal(sp.Add(*parts.distances.values()), outer)
    if finite and (not total.is_Integer or not outside):
        return (
            _truncated_beta(frame, branch_points)
            if outside
            else ("beta", frame.moebius((v - lower) / (upper - lower)))
        )
    if len(outside) > 1:
        return _truncated_beta(frame, branch_points)
    far = next(iter(outside + [root for root in singular if is_elsewhere(root)]), None)
    if far is None:
        return None
    if lower.is_infinite:
        return "beta", frame.moebius(upper - far, v - far)
    scale = 1 if upper.is_infinite else (upper - far) / (upper - lower)
    return "beta", frame.moebius(scale * (v - lower), v - far)


def _truncated_beta(frame: Frame, branch_points: list[sp.Expr]) -> tuple[str, Frame] | None:
    if len(branch_points) == 1:
        return "power", frame.distance_from(branch_points[0])
    if len(branch_points) > 2:
        return None
    v, (first, second) = frame.symbol, branch_points
    if frame.over.side_of(first) != frame.over.side_of(second):
        return "incomplete beta", frame.moebius((v - first) / (second - first))
    if sign_of(first - second, frame.over.outer) != frame.over.side_of(first):
        first, second = second, first
    return "incomplete beta", frame.moebius(v - first, v - second)


def without_location_and_scale(frame: Frame) -> Frame:
    """Return the shifted and rescaled frame that depends on the fewest parameters."""
    v, (lower, upper) = frame.symbol, frame.over.ends
    found = centres(nodes(frame.gathered_weight(), v), frame)
    if lower.is_infinite == upper.is_infinite:
        points = [*([] if lower.is_infinite else [(lower + upper) / 2, lower]), *found]
    else:
        points = [upper if lower.is_infinite else lower, *found]
    side = -1 if lower.is_infinite and not upper.is_infinite else 1
    lines = [side * (v - point) for point in dict.fromkeys(points)]
    # On an endless range a longer form may be the one from which the scale then drops.
    depth = 1 if frame.over.is_endless else 2
    frame = min(_shifted(frame, lines or [v]), key=lambda found: complexity(found)[:depth])
    lines = [frame.symbol / scale for scale in dict.fromkeys([*_scales(frame), sp.S.One])]
    return min(_shifted(frame, lines), key=lambda found: complexity(found)[0])


def complexity(frame: Frame) -> tuple[int, int]:
    parts = sp.Tuple(frame.weight, *frame.over.ends)
    return len(parts.free_symbols), length(parts)


def _shifted(frame: Frame, lines: list[sp.Expr]) -> Iterator[Frame]:
    for line in lines:
        with suppress(NoRuleError):
            yield frame.moebius(line)


def _scales(frame: Frame) -> Iterator[sp.Expr]:
    """Each size of the variable at which an argument is of order one, or two terms match."""
    v, outer = frame.symbol, frame.over.outer
    sizes = [(end, 1) for end in frame.over.ends if not end.is_infinite and end != 0]
    for node in nodes(frame.gathered_weight(), v):
        terms = coefficients(node.args[0], v) if node.is_Function or node.is_Pow else None
        if terms and (degree := max(terms, key=abs)):
            if node.is_Function and not isinstance(node, sp.log):
                sizes.append((1 / terms[degree], degree))
            elif 0 in terms and not (node.is_Pow and node.exp.is_Integer and node.exp > 0):
                sizes.append((terms[0] / terms[degree], degree))
    for size, degree in sizes:
        factors = sp.Mul.make_args(normal(size, outer))
        known = sp.Mul(*(f for f in factors if f.free_symbols and sign_of(f, outer) == 1))
        yield normal(known ** sp.Rational(1, degree), outer)
