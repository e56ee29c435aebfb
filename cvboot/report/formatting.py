"""Numbers and users' text as they are shown."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

NO_VALUE = "-"
NO_BREAK = "\u00a0"
# Control codes, and the marks that reorder or break a line.
_UNSAFE = re.compile(r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A quoted name, or a call's arguments with those of a call inside it.
_ENCLOSED = re.compile(r"`[^`]*`|\((?:[^()]|\([^()]*\))*\)")


def escape_controls(text: str) -> str:
    """Text with anything that a terminal would obey spelled out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def whole(name: str) -> str:
    """A name that no line may end in."""
    return name.replace(" ", NO_BREAK)


def unbroken(formula: str) -> str:
    """A formula that wraps only between its terms."""
    return _ENCLOSED.sub(lambda match: whole(match[0]), formula)


def pairs(items: Iterable[tuple[str, float]], between: str) -> str:
    """Names with their values, such that a line never ends between the two."""
    return ", ".join(whole(f"{name}{between}{format_number(value)}") for name, value in items)


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def format_number(value: float, digits: int = 4) -> str:
    """A number to so many significant digits, and never fewer than its whole part has."""
    if not math.isfinite(value):
        return NO_VALUE
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    return f"{value:.{max(0, digits - 1 - _magnitude(value))}f}"


def format_column(values: Sequence[float], digits: int = 4) -> list[str]:
    """A column of numbers, with their points aligned where their sizes allow."""
    sizes = sorted(abs(value) for value in values if math.isfinite(value) and value)
    if not sizes or sizes[0] < max(1e-4, sizes[-1] / 1e3) or sizes[-1] >= 1e9:
        return [format_number(value, digits) for value in values]
    typical = digits - 1 - _magnitude(sizes[len(sizes) // 2])
    decimals = max(0, typical, 1 - _magnitude(sizes[0]))
    return [f"{value:.{decimals}f}" if math.isfinite(value) else NO_VALUE for value in values]


def digits_for(value: float, error: float) -> int:
    """Enough to show a value down to the second digit of its error."""
    if not (math.isfinite(value) and math.isfinite(error) and 0 < abs(value) < 1e14 * error):
        return 4
    return min(15, max(4, _magnitude(value) - _magnitude(error) + 2))


def percent(share: float) -> str:
    return f"{share:.1%}" if math.isfinite(share) else NO_VALUE


def level_name(level: float) -> str:
    return f"{level * 100:g}%"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def format_plainly(value: float | None, digits: int = 6) -> str:
    """As a person would type it: without trailing zeros, and "null" for none."""
    if value is None:
        return "null"
    mantissa, e, exponent = format_number(value, digits).partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + e + exponent


def describe_check(check: Mapping[str, Any]) -> str:
    sides = f"value {format_plainly(check['value'])}, limit {format_plainly(check['limit'])}"
    return (
        f"Check {'passed' if check['passed'] else 'FAILED'}: {check['expression']} ({whole(sides)})"
    )
