"""Errors that a user can act on. Each names the problem, the value and the next step."""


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
