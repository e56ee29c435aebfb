"""A formula as a response and a list of terms."""

import itertools
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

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
    terms = sorted(algebra.expand(tree.args[1]), key=len)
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


class _Algebra:
    """Wilkinson and Rogers' notation, as R reads it. It notes any 0 or 1 that it passes."""

    def __init__(self, table: Table, others: list[str]) -> None:
        """`others` are the columns that `.` stands for."""
        self.table, self.others = table, others
        self.has_intercept = True

    def expand(self, node: Node, is_added: bool = True) -> list[Term]:
        if node.kind == "number" and node.number in (0, 1):
            self.has_intercept = bool(node.number) == is_added
            return []
        if node.kind == "name" and node.head == ".":
            terms: list[Term] = [(Factor(Node("name", name, text=name)),) for name in self.others]
        elif node.is_operator("+", "-"):
            terms = self._sum(node, is_added)
        elif node.is_operator("^"):
            terms = self._power(node)
        elif node.is_operator("*", ":", "/", "%in%"):
            terms = self._product(node)
        else:
            terms = [(_factor(node, self.table),)]
        _limit_terms(len(terms), node)
        return terms

    def _sum(self, node: Node, is_added: bool) -> list[Term]:
        terms: dict[frozenset[Factor], Term] = {}
        for part in node.args if node.head == "+" else [node]:
            if part.is_operator("-"):
                for term in self.expand(part.args[0], not is_added):
                    terms.pop(frozenset(term), None)
            else:
                for term in self.expand(part, is_added):
                    terms.setdefault(frozenset(term), term)
            _limit_terms(len(terms), node)
        return list(terms.values())

    def _product(self, node: Node) -> list[Term]:
        left, right = (self.expand(arg) for arg in node.args)
        if not left or not right:
            raise _needs_identity(node, "has a side with no terms")
        if node.head == "/":
            return _distinct([*left, *_crossed([_joined(left)], right)])
        if node.head == "%in%":
            return _crossed(left, [_joined(right)])
        # A huge expansion is refused before it is started.
        _limit_terms(len(left) * len(right), node)
        crossed = _crossed(left, right)
        return crossed if node.head == ":" else _distinct([*left, *right, *crossed])

    def _power(self, node: Node) -> list[Term]:
        base = self.expand(node.args[0])
        if len(base) < 2 and node.args[0].head != ".":
            raise _needs_identity(node, f"would mean just {node.args[0].text} in a formula")
        order = whole_number(node.args[1], "order of interactions", 1, 1000)
        sizes = range(1, min(order, len(base)) + 1)
        _limit_terms(sum(math.comb(len(base), size) for size in sizes), node)
        return _distinct(
            _joined(terms) for size in sizes for terms in itertools.combinations(base, size)
        )


def _joined(terms: Iterable[Term]) -> Term:
    """The interaction of all the factors in some terms."""
    return tuple(dict.fromkeys(factor for term in terms for factor in term))


def _crossed(left: Iterable[Term], right: Iterable[Term]) -> list[Term]:
    return _distinct(map(_joined, itertools.product(left, right)))


def _distinct(terms: Iterable[Term]) -> list[Term]:
    """a:b is b:a. The first spelling stays."""
    firsts: dict[frozenset[Factor], Term] = {}
    for term in terms:
        firsts.setdefault(frozenset(term), term)
    return list(firsts.values())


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
