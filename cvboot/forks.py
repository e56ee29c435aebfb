"""Workers that are copies of this process. They start at once, and share its data and imports.

A copy gets every lock as it is, but none of the other threads that would release one. So only the
owner of a process, who knows its threads, may ask for them.
"""

import gc
import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

from cvboot import host
from cvboot.errors import CvbootError

Value = TypeVar("Value")

# In a worker, what it does with a number. It is inherited, so its data are never pickled.
_work: Callable[[int], Any]


def in_forks(
    work: Callable[[int], Value], count: int, workers: int
) -> Generator[Value, None, None]:
    """work(0), work(1), ... in order, each by the next free worker. Closing it ends them all."""
    with ExitStack() as stack:
        try:
            yield from _started(work, count, workers, stack)
        except BrokenExecutor:
            message = "A worker process was killed, most likely for lack of memory."
            raise CvbootError("out_of_memory", message, "use fewer --jobs.") from None


def _started(
    work: Callable[[int], Value], count: int, workers: int, stack: ExitStack
) -> Iterator[Value]:
    context, others = multiprocessing.get_context("fork"), set(multiprocessing.active_children())

    def kill_workers() -> None:
        for worker in set(multiprocessing.active_children()) - others:
            worker.kill()

    try:
        pool = stack.enter_context(
            ProcessPoolExecutor(workers, context, _adopt, (work, os.getpid()))
        )
        # The pool itself would wait for the pieces that have begun.
        stack.callback(kill_workers)
        futures = deque(pool.submit(_do, number) for number in range(count))
    except OSError:
        # There may be a limit on processes, or on memory.
        return map(work, range(count))
    return (futures.popleft().result() for _ in range(count))


def _adopt(work: Callable[[int], Any], parent: int) -> None:
    global _work
    _work = work
    host.die_with(parent)
    # A collection would write to every shared object, and so copy its page.
    gc.freeze()


def _do(number: int) -> Any:
    return _work(number)
