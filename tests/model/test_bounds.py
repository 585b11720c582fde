import numpy as np
import pytest
import sympy as sp
from support import (
    assert_close,
    assert_formula,
    assert_reads,
    beta,
    declared,
    exponential,
    gamma,
    normal,
    reference_cases,
    weibull,
)

import symfisher as sf

CASES = {case["name"]: case for case in reference_cases()}


@pytest.mark.parametrize("name", ["gb2", "gev_positive_shape", "student_t", "dagum", "skew_normal"])
def test_the_bound_inverts_the_reference_information(name):
    bound, point = declared(CASES[name]).crlb(), CASES[name]["points"][0]
    numbers = {key: float(sp.Rational(v)) for key, v in point["at"].items()}
    want = np.linalg.inv(np.array(point["fisher"], dtype=float))
    np.testing.assert_allclose(bound.compile()(**numbers), want, rtol=1e-8, atol=1e-10)
    assert sp.count_ops([bound.expr, *bound.where.values()]) < 900


def test_six_parameters_with_polygammas_stay_compact():
    shapes = "abcdef"
    cumulant = " + ".join(f"loggamma({s})" for s in shapes) + f" - loggamma({' + '.join(shapes)})"
    family = sf.ExponentialFamily(cumulant=cumulant, params=[f"{s} > 0" for s in shapes])
    bound, point = family.crlb(), dict(zip(shapes, np.linspace(0.5, 4, 6), strict=True))
    assert_close(bound.compile()(**point) @ family.fisher().compile()(**point) + 1, np.eye(6) + 1)
    assert sp.count_ops([bound.expr, *bound.where.values()]) < 1200


def test_several_targets():
    bound = gamma().crlb(["a/b", "log(b)"], n=10)
    assert bound.expr.shape == (2, 2)
    assert_reads(bound.expr[0, 0], "a/(10*b**2)")


@pytest.mark.parametrize(
    ("mean", "params", "identified"),
    [("a*b", "a, b", "a*b"), ("a + 2*b", "a, b", "a + 2*b"), ("a/b", "a, b > 0", "a/b")],
)
def test_a_singular_model_names_what_is_identified(mean, params, identified):
    model = sf.Model(pdf=f"exp(-(x - ({mean}))^2/2)/sqrt(2*pi)", over="x", params=params)
    assert model.fisher().expr.det().simplify() == 0
    with pytest.raises(sf.SingularInformationError, match="rank 1 of 2") as caught:
        model.crlb()
    assert f'target="{identified}"' in str(caught.value)
    assert model.crlb(identified).expr == 1
    with pytest.raises(sf.SingularInformationError):
        model.crlb("a")
    with pytest.raises(sf.SingularInformationError):
        model.jeffreys()


def test_a_singular_model_without_a_closed_form():
    pdf = "(w*v*exp(-(x - 2)^2/2) + (1 - w*v)*exp(-x^2/2))/sqrt(2*pi)"
    model = sf.Model(pdf=pdf, over="x", params="0 < w < 1, 0 < v < 1")
    with pytest.raises(sf.SingularInformationError, match="v\\*w"):
        model.crlb()


@pytest.mark.parametrize(
    ("pdf", "normalize"),
    [
        ("(a*exp(-x^2/2) + b*exp(-(x - 1)^2/2))/((a + b)*sqrt(2*pi))", False),
        ("(a + b*x^2)*exp(-x^4 - |x|)", True),
    ],
)
def test_open_integrals_do_not_hide_a_singular_model(pdf, normalize):
    model = sf.Model(pdf=pdf, over="x", params="a > 0, b > 0", normalize=normalize)
    with pytest.raises(sf.SingularInformationError, match="rank 1 of 2"):
        model.crlb()
    assert model.crlb("a/b").quick_check.ok


def test_efficient_information_and_bias():
    assert_formula(gamma().efficient_information("a", n=3), 3 * 0.0903577561002004, a=2.5, b=1)
    assert_formula(normal().efficient_information(["s", "mu"]), [[0.5, 0], [0, 0.25]], s=2)
    assert_reads(exponential().crlb(bias="lam/(n - 1)", n="n"), "n*lam**2/(n - 1)**2")
    with pytest.raises(sf.SingularInformationError, match="functions of each other"):
        normal().efficient_information(["s", "2*s"])


@pytest.mark.parametrize("model", [gamma, weibull, beta, normal])
@pytest.mark.parametrize("kept", [0, 1])
def test_an_orthogonal_parameter_has_no_covariance_with_the_other(model, kept):
    model = model()
    interest = model.params[kept]
    assert model.crlb([interest, model.orthogonal_parameter(interest)]).expr[0, 1] == 0


def test_orthogonality_test():
    assert normal().are_orthogonal("mu", "s")
    assert not weibull().are_orthogonal(["k"], ["lam"])
