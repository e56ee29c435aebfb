"""What cv, loocv and lfo found. A number that does not exist is NaN."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.data.counts import RowCounts
from cvboot.data.series import Series
from cvboot.diagnostics import Diagnostic
from cvboot.formula.response import Response
from cvboot.models.predictive import Predictive
from cvboot.settings import Family, Metric


@dataclass(frozen=True)
class Round:
    """One repeat's folds, which all models share."""

    repeat: int
    # The frame's rows that are scored, fold by fold, and how many each fold has.
    rows: Ints
    sizes: Ints
    labels: Ints | Sequence[str]
    n_train: Ints
    n_test: Ints

    def fold_means(self, values: Floats) -> Floats:
        """NaN for a fold with no scored rows."""
        if len(values) == len(self.sizes) and self.sizes.all():
            return values
        means, filled = np.full(len(self.sizes), np.nan), self.sizes > 0
        starts = (np.cumsum(self.sizes) - self.sizes)[filled]
        means[filled] = np.add.reduceat(values, starts) / self.sizes[filled]
        return means


@dataclass(frozen=True)
class Fitted:
    """What one fit learned."""

    parameters: Mapping[str, float] = field(default_factory=dict)
    terms: Sequence[str] | None = None
    alpha: float | None = None


@dataclass(frozen=True)
class FoldScores:
    round: Round
    score: Floats
    train_score: Floats
    # By fold; empty unless asked for.
    fitted: Mapping[int, Fitted]


@dataclass(frozen=True)
class Predictions:
    """Of a round's rows."""

    round: Round
    predictive: Predictive
    horizon: int | None = None


@dataclass(frozen=True)
class Score:
    estimate: float = math.nan
    se: float = math.nan
    pooled: float = math.nan
    n_scored: int = 0
    metrics: Mapping[Metric, float] = field(default_factory=dict)
    # The estimate of each repeat.
    repeats: Sequence[float] = ()
    # Each independent unit's part in the estimate's error; their differences pair two models.
    influence: Floats = field(default_factory=lambda: np.zeros(0))


@dataclass(frozen=True)
class Difference:
    estimate: float = math.nan
    se: float = math.nan


@dataclass(frozen=True)
class Horizon:
    horizon: int
    estimate: float
    se: float
    coverage: float


@dataclass(frozen=True)
class Model:
    label: str
    formula: str
    degree: int | None = None
    ar: int | None = None
    score: Score = field(default_factory=Score)
    difference: Difference = field(default_factory=Difference)
    in_sample: float = math.nan
    test: float = math.nan
    # Why there is no estimate.
    reason: str | None = None
    n_parameters: int = 0
    # To all rows.
    fitted: Fitted = field(default_factory=Fitted)
    # The number of fits that chose each term.
    chosen: Mapping[str, int] | None = None
    alphas: Sequence[float] = ()
    folds: Sequence[FoldScores] = ()
    horizons: Sequence[Horizon] = ()
    predictions: Sequence[Predictions] = ()

    @property
    def has_estimate(self) -> bool:
        return math.isfinite(self.score.estimate)

    @property
    def coverage(self) -> float:
        return self.horizons[-1].coverage if self.horizons else math.nan


@dataclass(frozen=True)
class Nested:
    """The score of choosing the best candidate inside each training set."""

    score: Score
    wins: Sequence[int]


@dataclass(frozen=True)
class Sketch:
    """A model of one predictor, drawn: its curve on all rows, and on the first folds."""

    name: str
    x: Floats
    grid: Floats
    curve: Floats
    fold_curves: Mapping[str, Floats]


@dataclass(frozen=True)
class Future:
    """What only lfo has."""

    series: Series
    # The step of each of the frame's rows.
    steps: Ints
    level: float
    last_value: Model


@dataclass(frozen=True)
class Comparison:
    description: str
    rows: RowCounts
    response: Response
    # For each of the frame's rows, its data row in the file, from 1.
    file_rows: Ints
    family: Family
    metric: Metric
    models: Sequence[Model]
    best: int
    simplest: int
    diagnostics: Sequence[Diagnostic]
    # What a fold is called: fold, row, group, subset or origin.
    fold_noun: str
    # Whether all folds are listed, or only the worst shown.
    lists_folds: bool
    test_rows: RowCounts | None = None
    nested: Nested | None = None
    sketch: Sketch | None = None
    future: Future | None = None
