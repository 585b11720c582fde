"""A model as it is shown in a terminal and in a notebook."""

from __future__ import annotations

from collections.abc import Iterator

import sympy as sp

from symfisher.algebra.domain import Domain, MatrixVariable
from symfisher.algebra.sets import MatrixSet
from symfisher.declare import Scope
from symfisher.present import wording
from symfisher.present.latex.printer import latex_of
from symfisher.present.text import text_of
from symfisher.result import Declaration, Label


def as_text(kind: str, scope: Scope, declaration: Declaration) -> str:
    lines = [f"{kind} in {', '.join(map(str, scope.params))}"]
    lines += [f"{label} {', '.join(_parts(part))}" for label, part in declaration]
    written = sp.Tuple(*(part for _, part in declaration))
    ranged = getattr(scope.index, "conditions", ())
    for label, domain in (("over", scope.support), ("for", scope.domain)):
        stated = [text_of(c) for c in domain.conditions if c not in ranged]
        used = (m for m in domain.matrices if label == "over" or written.has(m.symbol))
        stated += map(_membership, used)
        if stated and (label == "for" or Label.RECORDED not in dict(declaration)):
            lines.append(f"{label} {', '.join(stated)}")
    if index := scope.index:
        named = (f"{s}{' (listed)' * (s.name in scope.listed)}" for s in scope.sequences)
        along = f", with the sequences {', '.join(named)}"
        ends = f"{index.symbol} in {index.lower}..{index.upper}"
        lines.append(f"independently for {ends}{along * bool(scope.sequences)}")
    if scope.indices:
        lines.append(f"throughout {wording.region(scope.indices)}")
    return "\n  ".join(lines)


def as_markdown(kind: str, scope: Scope, declaration: Declaration) -> str:
    def show(expr: sp.Basic) -> str:
        return f"${latex_of(expr)}$"

    lines = [f"{label}: {show(part)}" for label, part in declaration]
    if support := wording.observed(declaration, scope.support, show):
        lines.append(f"over {', '.join(support)}")
    if scope.indices:
        lines.append(f"throughout {', '.join(wording.limits(Domain(scope.indices), show, True))}")
    if limits := wording.limits(scope.domain, show):
        lines.append(f"for {', '.join(limits)}")
    return "\n- ".join([f"**{kind}** in {', '.join(map(show, scope.params))}\n", *lines])


def _parts(part: sp.Basic) -> Iterator[str]:
    for one in part if isinstance(part, sp.Tuple) else [part]:
        yield " = ".join(map(text_of, one.args)) if isinstance(one, sp.Eq) else text_of(one)


def _membership(matrix: MatrixVariable) -> str:
    rows, columns = matrix.symbol.shape
    sizes = rows if matrix.within.arities == (1,) or columns == 1 else f"{rows}, {columns}"
    total = f"{matrix.total}, " if matrix.within == MatrixSet.COUNTS else ""
    return f"{matrix.symbol} in {matrix.within}({total}{sizes})"
