"""A second attempt at an integral that is left, which closes all of it or nothing.

Each reduction turns a term into simpler ones. It keeps the finite part, as the rules do.
To add one, write a function and list it in REDUCTIONS.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.antiderivatives import antiderivative
from symfisher.algebra.scalar.calculus import BINDERS, derivative, is_undefined, with_exponentials
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.normal import normal, powers, with_normal_atoms
from symfisher.algebra.scalar.polynomials import as_linear, coefficients
from symfisher.algebra.scalar.signs import sign_of
from symfisher.algebra.scalar.tidy import is_zero, length
from symfisher.expect.cases import NoRuleError
from symfisher.expect.ends import between_ends, convergence_at
from symfisher.expect.frames import REAL, Frame
from symfisher.expect.kernels import FURTHER_RULES, RULES, by_rule
from symfisher.expect.kernels.quadratic import any_quadratic_divisor
from symfisher.expect.moves import exponentials, normal_quantiles, powers_of_distance, square_roots
from symfisher.expect.terms import Extent, shape_of, terms_of

# A constant, and the integrals that remain to be added to it.
Reduced = tuple[sp.Expr, list[tuple[sp.Expr, Extent]]]

DEEPEST = 8
HIGHEST_DIVISOR = 4
LONGEST_INTEGRAND, LONGEST_TERM = 1500, 90
_RATIONALISED = (sp.exp, sp.sin, sp.cos)
_SIMPLER_SLOPE = (sp.log, sp.atan, sp.polylog, sp.erf, sp.erfc, sp.expint, sp.asin, sp.acos)


def reduced_integral(expr: sp.Expr, over: Extent) -> sp.Expr | None:
    """What a dilogarithm leaves open may cancel with what the logarithms beside it leave.

    So must Gauss's function, or several of Lerch's, which are longer and slower than the integral.
    """
    if expr.has(*BINDERS) or length(expr) > LONGEST_INTEGRAND:
        return None
    expr = with_exponentials(expr, over.symbol)
    if (value := _of_sum(expr, over, DEEPEST, expr.has(sp.polylog))) is None:
        return None
    value = with_normal_atoms(value, over.outer)
    lerch = value.atoms(sp.lerchphi)
    unwanted = value.atoms(sp.Integral) | (lerch if len(lerch) > 1 else set())
    unwanted |= {call for call in value.atoms(sp.hyper) if len(call.ap) > len(call.bq)}
    names = {part: sp.Dummy() for part in unwanted}
    value = value.xreplace(names)
    cancels = all(is_zero(derivative(value, name), over.outer) for name in names.values())
    return value.xreplace(dict.fromkeys(names.values(), sp.S.Zero)) if cancels else None


def _of_sum(expr: sp.Expr, over: Extent, depth: int, partly: bool) -> sp.Expr | None:
    """With `partly`, terms with logarithms may stay integrals."""
    if not depth or not _may_close(expr, over):
        return None
    with suppress(TooLargeError, ZeroDivisionError):
        terms, values = terms_of(expr, over, True, HIGHEST_DIVISOR), []
        for term in sorted(sp.ordered(terms), key=length, reverse=True):
            if not is_zero(terms[term], over.outer):
                if (value := _of_term(term, over, depth, partly)) is None:
                    return None
                values.append(terms[term] * value)
        return sp.Add(*values)
    return None


def _may_close(expr: sp.Expr, over: Extent) -> bool:
    """No rule takes a divisor, a root or a logarithm of a sum that holds a special function."""
    v = over.symbol
    for node in expr.atoms(sp.Pow, sp.log):
        inner = node.args[0]
        if inner.is_Add and not (node.is_Pow and node.exp.is_Integer and node.exp > 0):
            functions = (f for f in inner.atoms(sp.Function) if f.has(v))
            if not all(isinstance(f, _RATIONALISED) and as_linear(f.args[0], v) for f in functions):
                return False
            if any(p.base.has(v) and not p.exp.is_Rational for p in inner.atoms(sp.Pow)):
                return False
    return True


@lru_cache(maxsize=4096)
def _of_term(term: sp.Expr, over: Extent, depth: int, partly: bool) -> sp.Expr | None:
    if (value := by_rule(term, over, (*RULES, *FURTHER_RULES))) is not None:
        return value
    for reduction in REDUCTIONS if length(term) <= LONGEST_TERM else ():
        with suppress(NoRuleError):
            for total, integrals in reduction(term, over):
                for integrand, within in integrals:
                    if (value := _of_sum(integrand, within, depth - 1, partly)) is None:
                        break
                    total += value
                else:
                    return None if is_undefined(total) else total
    return sp.Integral(term, (over.symbol, *over.ends)) if partly and term.has(sp.log) else None


def _is_smooth(term: sp.Expr, over: Extent) -> bool:
    parts = shape_of(term, over)
    roots = (root for root, power in parts.distances.items() if not power.is_positive)
    divisors = (base for base, power in parts.others.items() if not power.is_positive)
    return all(map(over.avoids, roots)) and all(sign_of(base, over.domain) for base in divisors)


def _in(frame: Frame) -> Reduced:
    return sp.S.Zero, [(len(frame.branches) * frame.constant * frame.weight, frame.over)]


def about_a_root(term: sp.Expr, over: Extent) -> Iterator[Reduced]:
    """Under an exponential, move the origin to the one point where the rest is singular."""
    v, parts = over.symbol, shape_of(term, over)
    lines = filter(None, (as_linear(log.args[0], v) for log in term.atoms(sp.log)))
    roots = {normal(root, over.outer) for _, root in lines}
    roots |= {r for r, power in parts.distances.items() if not (power.is_Integer and power > 0)}
    if parts.exponent and len(roots) == 1 and (roots != {0} or over.side_of(sp.S.Zero) == -1):
        yield _in(Frame.of(term, over).distance_from(roots.pop()))


def by_the_square(term: sp.Expr, over: Extent) -> Iterator[Reduced]:
    """For a normal kernel or a biquadratic divisor, on each side of 0."""
    v, parts, (lower, upper) = over.symbol, shape_of(term, over), over.ends
    degrees = [set(coefficients(base, v) or [1]) for base in parts.others]
    if parts.roots - {0} or any(n % 2 for found in (*degrees, parts.exponent) for n in found):
        return
    if not (parts.exponent or any(4 in found for found in degrees)):
        return
    sides = [over.ends] if over.side_of(sp.S.Zero) else [(lower, sp.S.Zero), (sp.S.Zero, upper)]
    if sides[1:] and (sign_of(lower, over.outer), sign_of(upper, over.outer)) != (-1, 1):
        return
    halves = (Frame.of(term, Extent(Variable(v, *ends), over.outer)) for ends in sides)
    squared = (half.distance_from(sp.S.Zero).power(sp.Integer(2)) for half in halves)
    yield sp.S.Zero, [part for frame in squared for part in _in(frame)[1]]


def at_real_roots(term: sp.Expr, over: Extent) -> Iterator[Reduced]:
    """Split a quadratic divisor whose roots are real but not rational."""
    v, parts = over.symbol, shape_of(term, over)
    for base, power in parts.others.items():
        plain = replace(parts, signed=sp.S.One, others={base: power})
        if (found := any_quadratic_divisor(plain, over)) and sign_of(
            found.spread, over.outer
        ) == -1:
            half, n = normal(sp.sqrt(-found.spread), over.outer), found.order
            rest = found.constant * normal(term / base**power, over.domain)
            pieces = [
                sp.binomial(-n, n - k) * (2 * gap) ** (k - 2 * n) / (v - found.centre - gap) ** k
                for gap in (half, -half)
                for k in range(1, n + 1)
            ]
            yield sp.S.Zero, [(piece * rest, over) for piece in pieces]


def by_parts(term: sp.Expr, over: Extent) -> Iterator[Reduced]:
    """Differentiate the logarithms and their like, or else integrate a pole of higher order."""
    if not _is_smooth(term, over):
        return
    v, factors = over.symbol, powers(term, over.domain)
    functions = [
        base**n
        for base, n in factors.items()
        if isinstance(base.as_coeff_Mul()[1], _SIMPLER_SLOPE) and n.is_Integer and n > 0
    ]
    poles = [
        base**n for base, n in factors.items() if as_linear(base, v) and n.is_Integer and n < -1
    ]
    choices = [normal(term / sp.Mul(*functions), over.domain)] if functions else []
    for part in dict.fromkeys([*choices, *poles]):
        rest = normal(term / part, over.domain)
        whole = antiderivative(part, v, over.domain)
        if whole is None or any(f.has(v) for f in whole.atoms(sp.log, sp.atan, sp.asinh)):
            continue
        if (edges := between_ends(whole * rest, over)) is not None:
            slope = sp.expand_func(derivative(rest, v))
            yield edges, [(-whole * slope, over)]
            return
    # log(p)**j*log(q) over p is the slope of a power of log(p), times log(q).
    for function, other in [functions, functions[::-1]] if len(functions) == 2 else []:
        base, n = function.as_base_exp()
        ratio = normal(term / (function * other * derivative(base, v)), over.domain)
        whole = ratio * base ** (n + 1) / (n + 1)
        if (
            not (ratio.has(v) or other.is_Pow)
            and (edges := between_ends(whole * other, over)) is not None
        ):
            yield edges, [(-whole * derivative(other, v), over)]


def by_half_tangent(term: sp.Expr, over: Extent) -> Iterator[Reduced]:
    """A rational function of waves, over at most one turn, is one of tan(angle/2)."""
    v, (lower, upper) = over.symbol, over.ends
    waves = [wave for wave in sp.ordered(term.atoms(sp.sin, sp.cos)) if wave.has(v)]
    lines = [as_linear(wave.args[0], v) for wave in waves]
    if not waves or None in lines or over.is_endless or not _is_finite(term, over):
        return
    slopes = [line[0] for line in lines if line]
    rate = slopes[0] * sp.gcd([normal(slope / slopes[0], over.outer) for slope in slopes])
    reach = normal(abs(rate) * (upper - lower) / 2, over.outer)
    if sign_of(sp.pi - reach, over.outer) not in (0, 1):
        return
    angle, end = sp.Dummy(real=True), sp.oo if reach == sp.pi else sp.tan(reach / 2)
    rational = {
        sp.sin(angle): 2 * REAL / (1 + REAL**2),
        sp.cos(angle): (1 - REAL**2) / (1 + REAL**2),
    }
    moved = {v: (lower + upper) / 2 + angle / abs(rate)}
    split = {w: sp.expand_trig(w.func(sp.expand(w.args[0].xreplace(moved)))) for w in waves}
    form = term.xreplace(split)
    if not (
        form.has(v) or (form := form.xreplace(rational)).has(angle)
    ) and form.is_rational_function(REAL):
        within = Extent(Variable(REAL, -end, end), over.outer)
        yield sp.S.Zero, [(2 * form / (abs(rate) * (1 + REAL**2)), within)]


def by_own_variable(term: sp.Expr, over: Extent) -> Iterator[Reduced]:
    """Make the first move that frees a function or a root. That would not keep a finite part."""
    v, inner = over.symbol, shape_of(term, over).others
    moves = [normal_quantiles, square_roots]
    if any(f.has(v) for base in inner for f in base.atoms(sp.exp)):
        moves.append(exponentials)
    if any(p.base == v and not p.exp.is_Integer for base in inner for p in base.atoms(sp.Pow)):
        moves.append(powers_of_distance)
    found = (move for suggest in moves for move in suggest(Frame.of(term, over)))
    for move in islice(found, 1 if inner and _is_finite(term, over) else 0):
        yield _in(move())


def _is_finite(term: sp.Expr, over: Extent) -> bool:
    return not any(convergence_at(term, side, over) for side in (1, -1))


REDUCTIONS = (
    about_a_root,
    by_the_square,
    by_parts,
    at_real_roots,
    by_half_tangent,
    by_own_variable,
)
