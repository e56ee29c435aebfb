"""Settings of the whole process that a run needs for a while, and then puts back.

cvboot may be called from several threads at once. The standard context managers restore what they
saw on entry, which is wrong if two overlap, so each is held once for all of its users.
"""

import csv
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager

_PR_SET_PDEATHSIG = 1


class SharedContext:
    """A context that is entered by its first user, and left by its last."""

    def __init__(self, create: Callable[[], AbstractContextManager[object]]) -> None:
        self._create = create
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._create())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._stack.close()


@contextmanager
def _limiting_blas() -> Iterator[None]:
    from threadpoolctl import threadpool_limits

    # Only the thread that set the limit can lift it, and the last user may not be the first.
    with ThreadPoolExecutor(1) as owner, ExitStack() as stack:
        owner.submit(lambda: stack.enter_context(threadpool_limits(1, user_api="blas"))).result()
        try:
            yield
        finally:
            owner.submit(stack.close).result()


@contextmanager
def _restoring() -> Iterator[None]:
    # A cell may be of any length, and the limit on that is the csv module's, not a reader's.
    field_limit = csv.field_size_limit(2**31 - 1)
    try:
        with warnings.catch_warnings():
            yield
    finally:
        csv.field_size_limit(field_limit)


# Held for a whole run, as importing statsmodels adds warning filters too.
as_found = SharedContext(_restoring)
# Cores are shared out over blocks of rows; BLAS threads would make sums depend on their number.
one_blas_thread = SharedContext(_limiting_blas)


def die_with(parent: int) -> None:
    """Have Linux end this process along with its parent, even one that is killed outright."""
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os._exit(1)


@contextmanager
def ignoring_warnings(*categories: type[Warning]) -> Iterator[None]:
    """For a library's warnings about an answer that the caller judges for itself."""
    with as_found:
        for category in categories:
            warnings.filterwarnings(
                "ignore", category=category, module="cvboot|statsmodels|scipy|matplotlib"
            )
        yield
