"""Tables of folds: all of them where they are few or asked for, and otherwise the worst."""

from collections.abc import Iterator, Sequence

import numpy as np

from cvboot.arrays import Ints
from cvboot.report.page import Column, Page
from cvboot.report.words import METRIC_NAMES, figure, figures, heading
from cvboot.settings import Metric
from cvboot.validation.results import Comparison, Fitted, FoldScores, Model

_MOST_LISTED = 30
_WORST = 10


def show_folds(page: Page, result: Comparison, lists_all: bool) -> None:
    for model in result.models if lists_all else [result.models[result.best]]:
        count = sum(len(scores.score) for scores in model.folds)
        of = f", for {model.label}" if len(result.models) > 1 else ""
        if lists_all or (result.lists_folds and count <= _MOST_LISTED) or count <= _WORST:
            picked, title = np.arange(count), f"By {result.fold_noun}{of}"
        else:
            picked, title = _worst(model, result.metric), f"The ten worst {result.fold_noun}s{of}"
        if count > (not lists_all):
            page.table(list(_columns(result, _located(model, picked), lists_all)), title)


def _worst(model: Model, metric: Metric) -> Ints:
    scores = np.concatenate([each.score for each in model.folds])
    keys = scores if metric is Metric.R2 else -scores
    worst = np.argpartition(keys, _WORST)[:_WORST]
    return worst[np.lexsort([worst, keys[worst]])]


def _located(model: Model, picked: Ints) -> list[tuple[FoldScores, int]]:
    rounds, folds = np.divmod(picked, len(model.folds[0].score))
    return [(model.folds[r], fold) for r, fold in zip(rounds.tolist(), folds.tolist(), strict=True)]


def _columns(
    result: Comparison, folds: Sequence[tuple[FoldScores, int]], with_fits: bool
) -> Iterator[Column]:
    name, labels = METRIC_NAMES[result.metric], [scores.round.labels[at] for scores, at in folds]
    if any(scores.round.repeat > 1 for scores, _ in folds):
        yield Column("Repeat", [str(scores.round.repeat) for scores, _ in folds])
    yield Column(heading(result.fold_noun), list(map(str, labels)), isinstance(labels[0], str))
    if result.future and result.future.series.time_column:
        series, ahead = result.future.series, len(result.future.last_value.horizons)
        yield Column("Forecast of", [series.label(int(seen) + ahead - 1) for seen in labels])
    if result.fold_noun != "row":
        yield Column("Train", [f"{scores.round.n_train[at]:,}" for scores, at in folds])
    if result.fold_noun not in ("row", "origin"):
        yield Column("Test", [f"{scores.round.n_test[at]:,}" for scores, at in folds])
    if result.lists_folds:
        yield Column(f"Train {name}", figures([scores.train_score[at] for scores, at in folds]))
    yield Column(f"Test {name}", figures([scores.score[at] for scores, at in folds]))
    if with_fits:
        yield Column("Fit", [_fit(scores.fitted.get(at)) for scores, at in folds], is_text=True)


def _fit(fitted: Fitted | None) -> str:
    if fitted is None:
        return ""
    values = [
        *fitted.parameters.items(),
        *([] if fitted.alpha is None else [("alpha", fitted.alpha)]),
    ]
    return " ".join(f"{name}={figure(value)}" for name, value in values)
