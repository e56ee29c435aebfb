"""One model's forecasts from every origin: by running sums where they are sure, else by refits."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cvboot import parallel
from cvboot.arrays import Bools, Floats, Ints
from cvboot.formula.design import Design
from cvboot.formula.learned import NotEstimable
from cvboot.models.ar_errors import ArFit, fit_ar
from cvboot.models.fitter import attempt
from cvboot.models.forecast import OriginFits, feedback_columns, forecast
from cvboot.models.predictive import Predictive
from cvboot.models.running import fit_origins
from cvboot.models.windows import Windows
from cvboot.settings import Family, Metric
from cvboot.splits.origins import Origins
from cvboot.validation import losses
from cvboot.validation.procedure import Procedure
from cvboot.validation.results import Fitted


@dataclass(frozen=True)
class _Refit:
    predictives: list[Predictive]
    train_score: float
    fitted: Fitted | None


class Forecasts:
    def __init__(self, design: Design, order: int, origins: Origins, procedure: Procedure) -> None:
        self.design, self.origins, self.procedure = design, origins, procedure
        self.feedback = feedback_columns(design, origins.horizon)
        blank = partial(Predictive.blank, Family.GAUSSIAN, len(origins), procedure.is_student)
        # One for each horizon, aligned with the origins.
        self.predictives = [blank() for _ in range(origins.horizon)]
        self.train_score = np.full(len(origins), np.nan)
        self.fitted: dict[int, Fitted] = {}
        self.failures: dict[int, str] = {}
        todo = np.arange(len(origins))
        if not (design.is_learned or procedure.always_refits or self._needs_rows):
            todo = fit_origins(Windows.of(design, order, origins, procedure.is_student), self._keep)
        refit = partial(attempt, _refit, design, order, origins, procedure, self.feedback)
        for at, result in zip(
            todo.tolist(), parallel.in_processes(refit, todo.tolist(), "Fits"), strict=True
        ):
            self._keep_refit(at, result)

    @property
    def _needs_rows(self) -> bool:
        """Whether training scores are wanted that sums of squares cannot give."""
        metric, is_student = self.procedure.metric, self.procedure.is_student
        from_rss = losses.follows_from_rss(metric, Family.GAUSSIAN, is_student)
        return self.procedure.keeps_train_scores and (metric is Metric.R2 or not from_rss)

    def _keep(self, which: Ints, fits: OriginFits, sure: Bools) -> None:
        if self.procedure.needs_noise:
            sure &= fits.rss > 0
        at = which[sure]
        forecasts = forecast(fits, self.origins, which, self.feedback)
        for kept, predictive in zip(self.predictives, forecasts, strict=True):
            kept[at] = predictive[sure]
        if self.procedure.keeps_train_scores:
            scores = losses.score_from_rss(self.procedure.metric, fits.rss, fits.n, 1, fits.log_det)
            self.train_score[at] = scores[sure]
        if self.procedure.keeps_parameters:
            parts = (fits.plain_coefficients(), fits.ar, fits.rss / fits.n)
            described = map(partial(_described, self.design), *(part[sure] for part in parts))
            self.fitted.update(zip(at.tolist(), described, strict=True))

    def _keep_refit(self, at: int, result: _Refit | NotEstimable) -> None:
        if isinstance(result, NotEstimable):
            self.failures[at] = result.reason
            return
        for kept, predictive in zip(self.predictives, result.predictives, strict=True):
            kept[at : at + 1] = predictive
        self.train_score[at] = result.train_score
        if result.fitted:
            self.fitted[at] = result.fitted


def _refit(
    design: Design,
    order: int,
    origins: Origins,
    procedure: Procedure,
    feedback: Mapping[int, int],
    at: int,
) -> _Refit:
    rows = slice(origins.low[at], origins.high[at])
    fit = fit_ar(design, rows, order, procedure.needs_noise)
    fits = fit.at_origin(origins.seen[at], procedure.is_student)
    predictives = [each[0] for each in forecast(fits, origins, np.array([[at]]), feedback)]
    score = in_sample(fit, rows, procedure) if procedure.keeps_train_scores else np.nan
    return _Refit(predictives, score, describe_ar(fit) if procedure.keeps_parameters else None)


def in_sample(fit: ArFit, rows: slice, procedure: Procedure) -> float:
    """The score of a fit's one-step errors, each scaled to the variance of an innovation."""
    if not len(fit.ar):
        return losses.training_scores(procedure.metric, [fit.start], rows, procedure.is_student)[0]
    y = fit.start.basis.design.response[rows]
    if procedure.metric is Metric.MAE:
        return float(np.abs(fit.innovations).mean())
    rss, n, log_det = np.asarray(fit.rss), np.asarray(len(y)), np.log(fit.variances).sum()
    return float(losses.score_from_rss(procedure.metric, rss, n, losses.variance_of(y), log_det))


def describe_ar(fit: ArFit) -> Fitted:
    coefficients = fit.regression().plain_coefficients()
    return _described(fit.start.basis.design, coefficients, fit.ar, fit.rss / fit.start.n)


def _described(design: Design, coefficients: Floats, ar: Floats, variance: float) -> Fitted:
    values = coefficients.tolist()
    parameters = {design.columns[at].name: values[at] for at in design.in_formula_order()}
    own = {"rho" if len(ar) == 1 else f"rho{k}": rho for k, rho in enumerate(ar.tolist(), 1)}
    if len(ar) and design.formula.has_intercept and design.width == 1:
        own = {"alpha": values[0] * (1 - sum(own.values())), **own}
    own["sigma"] = float(np.sqrt(variance))
    # A predictor may well be called alpha or sigma.
    return Fitted(parameters | {f"({k})" if k in parameters else k: v for k, v in own.items()})


def last_value(y: Floats, origins: Origins) -> list[Predictive]:
    """The random walk's forecasts: the last response, with the variance of the steps so far."""
    squares, counts = np.zeros((2, len(origins.row_at)))
    squares[origins.steps[1:]] = np.diff(y) ** 2 / np.diff(origins.steps)
    counts[origins.steps[1:]] = 1
    squares, counts = (_window_sums(values, origins) for values in (squares, counts))
    last = origins.high - 1
    mean, ahead = np.where(last >= 0, y[last], np.nan), origins.seen - 1 - origins.steps[last]
    rss, n = np.where(squares > 0, squares, np.nan), np.maximum(counts, 1)
    steps = range(1, origins.horizon + 1)
    return [Predictive.normal(mean, np.sqrt(rss / n * np.abs(ahead + h))) for h in steps]


def _window_sums(values: Floats, origins: Origins) -> Floats:
    """Over each window but its first step, as a suffix of one block plus a prefix of the next."""
    if not origins.window:
        return np.asarray(np.cumsum(values)[origins.seen - 1])
    size = origins.window - 1
    blocks = np.pad(values, (0, -len(values) % size)).reshape(-1, size)
    prefixes, suffixes = np.cumsum(blocks, axis=1), np.cumsum(blocks[:, ::-1], axis=1)[:, ::-1]
    start = origins.seen - size
    return np.asarray(
        suffixes.flat[start] + np.where(start % size, prefixes.flat[origins.seen - 1], 0)
    )
