"""A grid that is fine wherever the information changes, and coordinates in which that is round."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np

from symfisher.designs.criteria import stacked
from symfisher.designs.information import Factor, Information, beside, is_growing
from symfisher.designs.landmarks import landmarks
from symfisher.errors import AccuracyError, DeclarationError, SingularInformationError
from symfisher.fit.arrays import Array
from symfisher.fit.tables import listed

_EVEN_NODES = (129, 25, 9, 7, 5)  # along each of one, two or more factors, and then 3
_MOST_POINTS, _MOST_ENTRIES, _MOST_ROUNDS = 60_000, 20_000_000, 80
_FAR = 1e12  # this many times its scale stands for the infinite end of a factor
# How far the information may bend over two cells, as a share of its largest, by number of factors.
_MOST_BENDS = (0.03, 0.03, 0.15, 0.4, 1.0)
_SLOPE = np.array([-1, 9, -45, 45, -9, 1]) / 60  # a difference of order 6
_OFFSETS = np.array([-3, -2, -1, 1, 2, 3])


class Grid:
    """`nodes` are those of each factor. The information is smooth between its `walls`.

    A row of `basis` is an identified direction of the parameters, scaled so that a good design
    has about the identity as its information. `roots` and `matrices` are in that basis.
    """

    def __init__(self, information: Information) -> None:
        self.information, self.factors = information, information.factors
        count = dict(enumerate(_EVEN_NODES, 1)).get(len(self.factors), 3)
        sizes = [abs(np.ravel(x)).max() for x in information.values.values()]
        marks = zip(self.factors, landmarks(information), strict=True)
        axes = [_axis(factor, *own, count, max([1, *sizes])) for factor, own in marks]
        self.nodes, self.walls = [nodes for nodes, _ in axes], [walls for _, walls in axes]
        size = len(information.roots(np.array([[nodes[0] for nodes in self.nodes]]))[0])
        self._most = min(_MOST_POINTS, _MOST_ENTRIES // size**2)
        if math.prod(self.shape) > self._most:
            raise DeclarationError(
                f"{len(self.factors)} factors are too many to search for {size} parameters. Give "
                "some a value in at=, or a few levels, as in x in {-1, 1}."
            )
        self.points = mesh(self.nodes)
        self._roots = information.roots(self.points)
        if not self._roots.any():
            raise SingularInformationError(
                "The information is 0 all over the region, or too small for doubles, so no design "
                "identifies anything. Check the region and at=."
            )
        self._require_limits()
        self._drop_twins()
        self.is_resolved = self._refine()
        self._require_no_pole()
        if not self.is_resolved:
            self._refuse_if_too_coarse()

    def _refuse_if_too_coarse(self) -> None:
        """Local searches may mend a coarse grid on a box, but not on one line or without end."""
        endless = [f.name for f in self.factors if np.isinf(f.upper - f.lower)]
        if endless[1:]:
            raise DeclarationError(
                f"The information does not settle as {listed(endless)} grow together, and may be "
                "unbounded along a ridge. Give all but one of them finite limits."
            )
        if len(self.factors) == 1:
            raise AccuracyError(
                f"The information changes too often along {self.factors[0].name} to be searched. "
                "Narrow the region, as to one period."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.nodes))

    @property
    def width(self) -> int:
        """The highest rank of the information at one point."""
        return int(self._roots.shape[2])

    def roots(self, points: Array | None = None) -> Array:
        return self.basis @ (self._roots if points is None else self.information.roots(points))

    def matrices(self, points: Array | None = None) -> Array:
        roots = self.roots(points)
        return roots @ roots.mT

    def nearest(self, points: Array) -> Array:
        """The closest points of the region."""
        parts = zip(self.factors, self.nodes, np.moveaxis(points, -1, 0), strict=True)
        return np.stack([np.clip(f.nearest(x), nodes[0], nodes[-1]) for f, nodes, x in parts], -1)

    def cells(self, points: Array) -> Array:
        """The spacing of the grid around each point, in each factor."""
        found = []
        for nodes, x in zip(self.nodes, points.T, strict=True):
            widths = np.diff(nodes, prepend=nodes[[0, 0]], append=nodes[[-1, -1]])
            place = np.searchsorted(nodes, x)
            found.append(np.max([widths[place + k] for k in range(3)], axis=0))
        return np.where(np.transpose(found) > 0, np.transpose(found), 1)

    def in_cells(self, points: Array) -> Array:
        """The coordinates in which the nodes are 0, 1, 2 and so on."""
        pairs = zip(points.T, self.nodes, strict=True)
        return np.transpose([np.interp(x, nodes, np.arange(len(nodes))) for x, nodes in pairs])

    def room(self, points: Array) -> tuple[Array, Array]:
        """The walls below and above each coordinate. One that cannot move smoothly has no room."""
        lower, upper = points.copy(), points.copy()
        for k, walls in enumerate(self.walls):
            if not self.factors[k].integer:
                lower[:, k] = walls[np.searchsorted(walls, points[:, k], "right") - 1]
                upper[:, k] = walls[np.searchsorted(walls, points[:, k])]
        return lower, upper

    def derivatives(
        self, function: Callable[[Array], Array], points: Array, units: Array
    ) -> tuple[Array, Array, Array]:
        """Values, slopes and rough second derivatives, in `units`. They are 0 across a kink."""
        (lower, upper), (count, size) = self.room(points), points.shape
        steps = np.minimum(units / 8, np.minimum(points - lower, upper - points) / 32)
        steps = np.ldexp(1.0 * (steps > 1e-6 * units), np.frexp(steps)[1] - 1)  # so sums are exact
        eye, pairs = np.eye(size), list(combinations(range(size), 2))
        across = [sign * (eye[a] + eye[b]) for a, b in pairs for sign in (1, -1)]
        stencil = np.vstack([np.zeros(size), np.kron(eye, _OFFSETS[:, None]), *across])
        found = function((points[:, None] + stencil * steps[:, None]).reshape(-1, size))
        shape, found = found.shape[1:], found.reshape(count, len(stencil), -1)
        rises = found[:, 1:] - found[:, :1]
        lines = rises[:, : 6 * size].reshape(count, size, 6, -1)
        bends = lines[:, :, 2] + lines[:, :, 3]
        second = eye[:, :, None] * bends[:, None]
        for k, (a, b) in enumerate(pairs):
            both = rises[:, 6 * size + 2 * k] + rises[:, 6 * size + 2 * k + 1]
            second[:, a, b] = second[:, b, a] = (both - bends[:, a] - bends[:, b]) / 2
        # At a kink that is no wall, the second difference grows as the step, not as its square.
        odd = np.linalg.norm(bends - (lines[:, :, 0] + lines[:, :, 5]) / 9, axis=-1)
        noise = (1e-6 + 10 * self.rounding) * np.linalg.norm(found[:, :1], axis=-1)
        is_smooth = odd <= 0.1 * np.linalg.norm(bends, axis=-1) + noise
        per_step = (units / np.where((steps > 0) & is_smooth, steps, np.inf))[:, :, None]
        slopes = _SLOPE @ lines * per_step
        second *= per_step[:, None] * per_step[:, :, None]
        return (
            found[:, 0].reshape(count, *shape),
            slopes.reshape(count, size, *shape),
            second.reshape(count, size, size, *shape),
        )

    def _diagonals_along(self, k: int) -> Array:
        """Those of the information, by the node of one factor and then by those of the others."""
        squares = (self._roots**2).sum(axis=-1).reshape(*self.shape, -1)
        return np.moveaxis(squares, k, 0).reshape(self.shape[k], -1, squares.shape[-1])

    def _drop_twins(self) -> None:
        """Landmarks that differ by rounding would leave cells in which noise looks like a bend."""
        for k, (nodes, walls) in enumerate(zip(self.nodes, self.walls, strict=True)):
            if len(nodes) == 1:
                continue
            roots = self._roots.reshape(*self.shape, *self._roots.shape[1:])
            squares, widths = self._diagonals_along(k), np.diff(nodes)
            is_alike = abs(np.diff(squares, axis=0)) <= 1e-5 * squares.max(axis=(0, 1))
            is_twin = is_alike.all(axis=(1, 2)) & (widths < 1e-5 * np.median(np.gradient(nodes)))
            kept = np.isin(nodes, walls) | self.factors[k].integer
            for twins in np.split(np.arange(len(nodes)), np.flatnonzero(~is_twin) + 1):
                kept[min(twins, key=lambda j: len(str(nodes[j])))] |= not kept[twins].any()
            self.nodes[k] = nodes[kept]
            self._roots = roots.compress(kept, axis=k).reshape(-1, *roots.shape[-2:])
        self.points = mesh(self.nodes)

    def _refine(self) -> bool:
        """Splits cells until the information is nearly straight on each, or the count runs out."""
        for _ in range(_MOST_ROUNDS):
            self._find_basis()
            matrices = self.matrices().reshape(*self.shape, -1)
            matrices /= np.linalg.norm(matrices, axis=-1).max()
            nodes = [self._split(k, np.moveaxis(matrices, k, 0)) for k in range(len(self.nodes))]
            if (count := math.prod(map(len, nodes))) == len(self.points) or count > self._most:
                return count <= self._most
            points, is_old = mesh(nodes), mesh(list(map(np.isin, nodes, self.nodes))).all(axis=1)
            old, new = self._roots, self.information.roots(points[~is_old])
            self._roots = np.zeros((count, old.shape[1], max(old.shape[2], new.shape[2])))
            self._roots[is_old, :, : old.shape[2]] = old
            self._roots[~is_old, :, : new.shape[2]] = new
            self.nodes, self.points = nodes, points
        return True  # what is left is far narrower than any feature

    def _split(self, k: int, values: Array) -> Array:
        nodes, walls = self.nodes[k], self.walls[k]
        widths = np.diff(nodes)
        values = values.reshape(len(nodes), -1, values.shape[-1])
        slopes = np.diff(values, axis=0) / widths[:, None, None]
        bends = np.linalg.norm(np.diff(slopes, axis=0), axis=-1).max(axis=1)
        bends = np.pad(bends / (widths[1:] + widths[:-1]), 1)[: len(nodes)] * ~np.isin(nodes, walls)
        allowed = _MOST_BENDS[: len(self.nodes)][-1]
        is_coarse = np.maximum(bends[1:], bends[:-1]) * widths**2 > allowed
        is_coarse &= widths > 1e-12 * abs(nodes[1:])
        # Next to a wall, the features may be smaller by many orders.
        share = 0.5 + 0.375 * np.diff(np.isin(nodes, walls).astype(int))
        shares = np.concatenate([share[is_coarse], np.full(is_coarse.sum(), 0.5)])
        new = np.tile(nodes[:-1][is_coarse], 2) + shares * np.tile(widths[is_coarse], 2)
        return np.union1d(nodes, self.factors[k].nearest(new))

    def _find_basis(self) -> None:
        """Also finds `unseen`, the directions without information, in units of 1/`scales`.

        `whole_basis` has those too, and `shares` are the weights of a good design on the nodes.
        """
        size = self._roots.shape[1]
        largest = abs(self._roots).max(axis=(0, 2))
        self.scales = np.where(largest > 0, largest, 1)
        stack = (self._roots.mT / self.scales).reshape(-1, size)
        _, values, directions = np.linalg.svd(np.linalg.qr(stack, "r"))
        noise = self.information.error * (100 if self.width > 1 else 0.1)
        rank = np.sum(values > noise * values[0])
        floored = np.pad(values, (0, size - len(values))).clip(1e-16 * values[0])
        self.unseen = directions[rank:]
        self.whole_basis = directions / floored[:, None] / self.scales
        self.basis = self.whole_basis[:rank]
        self.rounding = np.finfo(float).eps * values[0] / values[rank - 1]
        # A few steps of the multiplicative algorithm give each direction its due.
        self.shares = np.ones(len(self.points))
        for _ in range(4):
            roots = self.roots()
            self.shares *= np.einsum("npr,npr->n", roots, roots)
            self.shares /= self.shares.sum()
            weighted = stacked(roots, self.shares)
            self.basis = np.linalg.solve(np.transpose(np.linalg.qr(weighted, "r")), self.basis)

    def _require_limits(self) -> None:
        """Towards an infinite end, the information must settle on each line, and across them."""
        for k, (factor, nodes) in enumerate(zip(self.factors, self.nodes, strict=True)):
            for outwards in (int(np.sign(x)) for x in (factor.lower, factor.upper) if np.isinf(x)):
                squares = self._diagonals_along(k)
                last = squares[::outwards][-6:]
                is_rising = (np.diff(last, axis=0) > 0).all(axis=0)
                near = squares[abs(nodes) <= 1e-6 * abs(nodes).max()].max(axis=(0, 1), initial=0)
                if (last[-1] > 1e4 * near).any() or is_growing(
                    last[-3], last[-1] * is_rising
                ).any():
                    sign = "-" * (outwards < 0)
                    raise self.information.unbounded(f"as {factor.name} → {sign}oo")

    def _require_no_pole(self) -> None:
        """The grid closes in on a pole, until a step in the last digits halves the information."""
        squares = (self._roots**2).sum(axis=-1)
        for j, point in enumerate(self.points[squares.argmax(axis=0)]):
            for step in np.diag(beside(point, (1e-20, 1e-10))):
                sides = self.nearest(np.array([point - step, point + step]))
                if (sides != point).any(axis=1).all():
                    heights = (self.information.roots(sides)[:, j] ** 2).sum(axis=-1)
                    usual, highest = np.median(squares[:, j]), squares[:, j].max()
                    if ((usual < heights) & (heights < highest / 2)).all():
                        raise self.information.unbounded(f"near {self.information.place(point)}")


def well_conditioned(information: Information) -> tuple[Grid, Array]:
    """A grid, and the directions of the parameters in which it has the information.

    Where the parameters are nearly dependent, as for a cubic in calendar years, those are others.
    """
    grid = Grid(information)
    rank = len(grid.basis)
    if len(grid.unseen):
        count = min(5 * len(grid.scales), int(np.count_nonzero(grid.shares)))
        samples = np.random.default_rng(0).choice(grid.points, count, False, grid.shares)
        rank = max(rank, information.true_rank(samples, grid.scales))
    if rank == len(grid.scales) and (grid.rounding > 1e-10 or len(grid.unseen)):
        with suppress(AccuracyError):
            turned = information.in_basis(grid.whole_basis)
            better = Grid(turned) if turned else grid
            # Rounding that is left would show as a higher rank at single points.
            if better.rounding < 1e-10 and better.width <= grid.width and not len(better.unseen):
                return better, grid.whole_basis
    if rank > len(grid.basis):
        raise SingularInformationError(
            "The parameters are so nearly dependent on this region that doubles cannot identify "
            "them. Centre the factors in the model, widen the region, or fix() a parameter."
        )
    return grid, np.eye(len(grid.scales))


def mesh(nodes: Sequence[Array]) -> Array:
    return np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, len(nodes))


def _axis(
    factor: Factor, marks: list[float], breaks: list[float], count: int, scale: float
) -> tuple[Array, Array]:
    """The first nodes of a factor, and its walls. A jump has a wall on each side."""
    if factor.levels or (factor.integer and factor.upper - factor.lower < 2 * count):
        nodes = np.array(factor.levels or np.arange(factor.lower, factor.upper + 1), float)
        return nodes, nodes[[0, -1]]
    ends = [end for end in (factor.lower, factor.upper) if np.isfinite(end)]
    known = [*ends, *marks, *breaks] or [0.0]
    start, stop = min(known), max(known)
    rungs = max(scale, -start, stop) * np.geomspace(1e-2, _FAR, np.clip(count, 6, 15))
    even = np.linspace(start, stop, count)
    nodes = factor.nearest(np.concatenate([start - rungs, even, stop + rungs, marks]))
    walls = np.array(breaks)
    walls = np.concatenate(
        [walls - beside(walls), walls, walls + beside(walls), [nodes.min(), nodes.max()]]
    )
    walls = np.unique(factor.nearest(walls))
    nodes = np.union1d(nodes, factor.nearest((walls[1:] + walls[:-1]) / 2))
    return np.union1d(nodes, walls), walls
