"""A result that is made from another one is checked against that one."""

from dataclasses import replace

import pytest
import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from symfisher import check
from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.sets import MatrixSet
from symfisher.result import Alias, Result, Root

a, b = sp.symbols("a b", positive=True)
t, u, m = sp.symbols("t u m", real=True)
d, N = sp.symbols("d N", integer=True, positive=True)
i = sp.Symbol("i", integer=True)
z = sp.IndexedBase(sp.Symbol("z", real=True))
C, M, S = (sp.MatrixSymbol(name, d, d) for name in "CMS")
A, B, T = Variable(a, sp.S.Zero), Variable(b, sp.S.Zero), Variable(t)
SCALARS = Domain((A, B, T))
SIZE = Variable(d, sp.S.One, lower_closed=True, integer=True)
MATRICES = Domain(
    (SIZE, A, T), matrices=(MatrixVariable(C, MatrixSet("PD")), MatrixVariable(M, MatrixSet("PD")))
)
INDEX = Variable(i, sp.S.Zero, N - 1, True, True, True)
DESIGN = Domain((A, replace(SIZE, symbol=N), Variable(z[i])))
PAIR = sp.ImmutableMatrix([[a + 1, b], [0, b]])
SQUARES = sp.Sum(z[i] ** 2, (i, 0, N - 1))
AREA = sp.Integral(sp.exp(-a * u), (u, 0, sp.oo))
LOGARITHM = (Root(Domain((Variable(u),)), sp.exp(u), (a,)),)
INVERSE = Root(
    Domain(matrices=(MatrixVariable(S, MatrixSet("-PD")),)),
    -sp.log(sp.Determinant(-S)),
    (M,),
    (-sp.Inverse(S),),
)


def scalar(expr, *where):
    return Result(expr, SCALARS, where=where)


def matrix(expr, *where):
    return Result(expr, MATRICES, where=where)


def total(expr):
    return Result(expr, DESIGN, index=INDEX)


CASES = {
    "an entry of an inverse": (
        scalar(-1 / (a + 1)),
        check.same_as(scalar(MatrixElement(sp.Inverse(PAIR), 0, 1))),
    ),
    "a determinant with an integral": (
        scalar(b / a),
        check.same_as(scalar(sp.Determinant(sp.ImmutableMatrix([[AREA, 1], [0, b]])))),
    ),
    "a trace with a name": (
        scalar((a + 1) ** 2 + b**2),
        check.same_as(scalar(sp.Trace(sp.MatPow(PAIR.subs(b, u), 2)), Alias(u, b))),
    ),
    "sums in a matrix": (
        total(a * SQUARES),
        check.same_as(total(sp.Determinant(sp.ImmutableMatrix([[SQUARES, 1], [0, a]])))),
    ),
    "blocks": (
        matrix(sp.Trace(C) + a * sp.Trace(M)),
        check.same_as(matrix(sp.Trace(sp.BlockMatrix([[C, M], [M, a * M]])))),
    ),
    "a root in matrices": (matrix(-C * M.I), check.same_as(matrix(C * S, INVERSE))),
    "a slope": (scalar(PAIR.diff(b)), check.slope_of(scalar(PAIR), b)),
    "a slope through a root": (scalar(1 / a), check.slope_of(scalar(u, *LOGARITHM), a)),
    "a slope of a sum": (total(2 * a * SQUARES), check.slope_of(total(a**2 * SQUARES), a)),
    "a slope of an inverse": (
        matrix(-(a * C + M).I * C * (a * C + M).I),
        check.slope_of(matrix((a * C + M).I), a),
    ),
    "a value": (scalar(2 * b**2), check.limit_of(scalar(a * b), {a: 2 * b})),
    "a limit": (scalar(sp.log(a)), check.limit_of(scalar((a**t - 1) / t), {t: 0})),
    "a limit at a third": (
        scalar(b / 3),
        check.limit_of(scalar(b * (sp.exp(a - b / 3) - 1) / (3 * a - b)), {a: b / 3}),
    ),
    "a limit from one side": (scalar(b), check.limit_of(scalar(b + a * sp.log(a)), {a: 0})),
    "a matrix for a matrix": (matrix(M.I / a), check.limit_of(matrix(C.I), {C: a * M})),
    "a limit in matrices": (
        matrix(sp.Trace(C)),
        check.limit_of(matrix(sp.log(sp.Determinant(sp.Identity(d) + t * C)) / t), {t: 0}),
    ),
}


@pytest.mark.parametrize(("result", "reference"), CASES.values(), ids=CASES)
def test_the_right_result_agrees_and_one_close_to_it_does_not(result, reference):
    assert check.quick(result, reference).ok
    assert check.thorough(result, reference).ok
    wrong = replace(result, expr=result.expr * sp.Rational(100001, 100000))
    assert check.quick(wrong, reference).verdict == "disagrees"


@pytest.mark.parametrize("other", [b / t, b * sp.log(t**2), b * sp.sqrt(t**2 + t**4) / t])
def test_no_value_agrees_at_a_pole_or_a_jump(other):
    assert check.quick(scalar(b), check.limit_of(scalar(other), {t: 0})).verdict == "disagrees"


def test_a_condition_on_a_sum_over_the_index_is_met():
    result = replace(total(abs(SQUARES - a)), conditions=(a < SQUARES,))
    assert check.quick(result, check.same_as(total(SQUARES - a))).ok
    assert (
        check.thorough(replace(result, conditions=()), check.same_as(total(SQUARES - a))).verdict
        == "disagrees"
    )
