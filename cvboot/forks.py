"""Workers that are copies of this process. They start at once, and share its data and imports.

A copy gets every lock as it is, but none of the other threads that would release one. So only the
owner of a process, who knows its threads, may ask for them.
"""

import ctypes
import gc
import os
import signal
import traceback
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn, TypeVar

from cvboot.errors import CvbootError

Value = TypeVar("Value")

_PR_SET_PDEATHSIG = 1


def in_forks(
    work: Callable[[int], Value], count: int, workers: int
) -> Generator[Value, None, None]:
    """work(0), work(1), ... in order, each by the next free worker. Closing it ends them all."""
    with ExitStack() as stack:
        idle = []
        # There may be a limit on processes, or on memory.
        with suppress(OSError):
            for _ in range(workers):
                idle.append(_start(work, stack))
        if not idle:
            yield from map(work, range(count))
            return
        waiting = list(reversed(range(count)))
        busy: dict[Any, int] = {}
        outcomes: dict[int, tuple[Value, Exception | None]] = {}
        for turn in range(count):
            while turn not in outcomes:
                try:
                    while idle and waiting:
                        worker = idle.pop()
                        busy[worker] = waiting.pop()
                        worker.send(busy[worker])
                    for ready in wait(busy):
                        assert isinstance(ready, Connection)
                        outcomes[busy.pop(ready)] = ready.recv()
                        idle.append(ready)
                except (EOFError, OSError):
                    message = "A worker process was killed, most likely for lack of memory."
                    raise CvbootError("out_of_memory", message, "use fewer --jobs.") from None
            value, error = outcomes.pop(turn)
            if error:
                raise error
            yield value


def _start(work: Callable[[int], object], stack: ExitStack) -> Connection:
    ours, theirs = Pipe()
    parent = os.getpid()
    # The worker keeps Ctrl-C blocked, so that it reaches only us, and we end them.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        if not (child := os.fork()):
            _serve(work, theirs, parent)
        stack.callback(_end, child)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        theirs.close()
    return stack.enter_context(ours)


def _end(child: int) -> None:
    # Where SIGCHLD is ignored, there is nothing to wait for.
    with suppress(ChildProcessError, ProcessLookupError):
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def _serve(work: Callable[[int], object], connection: Connection, parent: int) -> NoReturn:
    try:
        # Linux is to end this process with its parent, even one that is killed outright.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        # A collection would write to every shared object, and so copy its page.
        gc.freeze()
        while os.getppid() == parent:
            number = connection.recv()
            try:
                connection.send((work(number), None))
            except Exception as error:
                error.add_note(f"In a worker process:\n{traceback.format_exc()}")
                connection.send((None, error))
    finally:
        # The parent's buffers, drafts and exit handlers are not ours to flush, remove or run.
        os._exit(1)
