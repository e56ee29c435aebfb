"""R's expression syntax as a tree. Formulas, --stat and --check share it."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from cvboot import limits
from cvboot.errors import UsageError
from cvboot.phrases import quote

Kind = Literal["number", "text", "name", "call", "operator"]

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
LOGICAL = (*COMPARISONS, "&", "|", "!", "%in%")

_TOKEN = re.compile(
    r"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<name>(?:[A-Za-z_.]|[^\0-\x7f\s])(?:[\w.]|[^\0-\x7f\s])*)
    | (?P<quoted>`[^`]+`)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<sign>\*\*|[<>=!]=|&&|\|\||%%|%in%|[-+*/^:<>&|!~=,()\[\]])
    | (?P<end>\Z) | (?P<other>.))""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|", "and": "&", "or": "|"}
_CONSTANTS = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
# How tightly each operator binds, in R's order.
_BINARY = {"=": 1, "~": 2, "|": 3, "&": 4, **dict.fromkeys(COMPARISONS, 6), "+": 7, "-": 7}
_BINARY |= {"*": 8, "/": 8, "%%": 9, "%in%": 9, ":": 10, "^": 12, "[": 13}
_UNARY = {"!": 5, "-": 11, "+": 11}


@dataclass(frozen=True)
class Node:
    """A piece of an expression. Two nodes are equal if they mean the same, however written.

    A sum is one "+" node over all its parts, with "-" for negation, so long formulas stay shallow.
    A named argument is an "=" node.
    """

    kind: Kind
    head: str = ""
    args: tuple["Node", ...] = ()
    number: float = 0.0
    # For a column: how many steps earlier it is read.
    lag: int = 0
    text: str = field(default="", compare=False)
    depth: int = field(default=0, compare=False)

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.head in names

    def is_operator(self, *signs: str) -> bool:
        return self.kind == "operator" and self.head in signs

    @property
    def operands(self) -> tuple["Node", ...]:
        """The arguments, without the name of a named one."""
        return self.args[1:] if self.is_operator("=") else self.args

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    def map(self, change: Callable[["Node"], "Node"]) -> "Node":
        """This node with `change` applied to each operand."""
        kept = self.args[: len(self.args) - len(self.operands)]
        return replace(self, args=(*kept, *map(change, self.operands))) if self.args else self

    def columns(self) -> list["Node"]:
        return [node for node in self.walk() if node.kind == "name"]


class _Token(NamedTuple):
    kind: str
    value: str
    start: int
    end: int


def parse(text: str) -> Node:
    if len(text) > limits.EXPRESSION_LENGTH:
        message = f"An expression is longer than {limits.EXPRESSION_LENGTH:,} characters."
        raise UsageError("limit", message, "in a formula, . stands for all other columns.")
    parser = _Parser(unicodedata.normalize("NFC", text))
    node = parser.expression(0, 0)
    parser.expect("")
    return node


class _Parser:
    """Precedence climbing over the tokens of one text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = map(_token, _TOKEN.finditer(text.rstrip()))
        self.next = next(self.tokens)
        self.end = 0

    def advance(self) -> _Token:
        token, self.next = self.next, next(self.tokens, self.next)
        self.end = token.end
        return token

    def accept(self, sign: str) -> bool:
        return (
            self.next.kind in ("sign", "end") and self.next.value == sign and bool(self.advance())
        )

    def expect(self, sign: str) -> None:
        if not self.accept(sign):
            raise self.unexpected(self.next)

    def expression(self, tighter_than: int, depth: int) -> Node:
        _check_depth(depth)
        start = self.next.start
        left = self.operand(depth)
        while (sign := self.binary_sign()) and _BINARY[sign] > tighter_than:
            if sign in "+-":
                left = self.node("operator", "+", start, left, *self.summands(depth))
                continue
            self.advance()
            # Powers group to the right, and an index is a whole expression.
            right = self.expression({"^": 10, "[": 0}.get(sign, _BINARY[sign]), depth + 1)
            if sign == "[":
                self.expect("]")
            left = self.node("operator", sign, start, left, right)
            # 1 < x < 2 would compare a truth with 2, which always holds.
            if sign in COMPARISONS and self.binary_sign() in COMPARISONS:
                message = f"{quote(self.text)} chains comparisons."
                raise UsageError("syntax", message, "join them with &, as in 1 < x & x < 2.")
        return left

    def binary_sign(self) -> str | None:
        sign = _SYNONYMS.get(self.next.value, self.next.value)
        return sign if self.next.kind in ("sign", "name") and sign in _BINARY else None

    def summands(self, depth: int) -> Iterator[Node]:
        while self.binary_sign() in ("+", "-"):
            sign = self.advance()
            part = self.expression(_BINARY["+"], depth + 1)
            yield part if sign.value == "+" else self.node("operator", "-", sign.start, part)

    def operand(self, depth: int) -> Node:
        token = self.advance()
        if token.kind == "number" or (token.kind == "name" and token.value in _CONSTANTS):
            number = float(_CONSTANTS.get(token.value, token.value))
            return Node("number", number=number, text=token.value)
        if token.kind == "text":
            return self.node("text", token.value[1:-1], token.start)
        if token.kind == "quoted":
            return Node("name", token.value[1:-1], text=token.value[1:-1])
        if token.kind == "name":
            if self.accept("("):
                return self.node("call", token.value, token.start, *self.arguments(depth))
            return self.node("name", token.value, token.start)
        if token.value == "(":
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return inner
        if token.value in _UNARY:
            inner = self.expression(_UNARY[token.value], depth + 1)
            return self.node("operator", token.value, token.start, inner)
        raise self.unexpected(token)

    def arguments(self, depth: int) -> Iterator[Node]:
        if self.accept(")"):
            return
        yield self.expression(0, depth + 1)
        while self.accept(","):
            yield self.expression(0, depth + 1)
        self.expect(")")

    def node(self, kind: Kind, head: str, start: int, *args: Node) -> Node:
        depth = 1 + max((arg.depth for arg in args), default=0)
        _check_depth(depth)
        return Node(kind, head, args, text=self.text[start : self.end], depth=depth)

    def unexpected(self, token: _Token) -> UsageError:
        if token.kind == "end":
            problem, hint = "it ends too soon", "look for an open bracket or a missing term."
        else:
            problem = f"{quote(token.value)} at position {token.start + 1} is out of place"
            hint = "if it is part of a name, put the name between backticks: '`my col` ~ x'."
        return UsageError("syntax", f"Cannot read {quote(self.text)}: {problem}.", hint)


def _token(match: re.Match[str]) -> _Token:
    kind = match.lastgroup or "other"
    return _Token(kind, match[kind], match.start(kind), match.end())


def _check_depth(depth: int) -> None:
    if depth > limits.EXPRESSION_DEPTH:
        message = f"An expression is nested more than {limits.EXPRESSION_DEPTH} deep."
        raise UsageError("limit", message, "simplify it.")


def arguments(call: Node, *names: str, required: int = 1) -> dict[str, Node]:
    """Match a call's arguments to its parameters: by name first, then by position."""
    named = [(arg.args[0].head, arg.args[1]) for arg in call.args if arg.is_operator("=")]
    unnamed = [arg for arg in call.args if not arg.is_operator("=")]
    bound = dict(named)
    bound |= zip((name for name in names if name not in bound), unnamed, strict=False)
    if len(bound) < len(call.args) or not set(names[:required]) <= set(bound) <= set(names):
        message = f"The arguments of {quote(call.text)} do not fit."
        raise UsageError("syntax", message, f"write {call.head}({', '.join(names)}).")
    return bound


def whole_number(node: Node, what: str, least: int, most: int) -> int:
    if node.kind != "number" or not least <= node.number <= most or node.number % 1:
        message = f"The {what} is {quote(node.text)}."
        raise UsageError("syntax", message, f"give a whole number from {least} to {most:,}.")
    return int(node.number)


def name_argument(call: Node) -> str:
    """The name in a call such as coef("x"), with or without its quotes."""
    node = arguments(call, "name")["name"]
    return node.head if node.kind == "text" else node.text
