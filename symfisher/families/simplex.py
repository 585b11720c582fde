"""Laws on the simplex and on counts, with any number of categories: densities, and no results."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symfisher.declare import Scope
from symfisher.errors import DeclarationError
from symfisher.model import Model


def dirichlet(K: Any) -> Model:
    """The Dirichlet law of x in the simplex with K corners, with concentrations `a`.

    >>> dirichlet("K").fisher()
    diag(polygamma(1, a[i])) - polygamma(1, Sum(a[i], (i, 0, K - 1)))*ones(K)
    """
    pdf = "gamma(Sum(a[i], {i}))*Product(x[i]^(a[i] - 1)/gamma(a[i]), {i})"
    return _declared(pdf, "x in Simplex({K})", "a in Positive({K})", K=K)


def categorical(K: Any) -> Model:
    """One draw from K categories with probabilities `p`, as a vector x with a single 1.

    >>> categorical("K").crlb("p[0]")
    (1 - p[0])*p[0]
    """
    return _declared("Product(p[i]^x[i], {i})", "x in Counts(1, {K})", "p in Simplex({K})", K=K)


def multinomial(n: Any, K: Any) -> Model:
    """The counts x of n draws from K categories with probabilities `p`.

    >>> multinomial("n", "K").mean()
    n*p
    """
    pdf = "factorial({n})*Product(p[i]^x[i]/factorial(x[i]), {i})"
    return _declared(pdf, "x in Counts({n}, {K})", "p in Simplex({K})", n=n, K=K)


def _declared(pdf: str, over: str, params: str, **sizes: Any) -> Model:
    """A size is a name, which the results then use, or a number."""
    counts = {key: _size(key, size) for key, size in sizes.items()}
    spelt = {key: size.name if size.is_Symbol else key for key, size in counts.items()}
    if len({*spelt.values(), *"apxi"}) < len(spelt) + 4:
        raise DeclarationError("The sizes need different names, other than a, p, x and i.")
    spelt["i"] = f"(i, 0, {spelt['K']} - 1)"
    own = [size for size in sizes.values() if isinstance(size, sp.Symbol)]
    model = Model(
        pdf=pdf.format(**spelt),
        over=over.format(**spelt),
        params=params.format(**spelt),
        given=own or None,
    )
    numbers = {key: size for key, size in counts.items() if size.is_Integer}
    return model.fix(**numbers) if numbers else model


def _size(key: str, size: Any) -> sp.Expr:
    source = sp.Symbol(size) if isinstance(size, str) and size.isidentifier() else size
    value = source if isinstance(source, sp.Symbol) else Scope().read(source, key)
    least = 2 if key == "K" else 1
    if not value.is_Symbol and not (value.is_Integer and value >= least):
        raise DeclarationError(
            f"{key} must be a name or a whole number from {least} up, not {size}."
        )
    return value
