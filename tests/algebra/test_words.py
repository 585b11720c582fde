"""The normal form under each choice of rules, against dense matrices."""

import numpy as np
import pytest
import sympy as sp
from support import reader

from symfisher.algebra.matrix.entrywise.words import ENTRYWISE_RULES
from symfisher.algebra.matrix.explicit import multiply_out
from symfisher.algebra.matrix.traces import STRUCTURE_RULES
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.sets import MatrixSet

DOMAIN, READ = reader("a > 0, 0 < r < 1, A in R(d, d), C in PD(d)")
RHO = 0.3 ** abs(np.subtract.outer(range(5), range(5)))


def value(expr):
    return float(expr.xreplace({READ("d"): 5, READ("a"): 2, READ("r"): 0.3}))


def test_traces_are_canonical_without_rules():
    assert Words(DOMAIN).normal(READ("trace(A*C*A) - trace(C*A.T*A.T)")) == 0


@pytest.mark.parametrize(
    ("text", "rules", "want"),
    [
        ("inv(a*identity(d) + ones(d))", ENTRYWISE_RULES, np.linalg.inv(2 * np.eye(5) + 1)),
        ("inv(ar1(d, r))*ones(d)", STRUCTURE_RULES, np.linalg.solve(RHO, np.ones((5, 5)))),
    ],
)
def test_rules_close_a_trace_that_is_otherwise_kept(text, rules, want):
    trace = READ(f"trace({text})")
    assert Words(DOMAIN).normal(trace).has(sp.Trace)
    assert value(Words(DOMAIN, rules).normal(trace)) == pytest.approx(np.trace(want))


def test_small_matrices_are_multiplied_out():
    found = multiply_out(READ("trace(inv(a*identity(5) + ar1(5, 3/10))^2)"))
    assert value(found) == pytest.approx((np.linalg.eigvalsh(2 * np.eye(5) + RHO) ** -2).sum())


def test_a_set_knows_its_sign_and_its_spelling():
    assert DOMAIN.set_of(READ("C")) is MatrixSet("PD") and DOMAIN.set_of(READ("A")).sign == 0
    assert f"{MatrixSet.narrowest(True, -1)}" == "-PD"
    assert {str(s) for s in MatrixSet if s.symmetric} == {"Sym", "PD", "-PD", "PSD"}
