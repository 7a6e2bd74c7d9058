"""How the library tells its caller what is going on. It never prints."""


class Progress:
    """Ignores everything. Subclass it to follow a search or a training."""

    def say(self, message: str) -> None:
        """Something worth keeping in a log."""

    def advance(self, task: str, done: float, total: float) -> None:
        """`task` is under way; it has ended once `done` reaches `total`."""

    def front(self, rows: list[dict[str, str]]) -> None:
        """The front so far, as a table."""


SILENT = Progress()


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
