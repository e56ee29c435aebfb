"""Spread independent pieces of work over the cores, and report progress.

Callers cut their work into pieces whose bounds do not depend on the number of jobs, and results
come back in order, so the number of jobs never changes a result.
"""

import math
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import cached_property
from typing import Any, Protocol, TypeAlias, TypeVar

from cvboot import host

Item = TypeVar("Item")
Value = TypeVar("Value")
_Values: TypeAlias = Generator[Value, None, None]

# A worker process spends about a second on imports before it helps.
_WORTH_PROCESSES_SECONDS = 3.0
_BATCH_SECONDS = 0.25
# A fork takes some hundredths of a second, and is sent nothing but the number of a batch.
_WORTH_FORKS_SECONDS = 0.3
_FORK_BATCH_SECONDS = 0.03
_BATCHES_PER_WORKER = 4
# A fit to more cells than this spends its time in NumPy, and a smaller one in Python.
_THREADED_FIT_CELLS = 100_000


class Mapper(Protocol):
    def __call__(
        self, work: Callable[[Item], Value], items: Sequence[Item], label: str | None = None
    ) -> Iterator[Value]: ...


class Observer:
    """What the owner of the process may want to do while work runs. By default, nothing."""

    # Whether the process has no threads of its own that a fork could leave holding a lock.
    allows_forks = False

    def progress(self, label: str, done: int, total: int) -> None:
        """Called with what is being done, the pieces finished and the pieces in all."""

    def starting_workers(self) -> AbstractContextManager[object]:
        """Held while worker processes are started."""
        return nullcontext()


class _Cores:
    """The workers of one run. A small run never asks for them, and saves importing joblib."""

    def __init__(self, wanted: int | None) -> None:
        self.wanted = wanted
        self._pool: ThreadPoolExecutor | None = None
        # Ends any worker processes whose results were not all taken.
        self.at_close = ExitStack()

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

    def end_threads(self) -> None:
        """Once they have done their work. `map` starts new ones."""
        if self._pool:
            self._pool.shutdown()
            self._pool = None

    def close(self) -> None:
        self.at_close.close()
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
    work: Callable[[Item], Value],
    items: Sequence[Item],
    label: str | None = None,
    are_long: bool = False,
) -> Iterator[Value]:
    """Map work that spends its time in Python: here at first, in workers once that pays.

    A joblib back end that the caller has chosen, such as a cluster, gets all of it at once. So do
    forks, if the pieces `are_long`.
    """
    if len(items) < 2:
        return in_place(work, items, label)
    if workers := _chosen_workers():
        values = _in_workers(work, items, workers, len(items))
    elif are_long and can_fork():
        values = _in_rounds(work, items)
    else:
        values = _start_here(work, items)
    if _state.cores.wanted != 1:
        _state.cores.at_close.enter_context(closing(values))
    return tracked(values, len(items), label)


def core_count() -> int:
    return _state.cores.count


def can_fork() -> bool:
    """Whether workers would be forks. Only on Linux are the system's libraries safe in one."""
    return _state.observer.allows_forks and sys.platform == "linux" and _state.cores.wanted != 1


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


def _start_here(work: Callable[[Item], Value], items: Sequence[Item]) -> _Values[Value]:
    # The first piece pays for imports, so it is left out of the forecast.
    yield from map(work, items[:1])
    worth = _WORTH_FORKS_SECONDS if can_fork() else _WORTH_PROCESSES_SECONDS
    started, cpu_before = time.perf_counter(), time.process_time()
    for done, item in enumerate(items[1:], 1):
        yield work(item)
        spent, rest = time.perf_counter() - started, len(items) - done - 1
        # A thirtieth of the time that is at stake is enough to forecast from.
        if spent < worth / 30 or rest * spent / done < worth:
            continue
        # Pieces may already be sharing their own work among threads.
        workers, busy = min(core_count(), rest), (time.process_time() - cpu_before) / spent
        if workers > 1 and busy < 0.75 * workers:
            size = math.ceil((_FORK_BATCH_SECONDS if can_fork() else _BATCH_SECONDS) * done / spent)
            if can_fork():
                yield from _in_forks(work, items[-rest:], size)
            else:
                yield from _in_workers(work, items[-rest:], core_count(), size)
            return


def _in_rounds(work: Callable[[Item], Value], items: Sequence[Item]) -> _Values[Value]:
    """A core for each piece. Those of a last, short round share all the cores out anew."""
    whole = len(items) - len(items) % core_count()
    for own in (items[:whole], items[whole:]):
        is_shared = len(own) > 1 and core_count() > 1
        yield from _in_forks(work, own, 1) if is_shared else map(work, own)


def _in_forks(work: Callable[[Item], Value], items: Sequence[Item], most: int) -> _Values[Value]:
    from cvboot.forks import in_forks

    workers = min(core_count(), len(items))
    batches, jobs = _batches(items, workers, most), core_count() // workers

    def work_through(number: int) -> list[Value]:
        # Progress is the parent's to show.
        _state.is_tracking = True
        return _work_through(work, batches[number], jobs)

    _state.cores.end_threads()
    with closing(in_forks(work_through, len(batches), workers)) as results:
        for batch in results:
            yield from batch


def _in_workers(
    work: Callable[[Item], Value], items: Sequence[Item], workers: int, most: int
) -> _Values[Value]:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    streams = get_active_backend()[0].supports_return_generator
    pool = Parallel(workers, return_as="generator" if streams else "list", batch_size=1)
    batches = (delayed(_work_through)(work, batch) for batch in _batches(items, workers, most))
    with _state.observer.starting_workers():
        results = pool(batches)
    try:
        for batch in results:
            yield from batch
    except GeneratorExit:
        # The caller has met an error, and needs no warning that the rest goes unused.
        with host.as_found:
            warnings.filterwarnings("ignore", category=UserWarning, module="joblib")
            if streams:
                results.close()
        raise


def _batches(items: Sequence[Item], workers: int, most: int) -> list[Sequence[Item]]:
    """Of at `most` so many, and several for each worker, as some may take longer."""
    size = min(most, math.ceil(len(items) / (_BATCHES_PER_WORKER * workers)))
    return [items[span] for span in spans(len(items), size)]


def _work_through(work: Callable[[Any], Value], batch: Sequence[Any], jobs: int = 1) -> list[Value]:
    with working(jobs):
        return [work(item) for item in batch]


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
