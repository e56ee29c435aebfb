"""cv and loocv: one procedure, with different splits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Bools
from cvboot.data.order import Order, check_file_order
from cvboot.data.series import in_time_order
from cvboot.data.table import Table
from cvboot.errors import DataError, UsageError
from cvboot.formula.study import Study, has_lag
from cvboot.formula.syntax import Node
from cvboot.models.curve import EVERY_ROW, Curve
from cvboot.models.fit import Fit
from cvboot.models.fitter import Fitter
from cvboot.phrases import quote, with_details
from cvboot.settings import (
    Family,
    Fitting,
    LeavingOut,
    Metric,
    Polynomial,
    Run,
    Scoring,
    Splitting,
    Tails,
    refuse,
)
from cvboot.splits import schemes
from cvboot.splits.schemes import Scheme
from cvboot.splits.units import has_labels, read_units
from cvboot.validation.evaluation import Evaluation, fit_curves
from cvboot.validation.losses import training_scores
from cvboot.validation.procedure import Procedure, describe
from cvboot.validation.ranking import rank
from cvboot.validation.results import Comparison, Model
from cvboot.validation.sketch import sketch


@dataclass(frozen=True)
class CrossValidation:
    formulas: Sequence[Node]
    polynomial: Polynomial
    splitting: Splitting | LeavingOut
    fitting: Fitting
    scoring: Scoring
    run: Run

    def __post_init__(self) -> None:
        refuse(
            self.fitting.nested and len(self.formulas) * max(1, len(self.polynomial.degrees)) < 2,
            "--nested has no effect on a single model.",
            "give several formulas or degrees; --select and --penalty are nested already.",
        )
        refuse(
            self.scoring.predictive is Tails.T
            and (self.fitting.penalty or self.fitting.family is not Family.GAUSSIAN),
            "--predictive t is exact only for unpenalised least squares.",
            "leave it out.",
        )
        _ = self.metric

    @property
    def metric(self) -> Metric:
        return self.scoring.metric_for(self.fitting.family, Metric.MSE)

    @property
    def plan(self) -> Splitting:
        if isinstance(self.splitting, Splitting):
            return self.splitting
        return Splitting(group=self.splitting.group)

    @property
    def lists_folds(self) -> bool:
        return self.scoring.per_fold or isinstance(self.splitting, Splitting)

    def __call__(self, table: Table) -> Comparison:
        plan, lags = self.plan, has_lag(self.formulas)
        order = Order(group=plan.group if lags else None, takes_time=False)
        table = in_time_order(table, order).table
        both_files = self._study(table)
        unordered = check_file_order(table, order, both_files.frame.plain_columns) if lags else []
        in_test = table.in_test_file()[both_files.frame.rows]
        study = self._training_part(both_files, in_test)
        test = self._on_test_file(both_files, in_test) if self.plan.test else None
        if test and self.plan.is_test_only:
            unsplit = schemes.test_file(np.zeros(len(study.frame), bool), "", self.run.seed)
            main, curves = test, fit_curves(study, self._procedure(unsplit, refits=True))
        else:
            main = self._on_folds(study)
            curves = main.curves
        models = _with_whole_fits(main.models(), curves, main.procedure)
        ranking = rank(_with_test(models, test), main.tally)
        aliased = [name for curve in curves for name in curve.aliased]
        found = [
            *study.diagnostics,
            *unordered,
            *diagnostics.aliased(aliased),
            *main.diagnostics,
            *ranking.diagnostics,
        ]
        unscored, test_rows = main.rows_unscored, None
        if test:
            tested = both_files.frame.subset(in_test)
            test_rows = tested.counts(table, [order.group], None, test.rows_unscored, of_test=True)
        if test and test is not main:
            found += [*test.diagnostics, *_test_failures(ranking.models, test.models())]
            unscored += test.rows_unscored
        return Comparison(
            description=main.scheme.description + self._fitting_note(),
            rows=study.frame.counts(table, [plan.fold_column, plan.group], plan.stratify, unscored),
            response=main.study.response,
            file_rows=table.file_rows(main.study.frame.rows),
            family=self.fitting.family,
            metric=self.metric,
            models=ranking.models,
            best=ranking.best,
            simplest=ranking.simplest,
            diagnostics=found,
            fold_noun=self._fold_noun(),
            lists_folds=self.lists_folds,
            test_rows=test_rows,
            nested=main.nested(),
            sketch=sketch(main, np.arange(len(study.frame))) if self.run.plot else None,
        )

    def _study(self, table: Table) -> Study:
        plan = self.plan
        reserved = [plan.fold_column, plan.group, self.run.by]
        study = Study.of(self.formulas, table, self.polynomial, self.fitting.family, reserved)
        chooses = self.fitting.select or self.fitting.penalty
        for formula in study.formulas:
            if formula.is_autoregressive:
                message = f"In {quote(formula.text)}, a held-out response would train the next row."
                raise UsageError("leak", message, "use `cvboot lfo` for a lagged response.")
            refuse(
                chooses and not (formula.has_intercept and formula.terms),
                f"--select and --penalty need an intercept and terms; see {quote(formula.text)}.",
                "remove the 0 or -1, or add predictors.",
            )
        return study if chooses else study.simplified()

    def _training_part(self, whole: Study, in_test: Bools) -> Study:
        """The rows of DATA that also have the labels that split them."""
        if in_test.all() or (self.plan.test and not in_test.any()):
            side = "training" if in_test.any() else "test"
            raise DataError("no_rows", f"The {side} file has no usable rows.", "check its columns.")
        table = whole.table.first_source()
        study = replace(whole, table=table).subset(~in_test)
        plan = self.plan
        return study.subset(
            has_labels(table, study.frame, [plan.fold_column, plan.group], plan.stratify)
        )

    def _scheme(self, study: Study) -> Scheme:
        plan, seed = self.plan, self.run.seed
        units = read_units(study.table, study.frame, plan.group, plan.stratify)
        if isinstance(self.splitting, LeavingOut):
            return schemes.leave_out(
                units, self.splitting.leave_out, study.table.file_rows(study.frame.rows), seed
            )
        if plan.fold_column:
            labels = study.table.labels(plan.fold_column)[study.frame.rows].compact()
            return schemes.from_column(units, labels, plan.fold_column, seed)
        return schemes.k_fold(units, plan, seed)

    def _on_folds(self, study: Study) -> Evaluation:
        scheme = self._scheme(study)
        procedure = self._procedure(scheme, self.run.refit)
        return Evaluation(study, scheme, procedure, self.fitting.nested, self._keeps_predictions)

    def _on_test_file(self, both_files: Study, in_test: Bools) -> Evaluation:
        """The test rows are one fold of the two files joined. One fit needs no shortcut."""
        scheme = schemes.test_file(in_test, str(self.plan.test), self.run.seed)
        procedure, is_main = self._procedure(scheme, refits=True), self.plan.is_test_only
        nests, keeps = self.fitting.nested and is_main, self._keeps_predictions and is_main
        return Evaluation(both_files, scheme, procedure, nests, keeps)

    @property
    def _keeps_predictions(self) -> bool:
        return bool(self.scoring.predictions or self.run.plot)

    def _procedure(self, scheme: Scheme, refits: bool) -> Procedure:
        return Procedure(
            Fitter(self.fitting, scheme.within),
            self.metric,
            self.scoring.predictive is Tails.T,
            always_refits=refits,
            keeps_train_scores=self.lists_folds,
            keeps_parameters=self.scoring.per_fold,
        )

    def _fold_noun(self) -> str:
        if isinstance(self.splitting, Splitting):
            return "fold"
        return "subset" if self.splitting.leave_out > 1 else "group" if self.plan.group else "row"

    def _fitting_note(self) -> str:
        fitting = self.fitting
        alpha = "tuned in each fold" if fitting.alpha is None else f"{fitting.alpha:g}"
        notes = {
            f"{fitting.family} GLM": fitting.family is not Family.GAUSSIAN,
            f"{fitting.select} selection in each fold": fitting.select,
            f"{fitting.penalty} with alpha {alpha}": fitting.penalty,
        }
        return with_details("", notes)


def _with_whole_fits(models: list[Model], curves: list[Curve], procedure: Procedure) -> list[Model]:
    models = list(models)
    for index, curve in enumerate(curves):
        first = index * len(curve.fits)
        fits = {at: fit for at, fit in enumerate(curve.fits, first) if isinstance(fit, Fit)}
        scores = training_scores(
            procedure.metric, [*fits.values()], EVERY_ROW, procedure.is_student
        )
        for (at, fit), score in zip(fits.items(), scores, strict=True):
            size = len(fit.columns)
            models[at] = replace(
                models[at], in_sample=score, fitted=describe(fit), n_parameters=size
            )
    return models


def _with_test(models: list[Model], test: Evaluation | None) -> list[Model]:
    if test is None:
        return models
    pairs = zip(models, test.models(), strict=True)
    return [replace(model, test=on_test.score.estimate) for model, on_test in pairs]


def _test_failures(models: list[Model], on_test: list[Model]) -> list[diagnostics.Diagnostic]:
    return [
        diagnostics.not_estimable(f"{model.label} on the test file", other.reason)
        for model, other in zip(models, on_test, strict=True)
        if other.reason and not model.reason
    ]
