"""Seeded points in a family's domain, and its density as a plain function."""

import zlib

import numpy as np
import sympy as sp
from scipy import stats

from symfisher.declare import read_law
from symfisher.evaluate.arguments import keyword_for
from symfisher.families import GROUPS

SCIPY_NAMED = [f for title, group in GROUPS if title.startswith("SciPy") for f in group]
TEXTBOOK = [f for title, group in GROUPS if title.startswith("Textbook") for f in group]


def law_of(family):
    return read_law(pdf=family.pdf, over=family.over, params=family.params, given=family.given)[0]


def seeded_points(family, conditions=()):
    """Values by keyword, inside the declared domain and the further conditions."""
    generator = np.random.default_rng(zlib.crc32(family.name.encode()))
    domain = law_of(family).domain
    for _ in range(1000):
        point = {v.symbol: _draw(v, generator) for v in domain.variables}
        if all(condition.subs(point) for condition in (*domain.conditions, *conditions)):
            yield {keyword_for(symbol.name): value for symbol, value in point.items()}


def _draw(variable, generator):
    if variable.integer:
        return int(variable.lower) + int(generator.integers(1, 9))
    if variable.lower == -sp.oo:
        return float(generator.uniform(-0.9, 0.9))
    width = min(float(variable.upper - variable.lower), 5)
    return float(variable.lower) + width * float(generator.uniform(0.1, 0.9))


def log_density(family, point, *observed):
    law = law_of(family)
    values = {symbol: sp.S(point[keyword_for(symbol.name)]) for symbol in law.domain.symbols}
    values |= dict(zip(law.support.symbols, map(sp.S, observed), strict=True))
    return float(sp.log(law.density.xreplace(values)))


def in_scipy(family, point):
    return getattr(stats, family.name)(**point)
