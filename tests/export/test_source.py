import re

import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, domain_of
from export.runners import LANGUAGES

import symfisher as sf
from symfisher.cli import main
from symfisher.export import code
from symfisher.result import Result


@pytest.mark.parametrize("language", LANGUAGES)
def test_header_states_model_coordinates_and_conditions(language):
    header = sf.families.gpd().fisher().code(language)[:900]
    for phrase in ("Expected information", "Model: density", "(sigma, xi)", "xi > -1/2"):
        assert phrase in header


def test_c_takes_every_declared_symbol_in_order():
    model = sf.Model(pdf="exp(-x/(hi - lo))/(hi - lo)", over="x > 0", params="hi > lo", given="lo")
    assert "\ndouble info(double hi, double lo, double n)\n" in model.fisher(n="n").code(
        "c", "info"
    )


def test_python_function_broadcasts_and_leaves_unused_symbols_out():
    exec(sf.families.normal().fisher().code("python", "info"), namespace := {})
    assert namespace["info"](sigma=2).tolist() == [[0.25, 0], [0, 0.5]]
    assert namespace["info"](mu=np.zeros((3, 1)), sigma=[1, 2]).shape == (3, 2, 2, 2)
    assert namespace["info"](sigma=[]).shape == (0, 2, 2)


def test_python_function_refuses_a_sequence_of_the_wrong_length():
    model = sf.Gaussian(mean="b*z[i]", cov="1", params="b", given="z[i]", index="i in 0..N-1")
    exec(model.fisher().code("python", "info"), namespace := {})
    assert namespace["info"](z=[1, 2]) == 5
    with pytest.raises(ValueError, match="one entry for each observation"):
        namespace["info"](z=[1, 2], N=3)


def test_a_symbol_cannot_inject_code():
    odd = sp.Symbol("x\nimport os \\", positive=True)
    source = code(Result(1 / odd, domain_of(odd)), "python", "f")
    assert not re.search(r"^import os", source, re.MULTILINE)
    exec(source, namespace := {})
    assert namespace["f"](x_import_os=4) == 0.25


@pytest.mark.parametrize(
    ("make", "language", "complaint"),
    [
        (lambda: sf.families.skewnorm().fisher(), "c", "in C, because it holds an integral"),
        (
            lambda: sf.formula("Sum(1/(k^3 + a^k), (k, 1, oo))", given="a > 0"),
            "c",
            "an infinite sum",
        ),
        (lambda: sf.families.gaussian_covariance("d").fisher(), "c", "C has no matrices"),
        (lambda: sf.families.poisson().mle(), "python", "function of data"),
    ],
)
def test_what_cannot_be_written_is_refused(make, language, complaint):
    with pytest.raises(sf.NotPortableError, match=complaint):
        make().code(language)


def test_a_function_without_a_routine_is_named():
    with pytest.raises(sf.NotPortableError, match=r"airyai\(a\)"):
        code(Result(sp.airyai(a), domain_of(a)), "octave")


@pytest.mark.parametrize(
    ("language", "name", "complaint"),
    [
        ("fortran", None, "python, c, r, octave"),
        ("c", "f(); x", "cannot name"),
        ("c", "exp", "exp_of"),
    ],
)
def test_bad_requests(language, name, complaint):
    with pytest.raises(sf.ArgumentError, match=complaint):
        sf.families.poisson().fisher().code(language, name)


@pytest.mark.parametrize("language", [*LANGUAGES, "matlab"])
def test_command_line_prints_the_source_alone(language, capsys):
    main(["fisher", "poisson", "--to", language])
    assert capsys.readouterr().out == sf.families.poisson().fisher().code(language)


@pytest.mark.parametrize("language", LANGUAGES)
def test_source_is_ascii(language):
    model = sf.Model(pdf="λ*exp(-λ*größe)", over="größe > 0", params="λ > 0")
    for formula in (model.crlb(), model.score(), sf.families.normal().crlb()):
        assert formula.code(language).isascii()
    assert "Cramer-Rao" in model.crlb().code(language)


def test_python_keeps_greek_keywords():
    model = sf.Model(pdf="exp(-(x - μ)^2/(2*σ^2))", over="x", params="μ, σ > 0", normalize=True)
    exec(model.crlb("μ").code("python", "f").encode("ascii"), namespace := {})
    assert namespace["f"](σ=3) == namespace["f"](μ=1, σ=3) == 9
