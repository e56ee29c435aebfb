"""The entry point: set up the process, and turn wrong usage and signals into an exit status."""

import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence

import typer

from cvboot.cli import streams
from cvboot.cli.commands import app
from cvboot.errors import UsageError
from cvboot.report import envelope

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_BLAS_THREADS = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def main() -> None:
    _prepare_process()
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The last collection would visit every object of pandas and SciPy, only to end the process.
    gc.freeze()
    sys.exit(status)


def _prepare_process() -> None:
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
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        # Leaving by an exception ends the workers and removes drafts. Under nohup, stay.
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def run(args: Sequence[str]) -> int:
    """Run one command line, and give its exit status."""
    try:
        try:
            return int(typer.main.get_command(app).main(args, "cvboot", standalone_mode=False) or 0)
        except typer.TyperException as error:
            return _report_usage(error, as_json="--json" in args)
    except BrokenPipeError:
        return _PIPE_CLOSED
    except SystemExit as stop:
        # typer turns a closed pipe into status 1, which here means that the data gave no answer.
        if isinstance(stop.__context__, BrokenPipeError):
            return _PIPE_CLOSED
        raise


def _report_usage(error: typer.TyperException, as_json: bool) -> int:
    """For words that typer could not parse, so that no seed is known."""
    context = getattr(error, "ctx", None)
    command = context.info_name if context and context.parent else None
    hint = f"see `cvboot {command} --help`." if command else "see `cvboot --help`."
    heading = envelope.heading(command, None) if as_json else None
    return streams.report_error(UsageError("usage", error.format_message(), hint), heading)
