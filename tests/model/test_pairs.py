"""Two models of one observation."""

import pytest

import symfisher as sf
from symfisher.model.pairs import OutsideSupportError, paired, within

F = sf.families


def uniform():
    return sf.Model(pdf="1/t", over="0 < y < t", params="t > 0")


def conditions(first, second):
    own, other = first._source, second._source
    pair = paired(own.scope, other.scope)
    return list(map(str, within(own.law, pair.second_law(other.law), pair.scope.domain)))


def test_only_the_names_that_both_use_get_the_suffix():
    second = sf.Model(pdf="exp(-(y - x)/sigma)/sigma", over="y > x", params="x, sigma > 0")
    pair = paired(F.normal()._scope, second._scope)
    assert {str(old): str(new) for old, new in pair.renaming.items()} == {
        "y": "x",
        "x": "x_2",
        "sigma": "sigma_2",
    }
    assert list(map(str, pair.scope.params)) == ["mu", "sigma"]


def test_sizes_and_indices_belong_to_the_observation():
    first = sf.Gaussian(mean="a*z[i]", cov="1", params="a", given="z[i]", index="i in 1..N")
    second = sf.Gaussian(mean="b*z[j]", cov="1", params="b", given="z[j]", index="j in 1..M")
    scope = paired(first._scope, second._scope).scope
    assert set(map(str, scope.domain.symbols)) == {"a", "b", "z", "z_2", "i", "N"}
    assert list(map(str, scope.sequences)) == ["z", "z_2"]
    with pytest.raises(sf.DeclarationError, match="same index="):
        paired(first._scope, F.normal()._scope)


def test_supports_that_move_give_conditions():
    assert conditions(F.exponential(), F.normal()) == []
    assert conditions(uniform(), uniform()) == ["t_2 >= t"]
    assert conditions(uniform(), F.beta()) == ["t <= 1"]
    assert conditions(F.binomial(), F.binomial()) == ["n_2 >= n"]


def test_a_support_that_sticks_out():
    halved = sf.Model(pdf="Piecewise((exp(-x), x > 0), (0, True))", over="x")
    inflated = sf.Model(pdf="Piecewise((1/2, x == 0), (exp(-x)/2, True))", over="x >= 0")
    assert conditions(F.exponential(), halved) == conditions(F.exponential(), inflated) == []
    for first, second in [
        (F.normal(), F.exponential()),
        (F.exponential(), uniform()),
        (F.poisson(), F.binomial()),
        (F.normal(), halved),
        (inflated, F.exponential()),
    ]:
        with pytest.raises(OutsideSupportError):
            conditions(first, second)


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (F.poisson, "count in one model"),
        (F.bivariate_normal, "same number of observed values"),
        (lambda: F.exponential().censored(upper=1), "Censor both"),
    ],
)
def test_observations_of_different_kinds(second, cause):
    with pytest.raises(sf.DeclarationError, match=cause):
        conditions(F.exponential(), second())
