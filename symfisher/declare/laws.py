"""Whole declarations: a law, a cumulant function, and values for their symbols."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any, cast, get_args

import sympy as sp

from symfisher.algebra.domain import Variable
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.calculus import substitute
from symfisher.declare import limits, names, operations
from symfisher.declare.complex_numbers import UNIT, complex_names, pair_of, parts_of
from symfisher.declare.expressions import is_latex
from symfisher.declare.limits import Refusal
from symfisher.declare.point_masses import with_plain_point_masses
from symfisher.declare.records import Cumulant, DeclaredBy, Law
from symfisher.declare.scope import Scope, read_scope
from symfisher.declare.sources import free_names, readable_trees
from symfisher.declare.syntax.build import build
from symfisher.declare.syntax.clauses import read_clauses
from symfisher.declare.syntax.parser import Parser
from symfisher.declare.syntax.tokens import UserInput
from symfisher.declare.table import Table
from symfisher.errors import DeclarationError

_CUMULATIVE = ("cdf", "survival", "hazard")
_MOST_LISTED = 30  # values of a count whose chances are written out


def read_law(
    *,
    over: Any = None,
    params: Any = None,
    given: Any = None,
    index: Any = None,
    where: Any = None,
    normalize: bool = False,
    **functions: Any,
) -> tuple[Law, Scope]:
    """Read a law from one of its `functions`. Whether its mass is 1 is not tested here."""
    passed = [what for what, source in functions.items() if source is not None]
    if len(passed) != 1:
        found = f", not {' and '.join(passed)}" if passed else ""
        *ways, last = (f"{way}=" for way in get_args(DeclaredBy))
        raise DeclarationError(f"Pass exactly one of {', '.join(ways)} and {last}{found}.")
    what = cast(DeclaredBy, passed[0])
    source = functions[what]
    scope = read_scope(params, given, over, [source], index, where)
    values = _values_in(over) if what == "probabilities" else []
    if (what == "probabilities" and not values) or not scope.support.symbols:
        observed = _outcomes if what == "probabilities" else _only_observation
        scope = read_scope(params, given, observed(source, what, scope), [source], index, where)
    if normalize and what in _CUMULATIVE:
        raise DeclarationError(
            "normalize=True would drop any jump of a cdf, and any mass at its ends. "
            "Write the cdf so that it rises from 0 to 1, or pass pdf=."
        )
    with UserInput(what).reporting():
        function = _listed(scope, source, values) if what == "probabilities" else None
        function = _read_function(scope, source, what) if function is None else function
        density, cdf = _density_and_cdf(function, what, scope)
        law = Law(density, scope.support, scope.params, scope.domain, what, normalize, cdf)
        law = on_listed_values(replace(law, density=with_plain_point_masses(law)))
    return law, replace(scope, support=law.support)


def read_cumulant(
    cumulant: Any, params: Any, given: Any = None, where: Any = None
) -> tuple[Cumulant, Scope]:
    """Read an exponential family from its cumulant function in the canonical parameters."""
    scope = read_scope(params, given, sources=[cumulant], where=where)
    return Cumulant(_read_function(scope, cumulant, "cumulant"), scope.params, scope.domain), scope


def read_values(text: str, scope: Scope, what: str = "--at") -> dict[sp.Symbol, Any]:
    """Read exact values from text such as `k=2, lam=3.5e-1, p=1/3` or `z=[1, 2]`."""
    source = UserInput(what, text)
    parser, values = Parser(source, in_list=True), dict[sp.Symbol, Any]()
    stems = complex_names([symbol.name for symbol in scope.symbols])
    while parser.next.kind != "end":
        name = parser.next
        if not (parser.take("name") and parser.take("=")):
            raise source.error("write each value as name=number, as in k=2,lam=0.5.", name.start)
        own = list(map(scope.symbol, pair_of(name.text) if name.text in stems else [name.text]))
        tree, table = parser.sum(), Table({"I": UNIT} if own[1:] else {})
        whole = None if set(free_names(tree)) - set(table.symbols) else build(tree, source, table)
        with source.reporting(tree.start):
            parts = parts_of(whole) if own[1:] and whole is not None else [whole]
        for symbol, value in zip(own, parts, strict=False):
            if symbol in scope.sequences:
                value = (
                    list(value) if isinstance(value, sp.MatrixBase) and value.cols == 1 else [None]
                )
                if not all(isinstance(entry, sp.Rational) for entry in value):
                    message = f"a sequence takes a list of numbers, as in {symbol}=[1, 2.5, 1/3]."
                    raise source.error(message, tree.start)
            elif not isinstance(value, sp.Rational) or operations.is_matrix(symbol):
                message = (
                    "only a scalar takes a value here, as a decimal or a fraction such as 1/3."
                )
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
    trees = readable_trees([source, *scope.abbreviations.values()])
    mentioned = dict.fromkeys(name for tree in trees for name in free_names(tree))
    known = (*names.CONSTANTS, *scope.abbreviations)
    missing = [name for name in mentioned if name not in table and name not in known]
    if not missing and not is_latex(source):
        scope.read(source, what)  # which says why it cannot be read
    if what == "loglik" and len(missing) == 1:
        return sp.Symbol(missing[0], real=True)
    message = f'Declare the observation with over=, as in over="{[*missing, "x"][0]} > 0".'
    if len(missing) > 1:
        hints = "".join(names.suggestion(name, table.symbols) for name in missing)
        message += f" {' and '.join(missing)} are not declared; known ones go in given=.{hints}"
    raise DeclarationError(message)


def _outcomes(source: Any, what: str, scope: Scope) -> str:
    """The range of the observation, which `over` may name, and start at another integer."""
    chances = _chances(source, scope)
    x, *others = scope.support.variables or [Variable(sp.Symbol(unused_name("x", scope.symbols)))]
    is_range = x.integer and x.upper - x.lower + 1 == len(chances) and not scope.support.constraints
    if others or not (is_range or x == Variable(x.symbol)):
        raise DeclarationError(
            f"{len(chances)} probabilities need one observation with as many values, as in "
            f'over="{x.symbol} in 0..{len(chances) - 1}". Or leave over= out.'
        )
    first = x.lower if is_range else 0
    return f"{x.symbol} in {first}..{first + len(chances) - 1}"


def _chances(source: Any, scope: Scope) -> list[sp.Expr]:
    chances = scope.read(source, "probabilities", observations=False)
    if not isinstance(chances, sp.MatrixBase) or min(chances.shape) != 1 or len(chances) < 2:
        raise DeclarationError('probabilities= takes a list of two or more, as in "[p, 1 - p]".')
    return list(chances)


def _values_in(over: Any) -> list[sp.Expr]:
    """Those of a set in braces, in the order in which they are written."""
    clauses = read_clauses(over, "over")
    return [
        build(x, one.source, Table({})) for one in clauses if not clauses[1:] for x in one.values
    ]


def _listed(scope: Scope, source: Any, values: list[sp.Expr]) -> sp.Expr:
    *chances, last = _chances(source, scope)
    [x] = scope.support.variables
    if values and not len(values) == len(set(values)) == len(chances) + 1:
        raise Refusal(f"{len(chances) + 1} probabilities need as many different values in over=.")
    values = values or [x.lower + k for k in range(len(chances))]
    cases = (
        (chance, sp.Eq(x.symbol, value)) for chance, value in zip(chances, values, strict=False)
    )
    return sp.Piecewise(*cases, (last, True))


def on_listed_values(law: Law) -> Law:
    """A support such as {-1, 1} is a range, in which the density is 0 at the other values."""
    if not (law.has_density and (listed := law.support.constraints)):
        return law
    cases = itertools.product(*(one.args for one in listed))
    pieces = [(law.density.xreplace(dict(test.args for test in c)), sp.And(*c)) for c in cases]
    support = replace(law.support, constraints=())
    return replace(law, density=sp.Piecewise(*pieces, (0, True)), support=support, cdf=None)


def _density_and_cdf(
    function: sp.Expr, what: DeclaredBy, scope: Scope
) -> tuple[sp.Expr, sp.Expr | None]:
    if what not in _CUMULATIVE:
        return limits.exponential(function) if what in ("logpdf", "loglik") else function, None
    variables = scope.support.variables
    is_joint = what == "cdf" and not any(v.integer for v in variables)
    if scope.support.matrices or (variables[1:] and not is_joint):
        also = "real scalar observations, or one integer" if what == "cdf" else "one observation"
        raise Refusal(f"{what}= takes {also}. Use pdf= instead.")
    if what == "hazard":
        return _by_hazard(function, variables[0], scope)
    density = cdf = function if what == "cdf" else 1 - function
    for variable in variables:
        if not density.has(variable.symbol):
            raise Refusal(f"this does not depend on {variable.symbol}. Check it and over=.")
        step = _difference if variable.integer else _derivative
        density = step(density, variable)
    return density, cdf


def _by_hazard(hazard: sp.Expr, variable: Variable, scope: Scope) -> tuple[sp.Expr, sp.Expr | None]:
    """That of a count is the chance of a value, given that no lower one has come."""
    x, first = variable.symbol, variable.lower
    t = sp.Symbol(unused_name("t", [*scope.symbols, *hazard.atoms(sp.Symbol)]), **x.assumptions0)
    earlier = substitute(hazard, {x: t})
    if not variable.integer:
        survival = sp.exp(-sp.Integral(earlier, (t, first, x)))
        return hazard * survival, 1 - survival

    if (count := variable.upper - first).is_Integer and count < _MOST_LISTED:
        cases, left = [], sp.S.One
        for value in (first + k for k in range(count + 1)):
            chance = substitute(hazard, {x: value})
            cases.append((chance * left, sp.Eq(x, value)))
            left *= 1 - chance
        return sp.Piecewise(*cases[:-1], (cases[-1][0], True)), None
    if first.is_infinite:
        raise Refusal(f'a count with a hazard has a first value, as in over="{x} in 0..oo".')
    survival = (1 - hazard) ** (x - first + 1)
    if hazard.has(x):
        survival = sp.exp(sp.Sum(sp.log(1 - earlier), (t, first, x)))
    return hazard * survival.xreplace({x: x - 1}), 1 - survival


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
