"""--at: values of the predictors, as rows of the design."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from cvboot import options
from cvboot.arrays import Floats
from cvboot.data.categories import Categories, Column, number_label
from cvboot.data.dates import as_days, compact_dates
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.design import Design
from cvboot.formula.evaluate import level_code
from cvboot.phrases import as_argument, listing, quote, suggest


def point_texts(value: object) -> tuple[str, ...]:
    """The values of --at, which Python may give as mappings."""
    if isinstance(value, Mapping):
        return (",".join(f"{name}={each}" for name, each in value.items()),)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(text for each in value for text in point_texts(each))
    return options.repeated(value)


def design_rows(texts: Sequence[str], design: Design, table: Table) -> tuple[Floats, Floats]:
    """(points, width), in the basis that all of the design's rows give; and each point's offset."""
    rows, offsets = np.empty((len(texts), design.width)), np.zeros(len(texts))
    for at, text in enumerate(texts):
        given = _assignments(text, design, table)
        extended = design.extended(
            {name: _value(name, each, design, table) for name, each in given.items()}, 1
        )
        if any(extended.categories[n].levels != own.levels for n, own in design.categories.items()):
            message = f"--at {quote(text)} is in a category that no row has."
            raise DataError("unknown_level", message, "choose another point.")
        last = slice(len(design), None)
        rows[at] = extended.learn(slice(0, len(design))).predict_block(last)[:, 0]
        offsets[at : at + 1] = extended.response.offset_at(last)
    return rows, offsets


def _assignments(text: str, design: Design, table: Table) -> dict[str, str]:
    needed = list(dict.fromkeys(c.head for f in design.formula.factors for c in f.node.columns()))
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
    nodes = [f.node for f in design.formula.factors if name in (c.head for c in f.node.columns())]
    is_label = all(node.is_call("factor") and node.args[0].kind == "name" for node in nodes)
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
