"""Regressions on the command line."""

import pytest

MODEL = 'poisson --predictor "mu=t*exp(X*b)" --coefficients "b in R(k)" --design "X in R(N, k)"'
MODEL += ' --design "t in Positive(N)"'


@pytest.fixture
def counts(tmp_path):
    """Each count is t*2^age."""
    (path := tmp_path / "counts.csv").write_text("count,age,t\n1,0,1\n2,1,1\n8,2,2\n8,3,1\n")
    return path


def test_a_design_is_read_from_columns(symfisher, counts):
    line = f'fit {counts} {MODEL} --column count --column X=1,age --target "exp(b[1])"'
    status, out, _ = symfisher(line)
    assert status == 0
    assert 'X from ones and column "age", t from column "t"' in out
    assert out.splitlines()[-1].split()[:2] == ["exp(b[1])", "2"]


def test_a_design_needs_its_columns(symfisher, counts):
    status, _, err = symfisher(f"fit {counts} {MODEL} --column count")
    assert (status, "Name the columns of X" in err) == (2, True)


def test_conditions_on_rows_are_stated(symfisher):
    line = 'fisher poisson --predictor mu=X*b --coefficients "b in R(k)" --design "X in R(N, k)"'
    assert "(X*b)[i] > 0 at every i" in symfisher(line).out


def test_coefficients_need_a_predictor(symfisher):
    status, _, err = symfisher("fisher poisson --coefficients b")
    assert (status, "--predictor" in err) == (2, True)
