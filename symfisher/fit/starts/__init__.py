"""Proposers of start values for the search."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from symfisher.fit.coordinates import Coordinates
from symfisher.fit.likelihoods.base import LogLikelihood
from symfisher.fit.likelihoods.family import FamilyLikelihood
from symfisher.fit.likelihoods.gaussian import GaussianLikelihood
from symfisher.fit.likelihoods.scalar import ScalarLikelihood
from symfisher.fit.starts.beams import beams
from symfisher.fit.starts.moments import moments
from symfisher.fit.starts.pulses import pulses
from symfisher.fit.starts.tones import tones
from symfisher.fit.starts.trials import Proposal

# Each proposer stands with the kind of likelihood that it reads, and may decline with None.
PROPOSERS: list[tuple[type[LogLikelihood], Callable[[Any, Coordinates], Proposal | None]]] = [
    (ScalarLikelihood, tones),
    (ScalarLikelihood, pulses),
    (FamilyLikelihood, moments),
    (GaussianLikelihood, beams),
]


def proposals(likelihood: LogLikelihood, coordinates: Coordinates) -> list[Proposal]:
    suited = (propose for kind, propose in PROPOSERS if isinstance(likelihood, kind))
    found = [one for propose in suited if (one := propose(likelihood, coordinates))]
    return found or [Proposal({})]
