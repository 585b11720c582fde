"""The equality condition, and estimators on a segment of means."""

import pytest
from support import assert_formula

import symfisher as sf
from symfisher import families

COUNTS = sf.ExponentialFamily(cumulant="exp(s1) + exp(s2)", params="s1, s2").by_mean()


@pytest.mark.parametrize(
    ("model", "shown"),
    [
        (families.exponential(), "mean(x) is efficient for 1/lam"),
        (families.normal().fix("mu"), "mean((mu - x)**2) is efficient for sigma**2"),
        (families.negative_binomial(), "mean(x) is efficient for mu"),
        (families.weibull().fix("k"), "mean(x**k) is efficient for lam**k"),
        (
            families.normal(),
            "mean(x) is efficient for mu\nmean(x**2) is efficient for mu**2 + sigma**2",
        ),
    ],
)
def test_what_is_estimated_efficiently(model, shown):
    assert repr(model.efficient_estimator()) == shown


@pytest.mark.parametrize(
    "model",
    [
        families.cauchy().fix(scale=1),
        families.weibull(),
        sf.Model(pdf="exp(-(x - t)^2/(2*t^2))/(t*sqrt(2*pi))", over="x", params="t > 0"),
    ],
)
def test_nothing_is(model):
    with pytest.raises(sf.NoClosedFormError, match="No function of"):
        model.efficient_estimator()


def test_a_segment_through_the_origin_has_an_efficient_weight():
    estimator = COUNTS.segment([1, 2], [0, 0]).estimator()
    assert estimator.bias().expr == 0
    assert estimator.efficiency().expr == 1
    assert estimator([[1, 5], [2, 4]]) == pytest.approx(2)


def test_the_variance_for_a_weight():
    # At theta = 2 the counts are Poisson with means 3 and 4.
    segment = COUNTS.segment([1, 2], [1, 0])
    estimator = segment.estimator([3, 1])
    assert estimator.expr == segment.estimator(weight="[3, 1]").expr
    assert_formula(estimator.mean(), 2, theta=2)
    assert_formula(estimator.variance(), (9 * 3 + 4) / 25 / 10, theta=2, n=10)
    assert_formula(estimator.bound(), 1 / (1 / 3 + 4 / 4) / 10, theta=2, n=10)
    with pytest.raises(sf.DeclarationError, match="orthogonal"):
        segment.estimator([2, -1])
    with pytest.raises(sf.DeclarationError, match="unknown theta"):
        segment.estimator(weight="[theta, 1]")


def test_a_segment_whose_inverse_mean_is_implicit():
    family = sf.ExponentialFamily(cumulant="exp(s) + s^2/2", params="s").by_mean()
    estimator = family.segment(2, 1).estimator()
    assert estimator.efficiency().expr == 1
    assert estimator.variance().compile()(theta=0, n=5) == pytest.approx(2 / 4 / 5)
