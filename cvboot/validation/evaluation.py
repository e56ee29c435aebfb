"""Score candidates on every repeat of some folds, and keep what the report needs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cvboot import diagnostics, parallel
from cvboot.arrays import Floats
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError, NotEstimable
from cvboot.formula.columns import term_name
from cvboot.formula.response import Response
from cvboot.models.fit import Fit
from cvboot.phrases import listing
from cvboot.splits.splits import Splits
from cvboot.validation.accumulator import LossAccumulator
from cvboot.validation.candidates import Candidate, predict_repeat
from cvboot.validation.intervals import Training
from cvboot.validation.metrics import metrics_of
from cvboot.validation.nested import choose_in_folds
from cvboot.validation.results import FoldScores, ModelResult, NestedResult, Predictions, Repeat
from cvboot.validation.task import HeldOut, Scoring
from cvboot.validation.training_scores import for_scores

_NESTED = "the nested choice"


@dataclass(frozen=True)
class Evaluation:
    models: list[ModelResult]
    accumulator: LossAccumulator
    rows_unscored: int
    diagnostics: list[Diagnostic]
    nested: NestedResult | None = None


@dataclass
class _Record:
    """One model's repeats so far."""

    folds: list[FoldScores] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)
    failures: list[NotEstimable] = field(default_factory=list)

    def add(self, repeat: Repeat, held: HeldOut, mean_losses: Floats, scoring: Scoring) -> None:
        # Rows are needed again only for predictions, and a repeat's take as much room as a column.
        without_rows = replace(repeat, rows=np.arange(0))
        self.folds.append(FoldScores(without_rows, mean_losses, held.train_scores, held.summaries))
        self.failures += held.failures.values()
        if scoring.keeps_predictions:
            self.predictions.append(Predictions(repeat, held.predictive))


def evaluate(
    candidates: Sequence[Candidate],
    results: Sequence[ModelResult],
    response: Response,
    splits: Splits,
    scoring: Scoring,
    nests: bool,
) -> Evaluation:
    """Add their held-out scores to the candidates' `results`."""
    metrics = metrics_of(candidates[0].path.spec.family)
    accumulator = LossAccumulator(
        scoring.metric, metrics, response, splits.units, 0, scoring.level, splits.inner.blocked
    )
    records = {candidate: _Record() for candidate in candidates}
    wins: Counter[Candidate | None] = Counter()
    is_unseen, is_pure = np.zeros((2, len(response)), bool)
    unseen: dict[str, None] = {}
    pure = dict.fromkeys(
        n for c in candidates if isinstance(c.fit, Fit) for n in c.fit.pure_categories
    )
    for number in parallel.tracked(range(1, splits.repeats + 1), splits.repeats, "Repeats"):
        folds = splits.folds(number)
        found = predict_repeat(candidates, folds, scoring, number)
        is_unseen[found.unseen_rows] = is_pure[found.pure_rows] = True
        unseen |= dict.fromkeys(found.unseen)
        pure |= dict.fromkeys(found.pure)
        accumulator.start(found.repeat)
        models = list(found.models.items())
        spread = for_scores(len(folds.rows))
        losses = spread(lambda model: accumulator.add(model[0], model[1].predictive), models)
        for (candidate, held), mean_losses in zip(models, losses, strict=True):
            records[candidate].add(found.repeat, held, mean_losses, scoring)
        if nests and models:
            chosen, winners = choose_in_folds(found, response, splits, folds, scoring)
            accumulator.add(_NESTED, chosen)
            wins.update(winners)
    if accumulator.is_empty:
        raise _nothing_to_score([*unseen, *pure])
    notes = list(splits.diagnostics)
    if is_unseen.any():
        notes.append(diagnostics.unseen_categories(int(is_unseen.sum()), list(unseen)))
    if pure:
        notes.append(diagnostics.pure_categories(list(pure), int(is_pure.sum())))
    m, covers_rows = float(found.repeat.n_train.mean()), len(folds.rows) == folds.n_rows
    trainings = {
        candidate: Training(candidate.fit, result.in_sample, m, len(splits.units), covers_rows)
        for candidate, result in zip(candidates, results, strict=True)
        if isinstance(candidate.fit, Fit)
    }
    nested = None
    if wins:
        # The commonest winner stands for the procedure.
        usual = max(trainings, key=wins.__getitem__)
        score = accumulator.score(_NESTED, trainings[usual])
        nested = NestedResult(score, [wins[candidate] for candidate in candidates])
    if nested and np.isnan(nested.score.estimate):
        reason = "in some fold no candidate could be chosen, or the chosen one not fitted"
        notes.append(diagnostics.not_estimable(_NESTED, reason))
    scored = [
        _with_scores(result, trainings.get(candidate), candidate, records[candidate], accumulator)
        for result, candidate in zip(results, candidates, strict=True)
    ]
    return Evaluation(scored, accumulator, int((is_unseen | is_pure).sum()), notes, nested)


def _nothing_to_score(categories: Sequence[str]) -> DataError:
    message = (
        "No held-out row can be scored, as each has a category that its training rows cannot "
        f"determine: {listing(categories, 3)}."
    )
    return DataError("unseen_category", message, "check the spelling, or leave the column out.")


def _with_scores(
    result: ModelResult,
    training: Training | None,
    candidate: Candidate,
    record: _Record,
    accumulator: LossAccumulator,
) -> ModelResult:
    if isinstance(candidate.fit, NotEstimable):
        return result
    folds = [replace(each, scores=accumulator.as_scores(each.scores)) for each in record.folds]
    if record.failures:
        return replace(result, failure=record.failures[0], folds=folds)
    summaries = [summary for each in folds for summary in each.summaries.values()]
    times_chosen = None
    if candidate.fit.terms is not None:
        counts = Counter(dict.fromkeys(map(term_name, candidate.path.design.formula.terms), 0))
        counts.update(term for summary in summaries for term in summary.terms or ())
        times_chosen = dict(counts.most_common())
    return replace(
        result,
        score=accumulator.score(candidate, training),
        times_chosen=times_chosen,
        alphas=[summary.alpha for summary in summaries if summary.alpha is not None],
        folds=folds,
        predictions=record.predictions,
    )
