"""Each kind of slip is caught in each kind of model, by the quick check unless it is marked."""

from dataclasses import replace
from functools import cache

import pytest
import sympy as sp

import symfisher as sf
from symfisher import check
from symfisher.algebra.matrix.nodes import scalar_multiple

MODELS = {
    "gamma": lambda: sf.families.gamma(),
    "lomax": lambda: sf.Model(pdf="c/(1 + x)^(c + 1)", over="x > 0", params="c > 0"),
    "line": lambda: sf.Gaussian(
        mean="a + b*z[i]", cov="v", params="a, b, v > 0", given="z[i]", index="i in 0..N-1"
    ),
    "wishart": lambda: sf.families.wishart("d", "p"),
    "free": lambda: sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)"),
    "two designs": lambda: sf.Gaussian(
        mean="X*a + Z*b",
        cov="identity(N)",
        params="a in R(k), b in R(k)",
        given="X in R(N, k), Z in R(N, k)",
    ),
    "equicorrelated": lambda: sf.Gaussian(mean="0", cov="identity(d) + a*ones(d)", params="a"),
    "autoregression": lambda: sf.Gaussian(mean="mu", cov="ar1(N, r)", params="mu, -1 < r < 1"),
    "dirichlet": lambda: sf.families.dirichlet("K"),
    "segment": lambda: sf.families.wishart("d", "p").segment("C", "D"),
}


@cache
def claim_of(name, method):
    return getattr(MODELS[name](), method)()._claim


def size_in(result):
    return next(s for s in result.domain.symbols if s.name in "dNK")


def times(factor):
    return lambda result: replace(result, expr=scalar_multiple(factor(result), result.expr))


def only_at_size(test):
    return times(lambda result: sp.Piecewise((2, test(size_in(result))), (1, True)))


def with_transposed_blocks(result):
    (first, second), (third, last) = result.expr.blocks.tolist()
    return replace(result, expr=sp.BlockMatrix([[first, third], [second, last]]))


def with_swapped_diagonal(result):
    matrix = sp.Matrix(result.expr)
    matrix[0, 0], matrix[1, 1] = matrix[1, 1], matrix[0, 0]
    return replace(result, expr=sp.ImmutableMatrix(matrix))


def only_far_out(result):
    first = result.about.params[0]
    size = sp.Trace(first.T * first) if first.is_Matrix else first**2
    return times(lambda _: sp.Piecewise((2, size > 10**4), (1, True)))(result)


SLIPS = {
    "a factor near 1": times(lambda _: 1 + sp.Rational(1, 10**6)),
    "a factor nearer 1": times(lambda _: 1 + sp.Rational(1, 10**12)),
    "the sign": times(lambda _: -1),
    "a size that is taken for 2": times(lambda result: 2 / size_in(result)),
    "a size that is taken for 3": times(lambda result: 3 / size_in(result)),
    "a fault at size 1": only_at_size(lambda size: sp.Eq(size, 1)),
    "a fault above size 4": only_at_size(lambda size: size > 4),
    "a fault far out": only_far_out,
    "transposed blocks": with_transposed_blocks,
    "a swapped diagonal": with_swapped_diagonal,
    "dropped conditions": lambda result: replace(result, conditions=()),
    "a needless condition": lambda result: replace(
        result, conditions=(*result.conditions, result.about.params[0] > 3)
    ),
}
IN_MATRICES = [
    (name, method)
    for name in ("wishart", "free", "autoregression", "dirichlet", "segment")
    for method in ("fisher", "crlb")
]
QUICK = [
    *((*one, slip) for one in IN_MATRICES for slip in list(SLIPS)[1:5]),
    *((name, "fisher", slip) for name in ("gamma", "line") for slip in list(SLIPS)[:3:2]),
    ("line", "fisher", "a size that is taken for 3"),
    ("wishart", "fisher", "a fault at size 1"),
    ("free", "entropy", "a fault at size 1"),
    *((name, "crlb", "a fault far out") for name in ("gamma", "free", "autoregression")),
    ("two designs", "fisher", "transposed blocks"),
    ("gamma", "crlb", "a swapped diagonal"),
    ("autoregression", "crlb", "a swapped diagonal"),
    ("lomax", "variance", "dropped conditions"),
    ("lomax", "mean", "a needless condition"),
]
THOROUGH = [
    ("gamma", "crlb", "a factor nearer 1"),
    ("wishart", "fisher", "a fault above size 4"),
    ("free", "crlb", "a fault far out"),
    ("dirichlet", "entropy", "a fault far out"),
    ("equicorrelated", "fisher", "dropped conditions"),
    ("segment", "fisher", "dropped conditions"),
    ("equicorrelated", "fisher", "a needless condition"),
]


@pytest.mark.parametrize(
    ("run", "name", "method", "slip"),
    [*(("quick", *case) for case in QUICK), *(("thorough", *case) for case in THOROUGH)],
)
def test_a_slip_is_caught(run, name, method, slip):
    claim = claim_of(name, method)
    assert getattr(check, run)(SLIPS[slip](claim.result), claim.reference).verdict == "disagrees"
