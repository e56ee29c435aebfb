"""--at: values of the predictors, as rows of the design."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from cvboot import options
from cvboot.arrays import Floats, Ints
from cvboot.data.categories import Categories, Column, number_label
from cvboot.data.dates import as_days, compact_dates
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.basis import Basis
from cvboot.formula.design import Design
from cvboot.formula.evaluate import level_code
from cvboot.formula.variables import has_call
from cvboot.phrases import as_argument, listing, quote, suggest


def point_texts(value: object) -> tuple[str, ...]:
    """The values of --at, which Python may give as mappings."""
    if isinstance(value, Mapping):
        return (",".join(f"{name}={each}" for name, each in value.items()),)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(text for each in value for text in point_texts(each))
    return options.repeated(value)


def design_rows(texts: Sequence[str], basis: Basis, table: Table) -> tuple[Floats, Floats, Ints]:
    """(points, width) in this basis; each point's offset; and its level of any absorbed factor."""
    design = basis.design
    rows, offsets = np.empty((len(texts), design.width)), np.zeros(len(texts))
    levels = np.zeros(len(texts), np.intp)
    for at, text in enumerate(texts):
        given = _assignments(text, design, table)
        extended = design.extended(
            {name: _value(name, each, design, table) for name, each in given.items()}, 1
        )
        is_new = any(labels.codes[-1] < 0 for labels in extended.categories.values())
        levels[at] = extended.absorbed.codes[-1] if extended.absorbed else 0
        if is_new or levels[at] < 0:
            message = f"--at {quote(text)} is in a category that no row has."
            raise DataError("unknown_level", message, "choose another point.")
        rows[at : at + 1], offsets[at : at + 1] = added_rows(extended, basis)
    return rows, offsets, levels


def added_rows(extended: Design, own: Basis) -> tuple[Floats, Floats]:
    """The rows that follow those of the `own` basis, in that basis; and their offsets."""
    basis, added = own.extended_to(extended), slice(len(own.design), None)
    rows = basis.predict_block(added).T
    return rows, np.zeros(len(rows)) + basis.offset_at(added)


def _assignments(text: str, design: Design, table: Table) -> dict[str, str]:
    options.refuse(
        any(has_call(node, "season") for node in design.formula.predictors),
        "A point of --at has no known place in the cycle of season().",
        "write month(d), weekday(d) or hour(d) of a date d.",
    )
    needed = list(
        dict.fromkeys(c.head for node in design.formula.predictors for c in node.columns())
    )
    given = {}
    # A comma belongs to a value unless another name= follows it.
    for part in re.split(r",(?=[^,=]*=)", text):
        name, equals, value = (piece.strip().strip("`'\"") for piece in part.partition("="))
        column = table.find(name)
        if not equals or column not in needed or column in given:
            message = f"--at {quote(text)} should give each predictor once, as name=value."
            raise UsageError("usage", message, suggest(name, needed, "predictors"))
        given[column] = value
    if missing := [name for name in needed if name not in given]:
        message = f"--at {quote(text)} gives no value for {listing(missing)}."
        raise UsageError(
            "usage", message, f"add it, as in {as_argument(f'{text},{missing[0]}=...')}"
        )
    return given


def _value(name: str, text: str, design: Design, table: Table) -> Column:
    is_label = name not in design.frame.plain_columns
    column = table.labels(name, as_factor=True) if is_label else table.column(name)
    if isinstance(column, Categories):
        with suppress(ValueError):
            text = text if text in column.levels else number_label(float(text))
        return Categories(np.array([level_code(column, text, name)]), column.levels)
    with suppress(ValueError):
        if not table.holds_dates(name):
            return np.array([float(text)])
        if re.match(r"\d{4}-\d", text):
            return as_days(np.array([text], "datetime64[us]"))
        if (date := compact_dates(np.array([float(text)]))) is not None:
            return as_days(date)
    message = f"--at gives {name} the value {quote(text)}."
    raise UsageError("usage", message, "give a number, or for a date one like 2024-01-31.")
