"""The Monte Carlo study of an estimator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from symfisher.errors import ArgumentError, FitError
from symfisher.fit.data import as_array
from symfisher.fit.draws.sampler import Sampler
from symfisher.fit.maximum import Search
from symfisher.fit.tables import Summarised, Summary, figure
from symfisher.progress import QUIET_SECONDS, progress

_BATCH = 2**18  # observations that are drawn at once


class Goal(NamedTuple):
    """For each target: its name, its true value, and the least variance of an estimator of it."""

    names: list[str]
    values: Any
    bounds: Any
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    """`estimates` turns the samples in a batch's rows into one estimate, or vector, for each."""

    sampler: Sampler
    estimates: Callable[[Any], Iterable[Any]]
    goal: Goal
    replicates: int

    @property
    def _size(self) -> int:
        return self.replicates * len(self.sampler.plan)

    def run(self, repeats: int, rng: Any) -> Simulation:
        from tqdm import tqdm

        # None leaves the bar to terminals, which a notebook is not.
        hidden = False if "ipykernel" in sys.modules else None
        found = self._found(repeats, rng)
        shown = tqdm(found, total=repeats, delay=QUIET_SECONDS, disable=hidden, leave=False)
        with progress(None):
            table, (names, values, bounds, notes) = np.array(list(shown)), self.goal
        if np.isfinite(table).all(axis=1).sum() < 2:
            raise FitError(
                f"Hardly any of the {repeats} samples gave a finite estimate. "
                "Fit one from sample() to see why."
            )
        if self.sampler.rounded > 1e-5:
            notes += (
                f"{100 * self.sampler.rounded:.2g}% of the draws lie closer to a pole of the "
                "density than doubles can tell, and are rounded.",
            )
        if len(names) == 1:
            table, values, bounds = table[:, 0], values[0], bounds[0]
        return Simulation(names, table, values, bounds, self._size, notes)

    def _found(self, repeats: int, rng: Any) -> Iterator[Any]:
        step, names = max(1, _BATCH // self._size), self.goal.names
        for start in range(0, repeats, step):
            batch = self.sampler.draw((min(step, repeats - start), self.replicates), rng)
            for estimate in self.estimates(batch.reshape(-1, self._size)):
                vector = as_array(estimate, "An estimate").ravel()
                if vector.dtype.kind not in "biuf" or len(vector) != len(names):
                    raise ArgumentError(
                        f"The estimator must give a real number for each of {', '.join(names)}, "
                        f"but gave {estimate!r}. Say what it estimates with target=."
                    )
                yield vector.astype(float)


def maximum_likelihood(search: Search, truth: Any) -> Callable[[Any], Any]:
    """The function from a sample to its estimate, which is nan if there is no regular maximum."""
    template, [x] = search.likelihood.data, search.observations

    @np.errstate(all="ignore")
    def estimate(sample: Any) -> Any:
        data = replace(template, columns=template.columns | {x: sample})
        try:
            return replace(search, likelihood=search.likelihood.on(data)).near(truth)
        except FitError:
            return np.full(len(truth), np.nan)

    return estimate


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Summarised):
    """The moments of an estimator over simulated samples, with their Monte Carlo errors.

    Each quantity is a number, or an array in the order of `names`. `truth` is the target's value,
    and `bound` the least variance of an unbiased estimator of it. `estimates` has a row for each
    repeat; the `failures`, which gave no finite estimate, are left out of the moments.
    """

    names: list[str]
    estimates: Any
    truth: Any
    bound: Any
    n: int
    notes: tuple[str, ...] = ()

    @property
    def _finite(self) -> Any:
        return self.estimates[np.isfinite(self.estimates.reshape(self.repeats, -1)).all(axis=1)]

    @property
    def repeats(self) -> int:
        return len(self.estimates)

    @property
    def failures(self) -> int:
        return self.repeats - len(self._finite)

    @property
    def mean(self) -> Any:
        return self._finite.mean(axis=0)

    @property
    def mean_se(self) -> Any:
        return np.sqrt(self.variance / len(self._finite))

    @property
    def bias(self) -> Any:
        return self.mean - self.truth

    @property
    def variance(self) -> Any:
        return self._finite.var(axis=0, ddof=1)

    @property
    def variance_se(self) -> Any:
        count, fourth = len(self._finite), ((self._finite - self.mean) ** 4).mean(axis=0)
        return np.sqrt((fourth - self.variance**2 * (count - 3) / (count - 1)) / count)

    @property
    def efficiency(self) -> Any:
        """The bound over the variance. A biased estimator can exceed 1."""
        with np.errstate(all="ignore"):
            return self.bound / self.variance

    def _summary(self) -> Summary:
        columns = [self.truth, self.mean, self.mean_se, self.variance, self.variance_se]
        table = np.column_stack([*columns, self.bound, self.efficiency])
        rows = [
            [
                name,
                figure(truth, mean_se, 4) if np.isfinite(truth) else "-",
                f"{figure(mean, mean_se, 3)} ± {mean_se:.2g}",
                f"{figure(variance, variance_se, 3)} ± {variance_se:.2g}",
                *(f"{value:.4g}" if np.isfinite(value) else "-" for value in comparison),
            ]
            for name, (truth, mean, mean_se, variance, variance_se, *comparison) in zip(
                self.names, table, strict=True
            )
        ]
        failed = [f"{self.failures} of the samples gave no estimate, and are left out."]
        return Summary(
            f"Simulation of {self.repeats} samples of {self.n} (± one standard error)",
            [["target", "true", "mean", "variance", "bound", "efficiency"], *rows],
            [*(failed if self.failures else ()), *self.notes],
        )
