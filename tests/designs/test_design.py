"""What a design can do, and what is refused."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import symfisher as sf
from symfisher.cli import main
from symfisher.designs import search

RATES = {"v": 1, "K": 1}


def curve(mean, params="a, b", given="t"):
    return sf.Gaussian(mean=mean, cov="1", params=params, given=given)


@pytest.fixture(scope="module")
def parabola():
    return curve("a + b*t + c*t^2", "a, b, c")


@pytest.fixture(scope="module")
def rates():
    return curve("v*t/(K + t)", "v, K > 0", "t >= 0")


def test_the_efficiency_of_other_designs(parabola):
    t = np.linspace(-1, 1, 5)
    moments = np.vander(t, 3).T @ np.vander(t, 3) / 5
    for_d, for_a = (parabola.optimal_design("-1 <= t <= 1", criterion=c) for c in "DA")
    assert for_d.efficiency(t) == pytest.approx((np.linalg.det(moments) * 27 / 4) ** (1 / 3))
    assert for_a.efficiency({"t": t}, [2] * 5) == pytest.approx(
        8 / np.trace(np.linalg.inv(moments))
    )
    assert for_a.efficiency(for_a.points, for_a.rounded(4)) == pytest.approx(1)
    assert for_d.efficiency([-1, 0, 1], [1, 0, 1]) == 0
    slope = pickle.loads(pickle.dumps(parabola.optimal_design("-1 <= t <= 1", target="b")))
    assert slope.efficiency([-0.5, 0.5]) == pytest.approx(1 / 4)
    assert slope.efficiency([-0.5, 0.6]) == 0


@pytest.mark.parametrize(
    ("points", "weights", "message"),
    [
        ([0, 1], [1], "each of the 2 points"),
        ([0, 1], [1, -1], "negative"),
        ({"s": [0, 1]}, None, "value for s"),
        ([], None, "at least one"),
        ([-1, 1], None, "needs t >= 0"),
    ],
)
def test_other_designs_that_are_none(rates, points, weights, message):
    with pytest.raises(sf.SymfisherError, match=message):
        rates.optimal_design("t <= 8", RATES).efficiency(points, weights)


def test_rounding_loses_least_at_its_worst_point(parabola):
    design = parabola.optimal_design("-1 <= t <= 1", {"u": 3}, target="a + b*u + c*u^2")
    assert_allclose(design.weights, np.array([3, 8, 6]) / 17)
    for n in range(3, 30):
        splits = np.array([(i, j, n - i - j) for i in range(n) for j in range(n - i)])
        assert design.rounded(n).sum() == n
        best = (splits / design.weights).min(axis=1).max()
        assert (design.rounded(n) / design.weights).min() == pytest.approx(best)
    with pytest.raises(sf.ArgumentError, match="3 points"):
        design.rounded(2)


def test_the_bound_of_an_unfinished_search_is_true(monkeypatch):
    monkeypatch.setattr(search, "_MOST_ROUNDS", 3)
    monkeypatch.setattr(search, "_sharpened", lambda *_: None)
    design = curve("a + b*t + c*t^2 + d*t^3", "a, b, c, d").optimal_design("-1 <= t <= 1")
    efficiency = 1 / design.efficiency([-1, -(5**-0.5), 5**-0.5, 1])
    assert design.efficiency_bound <= efficiency < 1 - 1e-10
    assert "approximate" in repr(design)


def test_the_sensitivity_and_its_plots(parabola):
    design, ax = parabola.optimal_design("-1 <= t <= 1"), Figure().subplots()
    t, heights = design.plot(ax=ax).lines[0].get_data()
    assert_allclose(heights, 3 - 4.5 * t**2 * (1 - t**2))
    assert_allclose(design.sensitivity(t), heights)
    assert_allclose(ax.collections[0].get_offsets(), [(-1, 3), (0, 3), (1, 3)])
    plane = curve("a + b*u + c*v", "a, b, c", "u, v")
    for region in ("-1 <= u <= 1, -1 <= v <= 1", "u in {-1, 1}, -1 <= v <= 1"):
        design, ax = plane.optimal_design(region), Figure().subplots()
        assert design.sensitivity({"u": 1, "v": 0.5}) == pytest.approx(2.25)
        assert len(design.plot(ax=ax).collections[-1].get_offsets()) == 4
        ax.figure.draw_without_rendering()


def test_tables(rates, capsys):
    design = rates.optimal_design("0 <= t <= 8*K", {"v": 1, "K": 1e-7})
    assert r"$8 \cdot 10^{-8}$ & $0.5$ \\" in design.latex()
    assert design.latex() in sf.report(design)
    declaration = [
        "--mean",
        "v*t/(K + t)",
        "--cov",
        "1",
        "--params",
        "v, K > 0",
        "--given",
        "t >= 0",
    ]
    main(["design", *declaration, "--region", "t <= 8e-7", "--at", "v=1,K=1e-7", "--to", "latex"])
    assert capsys.readouterr().out.strip() == design.latex()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("t <= 1", {"v": 1}), "no value for K"),
        (("t <= 1", {"v": 1, "K": -1}), "needs K > 0"),
        (("t <= 1", {"v": [1, 2], "K": 1}), "one value for v"),
        (("t <= 1", {**RATES, "k": 1}), "Did you mean K"),
        (("t <= 1", {**RATES, "t": 1}), "both the region and at="),
        (("-1 <= t <= 1", RATES), "needs t >= 0"),
        (("t <= -1", RATES), "no value of t"),
        (("t <= 0", RATES), "information is 0"),
        (("t >= 0", RATES), "finite upper limit"),
        (("t in 0..1", RATES), "identifies v and K"),
        (("0 <= s <= 1", RATES), "no known symbol s"),
        (("0 <= K <= 1", RATES), "K is a parameter"),
        (((0, 1), RATES), "box of known symbols"),
        (("t <= 1", RATES, "E"), '"D" or "A"'),
        (("t <= 1", RATES, "D", "3"), "does not change"),
        (("t <= 1", RATES, "D", ["K", "2*K"]), "functions of each other"),
        (("t <= 1", RATES, "D", "v*t"), "depends on t"),
    ],
)
def test_bad_arguments(rates, arguments, message):
    with pytest.raises(sf.SymfisherError, match=message):
        rates.optimal_design(*arguments)


@pytest.mark.parametrize(
    ("mean", "region", "message"),
    [
        ("a + b*t", "t >= 0", "without bound as t → oo"),
        ("a + b*log(log(t))", "t >= 3", "without bound as t → oo"),
        ("a + b*log(t)", "0 < t <= 1", "without bound near t = 0"),
        ("a + b/(t^2 - 0.3)", "0 <= t <= 1", "without bound near t = 0.5477"),
        ("a + b/(t - u - 0.3)", "0 <= t <= 1, 0 <= u <= 1", "without bound near"),
        ("(a + b*t)*exp(-(t - 1.7*u)^2)", "t, u", "unbounded along a ridge"),
        ("a + b*cos(t)", "t >= 0", "one period"),
        ("a + b*t*u", "t >= 0, u >= 0, t + u <= 1", "must be a box"),
        ("a + b", "0 <= t <= 1", "does not depend on t"),
    ],
)
def test_regions_without_a_best_design(mean, region, message):
    with pytest.raises(sf.SymfisherError, match=message):
        curve(mean, given="t, u").optimal_design(region)


def test_a_direction_that_is_lost_to_rounding_is_not_taken_for_unidentified():
    model = curve(" + ".join(f"b[{k}]*t^{k}" for k in range(6)), "b in R(6)")
    with pytest.raises(sf.SingularInformationError, match="Centre the factors"):
        model.optimal_design("1990 <= t <= 2000", target="b[1] + 3990*b[2]")


def test_the_best_threshold_of_a_one_bit_quantiser():
    model = sf.families.normal().fix(sigma=1).grouped(["c"], given="c")
    design = model.optimal_design("c", at={"mu": 0})
    assert_allclose([*design.points["c"], design.bound], [0, np.pi / 2], atol=1e-9)


def test_a_repeated_target_adds_no_point():
    model = curve("a + b*t + c*t^2", "a, b, c")
    design = model.optimal_design("0 <= t <= 1", target=["a", "2*a"], criterion="A")
    assert design.points["t"].tolist() == [0]
    assert_allclose([design.sensitivity(0), np.trace(design.bound)], 5)


def test_points_are_sorted_and_keep_their_digits():
    assert "1000001" in str(curve("a + b*t").optimal_design("t in 0..1000001"))
    design = curve("a + b*t + c*Heaviside(t - 0.3)", "a, b, c").optimal_design("0 <= t <= 1")
    assert (np.diff(design.points["t"]) > 0).all()
