"""A formula with values for some of its symbols."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.definite import PositiveDefinite, positive_definite
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar import calculus
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.long_numbers import release
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope
from symfisher.derive.matrix.family import inherited_conditions
from symfisher.derive.matrix.segments.extent import decide
from symfisher.derive.pullback import Change
from symfisher.derive.special_values import at_values, is_special
from symfisher.errors import DeclarationError
from symfisher.evaluate.arguments import keyword_for
from symfisher.model.claims import Claim, general_values, requiring
from symfisher.model.formulas.arrays import with_arrays
from symfisher.model.formulas.operands import Made, Term, Workspace, labels_of, scope_of
from symfisher.model.formulas.sequences import with_vectors
from symfisher.model.reading import values as reading
from symfisher.model.reading.arguments import Input
from symfisher.present import text_of
from symfisher.result import Alias, Result

Values = dict[sp.Basic, sp.Basic]


def substitute(
    pairs: Sequence[tuple[Input, Input]], given: Input, claim: Claim, *formulas: Claim
) -> Made:
    """`formulas` are those among the values, whose symbols and conditions join the first's."""
    claim = with_vectors(claim, [str(getattr(old, "name", old)) for old, _ in pairs])
    own = scope_of(claim)
    keywords = {keyword_for(symbol.name): symbol for symbol in own.symbols}
    named = {(keywords.get(str(old)) or own.symbol(old)).name: new for old, new in pairs}
    claim = Workspace([claim, *formulas]).first
    scope, values = _read(scope_of(claim), named, given)
    arrays = {s: x for s, x in values.items() if reading.is_written(x)}
    rest = {s: x for s, x in values.items() if s not in arrays}
    found = _with_expressions(_within(claim, scope), rest) if rest else Made(claim, True)
    return with_arrays(found, replace_symbols(arrays, rest)) if arrays else found


def _read(scope: Scope, named: Mapping[str, Input], given: Input) -> tuple[Scope, Values]:
    """The values by symbol, with the sizes that matrices of a definite shape settle."""
    scope, values = scope.with_given(given), Values()
    for name, source in named.items():
        like = scope.symbol(name)
        within = MatrixSet.narrowest(scope.domain.set_of(like).symmetric)
        scope = reading.declaring(scope, source, like, within)
        values[like] = reading.read_value(source, f"value for {name}", scope)
    for like, value in list(values.items()):
        values = reading.settled_sizes(like, [value]) | values
    scalars = {s: x for s, x in values.items() if s.is_Symbol}
    for like, value in values.items():
        shaped, value = (x.xreplace(scalars) if like.is_Matrix else x for x in (like, value))
        is_symmetric = scope.domain.set_of(like).symmetric
        values[like] = reading.fitted(value, f"value for {like}", shaped, is_symmetric, scope)
    return scope, values


def _within(claim: Claim, scope: Scope) -> Claim:
    """The claim with the symbols that the scope adds to its own."""
    added = scope.domain.split(scope_of(claim).symbols)[1]
    constraints = set(scope.domain.constraints) - set(scope_of(claim).domain.constraints)
    added = replace(added, constraints=tuple(sp.ordered(constraints)))
    domain = claim.result.domain + (claim.bindings.to_symbols(added) if claim.bindings else added)
    return replace(claim, result=replace(claim.result, domain=domain))


def _with_expressions(claim: Claim, values: Values) -> Made:
    old, bindings = claim.result, claim.bindings
    if bindings:
        bindings = requiring(replace_symbols(bindings, values))
        values = general_values(bindings, values, [*old.written, *old.domain.symbols])
    scalars = {s: x for s, x in values.items() if not s.is_Matrix}
    values = scalars | {s: replace_symbols(x, scalars) for s, x in values.items() if s.is_Matrix}
    change, conditions = _carried_over(old, values)
    moved, is_limit = _moved(old, values | change.values_for(old.written), change.domain)
    symbols = with_sizes(change.domain).symbols
    params = tuple(p for p in replace_symbols(old.about.params, scalars) if p in symbols)
    about = replace(
        old.about,
        size=replace_symbols(old.about.size, with_sizes(scalars)),
        params=params,
        known=tuple(s for s in symbols if s not in params),
        labels=replace_symbols(
            labels_of(claim), {s: x for s, x in scalars.items() if s.is_integer}
        ),
    )
    index = old.index and old.index.substituted(scalars)
    result = replace(moved, domain=change.domain, conditions=conditions, index=index, about=about)
    has_form = not is_limit and not set(values) & set(about.labels[0] if about.labels else ())
    blocks = replace_symbols(claim.blocks, values) if has_form else None
    work = Workspace([Claim(result, claim.reference, bindings, blocks, None, claim.short_in)])
    shown = ", ".join(f"{s} = {text_of(x)}" for s, x in with_sizes(values).items())
    term = work.terms[0].mapped(lambda cell: release(work.tidied(cell)))
    return work.made(term, f"with {shown}", reference=check.limit_of(old, values), about=about)


def _carried_over(old: Result, values: Values) -> tuple[Change, tuple[sp.Basic, ...]]:
    """The change of the scalars, and the conditions after it. Values that fail one are refused."""
    scalars = {s: x for s, x in values.items() if not s.is_Matrix}
    gone = [symbol for symbol in values if not sp.Tuple(*values.values()).has(symbol)]
    domain = replace_symbols(
        old.domain.without(gone), {s: x for s, x in scalars.items() if s in gone}
    )
    plain = [c for c in old.conditions if not c.has(sp.MatrixExpr, sp.Indexed)]
    held = narrow(old.domain, *plain)
    held = held.without([s for s in held.symbols if isinstance(s, sp.Indexed)])
    change = Change.between(held, (), scalars, (), domain, "formula")
    words, sets = Words(change.domain), Domain(matrices=old.domain.matrices)
    conditions = [
        *(c for c in plain if not c.has(*scalars)),
        *change.domain.constraints,
        *(_tidied(replace_symbols(c, values), words) for c in old.conditions if c not in plain),
        *inherited_conditions(sets, {s: x for s, x in values.items() if s.is_Matrix}, words),
    ]
    # A limit on a large size is decided only once the size is a number again.
    for broken in (c for c in with_sizes(tuple(conditions)) if decide(c) is False):
        raise DeclarationError(f"The formula needs {text_of(broken)}, which fails.")
    change = replace(change, domain=replace(change.domain, constraints=()))
    return change, tuple(c for c in dict.fromkeys(conditions) if not decide(c))


def _tidied(condition: sp.Basic, words: Words) -> sp.Basic:
    if not isinstance(condition, PositiveDefinite):
        return condition
    return positive_definite(words.normal(condition.args[0]), words)


def _moved(result: Result, values: Values, new: Domain) -> tuple[Result, bool]:
    """The result at the values, and whether a limit had to be taken."""
    where = [
        d.substituted(values) if hasattr(d, "substituted") else replace_symbols(d, values)
        for d in result.where
    ]
    aliases = [d for d in result.where if isinstance(d, Alias)]
    is_singular = any(is_special(part, values) for part in result.written) or any(
        calculus.substitute(d.expr, values) == 0 for d in aliases
    )
    if not is_singular:
        moved = replace(result, expr=calculus.substitute(result.expr, values), where=tuple(where))
        numbers = tuple(d for d in moved.where if isinstance(d, Alias) and not d.expr.has(Data))
        if not sp.Tuple(*(d.expr for d in numbers)).free_symbols - {d.symbol for d in numbers}:
            moved = replace(moved, expr=replace(moved, where=numbers).unfolded(moved.expr))
        return moved, False
    whole = Term.of(result.unfolded(result.expr))
    limit = whole.mapped(lambda x: at_values(x, values, result.valid_domain, new, "formula"))
    roots = tuple(d for d in where if not isinstance(d, Alias))
    return replace(result, expr=limit.expr, where=roots), True
