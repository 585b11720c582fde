"""Independent numerics that every formula is compared with. They start from the declaration."""

from symfisher.check.declarations.existence import (
    convergence,
    counts_without_value,
    false_conditions,
    is_finite,
    require_real,
)
from symfisher.check.declarations.orders import is_finite_near_zero
from symfisher.check.declarations.regularity import require_regular
from symfisher.check.declarations.validity import (
    require_convex,
    require_density,
    require_late_densities,
    require_limit,
    require_positive,
    require_semidefinite,
)
from symfisher.check.driver import quick, thorough
from symfisher.check.numbers.rows import Rows
from symfisher.check.reference import Reference
from symfisher.check.references.combinators import (
    added_over,
    bound_from,
    pulled_back,
    scaled,
    substituted,
    value_of,
)
from symfisher.check.references.cumulants import from_variance_function, in_the_mean
from symfisher.check.references.laws import (
    covariance_of,
    expectation_of,
    information_of,
    mass_of,
    observed_information_of,
    score_of,
)
from symfisher.check.references.results import checked_apart, has_limit, limit_of, same_as, slope_of
from symfisher.check.report import Report

__all__ = [
    "Reference",
    "Report",
    "Rows",
    "added_over",
    "bound_from",
    "checked_apart",
    "convergence",
    "counts_without_value",
    "covariance_of",
    "expectation_of",
    "false_conditions",
    "from_variance_function",
    "has_limit",
    "in_the_mean",
    "information_of",
    "is_finite",
    "is_finite_near_zero",
    "limit_of",
    "mass_of",
    "observed_information_of",
    "pulled_back",
    "quick",
    "require_convex",
    "require_density",
    "require_late_densities",
    "require_limit",
    "require_positive",
    "require_real",
    "require_regular",
    "require_semidefinite",
    "same_as",
    "scaled",
    "score_of",
    "slope_of",
    "substituted",
    "thorough",
    "value_of",
]
