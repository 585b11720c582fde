"""The complex Wishart law, against NumPy's complex arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import symfisher as sf

FAMILY, P = sf.families.complex_wishart("d", "p"), 4
RANDOM = np.random.default_rng(0)
Z = RANDOM.normal(size=(3, 3, 2)) @ [1, 1j]
H = Z @ Z.conj().T + np.eye(3)


def held(matrix):
    return matrix.real + matrix.imag


def hermitian(x):
    return (x + x.T) / 2 + 1j * (x - x.T) / 2


def test_the_information_and_its_inverse():
    slopes = [np.linalg.solve(H, hermitian(unit.reshape(3, 3).T)) for unit in np.eye(9)]
    expected = np.array([[P * np.trace(a @ b).real for a in slopes] for b in slopes])
    assert_allclose(FAMILY.fisher().compile()(sigma=held(H), p=P), expected, atol=1e-12)
    assert_allclose(FAMILY.crlb().compile()(sigma=held(H), p=P) @ expected, np.eye(9), atol=1e-10)
    assert FAMILY.fisher().verify().ok and r"\mathcal{R}" in FAMILY.fisher().latex()


def test_the_variance_function_is_that_of_sums_of_outer_products():
    noise = RANDOM.normal(size=(100_000, P, 3, 2)) @ [1, 1j] / np.sqrt(2)
    z = noise @ np.linalg.cholesky(H).T
    draws = held(np.einsum("nki,nkj->nji", z, z.conj())).reshape(-1, 9)
    variance = FAMILY.variance_function().compile()(m=P * held(H), p=P)
    assert_allclose(variance, np.cov(draws.T), atol=0.02 * variance.max())


def test_a_segment_in_an_imaginary_direction():
    direction = 1j * (np.eye(3, k=1) - np.eye(3, k=-1))
    information = FAMILY.segment("C", "D", given="D in HPD(d)").fisher().compile()
    ratio = np.linalg.solve(0.3 * direction + H, direction)
    found = information(theta=[0.3, 50], C=held(direction), D=held(H), p=P)
    assert_allclose(found, [P * np.trace(ratio @ ratio).real, np.nan])


def test_a_definite_real_part_is_not_enough():
    assert np.isnan(FAMILY.crlb("trace(sigma)").compile()(sigma=[[1, 2], [-2, 1]], p=P))


def test_the_gindikin_set():
    with pytest.raises(sf.DeclarationError, match="whole numbers"):
        sf.families.complex_wishart(3, 1.5)
    assert sf.families.complex_wishart(3, 2.5).crlb("logdet(real_form(sigma))/2").compile()() == 1.2
