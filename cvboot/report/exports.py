"""--predictions and --replicates, as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cvboot import parallel
from cvboot.arrays import Floats, Ints
from cvboot.data.dates import in_coarsest_unit
from cvboot.report.formatting import escape_controls
from cvboot.report.outputs import OutputFile
from cvboot.resampling.results import BootstrapResult
from cvboot.validation.results import CVResult, ModelResult, NewRows, Predictions

_ROWS_AT_ONCE = 2**16
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"\s*(?![-+]?[0-9.]+$)[=+\-@]")

Columns = dict[str, Any]
# The names of the columns, and some lines.
CsvPiece = tuple[Sequence[str], bytes]


def _as_cell(text: str) -> str:
    text = escape_controls(text)
    return f"'{text}" if _FORMULA.match(text) else text


def _labels(texts: Sequence[str], codes: Ints) -> pa.Array:
    return pa.DictionaryArray.from_arrays(codes, pa.array(list(map(_as_cell, texts)), pa.string()))


def _numbers(values: Floats) -> pa.Array:
    return pa.array(values, mask=~np.isfinite(values))


class CsvExport:
    """Takes one result, or under --by one for each group."""

    def __init__(self, output: OutputFile) -> None:
        self.output, self.has_header = output, False

    def write(self, pieces: Iterable[CsvPiece]) -> None:
        for names, text in pieces:
            with self.output.writing() as file:
                if not self.has_header:
                    header = io.StringIO()
                    csv.writer(header, lineterminator="\n").writerow(map(_as_cell, names))
                    file.write(header.getvalue().encode())
                    self.has_header = True
                file.write(text)


def as_csv(result: CVResult | BootstrapResult, group: str | None) -> Iterator[CsvPiece]:
    for columns in _tables(result, is_long=group is not None):
        table = pa.table(list(columns.values()), list(columns))
        if group is not None:
            table = table.add_column(0, "by", _labels([group], np.zeros(len(table), np.int8)))
        # A table without rows still has a header.
        parts = [table[span] for span in parallel.spans(len(table), _ROWS_AT_ONCE)] or [table]
        yield from ((table.column_names, text) for text in parallel.in_threads(_as_text, parts))


def _as_text(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    arrow_csv.write_csv(table, sink, arrow_csv.WriteOptions(include_header=False))
    text: bytes = sink.getvalue().to_pybytes()
    if table.num_columns == 1 and table.column(0).null_count:
        # A lone empty cell would be a blank line, which R and pandas skip.
        return re.sub(rb"(?m)^\n", b"NA\n", text)
    return text


def _tables(result: CVResult | BootstrapResult, is_long: bool) -> Iterable[Columns]:
    if isinstance(result, CVResult) and result.new_rows:
        return [_new_rows(result.models[result.best], result.new_rows)]
    if isinstance(result, CVResult):
        return (_predictions(result, m, each) for m in result.models for each in m.predictions)
    if is_long:
        return _long_replicates(result)
    return [{each.name: _numbers(each.replicates) for each in result.statistics}]


def _long_replicates(result: BootstrapResult) -> Iterator[Columns]:
    """Groups may differ in their coefficients, so they cannot share one set of columns."""
    for each in result.statistics:
        yield {
            "statistic": _labels([each.name], np.zeros(result.resamples, np.int8)),
            "replicate": np.arange(1, result.resamples + 1),
            "value": _numbers(each.replicates),
        }


def _new_rows(model: ModelResult, new: NewRows) -> Columns:
    return {
        "model": _labels([model.label], np.zeros(len(new.mean), np.int8)),
        "row": new.file_rows,
        "predicted": _numbers(new.mean),
        "lower": _numbers(new.lower),
        "upper": _numbers(new.upper),
    }


def _predictions(result: CVResult, model: ModelResult, predictions: Predictions) -> Columns:
    repeat = predictions.repeat
    order = np.argsort(repeat.rows, kind="stable")
    rows, predictive = repeat.rows[order], predictions.predictive[order]
    folds = np.repeat(np.arange(len(repeat.sizes)), repeat.sizes)[order]
    observed = result.response[rows]
    with np.errstate(all="ignore"):
        columns = {
            "model": _labels([model.label], np.zeros(len(rows), np.int8)),
            "row": result.file_rows[rows],
            "repeat": np.full(len(rows), repeat.number),
            "fold": repeat.labels[folds]
            if isinstance(repeat.labels, np.ndarray)
            else _labels(repeat.labels, folds),
            "observed": observed.values,
            "predicted": _numbers(predictive.mean),
            "sd": _numbers(
                predictive.sd / np.sqrt(1 if observed.trials is None else observed.trials)
            ),
            "log_score": _numbers(predictive.log_score(observed)),
        }
    if result.future:
        lower, upper = predictive.interval(result.future.level)
        columns["time"] = in_coarsest_unit(result.future.series.times_at(result.future.steps[rows]))
        columns["horizon"] = np.full(len(rows), predictions.horizon)
        columns["lower"], columns["upper"] = _numbers(lower), _numbers(upper)
    return columns
