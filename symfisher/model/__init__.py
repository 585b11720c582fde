"""The one class of models, its constructors, and what a new source of information needs."""

from symfisher.model.claims import Claim
from symfisher.model.constructors import ExponentialFamily, Gaussian, PoissonProcess
from symfisher.model.model import Model, joint
from symfisher.model.sources.scalar.base import ScalarSource

__all__ = [
    "Claim",
    "ExponentialFamily",
    "Gaussian",
    "Model",
    "PoissonProcess",
    "ScalarSource",
    "joint",
]
