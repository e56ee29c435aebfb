"""Models fitted to all of DATA, and scored on a --test file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Bools, Ints
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError, NotEstimable
from cvboot.formula.model_frame import ModelFrame
from cvboot.models.fit import Fit
from cvboot.splits.folds import Folds
from cvboot.splits.splits import Splits
from cvboot.splits.units import Units
from cvboot.validation.candidates import Candidate, predict_repeat
from cvboot.validation.drift import TwoFiles, find_drift
from cvboot.validation.evaluation import Evaluation, evaluate
from cvboot.validation.metrics import METRICS
from cvboot.validation.results import Drift, ModelResult, Predictions, WorstRow
from cvboot.validation.task import Scoring
from cvboot.validation.worst_rows import find_worst_rows

# More held-out errors than this show nothing new, and each further fold may cost a fit.
_ENOUGH_HELD_OUT = 100_000
# Drift names the level that moved only if each has a column. So many products of those are cheap.
_MOST_PRODUCTS = 2 * 10**9


@dataclass(frozen=True)
class OnTestFile:
    both: ModelFrame
    in_test: Bools
    # As fitted to DATA, and the same with their columns on the rows of both files.
    candidates: Sequence[Candidate]
    joined: Sequence[Candidate]
    evaluation: Evaluation

    @classmethod
    def of(
        cls,
        candidates: Sequence[Candidate],
        models: Sequence[ModelResult],
        both: ModelFrame,
        in_test: Bools,
        splits: Splits,
        scoring: Scoring,
        nests: bool,
    ) -> "OnTestFile":
        """The test rows are one fold of the two files joined, tuned by DATA's own inner folds."""
        paths = {}
        for path in dict.fromkeys(candidate.path for candidate in candidates):
            design = both.design(path.design.formula, path.spec.mixing, path.spec.most_dummies)
            paths[path] = replace(path, design=design, factor=None)
        joined = [replace(candidate, path=paths[candidate.path]) for candidate in candidates]
        folds = Folds.from_labels(np.where(in_test, 0, -1), 1, ["test"])
        one_fold = Splits.fixed("", Units(len(in_test)), folds, splits.inner, is_partition=False)
        scoring = replace(scoring, keeps_predictions=True)
        evaluation = evaluate(joined, models, both.response, one_fold, scoring, nests)
        return cls(both, in_test, candidates, joined, evaluation)

    def added_to(self, models: Sequence[ModelResult]) -> list[ModelResult]:
        return [
            replace(own, test=on_test.score.estimate, test_metrics=on_test.score.metrics)
            for own, on_test in zip(models, self.evaluation.models, strict=True)
        ]

    def diagnostics_beside(self, models: Sequence[ModelResult]) -> list[Diagnostic]:
        """What to add to the warnings of these models' folds."""
        failures = [
            diagnostics.not_estimable(f"{model.label} on the test file", other.failure.reason)
            for model, other in zip(models, self.evaluation.models, strict=True)
            if other.failure and not model.failure
        ]
        return [*self.evaluation.diagnostics, *failures]

    def worst_rows(self, model: int) -> list[WorstRow]:
        predictions = self.evaluation.models[model].predictions
        if not predictions:
            return []
        file_rows = self.both.table.file_rows(self.both.frame.rows)
        return find_worst_rows(predictions[0], self.both.response, file_rows)

    def drift(
        self, model: int, held_out: Predictions | None, splits: Splits, group: str | None
    ) -> Drift:
        """`held_out` are from the run's own folds, if it has some. It never costs the result."""
        candidate, tested = self.candidates[model], self.evaluation.models[model].predictions
        if not tested:
            return Drift(reason="the best model cannot predict the test file")
        assert isinstance(candidate.fit, Fit)
        design = self.joined[model].path.design
        try:
            if design.absorbed and len(design) * design.absorbed.n_levels**2 <= _MOST_PRODUCTS:
                design = self.both.design(design.formula)
            files = TwoFiles(
                design.leading(design.width_at(candidate.degree)),
                self.in_test,
                candidate.fit,
                tested[0],
                held_out or predict_alone(_tuned(candidate), _ten_folds(splits)),
                self._groups(group, splits.units),
            )
            return find_drift(files, splits.inner.seed)
        except (DataError, NotEstimable, np.linalg.LinAlgError):
            return Drift(reason="the best model cannot be fitted to parts of the rows")
        except MemoryError:
            return Drift(reason="there is not enough memory")

    def _groups(self, group: str | None, units: Units) -> Ints | None:
        """A test file need not have the column."""
        if group is None or units.groups is None:
            return None
        table = self.both.table
        if all(map(table.sources[1].find, table.parts(group, ":"))):
            return table.labels(group).codes[self.both.frame.rows]
        codes = np.full(len(self.in_test), -1)
        codes[~self.in_test] = units.groups.codes
        return codes


def predict_alone(candidate: Candidate, folds: Folds) -> Predictions:
    """One model's held-out predictions, without the other degrees of its path."""
    path = replace(candidate.path, degrees=[candidate.degree], fits=[candidate.fit])
    alone = replace(candidate, path=path)
    found = predict_repeat([alone], folds, Scoring(METRICS["mse"]))
    return Predictions(found.repeat, found.models[alone].predictive)


def _tuned(candidate: Candidate) -> Candidate:
    """With the alpha that all of DATA chose, as tuning it in each fold takes ten times as long."""
    assert isinstance(candidate.fit, Fit)
    spec = replace(candidate.path.spec, alpha=candidate.fit.alpha)
    return replace(candidate, path=replace(candidate.path, spec=spec))


def _ten_folds(splits: Splits) -> Folds:
    """Of single rows, only as many are predicted as it takes. A few large groups are all needed."""
    folds = splits.inner(np.arange(splits.units.n_rows))
    count = math.ceil(_ENOUGH_HELD_OUT / folds.sizes.max())
    if count >= len(folds) or splits.units.groups is not None or splits.inner.blocked:
        return folds
    return Folds(folds.n_rows, folds.rows[: folds.starts[count]], folds.starts[: count + 1])
