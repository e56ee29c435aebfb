"""Large data are scored in blocks of rows, whose bounds are not those of the folds."""

import pandas as pd
import pytest

from cvboot.validation import accumulator
from tests.support import answer, mixed_data

DATA = mixed_data(0, 90).assign(w=[1, 2, 0.5] * 30, site=[*"abcdefgh" * 11, "a", "z"])


@pytest.mark.parametrize(
    "command",
    [
        'cv - "y ~ x" --degree 1-2 -k 4 --repeats 2 --weights w',
        'cv - "y ~ x" --group site -k 3 --metric r2 --weights w',
        'cv - "y ~ x" --holdout 0.5 --metric log-score --predictive t',
        'cv - "sick ~ x" --family binomial --metric auc -k 3',
        'loocv - "y ~ x" --weights w --per-fold',
        'loocv - "y ~ x + site" --per-fold',
        'lfo - "y ~ x" --horizon 2 --per-fold',
    ],
)
def test_blocks_change_no_number(command, monkeypatch):
    def numbers():
        models = answer(command, DATA)["models"]
        folds = [fold for model in models for fold in model.get("folds", [])]
        return pd.json_normalize([*models, *folds]).select_dtypes("number")

    whole = numbers()
    monkeypatch.setattr(accumulator, "_BLOCK_ROWS", 7)
    pd.testing.assert_frame_equal(numbers(), whole, rtol=1e-10)
