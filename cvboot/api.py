"""The four commands, as functions. Keywords are the long options, and take their texts too.

Each parses its options, and only then imports the engine that it needs.
"""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from cvboot import options
from cvboot.result import Result

if TYPE_CHECKING:
    from cvboot.report.outputs import OutputFile
    from cvboot.splits.k_fold import KFold
    from cvboot.splits.leave_out import LeaveOut

# A pandas DataFrame, an Arrow table, or the path of a CSV or Parquet file.
Data: TypeAlias = Any
Texts: TypeAlias = str | Iterable[str]
# One column, or several to be joined.
Columns: TypeAlias = str | Iterable[str] | None
Whole: TypeAlias = int | str
Wholes: TypeAlias = int | str | Iterable[int] | None
Real: TypeAlias = float | str
Output: TypeAlias = "str | os.PathLike[str] | OutputFile | None"


class CommonOptions(TypedDict, total=False):
    """The keywords that every command takes."""

    degree: Wholes
    poly: str | None
    check: Texts | None
    baseline: str | os.PathLike[str] | Result | None
    by: Columns
    where: str | None
    weights: str | None
    plot: Output
    seed: Whole
    jobs: Whole | None
    refit: bool
    sep: str | None
    decimal: str | None
    encoding: str | None
    na: str | float | Iterable[str | float] | None
    date_format: str | None


class FittingOptions(CommonOptions, total=False):
    """The keywords that `cv` and `loocv` share."""

    family: str
    select: str | None
    penalty: Texts | None
    alpha: Real | None
    nested: bool
    metric: str | None
    predictive: str
    per_fold: bool
    predictions: Output
    level: Real


def cv(
    data: Data,
    formula: Texts,
    *,
    folds: Whole | None = None,
    repeats: Whole = 1,
    fold_column: Columns = None,
    holdout: Real | None = None,
    test: Data = None,
    group: Columns = None,
    stratify: Columns = None,
    blocked: bool = False,
    gap: Whole = 0,
    **shared: Unpack[FittingOptions],
) -> Result:
    """Score one formula, or a list of them, on folds, a holdout or `test` data.

    Raises `CvbootError` if the options or the data give no answer.
    """
    from cvboot.splits.k_fold import KFold

    plan = KFold.parse(
        folds=folds,
        repeats=repeats,
        fold_column=options.columns(fold_column),
        holdout=holdout,
        group=options.columns(group),
        stratify=options.columns(stratify),
        blocked=blocked,
        gap=gap,
        has_test_file=test is not None,
    )
    return _cross_validate("cv", data, test, formula, plan, **shared)


def loocv(
    data: Data,
    formula: Texts,
    *,
    leave_out: Whole = 1,
    group: Columns = None,
    **shared: Unpack[FittingOptions],
) -> Result:
    """Score one formula, or a list of them, by predicting each row or group from all the others.

    Raises `CvbootError` if the options or the data give no answer.
    """
    from cvboot.splits.leave_out import LeaveOut

    plan = LeaveOut(options.whole_number("--leave-out", leave_out, 1), options.columns(group))
    return _cross_validate("loocv", data, None, formula, plan, **shared)


def _cross_validate(
    command: str,
    data: Data,
    test: Data,
    formula: Texts,
    plan: "KFold | LeaveOut",
    /,
    *,
    family: str = "gaussian",
    select: str | None = None,
    penalty: Texts | None = None,
    alpha: Real | None = None,
    nested: bool = False,
    metric: str | None = None,
    predictive: str = "normal",
    per_fold: bool = False,
    predictions: Output = None,
    level: Real = 0.95,
    **common: Unpack[CommonOptions],
) -> Result:
    from cvboot.run import Run
    from cvboot.validation.candidates import parse_specs
    from cvboot.validation.cross_validation import CrossValidation
    from cvboot.validation.task import Scoring

    run = Run.parse(command, predictions, **common)
    specs = parse_specs(family, select, penalty, alpha, run.refit)
    analysis = CrossValidation(
        run.formulas(formula),
        plan,
        specs,
        Scoring.parse(metric, predictive, specs[0].family, per_fold, run.keeps_rows, level),
        nested,
        run.seed,
        keeps_curves=run.plot is not None,
        has_checks=bool(run.checks.conditions),
        writes_predictions=run.export is not None,
    )
    return run.execute(analysis, data, test)


def lfo(
    data: Data,
    formula: Texts,
    *,
    ar: Wholes = None,
    time: Columns = None,
    min_train: Whole | None = None,
    horizon: Whole = 1,
    window: Whole | None = None,
    last: Whole | None = None,
    level: Real = 0.9,
    metric: str = "log-score",
    predictive: str = "normal",
    per_fold: bool = False,
    predictions: Output = None,
    **common: Unpack[CommonOptions],
) -> Result:
    """Leave the future out: fit a series up to each step, and score what it forecasts.

    Raises `CvbootError` if the options or the data give no answer.
    """
    from cvboot import limits
    from cvboot.models.families import GAUSSIAN
    from cvboot.run import Run
    from cvboot.splits.origins import RollingOrigin
    from cvboot.validation.leave_future_out import LeaveFutureOut
    from cvboot.validation.task import Scoring

    run = Run.parse("lfo", predictions, **common)
    analysis = LeaveFutureOut(
        run.formulas(formula),
        RollingOrigin.parse(options.columns(time, ","), min_train, horizon, window, last),
        options.whole_numbers("--ar", ar, limits.AR_ORDER),
        Scoring.parse(metric, predictive, GAUSSIAN, per_fold, run.keeps_rows),
        options.fraction("--level", level, 0.9),
        run.refit,
        has_checks=bool(run.checks.conditions),
    )
    return run.execute(analysis, data)


def bootstrap(
    data: Data,
    formula: str | None = None,
    *,
    resamples: Whole = 10_000,
    stat: Texts | None = None,
    at: str | Mapping[str, object] | Iterable[str | Mapping[str, object]] | None = None,
    family: str = "gaussian",
    method: str | None = None,
    block_length: Whole | None = None,
    group: Columns = None,
    stratify: Columns = None,
    ar: Whole | None = None,
    time: Columns = None,
    ci: str = "auto",
    level: Real = 0.95,
    replicates: Output = None,
    **common: Unpack[CommonOptions],
) -> Result:
    """Give standard errors and intervals for a model's coefficients, or for any statistic.

    Raises `CvbootError` if the options or the data give no answer.
    """
    from cvboot.models.spec import ModelSpec
    from cvboot.resampling.bootstrap import Bootstrap
    from cvboot.resampling.plan import ResamplingPlan
    from cvboot.resampling.points import point_texts
    from cvboot.resampling.statistics import parse_stat
    from cvboot.run import Run

    run = Run.parse("bootstrap", replicates, **common)
    plan = ResamplingPlan.parse(
        method=method,
        ar=ar,
        resamples=resamples,
        block_length=block_length,
        group=options.columns(group),
        stratify=options.columns(stratify),
        time=options.columns(time, ","),
        ci=ci,
        level=level,
    )
    analysis = Bootstrap(
        run.formulas(formula),
        [parse_stat(text) for text in options.repeated(stat)],
        point_texts(at),
        plan,
        ModelSpec.parse(family, None, None, None, run.refit),
        run.seed,
        keeps_band=run.plot is not None,
    )
    return run.execute(analysis, data)
