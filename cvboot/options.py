"""Parse the value of an option, given as the command line's text or as a Python value."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from cvboot.errors import UsageError
from cvboot.phrases import quote, suggest

Choice = TypeVar("Choice")


def refuse(is_wrong: object, message: str, hint: str) -> None:
    """Raise wrong usage if `is_wrong` is true."""
    if is_wrong:
        raise UsageError("usage", message, hint)


def refuse_clash(option: str, is_given: object, others: Mapping[str, object], why: str) -> None:
    """Refuse `option`, if it is given, together with any of the `others` that is."""
    for other, value in others.items():
        refuse(is_given and value, f"{option} cannot be used with {other}.", why)


def _bad_value(option: str, value: object, hint: str) -> UsageError:
    is_word = isinstance(value, str) and not re.fullmatch(r"[-+.\de]{1,30}", value)
    return UsageError("usage", f"{option} is {quote(str(value)) if is_word else value}.", hint)


def whole_number(option: str, value: object, least: int, most: int | None = None) -> int:
    match = re.fullmatch(r"\s*([-+]?[0-9][0-9_]{0,30})(?:\.0*)?\s*", str(value))
    number = int(match[1].replace("_", "")) if match else None
    if number is not None and least <= number <= (most or 10**9):
        return number
    span = f"{least} or more" if most is None else f"{least} to {most:,}"
    raise _bad_value(
        option,
        value,
        f"choose a whole number, {span}." if match else "give a whole number; see --help.",
    )


def optional_whole_number(
    option: str, value: object, least: int, most: int | None = None
) -> int | None:
    return None if value is None else whole_number(option, value, least, most)


def whole_numbers(option: str, value: object, most: int) -> tuple[int, ...]:
    """Read 2, "0-10", "1,3,5" or any iterable of those as ascending numbers. None is none."""
    if value is None:
        return ()
    hint = f"give a number, a range or a list, such as 2, 0-3 or 1,3,5, up to {most}."
    found: set[int] = set()
    for part in listed(value):
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-:]\s*([0-9]{1,9})\s*)?", part)
        if match is None or not int(match[1]) <= int(match[2] or match[1]) <= most:
            raise _bad_value(option, value, hint)
        found.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    if not found:
        raise _bad_value(option, value, hint)
    return tuple(sorted(found))


def listed(value: object) -> Iterable[str]:
    """The items of a list, or of a text with commas."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    for item in value if isinstance(value, Iterable) and is_list else [value]:
        yield from str(item).split(",")


def repeated(value: object) -> tuple[str, ...]:
    """The texts of a repeatable option, of which Python may give one without a list."""
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)


def _real_number(value: object) -> float:
    try:
        return float(value) if isinstance(value, str | numbers.Real) else math.nan
    except ValueError:
        return math.nan


def fraction(option: str, value: object, example: float) -> float:
    number = _real_number(value)
    if not 0 < number < 1:
        raise _bad_value(option, value, f"give a fraction between 0 and 1, such as {example}.")
    return number


def non_negative(option: str, value: object) -> float:
    number = _real_number(value)
    if not 0 <= number < math.inf:
        raise _bad_value(option, value, "give 0 or more, or leave it out.")
    return number


def choice(option: str, value: object, choices: Mapping[str, Choice]) -> Choice:
    """An underscore will do for a hyphen, as JSON and checks spell names that way."""
    name = str(value).replace("_", "-")
    if name not in choices:
        raise _bad_value(option, value, suggest(name, choices, "choices", 20))
    return choices[name]


def columns(value: object, joiner: str = ":") -> str | None:
    """An option that names a column, or several as a list or as one text with `joiner` between."""
    return None if value is None else joiner.join(repeated(value))
