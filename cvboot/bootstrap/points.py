"""--at: values of the predictors, as rows of the design."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cvboot.arrays import Floats
from cvboot.data.categories import Categories, Column, number_label
from cvboot.data.dates import as_days, compact_dates
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.design import Design
from cvboot.formula.evaluate import level_code
from cvboot.phrases import listing, quote, suggest


def design_rows(texts: Sequence[str], design: Design, table: Table) -> Floats:
    """(points, width), in the basis that all of the design's rows give."""
    return np.array([_design_row(text, design, table) for text in texts]).reshape(
        len(texts), design.width
    )


def _design_row(text: str, design: Design, table: Table) -> Floats:
    given = _assignments(text, design, table)
    points = {name: _value(name, value, design, table) for name, value in given.items()}
    frame = design.frame.extended(points, 1)
    extended = Design.of(design.formula, frame, np.append(design.response, 0), design.mixing)
    if any(extended.categories[n].levels != own.levels for n, own in design.categories.items()):
        message = f"--at {quote(text)} is in a category that no row has."
        raise DataError("unknown_level", message, "choose another point.")
    basis = replace(extended, columns=design.columns).learn(slice(0, len(design)))
    return basis.block(np.array([len(design)]))[:-1, 0]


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
        raise UsageError("usage", message, f"add it, as in {text},{missing[0]}=...")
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
