"""The record of a derivation, tidied and put in the order in which it is read."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, groupby

import sympy as sp

from symfisher.algebra.domain import Domain
from symfisher.algebra.names import unused_name
from symfisher.algebra.scalar.normal import logarithm
from symfisher.algebra.scalar.tidy import length, tidy
from symfisher.derive.likelihood import LOG_DENSITY
from symfisher.present.latex.display import declared_symbols
from symfisher.present.layout import definitions, estimators, named_symbols
from symfisher.result import Expectation, Quantity, Result, Step

_LONGEST_GATHERED, _LONGEST_BETWEEN = 60, 160


def sides(s: Step) -> tuple[sp.Basic, ...]:
    if not isinstance(s.equation, sp.Eq):
        return (s.equation,)
    return (s.equation.lhs, *([] if s.via is None else [s.via]), s.equation.rhs)


def parts_of(s: Step) -> tuple[sp.Basic, ...]:
    return (*sides(s), *s.case, *s.axes)


def arranged(result: Result) -> list[Step]:
    """Each step once, tidied, with the moments after the substitutions that call for them."""
    declared = sp.Tuple(*(part for _, part in result.about.declaration))
    observed = result.about.support.symbols
    tidied = (
        replace(_tidied(s, observed), then=_distinct(_tidied(t, ()) for t in dict.fromkeys(then)))
        for _, run in groupby(result.steps, key=_is_work)
        for s, then in _gathered(run, declared).items()
    )
    runs = groupby(_across_cases(list(_distinct(tidied))), key=_is_work)
    flat = []
    for s in (s for _, run in runs for s in sorted(run, key=_rank)):
        cases = list(dict.fromkeys((t.rule, t.case) for t in s.then))
        then = sorted(s.then, key=lambda t: cases.index((t.rule, t.case)))
        flat += [replace(s, then=()), *(replace(t, case=s.case + t.case) for t in then)]
    if result.about.quantity == Quantity.MLE:
        flat = [s.with_left(estimators(result)) for s in flat]
    return _renamed(flat, result)


def _gathered(run: Iterable[Step], declared: sp.Basic) -> dict[Step, list[Step]]:
    """Each step with all that rests on it, from the several means that used it."""
    found: dict[Step, list[Step]] = {}
    for s in run:
        found.setdefault(replace(_as_declared(s, declared), then=()), []).extend(s.then)
    return found


def _distinct(steps: Iterable[Step]) -> tuple[Step, ...]:
    """Without those that say nothing, or only what an earlier one said by another rule."""
    found: dict[Step, Step] = {}
    for s in steps:
        if len(set(sides(s))) > 1 or not sides(s)[1:]:
            found.setdefault(replace(s, rule=""), s)
    return tuple(found.values())


def _tidied(s: Step, observed: Sequence[sp.Basic]) -> Step:
    domain = s.untidy_over
    if domain is None:
        return s
    left, right = s.equation.args
    show = partial(_in_own_terms, domain=domain, observed=observed)
    if left == LOG_DENSITY:
        right = _by_coefficients(right, domain, observed)
    elif left.has(LOG_DENSITY):
        right = show(right)
    elif _is_moment(s) and left.function.as_coeff_Mul()[0] < 0:
        left, right = left.func(-left.function, *left.limits), tidy(-right, domain)
    else:
        right = tidy(right, domain)
    if isinstance(left, Expectation) and not left.has(LOG_DENSITY):
        left = Expectation(show(left.args[0]))
    via = s.via
    if isinstance(via, Expectation):
        inside = show(via.args[0]) if length(via) <= _LONGEST_BETWEEN else right
        via = Expectation(inside) if inside.has(*observed) else None
    case = tuple(
        sp.Eq(c.lhs, min(c.rhs, tidy(c.rhs, domain), key=length), evaluate=False)
        if isinstance(c, sp.Eq)
        else c
        for c in s.case
    )
    equation = sp.Eq(left, right, evaluate=False)
    return replace(s, equation=equation, untidy_over=None, via=via, case=case)


def _by_coefficients(total: sp.Expr, domain: Domain, observed: Sequence[sp.Basic]) -> sp.Expr:
    """With the numbers gathered, and each term's coefficient tidied."""
    sums = (log for log in total.atoms(sp.log) if log.args[0].is_Add and log.has(*observed))
    split = total.xreplace(
        {log: logarithm(log.args[0], domain) for log in sums if length(log) < _LONGEST_BETWEEN}
    )
    total = split if 4 * length(split) < 3 * length(total) else total  # as a cdf's slope may be
    numbers, rest = total.as_independent(*total.free_symbols, as_Add=True)
    terms = (term.as_independent(*observed, as_Add=False) for term in sp.Add.make_args(rest))
    tidied = (c if part == 1 else _product(tidy(c, domain), part) for c, part in terms)
    return sp.Add(tidy(numbers, domain), *tidied)


def _product(coefficient: sp.Expr, part: sp.Expr) -> sp.Expr:
    is_negative = all(term.as_coeff_Mul()[0] < 0 for term in sp.Add.make_args(coefficient))
    return sp.Mul(-1, -coefficient, part) if is_negative else coefficient * part


def _as_declared(s: Step, declared: sp.Basic) -> Step:
    """A new variable that is a power in the model's declaration is written as it is there."""
    if not s.then or (domain := s.untidy_over) is None:
        return s
    left, right = s.equation.args
    wanted = tidy(right, domain)
    for power in sp.ordered(p for p in declared.atoms(sp.Pow, sp.exp) if not p.exp.is_Integer):
        if power.free_symbols == wanted.free_symbols and tidy(power, domain) == wanted:
            return replace(s, equation=sp.Eq(left, power, evaluate=False), untidy_over=None)
    return s


def _in_own_terms(expr: sp.Basic, domain: Domain, observed: Sequence[sp.Basic]) -> sp.Basic:
    """Tidied, but with sums such as x - mu left as the user wrote them, unless that is longer."""
    if not expr.has(*observed) or expr.is_Matrix or expr.has(sp.Piecewise, sp.Integral, sp.Sum):
        return tidy(expr, domain)
    calls = [
        node
        for node in sp.preorder_traversal(expr)
        if node.has(*observed) and (node.is_Function or (node.is_Pow and not node.exp.is_Integer))
    ]
    bases = [node.base for node in expr.atoms(sp.Pow) if node.base.is_Add and node.has(*observed)]
    shifts = [node for node in expr.atoms(sp.Add) if _is_shift(node, observed)]
    masks = {
        node: sp.Symbol(f"<{n}>") for n, node in enumerate(sp.ordered({*calls, *bases, *shifts}))
    }
    masked, back = expr.xreplace(masks), {mask: node for node, mask in masks.items()}
    by_terms = sp.Add(
        *(t if length(t) > _LONGEST_GATHERED else tidy(t, domain) for t in sp.Add.make_args(masked))
    )
    if length(by_terms) > _LONGEST_GATHERED:
        return by_terms.xreplace(back)
    kept = min(by_terms.xreplace(back), tidy(masked, domain).xreplace(back), key=length)
    if any(
        p.exp.is_Rational and not p.exp.is_Integer and p.has(*observed) for p in expr.atoms(sp.Pow)
    ):
        return kept  # roots make the search for a shorter form slow
    whole = tidy(expr, domain)
    return kept if whole.has(*observed) and length(kept) <= 1.8 * length(whole) + 4 else whole


def _is_shift(total: sp.Expr, observed: Sequence[sp.Basic]) -> bool:
    terms = [term.as_coeff_Mul() for term in total.args]
    return total.has(*observed) and all(abs(c) == 1 and term.is_Atom for c, term in terms)


def _rank(s: Step) -> int:
    return length(sides(s)[0]) if _is_moment(s) else 0


def _is_moment(s: Step) -> bool:
    return isinstance(sides(s)[0], sp.Integral | sp.Sum)


def _is_work(s: Step) -> bool:
    left = sides(s)[0]
    return bool(s.then) or _is_moment(s) or (left.is_Mul and left.has(sp.Derivative))


def _across_cases(steps: list[Step]) -> list[Step]:
    """A step that is the same on both sides of a distinction is given once, without it."""
    for first, second in combinations((s for s in steps if s.case), 2):
        differing = set(first.case) ^ set(second.case)
        is_one_distinction = len(differing) == 2 and len({c.args for c in differing}) == 1
        if is_one_distinction and replace(first, case=()) == replace(second, case=()):
            both = replace(first, case=tuple(c for c in first.case if c not in differing))
            return _across_cases([both if s == first else s for s in steps if s != second])
    return steps


def _renamed(steps: list[Step], result: Result) -> list[Step]:
    """Axes and variables of integration give way to the user's names."""
    own = {*declared_symbols(result), *named_symbols(s for s, _ in definitions(result))}
    found = named_symbols(part for s in steps for part in parts_of(s))
    free = sp.Tuple(*(part for s in steps for part in parts_of(s))).free_symbols
    users = [
        s for s in found if s in own or (s in free and s.is_Symbol and s.is_real and not s.is_Dummy)
    ]
    taken = [*named_symbols(own), *users]
    names: dict[sp.Basic, sp.Basic] = {}
    for symbol in (s for s in found if s not in users):
        name = unused_name(symbol.name, taken)
        if symbol.is_Dummy or (name != symbol.name and symbol.is_Symbol):
            names[symbol] = sp.Symbol(name, **symbol.assumptions0)
        elif name != symbol.name and symbol.name not in {s.name for s in own if s.is_Matrix}:
            names[symbol] = sp.MatrixSymbol(name, *symbol.shape)
    return [s.substituted(names) for s in steps] if names else steps
