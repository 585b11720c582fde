"""The matrices θ C + D: names for their eigenvalues, and exact results for rational C and D."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import ctx, fmpq, fmpq_mat, fmpq_poly

from symfisher.algebra.matrix.nodes import (
    Data,
    KnownByEntries,
    Printed,
    Written,
    can_write_out,
    product,
)

MOST_SEARCHED = 10**6
_ROUNDING = 4e-15  # of a cosine in doubles, beside the largest
_ROOT_ERROR = Fraction(1, 10**60)  # a root that is nearer to 0 may be 0


class Eigenvalues(KnownByEntries):
    """Eigenvalues(C, D) lists those of D⁻¹ C in rising order, for positive definite D."""

    label, template = "eigenvalues", r"\operatorname{eig}\left(%s\right)"

    @property
    def printed_parts(self) -> tuple[sp.Basic, ...]:
        direction, base = self.args
        is_plain = base in (sp.Identity(self.rows), Written(sp.Identity(self.rows)))
        return (direction if is_plain else product(sp.Inverse(base), direction),)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].rows, sp.S.One

    def _entry(self, i: sp.Expr, j: sp.Expr, **hints: Any) -> sp.Expr:
        pair = [_as_exact(matrix) for matrix in self.args]
        if None in pair or not sp.S(i).is_Integer:
            return sp.matrices.expressions.matexpr.MatrixElement(self, i, j)
        direction, base = map(_in_flint, pair)
        polynomial = (base.inv() * direction).charpoly()
        if not self.has(sp.Float, Data):
            return _real_roots(polynomial, repeated=True)[i][1]
        return sp.Float(
            sorted(float(x.real) for x, k in polynomial.complex_roots() for _ in range(k))[i]
        )


class Interior(Printed, sp.Expr):
    """Interior(C, D) is some t at which t C + D is positive definite."""

    label = "any_valid_point"
    template = r"\text{any } t \text{ with } t \left(%s\right) + %s \succ 0"
    is_commutative = is_real = True

    def doit(self, **hints: Any) -> sp.Expr:
        direction, base = map(_as_exact, self.args)
        if direction is None or base is None:
            return self
        found = RationalPencil(direction, base).interval()
        return found[1] if found else sp.nan


class Least(Printed, sp.Expr):
    """Least(value, test, ranges) is the least value at the indices where test > 0, or oo."""

    label = "least"
    is_commutative = is_extended_real = True

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {limits[0] for limits in self.args[2]}

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        value, test = map(printer._print, self.args[:2])
        ordered = ((low, index, high) for index, low, high in self.args[2])
        spans = [r" \le ".join(map(printer._print, parts)) for parts in ordered]
        spans += [] if self.args[1].is_positive else [f"{test} > 0"]
        return rf"\min\left\{{{value} : {', '.join(spans)}\right\}}"

    def doit(self, **hints: Any) -> sp.Expr:
        """Doubles find the index, and the value there is exact."""
        value, test, ranges = self.args
        if self.free_symbols or sp.prod(hi - lo + 1 for _, lo, hi in ranges) > MOST_SEARCHED:
            return self
        indices = [limits[0] for limits in ranges]
        grid = np.meshgrid(*(np.arange(int(lo), int(hi) + 1) for _, lo, hi in ranges))
        with np.errstate(all="ignore"):
            found = sp.lambdify(indices, [value, test], "numpy", dummify=True)(*grid)
        values, tests, _ = np.broadcast_arrays(*found, grid[0])
        counted = tests > _ROUNDING * np.abs(tests).max()
        if not counted.any():
            return sp.oo
        best = np.where(counted, values, np.inf).argmin()
        return value.xreplace(
            {j: sp.Integer(g.flat[best]) for j, g in zip(indices, grid, strict=True)}
        )


@dataclass(frozen=True)
class RationalPencil:
    """θ C + D for symmetric matrices of rationals."""

    direction: sp.ImmutableMatrix
    base: sp.ImmutableMatrix

    def at(self, point: sp.Rational) -> fmpq_mat:
        return _in_flint(self.direction) * fmpq(point.p, point.q) + _in_flint(self.base)

    @property
    def determinant(self) -> fmpq_poly:
        points = range(self.base.rows + 1)
        powers = fmpq_mat([[x**k for k in points] for x in points])
        values = fmpq_mat([[self.at(sp.Integer(x)).det()] for x in points])
        return fmpq_poly(powers.solve(values).entries())

    def log_determinant(self, theta: sp.Symbol) -> sp.Expr:
        """Return the logarithm of the determinant, up to a constant."""
        factors = self.determinant.factor()[1]
        return sp.Add(*(k * sp.log(_in_sympy(factor, theta)) for factor, k in factors))

    def interval(self) -> tuple[sp.Expr, sp.Rational, sp.Expr] | None:
        """Return the ends of the positive definite part with a simple point between, or None."""
        roots = _real_roots(self.determinant, repeated=False) if self.determinant else []
        near = [value for value, _ in roots] or [Fraction(0)]
        width = 4 * max(Fraction(1), -near[0], near[-1])
        ends = [(near[0] - width, -sp.oo), *roots, (near[-1] + width, sp.oo)]
        for (low, lower), (high, upper) in pairwise(ends):
            point = _simple_point(low, high)
            if _is_positive_definite(self.at(point)):
                return lower, point, upper
        return None

    def eigenvalues(self, point: sp.Rational) -> list[sp.Expr] | None:
        """Return the eigenvalues of (point C + D)⁻¹ C, if square roots suffice to write them."""
        polynomial = (self.at(point).inv() * _in_flint(self.direction)).charpoly()
        if any(factor.degree() > 2 for factor, _ in polynomial.factor()[1]):
            return None
        return [root for _, root in _real_roots(polynomial, repeated=True)]


def as_rational(matrix: sp.MatrixExpr) -> sp.ImmutableMatrix | None:
    """Return the matrix written out, if it is small and its entries are rational."""
    if matrix.free_symbols or not can_write_out(matrix):
        return None
    written = sp.ImmutableMatrix(matrix.as_explicit())
    return written if all(entry.is_Rational for entry in written) else None


def _as_exact(matrix: sp.MatrixExpr) -> sp.ImmutableMatrix | None:
    """The same, where a float counts as the rational that it is."""
    if matrix.free_symbols or not can_write_out(matrix):
        return None
    written = matrix.doit().as_explicit()
    return as_rational(written.xreplace({x: sp.Rational(x) for x in written.atoms(sp.Float)}))


def signature(matrix: sp.ImmutableMatrix) -> tuple[int, int]:
    """Count the positive and the negative eigenvalues of a symmetric matrix of rationals."""
    signs = [c > 0 for c in _in_flint(matrix).charpoly().coeffs() if c != 0]
    positive = sum(a != b for a, b in pairwise(signs))  # Descartes' rule is exact for real roots
    return positive, _in_flint(matrix).rank() - positive


def _is_positive_definite(matrix: fmpq_mat) -> bool:
    return all(c > 0 for c in (-matrix).charpoly().coeffs())


def _simple_point(low: Fraction, high: Fraction) -> sp.Rational:
    if low < 0 < high and min(-low, high) > _ROOT_ERROR:
        return sp.S.Zero
    middle, most = (low + high) / 2, 1
    while abs(middle.limit_denominator(most) - middle) > (high - low) / 4:
        most *= 2
    return sp.Rational(*middle.limit_denominator(most).as_integer_ratio())


def _real_roots(polynomial: fmpq_poly, repeated: bool) -> list[tuple[Fraction, sp.Expr]]:
    """In rising order, each to many digits and exactly."""
    found = []
    for factor, multiplicity in polynomial.factor()[1]:
        exact = sp.Poly(_in_sympy(factor, x := sp.Symbol("x")), x)
        for place, value in enumerate(_approximate_roots(factor)):
            root = sp.rootof(exact, place, radicals=exact.degree() <= 2)
            found += [(value, root)] * (multiplicity if repeated else 1)
    return sorted(found, key=lambda pair: pair[0])


def _approximate_roots(polynomial: fmpq_poly) -> list[Fraction]:
    with ctx.workprec(400):
        reals = [root.real.mid() for root, _ in polynomial.complex_roots() if root.imag == 0]
    return sorted(int(x.man_exp()[0]) * Fraction(2) ** int(x.man_exp()[1]) for x in reals)


def approximate_root(root: sp.CRootOf) -> sp.Rational:
    """Return a real root to 120 digits. SymPy's own bisection takes seconds."""
    polynomial = fmpq_poly([int(c) for c in reversed(root.poly.all_coeffs())])
    return sp.Rational(*_approximate_roots(polynomial)[root.index].as_integer_ratio())


def _in_flint(matrix: sp.ImmutableMatrix) -> fmpq_mat:
    return fmpq_mat(*matrix.shape, [fmpq(entry.p, entry.q) for entry in matrix])


def _in_sympy(polynomial: fmpq_poly, x: sp.Symbol) -> sp.Expr:
    return sp.Add(*(int(c) * x**k for k, c in enumerate(polynomial.numer().coeffs())))
