"""Run every round of a scheme, and keep what the report needs."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from cvboot import diagnostics, parallel
from cvboot.arrays import Floats
from cvboot.errors import DataError
from cvboot.formula.columns import term_name
from cvboot.formula.learned import NotEstimable
from cvboot.formula.study import Study
from cvboot.models.curve import Curve, fit_curve
from cvboot.models.fit import Fit
from cvboot.phrases import listing
from cvboot.splits.folds import Folds
from cvboot.splits.schemes import Scheme
from cvboot.validation.held_out import Candidates
from cvboot.validation.losses import metrics_of
from cvboot.validation.nested import choose_in_folds
from cvboot.validation.procedure import HeldOut, Procedure
from cvboot.validation.results import FoldScores, Model, Nested, Predictions, Round
from cvboot.validation.tally import Tally
from cvboot.validation.unseen import cells_of

_NESTED = -1


def fit_curves(study: Study, procedure: Procedure) -> list[Curve]:
    fitter = procedure.fitter
    designs = [study.design(formula, fitter.mixing) for formula in study.formulas]
    return [fit_curve(design, study.degrees, fitter) for design in designs]


class Evaluation:
    def __init__(
        self,
        study: Study,
        scheme: Scheme,
        procedure: Procedure,
        nests: bool,
        keeps_predictions: bool,
    ) -> None:
        self.study, self.scheme, self.procedure = study, scheme, procedure
        self.nests, self.keeps_predictions = nests, keeps_predictions
        self.curves = fit_curves(study, procedure)
        self.candidates = Candidates(self.curves, [cells_of(c.design) for c in self.curves])
        others = metrics_of(procedure.fitter.fitting.family)
        self.tally = Tally(procedure.metric, others, study.response.values, scheme.units)
        self._folds: dict[int, list[FoldScores]] = defaultdict(list)
        self._predictions: dict[int, list[Predictions]] = defaultdict(list)
        self._reasons: dict[int, str] = {}
        self._wins: Counter[int] = Counter()
        self._is_unscored = np.zeros(len(study.frame), bool)
        self._unseen: dict[str, None] = {}
        for repeat, folds in parallel.tracked(
            enumerate(scheme.rounds(), 1), scheme.repeats, "Repeats"
        ):
            self._run(repeat, folds)
        if self.tally.is_empty:
            message = (
                "No held-out row can be scored, as each has a category that its training rows "
                f"lack: {listing(self._unseen, 3)}."
            )
            raise DataError(
                "unseen_category", message, "check the spelling, or leave the column out."
            )

    def _run(self, repeat: int, folds: Folds) -> None:
        outcome = self.candidates.predict(folds, self.procedure, repeat)
        self._is_unscored[outcome.unscored_rows] = True
        self._unseen |= dict.fromkeys(outcome.unseen_names)
        self.tally.start(outcome.round)
        models = list(outcome.models.items())
        spread = parallel.in_threads if len(folds.rows) > 20_000 else parallel.in_place
        scores = spread(lambda model: self.tally.add(model[0], model[1].predictive), models)
        for (model, held), score in zip(models, scores, strict=True):
            self._keep(model, outcome.round, held, score)
        if self.nests and models:
            choice = choose_in_folds(self.candidates, self.scheme, folds, self.procedure, outcome)
            self.tally.add(_NESTED, choice[0])
            self._wins.update(choice[1])

    def _keep(self, model: int, round: Round, held: HeldOut, score: Floats) -> None:
        # Rows are needed again only for predictions, and a round's take as much room as a column.
        summary = replace(round, rows=np.arange(0))
        self._folds[model].append(FoldScores(summary, score, held.train_score, held.fitted))
        if self.keeps_predictions:
            self._predictions[model].append(Predictions(round, held.predictive))
        if held.failures:
            self._reasons.setdefault(model, next(iter(held.failures.values())))

    @property
    def rows_unscored(self) -> int:
        return int(self._is_unscored.sum())

    @property
    def diagnostics(self) -> list[diagnostics.Diagnostic]:
        found = list(self.scheme.diagnostics)
        if self.rows_unscored:
            found.append(diagnostics.unseen_categories(self.rows_unscored, list(self._unseen)))
        nested = self.nested()
        if nested and np.isnan(nested.score.estimate):
            reason = "in some fold no candidate could be chosen, or the chosen one not fitted"
            found.append(diagnostics.not_estimable("the nested choice", reason))
        return found

    def nested(self) -> Nested | None:
        if not self._wins:
            return None
        count = len(self.curves) * len(self.study.degrees)
        return Nested(self.tally.score(_NESTED), [self._wins[model] for model in range(count)])

    def models(self) -> list[Model]:
        count = len(self.study.degrees)
        return [
            self._model(at, self.curves[at // count], at % count)
            for at in range(len(self.curves) * count)
        ]

    def _model(self, index: int, curve: Curve, at: int) -> Model:
        formula, degree, fit = curve.design.formula, curve.degrees[at], curve.fits[at]
        model = Model(self.study.label(formula, degree), formula.text, degree)
        if isinstance(fit, NotEstimable):
            return replace(model, reason=fit.reason)
        folds = [
            replace(each, score=self.tally.as_scores(each.score)) for each in self._folds[index]
        ]
        if index in self._reasons:
            return replace(model, reason=self._reasons[index], folds=folds)
        fitted = [each for scores in self._folds[index] for each in scores.fitted.values()]
        return replace(
            model,
            score=self.tally.score(index),
            chosen=_chosen(fit, [term for each in fitted for term in each.terms or ()]),
            alphas=[each.alpha for each in fitted if each.alpha is not None],
            folds=folds,
            predictions=self._predictions[index],
        )


def _chosen(fit: Fit, terms: list[str]) -> dict[str, int] | None:
    if fit.terms is None:
        return None
    counts = Counter(dict.fromkeys(map(term_name, fit.basis.design.formula.terms), 0))
    counts.update(terms)
    return dict(counts.most_common())
