"""A value for a parameter of a family in matrices leaves the others' block of the information."""

import numpy as np
import pytest

import symfisher as sf

DESIGN = np.column_stack([np.ones(4), np.arange(4.0)])
C = np.array([[2, 1], [1, 3]])
NORMAL = {"cumulant": "-t.T*t/(4*s) - d*log(-s)/2", "params": "t in R(d), s < 0"}


def regression():
    return sf.Gaussian(mean="X*b", cov="v", params="b in R(k), v > 0", given="X in R(N, k)")


def vectors():
    return sf.Gaussian(mean="mu", cov="C", params="mu in R(d), C in PD(d)")


@pytest.mark.parametrize(
    ("model", "point", "expected"),
    [
        (lambda: regression().fix(v=2), {"X": DESIGN}, DESIGN.T @ DESIGN / 2),
        (lambda: regression().fix(b=[1, 2]), {"N": 4, "v": 2}, 4 / 8),
        (lambda: regression().fix(b=np.array([1 / 3, 2])), {"N": 4, "v": 2}, 4 / 8),
        (
            lambda: regression().reparametrize({"v": "2*v"}, "v > 0").fix(v=2),
            {"X": DESIGN},
            DESIGN.T @ DESIGN / 4,
        ),
        (lambda: vectors().fix(C=C.tolist()), {}, np.linalg.inv(C)),
        (lambda: vectors().fix(C="identity(d)"), {"d": 2}, np.eye(2)),
        (lambda: vectors().fix(mu=[1, 2]), {"C": C}, np.kron(*[np.linalg.inv(C)] * 2) / 2),
        (lambda: sf.ExponentialFamily(**NORMAL).fix(s=-2), {"d": 2}, np.eye(2) / 4),
    ],
)
def test_the_information_about_what_remains(model, point, expected):
    model = model()
    assert model.fisher().compile()(**point) == pytest.approx(expected)
    assert all(result.quick_check.ok for result in (model.score(), model.kl(), model.crlb()))


@pytest.mark.parametrize("size", [3, 4, 40])
def test_a_sequence_of_a_written_length(size):
    index, z = f"i in 0..{size - 1}", np.arange(size)
    line = sf.Gaussian(mean="a + b*z[i]", cov="1", params="a, b", given="z[i]", index=index)
    assert float(line.fix(z=z.tolist()).crlb("b")) == pytest.approx(1 / (size * z.var()))
