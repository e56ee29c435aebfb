"""The numerical units, on plain arrays."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acovf

from cvboot.formula.polynomials import Polynomials
from cvboot.models.ar import first_order, higher_order
from cvboot.models.linalg import is_estimable, qr_r, rank_of, solve_grams

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("rows", [5, 40_000])
def test_the_r_factor_has_the_gram_matrix_of_its_rows(rows):
    x = RNG.normal(size=(rows, 4))
    r = qr_r(x)
    assert not np.tril(r, -1).any()
    assert r.T @ r == pytest.approx(x.T @ x, abs=1e-8)


def test_rank_drops_the_later_of_collinear_columns_and_says_what_is_undetermined():
    a, b, c = RNG.normal(size=(3, 30))
    rank = rank_of(qr_r(np.column_stack([a, b, a - 2 * b, c, 0 * c])), 30)
    assert (rank.kept.tolist(), rank.dropped.tolist()) == ([0, 1, 3], [2, 4])
    points = np.array([[1, 1, -1, 0, 0], [0, 0, 0, 1, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1.0]])
    assert is_estimable(points, rank.null).tolist() == [True, True, False, False]


@pytest.mark.parametrize("width", [1, 3])
def test_gram_matrices_are_solved_unless_they_are_near_singular(width):
    x, y = RNG.normal(size=(4, 20, width)), RNG.normal(size=(4, 20))
    x[1, :, -1] *= 1e-6
    x[2, 0, 0] = np.nan
    solution = solve_grams(x.mT @ x, np.einsum("bij,bi->bj", x, y), 1e-8)
    assert solution.ok.tolist() == [True, False, False, True]
    fitted = sm.OLS(y[3], x[3]).fit()
    assert solution.coefficients[3] == pytest.approx(fitted.params)
    assert solution.inverse[3] == pytest.approx(fitted.normalized_cov_params)
    assert solution.rss((y * y).sum(axis=1))[3] == pytest.approx(fitted.ssr)
    assert solve_grams(x.mT @ x, y[:, :width], 1e-8, rescale=True).ok.tolist() == [
        True,
        True,
        False,
        True,
    ]


def test_a_matrix_that_lacks_just_the_directions_expected_gets_its_pseudo_inverse():
    x = np.tile(RNG.normal(size=(20, 3)) / 5, (3, 1, 1))
    x[:, :, 2] = 0
    solution = solve_grams(x.mT @ x, x[:, 0], 1e-8, nullity=np.array([0, 1, 2]))
    assert solution.ok.tolist() == [False, True, False]
    assert solution.inverse[1] == pytest.approx(np.linalg.pinv(x[1].T @ x[1]))
    assert solution.determines(np.eye(3))[1].tolist() == [True, True, False]


def test_polynomials_are_orthonormal_on_calendar_years():
    years = np.arange(1950.0, 2020)
    columns = np.array(np.broadcast_arrays(*Polynomials.learn(years, 10).at(years)))
    assert columns @ columns.T / 70 == pytest.approx(np.eye(11), abs=1e-10)


@pytest.mark.parametrize(
    ("ar", "steps"),
    [([0.8], [0, 1, 4, 5, 6, 9, 10, 11]), ([-0.5], range(8)), ([0.5, -0.3, 0.2], range(8))],
)
def test_whitening_and_its_sums_match_the_dense_covariance(ar, steps):
    ar, steps, z = np.array(ar), np.array(steps), RNG.normal(size=(2, 8))
    covariance = toeplitz(arma_acovf([1, *-ar], [1], 12))[np.ix_(steps, steps)]
    if len(ar) == 1:
        white, variances = first_order.whiten(z, steps, ar[0])
        gram, log_det = first_order.FirstOrderSums.of(z[:1], z[1:], steps).whitened(np.arctanh(ar))
        assert (gram[..., 0], log_det[0]) == (
            pytest.approx(white @ white.T),
            pytest.approx(np.log(variances).sum()),
        )
    else:
        white, variances = higher_order.whiten(z, ar)
    assert white @ white.T == pytest.approx(z @ np.linalg.solve(covariance, z.T))
    assert np.log(variances).sum() == pytest.approx(np.linalg.slogdet(covariance).logabsdet)
