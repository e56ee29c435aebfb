"""Every option, declared once. Values stay text, for the library to parse and to default."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

# typer keeps only the last value of an option that is not a list, which would hide a second one.
Given = list[str] | None
# The options that may be given more than once.
REPEATABLE = ("check", "na", "stat", "at")


def _option(section: str, metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(
        *names, metavar=metavar, help=text, rich_help_panel=section, show_default=False
    )


_SPLITS, _MODEL, _SCORES = "Splits", "Model", "Scores"
_FORECASTS, _RESAMPLING, _OUTPUT, _READING = (
    "Forecasts",
    "Resampling",
    "Output and checks",
    "Reading",
)
_GROUP = ("--group", "--cluster")
_STRATIFY = "Keep each value's share of the rows; measurements are cut at their quartiles."
_TIME = "Order rows by these years, months, dates or times; year,month joins two columns."

Data = Annotated[
    str, typer.Argument(metavar="DATA", help="A CSV or Parquet file, or - for standard input.")
]
Formulas = Annotated[
    list[str],
    typer.Argument(metavar="FORMULA...", help='Such as "y ~ x + z". Several are compared.'),
]
Formula = Annotated[
    str | None, typer.Argument(metavar="[FORMULA]", help="A model whose coefficients are wanted.")
]

Folds = Annotated[
    Given, _option(_SPLITS, "K", "Number of folds; 10 unless given.", "--folds", "-k")
]
Repeats = Annotated[
    Given, _option(_SPLITS, "R", "Split this many times, in a new random way each time.")
]
FoldColumn = Annotated[Given, _option(_SPLITS, "COL", "Take the folds from this column.")]
Holdout = Annotated[
    Given, _option(_SPLITS, "FRACTION", "Test on this share of the rows, in place of folds.")
]
Test = Annotated[
    Given,
    _option(
        _SPLITS, "FILE", "Score the fit to DATA on this file, or predict it if it has no response."
    ),
]
FoldGroup = Annotated[
    Given,
    _option(
        _SPLITS, "COL", "Keep the rows of each group in one fold; a:b is each combination.", *_GROUP
    ),
]
FoldStrata = Annotated[Given, _option(_SPLITS, "COL", _STRATIFY)]
Blocked = Annotated[bool, _option(_SPLITS, None, "Make folds of consecutive rows.", "--blocked")]
Gap = Annotated[
    Given, _option(_SPLITS, "ROWS", "With --blocked, rows not to train on at each side of a fold.")
]
LeaveOut = Annotated[
    Given, _option(_SPLITS, "P", "Leave out P at a time: all subsets, or a sample of 10,000.")
]
LeftOutGroup = Annotated[
    Given, _option(_SPLITS, "COL", "Leave out whole groups; a:b is each combination.", *_GROUP)
]

ArOrders = Annotated[
    Given,
    _option(
        _FORECASTS, "P", "Order of the AR errors: 1, 0-3. It is 1, or 0 with a lagged response."
    ),
]
ForecastTime = Annotated[Given, _option(_FORECASTS, "COL", _TIME)]
MinTrain = Annotated[
    Given, _option(_FORECASTS, "M", "Steps before the first forecast; 20, or 5 for each parameter.")
]
Horizon = Annotated[
    Given, _option(_FORECASTS, "H", "Forecast this many steps ahead; 1 unless given.")
]
Window = Annotated[Given, _option(_FORECASTS, "W", "Train on the last W steps only.")]
Last = Annotated[Given, _option(_FORECASTS, "N", "Score only the newest N targets.")]
ForecastLevel = Annotated[
    Given, _option(_FORECASTS, "P", "Level of the forecast intervals; 0.9 unless given.")
]

Resamples = Annotated[
    Given,
    _option(_RESAMPLING, "B", "Number of resamples; 10,000 unless given.", "--resamples", "-B"),
]
Stat = Annotated[
    Given,
    _option(_RESAMPLING, "EXPR", 'A statistic, such as "ratio = mean(y) / mean(x)". Repeatable.'),
]
At = Annotated[
    Given, _option(_RESAMPLING, "VALUES", 'The fitted mean at, say, "x=50,arm=drug". Repeatable.')
]
Method = Annotated[Given, _option(_RESAMPLING, "NAME", "{schemes}; the first unless given.")]
BlockLength = Annotated[
    Given, _option(_RESAMPLING, "L", "Steps in a block. Without it, the data decide.")
]
Clusters = Annotated[
    Given, _option(_RESAMPLING, "COL", "Resample whole groups; a:b is each combination.", *_GROUP)
]
Strata = Annotated[Given, _option(_RESAMPLING, "COL", _STRATIFY)]
ArErrors = Annotated[
    Given,
    _option(_RESAMPLING, "1", "Fit AR(1) errors, and rebuild the series from its innovations."),
]
SeriesTime = Annotated[Given, _option(_RESAMPLING, "COL", _TIME)]
Ci = Annotated[
    Given,
    _option(
        _RESAMPLING,
        "KIND",
        "auto (the default), jackknife, wilson, student, bca, percentile or normal.",
    ),
]
Level = Annotated[Given, _option(_SCORES, "P", "Level of the intervals; 0.95 unless given.")]
Replicates = Annotated[
    Given, _option(_RESAMPLING, "FILE", "Write every replicate to this CSV file.")
]

Degree = Annotated[
    Given, _option(_MODEL, "D", "Replace the predictor by its polynomial: 2, 0-10 or 1,3,5.")
]
Poly = Annotated[
    Given, _option(_MODEL, "COL", "The predictor that --degree applies to, if there are several.")
]
Where = Annotated[
    Given, _option(_MODEL, "EXPR", 'Keep the rows where this is true, such as "year > 2000".')
]
Weights = Annotated[
    Given, _option(_MODEL, "COL", "Weigh the rows by this column, as R's lm and glm do.")
]
Family = Annotated[Given, _option(_MODEL, "NAME", "{families}; the first unless given.")]
Select = Annotated[
    Given, _option(_MODEL, "HOW", "Choose terms in each fold: forward (by BIC) or top:K.")
]
Penalty = Annotated[
    Given,
    _option(
        _MODEL, "NAME", "ridge or lasso, on standardised predictors; none,ridge,lasso compares."
    ),
]
Alpha = Annotated[
    Given, _option(_MODEL, "A", "The penalty's strength. Without it, inner folds choose.")
]
Nested = Annotated[
    bool, _option(_MODEL, None, "Also score choosing the best model inside each fold.", "--nested")
]

Metric = Annotated[Given, _option(_SCORES, "NAME", "{metrics}.")]
Predictive = Annotated[
    Given,
    _option(
        _SCORES, "NAME", "For the log score: normal (the default), or a t that allows for the fit."
    ),
]
PerFold = Annotated[
    bool,
    _option(_SCORES, None, "List every fold of every model, with what it fitted.", "--per-fold"),
]
Predictions = Annotated[
    Given, _option(_SCORES, "FILE", "Write every held-out prediction to this CSV file.")
]

Json = Annotated[bool, _option(_OUTPUT, None, "Print the result as JSON.", "--json")]
Check = Annotated[
    Given, _option(_OUTPUT, "EXPR", 'Exit 3 unless this holds, such as "rmse < 4.5". Repeatable.')
]
Baseline = Annotated[
    Given, _option(_OUTPUT, "FILE", "An earlier --json result, which checks read as baseline.rmse.")
]
By = Annotated[
    Given,
    _option(_OUTPUT, "COL", "Run once for each value of this column; a:b is each combination."),
]
Plot = Annotated[Given, _option(_OUTPUT, "FILE", "Draw the result to a .png, .svg or .pdf file.")]
Seed = Annotated[Given, _option(_OUTPUT, "N", "Seed for all that is random; 0 unless given.")]
Jobs = Annotated[
    Given, _option(_OUTPUT, "N", "Cores to use; all unless given. It never changes a result.")
]
Refit = Annotated[
    bool, _option(_OUTPUT, None, "Take no shortcut: have statsmodels refit every split.", "--refit")
]

Sep = Annotated[Given, _option(_READING, "CHAR", "The separator, if it is not detected.")]
Decimal = Annotated[
    Given, _option(_READING, "CHAR", "The decimal mark, . or , if the file does not settle it.")
]
Encoding = Annotated[
    Given, _option(_READING, "NAME", "The encoding, if it is not UTF-8, UTF-16 or Windows-1252.")
]
Na = Annotated[Given, _option(_READING, "TOKEN", "Another marker of a missing value. Repeatable.")]
DateFormat = Annotated[
    Given, _option(_READING, "FORMAT", "How dates are written, such as %d/%m/%Y.")
]


class SectionedCommand(TyperCommand):
    """Plain help under headings. rich's panels would take longer to draw than all of start-up."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.params if each.param_type_name == "argument")
        return [*(str(each.metavar) for each in arguments), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.params:
            if each.param_type_name == "argument":
                heading, name, text = "Arguments", str(each.metavar), getattr(each, "help", "")
            else:
                heading = getattr(each, "rich_help_panel", "")
                name, text = each.get_help_record(ctx) or ("", "")
            sections.setdefault(heading, []).append((name, _with_choices(text)))
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def _with_choices(text: str) -> str:
    """Fill in the names from a registry, which is imported only for the help that lists it."""
    if "{metrics}" in text:
        from cvboot.validation.metrics import RANKING_METRICS

        return text.format(metrics=_either(RANKING_METRICS))
    if "{families}" in text:
        from cvboot.models.families import FAMILIES

        return text.format(families=_either(family.description for family in FAMILIES.values()))
    if "{schemes}" in text:
        from cvboot.resampling.schemes import SCHEMES

        return text.format(schemes=_either(SCHEMES))
    return text


def _either(names: Iterable[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}"
