"""A pass that makes each factorisation vouch for its own error.

A rough result is taken as exact, and its residual, which the arithmetic bounds as it does any
other product, says how far it is from the truth. The pass writes these operations:

- midpoint(x), which forgets the error, radius(x), which is the error, and widened(x, radius)
- spread(a, errors), a bound on the product of two matrices of sizes
- the rough factorisations of `operations.ROUGH`, and roundoff, which is their precision in balls
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from enum import Enum

from symfisher.program.instructions import ROUNDOFF, Program
from symfisher.program.operations import FACTORISATIONS
from symfisher.program.terms import Term, Writer

_NATIVE_TO_BALLS = frozenset({"inverse", "det", "logdet"})


class Arithmetic(Enum):
    """Double-doubles factorise in doubles, and so they refine each rough result."""

    DOUBLES, DOUBLE_DOUBLES, BALLS = range(3)


def certified(program: Program, arithmetic: Arithmetic) -> Program:
    rules = _Rules(arithmetic)
    covered = FACTORISATIONS - _NATIVE_TO_BALLS if rules.is_in_balls else FACTORISATIONS
    terms: list[Term] = []
    for op, places, detail in program.instructions:
        args = [terms[place] for place in places]
        detail = certified(detail, arithmetic) if isinstance(detail, Program) else detail
        terms.append(
            getattr(rules, op)(*args, *[detail] * (op == "solve"))
            if op in covered
            else rules.write(op, *args, detail=detail)
        )
    outputs = tuple(terms[place].place for place in program.outputs)
    return replace(program, instructions=tuple(rules.write.instructions), outputs=outputs)


def _unary(op: str) -> Callable[[Term], Term]:
    return lambda x: x.write(op, x)


midpoint, radius, total, diagonal, diag, per_row, largest, sqrt, log = map(
    _unary, ("midpoint", "radius", "total", "diagonal", "diag", "per_row", "largest", "sqrt", "log")
)
rough_inverse, cholesky, inverse_triangle, error_norm = map(
    _unary, ("rough_inverse", "cholesky", "inverse_triangle", "error_norm")
)


def rough_least(m: Term) -> Term:
    return -largest(-m)


def axes_of(m: Term) -> tuple[Term, Term]:
    """Gives rough eigenvectors, and their Rayleigh quotients as the eigenvalues."""
    axes = m.write("eigenvectors", m)
    return axes, midpoint((axes * (m @ axes)).T @ ones(m))


def upper(x: Term) -> Term:
    return abs(midpoint(x)) + radius(x)


def widened(x: Term, error: Term, margin: Term | None = None) -> Term:
    """The bound holds only where the margin is positive."""
    if margin is not None:
        error += x.write("select", x.write("positive", midpoint(margin)), 0, math.nan)
    return x.write("widened", x, error)


def spread(a: Term, errors: Term) -> Term:
    return a.write("spread", abs(a), errors)


def ones(like: Term) -> Term:
    return like.write("filled", 1, like.write("rows_of", like), 1)


def across(column: Term) -> Term:
    """Repeats a column, to make a square."""
    return column @ ones(column).T


def congruent(a: Term, m: Term) -> Term:
    return (a @ (a @ m).T).T


def scaled(scales: Term, m: Term) -> Term:
    return (per_row(scales) * (per_row(scales) * m).T).T


def balancing(m: Term) -> Term:
    """Gives the scales that bring the diagonal to about 1."""
    sizes = abs(midpoint(m))
    return midpoint(1 / sqrt(diagonal(sizes) + 1e-100 * total(sizes)))


def off_singular(m: Term) -> Term:
    """Rounding to doubles can make a matrix singular, and this undoes that."""
    return m + 2.0**-50 * diag(diagonal(m))


class _Rules:
    def __init__(self, arithmetic: Arithmetic) -> None:
        self.write = Writer()
        self.refines = arithmetic is Arithmetic.DOUBLE_DOUBLES
        self.is_in_balls = arithmetic is Arithmetic.BALLS
        self.unit = self.write("roundoff") if self.is_in_balls else self.write.term(ROUNDOFF)

    def inverse(self, m: Term) -> Term:
        if not self.refines:
            return self._with_residual(m, rough_inverse(m))
        # Rump's step reaches condition numbers far beyond those of doubles. Newton's follows.
        scales = balancing(m)
        m = scaled(scales, m)
        y = rough_inverse(off_singular(m))
        y = midpoint(y @ rough_inverse(m @ y))
        y = midpoint(y + y @ (diag(ones(m)) - m @ y))
        return scaled(scales, self._with_residual(m, y))

    def solve(self, m: Term, right: Term, is_thin: bool) -> Term:
        """A residual costs little beside a thin right side, and saves a power of the condition."""
        inverse = self.write("inverse", m) if self.is_in_balls else self.inverse(m)
        if self.is_in_balls or not (self.refines or is_thin):
            return inverse @ right
        x = midpoint(inverse @ right)
        x = midpoint(x + inverse @ (right - m @ x))
        return widened(x, spread(upper(inverse), upper(right - m @ x)))

    def _residual(self, m: Term, inverse: Term) -> Term:
        return upper(diag(ones(m)) - m @ inverse)

    def _with_residual(self, m: Term, inverse: Term) -> Term:
        residual = self._residual(m, inverse)
        return widened(inverse, 1.2 * spread(inverse, residual), 0.1 - total(diagonal(residual)))

    def det(self, m: Term) -> Term:
        sign, size = self._signed_log(m)
        return sign * self.write("exp", size)

    def logdet(self, m: Term) -> Term:
        sign, size = self._signed_log(m)
        return widened(size, 0 * sign, sign)

    def _signed_log(self, m: Term) -> tuple[Term, Term]:
        write, scales = self.write, balancing(m)
        if not self.refines:
            size = write("rough_logdet", m)
            error = total(diagonal(self._residual(m, rough_inverse(m))))
            pivots = 2 * self.unit * (abs(size) + 2 * total(abs(log(scales))))
            return write("det_sign", m), widened(size, 1.2 * error + pivots, 0.1 - error)
        # Triangular factors, whose determinants are plain, make the matrix orthogonal.
        m, size, sign = scaled(scales, m), -2 * total(log(scales)), write.term(1)
        for is_first in (True, False):
            factor = rough_inverse(write("triangle", off_singular(m) if is_first else m))
            m, size = m @ factor, size - total(log(abs(diagonal(factor))))
            sign *= write("det_sign", factor)
        gap = m.T @ m - diag(ones(m))
        size, rest = size + total(diagonal(gap)) / 2 - total(gap * gap) / 4, total(upper(gap))
        return sign * write("det_sign", m), widened(size, rest * rest * rest, 0.1 - rest)

    def _is_given(self, m: Term) -> bool:
        steps = self.write.instructions
        source = steps[steps[m.place].args[0] if steps[m.place].op == "neg" else m.place]
        return source.op in ("input", "data")

    def _condition(self, m: Term) -> Term:
        """Gives the norm of the inverse, once the diagonal is scaled to 1."""
        return self.write(
            "inverse_norm", per_row(midpoint(1 / sqrt(abs(diagonal(m))))) * cholesky(m)
        )

    def definite(self, m: Term) -> Term:
        if self._is_given(m):  # which counts as singular if rounding could make it so
            return self.write("positive", midpoint(1 - 32 * self.unit * self._condition(m)))
        m = scaled(balancing(m), m)
        for _ in range(2 * self.refines):
            m = congruent(axes_of(m)[0].T, m)
            m = scaled(balancing(m), m)
        margins = midpoint(radius(m) @ ones(m) + 64 * self.unit * ones(m))
        verdict = widened(self.write("definiteness", m, margins), 0.25 + 0 * total(margins))
        return self.write("positive", verdict)

    def least(self, m: Term) -> Term:
        value, lowest = rough_least(m), rough_least(midpoint(m) - radius(m))
        return widened(value, value - lowest + 2 * self.unit * abs(value))

    def rank(self, m: Term) -> Term:
        return self.write("rough_rank", m)

    def eigenvalues(self, direction: Term, base: Term) -> Term:
        if self.refines:
            return self._rayleigh_quotients(direction, base)
        values = self.write("relative_spectrum", direction, cholesky(base))
        top, bottom = (
            0 if self._is_given(m) else error_norm(scaled(balancing(base), radius(m)))
            for m in (direction, base)
        )
        condition, sizes = self._condition(base), abs(values)
        error = condition * (top + bottom * sizes + 8 * self.unit * largest(sizes))
        return widened(values, error, 0.01 - condition * (bottom + 8 * self.unit))

    def _rayleigh_quotients(self, direction: Term, base: Term) -> Term:
        basis = diag(balancing(base))
        for remaining in reversed(range(3)):
            top, bottom = (congruent(basis, x) for x in (direction, base))
            if remaining:
                root = inverse_triangle(cholesky(bottom))
                axes = axes_of(congruent(root, top))[0]
                basis = midpoint(axes.T @ root @ basis)
        values = diagonal(top) / diagonal(bottom)
        coupling = upper(top - per_row(values) * bottom)
        coupling = coupling + coupling.T + 1e-300
        gaps = abs(midpoint(across(values) - across(values).T))
        skew = total(upper(bottom - diag(ones(base))))
        return widened(
            values, 2 * (coupling * coupling / (coupling + gaps)) @ ones(base), 0.1 - skew
        )

    def _refined(
        self,
        guess: Term,
        residual: Callable[[Term], Term],
        solve: Callable[[Term], Term],
        expected: Term | None = None,
    ) -> tuple[Term, Term]:
        """Gives a solution and a bound on its residual. `solve` roughly inverts the linear part.

        A backward stable guess that is not refined has a residual of the `expected` size.
        """
        x = midpoint(guess)
        for _ in range(2 * self.refines):
            x = midpoint(x + solve(midpoint(residual(x))))
        return x, upper(residual(x)) if self.refines or expected is None else expected

    def _backward_error(self, m: Term) -> Term:
        return largest(radius(m)) + self.unit * error_norm(midpoint(m))

    def _by_pairs(self, basis: Term, values: Term) -> tuple[Callable[[Term], Term], Term]:
        """Solves an equation that, in this basis, multiplies entry (i, j) by values i and j.

        It also gives the least of those factors.
        """
        sums = midpoint(across(values) + across(values).T)
        return lambda m: congruent(basis, congruent(basis.T, m) / sums), rough_least(abs(sums))

    def square_root(self, m: Term) -> Term:
        axes, values = axes_of(m)
        roots = midpoint(sqrt(abs(values)))
        solve, least = self._by_pairs(axes, roots)
        guess = axes @ (per_row(roots) * axes.T)
        x, residual = self._refined(guess, lambda x: m - x @ x, solve, self._backward_error(m))
        margin = rough_least(values) - 256 * self.unit * largest(values)
        return widened(x, largest(residual) / least, margin)

    def factor(self, m: Term) -> Term:
        """Gives some L with L Lᵀ = m."""
        back, roots = inverse_triangle(cholesky(m)), sqrt(abs(midpoint(diagonal(m))))
        expected = radius(m) + (self.unit * roots) @ roots.T
        x, residual = self._refined(
            cholesky(m), lambda x: m - x @ x.T, lambda e: e @ back.T / 2, expected
        )
        return widened(x, spread(back, residual / 2).T, 0.001 - self.unit * self._condition(m))

    def lyapunov(self, first: Term, second: Term, right: Term) -> Term:
        """Solves first Z second + second Z first = right, for a positive definite `second`."""
        root = inverse_triangle(cholesky(second))
        axes, values = axes_of(congruent(root, first))
        basis = midpoint(root.T @ axes)
        solve, least = self._by_pairs(basis, values)
        guess, pairs = midpoint(solve(right)), ((first, second), (second, first))
        moved = sum(self._backward_error(a) * error_norm(midpoint(b)) for a, b in pairs)
        expected = self._backward_error(right) + moved * error_norm(guess) / 4
        z, residual = self._refined(
            guess, lambda z: right - (first @ z @ second + second @ z @ first), solve, expected
        )
        gain = error_norm(basis) * error_norm(basis.T) / 4
        margin = least - 256 * self.unit * largest(abs(values)) * self._condition(second)
        return widened(z, largest(residual) * gain * gain / least, margin)

    def tridiagonal_solve(self, d: Term, e: Term, ahead: Term, behind: Term, right: Term) -> Term:
        """With its side negative, a positive definite matrix has the absolute inverse (Higham)."""
        write = self.write

        def residual(x: Term) -> Term:
            after, before = write("rows_at", x, ahead), write("rows_at", per_row(e) * x, behind)
            return right - (per_row(d) * x + (per_row(e) * after + before))

        def solver(side: Term) -> Callable[[Term], Term]:
            return lambda m: write("rough_tridiagonal", d, side, m)

        x, sizes = self._refined(solver(e)(right), residual, solver(e))
        return widened(x, 1.2 * solver(-abs(e))(sizes))
