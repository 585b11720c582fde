"""Published data sets. The fits were computed apart from symfisher, and match published ones."""

# Annual maximum sea levels at Port Pirie, in metres. S. Coles (2001), An Introduction to
# Statistical Modeling of Extreme Values.
SEA_LEVELS = [
    *(4.03, 3.83, 3.65, 3.88, 4.01, 4.08, 4.18, 3.8, 4.36, 3.96, 3.98, 4.69, 3.85, 3.96, 3.85),
    *(3.93, 3.75, 3.63, 3.57, 4.25, 3.97, 4.05, 4.24, 4.22, 3.73, 4.37, 4.06, 3.71, 3.96, 4.06),
    *(4.55, 3.79, 3.89, 4.11, 3.85, 3.86, 3.86, 4.21, 4.01, 4.11, 4.24, 3.96, 4.21, 3.74, 3.85),
    *(3.88, 3.66, 4.11, 3.71, 4.18, 3.9, 3.78, 3.91, 3.72, 4.0, 3.66, 3.62, 4.33, 4.55, 3.75),
    *(4.08, 3.9, 3.88, 3.94, 4.33),
]

# Beetles killed (y of n) by log dose x of carbon disulphide. C. I. Bliss (1935).
BEETLES = {
    "x": [1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.861, 1.8839],
    "n": [59, 60, 62, 56, 63, 59, 62, 60],
    "y": [6, 13, 18, 28, 52, 53, 61, 60],
}

# Weeks in remission under 6-MP. E. J. Freireich et al. (1963), Blood 21, 699-716.
REMISSION = {
    "x": [6, 6, 6, 6, 7, 9, 10, 10, 11, 13, 16, 17, 19, 20, 22, 23, 25, 32, 32, 34, 35],
    "event": [1, 1, 1, 0, 1, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0],
}
