"""The four commands. Nothing heavy is imported until one of them runs."""

from pathlib import Path
from typing import Annotated

import typer

from cvboot import __version__
from cvboot.cli.options import SectionedCommand, with_options
from cvboot.cli.request import Request
from cvboot.settings import (
    Fitting,
    Forecasting,
    LeavingOut,
    Polynomial,
    Reading,
    Resampling,
    Run,
    Scoring,
    Splitting,
)

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV file, or - for standard input.")]
Formulas = Annotated[
    list[str],
    typer.Argument(metavar="FORMULA...", help='Such as "y ~ x + z". Several are compared.'),
]
Formula = Annotated[
    str | None, typer.Argument(metavar="[FORMULA]", help="A model whose coefficients are wanted.")
]

app = typer.Typer(
    context_settings={"help_option_names": ["--help", "-h"]},
    rich_markup_mode=None,
)


@app.callback(invoke_without_command=True)
def cvboot(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Examples:

    \b
      cvboot cv        auto.csv "mpg ~ horsepower" --degree 1-10
      cvboot loocv     auto.csv "mpg ~ horsepower" "mpg ~ log(weight)"
      cvboot lfo       nile.csv "volume ~ 1" --time year --horizon 3
      cvboot bootstrap auto.csv "mpg ~ horsepower" --stat "median(mpg)"

    Say how well a model predicts, and how uncertain an estimate is.

    Exit status: 0 done, 1 no answer from this data, 2 wrong usage, 3 a check failed.
    """
    if version or not context.invoked_subcommand:
        typer.echo(f"cvboot {__version__}" if version else context.get_help())
        raise typer.Exit(0 if version else 2)


@app.command(cls=SectionedCommand, short_help="Score models on folds, a holdout or a test file.")
@with_options
def cv(
    data: Data,
    formulas: Formulas,
    splitting: Splitting,
    polynomial: Polynomial,
    fitting: Fitting,
    scoring: Scoring,
    run: Run,
    reading: Reading,
) -> int:
    """Examples:

    \b
      cvboot cv auto.csv "mpg ~ horsepower" --degree 1-10
      cvboot cv auto.csv "mpg ~ . - name" --select forward --repeats 5
      cvboot cv new.csv "y ~ ." --group site --check "rmse < 4.5" --json

    Score models on rows that they were not fitted to.
    """
    return _execute(
        Request("cv", data, formulas, splitting, polynomial, run, reading, scoring, fitting)
    )


@app.command(
    cls=SectionedCommand, short_help="Score models by leaving out each row or group in turn."
)
@with_options
def loocv(
    data: Data,
    formulas: Formulas,
    leaving: LeavingOut,
    polynomial: Polynomial,
    fitting: Fitting,
    scoring: Scoring,
    run: Run,
    reading: Reading,
) -> int:
    """Examples:

    \b
      cvboot loocv auto.csv "mpg ~ horsepower" --degree 1-10
      cvboot loocv grunfeld.csv "invest ~ value + capital" --group firm

    Score models by predicting each row, or each group, from all the others.
    """
    return _execute(
        Request("loocv", data, formulas, leaving, polynomial, run, reading, scoring, fitting)
    )


@app.command(
    cls=SectionedCommand, short_help="Score forecasts of a series, each from its own past."
)
@with_options
def lfo(
    data: Data,
    formulas: Formulas,
    forecasting: Forecasting,
    polynomial: Polynomial,
    scoring: Scoring,
    run: Run,
    reading: Reading,
) -> int:
    """Examples:

    \b
      cvboot lfo nile.csv "volume ~ 1" --time year --horizon 3
      cvboot lfo nile.csv "volume ~ year" --degree 0-2 --ar 0-1 --window 40

    Leave the future out: fit the series up to each step, and score what it forecasts.
    """
    return _execute(Request("lfo", data, formulas, forecasting, polynomial, run, reading, scoring))


@app.command(cls=SectionedCommand, short_help="Give standard errors and intervals by resampling.")
@with_options
def bootstrap(
    data: Data,
    formula: Formula = None,
    *,
    resampling: Resampling,
    polynomial: Polynomial,
    run: Run,
    reading: Reading,
) -> int:
    """Examples:

    \b
      cvboot bootstrap auto.csv "mpg ~ horsepower" --at horsepower=100
      cvboot bootstrap auto.csv --stat "median(mpg)" --stat "cor(mpg, weight)"
      cvboot bootstrap nile.csv --stat "mean(volume)" --method stationary

    Give standard errors and intervals for a model's coefficients, or for any statistic.
    """
    formulas = [] if formula is None else [formula]
    return _execute(Request("bootstrap", data, formulas, resampling, polynomial, run, reading))


def _execute(request: Request) -> int:
    from cvboot.cli.runner import execute

    return execute(request)
