"""The real and imaginary parts of scalars and matrices, in which every symbol is real."""

from __future__ import annotations

from functools import lru_cache, reduce

import sympy as sp
from sympy.functions.elementary.hyperbolic import HyperbolicFunction
from sympy.functions.elementary.trigonometric import TrigonometricFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.nodes import product, total

Pair = tuple[sp.Expr, sp.Expr]

_HIGHEST_EXPANDED_POWER = 8


class NoParts(Exception):
    """No rule splits the expression that is its argument."""


def conjugate(value: sp.Expr) -> sp.Expr:
    """Every function is taken to be real on the real line, and to be off its branch cut."""
    return value.xreplace({sp.I: -sp.I})


def modulus(z: sp.Expr) -> sp.Expr:
    if not z.has(sp.I):
        return sp.Abs(z)
    if z.is_Mul:
        return sp.Mul(*map(modulus, z.args))
    if isinstance(z, sp.exp):
        return sp.exp(complex_parts(z.exp)[0])
    if z.is_Pow and not z.exp.has(sp.I):
        return modulus(z.base) ** z.exp
    return sp.sqrt(sum(part**2 for part in complex_parts(z)))


def angle(z: sp.Expr) -> sp.Expr:
    return sp.atan2(*reversed(complex_parts(z)))


@lru_cache(maxsize=4096)
def complex_parts(value: sp.Expr) -> Pair:
    """SymPy's own rules cannot tell that a part such as sqrt(a - b) is real, and multiply out."""
    if not value.has(sp.I):
        return value, sp.ZeroMatrix(*value.shape) if value.is_Matrix else sp.S.Zero
    if value is sp.I:
        return sp.S.Zero, sp.S.One
    return _of_matrix(value) if value.is_Matrix else _of_scalar(value)


def _of_scalar(z: sp.Expr) -> Pair:
    if (z.is_Pow or z.is_Function) and all(isinstance(arg, sp.Expr) for arg in z.args):
        real, imaginary = zip(*map(complex_parts, z.args), strict=True)
        if not any(imaginary):  # as in log(c*conj(c))
            return z.func(*real), sp.S.Zero
    match z:
        case sp.Add():
            real, imaginary = zip(*map(complex_parts, z.args), strict=True)
            return sp.Add(*real), sp.Add(*imaginary)
        case sp.Mul() | sp.exp():
            # One angle for all the exponentials, so that opposite phases cancel.
            turns, others = sp.sift(sp.Mul.make_args(z), _is_complex_exponential, binary=True)
            growth, phase = complex_parts(sp.Add(*(turn.exp for turn in turns)))
            phase = min(phase, sp.expand_mul(phase), key=sp.count_ops)
            size, rest = sp.sift(others, lambda factor: not factor.has(sp.I), binary=True)
            x, y = reduce(_times, map(complex_parts, rest), (sp.cos(phase), sp.sin(phase)))
            scale = sp.Mul(sp.exp(growth), *size)
            return scale * x, scale * y
        case sp.Pow():
            return _of_power(*z.args)
        case sp.log():
            return sp.log(modulus(z.args[0])), angle(z.args[0])
        case TrigonometricFunction() | HyperbolicFunction():
            return complex_parts(z.rewrite(sp.exp, deep=False))
        case sp.Sum() | sp.Integral() if not sp.Tuple(*z.limits).has(sp.I):
            x, y = (part and z.func(part, *z.limits) for part in complex_parts(z.function))
            return x, y
        case sp.Piecewise() if not any(test.has(sp.I) for _, test in z.args):
            cases = [(complex_parts(form), test) for form, test in z.args]
            x, y = (sp.Piecewise(*((pair[k], test) for pair, test in cases)) for k in (0, 1))
            return x, y
        case sp.Trace() | MatrixElement():
            x, y = (
                sp.S.Zero if part.is_ZeroMatrix else z.func(part, *z.args[1:])
                for part in complex_parts(z.args[0])
            )
            return x, y
    raise NoParts(z)


def _is_complex_exponential(factor: sp.Expr) -> bool:
    return isinstance(factor, sp.exp) and factor.has(sp.I)


def _times(first: Pair, second: Pair) -> Pair:
    (a, b), (c, d) = first, second
    return a * c - b * d, a * d + b * c


def _of_power(base: sp.Expr, exponent: sp.Expr) -> Pair:
    if exponent.is_Integer and abs(exponent) <= _HIGHEST_EXPANDED_POWER:
        x, y = complex_parts(base)
        if exponent < 0:
            x, y = x / (x**2 + y**2), -y / (x**2 + y**2)
        return reduce(_times, [(x, y)] * abs(int(exponent)))
    size, turn = (base, sp.S.Zero) if base.is_positive else (modulus(base), angle(base))
    p, q = complex_parts(exponent)
    scale, phase = size**p * sp.exp(-q * turn), p * turn + q * sp.log(size)
    return scale * sp.cos(phase), scale * sp.sin(phase)


def _of_matrix(matrix: sp.MatrixExpr) -> Pair:
    match matrix:
        case sp.MatrixBase():
            x, y = (matrix.applyfunc(lambda z, k=k: complex_parts(z)[k]) for k in (0, 1))
        case Indexwise():
            signed = (part.as_coeff_Mul() for part in complex_parts(matrix.body))
            x, y = (product(c, matrix.func(*matrix.args[:-1], part)) for c, part in signed)
        case sp.MatAdd():
            x, y = (total(*terms) for terms in zip(*map(complex_parts, matrix.args), strict=True))
        case sp.MatMul():
            scalar, factors = matrix.as_coeff_matrices()
            x, y = reduce(_matrix_times, map(complex_parts, factors), complex_parts(scalar))
        case sp.Transpose():
            x, y = (p.T if p.is_ZeroMatrix else sp.Transpose(p) for p in complex_parts(matrix.arg))
        case sp.MatPow() if matrix.exp.is_Integer and 0 < matrix.exp <= _HIGHEST_EXPANDED_POWER:
            x, y = reduce(_matrix_times, [complex_parts(matrix.base)] * int(matrix.exp))
        case sp.KroneckerProduct():
            x, y = reduce(_kronecker, map(complex_parts, matrix.args))
        case _:
            raise NoParts(matrix)
    return x, y


def _matrix_times(first: Pair, second: Pair) -> Pair:
    (a, b), (c, d) = first, second
    return total(product(a, c), product(-1, b, d)), total(product(a, d), product(b, c))


def _kronecker(first: Pair, second: Pair) -> Pair:
    (a, b), (c, d) = first, second
    return total(kron(a, c), product(-1, kron(b, d))), total(kron(a, d), kron(b, c))


def kron(left: sp.MatrixExpr, right: sp.MatrixExpr) -> sp.MatrixExpr:
    """SymPy's own does not drop a factor of zeros."""
    if left.is_ZeroMatrix or right.is_ZeroMatrix:
        return sp.ZeroMatrix(left.rows * right.rows, left.cols * right.cols)
    return sp.KroneckerProduct(left, right)
