"""What a result is, in words. `show` sets a piece of mathematics in the format at hand."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable, Variable
from symfisher.algebra.equalities import is_equality
from symfisher.algebra.matrix.conditions import at_one
from symfisher.algebra.matrix.definite import PositiveDefinite
from symfisher.algebra.matrix.entrywise.nodes import INDEX, Diagonal
from symfisher.present.layout import Between
from symfisher.result import About, Declaration, Label, Quantity, Result

Show = Callable[[sp.Basic], str]

_STACKINGS = {
    "vec": "vec, which stacks the columns of a matrix",
    "vech": "vech, which stacks the columns of the lower triangle",
}


def preposition(about: About) -> str:
    return "of" if about.quantity.is_moment and not about.subject else "for"


def heading(about: About, show: Show, plain: Callable[[str], str] = str) -> str:
    """Such as: Expected information from n independent observations."""
    words = [capitalised(plain(about.title))]
    if about.of is not None:
        link = [] if about.subject == Quantity.ESTIMATOR else [preposition(about)]
        words += [*link, _grouped(about.targets, show)]
    if about.size is not None and Label.QUANTILE in dict(about.declaration):
        many = f"from a large sample of {show(about.size)} items"
        words += ["per item of a large sample" if about.size == 1 else many]
    elif about.size is not None and about.is_rate:
        many = f"from a series of {show(about.size)} observations"
        words += ["per observation of a long series" if about.size == 1 else many]
    elif about.size is not None:
        many = f"{show(about.size)} independent {about.unit}s"
        words += ["from", f"one {about.unit}" if about.size == 1 else many]
    return " ".join(words)


def coordinates(about: About, show: Show) -> list[str]:
    """Sentences that say which symbols are parameters, and which are known."""
    sentences = []
    if len(about.params) == 1:
        sentences.append(f"The parameter is {show(about.params[0])}.")
    elif about.params:
        sentences.append(f"The parameters are {_grouped(about.params, show)}, in this order.")
    if about.stacking:
        sentences.append(f"Rows and columns follow {_STACKINGS[about.stacking]}.")
    if about.quantity == Quantity.CONNECTION and about.params[1:] and not about.is_part:
        sentences.append("As a matrix, it has a row for each pair (i, j), and a column for each k.")
    if about.known:
        subject, verb = ("value", "is") if len(about.known) == 1 else ("values", "are")
        sentences.append(f"The {subject} of {listed(map(show, about.known))} {verb} known.")
    return sentences


def validity(result: Result, show: Show, more: Sequence[sp.Basic] = ()) -> str:
    """The sentence that says where the result holds. `more` limit the directions."""
    domain = result.valid_domain
    stated = limits(domain, show)
    if result.index and sp.Tuple(*domain.conditions).has(result.index.symbol):
        stated.append(f"every {next(_of_variable(result.index, show))}")
    gap = "; " if any(isinstance(c, sp.Or) for c in domain.constraints) else ", "
    proviso = f" It is a quadratic form, for {listed(map(show, more))}." if more else ""
    return f"The formula holds for {listed(stated or ['all parameter values'], gap)}.{proviso}"


def limits(domain: Domain, show: Show, with_real: bool = False) -> list[str]:
    """A phrase for each symbol that has limits, or for each at all, and for each constraint."""
    phrases = [
        phrase
        for variable in domain.variables
        if with_real or variable.integer or variable.conditions
        for phrase in _of_variable(variable, show)
    ]
    phrases += [_of_matrix(matrix, show) for matrix in domain.matrices]
    return list(
        dict.fromkeys([*phrases, *(condition_in_words(c, show) for c in domain.constraints)])
    )


def condition_in_words(condition: sp.Basic, show: Show) -> str:
    """One that holds for each entry is stated for a general one."""
    one, limits = at_one(condition)
    if isinstance(one, PositiveDefinite) and isinstance(one.args[0], Diagonal):
        one, limits = sp.Gt(one.args[0].body, 0, evaluate=False), [INDEX]
    is_whole = isinstance(one, sp.Eq) and one.rhs == sp.floor(one.lhs, evaluate=False)
    text = f"integer {show(one.lhs)}" if is_whole else show(one)
    text = " = ".join(map(show, one.args)) if is_equality(one) else text
    return text if limits is None else f"{text} at every {show(limits[0])}"


def is_list_of_changes(part: sp.Basic) -> bool:
    """Such a part of a declaration goes on from the one before it."""
    return isinstance(part, sp.Tuple) and all(isinstance(x, sp.Eq) for x in part)


def observed(declaration: Declaration, support: Domain, show: Show) -> list[str]:
    """The limits of the observations, unless censoring records something else."""
    labels = {label for label, _ in declaration}
    is_whole = bool(labels & set(Label))
    return [] if Label.RECORDED in labels else limits(support, show, with_real=is_whole)


def region(indices: Sequence[Variable]) -> str:
    """The indices, as they may be typed."""
    return ", ".join(
        f"{v.symbol} in {v.lower}..{v.upper}"
        if v.integer
        else f"{v.lower} < {v.symbol} < {v.upper}"
        for v in indices
    )


def chained(conditions: Sequence[sp.Basic]) -> list[sp.Basic]:
    """With 0 < p < 1 in place of p > 0 and p < 1."""
    found: list[sp.Basic] = []
    for condition in conditions:
        follows = found and isinstance(found[-1], sp.Gt | sp.Ge)
        if follows and isinstance(condition, sp.Lt | sp.Le) and found[-1].lhs == condition.lhs:
            found[-1] = Between(found[-1], condition)
        else:
            found.append(condition)
    return found


def listed(phrases: Iterable[str], gap: str = ", ") -> str:
    *rest, last = phrases
    return f"{gap.join(rest)}{gap.strip(', ')} and {last}" if rest else last


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def _of_variable(variable: Variable, show: Show) -> Iterator[str]:
    conditions = variable.conditions
    plain = [c for c in conditions if not isinstance(c.rhs, sp.Piecewise)]
    kind = "integer " * variable.integer
    if not conditions:
        yield f"{kind or 'real '}{show(variable.symbol)}"
    yield from (kind + show(chain) for chain in chained(plain))
    for condition in (c for c in conditions if c not in plain):
        earlier = sp.false
        for end, test in condition.rhs.args:
            if not end.is_infinite:
                limit = condition.func(variable.symbol, end, evaluate=False)
                yield f"{kind}{show(limit)} if {show(~earlier if test == sp.true else test)}"
            earlier |= test


def _of_matrix(matrix: MatrixVariable, show: Show) -> str:
    name, (rows, columns), within = (
        show(matrix.symbol),
        matrix.symbol.shape,
        matrix.within.description,
    )
    if matrix.symmetric:
        return f"a {within} matrix {name} of order {show(rows)}"
    if within and matrix.closed:
        within = within.replace("positive", "non-negative")
    size = f"of length {show(rows)}" if columns == 1 else f"of size {show(rows)} by {show(columns)}"
    return f"a {'vector' if columns == 1 else 'matrix'} {name} {size} {within or ''}".rstrip()


def _grouped(items: tuple[sp.Basic, ...], show: Show) -> str:
    return show(items[0]) if len(items) == 1 else f"({', '.join(map(show, items))})"
