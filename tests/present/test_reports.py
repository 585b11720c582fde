import random
import runpy
from pathlib import Path

import pytest
import sympy as sp

import symfisher as sf
from symfisher.cli import main

DERIVATIONS = Path(__file__).parents[2] / "derivations"
SOME_FAMILIES = random.Random(7).sample(sorted(sf.families.catalogue()), 10)


@pytest.mark.parametrize("name", SOME_FAMILIES)
def test_the_report_of_a_family_compiles(name, typeset):
    family = sf.families.named(name)
    typeset(sf.report(family(), title=family.title))


@pytest.mark.parametrize(("name", "correction"), [("paper", "d(d-1)/4"), ("notes", "minus sign")])
def test_the_documents_compile_and_state_the_corrections(name, correction, typeset, monkeypatch):
    monkeypatch.syspath_prepend(DERIVATIONS)
    document = runpy.run_path(str(DERIVATIONS / "documents.py"))[name]()
    assert correction in document
    typeset(document)


def test_a_result_says_what_it_is():
    model = sf.families.weibull()
    document = sf.report(model.fix("k").fisher(n="n"), model.observed_information(), steps=False)
    assert r"The parameter is $\lambda$. The value of $k$ is known." in document
    assert "Expected information from $n$ independent observations" in document
    assert r"The parameters are ($k$, $\lambda$), in this order. Observed information" in document
    assert "Derivation" not in document


def test_a_bound_does_not_repeat_the_steps_of_the_information():
    document = sf.report(sf.families.gumbel())
    assert document.count("Log-density") == 1
    assert "It builds on Section~1." in document


def test_a_result_that_does_not_exist_gives_way_to_the_reason(typeset):
    product = sf.Model(pdf="a*b*exp(-a*b*x)", over="x > 0", params="a > 0, b > 0")
    document = sf.report(product)
    assert "Expected information" in document
    assert "the information has rank 1" in document
    typeset(document)


def test_names_and_titles_are_escaped(typeset):
    model = sf.Model(
        pdf="débit_max*率*exp(-débit_max*率*x - x/ж)*(1 + 1/(ж*débit_max*率))",
        over="x > 0",
        params="débit_max > 0",
        given="率 > 0, ж > 0",
    )
    title = r"50% & $5 #1 {a_b} \input{other} ~^ <Ærø> Łódź θ² ≥ 数据 🙂"
    document = sf.report({title: [title, model]}, title=title)
    assert document.isascii()
    assert r"\input" not in document
    typeset(document)


def test_a_document_writes_itself(tmp_path):
    document = sf.report(sf.families.poisson(), symbols={"mu": r"\lambda"})
    assert document.write(tmp_path / "a.tex").read_text() == document
    assert r"\mu" not in document


@pytest.mark.parametrize("contents", [[], 3, sf.families.gamma], ids=["empty", "number", "family"])
def test_other_things_are_refused(contents):
    with pytest.raises(sf.DeclarationError, match="Pass a model"):
        sf.report(contents)


def test_formulas_and_steps_fit_a_plain_article(typeset):
    a, b, c = sp.symbols("a b c", positive=True)
    top, bottom = (sp.expand((a + k * b + c) ** 6) for k in (1, 2))
    exponential = sf.Model(pdf="a*exp(-a*x)", over="x > 0", params=[a], given=[b, c])
    formulas = [
        *(sf.families.gev().fisher(n="n"), sf.families.gev().crlb(), sf.families.rice().crlb()),
        *(exponential.crlb(a * sp.log(top)), exponential.crlb(sp.exp(a * b) * sp.sqrt(bottom))),
        sf.families.noncentral_wishart("d", "p", "a").by_mean().fisher(),
    ]
    blocks = [rf"\[{formula.latex()}\]" for formula in formulas] + [formulas[0].steps.latex()]
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    typeset("\n\n".join([preamble, *blocks, r"\end{document}"]))


def test_the_command_writes_the_same_document(capsys):
    arguments = ["report", "lam*exp(-lam*x)", "--over", "x > 0", "--params", "lam > 0"]
    assert main([*arguments, "--title", "Waiting", "--n", "n", "--symbol", r"lam=\rho"]) == 0
    model = sf.Model(pdf="lam*exp(-lam*x)", over="x > 0", params="lam > 0")
    expected = sf.report(model, title="Waiting", n="n", symbols={"lam": r"\rho"})
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    ("declaration", "remark"),
    [
        (
            {"pdf": "(1 + a*x)/2", "over": "-1 < x < 1", "params": "-1 < a < 1"},
            "At $a = 0$ it holds only",
        ),
        (
            {"pdf": "a*exp(a*x)/(exp(a) - 1)", "over": "0 < x < 1", "params": "a"},
            "At $a = 0$ it holds only",
        ),
        ({"cdf": "1 - (1 - x^a)^b", "over": "0 < x < 1", "params": "a > 0, b > 0"}, "$b = 2$"),
        ({"pdf": "Abs(a)*exp(-Abs(a)*x)", "over": "x > 0", "params": "a"}, None),  # a pole
        ({"pdf": "a*exp(-a*x)", "over": "x > 0", "params": "a > 0"}, None),
    ],
)
def test_a_report_says_where_a_formula_holds_as_a_limit(declaration, remark):
    document = sf.report(sf.Model(**declaration).fisher(), steps=False)
    assert ("as a limit" in document) == bool(remark)
    assert (remark or "") in document


def test_a_maximum_likelihood_estimator_has_its_left_side(typeset):
    normal = sf.families.normal()
    document = sf.report(normal.mle(), normal.mle("mu/sigma"), sf.families.weibull().mle())
    for left in (r"\hat{\mu} &=", r"\hat{\sigma} &=", r"\frac{\hat{\mu}}{\hat{\sigma}} &="):
        assert left in document
    assert r"\hat{k} &= \hat{k}" not in document
    assert r"score for $\sigma$ has" in document
    typeset(document)


def test_symbols_in_prose_are_mathematics_and_words_are_not(typeset):
    model = sf.Gaussian(mean="a*beta + t", cov="scale", params="a, beta", given="t, scale > 0")
    words = "It isn't a beta law of any scale: a is free, and beta^2 >= t, i.e. small."
    document = sf.report(words, model, "f(" + "a," * 30 + ")")
    assert (
        r"It isn't a beta law of any scale: $a$ is free, and ${\beta}^{2} \ge  {t}$, i.e."
        in document
    )
    assert r"No bound for $a$" in document
    assert r"\texttt{target=" in document
    typeset(document)


def test_a_model_without_a_result_is_stated_with_the_reason():
    document = sf.report(sf.Model(pdf="1/theta", over="0 < x < theta", params="theta > 0"))
    assert document.index(r"\frac{1}{\theta}") < document.index(r"moves with $\theta$")


def test_special_functions_are_explained_and_read_back(typeset):
    text = "2*a*hyper([1, 1], [2, 2], a) + lerchphi(a^2, 2, 3/2) + polylog(2, a) + uppergamma(a, 1)"
    formula = sf.formula(f"{text} + expint(1, a)", given="0 < a < 1")
    assert formula.check(formula.latex()).ok
    assert r"a \cdot {}_{2}F_{2}" in formula.latex()
    document = sf.report(formula, sf.Model(pdf="x^-s/zeta(s)", over="x in 1..oo", params="s > 1"))
    for words in ("Lerch's", "polylogarithm", "exponential integrals", "incomplete gamma"):
        assert words in document
    typeset(document)
