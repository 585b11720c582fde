"""Start values for a parameter that turns the phases along a vector, as a direction does."""

from __future__ import annotations

import numpy as np
import sympy as sp

from symfisher.algebra.complex_parts import complex_parts
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Entries
from symfisher.fit.arrays import Array
from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.gaussian import ComplexFunction, GaussianLikelihood
from symfisher.fit.starts.trials import Proposal

_STEPS_IN_A_BEAM, _FEWEST_STEPS, _MOST_STEPS = 16, 256, 2**14
_BEAMS, _DRAWS, _MOST_PEAKS = 6, 100, 200
_SAME_BEAM = 0.9


def beams(likelihood: GaussianLikelihood, coordinates: Coordinates) -> Proposal:
    """The values at which a beam that is steered by the parameter catches the most power."""
    params, choices = likelihood.parameters.symbols, {}
    for phases in _phases(likelihood):
        own = [k for k, param in enumerate(params) if phases.has(param)]
        is_new = (
            len(own) == 1 and own[0] not in choices and not phases.has(*likelihood.data.varying)
        )
        if is_new and len(found := _peaks(phases, own[0], likelihood, coordinates)):
            choices[own[0]] = found
    return Proposal(choices)


def _phases(likelihood: GaussianLikelihood) -> list[sp.MatrixExpr]:
    """The angles of the entries of each vector, without the part that they share."""
    moments, found = likelihood.functions.moments, []
    for vector in sp.ordered(moments.written.atoms(Entries)):
        for wave in sp.ordered(vector.body.atoms(sp.exp, sp.cos, sp.sin)):
            angle = complex_parts(wave.exp)[1] if isinstance(wave, sp.exp) else wave.args[0]
            moving = sp.expand_mul(angle).as_independent(INDEX, as_Add=True)[1]
            found += [Entries(vector.rows, moving)] if vector.rows == moments.size else []
    for matrix in sp.ordered(moments.written.atoms(sp.ImmutableMatrix)):
        if matrix.rows == moments.size:  # the first column of a*a.H is a multiple of a
            turns = (next(sp.ordered(x.atoms(sp.exp)), sp.S.One) for x in matrix[:, 0])
            found.append(sp.ImmutableMatrix([complex_parts(*x.args or [x])[1] for x in turns]))
    return found


def _peaks(
    phases: sp.MatrixExpr, place: int, likelihood: GaussianLikelihood, coordinates: Coordinates
) -> Array:
    param, size = likelihood.parameters.symbols[place], likelihood.vectors.shape[1]
    function = ComplexFunction([phases], likelihood.functions.domain)

    def scan(reach: float, steps: int) -> tuple[Array, Array]:
        line = (2 * np.arange(steps) + 1) / steps - 1
        line = 2 * np.arctanh(line) if coordinates.limits[place] else reach * line
        units = np.eye(likelihood.parameters.size)[place]
        values = coordinates.to_params(np.outer(line, units))[:, place]
        return values, np.nan_to_num(
            function(likelihood.data.steady | {param: values})[0][..., 0].real
        )

    def travel(reach: float) -> float:
        """How far the phases turn against each other, all along the scan."""
        return float(np.ptp(np.diff(scan(reach, _FEWEST_STEPS)[1], axis=0), axis=1).sum())

    # A free parameter is scanned until neighbours have turned by a whole turn against each other.
    reaches = np.pi * 2.0 ** np.arange(-20, 21)
    reach = next((r for r in reaches if travel(r) > 1.9 * np.pi * (size - 1)), np.pi)
    steps = np.clip(_STEPS_IN_A_BEAM * travel(reach) / np.pi, _FEWEST_STEPS, _MOST_STEPS)
    values, angles = scan(1.05 * reach, int(steps))
    root = np.transpose(np.linalg.qr(likelihood.vectors[..., 0], "r"))
    found = []
    for sign in (1, -1):  # a covariance holds a vector and its conjugate
        steering = np.exp(1j * sign * angles) / np.sqrt(size)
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
