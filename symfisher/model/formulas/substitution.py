"""A formula with values for some of its symbols."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain
from symfisher.algebra.matrix.bindings import Bindings, substituted, with_sizes
from symfisher.algebra.matrix.definite import PositiveDefinite, positive_definite
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.scalar import calculus
from symfisher.algebra.scalar.conditions import narrowed
from symfisher.algebra.scalar.long_numbers import released
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope
from symfisher.derive.matrix.family import inherited_conditions
from symfisher.derive.matrix.segments.extent import decided
from symfisher.derive.pullback import Change
from symfisher.derive.special_values import at_values, is_special
from symfisher.errors import DeclarationError
from symfisher.evaluate.arguments import keyword_for
from symfisher.model.claims import Claim
from symfisher.model.formulas.arrays import with_arrays
from symfisher.model.formulas.operands import Made, Term, Workspace, scope_of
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
    whole = Workspace([claim, *formulas])
    joint = whole.made(whole.terms[0], "", about=whole.claims[0].result.about).claim
    joint = replace(joint, result=replace(joint.result, steps=whole.claims[0].result.steps))
    own = {keyword_for(s.name): s for s in scope_of(claim).symbols}
    named = {
        (own.get(keyword_for(str(old))) or scope_of(claim).symbol(old)).name: new
        for old, new in pairs
    }
    scope, values = _read(scope_of(joint), named, given)
    sizes = {s: x for s, x in values.items() if s.is_Symbol and _is_size(s, joint.shown)}
    arrays = {s: x for s, x in values.items() if reading.is_written(x)}
    rest = {s: x for s, x in values.items() if s not in arrays}
    found = _with_expressions(joint, scope, rest, sizes) if rest else Made(joint, True)
    arrays = substituted(arrays, sizes)
    return with_arrays(found, arrays) if arrays else found


def _read(scope: Scope, named: Mapping[str, Input], given: Input) -> tuple[Scope, Values]:
    """The values by symbol, with the sizes that matrices of a definite shape settle."""
    scope, values = scope.with_given(given), Values()
    for name, source in named.items():
        like = scope.symbol(name)
        scope = reading.declaring(
            scope, source, like, MatrixSet.narrowest(_is_symmetric(like, scope))
        )
        values[like] = reading.read_value(source, f"value for {name}", scope)
    for like, value in list(values.items()):
        values = reading.settled_sizes(like, [value]) | values
    sizes = {s: x for s, x in values.items() if s.is_Symbol}
    for like, value in values.items():
        if like.is_integer and value.is_integer is False:
            raise DeclarationError(f"{like} is an integer, so it cannot be {value}.")
        shaped = like.xreplace(sizes) if like.is_Matrix else like
        value = value.xreplace(sizes) if value.is_Matrix else value
        what = f"value for {like}"
        values[like] = reading.fitted(value, what, shaped, _is_symmetric(like, scope), scope)
    return scope, values


def _is_symmetric(symbol: sp.Basic, scope: Scope) -> bool:
    return any(m.symmetric for m in scope.domain.matrices if m.symbol == symbol)


def _is_size(symbol: sp.Basic, result: Result) -> bool:
    matrices = [*result.written.atoms(sp.MatrixExpr), *(m.symbol for m in result.domain.matrices)]
    return sp.Tuple(*(size for matrix in matrices for size in matrix.shape)).has(symbol)


def _with_expressions(claim: Claim, scope: Scope, values: Values, sizes: Values) -> Made:
    old, bindings = claim.result, claim.bindings
    added = scope.domain.without(scope_of(claim).symbols)
    wider = old.domain + replace(
        added,
        variables=tuple(map(scope.domain.variable, (v.symbol for v in added.variables))),
        constraints=(),
    )
    wider = narrowed(
        wider, *(c for c in scope.domain.conditions if c not in with_sizes(wider).conditions)
    )
    if bindings:
        shaped = {s: sp.Identity(x) if s in sizes else x for s, x in values.items()}
        general = bindings.general(shaped)
        values = {s: x.rows if s in sizes else x for s, x in general.items()}
        wider = bindings.general(wider)
    scalars = {s: x for s, x in values.items() if not s.is_Matrix}
    values = scalars | {s: substituted(x, scalars) for s, x in values.items() if s.is_Matrix}
    gone = [symbol for symbol in values if not sp.Tuple(*values.values()).has(symbol)]
    domain = substituted(wider.without(gone), {s: x for s, x in scalars.items() if s in gone})
    plain = [c for c in old.conditions if not c.has(sp.MatrixExpr, sp.Indexed)]
    held = narrowed(old.domain, *plain)
    held = held.without([s for s in held.symbols if isinstance(s, sp.Indexed)])
    change = Change.between(held, (), scalars, (), domain, "formula")
    # A limit on a large size is decided only once the size is a number again.
    conditions = [*(c for c in plain if not c.has(*scalars)), *change.domain.constraints]
    change = replace(change, domain=replace(change.domain, constraints=()))
    words = Words(change.domain)
    conditions += (_tidied(substituted(c, values), words) for c in old.conditions if c not in plain)
    matrices = {s: x for s, x in values.items() if s.is_Matrix}
    sets = Domain(matrices=old.domain.matrices)
    conditions += inherited_conditions(sets, matrices, words) if matrices else ()
    if bindings:
        bindings = _with_existence(bindings, values)
    for broken in (c for c in conditions if decided(with_sizes(c)) is False):
        raise DeclarationError(f"The formula needs {text_of(with_sizes(broken))}, which fails.")
    exact = values | change.values_for(old.written)
    result, raw = _moved(old, exact, held, change.domain)
    about = substituted(old.about, scalars)
    about = replace(
        about,
        params=tuple(p for p in old.about.params if p not in with_sizes(tuple(gone))),
        known=tuple(s for s in with_sizes(change.domain).symbols if s not in old.about.params),
        labels=old.about.labels,
    )
    result = replace(
        result,
        domain=change.domain,
        conditions=tuple(c for c in dict.fromkeys(conditions) if not decided(c)),
        index=old.index and old.index.substituted(scalars),
        about=replace(about, declaration=old.about.declaration),
    )
    blocks = None if raw else substituted(claim.blocks, scalars) if not matrices else None
    work = Workspace([Claim(result, claim.reference, bindings, blocks)])
    shown = ", ".join(f"{s} = {text_of(x)}" for s, x in with_sizes(values).items())
    term: Term = work.terms[0].mapped(lambda cell: released(work.tidied(cell)))
    reference = check.limit_of(old, values)
    return work.made(term, f"with {shown}", reference=reference, about=result.about)


def _tidied(condition: sp.Basic, words: Words) -> sp.Basic:
    if not isinstance(condition, PositiveDefinite):
        return condition
    return positive_definite(words.normal(condition.args[0]), words)


def _moved(result: Result, values: Values, old: Domain, new: Domain) -> tuple[Result, bool]:
    """The result at the values, and whether a limit had to be taken."""
    where = [
        d.substituted(values) if hasattr(d, "substituted") else substituted(d, values)
        for d in result.where
    ]
    aliases = [d for d in result.where if isinstance(d, Alias)]
    is_singular = any(is_special(part, values) for part in result.written) or any(
        calculus.substituted(d.expr, values) == 0 for d in aliases
    )
    if not is_singular:
        moved = replace(result, expr=calculus.substituted(result.expr, values), where=tuple(where))
        numbers = tuple(d for d in moved.where if isinstance(d, Alias) and not d.expr.has(Data))
        if not sp.Tuple(*(d.expr for d in numbers)).free_symbols - {d.symbol for d in numbers}:
            moved = replace(moved, expr=replace(moved, where=numbers).unfolded(moved.expr))
        return moved, False
    whole = Term.of(result.unfolded(result.expr))
    expr = whole.mapped(lambda cell: at_values(cell, values, old, new, "formula")).expr
    return replace(
        result, expr=expr, where=tuple(d for d in where if not isinstance(d, Alias))
    ), True


def _with_existence(bindings: Bindings, values: Values) -> Bindings:
    bindings = substituted(bindings, with_sizes(values))
    for need in bindings.existence:
        if decided(need.condition) is False:
            raise DeclarationError(need.complaint.format(*need.parts))
    return bindings
