"""A program in complex ball arithmetic, at whatever precision it takes to settle the answer.

A matrix is an array of balls. A program with factorisations must have been certified.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Protocol

import mpmath
import numpy as np
from flint import acb, arb, ctx

from symfisher.errors import AccuracyError
from symfisher.precision import private_mp
from symfisher.program.budget import spend, spend_on_call
from symfisher.program.constants import as_ball, from_mpf, log2_of, to_mpf
from symfisher.program.functions.ball_matrices import OPERATIONS, as_balls, entrywise
from symfisher.program.functions.balls import NotReal, Undefined, term_steps, widened
from symfisher.program.instructions import Instruction, Program
from symfisher.program.operations import FUNCTIONS

_TIE_BITS = 1500  # two numbers that agree to this many bits are taken to be equal
_PERIODIC = ("sin", "cos", "tan", "besselj", "bessely")
_DEAR = ("loop", "polygamma", "zeta")
_ARITHMETIC: dict[str, Callable[..., acb]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": lambda z: acb(abs(z)),
}
COMPARISONS = {
    "positive": operator.gt,
    "nonnegative": operator.ge,
    "zero": operator.eq,
    "nonzero": operator.ne,
}

Point = Callable[[], Sequence[acb]]
"""The inputs, computed afresh at each working precision."""


class Method(Protocol):
    """What `Program.with_methods` must put in a loop, for it to run on balls."""

    def on_balls(self, inputs: Sequence[acb]) -> list[acb]: ...


class LoopRunner:
    """Runs the loops at one point, and reuses their values once precision passes `most_bits`."""

    def __init__(self, most_bits: float = math.inf) -> None:
        self.most_bits = most_bits
        self.final: dict[Method, list[acb]] = {}

    def __call__(self, loop: Method, inputs: list[acb]) -> list[acb]:
        if ctx.prec < self.most_bits:
            return loop.on_balls(inputs)
        if loop not in self.final:
            with ctx.workprec(self.most_bits):
                self.final[loop] = loop.on_balls(inputs)
        return self.final[loop]


def run_balls(
    program: Program, inputs: Sequence[Any], loops: LoopRunner | None = None
) -> list[acb]:
    """Gives the outputs, with a matrix as its entries by rows."""
    found = outputs(program, inputs, loops)
    return [z for x in found for z in (x.flat if isinstance(x, np.ndarray) else (x,))]


def outputs(program: Program, inputs: Sequence[Any], loops: LoopRunner | None = None) -> list[Any]:
    """Evaluate once at the current precision, leaving out branches that are not taken."""
    known: list[Any] = [None] * len(program.instructions)

    def value(place: int) -> Any:
        if known[place] is None:
            known[place] = compute(*program.instructions[place])
        return known[place]

    def compute(op: str, args: tuple[int, ...], detail: Any) -> Any:
        if op == "input":
            return inputs[detail]
        if op == "same":
            return value(args[1])
        if op == "select":
            test = value(args[0])
            return value(args[2 if test.is_zero() else 1]) if test.is_finite() else test
        if op == "loop":
            return (loops or LoopRunner())(detail, [value(arg) for arg in args])
        return _apply(op, [value(arg) for arg in args], detail)

    quick = 0
    for place, (op, args, _) in program.unconditional:
        if op in ("add", "sub", "mul"):  # most steps, so they skip the dispatch
            known[place] = _ARITHMETIC[op](known[args[0]], known[args[1]])
            quick += 1
        else:
            value(place)
    found = [known[place] for place in program.outputs]
    spend(5 + sum(z is not None for z in known) * (1.5 + term_steps()) - 1.3 * quick)
    return found


def _apply(op: str, args: list[Any], detail: Any) -> Any:
    if op == "const":
        return as_ball(detail)
    if op == "powi":
        return args[0] ** detail
    if op in OPERATIONS:
        return OPERATIONS[op](*args)
    if op in ("sum", "table"):
        return _over_an_index(op, detail, *args)
    if op in ("number", "data"):
        return as_balls(detail.values if op == "data" else detail)
    if np.ndarray in map(type, args):
        return entrywise(_ARITHMETIC.get(op) or (lambda *z: call_on_balls(op, z, detail)), *args)
    if op == "div" and args[1].is_zero():
        raise Undefined
    if op in _ARITHMETIC:
        return _ARITHMETIC[op](*args)
    if op in FUNCTIONS or op == "foreign":
        return call_on_balls(op, args, detail)
    if op == "part":
        return args[0][detail]
    if op in COMPARISONS:
        return _compare(op, args[0])
    decisive = acb(op == "either")
    return decisive if any(arg == decisive for arg in args) else args[0] * args[1]


def _over_an_index(op: str, program: Program, first: acb, last: acb, *args: Any) -> list[Any]:
    count = round(float((last - first).real)) + 1
    rows = (_terms(program, [first + k, *args]) for k in range(count))
    if op == "table":
        spend(count)
        return [np.array([row[0] for row in rows], object)[:, None]]
    return sum_of_rows(rows, len(program.outputs))


def sum_of_rows(rows: Iterable[Sequence[acb]], width: int) -> list[acb]:
    return reduce(lambda sums, row: list(map(operator.add, sums, row)), rows, [acb(0)] * width)


def _terms(program: Program, inputs: list[Any]) -> list[acb]:
    """A term without a value, such as x log(x) at an entry that is 0, may have a limit."""
    with suppress(Undefined, AccuracyError):  # as from a series with such a term
        terms = run_balls(program, inputs)
        if all(term.is_finite() for term in terms):
            return terms
    if len(program.outputs) > 1:
        return [_terms(program.only([k]), inputs)[0] for k in range(len(program.outputs))]
    # The entries become inputs, so that they can move.
    steps = list(program.instructions)
    entries = [k for k, step in enumerate(steps) if step.op in ("entry", "item")]
    point = [*inputs, *run_balls(replace(program, outputs=tuple(entries)), inputs)]
    for position, k in enumerate(entries, start=len(inputs)):
        steps[k] = Instruction("input", (), position)
    if not all(z.is_finite() for z in point if isinstance(z, acb)):
        return [acb("nan")]
    program, bits = replace(program, instructions=tuple(steps)), min(ctx.prec, 400) - 20
    movable = [isinstance(z, acb) and z.is_exact() for z in point]
    limit = partial(_limit, program, lambda: point, Goal(bits, 16 * bits), movable)
    for sides in ((1, -1), (1, 1)):
        with suppress(AccuracyError):  # at an end of the domain, a series has only one side
            found = limit(sides)
            break
    else:
        found = limit((-1, -1))
    return [acb("nan") if term is None else term for term in found]


def call_on_balls(op: str, args: Sequence[acb], detail: Any) -> acb:
    if not all(arg.is_finite() for arg in args):
        return acb("nan")
    spend(2 + ctx.prec * term_steps() / 40)
    if op in _PERIODIC and (bits := log2_of(abs(args[-1]))) > 1000:
        # Arb finds as many bits of pi, up to a limit at which it gives up.
        spend(bits**1.5 / 4000 if bits < 2**16 else 0)
    if op == "foreign":
        spend_on_call(ctx.prec**2 / 20 + log2_of(abs(args[-1]) + 1) ** 2, detail)
        return _through_mpmath(detail, args)
    if op == "floor" and _is_tie(args[0].real - (whole := (args[0].real + 0.5).floor())):
        return acb(whole)
    return FUNCTIONS[op].ball(*args)


def _is_tie(difference: arb) -> bool:
    return difference.contains(0) and log2_of(difference) < -_TIE_BITS


def _compare(op: str, z: acb) -> acb:
    x = arb(0) if _is_tie(z.real) else z.real
    if x.is_nan() or not z.imag.contains(0) or (x.contains(0) and not x.is_zero()):
        return acb("nan")
    return acb(int(COMPARISONS[op](x, 0)))


def _through_mpmath(name: str, args: Sequence[acb]) -> acb:
    """mpmath gives no error bound, so the radius comes from moving the arguments."""

    def at(shift: int) -> acb:
        parts = ((z.real.mid() + shift * z.rad(), z.imag) for z in args)
        moved = (private_mp.mpc(*(to_mpf(x, private_mp) for x in pair)) for pair in parts)
        function = getattr(private_mp, name)
        value = private_mp.mpc(function(*(z if z.imag else z.real for z in moved)))
        return acb(from_mpf(value.real), from_mpf(value.imag))

    try:
        with private_mp.workprec(ctx.prec + 20):
            return widened(at(0), abs(at(1) - at(0)) + abs(at(0)) * arb(2) ** -ctx.prec)
    except (ValueError, ZeroDivisionError, mpmath.libmp.NoConvergence) as error:
        raise Undefined from error


def power_of_two(exponent: float) -> arb:
    """Roughly 2**exponent, as an exact number."""
    if not math.isfinite(exponent):
        return arb(0 if exponent < 0 else "nan")
    return arb(2) ** math.floor(exponent) * 2 ** float(exponent % 1)


@dataclass(frozen=True)
class Goal:
    """How well the outputs are wanted.

    Output i is good when its radius is `bits` below its own size, or below the geometric mean of
    the two outputs that `error_scales[i]` names, or below 2**`floor`. If there are `error_scales`,
    only the outputs that have one are judged.
    """

    bits: int
    most_bits: int
    floor: float = -math.inf
    error_scales: Sequence[tuple[int, int]] = ()
    most_loop_bits: float = math.inf

    def is_met(self, values: Sequence[acb]) -> list[bool]:
        met, own = [], ((i, i) for i in range(len(values)))
        for value, pair in zip(values, self.error_scales or own, strict=False):
            good = value.is_finite() and value.rel_accuracy_bits() >= self.bits
            if not good and value.is_finite():
                scale = sum(log2_of(values[i].abs_lower()) for i in pair) / 2
                scale = scale if math.isfinite(scale) else -math.inf
                good = log2_of(value.rad()) <= max(scale - self.bits, self.floor)
            met.append(good or _is_infinite(value))
        return met


def _is_infinite(value: acb) -> bool:
    return value.real.rad() == 0 and math.isinf(float(value.real)) and not value.is_finite()


def sharpened(program: Program, point: Point, goal: Goal, start: int = 0) -> list[acb]:
    """Raise the precision until the goal is met, or as far as it allows."""
    precision, loops = start or goal.bits + 64, LoopRunner(goal.most_loop_bits)
    while True:
        with ctx.workprec(precision):
            inputs = point()
            values = run_balls(program, inputs, loops)
        met = goal.is_met(values)
        if all(met) or precision >= goal.most_bits:
            return values
        unbounded = all(good or not z.is_finite() for good, z in zip(met, values, strict=False))
        if unbounded and precision >= max(2 * start, _bits_for_a_pole(program, inputs, goal)):
            return values
        precision = min(2 * precision, goal.most_bits)


def _bits_for_a_pole(program: Program, inputs: Sequence[acb], goal: Goal) -> float:
    """The precision at which an output that is still unbounded is given up, where bits are dear.

    A denominator that cancels in powers of the inputs has shown its sign by then.
    """
    if not any(step.op in _DEAR for step in program.instructions):
        return math.inf
    sizes = (abs(log2_of(abs(z))) for z in inputs if isinstance(z, acb))
    return 600 + 4 * goal.bits + 8 * sum(filter(math.isfinite, sizes))


def settled(program: Program, point: Point, goal: Goal, start: int = 0) -> list[acb | None]:
    """The outputs, with None for each that could not be found as well as the goal asks."""
    try:
        values = sharpened(program, point, goal, start)
    except Undefined as error:
        count = len(goal.error_scales or program.outputs)
        return [acb("nan") if isinstance(error, NotReal) else None] * count
    return [
        acb(0)
        if value.contains(0) and (met or log2_of(abs(value)) < -0.75 * max(goal.most_bits, 2000))
        else value
        if met
        else None
        for value, met in zip(values, goal.is_met(values), strict=False)
    ]


def _limit(
    program: Program, point: Point, goal: Goal, movable: Sequence[bool], sides: tuple[int, int]
) -> list[acb | None]:
    """The outputs' limits at a singular point: what approaches from two sides agree on."""

    def approach(depth: int, side: int) -> list[acb | None]:
        def moved() -> list[acb]:
            step = side * arb(2) ** -depth
            # Unequal and changing weights keep the path off any surface such as a = b.
            return [
                z
                + (1 if z.is_zero() else abs(z)) * step * math.sqrt(depth + 7 * i * i * depth**0.5)
                if free
                else z
                for i, (z, free) in enumerate(zip(point(), movable, strict=True))
            ]

        return settled(program, moved, goal, start=min(4 * depth, goal.most_bits))

    depth = goal.bits + 70
    far = approach(depth, sides[0])
    near = far if all(value is None for value in far) else approach(depth + 60, sides[1])
    with ctx.workprec(goal.bits + 64):
        return [_common_value(a, b, goal.bits) for a, b in zip(far, near, strict=True)]


def with_limits(
    found: list[acb | None], program: Program, point: Point, goal: Goal
) -> list[acb | None]:
    """Puts the limit for each output that is missing. Only scalars that are not integers move."""
    if None not in found:
        return found
    movable = [
        isinstance(z, acb) and not s.is_integer
        for s, z in zip(program.inputs, point(), strict=True)
    ]
    if not any(movable):
        return found
    limits = _limit(program, point, goal, movable, (1, -1))
    return [b if a is None else a for a, b in zip(found, limits, strict=True)]


def _common_value(far: acb | None, near: acb | None, bits: int) -> acb | None:
    if far is None or near is None:
        return None
    if log2_of(abs(far - near)) <= log2_of(abs(near)) - bits + 4:
        return near
    return acb(0) if log2_of(abs(near)) < log2_of(abs(far)) - 20 else None


def real_part(value: acb | None, bits: int) -> arb:
    """The value if it is real, and else nan."""
    if value is None:
        return arb("nan")
    is_real = value.imag.contains(0) or log2_of(value.imag) < log2_of(value.real) - bits
    return value.real if is_real else arb("nan")
