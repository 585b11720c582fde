"""Choices of arrangement that the LaTeX and the text printer share."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement

import sympy as sp

from symfisher.algebra.names import unused_name
from symfisher.algebra.records import replace_symbols
from symfisher.derive.shapes import renamed
from symfisher.result import Quantity, Result

Definitions = Sequence[tuple[sp.Basic, sp.Basic]]


@dataclass(frozen=True)
class Line:
    """`sides` are all equal. `axes` label the rows of the last one, if it is a matrix."""

    sides: tuple[sp.Basic, ...]
    axes: tuple[sp.Basic, ...] = ()


class Between(sp.Basic):
    """A lower and an upper limit on one symbol, which print as one chain."""


class _HeldIntegral(sp.Integral):
    is_number = False


class _HeldSum(sp.Sum):
    is_number = False


def held(expr: sp.Basic) -> sp.Basic:
    """SymPy orders numbers by their value, and would work out a constant integral for that."""
    totals = (total for total in expr.atoms(sp.Integral, sp.Sum) if not total.has(sp.Indexed))
    constants = (total for total in totals if total.is_number)
    kinds = {c: (_HeldSum if isinstance(c, sp.Sum) else _HeldIntegral)(*c.args) for c in constants}
    return replace_symbols(expr, kinds) if kinds else expr


@lru_cache(maxsize=256)
def ordered_terms(total: sp.Expr) -> tuple[sp.Expr, ...]:
    """SymPy's order, but starting with a positive term: 1 - p rather than -p + 1."""
    terms = list(total.args) if total.is_Matrix else total.as_ordered_terms()
    first = next((i for i, term in enumerate(terms) if not _has_minus_sign(term)), 0)
    return (terms[first], *terms[:first], *terms[first + 1 :])


def _has_minus_sign(term: sp.Expr) -> bool:
    if isinstance(term, sp.MatMul):
        term = split_product(term)[0]
    coefficient = term.args[0] if term.is_Mul else term
    return bool(coefficient.is_Number and coefficient.is_extended_negative)


def split_product(product: sp.MatMul) -> tuple[sp.Expr, list[sp.MatrixExpr]]:
    """The scalar and the matrices."""
    factors = list(product.args)
    while any(isinstance(factor, sp.MatMul) for factor in factors):
        factors = [x for f in factors for x in (f.args if isinstance(f, sp.MatMul) else [f])]
    return sp.Mul(*(f for f in factors if not f.is_Matrix)), [f for f in factors if f.is_Matrix]


def signed(scalar: sp.Expr) -> tuple[str, sp.Expr]:
    return ("-", -scalar) if _has_minus_sign(scalar) else ("", scalar)


def as_fraction(product: sp.Expr) -> tuple[str, list[sp.Expr], list[sp.Expr]]:
    """The sign, and the factors above and below the line. SymPy's `fraction` may `simplify`."""
    number, rest = product.as_coeff_Mul()
    sign, number = signed(number)
    top: list[sp.Expr] = []
    bottom: list[sp.Expr] = []
    for factor in sorted(rest.as_ordered_factors(), key=lambda f: not _is_plain(f)):
        if _is_root(factor) and factor.base.is_Integer and sp.denom(number) % factor.base == 0:
            number, bottom = number * factor.base, [factor, *bottom]
        elif factor.is_Pow and factor.exp.is_Rational and factor.exp < 0:
            bottom.append(sp.Pow(factor.base, -factor.exp, evaluate=factor.exp == -1))
        else:
            top.append(factor)
    above, below = number.as_numer_denom()
    return sign, _under_one_root([above, *top]), _under_one_root([below, *bottom])


def _is_plain(factor: sp.Expr) -> bool:
    """A power of a number or of a declared symbol, which goes before labels and functions."""
    base, exponent = factor.as_base_exp()
    return bool(base.is_Atom and base.is_real and exponent.is_Number)


def _is_root(factor: sp.Expr) -> bool:
    return bool(
        factor.is_Pow
        and factor.exp == sp.S.Half
        and factor.base.is_Atom
        and factor.base.is_positive
    )


def _under_one_root(factors: list[sp.Expr]) -> list[sp.Expr]:
    roots = [factor for factor in factors if _is_root(factor)]
    joined = sp.sqrt(sp.Mul(*(root.base for root in roots)), evaluate=False)
    return [joined if f in roots else f for f in factors if f != 1 and f not in roots[1:]]


def distinct_entries(matrix: sp.MatrixBase) -> list[tuple[tuple[int, ...], sp.Expr]]:
    """Each entry with its place, counted from 0; of a symmetric matrix, the upper triangle."""
    if matrix.cols == 1:
        return [((i,), entry) for i, entry in enumerate(matrix)]
    symmetric = is_symmetric(matrix)
    return [
        ((i, j), matrix[i, j])
        for i in range(matrix.rows)
        for j in range(i if symmetric else 0, matrix.cols)
    ]


def is_symmetric(matrix: sp.MatrixBase) -> bool:
    return matrix.rows > 1 and matrix == matrix.T


def row_labels(result: Result) -> tuple[sp.Basic, ...]:
    """The parameters of a family in its mean are not what its canonical parameter lists."""
    return () if result.about.quantity == Quantity.CANONICAL_PARAMETER else result.about.axes


def symbols_of_connection(result: Result) -> list[Line]:
    """Those that are not 0, with the first two axes in one order. Other results have none."""
    params, matrix = result.about.params, result.expr
    shape = getattr(matrix, "shape", ())
    if result.about.quantity != Quantity.CONNECTION or shape != (len(params) ** 2, len(params)):
        return []
    pairs = combinations_with_replacement(enumerate(params), 2)
    return [
        Line((sp.Symbol(f"Gamma_{a}_{b}_{c}"), entry))
        for (i, a), (j, b) in pairs
        for c, entry in zip(params, matrix.row(i * len(params) + j), strict=True)
        if entry != 0
    ]


def labels_for(matrix: sp.MatrixBase, axes: Sequence[sp.Basic], first: int) -> Sequence[sp.Basic]:
    """The axes if they are plain symbols that fit the matrix, and else numbers from `first`."""
    fits = matrix.rows == len(axes) and matrix.cols in (1, matrix.rows)
    if fits and all(axis.is_Symbol for axis in axes):
        return axes
    return [sp.Integer(first + place) for place in range(max(matrix.shape))]


def common_factor(matrix: sp.MatrixBase) -> tuple[sp.Expr, sp.ImmutableMatrix]:
    """The powers that every nonzero entry has as they stand, and the matrix without them."""
    entries = [entry for entry in matrix if entry != 0]
    if len(entries) < 2 or not all(isinstance(e, sp.Expr) and not e.is_Matrix for e in entries):
        return sp.S.One, sp.ImmutableMatrix(matrix)
    found = [_powers(entry) for entry in entries]
    shared: Counter[sp.Expr] = Counter()
    for base in found[0]:
        exponents = [powers[base] for powers in found]
        if min(exponents) > 0 or max(exponents) < 0:
            shared[base] = min(exponents, key=abs)
    if not shared:
        return sp.S.One, sp.ImmutableMatrix(matrix)
    numbers = [entry.as_coeff_Mul(rational=True)[0] for entry in entries]
    number = sp.Rational(math.gcd(*(n.p for n in numbers)), math.gcd(*(n.q for n in numbers)))

    def rest(entry: sp.Expr) -> sp.Expr:
        left = (base ** (power - shared[base]) for base, power in _powers(entry).items())
        return sp.Mul(entry.as_coeff_Mul()[0] / number, *left)

    factor = sp.Mul(number, *(base**power for base, power in shared.items()))
    return factor, sp.ImmutableMatrix(matrix).applyfunc(rest)


def _powers(entry: sp.Expr) -> Counter[sp.Expr]:
    found: Counter[sp.Expr] = Counter()
    for factor in sp.Mul.make_args(entry.as_coeff_Mul()[1]):
        base, exponent = factor.args if factor.is_Pow and factor.exp.is_Rational else (factor, 1)
        if base != 1:
            found[base] += exponent
    return found


def definitions(result: Result) -> list[tuple[sp.Basic, sp.Basic]]:
    return [pair for definition in result.where for pair in definition.meanings.items()]


def named_symbols(parts: Iterable[sp.Basic]) -> list[sp.Basic]:
    """Every symbol, bound or free, in the order of the names."""
    found = sp.Tuple(*parts).atoms(sp.Symbol, sp.MatrixSymbol)
    return sorted(found, key=lambda symbol: symbol.name)


_ESTIMATORS = (Quantity.ESTIMATOR, Quantity.MLE)


def estimators(result: Result) -> dict[sp.Basic, sp.Basic]:
    """Each parameter with its hat."""
    taken = result.domain.symbols
    return {p: renamed(p, unused_name(f"{p.name}_hat", taken)) for p in result.about.params}


def label_of(result: Result) -> sp.Basic | None:
    """What the derivation calls its result, under a name that the result does not use."""
    last = result.conclusion.equation if result.steps else None
    if not isinstance(last, sp.Eq) or last.rhs != result.expr:
        return None
    if last.lhs in result.about.params and result.about.quantity in _ESTIMATORS:
        return estimators(result)[last.lhs]
    if not isinstance(last.lhs, sp.Symbol | sp.MatrixSymbol) or last.lhs.is_real:
        return last.lhs
    parts = (result.expr, *result.domain.symbols, *(symbol for symbol, _ in definitions(result)))
    return sp.Symbol(unused_name(last.lhs.name, named_symbols(parts)))


def derivative_at(slope: sp.Basic) -> tuple[sp.Expr, int, int] | None:
    """A derivative of a function in one argument, as (call, argument's position, order)."""
    point = {}
    if isinstance(slope, sp.Subs):
        slope, point = slope.expr, dict(zip(slope.variables, slope.point, strict=True))
    if not isinstance(slope, sp.Derivative) or len(slope.variable_count) != 1:
        return None
    call, (variable, order) = slope.expr, slope.variable_count[0]
    if not call.is_Function or [a for a in call.args if a.has(variable)] != [variable]:
        return None
    arguments = (argument.xreplace(point) for argument in call.args)
    return call.func(*arguments, evaluate=False), call.args.index(variable), order
