"""The work of predicting held-out rows, which cv, loocv and lfo state in one way."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cvboot import options
from cvboot.arrays import Bools, Floats, Index, Rows
from cvboot.diagnostics import Diagnostic
from cvboot.errors import NotEstimable
from cvboot.models.ar.feedback import Feedback
from cvboot.models.ar.forecast import OriginFits, forecast
from cvboot.models.degree_path import DegreePath, too_few_rows
from cvboot.models.families import Family
from cvboot.models.fit import Fit, FitSummary, predict
from cvboot.models.predictive import Predictive, PredictiveKind
from cvboot.splits.folds import Folds
from cvboot.splits.origins import Origins
from cvboot.validation.metrics import RANKING_METRICS, Metric, metrics_of


@dataclass(frozen=True)
class Scoring:
    """How predictions are judged, and what is kept beside the scores."""

    metric: Metric
    predictive: PredictiveKind = PredictiveKind.NORMAL
    keeps_train_scores: bool = False
    keeps_parameters: bool = False
    keeps_predictions: bool = False
    # Of the intervals for the scores, and for any new rows.
    level: float = 0.95

    @classmethod
    def parse(
        cls,
        metric: object,
        predictive: object,
        family: Family,
        per_fold: bool,
        keeps_predictions: bool,
        level: object = 0.95,
    ) -> "Scoring":
        """From the options of these names."""
        name = family.default_metric if metric is None else metric
        chosen = options.choice("--metric", name, RANKING_METRICS)
        usable = ", ".join(each.name for each in metrics_of(family) if each.can_rank)
        options.refuse(
            not chosen.applies_to(family),
            f"--metric {chosen.name} is not for a {family.name} response.",
            f"choose one of {usable}; for a yes or no, use cv or loocv with --family binomial.",
        )
        kind = options.choice("--predictive", predictive, {k.value: k for k in PredictiveKind})
        return cls(
            chosen,
            kind,
            per_fold,
            per_fold,
            keeps_predictions,
            options.fraction("--level", level, 0.95),
        )

    @property
    def is_student(self) -> bool:
        return self.predictive is PredictiveKind.T


@dataclass
class HeldOut:
    """One model on every split of a task. The dicts are by split."""

    predictive: Predictive
    train_scores: Floats
    summaries: dict[int, FitSummary] = field(default_factory=dict)
    failures: dict[int, NotEstimable] = field(default_factory=dict)
    # A GLM's categories with one outcome, for which a split's predictions are NaN.
    pure_categories: dict[int, Sequence[str]] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)


# Each model's predictions, and which splits are still to be refitted.
Predicted = tuple[list[HeldOut], Bools]


@dataclass(frozen=True)
class Task(ABC):
    """The fitted models of one path, each to be fitted again to every split's training rows."""

    path: DegreePath
    scoring: Scoring

    @property
    @abstractmethod
    def has_test_rows(self) -> Bools:
        """For each split."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of one model's predictions from all the splits."""

    @abstractmethod
    def slots(self, split: int) -> Index:
        """Where a split's predictions go in that shape."""

    @abstractmethod
    def train(self, split: int) -> Rows: ...

    @abstractmethod
    def predict(self, fits: Sequence[Fit], split: int) -> list[Predictive | NotEstimable]:
        """The split's predictions by each of some fits to its training rows."""

    def blank(self) -> list[HeldOut]:
        """For each model, with nothing predicted yet."""
        count = len(self.has_test_rows)
        return [
            HeldOut(self.blank_predictive(self.shape), np.full(count, np.nan))
            for _ in self.path.fitted
        ]

    def blank_predictive(self, shape: tuple[int, ...]) -> Predictive:
        return Predictive.blank(self.path.spec.family, shape, self.scoring.is_student)


@dataclass(frozen=True)
class FoldTask(Task):
    """Predictions are aligned with the folds' tested rows."""

    folds: Folds
    # Over the withheld rows: the first of each category that a fold takes away whole.
    anchors: Bools | None = None

    @property
    def has_test_rows(self) -> Bools:
        return self.folds.test_sizes > 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (int(self.folds.test_sizes.sum()),)

    def slots(self, split: int) -> slice:
        return slice(*self.folds.test_starts[split : split + 2])

    def train(self, split: int) -> Rows:
        return self.folds.train(split)

    def predict(self, fits: Sequence[Fit], split: int) -> list[Predictive | NotEstimable]:
        predictives = predict(fits, self.folds.test(split), self.scoring.is_student)
        return [
            predictive
            if fit.pure_categories or not np.isnan(predictive.location).any()
            else _why_not(fit)
            for fit, predictive in zip(fits, predictives, strict=True)
        ]


def _why_not(fit: Fit) -> NotEstimable:
    if not fit.aliased:
        return NotEstimable("its predictions are not finite")
    if fit.rank == fit.n:
        return too_few_rows(fit)
    name = fit.basis.design.columns[fit.aliased[-1]].name
    return NotEstimable(f"a training set does not determine the coefficient of {name}")


@dataclass(frozen=True)
class OriginTask(Task):
    """Predictions are (origins, horizons)."""

    origins: Origins

    @property
    def has_test_rows(self) -> Bools:
        return np.ones(len(self.origins), bool)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.origins), self.origins.horizon)

    def slots(self, split: int) -> int:
        return split

    def train(self, split: int) -> Rows:
        return slice(self.origins.low[split], self.origins.high[split])

    def predict(self, fits: Sequence[Fit], split: int) -> list[Predictive | NotEstimable]:
        return [self._forecast(fit, split) for fit in fits]

    def blank_predictive(self, shape: tuple[int, ...]) -> Predictive:
        own = super().blank_predictive(shape)
        if self.scoring.is_student:
            return own
        scale, df = (np.full(shape, np.nan, order="F") for _ in range(2))
        return replace(own, interval_scale=scale, interval_df=df)

    def _forecast(self, fit: Fit, split: int) -> Predictive:
        is_student, horizon = self.scoring.is_student, self.origins.horizon
        at_origin = OriginFits.of_one(fit, int(self.origins.seen[split]))
        feedback = Feedback.of(self.path.design, horizon)
        by_horizon = self.blank_predictive((horizon,))
        for step, ahead in enumerate(
            forecast(at_origin, self.origins, np.array([[split]]), feedback, is_student)
        ):
            by_horizon[step] = ahead[0, 0]
        return by_horizon
