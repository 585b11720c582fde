"""Whole declarations: a law, a cumulant function, and values for their symbols."""

from __future__ import annotations

from typing import Any, cast

import sympy as sp

from symfisher.algebra.domain import Domain, Variable
from symfisher.declare import limits, names, operations
from symfisher.declare.limits import Refusal
from symfisher.declare.point_masses import point_mass, refusal
from symfisher.declare.records import Cumulant, DeclaredBy, Law
from symfisher.declare.scope import Scope, read_scope
from symfisher.declare.sources import free_names, tree_of
from symfisher.declare.syntax.build import build
from symfisher.declare.syntax.parser import Parser
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError


def read_law(
    *,
    pdf: Any = None,
    logpdf: Any = None,
    cdf: Any = None,
    loglik: Any = None,
    over: Any = None,
    params: Any,
    given: Any = None,
    index: Any = None,
    normalize: bool = False,
) -> tuple[Law, Scope]:
    """Read a law from one of its four functions. Whether its mass is 1 is not tested here."""
    options = {"pdf": pdf, "logpdf": logpdf, "cdf": cdf, "loglik": loglik}
    passed = [what for what, source in options.items() if source is not None]
    if len(passed) != 1:
        found = f", not {' and '.join(passed)}" if passed else ""
        raise DeclarationError(f"Pass exactly one of pdf=, logpdf=, cdf= and loglik={found}.")
    what = cast(DeclaredBy, passed[0])
    source = options[what]
    scope = read_scope(params, given, over, [source], index)
    if not scope.support.symbols:
        scope = read_scope(params, given, _only_observation(source, what, scope), [source], index)
    function = _read_function(scope, source, what)
    with UserInput(what).reporting():
        density = _density(function, what, scope.support)
    kept = function if what == "cdf" else None
    law = Law(density, scope.support, scope.params, scope.domain, what, normalize, kept)
    if normalize and what == "cdf":
        raise DeclarationError(
            "normalize=True would drop any jump of a cdf, and any mass at its ends. "
            "Write the cdf so that it rises from 0 to 1, or pass pdf=."
        )
    if normalize and (atom := point_mass(law)) is not None:
        raise DeclarationError(f"This density cannot be normalised. {refusal(atom)}")
    return law, scope


def read_cumulant(cumulant: Any, params: Any, given: Any = None) -> tuple[Cumulant, Scope]:
    """Read an exponential family from its cumulant function in the canonical parameters."""
    scope = read_scope(params, given, sources=[cumulant])
    return Cumulant(_read_function(scope, cumulant, "cumulant"), scope.params, scope.domain), scope


def read_values(text: str, scope: Scope, what: str = "--at") -> dict[sp.Symbol, Any]:
    """Read exact values from text such as `k=2, lam=3.5e-1, p=1/3` or `z=[1, 2]`."""
    source = UserInput(what, text)
    parser, values = Parser(source), {}
    while parser.next.kind != "end":
        name = parser.next
        if not (parser.take("name") and parser.take("=")):
            raise source.error("write each value as name=number, as in k=2,lam=0.5.", name.start)
        symbol, tree = scope.symbol(name.text), parser.sum()
        value = None if free_names(tree) else build(tree, source, Table({}))
        if symbol in scope.sequences:
            value = list(value) if isinstance(value, sp.MatrixBase) and value.cols == 1 else [None]
            if not all(isinstance(entry, sp.Rational) for entry in value):
                message = f"a sequence takes a list of numbers, as in {symbol}=[1, 2.5, 1/3]."
                raise source.error(message, tree.start)
        elif not isinstance(value, sp.Rational) or operations.is_matrix(symbol):
            message = "only a scalar takes a value here, as a decimal or a fraction such as 1/3."
            raise source.error(message, tree.start)
        if symbol in values:
            raise source.error(f"{name.text} has two values. Keep one.", name.start)
        values[symbol] = value
        if parser.next.kind != "end":
            parser.expect(",")
    return values


def _read_function(scope: Scope, source: Any, what: str) -> sp.Expr:
    with UserInput(what).reporting():
        return operations.scalar(scope.read(source, what))


def _only_observation(source: Any, what: str, scope: Scope) -> sp.Symbol:
    table = Table.of(scope.symbols)
    mentioned = free_names(tree_of(source, what)[0])
    missing = [name for name in mentioned if name not in table and name not in names.CONSTANTS]
    if what == "loglik" and len(missing) == 1:
        return sp.Symbol(missing[0], real=True)
    message = f'Declare the observation with over=, as in over="{[*missing, "x"][0]} > 0".'
    if len(missing) > 1:
        hints = "".join(names.suggestion(name, table.symbols) for name in missing)
        message += f" {' and '.join(missing)} are not declared; known ones go in given=.{hints}"
    raise DeclarationError(message)


def _density(function: sp.Expr, what: DeclaredBy, support: Domain) -> sp.Expr:
    if what == "pdf":
        return function
    if what != "cdf":
        return limits.exponential(function)
    variables = support.variables
    if support.matrices or (len(variables) > 1 and any(v.integer for v in variables)):
        raise Refusal("a cdf takes real scalar observations, or one integer. Use pdf= instead.")
    for variable in variables:
        if not function.has(variable.symbol):
            raise Refusal(f"this does not depend on {variable.symbol}. Check it and over=.")
        step = _difference if variable.integer else _derivative
        function = step(function, variable)
    return function


def _difference(cdf: sp.Expr, variable: Variable) -> sp.Expr:
    x, lower = variable.symbol, variable.lower
    mass = cdf - cdf.xreplace({x: x - 1})
    if lower == -sp.oo or cdf.xreplace({x: lower - 1}) == 0:
        return mass
    return sp.Piecewise((cdf.xreplace({x: lower}), sp.Eq(x, lower)), (mass, True))


def _derivative(cdf: sp.Expr, variable: Variable) -> sp.Expr:
    """The derivative almost everywhere. A jump in the cdf shows later, as missing mass."""
    density = cdf.diff(variable.symbol).replace(sp.DiracDelta, lambda *_: sp.S.Zero)
    if density.has(sp.Derivative):
        raise Refusal(
            f"this has no derivative in {variable.symbol}. Use pdf=, or declare an integer "
            f'observation, as in over="{variable.symbol} in 0..oo".'
        )
    signs = [sign for sign in density.atoms(sp.sign) if sign.has(variable.symbol)]
    return density.xreplace({sign**2: sp.S.One for sign in signs})
