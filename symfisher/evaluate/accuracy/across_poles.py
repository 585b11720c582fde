"""The last variant of a formula: on double-doubles, and interpolated across a divisor's zero."""

from __future__ import annotations

import math
from collections.abc import Sequence

import sympy as sp

from symfisher.evaluate.accuracy.variants import Input, in_double_double, listed
from symfisher.evaluate.portable.source import block, function_source, value_names
from symfisher.program.instructions import Program

_STEPS = (2.0**-12, 2.0**-24, 2.0**-8)  # small for fine detail, large for a zero of high order
_MOST_ZEROS = 2
_NUDGE = 1e-9
_WEIGHTS = tuple((-1) ** j * math.comb(7, j) for j in range(8))


def last_resort(
    exprs: Sequence[sp.Expr],
    program: Program,
    inputs: Sequence[Input],
    error_scales: Sequence[tuple[int, int]],
    tolerance: float,
) -> str:
    """Defines `last_resort`, from a program for the expressions.

    An entry whose error is not small beside it may be at a root. It is then negligible beside its
    value at inputs that are nudged, and found in the same way.
    """
    values, arguments = value_names(len(exprs)), listed(inputs)
    precise, nearby = ([f"{prefix}{i + 1}" for i in range(len(values))] for prefix in "te")
    judged = [
        f"settled({t}, {precise[i]}, {precise[j]}, {tolerance!r})"
        for t, (i, j) in zip(precise, error_scales, strict=True)
    ]
    moved = ", ".join(
        x.name if x.is_sequence else _nudged(x, _NUDGE * (2 + i) ** 0.5)
        for i, x in enumerate(inputs)
    )
    verdict = f"good = negated({' | '.join(f'is_nan({v})' for v in values)})"

    def attempt(call: str, store: str, fill: str) -> list[str]:
        roots = map("at_root({}, {})".format, precise, nearby)
        again = [f"{', '.join(nearby)} = {call.format(moved)}", *map(fill.format, values, roots)]
        first = [f"{', '.join(precise)} = {call.format(arguments)}"]
        first += [*map(store.format, values, judged), verdict]
        return [*first, *block("if some(negated(good)):", [*again, verdict])]

    source = in_double_double("in_double_double", program, inputs)
    lines = attempt("in_double_double({})", "{0} = {1}", "{0} = where(is_nan({0}), {1}, {0})")
    for number, (name, zero) in enumerate(_zeros(exprs, inputs)[:_MOST_ZEROS], start=1):
        fill = "{0} = where(used & is_nan({0}), {1}, {0})"
        source += _interpolated(f"across{number}", inputs, values, name, zero)
        steps = [
            f"spacing = item({_STEPS!r}, step)",
            f"used = negated(good) & (abs({name} - {float(zero)!r}) < 0.4 * spacing)",
            *block("if some(used):", attempt(f"across{number}({{}}, spacing)", fill, fill)),
        ]
        lines += block(f"for step in range({len(_STEPS)}):", steps)
    note = "In about 31 digits and with unlimited exponents. An entry that is still unsure is nan."
    kinds = dict.fromkeys(values, "Real") | {"good": "Flag"}
    return source + function_source(
        "last_resort", [x.parameter() for x in inputs], note, lines, kinds
    )


def _nudged(x: Input, amount: float) -> str:
    """A value close by, which from the upper end of a range lies below."""
    step, high = f"{amount:.2g}", x.interval.high
    if math.isfinite(high):
        step = f"where({x.name} < {float(high)!r}, {step}, -{step})"
    return f"nudged({x.name}, {step})"


def _zeros(exprs: Sequence[sp.Expr], inputs: Sequence[Input]) -> list[tuple[str, sp.Rational]]:
    """Numbers inside the domain at which a divisor in a single input vanishes, with its name."""
    whole, margin = sp.Tuple(*exprs), max(_STEPS)
    if len(whole.free_symbols) < 2 or not whole.has(sp.Function, sp.Pow):
        return []
    divisors = {power.base for power in whole.atoms(sp.Pow) if power.exp.is_negative}
    found = set()
    for x in (x for x in inputs if not x.symbol.is_integer):
        roots = (r for d in divisors if d.free_symbols == {x.symbol} for r in _roots(d, x.symbol))
        found |= {
            (x.name, r) for r in roots if x.interval.low + margin < r < x.interval.high - margin
        }
    return sorted(found)


def _roots(divisor: sp.Expr, symbol: sp.Symbol) -> list[sp.Rational]:
    """The rational roots of a short polynomial. Of exp(a) - 1 or log(a), those at 0 and 1."""
    polynomial = divisor.as_poly(symbol)
    if polynomial is not None and polynomial.degree() <= 4 and polynomial.domain.is_Numerical:
        return list(polynomial.ground_roots())
    return [r for r in (sp.S.Zero, sp.S.One) if divisor.xreplace({symbol: r}) == 0]


def _interpolated(
    name: str, inputs: Sequence[Input], values: Sequence[str], variable: str, zero: sp.Rational
) -> str:
    """Uses the barycentric formula on eight nodes. The highest differences estimate its error."""
    count = range(1, len(values) + 1)
    centre = f"exact({zero.p}) / {zero.q}" if zero.q > 1 else f"exact({zero.p})"
    arguments = ", ".join("node" if x.name == variable else x.name for x in inputs)
    lines = ["total = exact(0)"]
    lines += [f"{prefix}{i} = exact(0)" for prefix in ("v", "e", "odd") for i in count]
    lines += [
        "for step in range(8):",
        f"    node = {centre} + (step - 3.5) * spacing",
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
    note = f"By interpolation across the zero of a divisor, at {variable} = {zero}."
    parameters = [*(x.parameter("DoubleDouble") for x in inputs), "spacing: Real"]
    return function_source(name, parameters, note, lines, dict.fromkeys(values, "DoubleDouble"))
