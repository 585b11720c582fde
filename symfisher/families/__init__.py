"""Ready declarations. They hold no results: each is derived like a model that you type.

>>> from symfisher import families
>>> families.binom(n=10).fisher()
10/(p*(1 - p))
>>> families.catalogue()["weibull_min"].params
'c > 0, scale > 0'
"""

from difflib import get_close_matches

from symfisher.errors import DeclarationError
from symfisher.families import continuous, discrete, textbook
from symfisher.families.family import Family

GROUPS = (
    ("SciPy's names, on the line", continuous.ON_THE_LINE),
    ("SciPy's names, on a half line", continuous.ON_A_HALF_LINE),
    ("SciPy's names, on an interval", continuous.ON_AN_INTERVAL),
    ("SciPy's names, discrete", discrete.ON_THE_INTEGERS),
    ("Textbook names, continuous", textbook.CONTINUOUS),
    ("Textbook names, discrete", textbook.DISCRETE),
)


def catalogue() -> dict[str, Family]:
    """Every family with scalar parameters, by name in alphabetical order."""
    return dict(sorted((family.name, family) for _, group in GROUPS for family in group))


def named(name: str) -> Family:
    """The family of this name, or an error that suggests the nearest ones."""
    families = catalogue()
    if name not in families:
        raise DeclarationError(_unknown(name))
    return families[name]


def _unknown(name: str) -> str:
    near = get_close_matches(name.lower(), catalogue(), cutoff=0.7) or [
        family.name for family in catalogue().values() if family.mentions(name)
    ]
    suggestion = f" Did you mean {' or '.join(near[:3])}?" if near else ""
    return f"There is no family {name}.{suggestion} `symfisher families` lists them all."


def __getattr__(name: str) -> Family:
    try:
        return named(name)
    except DeclarationError as error:
        raise AttributeError(str(error), name=name) from None


__all__ = ["GROUPS", "Family", "catalogue", "named", *catalogue()]


def __dir__() -> list[str]:
    return __all__
