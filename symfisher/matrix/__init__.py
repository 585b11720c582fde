"""The public classes for parameters that are matrices or vectors."""

from symfisher.matrix.estimator import SegmentEstimator
from symfisher.matrix.family import MatrixFamily
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.gaussian import MatrixGaussian
from symfisher.matrix.model import MatrixModel
from symfisher.matrix.segment import MatrixSegment
from symfisher.matrix.typed import TypedModel

__all__ = [
    "MatrixFamily",
    "MatrixFormula",
    "MatrixGaussian",
    "MatrixModel",
    "MatrixSegment",
    "SegmentEstimator",
    "TypedModel",
]
