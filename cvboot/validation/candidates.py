"""The models that a run compares, as one flat list, and their predictions on one repeat's folds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics, options
from cvboot.arrays import Bools, Ints
from cvboot.diagnostics import Diagnostic
from cvboot.errors import NotEstimable
from cvboot.formula.model_frame import ModelFrame
from cvboot.models.degree_path import DegreePath, fit_path
from cvboot.models.fit import Fit
from cvboot.models.penalties import PENALTIES
from cvboot.models.spec import Attempt, ModelSpec
from cvboot.splits.folds import Folds, offsets
from cvboot.validation.held_out import predict_held_out
from cvboot.validation.metrics import Metric
from cvboot.validation.results import ModelResult, Repeat
from cvboot.validation.task import FoldTask, HeldOut, Scoring
from cvboot.validation.training_scores import in_sample_scores
from cvboot.validation.unseen import find_unseen


@dataclass(frozen=True, eq=False)
class Candidate:
    """One model. Those of one formula that differ only in degree share a path."""

    label: str
    degree: int | None
    path: DegreePath
    # To all rows.
    fit: Attempt


def parse_specs(
    family: object, select: str | None, penalty: object, alpha: object, refit: bool
) -> list[ModelSpec]:
    """One for each of the penalties, which may be a list such as none,ridge,lasso."""
    names = () if penalty is None else map(str.strip, options.listed(penalty))
    choices: dict[str, str | None] = {"none": None, **PENALTIES}
    chosen = [options.choice("--penalty", name, choices) for name in dict.fromkeys(names)] or [None]
    return [
        ModelSpec.parse(family, select, each, alpha if each or len(chosen) == 1 else None, refit)
        for each in chosen
    ]


def fit_candidates(model_frame: ModelFrame, specs: Sequence[ModelSpec]) -> list[Candidate]:
    """For each formula, each of the `specs` at each degree."""
    candidates = []
    for written, simplified in zip(
        model_frame.formulas, model_frame.simplified().formulas, strict=True
    ):
        for spec in specs:
            formula = written if spec.chooses else simplified
            design = model_frame.design(formula, spec.mixing, spec.most_dummies)
            path = fit_path(design, model_frame.degrees, spec)
            penalty = [spec.penalty or "no penalty"] if len(specs) > 1 else []
            for degree, fit in zip(path.degrees, path.fits, strict=True):
                label = model_frame.label(written, degree, *map(str, penalty))
                candidates.append(Candidate(label, degree, path, fit))
    return candidates


def aliased_columns(candidates: Sequence[Candidate]) -> list[Diagnostic]:
    return diagnostics.aliased([name for each in candidates for name in each.path.aliased])


def fitted_by_path(candidates: Sequence[Candidate]) -> dict[DegreePath, list[Candidate]]:
    """Those that have a fit to all rows, in the order of their path's `fitted`."""
    members: dict[DegreePath, list[Candidate]] = {}
    for candidate in candidates:
        if isinstance(candidate.fit, Fit):
            members.setdefault(candidate.path, []).append(candidate)
    return members


def unscored_results(candidates: Sequence[Candidate], scoring: Scoring) -> list[ModelResult]:
    """What the fits to all rows say, before any row is held out."""
    in_sample: dict[Candidate, tuple[float, dict[Metric, float]]] = {}
    for path, members in fitted_by_path(candidates).items():
        scores = in_sample_scores(scoring.metric, path.fitted, scoring.is_student)
        in_sample.update(zip(members, scores, strict=True))
    results = []
    for candidate in candidates:
        path, fit = candidate.path, candidate.fit
        result = ModelResult(
            candidate.label,
            path.design.formula.text,
            candidate.degree,
            path.spec.ar,
            path.spec.penalty,
        )
        if isinstance(fit, NotEstimable):
            results.append(replace(result, failure=fit))
        else:
            score, metrics = in_sample[candidate]
            results.append(
                replace(
                    result,
                    in_sample=score,
                    in_sample_metrics=metrics,
                    n_parameters=fit.n_parameters,
                    summary=fit.summary(),
                )
            )
    return results


@dataclass(frozen=True)
class RepeatPredictions:
    """All candidates on the same rows. Those without a fit to all rows are absent."""

    repeat: Repeat
    models: Mapping[Candidate, HeldOut]
    # Rows that no model is scored on, and the categories that are the cause.
    unseen_rows: Ints
    unseen: Sequence[str]
    pure_rows: Ints
    pure: Sequence[str]


def predict_repeat(
    candidates: Sequence[Candidate], folds: Folds, scoring: Scoring, number: int = 1
) -> RepeatPredictions:
    members = fitted_by_path(candidates)
    unseen = {path: found for path in members if (found := find_unseen(path.design.cells, folds))}
    tested, unseen_rows = folds, folds.rows[:0]
    if unseen:
        is_unseen = np.logical_or.reduce([each.rows for each in unseen.values()])
        tested, unseen_rows = folds.testing(~is_unseen), folds.testing(is_unseen).test_rows
    models: dict[Candidate, HeldOut] = {}
    for path, own in members.items():
        task = FoldTask(path, scoring, tested, unseen[path].firsts if path in unseen else None)
        models.update(zip(own, predict_held_out(task), strict=True))
    rows, sizes = tested.test_rows, tested.test_sizes
    is_pure, pure = _in_pure_categories(list(models.values()), tested)
    pure_rows = rows[is_pure] if pure else np.arange(0)
    if pure:
        rows, sizes = rows[~is_pure], np.diff(offsets(~is_pure)[tested.test_starts])
        for held in models.values():
            held.predictive = held.predictive[~is_pure]
    labels = np.arange(1, len(folds) + 1) if folds.names is None else folds.names
    repeat = Repeat(number, rows, sizes, labels, folds.train_sizes, folds.test_sizes)
    names = [name for each in unseen.values() for name in each.names]
    return RepeatPredictions(repeat, models, unseen_rows, names, pure_rows, pure)


def _in_pure_categories(models: Sequence[HeldOut], folds: Folds) -> tuple[Bools, list[str]]:
    """The tested rows in a GLM's categories with only one outcome, and those categories."""
    is_pure = np.zeros(len(folds.test_rows), bool)
    names: list[str] = []
    for model in models:
        for fold, categories in model.pure_categories.items():
            slots = slice(*folds.test_starts[fold : fold + 2])
            if (is_missing := np.isnan(model.predictive.location[slots])).any():
                is_pure[slots] |= is_missing
                names += categories
    return is_pure, names
