"""Eigenvalues that follow from structure, and traces as sums over them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.definite import definite_sign
from symfisher.algebra.matrix.nodes import product
from symfisher.algebra.matrix.structured import Banded, Circulant, Tridiagonal
from symfisher.algebra.matrix.words import Word, Words, hide_matrices, letters_of, monomial
from symfisher.algebra.scalar.field import Field


@dataclass(frozen=True)
class Span:
    """An index and its range."""

    index: sp.Symbol
    first: sp.Expr
    last: sp.Expr

    @property
    def limits(self) -> sp.Tuple:
        return sp.Tuple(self.index, self.first, self.last)

    def summed(self, term: sp.Expr) -> sp.Expr | None:
        """Return the sum over the index, if it has a closed form."""
        return None if term.has(self.index) else (self.last - self.first + 1) * term


@dataclass(frozen=True)
class Waves(Span):
    """The eigenvectors of banded matrices: waves round a ring, or along a fixed string."""

    size: sp.Expr
    ring: bool
    least_size: int = 1

    @property
    def angle(self) -> sp.Expr:
        return sp.pi * self.index * (2 / self.size if self.ring else 1 / (self.size + 1))

    def summed(self, term: sp.Expr) -> sp.Expr | None:
        """Sum a polynomial in the cosines too, unless small sizes would be exceptions."""
        if not term.has(self.index):
            return super().summed(term)
        z, plain = sp.Dummy(), term
        for cosine in term.atoms(sp.cos):
            if (k := sp.cancel(cosine.args[0] / self.angle)).is_Integer:
                plain = plain.xreplace({cosine: (z**k + z**-k) / 2})
        if plain.has(self.index) or any(
            x.base.has(z) and x.base != z and x.exp not in (2, 3, 4) for x in plain.atoms(sp.Pow)
        ):
            return None
        waves = [x.as_coeff_exponent(z) for x in sp.Add.make_args(sp.expand(plain))]
        sums = [self._cosine_sum(abs(k)) for _, k in waves]
        return (
            None
            if None in sums
            else sp.Add(*(c * x for (c, _), x in zip(waves, sums, strict=True)))
        )

    def _cosine_sum(self, k: int) -> sp.Expr | None:
        if k == 0:
            return self.last - self.first + 1
        if self.ring:
            return -self.first if k < self.least_size else None
        return sp.Integer(k % 2 - 1) if k < 4 else None

    def eigenvalue(self, matrix: Banded) -> sp.Expr:
        diagonal, *others = matrix.bands
        return diagonal + sum(2 * b * sp.cos(k * self.angle) for k, b in enumerate(others, 1))


@dataclass(frozen=True)
class Eigenspace:
    """What each of several matrices multiplies by on common eigenvectors, which `spans` index."""

    values: Mapping[sp.MatrixExpr, sp.Expr] = field(hash=False)
    multiplicity: sp.Expr = sp.S.One
    spans: tuple[Span, ...] = ()

    def value(self, matrix: sp.Basic) -> sp.Expr:
        """Return the eigenvalue of an expression in the matrices."""
        if not matrix.is_Matrix:
            return matrix
        if matrix in self.values:
            return self.values[matrix]
        if isinstance(matrix, sp.Identity | sp.ZeroMatrix):
            return sp.Integer(isinstance(matrix, sp.Identity))
        if isinstance(matrix, sp.MatAdd):
            return sp.Add(*map(self.value, matrix.args))
        if isinstance(matrix, sp.MatPow):
            return self.value(matrix.base) ** matrix.exp
        factors = _grouped(matrix.args) if isinstance(matrix, sp.MatMul) else matrix.args
        return sp.Mul(*map(self.value, factors))

    def total(self, term: sp.Expr) -> sp.Expr:
        """Return the sum of a function of the eigenvalues over the space."""
        limits, indices = [], [span.index for span in self.spans]
        if term.has(sp.cos):  # they cancel if the matrices are proportional
            field = Field(term)
            cancelled = field.factored(field(term))
            term = term if cancelled.has(*indices) else cancelled
        for span in self.spans:
            if (found := span.summed(term)) is None:
                limits.append(span.limits)
            else:
                term = found
        return self.multiplicity * (sp.Sum(term, *limits) if limits else term)


Spectrum = tuple[Eigenspace, ...]


def joint_spectrum(
    matrices: Sequence[sp.MatrixExpr], size: sp.Expr, names: Iterator[str]
) -> Spectrum | None:
    """Return common orthogonal eigenspaces, if the matrices' structure shows that they have any."""
    leaves = list(dict.fromkeys(leaf for matrix in matrices for leaf in leaves_of(matrix, size)))
    ones = [leaf for leaf in leaves if isinstance(leaf, sp.OneMatrix)]
    others = [leaf for leaf in leaves if leaf not in ones]
    if any(leaf.shape != (size, size) for leaf in leaves):
        return None
    if not leaves:
        return (Eigenspace({}, size),)
    if len(leaves) == 1 and (ones or _is_outer_product(leaves[0])):
        length = size if ones else sp.Trace(product(*reversed(leaves[0].args)))
        return Eigenspace({leaves[0]: length}), Eigenspace({leaves[0]: sp.S.Zero}, size - 1)
    if all(isinstance(leaf, sp.KroneckerProduct) for leaf in others):
        return _of_products(others, ones, names)
    if all(isinstance(leaf, Circulant) for leaf in others):
        least = max(2 * len(leaf.bands) - 1 for leaf in others)
        waves = Waves(_index(names), sp.Integer(len(ones)), size - 1, size, True, least)
        values = {leaf: waves.eigenvalue(leaf) for leaf in others}
        flat = {leaf: value.xreplace({waves.index: 0}) for leaf, value in values.items()}
        constant = [Eigenspace({**flat, leaf: size}) for leaf in ones]
        return (*constant, Eigenspace(values | dict.fromkeys(ones, sp.S.Zero), spans=(waves,)))
    if all(isinstance(leaf, Tridiagonal) for leaf in leaves):
        waves = Waves(_index(names), sp.S.One, size, size, ring=False)
        return (Eigenspace({leaf: waves.eigenvalue(leaf) for leaf in leaves}, spans=(waves,)),)
    return None


def _index(names: Iterator[str]) -> sp.Symbol:
    return sp.Symbol(next(names), integer=True)


def _of_products(
    products: Sequence[sp.KroneckerProduct], ones: Sequence[sp.OneMatrix], names: Iterator[str]
) -> Spectrum | None:
    halves = {
        x: (x.args[0], sp.KroneckerProduct(*x.args[1:]) if x.args[2:] else x.args[1])
        for x in products
    }
    sizes = [half.rows for half in halves[products[0]]]
    halves |= {leaf: tuple(sp.OneMatrix(n, n) for n in sizes) for leaf in ones}
    if any(
        half.shape != (n, n)
        for pair in halves.values()
        for half, n in zip(pair, sizes, strict=True)
    ):
        return None
    lefts, rights = (
        joint_spectrum([pair[k] for pair in halves.values()], sizes[k], names) for k in (0, 1)
    )
    if lefts is None or rights is None:
        return None
    return tuple(
        Eigenspace(
            {leaf: left.value(a) * right.value(b) for leaf, (a, b) in halves.items()},
            left.multiplicity * right.multiplicity,
            left.spans + right.spans,
        )
        for left in lefts
        for right in rights
    )


def leaves_of(matrix: sp.Basic, size: sp.Expr) -> Iterator[sp.MatrixExpr]:
    """What the matrix is built from. Operators on vec(X) are opened, as they act on each side."""
    if not matrix.is_Matrix or isinstance(matrix, sp.Identity | sp.ZeroMatrix):
        return
    is_operator = isinstance(matrix, sp.KroneckerProduct) and matrix.rows == size**2
    is_stack = isinstance(matrix, nodes.Vec) and matrix.args[0].shape == (size, size)
    if isinstance(matrix, sp.MatPow) and matrix.rows != size and matrix.has(nodes.Vec):
        yield matrix
    elif isinstance(matrix, sp.MatMul) and not _is_outer_product(matrix):
        yield from (leaf for factor in _grouped(matrix.args) for leaf in leaves_of(factor, size))
    elif is_operator or is_stack or isinstance(matrix, sp.MatAdd | sp.MatPow | sp.Transpose):
        yield from (leaf for arg in matrix.args for leaf in leaves_of(arg, size))
    else:
        yield matrix


def _is_outer_product(matrix: sp.Basic) -> bool:
    first = matrix.args[0] if isinstance(matrix, sp.MatMul) else sp.S.One
    return first.is_Matrix and first.cols == 1 and matrix.args[1:] == (sp.Transpose(first),)


def _grouped(factors: Sequence[sp.Basic]) -> list[sp.Basic]:
    """The factors, with each u uᵀ as one."""
    grouped: list[sp.Basic] = []
    for factor in factors:
        is_pair = grouped and isinstance(factor, sp.Transpose) and factor.arg == grouped[-1]
        grouped.append(sp.MatMul(grouped.pop(), factor) if is_pair and factor.rows == 1 else factor)
    return grouped


def by_joint_spectrum(expr: sp.Expr, size: sp.Expr, names: Iterator[str]) -> sp.Expr | None:
    """Write the traces in a scalar as sums over common eigenvalues, if they have any."""
    traces = hide_matrices(expr)[1].values()
    if not all(isinstance(x, sp.Trace) and x.arg.rows in (1, size) for x in traces):
        return None
    spectrum = joint_spectrum([trace.arg for trace in traces], size, names)
    return None if spectrum is None else over_spectrum(expr, spectrum)


def over_spectrum(expr: sp.Expr, spectrum: Spectrum) -> sp.Expr:
    """Write each trace in a scalar as a sum over the spectrum."""
    plain, back = hide_matrices(expr)
    sums = {x: sp.Add(*(s.total(s.value(back[x].arg)) for s in spectrum)) for x in back}
    return plain.xreplace(sums)


def relative_spectrum(matrices: Sequence[sp.MatrixExpr], words: Words) -> Spectrum | None:
    """Return eigenvalues relative to one of the matrices that is definite.

    They are found when the others are multiples of it, plus multiples of one matrix of rank one.
    """
    for reference in reversed(matrices):
        if not (sign := definite_sign(reference, words)):
            continue
        inverse = product(sign, sp.Inverse(reference))
        ratios: list[dict[Word, sp.Expr]] = [
            {(): sign} if x == reference else words.expand(product(inverse, x)).terms
            for x in matrices
        ]
        spikes = {word for ratio in ratios for word in ratio if word}
        if len(spikes) > 1 or not all(map(_has_rank_one, spikes)):
            continue
        size = reference.rows
        level = {x: sp.S(ratio.get((), 0)) for x, ratio in zip(matrices, ratios, strict=True)}
        if not spikes:
            return (Eigenspace(level, size),)
        (spike,) = spikes
        height = words.trace(monomial(spike))
        peak = {
            x: level[x] + r.get(spike, 0) * height for x, r in zip(matrices, ratios, strict=True)
        }
        return Eigenspace(peak), Eigenspace(level, size - 1)
    return None


def _has_rank_one(word: Word) -> bool:
    return any(x.shape[1] == 1 or (isinstance(x.base, sp.OneMatrix) and x.power > 0) for x in word)


def alternates(trace: sp.Basic, matrices: Sequence[sp.MatrixExpr]) -> bool:
    """Say whether the trace is unchanged when each of the matrices X becomes Rᵀ X R.

    Eigenvalues relative to a definite matrix then suffice to compute it.
    """
    word = letters_of(trace.arg) if isinstance(trace, sp.Trace) else ()
    return bool(word) and all(
        abs(letter.power) == 1
        and letter.power == -word[i - 1].power
        and _spans(letter.base, matrices)
        for i, letter in enumerate(word)
    )


def _spans(matrix: sp.MatrixExpr, matrices: Sequence[sp.MatrixExpr]) -> bool:
    terms = matrix.args if isinstance(matrix, sp.MatAdd) else (matrix,)
    factors = [
        [x for x in term.args if x.is_Matrix] if term.is_MatMul else [term] for term in terms
    ]
    return all(len(found) == 1 and found[0] in matrices for found in factors)
