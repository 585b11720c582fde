"""Start values for a parameter that turns the phases along a vector, as a direction does."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Entries
from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.gaussian import ComplexFunction, GaussianLikelihood
from symfisher.fit.parameters import shape_of
from symfisher.fit.starts.trials import Proposal

_STEPS_IN_A_BEAM, _FEWEST_STEPS, _MOST_STEPS = 16, 256, 2**14
_BEAMS, _DRAWS, _MOST_PEAKS = 6, 100, 200
_SAME_BEAM = 0.9


def beams(likelihood: GaussianLikelihood, coordinates: Coordinates) -> Proposal:
    """The values at which a beam that is steered by the parameter catches the most power."""
    params, known, choices = likelihood.parameters.symbols, likelihood.data.steady, {}
    for phases, stride in _phases(likelihood.functions.moments.written):
        own = [k for k, param in enumerate(params) if phases.has(param)]
        if len(own) != 1 or own[0] in choices or phases.has(*likelihood.data.varying):
            continue
        size, step = shape_of(sp.ZeroMatrix(phases.rows, stride), known)
        if size > 1 and not likelihood.vectors.shape[1] % (size * step):
            # On a grid, each line along this axis is a snapshot of its own.
            snapshots = likelihood.vectors.reshape(-1, size, step).mT.reshape(-1, size)
            scan = _scan(phases, own[0], likelihood, coordinates)
            choices[own[0]] = _peaks(*scan, snapshots)
    return Proposal({place: values for place, values in choices.items() if len(values)})


def _phases(written: sp.Basic) -> Iterator[tuple[sp.MatrixExpr, sp.Expr]]:
    """The angles along each vector, less what they share, and its step in a Kronecker product."""
    strides = {
        factor: sp.Mul(*(x.rows for x in grid.args[k + 1 :]))
        for grid in written.atoms(sp.KroneckerProduct)
        for k, factor in enumerate(grid.args)
    }
    for vector in sp.ordered(written.atoms(Entries)):
        for wave in sp.ordered(vector.body.atoms(sp.exp, sp.cos, sp.sin)):
            moving = sp.expand_mul(_angle(wave)).as_independent(INDEX, as_Add=True)[1]
            yield Entries(vector.rows, moving), strides.get(vector, sp.S.One)
    for matrix in sp.ordered(written.atoms(sp.ImmutableMatrix)):
        column = matrix[:, 0]  # that of a*a.H is a multiple of a
        for symbol in sp.ordered(column.free_symbols):
            waves = ([x for x in sp.ordered(e.atoms(sp.exp)) if x.has(symbol)] for e in column)
            yield sp.ImmutableMatrix([_angle(x[0]) if x else 0 for x in waves]), sp.S.One


def _angle(wave: sp.Expr) -> sp.Expr:
    return complex_parts(wave.exp)[1] if isinstance(wave, sp.exp) else wave.args[0]


def _scan(
    phases: sp.MatrixExpr, place: int, likelihood: GaussianLikelihood, coordinates: Coordinates
) -> tuple[Array, Array]:
    """Values of the parameter that cover all beams, and the angles at each."""
    function, parameters = (
        ComplexFunction([phases], likelihood.functions.domain),
        likelihood.parameters,
    )

    def along(reach: float, steps: int = _FEWEST_STEPS) -> tuple[Array, Array]:
        line = (2 * np.arange(steps) + 1) / steps - 1
        line = 2 * np.arctanh(line) if coordinates.limits[place] else reach * line
        values = coordinates.to_params(np.outer(line, np.eye(parameters.size)[place]))[:, place]
        (angles,) = function(likelihood.data.steady | {parameters.symbols[place]: values})
        return values, np.nan_to_num(angles[..., 0].real)

    def turns(reach: float) -> tuple[float, float]:
        """How often the two ends turn against each other, and how often close neighbours do."""
        moves = np.diff(along(reach)[1], axis=0)
        widths = np.ptp(moves, axis=1)
        gaps = np.diff(np.sort(moves[np.argmax(widths)]))
        whole = widths.sum() / (2 * np.pi)
        return whole, whole and whole * gaps[gaps > gaps.mean() / 20].min() / gaps.sum()

    reach = next((r for r in np.pi * 2.0 ** np.arange(-20, 21) if turns(r)[1] > 0.95), np.pi)
    steps = np.clip(_STEPS_IN_A_BEAM * turns(reach)[0], _FEWEST_STEPS, _MOST_STEPS)
    return along(1.05 * reach, int(steps))


def _peaks(values: Array, angles: Array, snapshots: Array) -> Array:
    """The values of the strongest beams, each as often as its share of the power."""
    root, found = np.transpose(np.linalg.qr(snapshots, "r")), []
    for sign in (1, -1):  # a covariance holds a vector and its conjugate
        steering = np.exp(1j * sign * angles) / np.sqrt(len(root))
        power = (abs(steering.conj() @ root) ** 2).sum(axis=1)
        tops = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
        tops, kept = tops[np.argsort(-power[tops])[:_MOST_PEAKS]], list[int]()
        for top in tops[np.argsort(abs(values[tops]))]:  # of aliases, the nearest to 0 is kept
            if not (abs(steering[kept].conj() @ steering[top]) > _SAME_BEAM).any():
                kept.append(top)
        best = sorted(kept, key=lambda top: -power[top])[:_BEAMS]
        counts = np.ceil(_DRAWS * power[best] / power[best].sum()).astype(int)
        found.append(np.repeat(values[best], counts))
    return np.concatenate(found)
