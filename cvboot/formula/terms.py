"""A formula as a response and a list of terms."""

from collections.abc import Collection
from dataclasses import dataclass

from cvboot import diagnostics
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import UsageError
from cvboot.formula.algebra import Algebra, Factor, Term
from cvboot.formula.differences import carried_part, lag_weights, lagged, undifferenced
from cvboot.formula.evaluate import require_listed
from cvboot.formula.syntax import Node, arguments, parse
from cvboot.formula.variables import FORMULA_FUNCTIONS, bound, is_learned
from cvboot.phrases import listing, quote


@dataclass(frozen=True)
class Formula:
    text: str
    response: Node
    terms: tuple[Term, ...]
    has_intercept: bool
    diagnostics: tuple[Diagnostic, ...] = ()
    # The parts of the linear predictor whose coefficient is 1.
    offsets: tuple[Node, ...] = ()
    # How many of the leading terms stood after a bar.
    n_fixed_effects: int = 0
    # The lag of each diff() around `response`. The past that they take away is the last offset.
    differences: tuple[int, ...] = ()

    @property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for term in self.terms for factor in term))

    @property
    def nodes(self) -> list[Node]:
        return [self.response, *self.predictors]

    @property
    def predictors(self) -> list[Node]:
        """All that a prediction needs."""
        return [*(factor.node for factor in self.factors), *self.offsets]

    def is_listed(self, term: int) -> bool:
        """Whether results give its coefficients: not for fixed effects, or their intercept."""
        return not self.n_fixed_effects or term >= self.n_fixed_effects

    def lags_response(self, node: Node) -> list[int]:
        """The lags at which `node` reads a column of the response."""
        own = own_columns(self.response)
        return [column.lag for column in node.columns() if column.head in own and column.lag]

    @property
    def is_autoregressive(self) -> bool:
        """Whether its right side, as written, reads the response's past."""
        written = self.predictors[:-1] if self.differences else self.predictors
        return any(map(self.lags_response, written))

    @property
    def past_responses(self) -> list[Node]:
        """The lags in terms such as diff(lag(y)), of which a forecast may know only some."""
        sums = (lag_weights(node, self.response) or {} for node in self.predictors)
        return [lagged(self.response, lag) for each in sums if len(each) > 1 for lag in each]


def own_columns(node: Node) -> set[str]:
    """The columns that it reads on its own row, and not at a lag."""
    return {column.head for column in node.columns() if not column.lag}


def bound_response(tree: Node, table: Table) -> tuple[Node, tuple[int, ...]]:
    """A formula's response without any diff() around it, and the lags of those differences."""
    level, differences = undifferenced(tree.args[0])
    response = bound(level, table)
    if not own_columns(response):
        message = f"The response {quote(response.text)} is not a value of the row itself."
        raise UsageError("syntax", message, "put a column, without lag(), left of ~.")
    if differences and (is_learned(response) or response.is_call("cbind")):
        message = f"The differences in {quote(tree.args[0].text)} cannot be undone."
        raise UsageError("syntax", message, "take them of a column or its log: diff(log(y)).")
    return response, differences


def parse_formula(text: str) -> Node:
    tree = parse(text) if not text.lstrip().startswith("~") else None
    if tree is None or not tree.is_operator("~"):
        message = f"{quote(text)} is not a formula with a response."
        raise UsageError("syntax", message, 'write it in quotes, like "y ~ x + z".')
    require_listed(tree, FORMULA_FUNCTIONS)
    return tree


def build_formula(tree: Node, table: Table, reserved: Collection[str]) -> Formula:
    """`reserved` columns shape the folds or the order, so `.` leaves them out."""
    response, differences = bound_response(tree, table)
    own = own_columns(response)
    right, bar = split_at_bar(tree)
    effects = Algebra(table, []).fixed_effects(bar) if bar else []
    taken = {*own, *reserved, *(c.head for term in effects for f in term for c in f.node.columns())}
    algebra = Algebra(table, [name for name in table.names if name not in taken])
    terms = sorted(algebra.expand(right), key=len)
    offsets = tuple(_offset(term) for term in terms if _has_offset(term))
    if differences:
        offsets += (carried_part(response, differences, tree.args[0].text),)
    written = bound(tree.args[0], table)
    kept = [term for term in terms if not _is_just(term, written)]
    found = [diagnostics.response_dropped(written.text)] if len(kept) < len(terms) else []
    formula = Formula(
        tree.text,
        response,
        (*effects, *(term for term in kept if not _has_offset(term))),
        algebra.has_intercept,
        tuple(found),
        offsets,
        len(effects),
        differences,
    )
    # Either count, with the total that a prediction is given, would tell the other.
    for outcome in response.args if response.is_call("cbind") else [response]:
        _refuse_leak(formula, own_columns(outcome))
    return formula


def split_at_bar(tree: Node) -> tuple[Node, Node | None]:
    """A formula's right side, and any fixed effects after it. In brackets, a bar is lme4's."""
    right = tree.args[1]
    whole, own = ("".join(node.text.split()) for node in (tree, right))
    if not right.is_operator("|") or f"({own})" in whole:
        return right, None
    if right.args[0].is_operator("|"):
        message = f"{quote(tree.text)} has more than one bar."
        raise UsageError("syntax", message, "add up the fixed effects, as in y ~ x | firm + year.")
    return right.args[0], right.args[1]


def _has_offset(term: Term) -> bool:
    return any(factor.node.is_call("offset") for factor in term)


def _offset(term: Term) -> Node:
    node = arguments(term[0].node, "x")["x"] if len(term) == 1 else None
    if node is None or is_learned(node) or term[0].powers != (1,):
        message = "An offset is a term of its own, made from columns and constants alone."
        raise UsageError("syntax", message, "write it like y ~ x + offset(log(n)).")
    return node


def _is_just(term: Term, node: Node) -> bool:
    return len(term) == 1 and term[0].node == node and term[0].powers == (1,)


def _refuse_leak(formula: Formula, own: set[str]) -> None:
    """The terms may read some of the response's `own` columns, but between them not all."""
    read = {node: own & own_columns(node) for node in formula.predictors}
    if not own or own != set().union(*read.values()):
        return
    whole = [node.text for node, columns in read.items() if columns == own]
    if whole:
        message = f"The term {quote(whole[0])} is computed from the response."
        raise UsageError("leak", message, "remove it: a model cannot know what it predicts.")
    names = listing(node.text for node, columns in read.items() if columns)
    message = f"Together, {names} hold every column that the response is computed from."
    raise UsageError("leak", message, "remove one: a model cannot know what it predicts.")
