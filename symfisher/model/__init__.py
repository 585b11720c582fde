"""The public classes for scalar and vector parameters."""

from symfisher.model.exponential import ExponentialFamily
from symfisher.model.gaussian import Gaussian
from symfisher.model.model import Model, Segment

__all__ = ["ExponentialFamily", "Gaussian", "Model", "Segment"]
