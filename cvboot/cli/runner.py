"""Call the library with a command's options, print the result, and give the exit status."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from cvboot.cli import streams, supervisor
from cvboot.cli.options import REPEATABLE
from cvboot.errors import CvbootError
from cvboot.options import refuse
from cvboot.report import envelope
from cvboot.report.outputs import OutputFile
from cvboot.result import Result

NO_ANSWER, CHECK_FAILED = 1, 3
_OUTPUTS = ("predictions", "replicates", "plot")


def execute(command: Callable[..., Result], params: Mapping[str, Any]) -> int:
    """`params` are as typer has parsed them."""
    try:
        return _run(command, given_keywords(params), params["json"])
    except CvbootError as error:
        failure = error
    except MemoryError:
        hint = "use fewer rows, columns or resamples, or allow more memory."
        failure = CvbootError("out_of_memory", "There is not enough memory.", hint)
    except Exception as error:
        if isinstance(error, BrokenPipeError) or os.environ.get("CVBOOT_TRACEBACK"):
            raise
        hint = "if memory is not short, this is a bug: CVBOOT_TRACEBACK=1 shows where."
        failure = CvbootError("internal", f"Unexpected {type(error).__name__}: {error}", hint)
    *_, seed = params["seed"] or ["0"]
    heading = envelope.heading(
        command.__name__, int(seed) if seed.isdecimal() and len(seed) <= 20 else None
    )
    return streams.report_error(failure, heading if params["json"] else None)


def given_keywords(params: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, under the names that the library has for them."""
    keywords = {}
    for name, value in params.items():
        if name in ("data", "formula") or (value and (value is True or name in REPEATABLE)):
            keywords[name] = value
        elif value:
            is_columns = name in ("group", "by", "stratify")
            hint = (
                f"for each combination, write {':'.join(value)}." if is_columns else "give it once."
            )
            refuse(len(value) > 1, f"--{name.replace('_', '-')} is given more than once.", hint)
            keywords[name] = value[0]
    is_json = keywords.pop("json", False)
    refuse(
        "by" in keywords and "per_fold" in keywords and not is_json,
        "--per-fold has no effect on the one table of --by.",
        "add --json.",
    )
    return keywords


def _run(command: Callable[..., Result], keywords: dict[str, Any], is_json: bool) -> int:
    from cvboot.cli.progress import watching

    # The files are held here, so that none replaces an old one until the result is printed.
    outputs = {name: OutputFile(Path(keywords[name])) for name in _OUTPUTS if name in keywords}
    with ExitStack() as stack:
        for output in outputs.values():
            supervisor.remove_at_end(output.draft_path)
            stack.enter_context(output)
        with watching():
            result = command(**keywords | outputs)
        try:
            _print(result, is_json)
        except BrokenPipeError:
            # A reader such as head has seen enough, which is no failure of the run.
            _keep(list(outputs.values()), result)
            raise
        _keep(list(outputs.values()), result)
    if not result.is_complete:
        return NO_ANSWER
    return 0 if result.passed else CHECK_FAILED


def _print(result: Result, is_json: bool) -> None:
    with streams.writing_results():
        if not is_json:
            result.show(sys.stdout)
        elif isinstance(described := result.to_dict(), list):
            for group in described:
                streams.print_json(group, may_indent=False)
        else:
            streams.print_json(described)
    for kind, message in result.messages(with_checks=is_json):
        streams.note(kind, message)


def _keep(outputs: Sequence[OutputFile], result: Result) -> None:
    for output in outputs:
        if not output.keep(may_replace=result.is_complete):
            message = f"{output.path} was left as it is, because some groups gave no answer."
            streams.note("Warning", message)
