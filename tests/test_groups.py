"""--by gives each group what a run on it alone would, wherever the work is done."""

import pickle
import sys
from contextlib import contextmanager
from unittest import mock

import joblib
import numpy as np
import pandas as pd
import pytest

import cvboot
from cvboot import groups, parallel
from cvboot.data.csv.options import CsvOptions
from cvboot.data.excerpts import LeftBehind
from cvboot.data.reading import read_table
from cvboot.data.source import Wanted
from cvboot.models import statsmodels_fits
from tests.support import ar_series, close_to, mixed_data

ROWS = mixed_data(n=90).assign(g=np.arange(90) % 5)
ROWS.loc[7, "x"] = np.nan


def series(at):
    """Of unequal lengths, levels and spreads."""
    own = ar_series(at, n=30 + 11 * at, rho=0.9 - 0.4 * at)
    rng = np.random.default_rng(at)
    extras = {"w": rng.uniform(1, 3, len(own)), "arm": rng.choice(["a", "b"], len(own))}
    return own.assign(g=at, y=(own.y + 9) * 100.0**at, **extras)


PANEL = pd.concat(map(series, range(4)), ignore_index=True)
# The messages for these need the source: a time is given twice, and a value is infinite.
FLAWED = PANEL.assign(t=PANEL.t.mask(PANEL.index == 80, 1900))
FLAWED.loc[40, "y"] = np.inf

RUNS = {
    "cv": lambda out, **more: cvboot.cv(
        ROWS, "y ~ x + arm", folds=3, check="rmse < 1.4", predictions=out, **more
    ),
    "a test file": lambda out, **more: cvboot.cv(
        ROWS[:60], "y ~ x", test=ROWS[60:], folds=2, predictions=out, **more
    ),
    "bootstrap": lambda out, **more: cvboot.bootstrap(
        ROWS, "y ~ x", resamples=50, where="z < 1", replicates=out, **more
    ),
    "errors": lambda out, **more: cvboot.lfo(
        FLAWED, "y ~ 1", ar=0, time="t", last=3, predictions=out, **more
    ),
}


class Copying(joblib.parallel.ThreadingBackend):
    """Pickles its work as a cluster would, without the wait for one."""

    def submit(self, func, callback=None):
        return super().submit(pickle.loads(pickle.dumps(func)), callback)

    apply_async = submit


@contextmanager
def forking():
    owner = parallel.Observer()
    owner.allows_forks = True
    with (
        parallel.observed_by(owner),
        mock.patch.object(groups, "_LARGE_ROWS", 1),
        mock.patch("joblib.cpu_count", return_value=2),
    ):
        yield


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.parametrize("workers", ["_in_workers", "_in_forks"])
def test_workers_give_the_same_results_and_files(name, workers, tmp_path):
    if workers == "_in_forks" and sys.platform != "linux":
        pytest.skip("only Linux forks")
    setting = forking() if workers == "_in_forks" else joblib.parallel_config(Copying(), n_jobs=2)
    spy = mock.patch.object(parallel, workers, side_effect=getattr(parallel, workers))
    with setting, spy as handed_over:
        found = RUNS[name](tmp_path / "spread.csv", by="g").to_dict()
    assert handed_over.called
    assert found == RUNS[name](tmp_path / "one.csv", by="g", jobs=1).to_dict()
    assert (tmp_path / "spread.csv").read_text() == (tmp_path / "one.csv").read_text()


def test_an_excerpt_holds_only_its_own_rows_of_what_has_been_read():
    data = pd.DataFrame({"g": np.arange(20_000) % 200, "x": np.arange(20_000.0), "z": 1.0})
    table = read_table(data, None, Wanted(["g", "x", "z"]), CsvOptions())
    _, part = table.groups("g")[3]
    expected = part.column("x")
    sent = pickle.dumps(part.excerpt())
    assert len(sent) < 10_000
    assert np.array_equal(pickle.loads(sent).column("x"), expected)
    with pytest.raises(LeftBehind):
        pickle.loads(sent).column("z")


@contextmanager
def as_if_many():
    with mock.patch.multiple(groups, MOST_SERIES=1, _LEAST_STACKS=1):
        yield


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", {}),
        ("y ~ x + arm", {"weights": "w", "window": 20, "last": 4}),
        ("log(y) ~ lag(log(y)) + offset(x / 9)", {"horizon": 3}),
        ("y ~ x", {"degree": "0-1", "where": "t != 1910", "last": 5}),
        ("y ~ 1", {"ar": 2, "last": 2}),
    ],
)
def test_stacked_series_agree_with_each_alone_and_do_without_statsmodels(formula, options):
    unused = mock.Mock(side_effect=AssertionError)
    with as_if_many(), mock.patch.multiple(statsmodels_fits, ols=unused, ar_coefficients=unused):
        stacked = cvboot.lfo(PANEL, formula, time="t", by="g", **options).to_dict()
    alone = cvboot.lfo(PANEL, formula, time="t", by="g", **options).to_dict()
    assert stacked == close_to(alone, rel=1e-6)


def test_series_without_an_answer_leave_the_rest_of_their_stack_alone():
    line = PANEL.assign(y=PANEL.y.mask(PANEL.g == 0, PANEL.t), t=FLAWED.t)
    with as_if_many():
        stacked = cvboot.lfo(line, "y ~ x + t", time="t", by="g", last=2).to_dict()
    assert ["error" in each for each in stacked] == [True, False, True, False]
    alone = cvboot.lfo(line, "y ~ x + t", time="t", by="g", last=2).to_dict()
    assert stacked == close_to(alone, rel=1e-6)


def test_refit_asks_statsmodels_however_many_the_series():
    options = {"time": "t", "by": "g", "last": 1, "refit": True}
    with as_if_many():
        found = cvboot.lfo(PANEL, "y ~ 1", **options).to_dict()
    assert found == cvboot.lfo(PANEL, "y ~ 1", **options).to_dict()


def test_a_straight_line_under_ar_2_does_not_stop_the_other_groups():
    line = PANEL.assign(y=PANEL.y.mask(PANEL.g == 0, PANEL.t - 1899.0))[PANEL.g < 2]
    assert "error" not in cvboot.lfo(line, "y ~ 1", ar=2, by="g", last=1).to_dict()[1]
