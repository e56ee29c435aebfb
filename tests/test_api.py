"""The library gives the command's numbers, from any kind of data, and leaves its process alone."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import cvboot
from tests import support
from tests.support import SCHEMA, answer, ar_series, mixed_data

DATA = mixed_data().assign(flag=lambda d: d.w > 0, day=pd.date_range("2024-01-01", periods=60))
CALLS = {
    'cv - "y ~ x * arm + flag + day" -k 4 --repeats 2 --seed 3': lambda data: cvboot.cv(
        data, "y ~ x * arm + flag + day", folds=4, repeats=2, seed=3
    ),
    'loocv - "y ~ x" "y ~ z" --degree 1-3 --group site:arm --per-fold': lambda data: cvboot.loocv(
        data, ["y ~ x", "y ~ z"], degree=range(1, 4), group=["site", "arm"], per_fold=True
    ),
    'lfo - "y ~ x + factor(fold)" --time day --ar 0,1 --check "rmse < 9"': lambda data: cvboot.lfo(
        data, "y ~ x + factor(fold)", time="day", ar=[0, 1], check="rmse < 9"
    ),
    'bootstrap - "y ~ x + arm" --at x=1,arm=b --stat "median(y)" -B 300': lambda data: (
        cvboot.bootstrap(
            data, "y ~ x + arm", at={"x": 1, "arm": "b"}, stat=["median(y)"], resamples="300"
        )
    ),
}


def as_parquet(data, folder):
    data.to_parquet(folder / "d.parquet")
    return folder / "d.parquet"


SOURCES = {
    "a DataFrame": lambda data, _: data,
    "a shuffled index": lambda data, _: data.set_axis(np.arange(60) % 7),
    "nullable types": lambda data, _: data.convert_dtypes(),
    "categories": lambda data, _: data.astype({"arm": "category", "site": "category"}),
    "text": lambda data, _: data.astype(str),
    "a named index": lambda data, _: data.set_index("day"),
    "an Arrow table": lambda data, _: pa.Table.from_pandas(data),
    "Parquet": as_parquet,
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("command", CALLS)
def test_every_kind_of_data_gives_the_json_of_the_command(command, source, tmp_path):
    found = CALLS[command](SOURCES[source](DATA, tmp_path)).to_dict()
    assert found == answer(command, DATA) == json.loads(json.dumps(found))


def test_the_command_reads_parquet_from_a_path_or_a_pipe(tmp_path):
    path, expected = as_parquet(DATA, tmp_path), answer("cv - 'y ~ . - day'", DATA)
    assert (
        answer(["cv", path, "y ~ . - day"])
        == answer("cv - 'y ~ . - day'", path.read_bytes())
        == expected
    )
    assert "cut short" in support.refusal("cv - 'y ~ x'", path.read_bytes()[:-20])


def test_printing_gives_the_report_and_then_its_warnings():
    outcome = support.cvboot('loocv auto.csv "mpg ~ horsepower" --degree 1-3')
    result = cvboot.loocv("auto.csv", "mpg ~ horsepower", degree="1-3")
    assert str(result) == f"{outcome.out}\n{outcome.err}".rstrip()
    assert "Lowest MSE" in result._repr_html_()


def test_a_notebook_shows_names_as_text():
    result = cvboot.cv(DATA.rename(columns={"x": "<b>"}), "y ~ `<b>`")
    assert "<b>" not in result._repr_html_()


def test_the_frame_has_a_row_for_each_model_or_statistic():
    result = cvboot.cv(DATA, "y ~ x", degree=[1, 2], metric="log_score")
    frame, described = result.to_frame(), result.to_dict()
    assert frame.rmse.tolist() == [model["metrics"]["rmse"] for model in described["models"]]
    assert frame.index[frame.best].tolist() == [described["best"]]
    frame = cvboot.bootstrap(DATA, "y ~ x", by="arm", resamples=200).to_frame()
    assert frame[["by", "name"]].to_numpy().tolist() == [
        [a, n] for a in "abc" for n in ("Intercept", "x")
    ]
    assert (frame.lower < frame.upper).all()


def test_by_gives_a_document_for_each_group_and_goes_on_past_a_failure():
    result = cvboot.cv(DATA.assign(arm=["0", *DATA.arm[1:]]), "y ~ x", by="arm")
    for document in result.to_dict():
        SCHEMA.validate(document)
    assert [each["by"] for each in result.to_dict()] == ["0", "a", "b", "c"]
    assert not result.is_complete


def test_an_earlier_result_is_a_baseline_and_a_failed_check_does_not_raise():
    options = {"baseline": cvboot.cv(DATA, "y ~ x"), "check": "rmse < 1.1 * baseline.rmse"}
    assert cvboot.cv(DATA, "y ~ x", **options).passed
    assert not cvboot.cv(DATA.assign(y=2 * DATA.y), "y ~ x", **options).passed


def test_test_data_may_be_a_frame_and_files_are_written(tmp_path):
    new = mixed_data(1, 20)
    cvboot.cv(DATA, "y ~ x", test=new, predictions=tmp_path / "p.csv", plot=tmp_path / "p.svg")
    assert pd.read_csv(tmp_path / "p.csv").observed.tolist() == pytest.approx(new.y.tolist())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.csv", "p.svg"]


@pytest.mark.parametrize(
    ("data", "options", "code", "words"),
    [
        (DATA.drop(columns="x"), {}, "unknown_column", "no column 'x'"),
        (DATA, {"folds": 2.5}, "usage", "--folds is 2.5"),
        (DATA, {"family": "binomal"}, "usage", "did you mean 'binomial'"),
        (DATA[:0], {}, "no_rows", "no rows"),
        (DATA.to_numpy(), {}, "usage", "DataFrame"),
        (DATA.assign(x=[[1]] * 60), {}, "bad_type", "list"),
        (DATA.assign(x=["8.O", *DATA.x[1:]]), {}, "stray_text", "row 1 of the data"),
        (DATA.assign(x=[-9999, *DATA.x[1:]]), {}, "ambiguous_number", "-9999"),
        (DATA.rename(columns={"z": "x"}), {}, "duplicate_header", "two columns"),
    ],
)
def test_a_failure_raises_with_its_code_and_hint(data, options, code, words):
    with pytest.raises(cvboot.CvbootError) as caught:
        cvboot.cv(data, "y ~ x", **options)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code == code
    assert words in f"{error} {error.hint}"


def test_an_unknown_keyword_is_a_type_error():
    with pytest.raises(TypeError, match="horizon"):
        cvboot.cv(DATA, "y ~ x", horizon=2)


def test_the_callers_data_are_not_changed_and_unused_junk_does_no_harm():
    data = DATA.assign(x=[-9999.0, *DATA.x[1:]], junk=[object()] * 60)
    assert cvboot.cv(data, "y ~ x", na=-9999).to_dict()["data"]["rows_dropped"] == 1
    assert data.x[0] == -9999


def test_an_ordered_category_keeps_its_baseline_and_intervals_are_labels():
    data = DATA.assign(
        arm=pd.Categorical(DATA.arm, ["c", "a", "b"], ordered=True), band=pd.cut(DATA.x, [-9, 0, 9])
    )
    names = cvboot.bootstrap(data, "y ~ arm + band", resamples=20).to_frame().name
    assert names.tolist() == ["Intercept", "arm[a]", "arm[b]", "band[(0, 9]]"]


@pytest.mark.parametrize(
    "times",
    [
        pd.bdate_range("2020-03-02", periods=80, tz="Europe/Berlin"),
        pd.date_range("2021-03-13", periods=80, freq="h", tz="America/New_York"),
        pd.period_range("2015-01", periods=80, freq="M"),
        pd.date_range("2020-01-01", periods=80).date,
    ],
)
def test_pandas_times_keep_their_calendar(times):
    expected = cvboot.lfo(ar_series(), "y ~ x").to_dict()
    found = cvboot.lfo(
        ar_series().assign(t=times).sample(frac=1, random_state=0), "y ~ x", time="t"
    )
    assert (found.to_dict()["models"], found.messages()) == (expected["models"], [])


def test_a_frame_whose_dates_run_backwards_is_refused():
    with pytest.raises(cvboot.CvbootError, match="backwards"):
        cvboot.lfo(ar_series().set_axis(pd.date_range("2020-01-01", periods=80)[::-1]), "y ~ x")


def test_calls_in_several_threads_give_the_same_numbers():
    calls = [*CALLS.values()] * 2
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda call: str(call(DATA)), calls))
    assert found == [str(call(DATA)) for call in calls]


PROBE = """
import csv, gc, logging, os, signal, sys, threading, warnings
import cvboot
assert not {"numpy", "pandas", "pyarrow", "rich", "typer"} & set(sys.modules)
import numpy, threadpoolctl

def state():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    blas = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    return (
        handlers, dict(os.environ), list(warnings.filters), gc.get_threshold(),
        csv.field_size_limit(), numpy.geterr(), logging.getLogger("matplotlib").level,
        gc.get_freeze_count(), {each["num_threads"] for each in blas},
    )

def work():
    str(cvboot.cv("auto.csv", "mpg ~ weight + year", penalty="lasso", plot=sys.argv[1]))
    str(cvboot.lfo("nile.csv", "volume ~ 1"))
    cvboot.bootstrap("auto.csv", "I(mpg > 23) ~ weight", family="binomial", resamples=50).to_frame()

before = state()
threads = [threading.Thread(target=work) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
assert state() == before, [(a, b) for a, b in zip(state(), before) if a != b]
"""


def test_importing_is_light_and_a_call_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    done = subprocess.run(
        [sys.executable, "-c", PROBE, tmp_path / "p.png"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
