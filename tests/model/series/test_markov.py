"""Chains. The expected values come from powers of numerical transition matrices."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import symfisher as sf
from symfisher.cli import main
from tests.hunt.experiments.dependent import of_chain

TWO = {"transitions": "[[1 - a, a], [b, 1 - b]]", "params": "0 < a < 1, 0 < b < 1"}
AR1 = {
    "pdf": "exp(-(y - a*x)^2/2)/sqrt(2*pi)",
    "over": "y",
    "previous": "x",
    "stationary": "sqrt((1 - a^2)/(2*pi))*exp(-(1 - a^2)*x^2/2)",
    "params": "-1 < a < 1",
}
COUNTS = {"over": "y in 0..oo", "previous": "x"}
BRANCHING = dict(
    pdf="binomial(x + y, y)*q^y*(1 - q)^(x + 1)",
    stationary="(1 - q/(1 - q))*(q/(1 - q))^x",
    params="0 < q < 1/2",
    **COUNTS,
)
X, Y = np.ogrid[:60, :60]


def random_rows(size):
    rng = np.random.default_rng(size)
    rows = [
        [f"{rng.choice(['a', 'b', 'a*b'])}/{size + j}" for j in range(size)] for _ in range(size)
    ]
    for i, row in enumerate(rows):
        row[i] = "1 - " + " - ".join(row[:i] + row[i + 1 :])
    return str(rows).replace("'", "")


@pytest.mark.parametrize(
    "transitions",
    [
        "[[0, 1, 0], [a*b, 0, 1 - a*b], [0, 1, 0]]",
        "[[1 - a, a, 0], [0, 1 - b, b], [0, a/2, 1 - a/2]]",
        "[[1 - a, a, 0, 0], [b/2, 1 - a/2 - b/2, a/2, 0], [0, b, 0, 1 - b], [1, 0, 0, 0]]",
        random_rows(3),
        random_rows(7),
    ],
)
def test_finite_chains(transitions):
    info, at = sf.Markov(**TWO | {"transitions": transitions}).fisher(), {"a": 0.3, "b": 0.6}
    wanted = of_chain(lambda v: np.array(eval(transitions, {}, v), float), at, at)
    assert info.is_closed_form and info.quick_check.ok
    assert_allclose(info.compile()(**at), wanted, atol=1e-7)


def test_a_parameter_of_a_transient_state_has_no_bound():
    chain = sf.Markov(**TWO | {"transitions": "[[1 - a, a, 0], [0, 1 - b, b], [0, 1, 0]]"})
    assert chain.crlb("b").compile()(b=0.5) == pytest.approx(0.25 * 1.5)
    with pytest.raises(sf.SingularInformationError, match="No bound for a"):
        chain.crlb()


@pytest.mark.parametrize(
    ("declaration", "at", "chances"),
    [
        (BRANCHING, {"q": 0.3}, lambda v: stats.nbinom.pmf(Y, X + 1, 1 - v["q"])),
        (
            dict(
                pdf="Piecewise((p, y == x + 1), (q, y == x - 1), (1 - p, (y == x) & (x == 0)), "
                "(1 - p - q, y == x), (0, True))",
                stationary="(1 - p/q)*(p/q)^x",
                params="0 < p < q, q < 1/2",
                **COUNTS,
            ),
            {"p": 0.2, "q": 0.4},
            lambda v: (
                v["p"] * (Y == X + 1)
                + v["q"] * (np.maximum(X - 1, 0) == Y)
                + (1 - v["p"] - v["q"]) * (Y == X)
            ),
        ),
        (
            {
                "pdf": "binomial(3, y)*(p*(1 + x)/4)^y*(1 - p*(1 + x)/4)^(3 - y)",
                "over": "y in 0..3",
                "previous": "x",
                "params": "0 < p < 1",
            },
            {"p": 0.7},
            lambda v: stats.binom.pmf(Y[:, :4], 3, v["p"] * (1 + X[:4]) / 4),
        ),
        (
            dict(
                pdf="Sum(binomial(x, j)*a^j*(1 - a)^(x - j)*exp(-1)/(y - j)!, (j, 0, Min(x, y)))",
                stationary="exp(-1/(1 - a))/((1 - a)^x*x!)",
                params="0 < a < 1",
                **COUNTS,
            ),
            {"a": 0.3},
            lambda v: stats.binom.pmf(Y, X, v["a"]) @ stats.poisson.pmf(Y - X, 1),
        ),
    ],
)
def test_chains_of_counts(declaration, at, chances):
    found = sf.Markov(**declaration).fisher().compile()(**at)
    assert_allclose(found, of_chain(chances, at, at), rtol=1e-6)


def test_a_continuous_step_with_heavy_tails():
    chain = sf.Markov(
        pdf="(a + 1)*(x + b)^(a + 1)/(x + y + b)^(a + 2)",
        over="y > 0",
        previous="x",
        stationary="a*b^a/(x + b)^(a + 1)",
        params="b > 0",
        given="a > 0",
    )
    # A Lomax law of shape 3 and scale s has the information 3/(5 s^2).
    wanted = stats.lomax(2, scale=1.5).expect(lambda x: 0.6 / (x + 1.5) ** 2)
    assert chain.fisher().compile()(a=2, b=1.5) == pytest.approx(wanted)
    with pytest.raises(sf.DeclarationError, match="observ"):
        chain.reparametrize({"b": "x"}, "x > 0")


def test_means_and_rates():
    chain, rows = sf.Markov(**TWO), np.array([[0.8, 0.2], [0.6, 0.4]])
    at, shares = {"a": 0.2, "b": 0.6}, np.array([0.75, 0.25])
    assert chain.expect("x").compile()(**at) == pytest.approx(0.25)
    assert chain.entropy().compile()(**at) == pytest.approx(shares @ stats.entropy(rows, axis=1))
    wanted = shares @ stats.entropy(rows, np.full((2, 2), 0.5), axis=1)
    assert chain.kl().compile()(**at, a_2=0.5, b_2=0.5) == pytest.approx(wanted)
    step = sf.Markov(**AR1)
    assert step.expect("x*y").compile()(a=0.6) == pytest.approx(0.6 / 0.64)
    assert step.kl().compile()(a=0.6, a_2=0.1) == pytest.approx(0.25 / (2 * 0.64))
    assert step.reparametrize({"a": "sin(u)"}, "0 < u < 1").fisher().compile()(
        u=0.5
    ) == pytest.approx(1)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        (TWO | {"transitions": "[[a, a], [b, 1 - b]]"}, "row for state 0 adds up to"),
        (TWO | {"params": "a > 0, 0 < b < 1"}, "from state 0 to state 0 is negative"),
        (TWO | {"transitions": "[[1, 0, 0], [a, 0, 1 - a], [0, 0, 1]]"}, "no one stationary law"),
        (TWO | {"transitions": "[[1 - a, a, 0], [b, 1 - b, 0]]"}, "square"),
        (TWO | {"stationary": "1/2"}, "derived"),
        (TWO | {"over": "s in 0..2"}, "its 2 values"),
        (AR1 | {"stationary": "exp(-x^2/2)/sqrt(2*pi)"}, "not a stationary law"),
        (AR1 | {"stationary": "exp(-x^2/2)"}, "stationary= is no law"),
        (AR1 | {"pdf": "exp(-(y - a*x)^2/2)"}, "pdf= is no law"),
        (AR1 | {"stationary": None}, "Give the stationary density"),
        (AR1 | {"previous": "a"}, "name of their own"),
        (AR1 | {"over": "y > x"}, "depends on x"),
        (BRANCHING | {"stationary": "(1 - q)*q^x"}, "not a stationary law"),
        *(
            (
                AR1
                | {
                    "pdf": f"exp(-(y - {m} - a*(x - {m}))^2/(2*{v}))/sqrt(2*pi*{v})",
                    "stationary": f"exp(-(x - {m})^2/(2*{v}))/sqrt(2*pi*{v})",
                },
                "not a stationary law",
            )
            for m, v in ((0, 10**12), (1000, 1))
        ),
    ],
)
def test_refusals(declaration, words):
    with pytest.raises(sf.DeclarationError, match=words):
        sf.Markov(**declaration)


def test_a_step_whose_information_has_no_mean():
    chain = sf.Markov(
        **AR1
        | {
            "pdf": "1/(pi*(1 + (y - a*x)^2))",
            "stationary": "(1 - a)/(pi*(1 + (1 - a)^2*x^2))",
            "params": "0 < a < 1",
        }
    )
    with pytest.raises(sf.NotRegularError, match="infinite"):
        chain.fisher()


@pytest.mark.parametrize(
    ("declaration", "at"), [(TWO, {"a": 0.2, "b": 0.6}), (AR1, {"a": 0.6}), (BRANCHING, {"q": 0.3})]
)
def test_the_estimator_attains_the_bound(declaration, at):
    chain = pickle.loads(pickle.dumps(sf.Markov(**declaration)))
    study = chain.simulate("mle", at, n=400, repeats=300)
    assert (abs(study.variance - study.bound) < 3.5 * study.variance_se).all()
    assert (abs(study.bias) < 0.2 * np.sqrt(study.bound)).all()


def test_chains_with_a_predictor():
    panel = sf.Markov(**TWO).regression({"a": "sigmoid(z*c)"}, "c", given="z in R(N)")
    study = panel.simulate("mle", {"b": 0.3, "c": 0.4, "z": [1, -2]}, n=300, repeats=100)
    assert (abs(study.variance - study.bound) < 3.5 * study.variance_se).all()


def test_interpolated_draws_follow_a_step_that_is_not_linear():
    chain = sf.Markov(
        **AR1
        | {
            "pdf": "exp(-(y + a*abs(x))^2/2)/sqrt(2*pi)",
            "stationary": f"2*{AR1['stationary']}*Phi(-a*x)",
        }
    )
    draws = chain.sample((2000, 11), {"a": 0.7}, seed=1)
    assert stats.kstest((draws[:, 1:] + 0.7 * abs(draws[:, :-1])).ravel(), "norm").pvalue > 0.01


def test_a_fit_counts_the_steps(tmp_path, capsys):
    days = [0, 0, 1, 1, 1, 0, 0, 0, 1, 0]
    assert sf.Markov(**TWO).fit(days).estimate == pytest.approx({"a": 2 / 5, "b": 2 / 4})
    (path := tmp_path / "days.csv").write_text("\n".join(map(str, ["wet", *days])))
    main(["fit", str(path), "--transitions", TWO["transitions"], "--params", TWO["params"]])
    assert "fit to 9 observations" in capsys.readouterr().out
    with pytest.raises(sf.DataError, match="from state 1 to state 1"):
        sf.Markov(transitions="[[1 - a, a], [1, 0]]", params="0 < a < 1").fit(days)
