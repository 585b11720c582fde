"""The last variant of a formula: on double-doubles, and interpolated across a divisor's zero."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import islice, product

import sympy as sp

from symfisher.evaluate.accuracy.variants import Input, in_double_double, listed
from symfisher.evaluate.portable.source import block, function_source, value_names
from symfisher.program.instructions import Program

_STEPS = (2.0**-12, 2.0**-24, 2.0**-8)  # small for fine detail, large for a zero of high order
_MOST_VARIABLES = 2
_NUDGE = 1e-9
_BITS_BELOW_NUDGED, _BITS_BELOW_NEXT = 22, 46
_WEIGHTS = tuple((-1) ** j * math.comb(7, j) for j in range(8))


def last_resort(
    exprs: Sequence[sp.Expr],
    program: Program,
    inputs: Sequence[Input],
    error_scales: Sequence[tuple[int, int]],
    tolerance: float,
    is_final: bool = True,
) -> str:
    """Defines `last_resort`, from a program for the expressions.

    An entry whose error is not small beside it may be at a root. It is then negligible beside its
    value at inputs that are nudged, and found in the same way. A multiple root in a count is too
    flat for that, and shows beside the value at the next count. Unless the verdict is final, a
    value that is known not to be 0 is left to a variant with more digits.
    """
    values, arguments = value_names(len(exprs)), listed(inputs)
    precise, nearby = ([f"{prefix}{i + 1}" for i in range(len(values))] for prefix in "te")
    judged = [
        f"settled({t}, {precise[i]}, {precise[j]}, {tolerance!r})"
        for t, (i, j) in zip(precise, error_scales, strict=True)
    ]
    nudged = [_nudged(x, _NUDGE * (2 + i) ** 0.5) for i, x in enumerate(inputs)]
    probes = [(", ".join(nudged), _BITS_BELOW_NUDGED)]
    counts = [x for x in inputs if x.symbol.is_integer]
    if counts and not any(x.is_sequence for x in inputs):  # a sequence has no next entry
        raised = (f"{x.name} + 1" if x in counts else x.name for x in inputs)
        probes.append((", ".join(raised), _BITS_BELOW_NEXT))
    verdict = f"good = negated({' | '.join(f'is_nan({v})' for v in values)})"

    def attempt(call: str, store: str, fill: str) -> list[str]:
        lines = [f"{', '.join(precise)} = {call.format(arguments)}"]
        lines += [*map(store.format, values, judged), verdict]
        for moved, bits in probes:
            roots = (f"at_root({t}, {e}, {bits})" for t, e in zip(precise, nearby, strict=True))
            if not is_final:
                roots = (f"where({root} == 0, 0, nan)" for root in roots)
            again = [
                f"{', '.join(nearby)} = {call.format(moved)}",
                *map(fill.format, values, roots),
            ]
            lines += block("if some(negated(good)):", [*again, verdict])
        return lines

    source = in_double_double("in_double_double", program, inputs)
    lines = attempt("in_double_double({})", "{0} = {1}", "{0} = where(is_nan({0}), {1}, {0})")
    most = _MOST_VARIABLES * (len(sp.Tuple(*exprs).free_symbols) > 1)  # else patches serve
    for number, (name, zeros) in enumerate(islice(zeros_of_divisors(exprs, inputs), most), start=1):
        fill = "{0} = where(used & is_nan({0}), {1}, {0})"
        source += _interpolated(f"across{number}", inputs, values, name)
        cases = [(spacing, zero.p, zero.q) for spacing, zero in product(_STEPS, zeros)]
        spacings, tops, bottoms = zip(*cases, strict=True)
        steps = [
            f"spacing = item({spacings!r}, step)",
            f"pole = exact(item({tops!r}, step)) / item({bottoms!r}, step)",
            f"used = negated(good) & (abs({name} - pole) < 0.4 * spacing)",
            *block("if some(used):", attempt(f"across{number}({{}}, pole, spacing)", fill, fill)),
        ]
        lines += block(f"for step in range({len(cases)}):", steps)
    note = "In about 31 digits and with unlimited exponents. An entry that is still unsure is nan."
    kinds = dict.fromkeys(values, "Real") | {"good": "Flag"}
    return source + function_source(
        "last_resort", [x.parameter() for x in inputs], note, lines, kinds
    )


def _nudged(x: Input, amount: float) -> str:
    """A value close by, which from the upper end of a range lies below."""
    if x.is_sequence:
        return x.name
    step, high = f"{amount:.2g}", x.interval.high
    if math.isfinite(high):
        step = f"where({x.name} < {float(high)!r}, {step}, -{step})"
    return f"nudged({x.name}, {step})"


def zeros_of_divisors(
    exprs: Sequence[sp.Expr], inputs: Sequence[Input]
) -> Iterator[tuple[str, list[sp.Rational]]]:
    """The name of each input, with the numbers inside its range at which a divisor vanishes."""
    whole, margin = sp.Tuple(*exprs), max(_STEPS)
    divisors = {power.base for power in whole.atoms(sp.Pow) if power.exp.is_negative}
    for x in (x for x in inputs if not x.symbol.is_integer):
        roots = {r for d in divisors if d.free_symbols == {x.symbol} for r in _roots(d, x.symbol)}
        if inside := [r for r in roots if x.interval.low + margin < r < x.interval.high - margin]:
            yield x.name, sorted(inside)


def _roots(divisor: sp.Expr, symbol: sp.Symbol) -> list[sp.Rational]:
    """The rational roots of a short polynomial. Of exp(a) - 1 or log(a), those at 0 and 1."""
    polynomial = divisor.as_poly(symbol)
    if polynomial is not None and polynomial.degree() <= 4 and polynomial.domain.is_Numerical:
        return list(polynomial.ground_roots())
    return [r for r in (sp.S.Zero, sp.S.One) if divisor.xreplace({symbol: r}) == 0]


def _interpolated(name: str, inputs: Sequence[Input], values: Sequence[str], variable: str) -> str:
    """Uses the barycentric formula on eight nodes. The highest differences estimate its error."""
    count = range(1, len(values) + 1)
    arguments = ", ".join("node" if x.name == variable else x.name for x in inputs)
    lines = ["total = exact(0)"]
    lines += [f"{prefix}{i} = exact(0)" for prefix in ("v", "e", "odd") for i in count]
    lines += [
        "for step in range(8):",
        "    node = pole + (step - 3.5) * spacing",
        f"    weight = item({_WEIGHTS!r}, step)",
        f"    term = weight / ({variable} - node)",
        "    total = total + term",
        f"    {', '.join(f't{i}' for i in count)} = in_double_double({arguments})",
    ]
    for i in count:
        lines.append(f"    v{i} = v{i} + term * t{i}")
        lines.append(f"    odd{i} = odd{i} + weight * t{i}")
        lines.append(f"    e{i} = e{i} + weight * (step - 3.5) * t{i}")
    lines += [
        f"v{i} = dd_widened(v{i} / total, scaled(abs(e{i}) + abs(odd{i}), -8))" for i in count
    ]
    note = f"By interpolation across the zero of a divisor, at {variable} = pole."
    parameters = [
        *(x.parameter("DoubleDouble") for x in inputs),
        "pole: DoubleDouble",
        "spacing: Real",
    ]
    return function_source(name, parameters, note, lines, dict.fromkeys(values, "DoubleDouble"))
