"""Results made by hand, so that output is tested without any derivation."""

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.evaluate import compile_result
from symfisher.result import Result

a, b, s, nu, lam = sp.symbols("a b s nu lam", positive=True)
x, y, z, mu, xi, theta = sp.symbols("x y z mu xi theta", real=True)
n, d = sp.symbols("n d", integer=True, positive=True)
k = sp.Symbol("k", integer=True)


def domain_of(*symbols):
    """The domain that the symbols' assumptions describe."""
    return Domain(
        tuple(
            Variable(v, sp.S.Zero if v.is_positive else -sp.oo, integer=bool(v.is_integer))
            for v in symbols
        )
    )


def compiled(expr, *symbols, backend="numpy", conditions=(), where=()):
    expr = sp.ImmutableMatrix(expr) if isinstance(expr, list) else sp.S(expr)
    symbols = symbols or sorted(expr.free_symbols, key=str)
    return compile_result(Result(expr, domain_of(*symbols), conditions, where), backend)
