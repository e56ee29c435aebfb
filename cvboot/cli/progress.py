"""What the command does while the library works: show progress, and shield its workers."""

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cvboot import parallel

_PATIENCE_SECONDS = 1.0


class _Terminal(parallel.Observer):
    # The bar's thread is the only other one, and no worker draws or writes.
    allows_forks = True

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.is_watched = sys.stderr is not None and sys.stderr.isatty()
        self.bar: Any = None

    def progress(self, label: str, done: int, total: int) -> None:
        if self.bar is None:
            is_slow = time.monotonic() - self.started > _PATIENCE_SECONDS
            if not (self.is_watched and is_slow and done < total):
                return
            from rich.console import Console
            from rich.progress import Progress

            self.bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self.task = self.bar.add_task(label, total=total)
            self.bar.start()
            # A run that is killed could not bring the cursor back.
            self.bar.console.show_cursor()
        self.bar.update(self.task, description=label, completed=done, total=total)

    @contextmanager
    def starting_workers(self) -> Iterator[None]:
        """Workers inherit the ignored signal, so Ctrl-C reaches only us, and we end them."""
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, handler)


@contextmanager
def watching() -> Iterator[None]:
    """A bar appears on standard error for work that takes over a second in a terminal."""
    terminal = _Terminal()
    try:
        with parallel.observed_by(terminal):
            yield
    finally:
        if terminal.bar:
            terminal.bar.stop()
