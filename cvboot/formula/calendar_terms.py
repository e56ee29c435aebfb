"""month(), weekday(), hour(), year() and season(): how they are bound, and their values.

Alone, the first three are categories. Inside arithmetic or a comparison they are numbers, so that
month(d) == 12, hour(d) < 6 and sin(2 * pi * hour(d) / 24) mean what they say.
"""

from dataclasses import replace

import numpy as np

from cvboot import limits
from cvboot.arrays import Floats, Ints, Times
from cvboot.data.categories import Categories, Column
from cvboot.data.dates import (
    MONTH_NAMES,
    MONTHS,
    WEEKDAY_NAMES,
    WEEKDAYS,
    as_days,
    compact_dates,
    date_part,
    from_days,
)
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.evaluate import Lookup, numeric
from cvboot.formula.syntax import COMPARISONS, Node, arguments, whole_number
from cvboot.phrases import quote

# The levels of each category, and the number that its first stands for.
_LEVELS = {"month": (MONTHS, 1), "weekday": (WEEKDAYS, 1), "hour": ([*map(str, range(24))], 0)}
DATE_FUNCTIONS = (*_LEVELS, "year")
# Calls that only binding makes: one of those categories as a number; 20240131 as a date; and a
# time that is held in UTC, on its own clock.
AS_NUMBER, _COMPACT, LOCAL = "as number", "compact date", "local time"
_FULL_NAMES = {"month": MONTH_NAMES, "weekday": WEEKDAY_NAMES}


def of_date(call: Node, table: Table) -> Node:
    """Check a call of `DATE_FUNCTIONS` whose argument is bound."""
    date = arguments(call, "date")["date"]
    names = [column.head for column in date.columns()]
    # A sum of a date and some days is a date too.
    is_plain = date.kind == "name" or date.is_operator("+")
    if is_plain and sum(map(table.holds_dates, names)) == 1:
        return replace(call, args=(on_local_clock(date, table),))
    if date.kind == "name" and _holds_compact_dates(table, date.head):
        return replace(call, args=(Node("call", _COMPACT, (date,), text=date.text),))
    message = f"In {quote(call.text)}, {date.text} is not a column of dates."
    hint = "if it holds dates, give their --date-format, such as %d/%m/%Y."
    if date.kind != "name" or not isinstance(table.typed(date.head), Categories):
        own = date.text if call.head == "year" else f"factor({date.text})"
        hint = f"give a column of dates; or if this is the {call.head} already, write {own}."
    raise DataError("bad_date", message, hint)


def _holds_compact_dates(table: Table, name: str) -> bool:
    def read() -> bool:
        whole = table.typed(name)
        return isinstance(whole, np.ndarray) and compact_dates(whole.astype(float)) is not None

    return table.remembered(("compact dates", name), read)


def on_local_clock(node: Node, table: Table) -> Node:
    if node.kind == "name" and table.clock(node.head):
        return Node("call", LOCAL, (node,), text=node.text)
    return node.map(lambda operand: on_local_clock(operand, table))


def local_days(call: Node, table: Table, lookup: Lookup) -> Floats:
    """The value of a call of `LOCAL`."""
    (name,) = call.args
    clock = table.clock(name.head)
    assert clock is not None
    return as_days(clock.local(from_days(numeric(name, lookup))))


def with_numbers(node: Node) -> Node:
    """A bound node that computes with its operands, with any calendar categories as numbers."""
    calls = [operand for operand in node.operands if operand.is_call(*_LEVELS)]
    if not calls:
        return node
    if node.is_operator(*COMPARISONS, "%in%"):
        node = node.map(lambda side: _as_compared(side, calls[0]))
    return node.map(
        lambda each: Node("call", AS_NUMBER, (each,), text=each.text) if each in calls else each
    )


def _as_compared(side: Node, call: Node) -> Node:
    """What a calendar category is compared with, with names such as 'Dec' as their numbers."""
    if side.is_call("c"):
        return side.map(lambda item: _as_compared(item, call))
    if side.kind not in ("text", "number"):
        return side
    levels, first = _LEVELS[call.head]
    # Monday is 0, 1 or 2 in other tools, so a weekday's number could be misread.
    if side.kind == "number" and call.head != "weekday":
        if first <= side.number <= first + len(levels):
            return side
    elif side.kind == "text":
        names = _FULL_NAMES.get(call.head, levels)
        for at, (level, name) in enumerate(zip(levels, names, strict=True)):
            if side.head.lower() in (level.lower(), name, str(first + at) * (call.head == "month")):
                return Node("number", number=first + at, text=side.text)
    choices = "0 to 23" if call.head == "hour" else f"'{levels[0]}' to '{levels[-1]}'"
    message = f"{quote(call.text)} has no value {side.text}."
    raise UsageError("unknown_level", message, f"its values are {choices}.")


def date_values(call: Node, lookup: Lookup) -> Column:
    """Of a bound call of `DATE_FUNCTIONS` or `AS_NUMBER`."""
    inner = call.args[0] if call.is_call(AS_NUMBER) else call
    (date,) = inner.args
    if date.is_call(_COMPACT):
        written = np.atleast_1d(numeric(date.args[0], lookup))
        instants = compact_dates(written)
        instants = from_days(written * np.nan) if instants is None else instants
    else:
        instants = from_days(np.atleast_1d(numeric(date, lookup)))
    numbers = date_part(instants, inner.head)
    if call.head not in _LEVELS:
        return numbers
    levels, first = _LEVELS[call.head]
    return Categories(np.nan_to_num(numbers - first, nan=-1).astype(np.intp), levels)


def bound_season(call: Node, table: Table) -> Node:
    """season() needs a calendar with a cycle. The length of any other is the node's `number`."""
    given = arguments(call, "steps", required=0)
    if given:
        length = whole_number(given["steps"], "length of a cycle", 2, limits.DESIGN_COLUMNS)
        return replace(call, args=(), number=length)
    if table.cycle:
        return call
    if table.time:
        message = f"The times in {quote(table.time)} keep no cycle that season() knows."
        hint = "give its length in steps, as in season(52) for weeks."
    else:
        message = "season() takes its cycle from --time, and this run has none."
        hint = "give the cycle's length in rows, as in season(12); or write month(d) for a date d."
    raise DataError("no_cycle", message, hint)


def seasons(call: Node, table: Table, steps: Ints, times: Times | None) -> Categories:
    """A bound season() at these steps of the table's series, which have these times."""
    if length := int(call.number):
        return Categories(steps % length, [str(place + 1) for place in range(length)])
    assert table.cycle is not None and times is not None
    clock = table.clock(table.time) if table.time and table.find(table.time) else None
    return table.cycle.seasons(clock.local(times) if clock else times)


def seasons_of_rows(call: Node, table: Table) -> Categories:
    """On each row of a table. Those of a test file follow DATA's, so cannot be placed alone."""
    if table.in_test_file().all():
        message = f"New rows have no known place in the cycle of {call.text}."
        hint = "write month(d), weekday(d) or hour(d) of a date d; or forecast with lfo."
        raise UsageError("usage", message, hint)
    steps = np.arange(len(table)) if table.panel is None else table.panel.steps
    return seasons(call, table, steps, table.times(table.time) if table.time else None)
