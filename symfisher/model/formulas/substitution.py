"""A formula with values for some of its symbols."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sympy as sp

from symfisher import check
from symfisher.algebra.domain import Domain, Variable
from symfisher.algebra.matrix.bindings import with_sizes
from symfisher.algebra.matrix.calculus import differential
from symfisher.algebra.matrix.definite import PositiveDefinite, positive_definite, with_signed_masks
from symfisher.algebra.matrix.forms import Form
from symfisher.algebra.matrix.nodes import Data
from symfisher.algebra.matrix.words import Words
from symfisher.algebra.records import replace_symbols
from symfisher.algebra.scalar import calculus
from symfisher.algebra.scalar.conditions import narrow
from symfisher.algebra.scalar.field import TooLargeError
from symfisher.algebra.scalar.long_numbers import release
from symfisher.algebra.scalar.tidy import length
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope
from symfisher.declare.imaginary import by_parts
from symfisher.derive.matrix.definitions import needed
from symfisher.derive.matrix.family import inherited_conditions
from symfisher.derive.matrix.segments.extent import decide
from symfisher.derive.pullback import Change
from symfisher.derive.special_values import at_values, is_special
from symfisher.errors import DeclarationError
from symfisher.evaluate.arguments import keyword_for
from symfisher.model.claims import Claim, general_values, requiring
from symfisher.model.formulas.arrays import with_arrays
from symfisher.model.formulas.operands import (
    Made,
    Term,
    Workspace,
    constant_claim,
    labels_of,
    scope_of,
)
from symfisher.model.formulas.sequences import with_vectors
from symfisher.model.reading import values as reading
from symfisher.model.reading.arguments import Input
from symfisher.model.reading.numbers import is_met
from symfisher.present import text_of
from symfisher.result import Alias, Result

Values = dict[sp.Basic, sp.Basic]

_MOST_NODES_OF_A_NUMBER, _MOST_NODES_OF_A_LIMIT = 2000, 20_000


def substitute(
    pairs: Sequence[tuple[Input, Input]], given: Input, claim: Claim, *formulas: Claim
) -> Made:
    """`formulas` are those among the values, whose symbols and conditions join the first's."""
    claim = with_vectors(claim, [str(getattr(old, "name", old)) for old, _ in pairs])
    own = scope_of(claim)
    keywords = {keyword_for(symbol.name): symbol for symbol in own.symbols}
    pairs = list(by_parts(own, dict(pairs)).items())
    named = {(keywords.get(str(old)) or own.symbol(old)).name: new for old, new in pairs}
    scope, values = _read(scope_of(Workspace([claim, *formulas]).first), named, given)
    claim = Workspace([claim, *formulas, constant_claim(0, scope)[0]]).first
    arrays = {s: x for s, x in values.items() if reading.is_written(x)}
    rest = {s: x for s, x in values.items() if s not in arrays}
    found = _with_expressions(claim, rest) if rest else Made(claim, True)
    return with_arrays(found, replace_symbols(arrays, rest)) if arrays else found


def _read(scope: Scope, named: Mapping[str, Input], given: Input) -> tuple[Scope, Values]:
    """The values by symbol, with the sizes that matrices of a definite shape settle."""
    scope, values = scope.with_given(given), Values()
    for name, source in named.items():
        like = scope.symbol(name)
        within = MatrixSet.narrowest(scope.domain.set_of(like).symmetric)
        scope = scope if isinstance(source, str) else reading.declaring(scope, source, like, within)
        values[like] = reading.read_value(source, f"value for {name}", scope)
    for like, value in list(values.items()):
        values = reading.settled_sizes(like, [value]) | values
    scalars = {s: x for s, x in values.items() if s.is_Symbol}
    for like, value in values.items():
        shaped, value = (x.xreplace(scalars) if like.is_Matrix else x for x in (like, value))
        is_symmetric = scope.domain.set_of(like).symmetric
        values[like] = reading.fitted(value, f"value for {like}", shaped, is_symmetric, scope)
    return scope, values


def _with_expressions(claim: Claim, values: Values) -> Made:
    old, bindings = claim.result, claim.bindings
    if bindings:
        bindings = requiring(replace_symbols(bindings, values))
        values = general_values(bindings, values, [*old.written, *old.domain.symbols])
    scalars = {s: x for s, x in values.items() if not s.is_Matrix}
    values = scalars | {s: replace_symbols(x, scalars) for s, x in values.items() if s.is_Matrix}
    plain = _with_settled_aliases(old, scalars)
    change, conditions = _carried_over(plain, values, bindings.values if bindings else {})
    moved, is_limit = _moved(plain, values | change.values_for(old.written), change.domain)
    symbols = with_sizes(change.domain).symbols
    sizes = {s: x for s, x in scalars.items() if s.is_integer}
    params = tuple(p for p in replace_symbols(old.about.params, scalars) if p in symbols)
    about = replace(
        old.about,
        size=replace_symbols(old.about.size, with_sizes(scalars)),
        params=params,
        known=tuple(s for s in symbols if s not in params),
        labels=replace_symbols(labels_of(claim), sizes),
    )
    index = old.index and old.index.substituted(scalars)
    result = replace(moved, domain=change.domain, conditions=conditions, index=index, about=about)
    blocks = None if is_limit else claim.blocks
    if blocks:  # its coordinates stay what they were, in their new sizes
        coordinates = replace_symbols(blocks.form.coordinates, sizes)
        blocks = replace(blocks, form=Form(replace_symbols(blocks.form.expr, values), coordinates))
    work = Workspace([Claim(result, claim.reference, bindings, blocks, None, claim.short_in)])
    shown = ", ".join(f"{s} = {text_of(x)}" for s, x in with_sizes(values).items())
    term = work.terms[0].mapped(lambda cell: release(work.tidied(cell)))
    return work.made(term, f"with {shown}", reference=check.limit_of(old, values), about=about)


def _with_settled_aliases(result: Result, values: Values) -> Result:
    """Where conditions are on named parts, those that the values make numbers are put in."""
    aliases = [d for d in result.where if isinstance(d, Alias) and d.symbol.is_Symbol]
    if not sp.Tuple(*result.conditions).has(*(alias.symbol for alias in aliases)):
        return result
    numbers = Values()
    for alias in aliases:
        value = calculus.substitute(alias.expr, values | numbers)
        is_short = length(value) <= _MOST_NODES_OF_A_NUMBER
        if is_short and value.is_number and not calculus.is_undefined(value):
            numbers[alias.symbol] = value
    for condition in (c for c in result.conditions if c.xreplace(numbers) is sp.false):
        shown = ", ".join(f"{s} = {x}" for s, x in values.items())
        raise DeclarationError(f"With {shown}, the formula's condition {condition} never holds.")
    conditions = (condition.xreplace(numbers) for condition in result.conditions)
    return replace(
        result,
        expr=result.expr.xreplace(numbers),
        conditions=tuple(c for c in conditions if c is not sp.true),
        where=tuple(
            replace_symbols(d, numbers)
            for d in result.where
            if numbers.keys().isdisjoint(d.meanings)
        ),
    )


def _carried_over(
    old: Result, values: Values, arrays: Mapping[sp.Basic, sp.Basic]
) -> tuple[Change, tuple[sp.Basic, ...]]:
    """The change of the scalars, and the conditions after it. Values that fail one are refused."""
    scalars = {s: x for s, x in values.items() if not s.is_Matrix}
    gone = [symbol for symbol in values if not sp.Tuple(*values.values()).has(symbol)]
    domain = replace_symbols(
        old.domain.without(gone), {s: x for s, x in scalars.items() if s in gone}
    )
    stated = [c for c in old.conditions if not _is_removable(c, old, scalars)]
    plain = [c for c in stated if not c.has(sp.MatrixExpr, sp.Indexed)]
    held = narrow(old.domain, *plain)
    held = held.without([s for s in held.symbols if isinstance(s, sp.Indexed)])
    change = Change.between(held, (), scalars, (), domain, "formula")
    words, sets = Words(change.domain), Domain(matrices=old.domain.matrices)
    conditions = [
        *(c for c in plain if not c.has(*scalars)),
        *change.domain.constraints,
        *(_tidied(replace_symbols(c, values), words) for c in stated if c not in plain),
        *inherited_conditions(sets, {s: x for s, x in values.items() if s.is_Matrix}, words),
    ]
    # A limit on a large size is decided only once the size is a number again.
    if broken := [c for c in conditions if is_met(c, arrays) is False]:
        raise DeclarationError(f"The formula needs {text_of(with_sizes(broken[0]))}, which fails.")
    change = replace(change, domain=replace(change.domain, constraints=()))
    return change, tuple(c for c in dict.fromkeys(conditions) if not decide(c))


def _is_removable(condition: sp.Basic, result: Result, values: Values) -> bool:
    """Whether it only keeps a divisor from 0, and these values make that 0. A limit decides."""
    if not isinstance(condition, sp.Ne) or result.written.has(sp.Abs, sp.sign, sp.Piecewise):
        return False
    divisors = {power.base for power in result.written.atoms(sp.Pow) if power.exp.is_negative}
    gap = condition.lhs - condition.rhs
    return bool(divisors & {gap, -gap}) and calculus.substitute(gap, values) == 0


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
    is_short = result.can_unfold(result.expr, _MOST_NODES_OF_A_LIMIT)
    is_singular = any(is_special(part, values) for part in result.written) or any(
        is_short and calculus.substitute(d.expr, values) == 0 for d in aliases
    )
    if not is_singular:
        moved = replace(result, expr=calculus.substitute(result.expr, values), where=tuple(where))
        numbers = tuple(d for d in moved.where if isinstance(d, Alias) and not d.expr.has(Data))
        unknown = sp.Tuple(*(d.expr for d in numbers)).free_symbols - {d.symbol for d in numbers}
        if not unknown and moved.can_unfold(moved.expr, _MOST_NODES_OF_A_NUMBER):
            moved = replace(moved, expr=replace(moved, where=numbers).unfolded(moved.expr))
        return moved, False
    if any(d.symbol.is_Matrix for d in aliases) and not is_special(result.expr, values):
        with suppress(DeclarationError):  # conditions may rest on the names, so those stay
            return _by_named_parts(result, values, new, where), False
    if not is_short:
        raise TooLargeError
    whole = Term.of(result.unfolded(result.expr))
    try:
        limit = whole.mapped(lambda x: _limit(x, values, result.valid_domain, new))
    except DeclarationError:
        given = ", ".join(f"{s} = {x}" for s, x in with_sizes(values).items())
        raise DeclarationError(
            f"With {given} the formula has no value and no finite limit."
        ) from None
    tested = needed(where, *result.conditions)
    roots = tuple(d for d in where if not isinstance(d, Alias) or d in tested)
    return replace(result, expr=limit.expr, where=roots), True


def _limit(expr: sp.Expr, values: Values, old: Domain, new: Domain) -> sp.Expr:
    """A trace or a determinant in which one scalar moves is replaced by its Taylor polynomial."""
    with suppress(DeclarationError, TypeError):
        return at_values(expr, values, old, new, "formula")
    scalars = {s: x for s, x in values.items() if s.is_Symbol and not s.is_integer}
    parts = [x for x in expr.atoms(sp.Trace, sp.Determinant) if x.has(*scalars)]
    moving = [s for s in scalars if sp.Tuple(*parts).has(s) and is_special(expr, {s: scalars[s]})]
    if len(moving) != 1 or scalars[moving[0]].has(*values):
        raise DeclarationError("No limit was found.")
    at, words, rest = {s: scalars[s] for s in moving}, Words(old), sp.Dummy(real=True)
    gap, polynomials = moving[0] - at[moving[0]], {}
    for part in (x for x in parts if x.has(*at)):
        slope = differential(part, dict.fromkeys(at, sp.S.One))
        height, rise = (words.normal(calculus.substitute(x, at)) for x in (part, slope))
        polynomials[part] = height + rise * gap + rest * sp.Dummy(real=True) * gap**2
    (plain,), back = with_signed_masks([expr.xreplace(polynomials)], words)
    masks = (Variable(x, sp.S.Zero if x.is_positive else -sp.oo) for x in plain.atoms(sp.Dummy))
    found = at_values(plain, at, old, (old.without(moving)).extended(*masks), "formula")
    if found.has(rest) or calculus.is_undefined(sp.Tuple(*polynomials.values())):
        raise DeclarationError("The first order does not give the limit.")
    others = {s: x for s, x in values.items() if s not in at}
    return (
        _limit(replace_symbols(found, back), others, old, new) if others else found.xreplace(back)
    )


def _by_named_parts(result: Result, values: Values, new: Domain, where: Sequence[Any]) -> Result:
    """The result in which each named part takes its own limit. None of them may vanish."""
    found = list(where)
    for place, part in enumerate(result.where):
        if isinstance(part, Alias):
            limit = at_values(part.expr, values, result.valid_domain, new, "formula")
            if limit == 0:
                raise DeclarationError(f"{part.symbol} vanishes.")
            found[place] = replace(where[place], expr=limit)
    return replace(result, expr=calculus.substitute(result.expr, values), where=tuple(found))
