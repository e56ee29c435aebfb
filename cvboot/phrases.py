"""Pieces of messages: quoted values, lists, counts and suggestions."""

import difflib
import re
import shlex
from collections.abc import Iterable, Mapping


def quote(text: str, most: int = 60) -> str:
    """A user's text in quotes, cut to a length that a message can carry."""
    return f"'{text}'" if len(text) <= most else f"'{text[:most]}...'"


def as_name(column: str) -> str:
    """A column's name as a formula must spell it, for hints that can be followed."""
    is_bare = re.fullmatch(r"(?!\.\d|\.$)(?:[^\W\d]|\.)[\w.]*", column)
    is_keyword = column in ("TRUE", "True", "FALSE", "False", "and", "or")
    return column if is_bare and not is_keyword else f"`{column}`"


def as_argument(text: str) -> str:
    """An option's value as a shell must be given it."""
    return shlex.quote(text)


def listing(items: Iterable[str], most: int = 8) -> str:
    """The first few items, and how many more there are."""
    items = list(items)
    shown = ", ".join(item if len(item) <= 60 else f"{item[:60]}..." for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def with_details(text: str, details: Mapping[str, object]) -> str:
    """The text, then those of the details that apply."""
    return ", ".join([text, *(detail for detail, applies in details.items() if applies)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggest(word: str, choices: Iterable[str], kind: str, most: int = 12) -> str:
    """A hint that offers the nearest of `choices`, or else lists them as `kind`."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word[:100], [c[:100] for c in choices[:5000]], n=1)
    if nearest:
        return f"did you mean {quote(nearest[0])}?"
    return f"the {kind} are {listing(choices, most)}."
