"""The conditions of --check: their syntax, the values that they read, and what they bound."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

import numpy as np

from cvboot.errors import UsageError
from cvboot.formula.evaluate import FUNCTIONS, numeric, require_listed
from cvboot.formula.syntax import COMPARISONS, Node, parse
from cvboot.options import refuse
from cvboot.phrases import quote, suggest

BASELINE = "baseline."

# Whether an expression rises (1) or falls (-1) with a value in it.
Direction = Literal[1, -1]


def parse_conditions(
    texts: Sequence[str], names: Collection[str], calls: Collection[str], has_baseline: bool
) -> list[Node]:
    """Parse checks that may read these `names`, and these `calls` of a statistic's name."""
    conditions = [_parse_condition(text, names, calls) for text in texts]
    reads_baseline = any(is_of_baseline(value) for each in conditions for value in values_in(each))
    if reads_baseline:
        refuse(not has_baseline, "A --check uses the baseline.", "add --baseline FILE.")
    else:
        hint = 'add a check that uses it, such as --check "rows_used >= baseline.rows_used".'
        refuse(has_baseline, "--baseline has no effect alone.", hint)
    return conditions


def _parse_condition(text: str, names: Collection[str], calls: Collection[str]) -> Node:
    node = parse(text)
    require_listed(node, [*calls, *(BASELINE + call for call in calls)])
    for value in values_in(node):
        name = value.head.removeprefix(BASELINE)
        if value.kind == "name" and name not in names:
            choices = [*names, *(f'{call}("x")' for call in calls)]
            message = f"--check has no value called {quote(value.head)}."
            raise UsageError("unknown_name", message, suggest(name, choices, "values", 40))
    example = 'se("x") < 0.1' if calls else "rmse < 4.5"
    for part in comparisons_in(node):
        refuse(
            not (part.is_operator(*COMPARISONS) and reads_result(part)),
            f"--check {quote(text)} does not compare a value of the result.",
            f"write it like '{example}'.",
        )
    # A dry run finds what else is wrong before any work is done.
    numeric(node, lambda part: np.ones(()) if is_value(part) else None)
    return node


def is_value(node: Node) -> bool:
    """Whether the node reads a result, as rmse and se("x") do."""
    return node.kind == "name" or (node.kind == "call" and node.head not in FUNCTIONS)


def is_of_baseline(value: Node) -> bool:
    return value.head.startswith(BASELINE)


def values_in(node: Node) -> list[Node]:
    if is_value(node):
        return [node]
    return [found for operand in node.operands for found in values_in(operand)]


def reads_result(node: Node) -> bool:
    """Whether it reads this run's result, and not just the baseline."""
    return not all(map(is_of_baseline, values_in(node)))


def comparisons_in(condition: Node) -> list[Node]:
    if not condition.is_operator("&", "|", "!"):
        return [condition]
    return [found for operand in condition.args for found in comparisons_in(operand)]


def sides_of(comparison: Node) -> tuple[Node, Node]:
    """The first side that reads this run's result, and then its limit."""
    left, right = comparison.args
    return (left, right) if reads_result(left) else (right, left)


def bounds_in(condition: Node, holds: bool = True) -> set[tuple[Node, Direction]]:
    """The values that a condition limits: from above with direction 1, and from below with -1.

    With `holds` false, those that its opposite limits.
    """
    if condition.is_operator("!"):
        return bounds_in(condition.args[0], not holds)
    if condition.is_operator("&", "|"):
        left, right = (bounds_in(side, holds) for side in condition.args)
        needs_both = (condition.head == "&") == holds
        return left | right if needs_both else left & right
    smaller, larger = condition.args
    if condition.is_operator("==", "!="):
        is_pinned = (condition.head == "==") == holds
        return {(v, side) for v in values_in(condition) for side in (1, -1)} if is_pinned else set()
    if condition.is_operator(">", ">=") == holds:
        smaller, larger = larger, smaller
    return {*_directions(smaller, 1), *_directions(larger, -1)}


def _directions(node: Node, direction: Direction) -> Iterator[tuple[Node, Direction]]:
    """Each value in an expression, with the direction turned by each minus and each divisor."""
    if is_value(node):
        yield node, direction
        return
    opposite: Direction = -1 if direction == 1 else 1
    for at, operand in enumerate(node.operands):
        turns = node.is_operator("-") or (node.is_operator("/") and at == 1)
        yield from _directions(operand, opposite if turns else direction)
