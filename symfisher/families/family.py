"""One entry of the catalogue: the text of a declaration, and nothing derived from it."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from symfisher.model import Model


@dataclass(frozen=True)
class Family:
    """The arguments of a `Model`, under a name. Call it to get the model.

    As in `Model.fix`, a name makes that parameter known, and a keyword gives it a value.

    >>> from symfisher import families
    >>> families.gamma().params
    (a, scale)
    >>> families.gamma(scale=1).fisher().expr
    polygamma(1, a)
    """

    name: str
    title: str
    pdf: str
    over: str
    params: str
    given: str | None = None

    def __call__(self, /, *known: Any, **values: Any) -> Model:
        from symfisher.model import Model  # listing the catalogue needs no SymPy

        model = Model(pdf=self.pdf, over=self.over, params=self.params, given=self.given)
        values = {_symbol_name(name): value for name, value in values.items()}
        return model.fix(*known, **values) if known or values else model


@dataclass(frozen=True)
class Sized:
    """The listing of a family of any size, which the function `name` in `module` declares.

    Calling it gives the model in which each of the function's `arguments` is a symbol.
    """

    name: str
    title: str
    module: str
    arguments: tuple[str, ...]
    over: str
    params: str
    given: str | None = None

    @property
    def function(self) -> Callable[..., Model]:
        return getattr(import_module(f"symfisher.families.{self.module}"), self.name)

    def __call__(self) -> Model:
        return self.function(*self.arguments)


def located(name: str, title: str, pdf: str, shapes: str = "", over: str = "x") -> Family:
    """The law of loc + scale*z, from the density and the support of z."""
    z = "(x - loc)/scale"
    params = _listed(shapes, "loc, scale > 0")
    return Family(name, title, f"{_with_z(pdf, z)}/scale", _with_z(over, z), params)


def scaled(name: str, title: str, pdf: str, shapes: str = "", over: str = "x > 0") -> Family:
    """The law of scale*z, from the density and the support of z."""
    z = "x/scale"
    params = _listed(shapes, "scale > 0")
    return Family(name, title, f"{_with_z(pdf, z)}/scale", _with_z(over, z), params)


def _with_z(text: str, z: str) -> str:
    """`z` is a quotient, so it needs brackets only as a base, an exponent or a divisor."""
    bracketed = re.sub(r"\bz(?=\^)|(?<=[/^])z\b", f"({z})", text)
    return re.sub(r"\bz\b", z, bracketed)


def _listed(*clauses: str) -> str:
    return ", ".join(filter(None, clauses))


def _symbol_name(argument: str) -> str:
    """Python spells the keyword argument for `lambda` as `lambda_`."""
    bare = argument.removesuffix("_")
    return bare if keyword.iskeyword(bare) else argument
