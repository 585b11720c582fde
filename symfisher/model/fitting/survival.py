"""The chance that an observation exceeds a value, which is the likelihood of a censored row."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import Law
from symfisher.derive.shapes import unused_name
from symfisher.errors import DeclarationError
from symfisher.expect.cases import by_cases
from symfisher.expect.pieces import with_plain_limits
from symfisher.model.formulas.formula import Formula
from symfisher.model.sources.scalar.law import Declared


def survival(law: Law) -> sp.Expr:
    """In the observation's own symbol. What has no closed form is left as an integral or a sum."""
    if not law.has_density or len(law.support.symbols) != 1 or law.recorded is not None:
        raise DeclarationError(
            "event= needs the whole density of one scalar observation that is not censored "
            "already. Declare it with pdf=, logpdf= or cdf=."
        )
    if law.cdf is not None and not law.normalize:
        return 1 - law.cdf
    cases = by_cases(partial(with_plain_limits, law.support.variables[0]), law.domain)
    return sp.Piecewise(
        *(
            (_above(x, replace(law, domain=domain)), sp.And(*(case.test for case in path)))
            for path, domain, x in cases
        )
    )


def _above(x: Variable, law: Law) -> sp.Expr:
    name = unused_name("z", [*law.domain.symbols, x.symbol])
    z = replace(x, symbol=sp.Symbol(name, **x.symbol.assumptions0))
    density = law.density.xreplace({x.symbol: z.symbol})
    source = Declared.of(replace(law, density=density, support=Domain((z,)), cdf=None))
    beyond = sp.Piecewise((1, z.symbol > x.symbol), (0, True))
    return Formula(source.expectation(beyond, law.domain.extended(x))).expr
