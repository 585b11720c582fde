import pytest
import sympy as sp
from evaluate.results import a, b, domain_of, theta, x

import symfisher as sf
from symfisher.present import as_latex, as_text, latex_of, text_of
from symfisher.result import Alias, Expectation, Result, Root

X, Y = sp.MatrixSymbol("X", 3, 3), sp.MatrixSymbol("Sigma", 3, 3)
WIDE = sp.expand((a + b + x) ** 4)


def bare(printed):
    """Without the spacing, grouping and sizing that do not change what a reader sees."""
    for mark in (r"\left", r"\right", " ", "{", "}"):
        printed = printed.replace(mark, "")
    return printed


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("lam", r"\lambda"),
        ("lambda", r"\lambda"),
        ("λ", r"\lambda"),
        ("θ_1", r"\theta_{1}"),
        ("Σ", r"\Sigma"),
        ("sigma2", r"\sigma_{2}"),
        ("x_max", r"x_{\mathrm{max}}"),
        ("log_scale", r"\mathrm{log\_scale}"),
        ("local", r"\mathrm{local}"),
        ("Xbar", r"\bar{X}"),
        ("θ̂", r"\hat{\theta}"),
        ("débit", r"\mathrm{d{\acute{e}}bit}"),
        ("Beta", r"\mathrm{Beta}"),
        ("a%}\\b", r"\mathrm{a\%\}\backslash{}b}"),
    ],
)
def test_names(name, expected):
    assert latex_of(sp.Symbol(name)) == expected


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (1 - a, "1-a"),
        (sp.polygamma(0, a) ** 2, r"\psi(a)^2"),
        (sp.polygamma(1, a), r"\psi'(a)"),
        (sp.polygamma(2, a), r"\psi''(a)"),
        (sp.polygamma(3, a), r"\psi^(3)(a)"),
        (sp.loggamma(a), r"\log\Gamma(a)"),
        (sp.zeta(a).diff(a) ** 2, r"\zeta'(a)^2"),
        (sp.zeta(a + 1, b).diff(a, 2), r"\zeta''(a+1,b)"),
        (sp.EulerGamma * sp.Symbol("gamma"), r"\gamma_\mathrmE\gamma"),
        (sp.Symbol("e") * sp.exp(a), r"e\mathrme^a"),
        (sp.Symbol("lam") + sp.Symbol("lambda"), r"\lambda+\tilde\lambda"),
        (sp.Trace(X) ** 2, r"(\operatornametrX)^2"),
        (sp.log(sp.Determinant(Y)), r"\log\det(\Sigma)"),
        (X.I.T, r"X^-\top"),
        (X.T * Y.I, r"X^\top\Sigma^-1"),
        (Y - X, r"\Sigma-X"),
        (sp.KroneckerProduct(X, X + Y), r"X\otimes(\Sigma+X)"),
        (
            sp.KroneckerProduct(X, Y) * sp.KroneckerProduct(Y, X),
            r"(X\otimes\Sigma)(\Sigma\otimesX)",
        ),
        (sp.polygamma(1, a / 2), r"\psi'(a/2)"),
        ((x / b) ** (1 / a), r"(x/b)^1/a"),
        (1 / sp.sqrt(2 * sp.pi), r"\frac1\sqrt2\pi"),
        (a * (b + sp.gamma(x)), r"a[b+\Gamma(x)]"),
        (sp.Symbol("loc") * sp.Symbol("scale"), r"\mathrmloc\,\mathrmscale"),
        (sp.Trace(X * Y) / 2, r"\frac12\operatornametr(X\Sigma)"),
        (sp.beta(a, theta), r"\mathrmB(a,\theta)"),
        (Expectation(x**2), r"\mathbbE[x^2]"),
        (sp.ImmutableMatrix([[a, 0], [0, b]]), r"\beginpmatrixa&0\\0&b\endpmatrix"),
    ],
    ids=str,
)
def test_latex(expr, expected):
    assert bare(latex_of(expr)) == expected


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (1 / (a * (1 - a)), "1/(a*(1 - a))"),
        (1 - a - b, "1 - a - b"),
        (a**-2, "1/a**2"),
        ((x + 1) ** 2, "(x + 1)**2"),
        (-X * Y / (2 * a), "-X*Sigma/(2*a)"),
        (sp.log(sp.Determinant(X)) + sp.Trace(X.I * Y.T), "logdet(X) + trace(inv(X)*Sigma.T)"),
        (sp.ImmutableMatrix([[1 / a, 0], [0, b]]), "[[1/a, 0],\n [  0, b]]"),
        (sp.Eq(Expectation(x), a), "E[x] = a"),
    ],
    ids=str,
)
def test_text(expr, expected):
    assert text_of(expr) == expected


def test_wide_matrix_goes_entry_by_entry():
    matrix = sp.ImmutableMatrix([[WIDE, 1], [1, WIDE + 1]])
    assert text_of(matrix).splitlines()[1] == "[0, 1] = [1, 0] = 1"
    assert r"M_{1,2} &= 1" in as_latex(Result(matrix, domain_of(a, b, x)))


def test_definitions_go_underneath():
    where = (Alias(b, 2 * x), Root(domain_of(theta), sp.exp(theta), (b,)))
    result = Result(b * theta, domain_of(x), where=where)
    assert as_text(result) == "b*theta\nwhere b = 2*x\n      theta solves exp(theta) = b"
    assert r"\text{where}\quad b = 2 x \\" in as_latex(result)
    assert r"\theta \text{ solves } e^{\theta} = b" in as_latex(result)


def test_a_written_matrix_is_not_inverted_to_be_printed():
    written = sp.ImmutableMatrix(13, 13, lambda i, j: a * b ** abs(i - j))
    product = sp.MatMul(sp.Inverse(written), written)
    expr = sp.Trace(sp.MatAdd(sp.MatPow(product, 2), sp.MatMul(-1, product)))
    assert text_of(expr).count("inv([[a, a*b, a*b**2,") == 2
    assert latex_of(expr).count("^{-1}") == 2


def test_a_matrix_of_ones_is_named_in_an_interval_and_in_conditions():
    line = sf.families.wishart("d", "p").segment(sf.ones("d"), "ar1(d, r)", given="-1 < r < 1")
    assert "ones(d)*ar1" in str(line.interval())
    assert "ones(d)*ar1" in str(line.fisher().conditions)
