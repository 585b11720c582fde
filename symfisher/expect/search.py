"""A breadth-first search, of bounded size, for substitutions that turn a weight into a kernel."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symfisher.algebra.scalar.calculus import with_exponentials
from symfisher.expect.cases import NoRuleError
from symfisher.expect.frames import Frame
from symfisher.expect.moves import MOVES, logarithms, own_probability
from symfisher.expect.standard import as_kernel, burden, without_location_and_scale
from symfisher.expect.terms import separated

MOST_MOVES = 40
LONGEST_CHAIN = 5
MOST_KERNELS = 3


def routes(start: Frame, cdf: sp.Expr | None = None) -> Iterator[tuple[str | None, Frame]]:
    """Frames in which to integrate, with the name of their kernel. The last one has none."""
    seen = set()
    constant, weight = separated(with_exponentials(start.weight, start.symbol), start.over)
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
    yield None, min(map(without_location_and_scale, plain), key=burden)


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
            if kernel := as_kernel(frame):
                yield kernel
            if depth < LONGEST_CHAIN:
                waiting += [(found, depth + 1) for suggest in MOVES for found in suggest(frame)]
