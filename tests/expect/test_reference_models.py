"""Every reference model against values that were computed by quadrature alone."""

import numpy as np
import pytest
import sympy as sp
from support import declared, reference_cases, value

import symfisher as sf

REFUSALS = {"nonregular": sf.NotRegularError, "unnormalized": sf.DeclarationError}


def cases(refused):
    chosen = [case for case in reference_cases() if (case["group"] in REFUSALS) == refused]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def error(got, want):
    want = np.atleast_2d(np.array(want, dtype=float))
    scale = np.sqrt(np.outer(want.diagonal(), want.diagonal()))
    return np.max(np.abs(np.reshape(got, want.shape) - want) / scale)


@cases(refused=False)
def test_information(case):
    info = declared(case).fisher()
    assert info.quick_check.ok
    assert info.is_closed_form or case["group"] == "open"
    assert not info.is_closed_form or not info.expr.has(sp.Piecewise, sp.Abs, sp.sign, sp.I)
    # Only a shape of either sign needs a condition beyond those that were declared.
    assert not info._result.conditions or case["name"].endswith(("real_shape", "ized_logistic"))
    compiled = info.compile()
    for point in case["points"]:
        numbers = {name: float(sp.Rational(v)) for name, v in point["at"].items()}
        assert error(compiled(**numbers), point["fisher"]) < (
            1e-11 if info.is_closed_form else 1e-9
        )
    if info.is_closed_form and not info.expr.has(sp.Derivative):
        assert error(value(info, **point["at"]), point["fisher"]) < 1e-14


@cases(refused=True)
def test_refusal(case):
    with pytest.raises(REFUSALS[case["group"]]):
        declared(case).fisher()
