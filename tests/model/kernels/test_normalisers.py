"""A slip in the table of kernels is caught, though derivation and check both start from it."""

import inspect

import pytest

import symfisher as sf
from symfisher.declare import kernels as typed_kernels

ALL = "(i, 0, d - 1)"
WISHART = ("(nu - d - 1)/2*logdet(X) - trace(inv(V)*X)/2", "X in PD(d)", "V in PD(d), nu > d - 1")
INVERSE = ("-(nu + d + 1)/2*logdet(X) - trace(V*inv(X))/2", *WISHART[1:])
NORMAL = ("-(x - m).T*inv(V)*(x - m)/2", "x in R(d)", "m in R(d), V in PD(d)")
BETA = (f"Sum((a[i] - 1)*log(x[i]), {ALL})", "x in Simplex(d)", "a in Positive(d)")
GAMMA = (f"Sum((a[i] - 1)*log(x[i]) - x[i], {ALL})", "x in Positive(d)", "a in Positive(d)")
COUNTS = (f"Sum(z[i]*x[i] - log(factorial(x[i])), {ALL})", "x in Counts(n, d)", "z in R(d)")

SLIPS = [
    ("matrix_gamma_kernel", "j / 2", "j / 3", WISHART),
    ("matrix_gamma_kernel", "j / 2", "j**2 / 2", INVERSE),
    ("matrix_gamma_kernel", "sp.log(sp.pi) / 4", "sp.log(sp.pi) / 2", WISHART),
    ("normal_kernel", "2 * sp.pi", "sp.pi", NORMAL),
    ("normal_kernel", "product(sp.Inverse(cov), m)", "product(2, sp.Inverse(cov), m)", NORMAL),
    ("beta_kernel", "sp.loggamma(whole)", "sp.loggamma(whole + 1)", BETA),
    ("gamma_kernel", "sp.loggamma(entry_of(a))", "sp.loggamma(2 * entry_of(a))", GAMMA),
    ("multinomial_kernel", "n * sp.log", "(n + 1) * sp.log", COUNTS),
]


def test_every_kernel_has_a_slip():
    kernels = {name for name in vars(typed_kernels) if name.endswith("_kernel")}
    assert kernels == {name for name, *_ in SLIPS}


@pytest.mark.parametrize(("name", "right", "wrong", "law"), SLIPS)
def test_a_slip_is_caught(name, right, wrong, law, monkeypatch):
    declaration = dict(zip(("logpdf", "over", "params"), law, strict=True), normalize=True)
    assert sf.Model(**declaration).fisher().quick_check.ok
    source, space = inspect.getsource(getattr(typed_kernels, name)), dict(vars(typed_kernels))
    assert right in source
    exec(source.replace(right, wrong), space)
    monkeypatch.setattr(typed_kernels, name, space[name])
    with pytest.raises(sf.CheckFailedError, match="numerical integral"):
        sf.Model(**declaration).fisher()
