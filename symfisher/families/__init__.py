"""Ready declarations. They hold no results: each is derived like a model that you type.

>>> from symfisher import families
>>> families.binom(n=10).fisher()
10/(p*(1 - p))
>>> families.catalogue()["weibull_min"].params
'c > 0, scale > 0'
"""

from difflib import get_close_matches
from typing import Any

from symfisher.errors import DeclarationError
from symfisher.families import continuous, discrete, textbook
from symfisher.families.family import Family, Sized

GROUPS = (
    ("SciPy's names, on the line", continuous.ON_THE_LINE),
    ("SciPy's names, on a half line", continuous.ON_A_HALF_LINE),
    ("SciPy's names, on an interval", continuous.ON_AN_INTERVAL),
    ("SciPy's names, discrete", discrete.ON_THE_INTEGERS),
    ("Textbook names, continuous", textbook.CONTINUOUS),
    ("Textbook names, discrete", textbook.DISCRETE),
)

SIZED = (
    Sized(
        "gaussian_covariance",
        "Centred Gaussian vector",
        "matrix",
        ("d",),
        "x in R(d)",
        "Sigma in PD(d)",
    ),
    Sized("wishart", "Wishart", "matrix", ("d", "p"), "PSD(d)", "sigma in PD(d)", "p > 0"),
    Sized(
        "noncentral_wishart",
        "Noncentral Wishart",
        "matrix",
        ("d", "p", "a"),
        "PSD(d)",
        "sigma in PD(d)",
        "p > 0, a in PSD(d)",
    ),
    Sized(
        "complex_wishart",
        "Complex Wishart",
        "matrix",
        ("d", "p"),
        "R(d, d)",
        "sigma in HPD(d)",
        "p > 0",
    ),
    Sized("dirichlet", "Dirichlet", "simplex", ("K",), "x in Simplex(K)", "a in Positive(K)"),
    Sized("categorical", "Categorical", "simplex", ("K",), "x in Counts(1, K)", "p in Simplex(K)"),
    Sized(
        "multinomial", "Multinomial", "simplex", ("n", "K"), "x in Counts(n, K)", "p in Simplex(K)"
    ),
)


def catalogue() -> dict[str, Family]:
    """Every family with scalar parameters, by name in alphabetical order."""
    return dict(sorted((family.name, family) for _, group in GROUPS for family in group))


def search(word: str = "") -> list[Family | Sized]:
    """The families of both kinds whose name or title contains this word, in any case."""
    entries: list[Family | Sized] = [*catalogue().values(), *SIZED]
    return [entry for entry in entries if word.lower() in f"{entry.name} {entry.title}".lower()]


def named(name: str) -> Family | Sized:
    """The family of this name, or an error that suggests the nearest ones."""
    entries = {entry.name: entry for entry in search()}
    if name in entries:
        return entries[name]
    near = get_close_matches(name.lower(), entries, cutoff=0.7) or [e.name for e in search(name)]
    suggestion = f" Did you mean {' or '.join(near[:3])}?" if near else ""
    raise DeclarationError(
        f"There is no family {name}.{suggestion} `symfisher families` lists them all."
    )


def __getattr__(name: str) -> Any:
    try:
        entry = named(name)
    except DeclarationError as error:
        raise AttributeError(str(error), name=name) from None
    return entry.function if isinstance(entry, Sized) else entry


__all__ = ["Family", "catalogue", "named", "search"]
__all__ += [entry.name for entry in search()]


def __dir__() -> list[str]:
    return __all__
