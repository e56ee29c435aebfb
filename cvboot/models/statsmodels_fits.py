"""Every call to statsmodels: OLS, GLM and ARIMA, on rows in the well-conditioned basis.

Their answers are the ones reported. Each function imports its own class, as together they take
longer to import than most runs take.
"""

from typing import Any

import numpy as np

from cvboot import host
from cvboot.arrays import Floats
from cvboot.formula.response import Response
from cvboot.models.families import GlmFamily

_NEWTON_STEPS = 15


def ols(x: Floats, y: Floats) -> tuple[Floats, float]:
    """The coefficients and the residual sum of squares, for `x` (rows, columns) of full rank."""
    from statsmodels.regression.linear_model import OLS

    if not x.shape[1]:
        return np.zeros(0), float(y @ y)
    model = OLS(y, x, hasconst=False)
    try:
        fitted = model.fit(method="qr")
    except np.linalg.LinAlgError:
        # QR also inverts XᵀX, for a covariance that we do not use; near collinearity can stop that.
        with host.ignoring_warnings(UserWarning):
            fitted = model.fit(method="pinv")
    return np.asarray(fitted.params), float(fitted.ssr)


def glm(x: Floats, response: Response, family: GlmFamily, start: Floats) -> tuple[Floats, bool]:
    """The coefficients after Newton's method from `start`, and whether it converged."""
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    with host.ignoring_warnings(UserWarning), np.errstate(all="ignore"):
        model = GLM(
            response.values,
            x,
            family=family.statsmodels(families),
            offset=response.offset,
            var_weights=response.weights,
            hasconst=False,
        )
        try:
            fitted = model.fit(
                start, _NEWTON_STEPS, method="newton", optim_hessian="eim", skip_hessian=True
            )
        except (ValueError, np.linalg.LinAlgError):
            return start, False
    return np.asarray(fitted.params), bool(fitted.mle_retvals["converged"])


def ar_coefficients(errors: Floats, start: Floats) -> Floats | None:
    """The exact maximum-likelihood AR coefficients, from `start`; None if none are stationary.

    `errors` have mean zero and innovations of about size 1, and are NaN in holes.
    """
    guess = np.append(start, 1)
    with host.ignoring_warnings(UserWarning), np.errstate(all="ignore"):
        model = _arima(errors, len(start))
        try:
            if np.isnan(errors).any():
                # Only the Kalman filter can step over holes.
                found = model.fit(guess, method_kwargs={"factr": 10}, return_params=True)
            else:
                options = {"start_params": guess}
                found = model.fit(
                    method="innovations_mle", method_kwargs=options, return_params=True
                )
        except (ValueError, np.linalg.LinAlgError):
            return None
    return np.asarray(found[:-1])


def kalman_innovations(series: Floats, ar: Floats) -> tuple[Floats, Floats]:
    """The one-step errors of a series with NaN in its holes, and their variances in units of σ²."""
    filtered = _arima(series, len(ar)).filter([*ar, 1], return_ssm=True)
    return filtered.forecasts_error[0], filtered.forecasts_error_cov[0, 0]


def ar_autocovariances(ar: Floats, count: int) -> Floats:
    """At lags 0 to `count` - 1, in units of σ²."""
    from statsmodels.tsa.arima_process import arma_acovf

    return np.asarray(arma_acovf(np.append(1, -ar), [1], count))


def _arima(series: Floats, order: int) -> Any:
    from statsmodels.tsa.arima.model import ARIMA

    model = ARIMA(series, order=(order, 0, 0), trend="n")
    # Its shortcut for a filter that has settled goes wrong after a hole.
    model.ssm.tolerance = 0
    return model
