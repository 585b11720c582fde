"""The first attempt at an integral: a double-exponential rule in doubles, on all pieces at once.

The pieces meet in pairs, where each takes half of a node, so the trapezoid rule converges on their
total as it does on a whole line. A node that doubles cannot compute counts as zero, and the nodes
beside a zero count as errors, so the integrand must have died away there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from symfisher.evaluate.accuracy.extended_range import numbers as w
from symfisher.evaluate.accuracy.extended_range.interpreter import run_extended
from symfisher.evaluate.accuracy.extended_range.numbers import Extended
from symfisher.evaluate.integrate.cuts import Pieces
from symfisher.evaluate.integrate.kernel import Kernel, as_doubles, blocks
from symfisher.program.instructions import ROUNDOFF, Program

_EXTENT = 12  # of u, where the logarithm of the distance is 2 sinh(u/2)
_ALWAYS = 4  # up to this u, the coarse levels look for mass even past a trough
_PROBED = 7
_COARSE_LEVELS, _MOST_LEVELS = 4, 9
_FAINT = 2.0**-56


def _nodes(u: Any, growth: int, is_bounded: bool) -> tuple[Any, Any]:
    """The distances from the anchor and their weights, as shares of the gap."""
    ratio = np.exp(2 * growth * np.sinh(u / 2))
    rate = np.cosh(u / 2) * np.where(u == 0, 0.5, 1)
    distance = ratio / (1 + ratio if is_bounded else 2)
    return distance, rate * distance / (1 + is_bounded * ratio)


class Trapezoid:
    """The integrals at some points. `integrands` gives those that start from an anchor."""

    def __init__(
        self,
        integrands: Callable[[int], tuple[Program, Kernel]],
        inputs: Sequence[Extended],
        pieces: Pieces,
        gaps: Extended,
    ) -> None:
        """The last of the `gaps` stands for an infinite one."""
        self._integrands, self._inputs, self._pieces = integrands, inputs, pieces
        self._doubles, self._ulps = as_doubles(inputs)
        self._length = abs(gaps.double[pieces.gap, pieces.point])
        is_bounded = pieces.gap < len(gaps.mantissa) - 1
        self._kind = 4 * pieces.anchor + 2 * (pieces.growth > 0) + is_bounded
        self._extent = np.full(len(pieces.point), float(_EXTENT))
        self._lost = [(np.zeros(0, int), np.zeros(0), np.zeros(0))]  # pieces, nodes, log2 of widths

    def totals(self, count: int, valid: Any, bits: int) -> Extended:
        """The integrals and then their masses, or nan."""
        point, size = self._pieces.point, len(valid)
        sums, error = np.zeros((3, count, size)), np.full((count, size), np.nan)
        todo = valid.copy()
        todo[point[self._pieces.reach > 25]] = False
        for level in range(_MOST_LEVELS):
            step, before = 2.0**-level, sums[0, :, todo].T
            sums[..., todo] /= 2
            found = self._level(level, np.flatnonzero(todo[point]), sums[1] * _FAINT)
            sums += step * found[:3]
            if level >= _COARSE_LEVELS - 1:
                value, mass, noise = sums[..., todo]
                change = abs(value - before) * max(1, 1 / (16 * step)) + found[3][:, todo]
                over = ~(change >= mass * 2.0**-bits + noise).any(axis=0)
                places = np.flatnonzero(todo)[over]
                error[:, places], todo[places] = (change + noise + 8 * ROUNDOFF * mass)[:, over], 0
                if not todo.any():
                    break
        error[~(sums[1] > 1e-250)] = np.nan
        error[:, self._hides_mass(sums[1], np.isfinite(error).all(axis=0))] = np.nan
        masses = map(w.extended, sums[1] + 0 * error)
        return w.stacked([*map(w.with_radius, sums[0], error), *masses])

    def _level(self, level: int, chosen: Any, faint: Any) -> Any:
        """The sums of the values, sizes, errors and sizes beside a zero, over the new nodes."""
        pieces, step, sums = self._pieces, 2.0**-level, np.zeros((4, *faint.shape))
        every = np.arange(step, _EXTENT, 2 * step) if level else np.arange(_EXTENT + 1.0)
        floor = _ALWAYS * (level < _COARSE_LEVELS)
        for kind in np.unique(self._kind[chosen]).tolist():
            some = chosen[self._kind[chosen] == kind]
            some = some[np.argsort(-self._extent[some], kind="stable")]
            found = np.zeros((4, len(faint), len(some)))
            counts = np.searchsorted(every, np.maximum(self._extent[some], floor), "right").clip(1)
            for block in blocks(len(some), counts[0]):
                found[..., block] = self._block(
                    level, some[block], every[: counts[block][0]], faint
                )
            found *= self._length[some]
            found[0] *= pieces.sign[some]
            for row in np.ndindex(sums.shape[:2]):
                sums[row] += np.bincount(pieces.point[some], found[row], sums.shape[2])
        sums[2] *= ROUNDOFF
        return sums

    def _block(self, level: int, rows: Any, u: Any, faint: Any) -> Any:
        """The sums for pieces of one kind. The coarse levels also find where each dies away."""
        pieces, kind, step = self._pieces, int(self._kind[rows[0]]), 2.0**-level
        distance, weight = _nodes(u, 1 if kind & 2 else -1, bool(kind & 1))
        point, scale = pieces.point[rows], (pieces.side[rows] * self._length[rows])[:, None]
        t = distance * (scale[:1] if (scale == scale[0]).all() else scale)
        kernel = self._integrands(kind // 4)[1]
        table, is_known = kernel([*(x[point, None] for x in self._doubles), t], self._ulps)
        if not is_known.all():
            np.copyto(table, 0, where=~is_known)
        (value, noise), sizes = table @ weight, abs(table[0])
        mass, edge = sizes @ weight, 0 * value
        if level >= _COARSE_LEVELS - 1 and (is_zero := sizes == 0).any():
            edge = (sizes[..., :-1] * is_zero[..., 1:]) @ weight[:-1]
            edge += (sizes[..., 1:] * is_zero[..., :-1]) @ weight[1:]
        if level < _COARSE_LEVELS:
            sizes *= weight
            least = np.maximum(faint[:, point] / self._length[rows], _FAINT * mass * step)
            last = _last((sizes > least[..., None]).any(axis=0))
            beyond = np.where(last < 0, 0, u[last]) + min(2 * step, 1)
            self._extent[rows] = np.maximum(beyond, self._extent[rows] * (beyond > u[-1]))
        if level == 0:
            value[_diverges(sizes)] = np.nan
            is_lost = ~is_known if kind & 2 else ~sizes.any(axis=0)
            self._note_lost(rows, is_lost[:, : _PROBED + 1], scale * distance, bool(kind & 2))
        return value, mass, noise, edge

    def _note_lost(self, rows: Any, is_lost: Any, t: Any, is_outward: bool) -> None:
        """Of a tail that starts within the range of doubles, the last node stands for all."""
        stands_for_all = is_outward & ~is_lost[:, :1]
        is_last = np.arange(is_lost.shape[1]) == _last(is_lost)[:, None]
        row, node = np.nonzero(is_lost & (is_last | ~stands_for_all))
        width = np.maximum(abs(t[row, node]), abs(t[row, np.maximum(node - 1, 0)]))
        # Where nothing is known, a zero at the anchor could hide a narrow peak beside it.
        margin = np.where(is_lost.all(axis=1)[row], 150, 0)
        self._lost.append((rows[row], t[row, node], np.log2(width) + margin))

    def _hides_mass(self, mass: Any, wanted: Any) -> Any:
        """The points at which a lost node, when redone without overflow, is not negligible."""
        pieces, found = self._pieces, np.zeros(len(wanted), bool)
        piece, t, width = map(np.concatenate, zip(*self._lost, strict=True))
        anchors = np.where(wanted[pieces.point[piece]], pieces.anchor[piece], -1)
        for anchor in np.unique(anchors[anchors >= 0]).tolist():
            some = np.flatnonzero(anchors == anchor)
            point = pieces.point[piece[some]]
            at = [*w.taken(self._inputs, point), w.extended(t[some])]
            values = w.stacked(run_extended(self._integrands(anchor)[0], at, len(some)))
            most = values.log2 + values.error / w.LN2 + width[some]
            found[point[~(most < np.log2(mass[:, point]) - 46).all(axis=0)]] = True
        return found


def _diverges(terms: Any) -> Any:
    """Whether the last term that is known fails to fall, far out. However faint, that counts."""
    last = _last(terms > 0)[..., None]
    pair = np.take_along_axis(terms, np.maximum(last - [1, 0], 0), axis=-1)
    return (last[..., 0] >= _PROBED) & (2 * pair[..., 1] > pair[..., 0])


def _last(flags: Any) -> Any:
    """The place of the last true flag in each row, or -1."""
    return np.where(flags.any(axis=-1), flags.shape[-1] - 1 - flags[..., ::-1].argmax(axis=-1), -1)
