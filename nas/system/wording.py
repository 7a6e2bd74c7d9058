"""Numbers and lists in words, for messages, tables and the report."""

from collections.abc import Iterable


def counted(count: float, noun: str) -> str:
    return f"{count:,.10g} {noun}{'s' * (count != 1)}"


def listed(names: Iterable[str], most: int = 6) -> str:
    shown = sorted(names)
    return ", ".join(shown[:most]) + f" and {len(shown) - most:,} more" * (len(shown) > most)


def valid_text(name: str) -> str:
    """A file's name need not be valid Unicode, and JSON must be."""
    return name.encode(errors="backslashreplace").decode()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def short_count(count: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995:
            return f"{count / size:.3g}{suffix}"
    return f"{count:.3g}"


def milliseconds(latency: float | None) -> str:
    return "" if latency is None else f"{latency:.0f}" if latency >= 99.95 else f"{latency:#.3g}"


def milliseconds_over(latency: float, limit: float) -> str:
    """With enough digits to show that it is over."""
    return rounded if float(rounded := milliseconds(latency)) > limit else str(latency)
