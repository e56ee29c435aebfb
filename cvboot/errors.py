"""Errors that a user can act on. Each names the problem, the value and the next step."""

from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")


class CvbootError(Exception):
    """The root of all expected failures. `code` is stable; scripts may match on it."""

    exit_status = 1

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code, self.message, self.hint = code, message, hint

    def __str__(self) -> str:
        return self.message


class DataError(CvbootError):
    """The data or the model cannot give an answer."""


class FileError(DataError):
    """A file cannot be read or written. No group of --by can get past that."""


class UsageError(CvbootError):
    """The command is wrong, whatever the data."""

    exit_status = 2


class NotEstimable(DataError):
    """The training rows cannot determine a model. Other models may still go on."""

    def __init__(self, reason: str, hint: str | None = None) -> None:
        message = f"The model cannot be estimated: {reason}."
        super().__init__("not_estimable", message, hint or "use a simpler model, or more rows.")
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str, str | None]]:
        """It is sent back from worker processes."""
        return type(self), (self.reason, self.hint)


def attempt(work: Callable[..., Value], *args: object) -> Value | NotEstimable:
    """Call `work`. A model that cannot be fitted is a result here, as the others go on."""
    try:
        return work(*args)
    except NotEstimable as failure:
        return failure.with_traceback(None)


def caught(work: Callable[..., Value], *args: object) -> Value | CvbootError:
    """Call `work` for one group of --by, whose error must wait for its turn to be reported."""
    try:
        return work(*args)
    except CvbootError as error:
        # Its traceback and its causes would keep the group's arrays alive.
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)
