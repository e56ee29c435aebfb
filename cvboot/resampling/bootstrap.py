"""The bootstrap of one table, from formula and statistics to intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics, limits
from cvboot.arrays import Floats
from cvboot.data.order import Order, check_file_order
from cvboot.data.series import in_time_order
from cvboot.data.source import Wanted
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError, NotEstimable, UsageError
from cvboot.formula.frame import Frame, gather
from cvboot.formula.grid import Grid, predictor_grid
from cvboot.formula.model_frame import Formulas, ModelFrame, has_lag
from cvboot.formula.variables import bound
from cvboot.models.degree_path import fit_path
from cvboot.models.spec import ModelSpec
from cvboot.options import refuse, refuse_clash
from cvboot.phrases import quote, with_details
from cvboot.resampling import pitfalls
from cvboot.resampling.choice import Choice
from cvboot.resampling.inference import Inference
from cvboot.resampling.plan import ResamplingPlan
from cvboot.resampling.points import added_rows, design_rows
from cvboot.resampling.regression import Regression
from cvboot.resampling.replicates import Resampler
from cvboot.resampling.results import Band, BootstrapResult, IntervalKind, Statistic
from cvboot.resampling.routes import estimator_for, fastest
from cvboot.resampling.schemes import Innovations, Scheme, StationaryBlocks
from cvboot.resampling.statistics import Stat, Statistics
from cvboot.splits.units import has_labels, read_sampling_units

_BAND_POINTS = 41
_MOST_BAND_RESAMPLES = 200_000


@dataclass(frozen=True)
class Bootstrap:
    formulas: Formulas
    stats: Sequence[Stat]
    # The values of --at.
    points: Sequence[str]
    plan: ResamplingPlan
    spec: ModelSpec
    seed: int = 0
    keeps_band: bool = False

    per_fold = False

    def __post_init__(self) -> None:
        plan, redraws_errors = self.plan, self.plan.scheme.redraws_errors
        glm = {f"--family {self.spec.family.name}": not self.spec.family.is_least_squares}
        refuse_clash(
            plan.option,
            redraws_errors,
            glm,
            "its errors are not additive; resample pairs or blocks.",
        )
        of_model = {
            "--at": self.points,
            "--degree": self.formulas.has_degrees,
            **glm,
            plan.option: redraws_errors,
            "coef()": any(stat.coefficients for stat in self.stats),
        }
        for option, is_given in of_model.items():
            refuse(
                is_given and not self.formulas.trees,
                f"{option} needs a formula.",
                'for a mean, use "y ~ 1".',
            )
        refuse(
            len(self.formulas.trees) > 1, "The bootstrap takes one formula.", "choose it with cv."
        )
        refuse(
            len(self.formulas.degrees) > 1,
            "The bootstrap takes one --degree.",
            "choose it with cv.",
        )
        refuse(
            redraws_errors and any(stat.summaries for stat in self.stats),
            "This scheme draws new errors, not rows, so --stat can only use coef().",
            "resample pairs or blocks for a statistic of the columns.",
        )
        refuse(
            plan.ci is IntervalKind.STUDENT and not self._has_own_se,
            "--ci student needs each resample's own SE, which only coefficients and moments have.",
            "use --ci bca.",
        )
        hint = "leave it out; it orders blocks, --ar and lag()."
        refuse(plan.time and not self._is_series, "--time has no effect.", hint)
        names = [*(stat.name for stat in self.stats), *self.points]
        refuse(len(set(names)) < len(names), "A --stat or --at is given twice.", "name each once.")

    @property
    def wanted(self) -> Wanted:
        plan, wanted = self.plan, self.formulas.wanted(stat.node for stat in self.stats)
        return wanted.with_labels(plan.group).with_strata(plan.stratify).with_time(plan.time)

    @property
    def _has_own_se(self) -> bool:
        return bool(self.formulas.trees) or any(stat.is_smooth_in_moments for stat in self.stats)

    @property
    def _is_series(self) -> bool:
        return self.plan.scheme.is_serial or has_lag(
            [*self.formulas.trees, *(stat.node for stat in self.stats)]
        )

    def __call__(self, table: Table) -> BootstrapResult:
        plan, is_serial = self.plan, self.plan.scheme.is_serial
        order = Order(
            plan.time,
            plan.group if self._is_series else None,
            self.formulas.by,
            takes_group=not is_serial,
        )
        series = in_time_order(table, order)
        table = series.table
        stats = [replace(stat, node=bound(stat.node, table)) for stat in self.stats]
        model_frame, frame = self._usable_rows(table, stats)
        notes = check_file_order(table, order, frame.plain_columns) if self._is_series else []
        units = read_sampling_units(table, frame.rows, plan.group, plan.stratify)
        regression = estimator = grid = None
        if model_frame:
            regression, grid, of_fit = self._fit(model_frame)
            estimator = estimator_for(regression, units, plan.scheme)
            notes += [
                *model_frame.diagnostics,
                *of_fit,
                *pitfalls.of_noise(regression),
            ]
        coefficients = estimator.names if estimator else []
        statistics = Statistics.prepare(
            stats, table, frame, units, coefficients, not self.spec.refit
        )
        observed = _observed_series(regression, statistics)
        scheme = plan.scheme(
            units, frame.rows, regression, list(observed.values()), plan.block_length
        )
        resampler = Resampler(scheme, estimator, statistics, self.seed)
        found, reason = self._infer(resampler)
        band = None
        if grid:
            found, on_grid = found[: -len(grid.steps)], found[-len(grid.steps) :]
            band = _band(grid, on_grid, table)
        notes += pitfalls.of_design(resampler, plan.level)
        holes = (
            np.setdiff1d(np.arange(frame.rows[0], frame.rows[-1]), frame.rows)
            if is_serial
            else None
        )
        notes += series.diagnostics(holes)
        if plan.has_independent_rows:
            notes += pitfalls.of_independence(resampler, observed)
        return BootstrapResult(
            description=self._description(scheme),
            method=scheme.name,
            resamples=plan.resamples,
            level=plan.level,
            rows=frame.counts(table, [plan.group], plan.stratify),
            statistics=found,
            featured=_featured(found, len(stats) + len(self.points)),
            diagnostics=[*notes, *pitfalls.of_results(found, plan, reason)],
            family=self.spec.family,
            formula=model_frame.formulas[0].text if model_frame else None,
            response=model_frame.response if model_frame else None,
            block_length=scheme.block_length,
            fixed_effects=regression.fit.basis.design.fixed_effects if regression else {},
            band=band,
        )

    def _usable_rows(self, table: Table, stats: Sequence[Stat]) -> tuple[ModelFrame | None, Frame]:
        labels, model_frame = [self.plan.group] if self.plan.group else [], None
        columns = [column for stat in stats for column in stat.node.columns()]
        if self.formulas.trees:
            model_frame = self.formulas.on(table, self.spec.family.support, labels, columns)
        frame = model_frame.frame if model_frame else gather(table, columns, self.formulas.weights)
        keep = has_labels(table, frame.rows, labels, self.plan.stratify)
        if keep.sum() < 2:
            raise DataError("too_few_rows", "Only 1 row is usable.", "resampling needs at least 2.")
        if model_frame is None:
            return None, frame.subset(keep)
        model_frame = model_frame.subset(keep)
        return model_frame, model_frame.frame

    def _fit(self, model_frame: ModelFrame) -> tuple[Regression, Grid | None, list[Diagnostic]]:
        (formula,) = model_frame.formulas
        refuse(
            formula.is_autoregressive and self.plan.scheme.redraws_errors,
            "A lagged response cannot stay fixed while the response is drawn again.",
            "use --method stationary, or --ar 1 without lag().",
        )
        spec = replace(self.spec, ar=1) if self.plan.scheme is Innovations else self.spec
        design = model_frame.design(formula, most_dummies=spec.most_dummies)
        path = fit_path(design, model_frame.degrees, spec, keeps_basis=True)
        (fit,) = path.fits
        if isinstance(fit, NotEstimable):
            raise fit
        points, offsets, levels = design_rows(self.points, fit.basis, model_frame.table)
        notes = [*diagnostics.aliased(path.aliased), *fit.diagnostics]
        if fit.pure_categories:
            notes.append(diagnostics.pure_categories(fit.pure_categories))
        names, grid = [f"at {text}" for text in self.points], None
        if self.keeps_band and self.plan.resamples <= _MOST_BAND_RESAMPLES:
            rows = model_frame.frame.rows
            grid = predictor_grid(path.design, model_frame.table, rows, _BAND_POINTS)
        if grid:
            # The band is the intervals at more points, which the result does not list.
            more, more_offsets = added_rows(grid.design, fit.basis)
            points, offsets = np.vstack([points, more]), np.append(offsets, more_offsets)
            names += [f"band point {at}" for at in range(_BAND_POINTS)]
        return Regression(fit, spec, points, offsets, names, levels), grid, notes

    def _infer(self, resampler: Resampler) -> tuple[list[Statistic], str | None]:
        """The statistics, and why some resamples gave them no value."""
        plan, names = self.plan, resampler.names
        if not names:
            message = "The model has only fixed effects, whose coefficients are not listed."
            raise UsageError("usage", message, "to list them, write y ~ factor(g).")
        if len(set(names)) < len(names):
            raise UsageError("usage", "A --stat has the name of a coefficient.", "give it another.")
        if plan.resamples * len(names) > limits.REPLICATE_VALUES:
            message = f"Resamples times statistics is more than {limits.REPLICATE_VALUES:,}."
            raise UsageError("limit", message, "lower -B.")
        choice = Choice(plan, resampler)
        source = fastest(resampler, choice.studentized, plan.resamples)
        on_data = source.on_data(choice.studentized)
        # A GLM's category with only one outcome has no coefficient, which a warning says.
        may_lack = (
            resampler.estimator is not None and resampler.estimator.regression.fit.pure_categories
        )
        first = len(names) - len(self.stats) if may_lack else 0
        for name, estimate in zip(names[first:], on_data.values[0, first:], strict=True):
            if not math.isfinite(estimate):
                message = f"{quote(name)} has no finite value on the data."
                raise DataError(
                    "not_finite", message, "look for a division by zero or a constant column."
                )
        replicates = source.bootstrap(plan.resamples, choice.studentized)
        found = Inference(choice, on_data, replicates, source).statistics()
        if all(math.isnan(each.se) for each in found):
            message = f"No resample gave a value: {replicates.reason or 'there are too few rows'}."
            raise DataError("not_estimable", message, "use a simpler model, or more rows.")
        return found, replicates.reason

    def _description(self, scheme: Scheme) -> str:
        plan, length = self.plan, scheme.block_length
        mean = "mean " if plan.scheme is StationaryBlocks else ""
        details = {
            f"{plan.resamples:,} resamples": True,
            **dict.fromkeys(self.spec.details, True),
            f"{mean}block length {length}": length,
            f"{len(scheme.units):,} clusters by {plan.group}": plan.group,
            scheme.units.stratified_by(plan.stratify): plan.stratify,
        }
        return with_details(f"{scheme.title} bootstrap", details)


def _band(grid: Grid, on_grid: Sequence[Statistic], table: Table) -> Band:
    columns = np.array([(at.estimate, at.interval.lower, at.interval.upper) for at in on_grid]).T
    curve, lower, upper = columns
    return Band(grid.name, grid.x, grid.steps, curve, lower, upper, table.holds_dates(grid.name))


def _observed_series(regression: Regression | None, statistics: Statistics) -> dict[str, Floats]:
    """What the estimates average over, in row order."""
    series = {"the residual series": regression.residuals} if regression else {}
    return series | statistics.columns


def _featured(statistics: Sequence[Statistic], asked_for: int) -> int:
    """The first that was asked for by name, or else the first slope."""
    others = [at for at, each in enumerate(statistics) if not each.is_coefficient]
    if asked_for:
        # Under --ar there is one more, rho, which nobody asked for.
        return next(at for at in others if len(others) == asked_for or statistics[at].name != "rho")
    slopes = (
        at
        for at, each in enumerate(statistics)
        if each.is_coefficient and each.name != "Intercept" and math.isfinite(each.se)
    )
    return next(slopes, 0)
