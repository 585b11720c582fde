"""The public classes for parameters that are matrices or vectors."""

from symfisher.matrix.estimator import SegmentEstimator
from symfisher.matrix.family import MatrixFamily
from symfisher.matrix.formula import MatrixFormula
from symfisher.matrix.model import MatrixModel
from symfisher.matrix.segment import MatrixSegment

__all__ = ["MatrixFamily", "MatrixFormula", "MatrixModel", "MatrixSegment", "SegmentEstimator"]
