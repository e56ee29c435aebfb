"""The report of cv, loocv and lfo: what was run, the tables, the picture, the verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from cvboot.phrases import counted
from cvboot.report.charts import degree_chart, degree_curves, show_chart
from cvboot.report.fold_tables import show_folds
from cvboot.report.formatting import capitalised, format_column, format_number, pairs, percent
from cvboot.report.headings import describe_rows, show_success
from cvboot.report.terminal import Page, TableColumn
from cvboot.validation.metrics import METRICS
from cvboot.validation.results import CVResult, ModelResult

_MOST_SHOWN_PARAMETERS = 12
_MOST_SHOWN_TERMS = 20
_GREEK = {"alpha": "α", "rho": "ρ", "sigma": "σ"}


def show_comparison(page: Page, result: CVResult, lists_all: bool) -> None:
    best = result.models[result.best]
    _show_heading(page, result)
    page.table(
        list(_model_columns(result)), bold_row=result.best if len(result.models) > 1 else None
    )
    _show_best(page, result, best)
    if len(best.horizons) > 1:
        _show_horizons(page, result, best)
    show_folds(page, result, lists_all)
    for model in result.models if lists_all else [best]:
        _show_chosen(page, model, lists_all)
    if curves := degree_curves(result):
        show_chart(page, partial(degree_chart, curves, best))
    page.gap()
    for sentence in _verdict(result, best):
        page.say(sentence, "bold")


def _show_heading(page: Page, result: CVResult) -> None:
    page.say(result.description, "bold")
    in_test = result.test_rows.unscored if result.test_rows else 0
    own = replace(result.rows, unscored=result.rows.unscored - in_test)
    formulas = list(dict.fromkeys(model.formula for model in result.models))
    subject = formulas[0] if len(formulas) == 1 else counted(len(formulas), "formula")
    orders = {model.ar for model in result.models}
    errors = (
        f" with AR({min(filter(None, orders))}) errors" if len(orders) == 1 and any(orders) else ""
    )
    page.say(f"{subject}{errors}, on {describe_rows(own)}")
    page.notes(own.notes)
    if result.test_rows:
        page.say(f"Tested on {describe_rows(result.test_rows)}")
        page.notes(result.test_rows.notes)
    show_success(page, result.response)


def _model_columns(result: CVResult) -> Iterator[TableColumn]:
    models = [*result.models, *([result.future.last_value] if result.future else [])]
    yield TableColumn("Model", [model.label for model in models], is_text=True)
    yield TableColumn(
        capitalised(result.metric.label), format_column([m.score.estimate for m in models])
    )
    yield TableColumn("SE", format_column([model.score.se for model in models], 3))
    yield TableColumn("In-sample", format_column([model.in_sample for model in models]))
    if any(math.isfinite(m.test) and m.test != m.score.estimate for m in models):
        yield TableColumn("Test", format_column([model.test for model in models]))
    if len(models) > 1:
        gaps = format_column([model.difference.estimate for model in models], 3)
        errors = format_column([model.difference.se for model in models], 3)
        gaps[result.best], errors[result.best] = "best", ""
        yield from (TableColumn("Gap", gaps), TableColumn("Gap SE", errors))
    if result.future:
        yield TableColumn(
            f"In {result.future.level * 100:g}%", [percent(m.coverage) for m in models]
        )
    if result.nested:
        yield TableColumn("Wins", [str(wins) for wins in result.nested.wins])


def _show_best(page: Page, result: CVResult, best: ModelResult) -> None:
    page.gap()
    metrics = best.score.metrics
    known = (
        (metric.label, metrics[metric])
        for metric in METRICS.values()
        if math.isfinite(metrics.get(metric, math.nan))
    )
    page.say(f"{'Held out' if len(result.models) == 1 else 'Best, held out'}: {pairs(known, ' ')}")
    parameters, names = best.summary.parameters, _GREEK if result.future else {}
    if 0 < len(parameters) <= _MOST_SHOWN_PARAMETERS:
        named = ((names.get(name, name), value) for name, value in parameters.items())
        page.say(f"Fit to all rows: {pairs(named, ' = ')}")
    if len(set(best.alphas)) > 1:
        low, middle, high = (format_number(pick(best.alphas), 3) for pick in (min, median, max))
        page.say(f"Alpha chosen in the folds: {low} to {high}, median {middle}")


def _show_horizons(page: Page, result: CVResult, best: ModelResult) -> None:
    assert result.future is not None
    steps, naive = best.horizons, result.future.last_value.horizons
    columns = [
        TableColumn("Steps ahead", [str(step.horizon) for step in steps]),
        TableColumn(
            capitalised(result.metric.label), format_column([step.estimate for step in steps])
        ),
        TableColumn("SE", format_column([step.se for step in steps], 3)),
        TableColumn(
            f"In {result.future.level * 100:g}%", [percent(step.coverage) for step in steps]
        ),
        TableColumn("Last value", format_column([step.estimate for step in naive])),
    ]
    page.table(columns, f"By horizon, for {best.label}")


def _show_chosen(page: Page, model: ModelResult, lists_all: bool) -> None:
    if model.times_chosen is None:
        return
    fits = sum(len(scores.summaries) for scores in model.folds)
    chosen = [(term, count) for term, count in model.times_chosen.items() if count]
    shown: Sequence[tuple[str, int]] = chosen if lists_all else chosen[:_MOST_SHOWN_TERMS]
    columns = [
        TableColumn("Term", [term for term, _ in shown], is_text=True),
        TableColumn("Chosen", [f"{count:,} of {fits:,}" for _, count in shown]),
    ]
    page.table(columns, f"How often each term was chosen, for {model.label}")
    rest = {"less often": len(chosen) - len(shown), "never": len(model.times_chosen) - len(chosen)}
    if notes := [f"{counted(count, 'term')} {when}" for when, count in rest.items() if count]:
        page.say(f"Also: {', '.join(notes)}.")


def _verdict(result: CVResult, best: ModelResult) -> Iterator[str]:
    name = result.metric.label
    if len(result.models) == 1:
        se = f" ± {format_number(best.score.se, 3)} (SE)" if np.isfinite(best.score.se) else ""
        held_out, in_sample = format_number(best.score.estimate), format_number(best.in_sample)
        yield f"Held-out {name}: {held_out}{se}, against {in_sample} in sample."
    else:
        simplest = result.models[result.simplest]
        which = "Highest" if result.metric.higher_is_better else "Lowest"
        other = (
            "It is also the simplest within one SE."
            if simplest is best
            else f"Simplest within one SE: {simplest.label}."
        )
        yield f"{which} {name}: {best.label}. {other}"
    if result.nested:
        nested = result.nested.score
        yield (
            f"Choosing inside each fold, the {name} is {format_number(nested.estimate)} ± "
            f"{format_number(nested.se, 3)}; the winner's own is "
            f"{format_number(best.score.estimate)}."
        )
    if result.future and result.future.last_value.difference.estimate < 0:
        yield "Repeating the last value does better."
