"""Rules for the lowering that apply a structured matrix to a thin one, and never form it.

They cover diagonal, banded and AR(1) matrices, terms of low rank, Kronecker products, and the sums,
products and inverses of those. They also invert Xᵀ W X through the QR factorisation of X.
The operations that they add, such as `solve` and `factor`, are defined in `certified` and `bounds`.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

import sympy as sp

from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal, Entries, over_entries
from symfisher.algebra.matrix.forms import kronecker_pair
from symfisher.algebra.matrix.nodes import KnownByEntries, Unit, Written, product, total
from symfisher.algebra.matrix.structured import AR1, AR1Slope, Banded, Circulant, Tridiagonal
from symfisher.algebra.matrix.words import Words
from symfisher.evaluate.matrices.stable import BelowLargest, Factor
from symfisher.program.matrices import Matrices, SameShape, Scalars
from symfisher.program.patterns import element, entry_of, remainder

Matrix: TypeAlias = Any  # A SymPy matrix expression.
LARGE = 32
_MOST_TERMS = 256


class Bands(KnownByEntries):
    """Bands(size, d, e) is symmetric, with d in place (i, i) and e in place (i, i + 1)."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0], self.args[0]

    @property
    def free_symbols(self) -> set[sp.Basic]:
        return sp.Tuple(*self.args).free_symbols - {INDEX}


class Whitener(KnownByEntries):
    """A triangular T for which X T is nearly orthonormal."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].cols, self.args[0].cols


class Formed(SameShape):
    """A product that is computed first, and then used as one matrix."""


@dataclass(frozen=True)
class Facts:
    """`definite` holds the matrices that a condition makes so, and `sizes` has typical values."""

    words: Words
    definite: Collection[Matrix]
    sizes: Mapping[sp.Basic, int]
    forms_ar1: bool = False

    def size(self, expr: sp.Expr) -> float:
        value = sp.S(expr).xreplace(self.sizes)
        return float(value) if sp.S(value).is_Number else LARGE

    def is_definite(self, matrix: Matrix) -> bool:
        is_own = matrix.has(Bands, Whitener, Formed, BelowLargest, Factor)
        return matrix in self.definite or (not is_own and definite_sign(matrix, self.words) == 1)

    def is_narrow(self, size: sp.Expr, other: sp.Expr) -> bool:
        return 4 * self.size(size) < self.size(other) > LARGE


def needs_whole_ar1(expr: sp.Basic) -> bool:
    """Whether a trace takes every entry of the inverse of a sum that holds an AR(1) matrix.

    The recursion would then save nothing, and it loses more digits than the entries do.
    """
    return any(
        isinstance(inverse.arg, sp.MatAdd) and inverse.has(AR1)
        for trace in expr.atoms(sp.Trace)
        if not trace.has(sp.MatrixSymbol, sp.OneMatrix)
        for inverse in trace.atoms(sp.Inverse)
    )


def _at_end(size: sp.Expr, *places: int) -> sp.Expr:
    ends = (size + place if place < 0 else place for place in places)
    return sp.Add(*(sp.KroneckerDelta(INDEX, end, evaluate=False) for end in ends))


def turned(matrix: Matrix) -> Matrix:
    if isinstance(matrix, sp.Identity | Diagonal | Bands | Banded | AR1 | AR1Slope | sp.OneMatrix):
        return matrix if matrix.rows == matrix.cols else matrix._eval_transpose()
    if isinstance(matrix, sp.Inverse) and isinstance(matrix.arg, Bands):
        return matrix
    if isinstance(matrix, sp.MatAdd | sp.KroneckerProduct):
        return matrix.func(*map(sp.Transpose, matrix.args))
    return matrix.arg if isinstance(matrix, sp.Transpose) else sp.Transpose(matrix)


def _as_multiple(matrix: Matrix) -> tuple[sp.Expr, Matrix]:
    """Takes out the scalar factor of a multiple of one matrix."""
    scale, factors = matrix.as_coeff_matrices() if matrix.is_MatMul else (sp.S.One, [matrix])
    return (sp.S.One, matrix) if factors[1:] else (scale, factors[0])


def _moved_by(size: sp.Expr, steps: int) -> Matrix:
    """Gives the places of a ring, so many steps on."""
    return Entries(size, remainder(INDEX + size + steps, size))


class Structure:
    """The algebra of structured matrices, on expressions."""

    def __init__(self, facts: Facts, aliases: Mapping[sp.Basic, sp.Basic]) -> None:
        self.facts, self.aliases = facts, aliases
        self.inverted, self.is_implicit = cache(self._inverted), cache(self._is_implicit)

    def factors(self, matrix: Matrix) -> tuple[sp.Expr, list[Matrix]]:
        """Takes a product apart, with each structured inverse in the form that can be applied."""
        if isinstance(matrix, sp.MatMul):
            parts = [self.factors(x) if x.is_Matrix else (x, []) for x in matrix.args]
            found = [x for _, factors in parts for x in factors]
            kept = [x for x in found if not isinstance(x, sp.Identity)] or found[:1]
            return sp.Mul(*(scale for scale, _ in parts)), kept
        if isinstance(matrix, sp.Transpose):
            scale, factors = self.factors(matrix.arg)
            return scale, [turned(x) for x in reversed(factors)]
        simpler = self._simpler(matrix)
        return (sp.S.One, [matrix]) if simpler is None else self.factors(simpler)

    def _simpler(self, matrix: Matrix) -> Matrix | None:
        meaning = matrix.args[0] if isinstance(matrix, Written) else self.aliases.get(matrix)
        if meaning is not None:
            return meaning if self.is_implicit(meaning) else None
        if isinstance(matrix, sp.OneMatrix) and min(map(self.facts.size, matrix.shape)) > LARGE:
            return sp.MatMul(sp.OneMatrix(matrix.rows, 1), sp.OneMatrix(1, matrix.cols))
        if isinstance(matrix, AR1 | AR1Slope) and self.facts.size(matrix.rows) > LARGE:
            return self._by_recursion(matrix)
        if isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer and 0 < abs(matrix.exp) <= 4:
            base = matrix.base if matrix.exp > 0 else self.inverted(matrix.base)
            if base is not None and self.is_implicit(base):
                return product(*[base] * abs(matrix.exp))
        return None

    def _by_recursion(self, matrix: AR1 | AR1Slope) -> Matrix | None:
        size, rho, *order = matrix.args
        if order > [1] or self.facts.forms_ar1 or not self.facts.is_definite(AR1(size, rho)):
            return None
        whole = sp.Inverse(Bands(size, *_precision(size, rho)))
        slopes = (
            x.diff(r := sp.Symbol("r")).subs(r, rho) for x in _precision(size, sp.Symbol("r"))
        )
        return product(-1, whole, Bands(size, *slopes), whole) if order else whole

    def _is_implicit(self, matrix: Matrix) -> bool:
        """Whether it can be applied to a thin matrix without being formed."""
        factors = self.factors(matrix)[1]
        if factors != [matrix]:
            return self.cut(factors) is not None or all(map(self.is_implicit, factors))
        if isinstance(matrix, sp.Identity | Diagonal | Bands):
            return bool(matrix.rows == matrix.cols)
        if isinstance(matrix, sp.Inverse):
            return isinstance(matrix.arg, Bands)
        if self.facts.size(matrix.rows) <= LARGE:
            return False
        if isinstance(matrix, sp.MatAdd):
            return all(map(self.is_implicit, matrix.args))
        return isinstance(matrix, Circulant | Tridiagonal | sp.KroneckerProduct)

    def cut(self, factors: Sequence[Matrix]) -> int | None:
        """Finds the place in a product that shows it to have low rank."""
        inner = [(self.facts.size(x.rows), k) for k, x in enumerate(factors) if k]
        k = min(inner, default=(0, 0))[1]
        ends = factors[0].rows, factors[-1].cols
        return k if k and all(self.facts.is_narrow(factors[k].rows, end) for end in ends) else None

    def terms(self, matrix: Matrix) -> list[tuple[sp.Expr, list[Matrix], Matrix]]:
        """Takes a sum apart, into the scale and the factors of each term, and the term itself."""
        scale, factors = self.factors(matrix)
        if len(factors) > 1 or not isinstance(factors[0], sp.MatAdd):
            return [(scale, factors, matrix)]
        return [term for x in factors[0].args for term in self.terms(product(scale, x))]

    def bands(self, matrix: Matrix) -> tuple[sp.Expr, sp.Expr] | None:
        """Gives the entries on and beside the diagonal, if there are no others."""
        middle = side = sp.S.Zero
        for scale, factors, _ in self.terms(matrix):
            first = factors[0]
            if all(isinstance(x, Diagonal | sp.Identity) and x.rows == x.cols for x in factors):
                middle += sp.Mul(scale, *(x.body for x in factors if isinstance(x, Diagonal)))
            elif len(factors) == 1 and isinstance(first, Bands | Tridiagonal):
                d, e = first.args[1:] if isinstance(first, Bands) else first.bands
                middle, side = middle + scale * d, side + scale * e
            else:
                return None
        return middle, side

    def spectrum(self, matrix: Matrix) -> sp.Expr | None:
        """Gives eigenvalue i, where the entries show it."""
        if (bands := self.bands(matrix)) and bands[1] == 0:
            return bands[0]
        terms = self.terms(matrix)
        kinds = {type(x) for _, factors, _ in terms for x in factors} - {sp.Identity}
        if kinds not in ({Circulant}, {Tridiagonal}):
            return None
        size = matrix.rows
        angle = sp.pi * (2 * INDEX / size if Circulant in kinds else (INDEX + 1) / (size + 1))

        def wave(x: Matrix) -> sp.Expr:
            bands = x.bands if isinstance(x, Banded) else (sp.S.One,)
            return sp.Add(*((2 - (k == 0)) * b * sp.cos(k * angle) for k, b in enumerate(bands)))

        return sp.Add(*(sp.Mul(scale, *map(wave, factors)) for scale, factors, _ in terms))

    def with_low_rank(self, matrix: Matrix) -> tuple[Matrix, Matrix, Matrix] | None:
        """Writes a sum as B + U V, with a thin U and a positive definite B that can be inverted."""
        rest, lefts, rights = [], [], []
        for scale, factors, term in self.terms(matrix):
            if k := self.cut(factors):
                lefts.append(product(scale, *factors[:k]))
                rights.append(product(*factors[k:]))
            else:
                rest.append(term)
        if not (rest and lefts and self.facts.is_definite(base := total(*rest))):
            return None
        left = sp.BlockMatrix([lefts]) if lefts[1:] else lefts[0]
        right = sp.BlockMatrix([[x] for x in rights]) if rights[1:] else rights[0]
        return None if self.inverted(base) is None else (base, left, right)

    def _inverted(self, matrix: Matrix) -> Matrix | None:
        size, matrix = matrix.rows, self.aliases.get(matrix, matrix)
        scale, plain = _as_multiple(matrix)
        if isinstance(matrix, Bands):
            return None
        if isinstance(plain, AR1):
            return product(1 / scale, Bands(size, *_precision(size, plain.rho)))
        if isinstance(plain, sp.KroneckerProduct) and all(x.rows == x.cols for x in plain.args):
            return product(1 / scale, sp.KroneckerProduct(*map(sp.Inverse, plain.args)))
        if (bands := self.bands(matrix)) and bands[1] == 0:
            return Diagonal(size, size, 1 / bands[0])
        if self.facts.size(size) <= LARGE:
            return None
        if parts := self.with_low_rank(matrix):
            return _woodbury(self.inverted(parts[0]), *parts[1:])
        if not self.facts.is_definite(matrix):
            return None
        return sp.Inverse(Bands(size, *bands)) if bands else self._beyond_bands(matrix)

    def _beyond_bands(self, matrix: Matrix) -> Matrix | None:
        """Inverts a ring with two bands, or an AR(1) matrix plus a diagonal."""
        terms, size = self.terms(matrix), matrix.rows
        others = [term for term in terms if self.bands(term[2]) is None]
        if len(others) != 1 or len(others[0][1]) != 1:
            return None
        scale, (other,), _ = others[0]
        rest = total(sp.ZeroMatrix(size, size), *(t[2] for t in terms if t is not others[0]))
        middle, side = self.bands(rest) or (sp.S.Zero, sp.S.Zero)
        if isinstance(other, Circulant) and len(other.bands) == 2:
            d, e = (scale * band for band in other.bands)
            opened = Bands(size, middle + d + abs(e) * _at_end(size, 0, -1), side + e)
            ends = Entries(size, _at_end(size, 0) - sp.sign(e) * _at_end(size, -1))
            return _woodbury(sp.Inverse(opened), product(-abs(e), ends), sp.Transpose(ends))
        is_recursion = isinstance(other, sp.Inverse) and isinstance(other.arg, Bands)
        if is_recursion and side == 0 and scale.is_positive and self.facts.is_definite(rest):
            _, d, e = other.arg.args
            solve = sp.Inverse(Bands(size, d + scale / middle, e))
            return product(Diagonal(size, size, 1 / middle), solve, other.arg)
        return None

    def whitened(self, matrix: Matrix) -> tuple[Matrix, Matrix] | None:
        """Writes Xᵀ W X as T⁻ᵀ M T⁻¹, where M is as well conditioned as W. It gives T and M."""
        scale, factors = self.factors(self.aliases.get(matrix, matrix))
        x = factors[-1]
        is_design = isinstance(x, sp.MatrixSymbol) and x.cols not in (1, x.rows)
        if not (is_design and factors[0] == sp.Transpose(x) and factors[1:]):
            return None
        if self.facts.size(x.rows) < self.facts.size(x.cols):
            return None
        basis = Formed(sp.MatMul(x, Whitener(x)))
        return Whitener(x), Formed(product(scale, sp.Transpose(basis), *factors[1:-1], basis))

    def logdet_by_parts(self, matrix: Matrix) -> sp.Expr | None:
        def logdet(x: Matrix) -> sp.Expr:
            return sp.log(sp.Determinant(x), evaluate=False)

        size = matrix.rows
        if not (self.is_implicit(matrix) and self.facts.is_definite(matrix)):
            return None
        if (value := self.spectrum(matrix)) is not None:
            return over_entries(sp.log(value), size)
        scale, plain = _as_multiple(matrix)
        if isinstance(plain, AR1):
            return size * sp.log(scale) + (size - 1) * sp.log(1 - plain.rho**2)
        if isinstance(plain, sp.KroneckerProduct) and all(map(self.facts.is_definite, plain.args)):
            return size * sp.log(scale) + sp.Add(*(size / x.rows * logdet(x) for x in plain.args))
        if parts := self.with_low_rank(matrix):
            return logdet(parts[0]) + logdet(_capacitance(self.inverted(parts[0]), *parts[1:]))
        return None


def _precision(size: sp.Expr, rho: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Gives the bands of the inverse of an AR(1) matrix."""
    below = (1 - rho) * (1 + rho)
    return (1 + rho**2 * (1 - _at_end(size, 0, -1))) / below, -rho / below


def _capacitance(inverse: Matrix, left: Matrix, right: Matrix) -> Matrix:
    return total(sp.Identity(left.cols), Formed(product(right, inverse, left)))


def _woodbury(inverse: Matrix, left: Matrix, right: Matrix) -> Matrix:
    """Gives the inverse of B + U V, from that of B."""
    middle = sp.Inverse(_capacitance(inverse, left, right))
    return total(inverse, product(-1, inverse, left, middle, right, inverse))


class StructuredMatrices(Matrices):
    def __init__(self, facts: Facts, scalars: Scalars) -> None:
        super().__init__(scalars)
        self.facts, self.structure = facts, Structure(facts, scalars.aliases)

    def tabulated(self, node: Matrix) -> int:
        if isinstance(node, Formed):
            return self.place(*node.args)
        if isinstance(node, Whitener | Factor):
            return self.call("factor" if isinstance(node, Factor) else "whitener", *node.args)
        if isinstance(node, BelowLargest):
            return self.emit("sub", self.place(*node.args), self.call("largest", *node.args))
        if isinstance(node, Bands):
            return self._applied(node, self.place(sp.Identity(node.rows)), sp.S.One)
        return super().tabulated(node)

    def chain(self, factors: Sequence[Matrix]) -> int:
        """Starts where the product is narrowest, and works outwards."""
        scale, factors = self.structure.factors(product(*factors))
        sizes = [factors[0].rows, *(x.cols for x in factors)]
        cut = min(reversed(range(len(sizes))), key=lambda k: self.facts.size(sizes[k]))
        halves = []
        if left := factors[:cut]:
            halves.append(self._multiplied(left[:-1], self.place(left[-1]), sizes[cut]))
        if right := [turned(x) for x in reversed(factors[cut:])]:
            found = self._multiplied(right[:-1], self.place(right[-1]), sizes[cut])
            halves.append(self.emit("transposed", found))
        found = self.emit("matmul", *halves) if halves[1:] else halves[0]
        return self.times(scale, found)

    def _multiplied(self, factors: Sequence[Matrix], place: int, width: sp.Expr) -> int:
        for factor in reversed(factors):
            scale, parts = self.structure.factors(factor)
            for part in reversed(parts):
                place = self._applied(part, place, width)
            place = self.times(scale, place)
        return place

    def _applied(self, matrix: Matrix, place: int, width: sp.Expr) -> int:
        """Multiplies a value that has `width` columns by the matrix."""
        size, is_implicit = matrix.rows, self.structure.is_implicit(matrix)
        if is_implicit and isinstance(matrix, sp.Identity | Diagonal):
            return place if matrix.is_Identity else self._scaled(size, matrix.body, place)
        if isinstance(matrix, Bands):
            middle, side = matrix.args[1], matrix.args[2] * (1 - _at_end(size, -1))
            ahead = self._scaled(size, side, self._rolled(size, 1, place))
            behind = self._rolled(size, -1, self._scaled(size, side, place))
            return self.fold("add", [self._scaled(size, middle, place), ahead, behind])
        if isinstance(matrix, sp.Inverse) and isinstance(matrix.arg, Bands):
            _, middle, side = matrix.arg.args
            columns = (Entries(size, x) for x in (middle, side * (1 - _at_end(size, -1))))
            moves = (_moved_by(size, k) for k in (1, -1))
            return self.emit("tridiagonal_solve", *map(self.place, (*columns, *moves)), place)
        is_candidate = isinstance(matrix, sp.Inverse) and matrix.has(sp.KroneckerProduct)
        if is_candidate and width == 1 and (pair := kronecker_pair(matrix.arg, self.facts.words)):
            square = self.emit("reshaped", place, self.place(pair[0].rows))
            solved = self.emit("lyapunov", *map(self.place, pair), square)
            return self.emit("reshaped", solved, self.place(size))
        if not (is_implicit and self.facts.is_narrow(width, matrix.cols)):
            if isinstance(matrix, sp.Inverse) and self._is_dense(matrix.arg):
                is_thin = self.facts.is_narrow(width, size)
                return self.emit("solve", self.place(matrix.arg), place, detail=is_thin)
            return self.emit("matmul", self.place(matrix), place)
        return self._applied_by_parts(matrix, place, width)

    def _is_dense(self, matrix: Matrix) -> bool:
        return self.structure.inverted(matrix) is None and not self.structure.whitened(matrix)

    def _applied_by_parts(self, matrix: Matrix, place: int, width: sp.Expr) -> int:
        size = matrix.rows
        if isinstance(matrix, sp.MatAdd):
            return self.fold("add", [self._multiplied([x], place, width) for x in matrix.args])
        if isinstance(matrix, Tridiagonal):
            return self._applied(Bands(size, *matrix.bands), place, width)
        if isinstance(matrix, Circulant):
            moves = ((b, k) for n, b in enumerate(matrix.bands) for k in dict.fromkeys((n, -n)))
            return self.fold(
                "add", [self._scaled(size, b, self._rolled(size, k, place)) for b, k in moves]
            )
        *earlier, last = matrix.args
        first = sp.KroneckerProduct(*earlier) if earlier[1:] else earlier[0]

        def reshaped(place: int, rows: sp.Expr) -> int:
            return self.emit("reshaped", place, self.place(rows))

        place = self._multiplied([last], reshaped(place, last.cols), first.cols * width)
        place = reshaped(self.emit("transposed", place), first.cols)
        place = reshaped(self._multiplied([first], place, last.rows * width), first.rows * width)
        return reshaped(self.emit("transposed", place), size)

    def _scaled(self, size: sp.Expr, weight: sp.Expr, place: int) -> int:
        is_common = INDEX not in weight.free_symbols
        factor = self.place(weight) if is_common else self.call("per_row", Entries(size, weight))
        return self.emit("mul", factor, place)

    def _rolled(self, size: sp.Expr, steps: int, place: int) -> int:
        return self.emit("rows_at", place, self.place(_moved_by(size, steps))) if steps else place

    def inverse(self, matrix: Matrix) -> int:
        if isinstance(matrix, Bands):
            return self._applied(sp.Inverse(matrix), self.place(sp.Identity(matrix.rows)), sp.S.One)
        if found := self.structure.whitened(matrix):
            basis, middle = found
            return self.chain([basis, sp.Inverse(middle), sp.Transpose(basis)])
        simpler = self.structure.inverted(matrix)
        return super().inverse(matrix) if simpler is None else self.place(simpler)

    def trace(self, matrix: Matrix) -> int:
        scale, factors = self.structure.factors(matrix)
        if isinstance(matrix, sp.MatPow) and matrix.exp == 2 and factors == [matrix]:
            scale, factors = self.structure.factors(sp.MatMul(matrix.base, matrix.base))
        if (simpler := self._trace_by_parts(factors)) is not None:
            return self.place(scale * simpler)
        # It starts at the narrowest place, and there with an inverse, which then becomes a solve.
        keys = [(self.facts.size(x.rows), not isinstance(x, sp.Inverse)) for x in factors]
        start = keys.index(min(keys))
        factors = [*factors[start:], *factors[:start]]
        if len(factors) == 1 or (len(factors) == 2 and isinstance(factors[0], sp.Inverse)):
            found = super().trace(product(*factors))
        else:
            half = len(factors) // 2 if len({x.shape for x in factors}) == 1 else 1
            left, right = (self.place(product(*x)) for x in (factors[:half], factors[half:]))
            found = self.emit("total", self.emit("mul", self.emit("transposed", left), right))
        return self.times(scale, found)

    def _trace_by_parts(self, factors: Sequence[Matrix]) -> sp.Expr | None:
        size, structure = factors[0].rows, self.structure
        if bands := structure.bands(product(*factors)):
            return over_entries(bands[0], size)
        if len(factors) == 1 and isinstance(factors[0], sp.KroneckerProduct):
            is_square = all(x.rows == x.cols for x in factors[0].args)
            return sp.Mul(*map(sp.Trace, factors[0].args)) if is_square else None
        if any(x.rows != size for x in factors) or not all(map(structure.is_implicit, factors)):
            return None
        sums = [k for k, x in enumerate(factors) if isinstance(x, sp.MatAdd)]
        if not sums or math.prod([len(factors[k].args) for k in sums]) > _MOST_TERMS:
            return None
        k = sums[0]
        return sp.Add(
            *(sp.Trace(product(*factors[:k], x, *factors[k + 1 :])) for x in factors[k].args)
        )

    def entry(self, matrix: Matrix, i: sp.Expr, j: sp.Expr) -> int:
        if self.facts.size(matrix.cols) <= LARGE or not self.structure.is_implicit(matrix):
            return super().entry(matrix, i, j)
        scale, factors = self.structure.factors(matrix)
        first, k = factors[0], sp.Dummy("k", integer=True)
        if cut := self.structure.cut(factors):
            left, right = Formed(product(*factors[:cut])), Formed(product(*factors[cut:]))
            found = sp.Sum(element(left, i, k) * element(right, k, j), (k, 0, left.cols - 1))
        elif factors[1:] or isinstance(first, sp.Inverse | Bands):
            ends = sp.Transpose(Unit(matrix.rows, i)), Unit(matrix.cols, j)
            found = sp.Trace(product(ends[0], *factors, ends[1]))
        elif isinstance(first, sp.MatAdd):
            found = sp.Add(*(element(x, i, j) for x in first.args))
        else:
            found = entry_of(first, i, j)
        return self.place(scale * found)

    def definite(self, matrix: Matrix) -> int:
        if found := self.structure.whitened(matrix):
            has_rank = self.emit("positive", self.emit("largest", self.call("abs", found[0])))
            return self.emit("both", has_rank, super().definite(found[1]))
        if (value := self.structure.spectrum(matrix)) is not None:
            return self.emit("positive", self.call("least", Entries(matrix.rows, value)))
        if isinstance(matrix, AR1):
            return self.place(sp.Or(sp.Lt(matrix.rho**2, 1), sp.Lt(matrix.rows, 2), evaluate=False))
        return super().definite(matrix)

    def determinant(self, matrix: Matrix) -> int:
        simpler = self.structure.logdet_by_parts(matrix)
        return super().determinant(matrix) if simpler is None else self.call("exp", simpler)

    def logdet(self, matrix: Matrix) -> int:
        if found := self.structure.whitened(matrix):
            logs = over_entries(sp.log(element(found[0], INDEX, INDEX) ** 2), matrix.rows)
            return self.emit("sub", super().logdet(found[1]), self.place(logs))
        simpler = self.structure.logdet_by_parts(matrix)
        return super().logdet(matrix) if simpler is None else self.place(simpler)
