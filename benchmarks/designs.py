"""Optimal designs, beside cvxpy on ever finer grids.

symfisher's time includes deriving and compiling the information, and certifying the design over
the whole box. cvxpy is handed the informations on a grid, already whitened. Its time is that of one
grid alone: the first on which it comes within 1e-8 of the optimum. If none does, it is the finest
that it solves, and the ratio is a lower limit.
"""

import warnings
from contextlib import suppress
from functools import partial

import cvxpy as cp
import numpy as np
from timing import Table, duration, timed

import symfisher as sf

GOAL, LONGEST, MOST_POINTS = 1e-8, 10, 140_000
SURFACE, SQUARE = "a + b*u + c*v + d*u*v + f*u^2 + g*v^2", {"u": (-1, 1), "v": (-1, 1)}
SLOPES = {"a": 1, "b": 2, "c": 2, "d": -1, "f": -1.5, "g": 1.5}
RATES = {"a": 0.05884, "b": 4.298, "c": 21.8}
DECAY = ("c*(exp(-a*t) - exp(-b*t))", "a > 0, b > 0, c")


def curve(mean, params, given="t >= 0"):
    return sf.Gaussian(mean=mean, cov="1", params=params, given=given)


def binary(p, params, given):
    return sf.families.bernoulli().reparametrize({"p": p}, params, given=given)


# A model, a box, the parameters and the criterion
CASES = {
    "logistic, 2 parameters": (
        binary("sigmoid(a + b*t)", "a, b", "t"),
        {"t": (-5, 5)},
        {"a": 0, "b": 1},
        "D",
    ),
    "compartments, 3": (curve(*DECAY), {"t": (0, 48)}, RATES, "D"),
    "sigmoid Emax, 4": (
        curve("e + m*t^h/(d^h + t^h)", "e, m, d > 0, h > 0"),
        {"t": (0, 150)},
        {"m": 1, "d": 25, "h": 2},
        "D",
    ),
    "quintic, 6, A": (
        curve(" + ".join(f"{b}*t^{k}" for k, b in enumerate(SLOPES)), ", ".join(SLOPES), "t"),
        {"t": (-1, 1)},
        {},
        "A",
    ),
    "inhibition, 3, two factors": (
        curve("V*u/(K*(1 + v/J) + u)", "V, K > 0, J > 0", "u >= 0, v >= 0"),
        {"u": (0, 30), "v": (0, 60)},
        {"V": 7.3, "K": 4.4, "J": 2.6},
        "D",
    ),
    "logistic surface, 6": (
        binary(f"sigmoid({SURFACE})", ", ".join(SLOPES), "u, v"),
        SQUARE,
        SLOPES,
        "D",
    ),
    "probit surface, 6, A": (
        binary(f"Phi({SURFACE})", ", ".join(SLOPES), "u, v"),
        SQUARE,
        SLOPES,
        "A",
    ),
    "quadratic surface, 6": (curve(SURFACE, ", ".join(SLOPES), "u, v"), SQUARE, {}, "D"),
}


def on_grid(matrices, criterion):
    """The best weights for these informations, without the solver's dust, which costs digits."""
    size = matrices.shape[1]
    whitening = np.linalg.inv(np.linalg.cholesky(matrices.mean(axis=0)))
    table = (whitening @ matrices @ whitening.T).reshape(len(matrices), -1)
    weights = cp.Variable(len(table), nonneg=True)
    total = cp.Variable((size, size), symmetric=True)
    upper = np.triu_indices(size)
    ties = [cp.sum(weights) == 1, total[upper] == table[:, upper[0] * size + upper[1]].T @ weights]
    targets = whitening / np.linalg.norm(whitening)
    loss = -cp.log_det(total) if criterion == "D" else cp.matrix_frac(targets, total)
    cp.Problem(cp.Minimize(loss), ties).solve(
        cp.CLARABEL, max_step_fraction=0.8, tol_gap_abs=1e-10, tol_gap_rel=1e-10
    )
    return np.where(weights.value > 1e-5 * weights.value.max(), weights.value, 0)


def peer(model, box, at, design):
    """The points and the time of the last grid, and the least loss of efficiency."""
    information, least, found = model.fisher().compile(), 1.0, (0, np.nan)
    for level in range(3, int(np.log2(MOST_POINTS) / len(box)) + 1):
        axes = np.meshgrid(*(np.linspace(*ends, 2**level + 1) for ends in box.values()))
        points = {name: axis.ravel() for name, axis in zip(box, axes, strict=True)}
        if design.efficiency(points) < 1e-3:
            continue
        with suppress(cp.SolverError):
            weights, time = timed(partial(on_grid, information(**at, **points), design.criterion))
            least, found = min(least, 1 - design.efficiency(points, weights)), (len(weights), time)
            if least < GOAL or time > LONGEST:
                break
    return *found, least


def main():
    warnings.simplefilter("ignore")
    curve("a*t", "a").optimal_design("t <= 1")  # loads SciPy's optimisers, as cvxpy is loaded
    columns = ("symfisher", "loses", "cvxpy", "loses", "grid", "ratio")
    table = Table("Optimal designs", *columns)
    for name, (model, box, at, criterion) in CASES.items():
        region = ", ".join(f"{lower} <= {x} <= {upper}" for x, (lower, upper) in box.items())
        design, own = timed(partial(model.optimal_design, region, at, criterion))
        count, time, loss = peer(model, box, at, design)
        lost = f"{1 - design.efficiency_bound:.0e}"
        table.row(name, duration(own), lost, duration(time), f"{loss:.0e}", count, time / own)


if __name__ == "__main__":
    main()
