"""End a run at once on a signal, whatever it is doing.

Python runs a handler only between its own steps, and LAPACK can keep it from the next for a minute.
A thread cannot stand in, as NumPy's QR holds the interpreter lock. So on Linux the run is a child
process. Its parent only waits, and on a signal kills it and its workers, and removes its drafts.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_STOPS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")

# In the child, the pipe on which it names its drafts.
_drafts: int | None = None


def start() -> None:
    """Returns in the process that is to do the work. Call it before any thread is started."""
    # Under nohup or in a script's background, a signal that is ignored stays so.
    known = (getattr(signal, name) for name in _STOPS if hasattr(signal, name))
    stops = {stop for stop in known if signal.getsignal(stop) is not signal.SIG_IGN}
    if sys.platform == "linux" and _fork(stops):
        return
    # Leaving by an exception also ends the workers and removes drafts, though not as promptly.
    for stop in stops:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))


def remove_at_end(draft: Path) -> None:
    """Name a file, before making it, that must not outlive the run."""
    if _drafts is not None:
        os.write(_drafts, os.fsencode(draft) + b"\0")


def _fork(stops: set[signal.Signals]) -> bool:
    """True in the child, and False if there can be none. The parent never returns."""
    global _drafts
    parent, (reader, writer) = os.getpid(), _pipe()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*stops, signal.SIGCHLD})
    try:
        child = os.fork()
    except OSError:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return False
    if child:
        _supervise(child, stops, reader)
    _drafts = writer
    # A terminal signals the whole group. Workers inherit this, and are ended by SIGTERM.
    for stop in stops - {signal.SIGTERM}:
        signal.signal(stop, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    from cvboot import host

    host.die_with(parent)
    # Once we are killed, joblib's helper frees our semaphores, and would warn of each.
    os.environ["PYTHONWARNINGS"] = "ignore"
    return True


def _pipe() -> list[int]:
    """One that does not block, and never takes the place of a closed standard stream."""
    import fcntl

    ends = os.pipe2(os.O_NONBLOCK)
    moved = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in ends]
    for end in ends:
        os.close(end)
    return moved


def _supervise(child: int, stops: set[signal.Signals], drafts: int) -> NoReturn:
    status = None
    while status is None:
        received = signal.sigwait({*stops, signal.SIGCHLD})
        if received in stops:
            _kill(child)
        ended, how = os.waitpid(child, 0 if received in stops else os.WNOHANG)
        # A run that was already leaving has replaced its files, and its own status stands.
        if ended and received in stops and os.WIFSIGNALED(how):
            status = 128 + received
        elif ended:
            status = os.waitstatus_to_exitcode(how)
    with suppress(BlockingIOError):
        for draft in os.read(drafts, 2**16).split(b"\0")[:-1]:
            with suppress(OSError):
                Path(os.fsdecode(draft)).unlink()
    if received in stops and os.isatty(2):
        # A progress bar has left the cursor at its end.
        with suppress(OSError):
            os.write(2, b"\n")
    if status < 0:
        # Die as it did, so that the shell can say "Killed" when memory ran out.
        os.kill(os.getpid(), -status)
        status = 128 - status
    os._exit(status)


def _kill(child: int) -> None:
    """The run and its workers. It is stopped first, so that it starts no more."""
    os.kill(child, signal.SIGSTOP)
    for listed in Path(f"/proc/{child}/task").glob("*/children"):
        with suppress(OSError):
            for worker in listed.read_text().split():
                os.kill(int(worker), signal.SIGTERM)
    os.kill(child, signal.SIGKILL)
