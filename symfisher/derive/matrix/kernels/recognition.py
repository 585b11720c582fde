"""Reading a density over a vector or a matrix as a kernel, at some value of its parameters."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.calculus import (
    Coordinate,
    differential,
    gradient,
    second_differential,
)
from symfisher.algebra.matrix.entrywise.calculus import sum_of_logs
from symfisher.algebra.matrix.entrywise.nodes import Indexwise
from symfisher.algebra.matrix.entrywise.words import ENTRYWISE_RULES
from symfisher.algebra.matrix.explicit import as_entries
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import Direction, product, total
from symfisher.algebra.matrix.words import Letter, Words, WordSum
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import log_of
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Law, kernels
from symfisher.declare.kernels import Kernel, Naming, stacked
from symfisher.errors import NoClosedFormError

Reading = tuple[Callable[[Domain, Naming], Kernel], tuple[sp.Basic, ...]]
Reader = Callable[[sp.Expr, Law, Naming, Words], Iterator[Reading]]


def recognise(law: Law) -> Reading:
    """Return what builds the kernel, and values for its usual or else canonical parameters."""
    support = law.support
    if support.variables or len(support.matrices) > 1 or support.matrices[0].within not in _READERS:
        raise NoClosedFormError(
            "A density with vectors or matrices takes one observation, in R(d), R(n, k), PD(d), "
            "Positive(K), Simplex(K) or Counts(n, K). Stack several into one vector."
        )
    x, within = support.symbols[0], support.matrices[0].within
    read, expected = _READERS[within]
    logarithm, domain = log_density(law.density), law.domain + support
    by_entries = within is not MatrixSet.REAL or logarithm.has(sp.Sum, Indexwise)
    words = Words(domain, ENTRYWISE_RULES) if by_entries else Words(domain)
    name = partial(unused_name, symbols=domain.symbols)
    with suppress(NoClosedFormError):
        for kernel, values in read(logarithm, law, name, words):
            if not sp.Tuple(*values).has(x, Direction):
                return kernel, values
    raise NoClosedFormError(
        f"This density is no exponential family with a known normaliser: for {x} in {within}, "
        f"its logarithm must be {expected.format(x=x)}. For another exponential family, "
        "pass its cumulant to ExponentialFamily; for a small size, declare scalar observations."
    )


def log_density(density: sp.Expr) -> sp.Expr:
    def opened(node: sp.Basic) -> sp.Basic:
        (inside,) = node.args
        if isinstance(inside, sp.Product):
            return sum_of_logs(inside).replace(sp.log, lambda x: opened(sp.log(x, evaluate=False)))
        if isinstance(inside, sp.gamma | sp.factorial):
            return sp.loggamma(inside.args[0] + isinstance(inside, sp.factorial) * 1)
        return sp.log(inside)

    return sp.expand_log(log_of(density)).replace(lambda x: isinstance(x, sp.log), opened)


def _slope(expr: sp.Expr, coordinate: Coordinate, words: Words) -> sp.MatrixExpr:
    step = coordinate.left
    return gradient(differential(expr, {coordinate.symbol: step}), step, words)


def _as_normal(logarithm: sp.Expr, law: Law, name: Naming, words: Words) -> Iterator[Reading]:
    """The precision is minus the Hessian, and the mean is where the gradient vanishes."""
    (x,) = law.support.symbols
    own = Coordinate(x)
    hessian = Form(second_differential(logarithm, [own], words), (own,)).block(own, own, words)
    if not hessian.terms or words.written(hessian).has(x):
        return
    precision = _written_if_small(words.written(hessian.times(-1)), words)
    cov = Words(words.domain).normal(sp.Inverse(precision))
    slope = _slope(logarithm, own, words)
    for centre in _centres(logarithm, x, words):
        if not words.expand(slope.xreplace({x: centre})).terms:
            yield kernels.normal_kernel, (stacked(centre), cov)
    shift = _written_if_small(words.normal(stacked(slope.xreplace({x: own.zero}))), words)
    yield kernels.normal_kernel, (words.normal(product(cov, shift)), cov)


def _centres(logarithm: sp.Expr, x: sp.MatrixSymbol, words: Words) -> Iterator[sp.MatrixExpr]:
    """Likely means: what is subtracted from the observation, and zero."""
    zero = sp.ZeroMatrix(*x.shape)
    for residual in sp.ordered(logarithm.atoms(sp.MatAdd)):
        for sign in (-1, 1) if residual.shape == x.shape else ():
            yield words.normal(product(sign, residual).xreplace({x: zero}))
    yield zero


def _written_if_small(matrix: sp.MatrixExpr, words: Words) -> sp.MatrixExpr:
    entries = as_entries(matrix, words.domain)
    return matrix if entries is None else entries.applyfunc(words.tidy)


def _as_matrix_gamma(logarithm: sp.Expr, law: Law, name: Naming, words: Words) -> Iterator[Reading]:
    """The gradient in W is s + c inv(W), where c is the power of det(W)."""
    (x,) = law.support.symbols
    for sign in (1, -1):
        kernel = kernels.matrix_gamma_kernel(law.support, name, sign)
        in_w = logarithm.xreplace({x: kernel.statistics[0]})
        terms = dict(words.expand(_slope(in_w, Coordinate(x, True), words)).terms)
        power = terms.pop((Letter(x, sp.S.NegativeOne),), sp.S.Zero)
        shape = words.tidy(power - kernel.offsets[1])
        rate = words.written(WordSum(x.shape, terms))
        yield partial(kernels.matrix_gamma_kernel, sign=sign), (rate, shape)


def _powers_and_rates(logarithm: sp.Expr, x: sp.MatrixSymbol, words: Words) -> tuple[sp.Basic, ...]:
    """One more than the coefficients of log x[i], and minus those of x[i]."""
    logs = Direction("log", *x.shape)
    split = words.scalar(logarithm).replace(
        lambda node: isinstance(node, sp.log) and node.args[0] in _entries(node, x),
        lambda node: MatrixElement(logs, *node.args[0].indices),
    )
    powers = total(_slope(split, Coordinate(logs), words), sp.OneMatrix(*x.shape))
    rates = product(-1, _slope(split, Coordinate(x), words))
    return tuple(_written_if_small(words.normal(part), words) for part in (powers, rates))


def _entries(expr: sp.Basic, x: sp.MatrixSymbol) -> set[MatrixElement]:
    return {entry for entry in expr.atoms(MatrixElement) if entry.parent == x}


def _as_beta(logarithm: sp.Expr, law: Law, name: Naming, words: Words) -> Iterator[Reading]:
    powers, rates = _powers_and_rates(logarithm, law.support.symbols[0], words)
    if not words.expand(rates).terms:
        yield kernels.beta_kernel, (powers,)


def _as_gamma(logarithm: sp.Expr, law: Law, name: Naming, words: Words) -> Iterator[Reading]:
    values = _powers_and_rates(logarithm, law.support.symbols[0], words)
    yield kernels.gamma_kernel, values


def _as_multinomial(logarithm: sp.Expr, law: Law, name: Naming, words: Words) -> Iterator[Reading]:
    (x,), kernel = law.support.symbols, kernels.multinomial_kernel(law.support, name)
    if kernel.base == 0:  # a single draw has counts of 0 and 1, whose factorials are 1
        logarithm = logarithm.xreplace({sp.loggamma(e + 1): 0 for e in _entries(logarithm, x)})
    slope = _slope(logarithm - kernel.base, Coordinate(x), words)
    yield kernels.multinomial_kernel, (_written_if_small(slope, words),)


# For each support, what reads a log-density over it, and what that must be like.
_READERS: dict[MatrixSet, tuple[Reader, str]] = {
    MatrixSet.REAL: (_as_normal, "quadratic in {x}"),
    MatrixSet.POSITIVE_DEFINITE: (
        _as_matrix_gamma,
        "linear in logdet({x}), and in {x} or inv({x})",
    ),
    MatrixSet.SIMPLEX: (_as_beta, "linear in the logarithms of the entries of {x}"),
    MatrixSet.POSITIVE: (_as_gamma, "linear in the entries of {x} and their logarithms"),
    MatrixSet.COUNTS: (_as_multinomial, "linear in {x}, apart from the factorials of its entries"),
}
