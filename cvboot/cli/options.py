"""Every option, declared once. Its type and default come from its field in `cvboot.settings`."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, fields, is_dataclass
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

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


class Option(NamedTuple):
    metavar: str | None
    help: str
    other_names: tuple[str, ...] = ()


_FAMILY = Option("NAME", "gaussian, binomial (logistic) or poisson.")
_STRATIFY = Option(
    "COL", "Keep each value's share of the rows; numbers are cut at their quartiles."
)
_TIME = Option("COL", "Order rows by these years, months, dates or times, not as in the file.")

# For each kind of settings, its heading in --help and its options.
_OPTIONS: dict[type, tuple[str, dict[str, Option]]] = {
    Polynomial: ("Model", {
        "degree": Option("D", "Replace the predictor by its polynomial: 2, 0-10 or 1,3,5."),
        "poly": Option("COL", "The predictor that --degree applies to, if there are several."),
    }),
    Fitting: ("Model", {
        "family": _FAMILY,
        "select": Option("HOW", "Choose terms in each fold: forward (by BIC) or top:K."),
        "penalty": Option("NAME", "ridge or lasso, on predictors standardised in each fold."),
        "alpha": Option("A", "The penalty's strength. Without it, inner folds choose."),
        "nested": Option(None, "Also score choosing the best model inside each fold."),
    }),
    Splitting: ("Splits", {
        "folds": Option("K", "Number of folds; 10 unless given.", ("-k",)),
        "repeats": Option("R", "Split this many times, in a new random way each time."),
        "fold_column": Option("COL", "Take the folds from this column."),
        "holdout": Option("FRACTION", "Test on this share of the rows, in place of folds."),
        "test": Option("FILE", "Score the fit to DATA on this file; with -k, beside the folds."),
        "group": Option("COL", "Keep the rows of each group in one fold.", ("--cluster",)),
        "stratify": _STRATIFY,
        "blocked": Option(None, "Make folds of consecutive rows."),
        "gap": Option("ROWS", "With --blocked, rows not to train on at each side of a fold."),
    }),
    LeavingOut: ("Splits", {
        "leave_out": Option("P", "Leave out P at a time: all subsets, or a sample of 10,000."),
        "group": Option("COL", "Leave out whole groups.", ("--cluster",)),
    }),
    Forecasting: ("Forecasts", {
        "ar": Option("P", "Order of the AR errors: 1, 0-3. It is 1, or 0 with a lagged response."),
        "time": _TIME,
        "min_train": Option("M", "Steps before the first forecast; 20, or 5 for each parameter."),
        "horizon": Option("H", "Forecast this many steps ahead."),
        "window": Option("W", "Train on the last W steps only."),
        "last": Option("N", "Score only the newest N targets."),
        "level": Option("P", "Level of the forecast intervals."),
    }),
    Resampling: ("Resampling", {
        "resamples": Option("B", "Number of resamples.", ("-B",)),
        "stat": Option("EXPR", 'A statistic, such as "ratio = mean(y) / mean(x)". Repeatable.'),
        "at": Option("VALUES", 'The fitted mean at, say, "x=50,arm=drug". Repeatable.'),
        "family": _FAMILY,
        "method": Option("NAME", "pairs (the default), residual, wild, block or stationary."),
        "block_length": Option("L", "Steps in a block. Without it, the data decide."),
        "group": Option("COL", "Resample whole groups.", ("--cluster",)),
        "stratify": _STRATIFY,
        "ar": Option("1", "Fit AR(1) errors, and rebuild the series from its innovations."),
        "time": _TIME,
        "ci": Option("KIND", "auto, student, bca, percentile or normal."),
        "level": Option("P", "Level of the intervals."),
        "replicates": Option("FILE", "Write every replicate to this CSV file."),
    }),
    Scoring: ("Scores", {
        "metric": Option("NAME", "mse, rmse, mae, r2, log-score or error-rate."),
        "predictive": Option("NAME", "For the log score: normal, or least squares' exact t."),
        "per_fold": Option(None, "List every fold of every model, with what it fitted."),
        "predictions": Option("FILE", "Write every held-out prediction to this CSV file."),
    }),
    Run: ("Output and checks", {
        "json": Option(None, "Print the result as JSON."),
        "check": Option("EXPR", 'Exit 3 unless this holds, such as "rmse < 4.5". Repeatable.'),
        "baseline": Option("FILE", "An earlier --json result, which checks read as baseline.rmse."),
        "by": Option("COL", "Run once for each value of this column."),
        "plot": Option("FILE", "Draw the result to a .png, .svg or .pdf file."),
        "seed": Option("N", "Seed for all that is random."),
        "jobs": Option("N", "Cores to use; all unless given. It never changes a result."),
        "refit": Option(None, "Take no shortcut: have statsmodels refit every split."),
    }),
    Reading: ("Reading", {
        "sep": Option("CHAR", "The separator, if it is not detected."),
        "decimal": Option("CHAR", "The decimal mark, . or , if the file does not settle it."),
        "encoding": Option("NAME", "The encoding, if it is not UTF-8, UTF-16 or Windows-1252."),
        "na": Option("TOKEN", "Another marker of a missing value. Repeatable."),
        "date_format": Option("FORMAT", "How dates are written, such as %d/%m/%Y."),
    }),
}  # fmt: skip


class SectionedCommand(TyperCommand):
    """Plain help under headings. rich's panels would take longer to draw than all of start-up."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (each for each in self.params if each.param_type_name == "argument")
        return [*(str(each.metavar) for each in arguments), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for each in self.params:
            if each.param_type_name == "argument":
                heading, record = "Arguments", (str(each.metavar), getattr(each, "help", ""))
            else:
                heading, record = (
                    getattr(each, "rich_help_panel", ""),
                    each.get_help_record(ctx) or ("", ""),
                )
            sections.setdefault(heading, []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def with_options(command: Callable[..., int]) -> Callable[..., int]:
    """Show typer each settings parameter of `command` as its options, and pack them up again."""
    parameters = inspect.signature(command).parameters.values()
    packs = {each.name: each.annotation for each in parameters if is_dataclass(each.annotation)}
    plain = [each for each in parameters if each.name not in packs]

    def call(**given: Any) -> int:
        packed = {name: _packed(kind, given) for name, kind in packs.items()}
        return command(**{each.name: given[each.name] for each in plain}, **packed)

    flat = [*plain, *(option for kind in packs.values() for option in _parameters(kind))]
    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    call.__name__, call.__doc__ = command.__name__, command.__doc__
    return call


def _packed(kind: Any, given: dict[str, Any]) -> Any:
    return kind(**{f.name: given[f.name] for f in fields(kind) if given[f.name] is not None})


def _parameters(kind: Any) -> list[inspect.Parameter]:
    panel, options = _OPTIONS[kind]
    parameters = []
    for field in fields(kind):
        option, default = options[field.name], None if field.default is MISSING else field.default
        declared = typer.Option(
            f"--{field.name.replace('_', '-')}",
            *option.other_names,
            metavar=option.metavar,
            help=option.help,
            rich_help_panel=panel,
            show_default=bool(default) or field.name == "seed",
        )
        annotation = Annotated[field.type, declared]  # type: ignore[name-defined]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(
            inspect.Parameter(field.name, keyword, default=default, annotation=annotation)
        )
    return parameters
