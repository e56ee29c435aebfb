"""The report of cv, loocv and lfo: what was run, the tables, the picture, the verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

import numpy as np

from cvboot.phrases import counted
from cvboot.report.charts import degree_chart, show_chart
from cvboot.report.curves import degree_curves
from cvboot.report.fold_tables import show_folds
from cvboot.report.page import Column, Page, describe_rows
from cvboot.report.words import METRIC_NAMES, figure, figures, heading, pairs, percent
from cvboot.settings import Metric
from cvboot.validation.results import Comparison, Model

_MOST_SHOWN_PARAMETERS = 12
_MOST_SHOWN_TERMS = 20
_GREEK = {"alpha": "α", "rho": "ρ", "sigma": "σ"}


def show_comparison(page: Page, result: Comparison, lists_all: bool) -> None:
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


def _show_heading(page: Page, result: Comparison) -> None:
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
    page.success(result.response)


def _model_columns(result: Comparison) -> Iterator[Column]:
    models = [*result.models, *([result.future.last_value] if result.future else [])]
    yield Column("Model", [model.label for model in models], is_text=True)
    yield Column(heading(METRIC_NAMES[result.metric]), figures([m.score.estimate for m in models]))
    yield Column("SE", figures([model.score.se for model in models], 3))
    yield Column("In-sample", figures([model.in_sample for model in models]))
    if any(math.isfinite(m.test) and m.test != m.score.estimate for m in models):
        yield Column("Test", figures([model.test for model in models]))
    if len(models) > 1:
        gaps = figures([model.difference.estimate for model in models], 3)
        errors = figures([model.difference.se for model in models], 3)
        gaps[result.best], errors[result.best] = "best", ""
        yield from (Column("Gap", gaps), Column("Gap SE", errors))
    if result.future:
        yield Column(f"In {result.future.level * 100:g}%", [percent(m.coverage) for m in models])
    if result.nested:
        yield Column("Wins", [str(wins) for wins in result.nested.wins])


def _show_best(page: Page, result: Comparison, best: Model) -> None:
    page.gap()
    metrics = best.score.metrics
    known = (
        (METRIC_NAMES[m], metrics[m]) for m in Metric if math.isfinite(metrics.get(m, math.nan))
    )
    page.say(f"{'Held out' if len(result.models) == 1 else 'Best, held out'}: {pairs(known, ' ')}")
    parameters, names = best.fitted.parameters, _GREEK if result.future else {}
    if 0 < len(parameters) <= _MOST_SHOWN_PARAMETERS:
        named = ((names.get(name, name), value) for name, value in parameters.items())
        page.say(f"Fit to all rows: {pairs(named, ' = ')}")
    if len(set(best.alphas)) > 1:
        low, middle, high = (figure(pick(best.alphas), 3) for pick in (min, median, max))
        page.say(f"Alpha chosen in the folds: {low} to {high}, median {middle}")


def _show_horizons(page: Page, result: Comparison, best: Model) -> None:
    assert result.future is not None
    steps, naive = best.horizons, result.future.last_value.horizons
    columns = [
        Column("Steps ahead", [str(step.horizon) for step in steps]),
        Column(heading(METRIC_NAMES[result.metric]), figures([step.estimate for step in steps])),
        Column("SE", figures([step.se for step in steps], 3)),
        Column(f"In {result.future.level * 100:g}%", [percent(step.coverage) for step in steps]),
        Column("Last value", figures([step.estimate for step in naive])),
    ]
    page.table(columns, f"By horizon, for {best.label}")


def _show_chosen(page: Page, model: Model, lists_all: bool) -> None:
    if model.chosen is None:
        return
    fits = sum(len(scores.fitted) for scores in model.folds)
    chosen = [(term, count) for term, count in model.chosen.items() if count]
    shown: Sequence[tuple[str, int]] = chosen if lists_all else chosen[:_MOST_SHOWN_TERMS]
    columns = [
        Column("Term", [term for term, _ in shown], is_text=True),
        Column("Chosen", [f"{count:,} of {fits:,}" for _, count in shown]),
    ]
    page.table(columns, f"How often each term was chosen, for {model.label}")
    rest = {"less often": len(chosen) - len(shown), "never": len(model.chosen) - len(chosen)}
    if notes := [f"{counted(count, 'term')} {when}" for when, count in rest.items() if count]:
        page.say(f"Also: {', '.join(notes)}.")


def _verdict(result: Comparison, best: Model) -> Iterator[str]:
    name = METRIC_NAMES[result.metric]
    if len(result.models) == 1:
        se = f" ± {figure(best.score.se, 3)} (SE)" if np.isfinite(best.score.se) else ""
        held_out, in_sample = figure(best.score.estimate), figure(best.in_sample)
        yield f"Held-out {name}: {held_out}{se}, against {in_sample} in sample."
    else:
        simplest = result.models[result.simplest]
        which = "Highest" if result.metric is Metric.R2 else "Lowest"
        other = (
            "It is also the simplest within one SE."
            if simplest is best
            else f"Simplest within one SE: {simplest.label}."
        )
        yield f"{which} {name}: {best.label}. {other}"
    if result.nested:
        nested = result.nested.score
        yield (
            f"Choosing inside each fold, the {name} is {figure(nested.estimate)} ± "
            f"{figure(nested.se, 3)}; the winner's own is {figure(best.score.estimate)}."
        )
    if result.future and result.future.last_value.difference.estimate < 0:
        yield "Repeating the last value does better."
