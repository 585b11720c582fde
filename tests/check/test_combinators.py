"""One set of combinators serves the information about scalars and about matrices."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pytest
import sympy as sp

from symfisher import Model, check
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.matrix.bindings import Chart
from symfisher.algebra.matrix.calculus import Coordinate
from symfisher.algebra.matrix.nodes import Duplication
from symfisher.algebra.sets import MatrixSet
from symfisher.check.references.combinators import RootDeterminant
from symfisher.check.references.cumulants import DeclaredFamily, Information
from symfisher.declare.records import Cumulant
from symfisher.result import Result

d = sp.Symbol("d", integer=True, positive=True)
t, w = sp.Symbol("t", positive=True), sp.Symbol("w", real=True)
S, C = sp.MatrixSymbol("S", d, d), sp.MatrixSymbol("C", d, d)
SCALAR = Domain((Variable(t, sp.S.Zero),))
SIZE = Domain((Variable(d, sp.S.One, lower_closed=True, integer=True),))
IN_S, IN_C = (SIZE + Domain(matrices=(MatrixVariable(x, MatrixSet("PD")),)) for x in (S, C))

# The Wishart law of shape 1 by its precision: the information is tr(S⁻¹ dS S⁻¹ dS).
CUMULANT = Cumulant(-sp.log(sp.Determinant(S)), (S,), IN_S)
WISHART = Information(DeclaredFamily(CUMULANT, (), (Coordinate(S, True),)))
BY_COVARIANCE, BY_SCALE = (
    Information(DeclaredFamily(CUMULANT, (Chart((S,), (image,)),), (coordinate,)), "vech")
    for image, coordinate in ((C.I, Coordinate(C, True)), (t * C, Coordinate(t)))
)


@dataclass(frozen=True)
class Reciprocal(check.Reference):
    route = "hand"

    def value(self, point, effort):
        return np.array([[1 / point["t"]]])


CASES = {
    "a reference of two members": (t / 3, SCALAR, check.bound_from(Reciprocal(), [t], [t], 3)),
    "an integral": (
        sp.ImmutableMatrix([[1 / t, 0], [0, 2 / t**3]]),
        SCALAR,
        check.value_of(
            sp.ImmutableMatrix([[1, w], [w, w**2]]).applyfunc(
                lambda g: sp.Integral(g * sp.exp(-t * abs(w)) / 2, (w, -sp.oo, sp.oo))
            )
        ),
    ),
    "a pullback to a matrix": (
        Duplication(d).T * sp.KroneckerProduct(C.I, C.I) * Duplication(d),
        IN_C,
        BY_COVARIANCE,
    ),
    "a pullback to a scalar": (
        d / t**2,
        IN_C + SCALAR,
        BY_SCALE,
    ),
    "a bound after a pullback": (
        sp.Trace(C**2) / t,
        IN_C + SCALAR,
        check.bound_from(check.scaled(BY_COVARIANCE, t), [C], [sp.Trace(C)]),
    ),
    "a substitution": (
        sp.KroneckerProduct(C, C),
        IN_S + Domain(matrices=IN_C.matrices),
        check.substituted(WISHART, {S: C.I}),
    ),
    "the root of a determinant": (
        2 ** (d * (d - 1) / 4) / sp.Determinant(S) ** ((d + 1) / 2),
        IN_S,
        RootDeterminant(WISHART),
    ),
}


@pytest.mark.parametrize(("expr", "domain", "reference"), CASES.values(), ids=CASES)
def test_the_right_result_agrees_and_one_close_to_it_does_not(expr, domain, reference):
    result = Result(expr, domain)
    assert check.quick(result, reference).ok
    wrong = replace(result, expr=expr * sp.Rational(100001, 100000))
    assert check.quick(wrong, reference).verdict == "disagrees"


def test_a_reference_that_has_been_used_can_be_pickled():
    claim = Model(pdf="t*exp(-t*x)", over="x > 0", params="t > 0").crlb()._claim
    assert check.quick(claim.result, claim.reference).ok
    assert check.quick(claim.result, pickle.loads(pickle.dumps(claim.reference))).ok


def test_observations_are_drawn_anew_where_the_support_moves():
    """Those for one value of c would leave the logarithm without a value at the next."""
    loglik = "t*log((x - c)/(c + 1/100 - x)) - t^2/2"
    model = Model(loglik=loglik, over="c < x < c + 1/100", params="t", given="c > 0")
    assert model.fisher().verify().ok


def test_a_pinned_symbol_leaves_the_others_where_a_threshold_was_found():
    a, b = sp.symbols("a b", positive=True)
    domain = Domain((Variable(a, sp.S.Zero), Variable(b, sp.S.Zero, sp.Integer(3))))
    wrong = sp.Piecewise((a, abs(a - 1000 * b) > a / 10), (0, True))
    assert check.quick(Result(wrong, domain), check.value_of(a)).verdict == "disagrees"
