"""cv and loocv: one procedure, with different splits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cvboot import diagnostics
from cvboot.data.order import Order, check_file_order
from cvboot.data.series import in_time_order
from cvboot.data.source import Wanted
from cvboot.data.table import Table
from cvboot.diagnostics import Diagnostic
from cvboot.errors import DataError, UsageError
from cvboot.formula.model_frame import Formulas, ModelFrame, has_lag
from cvboot.models.families import Family
from cvboot.models.fit import Fit
from cvboot.models.spec import ModelSpec
from cvboot.options import refuse
from cvboot.phrases import quote
from cvboot.splits.k_fold import KFold
from cvboot.splits.leave_out import LeaveOut
from cvboot.splits.splits import Splits
from cvboot.splits.units import has_labels
from cvboot.validation import pitfalls
from cvboot.validation.candidates import (
    Candidate,
    aliased_columns,
    fit_candidates,
    unscored_results,
)
from cvboot.validation.comparison import Ranking, rank
from cvboot.validation.evaluation import Evaluation, evaluate
from cvboot.validation.fitted_curves import fitted_curves
from cvboot.validation.new_rows import lacking_response, predict_new_rows, usable_rows
from cvboot.validation.on_test_file import OnTestFile, predict_alone
from cvboot.validation.results import CVResult, Predictions
from cvboot.validation.task import Scoring
from cvboot.validation.worst_rows import find_worst_rows

# Past so many levels, refitting a few folds with the factor absorbed beats the shortcut.
_MOST_GLM_DUMMIES = 100


@dataclass(frozen=True)
class _Scored:
    """The models' scores, and the rows and splits behind them."""

    # The usable rows of DATA and of any test file, and those of DATA alone.
    both: ModelFrame
    training: ModelFrame
    splits: Splits
    candidates: Sequence[Candidate]
    # On the folds, or on the test file if there are none.
    main: Evaluation
    test: OnTestFile | None


@dataclass(frozen=True)
class CrossValidation:
    formulas: Formulas
    plan: KFold | LeaveOut
    # One for each penalty. They are alike in all else.
    specs: Sequence[ModelSpec]
    scoring: Scoring
    nested: bool = False
    seed: int = 0
    keeps_curves: bool = False
    # A check that fails lists the worst rows.
    has_checks: bool = False
    # A plot keeps predictions too, but new rows need a file to go to.
    writes_predictions: bool = False

    def __post_init__(self) -> None:
        refuse(not self.formulas.trees, "There is no formula.", 'give one, such as "y ~ x".')
        refuse(
            self.nested and len(self.formulas) * len(self.specs) < 2,
            "--nested has no effect on a single model.",
            "give several formulas or degrees; --select and --penalty are nested already.",
        )
        refuse(
            self.scoring.is_student
            and any(spec.penalty or not spec.family.is_least_squares for spec in self.specs),
            "--predictive t is exact only for unpenalised least squares.",
            "leave it out.",
        )

    @property
    def family(self) -> Family:
        return self.specs[0].family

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

    @property
    def _lists_folds(self) -> bool:
        return self.per_fold or self.plan.lists_folds

    @property
    def _order(self) -> Order:
        return Order(
            group=self.plan.group if has_lag(self.formulas.trees) else None, takes_time=False
        )

    def __call__(self, table: Table) -> CVResult:
        name = lacking_response(table, self.formulas.trees)
        if name is None:
            return self._score(table)[0]
        if not self.writes_predictions:
            message = f"{table.sources[1].name} has no values of {quote(name)} to score."
            raise DataError("unknown_column", message, "to predict them, add --predictions FILE.")
        assert isinstance(self.plan, KFold)
        on_folds = replace(self, plan=replace(self.plan, has_test_file=False))
        return self._with_new_rows(*on_folds._score(table.first_source()), table)

    def _with_new_rows(self, result: CVResult, best: Fit, table: Table) -> CVResult:
        table = table.arranged(np.flatnonzero(table.in_test_file()))
        table = in_time_order(table, self._order).table if len(table) else table
        frame = usable_rows(table, best.basis.design.formula.predictors, self.formulas.weights)
        held_out = result.models[result.best].predictions
        new_rows = predict_new_rows(best, held_out, frame, table, self.scoring.level)
        count = int(np.isnan(new_rows.mean).sum())
        notes = [diagnostics.unpredicted_rows(count)] if count else []
        return replace(
            result,
            new_rows=new_rows,
            test_rows=frame.counts(table, of_test=True),
            diagnostics=[*result.diagnostics, *notes],
        )

    def _score(self, table: Table) -> tuple[CVResult, Fit]:
        """The result, and the best model's fit to all of DATA."""
        scored = self._evaluate(self._model_frame(in_time_order(table, self._order).table))
        ranking = rank(scored.main.models, scored.main.accumulator)
        best = scored.candidates[ranking.best]
        assert isinstance(best.fit, Fit)
        result = self._result(scored, ranking, self._warnings(scored, ranking, best.fit))
        return self._diagnosed(result, best, scored.splits, scored.test), best.fit

    def _evaluate(self, both: ModelFrame) -> _Scored:
        """Fit the models to DATA, and score them on its folds and on any test file."""
        plan, in_test = self.plan, both.table.in_test_file()[both.frame.rows]
        training = replace(both, table=both.table.first_source()).subset(~in_test)
        splits = plan.split(training.table, training.frame.rows, self.seed)
        scoring = replace(self.scoring, keeps_train_scores=self._lists_folds)
        dummies = math.inf if isinstance(plan, LeaveOut) else _MOST_GLM_DUMMIES
        specs = [
            replace(s, inner_folds=splits.inner, keeps_glm_dummies=dummies) for s in self.specs
        ]
        candidates = fit_candidates(training, specs)
        models, test = unscored_results(candidates, scoring), None
        if in_test.any():
            nests = self.nested and plan.is_test_only
            test = OnTestFile.of(candidates, models, both, in_test, splits, scoring, nests)
            models = test.added_to(models)
        if test and plan.is_test_only:
            main = replace(test.evaluation, models=test.added_to(test.evaluation.models))
        else:
            # One repeat's predictions are all in memory at once in any case.
            if (test or self.has_checks) and splits.repeats == 1:
                scoring = replace(scoring, keeps_predictions=True)
            main = evaluate(candidates, models, training.response, splits, scoring, self.nested)
        return _Scored(both, training, splits, candidates, main, test)

    def _warnings(self, scored: _Scored, ranking: Ranking, best: Fit) -> list[Diagnostic]:
        both, score = scored.both, ranking.models[ranking.best].score
        notes = [*both.diagnostics, *aliased_columns(scored.candidates)]
        if has_lag(self.formulas.trees):
            notes += check_file_order(both.table, self._order, both.frame.plain_columns)
        notes += [*scored.main.diagnostics, *ranking.diagnostics]
        if scored.test and not self.plan.is_test_only:
            notes += scored.test.diagnostics_beside(ranking.models)
        notes += [*pitfalls.of_independence(both, best, score, self.plan), *pitfalls.of_fit(best)]
        return list(dict.fromkeys(notes))

    def _result(self, scored: _Scored, ranking: Ranking, warnings: list[Diagnostic]) -> CVResult:
        plan, table, main, test = self.plan, scored.both.table, scored.main, scored.test
        unscored, test_rows = 0, None
        if test:
            tested, unscored = scored.both.frame.subset(test.in_test), test.evaluation.rows_unscored
            test_rows = tested.counts(table, [self._order.group], None, unscored, of_test=True)
        if plan.is_test_only:
            description, shown = f"Test on {table.sources[1].name}", scored.both
        else:
            description, shown = scored.splits.description, scored.training
            unscored += main.rows_unscored
        curves = None
        if self.keeps_curves and len(scored.candidates) == 1:
            path, folds = scored.candidates[0].path, scored.splits.folds(1)
            curves = fitted_curves(path, table, folds, shown.frame.rows)
        # Their numbers take as much room as a column, and only files and checks name rows.
        named = shown.frame.rows if self.writes_predictions or self.has_checks else np.arange(0)
        details = dict.fromkeys(detail for spec in self.specs for detail in spec.details)
        remarks = pitfalls.remarks(scored.training, self.family, main.accumulator)
        return CVResult(
            description=", ".join([description, *details]),
            rows=scored.training.frame.counts(table, plan.label_columns, plan.stratify, unscored),
            response=shown.response,
            file_rows=table.file_rows(named),
            family=self.family,
            metric=self.scoring.metric,
            predictive=self.scoring.predictive,
            models=ranking.models,
            best=ranking.best,
            simplest=ranking.simplest,
            diagnostics=warnings,
            fold_noun=plan.fold_noun,
            lists_folds=self._lists_folds,
            test_rows=test_rows,
            nested=main.nested,
            curves=curves,
            remarks=[*scored.both.remarks, *remarks],
        )

    def _model_frame(self, table: Table) -> ModelFrame:
        """The usable rows of DATA, which also need their labels, then of any test file."""
        plan, chooses = self.plan, any(spec.chooses for spec in self.specs)
        both = self.formulas.on(table, self.family.support, plan.label_columns)
        pitfalls.refuse_zero_density(both, self.scoring.metric)
        for formula in both.formulas:
            if formula.is_autoregressive:
                message = f"In {quote(formula.text)}, a held-out response would train the next row."
                raise UsageError("leak", message, "use `cvboot lfo` for a lagged response.")
            refuse(
                chooses and not (formula.has_intercept and formula.terms),
                f"--select and --penalty need an intercept and terms; see {quote(formula.text)}.",
                "remove the 0 or -1, or add predictors.",
            )
        keep = table.in_test_file()[both.frame.rows]
        if keep.all() or (len(table.sources) > 1 and not keep.any()):
            side = "training" if keep.any() else "test"
            raise DataError("no_rows", f"The {side} file has no usable rows.", "check its columns.")
        pitfalls.refuse_test_on_training_rows(both, keep)
        keep[~keep] = has_labels(
            table.first_source(), both.frame.rows[~keep], plan.label_columns, plan.stratify
        )
        return both.subset(keep)

    def _diagnosed(
        self, result: CVResult, best: Candidate, splits: Splits, test: OnTestFile | None
    ) -> CVResult:
        """With the best model's worst rows, and any test file's drift."""
        model = result.models[result.best]

        def held_out() -> Predictions:
            kept = model.predictions
            return kept[0] if kept else predict_alone(best, splits.folds(1))

        if test:
            # A holdout's errors all share one fit's error, which would pass for drift.
            own = held_out() if len(model.folds[0].scores) > 1 else None
            drift = test.drift(result.best, own, splits, self.plan.group)
            return replace(result, drift=drift, worst_rows=test.worst_rows(result.best))
        if self.has_checks:
            worst = find_worst_rows(held_out(), result.response, result.file_rows)
            return replace(result, worst_rows=worst)
        return result
