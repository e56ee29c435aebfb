"""What cv, loocv and lfo found. A number that does not exist is NaN."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cvboot.arrays import Floats, Ints, Times
from cvboot.data.counts import RowCounts
from cvboot.data.series import Series
from cvboot.diagnostics import Diagnostic
from cvboot.errors import NotEstimable
from cvboot.formula.response import Response
from cvboot.models.families import Family
from cvboot.models.fit import FitSummary
from cvboot.models.predictive import Predictive, PredictiveKind
from cvboot.validation.intervals import Interval, Risk
from cvboot.validation.metrics import Metric


@dataclass(frozen=True)
class Repeat:
    """One repeat's folds, which all models share."""

    # From 1.
    number: int
    # The frame's rows that are scored, fold by fold, and how many each fold has.
    rows: Ints
    sizes: Ints
    labels: Ints | Sequence[str]
    n_train: Ints
    n_test: Ints


@dataclass(frozen=True)
class FoldScores:
    repeat: Repeat
    scores: Floats
    train_scores: Floats
    # By fold; empty unless asked for.
    summaries: Mapping[int, FitSummary]


@dataclass(frozen=True)
class Predictions:
    """Of a repeat's rows."""

    repeat: Repeat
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
    ci: Interval = field(default_factory=Interval)
    # Each independent unit's part in the mean loss's error, which `slope` carries to the estimate.
    # Their differences pair two models.
    influence: Floats = field(default_factory=lambda: np.zeros(0))
    slope: float = 1.0
    risk: Risk | None = None


@dataclass(frozen=True)
class Difference:
    estimate: float = math.nan
    se: float = math.nan
    ci: Interval = field(default_factory=Interval)


@dataclass(frozen=True)
class Horizon:
    horizon: int
    estimate: float
    se: float
    ci: Interval
    coverage: float


@dataclass(frozen=True)
class ModelResult:
    label: str
    formula: str
    degree: int | None = None
    ar: int | None = None
    penalty: str | None = None
    score: Score = field(default_factory=Score)
    difference: Difference = field(default_factory=Difference)
    in_sample: float = math.nan
    # Only for a yes or no.
    in_sample_metrics: Mapping[Metric, float] = field(default_factory=dict)
    test: float = math.nan
    test_metrics: Mapping[Metric, float] = field(default_factory=dict)
    # Why there is no estimate.
    failure: NotEstimable | None = None
    n_parameters: int = 0
    # To all rows.
    summary: FitSummary = field(default_factory=FitSummary)
    # The number of fits that chose each term.
    times_chosen: Mapping[str, int] | None = None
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
class NestedResult:
    """The score of choosing the best candidate inside each training set."""

    score: Score
    wins: Sequence[int]


@dataclass(frozen=True)
class FittedCurves:
    """A model of one predictor, drawn: its curve on all rows, and on the first folds."""

    name: str
    x: Floats
    grid: Floats
    curve: Floats
    fold_curves: Mapping[str, Floats]


@dataclass(frozen=True)
class Forecast:
    """Of the steps after the series ends, by the best model. Arrays have one value a horizon."""

    # Steps of the series, which go on past its end, and their times.
    steps: Ints
    times: Times
    mean: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class SeriesResult:
    """What only lfo has."""

    series: Series
    # The step of each of the frame's rows.
    steps: Ints
    level: float
    last_value: ModelResult
    # Where the series has a cycle.
    last_season: ModelResult | None = None
    # Or else a sentence on why there is none.
    forecast: Forecast | str = ""

    @property
    def benchmarks(self) -> dict[str, ModelResult]:
        """By their names in JSON and in checks."""
        both = {"last_value": self.last_value, "last_season": self.last_season}
        return {name: each for name, each in both.items() if each}


@dataclass(frozen=True)
class NewRows:
    """The best model's predictions for a --test file with no response; NaN where it has none."""

    # Each row's place in its file, from 1.
    file_rows: Ints
    mean: Floats
    lower: Floats
    upper: Floats
    level: float


@dataclass(frozen=True)
class Shift:
    """Something measured in DATA and in the test file, and the p-value of its difference."""

    name: str
    data: float
    test: float
    p: float


@dataclass(frozen=True)
class Drift:
    """How the test file differs from DATA, for the best model."""

    p: float = math.nan
    errors_p: float = math.nan
    coefficients_p: float = math.nan
    # The errors' mean and SD.
    level: Shift | None = None
    spread: Shift | None = None
    # The few that moved most clearly.
    coefficients: Sequence[Shift] = ()
    # Why there is no p-value.
    reason: str | None = None


@dataclass(frozen=True)
class WorstRow:
    # In its file, from 1.
    row: int
    observed: float
    predicted: float


@dataclass(frozen=True)
class CVResult:
    description: str
    rows: RowCounts
    response: Response
    # For each of the frame's rows, its data row in the file, from 1. May be empty if none is named.
    file_rows: Ints
    family: Family
    metric: Metric
    predictive: PredictiveKind
    models: Sequence[ModelResult]
    best: int
    simplest: int
    diagnostics: Sequence[Diagnostic]
    # What a fold is called: fold, row, group, subset or origin.
    fold_noun: str
    # Whether all folds are listed, or only the worst shown.
    lists_folds: bool
    test_rows: RowCounts | None = None
    nested: NestedResult | None = None
    curves: FittedCurves | None = None
    future: SeriesResult | None = None
    new_rows: NewRows | None = None
    # Set wherever a test file is scored.
    drift: Drift | None = None
    # The best model's: of that test file, or else of DATA.
    worst_rows: Sequence[WorstRow] = ()
    # Sentences on how to read the scores, which are no cause for distrust.
    remarks: Sequence[str] = ()
