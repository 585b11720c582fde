import pickle

import pandas as pd
import pytest
from fit.datasets import BEETLES, REMISSION, SEA_LEVELS

import symfisher as sf
from symfisher.errors import FitError

RETURN_LEVEL = "mu + sigma/xi*((-log(1 - 1/T))^(-xi) - 1)"
KILLED = "binomial(n, y)*(1/(1 + exp(-b0 - b1*x)))^y*(1 - 1/(1 + exp(-b0 - b1*x)))^(n - y)"


def close(expected):
    return pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("information", "se", "variance"),
    [
        ("observed", [0.027932181, 0.020249239, 0.098255532], 0.0030267922),
        ("expected", [0.027337155, 0.01946761, 0.082087926], 0.002912957),
    ],
)
def test_port_pirie(information, se, variance):
    fit = sf.families.gev().fit(SEA_LEVELS, information)
    assert fit.estimate == close({"mu": 3.8747499, "sigma": 0.19804396, "xi": -0.050109532})
    assert list(fit.se.values()) == close(se)
    assert fit.loglik == close(4.3390585)
    level = fit.delta(RETURN_LEVEL, given={"T": 10})
    assert (level.estimate, level.se**2) == close((4.2962119, variance))


@pytest.mark.parametrize("information", ["observed", "expected"])
@pytest.mark.parametrize(
    "known",
    [{"given": "x, n in 1..oo"}, {"given": "x[i], n[i] in 1..oo", "index": "i in 0..N-1"}],
    ids=["plain", "indexed"],
)
def test_beetles(information, known):
    pdf = KILLED.replace("*x", "*x[i]").replace("(n", "(n[i]") if "index" in known else KILLED
    over = "y in 0..n[i]" if "index" in known else "y in 0..n"
    fit = sf.Model(pdf=pdf, over=over, params="b0, b1", **known).fit(BEETLES, information)
    assert fit.estimate == close({"b0": -60.717455, "b1": 34.270326})
    assert fit.se == close({"b0": 5.1807115, "b1": 2.9121401})
    assert fit.loglik == close(-18.715135)
    median_dose = fit.delta("-b0/b1")
    assert (median_dose.estimate, median_dose.se) == close((1.771721, 0.0038580553))


@pytest.mark.parametrize(
    "model",
    [
        sf.families.weibull,
        lambda: sf.Model(cdf="1-exp(-(x/lam)^k)", over="x>0", params="k>0,lam>0"),
    ],
    ids=["pdf", "cdf"],
)
def test_remission(model):
    fit = model().fit(pd.DataFrame(REMISSION), event="event")
    assert fit.estimate == close({"k": 1.3537345, "lam": 33.765151})
    assert fit.se == close({"k": 0.37687683, "lam": 9.2303429})
    assert (fit.loglik, fit.n, fit.censored) == close((-41.658678, 21, 12))
    with pytest.raises(FitError, match="do not define the expected information"):
        model().fit(REMISSION, "expected", event="event")


def test_remission_at_a_constant_rate():
    fit = sf.families.exponential().fit(REMISSION["x"], event=REMISSION["event"])
    assert (fit.estimate["lam"], fit.se["lam"]) == close((9 / 359, 3 / 359))
    assert fit.confint(0.9)["lam"] == close((4.0654391 / 359, 13.9345609 / 359))
    mean = pickle.loads(pickle.dumps(fit)).delta("1/lam")
    assert mean.interval == close((359 / 9 * (1 - 1.959964 / 3), 359 / 9 * (1 + 1.959964 / 3)))
    assert "21 observations (12 censored)" in repr(fit)
    assert "<td>0.0250696</td>" in fit._repr_html_()
