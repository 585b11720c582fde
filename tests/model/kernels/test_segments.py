"""Segments of a vector parameter, given as plain lists."""

import numpy as np
import pytest
import sympy as sp
from scipy.special import polygamma

import symfisher as sf


def test_a_segment_of_probabilities():
    line = sf.families.categorical("K").segment([1, -1, 0], [0.2, 0.3, 0.5])
    assert line.fisher().compile()(theta=0.1) == pytest.approx(1 / 0.3 + 1 / 0.2)
    assert line.interval() == sp.Interval.open(sp.Rational(-1, 5), sp.Rational(3, 10))


def test_a_segment_of_dirichlet_shapes():
    line = sf.families.dirichlet(3).between([2, 1, 3], [1, 2, 3])
    assert line.fisher().compile()(theta=0.25) == pytest.approx(polygamma(1, [1.25, 1.75]).sum())
    assert line.interval() == sp.Interval.open(-1, 2)


def test_a_segment_of_means():
    model = sf.Gaussian(mean="mu", cov="S", params="mu in R(d)", given="S in PD(d)")
    line = model.segment([1, 2, 3], 0)
    assert line.fisher().compile()(S=np.diag([1, 2, 3])) == pytest.approx(6)
    with pytest.raises(sf.NoClosedFormError, match="one symmetric matrix"):
        line.fisher(form="eigenvalues")
