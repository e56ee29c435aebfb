"""Pieces of messages: quoted values, lists, counts and suggestions."""

import difflib
from collections.abc import Iterable, Mapping


def quote(text: str, most: int = 60) -> str:
    """A user's text in quotes, cut to a length that a message can carry."""
    return f"'{text}'" if len(text) <= most else f"'{text[:most]}...'"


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
