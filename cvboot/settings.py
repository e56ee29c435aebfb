"""What the user asked for, as small frozen objects that refuse senseless combinations."""

import codecs
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from cvboot import limits
from cvboot.errors import UsageError
from cvboot.phrases import quote


class Metric(StrEnum):
    MSE = "mse"
    RMSE = "rmse"
    MAE = "mae"
    R2 = "r2"
    LOG_SCORE = "log-score"
    ERROR_RATE = "error-rate"

    @property
    def key(self) -> str:
        """The name in JSON and in checks."""
        return self.value.replace("-", "_")


class Family(StrEnum):
    GAUSSIAN = "gaussian"
    BINOMIAL = "binomial"
    POISSON = "poisson"


class Tails(StrEnum):
    NORMAL = "normal"
    T = "t"


class Penalty(StrEnum):
    RIDGE = "ridge"
    LASSO = "lasso"


class Method(StrEnum):
    PAIRS = "pairs"
    RESIDUAL = "residual"
    WILD = "wild"
    BLOCK = "block"
    STATIONARY = "stationary"


class IntervalKind(StrEnum):
    AUTO = "auto"
    PERCENTILE = "percentile"
    NORMAL = "normal"
    BCA = "bca"
    STUDENT = "student"


def refuse(wrong: object, message: str, hint: str) -> None:
    if wrong:
        raise UsageError("usage", message, hint)


def _within(option: str, value: int | None, least: int, most: int = 10**9) -> None:
    hint = f"choose {least} or more." if most == 10**9 else f"choose {least} to {most:,}."
    refuse(value is not None and not least <= value <= most, f"{option} is {value}.", hint)


def _share(option: str, value: float | None, example: float) -> None:
    hint = f"give a fraction between 0 and 1, such as {example}."
    refuse(value is not None and not 0 < value < 1, f"{option} is {value}.", hint)


def _clash(option: str, given: object, others: Mapping[str, object], why: str) -> None:
    for other, value in others.items():
        refuse(given and value, f"{option} cannot be used with {other}.", why)


def _whole_numbers(option: str, text: str, most: int) -> list[int]:
    """Read `2`, `0-10` or `1,3,5` as ascending numbers."""
    numbers: set[int] = set()
    hint = f"give a number, a range or a list, such as 2, 0-3 or 1,3,5, up to {most}."
    for part in text.split(","):
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-:]\s*([0-9]{1,9})\s*)?", part)
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (1, 0)
        refuse(not low <= high <= most, f"{option} is {quote(text)}.", hint)
        numbers.update(range(low, high + 1))
    return sorted(numbers)


@dataclass(frozen=True)
class Reading:
    sep: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    na: list[str] = field(default_factory=list)
    date_format: str | None = None

    def __post_init__(self) -> None:
        sep = self.separator
        usable = sep is None or (len(sep) == 1 and sep.isascii() and sep not in '"\r\n\0')
        refuse(not usable, f"--sep is {quote(sep or '')}.", "give one character, or the word tab.")
        refuse(self.decimal not in (None, ".", ","), "--decimal is not a mark.", "give . or ,")
        try:
            codecs.lookup(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            message = f"--encoding {quote(self.encoding or '')} is unknown."
            raise UsageError("usage", message, "try utf-8, utf-16-le or cp1252.") from None

    @property
    def separator(self) -> str | None:
        return "\t" if self.sep in ("tab", "\\t") else self.sep


@dataclass(frozen=True)
class Run:
    json: bool = False
    check: list[str] = field(default_factory=list)
    baseline: Path | None = None
    by: str | None = None
    plot: Path | None = None
    seed: int = 0
    jobs: int | None = None
    refit: bool = False

    def __post_init__(self) -> None:
        _within("--seed", self.seed, 0, 2**64 - 1)
        _within("--jobs", self.jobs, 1)
        _clash("--plot", self.plot, {"--by": self.by}, "plot one group at a time.")
        refuse(
            self.plot and self.plot.suffix.lower() not in (".png", ".svg", ".pdf"),
            f"--plot cannot write {quote(str(self.plot))}.",
            "end the name in .png, .svg or .pdf.",
        )


@dataclass(frozen=True)
class Polynomial:
    degree: str | None = None
    poly: str | None = None

    def __post_init__(self) -> None:
        refuse(not self.degrees and self.poly, "--poly has no effect alone.", "add --degree.")

    @property
    def degrees(self) -> list[int]:
        return [] if self.degree is None else _whole_numbers("--degree", self.degree, limits.DEGREE)


@dataclass(frozen=True)
class Scoring:
    metric: Metric | None = None
    predictive: Tails = Tails.NORMAL
    per_fold: bool = False
    predictions: Path | None = None

    def metric_for(self, family: Family, default: Metric) -> Metric:
        refuse(
            self.metric is Metric.ERROR_RATE and family is not Family.BINOMIAL,
            "--metric error-rate needs a two-valued response.",
            "use it in cv or loocv with --family binomial, or choose another metric.",
        )
        return self.metric or (default if family is Family.GAUSSIAN else Metric.LOG_SCORE)


@dataclass(frozen=True)
class Fitting:
    family: Family = Family.GAUSSIAN
    select: str | None = None
    penalty: Penalty | None = None
    alpha: float | None = None
    nested: bool = False

    def __post_init__(self) -> None:
        refuse(
            self.select is not None and not re.fullmatch(r"forward|top:[1-9]\d{0,8}", self.select),
            f"--select is {quote(self.select or '')}.",
            "give forward, or top:K such as top:10.",
        )
        if self.alpha is not None:
            refuse(not self.penalty, "--alpha has no effect alone.", "add --penalty.")
            usable = 0 <= self.alpha < math.inf
            refuse(not usable, f"--alpha is {self.alpha}.", "give 0 or more, or leave it out.")
        _clash("--penalty", self.penalty, {"--select": self.select}, "the lasso selects by itself.")
        other_family = {f"--family {self.family}": self.family is not Family.GAUSSIAN}
        _clash("--penalty", self.penalty, other_family, "penalties apply to least squares only.")

    @property
    def top(self) -> int | None:
        """The K of `top:K`."""
        return int(self.select[4:]) if self.select and self.select != "forward" else None

    @property
    def is_least_squares(self) -> bool:
        return self.family is Family.GAUSSIAN and not self.select and not self.penalty


@dataclass(frozen=True)
class Splitting:
    folds: int | None = None
    repeats: int = 1
    fold_column: str | None = None
    holdout: float | None = None
    test: Path | None = None
    group: str | None = None
    stratify: str | None = None
    blocked: bool = False
    gap: int = 0

    def __post_init__(self) -> None:
        _within("--folds", self.folds, 2)
        _within("--repeats", self.repeats, 1, limits.REPEATS)
        _within("--gap", self.gap, 0)
        _share("--holdout", self.holdout, 0.25)
        random = {"--repeats": self.repeats > 1, "--stratify": self.stratify}
        shapes = {"--folds": self.folds, "--holdout": self.holdout, "--blocked": self.blocked}
        _clash(
            "--fold-column", self.fold_column, {**shapes, **random}, "the column fixes the folds."
        )
        _clash("--holdout", self.holdout, {"--folds": self.folds}, "a holdout is a single split.")
        _clash("--blocked", self.blocked, random, "blocks of consecutive rows are not random.")
        refuse(self.gap and not self.blocked, "--gap has no effect alone.", "add --blocked.")
        of_folds = random | {"--group": self.group, "--blocked": self.blocked}
        _clash("--test alone", self.is_test_only, of_folds, "add -k to get folds as well.")
        refuse(
            self.group and self.group in (self.stratify, self.fold_column),
            f"{quote(self.group or '')} cannot both be --group and shape the folds.",
            "to leave out one group at a time, run `cvboot loocv --group`.",
        )

    @property
    def is_test_only(self) -> bool:
        return bool(self.test) and not (self.folds or self.fold_column or self.holdout)


@dataclass(frozen=True)
class LeavingOut:
    leave_out: int = 1
    group: str | None = None

    def __post_init__(self) -> None:
        _within("--leave-out", self.leave_out, 1)


@dataclass(frozen=True)
class Forecasting:
    ar: str | None = None
    time: str | None = None
    min_train: int | None = None
    horizon: int = 1
    window: int | None = None
    last: int | None = None
    level: float = 0.9

    def __post_init__(self) -> None:
        _within("--window", self.window, 2)
        _within("--min-train", self.min_train, 2)
        refuse(
            self.min_train and self.window and self.min_train < self.window,
            f"--min-train {self.min_train} is less than --window {self.window}.",
            "leave it out: the first window is already whole.",
        )
        _within("--horizon", self.horizon, 1, limits.HORIZON)
        _within("--last", self.last, 1)
        _share("--level", self.level, 0.9)
        _ = self.orders

    @property
    def orders(self) -> list[int]:
        return [] if self.ar is None else _whole_numbers("--ar", self.ar, limits.AR_ORDER)


@dataclass(frozen=True)
class Resampling:
    resamples: int = 10_000
    stat: list[str] = field(default_factory=list)
    at: list[str] = field(default_factory=list)
    family: Family = Family.GAUSSIAN
    method: Method | None = None
    block_length: int | None = None
    group: str | None = None
    stratify: str | None = None
    ar: int | None = None
    time: str | None = None
    ci: IntervalKind = IntervalKind.AUTO
    level: float = 0.95
    replicates: Path | None = None

    def __post_init__(self) -> None:
        _within("--resamples", self.resamples, 2, limits.RESAMPLES)
        _within("--block-length", self.block_length, 1)
        _share("--level", self.level, 0.95)
        refuse(self.ar not in (None, 1), f"--ar is {self.ar}.", "the bootstrap supports --ar 1.")
        method = f"--method {self.method}"
        group, strata = {"--group": self.group}, {"--stratify": self.stratify}
        family = {f"--family {self.family}": self.family is not Family.GAUSSIAN}
        others = {"--method": self.method} | group | strata | family
        _clash("--ar", self.ar, others, "it regenerates one normal series from its innovations.")
        _clash(method, self.in_blocks, {**group, **strata}, "blocks run along one series.")
        _clash(method, self.keeps_design, family, "its errors are not additive; resample pairs.")
        _clash(method, self.method is Method.RESIDUAL, group, "use --method wild or pairs.")
        _clash(method, self.method is Method.WILD, strata, "every row keeps its own residual.")
        _clash(
            "--ci bca",
            self.ci is IntervalKind.BCA,
            {method: self.in_blocks, "--ar": self.ar},
            "BCa needs independent rows or groups; use --ci student or percentile.",
        )
        hint = "add --method block or --method stationary."
        refuse(self.block_length and not self.in_blocks, "--block-length has no effect.", hint)
        refuse(
            self.group and self.group == self.stratify,
            "--group and --stratify name the same column.",
            "groups are drawn within strata, so each stratum needs several groups.",
        )

    @property
    def in_blocks(self) -> bool:
        return self.method in (Method.BLOCK, Method.STATIONARY)

    @property
    def keeps_order(self) -> bool:
        """Whether the scheme takes the rows for one series."""
        return self.in_blocks or self.ar is not None

    @property
    def keeps_design(self) -> bool:
        """Whether only the response is redrawn."""
        return self.method in (Method.RESIDUAL, Method.WILD) or self.ar is not None
