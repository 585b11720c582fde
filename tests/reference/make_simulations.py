"""Writes simulations.json: what the corrections do to estimators and tests in simulated samples.

Run `python tests/reference/make_simulations.py`, which takes some minutes. The draws, the
likelihoods and their scores are plain NumPy, so the figures for the maximum and for the likelihood
ratio owe nothing to symfisher, whose bound only scales the steps. The other estimators take its
corrections.
"""

import json
from pathlib import Path

import numpy as np
from scipy import special

import symfisher as sf

SIZES, REPEATS, BATCH = (20, 40, 80), 200_000, 2000
DESIGN = np.column_stack([np.ones(5), [-1, -0.5, 0, 0.5, 2]])


def gamma(x, a, scale):
    logs = np.log(x / scale)
    value = a * logs - x / scale - special.gammaln(a)
    return value, logs - special.digamma(a), (x / scale - a) / scale


def weibull(x, k, lam):
    logs = np.log(x / lam)
    power = np.exp(k * logs)
    return np.log(k) + k * logs - power, 1 / k + logs * (1 - power), k * (power - 1) / lam


def gumbel(x, mu, beta):
    z = (x - mu) / beta
    tail = np.exp(-z)
    return -np.log(beta) - z - tail, (1 - tail) / beta, (z * (1 - tail) - 1) / beta


def exponential_regression(x, b0, b1):
    z = np.resize(DESIGN[:, 1], x.shape[1])
    ratio = x * np.exp(-b0 - b1 * z)
    return np.log(ratio) - ratio, ratio - 1, z * (ratio - 1)


# Each has the terms of a row, its draws, the true values, and the places of those that are tested.
CASES = {
    "gamma": (gamma, lambda rng, shape: rng.gamma(2, 1.5, shape), [2, 1.5], [0]),
    "weibull": (weibull, lambda rng, shape: 2 * rng.weibull(1.5, shape), [1.5, 2], [1]),
    "gumbel": (gumbel, lambda rng, shape: rng.gumbel(1, 2, shape), [1, 2], [0, 1]),
    "exponential regression": (
        exponential_regression,
        lambda rng, shape: rng.exponential(np.resize(np.exp(DESIGN @ [0.3, 0.5]), shape)),
        [0.3, 0.5],
        [1],
    ),
}


def model_of(name):
    """With the number of rows in one observation of it, and its symbols at some points."""
    if name == "exponential regression":
        row = sf.families.exponential()
        model = row.regression({"lam": "exp(-X*b)"}, "b in R(k)", given="X in R(N, k)")
        return model, len(DESIGN), lambda points: {"b": points, "X": DESIGN}
    model = getattr(sf.families, name)()
    return model, 1, lambda points: dict(zip(map(str, model.params), points.T, strict=True))


def solved(terms, x, start, step):
    """Scoring on all samples at once. `step` takes the points and their scores."""
    points, active = start.copy(), np.arange(len(x))
    for count in range(2000):
        _, *scores = terms(x[active], *points[active].T[..., None])
        moves = step(points[active], np.column_stack([score.sum(axis=1) for score in scores]))
        longest = abs(moves).max(axis=1, keepdims=True)
        points[active] += moves * np.minimum(1 if count < 12 else 0.4, 0.15 / (longest + 1e-300))
        if not len(active := active[~(longest[:, 0] < 1e-7)]):
            return points
    raise ArithmeticError(f"{len(active)} samples have not converged.")


def simulated(name, size, rng):
    (terms, draw, truth, tested), (model, rows, at) = CASES[name], model_of(name)
    n, free = size // rows, np.array([k not in tested for k in range(2)])

    def compiled(formula, shape, **more):
        function = formula.compile()
        return lambda points: np.broadcast_to(
            np.reshape(function(**at(points), **more), (-1, *shape)), (len(points), *shape)
        )

    anything = {"x": np.ones(rows) if rows > 1 else 1}
    bound, information = compiled(model.crlb(n=n), (2, 2)), compiled(model.fisher(n=n), (2, 2))
    bias, score = compiled(model.mle_bias(n=n), (2,)), compiled(model.score(), (2,), **anything)
    adjusted = {k: compiled(model.adjusted_score(k), (2,), **anything) for k in ("mean", "median")}

    def scoring(kind):
        def step(points, scores):
            shift = adjusted[kind](points) - score(points) if kind else 0
            return np.einsum("nij,nj->ni", bound(points), scores + shift)

        return step

    def restricted(points, scores):
        return free * scores / information(points).diagonal(0, 1, 2)

    batches = []
    for _ in range(REPEATS // BATCH):
        x, start = draw(rng, (BATCH, size)), np.tile(np.array(truth, float), (BATCH, 1))
        mle, held = (solved(terms, x, start, step) for step in (scoring(None), restricted))
        high, low = (terms(x, *points.T[..., None])[0].sum(axis=1) for points in (mle, held))
        roots = {kind: solved(terms, x, mle, scoring(kind)) for kind in adjusted}
        batches.append(
            {"mle": mle, "corrected": mle - bias(mle), **roots, "ratio": 2 * (high - low)}
        )
    found = {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}

    def mean(values):
        pair = values.mean(axis=0), values.std(axis=0) / np.sqrt(REPEATS)
        return dict(zip(("value", "se"), np.round(pair, 6).tolist(), strict=True))

    return {
        "bias": {key: mean(found[key] - truth) for key in ("mle", "corrected", "mean")},
        "share below": {key: mean(found[key] < truth) for key in ("mle", "median")},
        "likelihood ratio": mean(found["ratio"]),
    }, {"x": x[0].round(9).tolist(), **{k: v[0].round(6).tolist() for k, v in roots.items()}}


def main():
    rng, lines = np.random.default_rng(15), []
    for name in CASES:
        runs = {size: simulated(name, size, rng) for size in SIZES}
        parts = {size: run[0] for size, run in runs.items()} | {"one sample": runs[SIZES[0]][1]}
        listed = ",\n".join(f'  "{key}": {json.dumps(part)}' for key, part in parts.items())
        lines.append(f'"{name}": {{\n{listed}\n}}')
        print(lines[-1], flush=True)
    Path(__file__).with_name("simulations.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
