"""The check of each answer of a kernel can fail."""

from dataclasses import replace

import pytest
import sympy as sp

import symfisher as sf
from symfisher import check

MODELS = {
    "scalars": lambda: sf.Gaussian(mean="mu", cov="ar1(N, r)", params="mu, -1 < r < 1"),
    "dirichlet": lambda: sf.families.dirichlet("K"),
    "categorical": lambda: sf.families.categorical("K"),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_check_rejects_a_result_that_is_slightly_wrong(name):
    model = MODELS[name]()
    for method in ("fisher", "crlb", "score", "mean", "variance", "entropy", "kl"):
        formula = getattr(model, method)()
        wrong = replace(
            formula._claim.result, expr=formula._claim.result.expr * sp.Rational(1000001, 10**6)
        )
        assert check.quick(wrong, formula._claim.reference).verdict == "disagrees", method
