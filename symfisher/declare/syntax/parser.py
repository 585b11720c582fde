"""Tokens to a syntax tree, by recursive descent. No name has a meaning yet."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from symfisher.declare import names
from symfisher.declare.functions import ALIASES, FUNCTIONS, takes_one_argument
from symfisher.declare.limits import MAX_NESTING
from symfisher.declare.syntax.tokens import Token, UserInput, tokenize
from symfisher.errors import DeclarationError

_CLOSING = MappingProxyType({"(": ")", "[": "]", "{": "}"})
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_CONDITIONS = ("compare", "and", "or", "not")
_HINTS = MappingProxyType(
    {
        "=": " Leave out any left-hand side such as f(x) =, and compare with ==.",
        ",": " Write a list as [a, b], and a decimal as 0.5.",
    }
)


@dataclass(frozen=True)
class Node:
    """A piece of syntax. `value` is its name, its digits, its signs or a SymPy object."""

    kind: str
    start: int = 0
    args: tuple[Node, ...] = ()
    value: Any = None

    def walk(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.walk()


def parse(source: UserInput) -> Node:
    parser = Parser(source)
    tree = parser.expression()
    parser.finish()
    return tree


class Parser:
    """One method for each level of precedence, from the loosest to the tightest."""

    def __init__(self, source: UserInput, in_list: bool = False) -> None:
        self.source = source
        self.tokens = tokenize(source)
        self.index = 0
        self.depth = 0
        self.in_bars = False
        self.in_list = in_list  # where a space may stand for a missing comma

    @property
    def next(self) -> Token:
        return self.tokens[self.index]

    def take(self, *kinds: str) -> Token | None:
        if self.next.kind not in kinds:
            return None
        self.index += 1
        return self.tokens[self.index - 1]

    def expect(self, *kinds: str) -> Token:
        if token := self.take(*kinds):
            return token
        raise self.unexpected(" or ".join(kinds))

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.unexpected("an operator or the end")

    def unexpected(self, wanted: str) -> DeclarationError:
        token = self.next
        found = "the text ends" if token.kind == "end" else f"found {token.text}"
        hint = _HINTS.get(token.kind, "")
        return self.source.error(f"expected {wanted}, but {found}.{hint}", token.start)

    def expression(self) -> Node:
        return self._joined("or", lambda: self._joined("and", self._negation))

    def _joined(self, word: str, operand: Callable[[], Node]) -> Node:
        signs = ("or", "|") if word == "or" and not self.in_bars else (word,)
        parts = [operand()]
        while token := self.take(*signs):
            if token.kind == "|" and not _is_condition(parts[-1]):
                message = "an operator is missing before |, or a | is. Write a*|x| or a*Abs(x)."
                raise self.source.error(message, token.start)
            parts.append(operand())
        return _gathered(word, parts)

    def _negation(self) -> Node:
        if token := self.take("not"):
            with self._deeper(self.in_bars):
                return Node("not", token.start, (self._negation(),))
        return self.comparison()

    def comparison(self) -> Node:
        operands, signs = [self.sum()], []
        while token := self.take(*_COMPARISONS):
            signs.append(token.kind)
            operands.append(self.sum())
        return _gathered("compare", operands, tuple(signs))

    def sum(self) -> Node:
        terms = [self._product()]
        while token := self.take("+", "-"):
            term = self._product()
            terms.append(term if token.kind == "+" else Node("negative", token.start, (term,)))
        return _gathered("sum", terms)

    def _product(self) -> Node:
        factors = [self._signed()]
        while True:
            if self.take("*"):
                factors.append(self._signed())
            elif token := self.take("/"):
                factors.append(Node("reciprocal", token.start, (self._signed(),)))
                self._refuse_adjacent(token, factors[-1].args[0], factors[-2].start)
            elif self._is_adjacent(factors[-1]):
                factors.append(self._power())
            else:
                return _gathered("product", factors)

    def _is_adjacent(self, left: Node) -> bool:
        """Whether another factor follows with no sign, as in 2x and (a)(b)."""
        token, before = self.next, self.tokens[self.index - 1]
        touching = token.start == before.end
        if token.kind == "|":
            return touching and not self.in_bars and not _is_condition(left)
        if token.kind not in ("name", "number", "(", "[", "{", "√"):
            return False
        if token.kind != "number" and (touching or not self.in_list or self._is_bracketed()):
            return True
        raise self.source.error(
            f"an operator is missing between {before.text} and {token.text}. Write * for a "
            "product, a comma between items, and brackets round an argument, as in log(x).",
            token.start,
        )

    def _is_bracketed(self) -> bool:
        """Whether the next token opens the bracket of p (1 - p)."""
        return self.next.kind == "(" and self.tokens[self.index - 1].kind == "name"

    def _refuse_adjacent(self, sign: Token, operand: Node, start: int) -> None:
        """1/2x, e^2x and √2x each have two readings."""
        if not self._is_adjacent(operand):
            return
        text, middle = self.source.text or "", self.next.start
        with self._deeper(self.in_bars):
            self._power()
        head, first = text[start : sign.end], text[sign.end : middle].strip()
        second = text[middle : self.tokens[self.index - 1].end]
        spellings = f"{head}({first}*{second}) or ({head}{first})*{second}"
        if sign.kind == "^" and (function := text[start : sign.start]) in (*FUNCTIONS, *ALIASES):
            spellings = f"{function}{second}^{first} for the function; for a symbol, {spellings}"
        raise self.source.error(f"this is ambiguous. Write {spellings}.", middle)

    def _signed(self) -> Node:
        token = self.take("+", "-")
        if token is None:
            return self._power()
        with self._deeper(self.in_bars):
            operand = self._signed()
        return operand if token.kind == "+" else Node("negative", token.start, (operand,))

    def _power(self) -> Node:
        base = self._suffixed()
        token = self.take("^")
        if token is None:
            return base
        with self._deeper(self.in_bars):
            exponent = self._signed()
        is_set_off = (
            exponent.kind != "negative" and self.next.start > self.tokens[self.index - 1].end
        )
        if exponent.kind != "group" and not is_set_off:
            self._refuse_adjacent(token, exponent, base.start)
        return Node("power", base.start, (base, exponent))

    def _suffixed(self) -> Node:
        node = self._atom()
        for _ in range(MAX_NESTING - self.depth + 1):
            if token := self.take("superscript"):
                exponent = Node("number", token.start, value=token.text)
                node = Node("power", node.start, (node, exponent))
            elif self.take("!"):
                if self.next.kind == "!":
                    message = "!! is ambiguous. Write factorial2(x) or factorial(factorial(x))."
                    raise self.source.error(message, self.next.start)
                node = Node("call", node.start, (node,), "factorial")
            elif name := "transpose" if self.take("ᵀ") else self._after_dot(node):
                node = Node("call", node.start, (node,), name)
            elif node.kind != "number" and self.take("["):
                node = Node("entry", node.start, (node, *self.items("[")))
            else:
                return node
        raise self._too_deep()

    def _after_dot(self, node: Node) -> str | None:
        dot = self.take(".")
        if dot is None:
            return None
        if self.next.text in ("T", "H"):
            return "transpose" if self.expect("name").text == "T" else "adjoint"
        if node.kind == "name" and self.next.kind == "name":
            message = (
                f"a dot cannot join names. Leave out a prefix such as {node.value}., or write *."
            )
            raise self.source.error(message, node.start)
        raise self.source.error(
            "only .T and .H may follow a dot. Write * / ^ without one.", dot.start
        )

    def _atom(self) -> Node:
        token = self.take("number", "name", "(", "[", "{", "|", "√")
        if token is None:
            raise self.unexpected("a number, a name or a bracket")
        if token.kind == "name" and self._is_call(token.text) and (opening := self.take("(", "{")):
            return Node("call", token.start, self.items(opening.kind), token.text)
        if token.kind in ("number", "name"):
            return Node(token.kind, token.start, value=token.text)
        if token.kind == "|":
            with self._deeper(in_bars=True):
                inside = self.sum()
            self.expect("|")
            return Node("call", token.start, (inside,), "Abs")
        if token.kind == "√":
            return self._root(token)
        items = self.items(token.kind)
        if token.kind == "[":
            return Node("list", token.start, items)
        is_group = len(items) == 1 and self.tokens[self.index - 2].kind != ","
        return Node("group" if is_group else "tuple", token.start, items)

    def _is_call(self, name: str) -> bool:
        """A bracket without a comma is a factor, as in p(1 - p), unless a function takes it."""
        if self.next.kind not in ("(", "{") or takes_one_argument(names.in_latin(name)):
            return True
        if "in" in (token.kind for token in self.tokens[max(self.index - 3, 0) : self.index]):
            return True  # a set, such as R(k) or -PD(d)
        depth = 0
        for token in self.tokens[self.index :]:
            depth += (token.kind in _CLOSING) - (token.kind in _CLOSING.values())
            if depth == 0 or (depth == 1 and token.kind == ","):
                break
        return depth == 1

    def _root(self, sign: Token) -> Node:
        with self._deeper(self.in_bars):
            operand = self._atom()
        if operand.kind != "group":
            if self.next.kind in ("^", "superscript", "!", "["):
                message = "this is ambiguous. Write sqrt(x^2) or sqrt(x)^2, with brackets."
                raise self.source.error(message, self.next.start)
            self._refuse_adjacent(sign, operand, sign.start)
        return Node("call", sign.start, (operand,), "sqrt")

    def items(self, opening: str) -> tuple[Node, ...]:
        start, closing = self.tokens[self.index - 1].start, _CLOSING[opening]
        items, outer, self.in_list = [], self.in_list, opening == "["
        with self._deeper(in_bars=False):
            while self.next.kind not in (closing, "end"):
                items.append(self._item())
                if not self.take(","):
                    break
        if self.next.kind == "end":
            raise self.source.error(f"this {opening} is never closed. Add a {closing}.", start)
        self.in_list = outer
        self.expect(closing)
        return tuple(items)

    def _item(self) -> Node:
        token = self.next
        if token.kind == "name" and self.tokens[self.index + 1].kind == "=":
            self.index += 2
            return Node("keyword", token.start, (self.expression(),), token.text)
        return self.expression()

    @contextmanager
    def _deeper(self, in_bars: bool) -> Iterator[None]:
        if self.depth >= MAX_NESTING:
            raise self._too_deep()
        outer, self.in_bars = self.in_bars, in_bars
        self.depth += 1
        yield
        self.depth -= 1
        self.in_bars = outer

    def _too_deep(self) -> DeclarationError:
        message = f"the nesting is deeper than {MAX_NESTING} levels. Write it with fewer."
        return self.source.error(message, self.next.start)


def _gathered(kind: str, parts: list[Node], value: Any = None) -> Node:
    return parts[0] if len(parts) == 1 else Node(kind, parts[0].start, tuple(parts), value)


def _is_condition(node: Node) -> bool:
    if node.kind == "group":
        return _is_condition(node.args[0])
    return node.kind in _CONDITIONS or (node.kind == "call" and node.value in ("Eq", "Ne"))
