"""A formula as a response and a list of terms. formulaic does the algebra, on placeholders."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from cvboot import diagnostics, limits
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import UsageError
from cvboot.formula.evaluate import require_listed
from cvboot.formula.syntax import Node, arguments, parse, whole_number
from cvboot.formula.variables import BASES, FORMULA_FUNCTIONS, bound
from cvboot.phrases import as_argument, as_name, listing, quote


@dataclass(frozen=True)
class Factor:
    """A variable of a term. A numeric one may stand for several of its powers."""

    node: Node
    powers: tuple[int, ...] = (1,)
    # Its powers are the steps of --degree.
    is_graded: bool = False
    # As written, where that is one column's name.
    label: str = field(default="", compare=False)
    # The call as written. As in R, x:x is x, but x:I(x) is a product of two variables.
    spelling: Node | None = None

    @property
    def name(self) -> str:
        return self.label or self.node.text


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Formula:
    text: str
    response: Node
    terms: tuple[Term, ...]
    has_intercept: bool
    diagnostics: tuple[Diagnostic, ...] = ()

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def nodes(self) -> list[Node]:
        return [self.response, *(factor.node for factor in self.factors)]

    def lags_response(self, node: Node) -> list[int]:
        """The lags at which `node` reads a column of the response."""
        own = {column.head for column in self.response.columns()}
        return [column.lag for column in node.columns() if column.head in own and column.lag]

    @property
    def is_autoregressive(self) -> bool:
        return any(self.lags_response(factor.node) for factor in self.factors)


def parse_formula(text: str) -> Node:
    tree = parse(text) if not text.lstrip().startswith("~") else None
    if tree is None or not tree.is_operator("~"):
        message = f"{quote(text)} is not a formula with a response."
        raise UsageError("syntax", message, 'write it in quotes, like "y ~ x + z".')
    require_listed(tree, (*FORMULA_FUNCTIONS, "c"))
    return tree


def build_formula(tree: Node, table: Table, reserved: Collection[str]) -> Formula:
    """`reserved` columns shape the folds or the order, so `.` leaves them out."""
    response = bound(tree.args[0], table)
    own = {column.head for column in response.columns()}
    if not own or any(column.lag for column in response.columns()):
        message = f"The response {quote(response.text)} is not a value of the row itself."
        raise UsageError("syntax", message, "put a column, without lag(), left of ~.")
    algebra = _Algebra(table, [name for name in table.names if name not in {*own, *reserved}])
    expression = algebra.write(tree.args[1])
    factors = list(algebra.placeholders)
    terms = [tuple(factors[at] for at in term) for term in _expand(expression.text)]
    kept = tuple(term for term in terms if not _is_just(term, response))
    found = [diagnostics.response_dropped(response.text)] if len(kept) < len(terms) else []
    formula = Formula(tree.text, response, kept, algebra.has_intercept, tuple(found))
    _refuse_leak(formula, own)
    return formula


def _is_just(term: Term, node: Node) -> bool:
    return len(term) == 1 and term[0].node == node and term[0].powers == (1,)


def _refuse_leak(formula: Formula, own: set[str]) -> None:
    """The terms may read some of the response's `own` columns, but between them not all."""
    read = {
        factor.name: own & {column.head for column in factor.node.columns() if not column.lag}
        for factor in formula.factors
    }
    if own != set().union(*read.values()):
        return
    whole = [name for name, columns in read.items() if columns == own]
    if whole:
        message = f"The term {quote(whole[0])} is computed from the response."
        raise UsageError("leak", message, "remove it: a model cannot know what it predicts.")
    names = listing(name for name, columns in read.items() if columns)
    message = f"Together, {names} hold every column that the response is computed from."
    raise UsageError("leak", message, "remove one: a model cannot know what it predicts.")


@lru_cache(maxsize=limits.MODELS)
def _expand(expression: str) -> tuple[tuple[int, ...], ...]:
    """The terms of an expression in placeholders v0, v1, ..., main effects first."""
    from formulaic.parser import DefaultFormulaParser

    terms = DefaultFormulaParser(include_intercept=False).get_terms(expression).root
    numbered = (tuple(int(factor.expr[1:]) for factor in term.factors) for term in terms)
    return tuple(sorted(numbered, key=len))


class _Written(NamedTuple):
    text: str
    # A bound, known before the expansion, so that a huge one is never started.
    most_terms: int


_NOTHING = _Written("", 0)


class _Algebra:
    """Writes a right-hand side with placeholders, so that formulaic never sees a user's text."""

    def __init__(self, table: Table, others: list[str]) -> None:
        self.table, self.others = table, others
        self.placeholders: dict[Factor, str] = {}
        self.has_intercept = True

    def write(self, node: Node, is_added: bool = True) -> _Written:
        if node.kind == "number" and node.number in (0, 1):
            self.has_intercept = bool(node.number) == is_added
            return _NOTHING
        if node.kind == "name" and node.head == ".":
            columns = (Node("name", name, text=name) for name in self.others)
            written = self.sum((True, self.placeholder(Factor(column))) for column in columns)
        elif node.is_operator("+", "-"):
            written = self.sum(self.summands(node, is_added))
        elif node.is_operator("^"):
            written = self.power(node)
        elif node.is_operator("*", ":", "/", "%in%"):
            written = self.product(node)
        else:
            written = self.placeholder(_factor(node, self.table))
        _limit_terms(written.most_terms, node)
        return written

    def placeholder(self, factor: Factor) -> _Written:
        return _Written(self.placeholders.setdefault(factor, f"v{len(self.placeholders)}"), 1)

    def summands(self, node: Node, is_added: bool) -> Iterator[tuple[bool, _Written]]:
        for part in node.args if node.head == "+" else [node]:
            if part.is_operator("-"):
                yield False, self.write(part.args[0], not is_added)
            else:
                yield True, self.write(part, is_added)

    def sum(self, parts: Iterator[tuple[bool, _Written]]) -> _Written:
        pieces: list[str] = []
        most = 0
        for is_added, part in parts:
            if part.text and (is_added or pieces):
                pieces += ["+" if is_added else "-", part.text]
                most += part.most_terms * is_added
        return _Written(f"({' '.join(pieces[1:])})", most) if pieces else _NOTHING

    def product(self, node: Node) -> _Written:
        left, right = (self.write(arg) for arg in node.args)
        if not left.text or not right.text:
            raise _needs_identity(node, "has a side with no terms")
        a, b = left.most_terms, right.most_terms
        most = {"*": a + b + a * b, ":": a * b, "/": a + b, "%in%": a}[node.head]
        if node.head == "%in%":
            factors = sorted({at for term in _expand(right.text) for at in term})
            return _Written(":".join([left.text, *(f"v{at}" for at in factors)]), most)
        if node.head == "/" and not _expand(left.text):
            raise _needs_identity(node, "has a side with no terms")
        return _Written(f"({left.text} {node.head} {right.text})", most)

    def power(self, node: Node) -> _Written:
        base = self.write(node.args[0])
        if base.most_terms < 2 and node.args[0].head != ".":
            raise _needs_identity(node, f"would mean just {node.args[0].text} in a formula")
        order = whole_number(node.args[1], "order of interactions", 1, 1000)
        count = len(_expand(base.text))
        order = min(order, count)
        most = sum(math.comb(count, size) for size in range(1, order + 1))
        _limit_terms(most, node)
        # formulaic's own power lists every tuple of terms; products drop the repeats as they go.
        terms = (":".join(f"v{at}" for at in term) for term in _expand(base.text))
        flat = f"({' + '.join(terms)})"
        return _Written(f"({' * '.join([flat] * order)})", most) if order else _NOTHING


def _limit_terms(count: int, node: Node) -> None:
    if count > limits.DESIGN_COLUMNS:
        message = f"{quote(node.text)} expands to more than {limits.DESIGN_COLUMNS:,} terms."
        raise UsageError("limit", message, "use fewer variables or interactions.")


def _needs_identity(node: Node, problem: str) -> UsageError:
    hint = f"for arithmetic, write I({node.text[:60]})."
    return UsageError("syntax", f"{quote(node.text)} {problem}.", hint)


def _no_random_effects(node: Node) -> UsageError:
    group = ":".join(column.head for column in node.args[1].columns())
    fixed = ":".join(f"factor({as_name(column.head)})" for column in node.args[1].columns())
    message = f"{quote(node.text)} is a random effect, which cvboot does not fit."
    hint = f"remove it and add --group {as_argument(group)}, or write {fixed} in its place."
    return UsageError("syntax", message, hint)


def _factor(written: Node, table: Table) -> Factor:
    if written.is_operator("|"):
        raise _no_random_effects(written)
    if written.kind not in ("name", "call"):
        raise _needs_identity(written, "is not a term")
    node = bound(written, table)
    if not node.columns():
        raise UsageError("syntax", f"The term {quote(node.text)} uses no column.", "remove it.")
    spelling = written if written.kind == "call" else None
    if node.is_operator("^") and node.args[1].number in range(2, limits.DEGREE + 1):
        base = node.args[0]
        if not base.is_call(*BASES):
            return Factor(base, (int(node.args[1].number),), label=node.text, spelling=spelling)
    factor = Factor(node, spelling=spelling)
    return as_powers(factor) if node.is_call("poly") and poly_arguments(node)[2] else factor


def poly_arguments(call: Node) -> tuple[Node, int, bool]:
    """The variable, the degree, and whether the powers are raw."""
    given = arguments(call, "x", "degree", "raw")
    degree = whole_number(given["degree"], "degree", 1, limits.DEGREE) if "degree" in given else 1
    return given["x"], degree, "raw" in given and bool(whole_number(given["raw"], "raw", 0, 1))


def as_powers(factor: Factor) -> Factor:
    """poly(x, d) as x, x^2, ..., x^d."""
    variable, degree, _ = poly_arguments(factor.node)
    return replace(factor, node=variable, powers=tuple(range(1, degree + 1)))
