"""The report of cv, loocv and lfo: what was run, the tables, the picture, the verdict."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from cvboot.phrases import counted
from cvboot.report.charts import degree_chart, degree_curves, show_chart
from cvboot.report.estimates import intervals_of
from cvboot.report.fold_tables import show_folds
from cvboot.report.forecast_tables import show_forecast, show_horizons, show_new_rows
from cvboot.report.formatting import (
    capitalised,
    format_column,
    format_number,
    level_name,
    pairs,
    percent,
    unbroken,
    whole,
)
from cvboot.report.headings import describe_models, describe_rows, show_success
from cvboot.report.layout import TableColumn, room_beside
from cvboot.report.names import ModelNames, abridged, count_levels, name_models
from cvboot.report.terminal import Page
from cvboot.validation.metrics import METRICS
from cvboot.validation.results import CVResult, ModelResult, Score

_MOST_SHOWN_PARAMETERS = 12
_MOST_SHOWN_TERMS = 20
_OF_ERRORS = re.compile(r"(alpha|rho|sigma)(\d*)")
_GREEK = {"alpha": "α", "rho": "ρ", "sigma": "σ"}


def show_comparison(page: Page, result: CVResult, lists_all: bool) -> None:
    best, is_alone = result.models[result.best], len(result.models) == 1
    _show_heading(page, result)
    names = _show_models(page, result)
    of, by = ("", "") if is_alone else (f", for {names(best.label)}", f" by {names(best.label)}")
    _show_metrics(page, result, best, of)
    _show_fit(page, result, best)
    if result.future:
        show_horizons(page, result, result.future, of)
    show_folds(page, result, names, lists_all)
    for model in result.models if lists_all else [best]:
        _show_chosen(page, model, names, lists_all)
    if curves := degree_curves(result, names):
        show_chart(page, partial(degree_chart, curves, best))
    page.gap()
    page.say(_verdict(result, best, names), "bold")
    if result.future:
        show_forecast(page, result, result.future, by)
    if result.new_rows:
        show_new_rows(page, result.new_rows, by or f" by {unbroken(best.formula)}")


def _show_heading(page: Page, result: CVResult) -> None:
    page.say(result.description, "bold")
    in_test = result.test_rows.unscored if result.test_rows else 0
    own = replace(result.rows, unscored=result.rows.unscored - in_test)
    subject = describe_models((m.formula for m in result.models), (m.ar for m in result.models))
    page.say(f"{subject}, on {describe_rows(own)}")
    page.notes(own.notes)
    if result.test_rows:
        page.say(
            f"{'Predicting' if result.new_rows else 'Tested on'} {describe_rows(result.test_rows)}"
        )
        page.notes(result.test_rows.notes)
    show_success(page, result.response)


def _benchmarks(result: CVResult) -> list[ModelResult]:
    return list(result.future.benchmarks.values()) if result.future else []


def _unbeaten(result: CVResult) -> list[ModelResult]:
    return [each for each in _benchmarks(result) if each.difference.estimate < 0]


def _show_models(page: Page, result: CVResult) -> ModelNames:
    models = [*result.models, *_benchmarks(result)]
    columns = list(_score_columns(result, models))
    names = name_models(result.models, room_beside(columns, page.width))
    first = TableColumn("Model", [names(model.label) for model in models], is_text=True)
    is_marked = len(result.models) > 1 and not _unbeaten(result)
    page.table([first, *columns], bold_row=result.best if is_marked else None)
    page.legend(names.legend)
    page.explain(_explanations(result))
    page.notes(result.remarks)
    return names


def _explanations(result: CVResult) -> Iterator[str]:
    if result.metric.explanation and not result.family.support.is_binary:
        yield result.metric.explanation
    if not result.future:
        yield "Interval: for the score on new rows of the fit to all rows."
    if len(result.models) > 1 or result.future:
        than = "the best model" if len(result.models) > 1 else "the model"
        yield f"Gap: how much worse than {than}, on the same rows."
    if result.future:
        level = level_name(result.future.level)
        yield f"In {level}: how often the {level} interval held the outcome."
        season = ", and last season the one a cycle before" * bool(result.future.last_season)
        yield f"Last value repeats the latest observation{season}."
    if result.nested:
        yield "Wins: the training sets whose own folds chose it."


def _score_columns(result: CVResult, models: Sequence[ModelResult]) -> Iterator[TableColumn]:
    yield TableColumn(
        capitalised(result.metric.label), format_column([m.score.estimate for m in models])
    )
    level = models[result.best].score.ci.level
    yield intervals_of([model.score for model in models], level)
    yield TableColumn("In-sample", format_column([model.in_sample for model in models]))
    if any(math.isfinite(m.test) and m.test != m.score.estimate for m in models):
        yield TableColumn("Test", format_column([model.test for model in models]))
    if len(models) > 1:
        gaps = format_column([model.difference.estimate for model in models], 3)
        intervals = intervals_of([model.difference for model in models], level)
        cells = list(intervals.cells)
        gaps[result.best], cells[result.best] = "0" if _unbeaten(result) else "best", ""
        yield from (TableColumn("Gap", gaps), TableColumn("Gap interval", cells))
    if result.future:
        yield TableColumn(
            f"In {level_name(result.future.level)}", [percent(m.coverage) for m in models]
        )
    if result.nested:
        yield TableColumn("Wins", [str(wins) for wins in result.nested.wins])


def _show_metrics(page: Page, result: CVResult, best: ModelResult, of: str) -> None:
    held_out, in_sample = best.score.metrics, best.in_sample_metrics
    metrics = [each for each in METRICS.values() if each.is_reported_for(result.family)]
    if not in_sample:
        known = [
            (m.label, held_out[m]) for m in metrics if math.isfinite(held_out.get(m, math.nan))
        ]
        page.gap()
        page.say(f"Held out{of}: {pairs(known, ' ')}")
        return
    columns = [TableColumn("Metric", [each.label for each in metrics], is_text=True)]
    columns += (
        TableColumn(header, [format_number(values.get(each, math.nan)) for each in metrics])
        for header, values in {"Held out": held_out, "In-sample": in_sample}.items()
    )
    page.table(columns, f"By metric{of}")
    page.explain(each.explanation for each in metrics if each.explanation)
    page.gap()


def _show_fit(page: Page, result: CVResult, best: ModelResult) -> None:
    parameters = best.summary.parameters
    greek = {
        name: _GREEK[match[1]] + match[2]
        for name in parameters
        if result.future and (match := _OF_ERRORS.fullmatch(name))
    }
    shown, rest = abridged((n for n in parameters if n not in greek), _MOST_SHOWN_PARAMETERS)
    named = (
        (greek.get(n, n), value) for n, value in parameters.items() if n in shown or n in greek
    )
    parts = [pairs(named, " = "), count_levels(best.summary.fixed_effects), rest]
    if any(parts):
        page.say(f"Fit to all rows: {', and '.join(filter(None, parts))}")
    if len(set(best.alphas)) > 1:
        low, middle, high = (format_number(pick(best.alphas), 3) for pick in (min, median, max))
        page.say(f"Alpha chosen in the folds: {low} to {high}, median {middle}")


def _show_chosen(page: Page, model: ModelResult, names: ModelNames, lists_all: bool) -> None:
    if model.times_chosen is None:
        return
    fits = sum(len(scores.summaries) for scores in model.folds)
    chosen = [(term, count) for term, count in model.times_chosen.items() if count]
    shown: Sequence[tuple[str, int]] = chosen if lists_all else chosen[:_MOST_SHOWN_TERMS]
    columns = [
        TableColumn("Term", [whole(term) for term, _ in shown], is_text=True),
        TableColumn("Chosen", [f"{count:,} of {fits:,}" for _, count in shown]),
    ]
    page.table(columns, f"How often each term was chosen, for {names(model.label)}")
    rest = {"less often": len(chosen) - len(shown), "never": len(model.times_chosen) - len(chosen)}
    if notes := [f"{counted(count, 'term')} {when}" for when, count in rest.items() if count]:
        page.say(f"Also: {', '.join(notes)}.")


def _verdict(result: CVResult, best: ModelResult, names: ModelNames) -> str:
    metric, unbeaten = result.metric.label, _unbeaten(result)
    if len(result.models) == 1:
        in_sample = format_number(best.in_sample)
        clauses = [
            f"Held-out {metric}: {_with_interval(best.score)}, against {in_sample} in sample"
        ]
    else:
        which = "Highest" if result.metric.higher_is_better else "Lowest"
        among = " of the models" if unbeaten else ""
        clauses = [f"{which} {metric}{among}: {names(best.label)}"]
        if result.simplest == result.best:
            clauses[0] += ", which is also the simplest within one SE"
        else:
            simplest = names(result.models[result.simplest].label)
            clauses.append(f"the simplest within one SE is {simplest}")
    if result.nested:
        clauses.append(f"choosing inside each fold scores {_with_interval(result.nested.score)}")
    if unbeaten:
        clauses.append(f"but repeating {_either(unbeaten)} does better")
    elif beaten := [each for each in _benchmarks(result) if each.difference.estimate > 0]:
        subject = "it" if result.simplest == result.best else names(best.label)
        clauses.append(f"{subject} beats repeating {_either(beaten)}")
    return f"{'; '.join(clauses)}."


def _with_interval(score: Score) -> str:
    ci, text = score.ci, format_number(score.estimate)
    if not math.isfinite(ci.upper - ci.lower):
        return text
    return f"{text} {whole(f'({intervals_of([score], ci.level).cells[0]})')}"


def _either(benchmarks: Sequence[ModelResult]) -> str:
    return " or ".join(f"the {each.label}" for each in benchmarks)
