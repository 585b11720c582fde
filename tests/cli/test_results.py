"""What the commands print when all is well."""

import ast
from dataclasses import replace

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from symfisher import check, families

WEIBULL = '"k/lam*(x/lam)^(k-1)*exp(-(x/lam)^k)" --over "x > 0" --params "k > 0, lam > 0"'


def numbers(outcome):
    assert outcome.status == 0, outcome.err
    return np.array(ast.literal_eval(outcome.out))


def test_text_says_what_it_is(symfisher):
    status, out, err = symfisher(f"fisher {WEIBULL}")
    assert (status, err) == (0, "")
    assert out.startswith("Fisher information about (k, lam), from one observation:\n")
    assert "k**2/lam**2" in out
    assert out.endswith("Valid for k > 0, lam > 0.\n")


@pytest.mark.parametrize(
    "declaration",
    [
        '"t*exp(-t*x)" --over "x > 0"',
        '--over "x > 0" "t*exp(-t*x)"',
        '--pdf "t*exp(-t*x)" --over "x > 0"',
        '--logpdf "-t*x + log(t)" --over "x > 0"',
        '--logpdf=-t*x+log(t) --over "x > 0"',
        '"-t*x+log(t)" --logpdf --over "x > 0"',
        '--logpdf --over "x > 0" "-t*x+log(t)"',
        '--cdf "1 - exp(-t*x)" --over "x > 0"',
        '--loglik "log(t) - t*x"',
        '"exp(-t*x)" --normalize --over "x > 0"',
        '"-t*x" --logpdf --normalize --over "x > 0"',
        '--cumulant "-log(t)"',
        '--variance "t^2"',
    ],
)
def test_each_way_to_declare_the_exponential_law(symfisher, declaration):
    assert numbers(symfisher(f'fisher {declaration} --params "t > 0" --at t=4')) == 1 / 16


def test_a_domain_may_start_with_a_minus_sign(symfisher):
    outcome = symfisher('fisher "(1+a*x)/2" --over -1<x<1 --params -1<a<1 --at a=-0.5')
    assert numbers(outcome) == pytest.approx(4 * np.log(3) - 4, rel=1e-13)


def test_decimal_values_are_right_to_the_last_digit(symfisher):
    with mpmath.workdps(40):
        c = 1 - mpmath.euler
        expected = [[(c**2 + mpmath.pi**2 / 6) / 4, -c / 3], [-c / 3, mpmath.mpf(4) / 9]]
        rounded = [[float(mpmath.nstr(entry, 15)) for entry in row] for row in expected]
    assert numbers(symfisher(f"fisher {WEIBULL} --at k=2,lam=3")).tolist() == rounded


def test_decimal_values_survive_cancellation(symfisher):
    # For a large shape a, the bound on it is 2a^2 - 2a/3 + ...
    assert numbers(symfisher("crlb gamma --target a --at a=1e20")) == 2e40


def test_an_integral_is_announced_and_evaluated(symfisher):
    assert "an integral or a sum is left" in symfisher("fisher skewnorm").out
    with mpmath.workdps(25):
        integrand = lambda z: 2 * mpmath.npdf(z) * (z * mpmath.npdf(z)) ** 2 / mpmath.ncdf(z)  # noqa: E731
        expected = float(mpmath.nstr(mpmath.quad(integrand, [-12, -3, 0, 3, 12]), 15))
    assert numbers(symfisher("fisher skewnorm --fix loc=0,scale=1 --at a=1")) == expected


def test_targets_sample_size_and_givens(symfisher):
    line = 'crlb normal --target mu --target "mu + z*sigma" --given z --n N'
    outcome = symfisher(f"{line} --at sigma=2,z=2 --at N=8")
    assert_allclose(numbers(outcome), [[0.5, 0.5], [0.5, 1.5]])
    assert outcome.err.startswith("Cramér-Rao bound for (mu, mu + z*sigma), from N observations:")


def test_one_target_may_be_a_list(symfisher):
    outcome = symfisher('crlb normal --target "[mu, sigma^2]" --at sigma=2')
    assert_allclose(numbers(outcome), [[4, 0], [0, 32]])


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("fisher binom --at n=10,p=1/2", 40),
        ("fisher binom --fix n=10 --n 3 --at p=0.5", 120),
        ("fisher norm --fix scale --at scale=2", 0.25),
        ("crlb poisson --at μ=3", 3),
        ('fisher "lambda*exp(-lambda*x)" --over x>0 --params lambda>0 --at lambda=2', 0.25),
        (
            'fisher "exp(-(x-m)^2/(2*v))/sqrt(2*pi*v)" --over x --params m --given v>0 --at v=4',
            0.25,
        ),
    ],
)
def test_names_take_values(symfisher, line, expected):
    assert numbers(symfisher(line)) == expected


@pytest.mark.parametrize(
    ("options", "pasteable"),
    [
        ("--to latex", r"\frac{1}{\mu}"),
        ("--to latex --steps", r"\frac{1}{\mu}"),
        ("--at mu=4 --steps", "0.25"),
        ("--at mu=4e9 --to latex", r"2.5 \cdot 10^{-10}"),
    ],
)
def test_only_the_pasteable_result_is_on_standard_output(symfisher, options, pasteable):
    status, out, err = symfisher(f"fisher poisson {options}")
    assert (status, out) == (0, pasteable + "\n")
    assert "Valid for mu > 0." in err
    assert ("Steps:" in err) == ("--steps" in options)


def test_steps_follow_the_result(symfisher):
    result, steps = symfisher("fisher poisson --steps").out.split("Steps:")
    assert "1/mu" in result
    assert "score" in steps


def test_an_inconclusive_check_is_announced(symfisher, monkeypatch):
    quick = check.quick
    unsure = lambda *args: replace(quick(*args), verdict="inconclusive", detail="too slow")  # noqa: E731
    monkeypatch.setattr(check, "quick", unsure)
    assert "Not confirmed" in symfisher("fisher poisson").out
    assert "too slow" in symfisher("fisher poisson --at mu=1").err


def test_a_matrix_family_has_a_symbolic_size(symfisher):
    assert "kron(inv(sigma), inv(sigma))" in symfisher("fisher wishart").out


def test_families_lists_the_catalogue(symfisher):
    names = [line.split()[0] for line in symfisher("families").out.splitlines()[1:]]
    assert set(families.catalogue()) <= set(names)


def test_families_keeps_the_lines_with_a_word(symfisher):
    _, line = symfisher("families DAGUM").out.splitlines()
    assert line.split("  ")[:3] == ["burr", "c > 0, d > 0, scale > 0", "x > 0"]


def test_a_function_of_a_fixed_law(symfisher):
    found = symfisher('law "quantile(1/2)" "exp(-x)" --over "x > 0" --to latex')
    assert found.out.strip() == r"\log(2)"
    assert symfisher("law median gamma").status == symfisher("law cdf gamma --n 3").status == 2
