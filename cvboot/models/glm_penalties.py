"""Ridge and lasso for a GLM, with alpha chosen by the log score on inner folds."""

from collections.abc import Sequence

import numpy as np

from cvboot.arrays import Floats, Ints
from cvboot.errors import NotEstimable
from cvboot.formula.response import Response
from cvboot.models import penalties
from cvboot.models.families import GlmFamily
from cvboot.models.fit import Fit
from cvboot.models.penalties import Penalty
from cvboot.models.proximal_newton import EXACT, ROUGH, PenalisedGlm
from cvboot.models.r_factor import RFactor
from cvboot.models.separation import has_one_outcome, refuse_one_outcome
from cvboot.splits.folds import Folds

# Tuning is clearly past the minimum so many alphas after it, with a deviance so many times it.
_PATIENCE, _CLEARLY_WORSE = 5, 1.05
# A fit is saturated with this share of its deviance left, or if its slopes move by this share.
_SATURATED = 1e-3


def fit_penalised_glm(
    factor: RFactor,
    width: int,
    family: GlmFamily,
    penalty: Penalty,
    alpha: float | None,
    folds: Folds | None = None,
) -> Fit:
    """Minimise -loglik/n + α‖b‖²/2 or + α‖b‖₁ over the first `width` columns, as glmnet does.

    n is the total weight, and b the slopes of the predictors once they are standardised with those
    weights. Without `alpha`, the inner `folds` of the factor's rows choose it.
    """
    basis = factor.basis
    response = basis.response[factor.rows]
    weights = response.weighted(np.ones(len(response)))
    refuse_one_outcome(family, response)
    with np.errstate(all="ignore"):
        x = basis.predict_block(factor.rows)[1:width]
        means = np.average(x, axis=1, weights=weights)
        if not np.isfinite(means).all():
            raise NotEstimable("its terms are too large to compute with")
        # Centring a constant column would leave its rounding, which could pass for variation.
        x -= np.where(np.ptp(x, axis=1) > 0, means, x[:, 0])[:, None]
        model = PenalisedGlm(family, penalty, x, response, weights)
        if alpha is None:
            assert folds is not None
            alphas = penalties.alpha_grid(
                penalty, model.strongest, width > factor.n, model.curvature
            )
            alpha = _best_alpha(_inner_fits(model, x, response, factor, folds), alphas)
        for stage in penalties.stages(penalty, model.strongest, alpha).tolist():
            model.solve(stage, ROUGH)
        model.solve(alpha, EXACT)
        rss = -2 * float(family.log_kernel(response.values, model.linear * (weights > 0)) @ weights)
    coefficients = np.zeros(basis.design.width)
    coefficients[0], coefficients[1:width] = model.intercept - means @ model.slopes, model.slopes
    return penalties.as_fit(factor, coefficients, penalty, alpha, rss, family)


class _InnerFit:
    """One inner fold on its way down the alphas."""

    def __init__(self, model: PenalisedGlm, test: Ints, test_weights: Floats) -> None:
        self._model, self._test, self._test_weights = model, test, test_weights
        limits = np.nan_to_num(model.family.link(model.y), posinf=50, neginf=-50)
        self._best_kernel = model.family.log_kernel(model.y, limits)
        # Large counts can leave a tiny share of their deviance and still be far from interpolated.
        self._least_deviance = _SATURATED * min(self._training_deviance(self._deviances()), 1.0)
        self.is_saturated = False

    def held_out_deviance(self, alpha: float) -> float:
        """Twice the test rows' total log score at `alpha`, up to a constant."""
        model, before = self._model, self._model.standardised
        model.solve(alpha, ROUGH)
        deviances = self._deviances()
        moved = np.linalg.norm(model.standardised - before)
        is_still = model.uses_every_predictor and moved <= _SATURATED * np.linalg.norm(before)
        is_exact = self._training_deviance(deviances) < self._least_deviance
        self.is_saturated = bool(is_still or is_exact)
        return float(deviances[self._test] @ self._test_weights)

    def _deviances(self) -> Floats:
        model = self._model
        return 2 * (self._best_kernel - model.family.log_kernel(model.y, model.linear))

    def _training_deviance(self, deviances: Floats) -> float:
        weights = self._model.weights
        return float(np.where(weights > 0, deviances, 0) @ weights)


def _inner_fits(
    whole: PenalisedGlm, x: Floats, response: Response, factor: RFactor, folds: Folds
) -> list[_InnerFit]:
    """`folds` count the design's rows, of which `x` and `response` hold only the factor's."""
    rows, fits = np.arange(len(factor.basis.design))[factor.rows], []
    for fold, withheld in enumerate(penalties.withheld_rows(factor, folds)):
        weights = whole.weights * ~np.isin(rows, withheld)
        # Such a fold predicts the same at every alpha, so it has no say.
        if has_one_outcome(whole.family, response.values[weights > 0]):
            continue
        test = np.flatnonzero(np.isin(rows, folds.test(fold)) & (whole.weights > 0))
        model = PenalisedGlm(whole.family, whole.penalty, x, response, weights)
        fits.append(_InnerFit(model, test, whole.weights[test]))
    if not fits:
        reason = "every inner fold trains on a single outcome, so alpha cannot be chosen"
        raise NotEstimable(reason, "give --alpha, or use more rows.")
    return fits


def _best_alpha(fits: Sequence[_InnerFit], alphas: Floats) -> float:
    """The one of least held-out deviance. The folds go down the `alphas` in step, to stop early."""
    best, least = 0, np.inf
    for at, alpha in enumerate(alphas.tolist()):
        try:
            deviance = sum(fit.held_out_deviance(alpha) for fit in fits)
        except NotEstimable:
            # Smaller alphas are harder still, and the larger ones have been scored.
            break
        if deviance < least:
            best, least = at, deviance
        is_past = at - best >= _PATIENCE and not deviance <= _CLEARLY_WORSE * least
        if is_past or all(fit.is_saturated for fit in fits):
            break
    return float(alphas[best])
