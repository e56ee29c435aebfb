"""Tuned ridge and lasso, wide and tall, against plain nested loops over scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge, lars_path
from sklearn.preprocessing import StandardScaler

from cvboot.models import penalties
from cvboot.models.penalties import Penalty, alpha_grid
from tests.support import answer, close_to, estimates, mixed_data, predictions

each_penalty = pytest.mark.parametrize("penalty", Penalty)


def weighted_data(n, p):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    offset = rng.normal(size=n)
    y = offset + x[:, :3].sum(axis=1) + rng.normal(size=n)
    extra = {"y": y, "o": offset, "w": rng.uniform(0.2, 3, n), "fold": np.arange(n) % 3}
    return pd.DataFrame(x).add_prefix("x").assign(**extra)


def standardised(train, rows):
    scaler = StandardScaler().fit(train.filter(regex="^x").to_numpy(), sample_weight=train.w)
    return scaler.transform(rows.filter(regex="^x").to_numpy())


def plain_predictions(penalty, alphas, train, test):
    """(rows, alphas)"""
    y, w = (train.y - train.o).to_numpy(), (train.w / train.w.mean()).to_numpy()
    mean = np.average(y, weights=w)
    x, y = standardised(train, train) * np.sqrt(w)[:, None], (y - mean) * np.sqrt(w)
    if penalty is Penalty.RIDGE:
        ridge = Ridge(len(y) * alphas, fit_intercept=False, solver="svd")
        slopes = ridge.fit(x, np.tile(y[:, None], len(alphas))).coef_.reshape(len(alphas), -1).T
    else:
        knots, _, path = lars_path(x, y, method="lasso", alpha_min=alphas[-1] / 2)
        slopes = np.array([np.interp(alphas, knots[::-1], each[::-1]) for each in path])
    return standardised(train, test) @ slopes + mean + test.o.to_numpy()[:, None]


def plain_alpha(penalty, data):
    z = standardised(data, data)
    strongest = np.abs(((data.y - data.o) * data.w).to_numpy() @ z).max() / data.w.sum()
    grid, errors = alpha_grid(penalty, strongest, z.shape[1] >= len(z)), 0
    for _, test in data.groupby("fold"):
        found = plain_predictions(penalty, grid, data.drop(test.index), test)
        errors += np.average((found - test.y.to_numpy()[:, None]) ** 2, axis=0, weights=test.w)
    return grid[[np.argmin(errors)]]


@each_penalty
@pytest.mark.parametrize("shape", [(45, 80), (45, 20), (90, 8)])
def test_tuning_with_weights_and_an_offset_is_a_plain_nested_loop(penalty, shape):
    data = weighted_data(*shape)
    expected = np.empty(len(data))
    for _, test in data.groupby("fold"):
        train = data.drop(test.index)
        alpha = plain_alpha(penalty, train)
        expected[test.index] = plain_predictions(penalty, alpha, train, test)[:, 0]
    command = f'cv - "y ~ . - o + offset(o)" --fold-column fold --weights w --penalty {penalty}'
    assert predictions(command, data).predicted.tolist() == pytest.approx(expected, abs=1e-7)


@each_penalty
def test_rows_and_gram_matrices_tune_alike(penalty, monkeypatch):
    # One inner fold lacks `rare`, and `once` is constant.
    data = mixed_data().assign(rare=lambda d: 1.0 * (d.index % 20 == 5), once=0.1)
    formula = "y ~ x + z + arm + rare + once"
    command = f'cv - "{formula}" -k 3 --blocked --gap 2 --degree 1-2 --poly x --penalty {penalty}'
    from_grams = estimates(command, data)
    monkeypatch.setattr(penalties, "has_few_rows", lambda n, width: True)
    assert estimates(command, data) == pytest.approx(from_grams, rel=1e-9)


@each_penalty
def test_a_vanishing_alpha_fits_the_mean_of_repeated_rows(penalty):
    data = weighted_data(12, 40).drop(columns=["o", "w", "fold"])
    twice = pd.concat([data, data.assign(y=data.y + 2)])
    (model,) = answer(f'cv - "y ~ ." -k 2 --penalty {penalty} --alpha 1e-300', twice)["models"]
    assert model["in_sample"] == pytest.approx(1)


def test_a_column_that_an_inner_fold_lacks_is_not_tuned_on_its_rounding(monkeypatch):
    data = mixed_data(n=300).assign(
        g=lambda d: [f"g{at}" if at < 12 else d.arm[at] for at in d.index],
        flag=lambda d: d.index == 50,
        y=lambda d: d.y * 7.3,
    )
    command = 'cv - "y ~ x + g + I(flag * 0.3)" --penalty ridge -k 3'
    from_grams = answer(command, data)
    monkeypatch.setattr(penalties, "has_few_rows", lambda *_: True)
    assert from_grams == close_to(answer(command, data), rel=1e-8)
