"""Spread independent pieces of work over the cores, and report progress.

Callers cut their work into pieces whose bounds do not depend on the number of jobs, and results
come back in order, so the number of jobs never changes a result.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")
# Called with what is being done, the pieces finished and the pieces in all.
Watcher = Callable[[str, int, int], None]

# A worker process spends about a second on imports before it helps.
WORTH_PROCESSES_SECONDS = 3.0
_BATCH_SECONDS = 0.25


class Mapper(Protocol):
    def __call__(
        self, work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
    ) -> Iterator[Value]: ...


class _State(threading.local):
    """Worker threads and processes keep these defaults, so nested work runs in place."""

    jobs = 1
    watcher: Watcher | None = None
    pool: ThreadPoolExecutor | None = None


_state = _State()


@cache
def all_cores() -> int:
    """Those that this process may use, which under a CPU quota are fewer than it can see."""
    from joblib import cpu_count

    return int(cpu_count())


def jobs() -> int:
    return _state.jobs


@contextmanager
def working(count: int | None, watcher: Watcher | None = None) -> Iterator[None]:
    """Let the work inside use `count` cores (None for all) and report to `watcher`."""
    _state.jobs, _state.watcher = min(count or all_cores(), all_cores()), watcher
    _state.pool = pool = ThreadPoolExecutor(_state.jobs)
    try:
        yield
    finally:
        _state.jobs, _state.watcher, _state.pool = 1, None, None
        pool.shutdown(wait=False, cancel_futures=True)


def tracked(values: Iterable[Value], total: int, label: str | None) -> Iterator[Value]:
    """Pass values through. Of nested loops, the outermost with several pieces is reported."""
    watcher = _state.watcher
    if watcher is None or label is None or total < 2:
        yield from values
        return
    _state.watcher = None
    try:
        for done, value in enumerate(values, 1):
            watcher(label, done, total)
            yield value
    finally:
        _state.watcher = watcher


def in_threads(
    work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
) -> Iterator[Value]:
    """Map work that spends its time in NumPy, which releases the interpreter lock."""
    if _state.pool is None or _state.jobs == 1 or len(items) < 2:
        return in_place(work, items, label)
    return tracked(_state.pool.map(work, items), len(items), label)


def in_place(
    work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
) -> Iterator[Value]:
    """Map work too small to be worth handing over."""
    return tracked(map(work, items), len(items), label)


def in_processes(
    work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
) -> Iterator[Value]:
    """Map work that spends its time in Python: here at first, in workers once that pays."""
    return tracked(_start_here(work, items), len(items), label)


def for_fits(rows: int, columns: int) -> Mapper:
    """A large fit spends its time in NumPy, and a small one in Python."""
    return in_threads if rows * (columns + 1) > 100_000 else in_processes


def _start_here(work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[Value]:
    spent = 0.0
    for done, item in enumerate(items):
        # The first piece pays for imports, so it is left out of the forecast.
        to_go = spent / (done - 1) * (len(items) - done) if done > 1 else 0.0
        if _state.jobs > 1 and spent > 0.1 and to_go > WORTH_PROCESSES_SECONDS:
            yield from _in_workers(work, items[done:], spent / (done - 1))
            return
        started = time.perf_counter()
        value = work(item)
        spent += time.perf_counter() - started if done else 0.0
        yield value


def _in_workers(
    work: Callable[[Item], Value], items: Sequence[Item], seconds_each: float
) -> Iterator[Value]:
    from joblib import Parallel, delayed

    def work_through(batch: Sequence[Item]) -> list[Value]:
        return [work(item) for item in batch]

    size = math.ceil(_BATCH_SECONDS / seconds_each)
    batches = (delayed(work_through)(items[at : at + size]) for at in range(0, len(items), size))
    # Workers inherit the ignored signal, so Ctrl-C reaches only this process, which ends them.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        results = Parallel(_state.jobs, return_as="generator", batch_size=1)(batches)
    finally:
        signal.signal(signal.SIGINT, handler)
    for batch in results:
        yield from batch


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
