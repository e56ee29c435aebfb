"""The lasso's solution meets its optimality conditions, however collinear the predictors."""

import itertools

import numpy as np
import pytest

from cvboot.models.lasso import lasso_path, lasso_solution
from tests.support import answer, mixed_data


def products(rng):
    x = 10 + rng.normal(size=(200, 6))
    subsets = (s for size in (1, 2, 3) for s in itertools.combinations(range(6), size))
    return np.column_stack([x[:, subset].prod(axis=1) for subset in subsets])


DESIGNS = {
    "products of positive columns": products,
    "products, each twice": lambda rng: np.tile(products(rng), 2),
    "powers of years": lambda rng: rng.integers(1970, 1990, (200, 1)) ** np.arange(1.0, 7),
    "wide": lambda rng: rng.normal(size=(40, 300)),
    "wide and sparse": lambda rng: np.eye(40)[:, rng.integers(0, 40, (2, 300))].sum(axis=1),
}


def correlation_of(name):
    rng = np.random.default_rng(0)
    x = DESIGNS[name](rng)
    y = np.sin(x[:, :3] / x[:, :3].std(axis=0)).sum(axis=1) + rng.normal(size=len(x))
    return np.corrcoef(np.column_stack([x, y]).T)


def objective(correlation, alpha, slopes):
    fit = slopes @ correlation[:-1, :-1] @ slopes / 2 - correlation[-1, :-1] @ slopes
    return fit + alpha * np.abs(slopes).sum()


@pytest.mark.parametrize("alpha", [2, 0.1, 1e-3, 1e-5])
@pytest.mark.parametrize("name", DESIGNS)
def test_the_solution_is_optimal(name, alpha):
    correlation = correlation_of(name)
    slopes = lasso_solution(correlation, alpha)
    gradient = correlation[-1, :-1] - correlation[:-1, :-1] @ slopes
    assert np.abs(gradient).max() < alpha + 1e-9
    assert gradient[slopes != 0] == pytest.approx(alpha * np.sign(slopes[slopes != 0]), abs=1e-9)


@pytest.mark.parametrize("name", DESIGNS)
def test_the_path_that_tunes_alpha_is_near_the_solutions(name):
    correlation, alphas = correlation_of(name), np.geomspace(0.5, 1e-4, 12)
    for alpha, slopes in zip(alphas, lasso_path(correlation, alphas).T, strict=True):
        best = objective(correlation, alpha, lasso_solution(correlation, alpha))
        assert objective(correlation, alpha, slopes) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_lasso_finds_signal_among_more_columns_than_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(50, 120))
    data = {"y": x[:, :3].sum(axis=1) + rng.normal(0, 0.5, 50)}
    data |= {f"x{at}": column for at, column in enumerate(x.T)}
    (model,) = answer('cv - "y ~ ." -k 3 --penalty lasso', data)["models"]
    assert model["metrics"]["r2"] > 0.4
    assert {"x0", "x1", "x2"} <= set(model["terms"])


def test_moments_that_rounding_has_left_indefinite_still_have_a_solution():
    rng = np.random.default_rng(0)
    for _ in range(200):
        noise = 1e-12 * rng.normal(size=(9, 9))
        correlation = np.corrcoef(rng.normal(size=(9, 3))) + noise + noise.T
        slopes = lasso_solution(correlation, 1e-4)
        assert np.abs(correlation[-1, :-1] - correlation[:-1, :-1] @ slopes).max() < 1.001e-4


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_rows_in_a_folds_gap_have_no_say_in_its_alpha(penalty):
    data = mixed_data()
    # The first fold tests rows 0 to 19, and its gap is the next two.
    changed = data.assign(y=data.y + 100 * data.index.isin([20, 21]))
    command = f'cv - "y ~ x + z + w" -k 3 --blocked --gap 2 --penalty {penalty}'
    before, after = (answer(command, each)["models"][0]["folds"][0] for each in (data, changed))
    assert after["alpha"] == pytest.approx(before["alpha"])
