"""cv and loocv: one procedure, with different splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics
from cvboot.arrays import Bools, Floats, Ints
from cvboot.data.categories import Categories, Column
from cvboot.data.order import Order, check_file_order
from cvboot.data.series import in_time_order
from cvboot.data.source import Wanted
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError, UsageError
from cvboot.formula.model_frame import Formulas, ModelFrame, has_lag
from cvboot.models.degree_path import fit_path
from cvboot.models.fit import Fit, predict
from cvboot.models.spec import ModelSpec
from cvboot.options import refuse
from cvboot.phrases import quote
from cvboot.splits import independence
from cvboot.splits.folds import Folds
from cvboot.splits.k_fold import KFold
from cvboot.splits.leave_out import LeaveOut
from cvboot.splits.splits import Splits
from cvboot.splits.units import Units, has_labels
from cvboot.validation.candidates import Candidate, unscored_results
from cvboot.validation.comparison import rank
from cvboot.validation.evaluation import Evaluation, evaluate
from cvboot.validation.fitted_curves import fitted_curves
from cvboot.validation.metrics import METRICS
from cvboot.validation.results import CVResult, ModelResult
from cvboot.validation.task import Scoring


@dataclass(frozen=True)
class CrossValidation:
    formulas: Formulas
    plan: KFold | LeaveOut
    spec: ModelSpec
    scoring: Scoring
    nested: bool = False
    seed: int = 0
    keeps_curves: bool = False

    def __post_init__(self) -> None:
        refuse(not self.formulas.trees, "There is no formula.", 'give one, such as "y ~ x".')
        refuse(
            self.nested and len(self.formulas) < 2,
            "--nested has no effect on a single model.",
            "give several formulas or degrees; --select and --penalty are nested already.",
        )
        refuse(
            self.scoring.is_student
            and (self.spec.penalty or not self.spec.family.is_least_squares),
            "--predictive t is exact only for unpenalised least squares.",
            "leave it out.",
        )

    @property
    def wanted(self) -> Wanted:
        return (
            self.formulas.wanted()
            .with_labels(*self.plan.label_columns)
            .with_strata(self.plan.stratify)
        )

    @property
    def per_fold(self) -> bool:
        return self.scoring.keeps_parameters

    def __call__(self, table: Table) -> CVResult:
        plan, lags = self.plan, has_lag(self.formulas.trees)
        order = Order(group=plan.group if lags else None, takes_time=False)
        table = in_time_order(table, order).table
        both = self._model_frame(table)
        in_test = table.in_test_file()[both.frame.rows]
        training = replace(both, table=table.first_source()).subset(~in_test)
        splits = plan.split(training.table, training.frame.rows, self.seed)
        scoring = replace(self.scoring, keeps_train_scores=self.per_fold or plan.lists_folds)
        candidates = _fit_candidates(training, replace(self.spec, inner_folds=splits.inner))
        models = unscored_results(candidates, scoring)
        notes = [*both.diagnostics, *_notes_on_fits(candidates)]
        if lags:
            notes += check_file_order(table, order, both.frame.plain_columns)
        test, test_rows, unscored = None, None, 0
        if in_test.any():
            test = self._on_test_file(candidates, models, both, in_test, splits, scoring)
            models = [
                replace(own, test=on_test.score.estimate)
                for own, on_test in zip(models, test.models, strict=True)
            ]
            tested, unscored = both.frame.subset(in_test), test.rows_unscored
            test_rows = tested.counts(table, [order.group], None, unscored, of_test=True)
        if test and plan.is_test_only:
            main = replace(
                test, models=[replace(each, test=each.score.estimate) for each in test.models]
            )
            description, scored = f"Test on {table.sources[1].name}", both
        else:
            main = evaluate(candidates, models, training.response, splits, scoring, self.nested)
            description, scored = splits.description, training
            unscored += main.rows_unscored
        ranking = rank(main.models, main.accumulator)
        notes += [*main.diagnostics, *ranking.diagnostics]
        if test and not plan.is_test_only:
            notes += [*test.diagnostics, *_test_failures(ranking.models, test.models)]
        notes += self._notes_on_independence(
            both, candidates[ranking.best], ranking.models[ranking.best]
        )
        curves = None
        if self.keeps_curves and len(candidates) == 1:
            curves = fitted_curves(candidates[0].path, table, splits.folds(1), scored.frame.rows)
        return CVResult(
            description=", ".join([description, *self.spec.details]),
            rows=training.frame.counts(table, plan.label_columns, plan.stratify, unscored),
            response=scored.response,
            file_rows=table.file_rows(scored.frame.rows),
            family=self.spec.family,
            metric=scoring.metric,
            predictive=scoring.predictive,
            models=ranking.models,
            best=ranking.best,
            simplest=ranking.simplest,
            diagnostics=list(dict.fromkeys(notes)),
            fold_noun=plan.fold_noun,
            lists_folds=scoring.keeps_train_scores,
            test_rows=test_rows,
            nested=main.nested,
            curves=curves,
        )

    def _model_frame(self, table: Table) -> ModelFrame:
        """The usable rows of DATA, which also need their labels, then of any test file."""
        plan, spec = self.plan, self.spec
        both = self.formulas.on(table, spec.family.support, plan.label_columns)
        for formula in both.formulas:
            if formula.is_autoregressive:
                message = f"In {quote(formula.text)}, a held-out response would train the next row."
                raise UsageError("leak", message, "use `cvboot lfo` for a lagged response.")
            refuse(
                spec.chooses and not (formula.has_intercept and formula.terms),
                f"--select and --penalty need an intercept and terms; see {quote(formula.text)}.",
                "remove the 0 or -1, or add predictors.",
            )
        keep = table.in_test_file()[both.frame.rows]
        if keep.all() or (len(table.sources) > 1 and not keep.any()):
            side = "training" if keep.any() else "test"
            raise DataError("no_rows", f"The {side} file has no usable rows.", "check its columns.")
        _refuse_test_on_training_rows(both, keep)
        keep[~keep] = has_labels(
            table.first_source(), both.frame.rows[~keep], plan.label_columns, plan.stratify
        )
        return (both if spec.chooses else both.simplified()).subset(keep)

    def _on_test_file(
        self,
        candidates: Sequence[Candidate],
        models: Sequence[ModelResult],
        both: ModelFrame,
        in_test: Bools,
        splits: Splits,
        scoring: Scoring,
    ) -> Evaluation:
        """The test rows are one fold of the two files joined, tuned by DATA's own inner folds."""
        paths = {}
        for path in dict.fromkeys(candidate.path for candidate in candidates):
            paths[path] = replace(
                path, design=both.design(path.design.formula, path.spec.mixing), factor=None
            )
        joined = [replace(candidate, path=paths[candidate.path]) for candidate in candidates]
        folds = Folds.from_labels(np.where(in_test, 0, -1), 1, ["test"])
        one_fold = Splits.fixed("", Units(len(in_test)), folds, splits.inner, is_partition=False)
        is_main = self.plan.is_test_only
        scoring = replace(scoring, keeps_predictions=scoring.keeps_predictions and is_main)
        return evaluate(joined, models, both.response, one_fold, scoring, self.nested and is_main)

    def _notes_on_independence(
        self, both: ModelFrame, best: Candidate, result: ModelResult
    ) -> Iterator[Diagnostic]:
        y, fit = both.response.values, best.fit
        assert isinstance(fit, Fit)
        predictors = [
            column
            for node, column in both.frame.values.items()
            if node != both.formulas[0].response
        ]
        share = independence.copied_share(y, predictors, result.score.metrics[METRICS["rmse"]])
        if share and not self.plan.group:
            yield diagnostics.copied_rows(share)
        elif self.plan.mixes_neighbours:
            first = slice(min(fit.n, independence.SAMPLE_ROWS))
            residuals = np.nan_to_num(y[first] - predict([fit], first)[0].mean)
            correlation = independence.suspicious_autocorrelation(residuals)
            is_exact = fit.family.is_least_squares and not fit.rss
            if correlation and not is_exact and not independence.is_sorted(y[: fit.n]):
                yield diagnostics.serial_dependence(
                    "the residual series", correlation, "cv --blocked or lfo"
                )


def _fit_candidates(training: ModelFrame, spec: ModelSpec) -> list[Candidate]:
    candidates = []
    for formula in training.formulas:
        path = fit_path(training.design(formula, spec.mixing), training.degrees, spec)
        for degree, fit in zip(path.degrees, path.fits, strict=True):
            candidates.append(Candidate(training.label(formula, degree), degree, path, fit))
    return candidates


def _notes_on_fits(candidates: Sequence[Candidate]) -> list[Diagnostic]:
    return diagnostics.aliased([name for each in candidates for name in each.path.aliased])


def _cells(column: Column) -> Floats | Ints:
    return column.codes if isinstance(column, Categories) else column


def _refuse_test_on_training_rows(both: ModelFrame, in_test: Bools) -> None:
    halves = (np.split(_cells(column), 2) for column in both.frame.values.values())
    is_half = 2 * in_test.sum() == len(in_test)
    if (
        is_half
        and len(in_test) > 10
        and all(np.array_equal(first, second) for first, second in halves)
    ):
        message = "The --test file has the very rows of DATA, so no row would be held out."
        raise DataError("leak", message, "test on other rows, or drop --test for folds of these.")


def _test_failures(
    models: Sequence[ModelResult], on_test: Sequence[ModelResult]
) -> list[Diagnostic]:
    return [
        diagnostics.not_estimable(f"{model.label} on the test file", other.failure.reason)
        for model, other in zip(models, on_test, strict=True)
        if other.failure and not model.failure
    ]
