"""What the bootstrap found. A number that does not exist is NaN."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from cvboot.arrays import Floats
from cvboot.data.counts import RowCounts
from cvboot.diagnostics import Diagnostic
from cvboot.formula.response import Response
from cvboot.models.families import Family


class IntervalKind(StrEnum):
    AUTO = "auto"
    JACKKNIFE = "jackknife"
    WILSON = "wilson"
    STUDENT = "student"
    BCA = "bca"
    PERCENTILE = "percentile"
    NORMAL = "normal"


@dataclass(frozen=True)
class Replicates:
    """(resamples, statistics); NaN where a resample gave no value."""

    values: Floats
    # Each resample's own standard errors, where they were asked for.
    se: Floats | None = None
    # Why some gave no value, if that is known.
    reason: str | None = None


@dataclass(frozen=True)
class Interval:
    method: IntervalKind
    lower: float
    upper: float
    # Of Student's t, where the ends come from that.
    df: float = field(default=math.nan, compare=False)


@dataclass(frozen=True)
class Statistic:
    name: str
    estimate: float
    se: float
    # How far another seed would move `se`.
    se_error: float
    bias: float
    classical_se: float
    failed: int
    interval: Interval
    percentile: Interval
    replicates: Floats
    # Two-sided against zero: under 1 - level just where `interval` excludes 0.
    p_value: float
    # For a new observation at an --at point.
    prediction: Interval | None = None
    # Whether it is one of the model's coefficients, and not a --stat or an --at.
    is_coefficient: bool = False
    # Whether zero means no effect, as for a difference and not for a ratio. Reports then show p.
    is_effect: bool = False


@dataclass(frozen=True)
class Band:
    """A model of one numeric predictor: its data, its curve, and an interval at each point."""

    name: str
    x: Floats
    grid: Floats
    curve: Floats
    lower: Floats
    upper: Floats
    # Whether `x` and `grid` count days since 1970.
    is_dates: bool = False


@dataclass(frozen=True)
class BootstrapResult:
    description: str
    method: str
    resamples: int
    level: float
    rows: RowCounts
    statistics: Sequence[Statistic]
    # The statistic that the terminal's histogram shows.
    featured: int
    diagnostics: Sequence[Diagnostic]
    family: Family
    formula: str | None = None
    response: Response | None = None
    block_length: int | None = None
    # The number of levels of each fixed effect, whose coefficients are not among `statistics`.
    fixed_effects: Mapping[str, int] = field(default_factory=dict)
    # Only for --plot.
    band: Band | None = None
