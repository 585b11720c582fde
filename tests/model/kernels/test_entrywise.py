"""Maps that are given entry by entry, and the indices that they bind."""

import numpy as np
import pytest

import symfisher as sf
from symfisher.algebra.matrix.entrywise.nodes import Entries
from symfisher.model.sources.matrix import base as changes

X = np.array([[1.0, 0.0], [1.0, 1.0], [1.0, 2.0], [1.0, 3.0]])
B = np.array([0.5, 0.25])
DESIGN = {"params": "b in R(k)", "given": "X in R(N, k)"}


@pytest.fixture(scope="module")
def counts():
    return sf.ExponentialFamily(cumulant="Sum(exp(s[i]), (i, 0, N - 1))", params="s in R(N)")


@pytest.mark.parametrize("index", ["i", "j"])
def test_poisson_regression_with_the_identity_link(counts, index):
    model = counts.reparametrize({f"s[{index}]": f"log((X*b)[{index}])"}, **DESIGN)
    information, wanted = model.fisher().compile(), X.T @ np.diag(1 / (X @ B)) @ X
    assert information(X=X, b=B) == pytest.approx(wanted)
    assert model.crlb().compile()(X=X, b=B) == pytest.approx(np.linalg.inv(wanted))
    assert np.isnan(information(X=X, b=[0.5, -0.2])).all()


def test_a_log_linear_variance():
    free = sf.Gaussian(mean="0", cov="diag(v)", params="v in Positive(N)")
    model = free.reparametrize({"v[j]": "exp((X*b)[j])"}, **DESIGN)
    assert model.fisher().compile()(X=X, b=B) == pytest.approx(X.T @ X / 2)


@pytest.mark.parametrize(
    ("entry", "weights"),
    [
        ("Sum(X[j, i], (i, 0, k - 1))", X.sum(axis=1)),
        ("Sum(X[i, 0]*X[j, 1], (i, 0, N - 1))", 4 * X[:, 1]),
        ("(X*X.T)[j, j]", (X**2).sum(axis=1)),
    ],
)
def test_a_sum_does_not_capture_the_index_of_the_entry(counts, entry, weights):
    model = counts.reparametrize({"s[j]": f"a*{entry}"}, "a", given="X in R(N, k)")
    wanted = weights**2 @ np.exp(0.1 * weights)
    assert model.fisher().compile()(X=X, a=0.1) == pytest.approx(wanted)


def test_the_check_starts_from_the_map_as_it_was_typed(counts, monkeypatch):
    reading = changes.in_normal_form

    def misread(value, scope):
        vector = reading(value, scope)
        return Entries(vector.rows, 2 * vector.body)

    monkeypatch.setattr(changes, "in_normal_form", misread)
    with pytest.raises(sf.CheckFailedError):
        counts.reparametrize({"s[j]": "(X*b)[j]"}, **DESIGN).fisher()


def test_two_designs(counts):
    given = "X in R(N, k), Z in R(N, q)"
    model = counts.reparametrize({"s[j]": "(X*b + Z*g)[j]"}, "b in R(k), g in R(q)", given=given)
    wanted = np.linalg.inv(X.T @ np.diag(np.exp(X @ B)) @ X)[1, 1]
    found = model.crlb("g[0]").compile()(X=X[:, :1], Z=X[:, 1:], b=B[:1], g=B[1:])
    assert found == pytest.approx(wanted)


def test_a_sum_that_ends_at_the_index_is_refused(counts):
    with pytest.raises(sf.NoClosedFormError, match="no other index"):
        counts.reparametrize({"s[j]": "a*Sum(t[i], (i, 0, j))"}, "a", given="t in R(N)")


def test_a_diagonal_does_not_capture_the_index_of_a_sum():
    cumulant = "Sum(exp(trace(diag(i*s))), (i, 0, 2))"
    with pytest.raises(sf.DeclarationError, match="another name"):
        sf.ExponentialFamily(cumulant=cumulant, params="s in R(N)")
