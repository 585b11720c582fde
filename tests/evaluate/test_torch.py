"""The torch backend, under autograd and `torch.func`."""

import pickle

import numpy as np
import pytest
from evaluate.matrix_cases import segment
from evaluate.test_jax_matrices import SMOOTH
from export.cases import assert_accurate, by_mpmath, hard
from export.libraries import imported
from scipy import special

import symfisher as sf
from symfisher import families

torch = imported("torch")
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script:DeprecationWarning")


def leaf(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


def test_values_and_slopes_where_doubles_fail():
    formula, arguments, expected = hard("gev")
    assert_accurate(formula.compile("torch")(**arguments).numpy(), expected)
    formula, shapes = families.gev(sigma=1, mu=0).fisher(), leaf([0, 1e-9, 0.9, -1])
    formula.compile("torch")(xi=shapes).nansum().backward()
    slope = formula.expr.diff(*formula.expr.free_symbols)
    expected = [*by_mpmath(slope, {"xi": shapes.tolist()[:3]}), 0]
    np.testing.assert_allclose(shapes.grad, expected, rtol=1e-12)


def test_transformations_compose():
    function, shapes = families.gamma().fisher().compile("torch"), leaf([0.5, 3, 1e80]).detach()
    forward, backward = torch.func.jacfwd, torch.func.jacrev
    for outer, inner in [(forward, forward), (forward, backward), (backward, backward)]:
        found = torch.vmap(outer(inner(lambda a: function(a=a, scale=2)[0, 0])))(shapes)
        np.testing.assert_allclose(found, special.polygamma(3, shapes.numpy()), rtol=1e-12)
    table = torch.vmap(lambda a: function(a=a, scale=[1, 2]))(shapes)
    np.testing.assert_allclose(table[..., 1, 1], np.outer(shapes.numpy(), [1, 0.25]))


def test_types_follow_the_tensors():
    function = pickle.loads(pickle.dumps(families.gamma().fisher().compile("torch")))
    shape, scales = leaf(2.5, torch.float32), torch.tensor([1, 2])
    found = function(a=shape, scale=scales)
    assert (found.dtype, found.shape) == (torch.float32, (2, 2, 2))
    found[:, 1, 1].sum().backward()
    assert (shape.grad.dtype, shape.grad.item()) == (torch.float32, 1.25)
    assert function(a=2.5, scale=scales).dtype == torch.float64
    with pytest.raises(sf.ArgumentError, match="real number"):
        function(a=torch.tensor(1j), scale=1)


def test_an_integral_has_a_gradient():
    formula, shape = families.skewnorm(loc=0, scale=1).fisher(), leaf(1.5)
    formula.compile("torch")(a=shape).backward()
    expected = np.diff(formula.compile()(a=[1.5 - 1e-4, 1.5 + 1e-4])) / 2e-4
    assert shape.grad.item() == pytest.approx(expected[0], rel=1e-5)


@pytest.mark.parametrize("name", SMOOTH)
def test_gradients_in_matrices(name):
    make, point = SMOOTH[name]
    function = (segment().fisher() if name == "segment" else make()).compile("torch")

    def at(*values):
        own = (x + x.T if x.ndim == 2 and len(x) == len(x.T) else 2 * x for x in values)
        return function(**{key: x / 2 for key, x in zip(point, own, strict=True)})

    assert torch.autograd.gradcheck(at, [leaf(x) for x in point.values()], fast_mode=True)


def test_gradients_in_a_design_are_right_or_nan():
    given, index = "z[i], s > 0", "i in 1..N"
    line = sf.Gaussian(mean="a + b*z[i]", cov="s", params="a, b", given=given, index=index)
    bound, plain = line.crlb("b").compile("torch"), np.arange(10.0)
    designs, variances = leaf(np.array([plain, 1.7e9 + plain])), leaf([2.0, 2.0])
    bound(z=designs, s=variances).sum().backward()
    np.testing.assert_allclose(variances.grad, 1 / 82.5)
    np.testing.assert_allclose(designs.grad[0], -4 * (plain - 4.5) / 82.5**2)
    assert designs.grad[1].isnan().all()
    curvature = torch.func.hessian(lambda z: 1 / bound(z=z, s=2.0))(torch.tensor(plain))
    np.testing.assert_allclose(curvature, np.eye(10) - 0.1, atol=1e-12)
