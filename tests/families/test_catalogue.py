"""Finding a family, and fixing its symbols."""

import inspect
import math

import pytest
from families.catalogue_page import PAGE, current_page

import symfisher as sf


def test_every_family_is_an_attribute_under_its_own_name():
    catalogue = sf.families.catalogue()
    assert len(catalogue) == sum(len(group) for _, group in sf.families.GROUPS) >= 70
    assert all(getattr(sf.families, name) is family for name, family in catalogue.items())
    assert set(catalogue) <= set(dir(sf.families))


@pytest.mark.parametrize(
    ("slip", "meant"),
    [("weibul", "weibull"), ("Gamma", "gamma"), ("log_normal", "lognormal"), ("dagum", "burr")],
)
def test_a_misspelt_name_gets_a_suggestion(slip, meant):
    with pytest.raises(AttributeError, match=rf"no family {slip}\. Did you mean {meant}\b"):
        getattr(sf.families, slip)


@pytest.mark.parametrize("entry", sf.families.SIZED, ids=lambda entry: entry.name)
def test_a_family_of_any_size_is_listed_as_it_is_declared(entry):
    assert tuple(inspect.signature(getattr(sf.families, entry.name)).parameters) == entry.arguments
    assert [param.name for param in entry().params] == entry.params.split()[:1]


def test_keywords_give_values_to_parameters_and_givens():
    assert sf.families.gamma(scale=1).fisher().compile()(a=1) == pytest.approx(math.pi**2 / 6)
    assert sf.families.binom(n=10).fisher().compile()(p=0.5) == pytest.approx(40)
    assert sf.families.boltzmann(N=2).mean().compile()(lambda_=math.log(3)) == pytest.approx(1 / 4)


def test_a_name_makes_a_parameter_known():
    assert sf.families.norm("scale").fisher().compile()(scale=2) == pytest.approx(1 / 4)


@pytest.mark.parametrize(
    ("values", "message"),
    [({"scal": 1}, "scale"), ({"scale": -1}, "scale > 0"), ({"a": 1, "scale": 1}, "every")],
)
def test_bad_values_are_refused(values, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.families.gamma(**values)


def test_the_page_lists_the_catalogue():
    is_current = PAGE.read_text(encoding="utf-8") == current_page()
    assert is_current, "docs/catalogue.md is stale. Run: python tests/families/catalogue_page.py"
