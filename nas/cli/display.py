"""Progress and tables: live on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import rich.progress
from rich import box
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table

from nas.cli.text import printable
from nas.system.progress import Progress

_LOG_SECONDS = 30
_LIVE_ROWS = 12


def console() -> Console:
    """Without markup, so that users' names stay text, and without wrapping in a log."""
    plain = Console(markup=False, highlight=False, emoji=False)
    if not plain.is_terminal:
        plain.width = 400
    return plain


def say(message: str = "") -> None:
    console().print(printable(message), soft_wrap=True)


def table(rows: Sequence[Mapping[str, str]]) -> Table:
    shown = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in rows[0] if rows else ():
        is_number = all(not row[column] or row[column][0] in "0123456789+-±" for row in rows)
        shown.add_column(printable(column), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        shown.add_row(*map(printable, row.values()))
    return shown


def print_table(title: str, rows: Sequence[Mapping[str, str]]) -> None:
    say(title)
    console().print(table(rows))
    say()


@contextmanager
def showing_progress() -> Iterator[Progress]:
    output = console()
    if not output.is_terminal:
        yield _Log()
        return
    with Live(console=output, transient=True, refresh_per_second=2) as live:
        yield _Terminal(live)


class _Log(Progress):
    def __init__(self) -> None:
        self._printed = time.monotonic()

    def say(self, message: str) -> None:
        self._printed = time.monotonic()
        print(printable(message), flush=True)

    def advance(self, task: str, done: float, total: float) -> None:
        if done < total and time.monotonic() - self._printed > _LOG_SECONDS:
            self.say(f"{task}: {done / total:.0%}")


class _Terminal(Progress):
    def __init__(self, live: Live) -> None:
        self._live = live
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TaskProgressColumn(),
            rich.progress.TimeRemainingColumn(),
            console=live.console,
            speed_estimate_period=1800,
        )
        self._tasks: dict[str, rich.progress.TaskID] = {}
        live.update(self._bars)

    def say(self, message: str) -> None:
        self._live.console.print(printable(message))

    def advance(self, task: str, done: float, total: float) -> None:
        if task not in self._tasks:
            self._tasks[task] = self._bars.add_task(printable(task), total=total, completed=int(done))
        self._bars.update(self._tasks[task], completed=done, total=total)
        if done >= total:
            self._bars.remove_task(self._tasks.pop(task))

    def front(self, rows: list[dict[str, str]]) -> None:
        self._live.update(Group("", "The front so far", table(rows[:_LIVE_ROWS]), "", self._bars))
