"""Pictures, on Matplotlib. Each function draws on the axes that it is given, and returns them."""

from symfisher.present.plots.designs import sensitivity
from symfisher.present.plots.formulas import plot_formula
from symfisher.present.plots.inference import ellipses, likelihood_curve, variances

__all__ = ["ellipses", "likelihood_curve", "plot_formula", "sensitivity", "variances"]
