"""Spread independent pieces of work over the cores, and report progress.

Callers cut their work into pieces whose bounds do not depend on the number of jobs, and results
come back in order, so the number of jobs never changes a result.
"""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Protocol, TypeVar

from cvboot import host

Item = TypeVar("Item")
Value = TypeVar("Value")

# A worker process spends about a second on imports before it helps.
_WORTH_PROCESSES_SECONDS = 3.0
_BATCH_SECONDS = 0.25
_BATCHES_PER_WORKER = 4
# A fit to more cells than this spends its time in NumPy, and a smaller one in Python.
_THREADED_FIT_CELLS = 100_000


class Mapper(Protocol):
    def __call__(
        self, work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
    ) -> Iterator[Value]: ...


class Observer:
    """What the owner of the process may want to do while work runs. By default, nothing."""

    def progress(self, label: str, done: int, total: int) -> None:
        """Called with what is being done, the pieces finished and the pieces in all."""

    def starting_workers(self) -> AbstractContextManager[object]:
        """Held while worker processes are started."""
        return nullcontext()


class _Cores:
    """The threads of one run. A small run never asks for them, and saves importing joblib."""

    def __init__(self, wanted: int | None) -> None:
        self.wanted = wanted
        self._pool: ThreadPoolExecutor | None = None

    @cached_property
    def count(self) -> int:
        if self.wanted == 1:
            return 1
        # It knows of CPU quotas, under which a process sees more cores than it may use.
        from joblib import cpu_count

        return int(min(self.wanted or sys.maxsize, cpu_count()))

    def map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
        self._pool = self._pool or ThreadPoolExecutor(self.count)
        return self._pool.map(work, items)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)


class _State(threading.local):
    """Worker threads and processes keep these defaults, so nested work runs in place."""

    cores = _Cores(1)
    observer = Observer()
    is_tracking = False


_state = _State()


@contextmanager
def working(jobs: int | None) -> Iterator[None]:
    """Let the work that this thread does inside use `jobs` cores, or with None all of them."""
    before, _state.cores = _state.cores, _Cores(jobs)
    try:
        with host.one_blas_thread:
            yield
    finally:
        _state.cores.close()
        _state.cores = before


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Tell `observer` about the work that this thread does inside."""
    before, _state.observer = _state.observer, observer
    try:
        yield
    finally:
        _state.observer = before


def tracked(values: Iterable[Value], total: int, label: str | None) -> Iterator[Value]:
    """Pass values through. Of nested loops, the outermost with several pieces is reported."""
    if _state.is_tracking or label is None or total < 2:
        yield from values
        return
    _state.is_tracking = True
    try:
        for done, value in enumerate(values, 1):
            _state.observer.progress(label, done, total)
            yield value
    finally:
        _state.is_tracking = False


def in_place(
    work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
) -> Iterator[Value]:
    """Map work too small to be worth handing over."""
    return tracked(map(work, items), len(items), label)


def in_threads(
    work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
) -> Iterator[Value]:
    """Map work that spends its time in NumPy, which releases the interpreter lock."""
    if len(items) < 2 or _state.cores.count == 1:
        return in_place(work, items, label)
    return tracked(_state.cores.map(work, items), len(items), label)


def for_each(
    work: Callable[[Item], object], items: Sequence[Item], label: str | None = None
) -> None:
    """As `in_threads`, for work that stores its own results."""
    for _ in in_threads(work, items, label):
        pass


def in_processes(
    work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
) -> Iterator[Value]:
    """Map work that spends its time in Python: here at first, in workers once that pays.

    A joblib back end that the caller has chosen, such as a cluster, gets all of it at once.
    """
    workers = _chosen_workers() if len(items) > 1 else None
    if workers is None:
        return tracked(_start_here(work, items), len(items), label)
    size = math.ceil(len(items) / (_BATCHES_PER_WORKER * workers))
    return tracked(_in_workers(work, items, workers, size), len(items), label)


def for_fits(rows: int, columns: int) -> Mapper:
    """The mapper that suits fits of this size."""
    is_large = rows * (columns + 1) > _THREADED_FIT_CELLS
    return in_threads if is_large and _chosen_workers() is None else in_processes


def _chosen_workers() -> int | None:
    """How many workers a `joblib.parallel_config` in force offers; None if there is none."""
    if _state.cores.wanted == 1 or "joblib" not in sys.modules:
        return None
    from joblib.parallel import LokyBackend, get_active_backend

    backend, configured = get_active_backend()
    if isinstance(backend, LokyBackend) and configured is None:
        return None
    return int(backend.effective_n_jobs(_state.cores.wanted or configured or -1))


def _start_here(work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    # The first piece pays for imports, so it is left out of the forecast.
    yield from map(work, items[:1])
    started = time.perf_counter()
    for done, item in enumerate(items[1:], 1):
        yield work(item)
        spent, rest = time.perf_counter() - started, len(items) - done - 1
        is_long = spent > 0.1 and rest * spent / done > _WORTH_PROCESSES_SECONDS
        if is_long and _state.cores.count > 1:
            size = math.ceil(_BATCH_SECONDS * done / spent)
            yield from _in_workers(work, items[-rest:], _state.cores.count, size)
            return


def _in_workers(
    work: Callable[[Item], Value], items: Sequence[Item], workers: int, batch_size: int
) -> Iterator[Value]:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    streams = get_active_backend()[0].supports_return_generator
    pool = Parallel(workers, return_as="generator" if streams else "list", batch_size=1)
    batches = (delayed(_work_through)(work, items[span]) for span in spans(len(items), batch_size))
    with _state.observer.starting_workers():
        results = pool(batches)
    for batch in results:
        yield from batch


def _work_through(work: Callable[[Any], Value], batch: Sequence[Any]) -> list[Value]:
    with working(1):
        return [work(item) for item in batch]


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
