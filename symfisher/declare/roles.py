"""Which names a group of clauses declares, in which role, and in what order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType

from symfisher.algebra.sets import MatrixSet
from symfisher.declare import names
from symfisher.declare.sources import free_names
from symfisher.declare.syntax.clauses import Clause, Role, bare_name
from symfisher.declare.syntax.parser import Node
from symfisher.errors import NotRegularError

ROLE_NAMES = MappingProxyType[Role, str](
    {"given": "a given symbol", "params": "a parameter", "over": "an observation"}
)


@dataclass
class Name:
    """A newly declared name. `place` is the index of the first clause that declares it."""

    role: Role
    place: int
    integer: bool = False
    positive: bool = False
    matrix: Clause | None = None
    needs: list[str] = field(default_factory=list)


def integer_parameter(name: str) -> NotRegularError:
    return NotRegularError(
        f"The parameter {name} takes integer values, so there is no derivative in it and no "
        f"Cramér-Rao bound. Move {name} to given=, or declare it as real. For a density of scalars "
        "with no other parameter, chapman_robbins() gives a bound."
    )


def declared_names(
    clauses: Sequence[Clause], sizes: Sequence[tuple[str, bool]], known: Mapping[str, Role]
) -> dict[str, Name]:
    """Return the new names, each after those that its limits mention, and observations last."""
    census = _Census(clauses, known)
    undecided = [place for place in range(len(clauses)) if not census.declare_evident(place)]
    census.declare_sizes(sizes)
    while undecided:
        undecided.remove(census.declare_remaining(undecided))
    for clause in clauses:
        census.check(clause)
    return census.ordered()


class _Census:
    def __init__(self, clauses: Sequence[Clause], known: Mapping[str, Role]) -> None:
        self.clauses = clauses
        self.roles = dict(known)
        self.new: dict[str, Name] = {}

    def declare_evident(self, place: int) -> bool:
        """Declare the names that a clause declares whatever the other clauses say."""
        clause = self.clauses[place]
        subjects = _evident_subjects(clause)
        if _is_one_series(clause):  # some of them may have another role
            subjects = [
                name for name in subjects if self.roles.get(name, clause.role) == clause.role
            ]
            subjects = [name for name in subjects if name in self.new or name not in self.roles]
        for subject in subjects:
            name = self._declare(subject, place)
            name.integer |= clause.integer
            if clause.within and name.matrix:
                message = f"{subject} is placed in two sets. Keep one of them."
                raise clause.source.error(message, clause.start)
            name.matrix = clause if clause.within else name.matrix
        return bool(subjects)

    def declare_sizes(self, sizes: Sequence[tuple[str, bool]]) -> None:
        for clause in self.clauses:
            for end in clause.operands if clause.integer else ():
                for name in free_names(end):
                    self._use_as_count(name, whole=name in _added_names(end), positive=False)
            for size in clause.sizes:
                for name in free_names(size):
                    self._use_as_count(name, whole=True, positive=True)
        for name, of_matrix in sizes:
            self._use_as_count(name, whole=of_matrix, positive=of_matrix)

    def declare_remaining(self, undecided: Sequence[int]) -> int:
        """Settle the first clause that has at most one undeclared name, which it then declares."""
        for place in undecided:
            missing = self._undeclared(self.clauses[place])
            if len(missing) <= 1:
                for name in missing:
                    self._declare(name, place)
                return place
        clause = self.clauses[undecided[0]]
        missing = self._undeclared(clause)
        hints = "".join(names.suggestion(name, self.roles) for name in missing[1:])
        raise clause.source.error(
            f"{' and '.join(missing)} are not declared, and an inequality declares only one name."
            f"{hints} Declare the others on their own, as in a, b > a, or in given=.",
            clause.start,
        )

    def check(self, clause: Clause) -> None:
        mentioned = [found for name in clause.names if (found := names.find(name, self.roles))]
        roles = {self.roles[name]: name for name in mentioned}
        if clause.role != "over" and "over" in roles:
            raise clause.source.error(
                f"the observation {roles['over']} cannot limit {ROLE_NAMES[clause.role]}. "
                "Move this inequality to over=.",
                clause.start,
            )
        if not any(self.roles[name] == clause.role and name in self.new for name in mentioned):
            raise clause.source.error(
                f"this does not limit {ROLE_NAMES[clause.role]} that is being declared. "
                "Move it to where its symbols are declared.",
                clause.start,
            )
        for subject in self._subjects(clause):
            self.new[subject].needs += mentioned

    def ordered(self) -> dict[str, Name]:
        has_matrices = any(record.matrix for record in self.new.values())
        for name, record in self.new.items():
            if record.role == "params" and (
                _is_counts(record) or (record.integer and has_matrices)
            ):
                raise integer_parameter(name)
        order: dict[str, Name] = {}
        seen = set()

        def visit(name: str) -> None:
            if name in self.new and name not in seen:
                seen.add(name)
                for needed in self.new[name].needs:
                    visit(needed)
                order[name] = self.new[name]

        for role in ROLE_NAMES:
            for name in sorted(self.new, key=lambda name: self.new[name].place):
                if self.new[name].role == role:
                    visit(name)
        return order

    def _declare(self, name: str, place: int) -> Name:
        clause = self.clauses[place]
        if name in self.roles and (name not in self.new or self.roles[name] != clause.role):
            raise clause.source.error(
                f"{name} is already declared as {ROLE_NAMES[self.roles[name]]}. "
                "Declare it once, or choose another name.",
                clause.start,
            )
        self.roles[name] = clause.role
        return self.new.setdefault(name, Name(clause.role, place))

    def _use_as_count(self, name: str, whole: bool, positive: bool) -> None:
        found = names.find(name, self.roles)
        if found is None and name not in names.CONSTANTS:
            self.roles[name] = "given"
            self.new[name] = Name("given", len(self.clauses), integer=True, positive=True)
        elif found in self.new and whole and self.new[found].role != "over":
            self.new[found].integer = True
            self.new[found].positive |= positive

    def _undeclared(self, clause: Clause) -> list[str]:
        return [
            name
            for name in clause.names
            if name not in names.CONSTANTS and names.find(name, self.roles) is None
        ]

    def _subjects(self, clause: Clause) -> list[str]:
        """The names whose limits a clause is written to give."""
        if len(clause.operands) > 3 or _is_one_series(clause):
            return []
        inner = clause.operands[1:-1] or clause.operands
        bare = [names.find(bare_name(operand) or "", self.roles) for operand in inner]
        own = [name for name in bare if name in self.new and self.roles[name] == clause.role]
        return own[:1]


def _evident_subjects(clause: Clause) -> list[str]:
    if clause.member:
        return [clause.member]
    if _is_one_series(clause):
        return [name for name in clause.names if name not in names.CONSTANTS]
    if inner := [name for node in clause.operands[1:-1] if (name := bare_name(node))]:
        return inner
    if bare_name(clause.operands[0]) in ("E", "e"):
        return clause.names[:1]
    variable = [name for name in clause.names if name not in names.CONSTANTS]
    candidates = variable or [name for name in clause.names if name in ("E", "e", "pi", "π")]
    return candidates if len(candidates) == 1 else []


def _is_one_series(clause: Clause) -> bool:
    """Whether it orders names such as c1 < c2 < c3, of which none can be a slip."""
    found = [bare_name(node) or "" for node in clause.operands if _has_symbols(node)]
    stems = {name.rstrip("0123456789") for name in found}
    return len(stems) == 1 < len(found) and stems.isdisjoint(found) and clause.role != "over"


def _has_symbols(node: Node) -> bool:
    return any(name not in names.CONSTANTS for name in free_names(node))


def _added_names(node: Node) -> list[str]:
    """The names that must be integers for this end of a range to be one, as in N - k + 1."""
    if node.kind in ("sum", "negative", "group"):
        return [name for arg in node.args for name in _added_names(arg)]
    return [name] if (name := bare_name(node)) else []


def _is_counts(record: Name) -> bool:
    return record.matrix is not None and record.matrix.within is MatrixSet.COUNTS
