"""The four commands. Each hands its options to the library's function of the same name."""

from typing import Annotated

import typer

from cvboot import api
from cvboot.cli import options
from cvboot.cli.options import SectionedCommand
from cvboot.cli.runner import execute
from cvboot.version import __version__

app = typer.Typer(
    context_settings={"help_option_names": ["--help", "-h"]},
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def cvboot(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Say how well a model predicts, and how uncertain an estimate is.

    Examples:

    \b
      cvboot cv        auto.csv "mpg ~ horsepower" --degree 1-10
      cvboot loocv     auto.csv "mpg ~ horsepower" "mpg ~ log(weight)"
      cvboot lfo       nile.csv "volume ~ 1" --time year --horizon 3
      cvboot bootstrap auto.csv "mpg ~ horsepower" --stat "median(mpg)"

    Exit status: 0 done, 1 no answer from this data, 2 wrong usage, 3 a check failed.
    """
    if version or not context.invoked_subcommand:
        typer.echo(f"cvboot {__version__}" if version else context.get_help())
        raise typer.Exit(0 if version else 2)


@app.command(cls=SectionedCommand, short_help="Score models on folds, a holdout or a test file.")
def cv(
    context: typer.Context,
    data: options.Data,
    formula: options.Formulas,
    folds: options.Folds = None,
    repeats: options.Repeats = None,
    fold_column: options.FoldColumn = None,
    holdout: options.Holdout = None,
    test: options.Test = None,
    group: options.FoldGroup = None,
    stratify: options.FoldStrata = None,
    blocked: options.Blocked = False,
    gap: options.Gap = None,
    degree: options.Degree = None,
    poly: options.Poly = None,
    where: options.Where = None,
    weights: options.Weights = None,
    family: options.Family = None,
    select: options.Select = None,
    penalty: options.Penalty = None,
    alpha: options.Alpha = None,
    nested: options.Nested = False,
    metric: options.Metric = None,
    predictive: options.Predictive = None,
    per_fold: options.PerFold = False,
    predictions: options.Predictions = None,
    level: options.Level = None,
    json: options.Json = False,
    check: options.Check = None,
    baseline: options.Baseline = None,
    by: options.By = None,
    plot: options.Plot = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    refit: options.Refit = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    na: options.Na = None,
    date_format: options.DateFormat = None,
) -> int:
    """Score models on rows that they were not fitted to.

    Examples:

    \b
      cvboot cv auto.csv "mpg ~ horsepower" --degree 1-10
      cvboot cv auto.csv "mpg ~ . - name" --select forward --repeats 5
      cvboot cv new.csv "y ~ ." --group site --check "rmse < 4.5" --json
    """
    return execute(api.cv, context.params)


@app.command(
    cls=SectionedCommand, short_help="Score models by leaving out each row or group in turn."
)
def loocv(
    context: typer.Context,
    data: options.Data,
    formula: options.Formulas,
    leave_out: options.LeaveOut = None,
    group: options.LeftOutGroup = None,
    degree: options.Degree = None,
    poly: options.Poly = None,
    where: options.Where = None,
    weights: options.Weights = None,
    family: options.Family = None,
    select: options.Select = None,
    penalty: options.Penalty = None,
    alpha: options.Alpha = None,
    nested: options.Nested = False,
    metric: options.Metric = None,
    predictive: options.Predictive = None,
    per_fold: options.PerFold = False,
    predictions: options.Predictions = None,
    level: options.Level = None,
    json: options.Json = False,
    check: options.Check = None,
    baseline: options.Baseline = None,
    by: options.By = None,
    plot: options.Plot = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    refit: options.Refit = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    na: options.Na = None,
    date_format: options.DateFormat = None,
) -> int:
    """Score models by predicting each row, or each group, from all the others.

    Examples:

    \b
      cvboot loocv auto.csv "mpg ~ horsepower" --degree 1-10
      cvboot loocv grunfeld.csv "invest ~ value + capital" --group firm
    """
    return execute(api.loocv, context.params)


@app.command(
    cls=SectionedCommand, short_help="Score forecasts of a series, each from its own past."
)
def lfo(
    context: typer.Context,
    data: options.Data,
    formula: options.Formulas,
    ar: options.ArOrders = None,
    time: options.ForecastTime = None,
    min_train: options.MinTrain = None,
    horizon: options.Horizon = None,
    window: options.Window = None,
    last: options.Last = None,
    level: options.ForecastLevel = None,
    degree: options.Degree = None,
    poly: options.Poly = None,
    where: options.Where = None,
    weights: options.Weights = None,
    metric: options.Metric = None,
    predictive: options.Predictive = None,
    per_fold: options.PerFold = False,
    predictions: options.Predictions = None,
    json: options.Json = False,
    check: options.Check = None,
    baseline: options.Baseline = None,
    by: options.By = None,
    plot: options.Plot = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    refit: options.Refit = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    na: options.Na = None,
    date_format: options.DateFormat = None,
) -> int:
    """Leave the future out: fit the series up to each step, and score what it forecasts.

    Examples:

    \b
      cvboot lfo nile.csv "volume ~ 1" --time year --horizon 3
      cvboot lfo nile.csv "volume ~ year" --degree 0-2 --ar 0-1 --window 40
    """
    return execute(api.lfo, context.params)


@app.command(cls=SectionedCommand, short_help="Give standard errors and intervals by resampling.")
def bootstrap(
    context: typer.Context,
    data: options.Data,
    formula: options.Formula = None,
    resamples: options.Resamples = None,
    stat: options.Stat = None,
    at: options.At = None,
    method: options.Method = None,
    block_length: options.BlockLength = None,
    group: options.Clusters = None,
    stratify: options.Strata = None,
    ar: options.ArErrors = None,
    time: options.SeriesTime = None,
    ci: options.Ci = None,
    level: options.Level = None,
    replicates: options.Replicates = None,
    degree: options.Degree = None,
    poly: options.Poly = None,
    where: options.Where = None,
    weights: options.Weights = None,
    family: options.Family = None,
    json: options.Json = False,
    check: options.Check = None,
    baseline: options.Baseline = None,
    by: options.By = None,
    plot: options.Plot = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    refit: options.Refit = False,
    sep: options.Sep = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    na: options.Na = None,
    date_format: options.DateFormat = None,
) -> int:
    """Give standard errors and intervals for a model's coefficients, or for any statistic.

    Examples:

    \b
      cvboot bootstrap auto.csv "mpg ~ horsepower" --at horsepower=100
      cvboot bootstrap auto.csv --stat "median(mpg)" --stat "cor(mpg, weight)"
      cvboot bootstrap nile.csv --stat "mean(volume)" --method stationary
    """
    return execute(api.bootstrap, context.params)
