"""Above AR(1), sums give the exact likelihood of a series with holes."""

import numpy as np
import pytest
from statsmodels.tsa.arima_process import arma_acovf

from cvboot.models.ar import higher_order
from cvboot.models.ar.holes import HoleSums
from tests.models.test_running import assert_same, refits_of
from tests.support import ar_series, predictions

GAPS = {
    "lone": [1] * 6 + [2] + [1] * 6 + [2] + [1] * 6,
    "at both ends": [2] + [1] * 9 + [2],
    "crowded": [1, 3, 2, 2, 1, 2, 6, 1, 1, 2, 4],
    "long": [40, 1, 1, 2, 301, 77, 1, 2, 1, 1, 1, 1, 1, 30],
}


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("gaps", GAPS)
def test_the_likelihood_is_that_of_the_whole_covariance_matrix(gaps, order):
    rng, steps = np.random.default_rng(order), np.cumsum([0, *GAPS[gaps]])
    z, theta = rng.normal(size=(2, len(steps))), rng.normal(size=(order, 1)) + 1
    gram, log_det = HoleSums.of_one(z, steps, order).whitened(theta)
    polynomial = np.append(1, -higher_order.coefficients(theta))
    covariance = arma_acovf(polynomial, [1], steps[-1] + 1)[np.abs(steps - steps[:, None])]
    assert gram[..., 0] == pytest.approx(z @ np.linalg.solve(covariance, z.T), rel=1e-7)
    assert log_det[0] == pytest.approx(np.linalg.slogdet(covariance)[1], rel=1e-7)


def test_windows_that_start_and_end_in_holes_agree_with_refits():
    data = ar_series(n=100).drop([19, 22, 23, 35, *range(45, 70), 93, 95, 96])
    data["w"] = 1 + data.index % 3
    command = 'lfo - "y ~ x" --time t --ar 2 --window 75 --last 4 --horizon 2 --weights w'
    assert_same(predictions(command, data), predictions(f"{command} --refit", data), 1e-5)


@pytest.mark.parametrize("window", ["", "--window 150"])
def test_holes_need_no_refits(window):
    data = ar_series(n=400).sample(frac=0.95, random_state=0).sort_index()
    assert refits_of(f'lfo - "y ~ x" --time t --ar 2 --min-train 150 {window}', data) == 0
