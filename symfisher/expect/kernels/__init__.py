"""Rules for the integral of one term. Each returns the value, or None if the term is not its kind.

A rule does not ask whether the integral converges: it gives the analytic continuation, and at a
pole the finite part, so that terms which diverge alone still add up rightly.
"""

from symfisher.expect.kernels.bessel import bessel_i, bessel_k
from symfisher.expect.kernels.beta import beta, beta_with_pole, incomplete_beta
from symfisher.expect.kernels.elementary import (
    inverse_quadratic,
    polynomial_and_waves,
    power_and_logs,
)
from symfisher.expect.kernels.gamma import gamma, gamma_with_pole, incomplete_gamma
from symfisher.expect.kernels.normal import (
    exponential_and_erf,
    normal,
    normal_and_waves,
    normal_with_poles,
)

RULES = (
    gamma,
    beta,
    normal,
    power_and_logs,
    polynomial_and_waves,
    incomplete_gamma,
    gamma_with_pole,
    beta_with_pole,
    incomplete_beta,
    normal_with_poles,
    normal_and_waves,
    exponential_and_erf,
    inverse_quadratic,
    bessel_k,
    bessel_i,
)
