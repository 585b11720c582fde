"""Results survive pickling, display in a notebook, and give numbers through SymPy alone."""

import pickle

import numpy as np
import pytest
import sympy as sp
from model.cumulants.direct import d, definite, inv, p, symmetric, trace_formula

import symfisher as sf

C, D = symmetric(3, 1), definite(3, 2)


@pytest.fixture(scope="module")
def wishart():
    return sf.families.wishart(d, p)


@pytest.fixture(scope="module")
def line(wishart):
    return wishart.segment("C", "D")


def by_sympy(formula, **values):
    expr = formula.expr.subs(formula.where).subs(formula.where)
    expr = expr.subs({s: values[s.name] for s in expr.atoms(sp.Symbol) if s.name in values})
    matrices = expr.atoms(sp.MatrixSymbol)
    return expr.subs({s: sp.ImmutableMatrix(values[s.name]) for s in matrices}).doit()


@pytest.mark.parametrize("form", ["trace", "logdet", "eigenvalues"])
def test_each_form_can_be_substituted(line, form):
    found = by_sympy(line.fisher(form=form), C=C, D=D - 9 * C, theta=9.25, d=3, p=2)
    assert float(found) == pytest.approx(trace_formula(C, D, 0.25, 2), rel=1e-9)


def test_matrix_roots_can_be_substituted():
    a = definite(3, 3)
    inverse = sf.families.noncentral_wishart(d, p, "a").inverse_mean()
    found = by_sympy(inverse, m=2 * D + D @ a @ D, a=a, d=3, p=2)
    np.testing.assert_allclose(np.array(found, dtype=float), -inv(D), rtol=1e-10)


def test_a_formula_with_a_quicker_twin_pickles(line):
    copy = pickle.loads(pickle.dumps(line.fisher()))
    assert copy.compile()(C=C, D=D, theta=0.25, p=2) == pytest.approx(trace_formula(C, D, 0.25, 2))


def test_a_biased_bound_on_a_segment(line):
    found = line.crlb(bias="theta/2", n=3).compile()(C=C, D=D, theta=0.25, p=2)
    assert found == pytest.approx(1.5**2 / (3 * trace_formula(C, D, 0.25, 2)))


def test_a_segment_takes_the_keywords_of_its_parent(line):
    assert line.fisher(coordinates="vech").expr == line.fisher().expr


def test_an_estimator_compiles(line):
    found = line.estimator("C").compile()(C=C, D=D, Xbar=2 * (0.25 * C + D), p=2)
    assert found == pytest.approx(0.25)


def test_models_show_their_declaration(wishart, line):
    assert r"\theta C + D" in line._repr_markdown_()
    assert r"\begin{pmatrix}1 & 0" in wishart.segment([[1, 0], [0, 2]], 0)._repr_markdown_()
    assert r"\Gamma" in sf.families.dirichlet("K")._repr_markdown_()
    assert "covariance" in sf.Gaussian(mean="mu", cov=D, params="mu")._repr_markdown_()


def test_a_point_outside_is_not_evaluated(monkeypatch):
    bound, shapes = sf.families.dirichlet("K").crlb().compile(), np.ones((3, 2))
    shapes[1, 0] = -1
    monkeypatch.delattr("symfisher.evaluate.matrices.evaluator.MatrixEvaluator._repair")
    found = bound(a=shapes)
    assert np.isnan(found[1]).all()
    expected = inv(np.eye(2) * np.pi**2 / 6 - (np.pi**2 / 6 - 1))
    np.testing.assert_allclose(found[[0, 2]], [expected] * 2)


def test_matrix_symbols_of_a_definite_size_are_symmetric(wishart):
    line = wishart.segment(sp.MatrixSymbol("C", 3, 3), sp.MatrixSymbol("D", 3, 3))
    found = line.fisher().compile()(C=C, D=D, theta=0.25, p=2)
    assert found == pytest.approx(trace_formula(C, D, 0.25, 2))
