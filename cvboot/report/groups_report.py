"""The report of --by: a line for each group and a summary, made from their JSON forms."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cvboot.phrases import counted
from cvboot.report.envelope import Document
from cvboot.report.estimates import MOST_COEFFICIENTS, Estimate, interval_column, score_intervals
from cvboot.report.formatting import (
    NO_VALUE,
    capitalised,
    format_column,
    format_number,
    whole,
)
from cvboot.report.headings import describe_models
from cvboot.report.layout import TableColumn, room_beside
from cvboot.report.names import Labelled, ModelNames, abridged, has_level, name_models
from cvboot.report.terminal import Page
from cvboot.validation.metrics import METRICS

_BENCHMARKS = {"last_value": "last value", "last_season": "last season"}


def show_groups(page: Page, documents: Sequence[Document]) -> None:
    answered = [document for document in documents if "error" not in document]
    if not answered:
        page.table([*_group_columns(documents), *_outcome_columns(documents)])
    else:
        _show_heading(page, answered)
        show = _show_statistics if answered[0]["command"] == "bootstrap" else _show_models
        show(page, documents, answered)
    page.gap()
    page.say(_verdict(documents), "bold")


def _show_heading(page: Page, answered: Sequence[Document]) -> None:
    first = answered[0]
    descriptions = {document["description"] for document in answered}
    kind = descriptions.pop() if len(descriptions) == 1 else f"cvboot {first['command']}"
    page.say(f"{kind}, for each {whole(first['by_column'])}", "bold")
    models = [each for each in first.get("models", [first]) if each["formula"]]
    start = "On"
    if models:
        formulas, orders = [m["formula"] for m in models], [m.get("ar") for m in models]
        start = f"{describe_models(formulas, orders)}, on"
    used, *others = (
        sum(document["data"][f"rows_{name}"] for document in answered)
        for name in ("used", "excluded", "dropped", "unscored")
    )
    words = ("excluded", "dropped", "not scored")
    notes = "; ".join(f"{n:,} {word}" for n, word in zip(others, words, strict=True) if n)
    page.say(f"{start} {counted(used, 'row')} in all{f' ({notes})' if notes else ''}")
    page.notes(note for d in answered for note in (*d["notes"], *d.get("test_notes", ())))


def _group_columns(documents: Sequence[Document]) -> list[TableColumn]:
    rows = [f"{d['data']['rows_used']:,}" if "data" in d else NO_VALUE for d in documents]
    groups = [whole(document["by"]) for document in documents]
    return [TableColumn(whole(documents[0]["by_column"]), groups, True), TableColumn("Rows", rows)]


def _outcome_columns(documents: Sequence[Document]) -> list[TableColumn]:
    outcomes = list(map(_outcome, documents))
    return [TableColumn("Outcome", outcomes)] if any(outcomes) else []


def _verdict(documents: Sequence[Document]) -> str:
    outcomes = Counter(map(_outcome, documents))
    notes = []
    if outcomes["no answer"]:
        notes.append(f"{outcomes['no answer']:,} gave no answer")
    if outcomes["ABSENT"]:
        notes.append(f"{outcomes['ABSENT']:,} only in the baseline")
    if outcomes["FAILED"] or outcomes["passed"]:
        notes.append(f"{outcomes['FAILED']:,} failed a check")
    total = counted(len(documents), "group")
    if losses := sum(_winning_benchmark(document) is not None for document in documents):
        notes.append(f"a benchmark does better than any model in {losses:,}")
    return f"{total}: {', '.join(notes)}." if notes else f"{total}."


def _outcome(document: Document) -> str:
    if "error" in document:
        return "ABSENT" if document["checks"] else "no answer"
    if not document["checks"]:
        return ""
    return "passed" if all(check["passed"] for check in document["checks"]) else "FAILED"


def _values(items: Sequence[Document], key: str) -> list[Any]:
    return [math.nan if item.get(key) is None else item[key] for item in items]


def _winning_benchmark(document: Document) -> str | None:
    gaps = {
        label: document[key]["difference"]["estimate"] or 0
        for key, label in _BENCHMARKS.items()
        if document.get(key)
    }
    return min(
        (label for label, gap in gaps.items() if gap < 0), key=gaps.__getitem__, default=None
    )


def _show_models(page: Page, documents: Sequence[Document], answered: Sequence[Document]) -> None:
    best: list[Document] = [d["models"][d["best"]] if "models" in d else {} for d in documents]
    groups = _group_columns(documents)
    columns = [*_score_columns(documents, best, answered[0]), *_outcome_columns(documents)]
    models = dict.fromkeys(
        Labelled(each["label"], each["formula"], each.get("ar"))
        for document in answered
        for each in document["models"]
    )
    names = name_models(list(models), room_beside([*groups, *columns], page.width))
    if len(models) > 1:
        chosen = [names(model.get("label", NO_VALUE)) for model in best]
        groups.append(TableColumn("Best model", chosen, is_text=True))
    page.table([*groups, *columns])
    if any(map(_winning_benchmark, answered)):
        page.explain(["* This benchmark does better than any model."])
    if "nested" in answered[0]:
        page.explain(["Nested: the score of choosing a model inside each fold."])
    _show_totals(page, answered, names)


def _score_columns(
    documents: Sequence[Document], best: Sequence[Document], example: Document
) -> Iterator[TableColumn]:
    def estimates(key: str) -> list[str]:
        return format_column(_values([d.get(key) or {} for d in documents], "estimate"))

    yield TableColumn(
        capitalised(METRICS[example["metric"]].label), format_column(_values(best, "estimate"))
    )
    intervals = [model.get("ci", {}) for model in best]
    level = example["models"][example["best"]]["ci"]["level"]
    yield score_intervals(_values(intervals, "lower"), _values(intervals, "upper"), level)
    benchmarks = {
        key: name for key, name in _BENCHMARKS.items() if any(d.get(key) for d in documents)
    }
    # There is no room for both, and the benchmarks say more.
    if not benchmarks:
        yield TableColumn("In-sample", format_column(_values(best, "in_sample")))
    for key, name in benchmarks.items():
        gaps = _values([(d.get(key) or {}).get("difference", {}) for d in documents], "estimate")
        cells = ["*" * (gap < 0) + cell for gap, cell in zip(gaps, estimates(key), strict=True)]
        yield TableColumn(capitalised(name), cells)
    if "nested" in example:
        yield TableColumn("Nested", estimates("nested"))


def _show_totals(page: Page, answered: Sequence[Document], names: ModelNames) -> None:
    scores = [
        {model["label"]: model["estimate"] for model in d["models"]}
        | {label: d[key]["estimate"] for key, label in _BENCHMARKS.items() if d.get(key)}
        for d in answered
    ]
    labels = list(dict.fromkeys(label for group in scores for label in group))
    table = np.array([_values(scores, label) for label in labels])
    # Groups differ in scale, so means are comparable only over the same ones.
    is_known = np.isfinite(table)
    shared = table[:, is_known[is_known.any(axis=1)].all(axis=0)]
    means = shared.mean(axis=1) if shared.size else np.full(len(labels), np.nan)
    wins = Counter(_winning_benchmark(d) or d["models"][d["best"]]["label"] for d in answered)
    columns = [
        TableColumn("Model", list(map(names, labels)), is_text=True),
        TableColumn(f"Mean {METRICS[answered[0]['metric']].label}", format_column(means.tolist())),
    ]
    notes = []
    if len(labels) > 1:
        columns.append(TableColumn("Wins", [f"{wins[label]:,}" for label in labels]))
        notes.append("Wins: the groups in which it scores best.")
    if shared.shape[1] < len(answered):
        notes.append(
            f"Means are over the {counted(shared.shape[1], 'group')} in which all have a score."
        )
    page.table(columns, "Over all groups")
    page.legend(names.legend)
    page.explain(notes)


def _show_statistics(
    page: Page, documents: Sequence[Document], answered: Sequence[Document]
) -> None:
    # Only levels are left out, as JSON does not tell other coefficients from a --stat.
    every = dict.fromkeys(each["name"] for d in answered for each in d["statistics"])
    shown, rest = abridged(filter(has_level, every), MOST_COEFFICIENTS)
    rows = [
        (document, each)
        for document in documents
        for each in document.get("statistics", [{}])
        if not each or each["name"] in shown or not has_level(each["name"])
    ]
    owners, statistics = [owner for owner, _ in rows], [each for _, each in rows]
    errors, intervals = _values(statistics, "se"), [each.get("ci", {}) for each in statistics]
    ends = _values(intervals, "lower"), _values(intervals, "upper")
    estimates = list(map(Estimate, _values(statistics, "estimate"), *ends, errors))
    names = [whole(each.get("name", NO_VALUE)) for each in statistics]
    page.table(
        [
            *_group_columns(owners),
            TableColumn("Statistic", names, is_text=True),
            TableColumn("Estimate", [each.shown for each in estimates]),
            interval_column(estimates, answered[0]["statistics"][0]["ci"]["level"]),
            TableColumn("SE", list(map(format_number, errors))),
            *_outcome_columns(owners),
        ]
    )
    if rest:
        page.say(f"And {rest}, which --json lists.")
