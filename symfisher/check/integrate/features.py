"""Where an integrand may have a kink, a zero, a pole or a second peak, read from its tape."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from symfisher.check.numbers.tape import Input, Node, Tape

# The function whose zeros are the poles of each of these.
_DIVISORS = {"tan": "cos", "gamma": "rgamma", "digamma": "rgamma"}
_VANISHING = ("sin", "cos", "tan", "sinh", "tanh", "rgamma")


def _factors(tape: Tape, node: Node) -> Iterator[Node]:
    """The parts of a node whose zeros are its zeros or poles."""
    operation, args = tape.steps[node]
    if operation in ("mul", "square", "reciprocal", "abs", "pow"):
        for arg in args if operation == "mul" else args[:1]:
            yield from _factors(tape, arg)
    else:
        yield node


def switches(tape: Tape, outputs: Sequence[Node]) -> list[Node]:
    """Nodes that change sign where the outputs may have a kink or a jump."""
    found: list[Node] = []
    for node in tape.needed(outputs):
        match tape.steps[node]:
            case "abs" | "sign" | "positive" | "nonnegative" | "zero" | "nonzero", (a,):
                found += _factors(tape, a)
            case "pow", (a, b) if tape.integer(b) is None:
                found += (part for square in _squares(tape, a) for part in _factors(tape, square))
    return list(dict.fromkeys(found))


def turns(tape: Tape, outputs: Sequence[Node]) -> list[Node]:
    """Nodes that change sign where the outputs may have a peak or a pole."""
    steps = [tape.steps[node] for node in tape.needed(outputs)]
    return [
        factor
        for operation, args in steps
        if operation in ("square", "reciprocal", "pow", "abs", "log", "exp", "cosh")
        for factor in _factors(tape, args[0])
        if tape.steps[factor][0] in ("add", "log")
        or (isinstance(tape.steps[factor][0], Input) and operation != "exp")
        or (tape.steps[factor][0] in _VANISHING and operation == "reciprocal")
    ] + [tape.apply(_DIVISORS[op], *args) for op, args in steps if op in _DIVISORS]


def dips(tape: Tape, outputs: Sequence[Node]) -> list[Node]:
    """Sums such as 1 + cos(x) in a root, a logarithm or a divisor, which may just touch 0."""
    steps = (tape.steps[node] for node in tape.needed(outputs))
    bases = (
        a[0]
        for op, a in steps
        if op in ("log", "reciprocal") or (op == "pow" and (tape.integer(a[1]) or 0) <= 0)
    )
    return [
        factor
        for factor in dict.fromkeys(factor for base in bases for factor in _factors(tape, base))
        if tape.steps[factor][0] == "add"
        and any(tape.steps[part][0] in ("sin", "cos", "cosh") for part in tape.needed([factor]))
    ]


def _squares(tape: Tape, node: Node) -> Iterator[Node]:
    operation, args = tape.steps[node]
    if operation == "mul":
        for arg in args:
            yield from _squares(tape, arg)
    elif operation == "square" or (operation == "pow" and tape.integer(args[1]) is not None):
        yield node


def is_mixture(tape: Tape, node: Node) -> bool:
    """Whether a factor is a sum of varying terms, each of which may bring its own peak."""
    operation, args = tape.steps[node]
    if operation == "add" and all(map(tape.is_observed, args)):
        varying = filter(tape.is_observed, tape.needed(args))
        return any(tape.steps[part][0] in ("exp", "pow", "reciprocal") for part in varying)
    return operation in ("mul", "add", "select") and any(is_mixture(tape, arg) for arg in args)


def terms(tape: Tape, outputs: Sequence[Node]) -> list[tuple[Node, Node]]:
    """Each term among the outputs' parts that may bring its own peak, with the sum it stands in."""
    sums = (node for node in tape.needed(outputs) if tape.steps[node][0] == "add")
    return [(term, node) for node in sums for term in tape.steps[node][1] if _may_peak(tape, term)]


def _may_peak(tape: Tape, node: Node) -> bool:
    operations = (tape.steps[part][0] for part in tape.needed([node]) if tape.is_observed(part))
    return any(
        op not in ("add", "mul", "square", "log") for op in operations if isinstance(op, str)
    )
