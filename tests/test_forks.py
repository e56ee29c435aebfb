"""Forked workers keep the order of their work, and never outlive it."""

import os
import signal
import sys
from pathlib import Path
from unittest import mock

import pytest

from cvboot.errors import CvbootError, DataError
from cvboot.forks import in_forks

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def test_results_come_in_order_and_closing_ends_the_workers():
    results = in_forks(lambda at: (at, os.getpid()), 100, 2)
    numbers, workers = zip(*(next(results) for _ in range(20)), strict=True)
    results.close()
    assert numbers == tuple(range(20))
    assert os.getpid() not in workers
    assert not any(Path(f"/proc/{worker}").exists() for worker in workers)


def test_the_first_error_in_order_is_raised():
    def work(at):
        raise DataError("bad", f"piece {at}")

    with pytest.raises(DataError) as raised:
        list(in_forks(work, 4, 2))
    assert raised.value.message == "piece 0"


def test_a_worker_that_is_killed_is_an_error_and_no_hang():
    with pytest.raises(CvbootError, match="killed"):
        list(in_forks(lambda _: os.kill(os.getpid(), signal.SIGKILL), 4, 2))


def test_the_work_is_done_here_if_no_process_can_be_started():
    with mock.patch("os.fork", side_effect=BlockingIOError):
        assert list(in_forks(lambda _: os.getpid(), 2, 2)) == [os.getpid()] * 2
