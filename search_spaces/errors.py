"""The error for every mistake in what a user gives, and the words that go with it."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake in the input. The message names the cause and the cure."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, or else the first few."""
    names = list(known)
    if nearest := get_close_matches(name, names, n=3):
        return f"Did you mean {' or '.join(nearest)}?"
    if not names:
        return "There are none."
    return f"Choose from {', '.join(names[:20])}{', …' if len(names) > 20 else ''}."


def look_up[T](kind: str, name: str, known: Mapping[str, T]) -> T:
    """`known[name]`, or an error that offers the nearest names."""
    if name not in known:
        raise InputError(f"Unknown {kind} '{name}'. {suggest(name, known)}")
    return known[name]
