"""Tables of folds: all of them where they are few or asked for, and otherwise the worst."""

from collections.abc import Iterator, Sequence

import numpy as np

from cvboot.arrays import Ints
from cvboot.models.fit import FitSummary
from cvboot.report.formatting import capitalised, format_column, format_number, whole
from cvboot.report.layout import TableColumn
from cvboot.report.names import ModelNames
from cvboot.report.terminal import Page
from cvboot.validation.metrics import Metric
from cvboot.validation.results import CVResult, FoldScores, ModelResult

_MOST_LISTED = 30
_WORST = 10


def show_folds(page: Page, result: CVResult, names: ModelNames, lists_all: bool) -> None:
    for model in result.models if lists_all else [result.models[result.best]]:
        count = sum(len(scores.scores) for scores in model.folds)
        of = f", for {names(model.label)}" if len(result.models) > 1 else ""
        picked: Ints
        if lists_all or (result.lists_folds and count <= _MOST_LISTED) or count <= _WORST:
            picked, title = np.arange(count), f"By {result.fold_noun}{of}"
        else:
            picked, title = (
                _worst(model, result.metric),
                f"The ten worst of {count:,} {result.fold_noun}s{of}",
            )
        if count > 1 or (count and lists_all):
            page.table(list(_columns(result, _located(model, picked), lists_all)), title)
            if result.future:
                page.explain(["Origin: the number of steps seen before the forecast."])


def _worst(model: ModelResult, metric: Metric) -> Ints:
    keys = metric.as_loss(np.concatenate([each.scores for each in model.folds]))
    keys *= -1
    worst = np.argpartition(keys, _WORST)[:_WORST]
    return worst[np.lexsort([worst, keys[worst]])]


def _located(model: ModelResult, picked: Ints) -> list[tuple[FoldScores, int]]:
    rounds, folds = np.divmod(picked, len(model.folds[0].scores))
    return [(model.folds[r], fold) for r, fold in zip(rounds.tolist(), folds.tolist(), strict=True)]


def _columns(
    result: CVResult, folds: Sequence[tuple[FoldScores, int]], with_fits: bool
) -> Iterator[TableColumn]:
    name, labels = result.metric.label, [scores.repeat.labels[at] for scores, at in folds]
    if any(scores.repeat.number > 1 for scores, _ in folds):
        yield TableColumn("Repeat", [str(scores.repeat.number) for scores, _ in folds])
    yield TableColumn(
        capitalised(result.fold_noun),
        [whole(str(each)) for each in labels],
        isinstance(labels[0], str),
    )
    if result.future and result.future.series.time_column:
        series, ahead = result.future.series, len(result.future.last_value.horizons)
        yield TableColumn("Forecast of", [series.label(int(seen) + ahead - 1) for seen in labels])
    if result.fold_noun != "row":
        yield TableColumn("Train", [f"{scores.repeat.n_train[at]:,}" for scores, at in folds])
    if result.fold_noun not in ("row", "origin"):
        yield TableColumn("Test", [f"{scores.repeat.n_test[at]:,}" for scores, at in folds])
    if result.lists_folds:
        yield TableColumn(
            f"Train {name}", format_column([scores.train_scores[at] for scores, at in folds])
        )
    is_single = all(scores.repeat.n_test[at] <= 1 for scores, at in folds)
    header = capitalised(result.metric.row_label or name) if is_single else f"Test {name}"
    yield TableColumn(header, format_column([scores.scores[at] for scores, at in folds]))
    if with_fits:
        yield TableColumn(
            "Fit", [_fit(scores.summaries.get(at)) for scores, at in folds], is_text=True
        )


def _fit(fitted: FitSummary | None) -> str:
    if fitted is None:
        return ""
    values = [
        *fitted.parameters.items(),
        *([] if fitted.alpha is None else [("alpha", fitted.alpha)]),
    ]
    return " ".join(whole(f"{name}={format_number(value)}") for name, value in values)
