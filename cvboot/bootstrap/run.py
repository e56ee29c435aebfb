"""The bootstrap of one table, from formula and statistics to intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cvboot import diagnostics, limits
from cvboot.arrays import Floats
from cvboot.bootstrap import cautions
from cvboot.bootstrap.dependence import block_length
from cvboot.bootstrap.replicator import Replicator
from cvboot.bootstrap.results import Resampled, Statistic
from cvboot.bootstrap.schemes import Cases, CircularBlocks
from cvboot.bootstrap.statistics import Stat, Statistics
from cvboot.bootstrap.summarise import Summariser
from cvboot.data.order import Order, check_file_order
from cvboot.data.series import in_time_order
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.frame import Frame, gather
from cvboot.formula.study import Study, has_lag
from cvboot.formula.syntax import Node
from cvboot.formula.variables import bound
from cvboot.phrases import quote, with_details
from cvboot.settings import Family, IntervalKind, Method, Polynomial, Resampling, Run, refuse
from cvboot.splits.units import Units, has_labels, read_units

if TYPE_CHECKING:
    from cvboot.bootstrap.model import Model


@dataclass(frozen=True)
class Bootstrap:
    formula: Node | None
    stats: Sequence[Stat]
    polynomial: Polynomial
    plan: Resampling
    run: Run

    def __post_init__(self) -> None:
        plan = self.plan
        of_model = {
            "--at": plan.at,
            "--degree": self.polynomial.degrees,
            "--family": plan.family is not Family.GAUSSIAN,
            "--ar" if plan.ar else f"--method {plan.method}": plan.keeps_design,
            "coef()": any(stat.coefficients for stat in self.stats),
        }
        for option, is_given in of_model.items():
            refuse(
                is_given and not self.formula,
                f"{option} needs a formula.",
                'for a mean, use "y ~ 1".',
            )
        refuse(
            len(self.polynomial.degrees) > 1,
            "The bootstrap takes one --degree.",
            "choose it with cv.",
        )
        refuse(
            plan.keeps_design and any(stat.summaries for stat in self.stats),
            "This scheme draws new errors, not rows, so --stat can only use coef().",
            "resample pairs or blocks for a statistic of the columns.",
        )
        refuse(
            plan.ci is IntervalKind.STUDENT and not self._has_errors,
            "--ci student needs each resample's own SE, which only coefficients and means have.",
            "use --ci bca.",
        )
        refuse(
            plan.time and not self._is_series,
            "--time has no effect.",
            "leave it out; it orders blocks, --ar and lag().",
        )
        names = [stat.name for stat in self.stats] + plan.at
        refuse(len(set(names)) < len(names), "A --stat or --at is given twice.", "name each once.")

    @property
    def _has_errors(self) -> bool:
        return bool(self.formula) or any(stat.node.is_call("mean") for stat in self.stats)

    @property
    def _is_series(self) -> bool:
        trees = [stat.node for stat in self.stats] + ([self.formula] if self.formula else [])
        return self.plan.keeps_order or has_lag(trees)

    def __call__(self, table: Table) -> Resampled:
        plan = self.plan
        group = plan.group if self._is_series else None
        order = Order(plan.time, group, self.run.by, takes_group=not plan.keeps_order)
        series = in_time_order(table, order)
        stats = [replace(stat, node=bound(stat.node, table)) for stat in self.stats]
        study, frame = self._usable_rows(series.table, stats)
        found = list(study.diagnostics) if study else []
        if self._is_series:
            found += check_file_order(series.table, order, frame.plain_columns)
        units = read_units(series.table, frame, plan.group, plan.stratify)
        model = None
        if study:
            # Imported late, as a statistic without a formula needs no statsmodels.
            from cvboot.bootstrap.model import fit_model

            model = fit_model(study, plan, units, self.run.refit)
        names = model.names if model else []
        statistics = Statistics(stats, series.table, frame, units, names, not self.run.refit)
        observed = _observed_series(model, statistics)
        replicator = self._replicator(frame, units, model, statistics, observed)
        summaries, reason = self._summaries(replicator, model, statistics)
        found += cautions.of_design(replicator)
        found += cautions.of_noise(replicator, plan)
        found += diagnostics.aliased(model.aliased if model else [])
        if plan.keeps_order:
            found += series.diagnostics(
                np.setdiff1d(np.arange(frame.rows[0], frame.rows[-1]), frame.rows)
            )
        else:
            found += series.diagnostics()
            if not plan.group:
                found += cautions.of_order(observed, replicator)
        scheme = replicator.scheme
        length = scheme.length if isinstance(scheme, CircularBlocks) else None
        return Resampled(
            description=self._description(units, length),
            method="ar" if plan.ar else str(plan.method or Method.PAIRS),
            resamples=plan.resamples,
            level=plan.level,
            rows=frame.counts(series.table, [plan.group], plan.stratify),
            statistics=summaries,
            featured=_featured(summaries, len(stats) + len(plan.at)),
            diagnostics=[*found, *cautions.of_results(summaries, plan, reason)],
            formula=study.formulas[0].text if study else None,
            response=study.response if study else None,
            block_length=length,
        )

    def _usable_rows(self, table: Table, stats: list[Stat]) -> tuple[Study | None, Frame]:
        plan, study = self.plan, None
        columns = [column for stat in stats for column in stat.node.columns()]
        if self.formula:
            reserved = [plan.group, self.run.by]
            study = Study.of([self.formula], table, self.polynomial, plan.family, reserved, columns)
        frame = study.frame if study else gather(table, columns)
        keep = has_labels(table, frame, [plan.group], plan.stratify)
        if keep.sum() < 2:
            raise DataError("too_few_rows", "Only 1 row is usable.", "resampling needs at least 2.")
        study = study and study.subset(keep)
        return study, study.frame if study else frame.subset(keep)

    def _replicator(
        self,
        frame: Frame,
        units: Units,
        model: "Model | None",
        statistics: Statistics,
        observed: dict[str, Floats],
    ) -> Replicator:
        plan, own = self.plan, statistics if statistics.stats else None
        wants_errors = self._has_errors and plan.ci in (IntervalKind.AUTO, IntervalKind.STUDENT)
        if model and model.fixed_design:
            return Replicator(units, model.fixed_design, None, own, wants_errors)
        scheme = self._blocks(frame, observed) if plan.in_blocks else Cases(units)
        return Replicator(units, scheme, model.cases if model else None, own, wants_errors)

    def _blocks(self, frame: Frame, observed: dict[str, Floats]) -> CircularBlocks:
        is_stationary = self.plan.method is Method.STATIONARY
        lengths = (block_length(series, is_stationary) for series in observed.values())
        length = self.plan.block_length or math.ceil(max([1, *lengths]))
        blocks = CircularBlocks(frame.rows, length, is_stationary)
        if length >= blocks.span:
            message = f"--block-length is {length}, but the series has only {blocks.span} steps."
            raise DataError("too_few_rows", message, "choose a shorter block, or leave it out.")
        return blocks

    def _summaries(
        self, replicator: Replicator, model: "Model | None", statistics: Statistics
    ) -> tuple[list[Statistic], str | None]:
        plan, seed = self.plan, self.run.seed
        on_data = replicator.on_data(model.estimates if model else np.zeros(0))
        names = [*(model.names if model else []), *(stat.name for stat in statistics.stats)]
        _refuse_undefined(names, on_data.values[0], plan.resamples)
        replicates = replicator.run(plan.resamples, seed, len(names))
        summariser = Summariser(plan, seed, replicator, on_data, replicates)
        classical = model.classical_errors.tolist() if model else []
        two_valued = [False] * len(classical)
        for stat in statistics.stats:
            values, coefficient = statistics.mean_of(stat), statistics.coefficients.get(stat.node)
            two_valued.append(values is not None and len(np.unique(values)) <= 2)
            if values is not None and len(values) > 1:
                classical.append(float((values - values[0]).std(ddof=1)) / math.sqrt(len(values)))
            else:
                classical.append(math.nan if coefficient is None else classical[coefficient])
        summaries = list(map(summariser.statistic, range(len(names)), names, classical, two_valued))
        if all(math.isnan(each.se) for each in summaries):
            message = f"No resample gave a value: {replicates.reason or 'there are too few rows'}."
            raise DataError("not_estimable", message, "use a simpler model, or more rows.")
        if model and plan.ar:
            summaries[len(model.names) - 1] = _as_correlation(summaries[len(model.names) - 1])
        points = model.points if model else range(0)
        at_points = [
            replace(each, prediction=model.prediction(each, plan.level, seed))
            for each in summaries[points.start : points.stop]
            if model
        ]
        return [
            *summaries[: points.start],
            *summaries[points.stop :],
            *at_points,
        ], replicates.reason

    def _description(self, units: Units, length: int | None) -> str:
        plan = self.plan
        name = "AR(1)" if plan.ar else str(plan.method or Method.PAIRS).capitalize()
        details = {
            f"{plan.resamples:,} resamples": True,
            f"{plan.family} GLM": plan.family is not Family.GAUSSIAN,
            f"{'mean ' * (plan.method is Method.STATIONARY)}block length {length}": length,
            f"{len(units):,} clusters by {plan.group}": plan.group,
            f"stratified by {plan.stratify}": plan.stratify,
        }
        return with_details(f"{name} bootstrap", details)


def _observed_series(model: "Model | None", statistics: Statistics) -> dict[str, Floats]:
    """What the estimates average over, in row order."""
    series = {"the residual series": model.regression.residuals} if model else {}
    for call, sample in statistics.samples.items():
        series |= {arg.text: values for arg, values in zip(call.args, sample.kept.T, strict=False)}
    return series


def _refuse_undefined(names: list[str], estimates: Floats, resamples: int) -> None:
    for name, estimate in zip(names, estimates, strict=True):
        if not math.isfinite(estimate):
            message = f"{quote(name)} has no finite value on the data."
            raise DataError(
                "not_finite", message, "look for a division by zero or a constant column."
            )
    if len(set(names)) < len(names):
        raise UsageError("usage", "A --stat has the name of a coefficient.", "give it another.")
    if resamples * len(names) > limits.REPLICATE_VALUES:
        message = f"Resamples times statistics is more than {limits.REPLICATE_VALUES:,}."
        raise UsageError("limit", message, "lower -B.")


def _as_correlation(statistic: Statistic) -> Statistic:
    interval = statistic.interval
    lower, upper = np.clip([interval.lower, interval.upper], -1, 1).tolist()
    return replace(statistic, interval=replace(interval, lower=lower, upper=upper))


def _featured(statistics: list[Statistic], asked_for: int) -> int:
    """The first that was asked for by name, or else the first slope."""
    if asked_for:
        return len(statistics) - asked_for
    return int(len(statistics) > 1 and statistics[0].name == "Intercept")
