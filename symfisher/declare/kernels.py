"""The integrals over vectors and matrices that are known: each is a kernel and its normaliser."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.entrywise.nodes import Entries, entry_of, over_entries
from symfisher.algebra.matrix.nodes import Vec, inner, product, total
from symfisher.algebra.sets import MatrixSet
from symfisher.declare.records import Cumulant

Naming = Callable[[str], str]


@dataclass(frozen=True)
class Kernel(Cumulant):
    """The densities exp(Σ <param + offset, statistic> + base - function) over `support`.

    `usual` holds other parameters in which the algebra is shorter, and `by_usual` gives `params`
    by them. `declaration` is what the user wrote, in labelled parts, and `unnormalised` is its
    logarithm if a constant was left out of it.
    """

    support: Domain
    statistics: tuple[sp.Basic, ...]
    offsets: tuple[sp.Basic, ...] = ()
    base: sp.Expr = sp.S.Zero
    usual: Domain = field(default_factory=Domain)
    by_usual: tuple[sp.Basic, ...] = ()
    declaration: tuple[tuple[str, sp.Basic], ...] = ()
    unnormalised: sp.Expr | None = None

    def exponent(self, statistics: Sequence[sp.Basic]) -> sp.Expr:
        """The log-density without its base, at these values of the statistics."""
        pairs = [*zip(self.params, statistics, strict=True)]
        pairs += zip(self.offsets, statistics, strict=False)
        return sp.Add(*(inner(*pair) for pair in pairs)) - self.function

    @property
    def log_density(self) -> sp.Expr:
        return self.exponent(self.statistics) + self.base

    @property
    def observed(self) -> dict[int, int]:
        """The place of each statistic that is an observation, and its sign."""
        return {
            place: sign
            for x in self.support.symbols
            for place, statistic in enumerate(self.statistics)
            for sign in (1, -1)
            if statistic in (product(sign, x), product(sign, Vec(x)))
        }


def stacked(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    return matrix if matrix.cols == 1 else Vec(matrix)


def _matrices(*declared: tuple[sp.MatrixSymbol, MatrixSet]) -> Domain:
    return Domain(matrices=tuple(MatrixVariable(*pair) for pair in declared))


def _logs(vector: sp.MatrixSymbol) -> Entries:
    return Entries(vector.rows, sp.log(entry_of(vector)))


def normal_kernel(support: Domain, name: Naming) -> Kernel:
    """exp(hᵀx - xᵀ L x/2), for each of some vectors that share L. A matrix counts as its vec."""
    vectors = list(map(stacked, support.symbols))
    size, ends = vectors[0].rows, ["_re", "_im"] if vectors[1:] else [""]
    shifts, means = ([sp.MatrixSymbol(name(x + end), size, 1) for end in ends] for x in "hm")
    precision, cov = (sp.MatrixSymbol(name(x), size, size) for x in ("Lambda", "Sigma"))
    spread = size * sp.log(2 * sp.pi) - sp.log(sp.Determinant(precision))
    square = total(*(product(-sp.S.Half, x, sp.Transpose(x)) for x in vectors))
    return Kernel(
        sp.Add(*(inner(h, product(sp.Inverse(precision), h)) + spread for h in shifts)) / 2,
        (*shifts, precision),
        _matrices(*((h, MatrixSet.REAL) for h in shifts), (precision, MatrixSet.POSITIVE_DEFINITE)),
        support,
        (*vectors, square),
        usual=_matrices(*((m, MatrixSet.REAL) for m in means), (cov, MatrixSet.POSITIVE_DEFINITE)),
        by_usual=(*(product(sp.Inverse(cov), m) for m in means), sp.Inverse(cov)),
    )


def matrix_gamma_kernel(support: Domain, name: Naming, sign: int) -> Kernel:
    """exp(tr(s W)) det(W)^p, where W is the positive definite observation to the power `sign`."""
    (x,) = support.symbols
    size, j = x.rows, sp.Symbol("j", integer=True)
    s, p = sp.MatrixSymbol(name("eta1"), size, size), sp.Symbol(name("eta2"), positive=True)
    gamma = sp.Sum(sp.loggamma(p - j / 2), (j, 0, size - 1)) + size * (size - 1) * sp.log(sp.pi) / 4
    return Kernel(
        gamma - p * sp.log(sp.Determinant(product(-1, s))),
        (s, p),
        Domain((Variable(p, (size - 1) / 2),)) + _matrices((s, MatrixSet.NEGATIVE_DEFINITE)),
        support,
        (x if sign == 1 else sp.Inverse(x), sign * sp.log(sp.Determinant(x))),
        (sp.ZeroMatrix(size, size), -sign * (size + 1) / 2),
    )


def beta_kernel(support: Domain, name: Naming) -> Kernel:
    """The product of x[i]^(a[i] - 1) over the simplex."""
    (x,) = support.symbols
    a = sp.MatrixSymbol(name("eta"), x.rows, 1)
    whole = over_entries(entry_of(a), x.rows)
    function = over_entries(sp.loggamma(entry_of(a)), x.rows) - sp.loggamma(whole)
    offset = product(-1, sp.OneMatrix(x.rows, 1))
    return Kernel(
        function, (a,), _matrices((a, MatrixSet.POSITIVE)), support, (_logs(x),), (offset,)
    )


def gamma_kernel(support: Domain, name: Naming) -> Kernel:
    """The product of x[i]^(a[i] - 1) exp(-b[i] x[i]) over positive vectors."""
    (x,) = support.symbols
    a, b = (sp.MatrixSymbol(name(stem), x.rows, 1) for stem in ("eta1", "eta2"))
    return Kernel(
        over_entries(sp.loggamma(entry_of(a)) - entry_of(a) * sp.log(entry_of(b)), x.rows),
        (a, b),
        _matrices((a, MatrixSet.POSITIVE), (b, MatrixSet.POSITIVE)),
        support,
        (_logs(x), product(-1, x)),
        (product(-1, sp.OneMatrix(x.rows, 1)),),
    )


def multinomial_kernel(support: Domain, name: Naming) -> Kernel:
    """The terms of the multinomial theorem for (Σ exp z[i])^n."""
    (counts,) = support.matrices
    x, n = counts.symbol, sp.S(counts.total)
    z = sp.MatrixSymbol(name("eta"), x.rows, 1)
    function = n * sp.log(over_entries(sp.exp(entry_of(z)), x.rows))
    ways = sp.loggamma(n + 1) - over_entries(sp.loggamma(entry_of(x) + 1), x.rows)
    return Kernel(
        function, (z,), _matrices((z, MatrixSet.REAL)), support, (x,), base=ways * int(n != 1)
    )
