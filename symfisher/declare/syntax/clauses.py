"""The clauses of a domain, such as `0 < p < 1` and `x in 0..n`, as syntax."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import sympy as sp

from symfisher.algebra.sets import MatrixSet
from symfisher.declare import names
from symfisher.declare.complex_numbers import pair_of
from symfisher.declare.latex.domains import plain_domain
from symfisher.declare.objects import as_sympy, as_tree
from symfisher.declare.sources import free_names
from symfisher.declare.syntax.parser import Node, Parser
from symfisher.declare.syntax.tokens import UserInput

Role = Literal["given", "params", "over"]

_SETS = (
    "Write R, Z, C, an interval such as [0, 1), integers such as 0..oo or {-1, 1}, or one of R(k), "
    "R(n, k), C(k), C(n, k), Positive(K), Simplex(K), Counts(n, K), Sym(d), PD(d), -PD(d), "
    "PSD(d), HPD(d) and -HPD(d)."
)
_FORMS = "Write a name, an inequality such as 0 < p < 1, or a set such as x in 0..n."
_ASSUMPTIONS = (("positive", ">"), ("negative", "<"), ("nonnegative", ">="), ("nonpositive", "<="))


@dataclass(frozen=True)
class Clause:
    """A chain of comparisons, which may be one name alone, and what else it says of `member`.

    `member` is the name that the clause declares by its very form.
    """

    role: Role
    source: UserInput
    operands: tuple[Node, ...]
    signs: tuple[str, ...] = ()
    member: str | None = None
    integer: bool = False
    within: MatrixSet | None = None
    sizes: tuple[Node, ...] = ()
    values: tuple[Node, ...] = ()  # all that `member` may be
    is_complex: bool = False

    @property
    def start(self) -> int:
        return min(operand.start for operand in self.operands)

    @property
    def names(self) -> list[str]:
        parts = (*self.operands, *self.sizes, *self.values)
        return list(dict.fromkeys(name for part in parts for name in free_names(part)))


def read_clauses(value: Any, role: Role, what: str | None = None) -> list[Clause]:
    """`what` names the argument in errors, where that is not the role."""
    if value is None:
        return []
    if isinstance(value, list | tuple):
        return [clause for item in value for clause in read_clauses(item, role)]
    if isinstance(value, str):
        return _of_text(UserInput(what or role, plain_domain(value)), role)
    if isinstance(value, bool | sp.logic.boolalg.BooleanAtom):
        raise UserInput(role).error(
            f"SymPy has already reduced an inequality to {value}, by its symbol's assumptions. "
            "Pass the symbol itself, or the inequality as text."
        )
    with UserInput(role).reporting():
        return _of_object(as_sympy(value), UserInput(role), role)


def in_real_parts(clauses: Sequence[Clause], known: Collection[str]) -> list[Clause]:
    """Put two real symbols for each complex one, and their pair where a limit mentions it."""
    stems = [clause.member for clause in clauses if clause.is_complex and clause.member]

    def part(node: Node, name: str) -> Node:
        if node.kind == "entry":  # of a sequence
            return replace(node, args=(part(node.args[0], name), *node.args[1:]))
        return replace(node, value=name)

    def paired(node: Node) -> Node:
        base = node.args[0] if node.kind == "entry" else node
        if stem := names.find(bare_name(base) or "", stems):
            return Node("pair", node.start, tuple(part(node, name) for name in pair_of(stem)))
        return replace(node, args=tuple(map(paired, node.args)))

    found = []
    for clause in clauses:
        stem = names.find(clause.member or "", stems)
        if stem and (not clause.is_complex or names.find(stem, known)):
            message = f"{stem} is declared as complex, and otherwise too. Declare it once."
            raise clause.source.error(message, clause.start)
        for name in pair_of(stem) if stem else ():
            operands = (part(clause.operands[0], name),)
            found.append(replace(clause, operands=operands, member=name, is_complex=False))
        if not stem:
            found.append(replace(clause, operands=tuple(map(paired, clause.operands))))
    return found


def bare_name(node: Node) -> str | None:
    if node.kind == "object" and isinstance(node.value, sp.Symbol):
        return node.value.name
    return node.value if node.kind == "name" else None


def clause_of(symbol: sp.Symbol, role: Role) -> Clause:
    """Return the clause that a SymPy symbol's assumptions stand for."""
    node = Node("object", value=symbol)
    clause = Clause(role, UserInput(role), (node,), (), symbol.name, bool(symbol.is_integer))
    for assumption, sign in _ASSUMPTIONS:
        if getattr(symbol, "is_" + assumption):
            return replace(clause, operands=(node, Node("number", value="0")), signs=(sign,))
    return clause


def _of_object(value: sp.Basic, source: UserInput, role: Role) -> list[Clause]:
    def nodes(values: tuple[sp.Basic, ...]) -> tuple[Node, ...]:
        return tuple(map(as_tree, values))

    if isinstance(value, sp.Symbol):
        return [clause_of(value, role)]
    if isinstance(value, sp.Indexed | sp.IndexedBase):
        clause = clause_of(getattr(value, "base", value).label, role)
        return [replace(clause, operands=(*nodes((value,)), *clause.operands[1:]))]
    if isinstance(value, sp.MatrixSymbol):
        sizes = nodes(value.shape)
        return [
            Clause(
                role, source, nodes((value,)), member=value.name, within=MatrixSet.REAL, sizes=sizes
            )
        ]
    if isinstance(value, sp.And | sp.Tuple | sp.MatrixBase):
        parts = value if isinstance(value, sp.MatrixBase) else value.args
        return [clause for part in parts for clause in _of_object(part, source, role)]
    if isinstance(value, sp.Rel):
        return [_chain(Clause(role, source, nodes(value.args), (value.rel_op,)))]
    if isinstance(value, sp.Contains) and value.args[0].is_Symbol:
        symbol, within = value.args
        if isinstance(within, sp.Interval):
            signs = tuple("<" if end else "<=" for end in (within.left_open, within.right_open))
            return [
                Clause(
                    role,
                    source,
                    nodes((within.start, symbol, within.end)),
                    signs,
                    member=symbol.name,
                )
            ]
        if within in (sp.S.Naturals0, sp.S.Naturals, sp.S.Integers) or (
            isinstance(within, sp.Range) and within.step == 1
        ):
            ends = nodes((within.inf, symbol, within.sup))
            return [Clause(role, source, ends, ("<=", "<="), member=symbol.name, integer=True)]
    raise source.error(f"{value} declares nothing. {_FORMS}")


def _of_text(source: UserInput, role: Role) -> list[Clause]:
    parser, clauses = Parser(source, in_list=True), []
    while parser.next.kind != "end":
        clauses.append(_clause(parser, role))
        if parser.next.kind != "end" and not parser.take(",", "and"):
            raise source.error(f"{parser.next.text} is out of place. {_FORMS}", parser.next.start)
    return clauses


def _clause(parser: Parser, role: Role) -> Clause:
    node = parser.comparison()
    while node.kind == "group":
        node = node.args[0]
    if node.kind == "compare":
        return _chain(Clause(role, parser.source, node.args, node.value))
    is_sequence = node.kind == "entry" and [arg.kind for arg in node.args] == ["name", "name"]
    if node.kind != "name" and not is_sequence:
        raise parser.source.error(f"this declares nothing. {_FORMS}", node.start)
    clause = Clause(role, parser.source, (node,), member=node.value or node.args[0].value)
    return _membership(parser, clause) if parser.take("in") else clause


def _chain(clause: Clause) -> Clause:
    directions = {sign[0] for sign in clause.signs}
    if "=" in directions:
        message = "an equation is no domain. Put the value into the expression instead."
        raise clause.source.error(message, clause.start)
    if len(directions) > 1:
        message = "the signs of a chain must point one way, as in 0 < p < 1."
        raise clause.source.error(message, clause.start)
    return clause


def _membership(parser: Parser, clause: Clause) -> Clause:
    (name,), start = clause.operands, parser.index
    if parser.take("{"):
        return replace(clause, values=parser.items("{"), integer=True)
    if opening := parser.take("(", "["):
        lower = parser.sum()
        if parser.take(","):
            upper, closing = parser.sum(), parser.expect(")", "]")
            signs = tuple("<=" if end.kind in "[]" else "<" for end in (opening, closing))
            return replace(clause, operands=(lower, name, upper), signs=signs)
        parser.index = start
    node = parser.sum() if parser.next.kind != "name" else _named_set_or_sum(parser)
    if parser.take(".."):
        operands = (node, name, parser.sum())
        return replace(clause, operands=operands, signs=("<=", "<="), integer=True)
    if node.kind == "name" and node.value in ("R", "Z"):
        return replace(clause, integer=node.value == "Z")
    if node.value == "C" and (node.kind == "name" or len(node.args) in (1, 2)):
        within = MatrixSet.REAL if node.args else None
        return replace(clause, within=within, sizes=node.args, is_complex=True)
    call, sign = (node.args[0], "-") if node.kind == "negative" else (node, "")
    for within in MatrixSet:
        if call.kind == "call" and sign + call.value == within and len(call.args) in within.arities:
            return replace(clause, within=within, sizes=call.args)
    raise parser.source.error(f"this is no known set. {_SETS}", node.start)


def _named_set_or_sum(parser: Parser) -> Node:
    """R+ would otherwise be reported as a sum that breaks off."""
    following = [token.kind for token in parser.tokens[parser.index + 1 : parser.index + 3]]
    if following in (["+", "end"], ["+", ","]):
        raise parser.source.error("write x > 0 or x >= 0 for a half line.", parser.next.start)
    return parser.sum()
