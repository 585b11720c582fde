"""An optimal design, as users hold it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symfisher import present
from symfisher.designs.criteria import Criterion, root_of_bound, sensitivities
from symfisher.designs.grid import mesh, well_conditioned
from symfisher.designs.information import Information
from symfisher.designs.search import optimum
from symfisher.errors import (
    AccuracyError,
    ArgumentError,
    DataError,
    DeclarationError,
    SingularInformationError,
)
from symfisher.fit.arrays import Array
from symfisher.fit.data import DataTable, by_symbol
from symfisher.fit.draws.base import whole_number
from symfisher.fit.tables import Summarised, Summary, figure, listed
from symfisher.present import plots
from symfisher.public import Public

_LEAST_EFFICIENCY = 0.999


class Design(Summarised, Public):
    """The best share of the observations, `weights`, at each of the `points`.

    No design in the region is more efficient than 1/`efficiency_bound` times this one.
    `bound` is the Cramér-Rao bound for the targets, times the number of observations.
    """

    def __init__(
        self,
        information: Information,
        criterion: str,
        names: Sequence[str],
        gradients: Array,
        stated: bool,
        caveat: str = "",
    ) -> None:
        """`gradients` has a row for each of the targets, which have `names`."""
        self.criterion, self._names, self._stated = criterion, list(names), stated
        self._grid, directions = well_conditioned(information)
        grid, self._factors = self._grid, information.factors
        self._require_identified(gradients @ directions.T)
        targets = grid.basis @ (directions @ gradients.T)
        self._criterion = self._criterion_for(
            targets, abs(grid.basis) @ abs(directions) @ abs(gradients.T)
        )
        (points, weights, self._dual), cap, is_sharp = optimum(grid, self._criterion)
        self._require_finite(points)
        rough = np.round(points / grid.cells(points).min(axis=0), 6)
        order = np.lexsort(np.hstack([rough, points]).T[::-1])
        self._points, self.weights = points[order], weights[order]
        self.points = {
            f.name: x.astype(int if f.integer else float)
            for f, x in zip(self._factors, self._points.T, strict=True)
        }
        roots = grid.roots(self._points)
        self._precision = self._criterion.precision(roots, self.weights)
        self.efficiency_bound = float(min(1, self._precision / cap) - self._criterion.rounding)
        root = root_of_bound(roots, self.weights, targets, self._criterion.rounding)
        if root is None or not self.efficiency_bound > _LEAST_EFFICIENCY:
            raise AccuracyError(
                "No design could be shown to be optimal. Check that the information is bounded on "
                "the region, and narrow that."
            )
        self.bound = root.T @ root if len(names) > 1 else float(np.sum(root**2))
        # The sensitivity is scaled as in the textbooks.
        self._level = len(names) if criterion == "D" else np.sum(root**2)
        self._notes = [*filter(None, [caveat]), *self._remarks(is_sharp)]

    def efficiency(self, points: Any, weights: Any = None) -> float:
        """The share of its observations with which this design does as well as another one.

        `points` has values by name, or is a list for one factor. `weights` may be counts, and are
        equal by default. The efficiency is 0 if the other design cannot estimate the targets.
        """
        places = self._read(points).reshape(-1, len(self._factors))
        shares = np.ones(len(places))
        if weights is not None:
            shares = DataTable({"weights": weights}, len(places)).numbers("weights")
        if shares.shape != (len(places),) or (shares < 0).any() or not shares.any():
            raise DataError(
                f"weights takes a number for each of the {len(places)} points. None may be "
                "negative, and one must be positive."
            )
        roots = self._grid.roots(places[shares > 0])
        return self._criterion.precision(roots, shares[shares > 0] / shares.sum()) / self._precision

    def rounded(self, n: int) -> Array:
        """How many of `n` observations to take at each point, by Pukelsheim and Rieder's rule."""
        n, weights = whole_number(n, "n", 1), self.weights.round(12)
        if n < len(weights):
            raise ArgumentError(f"The design has {len(weights)} points, so n cannot be less.")
        weights = np.where(weights > 0, weights / weights.sum(), self.weights)
        counts = np.ceil((n - len(weights) / 2) * weights).astype(int)
        for _ in range(n - counts.sum()):
            counts[np.lexsort((-weights, counts / weights))[0]] += 1
        for _ in range(counts.sum() - n):
            counts[np.lexsort((-weights, (counts - 1) / weights))[-1]] -= 1
        return counts

    def sensitivity(self, points: Any) -> Any:
        """The function of the equivalence theorem, which is highest at the design's own points.

        Its maximum is the number of targets for "D", and the trace of `bound` for "A".
        """
        places = self._read(points)
        found = self._sensitivity(places.reshape(-1, len(self._factors)))
        return found.reshape(places.shape[:-1])[()]

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the sensitivity over one or two factors, and return the Matplotlib axes."""
        if len(self._factors) > 2:
            raise ArgumentError(
                "A plot shows one or two factors. For more, draw slices of sensitivity()."
            )
        axes = [self._shown(k) for k in range(len(self._factors))]
        heights = self._sensitivity(mesh(axes)).reshape([len(x) for x in axes])
        symbols = [sp.Symbol(f.name, integer=f.integer) for f in self._factors]
        return plots.sensitivity(
            symbols, axes, heights, self._level, self._points, self.weights, ax
        )

    def latex(self) -> str:
        """The points and their weights as a `tabular`."""
        header = [f"${present.latex_of(sp.Symbol(name))}$" for name in self.points]
        rows = [[f"${_in_tex(cell)}$" for cell in row] for row in self._rows()]
        lines = [" & ".join(row) + r" \\" for row in ([*header, "weight"], *rows)]
        columns = "r" * (len(header) + 1)
        top = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", lines[0], r"\hline"]
        return "\n".join([*top, *lines[1:], r"\hline", r"\end{tabular}"])

    def _rows(self) -> list[list[str]]:
        """With the digits that it takes to tell the points apart."""
        apart = abs(self._points[:, None] - self._points).max(axis=-1)
        gaps = [apart[apart > 0].min(initial=np.inf) / 10] * len(self._factors)
        gaps = [min(x, 1) if f.integer else x for f, x in zip(self._factors, gaps, strict=True)]
        pairs = zip(self._points, self.weights, strict=True)
        return [[*map(figure, point, gaps), figure(weight)] for point, weight in pairs]

    def _summary(self) -> Summary:
        about = f" for {listed(self._names)}" if self._stated else ""
        nines = min(10, int(-np.log10(1 - self.efficiency_bound)))
        bound = f"Its efficiency is at least 0.{'9' * nines}."
        title = f"{self.criterion}-optimal design{about}"
        return Summary(title, [[*self.points, "weight"], *self._rows()], [bound, *self._notes])

    def _remarks(self, is_sharp: bool) -> list[str]:
        found = [
            f"The region leaves out {f.name} = {figure(end)}, so observe as near to it as you can."
            for f in self._factors
            for end in f.excluded
            if end in self.points[f.name]
        ]
        if not is_sharp:
            found.append("The points are approximate, and a cluster may stand for one.")
        if self._grid.rounding > 1e-8:
            found.append("The parameters are nearly dependent. Centre the factors for more digits.")
        if not self._grid.is_resolved:
            found.append("The search had to use a coarse grid, and may have missed a narrow peak.")
        return found

    def _sensitivity(self, points: Array) -> Array:
        return self._level * sensitivities(self._grid.roots(points), self._dual)

    def _shown(self, k: int) -> Array:
        """The values of a factor in a plot. An infinite side ends soon after the last point."""
        factor, own, nodes = self._factors[k], self._points[:, k], self._grid.nodes[k]
        known = [*own, *filter(np.isfinite, (factor.lower, factor.upper))]
        margin = 1.5 * (np.ptp(known) or abs(own[0]) or 1)
        start = factor.lower if np.isfinite(factor.lower) else own.min() - margin
        stop = factor.upper if np.isfinite(factor.upper) else own.max() + margin
        parts = 4 if self._factors[1:] else 8
        fine = np.interp(np.arange(parts * len(nodes)) / parts, np.arange(len(nodes)), nodes)
        values = np.concatenate(
            [fine[:: 1 + len(fine) // (50 * parts**2)], own, np.linspace(start, stop, 50)]
        )
        return np.unique(factor.nearest(np.clip(values, start, stop)))

    def _read(self, points: Any) -> Array:
        """With the factors on a last axis."""
        symbols = [factor.symbol for factor in self._factors]
        if hasattr(points, "columns"):
            points = {name: points[name] for name in points.columns if name in self.points}
        if not isinstance(points, Mapping):
            if symbols[1:]:
                raise DataError(f"points takes values by name, for {listed(list(self.points))}.")
            points = {symbols[0]: points}
        values = {s.name: x for s, x in by_symbol(points, symbols, "points").items()}
        columns = [DataTable(values, 1, "points").numbers(symbol.name) for symbol in symbols]
        if len({column.shape for column in columns} - {()}) > 1 or not min(map(np.size, columns)):
            raise DataError("points needs as many values for each factor, and at least one.")
        return np.stack(np.broadcast_arrays(*columns), axis=-1)

    def _require_identified(self, gradients: Array) -> None:
        grid = self._grid
        scaled = gradients / grid.scales
        missed = np.linalg.norm(scaled @ grid.unseen.T, axis=1)
        is_lost = missed > (1e-8 + 100 * grid.rounding) * np.linalg.norm(scaled, axis=1)
        if lost := [name for name, flag in zip(self._names, is_lost, strict=True) if flag]:
            raise SingularInformationError(
                f"No design in this region identifies {listed(lost)}: its points together have "
                f"information of rank {len(grid.basis)} for {len(grid.scales)} "
                "parameters. Widen the region, fix() a parameter, or name a target= that it "
                "identifies."
            )

    def _criterion_for(self, targets: Array, terms: Array) -> Criterion:
        """With gradients of size 1 that have the same optimum. They are sums of such `terms`."""
        sizes, is_d = np.linalg.norm(targets, axis=0), self.criterion == "D"
        if not (sizes.all() if is_d else sizes.any()):
            constant = self._names[sizes.argmin()]
            raise DeclarationError(f"The target {constant} does not change with the parameters.")
        if is_d and not self._stated:
            return Criterion(np.eye(len(targets)), True, self._grid.rounding)
        varies = sizes > 0
        error = np.finfo(float).eps * np.max(np.linalg.norm(terms, axis=0)[varies] / sizes[varies])
        if not is_d:
            scaled = targets[:, varies] / np.linalg.norm(sizes)
            basis, values, _ = np.linalg.svd(scaled, full_matrices=False)
            if (rank := np.linalg.matrix_rank(scaled / sizes[varies])) < scaled.shape[1]:
                scaled = (basis * values)[:, :rank]  # targets that repeat others keep their trace
            return Criterion(scaled, False, self._grid.rounding + error)
        basis, values, _ = np.linalg.svd(targets / sizes, full_matrices=False)
        if len(values) < len(sizes) or values[-1] < 1e4 * error:
            raise DeclarationError(
                "The targets are functions of each other, so the determinant of their bound is 0 "
                'for every design. Keep those that vary independently, or pass criterion="A".'
            )
        return Criterion(basis, True, self._grid.rounding + error / values[-1])

    def _require_finite(self, points: Array) -> None:
        for factor, nodes, x in zip(self._factors, self._grid.nodes, points.T, strict=True):
            for end, far, side in (
                (factor.lower, nodes[0], "lower"),
                (factor.upper, nodes[-1], "upper"),
            ):
                if np.isinf(end) and (x / far > 1e-6).any():
                    raise DeclarationError(
                        f"Designs keep improving as {factor.name} → {'-' * (end < 0)}oo, so none "
                        f"is best. Give {factor.name} a finite {side} limit."
                    )


def _in_tex(number: str) -> str:
    digits, _, power = number.partition("e")
    return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits
