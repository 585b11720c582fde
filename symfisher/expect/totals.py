"""Integrals and series of a function over some indices, by the rules for expectations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.scalar.calculus import BINDERS
from symfisher.algebra.scalar.conditions import essential, narrow, positive
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.polynomials import as_linear
from symfisher.algebra.scalar.sums import closed_sum
from symfisher.algebra.scalar.tidy import is_zero, length, tidy
from symfisher.expect.cases import NoRuleError, by_cases
from symfisher.expect.ends import convergence_at
from symfisher.expect.expectations import LONGEST_DENSITY, Expectations, merged
from symfisher.expect.integrals import integrals, products_of_terms
from symfisher.expect.kernels.elementary import single_waves
from symfisher.expect.pieces import pieces, with_plain_limits
from symfisher.expect.sums import sums
from symfisher.expect.terms import Extent, shape_of
from symfisher.expect.values import Subtotal

LONGEST_TIDIED = 120  # one denominator for more takes long, and reads no better
_MOST_KERNELS = 12
_OPEN = sp.Dummy("open", real=True)

Total = tuple[sp.Expr, tuple[sp.Basic, ...]]


def total_of(expr: sp.Expr, indices: Sequence[Variable], domain: Domain) -> Total:
    """The total and the conditions for it to be finite, which are (false,) if it never is.

    What no rule takes stays an integral or a sum in the indices themselves.
    """
    if expr == 0 or not indices:
        return expr, ()
    needs: tuple[sp.Basic, ...] = ()
    constant, part = expr.as_independent(*(v.symbol for v in indices), as_Add=False)
    as_it_is = constant * _unevaluated(part, indices)
    for inner in reversed(indices):
        rest = [v for v in indices if v != inner]
        if any(sp.Tuple(v.lower, v.upper).has(inner.symbol) for v in rest):
            continue
        outer = [v.symbol for v in rest]
        constant, part = _apart(expr, inner, outer)
        value, needs = _over_one(part, Extent(inner, domain.extended(*rest)))
        if sp.false in needs:
            return sp.nan, (sp.false,)
        needs = tuple(c for c in needs if not c.has(*outer)) if value is None else needs
        if value is None and not sp.Tuple(part, inner.lower, inner.upper).has(*outer):
            value = _unevaluated(part, [inner])
        if value is not None and not sp.Tuple(*needs).has(*outer):
            whole, more = total_of(constant * value, rest, narrow(domain, *needs))
            needs = essential((*needs, *more), domain)
            # A long closed form inside an open total reads worse, and cancels.
            is_inside = any(total.has(*outer) for total in whole.atoms(*BINDERS))
            if not is_inside or length(whole) < 2 * length(as_it_is):
                return whole, needs
            break
    return as_it_is, needs


def with_closed_integrals(expr: sp.Basic, domain: Domain) -> sp.Basic:
    """Close every integral, such as the slope of an incomplete gamma function, or else none."""
    values = {}
    for integral in sorted(sp.ordered(expr.atoms(sp.Integral)), key=length, reverse=True):
        if len(integral.limits) > 1 or integral.function.has(*BINDERS):
            return expr
        values[integral], needs = total_of(
            integral.function, [Variable(*integral.limits[0])], domain
        )
        if needs or values[integral].has(*BINDERS):
            return expr
    return expr.xreplace(values)


def _apart(expr: sp.Expr, index: Variable, outer: Sequence[sp.Symbol]) -> tuple[sp.Expr, sp.Expr]:
    """The factor that is free of the index, and the rest. A square in an exponent stays whole."""
    constant, varying = expr.as_independent(index.symbol, as_Add=False)
    factors = list(sp.Mul.make_args(varying))
    for place, factor in enumerate(factors):
        if isinstance(factor, sp.exp) and factor.has(*outer):
            exponent = sp.expand_mul(factor.exp, deep=False)
            free, rest = exponent.as_independent(index.symbol, as_Add=True)
            constant, factors[place] = constant * sp.exp(free), sp.exp(rest)
    return constant, sp.Mul(*factors)


def _unevaluated(expr: sp.Expr, indices: Sequence[Variable]) -> sp.Expr:
    expr = sp.powsimp(expr, combine="exp")
    for v in reversed(indices):
        expr = (sp.Sum if v.integer else sp.Integral)(expr, (v.symbol, v.lower, v.upper))
    return expr


def _over_one(expr: sp.Expr, over: Extent) -> tuple[sp.Expr | None, tuple[sp.Basic, ...]]:
    """The closed form, or None, with the conditions that could be found."""
    is_bound = any(total.has_free(over.symbol) for total in expr.atoms(*BINDERS))
    if is_bound or length(expr) > LONGEST_DENSITY:
        return None, ()
    with suppress(NoRuleError, TooLargeError):
        cases = by_cases(partial(_in_case, expr, over.variable), over.outer)
        found = merged(cases, over.outer, has_atoms=False)
        return None if found.values[0].has(_OPEN) else found.values[0], found.conditions
    with suppress(TooLargeError):
        return None, essential(_convergence(expr, over), over.outer)
    return None, ()


def _in_case(expr: sp.Expr, index: Variable, domain: Domain) -> Expectations:
    parts = []
    for stretch, (form,) in pieces(sp.Tuple(expr), with_plain_limits(index, domain), domain):
        if form != 0:
            needs = essential(_convergence(form, Extent(stretch, domain)), domain)
            parts.append(Subtotal(conditions=needs))
            if sp.false not in needs:
                parts.append(_on_stretch(form, Extent(stretch, narrow(domain, *needs))))
    found = Subtotal.total(parts)
    value = _OPEN if found.left else found.closed
    return Expectations((value,), sp.S.One, essential(found.conditions, domain))


def _convergence(expr: sp.Expr, over: Extent) -> list[sp.Basic]:
    """A wave that runs on for ever does not make a total finite, so its envelope decides.

    A pole must lie outside the range.
    """
    v = over.symbol
    waves = (w for w in expr.atoms(sp.sin, sp.cos) if w.has(v) and w.args[0].is_polynomial(v))
    levels = {wave: sp.Rational(k + 2, 2 * k + 7) for k, wave in enumerate(sp.ordered(waves))}
    found: list[sp.Basic] = []
    for side in over.open_sides:
        envelope = expr.xreplace(levels) if over.ends[side == -1].is_infinite else expr
        found += convergence_at(envelope, side, over) or () if envelope != 0 else ()
    divisors = (f.base for f in sp.Mul.make_args(expr) if f.is_Pow and f.exp.is_negative)
    lines = filter(None, (as_linear(base, v) for base in divisors if not over.variable.integer))
    for root in (line[1] for line in lines if not over.avoids(line[1])):
        if sp.false in (convergence_at(expr, 1, Extent(Variable(v, root), over.outer)) or ()):
            gaps = [over.ends[0] - root, root - over.ends[1]]
            found.append(sp.Or(*(positive(gap, over.outer) for gap in gaps if not gap.has(-sp.oo))))
    return found


def _on_stretch(expr: sp.Expr, over: Extent) -> Subtotal:
    index = over.variable
    if index.integer and index.lower.is_finite and (closed := closed_sum(expr, index, over.domain)):
        domain = narrow(over.outer, *closed[1])
        parts = (tidy(x, domain) if length(x) <= LONGEST_TIDIED else x for x in closed[0])
        return Subtotal(sp.Add(*parts), conditions=tuple(closed[1]))
    if (value := _band_limited(expr, over)) is not None:
        return Subtotal(value)
    if _has_bump_in_divisor(expr, over) and index.lower.is_finite and index.upper.is_finite:
        odd = is_zero(
            expr + expr.xreplace({over.symbol: sum(over.ends) - over.symbol}), over.domain
        )
        return Subtotal(left=() if odd else ((over, expr),))
    whole = _against_kernel(expr, over)
    if not whole.left:
        return whole
    # A sum of pulses has a kernel for each product of two.
    groups = defaultdict(list)
    for term, coefficient in products_of_terms((expr,), over).items():
        kernel, rest = _kernel_and_rest(term, over)
        groups[kernel].append(coefficient * sp.Mul(*rest))
    if not 1 < len(groups) <= _MOST_KERNELS:
        return whole
    found = []
    for kernel, terms in groups.items():
        found.append(part := _against_kernel(kernel * sp.Add(*terms), over))
        if part.left or part.conditions:
            return whole
    return Subtotal.total(found)


def _has_bump_in_divisor(expr: sp.Expr, over: Extent) -> bool:
    """No substitution closes a spot on a background, and the search for one is long."""
    divisors = (p.base for p in expr.atoms(sp.Pow) if p.base.is_Add and p.exp.is_negative)
    bends = (e.exp.diff(over.symbol, 2) for base in divisors for e in base.atoms(sp.exp))
    return any(bend != 0 and not bend.has(over.symbol) for bend in bends)


def _band_limited(expr: sp.Expr, over: Extent) -> sp.Expr | None:
    """Waves over powers on the whole line, such as sinc pulses, whose poles cancel.

    Each term gives its finite part, which is the Fourier transform of a power.
    """
    v, total, roots = over.symbol, sp.S.Zero, set()
    expr = expr.replace(sp.sinc, lambda x: sp.sin(x) / x)
    if over.ends != (-sp.oo, sp.oo) or over.variable.integer or not expr.has(sp.sin, sp.cos):
        return None
    for term, coefficient in products_of_terms((expr,), over).items():
        shape = shape_of(term, over)
        waves = None if shape.exponent or shape.logs else single_waves(shape, v)
        if waves is None or len(shape.distances) != 1:
            return None
        [(root, power)] = shape.distances.items()
        if not (power.is_Integer and power < 0):
            return None
        roots.add(root)
        for size, wave in (pair for pair in waves if pair[1] != 1):
            rate, turned = wave.args[0].diff(v), wave.args[0].subs(v, root) - power * sp.pi / 2
            value = sp.sign(rate) * rate ** (-power - 1) * wave.func(sp.expand(turned))
            total += coefficient * shape.signed * size * sp.pi * value / sp.factorial(-power - 1)
    beside = (Extent(Variable(v, root), over.outer) for root in roots)
    return total if all(convergence_at(expr, 1, side) == () for side in beside) else None


def _against_kernel(expr: sp.Expr, over: Extent) -> Subtotal:
    kernel, rest = _kernel_and_rest(expr, over)
    return (sums if over.variable.integer else integrals)(kernel, [rest], over)[0]


def _kernel_and_rest(expr: sp.Expr, over: Extent) -> tuple[sp.Expr, tuple[sp.Expr, ...]]:
    """The factors that play the part of a density, and those that are multiplied out."""
    kernel, rest = sp.S.One, []
    for factor in sp.Mul.make_args(expr):
        base, exponent = factor.as_base_exp()
        is_whole = exponent.is_Integer and exponent > 0 and not isinstance(base, sp.sech)
        if is_whole or not factor.has(over.symbol):
            rest.append(factor)
        else:
            kernel *= factor
    return kernel, tuple(rest)
