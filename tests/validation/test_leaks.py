"""Nothing about a held-out response, or about the future, reaches its prediction."""

import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvboot.validation import nested
from cvboot.validation.accumulator import LossAccumulator
from tests.support import answer, ar_series, mixed_data, predictions, refusal, warnings_of

SPLITS = [
    "cv -k 3",
    "cv -k 3 --repeats 2",
    "cv -k 3 --stratify z",
    "cv --fold-column fold",
    "cv --holdout 0.4",
    "cv -k 3 --group site",
    "cv -k 3 --blocked --gap 2",
    "cv --test TEST",
    "loocv",
    "loocv --group site",
    "loocv --group fold --leave-out 2",
]
LEARNED = [
    '"y ~ x + arm" --degree 1-3',
    '"y ~ ns(x, df=3) + bs(z, df=4)"',
    '"y ~ scale(x):z + I(center(w)^2)"',
    '"y ~ x * z + w + arm" --select forward',
    '"y ~ x + z + w + arm" --select top:2',
    '"y ~ poly(x, 3) + z" --penalty ridge',
    '"y ~ x + z + w" --penalty lasso',
    '"y ~ x + z" --predictive t',
    '"visits ~ x + z" --family poisson',
    '"visits ~ x + offset(z / 9)" --family poisson --penalty ridge',
    '"y ~ impute(x) + lump(site, 3)" --weights fold',
]


def with_test_file(run, command, data):
    """Under --test, the rows are scored by a fit to other data."""
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        data.to_csv(file.name, index=False)
        return run(
            command.replace("TEST", file.name), mixed_data(100, 36) if "TEST" in command else data
        )


@pytest.mark.parametrize("learned", LEARNED)
@pytest.mark.parametrize("split", SPLITS)
@settings(max_examples=2)
@given(seed=st.integers(0, 99), pick=st.integers(0, 99), jump=st.sampled_from([7, 1000]))
def test_changing_a_held_out_response_changes_no_prediction_for_its_row(
    split, learned, seed, pick, jump
):
    data, command = mixed_data(seed, 36), f"{split} - {learned}"
    before = with_test_file(predictions, command, data)
    row = before.row[pick % len(before)]
    data.loc[row - 1, ["y", "visits"]] += jump
    after = with_test_file(predictions, command, data)
    own = [each.loc[each.row == row, ["predicted", "sd"]].to_numpy() for each in (before, after)]
    assert own[1] == pytest.approx(own[0], rel=1e-7, abs=1e-9)
    assert not before.observed.equals(after.observed)


@pytest.mark.parametrize("split", [split for split in SPLITS if "repeats" not in split])
def test_the_nested_choice_does_not_see_the_held_out_responses(split, monkeypatch):
    command, inner_scores = f'{split} - "y ~ x" --degree 0-3 --nested --jobs 1', []
    estimate = LossAccumulator.estimate

    class Recording(LossAccumulator):
        def estimate(self, model, metric):
            inner_scores.append(estimate(self, model, metric))
            return inner_scores[-1]

    monkeypatch.setattr(nested, "LossAccumulator", Recording)
    data = mixed_data(n=36)
    found = with_test_file(predictions, command, data)
    before, inner_scores[:] = inner_scores[:4], []
    data.loc[found.row[found.fold == found.fold.min()].unique() - 1, "y"] += 50
    with_test_file(answer, command, data)
    assert inner_scores[:4] == pytest.approx(before, rel=1e-7)


def test_knots_and_scales_do_not_see_the_held_out_predictors():
    data, command = mixed_data(), 'cv - "y ~ ns(x, df=4) + scale(x):z" --fold-column fold'
    before = predictions(command, data).predicted[4]
    data.loc[0, "x"] = 40
    assert predictions(command, data).predicted[4] == pytest.approx(before, rel=1e-9)


FORECASTERS = [
    '"y ~ 1"',
    '"y ~ x" --ar 0-2',
    '"y ~ t" --degree 0-2',
    '"y ~ lag(y) + lag(y, 2) + x"',
    '"y ~ lag(y)" --ar 1',
    '"y ~ 0 + lag(y) + lag(x)"',
    '"log(y) ~ log(lag(y))"',
    '"y ~ ns(x, df=2)"',
    '"y ~ x + scale(lag(y, 3)):x"',
    '"y ~ x" --ar 0 --predictive t',
]


@given(
    model=st.sampled_from(FORECASTERS),
    span=st.sampled_from(["--min-train 30", "--window 25", "--last 12", "--last 12 --refit"]),
    horizon=st.integers(1, 3),
    holes=st.sampled_from([[], [12, 33]]),
    origin=st.integers(37, 41),
)
def test_nothing_after_an_origin_reaches_its_forecasts(model, span, horizon, holes, origin):
    data = ar_series(origin, 45).drop(holes).eval("y = y + 20")
    command = f"lfo - {model} --time t --horizon {horizon} {span}"
    before = predictions(command, data)
    data.loc[origin:, "y"] *= np.linspace(2, 90, len(data.loc[origin:]))
    after = predictions(command, data)
    early = [
        each.loc[each.fold <= origin, ["predicted", "sd"]].to_numpy() for each in (before, after)
    ]
    assert early[0].size
    assert early[1] == pytest.approx(early[0], rel=1e-6)


@pytest.mark.parametrize(
    "split", ["-k 4 --group site", "-k 4 --blocked --gap 1", "--fold-column fold", ""]
)
def test_the_test_file_is_predicted_by_the_very_model_that_is_reported(split, tmp_path):
    data, new = mixed_data(), mixed_data(1, 30)
    data.loc[:3, "site"] = np.nan
    new.to_csv(tmp_path / "t.csv")
    command = f"cv - 'y ~ x + z + w' --penalty ridge {split} --test {tmp_path}/t.csv"
    (model,) = answer(command, data)["models"]
    intercept, *slopes = model["parameters"].values()
    assert model["test"] == pytest.approx(
        np.mean((new.y - intercept - new[["x", "z", "w"]] @ slopes) ** 2)
    )


def test_alpha_is_tuned_on_the_folds_of_the_fold_column():
    data = mixed_data().assign(site=lambda d: d.fold)
    command = "- 'y ~ x + z + w' --penalty ridge --per-fold"
    by_column, by_group = (
        [fold["alpha"] for fold in answer(each, data)["models"][0]["folds"]]
        for each in (f"cv {command} --fold-column fold", f"loocv {command} --group site")
    )
    assert by_column == by_group


def test_data_cannot_be_its_own_test_file(tmp_path):
    assert "DATA itself" in refusal("cv auto.csv 'mpg ~ weight' --test ./auto.csv", status=2)
    mixed_data().to_csv(tmp_path / "copy.csv")
    assert "very rows of DATA" in refusal(f"cv - 'y ~ x' --test {tmp_path}/copy.csv", mixed_data())


@pytest.mark.parametrize("rows", [40, 30_000])
@pytest.mark.parametrize(
    "command", ["cv - 'y ~ x + z'", "bootstrap - 'y ~ x + arm' -B 200 --ci normal"]
)
def test_rows_that_are_there_twice_are_named(command, rows):
    data = mixed_data(n=rows).round(3)
    assert "duplicate_rows" not in warnings_of(answer(command, data))
    assert "100%" in warnings_of(answer(command, pd.concat([data, data])))["duplicate_rows"]


@pytest.mark.parametrize(
    "formula",
    ["sick ~ arm", "visits ~ arm + site", "floor(3 * y) ~ floor(x)", "floor(100 * y) ~ 1"],
)
def test_rows_that_chance_makes_alike_are_not_called_copies(formula):
    assert "duplicate_rows" not in warnings_of(answer(["cv", "-", formula], mixed_data(n=2000)))
