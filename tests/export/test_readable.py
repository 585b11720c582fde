"""Short code: how it reads, and that each language computes what the form states."""

import ast
import re
import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, b, domain_of, k, n, x
from export.cases import by_mpmath
from export.runners import LANGUAGES, Whole, julia, like, output, run
from scipy import special, stats

import symfisher as sf
from symfisher import export
from symfisher.cli import main
from symfisher.evaluate.accuracy.ranges import Interval
from symfisher.evaluate.arguments import keyword_for
from symfisher.evaluate.portable.lowering import Polynomial
from symfisher.export.short.form import ShortForm
from symfisher.export.wrapping import WIDTH
from symfisher.result import Alias, Result

everywhere = pytest.mark.parametrize("language", LANGUAGES)
F = sf.families


def lines_of(source):
    return [line for line in source.splitlines() if line.strip() and line.strip()[0] != "#"]


def plain(exprs, symbols, language, name="f"):
    result = Result(sp.ImmutableMatrix(exprs), domain_of(*symbols))
    return export.code(result, language, name, plain=True)


@pytest.fixture
def printed(monkeypatch):
    """Prints a form of the test's own making."""

    def source(form, symbols, language, name="f"):
        monkeypatch.setattr(export, "as_written", lambda *_: form)
        stand_ins = [sp.Add(*symbols) + k for k in range(len(form.exprs))]
        return plain(stand_ins, symbols, language, name)

    return source


@pytest.mark.parametrize(
    ("family", "method"), [("gev", "fisher"), ("t", "score"), ("beta", "fisher")]
)
def test_plain_code_is_short(family, method):
    source = getattr(getattr(F, family)(), method)().code("python", plain=True)
    assert len(lines_of(source)) <= 35
    assert max(map(len, source.splitlines())) <= WIDTH
    assert "\\" not in source
    assert not re.search(r"\d{6}|\b[tv]\d", "\n".join(lines_of(source)))


def test_values_and_constants_are_recognisable(printed):
    z = sp.Dummy("z")
    exprs = [sp.log(a) ** 2 + sp.log(a) * z / 3, sp.pi * z**3 + sp.EulerGamma, sp.zeta(3) * a]
    source = printed(ShortForm(exprs, [Alias(z, (x - b) / a)]), [a, b, x], "python")
    for piece in ("log_a = np.log(a)", "z = (x - b) / a", "/ 3", "np.pi * z**3 + np.euler_gamma"):
        assert piece in source
    assert "zeta_3 = 1.202056903159594" in source


def test_a_mark_on_a_value_stays_out_of_its_name(printed):
    marked = sp.Function("from_one")(a + b)
    source = printed(ShortForm([sp.sin(marked) * sp.cos(marked)]), (a, b), "python")
    assert "a_plus_b = a + b" in source
    assert "from_one" not in source


def test_a_constant_that_cancels_is_given_by_its_digits():
    exec(plain([(sp.pi - sp.Rational(355, 113)) * a], [a], "python"), space := {})
    with mp.workdps(30):
        assert space["f"](a=1) == pytest.approx(float(mp.pi - mp.mpf(355) / 113), rel=1e-15, abs=0)


@everywhere
def test_the_stated_order_is_kept(language, printed, tmp_path):
    first, last = sp.Add(a, -b, x, evaluate=False), sp.Add(x + a, -b, evaluate=False)
    scaled = sp.Mul(sp.Mul(a, 1 / b, evaluate=False), a, evaluate=False)
    source = printed(ShortForm([first, last, scaled]), [a, b, x], language)
    (found,) = run(language, tmp_path, [(source, "f", {"a": 2.0**600, "b": 2.0**600, "x": 1})])
    assert found.tolist() == [1, 0, 2.0**600]


@everywhere
def test_branches_limits_and_poles(language, printed, tmp_path):
    series = Polynomial(x, sp.Tuple(*(1 / sp.factorial(j) for j in range(8, 0, -1))), 0.01)
    ratio = sp.Piecewise((series, abs(x) < sp.Rational(1, 100)), ((sp.exp(x) - 1) / x, True))
    limits = {a: Interval(1e-50, 1e50), x: Interval(-100, 100)}
    form = ShortForm([ratio, -(x**2) / (a - 2)], (), limits, True, ["It is a test."])
    source = printed(form, [a, x], language)
    at = {"a": [1, 3, 2, 1e51, 1e-51, -1, 1], "x": [1e-9, -2, 1, 1, 1, 1, -101]}
    expected = [[1 + 5e-10, 1e-18], [np.expm1(-2) / -2, -4], [np.e - 1, np.nan]]
    (found,) = run(language, tmp_path, [(source, "f", at)])
    np.testing.assert_allclose(found.reshape(-1, 2), expected + [[np.nan] * 2] * 4, rtol=1e-15)
    assert "It is a test." in source


@everywhere
def test_functions_that_forms_bring(language, printed, tmp_path):
    def held(name, *arguments):
        return sp.Function(name)(*arguments)

    pairs = {
        held("expit", -b): 1 / (1 + sp.exp(b)),
        held("logaddexp", a, b): sp.log(sp.exp(a) + sp.exp(b)),
        held("erfcx", b - 1): sp.exp((b - 1) ** 2) * sp.erfc(b - 1),
        held("besseli_scaled", 1, b): sp.besseli(1, b) * sp.exp(-b),
        held("besseli_scaled", 0, 9 * b): sp.besseli(0, 9 * b) * sp.exp(-9 * b),
        held("besseli_scaled", 1, 2 - a): sp.besseli(1, 2 - a) * sp.exp(-abs(2 - a)),
        held("besseli_scaled", 1, -a): -sp.besseli(1, a) * sp.exp(-a),
        sp.besseli(0, a): sp.besseli(0, a),
        held("besseli_scaled", a, b): sp.besseli(a, b) * sp.exp(-b),
        held("besselk_scaled", a, b): sp.besselk(a, b) * sp.exp(b),
    }
    at = {"a": np.array([0.03, 1.7, 21.4]), "b": np.array([2.25, 0.375, 800])}
    source = printed(ShortForm(list(pairs)), [a, b], language)
    (found,) = run(language, tmp_path, [(source, "f", at)])
    expected = by_mpmath(sp.ImmutableMatrix(list(pairs.values())), at, digits=60)[..., 0]
    np.testing.assert_allclose(found.reshape(expected.shape), expected, rtol=1e-13)


@everywhere
def test_special_functions_as_written(language, tmp_path):
    exprs = [
        *(f(s * a) for f in (sp.gamma, sp.digamma, sp.trigamma, sp.erfc, sp.Ei) for s in (1, -1)),
        *(f(a) for f in (sp.loggamma, sp.erf, sp.erfi, sp.LambertW, sp.floor, sp.asinh)),
        *(f(a, b) for f in (sp.uppergamma, sp.lowergamma, sp.besseli, sp.besselk, sp.Max)),
        *(sp.polygamma(2, a), sp.zeta(a + 1, b), sp.zeta(a / 30), sp.uppergamma(-a, b)),
        *(sp.polylog(2, -a), (-a) ** sp.floor(b), 2**-a, a ** sp.Rational(-3, 2), -(a**2)),
    ]
    at = {"a": np.array([0.03, 1.7, 21.4]), "b": np.array([2.3, 0.4, 11.5])}
    (found,) = run(language, tmp_path, [(plain(exprs, [a, b], language), "f", at)])
    expected = by_mpmath(sp.ImmutableMatrix(exprs), at, digits=60)[..., 0]
    np.testing.assert_allclose(found.reshape(expected.shape), expected, rtol=1e-12)


@everywhere
def test_derivatives_of_zeta(language, tmp_path):
    source = F.zipf().fisher().code(language, "f", plain=True)
    (found,) = run(language, tmp_path, [(source, "f", {"a": [1.01, 2.5, 30]})])
    with mp.workdps(40):
        expected = [float(mp.diff(lambda s: mp.log(mp.zeta(s)), s, 2)) for s in (1.01, 2.5, 30)]
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@everywhere
def test_sums_as_written(language, tmp_path):
    j = sp.Symbol("j", integer=True)
    sums = [sp.Sum(a**k / (k + 1), (k, 0, n)), sp.Sum(sp.Sum(a * j + 1, (j, 1, k)) ** 2, (k, 1, n))]
    expected = [
        [
            sum(r**i / (i + 1) for i in range(m + 1)),
            sum((r * i * (i + 1) / 2 + i) ** 2 for i in range(m + 1)),
        ]
        for r, m in ((2, 1), (0.5, 4), (3, 2))
    ]
    model = sf.Gaussian(mean="exp(b*z[i])", cov="1", params="b", given="z[i]", index="i in 1..N")
    z, length = np.array([0.5, -1, 2]), {"N": 3} if language == "c" else {}
    calls = [
        (plain(sums, [a, n], language), "f", {"a": [2, 0.5, 3, 1], "n": [1, 4, 2, -1e300]}),
        (
            model.fisher().code(language, "g", plain=True),
            "g",
            {"b": [0, 1], "z": Whole(z)} | length,
        ),
    ]
    finite, over_z = run(language, tmp_path, calls)
    np.testing.assert_allclose(finite.reshape(4, 2), [*expected, [np.nan] * 2], rtol=1e-14)
    np.testing.assert_allclose(over_z, [z @ z, np.sum((z * np.exp(z)) ** 2)], rtol=1e-14)


@everywhere
def test_nan_outside_the_conditions(language, tmp_path):
    """A very negative argument must not send SciPy's polygamma on a long walk."""
    at = {"a": [2, -1e300, 2, np.nan, 0], "scale": [3, 3, -1, 3, 3]}
    calls = [
        (F.gamma().fisher().code(language, "f", plain=True), "f", at),
        (F.cauchy().fisher().code(language, "g", plain=True), "g", {"loc": np.nan, "scale": 2}),
    ]
    found, without_loc = run(language, tmp_path, calls)
    expected = np.full((5, 2, 2), np.nan)
    expected[0] = [[np.pi**2 / 6 - 1, 1 / 3], [1 / 3, 2 / 9]]
    np.testing.assert_allclose(like(language, found, expected), expected, rtol=1e-14)
    assert without_loc.tolist() == [1 / 8, 0, 0, 1 / 8]


@pytest.mark.parametrize("language", ["python", "r", "octave"])
def test_a_complex_argument_is_refused(language, tmp_path):
    source = plain([a + 1], [a], language)
    with pytest.raises((ValueError, AssertionError), match="must be real"):
        _session(language, tmp_path, "f", source, {"python": "f(a=1j)"}.get(language, "f(1i)"))


@everywhere
def test_symbols_named_like_any_word_of_short_code(language, tmp_path):
    def source(others):
        shared = sp.log(a) + sp.trigamma(a) * sp.pi + sp.EulerGamma * sp.gamma(b) + abs(a - b) ** a
        return plain(
            [shared**2 + sp.Add(*others), shared + sp.Sum(a * k, (k, 1, 3))],
            [a, b, *others],
            language,
        )

    words = {*re.findall(r"\b[A-Za-z]\w*", re.sub(r"(#|//|%) .*", "", source([])))} - {
        "a",
        "b",
        "k",
    }
    symbols = [
        sp.Symbol(word, positive=True) for word in sorted(words | {"pi", "M_PI", "lambda", "c"})
    ]
    at = {"a": 1, "b": 1} | {keyword_for(s.name): 1 for s in symbols}
    (found,) = run(language, tmp_path, [(source(symbols), "f", at)])
    shared = np.pi**3 / 6 + np.euler_gamma
    assert found == pytest.approx([shared**2 + len(symbols), shared + 6], rel=1e-14)


def _session(language, folder, name, source, *expressions):
    """The numbers that the expressions give, after the file is loaded."""
    if language == "python":
        exec(source, space := {})
        return np.concatenate([np.ravel(eval(text, space)) for text in expressions])
    if language == "julia":
        values = ", ".join(f"{re.sub('[a-z]+=', '', text)}..." for text in expressions)
        return np.array(julia(folder, f'{source}join(stdout, [{values}], " ")').split(), float)
    if language == "r":
        script = f'{source}\ncat(sprintf("%.17g", c({", ".join(expressions)})))'
        (folder / "main.R").write_text(script, encoding="utf-8")
        return np.array(output(folder, "Rscript", "--vanilla", "main.R").split(), float)
    (folder / f"{name}.m").write_text(source, encoding="utf-8")
    script = f"fprintf('%.17g ', {', '.join(expressions)})"
    return np.array(output(folder, "octave", "-fqH", "--eval", script).split(), float)


@pytest.mark.parametrize("plainly", [True, False])
@everywhere
def test_a_model_as_one_file(language, plainly, tmp_path):
    source = F.gamma().code(language, "law", plain=plainly)
    texts = ["logpdf(a=2, scale=3, x=1.5)", "score(a=2, scale=3, x=1.5)", "fisher(a=2, scale=3)"]
    if language == "c":
        main = """double out[7] = {logpdf(2, 3, 1.5)};
        score(2, 3, 1.5, out + 1); fisher(2, 3, out + 3);
        for (int k = 0; k < 7; k++) printf("%.17g ", out[k]);"""
        (tmp_path / "law.c").write_text(
            f"#include <stdio.h>\n{source}int main(void) {{ {main} }}\n"
        )
        output(tmp_path, "gcc", "-std=c99", "-Wall", "-Werror", "law.c", "-lm", "-o", "law")
        found = np.array(output(tmp_path, "./law").split(), float)
    else:
        texts = (
            [f"law().{re.sub('[a-z]+=', '', t)}" for t in texts] if language == "octave" else texts
        )
        found = _session(language, tmp_path, "law", source, *texts)
    expected = [stats.gamma.logpdf(1.5, 2, scale=3), np.log(0.5) - special.psi(2), -0.5]
    np.testing.assert_allclose(
        found, [*expected, np.pi**2 / 6 - 1, 1 / 3, 1 / 3, 2 / 9], rtol=1e-14
    )


def test_a_model_names_the_function_that_cannot_be_written():
    with pytest.raises(sf.NotPortableError, match=r"The fisher of this model .* in C, because"):
        F.skewnorm().code("c")


def test_a_file_is_not_named_after_one_of_its_functions():
    with pytest.raises(sf.ArgumentError, match="has a function score already"):
        F.poisson().code("octave", "score")


@pytest.fixture(scope="module")
def python_files():
    line = sf.Gaussian(mean="l + b*z[i]", cov="1", params="l, b", given="z[i]", index="i in 0..N-1")
    formulas = [F.gev().fisher(), F.betabinom().fisher(), F.wishart("d", 4).fisher(), line.crlb()]
    return [f.code("python", "f", plain=p) for f in formulas for p in (True, False)]


def test_python_defines_one_public_name(python_files):
    for source in python_files:
        kinds = (ast.FunctionDef, ast.ClassDef)
        names = [node.name for node in ast.parse(source).body if isinstance(node, kinds)]
        assert [name for name in names if name[0] != "_"] == ["f"]
        assert all(len(re.findall(rf"\b{name}\b", source)) > 1 for name in names if name != "f")


def test_python_passes_ruff(python_files, tmp_path):
    pytest.importorskip("ruff")
    for count, source in enumerate(
        [*python_files, F.t().code("python"), F.nakagami().code("python")]
    ):
        (tmp_path / f"file_{count}.py").write_text(source)
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_r_defines_one_name(tmp_path):
    source = F.gamma().crlb().code("r", "f")
    assert _session("r", tmp_path, "f", source, "length(ls(all.names = TRUE))").tolist() == [1]


def test_the_command_line(capsys):
    main(["fisher", "gev", "--to", "c", "--plain"])
    assert capsys.readouterr().out == F.gev().fisher().code("c", plain=True)
    main(["code", "poisson", "--to", "octave", "--name", "counts"])
    assert capsys.readouterr().out == F.poisson().code("octave", "counts")
    assert main(["fisher", "poisson", "--plain"]) == 1
    assert "--plain is for source code" in capsys.readouterr().err


def test_a_model_without_a_density_gives_its_score_and_information():
    source = sf.Model(loglik="x*e - exp(e)", params="e").code("python")
    exec(source, space := {})
    assert "logpdf" not in space
    assert space["score"](e=np.log(2), x=5) == pytest.approx(3)
    assert space["fisher"](e=np.log(2)) == pytest.approx(2)
