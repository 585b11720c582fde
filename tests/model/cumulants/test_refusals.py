"""Bad input gets an error that names the matrix and the cause."""

import numpy as np
import pytest
from model.cumulants.direct import d, p

import symfisher as sf

UNIT, RING = sf.identity(d), sf.circulant(d, (0, 1))
SWAP = [[0, 1], [1, 0]]


@pytest.fixture(scope="module")
def wishart():
    return sf.families.wishart(d, p)


@pytest.mark.parametrize(
    ("direction", "base", "message"),
    [
        (SWAP, np.eye(3), "base is 3 × 3, but must be 2 × 2"),
        ([[1, 2, 3], [2, 1, 0]], np.eye(2), "direction is 2 × 3"),
        (1, UNIT, "direction is a scalar"),
        ([[0, 1], [0, 0]], np.eye(2), "direction is not symmetric"),
        (SWAP, np.array([[1, 1e-6], [0, 1]]), "base is not symmetric"),
        (SWAP, [[1, np.nan], [np.nan, 1]], "base must be .* finite"),
        (0 * UNIT, UNIT, "direction .* is zero"),
        (np.zeros((2, 2)), np.eye(2), "direction .* is zero"),
        ("C", "sigma", "sigma is the parameter"),
        (SWAP, [[1, 0], [0, -1]], "interval is empty"),
        ([[1, 0], [0, 0]], [[1, 0], [0, 0]], "interval is empty"),
        (np.array(SWAP, float), np.diag([1.0, 0]), "interval is empty"),
        (RING, -UNIT, "interval is empty"),
        (sf.circulant(d, (0, 1, 1)), -UNIT, "interval is empty"),
        (sf.ones(d), sf.ones(d), "interval is empty"),
    ],
)
def test_segments(wishart, direction, base, message):
    with pytest.raises(sf.DeclarationError, match=message):
        wishart.segment(direction, base)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((5, 0.7), "Gindikin"),
        ((3, -1), "positive"),
        ((2.5, 3), "positive integer"),
        ((4, 1, np.eye(4)), "rank of a is 4"),
        ((4, 1, np.diag([1, 1, 1, 0])), "rank of a is 3"),
        ((4, "1/2", sf.identity(4)), "rank of a is 4"),
        ((2, 1, [[1, 2], [2, 1]]), "a must lie in PSD"),
        ((2, 1, [[1, 2], [0, 1]]), "a is not symmetric"),
        ((2, 1, np.eye(3)), "a is 3 × 3"),
    ],
)
def test_families(arguments, message):
    family = sf.families.wishart if len(arguments) == 2 else sf.families.noncentral_wishart
    with pytest.raises(sf.DeclarationError, match=message):
        family(*arguments)


def test_a_size_that_matrices_settle_is_held_to_the_gindikin_set():
    with pytest.raises(sf.DeclarationError, match="Gindikin"):
        sf.families.wishart(d, 0.7).segment(np.eye(5), np.eye(5))


@pytest.mark.parametrize(
    ("direction", "base", "weight"),
    [
        (SWAP, [[2, 0], [0, 1]], [[1, 0], [0, 3]]),
        (SWAP, [[2, 0], [0, 1]], [[0, 1], [-1, 0]]),
        (np.array(SWAP, float), np.eye(2), np.eye(2)),
        (RING, UNIT, UNIT),
        (sf.tridiagonal(d, (0, 1)), UNIT, UNIT),
        (RING, UNIT, sf.circulant(d, (1, 0, 1))),
    ],
)
def test_weight_orthogonal_to_the_direction(wishart, direction, base, weight):
    with pytest.raises(sf.DeclarationError, match="weight is orthogonal"):
        wishart.segment(direction, base).estimator(weight=weight)


def test_weights_that_depend_on_theta_or_lie_outside(wishart):
    line = wishart.segment(RING, UNIT)
    with pytest.raises(sf.DeclarationError, match="depends on the unknown theta"):
        line.estimator(line.best_weight())
    with pytest.raises(sf.DeclarationError, match="outside"):
        line.best_weight(at=-1)


def test_forms_that_do_not_exist(wishart):
    noncentral = sf.families.noncentral_wishart(d, p, "a")
    for line, form in (
        (wishart.segment("C", "D"), "closed"),
        (wishart.segment("C", "D"), "cosine"),
        (wishart.segment(sf.circulant(d, (0, 1, 1)), UNIT), "closed"),
        (noncentral.by_mean().segment("C", "D"), "eigenvalues"),
        (noncentral.segment("C", "D"), "logdet"),
    ):
        with pytest.raises(sf.NoClosedFormError, match="form"):
            line.fisher(form=form)
    with pytest.raises(sf.NoClosedFormError, match="by_mean"):
        noncentral.segment("C", "D").estimator()


@pytest.mark.parametrize(
    ("cumulant", "message"),
    [("logdet(-s)", "not convex"), ("-logdet(s)", "not a real number"), ("d", "does not depend")],
)
def test_cumulants(cumulant, message):
    with pytest.raises(sf.DeclarationError, match=message):
        sf.ExponentialFamily(cumulant=cumulant, params="s in -PD(d)")


def test_singular_information(wishart):
    with pytest.raises(sf.SingularInformationError, match="about L"):
        wishart.reparametrize({"sigma": "L*L.T"}, "L in R(d, d)").crlb()
    with pytest.raises(sf.SingularInformationError, match="covariance is singular"):
        sf.ExponentialFamily(cumulant="trace(s)^2", params="s in Sym(d)").by_mean()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"sigma": [[1, 2], [0, 1]]}, "sigma is not symmetric"),
        ({"sigma": np.ones((3, 2))}, "sigma is 3 × 2"),
        ({"sigma": np.eye(3), "d": 2}, "with d = 2"),
        ({"sigma": 1.0}, "must be a d × d array"),
        ({}, "No value was given for sigma"),
    ],
)
def test_arguments_of_a_compiled_formula(wishart, values, message):
    with pytest.raises(sf.ArgumentError, match=message):
        wishart.fisher().compile()(p=2, **values)


def test_structured_matrices():
    for make, message in (
        (lambda: sf.circulant(2, (0, 1)), "overlap"),
        (lambda: sf.tridiagonal(d, (1, 2, 3)), "two bands"),
        (lambda: sf.circulant(d, 1), "bands lists"),
        (lambda: sf.outer([[1, 2], [3, 4]]), "column vector"),
        (lambda: sf.ar1(d, "1 + rho"), "a name"),
    ):
        with pytest.raises(sf.DeclarationError, match=message):
            make()
