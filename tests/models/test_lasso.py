"""The lasso's solution meets its optimality conditions, however collinear the predictors."""

import itertools

import numpy as np
import pytest
from scipy.stats import zscore

from cvboot.models.lasso import lasso_path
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
    "wide and correlated": lambda rng: rng.normal(size=(40, 300)) + 30 * rng.normal(size=(40, 1)),
    "wide and sparse": lambda rng: np.eye(40)[:, rng.integers(0, 40, (2, 300))].sum(axis=1),
}


def problem_of(name):
    """Standardised (predictors, rows) of unit length, and their correlations with a response."""
    rng = np.random.default_rng(0)
    x = DESIGNS[name](rng)
    y = np.sin(x[:, :3] / x[:, :3].std(axis=0)).sum(axis=1) + rng.normal(size=len(x))
    z = zscore(np.column_stack([x, y])).T / np.sqrt(len(x))
    return z[:-1], z[:-1] @ z[-1]


def assert_optimal(x, target, alpha, slopes):
    gradient = target - x @ (slopes @ x)
    assert np.abs(gradient).max() < alpha + 1e-9
    assert gradient[slopes != 0] == pytest.approx(alpha * np.sign(slopes[slopes != 0]), abs=1e-9)


@pytest.mark.parametrize("alpha", [2, 0.1, 1e-3, 1e-5])
@pytest.mark.parametrize("name", DESIGNS)
def test_the_solution_is_optimal_from_any_start(name, alpha):
    x, target = problem_of(name)
    for start in (None, np.random.default_rng(1).normal(size=len(x))):
        assert_optimal(x, target, alpha, lasso_path(x, target, np.array([alpha]), start)[:, 0])


@pytest.mark.parametrize("name", DESIGNS)
def test_the_whole_path_is_optimal(name):
    (x, target), alphas = problem_of(name), np.geomspace(0.5, 1e-4, 12)
    for alpha, slopes in zip(alphas, lasso_path(x, target, alphas).T, strict=True):
        assert_optimal(x, target, alpha, slopes)


def test_of_equal_predictors_only_the_first_is_used():
    x, target = problem_of("wide")
    slopes = lasso_path(np.vstack([x, -x]), np.r_[target, -target], np.geomspace(0.5, 0.01, 12))
    assert not slopes[len(x) :].any()


@pytest.mark.parametrize("seed", range(3))
def test_the_default_lasso_finds_signal_among_more_columns_than_rows(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(50, 120))
    data = {"y": x[:, :3].sum(axis=1) + rng.normal(0, 0.5, 50)}
    data |= {f"x{at}": column for at, column in enumerate(x.T)}
    (model,) = answer('cv - "y ~ ." -k 3 --penalty lasso', data)["models"]
    assert model["metrics"]["r2"] > 0.4
    assert {"x0", "x1", "x2"} <= set(model["terms"])


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_rows_in_a_folds_gap_have_no_say_in_its_alpha(penalty):
    data = mixed_data()
    # The first fold tests rows 0 to 19, and its gap is the next two.
    changed = data.assign(y=data.y + 100 * data.index.isin([20, 21]))
    command = f'cv - "y ~ x + z + w" -k 3 --blocked --gap 2 --penalty {penalty}'
    before, after = (answer(command, each)["models"][0]["folds"][0] for each in (data, changed))
    assert after["alpha"] == pytest.approx(before["alpha"])
