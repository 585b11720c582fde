"""Plain NumPy routes to expected values, and random matrices that commute with nothing."""

import numpy as np
import sympy as sp

d = sp.Symbol("d", integer=True, positive=True)
p = sp.Symbol("p", positive=True)
inv = np.linalg.inv


def symmetric(size, seed):
    noise = np.random.default_rng(seed).normal(size=(size, size)) / np.sqrt(size)
    return (noise + noise.T) / 2


def definite(size, seed):
    noise = np.random.default_rng(seed).normal(size=(size, size)) / np.sqrt(size)
    return noise @ noise.T + np.eye(size)


def vec(matrix):
    return np.asarray(matrix).T.ravel()


def symmetrizer(size):
    units = np.eye(size * size).reshape(-1, size, size)
    return np.array([vec(unit + unit.T) / 2 for unit in units])


def duplication(size):
    columns = []
    for j in range(size):
        for i in range(j, size):
            unit = np.zeros((size, size))
            unit[i, j] = unit[j, i] = 1
            columns.append(vec(unit))
    return np.array(columns).T


def banded(size, bands, ring):
    matrix = bands[0] * np.eye(size)
    for k, value in enumerate(bands[1:], 1):
        shift = np.roll(np.eye(size), k, axis=1) if ring else np.eye(size, k=k)
        matrix = matrix + value * (shift + shift.T)
    return matrix


def trace_formula(direction, base, theta, shape=0.5):
    ratio = np.linalg.solve(theta * direction + base, direction)
    return shape * np.trace(ratio @ ratio)


def valid_range(direction, base, inside=0.0):
    values = np.linalg.eigvals(np.linalg.solve(inside * direction + base, direction)).real
    low = inside - 1 / values.max() if values.max() > 1e-12 else -np.inf
    return low, inside - 1 / values.min() if values.min() < -1e-12 else np.inf


def curvature(function, first, second, step=1e-4):
    """The mixed second derivative of function(a*first + b*second) at a = b = 0."""
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    values = [a * b * function(step * (a * first + b * second)) for a, b in signs]
    return sum(values) / (4 * step**2)


def ends(interval, **sizes):
    known = {sp.Symbol(name, integer=True, positive=True): n for name, n in sizes.items()}
    return [float(end.subs(known).doit()) for end in (interval.start, interval.end)]
