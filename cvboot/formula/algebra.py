"""From the right side of a formula to its terms."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from cvboot import limits
from cvboot.data.table import Table
from cvboot.errors import UsageError
from cvboot.formula.sequences import is_sequence, listed
from cvboot.formula.syntax import Node, arguments, whole_number
from cvboot.formula.variables import BASES, as_factor, bound, reads_rows
from cvboot.phrases import as_argument, as_name, quote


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


class Algebra:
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
            terms = [(_factor(each, self.table),) for each in _for_each_lag(node)]
        _limit_terms(len(terms), node)
        return terms

    def fixed_effects(self, node: Node) -> list[Term]:
        """The terms after a bar, in which every variable is a category."""

        def as_effect(factor: Factor) -> Factor:
            node = as_factor(factor.node)
            return Factor(node, spelling=node)

        if any(part.is_operator("^") for part in node.walk()):
            message = f"{quote(node.text)} has a power among its fixed effects."
            raise UsageError("syntax", message, "for each combination of a and b, write a:b.")
        terms = sorted(self.expand(node), key=len)
        return _distinct(tuple(map(as_effect, term)) for term in terms)

    def _sum(self, node: Node, is_added: bool) -> list[Term]:
        terms: dict[frozenset[Factor], Term] = {}
        for part in node.args if node.head == "+" else [node]:
            if part.is_operator("-") and part.args[0].is_call("offset"):
                message = f"{quote(part.args[0].text)} is subtracted, which R would ignore."
                raise UsageError("syntax", message, "put the sign inside, as in + offset(-x).")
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


def _for_each_lag(node: Node) -> list[Node]:
    """lag(y, 1:3) is three terms."""
    for call in (part for part in node.walk() if part.is_call("lag")):
        given = arguments(call, "x", "k")
        if "k" in given and is_sequence(given["k"]):
            calls = [
                replace(call, args=(given["x"], k), text=f"lag({given['x'].text}, {k.text})")
                for k in listed(given["k"])
            ]
            return [_substituted(node, call, each) for each in calls]
    return [node]


def _substituted(node: Node, old: Node, new: Node) -> Node:
    if node == old:
        return new
    changed = node.map(lambda operand: _substituted(operand, old, new))
    return replace(changed, text=node.text.replace(old.text, new.text))


def _factor(written: Node, table: Table) -> Factor:
    if written.is_operator("|"):
        raise _no_random_effects(written)
    if written.kind not in ("name", "call"):
        raise _needs_identity(written, "is not a term")
    node = bound(written, table)
    if not reads_rows(node):
        raise UsageError("syntax", f"The term {quote(node.text)} uses no column.", "remove it.")
    spelling = written if written.kind == "call" else None
    if node.is_operator("^") and node.args[1].number in range(2, limits.DEGREE + 1):
        base = node.args[0]
        if not base.is_call(*BASES):
            return Factor(base, (int(node.args[1].number),), label=node.text, spelling=spelling)
    # Choosing a baseline does not rename the coefficients.
    label = node.columns()[0].text if _only_orders_levels(node) else ""
    factor = Factor(node, label=label, spelling=spelling)
    return as_powers(factor) if node.is_call("poly") and poly_arguments(node)[2] else factor


def _only_orders_levels(node: Node) -> bool:
    inner = node
    while inner.is_call("relevel", "levels", "factor"):
        inner = inner.args[0]
    return inner.kind == "name" and not inner.lag and node.is_call("relevel", "levels")


def poly_arguments(call: Node) -> tuple[Node, int, bool]:
    """The variable, the degree, and whether the powers are raw."""
    given = arguments(call, "x", "degree", "raw")
    if any(given[name].columns() for name in given if name != "x"):
        message = f"{quote(call.text)} has more than one variable."
        raise UsageError("syntax", message, "write poly(x, 2) + poly(z, 2) + x:z.")
    degree = whole_number(given["degree"], "degree", 1, limits.DEGREE) if "degree" in given else 1
    return given["x"], degree, "raw" in given and bool(whole_number(given["raw"], "raw", 0, 1))


def as_powers(factor: Factor) -> Factor:
    """poly(x, d) as x, x^2, ..., x^d."""
    variable, degree, _ = poly_arguments(factor.node)
    return replace(factor, node=variable, powers=tuple(range(1, degree + 1)))
