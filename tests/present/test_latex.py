import pytest

import symfisher as sf
from symfisher import families


def test_a_small_formula_is_one_plain_expression():
    assert families.bernoulli().fisher(n="n").latex() == r"\frac{n}{p (1 - p)}"


def test_a_common_factor_comes_out_of_a_matrix():
    expected = r"\frac{n}{\sigma^{2}} \begin{pmatrix}1 & 0 \\ 0 & 2\end{pmatrix}"
    assert families.normal().fisher(n="n").latex() == expected


def test_an_exponential_comes_out_whole():
    rate = families.poisson().reparametrize({"mu": "exp(a + 2*b)"}, params="a, b")
    assert rate.fisher().latex() == r"e^{a + 2 b} \begin{pmatrix}1 & 2 \\ 2 & 4\end{pmatrix}"


def test_a_large_matrix_is_labelled_by_parameter():
    information = families.gev().fisher()
    assert r"I_{\mu,\xi} &= " in information.latex()
    assert "\n[mu, xi] = [xi, mu] = " in repr(information)


def test_a_repeated_integral_is_named_once():
    printed = families.skewnorm().fisher().latex()
    formula, definitions = printed.split(r"\text{where}")
    assert r"\int" not in formula
    assert definitions.count(r"\int") == 3


def test_a_spelling_is_chosen_by_name_or_by_symbol():
    model = families.exponential()
    (rate,) = model.params
    for key in (rate, rate.name):
        assert model.fisher().latex({key: r"\ell"}) == r"\frac{1}{\ell^{2}}"
    assert model.fisher().latex({rate: "s^2"}) == r"\frac{1}{{{s^2}}^{2}}"


def test_a_chosen_spelling_is_not_shared():
    steps = families.poisson().fisher().steps.latex(symbols={"mu": r"\ell"})
    assert r"\frac{\partial \tilde{\ell}}{\partial \ell}" in steps


@pytest.mark.parametrize(
    ("symbols", "message"),
    [
        ({"muu": "m"}, "Did you mean mu"),
        ({"mu": "$m$"}, "dollar"),
        ({"mu": r"\hat{m"}, "one piece"),
    ],
)
def test_a_bad_spelling_is_refused(symbols, message):
    with pytest.raises(sf.DeclarationError, match=message):
        families.poisson().fisher().latex(symbols)
