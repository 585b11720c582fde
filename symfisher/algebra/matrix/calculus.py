"""Differentials and gradients of expressions in matrices, vectors and scalars."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix import nodes
from symfisher.algebra.matrix.nodes import SymmetricSymbol, product, total
from symfisher.algebra.matrix.structured import AR1, AR1Slope, Banded
from symfisher.algebra.matrix.words import (
    Letter,
    Word,
    Words,
    WordSum,
    hide_matrices,
    letters_of,
    monomial,
    trace_argument,
    word_product,
)
from symfisher.algebra.scalar.switches import ROUNDINGS
from symfisher.errors import NoClosedFormError, NotRegularError

Steps = Mapping[sp.Basic, sp.Basic]


@dataclass(frozen=True)
class Coordinate:
    """A scalar, vector or matrix variable. Bilinear forms are written in its two directions."""

    symbol: sp.Basic
    symmetric: bool = False

    @property
    def left(self) -> sp.Basic:
        return self._direction("'")

    @property
    def right(self) -> sp.Basic:
        return self._direction("''")

    @property
    def zero(self) -> sp.Basic:
        return zero_like(self.symbol)

    @property
    def spread(self) -> sp.MatrixExpr:
        """The matrix that turns the free entries of a matrix coordinate into its vec."""
        rows, columns = self.symbol.shape
        return nodes.Duplication(rows) if self.symmetric else sp.Identity(rows * columns)

    def _direction(self, primes: str) -> sp.Basic:
        name = f"d{self.symbol.name}{primes}"  # no declared name has a prime
        if not self.symbol.is_Matrix:
            return sp.Symbol(name, real=True)
        return (nodes.SymmetricDirection if self.symmetric else nodes.Direction)(
            name, *self.symbol.shape
        )


def coordinates_of(params: Sequence[sp.Basic], domain: Domain) -> tuple[Coordinate, ...]:
    symmetric = set(domain.symmetric)
    return tuple(Coordinate(param, param in symmetric) for param in params)


def zero_like(expr: sp.Basic) -> sp.Basic:
    return sp.ZeroMatrix(*expr.shape) if expr.is_Matrix else sp.S.Zero


def leftwards(coordinates: Sequence[Coordinate]) -> Steps:
    return {c.symbol: c.left for c in coordinates}


def rightwards(coordinates: Sequence[Coordinate]) -> Steps:
    return {c.symbol: c.right for c in coordinates}


def held_still(coordinates: Iterable[Coordinate]) -> Steps:
    """Zero for both directions of each of these coordinates."""
    return {direction: c.zero for c in coordinates for direction in (c.left, c.right)}


def differential(expr: sp.Basic, steps: Steps) -> sp.Basic:
    """Return the first-order change in `expr` when each variable in `steps` moves by its step."""
    if expr in steps:
        return steps[expr]
    return rule(expr, steps) if expr.has(*steps) else zero_like(expr)


def second_differential(expr: sp.Expr, coordinates: Sequence[Coordinate], words: Words) -> sp.Expr:
    """Return the Hessian, as a bilinear form in the coordinates' left and right directions."""
    first = words.scalar(differential(expr, leftwards(coordinates)))
    return words.normal(differential(first, rightwards(coordinates)))


def gradient(linear: sp.Expr, direction: sp.Basic, words: Words) -> sp.Basic:
    """Return the G for which the terms of `linear` in this direction add up to <G, direction>."""
    if not direction.is_Matrix:
        return words.normal(differential(words.scalar(linear), {direction: sp.S.One}))
    parts = [WordSum(direction.shape, {})]
    for coefficient, word in linear_terms(words.scalar(linear), direction, words):
        parts.append(cofactor(word, direction, words).times(coefficient))
    return words.written(words.add(*parts))


def linear_terms(
    linear: sp.Expr, direction: sp.Basic, words: Words
) -> Iterator[tuple[sp.Expr, Word]]:
    """Yield each trace that holds the direction, as its coefficient and its word."""
    plain, back = hide_matrices(linear)
    for mask, atom in back.items():
        if atom.has(direction):
            if not isinstance(atom, sp.Trace | MatrixElement):
                raise _no_rule(atom)
            yield plain.diff(mask).xreplace(back), letters_of(trace_argument(atom))


def cofactor(word: Word, direction: sp.Basic, words: Words) -> WordSum:
    """Return the G with tr(word) = <G, direction>. It is symmetric if the direction is."""
    for k, (base, _, turned) in enumerate(word):
        if isinstance(base, nodes.RealForm | nodes.Packed) and base.has(direction):
            # Each is the other's adjoint, but for a factor of 2.
            rest = word_product(word[k + 1 :] + word[:k], base.rows)
            if isinstance(base, nodes.Packed):
                back = nodes.RealForm(rest if turned else sp.Transpose(rest))
                return words.expand(gradient(nodes.inner(back, base.args[0]) / 2, direction, words))
            inside = (Letter(nodes.Packed(rest), transposed=True), *letters_of(base.args[0]))
            return words.expand(cofactor(inside, direction, words).expr).times(sp.Integer(2))
    place = next((i for i, letter in enumerate(word) if letter.base == direction), None)
    if place is None:
        raise _no_rule(next(letter.base for letter in word if letter.base.has(direction)))
    rest = words.multiply(
        monomial(word[place + 1 :], word[place].shape[1]), monomial(word[:place], word[0].shape[0])
    )
    if isinstance(direction, SymmetricSymbol):
        return words.add(rest, words.transpose(rest)).times(sp.S.Half)
    return rest if word[place].transposed else words.transpose(rest)


def partial_slope(plain: sp.Basic, x: sp.Symbol, back: Steps) -> sp.Basic:
    """Return the derivative of a masked expression. One that hides a jump is refused."""
    slope = plain.diff(x)
    jumps = [f for f in plain.atoms(*ROUNDINGS, sp.sign, sp.Heaviside) if f.has(x)]
    is_flat = not any(entry != 0 for entry in (slope if slope.is_Matrix else [slope]))
    jumps += [f for f in plain.atoms(sp.Piecewise) if is_flat and f.has(x)]
    if jumps and (is_flat or slope.has(sp.DiracDelta, sp.Derivative, sp.Subs)):
        raise NotRegularError(
            f"{min(jumps, key=str).xreplace(back)} moves in steps, so the Cramér-Rao theory does "
            "not apply. Use a smooth function."
        )
    return slope


def _no_rule(node: sp.Basic) -> NoClosedFormError:
    return NoClosedFormError(
        f"There is no rule for the derivative of {node} in a matrix or vector. Write it with "
        "sums, products, transposes, inverses, entries, trace, det and logdet."
    )


@singledispatch
def rule(node: sp.Basic, steps: Steps) -> sp.Basic:
    """Return the differential of a node that depends on the variables."""
    if node.is_Matrix or isinstance(node, sp.Sum | sp.Product | sp.Integral):
        raise _no_rule(node)
    plain, back = hide_matrices(node)
    if plain.is_Symbol and back:
        raise _no_rule(node)
    moves = {mask: differential(atom, steps) for mask, atom in back.items()}
    moves |= {symbol: step for symbol, step in steps.items() if not symbol.is_Matrix}
    slopes = [partial_slope(plain, x, back) * move for x, move in moves.items() if move != 0]
    return sp.Add(*slopes).xreplace(back)


@rule.register(sp.Trace)
@rule.register(sp.Transpose)
@rule.register(nodes.Vec)
@rule.register(nodes.RealForm)
@rule.register(nodes.Packed)
@rule.register(MatrixElement)
def _of_linear_map(node: sp.Basic, steps: Steps) -> sp.Basic:
    return node.func(differential(node.args[0], steps), *node.args[1:])


@rule.register(sp.Determinant)
def _of_determinant(node: sp.Determinant, steps: Steps) -> sp.Basic:
    return node * sp.Trace(product(sp.Inverse(node.arg), differential(node.arg, steps)))


@rule.register(sp.MatAdd)
def _of_sum(node: sp.MatAdd, steps: Steps) -> sp.Basic:
    return total(*(differential(term, steps) for term in node.args))


@rule.register(sp.MatMul)
def _of_product(node: sp.MatMul, steps: Steps) -> sp.Basic:
    return total(*(product(*factors) for factors in _each_moved(node.args, steps)))


@rule.register(sp.KroneckerProduct)
def _of_kronecker(node: sp.KroneckerProduct, steps: Steps) -> sp.Basic:
    return total(*(sp.KroneckerProduct(*factors) for factors in _each_moved(node.args, steps)))


def _each_moved(factors: Sequence[sp.Basic], steps: Steps) -> Iterator[list[sp.Basic]]:
    for i, factor in enumerate(factors):
        yield [*factors[:i], differential(factor, steps), *factors[i + 1 :]]


@rule.register(sp.MatPow)
def _of_power(node: sp.MatPow, steps: Steps) -> sp.Basic:
    if not node.exp.is_Integer:
        raise _no_rule(node)
    if node.exp == -1:
        return product(-1, node, differential(node.base, steps), node)
    factor = node.base if node.exp > 0 else sp.Inverse(node.base)
    return differential(product(*[factor] * abs(int(node.exp))), steps)


@rule.register(sp.ImmutableMatrix)
def _of_entries(node: sp.ImmutableMatrix, steps: Steps) -> sp.Basic:
    units = {place: nodes.Unit(*place) for n in node.shape for place in ((n, i) for i in range(n))}
    rows, columns = node.shape
    if not any(symbol.is_Matrix and node.has(symbol) for symbol in steps):
        moving = [x for x in steps if node.has(x)]
        return total(*(product(steps[x], partial_slope(node, x, {})) for x in moving))
    return total(
        *(
            product(
                differential(node[i, j], steps), units[rows, i], sp.Transpose(units[columns, j])
            )
            for i in range(rows)
            for j in range(columns)
        )
    )


@rule.register(Banded)
def _of_bands(node: Banded, steps: Steps) -> sp.Basic:
    count = len(node.bands)
    return total(
        *(
            product(
                differential(band, steps), node.func(node.rows, sp.Tuple(*sp.eye(count).row(k)))
            )
            for k, band in enumerate(node.bands)
        )
    )


@rule.register(AR1)
@rule.register(AR1Slope)
def _of_autoregression(node: AR1 | AR1Slope, steps: Steps) -> sp.Basic:
    size, rho, *order = node.args
    return product(differential(rho, steps), AR1Slope(size, rho, sp.Add(1, *order)))
