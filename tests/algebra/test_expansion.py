"""Leading terms near 0, worked by hand."""

import pytest
import sympy as sp
from support import reader

from symfisher.algebra.domain import Variable
from symfisher.algebra.scalar.asymptotics.expansion import (
    LOG,
    SMALL,
    NoExpansionError,
    leading_terms,
)

DOMAIN, READ = reader("a > 0, t > 0, L")


def leading(text):
    expr = READ(text).xreplace({READ("t"): SMALL})
    return leading_terms(expr, DOMAIN.extended(Variable(SMALL, sp.S.Zero)))


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("exp(t) - 1 - t", {"2": "1/2"}),
        ("1 - (1 - t)^a", {"1": "a"}),
        ("t^a + 3*t", {"a": "1", "1": "3"}),
        ("(1 + a*t)^(1/t)", {"0": "exp(a)"}),
        ("t^t - 1", {"1": "-L"}),
        ("pi/2 - atan(1/t)", {"1": "1"}),
        ("lowergamma(a, 2*t)", {"a": "2^a/a"}),
        ("gamma(t) - 1/t", {"0": "-EulerGamma"}),
        ("lerchphi(2*t, 2, a) - 1/a^2", {"1": "2/(a + 1)^2"}),
        ("Ci(t) - log(t) - EulerGamma", {"2": "-1/4"}),
        ("Si(t) - t", {"3": "-1/18"}),
        ("1 + exp(-1/t)", {"0": "1"}),
    ],
)
def test_leading_terms(text, terms):
    assert leading(text) == {READ(o): READ(c).xreplace({READ("L"): LOG}) for o, c in terms.items()}


@pytest.mark.parametrize("text", ["exp(1/t)", "1/(t^a + t)", "erfc(-log(t))", "floor(1/t)"])
def test_what_is_not_known_is_not_guessed(text):
    with pytest.raises(NoExpansionError):
        leading(text)
