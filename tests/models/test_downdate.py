"""The least-squares shortcut gives what statsmodels' refits give, and knows when it would not."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cvboot.validation import held_out
from tests.support import (
    answer,
    close_to,
    cvboot,
    estimates,
    mixed_data,
    predictions,
    refusal,
    warnings_of,
)

SPLITS = [
    "cv -k 5",
    "cv -k 25",
    "cv -k 3 --repeats 2 --stratify z",
    "cv --fold-column fold",
    "cv --holdout 0.3 --repeats 2",
    "cv -k 4 --group site",
    "cv -k 5 --blocked --gap 2",
    "cv -k 4 --nested",
    "loocv",
    "loocv --group site",
    "loocv --group site --leave-out 2",
]
AWKWARD = {
    "plain": lambda d: d,
    "collinear": lambda d: d.assign(w=2 * d.z - d.x),
    "nearly collinear": lambda d: d.assign(w=d.z + 1e-5 * d.w),
    "extreme scales": lambda d: d.assign(x=1e9 + d.x, z=1e-12 * d.z, y=1e6 + d.y),
    "rare categories": lambda d: d.assign(arm=["0", "r", "r", *d.arm[3:]]),
    "a far predictor": lambda d: d.assign(x=[60, *d.x[1:]]),
    "a far response": lambda d: d.assign(y=[1e9, *d.y[1:]]),
    "one row that differs": lambda d: d.assign(w=d.index == 7),
}
SCORES = ["", "--metric mae", "--metric r2", "--metric log-score --predictive t", "--per-fold"]


@given(
    st.sampled_from(SPLITS),
    st.sampled_from(sorted(AWKWARD)),
    st.sampled_from(SCORES),
    st.integers(0, 99),
)
def test_shortcut_and_refits_agree(split, awkward, score, seed):
    data = AWKWARD[awkward](mixed_data(seed, 50))
    command = f'{split} - "y ~ x + z + w + arm" --degree 0-3 --poly x {score}'
    fast, slow = (answer(command + refit, data) for refit in ("", " --refit"))
    assert fast == close_to(slow, rel=2e-6, abs=1e-9)


@pytest.mark.parametrize("split", SPLITS)
def test_least_squares_needs_no_refit_under_any_split(split):
    data = AWKWARD["rare categories"](mixed_data())
    with mock.patch.object(held_out, "refit_split", side_effect=AssertionError):
        assert all(estimates(f'{split} - "y ~ poly(x, 2) + scale(z) + arm" "y ~ x"', data))


def plain_errors(x, y, folds):
    return [
        np.mean((y[test] - x[test] @ np.linalg.lstsq(x[~test], y[~test])[0]) ** 2)
        for test in (folds == fold for fold in np.unique(folds))
    ]


def test_large_data_in_many_blocks_matches_plain_refits():
    rng = np.random.default_rng(0)
    x, folds = rng.normal(size=(50_000, 16)).round(4), rng.integers(0, 4, 50_000)
    y = (x.sum(axis=1) + rng.normal(size=50_000)).round(4)
    data = {"y": y, "fold": folds} | {f"x{j}": column for j, column in enumerate(x.T)}
    expected = plain_errors(np.column_stack([np.ones(50_000), x]), y, folds)
    one, two = (answer(f'cv - "y ~ ." --fold-column fold --jobs {jobs}', data) for jobs in (1, 2))
    assert [fold["score"] for fold in one["models"][0]["folds"]] == pytest.approx(
        expected, rel=1e-11
    )
    assert one == two


@pytest.mark.parametrize("split", ["loocv", "cv --fold-column fold"])
def test_a_row_of_leverage_near_one_is_refitted(split):
    data = mixed_data()
    data.loc[0, "x"] = 1e7
    test = data.index == 0 if split == "loocv" else data.fold == 1
    expected = np.polyval(np.polyfit(data.x[~test], data.y[~test], 1), 1e7)
    assert predictions(f'{split} - "y ~ x"', data).predicted[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("split", ["loocv", "cv --fold-column fold"])
def test_a_row_that_holds_nearly_all_the_rss_is_refitted(split):
    data = mixed_data()
    expected = predictions(f'{split} - "y ~ x"', data).sd[0]
    data.loc[0, "y"] = 1e9
    assert predictions(f'{split} - "y ~ x"', data).sd[0] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("split", ["loocv", "cv --fold-column fold"])
def test_a_column_that_a_training_set_lacks_gives_no_estimate(split):
    data = mixed_data().assign(w=lambda d: (d.index == 3) * 1.0)
    result = answer(f'{split} - "y ~ x" "y ~ x + w"', data)
    assert [model["estimate"] is None for model in result["models"]] == [False, True]
    assert "coefficient of w" in result["models"][1]["reason"]


def test_a_degree_needs_enough_distinct_values_in_each_training_set():
    data = {"x": [1, 1, 1, 2, 2, 2, 3, 3, 3, 4], "y": [1, 2, 1, 4, 3, 5, 2, 2, 4, 9]}
    result = answer('loocv - "y ~ x" --degree 2-4', data)
    assert [model["estimate"] is None for model in result["models"]] == [False, True, True]
    assert "distinct values" in warnings_of(result)["not_estimable"]
    assert "No model can be estimated" in refusal('loocv - "y ~ x" --degree 3-4', data)


def test_more_coefficients_than_rows_is_no_minimum_norm_guess():
    assert "only 50 training rows" in refusal('cv noise.csv "y ~ ."')


def test_columns_aliased_in_training_but_not_in_the_test_file_give_no_score(tmp_path):
    data = mixed_data()
    data.to_csv(tmp_path / "test.csv", index=False)
    message = refusal(
        ["cv", "-", "y ~ x + z", "--test", tmp_path / "test.csv"], data.assign(z=data.x)
    )
    assert "coefficient of z" in message


def test_an_exact_fit_has_no_log_score():
    data = {"x": np.arange(9) / 10, "y": 3 + np.arange(9) / 7}
    assert answer('loocv - "y ~ x"', data)["models"][0]["metrics"]["log_score"] is None
    assert "--metric" in cvboot('loocv - "y ~ x" --metric log-score', data).err


@pytest.mark.parametrize(
    "terms", ["ns(x, df=4) + arm", "bs(x, df=5) + ns(site, 2)", "ns(x, knots=0):z"]
)
def test_leave_one_out_with_splines_refits_only_the_rows_at_knots(terms):
    command, data = f'loocv - "y ~ {terms}" --per-fold', mixed_data(n=200)
    expected = close_to(answer(f"{command} --refit", data), rel=1e-7)
    with mock.patch.object(held_out, "refit_split", side_effect=held_out.refit_split) as refit:
        assert answer(command, data) == expected
    assert refit.call_count < 30


def test_large_and_nearly_collinear_data_keep_their_digits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(12_000, 30)).round(3)
    x[:, 1] = x[:, 0] + 1e-7 * x[:, 1]
    y = x.sum(axis=1) + rng.normal(size=12_000)
    (model,) = answer('cv - "y ~ ."', {"y": y} | {f"x{j}": c for j, c in enumerate(x.T)})["models"]
    expected = np.linalg.lstsq(np.column_stack([np.ones(12_000), x]), y)[0]
    assert list(model["parameters"].values()) == pytest.approx(expected, rel=1e-6)


def test_a_row_whose_loss_lumps_the_baseline_gives_no_other_level_its_place():
    data = mixed_data(n=30).assign(arm=[*"aaaaa", *"bc" * 12, "d"])
    command = 'loocv - "y ~ x + lump(arm, 5)" --per-fold'
    result = answer(command, data)
    assert result["models"][0]["folds"][0]["parameters"]["Intercept"] is None
    assert result == close_to(answer(f"{command} --refit", data), rel=1e-7)
