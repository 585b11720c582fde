"""Exported code is compiled and run in its own language."""

import re

import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, compiled, domain_of, k, n, x
from export.cases import NAMES, assert_accurate, by_mpmath, hard
from export.runners import LANGUAGES, Whole, like, run
from scipy import special, stats

import symfisher as sf
from symfisher.evaluate.arguments import keyword_for
from symfisher.export import code
from symfisher.program import operations
from symfisher.result import Result

everywhere = pytest.mark.parametrize("language", LANGUAGES)


def values_of(language, folder, formula, arguments, expected):
    (found,) = run(language, folder, [(formula.code(language, "f"), "f", arguments)])
    return like(language, found, np.asarray(expected))


@everywhere
def test_hard_cases(language, tmp_path):
    calls = [(hard(n)[0].code(language, f"{n}_of"), f"{n}_of", hard(n)[1]) for n in NAMES]
    for name, found in zip(NAMES, run(language, tmp_path, calls), strict=True):
        assert_accurate(like(language, found, hard(name)[2]), hard(name)[2], name)


FUNCTIONS = [
    *(f(a) for f in (sp.gamma, sp.loggamma, sp.digamma, sp.trigamma, sp.erf, sp.erfc, sp.erfi)),
    *(f(-a) for f in (sp.gamma, sp.digamma, sp.erfc, sp.Ei, sp.sinh, sp.tanh, sp.asinh, sp.atan)),
    *(f(a) for f in (sp.Ei, sp.LambertW, sp.sin, sp.cos, sp.tan, sp.cosh, sp.floor, sp.sqrt)),
    *(f(a / (1 + a)) for f in (sp.asin, sp.acos, sp.atanh)),
    *(f(a, b) for f in (sp.uppergamma, sp.lowergamma, sp.expint, sp.besseli, sp.beta, sp.Max)),
    *(sp.polylog(2, z) for z in (-a, a / (1 + a))),
    sp.acosh(1 + a) + sp.expint(3, b),
    sp.polygamma(2, a) * sp.polygamma(3, b),
    sp.besselk(a, b),
    sp.zeta(a + 1, b),
    sp.hyper([a], [b], -a) + sp.hyper([1, a], [b + 1], -b / 9),
    sp.betainc(a, b, 0, a / (1 + a)),
]


@everywhere
def test_special_functions(language, tmp_path):
    """One of them has no version in doubles, so all of them run on long numbers."""
    expr = sp.ImmutableMatrix(FUNCTIONS)
    arguments = {"a": np.array([0.03, 1.7, 21.4]), "b": np.array([2.3, 0.4, 11.5])}
    source = code(Result(expr, domain_of(a, b)), language, "f")
    (found,) = run(language, tmp_path, [(source, "f", arguments)])
    expected = by_mpmath(expr, arguments, digits=240)[..., 0]
    np.testing.assert_allclose(found.reshape(expected.shape), expected, rtol=1e-14)


@everywhere
def test_nan_only_where_the_formula_fails(language, tmp_path):
    """At a pole or outside the domain; a true zero is a number."""
    pole = Result(sp.log(a) / (x - 1) + sp.sqrt(a - x), domain_of(a, x), (x < 3,))
    root = Result(sp.loggamma(a) - sp.loggamma(b), domain_of(a, b))
    points = {"a": [4, -1, 4, 4, 1, np.nan, 1], "x": [0, 0, 3, 1, 2, 0, 0]}
    calls = [
        (code(pole, language, "f"), "f", points),
        (code(root, language, "g"), "g", {"a": 3.5, "b": 3.5}),
    ]
    found, zero = run(language, tmp_path, calls)
    np.testing.assert_allclose(found, [2 - np.log(4), *[np.nan] * 5, 1], rtol=1e-14)
    assert zero.tolist() == [0]


@everywhere
def test_closed_sums_that_cancel_exactly(language, tmp_path):
    """The first term has no slope in h, which the closed form shows only by cancelling."""
    model = sf.Gaussian(mean="c*h^i", cov="1", params="c, -1 < h < 1", index="i in 0..N-1")
    at = {"c": 2, "h": np.array([-0.2464, 0.56, 0, -0.5, 0]), "N": [1, 1, 1, 2, 2]}
    expected = [[[1, 0], [0, 0]]] * 3 + [[[1 + h * h, 2 * h], [2 * h, 4]] for h in at["h"][3:]]
    pole = Result(a / x**2 + sp.exp(x) / x, domain_of(a, x))
    calls = [
        (model.fisher().code(language, "f"), "f", at),
        (code(pole, language, "g"), "g", {"a": 1, "x": 0}),
    ]
    found, at_pole = run(language, tmp_path, calls)
    assert_accurate(like(language, found, np.array(expected)), np.array(expected))
    assert np.isnan(at_pole).all()


@everywhere
def test_closed_sums_at_a_double_root_and_at_a_third_pole(language, tmp_path):
    """The first has the factor (N - 1)² at h = 0. The second divides by h, h - 1 and h + 1."""
    cases = {
        "c*i*exp(h*i)": ([0, 0, 0], lambda i, h: [i * np.exp(h * i), 2 * i * i * np.exp(h * i)]),
        "c*i*h^i": ([1, -1, 1], lambda i, h: [i * h**i, 2 * i * i * h ** (i - 1)]),
    }
    for mean, (rates, slopes) in cases.items():
        model = sf.Gaussian(mean=mean, cov="1", params="c, h", index="i in 0..N-1")
        at = {"c": 2, "h": np.array(rates, float), "N": [1, 2, 3]}
        rows = (np.array(slopes(np.arange(n), h)) for h, n in zip(at["h"], at["N"], strict=True))
        expected = np.array([x @ x.T for x in rows])
        (found,) = run(language, tmp_path, [(model.fisher().code(language, "f"), "f", at)])
        assert_accurate(like(language, found, expected), expected)


@everywhere
def test_a_matrix_that_is_not_symmetric_keeps_its_rows(language, tmp_path):
    source = code(
        Result(sp.ImmutableMatrix([[a, 2, 3], [4, a, b]]), domain_of(a, b)), language, "f"
    )
    (found,) = run(language, tmp_path, [(source, "f", {"a": [7, 8], "b": 9})])
    expected = np.array([[[7, 2, 3], [4, 7, 9]], [[8, 2, 3], [4, 8, 9]]])
    assert (like(language, found, expected) == expected).all()


@everywhere
def test_reserved_names(language, tmp_path):
    names = [
        "lambda",
        "end",
        "double",
        "function",
        "gamma",
        "exp",
        "t1",
        "np",
        "θ",
        "theta",
        "where",
    ]
    symbols = sp.symbols(names, positive=True)
    expr = (
        sum((i + 1) * s for i, s in enumerate(symbols)) + sp.exp(symbols[4]) - sp.gamma(symbols[5])
    )
    arguments = {name + "_" * (name == "lambda"): i + 1.0 for i, name in enumerate(names)}
    source = code(Result(expr, domain_of(*symbols)), language, "f")
    (found,) = run(language, tmp_path, [(source, "f", arguments)])
    assert found == pytest.approx([506 + np.exp(5) - 120], rel=1e-14)


@everywhere
def test_finite_sum(language, tmp_path):
    formula = sf.families.betabinom().expect("log(1 + x)")
    expected = [stats.betabinom(n, 2.5, 0.7).expect(np.log1p) for n in (1, 4, 9)]
    arguments = {"a": 2.5, "b": 0.7, "n": [1, 4, 9]}
    assert values_of(language, tmp_path, formula, arguments, expected) == pytest.approx(
        expected, rel=1e-12
    )


@everywhere
def test_reversed_limits_and_factors_of_any_sign(language, tmp_path):
    parts = [
        sp.Sum(a**k / (k + 1), (k, 3, n)),
        sp.Product(a - k**2, (k, 1, n)),
        sp.Product(a + k**2, (k, 3, n)),
    ]
    arguments = {"a": [2, 2, 2, 4], "n": [1, 2, 3, 3]}
    expected = [[-4 / 3, 1, 1 / 6], [0, -2, 1], [2, 14, 11], [16, 0, 13]]
    source = code(Result(sp.ImmutableMatrix(parts), domain_of(a, n)), language, "f")
    (found,) = run(language, tmp_path, [(source, "f", arguments)])
    np.testing.assert_allclose(found.reshape(4, 3), expected, rtol=1e-12)
    np.testing.assert_allclose(compiled(parts)(**arguments), expected, rtol=1e-12)


@everywhere
def test_sums_over_a_sequence(language, tmp_path):
    model = sf.Model(
        pdf="exp(-(a + b*z[i])*y)*(a + b*z[i])", over="y > 0", params="a > 0, b > 0",
        given="z[i] > 0", index="i in 1..N",
    )  # fmt: skip
    z = np.array([0.5, 1, 4, 2])
    rows = np.column_stack([z**0, z])
    expected = [np.linalg.inv(rows.T / (first + 2 * z) ** 2 @ rows) for first in (1, 3)]
    arguments = {"a": [1, 3], "b": 2, "z": Whole(z)} | ({"N": 4} if language == "c" else {})
    assert_accurate(
        values_of(language, tmp_path, model.crlb(), arguments, expected), np.array(expected)
    )
    outside = values_of(language, tmp_path, model.crlb(), arguments | {"z": Whole(z - 1)}, expected)
    assert np.isnan(outside).all()


C = np.array([[0.2, 1, 0], [1, -0.5, 0.3], [0, 0.3, 0.1]])
D = np.array([[2, 0.5, 0], [0.5, 3, 1], [0, 1, 1.5]])
DUPLICATION = np.eye(6)[[0, 1, 2, 1, 3, 4, 2, 4, 5]]


def matrix_cases():
    size, shape = sp.Symbol("d", integer=True, positive=True), sp.Symbol("p", positive=True)
    wishart, thetas = sf.families.wishart(size, shape), [0.1, -0.2, 50]

    def along(direction, base):
        slopes = (np.linalg.solve(t * direction + base, direction) for t in thetas[:2])
        return np.array([*(4 * np.trace(slope @ slope) for slope in slopes), np.nan])

    line = wishart.segment("C", "D", given="C in Sym(d), D in PD(d)")
    on_line = {"theta": thetas, "p": 4, "C": Whole(C), "D": Whole(D)}
    for form in ("trace", "logdet", "eigenvalues"):
        yield line.fisher(form=form), on_line, along(C, D)
    ring = wishart.segment(sf.circulant(size, bands=(0, 1)), sf.identity(size)).fisher(form="trace")
    neighbours = np.roll(np.eye(5), 1, 0) + np.roll(np.eye(5), -1, 0)
    yield ring, {"theta": thetas, "p": 4, "d": 5}, along(neighbours, np.eye(5))
    inverse, at = np.linalg.inv(D), {"sigma": Whole(D), "p": 4}
    in_vech = 4 * DUPLICATION.T @ np.kron(inverse, inverse) @ DUPLICATION
    yield wishart.fisher(coordinates="vech"), at, in_vech[None]
    yield wishart.crlb(coordinates="vech"), at, np.linalg.inv(in_vech)[None]
    yield wishart.crlb(), at, (DUPLICATION @ np.linalg.inv(in_vech) @ DUPLICATION.T)[None]
    yield wishart.fisher(), at | {"sigma": Whole(C)}, np.full((1, 9, 9), np.nan)
    regression = sf.Gaussian(
        mean="X*b", cov="s^2*identity(n)", params="b in R(k)", given="X in R(n, k), s > 0"
    )
    design = {"b": Whole([1, 1]), "s": 2, "X": Whole(C[:, :2])}
    yield regression.crlb(), design, 4 * np.linalg.inv(C[:, :2].T @ C[:, :2])[None]


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_matrices(language, tmp_path):
    cases = list(matrix_cases())
    calls = [(f.code(language, f"f{i}"), f"f{i}", at) for i, (f, at, _) in enumerate(cases)]
    for found, (formula, _, expected) in zip(run(language, tmp_path, calls), cases, strict=True):
        np.testing.assert_allclose(
            like(language, found, expected), expected, 1e-11, 1e-14, err_msg=str(formula)
        )


@everywhere
def test_zero_probabilities(language, tmp_path):
    pdf = "binomial(n, x)*p^x*(1 - p)^(n - x)"
    model = sf.Model(pdf=pdf, over="x in 0..n", params="0 <= p <= 1", given="n in 1..oo")
    calls = [
        (
            model.kl().code(language, "f"),
            "f",
            {"p": [0, 1, 0, 0.5], "n": 3, "p_2": [0.5, 0.25, 0, 0]},
        ),
        (model.entropy().code(language, "g"), "g", {"p": [0, 0.3, 1], "n": 3}),
    ]
    divergence, entropy = run(language, tmp_path, calls)
    np.testing.assert_allclose(divergence, [3 * np.log(2), 3 * np.log(4), 0, np.nan])
    np.testing.assert_allclose(entropy, [0, stats.binom(3, 0.3).entropy(), 0])


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_zeros_in_a_simplex(language, tmp_path):
    code = sf.families.categorical("K").kl().code(language, "f")
    firsts = ([1, 0, 0], [0.5, 0.5, 0], [0, 0, 1])
    found = run(language, tmp_path, [(code, "f", {"p": p, "p_2": [0.5, 0.5, 0]}) for p in firsts])
    np.testing.assert_allclose(np.ravel(found[:2]), [np.log(2), 0])
    assert not np.isfinite(found[2])


@everywhere
def test_the_exponential_integral_beside_error_bounds(language, tmp_path):
    source = code(Result(sp.exp(a) * sp.expint(1, a) - 1 / (1 + a), domain_of(a)), language, "f")
    (found,) = run(language, tmp_path, [(source, "f", {"a": [0.1, 3]})])
    np.testing.assert_allclose(found, [np.exp(v) * special.exp1(v) - 1 / (1 + v) for v in (0.1, 3)])
    assert not [op for op in operations.FUNCTIONS if re.fullmatch(r"[tev]\d+", op)]


@everywhere
def test_symbols_named_like_any_word_of_the_source(language, tmp_path):
    def source(unused):
        expr = a * sp.polygamma(1, a) - 1 + sp.erfc(b) + sp.Add(*unused)
        return code(Result(expr, domain_of(a, b, *unused)), language, "f")

    words = {*re.findall(r"\b[A-Za-z]\w*", re.sub(r"(#|//|%) .*", "", source([])))} - {
        "a",
        "b",
        "pass_",
    }
    words |= {"FP_ZERO", "M_PI_2", "HUGE_VALF", "math_errhandling", "pi", "e", "T", "c", "size"}
    symbols = [sp.Symbol(word, integer=True, positive=True) for word in sorted(words)]
    arguments = {"a": 2, "b": 1} | {keyword_for(s.name): 1 for s in symbols}
    (found,) = run(language, tmp_path, [(source(symbols), "f", arguments)])
    assert found == pytest.approx(np.pi**2 / 3 - 3 + special.erfc(1) + len(words), rel=1e-13)


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_a_singular_matrix_is_not_definite_by_rounding(language, tmp_path):
    singular = np.array([[2.0, 2], [2, 2]])
    np.linalg.cholesky(singular)  # which passes
    formula = sf.families.wishart("d", 4).fisher()
    (found,) = run(
        language, tmp_path, [(formula.code(language, "f"), "f", {"sigma": Whole(singular)})]
    )
    assert np.isnan(found).all()


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_a_batch_of_vectors_is_refused(language, tmp_path):
    source = sf.families.dirichlet("K").fisher().code(language, "f")
    with pytest.raises((ValueError, AssertionError), match="one value in each call"):
        run(language, tmp_path, [(source, "f", {"a": Whole(np.ones((4, 3)))})])


@everywhere
def test_an_index_is_no_machine_integer(language, tmp_path):
    i, n = sp.symbols("i n", integer=True)
    terms = [
        3 ** (2 * i) / 2 ** (4 * i),
        7**i,
        i**15,
        (i + 1) ** -i,
        sp.Piecewise((1, sp.Eq(i, 0)), (1 / i, True)),
    ]
    sums = sp.ImmutableMatrix([sp.Sum(term, (i, 0, n)) for term in terms])
    source = code(Result(sums, domain_of(n)), language, "f")
    (found,) = run(language, tmp_path, [(source, "f", {"n": 60})])
    expected = [float(sum(term.subs(i, j) for j in range(61))) for term in terms]
    np.testing.assert_allclose(found, expected, rtol=1e-12)
