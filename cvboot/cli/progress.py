"""A progress bar on standard error, for work that takes over a second in a terminal."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cvboot.parallel import Watcher

_PATIENCE_SECONDS = 1.0


class _Bar:
    def __init__(self) -> None:
        self.started = time.monotonic()
        self.progress: Any = None

    def __call__(self, label: str, done: int, total: int) -> None:
        if self.progress is None:
            if done == total or time.monotonic() - self.started < _PATIENCE_SECONDS:
                return
            from rich.console import Console
            from rich.progress import Progress

            self.progress = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.task = self.progress.add_task(label, total=total)
            self.progress.start()
        self.progress.update(self.task, description=label, completed=done, total=total)


@contextmanager
def progress_bar() -> Iterator[Watcher | None]:
    bar = _Bar()
    try:
        yield bar if sys.stderr and sys.stderr.isatty() else None
    finally:
        if bar.progress:
            bar.progress.stop()
