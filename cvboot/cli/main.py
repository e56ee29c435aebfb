"""The entry point: set up the process, and turn every failure into a message and a status."""

import gc
import io
import os
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

import typer

from cvboot.cli.commands import app
from cvboot.errors import CvbootError, FileError, UsageError

_INTERRUPTED, _PIPE_CLOSED = 130, 141
_COMMANDS = ("cv", "loocv", "lfo", "bootstrap")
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
    except Exception as error:
        if os.environ.get("CVBOOT_TRACEBACK"):
            raise
        hint = "if memory is not short, this is a bug: CVBOOT_TRACEBACK=1 shows where."
        message = f"Unexpected {type(error).__name__}: {error}"
        status = _report(CvbootError("internal", message, hint), sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The last collection would visit every object of pandas and SciPy, only to end the process.
    gc.freeze()
    sys.exit(status)


def _prepare_process() -> None:
    # Cores are shared out over blocks of rows; BLAS threads would make sums depend on their number.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # Arrow's own allocator reserves a gigabyte of addresses, which a memory cap counts.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Imports make many objects and no garbage.
    gc.set_threshold(500_000)
    # Whatever should worry a user is a diagnostic in the result, not a library's warning.
    warnings.simplefilter("ignore")
    # Figures go straight to files, and a notebook's choice of back end may not be installed here.
    os.environ.pop("MPLBACKEND", None)
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
        number = getattr(signal, name, None)
        # Leaving by an exception ends the workers and removes drafts. Under nohup, stay.
        if number and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    # CPython maps and unmaps a block of its frame stack on each call that crosses into it, which
    # can add a third to SciPy's import. After one huge frame, half a block of 1 MiB is left free.
    run.__code__ = run.__code__.replace(co_stacksize=70_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def run(args: Sequence[str]) -> int:
    try:
        return _dispatch(args)
    except BrokenPipeError:
        return _PIPE_CLOSED


def _dispatch(args: Sequence[str]) -> int:
    try:
        return int(typer.main.get_command(app).main(args, "cvboot", standalone_mode=False) or 0)
    except SystemExit as stop:
        # typer turns a closed pipe into status 1, which here means that the data gave no answer.
        if isinstance(stop.__context__, BrokenPipeError):
            return _PIPE_CLOSED
        raise
    except typer.TyperException as error:
        hint = f"see `{' '.join(['cvboot', *_command(args), '--help'])}`."
        return _report(UsageError("usage", error.format_message(), hint), args)
    except CvbootError as error:
        return _report(error, args)
    except MemoryError:
        hint = "use fewer rows, columns or resamples, or allow more memory."
        return _report(CvbootError("out_of_memory", "There is not enough memory.", hint), args)


def _command(args: Sequence[str]) -> list[str]:
    return [word for word in args[:1] if word in _COMMANDS]


def _report(error: CvbootError, args: Sequence[str]) -> int:
    from cvboot.cli import streams
    from cvboot.report import envelope

    if "--json" in args:
        command = next(iter(_command(args)), None)
        with suppress(FileError), streams.writing_results():
            streams.print_json(envelope.heading(command, _seed(args)) | envelope.of_error(error))
    streams.note("Error", error.message)
    if error.hint:
        streams.note("Hint", error.hint)
    return error.exit_status


def _seed(args: Sequence[str]) -> int | None:
    """Read from the words themselves, as parsing them may be what failed."""
    given = re.findall(r"(?:^|\0)--seed[=\0]([^\0]*)", "\0".join(args)) or ["0"]
    return int(given[-1]) if re.fullmatch(r"[0-9]{1,20}", given[-1]) else None
