"""Refits give the same in this process, in worker processes and on a cluster."""

import os
import threading
from unittest import mock

import joblib
import pytest

import cvboot
from cvboot import parallel
from tests.support import ar_series, mixed_data

DATA = mixed_data()
RUNS = {
    "a GLM": lambda **more: cvboot.loocv(
        DATA, "sick ~ x + z", family="binomial", refit=True, **more
    ),
    "fits that fail": lambda **more: cvboot.loocv(
        DATA.assign(w=DATA.index == 3).astype({"w": float}),
        ["y ~ x", "y ~ x + w"],
        refit=True,
        **more,
    ),
    "a tuned lasso": lambda **more: cvboot.cv(
        DATA, "y ~ x + z + w", penalty="lasso", folds=3, **more
    ),
    "the nested choice": lambda **more: cvboot.cv(DATA, "y ~ x", degree="1-3", nested=True, **more),
    "forecasts": lambda **more: cvboot.lfo(
        ar_series(n=30), "y ~ ns(x, 2)", horizon=2, refit=True, **more
    ),
    "resamples": lambda **more: cvboot.bootstrap(DATA, "y ~ x", resamples=60, refit=True, **more),
}


def process_of(_):
    return os.getpid()


@pytest.mark.parametrize("name", RUNS)
def test_worker_processes_give_what_one_process_does(name):
    spy = mock.patch.object(parallel, "_in_workers", side_effect=parallel._in_workers)
    with joblib.parallel_config(n_jobs=2), spy as handed_over:
        found = RUNS[name]().to_dict()
    assert handed_over.called
    assert found == RUNS[name](jobs=1).to_dict()


def test_a_chosen_back_end_does_all_the_work():
    with joblib.parallel_config(n_jobs=2), parallel.working(None):
        assert os.getpid() not in set(parallel.in_processes(process_of, range(9)))


def test_work_that_proves_long_moves_to_workers_and_keeps_its_order():
    clock = mock.Mock(perf_counter=mock.Mock(side_effect=[0, 10]), process_time=lambda: 0)
    cores = mock.patch("joblib.cpu_count", return_value=2)
    with cores, mock.patch.object(parallel, "time", clock), parallel.working(None):
        found = list(parallel.in_processes(lambda at: (at, os.getpid()), range(6)))
    here, there = found[:2], found[2:]
    assert [at for at, _ in here + there] == list(range(6))
    assert {pid for _, pid in here} == {os.getpid()} != {pid for _, pid in there}


def test_a_cpu_quota_limits_the_threads():
    with mock.patch("joblib.cpu_count", return_value=1), parallel.working(16):
        assert set(parallel.in_threads(lambda _: threading.get_ident(), range(9))) == {
            threading.get_ident()
        }


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_refits_run_on_a_dask_cluster():
    from distributed import Client

    expected = RUNS["a GLM"]().to_dict()
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard": False},
    }
    with Client(n_workers=1, threads_per_worker=2, **local) as client:
        with joblib.parallel_config(backend="dask"):
            found = RUNS["a GLM"]().to_dict()
        (executed,) = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert executed > 0
    assert found == expected
