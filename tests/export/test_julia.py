"""What is particular to Julia. The tests of every language run its numbers."""

import numpy as np
import pytest
import sympy as sp
from evaluate.results import a, domain_of, x
from export.runners import julia, run
from scipy import special

import symfisher as sf
from symfisher import export
from symfisher.export.short.form import ShortForm
from symfisher.result import Result

F = sf.families


def test_special_functions_is_imported_only_where_it_is_needed():
    assert "SpecialFunctions" not in F.weibull().fisher().code("julia")
    assert "\nusing SpecialFunctions: trigamma\n" in F.gamma().fisher().code("julia")


def test_a_matrix_symbol_is_refused_by_name():
    with pytest.raises(sf.NotPortableError, match="in Julia, because it holds a matrix symbol"):
        F.gaussian_covariance("d").fisher().code("julia")


def test_compiled_functions_have_one_type_and_add_no_other_name(tmp_path, monkeypatch):
    line = sf.Gaussian(mean="b*z[i]^2", cov="1", params="b", given="z[i]", index="i in 1..N")
    sources = [
        F.normal().fisher().code("julia", "replaced"),
        F.weibull().fisher().code("julia", "replaced"),
        F.logistic().code("julia"),
        line.fisher().code("julia", "total_of"),
        export.code(Result(sp.S(3), domain_of(a)), "julia", "three"),
    ]
    monkeypatch.setattr(export, "shortest", lambda *_: None)
    # The routines of guarded code have a variable called factor.
    sources.append(export.code(Result(sp.log(a + 1) - a, domain_of(a)), "julia", "factor"))
    script = """
    for (f, arguments, kind) in (
        (replaced, (2, 3), Matrix{Float64}), (score, (0, 2f0, 1 // 2), Vector{Float64}),
        (total_of, (1, 1:3), Float64), (three, (1,), Float64), (factor, (1e-9,), Float64),
    )
        @assert Base.return_types(f, typeof.(arguments)) == [kind]
    end
    @assert [m[2, 2] for m in replaced.([1, 2], 2)] == [1 / 4, 1]
    @assert all(isnan, replaced(-1, 2)) && size(replaced(-1, 2)) == (2, 2)
    @assert total_of(1, [10^5, 1]) == total_of(1, [10^5, 1], 2) == 1e20
    @assert isapprox(factor(1e-9), -1e-18 / 2 + 1e-27 / 3, rtol=1e-14)
    @assert try total_of(1, [1, 2], 3) catch problem problem isa ArgumentError end
    print(join(filter(name -> name ∉ (:Base, :Core, :Main), names(Main)), " "))
    """
    defined = julia(tmp_path, "\n".join([*sources, script]), "-O0").split()
    assert defined == ["factor", "fisher", "logpdf", "replaced", "score", "three", "total_of"]


def test_no_domain_error(tmp_path, monkeypatch):
    """Not in a condition, not in a branch that is not taken, and not where nothing is real."""
    functions = (sp.log, sp.sqrt, sp.asin, sp.acos, sp.atanh, sp.acosh, sp.gamma, sp.loggamma)
    parts = [*(f(x) for f in functions), x**a, sp.besselk(a, x), sp.sin(sp.exp(-999 * x))]
    shared = [sp.Piecewise((part + part**2, x > 0), (7, True)) for part in parts]
    results = [
        Result(sp.ImmutableMatrix(shared), domain_of(a, x)),
        Result(sp.ImmutableMatrix([sp.log(x), x**a, sp.log(1 / x)]), domain_of(a, x)),
        Result(a, domain_of(a, x), (sp.log(x) < a,)),
    ]
    monkeypatch.setattr(export, "shortest", lambda *_: None)
    calls = [
        (export.code(result, "julia", "f", plain=plain), "f", {"a": 0.5, "x": -2})
        for result in results
        for plain in (True, False)
    ]
    found = run("julia", tmp_path, calls)
    assert np.concatenate(found[:2]).tolist() == [7] * 2 * len(parts)
    assert np.isnan(np.concatenate(found[2:])).all()


def test_an_order_that_is_a_symbol(tmp_path, monkeypatch):
    m = sp.Symbol("m", integer=True, positive=True)
    monkeypatch.setattr(export, "as_written", lambda *_: ShortForm([sp.polygamma(m, a)]))
    source = export.code(Result(sp.polygamma(m, a), domain_of(m, a)), "julia", "f", plain=True)
    (found,) = run("julia", tmp_path, [(source, "f", {"m": [2, 3], "a": 1.5})])
    np.testing.assert_allclose(found, special.polygamma([2, 3], 1.5), rtol=1e-13)
