import inspect
import math
import pickle

import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, n, x

import symfisher as sf
from symfisher.algebra.domain import Domain, Variable
from symfisher.errors import ArgumentError, SymfisherError
from symfisher.evaluate import compile_result
from symfisher.result import Result

MATRIX = [[1 / a, 0], [0, 2 * b]]


def test_shapes():
    assert compiled(MATRIX)(a=1, b=2).tolist() == [[1, 0], [0, 4]]
    assert compiled(MATRIX)(a=np.ones((3, 1)), b=np.ones(4)).shape == (3, 4, 2, 2)
    assert compiled(MATRIX)(a=[], b=2).shape == (0, 2, 2)
    assert compiled([a, b, 1])(a=[1, 2], b=3).tolist() == [[1, 3, 1], [2, 3, 1]]
    assert compiled(a)(a=[2]).shape == (1,)
    assert type(compiled(a)(a=np.array(2))) is float
    assert compiled(sp.pi)() == math.pi


@pytest.mark.parametrize("values", [np.array([100000]), np.float32([100000]), [100000], (1e5,)])
def test_any_real_input_is_computed_in_doubles(values):
    assert compiled(2 / a**4)(a=values) == pytest.approx([2e-20], rel=1e-15, abs=0)


def test_nan_only_at_the_points_outside():
    function = compiled(a * n, conditions=(a < 10,))
    found = function(a=[1, 0, -1, 10, np.nan, np.inf, 2, 2], n=[4.0, 1, 1, 1, 1, 1, 2.5, 3])
    np.testing.assert_equal(found, [4, *[np.nan] * 6, 6])
    assert math.isnan(function(a=11, n=1))
    assert np.isnan(function(a=[1, 2], n=0)).all()


def test_long_arrays_keep_their_order():
    values = np.linspace(-1, 3, 30001)
    expected = np.where(values > 0, values, np.nan) ** 2
    np.testing.assert_equal(compiled(a**2)(a=values), expected)


def test_a_closed_limit_admits_its_own_decimal():
    domain = Domain((Variable(a, sp.S.Zero, sp.Rational(1, 10), upper_closed=True),))
    assert compile_result(Result(a, domain))(a=0.1) == 0.1


def test_unused_symbols_are_optional_but_tested():
    function = compiled(2 * a, a, b, conditions=(b > a,))
    assert function(a=1) == 2
    np.testing.assert_equal(function(a=1, b=[2, 0.5, -1]), [2, np.nan, np.nan])


def test_awkward_names():
    names = sp.symbols("lambda θ ϕ self gamma e", positive=True)
    function = compiled(sp.Add(*names) + sp.gamma(names[4]))
    assert function(lambda_=1, θ=2, ϕ=3, self=4, gamma=2, e=6) == 19
    assert function(**{symbol.name: 1 for symbol in names}) == 7


def test_signature_and_repr():
    function = compiled(MATRIX, a, b, x)
    assert str(inspect.signature(function)) == "(*, a, b, x=None)"
    assert "(a, b, x=None) -> shape (..., 2, 2)" in repr(function)


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"a": 1}, "No value was given for b"),
        ({"a": 1, "b": 1, "c": 1}, "no argument c"),
        ({"a": [1, 2], "b": [1, 2, 3]}, r"a \(2,\), b \(3,\)"),
        ({"a": "1", "b": 1}, "a must be a real number"),
        ({"a": 1, "b": [1j]}, "b must be a real number"),
        ({"a": 1, "b": [[1], [1, 2]]}, "b must be a real number"),
    ],
)
def test_bad_call_lists_the_arguments(keywords, complaint):
    with pytest.raises(ArgumentError, match=complaint + r".*\(a, b\)"):
        compiled(MATRIX)(**keywords)


def test_values_need_names():
    with pytest.raises(ArgumentError, match="by name"):
        compiled(MATRIX)(1, 2)


def test_unknown_backend_lists_the_known_ones():
    with pytest.raises(SymfisherError, match="numpy, numba, jax, torch or mpmath"):
        compiled(a, backend="fortran")


def test_pickling():
    function = compiled(sp.Integral(sp.exp(-a * x), (x, 0, sp.oo)))
    function(a=1)
    assert pickle.loads(pickle.dumps(function))(a=4) == pytest.approx(0.25, rel=1e-12)


def test_names_that_share_a_keyword_are_refused():
    first, second = sp.symbols("lambda lambda_", real=True)
    with pytest.raises(ArgumentError, match="lambda and lambda_"):
        compiled(first - second)


def test_imaginary_parts_are_not_dropped():
    information = sf.families.poisson().fisher().compile()
    with pytest.raises(sf.ArgumentError, match="real number"):
        information(mu=np.array([np.complex128(1 + 2j), 2], dtype=object))
    segment = sf.families.gaussian_covariance(2).segment([[0, 1], [1, 0]], sf.identity(2))
    with pytest.raises(sf.ArgumentError, match="real numbers"):
        segment.estimator()(np.array([[1j, 0.5], [-1, 0]]))
