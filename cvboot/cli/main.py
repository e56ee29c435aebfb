"""The entry point: set up the process, and give the exit status.

It imports little, as Ctrl-C gives a traceback until the supervisor has started.
"""

import atexit
import gc
import io
import os
import sys
import warnings
from contextlib import suppress

from cvboot.cli import supervisor

_BLAS_THREADS = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> None:
    supervisor.start()
    # Hooks run in reverse order, so those of the libraries come before this one.
    finished: list[int] = []
    atexit.register(_leave, finished)
    _prepare_process()
    from cvboot.cli.commands import run

    finished.append(run(sys.argv[1:]))
    sys.exit(finished[0])


def _leave(finished: list[int]) -> None:
    """End without taking apart every object of pandas and SciPy."""
    for status in finished:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        os._exit(status)


def _prepare_process() -> None:
    import logging

    # A run holds BLAS to one thread, so its others need never be started.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # Arrow's own allocator reserves a gigabyte of addresses, which a memory cap counts.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Figures go straight to files, and a notebook's choice of back end may not be installed here.
    os.environ.pop("MPLBACKEND", None)
    # Imports make many objects and no garbage.
    gc.set_threshold(500_000)
    # Whatever should worry a user is a diagnostic in the result, not a library's warning.
    warnings.simplefilter("ignore")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
