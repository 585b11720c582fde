"""The Monte Carlo study of an estimator."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from symfisher.errors import ArgumentError, FitError
from symfisher.fit.adjusted.adjustment import Adjustment
from symfisher.fit.adjusted.root import RootSearch
from symfisher.fit.arrays import Array, Values
from symfisher.fit.data import as_array
from symfisher.fit.draws.base import Generator, RowSampler
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.search.maximum import Search
from symfisher.fit.tables import Summarised, Summary, figure, listed
from symfisher.progress import QUIET_SECONDS, progress

_BATCH = 2**18  # numbers that are drawn at once


class Truth(NamedTuple):
    """For each target: its name, its true value, and the least variance of an estimator of it."""

    names: list[str]
    values: Array
    bounds: Array
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Study:
    """`estimates` gives one for each of some random samples, which hold `size` observations."""

    estimates: Callable[[int, Generator], Iterable[object]]
    truth: Truth
    size: int

    def run(self, repeats: int, rng: Generator) -> Simulation:
        from tqdm import tqdm

        # None leaves the bar to terminals, which a notebook is not.
        hidden = False if "ipykernel" in sys.modules else None
        found = self._found(repeats, rng)
        shown = tqdm(found, total=repeats, delay=QUIET_SECONDS, disable=hidden, leave=False)
        with progress(None):
            table, (names, values, bounds, notes) = np.array(list(shown)), self.truth
        if np.isfinite(table).all(axis=1).sum() < 2:
            raise FitError(
                f"Hardly any of the {repeats} samples gave a finite estimate. "
                "Fit one from sample() to see why."
            )
        if len(names) == 1:
            table, values, bounds = table[:, 0], values[0], bounds[0]
        return Simulation(names, table, values, bounds, self.size, notes)

    def _found(self, repeats: int, rng: Generator) -> Iterator[Array]:
        for estimate in self.estimates(repeats, rng):
            vector, names = as_array(estimate, "An estimate").ravel(), self.truth.names
            if vector.dtype.kind not in "biuf" or len(vector) != len(names):
                raise ArgumentError(
                    f"The estimator must give a real number for each of {listed(names, ', ')}, "
                    f"but gave {estimate!r}. Say what it estimates with target=."
                )
            yield vector.astype(float)


def batch_sizes(repeats: int, entries: int) -> Iterator[int]:
    """How many samples of so many numbers to draw at a time."""
    step = max(1, _BATCH // max(entries, 1))
    return (min(step, repeats - start) for start in range(0, repeats, step))


def of_rows(
    sampler: RowSampler, estimates: Callable[[Values], Iterable[object]], truth: Truth, n: int
) -> Study:
    """`estimates` takes a batch, whose first axes are the samples and the rows."""
    size = n * len(sampler.plan)

    def found(repeats: int, rng: Generator) -> Iterator[object]:
        for count in batch_sizes(repeats, n * sampler.entries):
            draws = sampler.draw(count * n, rng)
            yield from estimates({s: x.reshape(-1, size, *x.shape[2:]) for s, x in draws.items()})

    note = (
        f"{100 * sampler.rounded:.2g}% of the draws lie closer to a pole of the density than "
        "doubles can tell, and are rounded."
    )
    return Study(
        found, truth._replace(notes=truth.notes + (note,) * (sampler.rounded > 1e-5)), size
    )


def samples_in(batch: Values) -> Iterator[Values]:
    return (dict(zip(batch, parts, strict=True)) for parts in zip(*batch.values(), strict=True))


def maximum_likelihood(
    search: Search, adjustment: Adjustment | None, truth: Array
) -> Callable[[Values], Array]:
    """The function from a sample to its estimate, which is nan if none is found."""
    template = search.likelihood.data

    def estimate(sample: Values) -> Array:
        columns = template.columns | {x: draws.astype(float) for x, draws in sample.items()}
        likelihood = search.likelihood.on(replace(template, columns=columns))
        return estimate_near(search, adjustment, likelihood, truth)

    return estimate


@np.errstate(all="ignore")
def estimate_near(
    search: Search, adjustment: Adjustment | None, likelihood: LogLikelihood, truth: Array
) -> Array:
    search = replace(search, likelihood=likelihood)
    try:
        return (RootSearch(search, adjustment) if adjustment else search).near(truth)
    except FitError:
        return np.full(len(truth), np.nan)


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Summarised):
    """The moments of an estimator over simulated samples, with their Monte Carlo errors.

    Each quantity is a number, or an array in the order of `names`. `truth` is the target's value,
    and `bound` the least variance of an unbiased estimator of it. `estimates` has a row for each
    repeat; the `failures`, which gave no finite estimate, are left out of the moments.
    """

    names: list[str]
    estimates: Array
    truth: Any
    bound: Any
    n: int
    notes: tuple[str, ...] = ()

    @property
    def _finite(self) -> Array:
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
